"""Refuses a metric that cannot be measured, before any fit is made."""

from functools import cache

import numpy as np
from sklearn.metrics import get_scorer_names

from rulewright.data import Dataset
from rulewright.errors import ConfigError, DataError, KeyPath, suggest
from rulewright_studies.held_out import CONCORDANCE, HeldOut, is_for_numbers


def check_metric(metric: str, numeric: bool, keys: KeyPath) -> None:
    if "," in metric:
        raise ConfigError(f"write several metrics as a list: [{metric}].", keys)
    if metric not in (names := [*get_scorer_names(), CONCORDANCE]):
        spelled = {"auc": "roc_auc", "rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error"}
        nearest = spelled.get(metric.lower(), f"neg_{metric}" if f"neg_{metric}" in names else metric)
        raise ConfigError(f"scikit-learn has no scorer {metric!r}. {suggest(nearest, names)}", keys)
    if is_for_numbers(metric) != numeric:
        kinds = ("classes", "a numeric target") if numeric else ("a numeric target", "classes")
        raise ConfigError("{} is a metric for {}, not for {}.".format(metric, *kinds), keys)


def check_metric_on(metric: str, dataset: Dataset, label: str, keys: KeyPath) -> None:
    """Tries the metric on perfect predictions of the data set's classes."""
    count = len(np.unique(dataset.labels)) if dataset.classes else 0
    if count > 1 and (cause := _failure(metric, min(count, 3), dataset.weights is not None)):
        others = [
            name for name in get_scorer_names() if name.startswith(f"{metric}_") and "samples" not in name
        ]
        if count > 2 and not _failure(metric, 2, dataset.weights is not None):
            cause = f"it has {count} classes, not two" + (
                f". Choose from: {', '.join(others)}" if others else ""
            )
        raise ConfigError(f"{metric} cannot be measured on {label}: {cause}.", keys)


@cache
def _failure(metric: str, classes: int, weighted: bool) -> str:
    labels = np.arange(2 * classes) % classes
    weights = np.ones(len(labels)) if weighted else None
    try:
        HeldOut(range(classes), labels, labels, np.eye(classes)[labels], weights=weights).score(metric)
    except DataError as error:
        return str(error)
    return ""
