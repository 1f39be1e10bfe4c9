"""Hashes the rows of a table, so that equal rows can be found without comparing them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.data.tables import Floats, Integers

Hashes = NDArray[np.uint64]

#: Cells are hashed in blocks of about this size, which fit the processor's cache, and of at least so many rows.
_BLOCK_CELLS = 32_768
_MIN_BLOCK_ROWS = 16
#: The constants of the SplitMix64 generator, which scatter the bits of a number.
_INCREMENT = np.array([0x9E3779B97F4A7C15], dtype=np.uint64)
_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def row_hashes(values: Floats) -> Hashes:
    """Hash each row of `values`. A row's hash is the sum of its `cell_hashes`, so a further cell can be added."""
    n_rows, n_columns = values.shape
    hashes = np.empty(n_rows, dtype=np.uint64)
    step = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // max(n_columns, 1))
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        hashes[rows] = cell_hashes(values[rows], np.arange(n_columns)).sum(axis=1)
    return hashes


def cell_hashes(cells: NDArray[Any], columns: Integers | int) -> Hashes:
    """Hash each cell together with the number of its column."""
    # Adding zero gives 0 and -0 one bit pattern, and fmin does the same for all missing values.
    bits: Hashes = np.fmin(np.add(cells, 0, dtype=float), np.inf).view(np.uint64)
    bits += np.asarray(columns + 1, dtype=np.uint64) * _INCREMENT
    for multiplier in _MULTIPLIERS:
        bits ^= bits >> 32
        bits *= multiplier
    return bits
