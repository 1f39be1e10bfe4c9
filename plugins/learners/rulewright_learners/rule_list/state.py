"""The state of the list's search: a list on the training rows, its value, and what a change would gain."""

from __future__ import annotations

from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits, unpacked
from rulewright_learners.rule_list import kernels
from rulewright_learners.rule_list.rows import RowTargets


class ListedRule(NamedTuple):
    """A rule's body, the rows that it matches, its cost in conditions, and its direction when read alone."""

    body: Body
    bits: Bits
    cost: float
    direction: float = 0.0


class _BitMatrix:
    """The rows of every rule that a search has listed, so that no move must copy those of a whole list."""

    def __init__(self) -> None:
        self.bits = np.empty((0, 0), np.uint64)
        self._n_used = 0

    def add(self, bits: Bits) -> int:
        """Store a rule's rows, and give their index in `bits`."""
        if self._n_used == len(self.bits):
            self.bits = np.resize(self.bits, (2 * self._n_used + 1, len(bits)))
        self.bits[self._n_used] = bits
        self._n_used += 1
        return self._n_used - 1


@attrs.frozen(eq=False, slots=False)
class RuleOrder:
    """Rules in their order, and the rows that each decides. Each move makes a new one.

    Attributes
    ----------
    positions : ndarray of shape (n_rows,)
        The position of the rule that decides each row. The default has the last.
    rules : list of ListedRule
        The rules, without the default.
    """

    positions: Integers
    rules: list[ListedRule] = attrs.Factory(list)
    _slots: Integers = attrs.Factory(lambda: np.zeros(0, np.int64))
    _matrix: _BitMatrix = attrs.Factory(_BitMatrix)

    def with_rule(self, rule: ListedRule, position: int) -> RuleOrder:
        """Give the list with one more rule, at this position."""
        reaching = self.positions >= position
        positions = self.positions + reaching
        positions[reaching & unpacked(rule.bits, len(positions))] = position
        slots = np.concatenate(
            [self._slots[:position], [self._matrix.add(rule.bits)], self._slots[position:]]
        )
        return RuleOrder(
            positions, [*self.rules[:position], rule, *self.rules[position:]], slots, self._matrix
        )

    def without_rule(self, position: int) -> RuleOrder:
        """Give the list without the rule at this position."""
        slots = np.delete(self._slots, position)
        positions = self.positions.copy()
        kernels.pass_rows_down(self._matrix.bits, slots, position, positions)
        return RuleOrder(positions, self.rules[:position] + self.rules[position + 1 :], slots, self._matrix)


