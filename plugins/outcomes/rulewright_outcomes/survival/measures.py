"""How well hazards order times that may be censored."""

from typing import Any

import numpy as np

from rulewright.data import Floats, Mask
from rulewright.runtime.jit import kernel


def concordant_pairs(times: Floats, events: Mask, hazards: Floats, weights: Floats) -> tuple[float, float]:
    """Weigh the pairs in which the row that is known to fail first has the higher hazard, and all with such a row."""
    order = np.lexsort([events, -times])
    _, ranks = np.unique(hazards, return_inverse=True)
    concordant, comparable = _count_pairs(times[order], events[order], ranks[order], weights[order])
    return float(concordant), float(comparable)


@kernel
def _count_pairs(times: Any, events: Any, ranks: Any, weights: Any) -> tuple[float, float]:
    """Weigh the concordant and the comparable pairs. Rows come from the latest to the earliest."""
    # This is a Fenwick tree of the later rows' weight, by the rank of their hazard.
    fenwick = np.zeros(ranks.max() + 2)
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
