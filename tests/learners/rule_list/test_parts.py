"""Each of these fails if one part of the learner is switched off."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics import recall_score

from rulewright import RuleListClassifier, RulewrightWarning
from rulewright.components import build
from rulewright.data.frames import infer_table
from rulewright.estimator import Fitting
from rulewright.search import Examples
from rulewright_engine.selection.settings import SelectionSettings
from rulewright_learners.rule_list import kernels


def slope(rows, seed=0, noise=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    return X, X[:, :3].sum(axis=1) + rng.normal(0, noise, rows) > 0


def test_the_knob_trades_size_for_accuracy():
    def size_and_accuracy(cost):
        fits = [RuleListClassifier(cost, objective="accuracy").fit(*slope(500, seed)) for seed in range(4)]
        return np.mean([(model.size()[0], model.score(*slope(3000, 99))) for model in fits], axis=0)

    large, small = size_and_accuracy(0.5), size_and_accuracy(10)
    assert large[0] > 1.7 * small[0] > 0
    assert large[1] > small[1]


@pytest.mark.parametrize(
    "searcher", [None, "best_rule", "last_rule", {"use": "beam", "width": 2}, "random_rule"]
)
@pytest.mark.parametrize("objective", ["accuracy", "probability"])
def test_hard_limits_hold_with_every_searcher(searcher, objective):
    limits = {"max_rules": 3, "max_conditions": 2, "min_support": 25}
    model = RuleListClassifier(
        objective=objective, searcher=searcher, heuristics=searcher and "wra", **limits
    )
    assert 1 <= len(model.fit(*slope(300)).rules_) <= 3
    assert all(len(rule.conditions) <= 2 and rule.support >= 25 for rule in model.rules_)


def test_the_users_searcher_proposes_the_rules():
    assert RuleListClassifier(searcher=lambda start, *_: start).fit(*slope(300)).rules_ == []


def test_the_teacher_makes_small_data_go_further():
    def accuracy(teacher):
        model = RuleListClassifier(objective="accuracy", teacher=teacher)
        return np.mean([model.fit(*slope(150, seed, 1)).score(*slope(3000, 99)) for seed in range(10)])

    assert accuracy("auto") > accuracy(None) + 0.005


def test_the_teacher_is_overruled_where_it_cannot_see_the_concept():
    train, test = (
        build("dataset", {"use": "f1", "examples": 400, "attributes": 6}).load(seed) for seed in (0, 1)
    )
    model = RuleListClassifier(refiners=["numeric_threshold", "difference"]).fit(train.X, train.y)
    assert model.score(test.X, test.y) > 0.98


@pytest.mark.parametrize("objective", ["auto", "accuracy"])
@pytest.mark.parametrize(("rows", "share"), [(100, 0.5), (500, 0.3), (5000, 0.5)])
def test_noise_gives_next_to_no_rules(rows, share, objective):
    sizes = []
    for rng in map(np.random.default_rng, range(2)):
        X, y = rng.normal(size=(rows, 6)), rng.random(rows) < share
        sizes.append(len(RuleListClassifier(objective=objective).fit(X, y).rules_))
    assert sum(sizes) <= 1


def test_thresholds_are_short_and_exact_despite_binning():
    X = pd.DataFrame({"income": np.random.default_rng(0).lognormal(10, 1, 20_000)})
    model = RuleListClassifier().fit(X, X["income"] > 47_300)
    assert [condition.value for condition in model.rules_[0].conditions] == [47_300]


def test_a_sample_of_many_rows_keeps_a_rare_class_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr("rulewright_engine.selection.problem.SETTINGS", SelectionSettings(sample_rows=5000))
    X = np.random.default_rng(0).random((30_000, 3))
    y = np.where(X[:, 0] > 0.997, 2, X[:, 1] + X[:, 2] > 1)
    sample = RuleListClassifier()._build_problem(Examples(infer_table(X), y, 3), Fitting((0, 1, 2))).sample
    assert len(sample) < 5200
    assert np.sum(sample.labels == 2) == np.sum(y == 2)
    assert sample.class_totals() / sample.total_weight == pytest.approx(np.bincount(y) / len(y), rel=0.05)
    one, two = (RuleListClassifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert str(one) == str(two)
    assert one.to_frame()["support"].sum() == 30_000
    assert recall_score(y == 2, one.predict(X) == 2) > 0.8


@pytest.mark.parametrize("rows", [500, 6000])
def test_the_time_limit_gives_the_list_so_far(rows):
    with pytest.warns(RulewrightWarning, match="time limit"):
        hurried = RuleListClassifier(time_limit=1e-6).fit(*slope(rows))
    assert "time limit" in str(hurried)
    assert hurried.score(*slope(2000, seed=1)) > 0.65
    assert hurried.size() < RuleListClassifier().fit(*slope(rows)).size()


def test_many_classes_get_rules_and_a_time_limit_cuts_every_step_short(monkeypatch):
    X, y = make_blobs(2400, 6, centers=240, cluster_std=0.3, random_state=0)
    assert RuleListClassifier().fit(X[:1800], y[:1800]).score(X[1800:], y[1800:]) > 0.8

    lists_built, count_classes = [], kernels.count_classes
    monkeypatch.setattr(kernels, "count_classes", lambda *given: lists_built.append(count_classes(*given)))
    monkeypatch.setattr(Fitting, "out_of_time", lambda _: len(lists_built) > 100)
    assert RuleListClassifier().fit(X, y).size()[0] > 10
    assert len(lists_built) < 130


def test_a_wide_rule_has_no_condition_that_only_made_up_rows_need():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    table = infer_table(X)
    for seed in range(3):
        model = RuleListClassifier(3, random_state=seed).fit(X, y)
        for rule in (learned for learned in model.rules_ if learned.support >= 10):
            passing = np.array([condition.covers(table) for condition in rule.conditions])
            excludes_alone = ~passing & (passing.sum(axis=0) == len(passing) - 1)
            assert excludes_alone.any(axis=1).all(), rule
