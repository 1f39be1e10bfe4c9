import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import check_estimator

from rulewright import RulewrightError, load_model
from rulewright.search import best_index
from rulewright_learners import WeightedCoveringClassifier, weighted_covering
from support import loans

pytestmark = pytest.mark.filterwarnings("ignore:A rule tests")


def overlapping(rows=2000, seed=0):
    """Two subgroups of 70% in a population of 5% otherwise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 4)) < [0.2, 0.15, 0.5, 0.5], columns=list("abcd"))
    return X, np.where(rng.random(rows) < np.where(X["a"] | X["b"], 0.7, 0.05), "ill", "well")


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(WeightedCoveringClassifier(max_rules=2), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    "settings", [{}, {"decay": 0}, {"heuristic": "foil_gain", "searcher": "last_rule"}, {"searcher": "beam"}]
)
def test_learns_rules_for_every_class(settings):
    model = WeightedCoveringClassifier(**settings).fit(*loans())
    assert {rule.label for rule in model.rules_} == set(model.classes_)
    assert model.score(*loans(seed=1)) > 0.85


def test_finds_overlapping_subgroups_of_one_class_and_counts_each_on_all_rows():
    X, y = overlapping()
    model = WeightedCoveringClassifier(positive="ill", max_rules=2, decay=0.5).fit(X, y)
    assert [rule.conditions[0].attribute for rule in model.rules_] == ["a", "b"]
    assert [(rule.label, rule.support) for rule in model.rules_] == [
        ("ill", X["a"].sum()),
        ("ill", X["b"].sum()),
    ]
    assert [rule.expected_precision for rule in model.rules_] == pytest.approx([0.7, 0.7], abs=0.05)
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(np.mean(y == "ill"), abs=0.005)
    assert f"Of all rows, {np.mean(y == 'ill'):.1%} are ill" in str(model)


@pytest.mark.parametrize(("decay", "weights"), [(None, [1, 1 / 2, 1 / 3]), (0.1, [1, 0.1, 0.01])])
def test_only_covered_positives_lose_weight(decay, weights):
    totals = []

    def most_positives(start, space, heuristic, rng):
        totals.append((start.p, start.n))
        offer = space.candidates(start)
        return space.refine(start, offer.condition(best_index(-offer.n, rng)))

    X, y = pd.DataFrame({"kind": list("aabbbb")}), [1, 1, 1, 0, 0, 0]
    WeightedCoveringClassifier(searcher=most_positives, positive=1, max_rules=2, decay=decay).fit(X, y)
    assert totals[:3] == [pytest.approx((2 * weight + 1, 3)) for weight in weights]


def test_all_rules_are_printed_also_after_saving(tmp_path):
    X, y = np.arange(500.0)[:, None], np.arange(500) // 20
    model = WeightedCoveringClassifier().fit(X, y)
    model.save(tmp_path / "model.json")
    for copy in (model, load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert str(copy).count("\nIF ") == len(model.rules_) > 20
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("settings", [{"decay": 1}, {"positive": "il"}, {"heuristic": "foil_gain"}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(RulewrightError):
        WeightedCoveringClassifier(**settings).fit(*overlapping(50))


def test_votes_are_calibrated_on_a_sample_of_many_rows_and_classes(monkeypatch):
    X, y = make_blobs(900, 4, centers=6, random_state=0)
    shapes, log_softmax = set(), weighted_covering.log_softmax
    monkeypatch.setattr(
        weighted_covering, "SETTINGS", weighted_covering.WeightedCoveringSettings(max_fitted_cells=1200)
    )
    monkeypatch.setattr(
        weighted_covering, "log_softmax", lambda x, axis: shapes.add(x.shape) or log_softmax(x, axis)
    )
    assert WeightedCoveringClassifier().fit(X, y).score(X, y) > 0.9
    assert shapes == {(200, 6)}


def test_by_default_rules_do_not_peel_off_outliers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12))
    rules, conditions = WeightedCoveringClassifier().fit(X, X[:, 0] + rng.logistic(size=3000) / 2 > 0).size()
    assert rules and conditions <= 3 * rules
