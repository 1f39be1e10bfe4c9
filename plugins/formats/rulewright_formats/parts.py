"""What every format is turned into: some rows of named Arrow columns, typed or still text."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Floats, Integers, Mask
from rulewright.data.frames import as_matrix
from rulewright.data.values import plain_value, tidy

Kind = Literal["numeric", "nominal", "date"]

#: Missing in a column of any type, in a file without types.
GAPS = frozenset(
    {"", "?", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"}
)


@attrs.frozen
class FileColumn:
    """What a file says about a column. Without a `kind`, the cells decide."""

    name: str
    kind: Kind | None = None
    values: tuple[str, ...] | None = None
    ordered: bool = False
    #: Stored as text by a format with types, so digits are no numbers.
    is_text: bool = False
    #: An unnamed column may be mere layout, or hold row names; an index does.
    role: Literal["target", "ignore", "weight", "index", "unnamed"] | None = None
    parse_date: Callable[[str], float | None] | None = None

    @classmethod
    def of(cls, name: str, arrow_type: Any, texts_are_typed: bool) -> "FileColumn":
        if pa.types.is_dictionary(arrow_type):
            return cls(name, "nominal", ordered=arrow_type.ordered)
        if holds_text(arrow_type):
            return cls(name, is_text=texts_are_typed)
        if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
            return cls(name, "date")
        tests = "integer", "floating", "decimal", "duration", "null"
        is_numeric = any(getattr(pa.types, f"is_{test}")(arrow_type) for test in tests)
        return cls(name, "numeric" if is_numeric else "nominal")


def holds_text(arrow_type: Any) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


@attrs.frozen(eq=False)
class Part:
    """Rows of a file. `arrays` has the cells of each column, and `lines` the line on which each row starts."""

    columns: list[FileColumn]
    arrays: list[Any]
    lines: Integers
    weights: Floats | None = None
    #: From a raw cell to its text, or to None if it is missing.
    clean: Callable[[str], str | None] = tidy
    gaps: frozenset[str] = GAPS
    #: False if the file has no header, so that the names are ours.
    named: bool = True
    #: The decimal mark to assume for 1.234 when no other number settles it.
    usual_decimal: str | None = "."
    #: Whether that mark holds even against other numbers.
    firm_decimal: bool = False

    @classmethod
    def of(cls, frame: Any, first_row: int = 1, texts_are_typed: bool = False) -> "Part":
        """From a frame of any library."""
        frame = pd.DataFrame(as_matrix(frame))
        columns, arrays = [], []
        for name, series in frame.items():
            try:
                array, is_typed = pa.array(series, from_pandas=True), texts_are_typed
            except (pa.ArrowException, OverflowError):  # cells of several types
                texts = [
                    None if gap else cell_text(cell) for cell, gap in zip(series, series.isna(), strict=True)
                ]
                array, is_typed = pa.array(texts, pa.string()), False
            columns.append(FileColumn.of(str(name), array.type, is_typed))
            arrays.append(array)
        gaps = frozenset({""}) if texts_are_typed else GAPS
        return cls(columns, arrays, first_row + np.arange(len(frame)), gaps=gaps)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    def take(self, rows: Mask) -> "Part":
        weights = None if self.weights is None else self.weights[rows]
        chosen = pa.array(rows)
        arrays = [array.filter(chosen) for array in self.arrays]
        return attrs.evolve(self, arrays=arrays, lines=self.lines[rows], weights=weights)


def joined(parts: Sequence[Part]) -> Part:
    """The rows of parts that have the same names. A column's type may widen from one to the next."""
    if len(parts) == 1:
        return parts[0]
    names = [str(position) for position in range(len(parts[0].columns))]
    table = pa.concat_tables([pa.table(part.arrays, names) for part in parts], promote_options="permissive")
    # In a part where a column has only nulls, it has no type.
    columns = [
        next((part.columns[at] for part in parts if part.arrays[at].type != pa.null()), column)
        for at, column in enumerate(parts[0].columns)
    ]
    lines = np.concatenate([part.lines for part in parts])
    return attrs.evolve(parts[0], columns=columns, arrays=table.columns, lines=lines)


def cell_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return str(plain_value(value))
