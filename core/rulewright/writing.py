"""Writes a data set in a registered format."""

from pathlib import Path

from rulewright.data import Dataset
from rulewright.errors import DataError, RulewrightError
from rulewright.formats import Format
from rulewright.hooks import registry
from rulewright.runtime.files import PathLike, atomic_path


def write_dataset(dataset: Dataset, path: PathLike) -> None:
    """The file's extension chooses the format. The target is the last column."""
    formats = [entry.factory() for entry in registry.installed().components("format").values()]
    writers = {end: each for each in formats if type(each).write is not Format.write for end in each.suffixes}
    writer = writers.get(Path(path).suffix.lower())
    if writer is None:
        ends = ", ".join(sorted(writers))
        raise RulewrightError(f"{path}: a data set is written as {ends}; end the name in one of them")
    with atomic_path(path) as partial:
        try:
            writer.write(dataset, partial)
        except DataError as error:
            raise DataError(f"{path}: {error}") from error
