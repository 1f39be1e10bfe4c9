"""Tells copies of a row from rows that are equal by chance, and says how much evidence each row is.

A whole-number weight counts as that many equal rows. Equal rows are separate observations where the table is
crowded: where changing one cell of a repeated row often gives another of its rows. Elsewhere they are copies,
which add weight but no evidence.
"""

from __future__ import annotations

from typing import Any, Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data.tables import Dataset, Floats, Integers, Mask
from rulewright.search import Examples
from rulewright_engine.rows.crowding import crowding, row_hashes, thin_out

Labelled = Dataset | Examples
Data = TypeVar("Data", Dataset, Examples)

#: Counts are spread out over at most this many rows, or as many as the table has.
_MAX_SPREAD_ROWS = 200_000
#: A larger table keeps its copies if at least this share of its rows are separate observations.
_NEARLY_ALL = 0.999
#: Weights are counts only while their sum stays below this, since larger floats skip whole numbers.
_MAX_EXACT_COUNT = 2**53
#: Fewer distinct rows than this say nothing of copying, not even by a common factor of their counts.
_MIN_DISTINCT_ROWS = 8
#: The columns settle the label if this share of the distinct rows still differ once the label is left out.
_SETTLED_SHARE = 0.9
#: A single column with more values than this is a measure, and not the levels of a designed experiment.
_MAX_DESIGN_LEVELS = 30
#: A row that is this many times as frequent as the median row is a common case, such as all zeros, and no copy.
_COMMON_CASE_RATIO = 50
#: Crowding is measured on about this many cells of repeated rows, but on no fewer than so many rows.
_PROBED_CELLS = 10_000
_MIN_PROBED_ROWS = 50
#: A class's rows are equal by chance if their crowding is at least this part of the share that is repeated.
_MIN_CROWDING = 0.5
#: In the effective number of rows, no weight counts for more than this many times this quantile of the weights.
_MAX_WEIGHT_RATIO = 50
_LARGE_WEIGHT_QUANTILE = 0.99
#: The likeness within groups is measured on this many columns, and this quantile of theirs stands for all.
_MAX_COLUMNS_COMPARED = 50
_LIKENESS_QUANTILE = 0.75
#: The user gets a note if less than this share of the rows is left.
_NOTEWORTHY_SHARE = 0.95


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
        return _with_weights(self.rows, self.in_given_units(_weights(self.rows)))

    @property
    def variances(self) -> Floats:
        """Each row's variance. Any set of rows is worth (sum of weights)² / (sum of these) independent rows."""
        squares = _weights(self.rows) ** 2
        return squares if self.dependence is None else squares * self.dependence


@attrs.frozen(eq=False)
class Repeats:
    """Which rows of a table are equal, and how many separate observations they are.

    Attributes
    ----------
    distinct_index : ndarray of shape (n_rows,)
        For each row, which of the distinct rows it is.
    multiples : ndarray of shape (n_rows,)
        How many equal rows it stands for: its weight if the weights are counts, and else 1.
    counts : ndarray of shape (n_distinct,)
        How often each distinct row occurs, with those multiples.
    separate : ndarray of shape (n_distinct,)
        How many of those occurrences are separate observations. The rest are copies.
    """

    distinct_index: Integers
    multiples: Floats
    counts: Floats
    separate: Floats

    def observation_numbers(self) -> Integers:
        """Number the rows so that copies of one another, and only those, have the same number."""
        order = np.argsort(self.distinct_index, kind="stable")
        distinct = self.distinct_index[order]
        earlier_equals = _offsets(self.multiples[order]) - _offsets(self.counts)[distinct]
        observation = earlier_equals // (self.counts / self.separate)[distinct]
        is_new = (np.diff(distinct) != 0) | (np.diff(observation) != 0)
        numbers = np.zeros_like(order)
        numbers[order[1:]] = is_new.cumsum()
        return numbers

    def describe(self) -> str:
        """Tell the user how the equal rows are counted."""
        start = f"The {self.counts.sum():,.0f} rows hold"
        if self.separate.sum() == self.counts.sum():
            return (
                f"{start} {len(self.counts):,} different ones. In such a table rows are equal by chance, "
                "so each counts as an observation."
            )
        return (
            f"{start} {self.separate.sum():,.0f} observations and copies of them. "
            "Copies add weight but no evidence, and stay on one side of every split."
        )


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
    if repeats := find_repeats(data):
        # A stray copy is not worth a second copy of a large table.
        too_many_to_merge = max(_MAX_SPREAD_ROWS, _NEARLY_ALL * len(data.labels))
        if data.weights is not None or repeats.separate.sum() < too_many_to_merge:
            data = _one_row_per_observation(data, repeats)
        if len(repeats.counts) < _NOTEWORTHY_SHARE * repeats.counts.sum():
            notes.append(repeats.describe())
    dependence = _dependence(data)
    if data.weights is None and dependence is None:
        return Observations(data, notes=tuple(notes))

    weights = _weights(data)
    scale = _weight_of_independent_row(weights, 1 if dependence is None else dependence)
    effective_rows = weights.sum() / scale
    if effective_rows < _NOTEWORTHY_SHARE * len(weights):
        cause = "their weights" if dependence is None else "the likeness of rows within a group"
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


