"""Sets of rows as bits, 64 rows to a word. Row r is bit `r % 64` of word `r // 64`."""

from typing import Any

import numpy as np

from rulewright.data import Floats, Mask
from rulewright.models.matching import Bits, unpacked
from rulewright.runtime.jit import kernel, trailing_zeros

__all__ = ["Bits", "packed", "sums", "unpacked"]


def packed(mask: Mask) -> Bits:
    """Return the rows where a mask is true, as bits. The bits beyond the last row are 0."""
    octets = np.packbits(mask, bitorder="little")
    words = np.zeros((len(mask) + 63) // 64, "<u8")
    words.view(np.uint8)[: len(octets)] = octets
    return words


def sums(bits: Bits, values: Floats, within: Bits | None = None) -> Floats:
    """Add up some columns of values over each of several sets of rows.

    Parameters
    ----------
    bits : ndarray of shape (n_sets, n_words)
        The sets of rows.
    values : ndarray of shape (n_rows, n_columns)
        The values to add up.
    within : ndarray of shape (n_words,), optional
        Only these rows count. By default all do.

    Returns
    -------
    ndarray of shape (n_sets, n_columns)
        The sums.
    """
    if within is None:
        within = packed(np.ones(len(values), bool))
    values = np.ascontiguousarray(values, np.float64)
    totals = np.empty((len(bits), values.shape[1]))
    _add_up(np.ascontiguousarray(bits), within, np.flatnonzero(within), values, totals)
    return totals


@kernel
def _add_up(bits: Any, within: Any, used_words: Any, values: Any, totals: Any) -> None:
    """Fill `totals` as `sums` describes. `used_words` are the indices of the words of `within` that are not 0.

    Three columns are summed at a time, since their sums stay in registers. The last column is repeated to fill up.
    """
    last = values.shape[1] - 1
    for start in range(0, last + 1, 3):
        column_0 = np.uint64(start)
        column_1 = np.uint64(min(start + 1, last))
        column_2 = np.uint64(min(start + 2, last))
        for index in range(len(bits)):
            sum_0 = sum_1 = sum_2 = 0.0
            for word in used_words:
                unvisited = bits[index, np.uint64(word)] & within[np.uint64(word)]
                while unvisited:
                    row = np.uint64(word * 64) + trailing_zeros(unvisited)
                    unvisited &= unvisited - np.uint64(1)
                    sum_0 += values[row, column_0]
                    sum_1 += values[row, column_1]
                    sum_2 += values[row, column_2]
            totals[index, column_0] = sum_0
            totals[index, column_1] = sum_1
            totals[index, column_2] = sum_2
