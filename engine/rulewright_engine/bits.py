"""Sets of rows as bits, 64 rows a word."""

from typing import Any

import numpy as np

from rulewright.data import Floats, Mask
from rulewright.models.matching import Bits, unpacked
from rulewright.runtime.jit import kernel, trailing_zeros

__all__ = ["Bits", "packed", "sums", "unpacked"]


def packed(mask: Mask) -> Bits:
    octets = np.zeros(-(-len(mask) // 64) * 8, dtype=np.uint8)
    octets[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
    return octets.view("<u8")


def sums(bits: Bits, values: Floats, within: Bits | None = None) -> Floats:
    """For sets `bits[set]` and `values[row, k]`: the sum of each k over each set's rows that are `within`."""
    totals, values = np.empty((len(bits), values.shape[1])), np.ascontiguousarray(values, dtype=np.float64)
    within = packed(np.ones(len(values), dtype=bool)) if within is None else within
    _add_up(np.ascontiguousarray(bits), within, np.flatnonzero(within), values, totals)
    return totals


@kernel
def _add_up(bits: Any, within: Any, words: Any, values: Any, totals: Any) -> None:
    """Three columns at a time, whose sums stay in registers."""
    last = values.shape[1] - 1
    for first in range(0, last + 1, 3):
        i, j, k = np.uint64(first), np.uint64(min(first + 1, last)), np.uint64(min(first + 2, last))
        for index in range(len(bits)):
            a = b = c = 0.0
            for word in words:
                left = bits[index, np.uint64(word)] & within[np.uint64(word)]
                while left:
                    row = np.uint64(word * 64) + trailing_zeros(left)
                    left &= left - np.uint64(1)
                    a, b, c = a + values[row, i], b + values[row, j], c + values[row, k]
            totals[index, i], totals[index, j], totals[index, k] = a, b, c
