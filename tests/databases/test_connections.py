"""Connections only read, quote every name, keep passwords out of sight, fail clearly, and can be interrupted."""

import hashlib
import os
import signal
import sys
import threading
import time
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import large_tables
from rulewright import RuleListClassifier, RulewrightError, connect
from rulewright_databases.connections import batches, servers
from rulewright_databases.urls import split_password

SECRET = "s3cr@t/#pw"
RULES = "IF age > 40 THEN repaid = no\nELSE repaid = yes"
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
SERVERS = pytest.mark.parametrize("database", ["postgres", "mysql"])


def with_password(url):
    return url.replace("@", f":{SECRET}@", 1)


@pytest.mark.parametrize(
    ("url", "bare", "password"),
    [
        (
            "postgresql://me:pw@host:5432/db?sslmode=require",
            "postgresql://me@host:5432/db?sslmode=require",
            "pw",
        ),
        ("postgresql://me:a@b/c#d@host/db", "postgresql://me@host/db", "a@b/c#d"),
        ("mysql://me:a%40b@[::1]:3306/db", "mysql://me@[::1]:3306/db", "a@b"),
        ("postgresql://me@corp:pw@host/db", "postgresql://me@corp@host/db", "pw"),
        ("postgresql://host/db?password=pw&user=me", "postgresql://host/db?user=me", "pw"),
        ("postgresql://host:5432/db?user=me@corp", "postgresql://host:5432/db?user=me@corp", None),
        ("postgresql://me:pw@host/db?user=me@corp", "postgresql://me@host/db?user=me@corp", "pw"),
        (
            "postgresql://me:p@w@host?sslcert=/me@corp.com/a",
            "postgresql://me@host?sslcert=/me@corp.com/a",
            "p@w",
        ),
        ("postgresql://host/db?password=p&w&user=me", "postgresql://host/db?user=me", "p&w"),
        ("postgresql://me@host:5432/db", "postgresql://me@host:5432/db", None),
    ],
)
def test_a_password_is_found_wherever_it_stands(url, bare, password):
    assert split_password(url) == (bare, password)


@SERVERS
def test_a_password_is_in_no_output(database, loans_in, cli):
    url = with_password(loans_in(database))
    query = "SELECT age, debt, repaid FROM loans LIMIT 300"
    results = [
        cli("fit", url, "--query", query, "--folds", 0, "--out", "m.json", "--report", "m.html"),
        cli("check", "m.json", url, "--table", "loans", "--report", "c.html"),
        cli("fit", url, "--table", "lons"),
        cli("fit", url.replace("socket", "nothing").replace("host=", "host=/nothing"), "--table", "loans"),
        cli("predict", url, "m.json"),
        cli("fit", "wine", url),
        cli("fit", url.replace("sql", "sequel", 1)),
        cli("fit", url.replace("//", "/", 1)),
        cli("fit", f"host=here user=me password={SECRET}", "--table", "loans"),
    ]
    assert [result.status for result in results] == [0, 0] + [2] * 7
    texts = [
        *(result.out + result.err for result in results),
        *(file.read_text() for file in Path().iterdir()),
    ]
    assert "s3cr" not in "".join(texts) + repr(connect(url, "loans"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--table", "lons"), "no table 'lons'. Did you mean 'loans'"),
        (("--table", "loans", "--target", "repayd"), "no column 'repayd'.*Did you mean 'repaid'"),
        (("--query", "SELECT nothing FROM loans"), "the query failed: .*nothing"),
        (("--query", "SELECT * FROM loans WHERE age < 0"), "there are no rows"),
        (("--query", "SELECT 1", "--table", "loans"), "not both"),
        (("--query", "DELETE FROM loans"), "query"),
        (("--query", "SELECT 1) AS a; DROP TABLE loans; SELECT * FROM (SELECT 1"), "query"),
        (("--table", 'loans"; DROP TABLE loans; --'), "no table"),
    ],
)
def test_a_wrong_table_or_query_is_named_and_changes_nothing(arguments, message, database, loans_in, cli):
    result = cli("fit", loans_in(database), *arguments, "--out", "m.json")
    assert result.status == 2
    assert pd.Series([result.err]).str.contains(message).all(), result.err
    assert len(result.err.splitlines()) == 1
    assert not list(Path().iterdir())
    connect(loans_in(database), "loans")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("oracle://me@host/db", "unknown kind of URL"),
        ("sqlite:///absent.db", "no such file"),
        ("wine", "a table or a query is for a database"),
    ],
)
def test_what_is_no_database_is_refused(argument, message, cli):
    result = cli("fit", argument, "--table", "loans")
    assert (result.status, message in result.err, list(Path().iterdir())) == (2, True, [])


@pytest.mark.parametrize(("scheme", "driver"), [("postgresql", "psycopg"), ("mariadb", "pymysql")])
def test_a_missing_driver_is_named(scheme, driver, monkeypatch):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(RulewrightError, match=f"pip install '?{driver}"):
        connect(f"{scheme}://me@/db")


