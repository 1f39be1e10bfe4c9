"""A user's own estimator as the teacher."""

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


def is_fitted(teacher: Any) -> bool:
    try:
        check_is_fitted(teacher)
    except (NotFittedError, TypeError):
        return False
    return True


def outside_means(problem: Problem, rows: Table, targets: Targets, splits: list[Split]) -> Floats:
    """By member, row and output. A fitted teacher is asked as it is; another is fitted on each split."""
    teacher, classes = problem.teacher, problem.fitting.classes
    try:
        with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
            if is_fitted(teacher):
                X: Any = rows
                if not learns_rules(teacher):
                    names = list(getattr(teacher, "feature_names_in_", ()))
                    X = (
                        rows.to_frame()[names]
                        if names and set(names) <= rows.positions.keys()
                        else rows.values
                    )
                return _means(problem, teacher, X, in_units=False)[None]
            labels = problem.sample.labels if classes else targets.values[:, 0]
            weights = (
                targets.weights
                if has_fit_parameter(teacher, "sample_weight") and np.ptp(targets.weights)
                else None
            )
            data = Dataset("", problem.sample.table, "y", classes, labels, weights)
            members = (fit_dataset(clone(teacher), data.take(training)) for training, _ in splits)
            return np.array([_means(problem, own, rows, in_units=True) for own in members])
    except (RulewrightError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise ConfigError(f"the teacher {type(teacher).__name__} failed: {error}", ("teacher",)) from error


def _means(problem: Problem, teacher: Any, X: Any, in_units: bool) -> Floats:
    if not (classes := problem.fitting.classes):
        means = np.asarray(teacher.predict(X), np.float64).reshape(-1, 1)
        if problem.loss.link == "identity":
            return means if in_units else (means - problem.target_scale[0]) / problem.target_scale[1]
        return np.asarray(np.maximum(means, 0.01 * np.abs(means).mean()))
    if hasattr(teacher, "predict_proba"):
        chances, found = np.asarray(teacher.predict_proba(X), np.float64), teacher.classes_
    else:
        found, places = np.unique(teacher.predict(X), return_inverse=True)
        chances = np.eye(len(found))[places]
    codes, every = class_codes(found, classes)
    if len(every) > len(classes):
        raise ValueError(f"its class {every[-1]!r} is none of the target's")
    chances = (chances @ np.eye(len(classes))[codes]).clip(1e-3, 1 - 1e-3)
    return np.asarray(chances if problem.positive is None else chances[:, [problem.positive]])
