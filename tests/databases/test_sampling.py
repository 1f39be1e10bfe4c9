"""The engine draws a sample with enough of a rare class, keeps to groups and times, and does so alike each time."""

from contextlib import ExitStack

import duckdb
import numpy as np
import pandas as pd
import pytest

from large_tables import N_ROWS, SAMPLE_ROWS, loans
from rulewright import (
    RuleListClassifier,
    RuleListRegressor,
    RuleSetClassifier,
    RulewrightError,
    RulewrightWarning,
    ScorecardClassifier,
    ScorecardRegressor,
    UpliftRuleList,
    connect,
)
from rulewright_databases.fitting import TrainingSample
from rulewright_databases.opening import open_database


def drawn(url, table=None, **options):
    with ExitStack() as stack:
        sample = TrainingSample.draw(open_database(url, table, None, stack), options)
    return sample.searched.to_pandas(), sample.held_out.to_pandas(), sample.dataset


def visits():
    """Each customer has eight rows. One row in forty is a fraud, and the table is sorted by that."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"row": range(N_ROWS), "x": rng.random(N_ROWS).round(3), "day": loans()["opened"]})
    frame["customer"] = [f"c{number}" for number in rng.permutation(N_ROWS) // 8]
    frame["fraud"] = (rng.random(N_ROWS) < 0.25 * (frame["x"] > 0.9)).astype(int)
    return frame.sort_values("fraud")


def test_rare_classes_groups_and_times(database, store):
    frame = visits()
    url = store(database, frame, "visits")
    searched, held_out, dataset = drawn(url, "visits", ignore="customer")
    assert len(searched) == pytest.approx(SAMPLE_ROWS * 1.1, rel=0.1)
    assert searched["fraud"].sum() == pytest.approx(frame["fraud"].sum() / 2, rel=0.2)
    assert np.average(dataset.y == "1", weights=dataset.weights) == pytest.approx(
        frame["fraud"].mean(), rel=0.2
    )
    assert dataset.weights.sum() == pytest.approx(N_ROWS, rel=0.1)
    assert set(searched["row"]).isdisjoint(held_out["row"])
    assert searched.equals(drawn(url, "visits", ignore="customer")[0])

    searched, held_out, _ = drawn(url, "visits", group="customer")
    assert set(searched["customer"]).isdisjoint(held_out["customer"])
    searched, held_out, _ = drawn(url, "visits", time="day", group="customer")
    assert searched["day"].max() < held_out["day"].min()
    assert set(searched["customer"]).isdisjoint(held_out["customer"])


def test_spark_draws_and_fits(started_engines):
    frame = started_engines("spark").session.createDataFrame(visits())
    searched, held_out, _ = drawn(frame, time="day", group="customer")
    assert searched["day"].max() < held_out["day"].min()
    assert set(searched["customer"]).isdisjoint(held_out["customer"])
    model = RuleListClassifier(teacher=None).fit(frame.select("x", "fraud"), "fraud")
    assert model.classes_.tolist() == [0, 1]
    assert (
        model.to_frame()["support"].tolist()
        == np.bincount(model.apply(frame) % (len(model.rules_) + 1)).tolist()
    )
    assert not frame.sparkSession.catalog.listTables(pattern="rulewright*")


def test_with_times_the_latest_rows_say_what_to_expect(store):
    frame = visits()
    is_late = frame["day"] > frame["day"].quantile(0.7)
    frame["fraud"] = ((frame["x"] > 0.5) & (~is_late | (frame["row"] % 2 == 0))).astype(int)
    source = connect(store("duckdb", frame, "visits"), ignore=["row", "customer"])
    model = RuleListClassifier(teacher=None, positive="1", max_rules=1).fit(source, "fraud", times="day")
    rule = model.to_frame().iloc[0]
    assert (rule["risk"], rule["support"]) == (
        pytest.approx(0.5, abs=0.05),
        pytest.approx(N_ROWS / 2, rel=0.05),
    )
    assert "held out: the latest" in " ".join(model.model_.notes)


def sites(spread, seed=0):
    """Eight sites. Where x is high, the risk is a half on average, and differs between them by up to the spread."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(0, 4, N_ROWS), "site": rng.integers(0, 8, N_ROWS)})
    risks = 0.5 + rng.permutation(np.linspace(-spread, spread, 8))[frame["site"]]
    return frame.assign(y=(rng.random(N_ROWS) < np.where(frame["x"] > 1, risks, 0.05)).astype(int))


