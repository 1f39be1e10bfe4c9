"""A table of loans that counts as large under the tests' settings, and ways to put any table into an engine."""

import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

import engines

SAMPLE_ROWS = 1000
N_ROWS = 8000
ATTRIBUTES = ["debt", "age", "job", "owner", "opened"]


@cache
def loans(n_rows=N_ROWS, seed=0):
    """Five attributes, and a target and inputs for each kind of model."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(0, 1, n_rows).round(2)),
            "age": rng.integers(18, 80, n_rows),
            "job": rng.choice(["clerk", "cook", "o'none", None], n_rows),
            "owner": rng.choice(["yes", "no"], n_rows),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
        }
    )
    risk = X["debt"].fillna(1) + 1.5 * (X["job"] == "o'none") - X["age"] / 30 + 0.5 * (X["owner"] == "no")
    years = rng.uniform(0.5, 2, n_rows).round(2)
    chance = np.where(X["owner"] == "yes", 0.3, 0.6)
    is_treated = rng.random(n_rows) < chance
    return X.assign(
        repaid=np.where(rng.logistic(size=n_rows) < 1.5 * risk, "no", "yes"),
        grade=np.array(["a", "b", "c"])[np.digitize(risk + rng.normal(0, 0.5, n_rows), [-2, 0])],
        loss=(1e6 + 3 * risk + rng.normal(0, 1, n_rows)).round(2),
        years=years,
        claims=rng.poisson(years * np.exp(risk / 2)),
        months=rng.exponential(10 * np.exp(-risk)).round(1),
        status=rng.choice(["lapsed", "active"], n_rows, p=[0.8, 0.2]),
        amount=rng.lognormal(5, 1, n_rows).round(),
        weight=rng.choice([0.5, 1.0, 3.0], n_rows),
        chance=chance,
        arm=np.where(is_treated, "letter", "control"),
        spent=(5 * is_treated * (X["age"] > 50) + rng.normal(20, 2, n_rows)).round(2),
        bought=(rng.random(n_rows) < 0.1 + 0.7 * is_treated * (X["age"] > 50)).astype(int),
    )


def others(*kept):
    """The columns of `loans` to ignore, beside these."""
    return [name for name in loans() if name not in (*ATTRIBUTES[:-1], *kept)]


def as_file(frame, path, name="loans"):
    """Save a frame as a SQLite or a DuckDB file, by the suffix."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    if path.suffix == ".duckdb":
        with duckdb.connect(path) as connection:
            engines.DuckDB(connection).keep(table, name)
    else:
        with closing(sqlite3.connect(path)) as connection, connection:
            engines.SQLite(connection).keep(table, name)
    return str(path)
