"""The conditions of any refiners as columns of few bins, cut at round numbers."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers, Table
from rulewright.runtime.threads import Threads
from rulewright.search import Column, ColumnRefiner, Cover, Examples, Refiner, SearchSpace
from rulewright_engine.counting import forms
from rulewright_engine.counting.columns import MergedColumn, merge_columns
from rulewright_engine.counting.encoding import Encoding, distinct_ends, encode, levels_at

#: With the bin of missing values, these fit a byte.
MAX_BINS = 255
_MAX_LISTED_CONDITIONS = 256
_RARE = -1.0
# Beyond the even quantiles, the tails are cut at these parts of the outermost bin.
_TAIL_CUTS = np.array([0.06, 0.16, 0.4])
_ROUND_UNITS = np.array([[1000.0], [100], [10], [5], [1]])
_DAY = 86_400


def encode_refiners(
    examples: Examples, refiners: Sequence[Refiner], max_bins: int
) -> tuple[Encoding, Integers]:
    """The encoding, and for each column whether its first bin holds all its rare categories."""
    columns: list[Column] = []
    for refiner in refiners:
        columns += (
            refiner.columns(examples) if isinstance(refiner, ColumnRefiner) else listed(examples, refiner)
        )
    pooled = [with_few_categories(column) for column in merge_columns(columns)]
    encoding = encode(pooled, len(examples), partial(round_bins, min(max_bins, MAX_BINS)), Threads())
    has_rare = [
        column.has_categories and _RARE in levels[:1]
        for column, levels in zip(pooled, encoding.levels, strict=True)
    ]
    return encoding, np.array(has_rare, dtype=np.int64)


def round_bins(max_bins: int, ordered: Floats, is_date: bool) -> tuple[Floats, Floats]:
    """Near each quantile, cuts at the number with the fewest digits. A frequent value gets a bin of its own."""
    known, ends = distinct_ends(ordered)
    if len(ends) >= max_bins:
        windows = known[(_window_edges(max_bins) * (len(known) - 1)).astype(np.intp)]
        unit = _DAY if is_date else 1
        cuts = _roundest(windows[:-1] / unit, windows[1:] / unit) * unit
        frequent = windows[1:][windows[:-1] == windows[1:]]
        chosen = {*known.searchsorted(cuts, "right").tolist(), *known.searchsorted(frequent).tolist()}
        ends = np.array(sorted(chosen - {0, len(known)}), dtype=np.intp)
    return levels_at(known, ends)


@cache
def _window_edges(max_bins: int) -> Floats:
    even = max(max_bins - 2 * len(_TAIL_CUTS), 2)
    tail = _TAIL_CUTS[: (max_bins - even) // 2] / even
    quantiles = np.concatenate([[0], tail, np.arange(1, even) / even, 1 - tail[::-1], [1]])
    return (quantiles[1:] + quantiles[:-1]) / 2


def _roundest(low: Floats, high: Floats) -> Floats:
    """For each pair, a number with few digits from `low` up to, but not, `high`; or else `low`."""
    with np.errstate(all="ignore"):
        # A multiple of a unit below the window's width always lies in it.
        units = 10.0 ** np.floor(np.log10(high - low)) * _ROUND_UNITS
        options = np.rint((low / 2 + high / 2) / units) * units
        # 3 * 0.1 is a little above 0.3, and 0.3 in single precision more so.
        options += np.minimum(np.abs(options) * 1e-14, units * 1e-3)
    inside = (options >= low) & (options < high)
    return np.where(inside.any(axis=0), options[inside.argmax(axis=0), np.arange(len(low))], low)


def with_few_categories(column: MergedColumn) -> MergedColumn:
    """Beyond `MAX_BINS` categories, the rare ones share the first bin."""
    if not column.has_categories:
        return column
    cells = column.values()
    if np.fmax.reduce(cells, initial=0) < MAX_BINS:
        return column
    categories, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(categories) <= MAX_BINS:
        return column
    if column.forms & forms.BOUNDS:  # a long order is binned as numbers are
        return attrs.evolve(column, forms=column.forms & ~forms.EQUALITIES)
    rare = categories[np.argsort(-counts, kind="stable")[MAX_BINS - 1 :]]
    return attrs.evolve(
        column, values=lambda: np.where(np.isin(column.values(), rare), _RARE, column.values())
    )


def listed(examples: Examples, refiner: Refiner, max_bins: int | None = None) -> Iterator[Column]:
    """A refiner without columns is asked once a class, and each of its most telling conditions becomes a column."""
    space, starts = (
        SearchSpace(examples, [refiner], max_bins=max_bins, short_thresholds=True),
        _contrasts(examples),
    )
    conditions: dict[Condition, None] = {}
    for start in starts:
        offer = space.candidates(start)
        share = (offer.p + offer.n) / (start.p + start.n)
        telling = (offer.p - share * start.p) ** 2 / (share * (1 - share))
        for index in np.argsort(-telling, kind="stable")[: max(1, _MAX_LISTED_CONDITIONS // len(starts))]:
            conditions[offer.condition(int(index))] = None
    for condition in conditions:
        yield Column("equal", partial(_where_true, condition, examples.table), partial(_itself, condition))


def _contrasts(examples: Examples) -> list[Cover]:
    """Each class against the rest. A numeric target is parted at its mean."""
    rows = examples.rows()
    if examples.n_classes:
        return [
            examples.against_rest(label, rows) for label in np.flatnonzero(examples.class_totals()).tolist()
        ]
    high = examples.labels > examples.labels.mean()
    return [examples.cover(rows[high], rows[~high]), examples.cover(rows[~high], rows[high])]


def _where_true(condition: Condition, table: Table) -> Floats:
    return np.where(condition.covers(table), 0.0, np.nan)


def _itself(condition: Condition, operator: str, value: float) -> Condition:
    return condition
