"""Makes a relation of a Parquet or CSV file that is too large to read whole. DuckDB is its engine.

DuckDB reads Parquet itself. Its reader of CSV guesses otherwise than ours, and may drop rows, so such a file goes
through a `conversion` to Parquet.
"""

import glob
from collections.abc import Mapping
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa
import pyarrow.parquet as pq

from rulewright.errors import RulewrightError
from rulewright_databases.connections import DuckDB
from rulewright_databases.conversion import Conversion
from rulewright_databases.relation import Relation
from rulewright_databases.settings import SETTINGS
from rulewright_formats.cells import FileCells
from rulewright_formats.names import Expected
from rulewright_formats.opening import read_parts
from rulewright_formats.options import FileOptions, as_names
from rulewright_formats.parquet import list_files
from rulewright_formats.parts import Fetched, Part
from rulewright_formats.reading import Reading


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
            template = Conversion(reading, self.options, self.first).write(files[0])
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


def file_options(options: Mapping[str, Any], fetched: Fetched | None = None) -> dict[str, Any]:
    """Give those options of `read_dataset` that say how a file is written, with any `fetched` rows as the format.

    Those are only some of the rows, among which totals cannot be told.
    """
    kept = {name: value for name, value in options.items() if name in attrs.fields_dict(FileOptions)}
    return kept | {"format": fetched, "all_rows": True} if fetched else kept


def _streamed(path: Path, options: Mapping[str, Any], expected: Expected | None) -> Reading:
    ignored = set(as_names(options.get("ignore"))) - set(map(str, options.values()))
    return Reading(
        str(path), expected=expected, streamed=True, ignored=list(ignored), **file_options(options)
    )


def _files(path: Path, reading: Reading) -> list[Path]:
    return list_files(path, reading) if path.is_dir() else [path]
