"""What every format is turned into: some rows of named Arrow columns, typed or still text."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Floats, Integers, Mask
from rulewright.data.frames import arrow_series, as_matrix
from rulewright.data.values import plain_value, tidy
from rulewright.errors import DataError
from rulewright_formats.options import Reading, option

Kind = Literal["numeric", "nominal", "date"]

#: Missing in a column of any type, in a file without types.
GAPS = frozenset(
    {"", "?", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"}
)


@attrs.frozen
class Column:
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
    def of(cls, name: str, arrow_type: Any, texts_are_typed: bool) -> "Column":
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

    columns: list[Column]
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
                    None if gap else _text(cell) for cell, gap in zip(series, series.isna(), strict=True)
                ]
                array, is_typed = pa.array(texts, pa.string()), False
            columns.append(Column.of(str(name), array.type, is_typed))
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


@attrs.frozen(eq=False)
class Texts:
    """The cells of a column, as indices into its distinct texts; -1 is a missing cell."""

    codes: Integers
    values: list[str]

    @classmethod
    def of(cls, array: Any) -> "Texts":
        """Numbered by first appearance."""
        if holds_text(array.type):
            encoded = array.dictionary_encode()
            encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
            return cls(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())
        codes, found = pd.factorize(arrow_series(array))
        return cls(codes, []).renamed([_text(value) for value in found])

    def renamed(self, texts: Sequence[str | None]) -> "Texts":
        """With other texts, of which None is missing. Those that are equal merge."""
        seen: dict[str, int] = {}
        codes = [-1 if text is None else seen.setdefault(text, len(seen)) for text in texts]
        kept = self.codes if len(seen) == len(texts) else np.array([*codes, -1], dtype=np.int32)[self.codes]
        return Texts(kept, list(seen))

    def without(self, missing: Collection[str]) -> "Texts":
        return self.renamed([None if value in missing else value for value in self.values])

    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]


def _text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return str(plain_value(value))


@attrs.frozen(eq=False)
class Cells:
    """One column of a part, with what means missing in it."""

    part: Part
    position: int
    name: str
    reading: Reading
    #: Texts that are values here, though they would be gaps elsewhere.
    known: Collection[object] = ()

    @property
    def column(self) -> Column:
        return self.part.columns[self.position]

    @cached_property
    def array(self) -> Any:
        array = self.part.arrays[self.position]
        if pa.types.is_nested(array.type):
            cure = f"Leave it out with {option('ignore', self.name)}."
            raise self.reading.error(f"lists and records cannot be used. {cure}", column=self.name)
        return array

    @cached_property
    def declared(self) -> tuple[str, ...] | None:
        """The values that the file lists."""
        if not (self.column.ordered and pa.types.is_dictionary(self.array.type)):
            return self.column.values
        return tuple(str(self.part.clean(_text(value))) for value in arrow_series(self.array).cat.categories)

    @cached_property
    def codes_for_missing(self) -> set[str]:
        """Those that the user named: for every column, or as column=code."""
        start = f"{self.name}=".casefold()
        own = [code[len(start) :] for code in self.reading.missing if code.casefold().startswith(start)]
        return {form for code in (*self.reading.missing, *own) for form in (code, tidy(code))}

    @cached_property
    def missing(self) -> set[str]:
        return {gap for gap in self.part.gaps if not gap or gap not in self.known} | self.codes_for_missing

    @cached_property
    def texts(self) -> Texts:
        raw, missing = Texts.of(self.array), self.missing
        return raw.renamed([None if text in missing else text for text in map(self.part.clean, raw.values)])

    def line(self, text: str) -> int:
        return int(self.part.lines[np.argmax(self.texts.codes == self.texts.values.index(text))])

    def error(self, text: str, cause: str) -> DataError:
        return self.reading.error(cause, self.line(text), self.name)

    def warn(self, text: str, cause: str) -> None:
        self.reading.warn(cause, self.line(text), self.name)
