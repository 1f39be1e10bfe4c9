import html
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from in_process import undrawn  # noqa: F401
from rulewright import load_model
from rulewright_app.cli import fit
from rulewright_engine.evaluation import validation
from rulewright_engine.evaluation.ranking import gains_curve
from rulewright_engine.reporting.words import conditions_in_words
from support import COMMAND, loans


@pytest.fixture
def cases(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"amount": rng.integers(0, 100, 600), "<b>": rng.choice(["a", "b"], 600)})
    frame["price"] = (frame["amount"] * 3 + rng.normal(100, 5, 600)).round(2)
    frame["BAD"] = (rng.random(600) < np.where(frame["amount"] > 80, 0.8, 0.03)).astype(int)
    frame.to_csv(tmp_path / "cases.csv", index=False)
    return frame


def words(path):
    return html.unescape(
        re.sub(r"<style.*</style>|<[^>]+>", " ", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    )


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("learner", ["rule_list", "rule_set", "scorecard", "random_rules", "random_forest"])
def test_the_report_answers_a_managers_questions(cli, cases, tmp_path, learner):
    result = cli(
        "fit", "cases.csv", "--ignore", "price", "--learner", learner, "--folds", 2, "--report", "r.html"
    )
    assert result.status == 0, result.err
    assert all(
        word in result.out for word in ("Balanced accuracy", "AUC", "average precision", '"1": recall')
    )
    page = words(tmp_path / "r.html")
    for phrase in (
        "whether BAD is \u201c1\u201d",
        "With no rules at all",
        "Of every 1,000 cases",
        "What each workload catches",
        "stated chances come true",
        learner,
    ):
        assert phrase in page
    assert ("amount is above" in page) == (not learner.startswith("random"))


def test_a_numeric_target_gets_the_regressor(cli, cases, tmp_path):
    result = cli(
        "fit", "cases.csv", "--target", "price", "--folds", 2, "--out", "m.json", "--report", "r.html"
    )
    assert "is a number, so the learner is scorecard_regressor" in result.out and "R² 0.9" in result.out
    assert load_model(tmp_path / "m.json").score(cases, cases["price"]) > 0.9
    assert "this model's estimates are off by" in words(tmp_path / "r.html")


def test_kept_rules_and_the_positive_class_reach_the_learner(cli, cases, tmp_path):
    (tmp_path / "keep.txt").write_text("IF amount < 5 THEN BAD = 0")
    options = ["--learner", "rule_set", "--set", "min_precision=0.95", "--folds", 0]
    result = cli(
        "fit", "cases.csv", "--ignore", "price", "--positive", 0, "--keep-rules", "keep.txt", *options
    )
    assert re.search(r'IF amount < 5 THEN BAD = "0" .*pinned', result.out)
    assert "is not a class" in cli("fit", "cases.csv", "--positive", 2).err
    assert (
        "does not take --keep-rules"
        in cli("fit", "cases.csv", "--learner", "ripper", "--keep-rules", "keep.txt").err
    )


@pytest.mark.parametrize(
    ("limit", "started", "said"),
    [(550, 5, "569"), (250, 3, "allowed 2 of the 5 tests"), (50, 1, "no time to cross-validate")],
)
def test_the_folds_share_the_time_limit(cli, monkeypatch, limit, started, said):
    limits, real = [], validation.fit_dataset

    def slow_fit(learner, dataset):
        limits.append(learner.time_limit)
        return real(learner, dataset)

    for module in (fit, validation):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 100 * len(limits)))
    monkeypatch.setattr(validation, "fit_dataset", slow_fit)
    printed = cli("fit", "breast_cancer", "--learner", "ripper", "--time-limit", limit, "--jobs", 1).out
    assert said in printed and ("Accuracy" in printed) == (started > 1)
    assert limits == [limit - 100 * fold for fold in range(started)]


def test_a_price_is_refused_as_classes_whatever_the_learner(cli, tmp_path):
    pd.DataFrame({"size": 1, "price": np.arange(1001)}).to_csv(tmp_path / "sales.csv", index=False)
    result = cli("fit", "sales.csv", "--learner", "random_forest")
    assert (
        result.status == 2 and "1,001 classes" in result.err and "--learner scorecard_regressor" in result.err
    )


def test_a_bundled_set_serves_every_command(cli):
    cli("fit", "wine", "--learner", "ripper", "--folds", 0, "--out", "m.json")
    assert "Give the model first" in cli("score", "rules.csv", "m.json").err
    assert "on 178 labelled rows" in cli("predict", "m.json", "wine", "--keep", "hue").err
    assert (
        "Accuracy" in cli("score", "m.json", "wine").out and "178 rows" in cli("check", "m.json", "wine").out
    )


