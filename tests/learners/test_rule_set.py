import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from rulewright import RuleSetClassifier, RulewrightError, RulewrightWarning, load_model
from rulewright_engine.bits import packed, unpacked
from rulewright_engine.selection.settings import SelectionSettings
from rulewright_learners.rule_set import counting


def risks(rows, seed, noise=8):
    """A smooth risk from three columns, and the true risk of each row."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3 + noise)).round(3)).add_prefix("x")
    X["plan"] = rng.choice(["a", "b", "c"], rows)
    risk = 1 / (1 + np.exp(4.6 - 3 * X["x0"] - 2 * X["x1"] - (X["plan"] == "a")))
    return X, pd.Series(np.where(rng.random(rows) < risk, "fraud", "fine"), name="case"), risk.to_numpy()


NEW, _, NEW_RISK = risks(20_000, 99)


def truth(model):
    flagged = model.predict(NEW) == "fraud"
    return NEW_RISK[flagged].mean(), NEW_RISK[flagged].sum() / NEW_RISK.sum(), flagged.mean()


def stated(model):
    return model.model_.predictor.outlook.whole


def test_the_floor_and_the_stated_figures_hold_on_new_rows():
    models = [RuleSetClassifier(min_precision=0.4).fit(*risks(1500, seed)[:2]) for seed in range(6)]
    precision, recall, _ = np.array([truth(model) for model in models]).T
    assert precision.min() > 0.37 and 0.4 < precision.mean() < 0.48 and recall.mean() > 0.3
    assert np.mean([stated(model).precision for model in models]) == pytest.approx(precision.mean(), abs=0.03)
    assert np.mean([stated(model).recall for model in models]) == pytest.approx(recall.mean(), abs=0.04)
    chances = models[0].predict_proba(NEW)[:, 1]
    assert chances.mean() == pytest.approx(NEW_RISK.mean(), abs=0.02)
    assert chances[models[0].predict(NEW) == "fraud"].min() < 0.5


def test_trials_on_later_rows_notice_a_rule_that_fades():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(4000).round(2), "day": np.arange(4000)})
    y = rng.random(4000) < np.where(X["x"] > 0.7, np.linspace(0.95, 0.3, 4000), 0.05)
    blind = RuleSetClassifier(True, teacher=None).fit(X[["x"]], y)
    timed = RuleSetClassifier(True, teacher=None).fit(X, y, times="day")
    assert "day" not in timed.needed_attributes()
    assert timed.rules_[0].expected_precision < blind.rules_[0].expected_precision - 0.015


def test_a_cap_on_the_share_is_used_and_kept():
    X, y, _ = risks(4000, 1)
    model = RuleSetClassifier(max_share=0.05).fit(X, y)
    assert 0.04 < (model.predict(X) == "fraud").mean() <= 0.05
    assert truth(model)[0] > 0.5


def test_a_floor_out_of_reach_is_said_with_the_best_that_can_be_met():
    with pytest.warns(RulewrightWarning, match=r"95% cannot be met.*The best that can is \d\d%"):
        model = RuleSetClassifier(min_precision=0.95).fit(*risks(3000, 2)[:2])
    assert "cannot be met" in str(model) and len(model.rules_) == 1


@pytest.mark.parametrize("seed", range(3))
def test_noise_flags_nothing(seed):
    X = risks(1000, seed)[0]
    with pytest.warns(RulewrightWarning, match="better than chance"):
        model = RuleSetClassifier(min_precision=0.3).fit(
            X, np.random.default_rng(seed + 7).random(1000) < 0.2
        )
    assert not model.predict(X).any()


def test_a_floor_below_the_base_rate_flags_every_row():
    X, y, _ = risks(500, 0)
    with pytest.warns(RulewrightWarning, match="flagging every row"):
        assert set(RuleSetClassifier("fine", min_precision=0.5).fit(X, y).predict(X)) == {"fine"}


def test_copies_and_weights_add_no_evidence():
    X, y, _ = risks(800, 3)
    plain = RuleSetClassifier(min_precision=0.4).fit(X, y)
    weighted = RuleSetClassifier(min_precision=0.4).fit(X, y, sample_weight=np.full(800, 3))
    copied = RuleSetClassifier(min_precision=0.4).fit(pd.concat([X] * 3), pd.concat([y] * 3))
    assert stated(plain) == stated(weighted) == stated(copied)
    assert copied.rules_[0].support == 3 * plain.rules_[0].support


def test_what_a_rule_alone_adds():
    X, y, _ = risks(5000, 4)
    model = RuleSetClassifier(min_precision=0.35, min_support=40, teacher=None).fit(X, y)
    covers = np.array([rule.covers(model.model_.table(X)) for rule in model.rules_])
    alone = covers & (covers.sum(axis=0) == 1)
    counted = (alone & (y == "fraud").to_numpy()).sum(axis=1) / (y == "fraud").sum()
    frame = model.to_frame()[:-1]
    assert len(frame) > 1 and frame["support"].tolist() == covers.sum(axis=1).tolist()
    assert (frame["alone_recall"] <= counted + 1e-9).all() and (frame["alone_recall"] > counted - 0.03).all()
    assert alone.sum(axis=1).min() >= 40
    assert all(word in str(model) for word in ("alone +", "The whole set", "Flagging fewer", "Flagging more"))


def test_monotonic_and_pinned_rules():
    X, y, _ = risks(3000, 5)
    pinned = "IF x5 > 0.97 AND plan = b THEN case = fraud"
    model = RuleSetClassifier(
        "fraud", min_precision=0.3, monotonic_cst={"x1": -1, "x0": 1}, pinned=pinned
    ).fit(X, y)
    assert pinned in str(model) and len(model.rules_) > 1
    assert next(rule for rule in model.rules_ if rule.pinned).expected_precision < 0.35
    for column, trend in [("x0", 1), ("x1", -1)]:
        chances = [model.predict_proba(NEW[:500].assign(**{column: v}))[:, 1] for v in np.linspace(0, 1, 12)]
        assert (trend * np.diff(chances, axis=0) >= 0).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "frod"}, "Did you mean 'fraud'"),
        ({"monotonic_cst": {"plans": 1}}, "Did you mean 'plan'"),
        ({"pinned": "IF plann = a THEN case = fraud"}, "line 1.*Did you mean 'plan'"),
        ({"pinned": "IF plan = aa THEN case = fraud"}, "no category aa"),
        ({"pinned": "IF plan = a THEN case = fine"}, "does not flag"),
        ({"pinned": "IF plan > 3 THEN case = fraud"}, "type of its column"),
        ({"pinned": "rules.txt"}, "a file is a Path"),
        ({"pinned": "IF x0 < 0.5 THEN fraud", "monotonic_cst": {"x0": 1}}, "goes against"),
        ({"min_precision": 50}, "less than 1"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(RulewrightError, match=message):
        RuleSetClassifier(**settings).fit(*risks(100, 0)[:2])


def test_one_of_several_classes_survives_printing_and_saving(tmp_path):
    X, y, _ = risks(2000, 6)
    y = y.mask((y == "fine") & (X["x2"] > 0.7), "other")
    model = RuleSetClassifier("fraud", teacher=None).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    model.save(tmp_path / "m.json")
    (tmp_path / "m.txt").write_text(str(model))
    printed = load_model(tmp_path / "m.txt")
    assert type(printed) is RuleSetClassifier and list(printed.predict(NEW)) == list(model.predict(NEW))
    assert str(load_model(tmp_path / "m.json")) == str(pickle.loads(pickle.dumps(model))) == str(model)


def test_a_sample_of_large_data_keeps_the_rare_class_and_the_figures(monkeypatch):
    monkeypatch.setattr("rulewright_engine.selection.problem.SETTINGS", SelectionSettings(sample_rows=4000))
    X, y, _ = risks(20_000, 7)
    model = RuleSetClassifier(min_precision=0.4, teacher=None).fit(X, y)
    whole = stated(model)
    assert (whole.precision, whole.recall, whole.share) == pytest.approx(truth(model), abs=0.035)
    assert model.rules_[0].support == model.rules_[0].covers(model.model_.table(X)).sum()


def test_a_time_limit_gives_the_best_so_far():
    with pytest.warns(RulewrightWarning, match="time limit"):
        assert RuleSetClassifier(min_precision=0.3, time_limit=1e-9).fit(*risks(2000, 0)[:2]).rules_


def test_the_rows_that_a_rule_alone_holds_equal_a_plain_count():
    masks = np.random.default_rng(0).random((4, 200)) < 0.4
    bits = np.array([packed(mask) for mask in masks])
    assert (unpacked(counting.alone(bits), 200) == masks & (masks.sum(axis=0) == 1)).all()


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_it():
    check_estimator(RuleSetClassifier())


def test_a_poor_pinned_rule_is_made_up_for_as_far_as_can_be():
    X, y, _ = risks(3000, 0)
    with pytest.warns(RulewrightWarning, match="With the pinned rules the goal cannot be met"):
        model = RuleSetClassifier(pinned="IF x0 <= 0.3 THEN case = fraud", teacher=None).fit(X, y)
    assert stated(model).precision > model.rules_[0].expected_precision + 0.05


def test_columns_that_tell_only_together_are_found_and_kept_though_a_lower_price_overshoots_the_floor():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 30)).round(2)
    truth = (X[:, 7] > 0) ^ (X[:, 3] > 0)
    flags = RuleSetClassifier(True, min_precision=0.8).fit(X, truth ^ (rng.random(len(X)) < 0.05))
    assert flags.size() == (2, 4)
    assert np.mean(flags.predict(X) == truth) > 0.99


def test_a_set_learns_from_its_teacher_on_real_rows_and_spends_its_budget_there():
    X, y, _ = risks(600, 1, noise=0)
    asked = []

    class Teacher(LogisticRegression):
        def predict_proba(self, rows):
            asked.append(len(rows))
            return super().predict_proba(rows)

    X = X.drop(columns="plan")
    model = RuleSetClassifier(max_share=0.1, teacher=Teacher().fit(X, y)).fit(X, y)
    assert max(asked) == len(X)
    assert 0.09 < (model.predict(X) == "fraud").mean() <= 0.1


@pytest.mark.filterwarnings("ignore:max_share cannot be met")
def test_a_large_table_keeps_its_teacher_if_few_rows_hold_the_amounts(monkeypatch):
    monkeypatch.setattr(
        "rulewright_engine.selection.problem.SETTINGS", SelectionSettings(max_teacher_rows=500)
    )
    X, y, _ = risks(1200, 0, noise=0)

    def rules(teacher, amounts):
        return str(RuleSetClassifier(max_share=0.1, teacher=teacher).fit(X, y, amounts=amounts))

    even, skewed = 1 + X["x2"].to_numpy(), np.exp(8 * X["x0"].to_numpy())
    assert rules("auto", even) == rules(None, even)
    assert rules("auto", skewed) != rules(None, skewed)
