"""How often `check` raises a false alarm, and how often it finds a rule that has decayed."""

import numpy as np
import pandas as pd

from rulewright.components import build
from timing import Setup, table

LEARNERS = ["rule_list", "rule_set", "scorecard", "scorecard_regressor", "ripper", "covering", "random_rules"]
TRAINING_ROWS, NEW_ROWS, FITS, BATCHES = 2000, 1500, 10, 10
LOSS = 0.2


def customers(rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows, and the true risk of each: three rules of 85%, 70% and 35% over a slope, with gaps and noise."""
    X = pd.DataFrame(
        {
            "debt": rng.normal(30, 10, rows).round(1),
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(3.5, 0.5, rows).round()),
            "region": rng.choice(["north", "east", "south", "west"], rows),
            "age": rng.integers(18, 80, rows),
            **{f"noise{number}": rng.random(rows) for number in range(4)},
        }
    )
    causes = [X["debt"] > 38, (X["region"] == "north") & (X["age"] < 40), X["income"].isna()]
    return X, np.select(causes, [0.85, 0.7, 0.35], 0.03 + (80 - X["age"]) / 600)


def outcomes(risk: np.ndarray, numeric: bool, rng: np.random.Generator) -> np.ndarray:
    happened = rng.random(len(risk)) < risk
    return happened * rng.lognormal(5, 0.5, len(risk)) if numeric else happened


def main_rule(model, X: pd.DataFrame) -> tuple[int, np.ndarray, bool]:
    """Of the rules that state 60% or more, the one with the most rows: its number, its rows and its class."""
    frame = model.to_frame().iloc[: len(model.rules_)]
    strong = frame["expected_precision"] >= 0.6 if "label" in frame else frame["points"] > 0
    number = int((frame["support"] * strong).argmax())
    rows = np.all([own.covers(model.model_.table(X)) for own in model.rules_[number].conditions], axis=0)
    if model.model_.predictor.coverage.is_partition:
        rows = model.apply(X) == number
    return number, rows, bool(frame["label"][number]) if "label" in frame else True


def rates(learner: str) -> tuple[float, float]:
    """The shares of unchanged batches with any alarm, and of changed ones in which the main rule is decayed."""
    alarms, found, numeric = [], [], learner == "scorecard_regressor"
    for seed in range(FITS):
        rng = np.random.default_rng(seed)
        X, risk = customers(TRAINING_ROWS, rng)
        model = build("learner", learner).fit(X, outcomes(risk, numeric, rng))
        for _ in range(BATCHES):
            X, risk = customers(NEW_ROWS, rng)
            alarms.append(
                model.check(X, outcomes(risk, numeric, rng))["status"].isin(["decayed", "shifted"]).any()
            )
            number, rows, label = main_rule(model, X)
            risk = risk + rows * (-LOSS if label else LOSS)
            found.append(model.check(X, outcomes(risk, numeric, rng))["status"][number] == "decayed")
    return float(np.mean(alarms)), float(np.mean(found))


def alarms_and_finds(_: Setup) -> str:
    rows = [[f"`{learner}`", *(f"{share:.0%}" for share in rates(learner))] for learner in LEARNERS]
    return (
        f"Generated customers; {FITS} fits on {TRAINING_ROWS:,} rows, each checked on {BATCHES} batches of "
        f"{NEW_ROWS:,} new rows. A false alarm is any alarm on an unchanged batch. Found: the rule of most rows "
        f"among those that state 60% or more loses {100 * LOSS:.0f} points of precision, and is reported as "
        "decayed. The regressor predicts a skewed amount that is lost with that risk.\n\n"
        + table(["Learner", "False alarms", "Found"], rows)
    )
