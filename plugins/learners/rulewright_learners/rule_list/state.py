"""The state of the list's search: a list on the training rows, its value, and what a change would gain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits
from rulewright_engine.selection import TrainingSet, case_weights
from rulewright_learners.rule_list import kernels


class RowTargets:
    """The classes of the training rows, in the form that the kernels take.

    Parameters
    ----------
    training : TrainingSet
        The rows.
    class_weights : ndarray of shape (n_classes,)
        A factor on the weights of each class.
    n_soft_classes : int, default=0
        How many of its likeliest classes a row with soft targets keeps. With 0, soft targets are ignored:
        only the real rows count, each with its label.

    Attributes
    ----------
    labels, weights : ndarray of shape (n_rows, n_entries)
        Each row's classes, and its weight in each. The rows that a pinned rule decides weigh nothing.
    totals : ndarray of shape (n_rows,)
        Each row's whole weight.
    """

    def __init__(self, training: TrainingSet, class_weights: Floats, n_soft_classes: int = 0) -> None:
        problem = training.problem
        if training.has_soft_targets and n_soft_classes:
            shares = training.targets.values
            if problem.positive is not None:
                shares = np.where(np.arange(2) == problem.positive, shares, 1 - shares)
            labels = np.argsort(-shares * class_weights, kind="stable")[:, :n_soft_classes]
            weights = np.take_along_axis(shares, labels, axis=1) * training.weights[:, None]
        else:
            labels = training.examples.labels[:, None]
            weights = np.zeros(labels.shape)
            weights[: len(problem.sample), 0] = case_weights(problem.sample)
        for rule in problem.fitting.pinned:
            weights[training.covers(rule.conditions)] = 0
        self.training = training
        self.labels = np.ascontiguousarray(labels, np.uint32)
        self.weights = np.ascontiguousarray(weights * class_weights[labels])
        self.totals: Floats = np.einsum("ij->i", self.weights)

    def of_class(self, label: int) -> Floats:
        """Give each row's weight in one class."""
        return np.asarray(np.einsum("ij,ij->i", self.weights, self.labels == label))


class ListedRule(NamedTuple):
    """A rule's body, the rows that it matches, its cost in conditions, and its direction when read alone."""

    body: Body
    bits: Bits
    cost: float
    direction: float


class SearchState:
    """A list of rules, counted on the training rows. It never changes: each move of the search makes a new one.

    Parameters
    ----------
    rows : RowTargets
        The training rows.
    rating : Rating
        How a rule is rated.
    rules : list of ListedRule
        The rules in their order, without the default.

    Attributes
    ----------
    positions : ndarray of shape (n_rows,)
        The position of the rule that decides each row. The default has the last.
    counts : ndarray of shape (n_rules + 1, n_classes)
        The weight of each class among the rows that each rule decides.
    shares : ndarray of shape (n_rules + 1, n_classes)
        The probability of each class under each rule.
    value : float
        The sum of the rules' values: a log-likelihood, or the weight of the rows that are right.
    cost : float
        The cost of all rules, in conditions.
    """

    def __init__(self, rows: RowTargets, rating: kernels.Rating, rules: list[ListedRule]) -> None:
        self.rows = rows
        self.rating = rating
        self.rules = rules
        self.bodies = [rule.body for rule in rules]
        self.cost = sum(rule.cost for rule in rules)

        bits = np.array([rule.bits for rule in rules] + [rows.training.grower.bits(())])
        self.positions = np.empty(len(rows.labels), np.uint32)
        self.counts = np.zeros((len(bits), len(rating.prior)))
        kernels.assign_rows(bits, rows.labels, rows.weights, self.positions, self.counts)
        smoothed = self.counts + rating.prior
        self.shares = smoothed / smoothed.sum(axis=1, keepdims=True)

        self._directions = np.array([rule.direction for rule in rules] + [0.0])
        values = np.empty(len(bits))
        self._rated = values, np.empty(self.counts.size, np.uint32), np.empty(len(bits) + 1, np.uint32)
        kernels.rate_rules(self.counts, self._directions, tuple(rating), self._rated)
        self.value = float(values.sum())

    def with_rule(self, body: Body, position: int, direction: float) -> SearchState:
        """Give the list with one more rule, at this position."""
        training = self.rows.training
        rule = ListedRule(body, training.grower.bits(body), training.rule_cost(body), direction)
        return SearchState(self.rows, self.rating, [*self.rules[:position], rule, *self.rules[position:]])

    def without_rule(self, position: int) -> SearchState:
        """Give the list without the rule at this position."""
        return SearchState(self.rows, self.rating, [*self.rules[:position], *self.rules[position + 1 :]])

    def row_values(self, rows: RowTargets, position: int | None = None) -> Floats:
        """Give what each row adds to the value under the rule that decides it, or under the one at `position`."""
        positions = self.positions if position is None else np.array([position])
        if self.rating.by_likelihood:
            cells = positions[:, None] * self.counts.shape[1] + rows.labels
            unit_values = np.log(self.shares).take(cells)
        else:
            unit_values = self.shares.argmax(axis=1).take(positions)[:, None] == rows.labels
        return np.asarray(np.einsum("ij,ij->i", unit_values, rows.weights))

    def row_gains(self, position: int, rest: SearchState) -> Floats:
        """Give what each row gains if the rule at this position matches it. `rest` is the list without that rule."""
        gains = self.row_values(self.rows, position) - rest.row_values(self.rows)
        return np.asarray(gains * (self.positions >= position))

    def best_positions(self, bodies: list[Body]) -> Floats:
        """Give three numbers for each candidate: its gain at its best position, that position, and its direction."""
        results = np.zeros((len(bodies), 3))
        kernels.find_best_positions(
            self.rows.training.bits(bodies),
            (self.rows.labels, self.rows.weights, self.positions),
            self.counts,
            self._directions,
            self._rated,
            tuple(self.rating),
            results,
        )
        return results
