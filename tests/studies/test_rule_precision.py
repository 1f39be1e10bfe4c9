import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rulewright import CoveringClassifier
from rulewright.components import build, build_all
from rulewright.experiment import Entry
from rulewright.search import DEFAULT_REFINERS
from rulewright.sources import DataUnavailable
from rulewright_studies.rule_precision import figures, fitting, tables
from rulewright_studies.rule_precision.records import Recorder
from rulewright_studies.splitters import RepeatedFolds
from support import loans

pytestmark = pytest.mark.usefixtures("in_process")


def test_the_small_variant_regenerates_every_part(cli, root, tmp_path):
    assert cli("run", root / "experiments/rule-precision-small.yaml", "--out", "out").status == 0
    page = (tmp_path / "out/report.html").read_text()
    for part in [
        *(f"Table {n}" for n in (2, 3, 4, 5)),
        *(f"Figure {n}" for n in (4, 5, 6, 7)),
        "Isometrics",
        "[0.446]",
    ]:
        assert part in page

    records = pd.read_csv(tmp_path / "out/rules.csv")
    assert (records["test_p"] + records["test_n"] == 0).any()
    for _, theory in records.groupby(["dataset", "heuristic", "repeat", "fold", "class"]):
        finals = theory[theory["final"] == 1]
        assert (finals["p"] > finals["n"]).all()
        assert list(finals["P"][1:]) == list((finals["P"] - finals["p"])[:-1])
        assert list(theory["length"]) == [
            length for last in finals["length"] for length in range(1, last + 1)
        ]
    for name in ("m_estimate", "generalized_m", "neural_net"):
        assert (
            CoveringClassifier(str(tmp_path / f"out/heuristics/{name}.json")).fit(*loans()).score(*loans())
            > 0.9
        )


def test_records_count_the_test_rows_that_earlier_rules_left():
    splits, rules = RepeatedFolds(folds=2), []

    def searcher(*arguments):
        rules.append(build("searcher", "best_rule")(*arguments))
        return rules[-1]

    data, heuristic = (
        Entry("", build("dataset", "breast_cancer"), {}, ()),
        Entry("", build("heuristic", "laplace"), {}, ()),
    )
    (_, records), _ = Recorder(searcher, build_all("refiner", DEFAULT_REFINERS), splits).record_split(
        data, heuristic.component, 0, 0, 0, False
    )
    test = splits.split(data, 0, 0, 0, False).test
    left, expected = np.ones(len(test), dtype=bool), []
    for rule in rules[: records[-1][0] + 1]:
        covered = left.copy()
        for condition in rule.conditions:
            covered &= condition.covers(test.table)
            expected.append((np.sum(covered & (test.labels == 0)), np.sum(covered & (test.labels != 0))))
        left &= ~covered
    assert [record[7:9] for record in records] == expected


@pytest.fixture(scope="module")
def records():
    """Records whose test precision is exactly the m-estimate with m = 3."""
    rng = np.random.default_rng(0)
    p, n, P = rng.integers(1, 15, 400), rng.integers(0, 15, 400), rng.choice([20, 50, 80], 400)
    truth = (p + 3 * P / 100) / (p + n + 3)
    columns = {"p": p, "n": n, "P": P, "N": 100 - P, "length": 2, "examples": 100}
    return pd.DataFrame(columns | {"test_precision": truth, "final_precision": 1 - truth})


def test_the_fit_recovers_m(records):
    fitted = fitting.fit_heuristic("m_estimate", records, seed=0)
    assert (fitted["stored"]["m"], fitted["rss"]) == pytest.approx((3, 0), abs=1e-3)


def test_the_generalized_fit_recovers_m_and_c(records):
    truth = (records["p"] + 4 * 0.3) / (records["p"] + records["n"] + 4)
    stored = fitting.fit_heuristic("generalized_m", records.assign(test_precision=truth), seed=0)["stored"]
    assert (stored["m"], stored["c"]) == pytest.approx((4, 0.3), abs=1e-3)


def test_tables_2_and_3_by_hand():
    kept = pd.DataFrame({"p": [1, 1, 2, 1], "n": [0, 0, 0, 1], "test_precision": [0.2, 0.6, 0.9, 0.1]})
    kept = kept.assign(dataset="mine", heuristic="mine")
    means, counts = (grid.frame.set_index("p \\ n") for grid in tables.table_2(kept))
    assert (means.loc[1, 0], counts.loc[1, 0].split()[0]) == ("0.400 [0.446]", "2")
    assert [grid.frame["mine"][0] for grid in tables.table_3(kept)] == ["0.400", "2"]


def test_table_5_has_the_confidence_that_the_column_is_better():
    old, new = [0.7, 0.8, 0.6, 0.9], [0.8, 0.85, 0.7, 0.88]
    results = pd.DataFrame(
        {"dataset": [*"abcd"] * 2, "learner": np.repeat(["old", "new"], 4), "accuracy": old + new}
    )
    _, grid = tables.table_5(results, {"meta sets": [*"abcd"]}, ["old"], ["new"])
    confidence = 1 - stats.ttest_rel(new, old, alternative="greater").pvalue
    assert grid.frame["new"][0] == f"{confidence:.3f} (1/3)"


def test_networks_gain_from_the_prior_and_look_ahead(records):
    fits = {
        name: fitting.FittedHeuristic(**fitting.fit_heuristic(name, records, 0))
        for name in ("counts_net", "context_net", "lookahead_net")
    }
    assert fits["context_net"].rss < fits["counts_net"].rss / 3
    ahead = fitting.predict_precision(fits["lookahead_net"].heuristic(), records)
    assert np.abs(ahead - records["final_precision"]).mean() < 0.03


def test_power_law():
    x = np.arange(1.0, 40)
    assert figures.fit_power_law(x, 0.9 - 0.5 * (x + 2) ** -0.7, np.ones(39))[0] == pytest.approx(
        [0.9, -0.5, -0.7, 2], abs=1e-3
    )


def test_missing_sets_are_named_at_the_start_and_in_the_report(cli, tmp_path, monkeypatch, undrawn):
    def offline(*_):
        raise DataUnavailable("no network")

    monkeypatch.setattr("rulewright_datasets.uci._download", offline)
    monkeypatch.delenv("RULEWRIGHT_DATA", raising=False)
    (tmp_path / "e.yaml").write_text(
        "study: rule_precision\ndatasets: [iris, {use: uci, name: monk1}]\nheuristics: [wra]\n"
        "fits: []\nbaselines: []\nrepeats: 1\nfolds: 2"
    )
    result = cli("run", "e.yaml", "--out", "out", "--data-dir", tmp_path, "--jobs", 1)
    assert (result.status, "cannot be had: monk1" in result.err) == (0, True)
    page = (tmp_path / "out/report.html").read_text()
    assert "could not be had: monk1" in page
    assert "Ran on 1 meta sets: iris" in page
