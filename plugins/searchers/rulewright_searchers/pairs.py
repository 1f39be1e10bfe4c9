"""Finds the pairs of numeric attributes whose difference tells most about the class.

A quantity's information is taken as if it were normal within each class: the log of its total variance, less
the mean log of its variance within a class. This sees classes that differ in mean or in spread, and for all
pairs at once it needs only one covariance matrix a class.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from rulewright.data import Floats
from rulewright.search import Examples

# Beyond these numbers, it reads a sample of the rows, the attributes that tell most alone, and the largest classes.
_MAX_ROWS = 2000
_MAX_ATTRIBUTES = 2000
_MAX_CLASSES = 30
# A class with fewer rows is ignored.
_MIN_CLASS_ROWS = 5
# The chance that any pair is offered where all attributes are noise.
_FALSE_ALARM = 0.001
# This share of the total variance is added, so that a quantity which is constant in a class stays finite.
_VARIANCE_FLOOR = 0.01
# The variance of a difference is at least this share of that of its terms. Anything less is rounding.
_ROUNDING = 1e-9
# The pairs of this many attributes with all others are computed at once, which bounds the memory.
_ATTRIBUTES_PER_BLOCK = 128


def promising_pairs(examples: Examples, positions: Sequence[int], limit: int) -> list[tuple[int, int]]:
    """Choose the pairs of attributes whose differences are worth testing.

    Parameters
    ----------
    examples : Examples
        The training set.
    positions : sequence of int
        The numeric attributes to pair, by their positions in the table.
    limit : int
        The most pairs to return.

    Returns
    -------
    list of tuple of int
        All pairs if the limit allows that. Otherwise the best of those whose difference tells significantly more
        than either attribute.
    """
    from scipy.special import chdtri  # loading a model that has a difference does not need it

    n_pairs = math.comb(len(positions), 2)
    if n_pairs <= limit:
        return list(combinations(positions, 2))
    rows_by_class = _sample_classes(examples)
    if len(rows_by_class) < 2:
        return []
    kept = np.array(positions)
    with np.errstate(all="ignore"):
        if len(kept) > _MAX_ATTRIBUTES:
            parts = np.array_split(kept, len(kept) // _MAX_ATTRIBUTES + 1)
            alone = np.concatenate([_Moments(examples, rows_by_class, part).alone for part in parts])
            kept = kept[np.sort(np.argsort(-alone, kind="stable")[:_MAX_ATTRIBUTES])]
        gains = _Moments(examples, rows_by_class, kept).pair_gains()
    # Rows times information is a likelihood ratio, which on noise follows chi-squared.
    critical = chdtri(2 * (len(rows_by_class) - 1), _FALSE_ALARM / n_pairs) / sum(map(len, rows_by_class))
    is_significant = gains > critical
    # Rounding keeps the last digits of a matrix product, which vary with its threads, from breaking ties.
    best = np.argsort(-gains[is_significant].round(9), kind="stable")[:limit]
    return list(map(tuple, kept[np.argwhere(is_significant)[best]].tolist()))


def _sample_classes(examples: Examples) -> list[Any]:
    """Sample the rows of each class that has enough. A rare class gives more than its share."""
    sizes = np.bincount(examples.labels)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_CLASSES]
    classes = largest[sizes[largest] >= _MIN_CLASS_ROWS]
    labels = examples.labels[examples.order]
    return [examples.order[labels == label][: _MAX_ROWS // len(classes)] for label in classes]


class _Moments:
    """The means and variances of some attributes in each class. A missing value counts as the mean.

    `alone` holds the information of each attribute by itself.
    """

    def __init__(self, examples: Examples, rows_by_class: list[Any], positions: Any) -> None:
        class_sizes = np.array(list(map(len, rows_by_class)))
        self._shares = class_sizes / class_sizes.sum()
        #: For each class, its values centred and scaled so that their products are covariances.
        self._centred = []
        means = []
        for rows in rows_by_class:
            values = examples.table.values[np.ix_(rows, positions)]
            is_missing = np.isnan(values)
            means.append(np.nansum(values, axis=0) / np.sum(~is_missing, axis=0))
            self._centred.append(np.where(is_missing, 0, values - means[-1]) / np.sqrt(len(rows) - 1))
        self._means = np.array(means)
        self._variances = np.array([np.einsum("ij,ij->j", values, values) for values in self._centred])
        self.alone = self._information(self._means, self._variances)

    def pair_gains(self) -> Floats:
        """Return at [i, j], for i < j, what their difference tells beyond the better of the two attributes."""
        n_attributes = len(self.alone)
        gains = np.zeros((n_attributes, n_attributes))
        for start in range(0, n_attributes, _ATTRIBUTES_PER_BLOCK):
            block = slice(start, start + _ATTRIBUTES_PER_BLOCK)
            covariances = np.array([values[:, block].T @ values[:, start:] for values in self._centred])
            if_independent = self._variances[:, block, None] + self._variances[:, None, start:]
            variances = np.maximum(if_independent - 2 * covariances, _ROUNDING * if_independent)
            means = self._means[:, block, None] - self._means[:, None, start:]
            better_alone = np.maximum.outer(self.alone[block], self.alone[start:])
            gains[block, start:] = self._information(means, variances) - better_alone
        return np.triu(gains, 1)

    def _information(self, means: Floats, variances: Floats) -> Any:
        """Compute the information of quantities that have these moments. The first axis is the class."""
        average = partial(np.tensordot, self._shares, axes=1)
        total_variance = average(variances + (means - average(means)) ** 2)
        within_share = (variances / total_variance + _VARIANCE_FLOOR) / (1 + _VARIANCE_FLOOR)
        return np.nan_to_num(-average(np.log(within_share)), posinf=0, neginf=0)
