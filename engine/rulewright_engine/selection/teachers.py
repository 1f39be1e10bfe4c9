"""Asks a user's own estimator for the estimates that a learner distils."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from rulewright.data import Dataset, Floats, Table
from rulewright.data.targets import class_codes
from rulewright.errors import ConfigError, RulewrightError, RulewrightWarning
from rulewright.losses import Targets
from rulewright_engine.evaluation.fitting import fit_dataset, learns_rules
from rulewright_engine.rows.splits import Split
from rulewright_engine.selection.problem import Problem

# To keep their scores finite, probabilities stay this far from 0 and 1, and rates above this share of their mean.
_MIN_PROBABILITY = 1e-3
_MIN_RATE_SHARE = 0.01


def is_fitted(teacher: Any) -> bool:
    """Tell whether the parameter `teacher` is a fitted estimator."""
    try:
        check_is_fitted(teacher)
    except (NotFittedError, TypeError):
        return False
    return True


def ask_users_teacher(problem: Problem, table: Table, targets: Targets, splits: list[Split]) -> Floats:
    """Give the teacher's `means[fold, row, score]` for the rows of a table, on the scale of `targets`.

    A fitted teacher is asked as it is, and counts as one fold. Another is fitted on the first part of each split
    of the problem's sample, which has these `targets`.
    """
    teacher = problem.teacher
    try:
        with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
            if is_fitted(teacher):
                return np.array([_ask_fitted(problem, table)])
            classes = problem.fitting.classes
            labels = problem.sample.labels if classes else targets.values[:, 0]
            takes_weights = has_fit_parameter(teacher, "sample_weight") and np.ptp(targets.weights)
            weights = targets.weights if takes_weights else None
            dataset = Dataset("", problem.sample.table, "y", classes, labels, weights)
            fitted = (fit_dataset(clone(teacher), dataset.take(rows)) for rows, _ in splits)
            return np.array([_predict_means(problem, estimator, table) for estimator in fitted])
    except (RulewrightError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise ConfigError(f"the teacher {type(teacher).__name__} failed: {error}", ("teacher",)) from error


def _ask_fitted(problem: Problem, table: Table) -> Any:
    """Give a fitted teacher the rows in the form that it knows, and standardise its numbers like the targets."""
    teacher = problem.teacher
    names = list(getattr(teacher, "feature_names_in_", ()))
    X: Any = table.values
    if learns_rules(teacher):
        X = table
    elif names and set(names) <= table.positions.keys():
        X = table.to_frame()[names]
    means = _predict_means(problem, teacher, X)
    if problem.loss.link != "identity":
        return means
    return (means - problem.target_scale.centre) / problem.target_scale.spread


def _predict_means(problem: Problem, teacher: Any, X: Any) -> Any:
    """Give `means[row, score]`: a number, the positive class's probability, or that of each class."""
    classes = problem.fitting.classes
    if not classes:
        means = np.asarray(teacher.predict(X), np.float64).reshape(-1, 1)
        if problem.loss.link == "identity":
            return means
        return np.maximum(means, _MIN_RATE_SHARE * np.abs(means).mean())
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
