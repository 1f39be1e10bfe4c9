"""The engines that run in this process: DuckDB and SQLite."""

import random
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from rulewright.errors import DataError
from rulewright_databases.connections.base import Connection
from rulewright_databases.connections.batches import cursor_batches


class DuckDB(Connection):
    """A DuckDB file, or without one the embedded engine for other files and for Arrow tables."""

    dialect_name = "duckdb"
    # Its own samples depend on the number of threads.
    random_filter = "QUALIFY HASH(ROW_NUMBER() OVER ()) / POWER(2, 64) < {0}"
    hashed = "HASH({0}) % 1000000007"
    tables_query = (
        "SELECT CONCAT_WS('.', NULLIF(table_schema, 'main'), table_name) FROM information_schema.tables"
    )

    def __init__(self, name: str, file: Path | None = None) -> None:
        import duckdb

        super().__init__(name)
        self.folder = TemporaryDirectory()  # by default it would spill beside the data
        settings: Any = {
            "temp_directory": self.folder.name,
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,  # which would grow with the files
        }
        with self._explaining("cannot open it"):
            self._driver = duckdb.connect()
            for setting, value in settings.items():
                self._driver.execute(f"SET {setting} = {self.dialect.literal(value)}")
            self._driver.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
            if file:
                self._attach(file)

    def _attach(self, file: Path) -> None:
        import duckdb

        is_reserved = file.stem.lower() in ("memory", "main", "system", "temp")
        alias = self.dialect.column(file.stem + "_file" * is_reserved)
        try:
            self._driver.execute(
                f"ATTACH {self.dialect.literal(str(file.absolute()))} AS {alias} (READ_ONLY); USE {alias}"
            )
        except duckdb.Error as error:
            if "file handle conflict" not in str(error):
                raise
            # This program has it open for writing, and a file opens only once.
            self._driver = duckdb.connect(file)

    def register(self, name: str, table: pa.Table) -> None:
        """Let queries select from an Arrow table by this name."""
        self._driver.register(name, table)

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        statement, *others = self._driver.extract_statements(query)
        if others or statement.type.name != "SELECT":
            raise DataError(f"{self.name}: the query must be one SELECT.")
        reader = pa.RecordBatchReader.from_stream(self._driver.sql(query))
        yield reader.schema.empty_table()
        for batch in reader:
            yield pa.table(batch)

    def _cancel(self) -> None:
        self._driver.interrupt()

    def _percent_done(self) -> float:
        return float(self._driver.query_progress())

    def close(self) -> None:
        """Close it, and remove its temporary files."""
        super().close()
        self.folder.cleanup()


class SQLite(Connection):
    """A SQLite file."""

    dialect_name = "sqlite"
    random_filter = "WHERE seeded_random() < {0}"
    hashed = "checksum({0})"
    tables_query = (
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    )
    has_types = False

    def __init__(self, name: str, file: Path) -> None:
        super().__init__(name)
        self._random = random.Random()
        with self._explaining("cannot open it"):
            self._driver = sqlite3.connect(
                f"{file.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False
            )
            self._driver.create_function("seeded_random", 0, self._random.random)
            self._driver.create_function("checksum", 1, lambda value: zlib.crc32(str(value).encode()))
            self._driver.execute("BEGIN")

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        self._random.seed(0)
        yield from cursor_batches(self._driver.execute(query), self.copied)

    def _cancel(self) -> None:
        self._driver.interrupt()
