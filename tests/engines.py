"""Real databases for the tests, and JPMML. A database loads an Arrow table, and evaluates expressions on its rows."""

import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import UTC
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from rulewright.literals import sql_name

# Far from UTC and with summer time, so that SQL which depends on the session's zone fails.
ZONE = "America/Los_Angeles"


class Unavailable(Exception):
    pass


class Engine:
    #: For a server, the URL by which rulewright reaches it.
    url = None

    def load(self, table):
        self._load(table.append_column("row_place", pa.array(range(len(table)))))

    def keep(self, table, name):
        """Load a table as it is, under a name that no other test uses."""
        self._load(table)
        self.execute(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"ALTER TABLE cases RENAME TO {name}")

    def evaluate(self, expressions):
        """A list of values for each expression."""
        listed = ", ".join(f"{own} AS result_{place}" for place, own in enumerate(expressions))
        rows = sorted(self._fetch(f"SELECT row_place, {listed} FROM cases"))
        return [list(column) for column in zip(*rows, strict=True)][1:]

    def last_column(self, select):
        """The values that a SELECT from the loaded table adds last."""
        return [row[-1] for row in self._fetch(f"{select} ORDER BY row_place")]

    def execute(self, statement):
        self.connection.execute(statement)

    def _fetch(self, query):
        return self.connection.execute(query).fetchall()


class SQLite(Engine):
    def __init__(self, connection):
        self.connection = connection

    def _load(self, table):
        self.connection.execute("DROP TABLE IF EXISTS cases")
        self.connection.execute(f"CREATE TABLE cases ({', '.join(map(sql_name, table.column_names))})")
        rows = zip(*(map(self._cell, column.to_pylist()) for column in table.columns), strict=True)
        self.connection.executemany(f"INSERT INTO cases VALUES ({', '.join('?' * table.num_columns)})", rows)

    @staticmethod
    def _cell(value):
        if hasattr(value, "isoformat"):
            return value.total_seconds() if hasattr(value, "total_seconds") else value.isoformat()
        if hasattr(value, "total_seconds"):
            return value.total_seconds()
        too_wide = isinstance(value, int) and value >= 2**63
        return float(value) if too_wide or hasattr(value, "quantize") else value


class DuckDB(Engine):
    def __init__(self, connection):
        self.connection = connection
        connection.execute(f"SET TimeZone = '{ZONE}'; SET threads = 1")

    def _load(self, table):
        self.connection.register("arrow", table)
        self.connection.execute("CREATE OR REPLACE TABLE cases AS FROM arrow")


class Postgres(Engine):
    def __init__(self, connection):
        self.connection = connection
        connection.execute(f"SET TimeZone = '{ZONE}'")

    def _load(self, table):
        columns = ", ".join(f"{sql_name(field.name)} {self._type(field.type)}" for field in table.schema)
        self.connection.execute(f"DROP TABLE IF EXISTS cases; CREATE TABLE cases ({columns})")
        with self.connection.cursor().copy("COPY cases FROM STDIN") as copy:
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                copy.write_row(row)

    @staticmethod
    def _type(kind):
        if pa.types.is_timestamp(kind):
            return "timestamptz" if kind.tz else "timestamp"
        if pa.types.is_duration(kind):
            return "interval"
        if pa.types.is_decimal(kind) or kind == pa.uint64():
            return "numeric"
        if pa.types.is_integer(kind):
            return "bigint" if kind.bit_width > 16 else "smallint"
        return {"float": "real", "double": "float8", "bool": "bool", "date32[day]": "date"}.get(
            str(kind), "text"
        )


class MySQL(Engine):
    def __init__(self, connection):
        self.cursor = connection.cursor()

    def _load(self, table):
        names = (
            "`" + field.name.replace("`", "``") + "` " + self._type(field.type) for field in table.schema
        )
        self.cursor.execute("DROP TABLE IF EXISTS cases")
        self.cursor.execute(f"CREATE TABLE cases ({', '.join(names)})")
        rows = zip(*(map(self._cell, column.to_pylist()) for column in table.columns), strict=True)
        self.cursor.executemany(
            f"INSERT INTO cases VALUES ({', '.join(['%s'] * table.num_columns)})", list(rows)
        )

    def execute(self, statement):
        self.cursor.execute(statement)

    def _fetch(self, query):
        self.cursor.execute(query)
        return [tuple(float(own) if hasattr(own, "quantize") else own for own in row) for row in self.cursor]

    @staticmethod
    def _cell(value):
        """It holds neither NaN nor infinity, and no time zone."""
        if getattr(value, "tzinfo", None):
            return value.astimezone(UTC).replace(tzinfo=None)
        if hasattr(value, "total_seconds"):
            return value.total_seconds()
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else math.copysign(3e38, value)
        return value.to_pydatetime() if hasattr(value, "to_pydatetime") else value

    @staticmethod
    def _type(kind):
        if pa.types.is_timestamp(kind):
            return "DATETIME(6)"
        if pa.types.is_decimal(kind):
            return f"DECIMAL({kind.precision}, {kind.scale})"
        if pa.types.is_integer(kind):
            return "BIGINT UNSIGNED" if kind == pa.uint64() else "BIGINT"
        known = {"float": "FLOAT", "double": "DOUBLE", "bool": "BOOLEAN", "date32[day]": "DATE"}
        return "DOUBLE" if pa.types.is_duration(kind) else known.get(str(kind), "TEXT")


