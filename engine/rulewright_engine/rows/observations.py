"""Turns a table into the observations to learn from, each weighted by the evidence that it holds.

Copies become one heavier row, counts become as many rows, and the weights are scaled so that they add up to the
number of independent rows that the table is worth.
"""

from __future__ import annotations

import math
from typing import Any, Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data.tables import Dataset, Floats, Integers, Mask
from rulewright.search import Examples
from rulewright_engine.rows.repeats import Labelled, Repeats, find_repeats, offsets

Data = TypeVar("Data", Dataset, Examples)

#: Counts are spread out over at most this many rows, or as many as the table has.
_MAX_SPREAD_ROWS = 200_000
#: A larger table keeps its copies if at least this share of its rows are separate observations.
_NEARLY_ALL = 0.999
#: In the effective number of rows, no weight counts for more than this many times this quantile of the weights.
_MAX_WEIGHT_RATIO = 50
_LARGE_WEIGHT_QUANTILE = 0.99
#: The likeness within groups is measured on this many columns, and this quantile of theirs stands for all.
_MAX_COLUMNS_COMPARED = 50
_LIKENESS_QUANTILE = 0.75
#: The user gets a note if less than this share of the rows is left.
_NOTEWORTHY_SHARE = 0.95
#: The cause that such a note names if the rows have groups.
GROUP_LIKENESS = "the likeness of rows within a group"
#: This matches the notes that tell how many rows there are, and how they count.
ROW_NOTES = r"(Each of the|The) [\d,]+ rows (is one|hold) |Given .*, the rows are worth "


@attrs.frozen(eq=False)
class Observations(Generic[Data]):
    """The rows to learn from, weighted by the evidence that they hold.

    Attributes
    ----------
    rows : Dataset or Examples
        Each observation once. The weights add up to the effective number of rows.
    scale : float
        What a weight of 1 in `rows` is in the user's rows or weights.
    dependence : ndarray or None
        For each row, how many rows of its group say the same thing. None stands for ones.
    notes : tuple of str
        Sentences that tell the user what was found.
    """

    rows: Data
    scale: float = 1.0
    dependence: Floats | None = None
    notes: tuple[str, ...] = ()

    def take(self, rows: Integers | Mask) -> Observations[Data]:
        """Give some of the rows, without the notes."""
        dependence = None if self.dependence is None else self.dependence[rows]
        return Observations(self.rows.take(rows), self.scale, dependence)

    def in_given_units(self, weights: Floats) -> Floats:
        """Convert weights, or sums of them, to the user's rows or weights. They are whole again if they were."""
        scaled = weights * self.scale
        whole = np.rint(scaled)
        return np.where(np.abs(scaled - whole) < 1e-9 * scaled, whole, scaled)

    def as_given(self) -> Data:
        """Give the rows with the user's weights."""
        return _with_weights(self.rows, self.in_given_units(self.rows.case_weights))

    @property
    def variances(self) -> Floats:
        """Each row's variance. Any set of rows is worth (sum of weights)² / (sum of these) independent rows."""
        squares = self.rows.case_weights**2
        return squares if self.dependence is None else squares * self.dependence


def observations(data: Data) -> Observations[Data]:
    """Merge copies into one heavier row, spread counts of separate observations out as rows, and scale the weights.

    Parameters
    ----------
    data : Dataset or Examples
        The rows. Any weights must be above zero.

    Returns
    -------
    Observations
        What to learn from. Without weights, equal rows or groups, its `rows` are `data` itself.
    """
    notes = []
    repeats = find_repeats(data)
    if repeats is None and data.repeats == "auto" and _may_be_counts(data.weights):
        notes.append(
            f"Each of the {len(data.labels):,} rows is one observation, whatever its weight. "
            "If the weights count separate cases, set repeats=counts."
        )
    if repeats:
        # A stray copy is not worth a second copy of a large table.
        too_many_to_merge = max(_MAX_SPREAD_ROWS, _NEARLY_ALL * len(data.labels))
        if data.weights is not None or repeats.separate.sum() < too_many_to_merge:
            data = _one_row_per_observation(data, repeats)
        if len(repeats.counts) < _NOTEWORTHY_SHARE * repeats.counts.sum():
            notes.append(repeats.describe())
    dependence = _dependence(data)
    if data.weights is None and dependence is None:
        return Observations(data, notes=tuple(notes))

    weights = data.case_weights
    scale = _weight_of_independent_row(weights, 1 if dependence is None else dependence)
    effective_rows = weights.sum() / scale
    if effective_rows < _NOTEWORTHY_SHARE * len(weights):
        cause = "their weights" if dependence is None else GROUP_LIKENESS
        notes.append(f"Given {cause}, the rows are worth {effective_rows:,.0f} independent ones.")
    is_uniform = np.allclose(weights, scale, rtol=1e-12, atol=0)
    data = attrs.evolve(data, weights=None if is_uniform else weights / scale)
    return Observations(data, scale, dependence, tuple(notes))


