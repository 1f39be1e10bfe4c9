"""Hashes the rows of a table, and measures how near they lie to one another.

A row's hash is the sum of the hashes of its cells. So the hash of a row with one cell changed takes one
subtraction and one addition, and it is cheap to ask whether the table holds that row too.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data.tables import Floats, Integers

Hashes = NDArray[np.uint64]

#: Cells are hashed in blocks of about this size, which fit the processor's cache, and of at least so many rows.
_BLOCK_CELLS = 32_768
_MIN_BLOCK_ROWS = 16
#: A changed cell is drawn from a sample of this many rows, and only among its column's commonest values.
_SAMPLE_ROWS = 2000
_MAX_VALUES_DRAWN = 64
#: How many values a column usually has to draw from. This only sizes the blocks.
_USUAL_VALUES_DRAWN = 8
#: The constants of the SplitMix64 generator, which scatter the bits of a number.
_INCREMENT = np.array([0x9E3779B97F4A7C15], dtype=np.uint64)
_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def row_hashes(values: Floats, labels: NDArray[Any]) -> Hashes:
    """Hash each row of `values` together with its label, which counts as one more column."""
    n_rows, n_columns = values.shape
    hashes = _cell_hashes(labels, n_columns)
    step = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // max(n_columns, 1))
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        hashes[rows] += _cell_hashes(values[rows], np.arange(n_columns)).sum(axis=1)
    return hashes


def thin_out(items: NDArray[Any], limit: int) -> NDArray[Any]:
    """Keep at most `limit` evenly spaced items."""
    return items[:: math.ceil(len(items) / limit) or 1]


def crowding(values: Floats, labels: NDArray[Any], hashes: Hashes, probes: Integers) -> Floats:
    """Estimate the chance that changing one cell of a row at random gives another row of the table.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        The distinct rows of a table.
    labels, hashes : ndarray of shape (n_rows,)
        Their labels, and their `row_hashes`.
    probes : ndarray of shape (n_probes,)
        The rows to change.

    Returns
    -------
    ndarray of shape (n_probes, n_columns + 2)
        The chance if the cell is in each column, if it is the label, and if it is any of these.
    """
    n_columns = values.shape[1]
    label_hashes = _cell_hashes(labels[:, None], n_columns)
    # A label that follows from the cells changes with them, so it is left out while they are changed.
    unlabelled = hashes - label_hashes[:, 0]
    known = pd.Index(unlabelled).unique()
    sample = thin_out(values, _SAMPLE_ROWS)
    step = max(1, _BLOCK_CELLS // max(len(sample), len(probes) * _USUAL_VALUES_DRAWN))
    chances = []
    for columns in np.split(np.arange(n_columns), range(step, n_columns, step)):
        cells = _cell_hashes(values[probes[:, None], columns], columns)
        chances.append(_redraw(known, unlabelled[probes], cells, _cell_hashes(sample[:, columns], columns)))
    label_sample = thin_out(label_hashes, _SAMPLE_ROWS)
    chances.append(_redraw(pd.Index(hashes), hashes[probes], label_hashes[probes], label_sample))
    hits, changes = np.concatenate(chances, axis=2)
    return np.column_stack([hits / changes, hits.sum(axis=1) / changes.sum(axis=1)])


def _redraw(known: pd.Index, probes: Hashes, cells: Hashes, sample: Hashes) -> tuple[Floats, Floats]:
    """Give the chance that a redrawn cell turns a probe into a `known` row, and the chance that it changes at all.

    All are hashes: `probes` of whole rows, `cells[probe, column]` of their cells in some columns, and
    `sample[row, column]` of the cells to draw from. Both results have the shape of `cells`.
    """
    drawn, columns, shares = _commonest_values(sample)
    replaced = cells.take(columns, axis=1)
    is_same = replaced == drawn
    changed_rows = probes[:, None] - replaced + drawn
    is_hit = (known.get_indexer(changed_rows.ravel()) >= 0).reshape(is_same.shape) & ~is_same
    starts = columns.searchsorted(np.arange(cells.shape[1]))
    hits = np.add.reduceat(is_hit * shares, starts, axis=1)
    unchanged = np.add.reduceat(is_same * shares, starts, axis=1)
    return hits, 1 + 1e-9 - unchanged  # never zero, even for a constant column


def _commonest_values(sample: Hashes) -> tuple[Hashes, Integers, Floats]:
    """List the commonest values of each column in turn, each with its column and its share of the rows."""
    ordered = np.sort(sample.T, axis=1)
    is_new_value = np.ones(ordered.shape, dtype=bool)
    is_new_value[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new_value)
    counts = np.diff(starts, append=ordered.size)
    columns = starts // len(sample)
    by_column_and_count = np.argsort(columns * (len(sample) + 1) - counts, kind="stable")
    rank_in_column = np.arange(len(starts)) - columns.searchsorted(columns)
    kept = by_column_and_count[rank_in_column < _MAX_VALUES_DRAWN]
    return ordered.take(starts[kept]), columns[kept], counts[kept] / len(sample)


def _cell_hashes(cells: NDArray[Any], columns: Integers | int) -> Hashes:
    """Hash each cell together with the number of its column."""
    # Adding zero gives 0 and -0 one bit pattern, and fmin does the same for all missing values.
    bits: Hashes = np.fmin(np.add(cells, 0, dtype=float), np.inf).view(np.uint64)
    bits += np.asarray(columns + 1, dtype=np.uint64) * _INCREMENT
    for multiplier in _MULTIPLIERS:
        bits ^= bits >> 32
        bits *= multiplier
    return bits
