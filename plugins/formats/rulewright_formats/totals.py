"""Finding the rows of totals that a report puts among its data, wherever they stand."""

import re
from collections.abc import Sequence

import numpy as np

from rulewright.data import Floats, Mask
from rulewright_formats.cells import FileCells, Texts
from rulewright_formats.numbers import is_number

_SAYS_TOTAL = re.compile(r"\b((sub)?totals?|summe|gesamt)\b|^(sum|all):?$", re.IGNORECASE | re.MULTILINE)
#: A total sums at least this many rows, since a sum of one number and zeros is just an equal number.
_MIN_SUMMED_ROWS = 2
_SUM_TOLERANCE = 1e-6
#: A lone total may be this far from the sum, since it also covers the rows that were left out for lack of a label.
_LONE_TOLERANCE = 0.1


def find_total_rows(columns: Sequence[FileCells], matrix: Floats, target: FileCells | None) -> Mask:
    """Mark the rows of totals.

    Rows that say "Total" are such if, in some column, they add up to what the other rows do. So is a lone one
    whose label is a number and the only one that does not recur. Failing those, one row is if it repeats
    no category, and most of its numbers are the sums of all the others.

    Parameters
    ----------
    columns, matrix
        The argument and the result of `read_measures`.
    target : FileCells or None
        The target, if it holds classes.
    """
    is_numeric = np.array([cells.kind == "numeric" for cells in columns])
    nominal = [cells.texts for cells in columns if cells.kind == "nominal"]
    if target:
        nominal.append(target.texts)

    says_total = np.zeros(len(matrix), dtype=bool)
    repeats_category = says_total.copy()
    for texts in nominal:
        repeats_category |= np.append(texts.counts() > 1, False)[texts.codes]
        if _SAYS_TOTAL.search("\n".join(texts.values)):
            says_total |= texts.by_row(map(_SAYS_TOTAL.search, texts.values)).astype(bool)
    numeric = [cells.numbers for cells in columns if cells.kind == "numeric"]
    is_lone = says_total.sum() == 1
    if is_lone and target and _is_odd_number(target.texts, int(says_total.argmax())):
        return says_total
    tolerance = _LONE_TOLERANCE if is_lone else _SUM_TOLERANCE
    if says_total.any() and any(_sum_the_rest(says_total, numbers, tolerance) for numbers in numeric):
        return says_total

    # Without the word, only the row with the largest numbers can be the sum of the others.
    is_largest = np.zeros(len(matrix), dtype=bool)
    if numeric and not repeats_category.all():
        peaks = [np.fmax(np.abs(numbers), 0).argmax() for numbers in numeric]
        row = np.bincount(peaks).argmax()
        is_largest[row] = not repeats_category[row]
        summed = [numbers for numbers, peak in zip(numeric, peaks, strict=True) if peak == row]
        n_sums = sum(_sum_the_rest(is_largest, numbers, _SUM_TOLERANCE) for numbers in summed)
        is_largest &= n_sums > np.count_nonzero(np.nan_to_num(matrix[row, is_numeric])) / 2
    return is_largest


def _is_odd_number(labels: Texts, row: int) -> bool:
    """Tell whether a row's label is a number, and the only label that stands just once, as a sum or a mean does."""
    code = labels.codes[row]
    return np.flatnonzero(labels.counts() == 1).tolist() == [code] and is_number(labels.values[code])


def _sum_the_rest(rows: Mask, numbers: Floats, tolerance: float) -> bool:
    """Tell whether the marked rows of a column are totals of its other rows."""
    numbers = np.nan_to_num(numbers, posinf=0, neginf=0)
    totals = numbers[rows]
    rest = numbers[~rows]
    if not 0 < _MIN_SUMMED_ROWS * len(totals) <= np.count_nonzero(rest):
        return False
    if np.abs(totals).max() <= np.abs(rest).max():  # as in a column of flags, whose sums may agree by chance
        return False
    # Each level of subtotals, and the grand total, counts every row once more.
    levels = np.arange(1, min(len(totals), 3) + 1)
    return bool(np.isclose(totals.sum(), levels * rest.sum(), rtol=tolerance, atol=0).any())
