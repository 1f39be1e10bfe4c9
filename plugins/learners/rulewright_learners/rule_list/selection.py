"""Local search for the list that earns the most, less the cost of its rules."""

import copy
import heapq
from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright_learners.lists import Body
from rulewright_learners.rule_list.kernels import IMPOSSIBLE, Standing, Terms, assign_rows, rate_moves
from rulewright_learners.rule_list.pool import DEFAULT, Pool
from rulewright_learners.rule_list.recipe import Recipe

_LEADERS = 8
_LEAST_RULES_RATED = 64
# Rating fewer words of rows than this is too short to share among threads.
_WORDS_FOR_THREADS = 50_000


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


@attrs.frozen(eq=False, slots=False)
class Choice:
    """Rules of the pool in order, and what they earn `net` of their cost."""

    members: tuple[int, ...]
    standing: Standing
    net: float

    @cached_property
    def positions(self) -> Integers:
        """Of the rule that decides each row."""
        return np.asarray(self.standing.cells // self.standing.counts.shape[1])


class Selection:
    """`now` is the best list so far. A move is rated by a kernel, and kept only if the list then gains."""

    def __init__(self, pool: Pool, goal: Goal, recipe: Recipe, members: Sequence[int] = ()) -> None:
        self.pool, self.goal, self._recipe = pool, goal, recipe
        self._least_gain = 1e-9 * float(goal.weights.sum())  # anything less is rounding
        self.now = self._settled(tuple(members))
        while not self.is_allowed(self.now):  # other rows or costs may have turned a rule around
            self.now = self._settled(self.now.members[:-1])

    def with_goal(self, goal: Goal) -> "Selection":
        return Selection(self.pool, goal, self._recipe, self.now.members)

    def dearer(self) -> "Selection":
        """The list at twice its cost."""
        dearer = self.with_goal(self.goal.dearer(2))
        dearer.improve(self.pool.shortened(self.now.members), sweeps=2)
        return dearer

    def at(self, choice: Choice) -> "Selection":
        twin = copy.copy(self)
        twin.now = choice
        return twin

    def bodies(self) -> list[Body]:
        return [self.pool.bodies[rule] for rule in self.now.members]

    def improve(self, offered: Sequence[int] | None = None, sweeps: int = 3) -> None:
        """Inserts, replaces and deletes rules while that gains.

        The first sweep rates the `offered` rules or the whole pool, and each later one the better half of those.
        """
        rules = np.arange(1, len(self.pool)) if offered is None else np.array(offered, dtype=np.int64)
        for _ in range(sweeps):
            gains, before = self._moves(rules, self.now)[0], self.now
            paying = gains > self._least_gain
            self._take_moves(list(zip((-gains[paying]).tolist(), rules[paying].tolist(), strict=True)))
            if self.now is before:
                return
            rules = rules[np.argsort(-gains, kind="stable")[: max(_LEAST_RULES_RATED, len(rules) // 2)]]

    def paying(self) -> list[int]:
        """The rules of the pool that would improve the list as it is."""
        rules = np.arange(1, len(self.pool))
        return list(map(int, rules[self._moves(rules, self.now)[0] > 0]))

    def promote(self) -> None:
        """Moves rules up the list where that gains."""
        rules = np.array(self.now.members, dtype=np.int64)
        gains = self._moves(rules, self.now)[0] + self._costs(rules)
        for rule in rules[gains > self._least_gain].tolist():
            self._accept(self._moved(self.now, rule, self._moves(np.array([rule]), self.now)[1][0]))

    def exchange(self) -> None:
        """Takes each rule out, and puts in the best one at its best place. This finds what the ratings miss."""
        rules = np.arange(1, len(self.pool))
        for rule in self.now.members:
            if rule in self.now.members and not self._recipe.out_of_time():
                without = self.choice(tuple(other for other in self.now.members if other != rule))
                self._accept(without)
                gains, moves = self._moves(rules, without)
                if without.net + gains[best := int(gains.argmax())] > self.now.net + self._least_gain:
                    self._accept(self._moved(without, int(rules[best]), moves[best]))

    def choice(self, members: tuple[int, ...]) -> Choice:
        goal, rules = self.goal, np.array([*members, DEFAULT])
        by_class = len(rules), len(goal.terms.prior)
        standing = Standing(
            cells=np.empty(len(goal.labels), np.uint32),
            backups=np.empty(len(goal.labels)),
            counts=np.zeros(by_class),
            scores=np.empty(by_class),
            values=np.empty(len(rules)),
            fallbacks=np.zeros(len(rules)),
        )
        assign_rows(self.pool.bits, rules, goal.labels, goal.weights, goal.terms, standing)
        return Choice(members, standing, float(standing.values.sum() - self._costs(rules[:-1]).sum()))

    def is_allowed(self, choice: Choice) -> bool:
        if not self._recipe.monotonic:
            return True
        bodies = [self.pool.bodies[rule] for rule in choice.members]
        return self._recipe.monotonic.holds_in_list(
            bodies, choice.standing.scores[:, self._recipe.positive].tolist()
        )

    def earned(self) -> Floats:
        """By each row."""
        return np.asarray(self.goal.weights * self.now.standing.scores.ravel().take(self.now.standing.cells))

    def stakes(self, position: int) -> Floats:
        """What each row gains by being covered by the rule at this position. Zero if it does not get there."""
        now, positions = self.now.standing, self.now.positions
        gains = now.scores[position] - now.scores
        gains[:position], gains[position] = 0, now.scores[position]
        return np.asarray(
            self.goal.weights * gains.ravel().take(now.cells) - now.backups * (positions == position)
        )

    def _take_moves(self, queue: list[tuple[float, int]]) -> None:
        """Gains mostly fall as the list grows, so after a move only the leaders are rated again."""
        heapq.heapify(queue)
        while queue:
            leaders = [heapq.heappop(queue)[1] for _ in range(min(_LEADERS, len(queue)))]
            gains, moves = self._moves(np.array(leaders), self.now)
            best = int(gains.argmax())
            if gains[best] > self._least_gain and not (queue and gains[best] < -queue[0][0]):
                self._accept(self._moved(self.now, leaders[best], moves[best]))
                gains[best] = 0
            for gain, rule in zip(gains.tolist(), leaders, strict=True):
                if gain > self._least_gain:
                    heapq.heappush(queue, (-gain, rule))

    def _accept(self, choice: Choice) -> None:
        if choice.net > self.now.net + self._least_gain and self.is_allowed(choice):
            self.now = choice

    def _moved(self, start: Choice, rule: int, move: float) -> Choice:
        position, replaced = divmod(int(move), 2)
        return self._settled((*start.members[:position], rule, *start.members[position + replaced :]))

    def _settled(self, members: tuple[int, ...]) -> Choice:
        """Without the rules that do not pay, or that decide too few rows."""
        while (choice := self.choice(members)).members:
            now, terms = choice.standing, self.goal.terms
            gains = (now.fallbacks - now.values)[:-1] + self._costs(np.array(members))
            if terms.min_support:
                gains[now.counts[:-1] @ terms.support < terms.min_support] = np.inf
            if gains[weakest := int(gains.argmax())] <= 0:
                break
            members = members[:weakest] + members[weakest + 1 :]
        return choice

    def _moves(self, rules: Integers, start: Choice) -> tuple[Floats, Floats]:
        """The best gain of each rule, and the move that gives it."""
        goal, bits, members = self.goal, self.pool.bits, np.array(start.members, dtype=np.int64)
        refunds = np.zeros(2 * len(members) + 2)
        refunds[1:-1:2], refunds[-1] = self._costs(members), IMPOSSIBLE
        if len(members) >= self._recipe.max_rules:
            refunds[::2] = IMPOSSIBLE
        out = np.empty((len(rules), 2))

        def rate(part: slice) -> None:
            rate_moves(bits, rules[part], goal.weights, goal.terms, start.standing, refunds, out[part])

        step = 1 + _WORDS_FOR_THREADS // bits.shape[1]
        self._recipe.threads.map(rate, [slice(first, first + step) for first in range(0, len(rules), step)])
        return out[:, 0] - self._costs(rules), out[:, 1]

    def _costs(self, rules: Integers) -> Floats:
        return np.asarray(self.goal.rule_cost + self.goal.condition_cost * self.pool.lengths[rules])
