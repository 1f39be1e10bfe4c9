"""Measures a learner on rows that it did not see, and a model on rows that the user brings."""

import contextlib
import math
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from rulewright.data import Dataset, Floats, Table, Value, splits
from rulewright.data.metrics import ClassScores, Scores, class_codes, measure
from rulewright.data.repeats import spread_counts
from rulewright.errors import DataError
from rulewright.experiment.fitting import Predictions, fit_dataset, predict_dataset
from rulewright.models import Model
from rulewright.models.recounting import Outcomes

_BY_ROW = ("labels", "predicted", "probabilities", "weights", "amounts", "exposure", "events", "segments")


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Validation:
    """The tested `rows` of all folds. With no `folds`, they are the rows that the model was given.

    power: 1 for counts, and 2 for costs.
    share: of all the rows' weight. The earliest period is never tested, and a time limit may skip folds.
    """

    rows: Predictions
    positive: Value | None
    power: int = 0
    folds: int = 0
    how: str = ""
    by_time: bool = False
    share: float = 1.0
    #: The rows of the data and their weight, which the folds may have spread over more rows.
    size: tuple[int, float | None] | None = None

    @cached_property
    def scores(self) -> Scores:
        rows = self.rows
        by_row = {name: getattr(rows, name) for name in ("probabilities", "weights", "exposure", "events")}
        found = measure(
            rows.labels, rows.predicted, rows.classes, positive=self.positive, power=self.power, **by_row
        )
        return attrs.evolve(found, rows=self.size[0], weight=self.size[1]) if self.size else found

    @cached_property
    def truths(self) -> NDArray[Any]:
        """The index of each row's class, or its number."""
        rows = self.rows
        return (
            class_codes(rows.labels, rows.classes)[0] if rows.classes else np.asarray(rows.labels, np.float64)
        )

    @cached_property
    def weights(self) -> Floats:
        """0 for a row without a label."""
        return np.asarray(
            pd.notna(self.rows.labels) * (1.0 if self.rows.weights is None else self.rows.weights)
        )

    @cached_property
    def focus(self) -> int:
        """The place of the class of interest, or else of the rarest."""
        classes, known = self.rows.classes, self.truths >= 0
        if self.positive is not None:
            return classes.index(self.positive)
        totals = np.bincount(self.truths[known], self.weights[known], len(classes))[: len(classes)]
        return len(classes) - 1 - int(np.where(totals > 0, totals, np.inf)[::-1].argmin())

    def take(self, rows: Any) -> "Validation":
        taken = {name: own[rows] for name in _BY_ROW if (own := getattr(self.rows, name)) is not None}
        positive = self.rows.classes[self.focus] if self.rows.classes else None
        return Validation(rows=attrs.evolve(self.rows, **taken), positive=positive, power=self.power)

    def lines(self, weight_name: str | None = None) -> list[str]:
        *figures, counting = self.scores.lines(self.how, weight_name)
        return [
            *figures,
            counting + f" The tests held {self.share:.0%} of them." * (not math.isclose(self.share, 1)),
        ]

    def never_predicted(self) -> Value | None:
        """The class of interest, of two, if no tested row got it."""
        if not isinstance(self.scores, ClassScores) or self.scores.positive is None:
            return None
        return None if self.scores.positive in self.rows.predicted.tolist() else self.scores.positive


@attrs.frozen(eq=False)
class Folds:
    """The predictions of the folds that were `finished` in time, and their models, if these are rules.

    None are `planned` if the rows are too few.
    """

    finished: list[Predictions]
    planned: int
    models: Sequence[Model] = ()


