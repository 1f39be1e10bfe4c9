from functools import cache

import pyarrow as pa
import pytest

import large_tables
from rulewright_databases.settings import SETTINGS


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """A table of over 5,000 rows stays in its engine."""
    monkeypatch.setattr(SETTINGS, "rows", large_tables.SAMPLE_ROWS)
    monkeypatch.setattr(SETTINGS, "trial_rows", 500)


@pytest.fixture(scope="session")
def store(started_engines, tmp_path_factory):
    """Gives a function that puts a frame into a database under a name, and returns the database's URL or file."""

    def put(database, frame, name):
        if database in ("sqlite", "duckdb"):
            return large_tables.as_file(frame, tmp_path_factory.mktemp("data") / f"bank.{database}", name)
        engine = started_engines(database)
        engine.keep(pa.Table.from_pandas(frame, preserve_index=False), name)
        return engine.url

    return put


@pytest.fixture(scope="session")
def loans_in(store):
    """Gives a function from a database's name to its URL or file, in which the large table is `loans`."""
    return cache(lambda database: store(database, large_tables.loans(), "loans"))


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mysql"])
def database(request):
    return request.param
