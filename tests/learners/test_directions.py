"""Where the rows cannot say which class is bad, or which value is the event, the user is asked."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulewright import (
    RuleSetClassifier,
    RulewrightWarning,
    ScorecardClassifier,
    ScorecardRegressor,
    ScorecardSurvival,
    load_model,
)
from rulewright.errors import ConfigError, DataError

DEBT = pd.DataFrame({"debt": np.arange(100) / 100})


def loans(n_bad, labels=("good", "bad"), name="status"):
    return pd.Series(np.array(labels)[(np.arange(100) >= 100 - n_bad).astype(int)], name=name)


@pytest.mark.parametrize(
    "learner",
    [
        ScorecardClassifier(base_points=600),
        ScorecardClassifier(base_rate=0.03),
        ScorecardClassifier(missing="worst"),
        RuleSetClassifier(max_share=0.1),
    ],
)
@pytest.mark.parametrize("y", [loans(50), loans(55, ("b", "a")), loans(70), loans(70, (0, 1), "default")])
def test_the_bad_class_is_asked_for(learner, y):
    with pytest.raises(ConfigError, match="--positive"):
        learner.fit(DEBT, y)


@pytest.mark.parametrize(("n_bad", "positive"), [(20, None), (50, "bad"), (70, "bad")])
def test_a_higher_score_is_safer(n_bad, positive):
    card = ScorecardClassifier(base_points=600, positive=positive, teacher=None).fit(DEBT, loans(n_bad))
    assert card.points(DEBT)[0] > card.points(DEBT)[-1]


def test_a_constraint_does_not_turn_the_scale():
    with pytest.raises(ConfigError, match="--positive"):
        ScorecardClassifier(base_points=600, monotonic_cst={"debt": 1}).fit(DEBT, loans(20))


def test_no_reasons_are_given_for_being_good():
    with pytest.raises(ConfigError, match="--positive"):
        ScorecardClassifier(teacher=None).fit(DEBT, loans(50)).reasons(DEBT)


def test_a_fold_takes_the_bad_class_of_all_rows(cli):
    y = np.where(np.arange(100) < 60, np.tile(["x", "z"], 50), np.tile(["x", "z", "z", "z", "z"], 20))
    DEBT.assign(day=range(100), y=y).to_csv("loans.csv", index=False)
    options = ["--learner", "scorecard", "--set", "base_points=600", "--set", "teacher=null", "--jobs", 1]
    assert cli("fit", "loans.csv", "--time", "day", "--folds", 2, *options).status == 0


def test_bare_rules_on_balanced_classes_need_the_class(cli, tmp_path):
    DEBT.assign(y=loans(52, (0, 1))).to_csv("loans.csv", index=False)
    (tmp_path / "rules.txt").write_text("debt > 0.9\n")
    result = cli("score", "rules.txt", "loans.csv", "--target", "y")
    assert (result.status, "--positive" in result.err) == (2, True)


AGE = np.tile([30, 70], 60)
DAYS = np.where(AGE > 50, 1, 4) * np.random.default_rng(0).exponential(100, 120)
DIED = np.arange(120) % 5 > 0


@pytest.mark.parametrize(
    ("name", "values"),
    [("censored", (1, 0)), ("isAlive", (True, False)), ("status", ("alive", "dead")), ("status", (1, 2))],
)
def test_the_value_of_the_event_is_asked_for_and_remembered(cli, name, values):
    X = pd.DataFrame({"age": AGE, name: np.array(values)[DIED.astype(int)]})
    X.assign(days=DAYS).to_csv("a.csv", index=False)
    asked = cli("fit", "a.csv", "--event", name)
    assert (asked.status, f"--event '{name}=VALUE'" in asked.err) == (2, True)
    with pytest.raises(DataError, match=f"events='{name}=VALUE'"):
        ScorecardSurvival().fit(X, DAYS, events=name)

    given = f"{name}={values[1]}"
    card = ScorecardSurvival(teacher=None).fit(X, DAYS, events=given)
    assert card.score(X, DAYS) == card.score(X, DAYS, events=DIED) > 0.6
    printed = cli("fit", "a.csv", "--event", given, "--folds", 0, "--set", "teacher=null").out
    Path("card.txt").write_text(printed)
    assert load_model("card.txt").score(X, DAYS) == card.score(X, DAYS)
    assert f"{DIED.sum()} events" in cli("score", "card.txt", "a.csv").out


def test_a_misspelt_event_is_refused():
    X = pd.DataFrame({"age": AGE, "status": np.where(DIED, "dead", "alive")})
    with pytest.raises(DataError, match="Did you mean 'dead'"):
        ScorecardSurvival().fit(X, DAYS, events="status=daed")


def test_a_series_is_not_mistaken_for_the_column_that_it_was_computed_from():
    X = pd.DataFrame({"age": AGE, "censored": 1 - DIED, "days": 365.0})
    card = ScorecardSurvival(teacher=None).fit(X, DAYS, events=X.censored == 0)
    assert card.score(X, DAYS) == card.score(X, DAYS, events=DIED)
    with pytest.raises(DataError, match="censored=VALUE"):
        card.fit(X, DAYS, events=X.censored)
    with pytest.warns(RulewrightWarning, match="1 is taken as the event"):
        card.fit(X[["age"]], DAYS, events=X.censored)
    tariff = ScorecardRegressor(loss="poisson", teacher=None).fit(X, DIED * 1, exposure=X.days / 365)
    with pytest.raises(DataError, match="exposure"):
        tariff.check(X, DIED * 1)


def test_a_file_without_the_exposure_is_told_its_name(cli):
    frame = pd.DataFrame({"age": AGE, "years": 0.5, "claims": DIED * 1})
    ScorecardRegressor(loss="poisson", teacher=None).fit(
        frame.iloc[:, :2], frame.claims, exposure="years"
    ).save("m.json")
    frame.rename(columns={"years": "term"}).to_csv("new.csv", index=False)
    result = cli("score", "m.json", "new.csv")
    assert (result.status, "'years'" in result.err, "--exposure" in result.err) == (2, True, True)
    assert cli("score", "m.json", "new.csv", "--exposure", "term").status == 0
