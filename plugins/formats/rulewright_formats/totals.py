"""Rows of totals, which a report puts below its data."""

import re

import numpy as np

from rulewright.data import Floats, Mask
from rulewright_formats.cells import Cells

_TOTAL = re.compile(r"\b(((grand|sub)[ -]?)?totals?|sum|summe|gesamt|all)\b", re.IGNORECASE)
_ONLY_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
_MOST_TOTALS = 10_000


def total_rows(texts: list[Cells], numbers: Floats) -> Mask:
    """The rows whose numbers are the sums of those above, where a word says so or the row is the last.

    A last row that alone is called "Total" is one whatever it holds, since some of its cells may be means.
    """
    rows = len(numbers)
    named, totals = np.zeros(rows, dtype=bool), np.zeros(rows, dtype=bool)
    if rows < 3 or not numbers.shape[1]:
        return totals
    has_new_texts = True
    for own in (cells.texts for cells in texts):
        if (last := own.codes[-1]) >= 0:
            is_new = own.counts()[last] == 1
            has_new_texts &= is_new
            totals[-1] |= is_new and bool(_ONLY_TOTAL.fullmatch(own.values[last]))
        if _TOTAL.search("\n".join(own.values)):
            named |= np.array([*map(bool, map(_TOTAL.search, own.values)), False])[own.codes]
    named[-1] |= has_new_texts
    if not 0 < named.sum() <= min(_MOST_TOTALS, rows / 3):
        return totals
    start, whole = 0, np.zeros(numbers.shape[1])
    for row in np.flatnonzero(named).tolist():
        block, found = np.nansum(numbers[start:row], axis=0), numbers[row]
        whole, filled = whole + block, np.count_nonzero(np.nan_to_num(found))
        for sums, length in ((block, row - start), (whole, row)):
            # A sum of one number and zeros is just an equal number.
            is_sum = np.isclose(found, sums, rtol=1e-6, atol=0) & (found != 0)
            parts = np.count_nonzero(np.nan_to_num(numbers[row - length : row, is_sum]), axis=0)
            totals[row] |= np.count_nonzero(parts > 2) > filled / 2
        start, whole = row + 1, whole + np.nan_to_num(found) * ~totals[row]
    return totals
