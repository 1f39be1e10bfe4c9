"""Measures for times that may be censored."""

from typing import Any

import numpy as np

from rulewright.data.tables import Floats, Integers, Mask
from rulewright.runtime.jit import kernel


def risk_sets(times: Floats, events: Floats | Mask, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The different times, the events at each, and the weight of the rows that last at least until it."""
    distinct, places = np.unique(times, return_inverse=True)
    return (
        distinct,
        np.bincount(places, events).astype(np.float64),
        np.bincount(places, weights)[::-1].cumsum()[::-1],
    )


def kaplan_meier(times: Floats, events: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """The different times, and the share that survives past each."""
    distinct, happened, at_risk = risk_sets(times, events * weights, weights)
    return distinct, np.cumprod(1 - np.minimum(happened / at_risk, 1))


def concordance(times: Floats, events: Mask, hazards: Floats, weights: Floats | None = None) -> float:
    """Harrell's C: of the pairs in which one row is known to fail first, the share where it has the higher hazard."""
    order: Integers = np.lexsort([events, -times])
    ranks = np.unique(hazards, return_inverse=True)[1][order]
    own = np.ones(len(times)) if weights is None else weights[order]
    right, pairs = _concordant(times[order], events[order], ranks, own)
    return float(right / pairs) if pairs else np.nan


@kernel
def _concordant(times: Any, events: Any, ranks: Any, weights: Any) -> tuple[float, float]:
    """Rows come from the latest to the earliest. A Fenwick tree holds the weight of the later ones by rank."""
    tree, at_rank = np.zeros(ranks.max() + 2), np.zeros(ranks.max() + 1)
    right, pairs, total, added = 0.0, 0.0, 0.0, 0
    for row in range(len(times)):
        if not events[row]:
            continue
        while times[added] > times[row] or not events[added]:
            place = ranks[added] + 1
            while place < len(tree):
                tree[place] += weights[added]
                place += place & -place
            at_rank[ranks[added]] += weights[added]
            total, added = total + weights[added], added + 1
        lower, place = at_rank[ranks[row]] / 2, ranks[row]
        while place:
            lower, place = lower + tree[place], place - (place & -place)
        right, pairs = right + weights[row] * lower, pairs + weights[row] * total
    return right, pairs