class Spark(Engine):
    def __init__(self, session, folder):
        self.session, self.folder = session, folder

    def _load(self, table):
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "cases.parquet"
        pyarrow.parquet.write_table(table, path, coerce_timestamps="us", allow_truncated_timestamps=True)
        self.session.read.parquet(str(path)).createOrReplaceTempView("cases")

    def _fetch(self, query):
        return [tuple(row) for row in self.session.sql(query).collect()]


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield SQLite(connection)


@contextmanager
def duckdb():
    import duckdb

    with duckdb.connect() as connection:
        yield DuckDB(connection)


@contextmanager
def postgres():
    """A cluster of its own in a temporary folder, with a Unix socket there and no TCP port."""
    import psycopg

    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not found:
        raise Unavailable("needs PostgreSQL's programs: apt-get install postgresql")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [found, "-s", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, timeout=120)

        control("init", "-o", "-U tester -A trust -E UTF8 --no-locale --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-h '' -k {folder} -p 5432 -F")
        try:
            with psycopg.connect(
                host=folder, port=5432, user="tester", dbname="postgres", autocommit=True
            ) as own:
                engine = Postgres(own)
                engine.url = f"postgresql://tester@/postgres?host={folder}"
                yield engine
        finally:
            control("stop", "-m", "immediate")


@contextmanager
def mysql():
    """A server of its own in a temporary folder, with a Unix socket there and no TCP port."""
    import pymysql

    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not server:
        raise Unavailable("needs MariaDB's server: apt-get install mariadb-server")
    with tempfile.TemporaryDirectory(prefix="maria") as folder:
        options = ["--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket", "--skip-networking"]
        options += [
            f"--tmpdir={folder}"
        ]  # a server that starts deletes the temporary tables that it finds there
        options += ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=MyISAM"]
        options += [
            "--character-set-server=utf8mb4",
            "--default-time-zone=-08:00",
            *["--user=root"] * (not os.geteuid()),
        ]
        with subprocess.Popen([server, *options], stderr=subprocess.DEVNULL) as process:
            try:
                deadline = time.monotonic() + 60
                while (
                    not Path(folder, "socket").exists()
                    and process.poll() is None
                    and time.monotonic() < deadline
                ):
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=f"{folder}/socket", user="root", autocommit=True) as own:
                    own.cursor().execute("CREATE DATABASE tests")
                    own.select_db("tests")
                    engine = MySQL(own)
                    engine.url = f"mysql://root@localhost/tests?unix_socket={folder}/socket"
                    yield engine
            finally:
                process.kill()


@contextmanager
def spark():
    if not os.environ.get("RULEWRIGHT_TEST_SPARK"):
        raise Unavailable("set RULEWRIGHT_TEST_SPARK=1, with pyspark and Java installed")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "3g",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": ZONE,
            "spark.sql.warehouse.dir": folder,
        }
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield Spark(session, folder)


@contextmanager
def jpmml():
    """Gives a function that evaluates PMML on a frame. Java has a process of its own, so that tests can still fork."""
    if not shutil.which("java"):
        raise Unavailable("needs Java: apt-get install default-jre-headless")
    import jpmml_evaluator
    from jpmml_evaluator.py4j import Py4JBackend
    from py4j.java_gateway import JavaGateway

    jars = Path(jpmml_evaluator.__file__).parent.rglob("*.jar")
    gateway = JavaGateway.launch_gateway(
        classpath=os.pathsep.join(map(str, jars)),
        javaopts=["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
        die_on_exit=True,
    )
    backend = Py4JBackend(gateway)

    def evaluate(document, X):
        evaluator = jpmml_evaluator.make_evaluator(document.encode(), backend)
        found = evaluator.evaluateAll(X.astype(object).where(X.notna(), None), parallelism=1)
        assert "errors" not in found, set(found["errors"].dropna())
        return found

    try:
        yield evaluate
    finally:
        gateway.shutdown()
        gateway.java_process.stdin.close()
        gateway.java_process.wait()


def running(start):
    try:
        with start() as started:
            yield started
    except Unavailable as reason:
        pytest.skip(str(reason))


ENGINES = {"sqlite": sqlite, "duckdb": duckdb, "postgres": postgres, "mysql": mysql, "spark": spark}
