"""Fits any learner to a data set."""

from typing import Any

from sklearn.utils.validation import has_fit_parameter

from rulewright.data import Dataset
from rulewright.errors import DataError
from rulewright.estimator import RuleClassifier


def inputs_for(model: Any, dataset: Dataset) -> Any:
    """Our learners take the table as it is; others get a DataFrame."""
    return dataset.table if isinstance(model, RuleClassifier) else dataset.X


def fit_dataset(model: Any, dataset: Dataset) -> Any:
    if dataset.weights is None:
        return model.fit(inputs_for(model, dataset), dataset.y)
    if not has_fit_parameter(model, "sample_weight"):
        raise DataError(f"the data has row weights, which {type(model).__name__} does not take")
    return model.fit(inputs_for(model, dataset), dataset.y, sample_weight=dataset.weights)