@pytest.mark.parametrize("learner", [RuleListClassifier, RuleListRegressor, ScorecardClassifier])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_held_out_groups_do_not_speak_for_all(learner, seed):
    model = learner(teacher=None).fit(duckdb.from_df(sites(0.4, seed)), "y", groups="site")
    rule = max(model.rules_, key=lambda rule: rule.expected if rule.label != 0 else 1 - rule.expected)
    low, high = rule.interval
    assert rule.expected == pytest.approx(0.5, abs=0.06)
    assert 0.25 < low < 0.42 < 0.58 < high < 0.75
    assert "The groups differ in rule" in " ".join(model.model_.notes)


def test_a_whole_set_is_expected_to_do_as_in_all_groups():
    frame = sites(0.4)
    model = RuleSetClassifier(min_precision=0.3, teacher=None).fit(duckdb.from_df(frame), "y", groups="site")
    precision = frame["y"][model.predict(frame) == 1].mean()
    assert model.model_.predictor.outlook.whole.precision == pytest.approx(precision, abs=0.01)


def test_a_set_that_misses_its_goal_in_the_latest_rows_says_so():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": range(N_ROWS), "x": rng.random(N_ROWS).round(2)})
    frame.loc[frame["day"] > 0.8 * N_ROWS, "x"] /= 3
    frame["bad"] = rng.random(N_ROWS) < np.select([frame["x"] < 0.1, frame["x"] < 0.3], [0.7, 0.3], 0.02)
    with pytest.warns(RulewrightWarning, match="miss their goal on the held-out rows.*flags [23]"):
        model = RuleSetClassifier(max_share=0.1, teacher=None).fit(duckdb.from_df(frame), "bad", times="day")
    assert "Flagging" not in str(model)


@pytest.mark.parametrize("first_site", range(0, 40, 10))
def test_where_whole_groups_are_treated_both_arms_are_held_out(first_site):
    rng = np.random.default_rng(0)
    site = rng.integers(0, 10, N_ROWS)
    frame = pd.DataFrame({"x": rng.integers(0, 4, N_ROWS), "site": first_site + site, "arm": site % 2})
    frame["y"] = (rng.normal(0, 1, 10)[site] + rng.normal(0, 1, N_ROWS)).round(2)
    model = UpliftRuleList().fit(duckdb.from_df(frame), "y", treatment="arm", groups="site")
    low, high = model.model_.predictor.overall[1:]
    assert high - low > 1.5  # ten sites tell no more, however many rows they have
    assert "comes from the searched rows" in model.model_.notes[0]


def test_an_error_does_not_take_a_sample_for_the_table():
    frame = loans()[["age", "job", "claims", "years"]]
    with pytest.raises(RulewrightError, match="no exposure in a sampled row"):
        ScorecardRegressor(loss="poisson").fit(
            duckdb.from_df(frame.assign(years=0.0)), "claims", exposure="years"
        )
    with pytest.raises(RulewrightError, match=r"In a sample of [\d,]+ rows: .*no category judge"):
        RuleListRegressor(pinned="IF job = judge").fit(duckdb.from_df(frame), "claims")


def test_groups_that_agree_leave_the_held_out_figures():
    model = RuleListClassifier(teacher=None).fit(duckdb.from_df(sites(0)), "y", groups="site")
    assert np.ptp(model.rules_[0].interval) < 0.1
    assert "groups differ" not in " ".join(model.model_.notes)


