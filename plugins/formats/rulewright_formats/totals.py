"""Finding the rows of totals that a report puts among and below its data."""

import re
from collections.abc import Sequence

import numpy as np

from rulewright.data import Floats, Mask
from rulewright_formats.cells import FileCells

_MENTIONS_TOTAL = re.compile(r"\b(((grand|sub)[ -]?)?totals?|sum|summe|gesamt|all)\b", re.IGNORECASE)
_IS_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
#: A total sums at least this many rows, since a sum of one number and zeros is just an equal number.
_MIN_SUMMED_ROWS = 3
_MAX_TOTALS = 10_000
_SUM_TOLERANCE = 1e-6


def find_total_rows(columns: Sequence[FileCells], matrix: Floats, target: FileCells | None) -> Mask:
    """Mark the rows of totals.

    A row is one if most of its numbers are the sums of those above, and if a word in it says so or it is the last
    and repeats no category. A last row that alone is called "Total" is one whatever it holds, since some of its
    cells may be means.

    Parameters
    ----------
    columns, matrix
        The argument and the result of `read_measures`.
    target : FileCells or None
        The target, if it holds classes.
    """
    is_numeric = [cells.kind == "numeric" for cells in columns]
    n_rows = len(matrix)
    is_total = np.zeros(n_rows, dtype=bool)
    if n_rows < _MIN_SUMMED_ROWS or not any(is_numeric):
        return is_total

    is_candidate = is_total.copy()
    last_row_is_new = True
    nominal = [cells.texts for cells in columns if cells.kind == "nominal"]
    if target:
        nominal.append(target.texts)
    for texts in nominal:
        last = texts.codes[-1]
        if last >= 0 and texts.counts()[last] > 1:
            last_row_is_new = False
        elif last >= 0 and _IS_TOTAL.fullmatch(texts.values[last]):
            is_total[-1] = True
        if _MENTIONS_TOTAL.search("\n".join(texts.values)):
            is_candidate |= texts.by_row(map(_MENTIONS_TOTAL.search, texts.values)).astype(bool)
    is_candidate[-1] |= last_row_is_new
    if not 0 < is_candidate.sum() <= min(_MAX_TOTALS, n_rows / _MIN_SUMMED_ROWS):
        return is_total

    numbers = matrix if all(is_numeric) else matrix[:, is_numeric]
    start = 0  # the row after the previous candidate
    grand_sums = np.zeros(numbers.shape[1])
    for row in np.flatnonzero(is_candidate).tolist():
        candidate = np.nan_to_num(numbers[row])
        sub_sums = np.nansum(numbers[start:row], axis=0)
        grand_sums += sub_sums
        for sums, first in ((sub_sums, start), (grand_sums, 0)):
            is_sum = np.isclose(numbers[row], sums, rtol=_SUM_TOLERANCE, atol=0) & (candidate != 0)
            n_summed = np.count_nonzero(np.nan_to_num(numbers[first:row, is_sum]), axis=0)
            is_total[row] |= np.sum(n_summed >= _MIN_SUMMED_ROWS) > np.count_nonzero(candidate) / 2
        if not is_total[row]:
            grand_sums += candidate
        start = row + 1
    return is_total
