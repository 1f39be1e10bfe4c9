"""The engine draws a sample with enough of a rare class, keeps to groups and times, and does so alike each time."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from large_tables import N_ROWS, SAMPLE_ROWS, loans
from rulewright import RuleListClassifier, RulewrightError, connect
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
