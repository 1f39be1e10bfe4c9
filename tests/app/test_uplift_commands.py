"""An experiment on the command line: from its file to a model, a report, a later check and a comparison."""

from pathlib import Path

import pandas as pd
import pytest

from experiments_with_effects import experiment, schools
from in_process import in_process, undrawn
from rulewright import load_model

__all__ = ["in_process", "undrawn"]

FIT = ["fit", "test.csv", "--treatment", "arm", "--treated", "offer"]


@pytest.fixture
def rows(tmp_path):
    X, y, _ = experiment(3000)
    X.loc[::5, "arm"] = "letter"
    frame = X.assign(bought=y)
    frame.to_csv(tmp_path / "test.csv", index=False)
    return frame


def words(text):
    return " ".join(text.replace("#", "").split())


def test_fit_gives_segments_a_held_out_qini_and_a_report(cli, rows):
    result = cli(*FIT, "--folds", 2, "--set", "cost=0.1", "--out", "m.json", "--report", "r.html")
    assert result.status == 0, result.err
    assert "by 2-fold cross-validation, against 0 for a random order" in result.out
    assert "Each of the 2,400 rows counts once" in result.out
    page = Path("r.html").read_text(encoding="utf-8")
    assert (
        page.index("The effects, with their 90% intervals")
        < page.index("did not see</h")
        < page.index("The Qini curve")
    )
    assert "effect on bought in test</title>" in page and "Predicting" not in page
    Path("rules.txt").write_text(result.out, encoding="utf-8")
    assert load_model("rules.txt").predict(rows).tolist() == load_model("m.json").predict(rows).tolist()
    assert "The Qini curve" in str(load_model("m.json").report(X=rows))


def test_a_later_experiment_is_scored_and_checked_whatever_it_calls_its_arms(cli, rows):
    Path("rules.txt").write_text(cli(*FIT, "--folds", 0, "--out", "m.json").out, encoding="utf-8")
    X, y, _ = experiment(3000, 1)
    later = X.assign(bought=y)
    later.to_csv("later.csv", index=False)
    recounted = load_model("m.json").recount(X, y)
    for model in ("m.json", "rules.txt"):
        assert cli("score", model, "later.csv", "--by", "region", "--out", "new.json").status == 0
        assert load_model("new.json").rules_ == recounted.rules_
    later.assign(version=later.pop("arm").map({"offer": "B", "control": "A"})).to_csv(
        "later.csv", index=False
    )
    assert "lacks the model's treatment, 'arm'" in cli("check", "m.json", "later.csv").err
    renamed = ["later.csv", "--treatment", "version"]
    assert "no row is in the treated arm, 'offer'" in cli("check", "m.json", *renamed).err
    assert cli("check", "m.json", *renamed, "--treated", "B", "--control", "A").status == 0
    reversed_arms = cli("check", "m.json", *renamed, "--treated", "A", "--control", "B")
    assert reversed_arms.status == 1 and "effect fell" in reversed_arms.out


def test_predict_gives_every_row_an_effect_whatever_its_arm(cli, rows):
    cli(*FIT, "--folds", 0, "--out", "m.json")
    rows.loc[3, ["arm", "bought"]] = None, "perhaps"
    rows.to_csv("new.csv", index=False)
    assert cli("predict", "m.json", "new.csv", "--out", "effects.csv").status == 0
    assert pd.read_csv("effects.csv")["prediction"].tolist() == load_model("m.json").predict(rows).tolist()
    assert "line 5, column 'bought': the labels 'perhaps' match none" in cli("score", "m.json", "new.csv").err


