import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from rulewright import CoveringClassifier, read_dataset
from rulewright.experiment import Outcome
from rulewright.report import Text
from rulewright_app.experiments.loading import load_experiment
from rulewright_engine.seeds import derive_seed
from support import loans

pytestmark = pytest.mark.usefixtures("in_process")


def test_folds_are_scikit_learns_and_the_users_text_stays_text(cli, tmp_path):
    X, y = loans()
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "e.yaml").write_text(
        r"""
        seed: 5
        datasets: [{use: file, path: loans.csv, label: ../up}]
        learners:
          - {use: covering, random_state: 1, label: '=<script>$\frac$ [/bold]'}
          - {use: random_forest, n_estimators: 5}
        evaluation: {use: cross_validation, folds: 3, repeats: 2}
        """
    )
    result = cli("run", "e.yaml", "--out", "out", "--jobs", 1)
    assert (result.status, "[/bold]" in result.out, "wins" in result.out) == (0, True, True)
    results, data = pd.read_csv(tmp_path / "out/results.csv"), read_dataset(tmp_path / "loans.csv")
    columns = [
        "dataset",
        "learner",
        "repeat",
        "fold",
        "accuracy",
        "rules",
        "conditions",
        "fit_seconds",
        "status",
    ]
    assert list(results)[:9] == columns
    assert results["learner"][0].startswith("'=")
    for repeat in (0, 1):
        folds = StratifiedKFold(3, shuffle=True, random_state=5 + repeat)
        expected = cross_val_score(CoveringClassifier(random_state=1), data.X, data.y, cv=folds)
        assert list(results["accuracy"][3 * repeat : 3 * repeat + 3]) == pytest.approx(expected)
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "datasets: ../up" in json.loads((tmp_path / "out/run.json").read_text())["checksums"]


def test_a_separate_test_file_takes_its_types_from_the_training_file(cli, tmp_path):
    (tmp_path / "train.csv").write_text("code,y\n" + "1.10,a\nNA,b\nx,b\n1.1,b\n" * 5)
    (tmp_path / "test.csv").write_text("y,code\na,1.10\nb,1.1\nb,NA\nc,1.1\n")
    (tmp_path / "e.yaml").write_text(
        "datasets: [{use: file, path: train.csv, test: test.csv}]\nlearners: [covering]\nevaluation: test_set"
    )
    assert "equal a training row. If they are copies" in cli("run", "e.yaml", "--out", "out").out
    assert list(pd.read_csv(tmp_path / "out/results.csv")["accuracy"]) == [0.75]


@pytest.fixture
def study(tmp_path):
    """Runs an experiment in this process. Gives its results, its text and its files."""

    def execute(description, tasks):
        return [Outcome("ok", json.loads(json.dumps(task.function(*task.arguments)))) for task in tasks]

    def run(text, split_copies=False):
        (tmp_path / "e.yaml").write_text(text)
        runner = SimpleNamespace(seed=0, split_copies=split_copies, execute=execute)
        report = load_experiment(tmp_path / "e.yaml").study.run(runner)
        said = " ".join(block.text for block in report.blocks if isinstance(block, Text))
        return report.files["results.csv"], said, report.files

    return run


FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("learner", [GaussianNB(), RidgeClassifier()], ids=["probabilities", "decisions"])
def test_metrics_are_scikit_learns(study, learner):
    metrics = ["accuracy", "f1", "roc_auc", "average_precision", "matthews_corrcoef", "neg_log_loss"]
    text = f"datasets: [breast_cancer]\nlearners: [{type(learner).__module__}:{type(learner).__name__}]\n"
    results, said, _ = study(text + f"metrics: {metrics}\nevaluation: {{folds: 3}}")
    if not hasattr(learner, "predict_proba"):
        assert results[metrics.pop()].isna().all()
        assert "neg_log_loss is not defined where the learner gives no probabilities" in said
    X, benign = load_breast_cancer(return_X_y=True)
    expected = cross_validate(learner, X, 1 - benign, cv=FOLDS, scoring=metrics)
    for metric in metrics:
        assert list(results[metric]) == pytest.approx(expected[f"test_{metric}"]), metric
    assert "is malignant in breast_cancer" in said

    results, _, files = study(text + "metrics: recall\npositive: benign\nevaluation: {folds: 3}")
    assert list(results["recall"]) == pytest.approx(
        cross_val_score(learner, X, benign, cv=FOLDS, scoring=make_scorer(recall_score))
    )
    predictions = files["predictions/breast-cancer.csv"].sort_values("row")
    assert list(predictions["true"] == "benign") == list(benign == 1)


