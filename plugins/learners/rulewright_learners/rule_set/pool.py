"""The candidate rules of a set, and what each would add to the rows that are flagged."""

from collections.abc import Sequence

import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits
from rulewright_engine.selection import TrainingSet
from rulewright_learners.rule_set.counting import Counts, Tally

_REMEMBERED = 64


class Pool:
    """The pinned rules come first, and have no size. All searches on one training share its pool."""

    def __init__(self, training: TrainingSet) -> None:
        self.tally: Tally = Tally(training)
        self.bodies = [rule.conditions for rule in training.problem.fitting.pinned]
        self.bits, self.sizes = training.bits(self.bodies), np.zeros(len(self.bodies))
        self._known: set[frozenset[Condition]] = set(map(frozenset, self.bodies))
        self._last = training.grower.bits(()), np.empty((len(Counts._fields), 0))
        self._counted: dict[bytes, Floats] = {}
        self.offer(training.rules_from_labels, training)

    def offer(self, bodies: Sequence[Body], training: TrainingSet) -> None:
        new = {key: body for body in bodies if (key := frozenset(body)) not in self._known}
        self._known.update(new)
        self.bodies += new.values()
        self.bits = np.vstack([self.bits, training.bits(new.values())])
        self.sizes = np.append(self.sizes, [training.rule_cost(body) for body in new.values()])

    def among(self, free: Bits) -> Counts:
        """Of each candidate's `free` rows. Sweeps come back to the same rows, or change only a few."""
        totals = self._counted.pop(free.tobytes(), None)
        if totals is None or totals.shape[1] < self._last[1].shape[1]:
            before, totals = self._last
            for sign, changed in ((1, free & ~before), (-1, before & ~free)):
                if changed.any():
                    totals = totals + sign * np.array(self.tally.count(self.bits[: totals.shape[1]], changed))
            totals = np.where(totals > 1e-9, totals, 0)
        if totals.shape[1] < len(self.bits):
            totals = np.hstack([totals, self.tally.count(self.bits[totals.shape[1] :], free)])
        self._last, self._counted[free.tobytes()] = (free, totals), totals
        if len(self._counted) > _REMEMBERED:
            del self._counted[next(iter(self._counted))]
        return Counts(*totals)