class SearchState:
    """A list of rules, counted on the training rows. It never changes: each move of the search makes a new one.

    Parameters
    ----------
    rows : RowTargets
        The training rows.
    rating : Rating
        How a list is rated.
    order : RuleOrder, optional
        The rules. By default there are none.

    Attributes
    ----------
    rules, positions
        Those of `order`.
    rule_values, rule_weights, risks, labels : ndarray of shape (n_rules + 1,)
        Each rule's value, the weight of the rows that it decides, their share of positives, and their likeliest class.
    value : float
        The sum of the rules' values, and what the list earns for its order.
    cost : float
        The cost of all rules, in conditions.
    """

    def __init__(self, rows: RowTargets, rating: kernels.Rating, order: RuleOrder | None = None) -> None:
        n_rows = len(rows.labels)
        self.rows = rows
        self.rating = rating
        self.order = order or RuleOrder(np.zeros(n_rows, np.uint32))
        self.rules = self.order.rules
        self.positions = self.order.positions
        self.cost: float = sum(map(attrgetter("cost"), self.rules))
        n_positions = len(self.rules) + 1
        self._directions = np.zeros(n_positions)
        if rating.contrary_penalty:
            self._directions[:-1] = [rule.direction for rule in self.rules]

        n_classes = len(rating.prior)
        max_cells = min(n_positions * n_classes, rows.labels.size)
        self._cells = np.empty_like(rows.labels)
        self._table = np.empty(max_cells), np.empty(max_cells, np.uint32), np.empty(n_positions + 1, np.int64)
        memory = tuple(np.full(size, -1, np.int32) for size in (n_positions, n_rows, n_classes))
        kernels.count_classes(rows.labels, rows.weights, self.positions, self._cells, self._table, memory)

        self._rated = np.empty((3, n_positions))
        self.labels = np.zeros(n_positions, np.uint32)
        kernels.rate_rules(self._table, self._directions, tuple(rating), self._rated, self.labels)
        self.rule_values, self.rule_weights, positives = self._rated
        self.risks = (positives + rating.prior[rating.positive]) / (self.rule_weights + rating.prior_weight)
        ordered_pairs = self.rule_weights @ positives.cumsum() - positives @ self.rule_weights.cumsum()
        self.value = float(self.rule_values.sum() + rating.pair_value * ordered_pairs)

    @cached_property
    def bodies(self) -> list[Body]:
        """The rules' conditions."""
        return [rule.body for rule in self.rules]

    @cached_property
    def counts(self) -> Floats:
        """`counts[position, class]`: the weight of each class among the rows that each rule decides."""
        counts, classes, starts = self._table
        dense = np.zeros((len(self.labels), len(self.rating.prior)))
        dense[np.repeat(np.arange(len(dense)), np.diff(starts)), classes[: starts[-1]]] = counts[: starts[-1]]
        return dense

    @cached_property
    def shares(self) -> Floats:
        """`shares[position, class]`: the probability of each class under each rule."""
        return np.asarray(
            (self.counts + self.rating.prior) / (self.rule_weights + self.rating.prior_weight)[:, None]
        )

    # --- Moves

    def with_rule(self, rule: ListedRule, position: int) -> SearchState:
        """Give the list with one more rule, at this position."""
        return SearchState(self.rows, self.rating, self.order.with_rule(rule, position))

    def without_rule(self, position: int) -> SearchState:
        """Give the list without the rule at this position."""
        return SearchState(self.rows, self.rating, self.order.without_rule(position))

    def in_order(self) -> SearchState:
        """Give this list or, if its risks must fall and do not, one whose rules have been swapped until they do.

        A rule is deleted if the default's risk exceeds its own. So is one that is still out of order after many
        swaps, since two rules that overlap may each have the higher risk when it comes second.
        """
        state = self
        swaps_left = 2 * len(self.rules)
        while state.rating.falls and (rises := state._known_risks > state._ceilings).any():
            position = int(rises.argmax())
            order = state.order.without_rule(position - 1)
            if position < len(state.rules) and swaps_left > 0:
                order = order.with_rule(state.rules[position - 1], position)
            swaps_left -= 1
            state = SearchState(self.rows, self.rating, order)
        return state

    @property
    def _known_risks(self) -> Floats:
        return np.where(self.rule_weights > kernels.EMPTY, self.risks, np.nan)

    @property
    def _ceilings(self) -> Floats:
        """For each position, the least risk above it."""
        return np.fmin.accumulate(np.append(1.0, self._known_risks[:-1]))

    # --- What a move would gain

    def row_values(self, rows: RowTargets) -> Floats:
        """Give what each row adds to the value under the rule that decides it."""
        return rows.total_by_row(self._unit_values(rows, self.positions))

    def row_gains(self, position: int, rest: SearchState) -> Floats:
        """Give what each row gains if the rule at this position matches it. `rest` is the list without that rule."""
        rows = self.rows
        fallbacks = rest.positions + (rest.positions >= position)
        gains = self._unit_values(rows, np.array([position])) - self._unit_values(rows, fallbacks)
        if self.rating.pair_value:
            # A row that moves up passes rows of the other class. A positive gains by that, and a negative loses.
            others_above = (2 * self.counts.cumsum(axis=0) - self.counts)[:, ::-1]
            signs = np.where(np.arange(2) == self.rating.positive, 1, -1)
            pairs = (others_above - others_above[position]) * signs
            gains += self.rating.pair_value * pairs.take(2 * fallbacks[:, None] + rows.labels)
        return np.asarray(rows.total_by_row(gains) * (self.positions >= position))

    def _unit_values(self, rows: RowTargets, positions: Integers) -> Floats:
        """Give `values[row, entry]` for a unit of weight, if the rules at these positions decide the rows."""
        if self.rating.measure == kernels.ACCURACY:
            return np.asarray(self.labels.take(positions)[:, None] == rows.labels, np.float64)
        is_likelihood = self.rating.measure == kernels.LIKELIHOOD
        values = np.log(self.shares) if is_likelihood else -((1 - self.shares) ** 2) / 2
        return np.asarray(values.take(positions[:, None] * values.shape[1] + rows.labels))

    def best_positions(self, candidates: list[ListedRule]) -> Floats:
        """Give three numbers for each candidate: its gain at its best position, that position, and its direction."""
        results = np.zeros((len(candidates), 3))
        if candidates:
            kernels.find_best_positions(
                np.array([candidate.bits for candidate in candidates]),
                (self._cells, self.rows.weights, self.positions),
                self._table,
                self._directions,
                self._rated,
                tuple(self.rating),
                self._ceilings,
                results,
            )
        return results
