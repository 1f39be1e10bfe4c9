import re

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulewright import RulewrightError, ScorecardClassifier, ScorecardRegressor, load_model
from rulewright.data.frames import infer_table
from rulewright.errors import ConfigError, RulewrightWarning
from rulewright_engine.selection import problem, training_set
from rulewright_learners.scorecard import base
from rulewright_losses.classes import Softmax
from support import loans, points_by_hand, rules_with_points


def cases(rows=2000, seed=0):
    """Three rules and two idle columns, with the true sum."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.integers(0, 50, rows),
            "region": rng.choice([*"abcdef"], rows),
            "income": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(20, 60, rows)),
            "idle": rng.normal(size=rows),
            "colour": rng.choice([*"xyz"], rows),
        }
    )
    total = 2.0 * (X["debt"] > 30) - 1.5 * X["region"].isin([*"ab"]) + 2.5 * X["income"].isna() - 1.5
    return X, total, pd.Series(np.where(rng.logistic(size=rows) < total, "yes", "no"), name="bad")


def bodies(model):
    return {" AND ".join(map(str, rule.conditions)) for rule in rules_with_points(model)}


def tuned(monkeypatch, module, **constants):
    monkeypatch.setattr(module, "SETTINGS", attrs.evolve(module.SETTINGS, **constants))


@parametrize_with_checks([ScorecardClassifier(2, max_conditions=1), ScorecardRegressor(4, max_conditions=1)])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_finds_the_true_rules_and_their_risks():
    X, total, y = cases(4000)
    model = ScorecardClassifier().fit(X, y)
    assert bodies(model) == {"debt > 30", "region in {a, b}", "income is missing"}
    assert np.abs(model.predict_proba(X)[:, 1] - 1 / (1 + np.exp(-total))).mean() < 0.02


def test_a_case_scored_by_hand_gets_what_predict_proba_gives():
    X, _, y = cases()
    model = ScorecardClassifier().fit(X, y)
    table = {int(total): float(risk) / 100 for total, risk in re.findall(r"(-?\d+): ([\d.]+)%", str(model))}
    totals = sum(points_by_hand(rule, model.model_.table(X)) for rule in model.rules_)
    np.testing.assert_allclose([table[total] for total in totals], model.predict_proba(X)[:, 1], atol=1e-12)
    assert model.explain(X)["points"].tolist() == totals.tolist()


def test_amounts_are_exact_where_the_data_is():
    X, total, _ = cases(500)
    model = ScorecardRegressor().fit(X, 100.25 + total)
    assert len(rules_with_points(model)) == 3
    np.testing.assert_allclose(model.predict(X), 100.25 + total)
    assert re.search(r"THEN [+-]2.50 ", str(model))


@pytest.mark.parametrize("kind", ["two", "three", "number"])
def test_prints_and_saves_what_it_predicts(kind, tmp_path):
    X, y = loans(400)
    y = {"two": y == "late", "three": y, "number": (y == "won't pay") * 9 + np.arange(400) % 3}[kind]
    model = (ScorecardRegressor if kind == "number" else ScorecardClassifier)().fit(X, y)
    assert model.score(X, y) > 0.85
    model.save(tmp_path / "model.json")
    (tmp_path / "rules.txt").write_text(str(model))
    for file in ("model.json", "rules.txt"):
        opened = load_model(tmp_path / file)
        assert type(opened) is type(model)
        assert opened.predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_gives_no_rules(copies):
    found = 0
    for seed in range(5):
        X, _, y = cases(600, seed)
        rng, rows = np.random.default_rng(seed), np.arange(600).repeat(copies)
        for model, noise in [
            (ScorecardClassifier(), rng.permutation(y)),
            (ScorecardRegressor(), rng.normal(size=600)),
        ]:
            found += len(rules_with_points(model.fit(X.iloc[rows], noise[rows])))
    assert found <= 1


def test_near_copies_given_as_groups_are_no_evidence():
    rng = np.random.default_rng(0)
    groups = np.arange(200).repeat(6)
    X, y = (
        rng.normal(size=(200, 5))[groups] + rng.normal(0, 0.01, (1200, 5)),
        rng.integers(2, size=200)[groups],
    )
    assert ScorecardClassifier().fit(X, y).size()[0] > 5
    assert ScorecardClassifier().fit(X, y, groups=groups).size()[0] <= 1


def test_a_weight_counts_in_the_support_and_not_in_the_evidence():
    X, _, y = cases(800)
    once, twice = (ScorecardClassifier().fit(X, y, np.full(800, weight)).to_frame() for weight in (1, 2))
    pd.testing.assert_frame_equal(once.assign(support=2 * once["support"]), twice)


def test_expected_precision_allows_for_the_search():
    stated, trained, held_out = [], [], []
    X_new, _, y_new = cases(20_000, seed=99)
    for seed in range(16):
        X, _, y = cases(120, seed)
        model = ScorecardClassifier().fit(X, y)
        new = model.model_.table(X_new)
        for rule in model.rules_:
            stated.append(rule.expected_precision)
            trained.append(rule.training_precision)
            held_out.append(np.mean(y_new[rule.covers(new)] == rule.label))
    assert abs(np.mean(stated) - np.mean(held_out)) < 0.025 < np.mean(trained) - np.mean(held_out)


def test_rules_that_fade_with_time_promise_less():
    rng = np.random.default_rng(0)
    X, times = pd.DataFrame({"x": rng.integers(2, size=2000), "z": rng.random(2000)}), np.arange(2000)
    y = np.where(rng.random(2000) < times / 2000, rng.integers(2, size=2000), X["x"])
    blind, timed = (ScorecardClassifier(1).fit(X, y, times=own) for own in (None, times))
    assert timed.rules_[0].expected_precision < blind.rules_[0].expected_precision - 0.05
    assert "did worse on the latest" in str(timed)


def test_limits_hold():
    X, y = loans(600)
    model = ScorecardClassifier(3, max_conditions=2, min_support=150).fit(X, y)
    assert len(model.rules_) == 3
    assert all(len(rule.conditions) <= 2 and rule.support >= 150 for rule in model.rules_)


def test_large_data_is_searched_in_a_sample_and_counted_whole(monkeypatch):
    tuned(monkeypatch, problem, sample_rows=1500)
    X, _, y = cases(12_000)
    y = (y == "yes") & (np.arange(12_000) % 4 == 0)
    model = ScorecardClassifier().fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.002)
    assert [rule.support for rule in model.rules_] == [
        rule.covers(model.model_.table(X)).sum() for rule in model.rules_
    ]
    assert str(ScorecardClassifier().fit(X[::-1], y[::-1])) == str(model)


@pytest.mark.parametrize("learner", [ScorecardClassifier, ScorecardRegressor])
@pytest.mark.parametrize("trend", [1, -1])
def test_a_constraint_holds_at_every_input(learner, trend):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 10, 1500), "z": rng.uniform(0, 10, 1500)})
    y = (np.sin(X["x"] + X["z"] / 3) + rng.normal(0, 0.3, 1500) > 0).astype(int)
    grid = pd.MultiIndex.from_product([np.linspace(-1, 11, 40)] * 2, names=["x", "z"]).to_frame()

    def steps(model):
        predict = getattr(model.fit(X, y), "predict_proba", model.predict)
        return trend * np.diff(predict(grid).reshape(40, 40, -1)[..., -1], axis=0)

    assert steps(learner()).min() < 0 == steps(learner(monotonic_cst={"x": trend})).min()
    assert steps(learner(monotonic_cst={"x": trend})).max() > 0


def test_pinned_rules_stay_and_the_rest_is_learned_around_them():
    X, total, y = cases()
    model = ScorecardClassifier(pinned="IF idle > 1 THEN +7\nIF debt > 30 THEN bad = yes").fit(X, y)
    first, second, *rest = model.rules_
    assert (str(first.conditions[0]), first.points, first.pinned) == ("idle > 1", (7,), True)
    assert str(second.conditions[0]) == "debt > 30"
    assert 12 <= second.points[0] <= 17
    assert "debt > 30" not in {str(rule.conditions[0]) for rule in rest if len(rule.conditions) == 1}
    number = ScorecardRegressor(pinned="IF debt > 30 THEN +1.875").fit(X, total).to_frame()
    assert number.loc[0, ["conditions", "points"]].tolist() == ["debt > 30", 1.875]


def test_a_pinned_rule_of_many_classes_that_the_data_denies():
    X, y = loans()
    with pytest.warns(RulewrightWarning, match="speaks against"):
        model = ScorecardClassifier(pinned='IF region = "o\'brien" THEN outcome = repaid').fit(X, y)
    assert model.rules_[0].points == (0, 1, 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "yse"}, "Did you mean 'yes'"),
        ({"monotonic_cst": {"dept": 1}}, "Did you mean 'debt'"),
        ({"pinned": "IF debt > 3 THEN +1.5"}, "whole points"),
        ({"pinned": "IF debt > 3 THEN bad = no", "monotonic_cst": {"debt": 1}}, "goes against monotonic_cst"),
        ({"pinned": "IF debt > 3 THEN +1\nIF debt > 5 THEN +1", "max_rules": 1}, "2 rules are pinned"),
    ],
)
def test_wrong_settings_say_why(settings, message):
    X, _, y = cases(100)
    with pytest.raises(ConfigError, match=message):
        ScorecardClassifier(**settings).fit(X, y)


def test_the_time_limit_gives_the_best_so_far():
    X, _, y = cases()
    with pytest.warns(RulewrightWarning, match="time limit"):
        model = ScorecardClassifier(time_limit=1e-9).fit(X, y)
    assert len(rules_with_points(model)) == 1
    assert "time limit" in str(model)


def test_with_many_classes_the_time_limit_also_ends_the_fits_of_the_points(monkeypatch):
    X, y = make_blobs(600, 4, centers=12, random_state=0)
    passes = []
    derivatives = Softmax.derivatives
    monkeypatch.setattr(Softmax, "derivatives", lambda *given: passes.append(1) or derivatives(*given))
    with pytest.warns(RulewrightWarning, match="time limit"):
        model = ScorecardClassifier(time_limit=1e-9).fit(X, y)
    assert model.score(X, y) > 1.5 / 12
    assert len(passes) <= 6


def test_with_too_many_scores_the_points_come_from_the_sample_and_the_counts_from_all_rows(monkeypatch):
    X, y = make_blobs(3000, 4, centers=3, random_state=0)
    tuned(monkeypatch, problem, sample_rows=500)
    tuned(monkeypatch, base, max_scores=8999)
    n_rows = []
    derivatives = Softmax.derivatives
    monkeypatch.setattr(
        Softmax, "derivatives", lambda *given: n_rows.append(len(given[-1])) or derivatives(*given)
    )
    model = ScorecardClassifier(teacher=None).fit(X, y)
    assert max(n_rows) < 600
    assert model.score(X, y) > 0.95
    assert all(rule.support == rule.covers(infer_table(X)).sum() for rule in model.model_.predictor.rules)


def test_too_many_classes_are_refused_at_once():
    with pytest.raises(RulewrightError, match="at most 100 classes, but the target has 101"):
        ScorecardClassifier().fit(np.arange(404.0)[:, None], np.arange(404) // 4)


def test_any_refiner_may_be_named():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (500, 2)), columns=["a", "b"])
    model = ScorecardClassifier(refiners=["numeric_threshold", "difference"]).fit(X, X["b"] > X["a"])
    assert bodies(model) in ({"b - a > 0"}, {"b - a <= 0"})


def test_finds_attributes_that_tell_only_together(monkeypatch):
    X = np.random.default_rng(0).integers(2, size=(250, 45))
    X = np.vstack(
        [X, X ^ (np.arange(45) == 7), X ^ (np.arange(45) == 30), X ^ np.isin(np.arange(45), [7, 30])]
    )
    y = X[:, 7] ^ X[:, 30]
    assert ScorecardClassifier().fit(X, y).score(X, y) == 1
    tuned(monkeypatch, training_set, n_seeds=0)
    assert ScorecardClassifier(teacher=None).fit(X, y).score(X, y) < 0.9


@pytest.mark.parametrize(
    ("risky", "text"), [((0.3, 0.02), "IF x > 90 THEN +"), ((0.02, 0.6), "IF x > 90 THEN -")]
)
def test_a_rule_names_the_fewer_rows(risky, text):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": np.arange(3000) % 100 + 1, "z": rng.random(3000)})
    assert text in str(
        ScorecardClassifier(1, positive=True).fit(X, rng.random(3000) < np.where(X["x"] > 90, *risky))
    )


def test_pinned_points_keep_their_meaning():
    X, _, y = cases(300)
    printed = "SCORE bad = yes AGAINST no\nIF debt > 30 THEN +20"
    for positive, points in [("yes", (20,)), ("no", (-20,))]:
        assert ScorecardClassifier(1, positive=positive, pinned=printed).fit(X, y).rules_[0].points == points
    by_class = ScorecardClassifier(1, pinned="IF debt > 30 THEN +9 for x, -4 for z")
    assert by_class.fit(X.drop(columns="colour"), X["colour"]).rules_[0].points == (9, 0, -4)