def test_a_server_refuses_to_write_for_us(started_engines):
    engine = started_engines("postgres")
    engine.execute("CREATE SEQUENCE IF NOT EXISTS counter")
    with pytest.raises(RulewrightError, match="read-only"):
        connect(engine.url, query="SELECT NEXTVAL('counter')")
    engine = started_engines("mysql")
    engine.execute("CREATE SEQUENCE IF NOT EXISTS counter")
    with pytest.raises(RulewrightError, match="READ ONLY"):
        connect(engine.url, query="SELECT NEXTVAL(counter)")


@pytest.mark.parametrize("suffix", ["db", "duckdb"])
def test_odd_names_are_quoted_and_a_file_stays_as_it_is(suffix, tmp_path, cli):
    names = {"debt": 'de"bt; --', "job": "select", "age": "a.b `c` %s {0}", "repaid": "re'paid"}
    frame = large_tables.loans()[list(names)].rename(columns=names)
    file = Path(large_tables.as_file(frame, tmp_path / f"it's #1.{suffix}", '"my loans.2024"'))
    before = hashlib.sha256(file.read_bytes()).digest()
    result = cli("fit", file, "--set", "teacher=null")
    assert "counted on all 8,000" in result.out, result.err
    assert cli("fit", file, "--out", file).status == cli("fit", file, "--report", file).status == 2
    assert (hashlib.sha256(file.read_bytes()).digest(), list(tmp_path.iterdir())) == (before, [file])


@pytest.mark.parametrize(("kind", "n_rows"), [("date", 8000), ("timestamp", 600), ("timestamptz", 8000)])
def test_an_infinite_date_in_postgres_is_beyond_all_others(kind, n_rows, started_engines, cli):
    engine = started_engines("postgres")
    engine.execute(f"""
        CREATE TABLE contracts_{kind} AS SELECT
            CAST((ARRAY['-infinity', '2020-01-01', '2021-01-01', 'infinity'])[1 + n % 4] AS {kind}) AS ends,
            (ARRAY['early', 'dated', 'dated', 'open'])[1 + n % 4] AS state
        FROM GENERATE_SERIES(1, {n_rows}) AS numbers(n)""")
    where = engine.url, "--table", f"contracts_{kind}"
    assert cli("fit", *where, "--set", "teacher=null", "--folds", 0, "--out", "m.json").status == 0
    assert "Accuracy 100.0%" in cli("score", "m.json", *where).out
    assert f"100.0% on {n_rows} labelled rows" in cli("predict", "m.json", *where).err


def test_a_duckdb_file_that_this_program_has_open_can_be_read(tmp_path):
    with duckdb.connect(tmp_path / "open.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT range % 10 AS x, range % 10 > 4 AS y FROM range(200)")
        assert RuleListClassifier().fit(connect(tmp_path / "open.duckdb"), "y").size() == (1, 1)
    with duckdb.connect(tmp_path / "open.duckdb", read_only=True):
        assert repr(connect(tmp_path / "open.duckdb", "t")).endswith("open.duckdb', table='t')")


@SERVERS
def test_a_lost_connection_leaves_no_output(database, loans_in, started_engines, cli, monkeypatch):
    Path("rules.txt").write_text(RULES)
    engine = started_engines(database)
    real_batches = batches.cursor_batches

    def cut_short(*arguments):
        for index, batch in enumerate(real_batches(*arguments)):
            yield batch
            if index == 6:
                end_other_sessions(engine, database)

    monkeypatch.setattr(batches, "_BATCH_ROWS", 100)
    monkeypatch.setattr(servers, "cursor_batches", cut_short)
    query = "SELECT a.age FROM loans a, loans b"
    result = cli("predict", "rules.txt", loans_in(database), "--query", query, "--out", "p.csv")
    assert (result.status, "the connection was lost" in result.err) == (2, True), result.err
    assert list(Path().iterdir()) == [Path("rules.txt")]


def other_sessions(engine, database, state=""):
    if database == "postgres":
        return engine._fetch(
            f"SELECT pid FROM pg_stat_activity WHERE application_name = 'rulewright' {state}"
        )
    return engine._fetch(f"SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() {state}")


def end_other_sessions(engine, database):
    for (number,) in other_sessions(engine, database):
        engine.execute(
            f"SELECT PG_TERMINATE_BACKEND({number})" if database == "postgres" else f"KILL {number}"
        )


@pytest.fixture
def heard_interrupts():
    """A job that a shell starts in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_cancels_the_query(database, loans_in, started_engines, heard_interrupts):
    url = loans_in(database)
    endless = "SELECT MAX(a.age * b.age * c.debt) AS x FROM loans a, loans b, loans c"
    threads_before = set(threading.enumerate())
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        connect(url, query=endless)
    for thread in set(threading.enumerate()) - threads_before:
        thread.join(20)
        assert not thread.is_alive()
    if database in ("postgres", "mysql"):
        deadline = time.monotonic() + 20
        while other_sessions(started_engines(database), database):
            assert time.monotonic() < deadline


def test_a_terminal_shows_progress(loans_in, cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    where = loans_in("duckdb"), "--query", "SELECT age, repaid FROM loans"
    shown = cli("fit", *where, "--set", "teacher=null", "--out", "m.json").err
    assert all(step in shown for step in ("Drawing a sample", "Fitting", "Counting the rules"))
    assert "Predicting: 8,000 rows" in cli("predict", "m.json", *where, "--out", "p.csv").err
