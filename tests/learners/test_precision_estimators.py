"""The hook `rulewright_precision_estimators`, and the built-in `m_estimate`."""

import importlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright import RulewrightError, load_model
from rulewright.components import build
from rulewright.errors import ConfigError
from rulewright.precision import BINOMIAL, RuleStatistics, Trials

PLUGIN = '''
import attrs
from rulewright.precision import Estimates, PrecisionEstimator


@attrs.frozen
class Shrunk(PrecisionEstimator):
    """Keeps a fixed share of each rule's distance from its baseline."""

    share: float = 0.5

    def estimate(self, rules, family):
        expected = rules.baseline + self.share * (rules.mean - rules.baseline)
        return Estimates(family, expected, self.share * rules.rows + 1)


@hookimpl
def rulewright_precision_estimators():
    return {"shrunk": Shrunk}
'''

LEARNERS = {
    "rule_list": {"teacher": None},
    "rule_set": {"teacher": None},
    "scorecard": {"teacher": None, "max_rules": 3},
    "scorecard_regressor": {"teacher": None, "max_rules": 3},
    "scorecard_survival": {"teacher": None, "max_rules": 3},
    "covering": {},
    "ripper": {},
    "weighted_covering": {"max_rules": 2},
    "random_rules": {"n_rules": 30},
}


@pytest.fixture
def plugin(install_plugin):
    install_plugin("shrinking", PLUGIN)
    return importlib.import_module("shrinking")


def fit(learner, **parameters):
    """Fit a learner to a target of its kind, which is higher where two columns are high."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 5, (300, 3)), columns=["a", "b", "c"]).assign(d=rng.random(300))
    is_high = ((X["a"] > 1) & (X["b"] > 1)).to_numpy()
    model = build("learner", {"use": learner, **LEARNERS[learner]}).set_params(**parameters)
    if learner == "scorecard_regressor":
        return model.fit(X, 3 * is_high + rng.normal(size=300))
    if learner == "scorecard_survival":
        return model.fit(X, rng.exponential(1 / (1 + 5 * is_high)), events=rng.random(300) < 0.8)
    return model.fit(X, is_high ^ (rng.random(300) < 0.1))


def stated(model):
    """The figures that a model states of its rules."""
    return model.to_frame().select_dtypes("number")


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_plugins_estimator_sets_the_stated_figures(learner, plugin):
    by_name = stated(fit(learner, precision_estimator="shrunk"))
    assert len(by_name) and not by_name.equals(stated(fit(learner)))
    assert by_name.equals(stated(fit(learner, precision_estimator=plugin.Shrunk())))
    assert not by_name.equals(stated(fit(learner, precision_estimator=plugin.Shrunk(share=0.9))))


@pytest.mark.parametrize("learner", ["rule_list", "covering", "ripper", "weighted_covering", "random_rules"])
def test_an_estimator_that_corrects_nothing_states_the_training_precision(learner, plugin):
    rules = fit(learner, precision_estimator={"use": "shrunk", "share": 1.0}).to_frame()
    assert rules["expected_precision"].tolist() == pytest.approx(
        rules["training_precision"].tolist(), abs=1e-4
    )


def test_a_saved_model_keeps_its_estimator_and_its_figures(plugin, tmp_path):
    model = fit("ripper", precision_estimator="shrunk")
    model.save(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert loaded.precision_estimator == "shrunk"
    pd.testing.assert_frame_equal(stated(loaded), stated(model))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_wrong_name_is_refused_with_the_right_one(learner):
    with pytest.raises(RulewrightError, match=r"precision.estimator.*'optimsm'.*optimism"):
        fit(learner, precision_estimator="optimsm")


@pytest.mark.parametrize("learner", ["scorecard_regressor", "scorecard_survival"])
def test_the_m_estimate_refuses_a_numeric_target(learner):
    with pytest.raises(ConfigError, match="m_estimate is for classes"):
        fit(learner, precision_estimator="m_estimate")


def statistics(correct, covered, baselines):
    return RuleStatistics(correct / np.maximum(covered, 1), covered * 1.0, baselines, np.ones(len(covered)))


@given(st.integers(0, 10_000))
def test_the_m_estimate_equals_a_naive_search(seed):
    rng = np.random.default_rng(seed)
    baselines = rng.uniform(0.1, 0.9, 12)
    truths = baselines + rng.random() * (rng.random(12) - baselines)
    covered, held_out = rng.integers(0, 30, (2, 12))
    correct, held_out_correct = rng.binomial([covered, held_out], truths)

    def estimates(m):
        return [
            (p + m * prior) / (rows + m) for p, rows, prior in zip(correct, covered, baselines, strict=True)
        ]

    def brier_score(m):
        return sum(
            (estimate - (row < p)) ** 2 / (rows + 1)
            for estimate, p, rows in zip(estimates(m), held_out_correct, held_out, strict=True)
            for row in range(rows)
        )

    training = statistics(correct, covered, baselines)
    trials = Trials(training, statistics(held_out_correct, held_out, baselines))
    chosen_m = min(np.geomspace(0.5, 5000, 13), key=brier_score)
    for settings, evidence, m in [({}, trials, chosen_m), ({"m": 7}, trials, 7), ({}, Trials(), 0.5)]:
        estimator = build("precision_estimator", {"use": "m_estimate", **settings})
        result = estimator.fit(evidence, BINOMIAL).estimate(training, BINOMIAL)
        assert result.expected == pytest.approx(estimates(m))
        assert (result.low <= result.expected).all() and (result.expected <= result.high).all()


def test_a_rules_estimate_does_not_depend_on_how_many_rules_come_with_it():
    rng = np.random.default_rng(0)
    size = 25_000
    rules = RuleStatistics(rng.random(size), rng.integers(1, 500, size), np.full(size, 0.3), np.full(size, 2))
    estimator = build("precision_estimator", "optimism").fit(Trials(), BINOMIAL)
    together = estimator.estimate(rules, BINOMIAL)
    few = slice(None, None, 97)
    alone = estimator.estimate(rules.take(few), BINOMIAL)
    np.testing.assert_allclose(together.expected[few], alone.expected)
    np.testing.assert_allclose(together.rows[few], alone.rows)
