"""Tells copies of a row from rows that are equal by chance, and says how much evidence each row is.

A whole-number weight counts as that many equal rows. Equal rows are separate observations where the table is
crowded: where changing one cell of a repeated row often gives another of its rows. Elsewhere they are copies.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Generic, Protocol, Self, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data.tables import Floats, Integers, Mask, Table
from rulewright_engine.rows.crowding import crowding, row_hashes

_MAX_SPREAD_ROWS = 200_000
_MAX_COLUMNS_COMPARED = 50
# Crowding is measured on this many cells of repeated rows.
_MAX_CELLS_ASKED = 10_000
# Fewer different rows than this say nothing of copying, not even by a common factor of their counts.
_ENOUGH_KINDS = 8
# A single column with more values than this is a measure, and not the levels of a design.
_LARGEST_DESIGN = 30
# A row that is this many times as frequent as the median row is a common case, such as all zeros.
_COMMON = 50
# Notes are made when less than this share of the rows is left.
_WORTH_A_NOTE = 0.95


class Labelled(Protocol):
    """A `Dataset` or `Examples`."""

    @property
    def table(self) -> Table: ...
    @property
    def labels(self) -> NDArray[Any]: ...
    @property
    def weights(self) -> Floats | None: ...
    @property
    def groups(self) -> Integers | None: ...
    @property
    def times(self) -> Floats | None: ...
    @property
    def inputs(self) -> Mapping[str, NDArray[Any]]: ...
    def take(self, rows: Integers | Mask) -> Self: ...


Data = TypeVar("Data", bound=Labelled)


@attrs.frozen(eq=False)
class Observations(Generic[Data]):
    """`rows` has each observation once. Its weights add up to the effective number of rows.

    scale: what a weight of 1 in `rows` is in the user's own rows or weights.
    dependence: for each row, how many rows of its group say the same thing. None stands for ones.
    notes: what was found, in sentences.
    """

    rows: Data
    scale: float = 1.0
    dependence: Floats | None = None
    notes: tuple[str, ...] = ()

    def take(self, rows: Integers | Mask) -> Observations[Data]:
        return Observations(
            self.rows.take(rows), self.scale, None if self.dependence is None else self.dependence[rows]
        )

    def in_given_units(self, weights: Floats) -> Floats:
        """Weights, or sums of them, in the user's own rows or weights. They are whole again if they were."""
        given = weights * self.scale
        return np.where(np.abs(given - np.rint(given)) < 1e-9 * given, np.rint(given), given)

    def as_given(self) -> Data:
        """The rows with the user's own weights."""
        own = self.rows.weights
        weights = self.in_given_units(np.ones(len(self.rows.labels)) if own is None else own)
        return attrs.evolve(self.rows, weights=None if np.all(weights == 1) else weights)  # type: ignore[misc]

    @property
    def variances(self) -> Floats:
        """Any set of rows is worth (sum of weights)² / (sum of these) independent rows."""
        weights = np.ones(len(self.rows.labels)) if self.rows.weights is None else self.rows.weights
        return weights**2 if self.dependence is None else weights**2 * self.dependence


@attrs.frozen(eq=False)
class Repeats:
    """`kinds[row]` numbers the different rows. Each kind has `counts` rows, and `separate` observations."""

    kinds: Integers
    multiples: Floats
    counts: Floats
    separate: Floats

    def observation_numbers(self) -> Integers:
        """The same number for rows that are copies of one another."""
        order = np.argsort(self.kinds, kind="stable")
        kinds, multiples = self.kinds[order], self.multiples[order]
        before = np.cumsum(multiples) - multiples - (np.cumsum(self.counts) - self.counts)[kinds]
        within = before // (self.counts / self.separate)[kinds]
        numbers = np.empty(len(order), dtype=np.int64)
        numbers[order] = np.cumsum(np.r_[False, (np.diff(kinds) != 0) | (np.diff(within) != 0)])
        return numbers


