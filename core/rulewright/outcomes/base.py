"""The base of outcome kinds, and the look-up of the kind that a model or a data set belongs to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar, NamedTuple

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Dataset, Floats, Table, Value
from rulewright.data.targets import class_codes, read_labels, read_numbers
from rulewright.errors import RulewrightError
from rulewright.hooks.registry import installed
from rulewright.models import Model, Predictor
from rulewright.outcomes.evaluation import Evaluation, Fit, Predictions
from rulewright.outcomes.inputs import RowInput
from rulewright.outcomes.monitoring import Observed, Recount, RuleComparison
from rulewright.report import Block


class LearnerChoice(NamedTuple):
    """A registered learner's name, its settings as `KEY=VALUE`, and a sentence that explains the choice."""

    learner: str
    settings: tuple[str, ...] = ()
    reason: str = ""


class OutcomeKind(ABC):
    """A kind of thing to predict, such as a class, a rate or a time to an event.

    Everything that depends on the kind is asked of this class, so that no other code needs to know it. A subclass
    must set `predictors` and `learner`, and provide `evaluate`, `recount` and `compare`. The hook
    `rulewright_outcomes` registers the subclass itself, which takes no arguments.

    Attributes
    ----------
    predictors : tuple of type
        Its kinds of model: subclasses of `Predictor`, which link, print and parse.
    row_inputs : tuple of RowInput
        What it takes for each row beside the target.
    learner : str
        The registered learner that `rulewright fit` uses for it by default.
    mean_score_format : str
        The format of the mean of `row_scores`, such as "Accuracy {:.1%}".
    report_title : str
        The title of a report, with a place for the name of the target.
    counts_in_engine : bool
        Whether `recount` and `compare` count on `Observed.for_evidence`. If not, all rows must be in memory.
    """

    predictors: ClassVar[tuple[type[Predictor], ...]]
    row_inputs: ClassVar[tuple[RowInput, ...]] = ()
    learner: ClassVar[str]
    mean_score_format: ClassVar[str] = ""
    report_title: ClassVar[str] = "Predicting {}"
    counts_in_engine: ClassVar[bool] = False

    def suits(self, dataset: Dataset) -> bool:
        """Tell whether the target looks like this kind, although the data has no per-row input that says so."""
        return False

    def choose_learner(self, dataset: Dataset, given: Collection[str]) -> LearnerChoice:
        """Choose the learner for a user who named none. `given` are the names of the settings that they gave."""
        return LearnerChoice(self.learner)

    @abstractmethod
    def evaluate(self, predictions: Predictions, model: Model | None, positive: Value | None) -> Evaluation:
        """Give this kind's `Evaluation` of some predictions. The arguments are those of that class."""

    def needed_inputs(self, predictor: Predictor) -> set[str]:
        """Name the per-row inputs without which this model cannot be compared with a target."""
        return {row_input.name for row_input in self.row_inputs if row_input.required}

    def read_target(self, predictor: Predictor, observed: Observed) -> Observed:
        """Check a `y` as `fit` takes it. Give it as numbers or as the model's classes, with NaN or None for a gap."""
        n_rows = len(observed.weights)
        if not predictor.classes:
            return attrs.evolve(observed, y=read_numbers(observed.y, n_rows))
        codes, distinct = read_labels(observed.y, n_rows)
        indices, classes = class_codes(distinct, predictor.classes)
        labels = np.array([*classes, None], dtype=object)
        return attrs.evolve(observed, y=labels[np.append(indices, -1)[codes]])

    def row_scores(self, predictions: Predictions) -> Floats | None:
        """Give a score for each labelled row, whose mean `rulewright predict` reports. None if there is none."""
        return None

    @abstractmethod
    def recount(self, predictor: Predictor, table: Table, observed: Observed) -> Recount:
        """Count each rule's evidence on rows that played no part in choosing it.

        Parameters
        ----------
        predictor : Predictor
            One of this kind's `predictors`.
        table : Table
            The rows, as the rules see them.
        observed : Observed
            What became of them.

        Returns
        -------
        Recount
            The rules with their new evidence.
        """

    @abstractmethod
    def compare(self, model: Model, stated: pd.DataFrame, table: Table, observed: Observed) -> RuleComparison:
        """Test whether each rule's stated figure still holds on new rows.

        Parameters
        ----------
        model : Model
            The model that is checked.
        stated : DataFrame
            Its `predictor.to_frame()`.
        table : Table
            The new rows, as the rules see them.
        observed : Observed
            What became of them. Its `y` is None if they have no labels.

        Returns
        -------
        RuleComparison
            The two figures of each rule, and whether it has decayed.
        """

    def rule_blocks(self, model: Model, fit: Fit) -> list[Block]:
        """Give the section "The rules" of a report. With no blocks, as by default, it is the predictor's table."""
        return []


def outcome_of(predictor: Predictor) -> OutcomeKind:
    """Give the outcome kind that brings this kind of model."""
    for outcome in _installed_outcomes().values():
        if any(kind.kind == predictor.kind for kind in outcome.predictors):
            return outcome
    raise RulewrightError(f"No installed outcome kind lists the kind of model {predictor.kind!r}.")


def outcome_for_data(dataset: Dataset) -> OutcomeKind:
    """Give the kind whose per-row input the data has, or else one that it suits, or else classes or numbers."""
    outcomes = _installed_outcomes()
    for outcome in outcomes.values():
        if any(row_input.name in dataset.inputs for row_input in outcome.row_inputs):
            return outcome
    plain = outcomes["classes" if dataset.classes else "numbers"]
    return next((outcome for outcome in outcomes.values() if outcome.suits(dataset)), plain)


def _installed_outcomes() -> dict[str, OutcomeKind]:
    return {name: outcome() for name, outcome in installed().factories("outcome").items()}
