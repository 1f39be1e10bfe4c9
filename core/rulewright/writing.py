"""Writes a data set in a registered format."""

from pathlib import Path

from rulewright.data import Dataset
from rulewright.errors import DataError, RulewrightError
from rulewright.formats import Format
from rulewright.hooks.registry import installed
from rulewright.runtime.files import PathLike, atomic_path


def write_dataset(dataset: Dataset, path: PathLike) -> None:
    """Write a data set to a file, with the target as the last column.

    Parameters
    ----------
    dataset : Dataset
        What to write.
    path : str or path-like
        The file, whose suffix chooses the format: .arff, .csv, .parquet, or that of a plugin. An existing file is
        replaced only once the new one is complete.

    Raises
    ------
    RulewrightError
        If no format writes this suffix, the format cannot hold the data, or the file cannot be written.
    """
    writers = {}
    for factory in installed().factories("format").values():
        file_format = factory()
        if type(file_format).write is not Format.write:
            for suffix in file_format.suffixes:
                writers[suffix] = file_format
    writer = writers.get(Path(path).suffix.lower())
    if writer is None:
        raise RulewrightError(
            f"{path}: a data set is written as {', '.join(sorted(writers))}; end the name in one of them"
        )
    with atomic_path(path) as temporary:
        try:
            writer.write(dataset, temporary)
        except DataError as error:
            raise DataError(f"{path}: {error}") from error
