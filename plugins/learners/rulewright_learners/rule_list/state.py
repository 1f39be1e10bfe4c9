"""A list on a training's rows: what it earns, and what a change would gain."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits, packed, sums
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.problem import case_weights
from rulewright_learners.rule_list import kernels
from rulewright_learners.rule_list.kernels import Rated, Rating

# So many rows, in the shares of the classes, are added to each rule's own.
_SMOOTHING = 2.0


@attrs.frozen(eq=False, slots=False)
class Rows:
    """Each row has one or two `labels` with `weights`. Those that a pinned rule decides have none."""

    training: TrainingSet
    labels: Integers
    weights: Floats
    rating: Rating

    @classmethod
    def of(
        cls, training: TrainingSet, by_likelihood: bool, class_weights: Floats, real: bool = False
    ) -> Rows:
        """With `real`, only the real rows count, and with their own labels."""
        examples, sample, positive = training.examples, training.problem.sample, training.problem.positive
        labels, weights = examples.labels[:, None], np.zeros((len(examples), 1))
        weights[: len(sample), 0] = case_weights(sample)
        if training.has_soft_targets and not real:
            shares = training.targets.values
            if positive is None:
                labels = np.argsort(-shares * class_weights, axis=1, kind="stable")[
                    :, : 2 if not by_likelihood else 4
                ]
                shares = np.take_along_axis(shares, labels, axis=1)
            else:
                labels, shares = (
                    np.tile([positive, 1 - positive], (len(examples), 1)),
                    np.hstack([shares, 1 - shares]),
                )
            weights = shares * training.weights[:, None]
        weights = weights * class_weights[labels]
        for rule in training.problem.fitting.pinned:
            weights[training.covers(rule.conditions)] = 0
        totals = sample.class_totals()
        rating = Rating(by_likelihood, _SMOOTHING * (totals / totals.sum() + 1e-9), 0.0, 0.0)
        return cls(training, np.ascontiguousarray(labels, np.uint32), np.ascontiguousarray(weights), rating)

    def of_class(self, label: int) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.weights, self.labels == label))

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(np.einsum("ij->i", self.weights))

    @cached_property
    def smoothing(self) -> float:
        return float(self.rating.prior.sum())

    def sides(self, bits: Bits) -> Floats:
        first, whole = sums(bits, np.column_stack([self.of_class(0), self.totals])).T
        return np.asarray(np.sign(first * self.smoothing - self.rating.prior[0] * whole))


@attrs.frozen(eq=False, slots=False)
class SearchState:
    """`bits` and `sides` have one more entry than `bodies`: the default's."""

    rows: Rows
    bodies: tuple[Body, ...]
    bits: Bits
    sides: Floats
    sizes: tuple[float, ...]

    @classmethod
    def of(cls, rows: Rows, bodies: Sequence[Body] = ()) -> SearchState:
        bits = rows.training.bits([*bodies, ()])
        sides = np.append(rows.sides(bits[:-1]), 0)
        return cls(rows, tuple(bodies), bits, sides, tuple(map(rows.training.rule_cost, bodies)))

    def plus(self, body: Body, position: int, side: float) -> SearchState:
        bits = np.concatenate(
            [self.bits[:position], self.rows.training.grower.bits(body)[None], self.bits[position:]]
        )
        sides = np.concatenate([self.sides[:position], [side], self.sides[position:]])
        bodies = *self.bodies[:position], body, *self.bodies[position:]
        sizes = *self.sizes[:position], self.rows.training.rule_cost(body), *self.sizes[position:]
        return SearchState(self.rows, bodies, bits, sides, sizes)

    def minus(self, position: int) -> SearchState:
        kept = np.arange(len(self.bits)) != position
        bodies = self.bodies[:position] + self.bodies[position + 1 :]
        sizes = self.sizes[:position] + self.sizes[position + 1 :]
        return SearchState(self.rows, bodies, self.bits[kept], self.sides[kept], sizes)

    @cached_property
    def _assigned(self) -> tuple[Integers, Floats]:
        positions, counts = (
            np.empty(len(self.rows.labels), np.uint32),
            np.zeros((len(self.bits), len(self.rows.rating.prior))),
        )
        kernels.assign_rows(self.bits, self.rows.labels, self.rows.weights, positions, counts)
        return positions, counts

    @property
    def positions(self) -> Integers:
        return self._assigned[0]

    @property
    def counts(self) -> Floats:
        return self._assigned[1]

    @cached_property
    def _rated(self) -> Rated:
        count, rating = len(self.bits), self.rows.rating
        room = min(self.counts.size, self.rows.labels.size)
        rated = Rated(np.empty(count), *(np.empty(size, np.uint32) for size in (count, room, count + 1)))
        kernels.rate_rules(self.counts, self.sides, tuple(rating), self.rows.smoothing, tuple(rated))
        return rated

    @cached_property
    def value(self) -> float:
        return float(self._rated.values.sum())

    @cached_property
    def size(self) -> float:
        return sum(self.sizes)

    @cached_property
    def shares(self) -> Floats:
        """By position and class."""
        counts = self.counts + self.rows.rating.prior
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def earnings(self, positions: Integers, rows: Rows) -> Floats:
        """What each of these rows earns from the rule at its position. One position may stand for all."""
        if self.rows.rating.by_likelihood:
            places = positions[:, None] * np.uint32(self.counts.shape[1]) + rows.labels
            units = np.log(self.shares).take(places)
        else:
            units = self._rated.labels.take(positions)[:, None] == rows.labels
        return np.asarray(np.einsum("ij,ij->i", units, rows.weights))

    @cached_property
    def earned(self) -> Floats:
        """By row."""
        return self.earnings(self.positions, self.rows)

    def stakes(self, position: int, rest: SearchState) -> Floats:
        """What each row gains if the rule at this position matches it. `rest` is the list without that rule."""
        own = self.earnings(np.array([position], np.uint32), self.rows)
        return np.asarray((own - rest.earned) * (self.positions >= position))

    def reaching(self, position: int) -> Bits:
        return packed(self.positions >= position)

    def best_places(self, bodies: Sequence[Body]) -> Floats:
        """For each of these rules: its gain, its position and its side."""
        rows, out = self.rows, np.empty((len(bodies), 3))
        now = self.counts, self.sides, tuple(self._rated), np.arange(self.counts.shape[1], dtype=np.uint32)
        kernels.best_places(
            rows.training.bits(bodies),
            (rows.labels, rows.weights, self.positions),
            now,
            tuple(rows.rating),
            rows.smoothing,
            out,
        )
        return out
