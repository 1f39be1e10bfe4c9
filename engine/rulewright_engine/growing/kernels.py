"""Sums an objective by bin for many rules at once, and finds each rule's best test on each column.

A rule's rows are a set of bits. Its histogram is an array of `value_sets.SUMS`: the bins of all columns side by
side, and then one more record with the total over its rows.
"""

import math
from typing import Any

import numpy as np

from rulewright.runtime.jit import add_fields, count_ones, kernel, trailing_zeros
from rulewright_engine.counting import forms

#: A test, and how it scores: score = excess / size ** exponent. For a set, the rank is the side of the split.
SCORED_TEST = np.dtype(
    [("column", "i8"), ("form", "i8"), ("rank", "i8"), ("score", "f8"), ("excess", "f8"), ("size", "f8")]
)

#: Sums of weights or gains that differ by less than this share count as equal.
TOLERANCE = 1e-9
#: A weight below this share of the total is what rounding left of a subtraction.
RESIDUE = 1e-10
# Scores that differ by less than this share are tied, and the earlier test wins.
_TIE = 1e-12
# This floor on a divisor makes 0/0 give 0.
_TINY = 1e-300

# The forms whose rows are all but some bins, those that hold the missing values, and those that are thresholds.
_COMPLEMENTS = forms.mask_of(forms.ABOVE, forms.UNEQUAL, forms.ABOVE_OR_MISSING, forms.PRESENT)
_WITH_MISSING = forms.BOUNDS_OR_MISSING | forms.mask_of(forms.MISSING)
_THRESHOLDS = forms.BOUNDS | forms.BOUNDS_OR_MISSING


@kernel
def list_cells(codes: Any, cells: Any) -> None:
    """Fill the arrays `row_starts` and `cell_bins` of `cells`, which `Layout` describes."""
    spans, modal_bins, blocks, row_starts, cell_bins = cells
    n_rows = codes.shape[1]
    n_cells = 0
    for block, starts in enumerate(row_starts):
        for row in range(n_rows):
            starts[row] = n_cells
            for column in range(blocks[block], blocks[block + 1]):
                bin_index = spans[column].start + codes[column, row]
                cell_bins[n_cells] = bin_index - spans[blocks[block]].start
                n_cells += bin_index != modal_bins[column]
        starts[n_rows] = n_cells


@kernel
def gather_rows(gains: Any, curvatures: Any, weights: Any, within: Any, row_sums: Any) -> Any:
    """Copy an objective into `row_sums`, and clear the bits of `within` whose rows have no curvature.

    Empty `weights` are all 1. Over the rows left `within`, it returns the mean gain for a unit of curvature,
    the sum of the curvatures, the sum of the weights, and the variance of the gain for a unit of curvature.
    """

    def is_within(row: int) -> Any:
        return within[row >> 6] >> np.uint64(row & 63) & np.uint64(1)

    gain = curvature = weight = squares = 0.0
    for row, sums in enumerate(row_sums):
        sums.gain = gains[row]
        sums.curvature = curvatures[row]
        sums.weight = weights[row] if len(weights) else 1.0
        sums.spare = 0
        within[row >> 6] &= ~(np.uint64(sums.curvature == 0) << np.uint64(row & 63))
        is_counted = is_within(row)
        gain += sums.gain * is_counted
        curvature += sums.curvature * is_counted
        weight += sums.weight * is_counted
    curvature = max(curvature, _TINY)
    mean = gain / curvature
    for row, sums in enumerate(row_sums):
        residual = (sums.gain - mean * sums.curvature) * is_within(row)
        squares += residual * (residual / max(sums.weight, _TINY))
    return mean, curvature, weight, squares / curvature


