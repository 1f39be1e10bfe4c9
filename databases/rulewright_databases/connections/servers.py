"""The database servers: PostgreSQL, and MariaDB or MySQL."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa

from rulewright_databases.connections.base import SECONDS_TO_CANCEL, Connection, new_view_name
from rulewright_databases.connections.batches import cursor_batches
from rulewright_databases.urls import split_password

_SECONDS_TO_CONNECT = 10
#: What follows the day in each of PostgreSQL's types of date.
_MIDNIGHT = {"date": b"", "timestamp": b" 00:00:00", "timestamptz": b" 00:00:00+00"}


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
            self._driver.execute("SET LOCAL DateStyle = ISO")
        for type_name, midnight in _MIDNIGHT.items():
            self._take_infinite_dates(psycopg, type_name, midnight)

    def _take_infinite_dates(self, psycopg: Any, type_name: str, midnight: bytes) -> None:
        """Read an open end as the first or the last day that Python has, so that it compares as in the server."""
        adapters = self._driver.adapters
        oid = adapters.types[type_name].oid
        load_finite = adapters.get_loader(oid, psycopg.pq.Format.TEXT)(oid, self._driver).load
        finite = {b"-infinity": b"0001-01-01" + midnight, b"infinity": b"9999-12-31" + midnight}

        class Loader(psycopg.adapt.Loader):  # type: ignore[misc]
            def load(self, data: Any) -> Any:
                return load_finite(finite.get(bytes(data), data))

        adapters.register_loader(oid, Loader)

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        self._driver.execute("SELECT SETSEED(0); SAVEPOINT before_query")
        # A cursor with a name stays on the server, runs on one core, and takes only one statement.
        cursor = self._driver.cursor(new_view_name() if in_order else "")
        try:
            yield from cursor_batches(cursor.execute(query), self.copied)
        except Exception:
            if not self._is_lost():
                self._driver.execute("ROLLBACK TO before_query")
            raise
        finally:
            with suppress(Exception):
                cursor.close()

    def _cancel(self) -> None:
        self._driver.cancel_safe(timeout=SECONDS_TO_CANCEL)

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
            cursor.execute("SET net_write_timeout = 86400")
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        cursor = self._driver.cursor()
        cursor.execute(query)
        yield from cursor_batches(cursor, self.copied)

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
