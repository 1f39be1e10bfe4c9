"""Measures a learner on rows that it did not see."""

import contextlib
import math
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone

from rulewright.data import Dataset, Value
from rulewright.errors import DataError
from rulewright.models import Model
from rulewright.outcomes import Evaluation, Predictions, outcome_for_data, outcome_of
from rulewright_engine.evaluation.fitting import fit_dataset, learns_rules, predict_dataset
from rulewright_engine.rows import splits

_ON_TRAINING_ROWS = "This model, on its training rows"


@attrs.frozen(eq=False)
class Validation:
    """An evaluation, and where its rows came from.

    Attributes
    ----------
    evaluation : Evaluation
        The measures of the tested rows.
    title : str
        Whose predictions they are, and for which rows.
    how : str
        Words that follow the first figure, such as " by 5-fold cross-validation".
    folds : int
        The number of folds that were tested. With none, the rows are those that the model was given.
    dataset : Dataset or None
        The rows of the fit, from which any folds were drawn.
    tested_share : float
        The share of their weight that was tested. The earliest period never is, and a time limit may skip folds.
    in_engine : str
        If an engine has counted the rows, sentences on how many, and on which figures are from a sample.
    n_rows : int or None
        In that case, the number of rows that were tested.
    """

    evaluation: Evaluation
    title: str
    how: str = ""
    folds: int = 0
    dataset: Dataset | None = None
    tested_share: float = 1.0
    in_engine: str = ""
    n_rows: int | None = None

    def lines(self, weight_name: str | None = None) -> list[str]:
        """Give the figures for the terminal, under whose they are, and a sentence on how the rows were counted."""
        lines = _section(self.title, self.evaluation.figures(self.how))
        if training := self.evaluation.training:
            lines += _section(_ON_TRAINING_ROWS, training.figures())
        if self.in_engine:
            return [*lines, self.in_engine]
        # Folds may have spread the data's rows over more rows, so the data is what is described.
        rows = self.evaluation.counted if self.dataset is None else self.dataset
        counting = f"Each of the {len(rows.labels):,} rows counts once."
        if rows.weights is not None:
            source = f"the column {weight_name!r}" if weight_name else "their row weights"
            counting = f"The {len(rows.labels):,} rows count by {source}, {rows.weights.sum():,.10g} in all."
        if n_unlabelled := pd.isna(self.evaluation.predictions.labels).sum():
            counting += f" {n_unlabelled:,} more have no true value."
        if not math.isclose(self.tested_share, 1):
            counting += f" The tests held {self.tested_share:.0%} of them."
        return [*lines, counting]


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"{title}:", *(f"  {line}" for line in lines)]


class Fold(NamedTuple):
    """One fold's predictions for its test rows, and its model if the learner gives rules."""

    predictions: Predictions
    model: Model | None


@attrs.frozen(eq=False, slots=False)
class CrossValidation:
    """A plan of folds, each of which can be run in any process.

    Parameters
    ----------
    estimator : estimator
        The learner, which is cloned for each fold.
    dataset : Dataset
        The rows.
    folds : int
        The number of folds to ask for. Few rows give fewer, or none.
    deadline : float or None
        A time of `time.monotonic`, after which no fold counts.
    """

    estimator: Any
    dataset: Dataset
    folds: int
    deadline: float | None = None

    @property
    def n_planned(self) -> int:
        """The number of folds that the rows allow."""
        return len(self._splits[1])

    def run_fold(self, index: int) -> Fold | None:
        """Fit and test one fold. Gives None if there is no such fold, or no time for it."""
        dataset, planned = self._splits
        seconds = self._seconds_left()
        if index >= len(planned) or seconds <= 0:
            return None
        learner = clone(self.estimator)
        if self.deadline is not None:
            learner.set_params(time_limit=seconds)
        if "n_jobs" in learner.get_params():
            learner.set_params(n_jobs=1)
        if dataset.classes and hasattr(learner, "set_positive_of"):
            learner.set_positive_of(dataset.y, dataset.weights)
        training, test = planned[index]
        fitted = fit_dataset(learner, dataset.take(training))
        if self._seconds_left() <= 0:  # a fit that was cut short would understate the user's model
            return None
        return Fold(predict_dataset(fitted, dataset.take(test)), model_of(fitted))

    def validation(self, finished: Sequence[Fold], fitted: Any, positive: Value | None) -> Validation:
        """Measure `fitted` on its training rows, and the refits of any finished folds on all their test rows."""
        dataset = self.dataset
        model = model_of(fitted)
        outcome = outcome_of(model.predictor) if model else outcome_for_data(dataset)
        predictions = predict_dataset(fitted, dataset).with_classes(dataset.classes)
        training = outcome.evaluate(predictions, model, positive)
        if not finished:
            return Validation(training, _ON_TRAINING_ROWS, dataset=dataset)
        pooled = Predictions.pool([fold.predictions.with_classes(dataset.classes) for fold in finished])
        evaluation = attrs.evolve(outcome.evaluate(pooled, model, positive), training=training)
        return Validation(
            evaluation,
            "Refits, tested on rows that they did not see",
            f" by {splits.describe_folds(dataset, self.n_planned)}",
            len(finished),
            dataset,
            evaluation.weights.sum() / training.weights.sum(),
        )

    def _seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.monotonic()

    @cached_property
    def _splits(self) -> tuple[Dataset, Sequence[splits.Split]]:
        """The rows to split, and as many of the folds as they allow."""
        dataset = self.dataset
        if learns_rules(self.estimator):
            dataset = attrs.evolve(dataset, repeats=self.estimator.repeats)
        dataset, _ = splits.splittable_rows(dataset)
        for count in range(min(self.folds, len(dataset)), 1, -1):
            with contextlib.suppress(DataError):
                return dataset, splits.folds(dataset, count, seed=0)
        return dataset, []


def at_base_rate(validation: Validation, dataset: Dataset, rate: float) -> tuple[Validation, Dataset]:
    """Reweight the measured rows and the data, so that the class of interest has the share `rate` of the data."""
    positive = validation.evaluation.positive
    share = float(np.average(dataset.y.to_numpy() == positive, weights=dataset.weights))

    def reweighted(evaluation: Evaluation) -> Evaluation:
        predictions = evaluation.predictions
        factors = np.where(predictions.labels == positive, rate / share, (1 - rate) / (1 - share))
        weights = factors * predictions.case_weights
        training = evaluation.training and reweighted(evaluation.training)
        return attrs.evolve(
            evaluation, predictions=attrs.evolve(predictions, weights=weights), training=training
        )

    evaluation = reweighted(validation.evaluation)
    dataset = attrs.evolve(dataset, weights=evaluation.delivered.predictions.weights)
    return attrs.evolve(validation, evaluation=evaluation), dataset


def model_of(fitted: Any) -> Model | None:
    """Give a fitted learner's model, if it is one of rules."""
    model = getattr(fitted, "model_", None)
    return model if isinstance(model, Model) else None
