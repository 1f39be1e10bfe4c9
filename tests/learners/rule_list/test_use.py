"""What an analyst asks of the list."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss, recall_score, roc_auc_score

from rulewright import RuleListClassifier, RulewrightError, load_model
from rulewright.conditions import conjunction_text


def named(mask):
    return pd.Series(np.where(mask, "yes", "no"), name="bad")


def segment(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"amount": rng.uniform(0, 100, rows).round(1), "age": rng.integers(20, 70, rows)})
    return X, named(rng.random(rows) < np.where(X["amount"] > 80, 0.3, 0.02))


def smooth(rows=5000, seed=0):
    """The risk rises with debt, but for a bump in the middle."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"debt": rng.random(rows), "months": rng.random(rows), "plan": rng.choice(list("abc"), rows)}
    )
    odds = 3 * X["debt"] - 2 * X["months"] + (X["plan"] == "a") + 3 * X["debt"].between(0.2, 0.35) - 2.5
    return X, named(rng.random(rows) < 1 / (1 + np.exp(-odds)))


def boxes(rows=400, seed=0, wrong=0.2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 6))).add_prefix("x")
    return X, named((((X.x0 > 0.6) & (X.x1 > 0.3)) | (X.x2 > 0.88)) ^ (rng.random(rows) < wrong))


def overstatement(model, X, y):
    explained = model.explain(X).assign(truth=y).query("rule >= 0")
    return explained["expected_precision"].mean() - np.mean(explained["prediction"] == explained["truth"])


def test_a_segment_of_higher_risk_is_kept_with_its_risk_and_lift(tmp_path):
    model = RuleListClassifier().fit(*segment())
    (rule,) = model.to_frame().iloc[:-1].itertuples()
    assert rule.conditions == "amount > 80"
    assert (rule.risk, rule.lift) == pytest.approx((0.3, 3.9), rel=0.12)
    assert "THEN P(bad = yes) = " in str(model)
    (tmp_path / "rules.txt").write_text(str(model))
    X = segment(seed=1)[0]
    assert load_model(tmp_path / "rules.txt").predict_proba(X) == pytest.approx(
        model.predict_proba(X), abs=0.006
    )
    assert RuleListClassifier(objective="accuracy").fit(*segment()).rules_ == []


def test_where_a_few_rules_are_the_truth_they_stand_with_the_main_rule_first():
    model = RuleListClassifier().fit(*boxes(1000, wrong=0.1))
    assert [rule.label for rule in model.rules_] == ["yes", "yes"]
    assert [{c.attribute for c in rule.conditions} for rule in model.rules_] == [{"x0", "x1"}, {"x2"}]
    assert model.feature_importances_[:3].sum() == pytest.approx(1)


def test_rules_speak_of_the_positive_class():
    model = RuleListClassifier(positive="no").fit(*segment())
    assert str(model.rules_[0].conditions[0]) == "amount <= 80"
    assert "THEN P(bad = no) = 9" in str(model)
    with pytest.raises(RulewrightError, match="Did you mean 'yes'"):
        RuleListClassifier(positive="yess").fit(*segment(100))


def test_free_risks_rank_well_and_rules_mean_the_same_when_read_alone():
    first, second = (RuleListClassifier(order="free", n_jobs=jobs).fit(*smooth()) for jobs in (1, 2))
    X, y = smooth(20_000, seed=1)
    assert str(first) == str(second)
    table, bad = first.model_.table(X), (y == "yes").to_numpy()
    for rule, risk in zip(first.rules_, first.rule_list_.risks, strict=False):
        assert (risk - bad.mean()) * (bad[rule.covers(table)].mean() - bad.mean()) > -0.003
    assert roc_auc_score(y, first.predict_proba(X)[:, 1]) > 0.77
    assert abs(overstatement(first, X, y)) < 0.02


def test_more_rules_allowed_fit_better():
    X, y = smooth(2500)
    fits = [RuleListClassifier(objective="probability", max_rules=k).fit(X, y) for k in (1, 2, 4)]
    assert [model.size()[0] for model in fits] == [1, 2, 4]
    assert np.all(np.diff([log_loss(y, model.predict_proba(X)) for model in fits]) < 0)


