"""Fits any learner to a data set, and asks it about another."""

from typing import Any

import attrs
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from rulewright.data import Dataset, Floats, Value
from rulewright.data.values import plain_value
from rulewright.errors import DataError
from rulewright.estimator import RuleEstimator
from rulewright.experiment.outside import OutsideModel, fit_outside


@attrs.frozen(eq=False)
class Predictions:
    """`classes` are the model's, in the order of the columns of `probabilities`; a numeric target has none."""

    labels: Any
    predicted: Any
    classes: tuple[Value, ...]
    probabilities: Floats | None
    weights: Floats | None
    amounts: Floats | None = None
    exposure: Floats | None = None
    events: Any = None
    segments: Any = None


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

    Groups, times and amounts go to a learner that takes them. Weights, exposure and events must be taken.
    """
    check_kind(model, dataset)
    last, prefix = (model[-1], f"{model.steps[-1][0]}__") if isinstance(model, Pipeline) else (model, "")
    offered: dict[str, Any] = {
        "sample_weight": dataset.weights,
        "exposure": dataset.inputs.get("exposure"),
        "events": dataset.inputs.get("events"),
    }
    for name, values in offered.items():
        if values is not None and not has_fit_parameter(last, name):
            what = name.replace("sample_weight", "row weights")
            raise DataError(f"the data has {what}, which {type(last).__name__} does not take")
    offered |= {"groups": dataset.groups, "times": dataset.times, "amounts": dataset.inputs.get("amounts")}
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
    by_row = (
        dataset.inputs.get("amounts"),
        dataset.inputs.get("exposure"),
        dataset.inputs.get("events"),
        dataset.segments,
    )
    return Predictions(dataset.y, predicted, classes, probabilities, dataset.weights, *by_row)
