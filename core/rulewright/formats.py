"""The base of file format plugins."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from rulewright.data import Dataset


class Format(ABC):
    """The base of plugins that read a kind of data file.

    A subclass must provide `read` and set `suffixes` or `signatures`. It may provide `write`. A format only brings
    the cells: the columns' types, the target and the warnings are worked out in the same way for all formats.

    Attributes
    ----------
    suffixes : tuple of str
        The endings of its files' names, in lower case and with the point.
    signatures : tuple of bytes
        The bytes with which its files may start. They count for more than a file's name.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()
    signatures: ClassVar[tuple[bytes, ...]] = ()

    @abstractmethod
    def read(self, path: Path, options: Any) -> Any:
        """Read the table in a file.

        Parameters
        ----------
        path : Path
            A plain local file. A compressed one has already been unpacked.
        options : object
            The options of `read_dataset` that say how a file is written, such as `options.encoding` and
            `options.sheet`.

        Returns
        -------
        frame or iterator of frames
            A pandas, polars or Arrow frame. An iterator lets `rulewright predict` stream a large file. Columns of
            text get their types from their cells, as in a CSV file, and the others keep theirs.
        """

    def write(self, dataset: Dataset, path: Path) -> None:
        """Write a data set. A format that does not override this can only be read.

        Parameters
        ----------
        dataset : Dataset
            What to write, with the target as the last column.
        path : Path
            A temporary file, which replaces the user's once it is complete.

        Raises
        ------
        DataError
            If the format cannot hold this data.
        """
        raise NotImplementedError
