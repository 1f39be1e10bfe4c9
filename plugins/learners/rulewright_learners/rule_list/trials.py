"""Lists that were built without some rows, and how they did on those."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.models.matching import first_match
from rulewright.search import Examples
from rulewright_learners.rule_list.selection import Selection


@attrs.frozen(eq=False)
class Fold:
    training: Examples
    held_out: Examples


@attrs.frozen(eq=False)
class Trial:
    """`positions` are those of the rules that decide the held-out rows."""

    selection: Selection
    fold: Fold
    positions: Integers

    @classmethod
    def of(cls, selection: Selection, fold: Fold) -> Self:
        bodies = selection.bodies()
        return cls(selection, fold, first_match(bodies, fold.held_out.table) % (len(bodies) + 1))

    def dearer(self) -> Self:
        """At twice the cost."""
        selection = self.selection.dearer()
        if selection.now.members == self.selection.now.members:
            return attrs.evolve(self, selection=selection)
        return self.of(selection, self.fold)

    @property
    def weights(self) -> Floats:
        """Of the held-out rows."""
        rows = self.fold.held_out
        return np.ones(len(rows)) if rows.weights is None else rows.weights

    @cached_property
    def earnings(self) -> Floats:
        """What each held-out row earned under the list's own objective."""
        labels, terms = self.fold.held_out.labels, self.selection.goal.terms
        scores = self.selection.now.scores()[self.positions, labels]
        return np.asarray(scores * self.weights / terms.support[labels])

    def predictions(self, class_weights: Floats) -> Integers:
        counts = self.selection.now.counts() * self.selection.goal.terms.support
        return np.asarray((counts * class_weights).argmax(axis=1)[self.positions])

    def errors(self, class_weights: Floats) -> Floats:
        """What each held-out row lost by a wrong label."""
        labels = self.fold.held_out.labels
        return np.asarray((self.predictions(class_weights) != labels) * class_weights[labels] * self.weights)


def earnings(trials: Sequence[Trial]) -> Floats:
    return np.concatenate([trial.earnings for trial in trials])


def errors(trials: Sequence[Trial], class_weights: Floats) -> Floats:
    return np.concatenate([trial.errors(class_weights) for trial in trials])


def lead(differences: Floats, trials: Sequence[Trial]) -> float:
    """By how many standard errors some differences on the trials' held-out rows are above zero."""
    weights = np.concatenate([trial.weights for trial in trials])
    # The weights add up to the effective number of rows. If their squares add up to less, rows say the same.
    dependence = max(1.0, weights.sum() / (weights @ weights))
    return float(differences.sum() / math.sqrt(dependence * (differences @ differences) + 1e-300))


def lead_over_chance(trials: Sequence[Trial], class_weights: Floats) -> float:
    """Over predicting the same labels for held-out rows that have nothing to do with the rules."""
    surpluses = []
    for trial in trials:
        labels, predictions, size = (
            trial.fold.held_out.labels,
            trial.predictions(class_weights),
            len(class_weights),
        )
        true, said = (
            np.bincount(own, trial.weights, size) / trial.weights.sum() for own in (labels, predictions)
        )
        hits = (labels == predictions) * class_weights[labels]
        by_chance = (
            (class_weights * true)[predictions]
            + (class_weights * said)[labels]
            - class_weights @ (true * said)
        )
        surpluses.append((hits - by_chance) * trial.weights)
    # Folds train on each other's held-out rows, so luck is shared, which up to doubles the variance.
    return lead(np.concatenate(surpluses), trials) / math.sqrt(2 - 1 / len(trials))
