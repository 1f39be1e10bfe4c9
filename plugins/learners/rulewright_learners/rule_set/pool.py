"""The candidate rules of a set, and what each would add to the rows that are flagged."""

from collections.abc import Iterable, Iterator

import numpy as np

from rulewright.conditions import without_redundant
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits, unpacked
from rulewright_engine.rounding import short_between
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.thresholds import is_fixed
from rulewright_learners.rule_set.counting import AlertCounter, Counts
from rulewright_learners.rule_set.settings import SETTINGS


class Pool:
    """All candidates that were grown on one training set. The searches on that training set share them.

    Attributes
    ----------
    bodies : list of tuple of Condition
        The candidates.
    bits : ndarray of shape (n_candidates, n_words)
        The rows that each matches.
    costs : ndarray of shape (n_candidates,)
        The cost of each, in conditions.
    """

    def __init__(self, training: TrainingSet) -> None:
        self.counter: AlertCounter = AlertCounter(training)
        self.bodies: list[Body] = []
        self.bits = training.bits([])
        self.costs = np.empty(0)
        self._known: set[object] = set()
        self._last_rows = training.grower.bits(())
        self._last_counts = np.empty((len(Counts._fields), 0))
        self.add(training.rules_from_labels)

    def add(self, bodies: Iterable[Body]) -> None:
        """Add those of these candidates that are new."""
        training = self.counter.training
        new = {key: body for body in bodies if (key := frozenset(body)) not in self._known}
        self._known.update(new)
        self.bodies += new.values()
        bits = training.bits(new.values())
        self.bits = np.vstack([self.bits, bits])
        self.costs = np.append(self.costs, list(map(training.rule_cost, new.values())))
        self._last_counts = np.hstack([self._last_counts, self.counter.count(bits, self._last_rows)])

    def count_within(self, rows: Bits) -> Counts:
        """Count each candidate's rows among these.

        The rows differ little from one call to the next, so the last counts are corrected by the difference.
        """
        gained = self.counter.count(self.bits, rows & ~self._last_rows)
        lost = self.counter.count(self.bits, self._last_rows & ~rows)
        counts = self._last_counts + gained - lost
        self._last_counts = np.where(counts > 1e-9, counts, 0)  # subtraction leaves rounding errors
        self._last_rows = rows
        return Counts(*self._last_counts)


def cut_to_size(body: Body, training: TrainingSet, unflagged: Bits, n_alerts: float) -> Iterator[Body]:
    """Yield the rule with each threshold in turn moved, so that it flags nearly `n_alerts` unflagged rows."""
    table = training.examples.table
    for index, condition in enumerate(body):
        cut = condition.cut()
        if cut is None or is_fixed(condition, training.problem.constraints.cut_points):
            continue
        before = body[:index]
        after = body[index + 1 :]
        # Sort the rows that pass the other conditions in the order in which a loosened threshold takes them in.
        sign = -1 if ">" in cut.operator else 1
        values = sign * cut.quantity.evaluate(table)
        passes_others = unpacked(training.grower.bits(before + after) & unflagged, len(table))
        rows = np.flatnonzero(passes_others & np.isfinite(values))
        rows = rows[np.argsort(values[rows], kind="stable")]
        values = values[rows]

        limits = SETTINGS.min_budget_use * n_alerts, n_alerts
        enough, too_many = np.searchsorted(np.cumsum(training.weights[rows]), limits, side="right")
        if too_many == len(rows) or values[too_many] == values[0]:
            continue
        last_inside = min(enough, np.searchsorted(values, values[too_many]) - 1)
        low, high = sorted(sign * values[[last_inside, too_many]])
        is_date = any(attribute.is_date for attribute in condition.attributes())
        yield without_redundant((*before, condition.moved_to(short_between(low, high, is_date)), *after))
