"""Runs queries through each engine's own driver: only reading, with progress, and so that Ctrl-C cancels them."""

import random
import re
import sqlite3
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from datetime import date, datetime
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa

from rulewright.data.values import plain_value
from rulewright.errors import DataError, RulewrightError
from rulewright_databases.urls import split_password
from rulewright_engine.progress import progress_bar
from rulewright_exports.sql.dialects import dialect_named
from rulewright_formats.parts import cell_text

_BATCH_ROWS = 2**16
_SECONDS_TO_CONNECT = 10
_SECONDS_TO_CANCEL = 1
_SECONDS_BETWEEN_UPDATES = 0.1
_LETTERS_OF_CAUSE = 300


class Connection(ABC):
    """An open engine, which sees one unchanging state of its tables. A subclass must provide `_run` and `_cancel`.

    Parameters
    ----------
    name : str
        What errors call it. It holds no password.
    """

    dialect_name: ClassVar[str]
    #: The clause that keeps each row with the chance in braces, and the same rows each time.
    random_filter: str
    #: A whole number that mixes up the value in braces.
    hashed: ClassVar[str]
    #: A query for the name of each table and view, as a user would write it.
    tables_query: ClassVar[str] = ""
    #: Whether a column's declared type holds, so that digits in a text are no number.
    has_types: ClassVar[bool] = True

    _driver: Any = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.dialect = dialect_named(self.dialect_name)
        self._thread = ThreadPoolExecutor(1)

    @abstractmethod
    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        """Yield the result in at least one part."""

    @abstractmethod
    def _cancel(self) -> None:
        """Stop the query that another thread waits for."""

    def _percent_done(self) -> float:
        """Tell how far the running query is, or give a negative number if that is not known."""
        return -1

    def batches(self, query: str, activity: str = "", in_order: bool = True) -> Iterator[pa.Table]:
        """Yield the result of a query in parts, and show its `activity`, if any, in a terminal.

        Unless `in_order`, the engine may give the rows in any order and all at once, and so can use all its cores.
        """
        results = self._run(query, in_order)
        with progress_bar(activity, None) if activity else nullcontext() as update:
            n_rows = 0
            while (batch := self._wait_for(lambda: next(results, None), update)) is not None:
                n_rows += len(batch)
                if update:
                    update(description=f"{activity}: {n_rows:,} rows")
                yield batch

    def fetch(self, query: str, activity: str = "", in_order: bool = True) -> pa.Table:
        """Give the whole result of a query. The arguments are those of `batches`."""
        return joined(list(self.batches(query, activity, in_order)))

    def close(self) -> None:
        """End the connection, and whatever it still has open."""
        self._thread.shutdown(wait=False)
        with suppress(Exception):  # it may be lost, or never have been made
            self._driver.close()

    def _wait_for(self, work: Callable[[], Any], update: Callable[..., None] | None) -> Any:
        """Do the work in another thread, since a driver that waits for its engine may not hear Ctrl-C."""
        future = self._thread.submit(work)
        try:
            while wait([future], _SECONDS_BETWEEN_UPDATES).not_done:
                if update and (percent := self._percent_done()) >= 0:
                    update(total=100, completed=percent)
        except BaseException:
            with suppress(Exception):
                self._cancel()
            wait([future], _SECONDS_TO_CANCEL)
            raise
        with self._explaining("the query failed"):
            return future.result()

    @contextmanager
    def _explaining(self, failure: str) -> Iterator[None]:
        """Turn a driver's error into ours. The original is dropped, since its frames hold the password."""
        try:
            yield
        except (RulewrightError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error.__cause__, KeyboardInterrupt):  # DuckDB wraps it
                raise error.__cause__ from None
            cause = " ".join(re.split(r"\n(?:LINE \d|\n|JVM stack)", str(error))[0].split())
            if failure.endswith("failed") and self._is_lost():
                failure = "the connection was lost"
            raise DataError(f"{self.name}: {failure}: {cause[:_LETTERS_OF_CAUSE]}") from None

    def _is_lost(self) -> bool:
        return False

    def _import_driver(self, module: str, requirement: str) -> Any:
        try:
            return import_module(module)
        except ImportError:
            raise DataError(f"{self.name}: the driver is not installed: pip install {requirement}") from None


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
            self._driver = duckdb.connect(
                file
            )  # this program has it open for writing, and a file opens only once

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


