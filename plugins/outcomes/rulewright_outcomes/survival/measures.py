"""Estimates and measures for times that may be censored."""

from typing import Any

import numpy as np

from rulewright.data import Floats, Mask
from rulewright.runtime.jit import kernel


def risk_sets(times: Floats, events: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Give the different times, the sum of `events` at each, and the weight of the rows that last at least until it."""
    distinct, indices = np.unique(times, return_inverse=True)
    at_risk = np.bincount(indices, weights)[::-1].cumsum()[::-1]
    return distinct, np.bincount(indices, events).astype(np.float64), at_risk


def kaplan_meier(times: Floats, events: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """Give the different times, and the share that survives past each."""
    distinct, happened, at_risk = risk_sets(times, events * weights, weights)
    return distinct, np.cumprod(1 - np.minimum(happened / at_risk, 1))


def concordance(times: Floats, events: Mask, hazards: Floats, weights: Floats | None = None) -> float:
    """Give Harrell's C: of the pairs in which one row is known to fail first, the share where its hazard is higher."""
    order = np.lexsort([events, -times])
    _, ranks = np.unique(hazards, return_inverse=True)
    weights = np.ones(len(times)) if weights is None else weights
    concordant, comparable = _count_pairs(times[order], events[order], ranks[order], weights[order])
    return float(concordant / comparable) if comparable else np.nan


@kernel
def _count_pairs(times: Any, events: Any, ranks: Any, weights: Any) -> tuple[float, float]:
    """Weigh the concordant and the comparable pairs. Rows come from the latest to the earliest."""
    fenwick = np.zeros(
        ranks.max() + 2
    )  # a Fenwick tree of the later rows' weight, by the rank of their hazard
    at_rank = np.zeros(ranks.max() + 1)
    concordant = comparable = later_weight = 0.0
    n_later = 0
    for row in range(len(times)):
        if not events[row]:
            continue
        while times[n_later] > times[row] or not events[n_later]:
            node = ranks[n_later] + 1
            while node < len(fenwick):
                fenwick[node] += weights[n_later]
                node += node & -node
            at_rank[ranks[n_later]] += weights[n_later]
            later_weight += weights[n_later]
            n_later += 1
        node = ranks[row]
        lower_weight = at_rank[node] / 2  # a tie counts half
        while node:
            lower_weight += fenwick[node]
            node -= node & -node
        concordant += weights[row] * lower_weight
        comparable += weights[row] * later_weight
    return concordant, comparable
