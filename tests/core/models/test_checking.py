"""`check` and `recount`, with rules whose truth is known."""

import math

import attrs
import numpy as np
import pandas as pd
import pytest

from rulewright import RulewrightError, RulewrightWarning
from rulewright.data.frames import infer_table
from rulewright.models import Rule, storage
from rulewright.outcomes import Observed
from rulewright_engine.monitoring import checking
from rulewright_engine.monitoring.recounting import recount_model
from rulewright_engine.parsing.models import parse_model
from rulewright_outcomes.votes.ensemble import Ensemble
from rulewright_outcomes.votes.packed import PackedRules

IF = ["IF debt > 0.7 THEN", "IF town = a AND age <= 0.5 THEN", "IF age > 0.999 THEN"]
PRINTED = {
    "list": [*(f"{own} y = True" for own in IF), "ELSE y = False"],
    "set": [*(f"{own} y = True" for own in IF), "OTHERWISE y = False"],
    "risks": [
        *(f"{own} P(y = True) = {risk}%" for own, risk in zip(IF, (85, 30, 5), strict=True)),
        "ELSE P(y = True) = 5%",
        "PREDICT y = True ABOVE 50% ELSE False",
    ],
    "scorecard": [
        "SCORE y = True AGAINST False",
        *(f"{own} +3" for own in IF),
        "ODDS DOUBLE EVERY 1 POINTS AND ARE EVEN AT 2",
    ],
    "number": ["ESTIMATE y", "START 0", *(f"{own} +0.5" for own in IF)],
}
ALARMS = ["decayed", "shifted"]


def batch(rng, rows=1500, risks=(0.85, 0.45)):
    X = pd.DataFrame(
        {"debt": rng.random(rows), "age": rng.random(rows), "town": rng.choice(list("abc"), rows)}
    )
    X.loc[rng.random(rows) < 0.05, "debt"] = np.nan
    return X, rng.random(rows) < np.select(
        [X["debt"] > 0.7, (X["town"] == "a") & (X["age"] <= 0.5)], risks, 0.05
    )


def checked(model, X, y=None, weights=None):
    return checking.check_model(model, X, Observed.read(y, weights, {}, len(X)))


def counted(kind, X, y, weights=None):
    model = parse_model("\n".join(PRINTED["scorecard" if kind == "ensemble" else kind]), kind)
    model = attrs.evolve(model, attributes=infer_table(X).attributes, columns="named")
    model = recount_model(model, model.cells(X), Observed.read(y, weights, {}, len(X)))
    if kind != "ensemble":
        return model
    counts = np.array([rule.evidence.counts for rule in model.predictor.rules])
    expected, ones = (counts[:, 1] + 0.5) / (counts.sum(axis=1) + 1), np.ones(3, dtype=int)
    votes = PackedRules(model.predictor.bodies, ones, ones, counts, expected, model.classes)
    return attrs.evolve(model, predictor=Ensemble(votes, Rule((), points=(1, 0)), model.classes))


def statuses(model, *rows):
    return checked(model, *rows).rules["status"].tolist()


@pytest.mark.parametrize("kind", [*PRINTED, "ensemble"])
def test_few_false_alarms_and_a_loss_of_20_points_is_found(kind):
    rng, alarms, found = np.random.default_rng(0), 0, 0
    for _ in range(20):
        model = counted(kind, *batch(rng, 600))
        alarms += checked(model, *batch(rng)).alarms > 0
        found += statuses(model, *batch(rng, risks=(0.65, 0.45)))[0] == "decayed"
    assert (alarms <= 1, found >= 18) == (True, True), (alarms, found)


@pytest.mark.parametrize("weight", [1, 1000])
def test_what_was_stated_from_few_rows_is_not_taken_as_exact(weight):
    rng = np.random.default_rng(1)
    new = batch(rng, 20_000)
    models = [counted("list", *batch(rng, 150)) for _ in range(10)]
    if weight > 1:  # as a learner states it for heavy rows: a large support, and the interval of the few
        models = [
            attrs.evolve(own, predictor=heavier(own.predictor, weight), rows=150 * weight) for own in models
        ]
    assert not any(checked(model, *new).alarms for model in models)


def heavier(rules, weight):
    evidence = (rule.evidence for rule in rules.listed_rules())
    return rules.with_evidence(
        [attrs.evolve(own, counts=tuple(np.multiply(own.counts, weight))) for own in evidence]
    )


