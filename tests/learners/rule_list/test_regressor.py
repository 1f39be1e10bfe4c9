"""The list for a number."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from rulewright import RuleListRegressor, RulewrightError, load_model
from rulewright.conditions import conjunction_text


def errors(rows=2000, seed=0):
    """The mean error is 9 for large houses on the coast, 5 for other old ones, and 2 for the rest."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "rooms": rng.integers(1, 9, rows),
            "age": rng.integers(100, size=rows),
            "site": rng.choice(["coast", "town", "farm"], rows),
        }
    )
    means = np.select([(X["rooms"] > 5) & (X["site"] == "coast"), X["age"] > 80], [9, 5], 2)
    return X, pd.Series(means + rng.normal(size=rows), name="the error")


@cache
def fitted():
    return RuleListRegressor().fit(*errors())


def test_it_finds_the_segments_with_the_highest_mean_first():
    model = fitted()
    tested = [set(map(str, rule.conditions)) for rule in model.rules_]
    assert tested == [{"rooms > 5", "site = coast"}, {"age > 80"}]
    for rule, mean in zip([*model.rules_, model.default_rule_], (9, 5, 2), strict=True):
        assert rule.label == pytest.approx(mean, abs=0.15)
        assert rule.interval[0] < rule.expected < rule.interval[1] < rule.interval[0] + 0.3
    X, y = errors(seed=1)
    assert model.score(X, y) > 0.8
    assert model.explain(X)["prediction"].tolist() == model.predict(X).tolist()
    assert model.explain(X)["rule"].tolist() == model.apply(X).tolist()
    assert model.feature_importances_.min() > 0.1


def test_it_is_read_back_exactly_from_its_file_its_print_and_its_pickle(tmp_path):
    model = fitted()
    X = errors(200, seed=1)[0]
    model.save(tmp_path / "list.json")
    (tmp_path / "list.txt").write_text(str(model))
    for copy in *map(load_model, tmp_path.iterdir()), pickle.loads(pickle.dumps(model)):
        assert isinstance(copy, RuleListRegressor)
        assert copy.predict(X).tolist() == model.predict(X).tolist()
    (tmp_path / "list.txt").write_text(str(model).replace('ELSE MEAN("the error") =', "ELSE"))
    with pytest.raises(RulewrightError, match=r"line \d+: in a list of means, a rule ends like"):
        load_model(tmp_path / "list.txt")


def test_new_rows_recount_it_and_show_which_segment_has_moved():
    model = fitted()
    X, y = errors(seed=1)
    y += 2 * (model.apply(X) == 1)
    assert model.recount(X, y).rules_[1].expected == pytest.approx(7, abs=0.2)
    assert "mean rose" in str(model.check(X, y))
    assert "mean rose" not in str(model.check(*errors(seed=2)))
    assert "site is “coast”" in str(model.report(X=X, y=y))


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_the_unit_of_the_target_changes_nothing(factor, offset):
    X, y = errors()
    model = RuleListRegressor().fit(X, y * factor + offset)
    assert (model.predict(X) - offset) / factor == pytest.approx(fitted().predict(X), abs=0.01)


@pytest.mark.parametrize("noise", ["normal", "exponential", "lognormal", "rare"])
def test_noise_gives_next_to_no_rules_however_skewed(noise):
    n_with_rules = 0
    for rng in map(np.random.default_rng, range(10)):
        y = (
            rng.exponential(size=1000) * (rng.random(1000) < 0.05)
            if noise == "rare"
            else getattr(rng, noise)(size=1000)
        )
        n_with_rules += bool(RuleListRegressor(teacher=None).fit(rng.random((1000, 8)), y).rules_)
    assert n_with_rules <= 1


def test_a_smooth_target_gets_falling_means_that_keep_to_the_constraints():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((1000, 2)), columns=["a", "b"])
    y = 3 * X["a"] + np.sin(6 * X["b"]) + rng.normal(0, 0.3, 1000)
    model = RuleListRegressor(monotonic_cst={"b": -1}, max_rules=6).fit(X, y)
    assert len(model.rules_) == 6 and np.all(np.diff(model.rule_list_.means) < 0)
    grid = pd.MultiIndex.from_product([np.linspace(0, 1, 30)] * 2, names=["a", "b"]).to_frame()
    assert np.diff(model.predict(grid).reshape(30, 30)).max() == 0


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_pinned_rules_stay_on_top_and_take_their_means_from_the_data(tmp_path):
    pinned = 'IF age <= 9 AND rooms <= 5 THEN MEAN("the error") = 77\nIF age > 200'
    X, y = errors()
    model = RuleListRegressor(pinned=pinned).fit(X, y)
    assert [conjunction_text(rule.conditions) for rule in model.rules_[1::2]] == ["age > 200", "age > 80"]
    assert model.rule_list_.means == pytest.approx([2, y.mean(), 9, 5, 2], abs=0.25)
    model.save(tmp_path / "list.json")
    assert str(load_model(tmp_path / "list.json")) == str(model)
    with pytest.raises(RulewrightError, match="takes its means from the data"):
        RuleListRegressor(pinned="IF age > 9 THEN +3").fit(X, y)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_it():
    check_estimator(RuleListRegressor(teacher=None))
