"""The base of an outcome kind's measures, and of its part of a report."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Dataset, Floats, Integers, Mask, Table, Value
from rulewright.data.tables import WeightedRows
from rulewright.data.targets import class_codes
from rulewright.errors import DataError
from rulewright.models import Model
from rulewright.outcomes.inputs import exposure_of
from rulewright.report import Block


@attrs.frozen(eq=False)
class Predictions(WeightedRows):
    """What any model predicted for some rows, beside what became of them.

    Attributes
    ----------
    labels, predicted : ndarray
        Each row's true class or number, which may be missing, and its prediction.
    classes : tuple
        The model's classes, or none for a numeric target.
    probabilities : ndarray of shape (rows, classes) or None
        The model's probabilities, if it has any.
    weights : ndarray or None
        The rows' weights, if they have any.
    inputs : mapping of str to ndarray
        The per-row inputs, by name.
    segments : ndarray or None
        Each row's value in the column by which results are to be given.
    decisions : ndarray or None
        In an experiment, the `decision_function` of a classifier that has no probabilities. For groups of rows that
        an engine has summed up, a scorecard's totals.
    rows : ndarray or None
        Each row's number in its data set. Only experiments keep it.
    folds : ndarray or None
        If the predictions were pooled, the index of each row's fold.
    """

    labels: NDArray[Any]
    predicted: NDArray[Any]
    classes: tuple[Value, ...] = ()
    probabilities: Floats | None = None
    weights: Floats | None = None
    inputs: Mapping[str, NDArray[Any]] = attrs.field(factory=dict)
    segments: NDArray[Any] | None = None
    decisions: Floats | None = None
    rows: Integers | None = None
    folds: Integers | None = None

    @property
    def estimates(self) -> NDArray[Any]:
        """The predictions in the units of the target: a rate is multiplied by its row's exposure."""
        exposure = exposure_of(self.inputs)
        return self.predicted if exposure is None else self.predicted * exposure

    @staticmethod
    def pool(parts: Sequence[Predictions]) -> Predictions:
        """Join the predictions of several folds, which have the same classes. An array that any lacks is dropped."""
        arrays = _concatenate([part.arrays() for part in parts])
        arrays["folds"] = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
        inputs = _concatenate([part.inputs for part in parts])
        return Predictions(classes=parts[0].classes, inputs=inputs, **arrays)

    def arrays(self) -> dict[str, Any]:
        """Give the attributes that hold an array with an entry for each row, by name. The `inputs` are left out."""
        return attrs.asdict(self, recurse=False, filter=lambda _, value: isinstance(value, np.ndarray))

    def take(self, rows: Mask) -> Predictions:
        """Give the same for some of the rows."""
        arrays = {name: values[rows] for name, values in self.arrays().items()}
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        return attrs.evolve(self, inputs=inputs, **arrays)

    def with_classes(self, classes: Sequence[Value]) -> Predictions:
        """Give the same with a column of `probabilities` for each of `classes`, which must include the model's.

        A class that the model does not know, as when its fold lacked a rare one, has the probability 0.
        """
        probabilities = self.probabilities
        if probabilities is not None:
            columns, _ = class_codes(self.classes, classes)
            probabilities = probabilities @ np.eye(len(classes))[columns]
        return attrs.evolve(self, classes=tuple(classes), probabilities=probabilities)


def _concatenate(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join the arrays whose name is in all parts."""
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in shared}


@attrs.frozen(eq=False)
class Fit:
    """What a report is about.

    Attributes
    ----------
    model : Model or None
        The delivered model, or None if the learner gives no rules.
    dataset : Dataset
        The labelled rows that it was fitted or scored on. A report on a model alone has none.
    refits : sequence of Model
        The models of the folds.
    n_rows : int or None
        If `dataset` is only a sample, the number of rows that it stands for.
    """

    model: Model | None
    dataset: Dataset
    refits: Sequence[Model] = ()
    n_rows: int | None = None


@attrs.frozen(eq=False, slots=False)
class Evaluation(ABC):
    """Measures predictions, and puts the figures in words. A subclass must provide `figures` and `segment_figures`.

    Parameters
    ----------
    predictions : Predictions
        What is measured.
    model : Model or None
        The delivered model, or None if the learner gives no rules. The predictions may be those of its refits.
    positive : str, number, bool or None
        The class of interest.
    training : Evaluation or None
        If the predictions are those of refits: the evaluation of the delivered model on its training rows.
    """

    predictions: Predictions
    model: Model | None = None
    positive: Value | None = None
    training: Evaluation | None = attrs.field(default=None, kw_only=True)

    @property
    def delivered(self) -> Self:
        """The evaluation whose predictions are those of the delivered model itself."""
        return cast(Self, self.training or self)

    @cached_property
    def is_counted(self) -> Mask:
        """Whether each row has a label and a weight above zero."""
        rows: Mask = pd.notna(self.predictions.labels) & (self.predictions.case_weights > 0)
        if not rows.any():
            raise DataError("no row has both a label and a weight above zero")
        return rows

    @cached_property
    def counted(self) -> Predictions:
        """The predictions of those rows."""
        return self.predictions.take(self.is_counted)

    @cached_property
    def weights(self) -> Floats:
        """The weight of each of the `counted` rows."""
        return self.counted.case_weights

    def take(self, rows: Mask) -> Evaluation:
        """Give the evaluation of some of the `counted` rows."""
        return attrs.evolve(self, predictions=self.counted.take(rows))

    @abstractmethod
    def figures(self, how: str = "") -> list[str]:
        """Give lines for the terminal. `how`, such as " by 5-fold cross-validation", follows the first figure."""

    @abstractmethod
    def segment_figures(self) -> Mapping[str, str | float]:
        """Give a few figures by their headings, for one row of the table of results by segment.

        Each is text, or else a selection rate, which the table gives as a ratio to the highest segment's.
        """

    def segment_legend(self) -> str:
        """Explain those of the `segment_figures` that need it."""
        return ""

    def metrics(self) -> dict[str, float]:
        """Give the figures by which an experiment compares learners, if scikit-learn's scorers do not suit this kind.

        An experiment calls this with no `model`: on each fold, and once on the true labels to learn the names.

        Returns
        -------
        dict of str to float
            The figures by their names under `metrics` in an experiment file. Higher must be better. All are reported
            by default, and tuning goes by the first. With none, which is the default, the scorers are used.
        """
        return {}

    def advice(self, parameters: Mapping[str, Any]) -> list[str]:
        """Give lines that suggest other settings than these `parameters` of the learner, if the results need it."""
        return []

    def tables(self, cells: Table) -> dict[str, pd.DataFrame]:
        """Give further tables by title. `cells` are the rows of the `delivered` model's predictions."""
        return {}

    def report(self, fit: Fit) -> tuple[list[Block], list[Block]]:
        """Give the blocks of a report's section "In short", and those of its section on these predictions."""
        return [], []

    def training_blocks(self, fit: Fit) -> list[Block]:
        """Give the blocks of a report that are about the `delivered` model, whether or not there are refits."""
        return []
