"""Gathers the versions and checksums that tell one experiment from another."""

import hashlib
import inspect
import platform
from importlib import metadata
from pathlib import Path

from rulewright_app.experiments.entries import ExperimentBuilder
from rulewright_app.importing import LOCAL

#: Their versions are recorded, but a run may go on with newer ones.
LIBRARIES = ("rulewright", "numpy", "numba", "pandas", "scipy", "scikit-learn")

#: Versions or checksums, by the name of what they belong to.
Record = dict[str, str]


def versions(builder: ExperimentBuilder) -> Record:
    """Give the versions of Python, of the libraries, and of the packages whose components were built."""
    libraries = {name: metadata.version(name) for name in LIBRARIES}
    owners = [registration.owner for registration in builder.used]
    plugins = {owner.package: owner.version for owner in owners if owner.version}
    return {"python": platform.python_version()} | libraries | plugins


def checksums(builder: ExperimentBuilder) -> Record:
    """Give the checksums of the plugins' code, of the user's modules, and of the files that settings name."""
    plugins = {}  # a plugin under development changes without a new version number
    for registration in builder.used:
        file = getattr(inspect.getmodule(registration.factory), "__file__", None)
        if registration.owner.package not in (*LIBRARIES, LOCAL) and file:
            plugins[f"code: {registration.name}"] = Path(file)
    files = {f"file {index}: {file.name}": file for index, file in enumerate(dict.fromkeys(builder.files))}
    return _file_checksums(plugins) | builder.modules.checksums() | _file_checksums(files)


def _file_checksums(files: dict[str, Path]) -> Record:
    digests = {}
    for name, file in files.items():
        if file.is_file():
            with file.open("rb") as stream:
                digests[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return digests
