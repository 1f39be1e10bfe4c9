"""A scorecard's probabilities as tables of steps, so that no export depends on how its language rounds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.data import Integers
from rulewright.models import Scorecard


class Steps(NamedTuple):
    """`values[i]` holds up to `tops[i]` points, and the last value above them all."""

    tops: list[int]
    values: list[Any]


def probability_steps(card: Scorecard) -> Steps:
    """By the total, the risk of the positive class; without one, by the points behind the leader, the weight."""
    lowest, highest = _reach(card)
    if card.positive is None:
        return _steps(card.weight, 0, highest - lowest)
    return _steps(card.risk, lowest, highest)


def class_steps(card: Scorecard) -> Steps:
    """By the total, the predicted one of two classes."""
    positive = card.classes.index(card.positive)

    def predicted(totals: Integers) -> Integers:
        risk = card.risk(totals)
        return np.asarray(np.argmax([1 - risk, risk] if positive else [risk, 1 - risk], axis=0))

    tops, places = _steps(predicted, *_reach(card))
    return Steps(tops, [card.classes[place] for place in places])


def _reach(card: Scorecard) -> tuple[int, int]:
    points = np.array([rule.points for rule in card.rules], np.int64).reshape(-1, len(card.start))
    lowest, highest = (card.start + side(points, 0).sum(axis=0) for side in (np.minimum, np.maximum))
    return int(lowest.min()), int(highest.max())


def _steps(monotone: Callable[[Integers], NDArray[Any]], lowest: int, highest: int) -> Steps:
    """Halves each span whose ends differ, since edited points may reach 10¹²."""
    points = np.array([lowest, highest])
    while True:
        values = monotone(points)
        changes = np.flatnonzero(np.diff(values))
        wide = changes[np.diff(points)[changes] > 1]
        if not len(wide):
            return Steps(points[changes].tolist(), values[[*changes, -1]].tolist())
        points = np.union1d(points, (points[wide] + points[wide + 1]) // 2)
