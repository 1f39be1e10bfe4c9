"""Splits the categories of a column in two, for `region in {north, east}`.

The categories are sorted by what their rows earn, and scanned like thresholds. Among many categories some split
always looks good, so a split must gain more than it costs to name: the log of the number of such sets.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.runtime.jit import kernel
from rulewright_engine.counting.forms import IN, NOT_IN

#: The sums of an `Objective` over the rows of one bin. With the spare field, they fill one vector register.
SUMS = np.dtype([(name, "f8") for name in ("gain", "curvature", "weight", "spare")], align=True)
#: Where a column's bins lie in a histogram. Those before `nameable` can be in no set; `missing` is the last.
SPAN = np.dtype([("start", "i8"), ("nameable", "i8"), ("missing", "i8")], align=True)
#: One side of a split. It names the categories on side `named`; `choice` is the log of the number of such sets.
_OFFER = np.dtype([*SUMS.descr, ("form", "i8"), ("named", "i8"), ("choice", "f8")], align=True)

MAX_VALUES = 20
#: A category with less weight than this is never named.
LEAST_SUPPORT = 5.0
# For sorting, each category gets this much weight of average rows.
_SMOOTHING = 10.0


class Splits(NamedTuple):
    """`offers[histogram, column]` holds the side that earns more, then the other; no weight means no split.

    `sides[histogram, bin]` is 1 or -1 for a category that may be named.
    """

    offers: NDArray[Any]
    sides: NDArray[np.int8]
    spans: NDArray[Any]

    def ranks(self, histogram: int, column: int, side: int) -> tuple[int, ...]:
        """The categories that an offer names."""
        start, _, missing = self.spans.item(column)
        named = self.sides[histogram, start:missing] == self.offers["named"][histogram, column, side]
        return tuple(named.nonzero()[0].tolist())


def split_categories(histograms: NDArray[Any], spans: NDArray[Any], noise: float) -> Splits:
    """`noise` is the variance of a row's gain, for each unit of its curvature."""
    offers = np.zeros((len(histograms), len(spans), 2), _OFFER)
    splits = Splits(offers, np.zeros(histograms.shape, np.int8), spans)
    if noise > 0:
        scratch = np.empty((2, MAX_VALUES + 1), np.int64), np.empty(MAX_VALUES + 1)
        _split_all(histograms, float(noise), tuple(splits), scratch)
    return splits


@kernel
def _split_all(histograms: Any, noise: float, splits: Any, scratch: Any) -> None:
    (offers, all_sides, spans), (leaders, keys) = splits, scratch
    for index in range(len(histograms)):
        for column in range(len(spans)):
            span = spans[column]
            bins, sides = histograms[index], all_sides[index]
            if span.missing - span.nameable < 2:
                continue
            gain = curvature = weight = 0.0
            count = 0
            for at in range(span.start, span.missing):
                gain += bins[at].gain
                curvature += bins[at].curvature
                weight += bins[at].weight
                sides[at] = at >= span.nameable and bins[at].weight >= LEAST_SUPPORT
                count += sides[at]
            if count < 2 or curvature <= 0:
                continue
            mean, prior = gain / curvature, _SMOOTHING * curvature / weight
            best, best_sign, best_size, best_choice = 0.0, 0, 0, 0.0
            for sign in range(-1, 2, 2):
                ranked, known = leaders[(sign + 1) // 2], 0
                for at in range(span.start, span.missing):
                    if sides[at]:
                        key = (
                            sign * (bins[at].gain - mean * bins[at].curvature) / (bins[at].curvature + prior)
                        )
                        place = known
                        while place and keys[place - 1] < key:
                            keys[place], ranked[place] = keys[place - 1], ranked[place - 1]
                            place -= 1
                        keys[place], ranked[place] = key, at
                        known = min(known + 1, MAX_VALUES)
                excess = inside = choice = 0.0
                for size in range(1, min(known, count // 2) + 1):
                    added = bins[ranked[size - 1]]
                    excess += added.gain - mean * added.curvature
                    inside += added.curvature
                    choice += math.log((count - size + 1) / size)
                    net = excess * excess / (2 * noise * inside * (1 - inside / curvature)) - choice
                    if net > best and sign * excess > 0:
                        best, best_sign, best_size, best_choice = net, sign, size, choice
            if not best_sign:
                continue
            for at in range(span.start, span.missing):
                sides[at] *= -best_sign
            for place in range(best_size):
                sides[leaders[(best_sign + 1) // 2, place]] = best_sign
            for side in range(2):
                offer, sign = offers[index, column, side], 1 - 2 * side
                listed = sign == best_sign or 2 * best_size == count
                offer.form, offer.named = IN if listed else NOT_IN, sign if listed else best_sign
                offer.choice = best_choice
                for at in range(span.start, span.missing):
                    if (sides[at] == offer.named) == listed:
                        offer.gain += bins[at].gain
                        offer.curvature += bins[at].curvature
                        offer.weight += bins[at].weight


def spans_of(sizes: Any, unnameable: Any = 0) -> NDArray[Any]:
    """For columns of these sizes, side by side. `unnameable` counts each one's first bins that no set may name."""
    spans = np.empty(len(sizes), SPAN)
    spans["missing"] = np.cumsum(sizes + 1) - 1
    spans["start"] = spans["missing"] - sizes
    spans["nameable"] = spans["start"] + unnameable
    return spans


@kernel
def count_categories(codes: Any, layout: Any, sides: Any, weights: Any, histogram: Any) -> None:
    """Sums in which a positive gains its weight. `layout` is (columns, spans), `sides` (positives, negatives)."""
    columns, spans = layout
    for index in range(len(columns)):
        cells, bins = codes[columns[index]], histogram[spans[index].start :]
        for side in range(2):
            rows = sides[side]
            for i in range(len(rows)):
                weight, sums = weights[rows[i]] if len(weights) else 1.0, bins[cells[rows[i]]]
                sums.gain += weight * (1 - side)
                sums.curvature += weight
                sums.weight += weight