class DuckDBRelation(Connection):
    """A user's DuckDB relation, which is known to queries as `view` for as long as this is open."""

    dialect_name = "duckdb"
    random_filter = DuckDB.random_filter
    hashed = DuckDB.hashed

    def __init__(self, relation: Any) -> None:
        super().__init__("the DuckDB relation")
        self._relation = relation
        self.view = _new_view_name()

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        yield self._relation.query(self.view, query).to_arrow_table()

    def _wait_for(self, work: Callable[[], Any], update: Callable[..., None] | None) -> Any:
        """A relation cannot be cancelled from outside, but in this thread DuckDB hears Ctrl-C itself."""
        with self._explaining("the query failed"):
            return work()

    def _cancel(self) -> None:
        pass

    def close(self) -> None:
        """Drop the temporary view."""
        with suppress(Exception):
            self._relation.query(self.view, f"DROP VIEW {self.view}")


class Spark(Connection):
    """A user's Spark DataFrame, which is known to queries as `view` for as long as this is open."""

    dialect_name = "spark"
    random_filter = "WHERE RAND(0) < {0}"
    hashed = "HASH({0})"

    def __init__(self, frame: Any) -> None:
        super().__init__("the Spark DataFrame")
        self._session = frame.sparkSession
        self.view = _new_view_name()
        frame.createOrReplaceTempView(self.view)

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        self._session.addTag(self.view)  # to the jobs of this thread
        yield self._session.sql(query).toArrow()

    def _cancel(self) -> None:
        self._session.interruptTag(self.view)

    def close(self) -> None:
        """Drop the temporary view."""
        super().close()
        with suppress(Exception):
            self._session.catalog.dropTempView(self.view)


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
        yield from _cursor_batches(self._driver.execute(query))

    def _cancel(self) -> None:
        self._driver.interrupt()


class Postgres(Connection):
    """A PostgreSQL server, through psycopg."""

    dialect_name = "postgres"
    random_filter = "WHERE RANDOM() < {0}"
    hashed = "HASHTEXT(CAST({0} AS TEXT))"
    tables_query = (
        "SELECT CASE WHEN PG_TABLE_IS_VISIBLE(pg_class.oid) THEN '' ELSE nspname || '.' END || relname "
        "FROM pg_class JOIN pg_namespace ON relnamespace = pg_namespace.oid "
        "WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'"
    )

    def __init__(self, url: str) -> None:
        name, password = split_password(url)
        super().__init__(name)
        psycopg = self._import_driver("psycopg", "'psycopg[binary]'")
        with self._explaining("cannot connect"):
            given = psycopg.conninfo.conninfo_to_dict("postgresql://" + name.partition("://")[2])
            defaults = {"connect_timeout": _SECONDS_TO_CONNECT, "application_name": "rulewright"}
            self._driver = psycopg.connect(**defaults | given, password=password, prepare_threshold=None)
            self._driver.read_only = True
            self._driver.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            # Or else a scan would start wherever another one happens to be.
            self._driver.execute("SET LOCAL synchronize_seqscans = off; SET LOCAL cursor_tuple_fraction = 1")

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        self._driver.execute("SELECT SETSEED(0); SAVEPOINT before_query")
        # A cursor with a name stays on the server, runs on one core, and takes only one statement.
        cursor = self._driver.cursor(_new_view_name() if in_order else "")
        try:
            yield from _cursor_batches(cursor.execute(query))
        except Exception:
            if not self._is_lost():
                self._driver.execute("ROLLBACK TO before_query")
            raise
        finally:
            with suppress(Exception):
                cursor.close()

    def _cancel(self) -> None:
        self._driver.cancel_safe(timeout=_SECONDS_TO_CANCEL)

    def _is_lost(self) -> bool:
        return bool(self._driver.closed)


