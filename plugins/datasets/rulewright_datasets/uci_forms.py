"""Brings the files that can be downloaded into the form in which the paper has each UCI set."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np

from rulewright.data import Dataset, Table
from rulewright.errors import DataError, RulewrightWarning

#: The files of these sets have no header. Each name maps to whether the class comes first, and not last.
THYROID_SETS = {"hypothyroid": True, "sick-euthyroid": False}
_THYROID_FLAGS = (
    "on_thyroxine",
    "query_on_thyroxine",
    "on_antithyroid_medication",
    "thyroid_surgery",
    "query_hypothyroid",
    "query_hyperthyroid",
    "pregnant",
    "sick",
    "tumor",
    "lithium",
    "goitre",
)
_THYROID_TESTS = ("TSH", "T3", "TT4", "T4U", "FTI", "TBG")
_MONKS = ("monk1", "monk2", "monk3")


def read(path: Path, name: str, target: str | None = None) -> Dataset:
    """Read the ARFF file of a set without warnings, whose causes are known: vowel has the classes hid and hId."""
    from rulewright import read_dataset

    if name == "wine":  # its class is the first column
        target = "class"
    with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
        dataset = read_dataset(path, target=target)
    return attrs.evolve(dataset, warnings=())


def read_download(path: Path, name: str) -> Dataset:
    """Read the downloaded file of a set, and give its columns the names that they have in the paper's copy."""
    if name in THYROID_SETS:
        with tempfile.TemporaryDirectory() as folder:
            arff_file = Path(folder, f"{name}.arff")
            arff_file.write_bytes(_thyroid_header(name).encode() + path.read_bytes())
            return read(arff_file, name, "class")
    if name in _MONKS:
        dataset = read(path, name, "class")
        numbered = tuple(
            attrs.evolve(attribute, name=f"a{number}")
            for number, attribute in enumerate(dataset.attributes, 1)
        )
        return attrs.evolve(dataset, table=Table(numbered, dataset.table.values))
    dataset = read(path, name)
    return attrs.evolve(dataset, target=name) if name == "contact-lenses" else dataset


def without(dataset: Dataset, name: str) -> Dataset:
    """Drop the attribute of this name, if there is one."""
    kept = [other for other in dataset.table.positions if other != name]
    return attrs.evolve(dataset, table=dataset.table.select(kept))


def _thyroid_header(name: str) -> str:
    columns = ["age real", "sex {M,F}", *(f"{flag} {{f,t}}" for flag in _THYROID_FLAGS)]
    for test in _THYROID_TESTS:
        columns += [f"{test}_measured {{y,n}}", f"{test} real"]
    columns.insert(0 if THYROID_SETS[name] else len(columns), f"class {{{name},negative}}")
    return f"@relation {name}\n" + "".join(f"@attribute {column}\n" for column in columns) + "@data\n"


def _glass2(glass: Dataset) -> Dataset:
    """Make Holte's G2, which sets float-processed window glass against the other window glass of buildings."""
    new_labels = {"build wind float": 0, "vehic wind float": 0, "build wind non-float": 1}
    if not set(new_labels) <= set(glass.classes):
        raise DataError(
            f"glass2 is derived from glass.arff, which must have the classes {', '.join(new_labels)}."
        )
    labels = np.array([new_labels.get(str(label), -1) for label in glass.classes])[glass.labels]
    return attrs.evolve(glass, classes=("float", "non-float"), labels=labels).take(labels >= 0)


#: For each derived set, the set that it is made from and the function that makes it.
DERIVED: dict[str, tuple[str, Callable[[Dataset], Dataset]]] = {
    "glass2": ("glass", _glass2),
    "vote-1": ("vote", lambda vote: without(vote, "physician-fee-freeze")),
}
