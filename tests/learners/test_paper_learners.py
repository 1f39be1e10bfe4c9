"""What covering, weighted covering, RIPPER and the ensemble have in common."""

import numpy as np
import pandas as pd
import pytest

from rulewright import RulewrightWarning
from rulewright.components import build
from rulewright.data.frames import infer_table

LEARNERS = ["covering", "weighted_covering", "ripper", "random_rules"]


def two_boxes(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 6)).round(4)).add_prefix("x")
    return X, (((X["x0"] > 0.5) & (X["x1"] > 0.3)) | (X["x2"] > 0.85)) ^ (rng.random(rows) < 0.2)


def repeated(X, y, how):
    rows = np.repeat(np.arange(len(X)), 3)
    if how == "weights":
        return {"X": X, "y": y, "sample_weight": np.full(len(X), 3)}
    if how == "copies":
        return {"X": X.iloc[rows], "y": y.iloc[rows]}
    noise = np.random.default_rng(0).normal(0, 1e-3, (len(rows), X.shape[1]))
    return {"X": X.iloc[rows] + noise, "y": y.iloc[rows], "groups": rows}


@pytest.mark.parametrize("how", ["weights", "copies", "groups"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_stated_precision_holds_when_rows_repeat(learner, how):
    model = build("learner", learner).fit(**repeated(*two_boxes(500, 0), how))
    X, y = two_boxes(5000, 1)
    rules = model.rules_[:50]
    if hasattr(model, "apply"):
        covered = model.apply(X) == np.arange(len(rules))[:, None]
    else:
        covered = np.array([rule.covers(infer_table(X)) for rule in rules])
    right = covered & (np.array([[rule.label] for rule in rules]) == y.to_numpy())
    stated = covered.sum(axis=1) @ [rule.expected_precision for rule in rules]
    assert abs(stated - right.sum()) < 0.05 * covered.sum()
    assert "Note:" in str(model) and rules[0].support > 20


@pytest.mark.parametrize("how", ["weights", "copies", "groups"])
@pytest.mark.parametrize(("learner", "most"), [("ripper", 2), ("random_rules", 0)])
def test_repeated_coin_flips_are_not_learned(learner, most, how):
    X, _ = two_boxes(300, 0)
    y = pd.Series(np.random.default_rng(1).random(300) < 0.5)
    assert build("learner", learner).fit(**repeated(X, y, how)).size()[0] <= most


@pytest.mark.parametrize("learner", ["ripper", "random_rules", "weighted_covering"])
def test_a_common_weight_multiplies_the_support_and_leaves_the_interval(learner):
    X, y = two_boxes(300, 0)
    plain, heavy = (
        build("learner", learner).fit(X, y, weight).rules_[0] for weight in (None, np.full(300, 3))
    )
    assert (heavy.conditions, heavy.support) == (plain.conditions, 3 * plain.support)
    assert heavy.interval == pytest.approx(plain.interval)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_time_limit_ends_the_fit_and_says_so(learner):
    X, y = two_boxes(600, 0)
    with pytest.warns(RulewrightWarning, match="time limit"):
        stopped = build("learner", {"use": learner, "time_limit": 1e-9}).fit(X, y)
    assert stopped.size()[0] < build("learner", learner).fit(X, y).size()[0]
    assert "time limit" in str(stopped) and len(stopped.predict(X)) == 600


def needing(refiner):
    """A table whose class is one condition of this refiner, and how that prints."""
    rng = np.random.default_rng(0)
    number = pd.Series(rng.integers(0, 10, 400)).mask(rng.random(400) < 0.2)
    kind = pd.Series(rng.choice(list("abcdef"), 400))
    column, y, text = {
        "value_set": (kind, kind.isin(["a", "d"]), "in {"),
        "missing": (number, number.isna(), "missing"),
        "threshold_or_missing": (number, ~(number <= 7), "missing"),
        "ordered": (pd.Categorical(kind, list("fedcba"), ordered=True), kind < "c", "x >"),
        "flag": ((kind == "a").astype(int), kind == "a", "x = "),
    }[refiner]
    return pd.DataFrame({"x": column, "noise": rng.random(400)}), y, text


@pytest.mark.parametrize("refiner", ["value_set", "missing", "threshold_or_missing", "ordered", "flag"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_the_readable_refiners_work_when_named(learner, refiner):
    X, y, text = needing(refiner)
    fewer = {"n_rules": 300} if learner == "random_rules" else {}
    model = build("learner", {"use": learner, "refiners": [refiner, "numeric_threshold"], **fewer}).fit(X, y)
    assert model.score(X, y) == 1
    assert any(text in str(rule) for rule in model.rules_)
