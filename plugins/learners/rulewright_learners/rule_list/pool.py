"""The pool of candidate rules, with the rows that each covers."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rulewright.conditions import Condition
from rulewright.data import Table
from rulewright.threads import Threads
from rulewright_learners.bits import Bits, packed
from rulewright_learners.lists import Body

Proposal = tuple[Body, int]

#: The pool's first rule has no conditions. It stands for the default.
DEFAULT = 0
# Room that is never written to costs no memory, and saves copying as the pool grows.
_FIRST_ROOM = 8192


class Pool:
    """`bits[rule]` has a bit for each row. It keeps spare room beyond the last rule."""

    def __init__(self, table: Table, threads: Threads) -> None:
        self.table, self._threads = table, threads
        self._everything = packed(np.ones(len(table), dtype=bool))
        self._condition_bits: dict[Condition, Bits] = {}
        self._known: set[tuple[frozenset[Condition], int]] = set()
        self.bodies: list[Body] = [()]
        self.labels = np.zeros(1, dtype=np.int64)
        self.lengths = np.zeros(1)
        self.bits: Bits = np.empty((_FIRST_ROOM, len(self._everything)), dtype=np.uint64)
        self.bits[DEFAULT] = self._everything

    def __len__(self) -> int:
        return len(self.bodies)

    def covered(self, body: Iterable[Condition]) -> Bits:
        bits = self._everything
        for condition in body:
            if (own := self._condition_bits.get(condition)) is None:
                own = self._condition_bits[condition] = packed(condition.covers(self.table))
            bits = bits & own
        return bits

    def add(self, proposals: Iterable[Proposal]) -> None:
        first, labels = len(self), []
        for body, label in proposals:
            if body and (key := (frozenset(body), label)) not in self._known:
                self._known.add(key)
                self.bodies.append(body)
                labels.append(label)
        self.labels = np.append(self.labels, np.array(labels, dtype=np.int64))
        self.lengths = np.append(self.lengths, [len(body) for body in self.bodies[first:]])
        if len(self) > len(self.bits):
            old, self.bits = self.bits, np.empty((2 * len(self), self.bits.shape[1]), dtype=np.uint64)
            self.bits[:first] = old[:first]

        def fill(rules: NDArray[np.int64]) -> None:
            for rule in rules:
                self.bits[rule] = self.covered(self.bodies[rule])

        self._threads.map(fill, np.array_split(np.arange(first, len(self)), self._threads.count))
