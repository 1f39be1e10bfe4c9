"""Local search for the list that earns the most, less the cost of its rules."""

import heapq
from typing import Any

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.search.examples import Rows
from rulewright.threads import Threads
from rulewright_learners.lists import Body, Draft
from rulewright_learners.rule_list.kernels import assign_rows, best_moves, default_totals, rows_at_stake
from rulewright_learners.rule_list.pool import DEFAULT, Bits, Pool

_COST_OF_CONDITION = 0.5
_RULES_A_CALL = 64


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
        return self.cost * (1 + _COST_OF_CONDITION)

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

        A sweep rates the whole pool. Gains mostly fall as the list grows, so after a move only the leader
        is rated again.
        """
        self._settle()
        everyone = np.arange(1, len(self.pool))
        parts = np.array_split(everyone, len(everyone) // _RULES_A_CALL + 1)
        for _ in range(sweeps):
            gains = np.concatenate(self._threads.map(lambda rules: self._moves(rules)[0], parts))
            paying = np.flatnonzero(gains > self._least_gain)
            if not len(paying):
                return
            queue = list(zip((-gains[paying]).tolist(), everyone[paying].tolist(), strict=True))
            heapq.heapify(queue)
            while queue:
                rule = heapq.heappop(queue)[1]
                (gain,), (move,) = self._moves(everyone[rule - 1 : rule])
                if gain <= self._least_gain:
                    continue
                if queue and gain < -queue[0][0]:
                    heapq.heappush(queue, (-gain, rule))
                    continue
                position, replaced = divmod(move, 2)
                self.members[position : position + replaced] = [rule]
                self._settle()

    def replace(self, position: int, body: Body) -> None:
        self.members[position] = self.pool.append(body, int(self.pool.labels[self.members[position]]))
        self._assign()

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
        return best_moves(
            self.pool.bits, self.pool.labels, self._costs, rules, self.worth,
            self._first, self._earned, self._backup, self._deletion_gains, may_insert,
        )  # fmt: skip

    def _settle(self) -> None:
        """Deletes rules that no longer pay, and gives the default the class that earns the most."""
        while True:
            self._assign()
            weakest = int(self._deletion_gains.argmax())
            if self._deletion_gains[weakest] > 0:
                del self.members[weakest]
                continue
            totals = default_totals(self.worth, self._first, len(self.members))
            if totals.max() <= totals[self.default] + self._least_gain:
                return
            self.default = int(totals.argmax())

    def _assign(self) -> None:
        self._costs = self.cost * (1 + _COST_OF_CONDITION * self.pool.lengths)
        members = np.array([*self.members, DEFAULT])
        labels = self.pool.labels[members]
        labels[-1] = self.default
        losses = assign_rows(
            self.pool.bits, members, labels, self.worth, self._first, self._earned, self._backup
        )
        self._deletion_gains = self._costs[members] - losses
        self._deletion_gains[-1] = -np.inf
