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


def sums(bits: Bits, values: Floats) -> Floats:
    """For sets `bits[set]` and `values[row, k]`: the sum of each k over the rows of each set."""
    totals = np.zeros((len(bits), values.shape[1]))
    _add_up(np.ascontiguousarray(bits), np.ascontiguousarray(values, dtype=np.float64), totals)
    return totals


@kernel
def _add_up(bits: Any, values: Any, totals: Any) -> None:
    for index in range(len(bits)):
        for word in range(bits.shape[1]):
            left = bits[index, word]
            while left:
                row = np.uint64(word * 64) + trailing_zeros(left)
                left &= left - np.uint64(1)
                for k in range(values.shape[1]):
                    totals[index, k] += values[row, k]