@attrs.frozen(eq=False, slots=False)
class CrossValidation:
    """With fewer `folds` if the rows are too few. The `deadline` is a time of `time.monotonic`."""

    estimator: Any
    dataset: Dataset
    folds: int
    deadline: float | None = None

    def run_fold(self, index: int) -> tuple[Predictions, Any] | None:
        """The predictions and the model. None if there is no such fold, or no time for it."""
        (dataset, found), seconds = self._splits, self._seconds_left()
        if index >= len(found) or seconds <= 0:
            return None
        learner = clone(self.estimator)
        if self.deadline is not None:
            learner.set_params(time_limit=seconds)
        if "n_jobs" in learner.get_params():
            learner.set_params(n_jobs=1)
        fitted = fit_dataset(learner, dataset.take(found[index][0]))
        if self._seconds_left() <= 0:  # a fit that was cut short would understate the user's model
            return None
        return predict_dataset(fitted, dataset.take(found[index][1])), getattr(fitted, "model_", None)

    def gathered(self, results: Sequence[tuple[Predictions, Any] | None]) -> Folds:
        done = [own for own in results if own]
        models = [model for _, model in done if isinstance(model, Model)]
        return Folds([part for part, _ in done], len(self._splits[1]) if self.folds else 0, models)

    def _seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.monotonic()

    @cached_property
    def _splits(self) -> tuple[Dataset, Sequence[splits.Split]]:
        weights = self.dataset.weights
        dataset = spread_counts(self.dataset if weights is None else self.dataset.take(weights > 0))
        for count in range(min(self.folds, len(dataset)), 1, -1):
            with contextlib.suppress(DataError):
                return dataset, splits.folds(dataset, count, seed=0)
        return dataset, []


def cross_validated(folds: Folds, dataset: Dataset, positive: Value | None) -> Validation:
    rows = _pooled(folds.finished, dataset.classes)
    total = len(dataset) if dataset.weights is None else float(dataset.weights.sum())
    return Validation(
        rows=rows,
        positive=positive,
        power=_power(folds.models[0] if folds.models else None),
        folds=len(folds.finished),
        how=f"by {splits.describe_folds(dataset, folds.planned)}",
        by_time=dataset.times is not None,
        share=(len(rows.labels) if rows.weights is None else float(rows.weights.sum())) / total,
        size=(len(dataset), None if dataset.weights is None else total),
    )


def at_base_rate(tested: Validation, dataset: Dataset, rate: float) -> tuple[Validation, Dataset]:
    """Both, with weights that give the class of interest this share."""
    is_positive = dataset.y.to_numpy() == tested.rows.classes[tested.focus]
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
    share = float(np.average(is_positive, weights=weights))
    factors = rate / share, (1 - rate) / (1 - share)
    rows = attrs.evolve(
        tested.rows, weights=tested.weights * np.where(tested.truths == tested.focus, *factors)
    )
    return attrs.evolve(tested, rows=rows), attrs.evolve(
        dataset, weights=weights * np.where(is_positive, *factors)
    )


def on_training_rows(fitted: Any, dataset: Dataset, positive: Value | None) -> Validation:
    rows, power = (
        _pooled([predict_dataset(fitted, dataset)], dataset.classes),
        _power(getattr(fitted, "model_", None)),
    )
    return Validation(rows=rows, positive=positive, power=power, how="on the training rows")


def on_given_rows(
    model: Model, cells: Table, given: Outcomes, positive: Value | None, segments: Any
) -> Validation:
    chances = model.predict_proba(cells) if model.predictor.has_probabilities else None
    by_row = given.sample_weight, given.amounts, given.exposure, given.events
    segments = None if segments is None else segments.to_numpy(dtype=object, na_value=None)
    rows = Predictions(np.asarray(given.y), model.predict(cells), model.classes, chances, *by_row, segments)
    return Validation(
        rows=rows, positive=model.predictor.positive if positive is None else positive, power=_power(model)
    )


def _power(model: Any) -> int:
    return getattr(model.predictor.link, "power", 0) if isinstance(model, Model) else 0


def _pooled(parts: Sequence[Predictions], classes: tuple[Value, ...]) -> Predictions:
    """With the classes of the data, of which a fold may lack a rare one."""
    aligned = [
        attrs.evolve(
            own, probabilities=own.probabilities @ np.eye(len(classes))[class_codes(own.classes, classes)[0]]
        )
        if own.probabilities is not None
        else own
        for own in parts
    ]
    fields: dict[str, Any] = {name: [getattr(own, name) for own in aligned] for name in _BY_ROW}
    joined = {
        name: None if any(v is None for v in own) else np.concatenate(own) for name, own in fields.items()
    }
    return Predictions(classes=classes, **joined)
