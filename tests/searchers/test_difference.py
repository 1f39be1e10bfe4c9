import operator
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from export_cases import one_bit_each
from rulewright import CoveringClassifier, load_model
from rulewright.data.frames import infer_table
from rulewright.search import Examples, SearchSpace
from rulewright_datasets.generators import F1, R1
from rulewright_searchers import Difference, pairs
from rulewright_searchers.difference import DifferenceThreshold, LikeDifference
from support import predict_in_sqlite

COMPARISONS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}
REFINERS = ["numeric_threshold", "difference"]


def examples_of(dataset):
    return Examples(dataset.table, dataset.labels, len(dataset.classes))


def offered(examples, **settings):
    return [column.condition("<=", 0).quantity_text() for column in Difference(**settings).columns(examples)]


@pytest.mark.parametrize("symbol", COMPARISONS)
def test_decimals_compare_as_on_paper_in_numpy_and_in_sqlite(symbol):
    rng = np.random.default_rng(0)
    right = rng.integers(-(10**7), 10**7, 3000)
    left = right + rng.integers(1009, 1012, len(right))
    X = pd.DataFrame({"a b": left / 100, 'c"': right / 100})
    X.iloc[0, 0] = X.iloc[1, 1] = np.nan
    condition = DifferenceThreshold("a b", 'c"', symbol, 10.1)
    expected = COMPARISONS[symbol](left - right, 1010) & X.notna().all(axis=1).to_numpy()
    assert np.array_equal(condition.covers(infer_table(X)), expected)
    (model,) = one_bit_each(condition.attributes(), [condition])
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("rows", database, index=False)
        passes = [bool(row[0]) for row in database.execute(f"SELECT {model.export('sql')} FROM rows")]
    assert passes == expected.tolist()


@given(st.integers(0, 10_000), st.sampled_from([1e-200, 1e-5, 1, 1e9, 1e15, 1e307]), st.booleans())
def test_counts_are_those_of_the_conditions(seed, scale, short):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(15, 2)).round(rng.choice([1, 17])) * scale
    values[rng.random(values.shape) < 0.1] = np.nan
    examples = Examples(infer_table(values), np.arange(15) % 2, 2)
    space = SearchSpace(examples, [Difference()], short_thresholds=short)
    candidates = space.candidates(examples.against_rest(1, examples.rows()))
    assert len(candidates)
    for index in range(len(candidates)):
        covered = examples.labels[candidates.condition(index).covers(examples.table)]
        assert (candidates.p[index], candidates.n[index]) == (covered.sum(), len(covered) - covered.sum())


def test_wide_data_gets_the_pairs_that_matter_and_noise_gets_none():
    f1 = examples_of(F1(examples=300, attributes=300, classes=3).load(0))
    assert sorted(offered(f1)) == ["A2 - A1", "A4 - A3", "A6 - A5"]
    assert len(offered(f1, max_pairs=2)) == 2
    assert offered(examples_of(R1(examples=300, attributes=300).load(0))) == []


def test_very_wide_data_is_cut_to_the_attributes_that_tell_most_alone(monkeypatch):
    monkeypatch.setattr(pairs, "_MAX_ATTRIBUTES", 10)
    X = np.random.default_rng(0).normal(size=(1000, 120))
    examples = Examples(infer_table(X), (X[:, 100] > X[:, 7]).astype(int), 2)
    assert offered(examples) == ["x100 - x7"]


def test_narrow_data_gets_all_numeric_pairs():
    X = pd.DataFrame({"a": [1, 2], "kind": ["x", "y"], "b": [3, 4], "c": [5, 7]})
    X["day"] = pd.Timestamp("2020-01-01")
    assert offered(Examples(infer_table(X), np.arange(2), 2)) == ["b - a", "c - a", "c - b"]


@pytest.mark.parametrize("searcher", ["best_rule", "last_rule", "beam", "random_rule"])
def test_every_searcher_learns_f1_and_the_model_travels(searcher, tmp_path):
    source = F1(examples=400, attributes=12)
    train, test = source.load(0), source.load(1)
    model = CoveringClassifier("laplace", searcher, refiners=REFINERS).fit(train.X, train.y)
    assert model.score(test.X, test.y) > 0.97
    assert " - " in str(model) and "99999" not in str(model) and "00000" not in str(model)
    model.save(tmp_path / "model.json")
    (tmp_path / "model.txt").write_text(str(model))
    predicted = model.predict(test.X).tolist()
    for name in ("model.json", "model.txt"):
        assert load_model(tmp_path / name).predict(test.X).tolist() == predicted
    assert predict_in_sqlite(model, test.X) == predicted


def test_a_typed_range_finds_exactly_ten(tmp_path):
    (tmp_path / "rules.txt").write_text('IF 10 <= A2 - A1 <= 10 THEN class = "1"\nELSE class = "2"')
    dataset = F1().load(0)
    assert load_model(tmp_path / "rules.txt").score(dataset.X, dataset.y) == 1


def test_like_differences_pair_only_what_measures_one_thing():
    rng = np.random.default_rng(0)
    names = [
        "left-weight",
        "rightWeight",
        "ship_weight",
        "BILL_AMT1",
        "PAY_AMT2",
        "x1",
        "x2",
        "feature_1",
        "feature_2",
    ]
    X = pd.DataFrame(rng.random((50, len(names))), columns=names)
    X["ship_weight"] *= 1000
    columns = LikeDifference().columns(Examples(infer_table(X), np.arange(50) % 2, 2))
    pairs = [{attribute.name for attribute in column.condition("<=", 0).attributes()} for column in columns]
    assert pairs == [{"left-weight", "rightWeight"}, {"BILL_AMT1", "PAY_AMT2"}]