def test_figures_and_statuses_of_each_rule():
    rng = np.random.default_rng(2)
    model, (X, y) = counted("list", *batch(rng)), batch(rng, risks=(0.99, 0.1))
    frame, first = checked(model, X, y).rules, X["debt"] > 0.7
    assert frame["status"].tolist() == ["ok", "decayed", "too few", "ok"]
    assert frame["rule"].tolist() == [0, 1, 2, -1]
    assert frame.loc[0, ["rows", "observed_coverage", "observed_precision"]].tolist() == pytest.approx(
        [first.sum(), first.mean(), y[first].mean()]
    )
    assert statuses(model, X, y, np.full(len(X), 50)) == frame["status"].tolist()


def test_a_rule_of_risk_decays_when_its_lift_goes_or_its_prediction_fails():
    rng = np.random.default_rng(3)
    text = "IF town = a AND age <= 0.5 THEN P(y = True) = 45%\n" + "\n".join(PRINTED["risks"][-2:])
    model, (X, y) = parse_model(text, "risks"), batch(rng, 4000, (0.05, 0.45))
    model = recount_model(model, model.cells(X), Observed.read(y, None, {}, len(X)))
    frames = [checked(model, *batch(rng, 4000, (0.05, risk))).rules for risk in (0.15, 0.45, 0.75)]
    assert [own["reason"][0] for own in frames] == ["precision fell", "", "risk rose"]
    assert frames[0]["label"].tolist() == [True, False]


@pytest.mark.filterwarnings("ignore:Column .* unseen")
@pytest.mark.parametrize("kind", ["list", "number"])
def test_without_labels_it_sees_coverage_gaps_and_new_categories(kind):
    rng = np.random.default_rng(4)
    model, (X, _) = counted(kind, *batch(rng, 4000)), batch(rng, 4000)
    assert not checked(model, X).alarms
    for changed, rule, reason in [
        (X.assign(debt=X["debt"] / 2), 0, "covers fewer rows"),
        (X.assign(debt=X["debt"].mask(X["debt"] < 0.1)), 0, "debt is missing in 1"),
        (
            X.assign(town=X["town"].mask((X["town"] == "c") & (X["age"] < 0.2), "cc")),
            1,
            "town has an unseen category",
        ),
    ]:
        found = checked(model, changed).rules.loc[rule]
        assert (found["status"], found["reason"].startswith(reason)) == ("shifted", True), found["reason"]
    assert not checked(model, X.assign(town=X["town"].mask(X.index < 3, "d"))).alarms


def test_what_cannot_be_checked_is_refused_and_strange_labels_are_named():
    X, y = batch(np.random.default_rng(5))
    with pytest.raises(RulewrightError, match="rulewright score"):
        checked(parse_model("\n".join(PRINTED["list"]), "rules"), X, y)
    with pytest.raises(RulewrightError, match="no rows"):
        checked(counted("set", X, y), X[:0])
    with pytest.warns(RulewrightWarning, match="no class of the model: 'n', 'y'"):
        assert statuses(counted("set", X, y), X, np.where(y, "y", "n"))[0] == "decayed"


@pytest.mark.parametrize("kind", PRINTED)
def test_a_recount_states_nothing_for_a_rule_without_rows(kind):
    X, y = batch(np.random.default_rng(6), 300)
    X["age"] *= 0.9
    model = counted(kind, X, y)
    for own in (model, storage.from_json(storage.to_json(model), "file")):
        frame = own.predictor.to_frame()
        expected = frame["expected_mean" if kind == "number" else "expected_precision"]
        assert (frame["support"][2], math.isnan(expected[2]), math.isnan(frame["interval_low"][2])) == (
            0,
            True,
            True,
        )
        assert expected[0] == pytest.approx(y[X["debt"] > 0.7].mean(), abs=0.01)
        assert "training" not in str(own) and "nan" not in str(own)
        assert kind == "number" or np.isfinite(own.predict_proba(X.assign(age=1.0))).all()
    assert "NaN" not in storage.to_json(model)


def test_an_ensemble_of_version_1_does_not_state_its_training_rows():
    rng = np.random.default_rng(7)
    model, (X, y) = attrs.evolve(counted("ensemble", *batch(rng, 20_000)), rows=None), batch(rng, 20_000)
    assert checked(model, X, y).alarms == 0
