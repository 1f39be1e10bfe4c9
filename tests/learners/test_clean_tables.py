"""On a clean table whose outcome follows from its columns, no guess may stand between a learner and that outcome."""

import os

import numpy as np
import pandas as pd
import pytest

from rulewright import (
    RuleListClassifier,
    RuleSetClassifier,
    ScorecardClassifier,
    ScorecardRegressor,
    load_model,
)

SEEDS = range(int(os.environ.get("RULEWRIGHT_TEST_SEEDS", 6)))

#: Names that identifiers, indexes and totals have too.
NAMES = [
    "AMOUNT_PAID",
    "URIC_ACID",
    "price_index",
    "id",
    "Code",
    "row",
    "No",
    "total",
    "index",
    "censored",
    "2024",
]
#: Values that resemble one another, a gap, or the label of a row of totals.
SPELLINGS = [
    ["AaBb", "AABB", "aabb", "AAbb", "aaBB", "AaBB", "aaBb", "Aabb", "AABb"],
    ["none", "None", "NA", "low", "Low", "n/a", "high", "HIGH", "-"],
    ["lump sum", "Total", "sum", "annuity", "subtotal", "grand total", "all", "mean", "deferred"],
    ["yes", "true", "no", "false", "Yes", "maybe", "on", "off", "y"],
    [f"topic {number}" for number in range(40)],
]


def clean_table(seed, max_classes):
    """Give the columns, and the number of each row's class. One column decides, and the others are noise."""
    rng = np.random.default_rng(seed)
    n_classes = rng.integers(2, max_classes + 1)
    names = rng.permutation(NAMES)
    values = np.array(SPELLINGS[seed % len(SPELLINGS)])
    n_rows = 30 * len(values)
    if seed % 3:
        codes = rng.integers(len(values), size=n_rows) if seed % 2 else np.arange(n_rows) % len(values)
        X = pd.DataFrame({names[0]: values[codes]})
        classes = rng.permutation(len(values))[codes] % n_classes
    else:
        amounts = rng.choice(90_000, n_rows, replace=False)
        classes = amounts * n_classes // 90_000
        X = pd.DataFrame({names[0]: amounts + 20_000 * classes})
    for name in names[1 : rng.integers(1, 4)]:
        X[name] = rng.choice(rng.choice([2, 5, 1000]), n_rows)

    rows = np.arange(n_rows).repeat(rng.choice([1, 1, 3, 20]))
    orders = [rows, rng.permutation(rows), rows[np.argsort(X[names[0]].to_numpy()[rows], kind="stable")]]
    rows = orders[rng.integers(len(orders))]
    return X.iloc[rows].reset_index(drop=True), classes[rows]


def subsets(X, classes, seed):
    """Give row numbers: of each class, of each extreme of each column, and of a few rows at random."""
    yield from (np.flatnonzero(classes == number) for number in np.unique(classes))
    for name in X:
        yield from np.array_split(np.argsort(X[name].to_numpy(), kind="stable"), 6)[::5]
    yield np.random.default_rng(seed).integers(len(X), size=1 + seed % 40)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("learner", "max_classes"), [(RuleListClassifier, 9), (ScorecardClassifier, 3), (RuleSetClassifier, 2)]
)
def test_classes_are_found_and_any_subset_is_predicted_as_in_the_whole(learner, max_classes, seed):
    X, classes = clean_table(seed, max_classes)
    labels = np.array(SPELLINGS[seed // 2 % len(SPELLINGS)])
    model = (
        learner()
        if learner is RuleListClassifier
        else learner(positive=None if max(classes) > 1 else labels[0])
    )
    y = labels[classes]
    assert list(model.fit(X, y).predict(X)) == list(y)
    for rows in subsets(X, classes, seed):
        assert list(model.predict(X.iloc[rows])) == list(y[rows])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_number_is_found_and_any_subset_is_predicted_as_in_the_whole(seed):
    X, classes = clean_table(seed, 4)
    prices = np.array([12.5, 40, 99, 250])[classes]
    model = ScorecardRegressor().fit(X, prices)
    whole = model.predict(X)
    np.testing.assert_allclose(whole, prices, atol=2)
    for rows in subsets(X, classes, seed):
        np.testing.assert_array_equal(model.predict(X.iloc[rows]), whole[rows])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_commands_find_the_classes_in_a_file_and_predict_its_parts(cli, seed):
    X, classes = clean_table(seed, 9)
    y = np.array(SPELLINGS[seed // 2 % len(SPELLINGS)])[classes]
    X.assign(outcome=y).to_csv("whole.csv", index=False)
    fitted = cli("fit", "whole.csv", "--folds", "0", "--out", "model.json")
    assert fitted.status == 0, fitted.err
    assert load_model("model.json").to_frame()["support"].sum() == len(X)
    for rows in [np.arange(len(X)), *list(subsets(X, classes, seed))[::3]]:
        X.iloc[rows].to_csv("part.csv", index=False)
        predicted = cli("predict", "model.json", "part.csv", "--out", "predicted.parquet")
        assert predicted.status == 0, predicted.err
        assert list(pd.read_parquet("predicted.parquet")["prediction"]) == list(y[rows])


def test_a_year_is_the_header_of_the_only_column_in_a_file_to_predict(cli):
    X = pd.DataFrame({"2024": ["on", "off"] * 20})
    X.assign(outcome=["a", "b"] * 20).to_csv("whole.csv", index=False)
    X.to_csv("part.csv", index=False)
    cli("fit", "whole.csv", "--folds", "0", "--out", "model.json")
    assert cli("predict", "model.json", "part.csv").out.split() == ["prediction", *"ab" * 20]
