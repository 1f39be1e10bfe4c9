"""Fits any learner to a data set, and collects its predictions for another.

`rulewright fit` and the experiments both fit and test their folds with `fit_dataset` and `predict_dataset`.
"""

from collections.abc import Collection
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from rulewright.data import Dataset
from rulewright.data.targets import read_flags
from rulewright.data.values import plain_value
from rulewright.errors import DataError
from rulewright.estimator import RuleEstimator
from rulewright.outcomes import Observed, Predictions, outcome_of, row_inputs
from rulewright_engine.evaluation.outside import fit_outside
from rulewright_engine.rows.arms import has_arms, implied_target_type


def learns_rules(learner: Any) -> bool:
    """Tell whether a learner is one of rulewright's, and not an outside one."""
    return isinstance(learner, RuleEstimator)


def can_learn_from_sample(learner: Any) -> bool:
    """Tell whether a learner can search a sample of a large table, and take its evidence from the engine."""
    return hasattr(learner, "with_counted_evidence")


def learner_kind(learner: Any) -> Any:
    """Give "classifier" or "regressor", as scikit-learn's tags say, or None if the learner has none."""
    try:
        return get_tags(learner).estimator_type
    except AttributeError:
        return None


def target_type_for(learner: Any, options: Collection[str]) -> str | None:
    """Say how to read the target for a learner, or else for these options of `read_dataset`, if they settle that."""
    inputs = [
        row_input
        for name, row_input in row_inputs().items()
        if (row_input.option in options if learner is None else has_fit_parameter(learner, name))
    ]
    if implied := implied_target_type(inputs):
        return implied
    if learner is None and not inputs:
        return None
    return "number" if learner_kind(learner) == "regressor" else "classes"


def check_kind(learner: Any, dataset: Dataset) -> None:
    """Raise a `DataError` for a regressor on classes, and for a classifier on a numeric target."""
    if _is_experiment(dataset):  # an effect is a number, whatever the outcome
        return
    name = type(learner).__name__
    kind = learner_kind(learner)
    if kind == "regressor" and dataset.classes:
        raise DataError(f"{name} predicts a number, but the target {dataset.target!r} holds classes")
    if kind == "classifier" and not dataset.classes:
        raise DataError(
            f"{name} predicts a class, but the target {dataset.target!r} is a number. Choose a regressor"
        )


def _is_experiment(dataset: Dataset) -> bool:
    return has_arms(row_inputs()[name] for name in dataset.inputs)


def _for_outside(dataset: Dataset) -> Dataset:
    """Give an experiment's outcomes as numbers, since an outside learner cannot say how it counts classes."""
    if not _is_experiment(dataset):
        return dataset
    numbers = pd.to_numeric(dataset.y, errors="coerce")
    outcomes = read_flags(dataset.y, len(dataset), dataset.target) if numbers.hasnans else numbers
    return attrs.evolve(dataset, classes=(), labels=np.asarray(outcomes, np.float64))


def fit_dataset(learner: Any, dataset: Dataset) -> Any:
    """Fit a learner to a data set, with all the values for each row that it takes.

    Parameters
    ----------
    learner : estimator
        A rule learner, or any scikit-learn classifier, regressor or pipeline. It is fitted in place.
    dataset : Dataset
        The training rows.

    Returns
    -------
    estimator
        The rule learner itself, or an `OutsideModel` around any other. Both predict from a `Table`.

    Raises
    ------
    DataError
        If the learner does not suit the target, or does not take the weights or an input that is part of the target.
    """
    check_kind(learner, dataset)
    prefix = ""
    final_step = learner
    if isinstance(learner, Pipeline):
        step_name, final_step = learner.steps[-1]
        prefix = f"{step_name}__"
    offered = dict(
        sample_weight=dataset.weights, groups=dataset.groups, times=dataset.times, **dataset.inputs
    )
    fit_params = {}
    for name, values in offered.items():
        if values is None:
            continue
        if has_fit_parameter(final_step, name):
            fit_params[prefix + name] = values
        elif name == "sample_weight" or (name in dataset.inputs and row_inputs()[name].numeric_target):
            refused = name.replace("sample_weight", "row weights")
            raise DataError(f"the data has {refused}, which {type(final_step).__name__} does not take")
    if learns_rules(learner):
        return learner.fit(attrs.evolve(dataset.table, reading=dataset.reading), dataset.y, **fit_params)
    return fit_outside(learner, dataset.table, _for_outside(dataset).y, fit_params)


def predict_dataset(fitted: Any, dataset: Dataset, with_probabilities: bool = True) -> Predictions:
    """Collect a fitted learner's predictions for a data set, beside the truth.

    Parameters
    ----------
    fitted : estimator
        What `fit_dataset` returned.
    dataset : Dataset
        The test rows.
    with_probabilities : bool, default=True
        Whether to ask for probabilities too, if the learner has them.

    Returns
    -------
    Predictions
        Its `classes` are the learner's, which may be fewer than those of the data.
    """
    if not learns_rules(fitted):
        dataset = _for_outside(dataset)
    predicted = np.asarray(fitted.predict(dataset.table)).reshape(len(dataset))
    labels = dataset.y.to_numpy()
    classes = getattr(fitted, "classes_", np.unique(predicted)) if dataset.classes else ()
    # A model may predict a number about classes, such as an effect. Its outcome kind says how they count.
    if dataset.classes and learns_rules(fitted) and not fitted.model_.classes:
        predictor = fitted.model_.predictor
        labels = outcome_of(predictor).read_target(predictor, Observed(labels, np.ones(len(labels)))).y
        classes = ()
    probabilities = None
    if (
        with_probabilities
        and len(classes)
        and hasattr(fitted, "predict_proba")
        and hasattr(fitted, "classes_")
    ):
        probabilities = np.asarray(fitted.predict_proba(dataset.table), dtype=np.float64)
    return Predictions(
        labels,
        predicted,
        tuple(map(plain_value, classes)),
        probabilities,
        dataset.weights,
        dataset.inputs,
        dataset.segments,
    )
