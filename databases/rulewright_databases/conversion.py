"""Converts a large CSV file to Parquet with our own reader, a part at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rulewright_engine.progress import progress_bar, with_progress
from rulewright_formats.cells import FileCells
from rulewright_formats.measures import read_measures
from rulewright_formats.names import find_name
from rulewright_formats.opening import read_parts, reporting
from rulewright_formats.options import as_names
from rulewright_formats.parts import ColumnKind, FileColumn, Part, holds_text
from rulewright_formats.prediction import column_positions, kind_of
from rulewright_formats.reading import Reading
from rulewright_formats.roles import KIND_BY_OPTION
from rulewright_formats.totals import StreamedTotals, warn_of_totals

_ROW_GROUP_ROWS = 2**17
#: Digits with a zero in front, or more of them than a float holds.
_MAY_BE_CODE = r"^\s*(0\d+|-?\d{16,})\s*$"


class _Retyped(Exception):
    """A column that began with numbers has proved to hold codes."""


class Conversion:
    """Turns a file's cells into numbers, times and clean texts.

    Parameters
    ----------
    reading : Reading
        The file, and any model for which it is read.
    options : mapping
        The options of `read_dataset`.
    first : Part
        The file's first rows.
    """

    def __init__(self, reading: Reading, options: Mapping[str, Any], first: Part) -> None:
        self._reading = reading
        self._first = first
        expected = reading.expected
        self._names = list(column_positions(first, reading, expected)) if expected else first.names
        positions = {name: position for position, name in enumerate(self._names)}
        #: By position, the type of each column so far, and the categories that the model knows.
        self._kinds = {find_name(name, positions): kind for name, kind in self._chosen_kinds(options).items()}
        self._chosen = set(self._kinds)
        attributes = expected.attributes if expected else ()
        self._known = {find_name(attribute.name, positions): attribute.codes for attribute in attributes}

    def write(self, target: Path) -> Part:
        """Write the file as Parquet, and give a part that describes its columns."""
        reading = self._reading
        with reporting(reading):
            self._settle_kinds()
            totals = self._write_all(target)
            if totals and len(lines := totals.lines(reading)):
                warn_of_totals(reading, lines)
                without_totals = (part.take(~np.isin(part.lines, lines)) for part in read_parts(reading))
                self._write_parts(without_totals, target)
        columns = [
            FileColumn(name, role=column.role)
            for name, column in zip(self._names, self._first.columns, strict=True)
        ]
        return Part(columns, [], self._first.lines, gaps=())

    def _chosen_kinds(self, options: Mapping[str, Any]) -> dict[str, ColumnKind | None]:
        """Give by name the types that the user or the model asks for."""
        chosen: dict[str, Any] = {}
        if expected := self._reading.expected:
            chosen = dict.fromkeys(expected.kept, "nominal")
            chosen |= {attribute.name: kind_of(attribute) for attribute in expected.attributes}
            if expected.classes:
                chosen[expected.target or ""] = "nominal"
        if options.get("target_type") == "classes":
            chosen[options.get("target") or self._names[-1]] = "nominal"
        as_text = ("ordered", "group", "by", "ignore", "treatment")
        for option, kind in (dict.fromkeys(as_text, "nominal") | KIND_BY_OPTION).items():
            chosen |= {name.partition("=")[0]: kind for name in as_names(options.get(option))}
        return chosen

    def _settle_kinds(self) -> None:
        """Give each other column the type that it has in the first part in which it is not empty."""
        with closing(read_parts(self._reading)) as parts, progress_bar("Finding the columns' types", None):
            for part in parts:
                for cells in self._read(part):
                    is_empty = cells.kind == "numeric" and np.isnan(cells.numbers).all()
                    # A column that is not parsed would look empty to the end.
                    if not (is_empty and self._reading.needs(cells.name)):
                        self._kinds[cells.position] = cells.kind
                if all(self._kinds.get(position) for position in range(len(self._names))):
                    return

    def _write_all(self, target: Path) -> StreamedTotals | None:
        """Write every row, and start again whenever a column gets another type."""
        while True:
            totals = None if self._reading.all_rows else StreamedTotals()
            with suppress(_Retyped), closing(read_parts(self._reading)) as parts:
                self._write_parts(self._until_retyped(parts), target, totals)
                return totals

    def _until_retyped(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Pass the parts on. Raise `_Retyped` at one that has codes in a column that was guessed to hold numbers."""
        for part in parts:
            for position in range(len(self._names)):
                is_guessed = self._kinds.get(position) == "numeric" and position not in self._chosen
                if is_guessed and self._holds_codes(part, position):
                    self._kinds[position] = "nominal"
                    raise _Retyped
            yield part

    def _holds_codes(self, part: Part, position: int) -> bool:
        """Tell whether a column has a code such as 007, and would be categories if this part were the whole file."""
        array = part.arrays[position]
        if not (holds_text(array.type) and pc.any(pc.match_substring_regex(array, _MAY_BE_CODE)).as_py()):
            return False
        cells = FileCells(part, position, self._reading)
        read_measures([cells], part, self._reading)
        return cells.kind == "nominal"

    def _write_parts(self, parts: Iterable[Part], target: Path, totals: StreamedTotals | None = None) -> None:
        tables = (self._as_table(part, totals) for part in parts if len(part.lines))
        first = next(tables)
        with pq.ParquetWriter(target, first.schema) as writer:
            for table in with_progress(chain([first], tables), "Reading"):
                writer.write_table(table, _ROW_GROUP_ROWS)

    def _as_table(self, part: Part, totals: StreamedTotals | None) -> pa.Table:
        columns = self._read(part)
        if totals:
            totals.add(part, columns)
        return pa.table(list(map(_typed_array, columns)), self._names)

    def _read(self, part: Part) -> list[FileCells]:
        columns = [
            FileCells(
                part, position, self._reading, self._kinds.get(position), known=self._known.get(position, ())
            )
            for position in range(len(self._names))
        ]
        read_measures(columns, part, self._reading)
        return columns


def _typed_array(cells: FileCells) -> Any:
    """Give a column that `read_measures` has seen."""
    if cells.kind == "nominal":
        codes = cells.texts.codes
        return pa.array(cells.texts.values, pa.string()).take(pa.array(codes, mask=codes < 0))
    if cells.kind == "date":
        return pa.array(np.rint(cells.numbers * 1e3).astype("datetime64[ms]"), from_pandas=True)
    return pa.array(cells.numbers, from_pandas=True)