def test_log_loss_stands_where_a_fold_lacks_a_class(study, tmp_path):
    (tmp_path / "d.csv").write_text(
        "x,y\n" + "".join(f"{i / 7},{y}\n" for i, y in enumerate("aaaaaabbbbbbc"))
    )
    results, _, _ = study(
        "datasets: [{use: file, path: d.csv}]\nlearners: [sklearn.dummy:DummyClassifier]\n"
        "metrics: [neg_log_loss]\nevaluation: {folds: 3}"
    )
    assert sorted(results["neg_log_loss"])[1:] == pytest.approx([np.log(4 / 9)] * 2)


def test_each_fit_has_a_seed_of_its_own_unless_the_entry_sets_one(study):
    text = "datasets: [iris]\nevaluation: {folds: 2}\nlearners:\n"
    text += "- {use: sklearn.dummy:DummyClassifier, strategy: uniform"

    def guesses(settings):
        predictions = study(text + settings)[2]["predictions/iris.csv"]
        return predictions.groupby("fold")["predicted"].agg(lambda labels: tuple(labels[:50])).tolist()

    first, second = guesses("}")
    assert (first != second, guesses("}")) == (True, [first, second])
    assert len(set(guesses(", random_state: 1}"))) == 1


def test_a_numeric_target(study):
    results, _, _ = study("datasets: [diabetes_progression]\nlearners: [sklearn.linear_model:Ridge]")
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert "accuracy" not in results
    for metric in ("r2", "neg_mean_absolute_error"):
        expected = cross_val_score(Ridge(), X, y, cv=KFold(10, shuffle=True, random_state=0), scoring=metric)
        assert list(results[metric]) == pytest.approx(expected)


def test_tuning_is_a_grid_search_on_each_folds_training_rows(study):
    grid = {"max_depth": [1, 2, 4], "min_samples_leaf": [1, 9]}
    results, _, _ = study(
        f"datasets: [wine]\nlearners: [{{use: sklearn.tree:DecisionTreeClassifier, random_state: 1, tune: {grid}}}]\n"
        "evaluation: {folds: 3}\ntuning: {folds: 2, metric: f1_macro}"
    )
    X, y = load_wine(return_X_y=True)
    for row, (train, test) in zip(results.itertuples(), FOLDS.split(X, y), strict=True):
        inner = StratifiedKFold(2, shuffle=True, random_state=derive_seed(0, 0, row.fold))
        search = GridSearchCV(DecisionTreeClassifier(random_state=1), grid, scoring="f1_macro", cv=inner)
        tree = search.fit(X[train], y[train]).best_estimator_
        assert row.tuned == ", ".join(f"{key}={value}" for key, value in search.best_params_.items())
        assert (row.accuracy, row.rules) == (pytest.approx(tree.score(X[test], y[test])), tree.get_n_leaves())


def test_groups_times_and_weights_govern_the_folds(study, tmp_path):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(100), 3)
    frame = pd.DataFrame({"x": rng.random(100)[group] + rng.normal(0, 1e-6, 300), "customer": group})
    frame = frame.assign(day=rng.permutation(300), share=rng.random(300) * (group > 0))
    frame.assign(y=rng.choice(["no", "yes"], 100)[group]).to_csv(tmp_path / "d.csv", index=False)
    results, said, files = study(
        """
        datasets:
          - {use: file, path: d.csv, group: customer, weight: share, ignore: day, label: grouped}
          - {use: file, path: d.csv, time: day, ignore: [customer, share], label: timed}
        learners: [sklearn.tree:DecisionTreeClassifier]
        evaluation: {folds: 3}
        """
    )
    grouped, timed = (files[f"predictions/{name}.csv"].join(frame, on="row") for name in ("grouped", "timed"))
    assert (grouped.groupby("customer")["fold"].nunique().max(), len(grouped)) == (1, 297)
    right = (grouped["share"] * (grouped["true"] == grouped["predicted"])).groupby(grouped["fold"]).sum()
    assert list(results["accuracy"][:3]) == pytest.approx(right / grouped.groupby("fold")["share"].sum())
    assert list(timed.groupby("fold")["day"].min()) == [75, 150, 225]
    assert all(words in said for words in ("no group on both sides", "later periods", "by their weights"))


def test_copies_of_coin_flips_score_as_coin_flips(study, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((150, 3)), columns=list("abc")).assign(y=rng.choice(["no", "yes"], 150))
    pd.concat([frame] * 3).to_csv(tmp_path / "d.csv", index=False)
    text = "datasets: [{use: file, path: d.csv}]\nlearners: [sklearn.tree:DecisionTreeClassifier]"
    results, said, _ = study(text)
    assert (results["accuracy"].mean() < 0.62, "one side of each split: d (300 of 450)" in said) == (
        True,
        True,
    )
    results, said, _ = study(text, split_copies=True)
    assert (results["accuracy"].mean() > 0.9, "flatters" in said) == (True, True)
    pd.concat([frame[:18].assign(y=["no", "yes"] * 9)] * 3).to_csv(tmp_path / "d.csv", index=False)
    assert "too few different rows for 10 folds" in study(text)[1]


