"""The usual scale, gaps, cut points, reasons and validation of a scorecard."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rulewright import ScorecardClassifier, load_model
from support import points_by_hand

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
    totals = start + sum(points_by_hand(rule, table) for rule in card.rules_)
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


@pytest.mark.parametrize("seed", range(3))
def test_safe_gaps_that_must_score_worst_reverse_no_effect(seed):
    rng = np.random.default_rng(seed)
    arrears = np.where(rng.random(3000) < 0.3, np.nan, rng.poisson(0.7, 3000))
    X = pd.DataFrame({"arrears": arrears, "debt": rng.integers(60, size=3000)})
    y = rng.logistic(size=3000) < X["arrears"].fillna(0) * 0.8 + X["debt"] / 20 - 4
    card = ScorecardClassifier(positive=True, missing="worst", **SCALE).fit(X, y)
    points = card.points(pd.DataFrame({"arrears": [0, 1, 2, 3, 4, np.nan], "debt": 30}), force=True)
    assert np.diff(points).max() <= 0 and points[0] > points[1]
    risks = card.predict_proba(X)[:, 1]
    assert risks[arrears == 0].mean() == pytest.approx(y[arrears == 0].mean(), abs=0.015)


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
    assert (reasons["points_lost"] > 0).all() and reasons["rank"].max() == len(card.needed_attributes())
    for row, own in reasons.groupby("row"):
        assert own["points_lost"].is_monotonic_decreasing and own["column"].is_unique
        for reason in own["reason"]:
            assert all(is_true(part, X.iloc[row].to_dict()) for part in reason.split("; and ")), (row, reason)


def test_a_reason_loses_the_points_of_its_column_against_the_average_case():
    X, y = applicants()
    card = ScorecardClassifier(max_conditions=1, **SCALE).fit(X, y)
    table, points = card.model_.table(X), pd.DataFrame(0.0, X.index, X.columns)
    for rule in card.rules_:
        points[rule.conditions[0].attributes()[0].name] += points_by_hand(rule, table)
    lost, reasons = points.mean() - points, card.reasons(X, n=4)
    assert len(reasons) == (lost > 1e-9).sum().sum()
    for own in reasons[:300].itertuples():
        assert own.points_lost == pytest.approx(lost[own.column][own.row])
        assert own.reason.startswith(f"{own.column} is ")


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


def test_a_reason_on_a_slope_says_which_end_is_bad():
    X, y = applicants()
    reasons = ScorecardClassifier(**SCALE).fit(X, y).reasons(X)
    young = reasons[(reasons["column"] == "age") & (X["age"][reasons["row"]].to_numpy() > 30)]
    assert len(young) > 100 and young["reason"].str.contains("below|at most").all()


def test_an_interaction_is_charged_to_the_column_that_fails_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"owner": rng.choice(["no", "yes"], 900), "age": rng.integers(18, 80, 900)})
    card = ScorecardClassifier(1, positive=True, pinned="IF owner = yes AND age > 50 THEN -10")
    cases = pd.DataFrame({"owner": ["no", "yes", "yes"], "age": [60, 30, 60]})
    reasons = card.fit(X, rng.random(900) < 0.2).reasons(cases)
    assert reasons["reason"].tolist() == ["owner is not \u201cyes\u201d", "age is at most 50"]


def pinned_card(rules):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"loan": rng.integers(100, size=900), "debt": rng.integers(100, size=900)})
    X = X.mask(rng.random(X.shape) < [0, 0.3])
    return ScorecardClassifier(len(rules), positive=True, pinned="\n".join(rules)).fit(
        X, rng.random(900) < 0.2
    )


def test_a_reason_names_the_interaction_if_that_costs_more_than_the_bin():
    card = pinned_card(
        ["IF debt <= 15 THEN -3", "IF debt > 15 THEN +1", "IF loan <= 10 AND debt <= 40 THEN +20"]
    )
    reasons = card.reasons(pd.DataFrame({"loan": [5, 50], "debt": 25}))
    assert reasons["reason"].tolist() == ["debt is at most 40", "debt is above 15"]


def test_the_best_value_of_a_column_is_no_reason_although_gaps_score_better():
    card = pinned_card(["IF debt <= 80 THEN +0", "IF debt > 80 THEN +5", "IF debt is missing THEN -15"])
    reasons = card.reasons(pd.DataFrame({"debt": [10, 90]}))
    assert reasons["reason"].tolist() == ["debt is above 80"]


def test_bins_have_their_weight_of_evidence_and_information_value():
    X, y = applicants()
    card = ScorecardClassifier(slopes=False, max_interactions=0, **SCALE).fit(X, y)
    new, y_new = applicants(seed=1)
    for model, rows, is_bad in [(card, X, y == "bad"), (card.recount(new, y_new), new, y_new == "bad")]:
        bins = model.bins()
        assert bins.columns.tolist() == ["column", "bin", "share", "outcome", "points", "woe", "iv"]
        covers = np.array([rule.covers(model.model_.table(rows)) for rule in model.rules_])
        good, bad = covers[:, ~is_bad].mean(axis=1), covers[:, is_bad].mean(axis=1)
        np.testing.assert_allclose(bins["share"], covers.mean(axis=1))
        np.testing.assert_allclose(bins["outcome"], covers[:, is_bad].sum(axis=1) / covers.sum(axis=1))
        np.testing.assert_allclose(bins["woe"], np.log(good / bad))
        np.testing.assert_allclose(bins["iv"], (good - bad) * np.log(good / bad))


def test_a_slope_has_about_the_information_value_of_bins():
    X, y = applicants()
    cards = [ScorecardClassifier(slopes=slopes).fit(X, y) for slopes in (True, False)]
    assert any(rule.slope and rule.slope.attribute == "age" for rule in cards[0].rules_)
    with_slope, with_bins = (card.bins().groupby("column")["iv"].sum()["age"] for card in cards)
    assert with_slope == pytest.approx(with_bins, rel=0.25)


def test_a_cutoff_is_stored_printed_and_exported(tmp_path):
    X, y = applicants()
    card = ScorecardClassifier(cutoff=540).fit(X, y)
    expected = np.where(card.points(X) < 540, "bad", "good").tolist()
    assert card.predict(X).tolist() == expected != ScorecardClassifier(**SCALE).fit(X, y).predict(X).tolist()
    assert 540 in card.points(X)
    card.save(tmp_path / "card.json")
    (tmp_path / "card.txt").write_text(str(card))
    for file in ("card.json", "card.txt"):
        assert load_model(tmp_path / file).predict(X).tolist() == expected
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("loans", connection)
        assert [label for (label,) in connection.execute(f"SELECT {card.to_sql()} FROM loans")] == expected


def test_check_gives_gini_and_the_bands_of_its_rows(cli, tmp_path):
    (X, y), (new, y_new) = applicants(), applicants(seed=1)
    card = ScorecardClassifier(**SCALE).fit(X, y)
    stated, observed = (
        2 * roc_auc_score(labels == "good", card.points(rows)) - 1 for rows, labels in [(X, y), (new, y_new)]
    )
    figures = card.check(new, y_new).attrs
    assert [figures["stated_gini"], figures["gini"]] == pytest.approx([stated, observed])
    card.save(tmp_path / "m.json")
    new.assign(loan=y_new).to_csv(tmp_path / "new.csv", index=False)
    out = cli("check", "m.json", "new.csv").out
    assert f"Gini is {observed:.3f}, against {stated:.3f}" in out and "Score bands of these rows" in out
    assert "FOR EACH" in out


def test_the_report_has_a_table_and_a_plot_for_each_column(cli, tmp_path):
    X, y = applicants(rows=1000)
    X.assign(loan=y).to_csv(tmp_path / "d.csv", index=False)
    options = ["--learner", "scorecard", "--set", "max_interactions=0", "--folds", 0]
    assert cli("fit", "d.csv", *options, "--out", "m.json", "--report", "r.html").status == 0
    page = (tmp_path / "r.html").read_text()
    columns = load_model(tmp_path / "m.json").bins()["column"].unique().tolist()
    assert re.findall(r"<figcaption>(\w+) \(IV ", page) == columns
    assert re.findall(r'alt="Points by (\w+)"', page) == columns
    assert "IV at least" not in page
    cli("fit", "d.csv", *options, "--set", "max_rules=6", "--report", "r.html")
    assert "IV at least" in (tmp_path / "r.html").read_text()
