"""The base of file format plugins."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from rulewright.data import Dataset


class Format(ABC):
    """A kind of data file. It brings the cells; types, target and warnings are the same for every format."""

    #: The ends of file names, in lower case and with the point.
    suffixes: ClassVar[tuple[str, ...]] = ()
    #: The bytes with which such a file starts. They count for more than its name.
    signatures: ClassVar[tuple[bytes, ...]] = ()

    @abstractmethod
    def read(self, path: Path, options: Any) -> Any:
        """The table as a pandas, polars or Arrow frame, or as an iterator of frames to let `predict` stream.

        `path` is a plain file, already unpacked. `options` has those of `read_dataset` that say how a file is
        written, such as `options.encoding` and `options.sheet`. Columns of text get their types from their
        cells, as in a CSV file; the others keep theirs.
        """

    def write(self, dataset: Dataset, path: Path) -> None:
        """Optional. `path` is a new file, which takes the place of the user's once it is whole."""
        raise NotImplementedError
