"""Puts the strongest rule first, where the order is free or next to it."""

from itertools import groupby

import numpy as np

from rulewright_learners.bits import Bits, sums
from rulewright_learners.rule_list.choice import Choice
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS


def by_gain(selection: Selection, labels: list[int], by_precision: bool) -> list[int]:
    """New positions for a list of labels. Neighbours of one label change places without changing a prediction.

    The one that is right on the most rows, less those that it is wrong on, goes first.
    """
    bits, goal = selection.pool.bits[list(selection.now.members)], selection.goal
    left: Bits = selection.pool.covered(())
    order = []
    for label, neighbours in groupby(range(len(bits)), key=labels.__getitem__):
        run = list(neighbours)
        if len(run) > 1:
            rows = np.column_stack(
                [np.where(goal.labels == label, goal.weights, -goal.weights), goal.weights]
            )
        while run:
            gains, sizes = sums(bits[run] & left, rows).T if len(run) > 1 else np.ones((2, 1))
            order.append(run.pop(int(np.argmax(gains / (sizes + 1) if by_precision else gains))))
            left = left & ~bits[order[-1]]
    return order


def by_risk(selection: Selection, positive: int) -> Choice:
    """Lets a rule pass the one before it if its risk is higher, and the list loses little by that."""
    now, tolerance = selection.now, SETTINGS.order_tolerance * selection.goal.condition_cost
    for _ in now.members:
        before = now
        for first in range(len(now.members) - 1):
            risks, members = now.scores()[:, positive], now.members
            if risks[first + 1] > risks[first]:
                new = selection.choice(
                    (*members[:first], members[first + 1], members[first], *members[first + 2 :])
                )
                falls = np.diff(new.scores(first, first + 1)[:, positive])[0] < 0
                if falls and new.net > now.net - tolerance and selection.is_allowed(new):
                    now = new
        if now is before:
            break
    return now
