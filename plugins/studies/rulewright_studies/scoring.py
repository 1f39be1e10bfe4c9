"""Scores held-out predictions by a metric's name, and refuses a metric that cannot be measured.

The metrics are scikit-learn's scorers, unless the data's outcome kind has its own: see `Evaluation.metrics`.
"""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import attrs
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from rulewright.data import Dataset, Value
from rulewright.data.values import match_values
from rulewright.errors import ConfigError, DataError, KeyPath, suggest
from rulewright.outcomes import Predictions, outcome_for_data
from rulewright_studies.held_out import encode_classes

_ABBREVIATIONS = {"auc": "roc_auc", "rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error"}

_get_scorer = cache(get_scorer)


def score(
    predictions: Predictions, metric: str, positive: Sequence[Value] = (), dataset: Dataset | None = None
) -> float:
    """Score predictions by one metric.

    Parameters
    ----------
    predictions : Predictions
        What `predict_held_out` gave.
    metric : str
        The name of the metric.
    positive : sequence, optional
        Labels, one of which may be the positive one of two classes.
    dataset : Dataset, optional
        The data, whose outcome kind is asked for its metrics. Without it, there are only scikit-learn's.

    Returns
    -------
    float
        The score. Higher is better.

    Raises
    ------
    DataError
        If the metric is not defined for these predictions.
    """
    if dataset is not None and (figures := outcome_metrics(dataset, predictions)):
        if metric not in figures:
            raise DataError(f"the kind of outcome is measured only by {', '.join(figures)}")
        return figures[metric]
    if len(predictions.classes) == 2 and positive_index(predictions.classes, positive) == 0:
        predictions = predictions.with_classes(predictions.classes[::-1])
        if predictions.decisions is not None:
            predictions = attrs.evolve(predictions, decisions=-predictions.decisions)
    encoded = encode_classes(predictions)
    try:
        return _apply_scorer(metric, encoded)
    except DataError:
        absent = np.setdiff1d(np.arange(len(encoded.classes)), encoded.labels)
        if not len(absent) or encoded.probabilities is None:
            raise
    # Log loss and its like want to see each class. A row without weight changes nothing else.
    weightless = _perfect_predictions(absent, len(encoded.classes), np.zeros(len(absent)))
    return _apply_scorer(
        metric, Predictions.pool([attrs.evolve(encoded, weights=encoded.case_weights), weightless])
    )


def outcome_metrics(dataset: Dataset, predictions: Predictions | None = None) -> dict[str, float]:
    """Give the figures that the data's outcome kind has, if any. Without `predictions`, only the names are of use."""
    truth = dataset.y.to_numpy()
    predictions = predictions or Predictions(truth, truth, dataset.classes, inputs=dataset.inputs)
    return outcome_for_data(dataset).evaluate(predictions, None, None).metrics()


def positive_index(classes: Sequence[Value], positive: Sequence[Value]) -> int:
    """Find the one of two classes that is among `positive`, or else the last in sorted order, as scikit-learn does."""
    for index in match_values(positive, classes):
        if index is not None:
            return index
    return classes.index(max(classes, key=lambda label: (isinstance(label, str), label)))


def check_scorer(metric: str, numeric: bool, datasets: Mapping[str, Dataset], keys: KeyPath) -> None:
    """Raise a `ConfigError` at `keys` unless scikit-learn has this scorer, and it suits the target of the data sets."""
    if "," in metric:
        raise ConfigError(f"write several metrics as a list: [{metric}].", keys)
    names = get_scorer_names()
    if metric not in names:
        meant = f"neg_{metric}" if f"neg_{metric}" in names else _ABBREVIATIONS.get(metric.lower(), metric)
        problem = f"scikit-learn has no scorer {metric!r}, nor has the data's kind of outcome."
        raise ConfigError(f"{problem} {suggest(meant, names)}", keys)
    if _is_for_numbers(metric) != numeric:
        mismatch = "classes, not for a numeric target" if numeric else "a numeric target, not for classes"
        raise ConfigError(f"{metric} is a metric for {mismatch}.", keys)
    for label, dataset in datasets.items():
        n_classes = len(np.unique(dataset.labels)) if dataset.classes else 0
        is_weighted = dataset.weights is not None
        if n_classes > 1 and (cause := _try_on_classes(metric, min(n_classes, 3), is_weighted)):
            if not _try_on_classes(metric, 2, is_weighted):
                cause = f"it has {n_classes} classes, not two"
                if averaged := [
                    name for name in names if name.startswith(f"{metric}_") and "samples" not in name
                ]:
                    cause += f". Choose from: {', '.join(averaged)}"
            raise ConfigError(f"{metric} cannot be measured on {label}: {cause}.", keys)


def _is_for_numbers(metric: str) -> bool:
    """Try a scorer on a few fractions."""
    numbers = np.array([0.5, 1.25, 2.5])
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):  # clustering metrics only warn
            _get_scorer(metric)(_Replay(Predictions(numbers, numbers)), numbers, numbers)
    except (ValueError, AttributeError, UserWarning):
        return False
    return True


@cache
def _try_on_classes(metric: str, n_classes: int, is_weighted: bool) -> str:
    """Try a scorer on perfect predictions of so many classes. Gives the cause of its failure, or no text."""
    labels = np.arange(2 * n_classes) % n_classes
    try:
        _apply_scorer(
            metric, _perfect_predictions(labels, n_classes, np.ones(len(labels)) if is_weighted else None)
        )
    except DataError as error:
        return str(error)
    return ""


def _perfect_predictions(labels: Any, n_classes: int, weights: Any) -> Predictions:
    return Predictions(labels, labels, tuple(range(n_classes)), np.eye(n_classes)[labels], weights)


def _apply_scorer(metric: str, encoded: Predictions) -> float:
    """Call scikit-learn's scorer on predictions whose classes are given by index."""
    replay = _ClassifierReplay(encoded) if encoded.classes else _Replay(encoded)
    weighting = {} if encoded.weights is None else {"sample_weight": encoded.weights}
    try:
        with warnings.catch_warnings(action="ignore"):  # of a class that is never predicted
            figure = float(_get_scorer(metric)(replay, encoded.labels, encoded.labels, **weighting))
    except AttributeError as error:
        raise DataError("the learner gives no probabilities") from error
    except (ValueError, TypeError) as error:
        raise DataError(str(error).partition("\n")[0].rstrip(".")) from error
    if not np.isfinite(figure):
        raise DataError("a test fold lacks a class" if encoded.classes else "a test fold has too few rows")
    return figure


class _Replay(BaseEstimator):  # type: ignore[misc]
    """Stands in for the fitted learner that a scorer wants to ask, and answers with the kept predictions."""

    def __init__(self, kept: Predictions) -> None:
        self.kept = kept
        self.classes_ = np.arange(len(kept.classes))

    def predict(self, X: Any) -> Any:
        """Give the kept predictions, whatever `X` is."""
        return self.kept.estimates


class _ClassifierReplay(ClassifierMixin, _Replay):  # type: ignore[misc]
    """Stands in for a classifier, and has only those of its methods whose answers were kept."""

    @available_if(lambda self: self.kept.probabilities is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Give the kept probabilities."""
        return self.kept.probabilities

    @available_if(lambda self: self.kept.decisions is not None)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """Give the kept decision scores."""
        return self.kept.decisions
