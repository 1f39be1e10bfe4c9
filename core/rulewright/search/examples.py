"""The training examples, and the part of them that a rule covers."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers, Mask, Table
from rulewright.data.tables import RepeatsMeaning, WeightedRows, taken_by_row
from rulewright.runtime.jit import kernel

#: Indices of rows, in the type that the kernels take.
Rows = NDArray[np.uint32]

# In the bits of a double: infinity, and everything but the sign.
_INFINITY_BITS = np.uint64(0x7FF << 52)
_MAGNITUDE_BITS = np.uint64(2**63 - 1)
# The multiplier of Fibonacci hashing: 2**64 divided by the golden ratio.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# So many rows are hashed together. They stay in the cache whether the table is stored by row or by column.
_ROWS_PER_BLOCK = 64


class Cover(NamedTuple):
    """A rule in the making, with the rows that it covers.

    `Examples.against_rest` gives the empty rule, and `SearchSpace.refine` makes a rule longer.

    Attributes
    ----------
    conditions : tuple of Condition
        The rule's conditions, in the order in which they were added.
    positives : ndarray of uint32
        The covered rows that have the class which the rule is to predict.
    negatives : ndarray of uint32
        The other covered rows.
    p : float
        The weight of the positives, which is their number if rows have no weights.
    n : float
        The weight of the negatives.
    """

    conditions: tuple[Condition, ...]
    positives: Rows
    negatives: Rows
    p: float
    n: float


@attrs.frozen(eq=False)
class Examples(WeightedRows):
    """A training set: a table, and a label for each of its rows. Its length is the number of rows.

    Parameters
    ----------
    table : Table
        The attributes and their values.
    labels : ndarray of shape (n_rows,)
        The index of each row's class, or the target itself if that is a number.
    n_classes : int
        The number of classes, or 0 if the target is a number.
    weights : ndarray of shape (n_rows,), optional
        The rows' weights, all above zero. By default each row weighs 1.
    groups : ndarray of shape (n_rows,), optional
        A code for each row's group. A split keeps the rows of a group together.
    times : ndarray of shape (n_rows,), optional
        Each row's time. A split holds out the later rows.
    inputs : mapping of str to ndarray, optional
        What the outcome kind takes for each row beside the target, by `RowInput.name`.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        What equal rows and weights are taken for, as in `RuleEstimator`.
    """

    table: Table
    labels: NDArray[Any]
    n_classes: int
    weights: Floats | None = None
    groups: Integers | None = None
    times: Floats | None = None
    inputs: Mapping[str, NDArray[Any]] = attrs.field(factory=dict, kw_only=True)
    repeats: RepeatsMeaning = attrs.field(default="auto", kw_only=True)

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self) -> Rows:
        """Return the indices of all rows, in the type that a `Cover` holds."""
        return np.arange(len(self), dtype=np.uint32)

    def take(self, rows: Integers | Mask | slice) -> Examples:
        """Select some rows.

        Parameters
        ----------
        rows : ndarray or slice
            Indices, a Boolean mask or a slice.

        Returns
        -------
        Examples
            These rows with their labels, weights and other inputs, numbered from 0 again.
        """
        return attrs.evolve(self, table=self.table.take(rows), **taken_by_row(self, rows))

    def weight(self, rows: Rows) -> float:
        """Add up the weights of some rows.

        Parameters
        ----------
        rows : ndarray of uint32
            Their indices.

        Returns
        -------
        float
            Their weight, which is their number if rows have no weights.
        """
        return float(len(rows) if self.weights is None else sum_weights(self.weights, rows))

    @cached_property
    def kernel_weights(self) -> Floats:
        """The weights as kernels take them: an empty array stands for weights that are all 1."""
        return np.empty(0) if self.weights is None else self.weights

    @cached_property
    def total_weight(self) -> float:
        """The weight of all rows."""
        return self.weight(self.rows())

    def class_totals(self, rows: Integers | slice = slice(None)) -> Floats:
        """Add up the weights of each class.

        Parameters
        ----------
        rows : ndarray or slice, optional
            The rows to count. By default all are counted.

        Returns
        -------
        ndarray of shape (n_classes,)
            The weight of each class among these rows.
        """
        weights = None if self.weights is None else self.weights[rows]
        return np.bincount(self.labels[rows], weights, self.n_classes).astype(np.float64)

    def cover(self, positives: Rows, negatives: Rows, conditions: tuple[Condition, ...] = ()) -> Cover:
        """Make a rule whose rows are known.

        Parameters
        ----------
        positives, negatives : ndarray of uint32
            The rows that the rule covers.
        conditions : tuple of Condition, default=()
            The rule's conditions. They are not evaluated.

        Returns
        -------
        Cover
            The rule, with the weights of its rows.
        """
        return Cover(conditions, positives, negatives, self.weight(positives), self.weight(negatives))

    def against_rest(self, label: int, rows: Rows) -> Cover:
        """Make the empty rule for one class against all others, with which a search starts.

        Parameters
        ----------
        label : int
            The index of the positive class.
        rows : ndarray of uint32
            The rows to learn from, such as `examples.rows()`.

        Returns
        -------
        Cover
            A rule without conditions that covers `rows`.
        """
        is_positive = self.labels[rows] == label
        return self.cover(rows[is_positive], rows[~is_positive])

    @cached_property
    def order(self) -> Rows:
        """All rows, in an order that depends on their content alone.

        Random draws from it give the same model however the user's rows were sorted.
        """
        # Adding 0.0 makes a new array of floats, in which -0.0 has become 0.0.
        label_bits = self.labels.astype(np.uint64) if self.n_classes else (self.labels + 0.0).view(np.uint64)
        hashes = _hash_rows(np.asarray(self.table.values, np.float64).view(np.uint64), label_bits)
        if self.weights is not None:
            hashes ^= np.ascontiguousarray(self.weights).view(np.uint64)
        return np.argsort(hashes).astype(np.uint32)


@kernel
def _hash_rows(cells: Any, hashes: Any) -> Any:
    """Mix `cells[row, column]`, the bits of the table's values, into `hashes[row]`, and return those."""
    for start in range(0, len(cells), _ROWS_PER_BLOCK):
        for column in range(cells.shape[1]):
            for row in range(start, min(start + _ROWS_PER_BLOCK, len(cells))):
                bits = cells[row, column]
                if bits & _MAGNITUDE_BITS > _INFINITY_BITS:  # NaN has many patterns, which must hash alike
                    bits = _INFINITY_BITS
                mixed = (hashes[row] ^ bits ^ (bits >> np.uint64(32))) * _HASH_MULTIPLIER
                hashes[row] = mixed ^ (mixed >> np.uint64(29))
    return hashes


@kernel
def sum_weights(weights: Any, rows: Any) -> float:
    """Add up `weights[rows]` in four partial sums, so that an addition need not wait for the one before."""
    sum_0 = sum_1 = sum_2 = sum_3 = 0.0
    n_in_fours = len(rows) // 4 * 4
    for index in range(np.uint64(0), np.uint64(n_in_fours), np.uint64(4)):
        sum_0 += weights[rows[index]]
        sum_1 += weights[rows[index + np.uint64(1)]]
        sum_2 += weights[rows[index + np.uint64(2)]]
        sum_3 += weights[rows[index + np.uint64(3)]]
    for row in rows[n_in_fours:]:
        sum_0 += weights[row]
    return sum_0 + sum_1 + sum_2 + sum_3


@kernel
def rows_without(rows: Any, removed: Any) -> Any:
    """Return `rows` less `removed`, which is a part of them in the same order."""
    remaining = np.empty(len(rows), np.uint32)
    n_remaining = n_removed = 0
    for index in range(len(rows)):
        if n_removed < len(removed) and rows[index] == removed[n_removed]:
            n_removed += 1
        else:
            remaining[n_remaining] = rows[index]
            n_remaining += 1
    return remaining[:n_remaining]