@kernel
def fill_histograms(cells: Any, row_sums: Any, bits: Any, histograms: Any) -> None:
    """Add up `row_sums` over the rows of `bits[rule]` into `histograms[rule]`, which must be zero."""
    spans, modal_bins, blocks, row_starts, cell_bins = cells
    for block in range(len(row_starts)):
        starts = row_starts[block]
        for rule in range(len(bits)):
            histogram = histograms[rule]
            block_bins = histograms[rule, spans[blocks[block]].start :]
            gain = curvature = weight = 0.0
            for word in range(bits.shape[1]):
                unvisited = bits[rule, word]
                while unvisited:
                    row = np.uint64(word * 64) + trailing_zeros(unvisited)
                    unvisited &= unvisited - np.uint64(1)
                    sums = row_sums[row]
                    gain += sums.gain
                    curvature += sums.curvature
                    weight += sums.weight
                    for cell in range(starts[row], starts[row + np.uint64(1)]):
                        add_fields(block_bins[cell_bins[cell]], sums)
            total = histogram[-1]
            total.gain, total.curvature, total.weight = gain, curvature, weight

            # Each column's modal bin gets what its other bins leave of the total.
            for column in range(blocks[block], blocks[block + 1]):
                gain, curvature, weight = total.gain, total.curvature, total.weight
                for index in range(np.uint64(spans[column].start), np.uint64(spans[column].missing + 1)):
                    sums = histogram[index]
                    gain -= sums.gain
                    curvature -= sums.curvature
                    weight -= sums.weight
                if weight > RESIDUE * total.weight:
                    sums = histogram[modal_bins[column]]
                    sums.gain = gain
                    sums.curvature = max(curvature, 0.0)
                    sums.weight = weight


@kernel
def choose_fewer_rows(bits: Any, parents: Any, parent_bits: Any) -> None:
    """Replace `bits[rule]` by the rows that the rule lost from `parent_bits[parents[rule]]`, if those are fewer.

    Otherwise `parents[rule]` becomes -1, which stands for no parent.
    """
    for rule, parent in enumerate(parents):
        if parent >= 0:
            n_kept = n_before = np.int64(0)
            for word in range(bits.shape[1]):
                n_kept += np.int64(count_ones(bits[rule, word]))
                n_before += np.int64(count_ones(parent_bits[parent, word]))
            if 2 * n_kept > n_before:
                for word in range(bits.shape[1]):
                    bits[rule, word] ^= parent_bits[parent, word]
            else:
                parents[rule] = -1


@kernel
def subtract_from_parents(histograms: Any, parents: Any, parent_histograms: Any) -> None:
    """Turn each histogram of lost rows, as `choose_fewer_rows` chose them, into that of the rule's rows."""
    for rule, parent in enumerate(parents):
        if parent >= 0:
            wholes = parent_histograms[parent]
            residue = RESIDUE * wholes[-1].weight
            for index, sums in enumerate(histograms[rule]):
                whole = wholes[index]
                has_rows = whole.weight - sums.weight > residue
                sums.gain = (whole.gain - sums.gain) * has_rows
                sums.curvature = max(whole.curvature - sums.curvature, 0.0) * has_rows
                sums.weight = (whole.weight - sums.weight) * has_rows


@kernel
def find_best_tests(
    histograms: Any, split_sides: Any, spans: Any, masks: Any, aims: Any, scoring: Any, leaders: Any
) -> None:
    """Find the best test on each of the best columns, for each way in which a rule is to grow.

    Parameters
    ----------
    histograms : ndarray of shape (n_rules, n_bins + 1)
        The sums over each rule's rows.
    split_sides : ndarray of shape (n_rules, n_columns, 2)
        The sets on offer: `CategorySplits.sides`.
    spans, masks : ndarray
        As in `Layout`.
    aims : ndarray of shape (n_aims, 4)
        Each row holds the index of a rule, the sign and the exponent by which it grows, and its length.
    scoring : tuple
        `mean`, `shrink`, `ridge`, `min_weight` and `max_weight`. A test whose rows have the gain G and
        the curvature H has the excess `sign * (G - mean * H)` and the size `H * (1 - H * shrink) + ridge`.
        Its rows' weight must lie within the two limits.
    leaders : ndarray of SCORED_TEST, of shape (n_aims, n_leaders + 1)
        Gets the tests that beat the rule, the best first. In the places left over, the column is -1. The last
        place is working memory.
    """
    mean, shrink, ridge, min_weight, max_weight = scoring
    for aim, (rule_index, sign, exponent, n_conditions) in enumerate(aims):
        rule = int(rule_index)
        histogram = histograms[rule]
        total = histogram[-1]
        best = leaders[aim]
        challenger = best[-1]
        most_weight = min(max_weight, total.weight * (1 - TOLERANCE))

        # A test must beat the rule as it is, unless that is empty. With an exponent, it must also gain.
        excess = sign * (total.gain - mean * total.curvature) if n_conditions else -np.inf
        excess *= 1 + math.copysign(TOLERANCE, excess)
        if exponent:
            excess = max(excess, 0.0)
        size = max(total.curvature * (1 - total.curvature * shrink), 0.0) + ridge
        for leader in best:
            leader.column = -1
            leader.score = excess / size**exponent
            leader.excess = excess
            leader.size = size

        criteria = sign, exponent, mean, shrink, ridge, min_weight, most_weight
        for column, span in enumerate(spans):
            mask = masks[int(sign < 0), column]
            if _beat_challenger(histogram, span, mask, split_sides[rule, column], criteria, challenger):
                challenger.column = column
                position = len(best) - 2
                while position and _is_higher(challenger.score, best[position - 1].score):
                    best[position] = best[position - 1]
                    position -= 1
                best[position] = challenger
                best[-1] = best[-2]  # the next column must beat the worst leader


