"""The versions and checksums that tell one experiment from another."""

import hashlib
import inspect
import platform
from importlib import metadata
from pathlib import Path

from rulewright.hooks.registry import Registration
from rulewright_app.importing import LOCAL

#: Their versions are recorded, but a run may go on with newer ones.
LIBRARIES = ("rulewright", "numpy", "numba", "pandas", "scipy", "scikit-learn")


def versions(used: list[Registration]) -> dict[str, str]:
    known = {"python": platform.python_version()} | {name: metadata.version(name) for name in LIBRARIES}
    return known | {own.owner.package: own.owner.version for own in used if own.owner.version}


def code_checksums(used: list[Registration]) -> dict[str, str]:
    """A plugin under development changes without a new version number."""
    checksums = {}
    for registration in set(used):
        file = getattr(inspect.getmodule(registration.factory), "__file__", None)
        if registration.owner.package not in (*LIBRARIES, LOCAL) and file and Path(file).is_file():
            checksums[f"code: {registration.name}"] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return dict(sorted(checksums.items()))


def file_checksums(files: list[Path]) -> dict[str, str]:
    checksums = {}
    for index, file in enumerate(dict.fromkeys(files)):
        if file.is_file():
            with file.open("rb") as stream:
                checksums[f"file {index}: {file.name}"] = hashlib.file_digest(stream, "sha256").hexdigest()
    return checksums
