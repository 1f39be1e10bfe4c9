"""What a teacher adds to a short model, and what must not mislead any of them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from rulewright import RuleListClassifier, RuleSetClassifier, ScorecardClassifier, ScorecardRegressor

LEARNERS = pytest.mark.parametrize("learner", [RuleListClassifier, RuleSetClassifier, ScorecardClassifier])


def spread_signal(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    return X, 1 * (X.sum(axis=1) / 2 + rng.logistic(size=rows) > 1)


@pytest.mark.parametrize("learner", [RuleListClassifier, ScorecardClassifier])
@pytest.mark.parametrize("teacher", ["auto", LogisticRegression()])
def test_a_teacher_helps_where_the_signal_is_spread_thinly(learner, teacher):
    new, y_new = spread_signal(5000, 9)
    taught, alone = (
        np.mean(
            [
                roc_auc_score(
                    y_new, learner(teacher=own).fit(*spread_signal(500, seed)).predict_proba(new)[:, 1]
                )
                for seed in range(3)
            ]
        )
        for own in (teacher, None)
    )
    assert taught > alone + 0.02


def test_a_fitted_teacher_is_distilled_and_not_stored():
    X, y = spread_signal(600, 0)
    card = ScorecardClassifier(teacher=LogisticRegression().fit(X, y)).fit(X, y)
    assert len(card.rules_) > 8
    assert b"coef_" not in pickle.dumps(card)


@LEARNERS
def test_evidence_counts_real_rows(learner):
    X, y = spread_signal(500, 0)
    model = learner().fit(X, y)
    assert model.rules_[0].support == model.rules_[0].covers(model.model_.table(X)).sum()


@LEARNERS
@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_noise_gives_no_rules(learner):
    X, _ = spread_signal(600, 0)
    assert [len(learner().fit(X, spread_signal(600, seed)[1]).rules_) for seed in (1, 2, 3)] == [0, 0, 0]


@LEARNERS
def test_many_rows_of_few_values_are_no_copies(learner):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"month": rng.integers(1, 13, 200_000)})
    model = learner().fit(X, rng.random(len(X)) < np.where(X["month"] > 9, 0.7, 0.1))
    assert model.predict(X)[X["month"] > 9].all() and not model.predict(X)[X["month"] < 9].any()


def test_one_large_target_and_a_large_offset_change_little():
    X, y = spread_signal(1000, 0)
    costs = 100 + 50 * (X["x0"] > 0) + 10 * y
    plain = ScorecardRegressor().fit(X, costs).predict(X)
    np.testing.assert_allclose(ScorecardRegressor().fit(X, costs + 1e9).predict(X) - 1e9, plain, atol=1)
    assert ScorecardRegressor().fit(X, costs.mask(costs.index == 5, 1e8)).predict(X).min() >= 100


def test_a_set_asks_which_class_a_constraint_speaks_of():
    X, y = spread_signal(300, 0)
    with pytest.raises(ValueError, match="Name the bad class with --positive"):
        RuleSetClassifier(monotonic_cst={"x0": 1}).fit(X, 1 - y)
