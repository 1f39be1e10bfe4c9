import numpy as np
import pytest
from sklearn import metrics

from rulewright.errors import DataError
from rulewright.outcomes import Predictions
from rulewright_engine.evaluation.validation import Validation
from rulewright_outcomes.classes.measures import ClassMeasures
from rulewright_outcomes.numbers.evaluation import NumberEvaluation


def measure(labels, predicted, classes, positive=None, **by_row):
    predictions = Predictions(np.array(labels, dtype=object), np.array(predicted), tuple(classes), **by_row)
    return (ClassMeasures if classes else NumberEvaluation)(predictions, positive=positive)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_figures_are_scikit_learns(classes, weighted):
    rng = np.random.default_rng(classes)
    probabilities = rng.dirichlet(np.arange(classes, 0, -1), 300)
    labels = np.array([rng.choice(classes, p=row) for row in probabilities])
    predicted, weights = probabilities.argmax(axis=1), rng.integers(0, 4, 300) / 2 if weighted else None
    scores = measure(
        labels.astype(str), predicted, range(classes), probabilities=probabilities, weights=weights
    )
    by = {"sample_weight": weights}
    precision, recall, _, support = metrics.precision_recall_fscore_support(labels, predicted, **by)
    ranks = probabilities[:, 1] if classes == 2 else probabilities
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(labels, predicted, **by))
    assert scores.majority == pytest.approx(support.max() / support.sum())
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(labels, predicted, **by))
    assert [own.recall for own in scores.by_class] == pytest.approx(recall)
    assert [own.precision for own in scores.by_class] == pytest.approx(precision)
    assert scores.ranking.auc == pytest.approx(metrics.roc_auc_score(labels, ranks, multi_class="ovr", **by))
    assert scores.ranking.average_precision == pytest.approx(
        metrics.average_precision_score(labels, ranks, **by)
    )
    text = Validation(scores, "").lines()[-1]
    assert ("counts once" in text, "row weights" in text) == (not weighted, weighted)


def test_missing_and_unknown_labels_are_told():
    scores = measure(["no", "yes.", None, "no"], ["no"] * 4, ["no", "yes"], weights=np.array([1, 2, 5, 1.0]))
    assert Validation(scores, "A model", " on new rows").lines("count") == [
        "A model:",
        "  Accuracy 50.0% on new rows; majority baseline 50.0%.",
        "  Balanced accuracy 50.0%.",
        "  no: recall 100.0%, precision 50.0%",
        "  yes: in no row, never predicted",
        "  50.0% of the rows have a label that is no class of the model: 'yes.'.",
        "The 3 rows count by the column 'count', 4 in all. 1 more have no true value.",
    ]
    with pytest.raises(DataError, match="no row has"):
        measure([None], ["no"], ["no"]).figures()


def test_the_rare_class_is_ranked_unless_another_is_named():
    risk = np.array([0.9, 0.8, 0.7, 0.1])
    case = ["ok", "fraud", "ok", "ok"], ["ok"] * 4, ["fraud", "ok"]
    scores = measure(*case, probabilities=np.c_[risk, 1 - risk])
    assert (scores.focus_label, scores.ranking.average_precision) == ("fraud", 0.5)
    assert measure(*case, probabilities=np.c_[risk, 1 - risk], positive="ok").ranking.average_precision > 0.9


def test_a_numeric_target():
    scores = measure([1, 3, None, 8], [2, 3, 0, 5], ())
    assert (scores.r2, scores.rmse(scores.estimates) ** 2, scores.mae(scores.estimates)) == pytest.approx(
        (1 - 10 / 26, 10 / 3, 4 / 3)
    )
    assert scores.figures()[0] == "R² 0.615; RMSE 1.826, against 2.944 for the mean; MAE 1.333."
