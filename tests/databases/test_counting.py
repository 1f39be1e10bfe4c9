"""What an engine counts on a large table is what the same call counts in memory."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import rulewright
from large_tables import ATTRIBUTES, N_ROWS, loans, others
from rulewright import connect

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")

# For each kind of model: its learner, the settings, the target, and the columns of the further arguments of `fit`.
KINDS = {
    "list": ("RuleListClassifier", {}, "repaid", {}),
    "weighted list": ("RuleListClassifier", {"teacher": None}, "repaid", {"sample_weight": "weight"}),
    "list of labels": ("RuleListClassifier", {"teacher": None}, "grade", {}),
    "set": ("RuleSetClassifier", {"max_share": 0.3, "teacher": None}, "repaid", {"amounts": "amount"}),
    "card": ("ScorecardClassifier", {"teacher": None}, "repaid", {}),
    "card of grades": ("ScorecardClassifier", {"teacher": None}, "grade", {}),
    "means": ("RuleListRegressor", {"teacher": None}, "loss", {}),
    "amounts": ("ScorecardRegressor", {"teacher": None}, "loss", {"sample_weight": "weight"}),
    "tariff": ("ScorecardRegressor", {"loss": "poisson", "teacher": None}, "claims", {"exposure": "years"}),
    "survival": ("ScorecardSurvival", {"teacher": None}, "months", {"events": "status=lapsed"}),
    "uplift": ("UpliftRuleList", {}, "bought", {"treatment": "arm", "propensity": "chance"}),
    "uplift of a number": ("UpliftRuleList", {}, "spent", {"treatment": "arm", "propensity": "chance"}),
}


@cache
def fitted(kind, file):
    learner, settings, target, columns = KINDS[kind]
    used = [column.partition("=")[0] for column in columns.values()]
    source = connect(file, ignore=others(target, *used))
    model = getattr(rulewright, learner)(**settings).fit(source, target, **columns)
    assert model.rules_
    return model


def in_memory(kind):
    """The arguments of `recount` and `check`."""
    _, _, target, columns = KINDS[kind]
    weights = {"sample_weight": loans()["weight"]} if "sample_weight" in columns else {}
    return {"X": loans(), "y": loans()[target], **columns, **weights}


def in_engine(kind, url):
    _, _, target, columns = KINDS[kind]
    return {"X": connect(url, "loans"), "y": target, **columns}


def assert_same_recount(kind, model, arguments):
    ours = model.recount(**arguments)
    oracle = model.recount(**in_memory(kind))
    # A hazard ratio is no sum, and so comes from a sample.
    columns = ["support", "events"] if kind == "survival" else ours.to_frame().columns
    pd.testing.assert_frame_equal(ours.to_frame()[columns], oracle.to_frame()[columns], rtol=1e-6)
    assert ours.model_.rows == oracle.model_.rows
    assert f"{N_ROWS:,} rows" in ours.model_.notes[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_recount_equals_that_in_memory(kind, database, loans_in):
    assert_same_recount(kind, fitted(kind, loans_in("duckdb")), in_engine(kind, loans_in(database)))


@pytest.mark.parametrize("kind", ["list", "set", "card", "tariff", "uplift"])
def test_a_recount_in_spark(kind, loans_in, started_engines):
    frame = started_engines("spark").session.createDataFrame(loans())
    assert_same_recount(
        kind, fitted(kind, loans_in("duckdb")), in_engine(kind, loans_in("duckdb")) | {"X": frame}
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_states_the_counts_of_all_rows(kind, loans_in):
    model = fitted(kind, loans_in("duckdb"))
    weights = in_memory(kind).get("sample_weight", np.ones(N_ROWS))
    predictor = model.model_.predictor
    (support,) = predictor.coverage.sums(model.model_.table(loans()), np.asarray(weights))
    assert model.to_frame()["support"].tolist() == support.tolist()
    assert f"counted on all {N_ROWS:,}" in str(model)
    assert rulewright.load_model(_saved(model, loans_in("duckdb") + ".json")).to_json() == model.to_json()


def _saved(model, path):
    model.save(path)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_check_equals_that_in_memory(kind, loans_in):
    model = fitted(kind, loans_in("duckdb"))
    ours = model.check(**in_engine(kind, loans_in("duckdb")))
    oracle = model.check(**in_memory(kind))
    from_sample = ours.filter(regex="refitted|observed_hazard").columns
    pd.testing.assert_frame_equal(ours.drop(columns=from_sample), oracle.drop(columns=from_sample), rtol=1e-6)
    assert set(ours["status"]) <= {"ok", "too few"}
    assert ours.attrs["psi_verdict"] == "stable"


@pytest.mark.parametrize("kind", ["list", "card", "means"])
def test_a_check_finds_decay_and_needs_no_labels(kind, loans_in):
    model = fitted(kind, loans_in("duckdb"))
    target = KINDS[kind][2]
    file = loans_in("duckdb")
    shuffled = f"SELECT {', '.join(ATTRIBUTES)}, LAG({target}) OVER () AS {target} FROM loans"
    assert "decayed" in set(model.check(connect(file, query=shuffled), target)["status"])
    older = connect(file, query="SELECT debt, age + 20 AS age, job, owner FROM loans")
    assert set(model.check(older)["status"]) - {"ok", "too few"} == {"shifted"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_score_is_exact_for_classes_and_close_for_the_rest(kind, loans_in):
    model = fitted(kind, loans_in("duckdb"))
    arguments = {name: value for name, value in in_memory(kind).items() if name != "amounts"}
    ours = model.score(**{name: in_engine(kind, loans_in("duckdb"))[name] for name in arguments})
    is_exact = model.model_.classes and kind != "card of grades"
    assert ours == pytest.approx(model.score(**arguments), rel=1e-9 if is_exact else 0.2)


def test_what_is_expected_comes_from_the_held_out_rows(loans_in):
    """The counts less those of the searched rows are recounted by hand."""
    from contextlib import ExitStack

    from rulewright_databases.fitting import TrainingSample
    from rulewright_databases.opening import open_database

    with ExitStack() as stack:
        relation = open_database(loans_in("duckdb"), None, None, stack)
        searched = TrainingSample.draw(relation, {"target": "repaid"}).searched.to_pandas()
    model = fitted("card", loans_in("duckdb"))
    table = model.model_.table
    coverage = model.model_.predictor.coverage
    counts = [
        coverage.class_counts(table(rows), (rows["repaid"] == "yes").to_numpy(int), np.ones(len(rows)), 2)
        for rows in (loans(), searched)
    ]
    held_out = counts[0] - counts[1]
    labels = model.model_.predictor.label_indices()
    shares = held_out[np.arange(len(labels)), labels] / held_out.sum(axis=1)
    frame = model.to_frame()
    np.testing.assert_allclose(frame["expected_precision"], shares, atol=0.005)
    assert np.abs(frame["training_precision"] - shares).max() > 0.005


def test_a_list_still_falls_and_predicts_by_its_risks(loans_in):
    model = fitted("list", loans_in("duckdb"))
    frame = model.to_frame()
    assert frame["risk"].is_monotonic_decreasing
    assert (frame["label"] == "no").tolist() == (frame["risk"] > 0.5).tolist()
    means = fitted("means", loans_in("duckdb")).to_frame()
    assert means["label"].is_monotonic_decreasing
    np.testing.assert_allclose(means["label"], means["expected_mean"], atol=0.05, rtol=0)


def test_a_base_rate_weights_the_counts(loans_in):
    source = connect(loans_in("duckdb"), ignore=others("repaid"))
    card = rulewright.ScorecardClassifier(base_rate=0.02, teacher=None).fit(source, "repaid").model_.predictor
    assert sum(band.share * band.observed for band in card.bands) == pytest.approx(0.02)


@pytest.mark.parametrize("database", ["sqlite", "mysql"])
def test_cells_that_an_engine_reads_otherwise_are_refused(database, store):
    """Only the later rows have a comma between thousands."""
    amounts = np.linspace(0, 2000, N_ROWS)
    frame = pd.DataFrame({"amount": [f"{amount:,.2f}" for amount in amounts], "large": amounts > 1500})
    source = connect(store(database, frame, "texts"), "texts", numeric="amount")
    with pytest.raises(
        rulewright.RulewrightError, match=r"reads the cells of `amount > 1500` .* Convert them in a query"
    ):
        rulewright.RuleListClassifier(teacher=None).fit(source, "large")
