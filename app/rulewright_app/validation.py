"""Measures a learner on rows that it did not see."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from rulewright.data import Dataset, Floats, Value, splits
from rulewright.data.metrics import ClassScores, NumberScores, class_codes, measure
from rulewright.data.repeats import spread_counts
from rulewright.errors import DataError
from rulewright.experiment.fitting import Predictions, fit_dataset, predict_dataset
from rulewright.runtime.threads import Threads


@attrs.frozen(eq=False, kw_only=True)
class Validation:
    """The tested rows of all folds. `truths` index `classes`, or are numbers. With no `folds`, the training rows."""

    folds: int
    how: str
    by_time: bool
    classes: tuple[Value, ...]
    positive: Value | None
    truths: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: Floats | None
    weights: Floats
    scores: ClassScores | NumberScores
    #: Of all the rows' weight. The earliest period is never tested, and a time limit may skip folds.
    tested_share: float

    def lines(self, weight_name: str | None = None) -> list[str]:
        *figures, counting = self.scores.lines(self.how, weight_name)
        part = (
            "" if math.isclose(self.tested_share, 1) else f" The tests held {self.tested_share:.0%} of them."
        )
        return [*figures, counting + part]

    def never_predicted(self) -> Value | None:
        """The class of interest, of two, if no tested row got it."""
        if not isinstance(self.scores, ClassScores) or self.scores.positive is None:
            return None
        return None if self.scores.positive in self.predicted.tolist() else self.scores.positive


@attrs.frozen(eq=False)
class Folds:
    """The predictions of the folds that were `finished` in time. None are `planned` if the rows are too few."""

    finished: list[Predictions]
    planned: int


def run_folds(
    estimator: Any,
    dataset: Dataset,
    folds: int,
    threads: Threads,
    on_fold: Callable[[], None],
    deadline: float | None = None,
) -> Folds:
    """With fewer folds if the rows are too few. The `deadline` is a time of `time.monotonic`."""
    dataset = spread_counts(dataset if dataset.weights is None else dataset.take(dataset.weights > 0))

    def seconds_left() -> float:
        return math.inf if deadline is None else deadline - time.monotonic()

    def run_fold(split: splits.Split) -> Predictions | None:
        learner, seconds = clone(estimator), seconds_left()
        if seconds <= 0:
            return None
        if deadline is not None:
            learner.set_params(time_limit=seconds)
        if threads.count > 1 and "n_jobs" in learner.get_params():
            learner.set_params(n_jobs=1)
        fitted = fit_dataset(learner, dataset.take(split[0]))
        on_fold()
        # A fit that was cut short would understate the user's model.
        return predict_dataset(fitted, dataset.take(split[1])) if seconds_left() > 0 else None

    for count in range(min(folds, len(dataset)), 1, -1):
        try:
            found = splits.folds(dataset, count, seed=0)
        except DataError:
            continue
        return Folds([part for part in threads.map(run_fold, found) if part], len(found))
    return Folds([], 0)


def cross_validated(folds: Folds, dataset: Dataset, positive: Value | None) -> Validation:
    return _pooled(folds.finished, dataset, positive, folds.planned)


def on_training_rows(fitted: Any, dataset: Dataset, positive: Value | None) -> Validation:
    return _pooled([predict_dataset(fitted, dataset)], dataset, positive, folds=0)


def _pooled(parts: Sequence[Predictions], dataset: Dataset, positive: Value | None, folds: int) -> Validation:
    classes = dataset.classes
    labels, predicted = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("labels", "predicted")
    )
    weights = np.concatenate(
        [np.ones(len(part.labels)) if part.weights is None else part.weights for part in parts]
    )
    probabilities = None
    if all(part.probabilities is not None for part in parts):
        # A fold may lack a rare class.
        places = (np.eye(len(classes))[class_codes(part.classes, classes)[0]] for part in parts)
        probabilities = np.vstack(
            [np.asarray(part.probabilities) @ own for part, own in zip(parts, places, strict=True)]
        )
    given = None if dataset.weights is None else weights
    scores = measure(
        labels, predicted, classes, probabilities=probabilities, weights=given, positive=positive
    )
    rows, total = weights > 0, len(dataset) if dataset.weights is None else float(dataset.weights.sum())
    return Validation(
        folds=len(parts) if folds else 0,
        how=f"by {splits.describe_folds(dataset, folds)}" if folds else "on the training rows",
        by_time=dataset.times is not None,
        classes=classes,
        positive=positive,
        truths=(class_codes(labels, classes)[0] if classes else labels)[rows],
        predicted=predicted[rows],
        probabilities=None if probabilities is None else probabilities[rows],
        weights=weights[rows],
        # The folds may have spread a weighted row over several.
        scores=attrs.evolve(scores, rows=len(dataset), weight=None if given is None else total),
        tested_share=float(weights.sum()) / total,
    )
