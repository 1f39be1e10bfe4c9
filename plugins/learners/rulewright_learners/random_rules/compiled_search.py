"""The ensemble's default search: encodes the refiners' conditions in one byte a cell, for the kernels.

With many classes, one byte names too few bins. A column is then encoded several times, with other categories or
other cuts in each copy.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.heuristics import Heuristic
from rulewright.models.matching import Bodies
from rulewright.runtime.threads import Threads
from rulewright.search import Column, Examples, Refiner
from rulewright_engine.boosting.compiled import CompiledGrower, tabulate_heuristic
from rulewright_engine.boosting.kernels import SearchColumns
from rulewright_engine.counting.columns import merge_columns
from rulewright_engine.counting.encoding import Encoding, encode
from rulewright_engine.counting.forms import BOUNDS
from rulewright_engine.growing.columns import MAX_BINS, columns_of, first_nameable_ranks, with_few_categories
from rulewright_learners.random_rules.bodies import decode_bodies
from rulewright_learners.random_rules.settings import SETTINGS

# The kinds of `Column` whose tests the kernels cannot make.
_UNUSABLE_TESTS = ("threshold_or_missing", "subset", "missing")


class CompiledSearch:
    """Finds the ensemble's rules inside the kernels.

    Parameters
    ----------
    examples : Examples
        The training set.
    refiners : sequence of Refiner
        They offer the conditions. Of one whose tests the kernels cannot make, only the best conditions are used.
    heuristic : Heuristic
        Chooses among the drawn conditions.
    margin : float
        As in `EnsembleSettings`.
    threads : Threads
        They share the encoding.

    Attributes
    ----------
    columns : SearchColumns
        The encoded columns, of which there may be none.
    make_grower : callable
        Gives a member the function that grows its rules, as `Boosting` needs it.
    """

    def __init__(
        self,
        examples: Examples,
        refiners: Sequence[Refiner],
        heuristic: Heuristic,
        margin: float,
        threads: Threads,
    ) -> None:
        columns = list(columns_of(examples, refiners, _UNUSABLE_TESTS, SETTINGS.listed_bins))
        further = [copy for column in columns for copy in _further_categories(column, examples.n_classes)]
        merged = [*map(with_few_categories, merge_columns(columns)), *merge_columns(further)]
        encoding = encode(merged, len(examples), MAX_BINS, threads)
        self._encoding = encoding = _with_finer_cuts(encoding, examples, threads)
        has_bounds = encoding.forms & BOUNDS > 0
        spreads = _class_spreads(encoding, examples) if margin else 0.0
        self.columns = SearchColumns(
            encoding.codes,
            encoding.sizes,
            encoding.forms,
            first_nameable_ranks(encoding) * ~has_bounds,
            margin * spreads * has_bounds,
            tabulate_heuristic(heuristic, examples.total_weight),
        )
        self.make_grower = partial(CompiledGrower, self.columns)

    def decode(self, tests: Any) -> Bodies:
        """Turn `RuleBatch.bodies` into conditions."""
        return decode_bodies(tests, self._encoding)


def _class_spreads(encoding: Encoding, examples: Examples) -> Any:
    """Give, for each column, by how many bins two rows of one class differ on average."""
    rows = examples.order[np.argsort(examples.labels[examples.order], kind="stable")]
    pairs = np.flatnonzero(np.diff(examples.labels[rows]) == 0)
    pairs = pairs[:: len(pairs) // SETTINGS.max_spread_pairs + 1]
    first = encoding.codes[:, rows[pairs]].astype(np.int16)
    second = encoding.codes[:, rows[pairs + 1]]
    is_known = np.maximum(first, second) < encoding.sizes[:, None]
    return (np.abs(first - second) * is_known).sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)


def _further_categories(column: Column, n_classes: int) -> Iterator[Column]:
    """Make copies of a column for its next most frequent categories, after those that one byte can name."""
    n_wanted = SETTINGS.bins_per_class * n_classes
    if column.test != "equal" or n_wanted <= MAX_BINS:
        return
    values = column.values()
    categories, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(categories) <= MAX_BINS:
        return
    order = np.argsort(-counts, kind="stable")
    further = categories[order[counts[order] > 1]][MAX_BINS - 1 : n_wanted]
    for start in range(0, len(further), MAX_BINS):
        named = np.where(np.isin(values, further[start : start + MAX_BINS]), values, np.nan)
        yield attrs.evolve(column, attribute=None, values=named.copy)


def _with_finer_cuts(encoding: Encoding, examples: Examples, threads: Threads) -> Encoding:
    """Where several classes share a bin of a numeric column, add copies of the column that are cut in between."""
    n_copies = math.ceil(SETTINGS.bins_per_class * examples.n_classes / MAX_BINS)
    if n_copies == 1:
        return encoding
    has_many_values = (encoding.forms == BOUNDS) & (encoding.sizes > MAX_BINS // 2)
    spreads = np.where(has_many_values, _class_spreads(encoding, examples), np.inf)
    sharpest = np.argsort(spreads, kind="stable")[: SETTINGS.max_recut_columns]
    crowded = [encoding.columns[index] for index in sharpest if spreads[index] < SETTINGS.crowded_spread]
    copies = [
        attrs.evolve(column, binning=partial(_shifted_bins, copy / n_copies))
        for copy in range(1, n_copies)
        for column in crowded
    ]
    return encode([*encoding.columns, *copies], len(examples), MAX_BINS, threads)


def _shifted_bins(shift: float, ordered: Floats, is_date: bool) -> tuple[Floats, Floats]:
    """Cut at the quantiles, moved up by the share `shift` of a bin. With a shift given, this is a `Binning`."""
    known = ordered[~np.isnan(ordered)]
    positions = (np.arange(MAX_BINS - 1) + shift) / MAX_BINS * len(known)
    levels = np.union1d(known[positions.astype(np.intp)], known[-1:])
    return levels, known[known.searchsorted(levels[:-1], "right")]