def observations(data: Data) -> Observations[Data]:
    """What to learn from: copies as one heavier row, and counts of separate observations as rows.

    Weights must be above zero. Without weights, equal rows or groups, `rows` is `data` itself.
    """
    notes = []
    if repeats := find_repeats(data):
        # A stray copy is not worth a second copy of a large table.
        if data.weights is not None or repeats.separate.sum() < max(
            _MAX_SPREAD_ROWS, 0.999 * len(data.labels)
        ):
            data = _one_row_each(data, repeats)
        if len(repeats.counts) < _WORTH_A_NOTE * repeats.counts.sum():
            notes.append(_describe(repeats))
    dependence = _dependence(data)
    if data.weights is None and dependence is None:
        return Observations(data, notes=tuple(notes))
    weights = np.ones(len(data.labels)) if data.weights is None else data.weights
    # One huge weight must not make all other rows count for nothing.
    capped = np.minimum(weights, _COMMON * np.quantile(weights, 0.99))
    largest = float(capped.max())
    inflated = capped / largest * (1 if dependence is None else dependence)
    scale = largest * float(np.average(inflated, weights=capped / largest))
    if weights.sum() / scale < _WORTH_A_NOTE * len(weights):
        cause = "their weights" if dependence is None else "the likeness of rows within a group"
        notes.append(f"Given {cause}, the rows are worth {weights.sum() / scale:,.0f} independent ones.")
    plain = np.allclose(weights, scale, rtol=1e-12, atol=0)
    if data.weights is not None or not plain:
        data = attrs.evolve(data, weights=None if plain else weights / scale)  # type: ignore[misc]
    return Observations(data, scale, dependence, tuple(notes))


def spread_counts(data: Data) -> Data:
    """A row whose weight counts separate observations as that many rows, so that a split can part them."""
    repeats = None if data.weights is None else find_repeats(data)
    if repeats is None or np.all(repeats.separate <= np.bincount(repeats.kinds)):
        return data
    return _one_row_each(data, repeats)


