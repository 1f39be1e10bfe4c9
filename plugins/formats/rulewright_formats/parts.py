"""What every format is turned into: batches of rows in named Arrow columns, which are typed or still text."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from rulewright.data import Floats, Integers, Mask
from rulewright.data.frames import as_matrix
from rulewright.data.values import plain_value, tidy

ColumnKind = Literal["numeric", "nominal", "date"]
#: Turns a cell into a number or a date in seconds, or into None if it is none.
Parser = Callable[[str], float | None]

#: In a file without types, these are missing in every column.
GAPS = {"", "?", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"}
_NUMERIC_TYPES = types.is_integer, types.is_floating, types.is_decimal, types.is_duration, types.is_null


@attrs.frozen
class FileColumn:
    """What a file says about one of its columns.

    Attributes
    ----------
    name : str
        The name, which no other column of the file has.
    kind : {"numeric", "nominal", "date"} or None
        The declared type. Without one, the cells decide.
    values : tuple of str or None
        The declared categories.
    ordered : bool
        Whether the categories have an order.
    is_text : bool
        Whether a format with types stores it as text, so that digits are no numbers.
    role : {"target", "ignore", "weight", "index", "unnamed"} or None
        The declared role. An index holds row names. An unnamed column may do so, or be mere layout.
    parse_date : callable or None
        The parser for a declared format of dates.
    """

    name: str
    kind: ColumnKind | None = None
    values: tuple[str, ...] | None = None
    ordered: bool = False
    is_text: bool = False
    role: str | None = None
    parse_date: Parser | None = None


def typed_column(name: str, arrow_type: Any, texts_are_typed: bool) -> FileColumn:
    """Describe a column by its Arrow type. Unless `texts_are_typed`, text may yet prove to be numbers."""
    if types.is_dictionary(arrow_type):
        return FileColumn(name, "nominal", ordered=arrow_type.ordered)
    if holds_text(arrow_type):
        return FileColumn(name, is_text=texts_are_typed)
    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        return FileColumn(name, "date")
    is_numeric = any(has_type(arrow_type) for has_type in _NUMERIC_TYPES)
    return FileColumn(name, "numeric" if is_numeric else "nominal")


def holds_text(arrow_type: Any) -> bool:
    """Tell whether this is one of Arrow's types for text."""
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


@attrs.frozen(eq=False)
class Part:
    """Some rows of a file, or all of them.

    Attributes
    ----------
    columns : list of FileColumn
        What the file says about each column.
    arrays : list of Arrow arrays
        The cells of each column.
    lines : ndarray of shape (n_rows,)
        The line on which each row starts.
    weights : ndarray of shape (n_rows,) or None
        The weights that the format itself gives its rows.
    clean : callable
        Turns a raw cell into its text, or into None if it is missing.
    gaps : collection of str
        The texts that are missing in every column.
    named : bool
        False if the file has no header, so that the columns are named by their positions.
    """

    columns: list[FileColumn]
    arrays: list[Any]
    lines: Integers
    weights: Floats | None = None
    clean: Callable[[str], str | None] = tidy
    gaps: Collection[str] = GAPS
    named: bool = True

    @cached_property
    def names(self) -> list[str]:
        """The name of each column."""
        return [column.name for column in self.columns]

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each column, by its name."""
        return {name: position for position, name in enumerate(self.names)}

    def take(self, rows: Mask) -> "Part":
        """Keep only the marked rows."""
        weights = None if self.weights is None else self.weights[rows]
        mask = pa.array(rows)
        arrays = [array.filter(mask) for array in self.arrays]
        return attrs.evolve(self, arrays=arrays, lines=self.lines[rows], weights=weights)


@attrs.frozen
class Fetched:
    """Rows that come from an engine. Given as the option `format`, they are read in place of the file.

    Attributes
    ----------
    parts : callable
        Gives the parts for a `Reading`.
    """

    parts: Callable[[Any], Iterator[Part]]


def frame_to_part(frame: Any, first_row: int = 1, texts_are_typed: bool = False) -> Part:
    """Convert a frame of any library, whose rows are numbered from `first_row`."""
    frame = pd.DataFrame(as_matrix(frame))
    columns = []
    arrays = []
    for name, series in frame.items():
        try:
            array = pa.array(series, from_pandas=True)
            column = typed_column(str(name), array.type, texts_are_typed)
        except (pa.ArrowException, OverflowError):  # cells of several types
            array = pa.array(list(map(cell_text, series)), pa.string(), mask=series.isna().to_numpy())
            column = FileColumn(str(name))
        columns.append(column)
        arrays.append(array)
    return Part(columns, arrays, first_row + np.arange(len(frame)), gaps={""} if texts_are_typed else GAPS)


def join_parts(parts: Sequence[Part]) -> Part:
    """Stack parts that have the same names. A column's type may widen from one to the next."""
    first = parts[0]
    if len(parts) == 1:
        return first
    tables = [pa.table(part.arrays, first.names) for part in parts]
    table = pa.concat_tables(tables, promote_options="permissive")
    # In a part where a column has only nulls, it has no type.
    columns = [
        next((part.columns[position] for part in parts if part.arrays[position].type != pa.null()), column)
        for position, column in enumerate(first.columns)
    ]
    lines = np.concatenate([part.lines for part in parts])
    return attrs.evolve(first, columns=columns, arrays=table.columns, lines=lines)


def cell_text(value: Any) -> str:
    """Write a typed cell as text, and a whole number without ".0"."""
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return str(plain_value(value))
