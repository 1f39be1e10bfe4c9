"""Fitting any learner to a data set, and measuring its accuracy."""

import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from sklearn.base import clone
from sklearn.metrics import confusion_matrix

from rulewright.data import Dataset, Floats, Integers
from rulewright.data.splits import stratified_folds
from rulewright.experiment.fitting import fit_dataset, inputs_for
from rulewright.threads import Threads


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
