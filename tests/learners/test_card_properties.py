"""What holds of every scorecard, on random awkward tables with random settings."""

import os

import numpy as np
import pandas as pd
import pytest

import export_cases
from rulewright import ScorecardClassifier, ScorecardRegressor, ScorecardSurvival, load_model

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning", "error::RuntimeWarning")

SEEDS = range(int(os.environ.get("RULEWRIGHT_TEST_SEEDS", 15)))


def awkward_table(rng):
    rows = rng.choice([12, 60, 400, 1200])
    X = pd.DataFrame(
        {
            "fine": rng.normal(size=rows) * 10.0 ** rng.integers(-6, 9),
            "count": np.where(rng.random(rows) < 0.1, -9, rng.poisson(2, rows)),
            "tenths": rng.integers(-20, 30, rows) / 10,
            "wild": np.where(rng.random(rows) < 0.05, np.inf, rng.lognormal(0, 3, rows)),
            "flag": rng.integers(2, size=rows),
            "yes": rng.random(rows) < 0.3,
            "size": pd.Categorical(rng.choice([*"smlx"], rows), [*"tsmlx"], ordered=True),
            "town": rng.zipf(1.5, rows).clip(0, 40).astype(str).astype(object) + "town",
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=rows), unit="D"),
            "same": 1.0,
            "empty": np.nan,
        }
    )
    ranks = X.rank(pct=True).fillna(0)
    scores = (
        ranks @ rng.normal(0, 2, X.shape[1]) + 3 * ranks["tenths"] * X["flag"] + np.sin(6 * ranks["fine"])
    )
    for column in ["fine", "count", "size", "town"]:
        X[column] = X[column].mask(rng.random(rows) < rng.choice([0, 0.005, 0.2]))
    return X, (scores - scores.mean()).to_numpy()


def random_fit(rng):
    X, scores = awkward_table(rng)
    rows = len(X)
    kind = rng.choice(["odds", "scaled", "three", "amounts", "tariff", "survival"])
    options = {
        "max_rules": 4,
        "max_columns": 2,
        "slopes": False,
        "cut_points": {"tenths": [0, 1.5]},
        "min_support": 5,
    }
    if kind != "three":
        options |= {"missing": "worst", "monotonic_cst": {"count": 1, "flag": -1, "size": 1}}
    settings = {name: value for name, value in options.items() if rng.random() < 0.3}
    noisy = scores + rng.logistic(size=rows)
    inputs = {"sample_weight": rng.random(rows) + 0.1} if rng.random() < 0.3 else {}
    if kind == "three":
        return ScorecardClassifier(**settings).fit(X, np.digitize(noisy, [-1, 1]), **inputs), X
    if kind in ("odds", "scaled"):
        settings |= {"base_points": 600} if kind == "scaled" else {}
        return ScorecardClassifier(positive=True, **settings).fit(X, noisy > np.median(noisy), **inputs), X
    if kind == "survival":
        return ScorecardSurvival(**settings).fit(
            X, np.exp(-noisy), events=np.arange(rows) % 4 > 0, **inputs
        ), X
    if kind == "tariff":
        return ScorecardRegressor(loss="poisson", **settings).fit(
            X, rng.poisson(np.exp(scores / 2)), **inputs
        ), X
    return ScorecardRegressor(**settings).fit(X, noisy, **inputs), X


@pytest.mark.parametrize("seed", SEEDS)
def test_a_card_keeps_its_form_and_its_constraints_and_comes_back(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model, X = random_fit(rng)
    card = model.model_.predictor
    assert len(model.rules_) <= (model.max_rules or np.inf)
    assert len(model.needed_attributes()) <= model.max_columns
    assert sum(len(block.columns) > 1 for block in card.blocks) <= 4
    names = [block.name for block in card.blocks if len(block.columns) == 1]
    assert len(names) == len(set(names))
    if not model.max_rules:
        np.testing.assert_allclose(model.bins().groupby("column")["share"].sum()[names], 1)

    def risks(rows):
        return card.scores(model.model_.table(rows, force=True))

    if model.missing == "worst":
        assert (risks(X.mask(rng.random(X.shape) < 0.3)) >= risks(X)).all()
    if model.monotonic_cst:
        assert (risks(X.assign(count=X["count"] + 1.5, flag=X["flag"] - 1)) >= risks(X)).all()

    model.save(tmp_path / "model.json")
    (tmp_path / "model.txt").write_text(str(model))
    for file in ("model.json", "model.txt"):
        assert load_model(tmp_path / file).predict(X, force=True).tolist() == model.predict(X).tolist()
    export_cases.assert_module_agrees(model.model_, X[:50])
    if "score" in card.details:
        assert not model.reasons(X).duplicated(["row", "column"]).any()
