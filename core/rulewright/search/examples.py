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
from rulewright.data.tables import taken_by_row
from rulewright.runtime.jit import kernel
from rulewright.search.forms import passing_rows, weight_of

Rows = NDArray[np.uint32]

_NO_STEPS = np.empty((0, 2))
_INFINITY, _UNSIGNED = np.uint64(0x7FF << 52), np.uint64(2**63 - 1)


class Cover(NamedTuple):
    """A rule in the making: its conditions, the rows that it covers, and their weights p and n."""

    conditions: tuple[Condition, ...]
    positives: Rows
    negatives: Rows
    p: float
    n: float


@attrs.frozen(eq=False)
class Examples:
    """A table, a class index for each row, and optional weights, all above zero.

    With `n_classes` 0, the labels are a numeric target. `groups` and `times` govern splits, as in a `Dataset`.
    `inputs` holds what the outcome kind takes beside the target, by `RowInput.name`.
    """

    table: Table
    labels: NDArray[Any]
    n_classes: int
    weights: Floats | None = None
    groups: Integers | None = None
    times: Floats | None = None
    inputs: Mapping[str, NDArray[Any]] = attrs.field(factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self) -> Rows:
        return np.arange(len(self), dtype=np.uint32)

    def take(self, rows: Integers | Mask | slice) -> Examples:
        return attrs.evolve(self, table=self.table.take(rows), **taken_by_row(self, rows))

    def weight(self, rows: Rows) -> float:
        return float(len(rows) if self.weights is None else weight_of(self.weights, rows))

    @cached_property
    def kernel_weights(self) -> Floats:
        """Kernels take an empty array for weights that are all 1."""
        return np.empty(0) if self.weights is None else self.weights

    @cached_property
    def total_weight(self) -> float:
        return self.weight(self.rows())

    def class_totals(self, rows: Integers | slice = slice(None)) -> Floats:
        weights = None if self.weights is None else self.weights[rows]
        return np.bincount(self.labels[rows], weights, self.n_classes).astype(np.float64)

    def cover(self, positives: Rows, negatives: Rows, conditions: tuple[Condition, ...] = ()) -> Cover:
        if self.weights is None:
            return Cover(conditions, positives, negatives, float(len(positives)), float(len(negatives)))
        return Cover(conditions, positives, negatives, self.weight(positives), self.weight(negatives))

    def passing(
        self,
        cover: Cover,
        conditions: tuple[Condition, ...],
        codes: Integers,
        tests: Integers,
        steps: Floats = _NO_STEPS,
    ) -> Cover:
        """The rule of these `conditions` on the rows of `cover` that pass. The rest is as for `passing_rows`."""
        _, positives, negatives, _, _ = cover
        rows = np.empty(len(positives) + len(negatives), np.uint32)
        middle, end, p, n = passing_rows(codes, tests, positives, negatives, self.kernel_weights, rows, steps)
        return Cover(conditions, rows[:middle], rows[middle:end], p, n)

    def against_rest(self, label: int, rows: Rows) -> Cover:
        """The empty rule, for one class against the rest of `rows`."""
        positive = self.labels[rows] == label
        return self.cover(rows[positive], rows[~positive])

    @cached_property
    def order(self) -> Rows:
        """All rows, in an order that depends on their content alone.

        Random draws from it give the same model however the user's rows were sorted.
        """
        hashes = _hash_rows(np.asarray(self.table.values, np.float64).view(np.uint64), self._label_bits())
        if self.weights is not None:
            hashes ^= np.ascontiguousarray(self.weights).view(np.uint64)
        return np.argsort(hashes).astype(np.uint32)

    def _label_bits(self) -> NDArray[np.uint64]:
        return self.labels.astype(np.uint64) if self.n_classes else (self.labels + 0.0).view(np.uint64)


@kernel
def _hash_rows(cells: Any, hashes: Any) -> Any:
    """`cells` are the bits of the values. Every NaN counts as infinity."""
    for start in range(0, len(cells), 64):  # a block of rows stays in the cache in either memory order
        for column in range(cells.shape[1]):
            for row in range(start, min(start + 64, len(cells))):
                bits = _INFINITY if cells[row, column] & _UNSIGNED > _INFINITY else cells[row, column]
                mixed = (hashes[row] ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
                hashes[row] = mixed ^ (mixed >> np.uint64(29))
    return hashes
