"""What rules state for new rows is true of new rows: the expected precision, and its 90% interval."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

from rulewright import RulewrightError, load_model
from rulewright.components import build
from rulewright.precision import BINOMIAL, GAUSSIAN, RuleStatistics, Trials

TRAINING_ROWS = 300
NEW_ROWS = 20_000
N_FITS = 10


def boxes(X):
    return np.where(((X["x0"] > 0.5) & (X["x1"] > 0.3)) | (X["x2"] > 0.85), 0.8, 0.2)


def slope(X):
    return special.expit(4 * X["x0"] + 3 * X["x1"] + 2 * X["x2"] - 5).to_numpy()


def cases(risk_of, rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 10))).add_prefix("x")
    return X, rng.random(rows) < risk_of(X)


def stated_and_true(learner, risk_of):
    """Give a row for each rule of several fits that matches enough new rows."""
    X, y = cases(risk_of, NEW_ROWS, 0)
    found = []
    for seed in range(1, N_FITS + 1):
        model = build("learner", learner).fit(*cases(risk_of, TRAINING_ROWS, seed))
        table = model.model_.table(X)
        is_left = np.ones(NEW_ROWS, dtype=bool)
        for rule in model.rules_:
            rows = rule.covers(table) & is_left
            if model.model_.predictor.coverage.is_partition:
                is_left &= ~rows
            if rows.sum() >= 100:
                found.append((rule.expected, *rule.interval, np.mean(y[rows] == rule.label)))
    return pd.DataFrame(found, columns=["expected", "low", "high", "truth"])


@pytest.mark.parametrize(
    "learner", ["covering", "weighted_covering", {"use": "random_rules", "n_rules": 100}]
)
def test_nine_intervals_in_ten_hold_and_no_precision_is_overstated(learner):
    rules = pd.concat([stated_and_true(learner, risk_of) for risk_of in (boxes, slope)])
    # The rules of one fit miss together, so twenty fits measure the share only to within a few points.
    assert rules["truth"].between(rules["low"], rules["high"]).mean() == pytest.approx(0.91, abs=0.05)
    assert abs((rules["expected"] - rules["truth"]).mean()) < 0.03


@pytest.mark.parametrize("learner", ["rule_list", "ripper"])
def test_the_interval_of_a_rule_that_never_errs_reaches_certainty(learner):
    X, _ = cases(boxes, TRAINING_ROWS, 1)
    model = build("learner", learner).fit(X.round(1), X["x0"].round(1) > 0.6)
    assert [rule.interval[1] for rule in (*model.rules_, model.default_rule_)] == [1, 1]


def estimate(family, mean, rows, baseline, conditions, share):
    rules = RuleStatistics(*np.array([[mean], [rows], [baseline], [conditions], [share]], dtype=float))
    return build("precision_estimator", "optimism").fit(Trials(), family).estimate(rules, family)


def test_a_strong_rule_is_hardly_corrected_and_has_nearly_the_interval_of_its_rows():
    estimates = estimate(BINOMIAL, 0.8, 1000, 0.3, 3, 0.2)
    error = np.sqrt(0.8 * 0.2 / 1000)
    assert 0.8 - error / 2 < estimates.expected[0] < 0.8
    assert 1 < (estimates.high - estimates.low)[0] / (2 * special.ndtri(0.95) * error) < 1.15


@pytest.mark.parametrize("family", [BINOMIAL, GAUSSIAN])
def test_a_default_gets_back_what_its_rules_lose(family):
    # The rules take all 30 positives of 300 rows, with 25 conditions.
    rules = estimate(family, 0, 30, 0.9, 25, 0.1).expected[0]
    default = estimate(family, 1, 270, 0.9, 25, 0.9).expected[0]
    assert 0.1 * rules + 0.9 * default == pytest.approx(0.9)
    assert default < 0.94


@pytest.mark.parametrize("learner", ["weighted_covering", {"use": "random_rules", "n_rules": 5}])
def test_a_saved_ensemble_keeps_its_intervals(learner, tmp_path):
    path = tmp_path / "model.json"
    model = build("learner", learner).fit(*cases(boxes, TRAINING_ROWS, 1))
    model.save(path)
    assert [rule.interval for rule in load_model(path).rules_] == [rule.interval for rule in model.rules_]

    document = json.loads(path.read_text())
    document["packed"]["effective_rows"].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(RulewrightError, match="effective rows do not fit"):
        load_model(path)
