"""Hashes of rows, and how near the rows of a table lie to one another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.data.tables import Floats, Integers, Mask

Hashes = NDArray[np.uint64]

_CELLS_A_BLOCK = 32_768
# Crowding is measured on a sample of the rows, and on the most common values of each column.
_SAMPLE, _VALUES_TRIED = 2000, 64


def row_hashes(values: Floats, labels: NDArray[Any]) -> Hashes:
    width = values.shape[1]
    hashes, step = _mixed(labels.astype(np.float64), width), max(16, _CELLS_A_BLOCK // max(width, 1))
    for start in range(0, len(values), step):
        hashes[start : start + step] += _mixed(values[start : start + step], np.arange(width)).sum(axis=1)
    return hashes


def crowding(
    values: Floats, labels: NDArray[Any], hashes: Hashes, firsts: Integers, asked: Integers
) -> Floats:
    """The chance that redrawing one cell of an asked row gives another row, by column, and last for any column.

    `hashes` are those of the different rows, in order; `firsts` says where they stand, and `asked` picks some.
    """
    target, sampled = values.shape[1], firsts[:: -(-len(firsts) // _SAMPLE)]
    # Where the target follows from the cells, it changes with them. So it is left out but for its own turn.
    of_cells = hashes - _mixed(labels[firsts].astype(np.float64), target)
    step = max(1, _CELLS_A_BLOCK // max(len(sampled), len(asked) * _VALUES_TRIED // 8))
    known, parts = _HashSet(of_cells), []
    for places in np.split(np.arange(target), range(step, target, step)):
        own, sample = (_mixed(values[rows[:, None], places], places) for rows in (firsts[asked], sampled))
        parts.append(_redrawn(of_cells[asked], own, sample, known))
    own, sample = (_mixed(labels[rows, None].astype(np.float64), target) for rows in (firsts[asked], sampled))
    parts.append(_redrawn(hashes[asked], own, sample, _HashSet(hashes)))
    hits, changes = map(np.hstack, zip(*parts, strict=True))
    return np.asarray(np.c_[hits / changes, hits.sum(axis=1) / changes.sum(axis=1)])


class _HashSet:
    """A set of hashes. A table of their first bits turns most others away, and spares them the binary search."""

    def __init__(self, hashes: Hashes) -> None:
        self._ordered, bits = np.sort(hashes), len(hashes).bit_length() + 4
        self._shift, self._begun = np.uint64(64 - bits), np.zeros(1 << bits, dtype=bool)
        self._begun[self._beginnings(hashes)] = True

    def has(self, hashes: Hashes) -> Mask:
        found: Mask = self._begun.take(self._beginnings(hashes))
        perhaps = hashes[found]
        found[found] = self._ordered.take(np.searchsorted(self._ordered, perhaps), mode="wrap") == perhaps
        return found

    def _beginnings(self, hashes: Hashes) -> Integers:
        return (hashes >> self._shift).view(np.int64)


def _redrawn(rows: Any, own: Any, sample: Any, known: _HashSet) -> tuple[Floats, Floats]:
    """By row and column: the chance that a cell drawn from `sample` gives another known row, and that it differs.

    All are hashes: of whole `rows`, of their `own` cells in some columns, and of the sample's cells there.
    """
    ordered = np.sort(sample.T, axis=1)
    is_first = np.ones(ordered.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_first)
    counts, columns = np.diff(starts, append=ordered.size), starts // len(sample)
    by_count = np.argsort(columns * (len(sample) + 1) - counts, kind="stable")
    common = by_count[np.arange(len(starts)) - np.searchsorted(columns, columns) < _VALUES_TRIED]
    drawn, shares, columns = ordered.ravel()[starts[common]], counts[common] / len(sample), columns[common]
    own, bounds = own.take(columns, axis=1), np.searchsorted(columns, np.arange(len(ordered)))
    same = own == drawn
    hits = known.has(rows[:, None] - own + drawn) & ~same
    return np.add.reduceat(hits * shares, bounds, axis=1), 1 + 1e-9 - np.add.reduceat(
        same * shares, bounds, axis=1
    )


def _mixed(cells: Floats, places: Any) -> Hashes:
    """A hash of each cell and its column. A row's hash is their sum, so that one can be taken out again."""
    bits = np.fmin(cells + 0.0, np.inf).view(np.uint64)  # one bit pattern for zero, and one for missing
    bits += np.asarray(places + 1, dtype=np.uint64) * np.array([0x9E3779B97F4A7C15], dtype=np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(factor)
    return np.asarray(bits)
