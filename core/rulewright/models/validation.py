"""Fitting any learner to a data set, and measuring its accuracy."""

import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.validation import has_fit_parameter

from rulewright.data import Dataset, Floats, Integers
from rulewright.errors import DataError
from rulewright.models.estimator import RuleClassifier
from rulewright.threads import Threads


def inputs_for(model: Any, dataset: Dataset) -> Any:
    """Our learners take the table as it is; others get a DataFrame."""
    return dataset.table if isinstance(model, RuleClassifier) else dataset.X


def fit_dataset(model: Any, dataset: Dataset) -> Any:
    if dataset.weights is None:
        return model.fit(inputs_for(model, dataset), dataset.y)
    if not has_fit_parameter(model, "sample_weight"):
        raise DataError(f"the data has row weights, which {type(model).__name__} does not take")
    return model.fit(inputs_for(model, dataset), dataset.y, sample_weight=dataset.weights)


def majority_share(labels: Any, weights: Floats | None) -> float:
    codes = pd.factorize(np.asarray(labels, dtype=object))[0]
    totals = np.bincount(codes + 1, weights)[1:]
    return float(totals.max() / totals.sum())


def stratified_folds(labels: Integers, folds: int, seed: int) -> list[tuple[Integers, Integers]]:
    """Training and test rows of each fold."""
    if np.bincount(labels).max() < folds:
        raise DataError(f"no class has enough rows for {folds} folds")
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than there are folds
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))


@attrs.frozen(eq=False)
class Validation:
    """`confusion[true class, predicted class]`, over all folds."""

    folds: int
    confusion: Floats

    def __str__(self) -> str:
        total = self.confusion.sum()
        return (
            f"Accuracy {np.trace(self.confusion) / total:.1%} by {self.folds}-fold cross-validation; "
            f"majority baseline {self.confusion.sum(axis=1).max() / total:.1%}."
        )


def cross_validate(
    model: Any, dataset: Dataset, folds: int, threads: Threads, on_fold: Callable[[], None]
) -> Validation | None:
    """With fewer folds if no class has enough rows, and None if none has two."""
    if dataset.weights is not None:
        dataset = dataset.take(dataset.weights > 0)
    folds = min(folds, int(np.bincount(dataset.labels).max()))
    if folds < 2:
        return None
    index = {label: position for position, label in enumerate(dataset.classes)}
    predicted = np.empty(len(dataset), dtype=np.int64)

    def run_fold(split: tuple[Integers, Integers]) -> None:
        learner = clone(model)
        if threads.count > 1 and "n_jobs" in learner.get_params():
            learner.set_params(n_jobs=1)
        fit_dataset(learner, dataset.take(split[0]))
        predicted[split[1]] = [
            index[label] for label in learner.predict(inputs_for(learner, dataset.take(split[1])))
        ]
        on_fold()

    threads.map(run_fold, stratified_folds(dataset.labels, folds, seed=0))
    with warnings.catch_warnings(action="ignore"):  # of data with one class
        confusion = confusion_matrix(
            dataset.labels, predicted, labels=range(len(index)), sample_weight=dataset.weights
        )
    return Validation(folds, confusion.astype(np.float64))
