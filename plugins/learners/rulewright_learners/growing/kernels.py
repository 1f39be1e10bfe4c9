"""Sums an objective by bin for many rules at once, and finds each rule's best test on each column."""

import math
from typing import Any, NamedTuple

import numpy as np

from rulewright.jit import kernel, trailing_zeros
from rulewright.search.forms import (
    ABOVE,
    ABOVE_OR_MISSING,
    AT_MOST_OR_MISSING,
    BOUNDS,
    BOUNDS_OR_MISSING,
    EQUALITIES,
    IN,
    MISSING,
    NOT_IN,
    PRESENT,
    UNEQUAL,
    mask_of,
)

#: A rule to extend: its histogram, and what it seeks. `masks` picks the row of the allowed forms.
AIM = np.dtype([("histogram", "i8"), ("masks", "i8"), ("sign", "f8"), ("exponent", "f8")], align=True)
#: The best test on a column. For a set, `rank` is the side of the split.
BEST = np.dtype([("score", "f8"), ("form", "i8"), ("rank", "i8")], align=True)

_COMPLEMENTS = mask_of(ABOVE, UNEQUAL, ABOVE_OR_MISSING, PRESENT)
_WITH_GAP = mask_of(AT_MOST_OR_MISSING, ABOVE_OR_MISSING, MISSING)
_RUNNING = BOUNDS | BOUNDS_OR_MISSING


class Cells(NamedTuple):
    """The bins of row r are `bins[starts[r] : starts[r + 1]]`, as places in a histogram.

    Each column's most common bin, `usual[column]`, is left out: its sums are what the others leave.
    """

    starts: Any
    bins: Any
    usual: Any
    spans: Any


class Scale(NamedTuple):
    """Scores a rule as (gain - mean * curvature) / (curvature * (1 - curvature * shrink) + ridge) ** exponent.

    A set's squared gain is first lowered by `set_cost` for each nat of choice beyond that of one value.
    """

    mean: float
    shrink: float
    ridge: float
    least_weight: float
    most_weight: float
    set_cost: float


@kernel
def list_cells(codes: Any, out: Any) -> None:
    starts, bins, usual, spans = out
    count = 0
    for row in range(codes.shape[1]):
        starts[row] = count
        for column in range(len(codes)):
            bins[count] = place = spans[column].start + codes[column, row]
            count += place != usual[column]
    starts[codes.shape[1]] = count


@kernel
def fill_histograms(cells: Any, rows: Any, bits: Any, histograms: Any, totals: Any) -> None:
    """Adds `rows[r]`, the sums of one row, to the histogram and the total of each set of `bits` that holds it."""
    starts, bins, usual, spans = cells
    for index in range(len(bits)):
        histogram, total = histograms[index], totals[index]
        for word in range(bits.shape[1]):
            left = bits[index, word]
            while left:
                row = np.uint64(word * 64) + trailing_zeros(left)
                left &= left - np.uint64(1)
                gain, curvature, weight = rows[row].gain, rows[row].curvature, rows[row].weight
                total.gain += gain
                total.curvature += curvature
                total.weight += weight
                for cell in range(starts[row], starts[row + np.uint64(1)]):
                    sums = histogram[bins[cell]]
                    sums.gain += gain
                    sums.curvature += curvature
                    sums.weight += weight
        for column in range(len(spans)):
            gain, curvature, weight = total.gain, total.curvature, total.weight
            for place in range(spans[column].start, spans[column].missing + 1):
                gain -= histogram[place].gain
                curvature -= histogram[place].curvature
                weight -= histogram[place].weight
            if weight > 1e-10 * total.weight:  # or else it is rounding
                sums = histogram[usual[column]]
                sums.gain, sums.curvature, sums.weight = gain, max(curvature, 0.0), weight


@kernel
def best_tests(summed: Any, splits: Any, masks: Any, aims: Any, scale: Any, out: Any) -> None:
    """Fills `out[aim, column]`. `summed` is (histograms, totals), and `splits` are those of the histograms."""
    histograms, totals = summed
    offers, spans = splits.offers, splits.spans
    for index in range(len(aims)):
        aim = aims[index]
        bins, total, sign, exponent = histograms[aim.histogram], totals[aim.histogram], aim.sign, aim.exponent
        most = min(scale.most_weight, total.weight * (1 - 1e-9))
        for column in range(len(spans)):
            span, best, mask = spans[column], out[index, column], masks[aim.masks, column]
            gap = bins[span.missing]
            best.score, best_excess, best_size = -np.inf, 0.0 if exponent else -np.inf, 1.0
            for form in range(NOT_IN + 1):
                if not mask >> form & 1 or (UNEQUAL < form < IN and gap.weight == 0):
                    continue
                # Each test is a base, plus or minus one bin or all bins so far.
                whole, with_gap, running = (
                    _COMPLEMENTS >> form & 1,
                    _WITH_GAP >> form & 1,
                    _RUNNING >> form & 1,
                )
                gaps, turn = with_gap - whole, 1.0 - 2 * whole
                gain = whole * total.gain + gaps * gap.gain
                curvature = whole * total.curvature + gaps * gap.curvature
                weight = whole * total.weight + gaps * gap.weight
                # A cut above all values would only test for the gap.
                beyond = total.weight - gap.weight if mask >> PRESENT & 1 or with_gap else np.inf
                first = span.nameable - span.start if EQUALITIES >> form & 1 else 0
                last = span.missing - span.start if form < MISSING else 1 if form < IN else 2
                for rank in range(first, last):
                    g, h, w, choice = gain, curvature, weight, 0.0
                    if form < MISSING:
                        own = bins[span.start + rank]
                        if own.weight == 0:
                            continue
                        g, h, w = g + turn * own.gain, h + turn * own.curvature, w + turn * own.weight
                        if running:
                            gain, curvature, weight, beyond = g, h, w, beyond - own.weight
                            if beyond <= 1e-9 * total.weight:
                                break
                    elif form >= IN:
                        offer = offers[aim.histogram, column, rank]
                        if offer.form != form:
                            continue
                        g, h, w = offer.gain, offer.curvature, offer.weight
                        choice = max(offer.choice - math.log(span.missing - span.start), 0.0)
                    excess = sign * (g - scale.mean * h)
                    size = max(h * (1 - h * scale.shrink), 0.0) + scale.ridge
                    if choice and excess > 0:
                        excess = math.sqrt(max(excess * excess - scale.set_cost * choice * size, 0.0))
                    # For exponents up to 1, this spares most of the powers.
                    hopeless = excess <= best_excess * (min(1.0, size / best_size) if exponent else 1.0)
                    if hopeless or not scale.least_weight <= w <= most:
                        continue
                    score = excess / (math.sqrt(size) if exponent == 0.5 else size**exponent)
                    if score - best.score > 1e-12 * abs(score):
                        best.score, best.form, best.rank, best_excess, best_size = (
                            score,
                            form,
                            rank,
                            excess,
                            size,
                        )