def test_fit_says_what_was_tested_and_how_to_flag_a_rare_class(cli, cases, tmp_path):
    cases.assign(day=range(600), n=2, BAD=np.arange(600) % 50 == 0).to_csv(tmp_path / "rare.csv", index=False)
    options = ["--folds", 2, "--weight", "n"]
    printed = cli("fit", "rare.csv", "--time", "day", *options).out
    assert re.search(r"The 600 rows count by the column 'n', 1,200 in all. The tests held \d\d%", printed)
    assert "predicted to be True" in printed and "class_weight=balanced" in printed
    printed = cli("fit", "rare.csv", "--set", "class_weight=balanced", *options).out
    assert "The tests held" not in printed and "predict --proba" not in printed


def test_the_meaning_of_weights_can_be_set_for_the_model_and_its_folds(cli, tmp_path):
    doses = np.arange(12)
    pd.DataFrame({"dose": doses, "n": 100 + doses, "team": doses % 3 == 0}).to_csv(
        tmp_path / "t.csv", index=False
    )
    command = ["fit", tmp_path / "t.csv", "--weight", "n", "--folds", "2", "--jobs", "1"]
    assert "set repeats=counts" in " ".join(cli(*command).out.replace("#", "").split())
    assert "Accuracy 100.0% by 2-fold" in cli(*command, "--set", "repeats=counts").out


def test_copies_do_not_flatter_the_cross_validation(cli, tmp_path):
    rng = np.random.default_rng(0)
    flips = pd.DataFrame(rng.random((150, 4)).round(4)).add_prefix("x").assign(y=rng.choice(["h", "t"], 150))
    pd.concat([flips] * 3).to_csv(tmp_path / "flips.csv", index=False)
    printed = cli("fit", "flips.csv", "--learner", "covering").out
    assert float(re.search(r"Accuracy ([\d.]+)%", printed)[1]) < 62 and "copies" in printed


def test_the_report_is_written_though_nobody_reads_the_output(cases, tmp_path):
    command = [*COMMAND, "fit", "cases.csv", "--learner", "ripper", "--folds", "0", "--report", "r.html"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0 and "will look worse" in words(tmp_path / "r.html")


@pytest.mark.parametrize("model", ["rule_list.v1.json", "rule_list.v1.txt"])
def test_predicting_loads_neither_scikit_learn_nor_numba(root, tmp_path, model):
    loans(20)[0].to_csv(tmp_path / "new.csv", index=False)
    command = [
        sys.executable,
        "-X",
        "importtime",
        *COMMAND[1:],
        "predict",
        root / "tests/samples" / model,
        "new.csv",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert len(result.stdout.splitlines()) == 21
    assert "pandas" in result.stderr and not re.search(
        r"\| +(sklearn|numba|scipy)$", result.stderr, re.MULTILINE
    )


@pytest.mark.parametrize(
    ("printed", "worded"),
    [
        ("a in {p, q}", "a is \u201cp\u201d or \u201cq\u201d"),
        ("a not in {p, q}", "a is neither \u201cp\u201d nor \u201cq\u201d"),
        ("a != p AND b is missing", "a is not \u201cp\u201d; and b is missing"),
        ("(a <= 20000 or missing)", "a is at most 20,000, or missing"),
        ("(a <= 5 or missing) AND a > 2", "a is at most 5 and above 2"),
        ("a > 2024-01-31", "a is after 2024-01-31"),
    ],
)
def test_conditions_in_plain_words(tmp_path, printed, worded):
    (tmp_path / "rules.txt").write_text(f"IF {printed} THEN y = 1\nELSE y = 0")
    assert conditions_in_words(load_model(tmp_path / "rules.txt").rules_[0].conditions) == worded


def test_tied_scores_gain_together():
    rows, gained = gains_curve(np.array([0.9, 0.5, 0.5, 0.1]), np.array([1.0, 0, 1, 0]), np.ones(4))
    assert (rows.tolist(), gained.tolist()) == ([0, 0.25, 0.75, 1], [0, 0.5, 1, 1])


def test_the_output_does_not_depend_on_the_number_of_jobs(cli):
    alone, shared = (cli("fit", "iris", "--learner", "scorecard", "--folds", 2, "--jobs", n) for n in (1, 2))
    assert alone.out == shared.out and "Accuracy" in alone.out