def find_repeats(data: Labelled) -> Repeats | None:
    """Find the equal rows, and guess which are copies. Gives None if no row is repeated, even by its weight."""
    weights = _weights(data)
    has_counts = 1 < weights.max(initial=0) < _MAX_EXACT_COUNT / len(weights) and not np.any(weights % 1)
    outcomes = _outcomes(data)
    hashes = row_hashes(data.table.values, outcomes)
    if not has_counts and np.all(np.diff(np.sort(hashes))):
        return None
    hashes, first_rows, distinct_index = np.unique(hashes, return_index=True, return_inverse=True)
    multiples = np.maximum(weights, 1) if has_counts else np.ones_like(weights)
    counts: Any = np.bincount(distinct_index, multiples)
    cells = data.table.values[first_rows]
    labels = data.labels[first_rows]
    n_unlabelled = len(np.unique(row_hashes(cells, np.zeros(len(cells)))))
    label_is_settled = n_unlabelled > _SETTLED_SHARE * len(cells)

    if len(cells) < _MIN_DISTINCT_ROWS:
        separate = counts
    elif label_is_settled and (has_counts or len(np.unique(labels)) > len(cells) / 2):
        # Separate cases would not all agree on the label, so each row sums up its cases.
        relative_counts = counts / np.median(counts)
        separate = np.where(relative_counts >= _COMMON_CASE_RATIO, relative_counts // 1, 1)
    elif label_is_settled and _is_full_design(cells, n_unlabelled):
        separate = counts
    else:
        # Each class is judged by itself, as it is often one class that was oversampled or weighted.
        classes = _dense_ranks(np.zeros(len(cells)) if has_numeric_target(data) else labels)
        separate = counts / _common_factors(counts, classes)[classes]
        if separate.max() > 1:
            n_probes = max(_MIN_PROBED_ROWS, _PROBED_CELLS // (cells.shape[1] + 1))
            probes = thin_out(np.flatnonzero(separate > 1), n_probes)
            chances = crowding(cells, outcomes[first_rows], hashes, probes)
            is_crowded = _are_crowded(classes, separate > 1, classes[probes], chances)
            is_common = separate >= _COMMON_CASE_RATIO * np.median(separate)
            separate = np.where(is_crowded[classes] | is_common, separate, 1)
    return Repeats(distinct_index, multiples, counts, separate)


def has_numeric_target(data: Labelled) -> bool:
    """Tell whether the labels are numbers, and not the indices of classes."""
    return not (data.classes if isinstance(data, Dataset) else data.n_classes)


def _outcomes(data: Labelled) -> NDArray[Any]:
    """Give one value a row for its label and its per-row inputs, since rows that differ in those are no copies."""
    if not data.inputs:
        return data.labels
    inputs = [data.inputs[name] for name in sorted(data.inputs, reverse=True)]
    return _dense_ranks(row_hashes(np.column_stack(inputs), data.labels))


def _is_full_design(cells: Floats, n_distinct: int) -> bool:
    """Tell whether every combination of values occurs, as in a balanced design, whose equal counts are no copies."""
    n_combinations = 1
    for column in cells.T:
        n_combinations *= len(np.unique(column))
        if n_combinations > n_distinct:
            return False
    return n_distinct <= _MAX_DESIGN_LEVELS or cells.shape[1] > 1


def _common_factors(counts: Floats, classes: Integers) -> Integers:
    """Give the factor by which each class was copied as a whole. A small class gets the factor that all share."""
    factors = np.zeros(classes.max() + 1, dtype=np.int64)
    np.gcd.at(factors, classes, counts.astype(np.int64))
    return np.where(np.bincount(classes) >= _MIN_DISTINCT_ROWS, factors, np.gcd.reduce(factors))


def _are_crowded(classes: Integers, is_repeated: Mask, probe_classes: Integers, chances: Floats) -> Any:
    """Tell for each class whether the `crowding` of its probes, in some column, explains its repeated rows."""
    repeated_share = np.bincount(classes, is_repeated) / np.bincount(classes)
    excess = np.zeros((len(repeated_share), chances.shape[1]))
    np.add.at(excess, probe_classes, chances - _MIN_CROWDING * repeated_share[probe_classes, None])
    return excess.max(axis=1) >= 0


def _one_row_per_observation(data: Data, repeats: Repeats) -> Data:
    """Rebuild the rows, in an order that depends on their content alone. Of very many, several share a row."""
    max_rows = max(_MAX_SPREAD_ROWS, len(data.labels))
    n_new_rows = np.ceil(repeats.separate * min(1, max_rows / repeats.separate.sum())).astype(np.int64)
    distinct = np.repeat(np.arange(len(n_new_rows)), n_new_rows)

    # With all occurrences laid end to end, the new rows are taken at even steps among their equals.
    sort_keys = data.weights, data.groups, data.times, repeats.distinct_index
    order = np.lexsort([key for key in sort_keys if key is not None])
    earlier_equals = np.arange(len(distinct)) - _offsets(n_new_rows)[distinct]
    occurrences = (
        _offsets(repeats.counts)[distinct] + earlier_equals * (repeats.counts / n_new_rows)[distinct]
    )
    rows = order[repeats.multiples[order].cumsum().searchsorted(occurrences, "right")]

    shared_weights = np.bincount(repeats.distinct_index, data.weights) / n_new_rows
    unit_weights = _weights(data) / repeats.multiples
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
    by_column = [_likeness(column, groups) for column in thin_out(data.table.values.T, _MAX_COLUMNS_COMPARED)]
    varying = [likeness for likeness in by_column if not np.isnan(likeness)]
    likeness = _likeness(data.labels, groups) * np.quantile(varying or [1], _LIKENESS_QUANTILE)
    return 1 + (sizes[groups] - 1) * likeness if likeness > 0 else None


def _likeness(column: NDArray[Any], groups: Integers) -> float:
    """Give the intraclass correlation of the column's ranks, or NaN if it is constant."""
    ranks = _dense_ranks(column)
    if not ranks.any():
        return np.nan
    sizes = np.bincount(groups)
    residuals = ranks - (np.bincount(groups, ranks) / sizes)[groups]
    variance_within = residuals @ residuals / (len(ranks) - len(sizes))
    return max(0.0, float(1 - variance_within / ranks.var(ddof=1)))


def _dense_ranks(values: NDArray[Any]) -> Integers:
    """Number the distinct values from 0 in sorted order, and give each value's number."""
    return np.unique(values, return_inverse=True)[1]


def _offsets(sizes: NDArray[Any]) -> Any:
    """Give the position at which each block starts if blocks of these sizes are laid end to end."""
    return sizes.cumsum() - sizes


def _weights(data: Labelled) -> Floats:
    return np.ones(len(data.labels)) if data.weights is None else data.weights


def _with_weights(data: Data, weights: Floats) -> Data:
    return attrs.evolve(data, weights=None if np.all(weights == 1) else weights)
