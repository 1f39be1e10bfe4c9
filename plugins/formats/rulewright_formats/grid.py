"""What every file format is turned into: named columns of cells that have no type yet."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Mask
from rulewright.errors import DataError
from rulewright_formats.options import Reading

MAX_COLUMNS = 200_000
#: For formats in which a small file can stand for a huge table: sparse ARFF and Parquet.
MAX_IMPLIED_CELLS = 200_000_000

Kind = Literal["numeric", "nominal", "date"]


@attrs.frozen
class Column:
    """What a file says about a column. Without a `kind`, the cells decide."""

    name: str
    kind: Kind | None = None
    values: tuple[str, ...] | None = None
    date_format: str | None = None


@attrs.frozen(eq=False)
class Texts:
    """The cells of a column, as indices into its distinct texts; -1 is a missing cell."""

    codes: NDArray[np.int32]
    values: list[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Texts":
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells], dtype=np.int32)
        return cls(codes, list(seen))

    def map(self, change: Callable[[str], str | None]) -> "Texts":
        """Each text changed: to None for a missing cell. Texts that become equal merge."""
        changed = [change(value) for value in self.values]
        if changed == self.values:
            return self
        seen: dict[str, int] = {}
        codes = [-1 if value is None else seen.setdefault(value, len(seen)) for value in changed]
        return Texts(np.array([*codes, -1], dtype=np.int32)[self.codes], list(seen))

    def without(self, missing: Collection[str]) -> "Texts":
        return self.map(lambda value: None if value in missing else value)

    def take(self, rows: Mask) -> "Texts":
        part = Texts(self.codes[rows], self.values)
        return part.without({self.values[code] for code in np.flatnonzero(part.counts() == 0)})

    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def spread(self, numbers: Iterable[float]) -> Floats:
        """A number for each row, given one for each distinct text."""
        return np.array([*numbers, np.nan], dtype=np.float64)[self.codes]

    def first_row(self, value: str) -> int:
        return int(np.argmax(self.codes == self.values.index(value)))


@attrs.frozen(eq=False)
class Cells:
    """Fetched columns: plain numbers stand in `matrix`, the others in `texts` under their place in it.

    `decimal` is the decimal mark that the numbers in `matrix` have shown.
    """

    matrix: Floats
    texts: dict[int, Texts]
    decimal: str | None = None


@attrs.frozen(eq=False)
class TextColumn:
    """A column's cells together with where they stand in the file."""

    name: str
    texts: Texts
    lines: Integers
    reading: Reading

    def line(self, value: str) -> int:
        return int(self.lines[self.texts.first_row(value)])

    def error(self, value: str, cause: str) -> DataError:
        return self.reading.error(cause, self.line(value), self.name)


@attrs.define(eq=False, kw_only=True)
class Grid(ABC):
    """The table in a file. `lines` holds the line on which each row starts."""

    reading: Reading
    columns: list[Column]
    lines: Integers
    weights: Floats | None = None
    #: Texts that stand for a missing cell in a column of any type.
    missing: frozenset[str] = frozenset()
    #: False if the file has no header, so that the names are ours.
    named: bool = True
    #: The decimal mark to assume for 1.234 when no other number settles it.
    usual_decimal: str | None = "."
    #: Whether that mark holds even against other numbers.
    firm_decimal: bool = False

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @abstractmethod
    def fetch(self, positions: Sequence[int], as_text: Collection[int]) -> Cells:
        """The columns at `positions`. Those in `as_text` come as typed; others may come as numbers."""


def positional_name(position: int) -> str:
    return f"x{position}"