def find_repeats(data: Labelled) -> Repeats | None:
    """None if no row is repeated, by itself or by its weight."""
    weights = data.weights
    counted = weights is not None and not np.any(weights % 1) and 1 < weights.max() < 2**53 / len(weights)
    outcomes = _outcomes(data)
    hashes = row_hashes(data.table.values, outcomes)
    if not counted and np.all(np.diff(np.sort(hashes))):
        return None
    hashes, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    multiples = np.maximum(weights, 1) if counted and weights is not None else np.ones(len(kinds))
    counts = np.bincount(kinds, multiples).astype(np.float64)
    classes = np.zeros(len(firsts), dtype=np.int64) if has_numeric_target(data) else data.labels[firsts]
    classes = np.cumsum(np.bincount(classes) > 0)[classes] - 1
    # By class, as it is often one class that was oversampled or weighted.
    factors = np.zeros(classes.max() + 1, dtype=np.int64)
    np.gcd.at(factors, classes, counts.astype(np.int64))
    shared = np.gcd.reduce(factors) if len(firsts) >= _ENOUGH_KINDS else 1
    separate = counts / np.where(np.bincount(classes) >= _ENOUGH_KINDS, factors, shared)[classes]
    if len(firsts) >= _ENOUGH_KINDS:
        cells = data.table.values[firsts]
        places = len(np.unique(row_hashes(cells, np.zeros(len(cells)))))
        if places > 0.9 * len(cells):  # the cells all but settle the label
            labels_differ = len(np.unique(data.labels[firsts])) > len(cells) / 2
            if counted or labels_differ:
                # Separate cases would not all agree, so each row sums up its cases.
                separate = np.where(counts >= _COMMON * np.median(counts), counts / np.median(counts) // 1, 1)
                return Repeats(kinds, multiples, counts, separate)
            if _is_whole_grid(cells, places):
                return Repeats(kinds, multiples, counts, counts)
    repeated = np.flatnonzero(separate > 1)
    if len(repeated) and len(firsts) >= _ENOUGH_KINDS:
        asked = repeated[
            :: -(-len(repeated) // max(50, _MAX_CELLS_ASKED // (len(data.table.attributes) + 1)))
        ]
        near = np.zeros((len(factors), len(data.table.attributes) + 2))
        np.add.at(near, classes[asked], crowding(data.table.values, outcomes, hashes, firsts, asked))
        share = np.bincount(classes, separate > 1) / np.bincount(classes)
        by_chance = near.max(axis=1) >= share / 2 * np.bincount(classes[asked], minlength=len(factors))
        separate = np.where(by_chance[classes] | (separate >= _COMMON * np.median(separate)), separate, 1)
    return Repeats(kinds, multiples, counts, separate)


def _outcomes(data: Labelled) -> NDArray[Any]:
    """One value a row. Rows that differ in their exposure, event or amount are no copies."""
    roles = [data.inputs[name] for name in sorted(data.inputs, reverse=True)]
    if not roles:
        return data.labels
    hashes = row_hashes(np.column_stack(roles).astype(np.float64), data.labels)
    return np.unique(hashes, return_inverse=True)[1]


def _is_whole_grid(cells: Floats, places: int) -> bool:
    """Whether every combination of values occurs, as in a balanced design, whose equal counts are no copies."""
    combinations = 1
    for column in cells.T:
        if (combinations := combinations * len(np.unique(column))) > places:
            return False
    return places <= _LARGEST_DESIGN or cells.shape[1] > 1


def has_numeric_target(data: Any) -> bool:
    return not (data.classes if hasattr(data, "classes") else data.n_classes)


def _one_row_each(data: Data, repeats: Repeats) -> Data:
    """In an order that depends on the content alone. Of very many observations, several share a row."""
    room = max(_MAX_SPREAD_ROWS, len(repeats.kinds))
    sizes = np.ceil(repeats.separate * min(1, room / repeats.separate.sum())).astype(np.int64)
    order = np.lexsort(
        [key for key in (data.weights, data.groups, data.times, repeats.kinds) if key is not None]
    )
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    within = np.arange(len(kinds)) - (np.cumsum(sizes) - sizes)[kinds]
    places = (np.cumsum(repeats.counts) - repeats.counts)[kinds] + within * (repeats.counts / sizes)[kinds]
    rows = order[np.searchsorted(np.cumsum(repeats.multiples[order]), places, side="right")]
    weights = (np.bincount(repeats.kinds, data.weights) / sizes)[kinds]
    if data.weights is not None:  # rows that were neither merged nor spread keep their own
        weights = np.where(
            (sizes == repeats.counts)[kinds], (data.weights / repeats.multiples)[rows], weights
        )
    return attrs.evolve(data.take(rows), weights=None if np.all(weights == 1) else weights)  # type: ignore[misc]


def _dependence(data: Labelled) -> Floats | None:
    """Moulton's factor: 1 + (rows in the group - 1) * likeness of their targets * likeness of their columns."""
    if data.groups is None:
        return None
    _, groups, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(groups):
        return None
    columns = data.table.values.T[:: -(-len(data.table.attributes) // _MAX_COLUMNS_COMPARED) or 1]
    of_columns = [likeness for c in columns if (likeness := _likeness(c, groups)) is not None]
    likeness = (_likeness(data.labels, groups) or 0) * np.quantile(of_columns or [1], 0.75)
    return np.asarray(1 + (sizes[groups] - 1) * likeness) if likeness > 0 else None


def _likeness(column: NDArray[Any], groups: Integers) -> float | None:
    """The intraclass correlation of the column's ranks. None if it is constant."""
    ranks = np.unique(column, return_inverse=True)[1].astype(np.float64)
    if not ranks.any():
        return None
    sizes = np.bincount(groups)
    residuals = ranks - (np.bincount(groups, ranks) / sizes)[groups]
    return max(0.0, float(1 - residuals @ residuals / (len(ranks) - len(sizes)) / ranks.var(ddof=1)))


def _describe(repeats: Repeats) -> str:
    rows, separate, kinds = repeats.counts.sum(), repeats.separate.sum(), len(repeats.counts)
    if separate == rows:
        return (
            f"The {rows:,.0f} rows hold {kinds:,} different ones. In such a table rows are equal by chance, "
            "so each counts as an observation."
        )
    return (
        f"The {rows:,.0f} rows hold {separate:,.0f} observations and copies of them. "
        "Copies add weight but no evidence, and stay on one side of every split."
    )
