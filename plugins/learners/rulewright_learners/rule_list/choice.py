"""A list of rules from the pool, and how it does on the rows."""

from functools import cached_property

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright_learners.rule_list import kernels
from rulewright_learners.rule_list.kernels import Terms
from rulewright_learners.rule_list.pool import DEFAULT, Pool


@attrs.frozen(eq=False)
class Goal:
    """The rows' classes and weights, how a rule's counts are rated, and what a rule costs."""

    labels: Integers
    weights: Floats
    terms: Terms
    rule_cost: float
    condition_cost: float

    def dearer(self, factor: float) -> "Goal":
        return attrs.evolve(
            self, rule_cost=factor * self.rule_cost, condition_cost=factor * self.condition_cost
        )

    def costs(self, lengths: Floats) -> Floats:
        return self.rule_cost + self.condition_cost * lengths


class Choice:
    """Rules of the pool in order, what each `costs`, and what they earn `net` of that."""

    def __init__(self, members: tuple[int, ...], pool: Pool, goal: Goal) -> None:
        self.members, self._goal = members, goal
        rules = np.array([*members, DEFAULT])
        self.standing = kernels.standing_of(pool.bits, rules, goal.labels, goal.weights, goal.terms)
        self.costs = goal.costs(pool.lengths.take(rules[:-1]))
        self.value: float = sum(self.standing.by_position[kernels.VALUE].tolist())
        self.net: float = self.value - sum(self.costs.tolist())

    @cached_property
    def positions(self) -> Integers:
        """Of the rule that decides each row."""
        return np.asarray(self.standing.keys[kernels.POSITION].take(self.standing.cells))

    @cached_property
    def earned(self) -> Floats:
        """By each row."""
        return np.asarray(self._goal.weights * self.standing.by_cell[kernels.SCORE].take(self.standing.cells))

    def counts(self, first: int = 0, last: int = -1) -> Floats:
        """By position and class, from `first` to `last`: the weight decided."""
        standing, last = self.standing, last % (len(self.members) + 1)
        cells = slice(standing.starts[first], standing.starts[last + 1])
        counts = np.zeros((last + 1 - first, len(self._goal.terms.prior)))
        positions, labels = standing.keys[:, cells]
        counts[positions - first, labels] = standing.by_cell[kernels.COUNT, cells]
        return counts

    def scores(self, first: int = 0, last: int = -1) -> Floats:
        """By position and class: what a unit of weight earns. Of classes that tie, the plain one is predicted."""
        counts, terms = self.counts(first, last), self._goal.terms
        if terms.by_likelihood:
            counts += terms.prior
            return np.asarray(np.log(counts / counts.sum(axis=1, keepdims=True)))
        is_plain = counts[:, terms.plain_class] == counts.max(axis=1)
        predicted = np.where(is_plain, terms.plain_class, counts.argmax(axis=1))
        return np.asarray(predicted[:, None] == np.arange(counts.shape[1]), dtype=np.float64)

    def stakes(self, position: int) -> tuple[Floats, int]:
        """What each row gains by being covered by the rule at this position, and the rule's likeliest class.

        A row that does not get there gains nothing.
        """
        standing, scores = self.standing, self.scores(position, position)[0]
        gains = scores.take(standing.keys[kernels.LABEL])
        gains[: standing.starts[position]] = 0
        behind = slice(standing.starts[position + 1], None)
        gains[behind] -= standing.by_cell[kernels.SCORE, behind]
        stakes = self._goal.weights * gains.take(standing.cells) - standing.backups * (
            self.positions == position
        )
        return stakes, int(scores.argmax())

    def gains_of_deleting(self) -> Floats:
        """Each rule. One that decides too few rows must go."""
        values, fallbacks, supports = self.standing.by_position[: kernels.SUPPORT + 1, :-1]
        gains: Floats = fallbacks - values + self.costs
        if self._goal.terms.min_support:
            gains[supports < self._goal.terms.min_support] = np.inf
        return gains
