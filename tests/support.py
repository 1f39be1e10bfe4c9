"""Data and commands that several test files use."""

import os
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd

from rulewright.components import build_all
from rulewright.data.frames import infer_table
from rulewright.search import Examples, SearchSpace

ALL_REFINERS = ["nominal_equality", "nominal_inequality", "numeric_threshold"]
COMMAND = [sys.executable, "-m", "rulewright"]


def loans(rows=300, seed=0):
    """Mixed types, missing values and awkward names, with three classes that follow rules."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            'it\'s "income"': rng.normal(50, 15, rows).round(1),
            "region": rng.choice(["north", "o'brien", "NA", "<b>1</b>"], rows).astype(object),
            "owner": rng.random(rows) < 0.4,
            "and": pd.Categorical(rng.integers(1, 4, rows)),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), unit="D"),
        }
    )
    y = np.where((X.iloc[:, 0] > 55) & (X["region"] != "o'brien") & (X["and"] != 2), "repaid", "late")
    y = np.where(X["owner"] & (X["since"] > "2021-03-01"), "won't pay", y)
    X.iloc[rng.random(rows) < 0.08, 0] = np.nan
    X.iloc[rng.random(rows) < 0.08, 1] = None
    return X, pd.Series(y, name="outcome")


def random_space(seed, weighted=False, refiners=ALL_REFINERS, **options):
    """A small two-class problem with ties, missing values and a column of many values."""
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(4, 60))
    X = pd.DataFrame(
        {
            "few": rng.integers(0, 4, rows).astype(float),
            "many": rng.normal(size=rows).round(3),
            "kind": pd.Categorical(rng.choice(list("abcd"), rows)),
        }
    )
    labels = (X["many"] + X["few"] / 2 + rng.normal(size=rows) > 0.7).to_numpy().astype(int)
    labels[:2] = 0, 1
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.2]))
    # Eighths add up exactly, so that an oracle's ties are ours.
    weights = rng.integers(1, 20, rows) / 8 if weighted else None
    space = SearchSpace(
        Examples(infer_table(X), labels, 2, weights), build_all("refiner", refiners), **options
    )
    return space, space.examples.against_rest(1, space.examples.rows())


def predict_in_sqlite(model, X):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("rows", database, index=False)
        return [row[0] for row in database.execute(f"SELECT {model.to_sql()} FROM rows")]


def write_plugin(folder, name, source, version="1.0"):
    """A plugin as pip would leave it in `folder`."""
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(f"[rulewright]\n{name} = {name}\n")
    (folder / f"{name}.py").write_text("from rulewright import hookimpl\n" + textwrap.dedent(source))


def environment(*plugin_folders):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, plugin_folders))}


def run_command(*arguments, plugins=(), **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=environment(*plugins), timeout=240, **options
    )


def results_without_times(folder):
    return pd.read_csv(folder / "results.csv").drop(columns="fit_seconds")


def rules_with_points(model):
    """A scorecard's rules without its base levels."""
    return [rule for rule in model.rules_ if not model.model_.predictor.is_base_level(rule)]


def points_by_hand(rule, table):
    """What a rule of a card of points adds to each row, worked out in decimals as a person would."""
    points = np.full(len(table), rule.points[0])
    if slope := rule.slope:
        low, high, step = (Decimal(repr(number)) for number in (slope.low, slope.high, slope.step))
        cells = np.nan_to_num(table.column(slope.attribute)).tolist()
        points += [
            slope.points[0] * int((min(max(Decimal(repr(cell)), low), high) - low) / step) for cell in cells
        ]
    return points * rule.covers(table)
