"""Makes a relation of a Parquet or CSV file that is too large to read whole. DuckDB is its engine.

DuckDB reads Parquet itself. Its reader of CSV guesses otherwise than ours, and may drop rows, so ours converts such a
file to a temporary one in Parquet.
"""

import glob
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rulewright.errors import RulewrightError
from rulewright_databases.connections import DuckDB
from rulewright_databases.relation import Relation
from rulewright_databases.settings import SETTINGS
from rulewright_engine.progress import with_progress
from rulewright_formats.cells import FileCells
from rulewright_formats.measures import read_measures
from rulewright_formats.names import Expected, find_name
from rulewright_formats.opening import read_parts, reporting
from rulewright_formats.options import FileOptions, as_names
from rulewright_formats.parquet import list_files
from rulewright_formats.parts import ColumnKind, Fetched, FileColumn, Part
from rulewright_formats.prediction import column_positions, kind_of
from rulewright_formats.reading import Reading
from rulewright_formats.roles import KIND_BY_OPTION
from rulewright_formats.totals import StreamedTotals, warn_of_totals

_ROW_GROUP_ROWS = 2**17


@attrs.frozen
class LargeFile:
    """A file that has more rows than are read whole.

    Attributes
    ----------
    path : Path
        The file, or a folder of Parquet files.
    options : mapping
        The options of `read_dataset`.
    expected : Expected or None
        The model for which it is read, if any.
    first : Part
        Its first rows.
    is_parquet : bool
        If not, it is CSV.
    """

    path: Path
    options: Mapping[str, Any]
    expected: Expected | None
    first: Part
    is_parquet: bool

    @classmethod
    def find(cls, path: Path, options: Mapping[str, Any], expected: Expected | None) -> "LargeFile | None":
        """Look at the start of a file. Give None if it is small, of another format, or broken: reading will tell."""
        reading = _streamed(path, options, expected)
        try:
            with closing(read_parts(reading)) as parts:
                first = next(parts)
                limit = SETTINGS.rows_in_memory(len(first.columns))
                format_name = reading.format or reading.guesses["format"]
                if format_name == "parquet":
                    is_large = sum(pq.read_metadata(file).num_rows for file in _files(path, reading)) > limit
                else:
                    is_large = format_name in ("csv", "tsv") and any(
                        part.lines[-1] > limit for part in chain([first], parts)
                    )
        except (RulewrightError, OSError, pa.ArrowException):
            return None
        return cls(path, options, expected, first, format_name == "parquet") if is_large else None

    def open(self, stack: ExitStack) -> Relation:
        """Give the relation, which `stack` closes."""
        connection = stack.enter_context(closing(DuckDB(str(self.path))))
        reading = _streamed(self.path, self.options, self.expected)
        if self.is_parquet:
            files = _files(self.path, reading)
            template = self._with_declared_orders()
        else:
            files = [Path(connection.folder.name, "converted.parquet")]
            template = self._convert(reading, files[0])
        patterns = ", ".join(connection.dialect.literal(glob.escape(str(file.absolute()))) for file in files)
        is_partitioned = self.path.is_dir()
        # A row's place in its file does not depend on the number of threads, and so needs no single one.
        connection.random_filter = "WHERE HASH(file_index, file_row_number) / POWER(2, 64) < {0}"
        source = f"READ_PARQUET([{patterns}], union_by_name = true, hive_partitioning = {is_partitioned})"
        remembered = {} if self.is_parquet else reading.to_remember()
        return Relation(connection, str(self.path), source, template=template, remembered=remembered)

    def _with_declared_orders(self) -> Part:
        """Give the first rows, with the order of categories in their columns. DuckDB would not pass it on."""
        columns = []
        for position, column in enumerate(self.first.columns):
            declared = FileCells(self.first, position, Reading("")).declared if column.ordered else None
            columns.append(attrs.evolve(column, values=None if declared is None else tuple(declared)))
        return attrs.evolve(self.first, columns=columns)

    def _convert(self, reading: Reading, target: Path) -> Part:
        """Write the file as Parquet, and give a part that describes its columns."""
        names = self.first.names
        if self.expected:
            names = list(column_positions(self.first, reading, self.expected))
        # As in a small file, totals are looked for only among training rows.
        totals = None if self.expected or reading.all_rows else StreamedTotals()
        with reporting(reading):
            _write_parquet(self._typed_tables(read_parts(reading), reading, names, totals), target)
            if totals and len(lines := totals.lines(reading)):
                warn_of_totals(reading, lines)
                parts = (part.take(~np.isin(part.lines, lines)) for part in read_parts(reading))
                _write_parquet(self._typed_tables(parts, reading, names), target)
        columns = [
            FileColumn(name, role=column.role) for name, column in zip(names, self.first.columns, strict=True)
        ]
        return Part(columns, [], self.first.lines, gaps=())

    def _typed_tables(
        self, parts: Iterator[Part], reading: Reading, names: list[str], totals: StreamedTotals | None = None
    ) -> Iterator[pa.Table]:
        """Yield each part with numbers, times and clean texts. The first settles the types that are not chosen."""
        kinds, known = self._chosen_kinds(names)
        for part in parts:
            if not len(part.lines):
                continue
            columns = [
                FileCells(part, position, reading, kinds.get(position), known=known.get(position, ()))
                for position in range(len(names))
            ]
            read_measures(columns, part, reading)
            kinds = {cells.position: cells.kind for cells in columns}
            if totals:
                totals.add(part, columns)
            yield pa.table(list(map(_typed_array, columns)), names)

    def _chosen_kinds(self, names: list[str]) -> tuple[dict[Any, ColumnKind | None], dict[Any, Any]]:
        """Give by position the types that the user or the model asks for, and the categories that the model knows."""
        positions = {name: position for position, name in enumerate(names)}
        chosen: dict[str, Any] = {}
        known: dict[str, Any] = {}
        if expected := self.expected:
            for attribute in expected.attributes:
                chosen[attribute.name] = kind_of(attribute)
                known[attribute.name] = attribute.codes
            if expected.classes:
                chosen[expected.target or ""] = "nominal"
            chosen = dict.fromkeys(expected.kept, "nominal") | chosen
        if self.options.get("target_type") == "classes":
            chosen[self.options.get("target") or names[-1]] = "nominal"
        as_text = ("ordered", "group", "by", "ignore", "treatment")
        for option, kind in (dict.fromkeys(as_text, "nominal") | KIND_BY_OPTION).items():
            chosen |= {name.partition("=")[0]: kind for name in as_names(self.options.get(option))}
        return (
            {find_name(name, positions): kind for name, kind in chosen.items()},
            {find_name(name, positions): values for name, values in known.items()},
        )


