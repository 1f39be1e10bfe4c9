"""Local search for the list that earns the most, less the cost of its rules."""

import copy
import heapq
from collections.abc import Sequence

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.models.rules import Body
from rulewright_learners.rule_list.choice import Choice, Goal
from rulewright_learners.rule_list.kernels import IMPOSSIBLE, best_moves
from rulewright_learners.rule_list.pool import Pool
from rulewright_learners.rule_list.recipe import Recipe

_LEADERS = 8
_LEAST_RULES_RATED = 64
# Rating fewer words of rows than this is too short to share among threads.
_WORDS_FOR_THREADS = 50_000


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

    def with_body(self, position: int, body: Body) -> "Selection":
        """With this in the place of a rule, whatever that gains, if it is new to the list and allowed."""
        members = self.now.members
        if (rule := self.pool.add([body])[0]) in members:
            return self
        new = self.choice((*members[:position], rule, *members[position + 1 :]))
        return self.at(new) if self.is_allowed(new) else self

    def must_stop(self) -> bool:
        """However short the time limit is, a list gets its first rule."""
        return bool(self.now.members) and self._recipe.out_of_time()

    def bodies(self) -> list[Body]:
        return [self.pool.bodies[rule] for rule in self.now.members]

    def improve(self, offered: Sequence[int] | None = None, sweeps: int = 3) -> None:
        """Inserts, replaces and deletes rules while that gains.

        The first sweep rates the `offered` rules or the whole pool, and each later one the better half of those.
        """
        rules = np.arange(1, len(self.pool)) if offered is None else np.array(offered, dtype=np.int64)
        for sweeps_left in reversed(range(0 if self.must_stop() else sweeps)):
            gains, before = self._moves(rules, self.now)[0], self.now
            rated = zip(gains.tolist(), rules.tolist(), strict=True)
            self._take_moves([(-gain, rule) for gain, rule in rated if gain > self._least_gain])
            if self.now is before or not sweeps_left:
                return
            rules = rules[np.argsort(-gains, kind="stable")[: max(_LEAST_RULES_RATED, len(rules) // 2)]]

    def paying(self) -> list[int]:
        """The rules of the pool that would improve the list as it is."""
        rules = np.arange(1, len(self.pool))
        return list(map(int, rules[self._moves(rules, self.now)[0] > 0]))

    def promote(self) -> None:
        """Moves rules up the list where that gains."""
        rules = np.array(self.now.members, dtype=np.int64)
        gains = self._moves(rules, self.now)[0] + self.now.costs
        for rule in rules[gains > self._least_gain].tolist():
            if not self.must_stop():
                self._accept(self._moved(self.now, rule, self._moves(np.array([rule]), self.now)[1][0]))

    def exchange(self) -> None:
        """Takes each rule out, and puts in the best one at its best place. This finds what the ratings miss."""
        rules = np.arange(1, len(self.pool))
        for rule in self.now.members:
            if rule in self.now.members and not self.must_stop():
                without = self.choice(tuple(other for other in self.now.members if other != rule))
                self._accept(without)
                gains, moves = self._moves(rules, without)
                if without.net + gains[best := int(gains.argmax())] > self.now.net + self._least_gain:
                    self._accept(self._moved(without, int(rules[best]), moves[best]))

    def choice(self, members: tuple[int, ...]) -> Choice:
        return Choice(members, self.pool, self.goal)

    def is_allowed(self, choice: Choice) -> bool:
        if not self._recipe.monotonic:
            return True
        bodies = [self.pool.bodies[rule] for rule in choice.members]
        return self._recipe.monotonic.holds_in_list(
            bodies, choice.scores()[:, self._recipe.positive].tolist()
        )

    def _take_moves(self, queue: list[tuple[float, int]]) -> None:
        """Gains mostly fall as the list grows, so after a move only the leaders are rated again."""
        heapq.heapify(queue)
        while queue and not self.must_stop():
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
            gains = choice.gains_of_deleting()
            if gains[weakest := int(gains.argmax())] <= 0:
                break
            members = members[:weakest] + members[weakest + 1 :]
        return choice

    def _moves(self, rules: Integers, start: Choice) -> tuple[Floats, Floats]:
        """The best gain of each rule, and the move that gives it."""
        goal, bits, refunds = self.goal, self.pool.bits, np.zeros(2 * len(start.members) + 2)
        refunds[1:-1:2], refunds[-1] = start.costs, IMPOSSIBLE
        if len(start.members) >= self._recipe.max_rules:
            refunds[::2] = IMPOSSIBLE

        def rate(some: Integers) -> Floats:
            return best_moves(bits, some, goal.weights, goal.terms, start.standing, refunds)

        if len(rules) <= (step := 1 + _WORDS_FOR_THREADS // bits.shape[1]):
            out = rate(rules)
        else:
            out = np.concatenate(
                self._recipe.threads.map(rate, np.split(rules, range(step, len(rules), step)))
            )
        return out[:, 0] - goal.costs(self.pool.lengths.take(rules)), out[:, 1]
