"""Fits any learner to a data set, and asks it about another."""

from typing import Any

import attrs
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from rulewright.data import Dataset
from rulewright.data.values import plain_value
from rulewright.errors import DataError
from rulewright.estimator import RuleEstimator
from rulewright.outcomes import Predictions, row_inputs
from rulewright_engine.evaluation.outside import OutsideModel, fit_outside


def learns_rules(model: Any) -> bool:
    return isinstance(model, RuleEstimator)


def learner_kind(model: Any) -> str | None:
    """Classifier or regressor, in scikit-learn's words. None if the learner does not say."""
    try:
        return get_tags(model).estimator_type  # type: ignore[no-any-return]
    except AttributeError:
        return None


def check_kind(model: Any, dataset: Dataset) -> None:
    name, kind = type(model).__name__, learner_kind(model)
    if kind == "regressor" and dataset.classes:
        raise DataError(f"{name} predicts a number, but the target {dataset.target!r} holds classes")
    if kind == "classifier" and not dataset.classes:
        raise DataError(
            f"{name} predicts a class, but the target {dataset.target!r} is a number. Choose a regressor"
        )


def inputs_for(model: Any, dataset: Dataset) -> Any:
    """Rule learners, and all that `fit_dataset` returns, take the table as it is. Others get a DataFrame."""
    return dataset.table if learns_rules(model) or isinstance(model, OutsideModel) else dataset.X


def fit_dataset(model: Any, dataset: Dataset) -> Any:
    """The fitted model; for a learner that is not ours, an `OutsideModel` around it.

    Weights, and inputs that are part of the target, must be taken. The rest go to a learner that takes them.
    """
    check_kind(model, dataset)
    last, prefix = (model[-1], f"{model.steps[-1][0]}__") if isinstance(model, Pipeline) else (model, "")
    essential = {name: values for name, values in dataset.inputs.items() if row_inputs()[name].numeric_target}
    for name, values in {"sample_weight": dataset.weights, **essential}.items():
        if values is not None and not has_fit_parameter(last, name):
            what = name.replace("sample_weight", "row weights")
            raise DataError(f"the data has {what}, which {type(last).__name__} does not take")
    offered = {
        "sample_weight": dataset.weights,
        "groups": dataset.groups,
        "times": dataset.times,
        **dataset.inputs,
    }
    by_row = {
        prefix + name: values
        for name, values in offered.items()
        if values is not None and has_fit_parameter(last, name)
    }
    if learns_rules(model):
        return model.fit(attrs.evolve(dataset.table, reading=dataset.reading), dataset.y, **by_row)
    return fit_outside(model, dataset.table, dataset.y, by_row)


def predict_dataset(fitted: Any, dataset: Dataset) -> Predictions:
    X = inputs_for(fitted, dataset)
    predicted = np.asarray(fitted.predict(X)).reshape(len(dataset))
    classes = getattr(fitted, "classes_", np.unique(predicted)) if dataset.classes else ()
    knows_chances = hasattr(fitted, "predict_proba") and hasattr(fitted, "classes_")
    probabilities = np.asarray(fitted.predict_proba(X), dtype=np.float64) if knows_chances else None
    classes = tuple(map(plain_value, classes))
    return Predictions(
        dataset.y.to_numpy(),
        predicted,
        classes,
        probabilities,
        dataset.weights,
        dataset.inputs,
        dataset.segments,
    )
