"""Turns the conditions of any refiners into columns of few bins, cut at round numbers."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers, Table
from rulewright.runtime.threads import Threads
from rulewright.search import Column, ColumnRefiner, Examples, Refiner, SearchSpace
from rulewright_engine.counting import encoding, forms
from rulewright_engine.counting.columns import MergedColumn, merge_columns
from rulewright_engine.counting.settings import SETTINGS

#: With the bin of missing values, this many bins fit in a byte.
MAX_BINS = 255
# The category that stands for all rare ones. It sorts before every real code.
_RARE = -1.0
# A cut is a multiple of one of these times a power of ten, and of the earliest that fits.
_ROUND_UNITS = np.array([[1000.0], [100], [10], [5], [1]])
_SECONDS_PER_DAY = 86_400


def encode_refiners(examples: Examples, refiners: Sequence[Refiner], max_bins: int) -> encoding.Encoding:
    """Encode what the refiners offer, with numbers in at most `max_bins` bins."""
    columns = map(with_few_categories, merge_columns(columns_of(examples, refiners)))
    rounded = [attrs.evolve(column, binning=partial(round_bins, max_bins)) for column in columns]
    return encoding.encode(rounded, len(examples), None, Threads())


def columns_of(
    examples: Examples,
    refiners: Sequence[Refiner],
    unusable_tests: Collection[str] = (),
    listed_bins: int | None = None,
) -> Iterator[Column]:
    """Yield the columns of any refiners.

    A refiner that has no columns, or offers one of the `unusable_tests`, gets a column for each of its best
    conditions. Their thresholds come from at most `listed_bins` bins.
    """
    for refiner in refiners:
        columns = list(refiner.columns(examples)) if isinstance(refiner, ColumnRefiner) else None
        if columns is None or any(column.test in unusable_tests for column in columns):
            yield from _listed(examples, refiner, listed_bins)
        else:
            yield from columns


def first_nameable_ranks(encoded: encoding.Encoding) -> Integers:
    """Give 1 for each column whose first bin pools its rare categories, and 0 for the others."""
    pairs = zip(encoded.columns, encoded.levels, strict=True)
    return np.array([column.has_categories and _RARE in levels[:1] for column, levels in pairs], np.int64)


def round_bins(max_bins: int, ordered: Floats, is_date: bool) -> tuple[Floats, Floats]:
    """Cut near each quantile, at the number with the fewest digits. A frequent value gets a bin to itself."""
    known, ends = encoding.distinct_ends(ordered)
    if len(ends) >= max_bins:
        edges = known[(_window_edges(max_bins) * (len(known) - 1)).astype(np.intp)]
        lows = edges[:-1]
        highs = edges[1:]
        unit = _SECONDS_PER_DAY if is_date else 1
        cuts = _roundest(lows / unit, highs / unit) * unit
        frequent_values = lows[lows == highs]
        chosen = {*known.searchsorted(cuts, "right").tolist(), *known.searchsorted(frequent_values).tolist()}
        ends = np.array(sorted(chosen - {0, len(known)}), np.intp)
    return encoding.levels_at(known, ends)


@cache
def _window_edges(max_bins: int) -> Floats:
    """Return the quantiles that part the windows, in each of which one cut is made."""
    n_even_bins = max_bins - 2 * len(SETTINGS.tail_cuts)
    tail = np.array(SETTINGS.tail_cuts) / n_even_bins
    quantiles = np.r_[0, tail, np.arange(1, n_even_bins) / n_even_bins, 1 - tail[::-1], 1]
    return np.asarray((quantiles[1:] + quantiles[:-1]) / 2)


def _roundest(lows: Floats, highs: Floats) -> Floats:
    """Find a number with few digits in each window `low <= number < high`, or else take its low end."""
    with np.errstate(all="ignore"):
        # A window always holds a multiple of a unit that is below its width.
        units = 10.0 ** np.floor(np.log10(highs - lows)) * _ROUND_UNITS
        options = np.rint((lows / 2 + highs / 2) / units) * units
        # Nudge them up, since 3 * 0.1 is a little above 0.3, and 0.3 in single precision more so.
        options += np.minimum(np.abs(options) * 1e-14, units * 1e-3)
    is_inside = (options >= lows) & (options < highs)
    return np.where(is_inside.any(axis=0), is_inside.argmax(axis=0).choose(options), lows)


def with_few_categories(column: MergedColumn) -> MergedColumn:
    """Return a column that has at most `MAX_BINS` categories: if it has more, the rare ones share the first bin."""
    if not column.has_categories:
        return column
    values = column.values()
    if np.fmax.reduce(values, initial=0) < MAX_BINS:
        return column
    categories, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(categories) <= MAX_BINS:
        return column
    if column.forms & forms.BOUNDS:  # a long order is binned as numbers are
        return attrs.evolve(column, forms=column.forms & ~forms.EQUALITIES)
    rare = categories[np.argsort(-counts, kind="stable")[MAX_BINS - 1 :]]
    return attrs.evolve(
        column, values=lambda: np.where(np.isin(column.values(), rare), _RARE, column.values())
    )


def _listed(examples: Examples, refiner: Refiner, max_bins: int | None) -> Iterator[Column]:
    """Make a column of each of the conditions of a refiner that tell most about the target.

    This lets any refiner take part in a search that reads only columns. It is asked for each class against
    the rest, or for the rows above and below the mean of a numeric target. `max_bins` is as for `SearchSpace`.
    """
    space = SearchSpace(examples, [refiner], max_bins=max_bins, short_thresholds=True)
    rows = examples.rows()
    if examples.n_classes:
        contrasts = [examples.labels == label for label in np.flatnonzero(examples.class_totals())]
    else:
        is_high = examples.labels > examples.labels.mean()
        contrasts = [is_high, ~is_high]
    n_per_contrast = max(1, SETTINGS.max_listed_conditions // len(contrasts))
    conditions: list[Condition] = []
    for is_positive in contrasts:
        start = examples.cover(rows[is_positive], rows[~is_positive])
        candidates = space.candidates(start)
        coverage = (candidates.p + candidates.n) / (start.p + start.n)
        chi_squared = (candidates.p - coverage * start.p) ** 2 / (coverage * (1 - coverage))
        best = np.argsort(-chi_squared, kind="stable")[:n_per_contrast]
        conditions += map(candidates.condition, best.tolist())
    return (_column_of(condition, examples.table) for condition in dict.fromkeys(conditions))


def _column_of(condition: Condition, table: Table) -> Column:
    """Make a column whose only test is the condition: it has one category, and is missing elsewhere."""
    return Column("equal", lambda: np.where(condition.covers(table), 0.0, np.nan), lambda *_: condition)
