"""Writes a data set in a registered format."""

from importlib import import_module

from rulewright.data import Dataset
from rulewright.files import PathLike


def write_dataset(dataset: Dataset, path: PathLike) -> None:
    """The file's extension chooses the format."""
    import_module("rulewright_formats.writing").write_dataset(dataset, path)