def test_probabilities_for_three_classes():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = np.where(rng.random(3000) < np.where(X[:, 0] > 0.7, 0.3, 0.02), 2, rng.random(3000) < 0.2)
    model = RuleListClassifier(objective="probability").fit(X, y)
    assert model.predict_proba([[0.9, 0.5, 0.5], [0.1, 0.5, 0.5]])[:, 2] == pytest.approx(
        [0.3, 0.02], abs=0.04
    )


@pytest.mark.parametrize("form", ["weights", "copies", "groups"])
def test_repeated_rows_are_no_more_evidence(form):
    gaps = []
    for seed in range(3):
        X, y = boxes(seed=seed)
        rows, fit = np.repeat(np.arange(len(X)), 3), RuleListClassifier().fit
        if form == "weights":
            model = fit(X, y, sample_weight=np.full(len(X), 3))
        elif form == "copies":
            model = fit(X.iloc[rows], y[rows])
        else:
            model = fit(
                X.iloc[rows] + np.random.default_rng(0).normal(0, 1e-3, (len(rows), 6)), y[rows], groups=rows
            )
        assert model.to_frame()["support"].sum() == len(rows)
        assert "400" in " ".join(model.model_.notes)
        gaps.append(overstatement(model, *boxes(5000, seed=99)))
    assert abs(np.mean(gaps)) < 0.05


def test_a_table_of_counts_still_learns():
    X = pd.DataFrame({"sex": list("ffffmmmm"), "deck": list("aabbaabb")})
    model = RuleListClassifier().fit(
        X, ["lived", "died"] * 4, sample_weight=[91, 9, 62, 41, 35, 180, 53, 407]
    )
    assert list(model.predict(X.iloc[[0, 7]])) == ["lived", "died"]
    assert model.default_rule_.interval[1] - model.default_rule_.interval[0] < 0.15


def test_with_times_a_rule_that_has_faded_promises_less():
    rng = np.random.default_rng(0)
    X, times = rng.random((3000, 3)), np.arange(3000)
    y = (X[:, 0] > 0.7) ^ (rng.random(3000) < np.where(times < 2200, 0.02, 0.3))
    blind, timed = (RuleListClassifier(objective="accuracy").fit(X, y, times=when) for when in (None, times))
    assert timed.rules_[0].expected_precision < blind.rules_[0].expected_precision - 0.05


@pytest.mark.parametrize("objective", ["accuracy", "probability"])
@pytest.mark.parametrize("positive", [None, "no"])
def test_monotonic_constraints_hold_at_every_input(objective, positive):
    sign = -1 if positive else 1
    constraint = {"debt": sign, "months": -sign}
    model = RuleListClassifier(objective=objective, monotonic_cst=constraint, positive=positive).fit(
        *smooth(2000)
    )
    free = RuleListClassifier(objective=objective).fit(*smooth(2000))
    steps = np.linspace(-0.1, 1.1, 61)
    grid = pd.MultiIndex.from_product(
        [steps, steps, list("abc")], names=["debt", "months", "plan"]
    ).to_frame()
    risks, free_risks = (fitted.predict_proba(grid)[:, 1].reshape(61, 61, 3) for fitted in (model, free))
    assert np.diff(risks, axis=0).min() > -1e-12 > np.diff(free_risks, axis=0).min()
    assert np.diff(risks, axis=1).max() < 1e-12
    assert np.ptp(risks) > 0.2


@pytest.mark.parametrize("objective", ["accuracy", "probability"])
def test_pinned_rules_stay_on_top_with_honest_evidence(objective):
    pinned = "IF x2 > 0.8765 THEN bad = yes\nIF x5 > 0.9 THEN bad = yes"
    model = RuleListClassifier(objective=objective, pinned=pinned, max_rules=3).fit(*boxes(1500, wrong=0.05))
    assert [conjunction_text(rule.conditions) for rule in model.rules_[:2]] == ["x2 > 0.8765", "x5 > 0.9"]
    assert [(rule.label, rule.pinned) for rule in model.rules_] == [("yes", True)] * 2 + [("yes", False)]
    assert [rule.expected_precision for rule in model.rules_] == pytest.approx([0.95, 0.3, 0.95], abs=0.08)


