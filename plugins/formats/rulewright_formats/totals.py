"""Finding the rows of totals that a report puts among its data, wherever they stand."""

import re
from collections.abc import Sequence

import numpy as np

from rulewright.data import Floats, Mask
from rulewright_formats.cells import FileCells, Texts
from rulewright_formats.numbers import is_missing_word, is_number

_SAYS_TOTAL = re.compile(r"\b((sub)?totals?|summe|gesamt)\b|^(sum|all):?$", re.IGNORECASE | re.MULTILINE)
#: A total sums at least this many rows, since a sum of one number and zeros is just an equal number.
_MIN_SUMMED_ROWS = 2
_SUM_TOLERANCE = 1e-6
#: A lone total may be this far from the sum, since it also covers the rows that were left out for lack of a label.
_LONE_TOLERANCE = 0.1


def find_total_rows(columns: Sequence[FileCells], n_rows: int, target: FileCells | None) -> Mask:
    """Mark the rows of totals.

    Rows that say "Total" are such if, in some column, they add up to what the other rows do. So is a lone one
    whose label is a number or a dash, and the only one that does not recur. Failing those, the rows that repeat no
    category are, or the largest of them, if they add up in that way in most of the columns that they fill.

    Parameters
    ----------
    columns : sequence of FileCells
        The columns, which have been through `read_measures`.
    n_rows : int
        Their length.
    target : FileCells or None
        The target, if it holds classes.
    """
    numeric = [cells.numbers for cells in columns if cells.kind == "numeric"]
    nominal = [cells.texts for cells in columns if cells.kind == "nominal"]
    if target:
        nominal.append(target.texts)

    says_total = np.zeros(n_rows, dtype=bool)
    is_new = ~says_total
    for texts in nominal:
        is_new &= np.append(texts.counts() == 1, True)[texts.codes]
        if _SAYS_TOTAL.search("\n".join(texts.values)):
            says_total |= texts.by_row(map(_SAYS_TOTAL.search, texts.values)).astype(bool)
    is_lone = says_total.sum() == 1
    if is_lone and target and _has_stray_label(target.texts, int(says_total.argmax())):
        return says_total
    tolerance = _LONE_TOLERANCE if is_lone else _SUM_TOLERANCE
    if says_total.any() and any(_sum_the_rest(says_total, numbers, tolerance) for numbers in numeric):
        return says_total

    if numeric and is_new.any():
        peaks = [np.fmax(np.abs(numbers), 0).argmax() for numbers in numeric]
        is_largest = np.arange(n_rows) == np.bincount(peaks).argmax()
        for rows in (is_new, is_new & is_largest):
            if 0 < _MIN_SUMMED_ROWS * rows.sum() < n_rows:
                n_filled = sum(np.isfinite(numbers[rows]).any() for numbers in numeric)
                peaked = [numbers for numbers, peak in zip(numeric, peaks, strict=True) if rows[peak]]
                if sum(_sum_the_rest(rows, numbers, _SUM_TOLERANCE) for numbers in peaked) > n_filled / 2:
                    return rows
    return np.zeros(n_rows, dtype=bool)


def _has_stray_label(labels: Texts, row: int) -> bool:
    """Tell whether a row's label is the only one that stands just once, and is a number or a dash or the like."""
    code = labels.codes[row]
    label = labels.values[code]
    return np.flatnonzero(labels.counts() == 1).tolist() == [code] and (
        is_number(label) or is_missing_word(label)
    )


def _sum_the_rest(rows: Mask, numbers: Floats, tolerance: float) -> bool:
    """Tell whether the marked rows of a column are totals of its other rows."""
    numbers = np.nan_to_num(numbers, posinf=0, neginf=0)
    totals = numbers[rows]
    rest = numbers[~rows]
    if _MIN_SUMMED_ROWS * len(totals) > np.count_nonzero(rest):
        return False
    # Sums of flags, or of a few set amounts, may agree by chance. Totals exceed their parts, and mostly differ.
    if np.abs(totals).max() <= np.abs(rest).max() or len(totals) > 2 * len(np.unique(totals)):
        return False
    # Each level of subtotals, and the grand total, counts every row once more.
    levels = np.arange(1, min(len(totals), 3) + 1)
    return bool(np.isclose(totals.sum(), levels * rest.sum(), rtol=tolerance, atol=0).any())
