"""The pool of candidate rules, with the rows that each covers."""

from collections.abc import Iterable

import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Table
from rulewright.models.rules import Body
from rulewright_learners.bits import Bits, packed
from rulewright_learners.growing import Grower

#: The pool's first rule has no conditions. It stands for the default.
DEFAULT = 0
# Room that is never written to costs no memory, and saves copying as the pool grows.
_FIRST_ROOM = 4096


class Pool:
    """`bits[rule]` has a bit for each row of the table. The arrays keep spare room beyond the last rule."""

    def __init__(self, table: Table, grower: Grower) -> None:
        self.table, self._grower = table, grower
        self._everything = packed(np.ones(len(table), dtype=bool))
        self._condition_bits: dict[Condition, Bits] = {}
        self._numbers: dict[frozenset[Condition], int] = {frozenset(): DEFAULT}
        self.bodies: list[Body] = [()]
        self.bits: Bits = np.empty((_FIRST_ROOM, len(self._everything)), dtype=np.uint64)
        self.bits[DEFAULT] = self._everything
        self.lengths: Floats = np.zeros(_FIRST_ROOM)

    def __len__(self) -> int:
        return len(self.bodies)

    def covered(self, conditions: Iterable[Condition]) -> Bits:
        if self._grower.examples.table is self.table:
            return self._grower.bits(conditions)
        bits = self._everything
        for condition in conditions:
            if (own := self._condition_bits.get(condition)) is None:
                own = self._condition_bits[condition] = packed(condition.covers(self.table))
            bits = bits & own
        return bits

    def shortened(self, rules: Iterable[int]) -> list[int]:
        """Each of these rules without one of its conditions, and its first few conditions alone."""
        bodies = [self.bodies[rule] for rule in rules]
        shorter = (own for b in bodies for i in range(len(b)) for own in (b[:i] + b[i + 1 :], b[:i]) if own)
        return list(dict.fromkeys(self.add(shorter)))

    def add(self, bodies: Iterable[Body]) -> list[int]:
        """The number of each in the pool."""
        numbers = []
        for body in bodies:
            number = self._numbers.setdefault(frozenset(body), len(self))
            if number == len(self.bits):
                self.bits = np.concatenate([self.bits, np.empty_like(self.bits)])
                self.lengths = np.concatenate([self.lengths, self.lengths])
            if number == len(self):
                self.bodies.append(body)
                self.bits[number], self.lengths[number] = self.covered(body), self._grower.complexity(body)
            numbers.append(number)
        return numbers
