"""Splits the categories of a column in two, for conditions such as `region in {north, east}`.

The categories are sorted by what their rows gain, and scanned like thresholds. Among many categories some split
always looks good, so a split must gain more than its *choice*: the log of the number of sets of its size.
"""

import math
from typing import Any

import numpy as np

from rulewright.data import Integers
from rulewright.runtime.jit import kernel
from rulewright_engine.counting.forms import IN, NOT_IN, SETS
from rulewright_engine.counting.settings import SETTINGS

#: One bin of a histogram: the sums of an `Objective` over its rows. With `spare`, they fill a vector register.
SUMS = np.dtype([("gain", "f8"), ("curvature", "f8"), ("weight", "f8"), ("spare", "f8")], align=True)
# A histogram holds the bins of all columns side by side. A column's bins run from `start` to `missing`, which is
# the bin of its missing values. No condition may name a category before `nameable`.
_SPAN = np.dtype([("start", "i8"), ("nameable", "i8"), ("missing", "i8")], align=True)
# One side of a split: the sums of its rows, its form (IN or NOT_IN), and the sign of the categories that its
# condition names.
_SIDE = np.dtype([*SUMS.descr, ("form", "i8"), ("named", "i8")], align=True)
# Added to a divisor, this makes 0/0 give 0.
_TINY = 1e-300


def spans_of(sizes: Integers, n_unnameable: Any = 0) -> Any:
    """Lay out columns with these numbers of ranks in one histogram, and return the span of each.

    `n_unnameable` counts, for each column, the first bins that no condition may name.
    """
    spans = np.empty(len(sizes), _SPAN)
    spans["missing"] = np.cumsum(sizes + 1) - 1
    spans["start"] = spans["missing"] - sizes
    spans["nameable"] = spans["start"] + n_unnameable
    return spans


class CategorySplits:
    """The best split of each column's categories, for each of several rules.

    Parameters
    ----------
    histograms : ndarray of SUMS, of shape (n_rules, n_bins)
        The sums over each rule's rows.
    spans : ndarray of shape (n_columns,)
        Where each column's bins lie, from `spans_of`.
    forms : ndarray of shape (n_columns,)
        Each column's mask of forms. Only a column that offers sets is split.
    noise : float
        The variance of a row's gain for each unit of its curvature. With 0, nothing is split.

    Attributes
    ----------
    sides : ndarray of shape (n_rules, n_columns, 2)
        The side of each split that gains more, and then the other. They have no weight if there is no split.
    """

    def __init__(self, histograms: Any, spans: Any, forms: Integers, noise: float) -> None:
        self.sides = np.zeros((len(histograms), len(spans), 2), _SIDE)
        self._signs = np.zeros(histograms.shape, np.int8)
        self._spans = spans
        if noise > 0:
            rankings = np.empty((2, SETTINGS.max_set_size + 1), np.int64)
            keys = np.empty(SETTINGS.max_set_size + 1)
            shared = noise, SETTINGS.min_category_weight, rankings, keys
            _split_columns(histograms, spans, forms, self._signs, self.sides, shared)

    def ranks(self, rule: int, column: int, side: int) -> tuple[int, ...]:
        """Return the categories that the condition of one side names."""
        start, _, missing = self._spans.item(column)
        is_named = self._signs[rule, start:missing] == self.sides["named"][rule, column, side]
        return tuple(is_named.nonzero()[0].tolist())


@kernel
def _split_columns(histograms: Any, spans: Any, forms: Any, signs: Any, sides: Any, shared: Any) -> None:
    """Call `_split` for each rule, and each column that offers sets."""
    for column, span in enumerate(spans):
        if forms[column] & SETS:
            for rule in range(len(histograms)):
                part = slice(span.start, span.missing)
                first_nameable = span.nameable - span.start
                _split(histograms[rule, part], first_nameable, signs[rule, part], sides[rule, column], shared)


@kernel
def _split(bins: Any, first_nameable: int, signs: Any, sides: Any, shared: Any) -> None:
    """Find the best split of one column's `bins`, and describe it in the two records of `sides`.

    `signs[category]` becomes 1 on the side that gains more, -1 on the other, and 0 if no set may name it.
    `shared` holds the noise, `min_category_weight`, and the memory for a ranking from each end and for its keys.
    """
    noise, min_weight, rankings, keys = shared
    gain = curvature = 0.0
    n_nameable = 0
    for category, sums in enumerate(bins):
        gain += sums.gain
        curvature += sums.curvature
        signs[category] = category >= first_nameable and sums.weight >= min_weight
        n_nameable += signs[category]
    if n_nameable < 2 or curvature <= 0:
        return
    mean = gain / curvature

    # The smaller side is a run of the categories that gain least (sign -1) or most (sign 1).
    best_net_gain = 0.0
    best_sign = best_size = 0
    for sign in range(-1, 2, 2):
        ranking = rankings[int(sign > 0)]
        n_ranked = 0
        for category, sums in enumerate(bins):
            if signs[category]:  # an insertion sort that keeps only as many as a set may name
                key = sign * (sums.gain - mean * sums.curvature) / (sums.curvature + _TINY)
                position = n_ranked
                while position and keys[position - 1] < key:
                    keys[position] = keys[position - 1]
                    ranking[position] = ranking[position - 1]
                    position -= 1
                keys[position] = key
                ranking[position] = category
                n_ranked = min(n_ranked + 1, len(keys) - 1)
        excess = inside = choice = 0.0
        for size in range(1, min(n_ranked, n_nameable // 2) + 1):
            sums = bins[ranking[size - 1]]
            excess += sums.gain - mean * sums.curvature
            inside += sums.curvature
            choice += math.log((n_nameable - size + 1) / size)
            net_gain = excess * excess / (2 * noise * inside * (1 - inside / curvature)) - choice
            if net_gain > best_net_gain and sign * excess > 0:
                best_net_gain = net_gain
                best_sign = sign
                best_size = size
    if not best_sign:
        return

    for category in range(len(signs)):
        signs[category] *= -best_sign
    for category in rankings[int(best_sign > 0), :best_size]:
        signs[category] = best_sign
    for index, side in enumerate(sides):
        sign = -1 if index else 1
        # The larger side is written as `not in` the smaller one.
        is_listed = sign == best_sign or 2 * best_size == n_nameable
        side.form = IN if is_listed else NOT_IN
        side.named = sign if is_listed else best_sign
        for category, sums in enumerate(bins):
            if (signs[category] == side.named) == is_listed:
                side.gain += sums.gain
                side.curvature += sums.curvature
                side.weight += sums.weight