class MySQL(Connection):
    """A MariaDB or MySQL server, through PyMySQL."""

    dialect_name = "mysql"
    random_filter = "WHERE RAND(0) < {0}"
    hashed = "CRC32(MD5({0}))"
    tables_query = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"

    def __init__(self, url: str) -> None:
        name, password = split_password(url)
        super().__init__(name)
        pymysql = self._import_driver("pymysql", "pymysql")
        with self._explaining("cannot connect"):
            parts = urlsplit("mysql://" + name.partition("://")[2])
            options = {
                key: {"true": True, "false": False}.get(text, text) for key, text in parse_qsl(parts.query)
            }
            conversions = pymysql.converters.conversions | {pymysql.FIELD_TYPE.BIT: int.from_bytes}
            self._connect: Callable[[], Any] = lambda: pymysql.connect(
                host=parts.hostname,
                port=parts.port or 0,
                user=parts.username and unquote(parts.username),
                password=(password or "").encode(),
                database=unquote(parts.path[1:]) or None,
                connect_timeout=_SECONDS_TO_CONNECT,
                conv=conversions,
                cursorclass=pymysql.cursors.SSCursor,
                **options,
            )
            self._driver = self._connect()
            cursor = self._driver.cursor()
            # The server waits only a minute for a client that is busy with the rows so far.
            cursor.execute("SET time_zone = '+00:00', net_write_timeout = 86400")
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        cursor = self._driver.cursor()
        cursor.execute(query)
        yield from _cursor_batches(cursor)

    def _cancel(self) -> None:
        with self._connect() as other:
            other.query(f"KILL QUERY {self._driver.thread_id()}")

    def _is_lost(self) -> bool:
        return not self._driver.open

    def close(self) -> None:
        """Close it without reading the rest of a result, which PyMySQL would try later, and print a traceback."""
        with suppress(AttributeError):
            self._driver._result.unbuffered_active = False
        super().close()


def _new_view_name() -> str:
    return f"rulewright_{uuid.uuid4().hex}"


def _cursor_batches(cursor: Any) -> Iterator[pa.Table]:
    """Yield the rows of a cursor of Python's database API. The last part has none."""
    names = [column[0] for column in cursor.description]
    while rows := cursor.fetchmany(_BATCH_ROWS):
        yield pa.table(list(map(_as_array, zip(*rows, strict=True))), names)
    yield pa.table([pa.nulls(0)] * len(names), names)


def _as_array(cells: Sequence[Any]) -> Any:
    """Convert a column of a driver's values. If they are of several types, they all become text."""
    kinds = set(map(type, cells))
    if Decimal in kinds:  # a key must keep all its digits
        convert = int if all(cell is None or cell.as_tuple().exponent == 0 for cell in cells) else float
        cells = [cell if cell is None else convert(cell) for cell in cells]
    if str in kinds and kinds & {date, datetime}:  # MariaDB's 0000-00-00
        cells = [None if isinstance(cell, str) else cell for cell in cells]
    if kinds & {bytes, uuid.UUID}:
        cells = [cell if cell is None else plain_value(cell) for cell in cells]
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array([cell if cell is None else cell_text(cell) for cell in cells])


def joined(batches: Sequence[pa.Table]) -> pa.Table:
    """Stack the parts of a result. In SQLite, one part may have text in a column where another has only numbers."""
    batches = list(batches)
    for position, name in enumerate(batches[0].column_names):
        if any(batch.field(position).type == pa.string() for batch in batches):
            batches = [
                batch.set_column(position, name, batch[position].cast(pa.string())) for batch in batches
            ]
    if len({batch.schema for batch in batches}) == 1:
        return pa.concat_tables(batches)
    return pa.concat_tables(batches, promote_options="permissive")
