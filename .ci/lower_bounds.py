"""Prints the dependencies, and those of the extras that read data, pinned at their lower bounds."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [
    *project["dependencies"],
    *extras["excel"],
    *extras["stats"],
    *extras["mysql"],
    *extras["postgres"],
]:
    print(requirement.replace(">=", "=="))