@pytest.mark.parametrize("options", [["--time", "day"], ["--ignore", "day", "--target", "took"]])
def test_a_column_that_begins_with_nulls_keeps_its_type(options, started_engines, cli):
    query = f"""
        SELECT n % 10 AS x, CASE WHEN n > 600 THEN DATE '2020-01-01' + n END AS day,
               CASE WHEN n > 600 THEN (n % 10 + n % 7 / 7.0) * INTERVAL '1 hour' END AS took
        FROM GENERATE_SERIES(1, {N_ROWS}) AS n"""
    result = cli("fit", started_engines("postgres").url, "--query", query, *options, "--set", "teacher=null")
    assert "counted on all 7,400" in result.out, result.err


def test_copies_add_no_evidence(store):
    rng = np.random.default_rng(0)
    distinct = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
    distinct["y"] = rng.logistic(size=400) < 2 * distinct["a"]
    model = RuleListClassifier(teacher=None).fit(
        connect(store("duckdb", pd.concat([distinct] * 20), "copies")), "y"
    )
    assert model.model_.rows / model.model_.row_weight == pytest.approx(400, rel=0.3)
    assert "are copies" in " ".join(model.model_.notes)


def test_one_group_cannot_be_split(store):
    url = store("duckdb", visits().assign(customer="all"), "visits")
    with pytest.raises(RulewrightError, match="too few different groups"):
        drawn(url, group="customer")


@pytest.mark.parametrize("learner", [RuleListClassifier, ScorecardClassifier])
@pytest.mark.parametrize(("lift", "tested"), [(10, ["x"]), (1, [])])
def test_the_rows_of_a_rare_class_are_evidence_however_thin_the_rest(learner, lift, tested):
    """Weighted like the others, the 80 frauds that are searched would be worth one or two."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((100_000, 3)).round(2), columns=["x", "a", "b"])
    risks = np.where(frame["x"] > 0.7, lift, 1)
    frame["fraud"] = rng.random(len(frame)) < 0.0016 * risks / risks.mean()
    assert learner(teacher=None).fit(duckdb.from_df(frame), "fraud").needed_attributes() == tested


def test_a_rule_that_collapses_in_the_latest_rows_takes_no_other_with_it(store):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": range(N_ROWS), "a": rng.random(N_ROWS) < 0.3, "b": rng.random(N_ROWS) < 0.5})
    risks = np.select(
        [frame["a"], frame["b"]], [np.where(frame["day"] < 0.77 * N_ROWS, 0.9, 0.05), 0.6], 0.05
    )
    frame["bad"] = rng.random(N_ROWS) < risks
    with pytest.warns(RulewrightWarning, match="held-out rows, rule 0"):
        model = RuleListClassifier(teacher=None, max_rules=2, max_conditions=1, positive=True).fit(
            connect(store("duckdb", frame, "drift")), "bad", times="day"
        )
    assert model.to_frame()["risk"].tolist() == pytest.approx([0.05, 0.6, 0.05], abs=0.05)


def test_the_latest_rows_may_lack_labels_but_not_bring_a_new_class(store):
    frame = visits().assign(fraud=lambda rows: rows["fraud"].astype(str))[["x", "day", "fraud"]]
    is_late = frame["day"] > frame["day"].quantile(0.7)
    young = store("duckdb", frame.assign(fraud=frame["fraud"].mask(is_late)), "young")
    with pytest.warns(RulewrightWarning, match=f"{is_late.sum():,} row.s. have no label"):
        RuleListClassifier(teacher=None).fit(connect(young), "fraud", times="day")
    is_latest = frame["day"] > frame["day"].quantile(0.95)
    new = store("duckdb", frame.assign(fraud=frame["fraud"].mask(is_latest, "new")), "young")
    with pytest.raises(
        RulewrightError, match=f"{is_latest.sum()} row.s. have a class that no searched row has: 'new'"
    ):
        RuleListClassifier(teacher=None).fit(connect(new), "fraud", times="day")
