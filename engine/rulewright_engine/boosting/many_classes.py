"""Columns for many classes: how widely a class spreads, and more bins than one byte can name."""

import math
from collections.abc import Iterator
from functools import partial

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.runtime.threads import Threads
from rulewright.search import Column, Examples
from rulewright_engine.counting.encoding import Encoding, encode
from rulewright_engine.counting.forms import BOUNDS
from rulewright_engine.growing.columns import MAX_BINS

_MAX_PAIRS = 2000
_BINS_A_CLASS = 2
_MAX_COLUMNS_CUT_AGAIN = 4
_CROWDED_SPREAD = 2.0  # bins


def spreads(encoding: Encoding, examples: Examples) -> Floats:
    """For each column, by how many bins two rows of one class differ on average."""
    rows = examples.order[np.argsort(examples.labels[examples.order], kind="stable")]
    pairs = np.flatnonzero(np.diff(examples.labels[rows]) == 0)
    pairs = pairs[:: len(pairs) // _MAX_PAIRS + 1]
    first, second = (encoding.codes[:, rows[own]].astype(np.int16) for own in (pairs, pairs + 1))
    known = np.maximum(first, second) < encoding.sizes[:, None]
    return np.asarray((np.abs(first - second) * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1))


def further_categories(column: Column, n_classes: int) -> Iterator[Column]:
    """Columns for the next most frequent categories, after those that one byte can name."""
    if column.test != "equal" or _BINS_A_CLASS * n_classes <= MAX_BINS:
        return
    cells = column.values()
    categories, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(categories) <= MAX_BINS:
        return
    order = np.argsort(-counts, kind="stable")
    left = categories[order[counts[order] > 1]][MAX_BINS - 1 : _BINS_A_CLASS * n_classes]
    for start in range(0, len(left), MAX_BINS):
        yield attrs.evolve(
            column, attribute=None, values=partial(_only, column, left[start : start + MAX_BINS])
        )


def _only(column: Column, categories: Floats) -> Floats:
    cells = column.values()
    return np.where(np.isin(cells, categories), cells, np.nan)


def with_finer_cuts(encoding: Encoding, examples: Examples, threads: Threads) -> Encoding:
    """Where several classes share a bin, adds copies of the column that are cut in between."""
    if (copies := math.ceil(_BINS_A_CLASS * examples.n_classes / MAX_BINS)) == 1:
        return encoding
    has_many_values = (encoding.forms == BOUNDS) & (encoding.sizes > MAX_BINS // 2)
    spread = np.where(has_many_values, spreads(encoding, examples), np.inf)
    sharpest = np.argsort(spread, kind="stable")[:_MAX_COLUMNS_CUT_AGAIN]
    crowded = [encoding.columns[index] for index in sharpest if spread[index] < _CROWDED_SPREAD]
    parts = [encoding]
    for copy in range(1, copies):
        parts.append(encode(crowded, len(examples), partial(_shifted_bins, copy / copies), threads))
    return Encoding(
        [column for part in parts for column in part.columns],
        np.concatenate([part.codes for part in parts]),
        np.concatenate([part.sizes for part in parts]),
        np.concatenate([part.forms for part in parts]),
        [levels for part in parts for levels in part.levels],
        [successors for part in parts for successors in part.successors],
    )


def _shifted_bins(shift: float, ordered: Floats, is_date: bool) -> tuple[Floats, Floats]:
    known = ordered[~np.isnan(ordered)]
    places = (np.arange(MAX_BINS - 1) + shift) / MAX_BINS * len(known)
    tops = np.union1d(known[places.astype(np.intp)], known[-1:])
    return tops, known[np.searchsorted(known, tops[:-1], side="right")]
