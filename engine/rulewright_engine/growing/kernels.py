"""Sums an objective by bin for many rules at once, and finds each rule's best test on each column."""

import math
from typing import Any, NamedTuple

import numpy as np

from rulewright.runtime.jit import add_fields, count_ones, kernel, trailing_zeros
from rulewright_engine.counting.forms import (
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

#: A row of `aims` is a rule to extend: its histogram, what it seeks, and 1 if it may stay as it is.
HISTOGRAM, SIGN, EXPONENT, MAY_STAY = range(4)
#: A test, and how it scores. For a set, the rank is the side of the split.
LEADER = np.dtype(
    [
        *((name, "i8") for name in ("column", "form", "rank")),
        *((name, "f8") for name in ("score", "excess", "size")),
    ]
)

_COMPLEMENTS = mask_of(ABOVE, UNEQUAL, ABOVE_OR_MISSING, PRESENT)
_WITH_GAP = mask_of(AT_MOST_OR_MISSING, ABOVE_OR_MISSING, MISSING)
_RUNNING = BOUNDS | BOUNDS_OR_MISSING


class Cells(NamedTuple):
    """The columns come in blocks whose bins fit in the cache. Block b has those from `blocks[b]` to `blocks[b + 1]`.

    Its bins in row r are `bins[starts[b, r] : starts[b, r + 1]]`, counted from the block's first bin.
    Each column's most common bin, `usual[column]`, is left out: its sums are what the others leave.
    """

    blocks: Any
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
    blocks, starts, bins, usual, spans = out
    count = 0
    for block in range(len(starts)):
        for row in range(codes.shape[1]):
            starts[block, row] = count
            for column in range(blocks[block], blocks[block + 1]):
                place = spans[column].start + codes[column, row]
                bins[count] = place - spans[blocks[block]].start
                count += place != usual[column]
        starts[block, codes.shape[1]] = count


@kernel
def gather_rows(gains: Any, curvatures: Any, weights: Any, within: Any, rows: Any) -> Any:
    """Fills `rows`, and clears the bits of `within` whose rows have no curvature. Empty `weights` are all 1.

    Returns the mean gain of a unit of curvature, the sums of curvature and of weight, and the noise.
    """
    gain = curvature = weight = squares = 0.0
    for row in range(len(rows)):
        own = rows[row]
        own.gain, own.curvature, own.spare = gains[row], curvatures[row], 0
        own.weight = weights[row] if len(weights) else 1.0
        within[row >> 6] &= ~(np.uint64(own.curvature == 0) << np.uint64(row & 63))
        counts = within[row >> 6] >> np.uint64(row & 63) & np.uint64(1)
        gain += own.gain * counts
        curvature += own.curvature * counts
        weight += own.weight * counts
    curvature = max(curvature, 1e-300)
    mean = gain / curvature
    for row in range(len(rows)):
        residual = rows[row].gain - mean * rows[row].curvature
        residual *= within[row >> 6] >> np.uint64(row & 63) & np.uint64(1)
        squares += residual * (residual / max(rows[row].weight, 1e-300))
    return mean, curvature, weight, squares / curvature


@kernel
def fill_histograms(cells: Any, rows: Any, bits: Any, histograms: Any, totals: Any) -> None:
    """Adds `rows[r]`, the sums of one row, to the histogram and the total of each set of `bits` that holds it."""
    blocks, all_starts, bins, usual, spans = cells
    for block in range(len(all_starts)):
        starts, first = all_starts[block], spans[blocks[block]].start
        for index in range(len(bits)):
            histogram, part, total = histograms[index], histograms[index, first:], totals[index]
            gain = curvature = weight = 0.0
            for word in range(bits.shape[1]):
                left = bits[index, word]
                while left:
                    row = np.uint64(word * 64) + trailing_zeros(left)
                    left &= left - np.uint64(1)
                    own = rows[row]
                    gain, curvature, weight = gain + own.gain, curvature + own.curvature, weight + own.weight
                    for cell in range(starts[row], starts[row + np.uint64(1)]):
                        add_fields(part[bins[cell]], own)
            total.gain, total.curvature, total.weight = gain, curvature, weight
            for column in range(blocks[block], blocks[block + 1]):
                gain, curvature, weight = total.gain, total.curvature, total.weight
                for place in range(np.uint64(spans[column].start), np.uint64(spans[column].missing + 1)):
                    gain -= histogram[place].gain
                    curvature -= histogram[place].curvature
                    weight -= histogram[place].weight
                if weight > 1e-10 * total.weight:  # or else it is rounding
                    sums = histogram[usual[column]]
                    sums.gain, sums.curvature, sums.weight = gain, max(curvature, 0.0), weight


@kernel
def choose_fewer_rows(bits: Any, parents: Any, parents_bits: Any) -> None:
    """A set that has most of its parent's rows becomes the others. Else its place in `parents` becomes -1."""
    for index in range(len(bits)):
        if parents[index] >= 0:
            own, whole, surplus = bits[index], parents_bits[parents[index]], np.int64(0)
            for word in range(len(own)):
                surplus += 2 * np.int64(count_ones(own[word])) - np.int64(count_ones(whole[word]))
            if surplus <= 0:
                parents[index] = -1
            for word in range(len(own) if surplus > 0 else 0):
                own[word] ^= whole[word]


@kernel
def subtract_from_parents(parts: Any, parents: Any, wholes: Any, totals: Any) -> None:
    """`parts[index]`, the sums of some rows, become those of the other rows of `wholes[parents[index]]`."""
    for index in range(len(parts)):
        for place in range(parts.shape[1] if parents[index] >= 0 else 0):
            own, whole = parts[index, place], wholes[parents[index], place]
            is_left = (
                whole.weight - own.weight > 1e-10 * totals[parents[index], 0].weight
            )  # or else it is rounding
            own.gain, own.weight = (whole.gain - own.gain) * is_left, (whole.weight - own.weight) * is_left
            own.curvature = max(whole.curvature - own.curvature, 0.0) * is_left


@kernel
def best_tests(summed: Any, layout: Any, aims: Any, scale: Any, leaders: Any) -> None:
    """`leaders[aim]` gets the best test of each of the best columns, if it beats the rule. Else the column is -1.

    `summed` is (histograms, totals, offers of sets), and `layout` (spans, masks of the forms for each sign).
    """
    (histograms, totals, offers), (spans, masks) = summed, layout
    mean, shrink, ridge, least_weight, most_weight, set_cost = scale
    bottom = leaders.shape[1] - 1
    for index in range(len(aims)):
        at, sign, exponent = np.int64(aims[index, HISTOGRAM]), aims[index, SIGN], aims[index, EXPONENT]
        bins, total, best = histograms[at], totals[at], leaders[index]
        most = min(most_weight, total.weight * (1 - 1e-9))
        excess = sign * (total.gain - mean * total.curvature) if aims[index, MAY_STAY] else -np.inf
        excess *= 1 + 1e-9 if excess > 0 else 1 - 1e-9
        excess = max(excess, 0.0) if exponent else excess
        size = max(total.curvature * (1 - total.curvature * shrink), 0.0) + ridge
        for place in range(bottom + 1):
            bar = best[place]
            bar.column, bar.score, bar.excess, bar.size = -1, excess / size**exponent, excess, size
        for column in range(len(spans)):
            span, mask = spans[column], masks[np.int64(sign < 0), column]
            gap, best_form, best_rank = bins[span.missing], -1, 0
            bar = best[bottom]
            best_score, best_excess, best_size = bar.score, bar.excess, bar.size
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
                        offer = offers[at, column, rank]
                        if offer.form != form:
                            continue
                        g, h, w = offer.gain, offer.curvature, offer.weight
                        choice = max(offer.choice - math.log(span.missing - span.start), 0.0)
                    excess, size = sign * (g - mean * h), max(h * (1 - h * shrink), 0.0) + ridge
                    if choice and excess > 0:
                        excess = math.sqrt(max(excess * excess - set_cost * choice * size, 0.0))
                    # A geometric mean is at least the harmonic one, which spares most of the powers.
                    hopeless = excess * (size + exponent * (best_size - size)) <= best_excess * size
                    if hopeless or not least_weight <= w <= most:
                        continue
                    score = excess / (math.sqrt(size) if exponent == 0.5 else size**exponent)
                    if score - best_score > 1e-12 * abs(score):
                        best_form, best_rank = form, rank
                        best_score, best_excess, best_size = score, excess, size
            if best_form >= 0:
                place = bottom
                while place and best_score - best[place - 1].score > 1e-12 * abs(best_score):
                    best[place] = best[place - 1]
                    place -= 1
                leader = best[place]
                leader.column, leader.form, leader.rank = column, best_form, best_rank
                leader.score, leader.excess, leader.size = best_score, best_excess, best_size