def test_a_printed_list_of_risks_can_be_pinned():
    model = RuleListClassifier(pinned="IF amount > 85 THEN P(bad = yes) = 99%").fit(*segment())
    assert str(model.rules_[0].conditions[0]) == "amount > 85"
    assert model.rule_list_.risks[0] == pytest.approx(0.3, abs=0.05)
    assert model.rules_[0].pinned


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_a_pinned_rule_without_rows_leaves_the_default_alone():
    default = (
        RuleListClassifier(max_rules=1, pinned="IF age > 99 THEN bad = yes").fit(*segment()).default_rule_
    )
    assert default.expected_precision == pytest.approx(default.training_precision, abs=0.002)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_weight": {"yess": 2}}, "Did you mean 'yes'"),
        ({"class_weight": {"yes": 0, "no": 0}}, "0 for every class"),
        ({"pinned": "IF age > 30 THEN bad = no", "monotonic_cst": {"age": 1}}, "goes against monotonic_cst"),
        (
            {"pinned": ["IF age > 30 THEN bad = no", "IF age > 9 THEN bad = no"], "max_rules": 1},
            "2 rules are pinned",
        ),
    ],
)
def test_settings_that_cannot_be_met_are_refused(settings, message):
    with pytest.raises(RulewrightError, match=message):
        RuleListClassifier(**settings).fit(*segment(100))


def test_a_class_of_weight_zero_is_never_predicted():
    X = np.arange(300.0)[:, None]
    model = RuleListClassifier(class_weight={0: 1, 1: 0, 2: 1}).fit(X, np.arange(300) // 100)
    assert set(model.predict(X)) == {0, 2}
    assert model.score(X, np.arange(300) // 100) == pytest.approx(2 / 3, abs=0.02)


@pytest.mark.parametrize("rows", [2000, 10_000])
def test_balanced_weights_find_a_two_percent_class(rows):
    rng = np.random.default_rng(0)
    X = rng.random((2 * rows, 6))
    y = (X[:, 0] > 0.7) & (X[:, 1] > 0.7) & (rng.random(2 * rows) < 0.22)
    model = RuleListClassifier(class_weight="balanced").fit(X[:rows], y[:rows])
    predicted = model.predict(X[rows:])
    assert recall_score(y[rows:], predicted) > 0.8
    assert list(model.predict_proba(X[rows:]).argmax(axis=1)) == list(predicted)
    # The evidence is in real rows, not in weighted ones.
    expected = model.explain(X[rows:][predicted])["expected_precision"].mean()
    assert expected == pytest.approx(y[rows:][predicted].mean(), abs=0.07)


def test_the_rules_do_not_depend_on_how_the_classes_sort():
    X, y = load_wine(return_X_y=True, as_frame=True)
    lists = [RuleListClassifier(teacher=None).fit(X, (y + shift) % 3) for shift in range(3)]
    assert len({tuple(rule.conditions for rule in model.rules_) for model in lists}) == 1


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_a_single_class_is_predicted_under_pinned_rules_and_constraints():
    X = pd.DataFrame({"age": range(20)})
    model = RuleListClassifier(pinned="age > 5", monotonic_cst={"age": 1}).fit(X, ["yes"] * 20)
    assert set(model.predict(X)) == {"yes"}


def test_a_stray_label_that_empties_the_list_is_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(0, 100, 2000)})
    y = np.where(rng.random(len(X)) < np.where(X["x"] > 80, 0.3, 0.05), "bad", "okay")
    y[7] = "test"
    notes = " ".join(RuleListClassifier().fit(X, y).model_.notes)
    assert "Hardly any rows are 'test'" in notes
    assert "tells more than chance" not in notes
    assert RuleListClassifier(objective="probability").fit(X, y).needed_attributes() == ["x"]