def file_options(options: Mapping[str, Any], fetched: Fetched | None = None) -> dict[str, Any]:
    """Give those options of `read_dataset` that say how a file is written, with any `fetched` rows as the format."""
    kept = {name: value for name, value in options.items() if name in attrs.fields_dict(FileOptions)}
    return kept | {"format": fetched} if fetched else kept


def _streamed(path: Path, options: Mapping[str, Any], expected: Expected | None) -> Reading:
    ignored = set(as_names(options.get("ignore"))) - set(map(str, options.values()))
    return Reading(
        str(path), expected=expected, streamed=True, ignored=list(ignored), **file_options(options)
    )


def _files(path: Path, reading: Reading) -> list[Path]:
    return list_files(path, reading) if path.is_dir() else [path]


def _write_parquet(tables: Iterator[pa.Table], target: Path) -> None:
    first = next(tables)
    with pq.ParquetWriter(target, first.schema) as writer:
        for table in with_progress(chain([first], tables), "Reading"):
            writer.write_table(table, _ROW_GROUP_ROWS)


def _typed_array(cells: FileCells) -> Any:
    """Give a column that `read_measures` has seen."""
    if cells.kind == "nominal":
        codes = cells.texts.codes
        return pa.array(cells.texts.values, pa.string()).take(pa.array(codes, mask=codes < 0))
    if cells.kind == "date":
        return pa.array(np.rint(cells.numbers * 1e3).astype("datetime64[ms]"), from_pandas=True)
    return pa.array(cells.numbers, from_pandas=True)