def test_the_groups_of_a_file_widen_the_interval(cli):
    X, y = schools(0)
    X.assign(grade=y).to_csv("schools.csv", index=False)
    printed = words(cli("fit", "schools.csv", "--treatment", "arm", "--group", "school", "--folds", 2).out)
    assert "The rows came in groups" in printed and "no difference between segments" in printed
    assert "independent ones" not in printed


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ({}, ["--treatment", "arm"], "column 'arm': the treatment has 3 arms"),
        ({"arm": None}, FIT[2:], "line 9, column 'arm': the treatment is missing"),
        ({"chance": 1}, [*FIT[2:], "--propensity", "chance"], "It is 1 in line 9"),
        ({}, ["--control", "letter"], "the arms are named, but not their column"),
        ({}, ["--learner", "uplift_list"], "needs each row's arm"),
        ({}, [*FIT[2:], "--learner", "rule_list"], "which RuleListClassifier does not take"),
    ],
)
def test_bad_input_is_named_with_its_place(cli, rows, cells, options, message):
    rows.insert(0, "chance", 0.5)
    for column, value in cells.items():
        rows.loc[7, column] = value
    rows.to_csv("test.csv", index=False)
    result = cli("fit", "test.csv", *options)
    assert result.status == 2 and "test.csv" in result.err and message in result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ELSE EFFECT(y) = 1", "a line like `EXPERIMENT treated"),
        ("EXPERIMENT treated = a, control = b, price = 1\nELSE EFFECT(y) = 1", "line 1: EXPERIMENT takes"),
        ("EXPERIMENT treated = a, control = b\nELSE EFFECT(y) = 1 points", "line 2: here a rule ends like"),
        (
            "EXPERIMENT treated = a, control = b, positive_class = 1\nELSE EFFECT(y) = 1",
            "both the positive_class",
        ),
    ],
)
def test_a_wrong_edit_of_the_print_is_refused(cli, text, message):
    Path("rules.txt").write_text(text)
    assert message in cli("show", "rules.txt").err


@pytest.mark.usefixtures("in_process", "undrawn")
def test_an_experiment_file_compares_lists_by_their_qini(cli, rows):
    Path("compare.yaml").write_text(
        "study: compare\n"
        "datasets: [{use: file, path: test.csv, treatment: arm, treated: offer}]\n"
        "learners: [uplift_list, {use: uplift_list, pinned: noise > 50, max_rules: 1}]\n"
        "evaluation: {use: cross_validation, folds: 3}\n"
    )
    result = cli("run", "compare.yaml")
    assert result.status == 0, result.err
    learned, pinned = pd.read_csv("results/compare/results.csv").groupby("learner", sort=False)["qini"].mean()
    assert learned > 0.02 > pinned


def test_too_few_groups_for_the_refits_leave_the_model_untested(cli):
    X, y = schools(0, n_schools=4)
    X.drop(columns="size").assign(grade=y).to_csv("schools.csv", index=False)
    result = cli("fit", "schools.csv", "--treatment", "arm", "--group", "school", "--report", "r.html")
    assert result.status == 0, result.err
    for text in (words(result.out), Path("r.html").read_text(encoding="utf-8")):
        assert "a refit on a part of the rows failed: Each arm needs at least two groups" in text


TWO_MODELS = """
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

class TwoModels(RegressorMixin, BaseEstimator):
    def fit(self, X, y, treatment):
        self.models_ = [Ridge().fit(X[arm], y[arm]) for arm in (treatment, ~treatment)]
        return self

    def predict(self, X):
        return self.models_[0].predict(X) - self.models_[1].predict(X)
"""


@pytest.mark.usefixtures("in_process", "undrawn")
@pytest.mark.parametrize("outcomes", [("no", "yes"), (0, 1), (0.5, 1.5)])
def test_an_outside_learner_of_effects_is_measured(cli, rows, outcomes):
    rows["bought"] = rows["bought"].map(dict(zip(("no", "yes"), outcomes, strict=True)))
    rows.to_csv("test.csv", index=False)
    Path("effects.py").write_text(TWO_MODELS)
    result = cli(*FIT, "--learner", "effects:TwoModels", "--jobs", 1, "--by", "noise", "--report", "r.html")
    assert result.status == 0, result.err
    assert "Qini coefficient 0.0" in result.out and "Observed effect" in result.out
    assert "The Qini curve" in Path("r.html").read_text(encoding="utf-8")
    Path("compare.yaml").write_text(
        "study: compare\n"
        "datasets: [{use: file, path: test.csv, treatment: arm, treated: offer}]\n"
        "learners: ['effects:TwoModels']\n"
        "evaluation: {use: cross_validation, folds: 2}\n"
    )
    assert cli("run", "compare.yaml").status == 0
    assert pd.read_csv("results/compare/results.csv")["qini"].mean() > 0.01
