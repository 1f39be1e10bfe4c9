"""Local search for the list that earns the most, less the cost of its rules."""

import heapq
from typing import Any

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.search.examples import Rows
from rulewright.threads import Threads
from rulewright_learners.bits import Bits
from rulewright_learners.lists import Draft
from rulewright_learners.rule_list.kernels import assign_rows, best_moves, rows_at_stake
from rulewright_learners.rule_list.pool import DEFAULT, Pool
from rulewright_learners.rule_list.settings import SETTINGS

_RULES_A_CALL = 64
_WORDS_A_CALL = 800
_LEADERS = 8


class Selection:
    """A list of rules from the pool. A rule costs `cost` * (1 + half the number of its conditions)."""

    def __init__(
        self, pool: Pool, worth: Floats, cost: float, max_rules: int | None, threads: Threads
    ) -> None:
        self.pool, self.worth, self.cost = pool, worth, cost
        self._max_rules, self._threads = max_rules, threads
        self._least_gain = 1e-9 * float(worth.sum())  # anything less is rounding
        self.members: list[int] = []
        self.default = int(worth.sum(axis=1).argmax())
        self._first = np.empty(worth.shape[1], dtype=np.uint32)
        self._earned, self._backup = np.empty((2, worth.shape[1]))
        self._assign()

    @property
    def least_useful_weight(self) -> float:
        """Fewer positives than this cannot pay for a rule."""
        return self.cost * (1 + SETTINGS.cost_of_condition)

    def copy(self) -> "Selection":
        twin = Selection(self.pool, self.worth, self.cost, self._max_rules, self._threads)
        twin.members, twin.default = list(self.members), self.default
        return twin

    def draft(self) -> Draft:
        return Draft(
            [(self.pool.bodies[rule], int(self.pool.labels[rule])) for rule in self.members], self.default
        )

    def improve(self, sweeps: int = 3) -> None:
        """Inserts, replaces and deletes rules while that gains.

        The first sweep rates the whole pool, and each later one the better half of the one before.
        """
        self._settle()
        rules = np.arange(1, len(self.pool))
        for _ in range(sweeps):
            gains = self._moves(rules)[0]
            paying = gains > self._least_gain
            if not paying.any():
                return
            self._take_moves(list(zip((-gains[paying]).tolist(), rules[paying].tolist(), strict=True)))
            rules = rules[np.argsort(-gains, kind="stable")[: max(_RULES_A_CALL, len(rules) // 2)]]

    def _take_moves(self, queue: list[tuple[float, int]]) -> None:
        """Gains mostly fall as the list grows, so after a move only the leaders are rated again."""
        heapq.heapify(queue)
        while queue:
            leaders = [heapq.heappop(queue)[1] for _ in range(min(_LEADERS, len(queue)))]
            gains, moves = self._moves(np.array(leaders))
            best = int(gains.argmax())
            if gains[best] > self._least_gain and not (queue and gains[best] < -queue[0][0]):
                position, replaced = divmod(moves[best], 2)
                self.members[position : position + replaced] = [leaders[best]]
                self._settle()
                gains[best] = 0
            for gain, rule in zip(gains.tolist(), leaders, strict=True):
                if gain > self._least_gain:
                    heapq.heappush(queue, (-gain, rule))

    def at_stake(
        self, covered: Bits, label: int, position: int, replacing: bool
    ) -> tuple[Rows, Rows, Floats]:
        """The rows that a rule for `label` would gain and lose at this position, and each row's stake."""
        rows: tuple[Rows, Rows, Floats] = rows_at_stake(
            covered, position, replacing, self.worth[label], self._first, self._earned, self._backup
        )
        return rows

    def _moves(self, rules: Integers) -> Any:
        may_insert = self._max_rules is None or len(self.members) < self._max_rules

        def rate(start: int) -> Any:
            return best_moves(
                self.pool.bits, self.pool.labels, self._costs, rules[start : start + step], self.worth,
                self._first, self._earned, self._backup, self._deletion_gains, may_insert,
            )  # fmt: skip

        step = min(_RULES_A_CALL, -(-len(rules) // self._threads.count) or 1)
        parts = self._threads.map(rate, range(0, len(rules) or 1, step))
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def _settle(self) -> None:
        """Deletes rules that no longer pay, and gives the default the class that earns the most."""
        while True:
            self._assign()
            weakest = int(self._deletion_gains.argmax())
            if self._deletion_gains[weakest] > 0:
                del self.members[weakest]
                continue
            totals = self._as_default
            if totals.max() <= totals[self.default] + self._least_gain:
                return
            self.default = int(totals.argmax())

    def _assign(self) -> None:
        self._costs = self.cost * (1 + SETTINGS.cost_of_condition * self.pool.lengths)
        members = np.array([*self.members, DEFAULT])
        labels = self.pool.labels[members]
        labels[-1] = self.default

        def assign(start: int) -> Any:
            stop = min(start + _WORDS_A_CALL, self.pool.bits.shape[1])
            rows = self._first, self._earned, self._backup
            return assign_rows(self.pool.bits, start, stop, members, labels, self.worth, *rows)

        sums = sum(self._threads.map(assign, range(0, self.pool.bits.shape[1], _WORDS_A_CALL)))
        losses, self._as_default = np.split(sums, [len(members)])
        self._deletion_gains = self._costs[members] - losses
        self._deletion_gains[-1] = -np.inf
