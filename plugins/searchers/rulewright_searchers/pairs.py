"""Finds the pairs of numeric attributes whose difference tells most about the class.

A quantity's information is taken as if it were normal within each class: the log of its total variance, less
the mean log of its variance within a class. This sees classes that differ in mean or in spread, and for all
pairs at once it needs only one covariance matrix a class.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from rulewright.data import Floats
from rulewright.search import Examples

# Beyond these numbers, it reads a sample of the rows, and the attributes that tell most on their own.
_MAX_ROWS = 2000
_MAX_ATTRIBUTES = 2000
_MAX_CLASSES = 30

_MIN_CLASS_ROWS = 5
_FALSE_ALARM = 0.001
# A share of the total variance, added so that a quantity which is constant in a class stays finite.
_VARIANCE_FLOOR = 0.01
_BLOCK = 128


def promising_pairs(examples: Examples, positions: Sequence[int], limit: int) -> list[tuple[int, int]]:
    """At most `limit` pairs of `positions`: all of them if that is possible, or else the significant best."""
    from scipy.special import chdtri  # loading a model that has a difference does not need it

    n_pairs = len(positions) * (len(positions) - 1) // 2
    if n_pairs <= limit:
        return list(combinations(positions, 2))
    groups = _rows_by_class(examples)
    if len(groups) < 2:
        return []
    shares = np.array([len(rows) for rows in groups]) / sum(map(len, groups))
    kept = np.array(positions)
    with np.errstate(all="ignore"):
        if len(kept) > _MAX_ATTRIBUTES:
            parts = np.array_split(kept, len(kept) // _MAX_ATTRIBUTES + 1)
            own = np.concatenate([_Moments(examples, groups, part).information(shares) for part in parts])
            kept = kept[np.sort(np.argsort(-own, kind="stable")[:_MAX_ATTRIBUTES])]
        gains = _Moments(examples, groups, kept).gains(shares)
    # Rows times information is a likelihood ratio, which on noise follows chi-squared.
    critical = chdtri(2 * (len(groups) - 1), _FALSE_ALARM / n_pairs) / sum(map(len, groups))
    first, second = np.nonzero(gains > critical)
    # Rounding keeps the last digits of a matrix product, which vary with its threads, from breaking ties.
    best = np.argsort(-gains[first, second].round(9), kind="stable")[:limit]
    return list(zip(kept[first[best]].tolist(), kept[second[best]].tolist(), strict=True))


def _rows_by_class(examples: Examples) -> list[Any]:
    """A sample of the rows of each class that has enough. A rare class gives more than its share."""
    labels, sizes = examples.labels[examples.order], np.bincount(examples.labels)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_CLASSES]
    classes = largest[sizes[largest] >= _MIN_CLASS_ROWS]
    return [examples.order[np.flatnonzero(labels == label)[: _MAX_ROWS // len(classes)]] for label in classes]


class _Moments:
    """The means and variances of some attributes in each class. A missing value counts as the mean."""

    def __init__(self, examples: Examples, groups: list[Any], positions: Any) -> None:
        self.centred, means = [], []
        for rows in groups:
            cells = examples.table.values[np.ix_(rows, positions)]
            missing = np.isnan(cells)
            cells[missing] = 0
            means.append(cells.sum(axis=0) / (len(rows) - missing.sum(axis=0)))
            cells -= means[-1]
            cells[missing] = 0
            self.centred.append(cells / np.sqrt(len(rows) - 1))
        self.means = np.array(means)
        self.variances = np.array([np.einsum("ij,ij->j", cells, cells) for cells in self.centred])

    def information(self, shares: Floats) -> Floats:
        return _information(self.means, self.variances, shares)

    def gains(self, shares: Floats) -> Floats:
        """For i < j: what the difference tells beyond the better of attributes i and j."""
        own = self.information(shares)
        gains = np.zeros((len(own), len(own)))
        for start in range(0, len(own), _BLOCK):
            block, rest = slice(start, start + _BLOCK), slice(start, None)
            covariances = np.array([cells[:, block].T @ cells[:, rest] for cells in self.centred])
            apart = self.variances[:, block, None] + self.variances[:, None, rest]
            variances = np.maximum(apart - 2 * covariances, 1e-9 * apart)
            means = self.means[:, block, None] - self.means[:, None, rest]
            gains[block, rest] = _information(means, variances, shares) - np.maximum(
                own[block, None], own[rest]
            )
        return np.triu(gains, 1)


def _information(means: Floats, variances: Floats, shares: Floats) -> Floats:
    """The first axis is the class."""
    spread = (means - np.tensordot(shares, means, 1)) ** 2
    total = np.tensordot(shares, variances + spread, 1)
    within = (variances / total + _VARIANCE_FLOOR) / (1 + _VARIANCE_FLOOR)
    return np.nan_to_num(-np.tensordot(shares, np.log(within), 1), posinf=0, neginf=0)
