"""The usual scale, gaps, cut points, reasons and validation of a scorecard."""

import re

import numpy as np
import pandas as pd
import pytest

from rulewright import ScorecardClassifier, load_model

SCALE = {"base_points": 600, "base_odds": 50, "points_to_double": 20}


def applicants(seed=0, rows=3000):
    """A gap in `arrears` is a good sign here, and one in `debt` a bad one."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.normal(35, 10, rows).round(),
            "arrears": rng.poisson(1, rows).astype(float),
            "job": rng.choice(["office", "sales", "self"], rows).astype(object),
            "age": rng.integers(18, 80, rows).astype(float),
        }
    )
    X = X.mask(rng.random(X.shape) < [0.15, 0.15, 0.1, 0])
    odds = (
        (X["debt"].fillna(50) - 45) / 10 + X["arrears"].fillna(-2) / 2 + (X["job"] == "self") - X["age"] / 40
    )
    return X, pd.Series(np.where(rng.random(rows) < 1 / (1 + np.exp(-odds)), "bad", "good"), name="loan")


def test_a_person_gets_the_probability_by_hand_on_the_usual_scale(tmp_path):
    X, y = applicants()
    card = ScorecardClassifier(**SCALE).fit(X, y)
    table = card.model_.table(X)
    start = int(re.search(r"^START (\S+)", str(card), re.MULTILINE)[1])
    totals = start + sum(rule.points[0] * rule.covers(table) for rule in card.rules_)
    assert card.points(X).tolist() == totals.tolist()
    np.testing.assert_allclose(card.predict_proba(X)[:, 0], 1 / (1 + 50 * 2 ** ((totals - 600) / 20)))
    assert card.predict_proba(X)[:, 0].mean() == pytest.approx((y == "bad").mean(), abs=0.01)
    assert 5 <= len(re.findall(r"^# +\d+ to \d+ ", str(card), re.MULTILINE)) <= 10
    (tmp_path / "card.txt").write_text(str(card))
    np.testing.assert_allclose(load_model(tmp_path / "card.txt").predict_proba(X), card.predict_proba(X))


def test_the_base_rate_corrects_for_sampling():
    X, y = applicants(rows=20_000)
    sample = (y == "bad") | (np.arange(len(y)) % 4 == 0)
    card = ScorecardClassifier(positive="bad", base_rate=float((y == "bad").mean())).fit(X[sample], y[sample])
    assert card.predict_proba(X)[:, 0].mean() == pytest.approx((y == "bad").mean(), abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_no_blank_lowers_a_risk_if_missing_is_worst(seed):
    (X, y), (new, _), rng = applicants(seed), applicants(seed + 10), np.random.default_rng(seed)
    card = ScorecardClassifier(missing="worst", **SCALE).fit(X, y)
    new.loc[::50, "job"] = "never seen"
    risk = card.predict_proba(new, force=True)[:, 0]
    for _ in range(5):
        assert (card.predict_proba(new.mask(rng.random(new.shape) < 0.3), force=True)[:, 0] >= risk).all()
    assert len(card.rules_) > 3 and "blank" not in str(card)


def test_by_default_the_print_names_the_columns_where_a_gap_helps():
    assert re.search(
        r"blank can improve a score in:[^.]*arrears", str(ScorecardClassifier().fit(*applicants()))
    )


def test_rules_keep_to_the_analysts_cut_points():
    card = ScorecardClassifier(cut_points={"debt": [33, 47]}).fit(*applicants())
    cuts = {
        own.cut().value for rule in card.rules_ for own in rule.conditions if own.cut() and "debt" in str(own)
    }
    assert cuts == {33, 47}


def is_true(words, row):
    name, claim = words.split(" is ", 1)
    value, numbers = row[name], [float(own) for own in re.findall(r"\d+(?:\.\d+)?", claim)]
    if claim == "missing" or pd.isna(value):
        return claim == "missing" and pd.isna(value)
    if isinstance(value, str):
        return claim == "not missing" or (value in claim) != claim.startswith(("not", "none", "neither"))
    tests = re.findall(r"above|at most|at least|below", claim)
    holds = {"above": value.__gt__, "at most": value.__le__, "at least": value.__ge__, "below": value.__lt__}
    return all(holds[test](number) for test, number in zip(tests, numbers, strict=True))


@pytest.mark.parametrize("settings", [{}, SCALE, SCALE | {"missing": "worst"}])
def test_reasons_are_true_distinct_and_ranked(settings):
    X, y = applicants()
    card = ScorecardClassifier(**settings).fit(X, y)
    reasons = card.reasons(X[:300])
    assert (reasons["points_lost"] > 0).all() and reasons["rank"].max() == 4
    for row, own in reasons.groupby("row"):
        assert own["points_lost"].is_monotonic_decreasing and own["reason"].is_unique
        for reason in own["reason"]:
            assert all(is_true(part, X.iloc[row].to_dict()) for part in reason.split("; and ")), (row, reason)


def test_a_reason_loses_the_points_of_its_column_against_the_average_case():
    X, y = applicants()
    card = ScorecardClassifier(max_conditions=1, **SCALE).fit(X, y)
    table, points = card.model_.table(X), pd.DataFrame(0.0, X.index, X.columns)
    for rule in card.rules_:
        points[rule.conditions[0].attributes()[0].name] += rule.points[0] * rule.covers(table)
    lost, reasons = points.mean() - points, card.reasons(X, n=4)
    assert len(reasons) == (lost > 1e-9).sum().sum()
    for own in reasons[:300].itertuples():
        assert own.points_lost == pytest.approx(lost[own.reason.split()[0]][own.row])


def test_the_commands_give_what_a_review_asks_for(cli, tmp_path):
    X, y = applicants()
    X.assign(branch=np.arange(len(X)) % 3, loan=y).to_csv(tmp_path / "d.csv", index=False)
    options = ["--learner", "scorecard", "--set", "base_points=600", "--set", "base_rate=0.03", "--folds", 2]
    out = cli("fit", "d.csv", *options, "--ignore", "branch", "--by", "branch", "--out", "m.json").out
    for part in ("Gini", "KS", "Cut-offs", "Results by branch", "majority baseline 97.0%"):
        assert part in out
    assert "PSI" in cli("check", "m.json", "d.csv").out
    assert cli("predict", "m.json", "d.csv", "--reasons", 2, "--out", "scores.xlsx").status == 0
    scores, card = pd.read_excel(tmp_path / "scores.xlsx"), load_model(tmp_path / "m.json")
    assert scores["points"].tolist() == card.points(X).tolist()
    assert scores["reason_1"].dropna().tolist() == card.reasons(X, 1)["reason"].tolist()
    assert cli("predict", "m.json", "d.csv", "--out", "scores.docx").status == 2