def test_a_tree_in_a_pipeline_has_a_rule_for_each_leaf(study, tmp_path):
    (tmp_path / "trees.py").write_text(
        "from sklearn import pipeline, tree\n"
        "piped = pipeline.make_pipeline(tree.DecisionTreeClassifier(max_leaf_nodes=3))"
    )
    results, _, _ = study("datasets: [iris]\nlearners: [trees:piped]\nevaluation: {folds: 2}")
    assert results[["rules", "conditions"]].to_numpy().tolist() == [[3, 1 + 2 + 2]] * 2


def test_predictions_too_many_for_a_file_are_named(study, monkeypatch):
    monkeypatch.setattr("rulewright_studies.compare.predictions._MAX_CELLS", 2000)
    _, said, files = study(
        "datasets: [iris, wine]\nlearners: [sklearn.dummy:DummyClassifier]\nevaluation: {folds: 2}"
    )
    assert (list(files), "on wine are too many" in said) == (["results.csv", "predictions/iris.csv"], True)


def test_the_report_says_what_was_encoded(study, tmp_path):
    X, y = loans()
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    results, said, _ = study(
        "datasets: [{use: file, path: loans.csv}]\nlearners: [sklearn.tree:DecisionTreeClassifier]\n"
        "evaluation: {folds: 2}"
    )
    assert results["accuracy"].mean() > 0.8
    assert re.search("could not take loans as given.* one-hot encoded, dates", said)


TRIALS_PLUGIN = """
import numpy as np
from rulewright import hookimpl
from rulewright.outcomes import Evaluation, OutcomeKind, RowInput

class TrialEvaluation(Evaluation):
    figures = segment_figures = None

    def metrics(self):
        rows = self.counted
        return {"neg_miss": -np.mean(abs(rows.labels - rows.predicted) / rows.inputs["n_trials"])}

class Trials(OutcomeKind):
    predictors = ()
    row_inputs = (RowInput(name="n_trials", option="trials", help="How often it was tried."),)
    recount = compare = None

    def evaluate(self, predictions, model, positive):
        return TrialEvaluation(predictions)

@hookimpl
def rulewright_outcomes():
    return {"trials": Trials}
"""
CONSTANT_LEARNER = """
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

class Constant(RegressorMixin, BaseEstimator):
    def __init__(self, value=1):
        self.value = value

    def fit(self, X, y, n_trials=None, exposure=None, events=None):
        return self

    def predict(self, X):
        return np.full(len(X), self.value)
"""


@pytest.fixture
def shots(tmp_path):
    """Gives the start of an experiment whose target is always 2, with the column `shots` in the given role."""
    (tmp_path / "constant.py").write_text(CONSTANT_LEARNER)
    (tmp_path / "d.csv").write_text("x,shots,y\n" + "".join(f"{i / 7},4,2\n" for i in range(12)))
    return "datasets: [{{use: file, path: d.csv, target: y, {}: shots}}]\nevaluation: {{folds: 2}}\n".format


def test_a_plugins_outcome_kind_brings_its_metrics(study, install_plugin, shots):
    install_plugin("trials_plugin", TRIALS_PLUGIN)
    text = shots("trials") + "learners: [{use: constant:Constant, tune: {value: [0, 3, 9]}}]\n"
    results, _, files = study(text)
    assert results[["neg_miss", "tuned"]].to_numpy().tolist() == [[-0.25, "value=3"]] * 2
    assert set(files["predictions/d.csv"]["trials"]) == {4}
    assert "r2 is not defined where" in study(text + "metrics: [neg_miss, r2]")[1]


def test_a_rate_is_scored_for_the_whole_exposure(study, shots):
    results, _, files = study(shots("exposure") + "learners: [constant:Constant]")
    assert list(results["neg_mean_absolute_error"]) == [-2, -2]
    assert files["predictions/d.csv"].iloc[0, 4:].to_dict() == {"true": 2, "predicted": 4}


def test_times_to_an_event_are_scored_by_concordance(study, shots, tmp_path):
    (tmp_path / "d.csv").write_text(
        "x,shots,y\n" + "".join(f"{i / 7},{i % 5 > 0},{i}.5\n" for i in range(12))
    )
    results, _, files = study(shots("event") + "learners: [constant:Constant]")
    assert list(results["concordance"]) == [0.5, 0.5]
    assert files["predictions/d.csv"]["event"].sum() == 9