def spread_counts(data: Data) -> Data:
    """Turn a row whose weight counts separate observations into that many rows, so that a split can part them."""
    repeats = None if data.weights is None else find_repeats(data)
    if repeats is None or np.all(repeats.separate <= np.bincount(repeats.distinct_index)):
        return data
    return _one_row_per_observation(data, repeats)


def _one_row_per_observation(data: Data, repeats: Repeats) -> Data:
    """Rebuild the rows, in an order that depends on their content alone. Of very many, several share a row."""
    max_rows = max(_MAX_SPREAD_ROWS, len(data.labels))
    n_new_rows = np.ceil(repeats.separate * min(1, max_rows / repeats.separate.sum())).astype(np.int64)
    distinct = np.repeat(np.arange(len(n_new_rows)), n_new_rows)

    # With all occurrences laid end to end, the new rows are taken at even steps among their equals.
    sort_keys = data.weights, data.groups, data.times, repeats.distinct_index
    order = np.lexsort([key for key in sort_keys if key is not None])
    earlier_equals = np.arange(len(distinct)) - offsets(n_new_rows)[distinct]
    occurrences = offsets(repeats.counts)[distinct] + earlier_equals * (repeats.counts / n_new_rows)[distinct]
    rows = order[repeats.multiples[order].cumsum().searchsorted(occurrences, "right")]

    shared_weights = np.bincount(repeats.distinct_index, data.weights) / n_new_rows
    unit_weights = data.case_weights / repeats.multiples
    none_merged = n_new_rows == repeats.counts
    weights = np.where(none_merged[distinct], unit_weights[rows], shared_weights[distinct])
    return _with_weights(data.take(rows), weights)


def _weight_of_independent_row(weights: Floats, dependence: Floats | int) -> float:
    """Give the total weight divided by Kish's effective number of rows."""
    # One huge weight must not make all other rows count for nothing.
    capped = np.minimum(weights, _MAX_WEIGHT_RATIO * np.quantile(weights, _LARGE_WEIGHT_QUANTILE))
    relative = capped / capped.max()
    return float(capped.max() * np.average(relative * dependence, weights=relative))


def _dependence(data: Labelled) -> Floats | None:
    """Give Moulton's factor: 1 + (rows in the group - 1) * likeness of their targets * likeness of their columns."""
    if data.groups is None:
        return None
    _, groups, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(groups):
        return None
    columns = data.table.values.T
    step = math.ceil(len(columns) / _MAX_COLUMNS_COMPARED)
    by_column = [_likeness(column, groups) for column in columns[::step]]
    varying = [likeness for likeness in by_column if not np.isnan(likeness)]
    likeness = _likeness(data.labels, groups) * np.quantile(varying or [1], _LIKENESS_QUANTILE)
    return 1 + (sizes[groups] - 1) * likeness if likeness > 0 else None


def _likeness(column: NDArray[Any], groups: Integers) -> float:
    """Give the intraclass correlation of the column's ranks, or NaN if it is constant."""
    ranks = np.unique(column, return_inverse=True)[1]
    if not ranks.any():
        return np.nan
    sizes = np.bincount(groups)
    residuals = ranks - (np.bincount(groups, ranks) / sizes)[groups]
    variance_within = residuals @ residuals / (len(ranks) - len(sizes))
    return max(0.0, float(1 - variance_within / ranks.var(ddof=1)))


def _may_be_counts(weights: Floats | None) -> bool:
    return weights is not None and not np.any(weights % 1)


def _with_weights(data: Data, weights: Floats) -> Data:
    return attrs.evolve(data, weights=None if np.all(weights == 1) else weights)