@kernel
def _is_higher(score: float, other: float) -> bool:
    return score - other > _TIE * abs(score)


@kernel
def _beat_challenger(histogram: Any, span: Any, mask: int, sides: Any, criteria: Any, challenger: Any) -> Any:
    """Write one column's best test to `challenger` if it scores higher than that, and return whether it did."""
    sign, exponent, mean, shrink, ridge, min_weight, max_weight = criteria
    total = histogram[-1]
    missing = histogram[span.missing]
    challenger.form = -1

    def consider(form: int, rank: int, gain: float, curvature: float, weight: float) -> None:
        excess = sign * (gain - mean * curvature)
        size = max(curvature * (1 - curvature * shrink), 0.0) + ridge
        # A geometric mean is at least the harmonic one. This bound spares most of the powers.
        may_win = excess * (size + exponent * (challenger.size - size)) > challenger.excess * size
        if may_win and min_weight <= weight <= max_weight:
            score = excess / (math.sqrt(size) if exponent == 0.5 else size**exponent)
            if _is_higher(score, challenger.score):
                challenger.form = form
                challenger.rank = rank
                challenger.score = score
                challenger.excess = excess
                challenger.size = size

    for form in range(forms.IN):
        if not mask >> form & 1 or (form > forms.UNEQUAL and missing.weight == 0):
            continue
        # A test's rows are a base (none or all, with or without the missing ones), plus or minus some bins.
        is_complement = _COMPLEMENTS >> form & 1
        has_missing = _WITH_MISSING >> form & 1
        missing_sign = has_missing - is_complement
        bin_sign = -1.0 if is_complement else 1.0
        base_gain = is_complement * total.gain + missing_sign * missing.gain
        base_curvature = is_complement * total.curvature + missing_sign * missing.curvature
        base_weight = is_complement * total.weight + missing_sign * missing.weight
        if form >= forms.MISSING:
            consider(form, 0, base_gain, base_curvature, base_weight)
            continue
        # A cut above all values only asks whether the value is missing, so it is left to that form if offered.
        weight_above = total.weight - missing.weight if mask >> forms.PRESENT & 1 or has_missing else np.inf
        is_threshold = _THRESHOLDS >> form & 1
        for rank in range(0 if is_threshold else span.nameable - span.start, span.missing - span.start):
            sums = histogram[span.start + rank]
            if sums.weight == 0:
                continue
            gain = base_gain + bin_sign * sums.gain
            curvature = base_curvature + bin_sign * sums.curvature
            weight = base_weight + bin_sign * sums.weight
            if is_threshold:
                base_gain, base_curvature, base_weight = gain, curvature, weight
                weight_above -= sums.weight
                if weight_above <= TOLERANCE * total.weight:
                    break
            consider(form, rank, gain, curvature, weight)

    for form in range(forms.IN, forms.NOT_IN + 1):
        for index, side in enumerate(sides):
            if mask >> form & 1 and side.form == form:
                consider(form, index, side.gain, side.curvature, side.weight)
    return challenger.form >= 0
