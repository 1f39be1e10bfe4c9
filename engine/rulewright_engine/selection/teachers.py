"""Asks a user's own estimator for the estimates that a learner distils."""

import warnings
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from rulewright.data import Dataset, Floats, Integers, Table
from rulewright.data.targets import class_codes
from rulewright.errors import ConfigError, RulewrightError, RulewrightWarning
from rulewright.losses import Targets
from rulewright_engine.evaluation.fitting import fit_dataset, learner_kind, learns_rules
from rulewright_engine.evaluation.outside import fit_outside
from rulewright_engine.rows.splits import Split
from rulewright_engine.selection.problem import Problem

# To keep their scores finite, probabilities stay this far from 0 and 1, and rates above this share of their mean.
_MIN_PROBABILITY = 1e-3
_MIN_RATE_SHARE = 0.01
# The logarithm of a hazard is a line in the normal score of the teacher's rank, which may bend at these scores.
_BENDS = (-1.0, 0.0, 1.0)


def is_fitted(teacher: Any) -> bool:
    """Tell whether the parameter `teacher` is a fitted estimator."""
    try:
        check_is_fitted(teacher)
    except (NotFittedError, TypeError):
        return False
    # Some, such as scikit-survival's support vector machines, have a `coef_` of None from the start.
    return getattr(_final_step(teacher), "coef_", True) is not None


def _final_step(teacher: Any) -> Any:
    return teacher[-1] if isinstance(teacher, Pipeline) else teacher


def ask_users_teacher(problem: Problem, table: Table, targets: Targets, splits: list[Split]) -> Floats:
    """Give the teacher's `means[fold, row, score]` for the rows of a table, on the scale of `targets`.

    A fitted teacher is asked as it is, and counts as one fold. Another is fitted on the first part of each split
    of the problem's sample, which has these `targets`.
    """
    teacher = problem.teacher
    try:
        with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
            if is_fitted(teacher):
                means = np.array([_ask_fitted(problem, table)])
            else:
                fitted = (_fit_teacher(problem, targets, rows) for rows, _ in splits)
                means = np.array([_predict_means(problem, estimator, table) for estimator in fitted])
            if problem.targets(problem.sample).durations is not None:
                return _hazards_from_ranks(means[:, :, 0], targets, splits)
    except (RulewrightError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise ConfigError(f"the teacher {type(teacher).__name__} failed: {error}", ("teacher",)) from error
    if problem.loss.link != "log":
        return means
    # Only the ratios of rates count, so the teacher's unit of exposure need not be ours.
    means = np.maximum(means, _MIN_RATE_SHARE * np.abs(means).mean() or 1)
    totals = targets.weights @ means[:, : len(targets.weights)]
    return np.asarray(means * (targets.weights @ targets.values / totals)[:, None])


def _fit_teacher(problem: Problem, targets: Targets, rows: Integers) -> Any:
    """Fit a copy of the teacher to some rows of the sample, with the target in the form that it takes."""
    teacher = clone(problem.teacher)
    final_step = _final_step(teacher)
    sample = problem.sample.take(rows)
    takes_weights = has_fit_parameter(final_step, "sample_weight")
    given = problem.targets(sample)
    # For times to an event, a plain regressor gets the events over their exposures, and any other the times.
    # All estimators of scikit-survival have this attribute, also those that call themselves regressors.
    takes_times = hasattr(final_step, "_predict_risk_score") or learner_kind(teacher) != "regressor"
    if given.durations is not None and takes_times:
        if not learns_rules(final_step):
            y = np.empty(len(sample), [("event", bool), ("time", float)])
            y["event"] = given.values[:, 0]
            y["time"] = given.durations
            return fit_outside(teacher, sample.table, y, {})
        dataset = Dataset("", sample.table, "y", (), sample.labels, sample.weights, inputs=sample.inputs)
        return fit_dataset(teacher, dataset)
    classes = problem.fitting.classes
    labels = sample.labels if classes else targets.values[rows, 0]
    weights = targets.weights[rows] if takes_weights and np.ptp(targets.weights) else None
    return fit_dataset(teacher, Dataset("", sample.table, "y", classes, labels, weights))


def _hazards_from_ranks(predictions: Floats, targets: Targets, splits: list[Split]) -> Floats:
    """Turn `predictions[fold, row]` into hazards by their order alone, whatever their scale and direction.

    One teacher predicts a hazard, another its logarithm, a number of events or a time. The real rows, which come
    first, tell which hazard goes with each rank. Each is ranked by the fold that did not see it.
    """
    from sklearn.linear_model import PoissonRegressor

    n_real = len(targets.weights)
    normal_scores = np.empty_like(predictions)
    for fold, values in enumerate(predictions):
        real = np.sort(values[:n_real])
        ranks = (real.searchsorted(values, "left") + real.searchsorted(values, "right") + 1) / 2
        normal_scores[fold] = special.ndtri(ranks / (n_real + 1))
    held_out = normal_scores[0, :n_real].copy()
    if len(predictions) > 1:
        for scores, (_, rows) in zip(normal_scores, splits, strict=True):
            held_out[rows] = scores[rows]

    def features(scores: Floats) -> Floats:
        return np.column_stack([scores, np.abs(scores[:, None] - _BENDS)])

    # The ridge weighs as much as one event.
    regression = PoissonRegressor(alpha=1 / targets.weights.sum(), solver="newton-cholesky")
    regression.fit(features(held_out), targets.values[:, 0], targets.weights)
    return np.array([regression.predict(features(scores))[:, None] for scores in normal_scores])


def _ask_fitted(problem: Problem, table: Table) -> Any:
    """Give a fitted teacher the rows in the form that it knows, and standardise its numbers like the targets."""
    teacher = problem.teacher
    names = list(getattr(teacher, "feature_names_in_", ()))
    X: Any = table.values
    if learns_rules(teacher):
        X = table
    elif names and set(names) <= table.positions.keys():
        X = table.to_frame()[names]
    elif not table.positions.keys().isdisjoint(names):
        absent = next(name for name in names if name not in table.positions)
        raise ValueError(f"it was fitted with the column {absent!r}, which the rules do not get")
    means = _predict_means(problem, teacher, X)
    if problem.loss.link != "identity":
        return means
    return (means - problem.target_scale.centre) / problem.target_scale.spread


def _predict_means(problem: Problem, teacher: Any, X: Any) -> Any:
    """Give `means[row, score]`: a number, the positive class's probability, or that of each class."""
    classes = problem.fitting.classes
    if not classes:
        return np.asarray(teacher.predict(X), np.float64).reshape(-1, 1)
    if hasattr(teacher, "predict_proba"):
        teacher_classes = teacher.classes_
        probabilities = np.asarray(teacher.predict_proba(X), np.float64)
    else:
        teacher_classes, predicted = np.unique(teacher.predict(X), return_inverse=True)
        probabilities = np.eye(len(teacher_classes))[predicted]
    codes, all_classes = class_codes(teacher_classes, classes)
    if len(all_classes) > len(classes):
        raise ValueError(f"its class {all_classes[-1]!r} is none of the target's")
    probabilities = (probabilities @ np.eye(len(classes))[codes]).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return probabilities if problem.positive is None else probabilities[:, [problem.positive]]
