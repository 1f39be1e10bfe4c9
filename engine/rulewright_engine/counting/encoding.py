"""Encodes columns once for each fit, as ranks in the narrowest integer type, and turns tests back into conditions."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, Self

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers
from rulewright.runtime.jit import kernel
from rulewright.runtime.threads import Threads
from rulewright_engine.counting import forms
from rulewright_engine.counting.columns import MergedColumn
from rulewright_engine.rounding import short_between

#: The rank that a test names, or the ranks of a set.
Ranks = int | tuple[int, ...]

# So many values are ranked side by side.
_VALUES_PER_BLOCK = 256


@attrs.frozen(eq=False)
class Encoding:
    """Columns whose values are replaced by the ranks of their bins.

    Attributes
    ----------
    columns : sequence of MergedColumn
        The columns that were encoded.
    codes : ndarray of shape (n_columns, n_rows)
        A rank below the column's size, or that size itself for a missing value.
    sizes : ndarray of shape (n_columns,)
        The number of ranks in each column.
    forms : ndarray of shape (n_columns,)
        The mask of the forms of test that a search may use on each column.
    levels : sequence of ndarray
        `levels[column][rank]` is the highest value in a bin.
    successors : sequence of ndarray
        `successors[column][rank]` is the lowest value in the next bin. The last bin has none.
    """

    columns: Sequence[MergedColumn]
    codes: Integers
    sizes: Integers
    forms: Integers
    levels: Sequence[Floats]
    successors: Sequence[Floats]

    @property
    def n_tests(self) -> int:
        """The number of conditions that a search chooses from."""
        once = forms.GAPS | forms.SETS  # the other forms have a test for each rank
        return int(
            np.sum(self.sizes * np.bitwise_count(self.forms & ~once) + np.bitwise_count(self.forms & once))
        )

    def condition(self, column: int, form: int, ranks: Ranks, short: bool) -> Condition:
        """Build the condition of a test.

        With `short`, a threshold is the shortest decimal that splits the training values alike. Otherwise it
        is a training value, unless that has too many digits to read.
        """
        build = self.columns[column].builders[form]
        operator = forms.OPERATORS[form]
        levels = self.levels[column]
        successors = self.successors[column]
        if 1 << form & forms.GAPS:
            return build(operator, None)
        if isinstance(ranks, tuple):
            return build(operator, tuple(map(levels.item, ranks)))
        value = levels.item(ranks)
        lies_between_values = not 1 << form & forms.EQUALITIES and ranks < len(successors)
        if lies_between_values and (short or (value % 1 and float(f"{value:.10g}") != value)):
            value = short_between(value, successors.item(ranks), self.columns[column].is_date)
        return build(operator, value)

    def only(self, allows: Callable[[Condition], bool]) -> Self:
        """Drop the forms that `allows` refuses. It is shown each form at both ends of each column."""
        masks = self.forms.copy()
        for column in np.flatnonzero(self.sizes).tolist():
            ends = {0, self.sizes.item(column) - 1}
            for form, end in product(forms.forms_in(masks.item(column)), ends):
                ranks = (end,) if 1 << form & forms.SETS else end
                if not allows(self.condition(column, form, ranks, short=False)):
                    masks[column] &= ~(1 << form)
        return attrs.evolve(self, forms=masks)


@attrs.frozen(eq=False)
class Catalogue:
    """Builds the condition of each test once, and remembers which test it stands for.

    Attributes
    ----------
    encoding : Encoding
        The encoded columns.
    short_thresholds : bool
        Whether thresholds are short decimals between training values.
    tests : dict of Condition to ndarray
        The test of each condition built so far, as `forms.pack_test` writes it.
    """

    encoding: Encoding
    short_thresholds: bool
    tests: dict[Condition, Integers] = attrs.Factory(dict)
    _conditions: dict[object, Condition] = attrs.Factory(dict)

    def condition(self, column: int, form: int, ranks: Ranks) -> Condition:
        """Return the condition of the test that has this form and names these ranks."""
        key = column, form, ranks
        condition = self._conditions.get(key)
        if condition is None:
            condition = self.encoding.condition(*key, self.short_thresholds)
            named = ranks if isinstance(ranks, tuple) else [ranks]
            edges = forms.edges_of(form, named, self.encoding.sizes.item(column))
            self.tests[condition] = forms.pack_test(column, edges)
            self._conditions[key] = condition
        return condition


def encode(columns: Sequence[MergedColumn], n_rows: int, max_bins: int | None, threads: Threads) -> Encoding:
    """Replace the values of some columns by ranks.

    Parameters
    ----------
    columns : sequence of MergedColumn
        The columns.
    n_rows : int
        The length of each.
    max_bins : int or None
        The numbers of a column that has no `binning` get at most this many quantile bins, or with None a bin for
        each value. Categories always get a bin each.
    threads : Threads
        They share the columns.

    Returns
    -------
    Encoding
        The encoded columns, with all the forms of test that they offer.
    """
    encoded = threads.map(lambda column: _encode_column(column, max_bins), columns)
    ranks, levels, successors = zip(*encoded, strict=True) if encoded else ((), (), ())
    sizes = np.fromiter(map(len, levels), np.int64)
    codes = np.array(ranks, np.min_scalar_type(sizes.max(initial=0))).reshape(len(columns), n_rows)
    masks = np.array([column.forms for column in columns], np.int64)
    return Encoding(columns, codes, sizes, masks, levels, successors)


def _encode_column(column: MergedColumn, max_bins: int | None) -> tuple[Integers, Floats, Floats]:
    """Return a column's ranks, levels and successors."""
    values = np.ascontiguousarray(column.values(), np.float64)
    ordered = np.sort(values)
    if column.binning and not column.has_categories:
        levels, successors = column.binning(ordered, column.is_date)
    else:
        known, ends = distinct_ends(ordered)
        if max_bins and len(ends) >= max_bins and not column.has_categories:
            ends = ends[: _keep_quantiles(ends, len(known), max_bins)]
        levels, successors = levels_at(known, ends)
    return ranks_among(levels, values), levels, successors


def ranks_among(levels: Floats, values: Floats) -> Integers:
    """Give the index of the first level that each value does not exceed, or else the last. NaN gets one more."""
    ranks = np.empty(len(values), np.min_scalar_type(len(levels)))
    _rank(np.ascontiguousarray(values), levels, ranks, np.empty(_VALUES_PER_BLOCK, np.uint32))
    return ranks


def distinct_ends(ordered: Floats) -> tuple[Floats, Integers]:
    """Return sorted values without their NaNs, and the positions where one value ends and the next begins."""
    known = ordered[: ordered.searchsorted(np.inf, "right")]
    return known, (known[1:] != known[:-1]).nonzero()[0] + 1


def levels_at(known: Floats, ends: Integers) -> tuple[Floats, Floats]:
    """Cut sorted values before the positions `ends`, and return the levels and successors of the bins."""
    return np.concatenate([known[ends - 1], known[-1:]]), known[ends]


@kernel
def _keep_quantiles(ends: Any, n_values: int, max_bins: int) -> int:
    """Move those of the `ends` that part bins of about equal size to the front, and return their number."""
    n_cuts = n_binned = 0
    for index, end in enumerate(ends):
        n_bins_left = max_bins - n_cuts
        bin_size = (n_values - n_binned) / n_bins_left
        next_end = ends[index + 1] if index + 1 < len(ends) else n_values
        # A value that fills a bin by itself gets that bin alone, so that tests can single it out.
        if n_bins_left > 1 and max(end - n_binned, next_end - end) >= bin_size:
            n_binned = ends[n_cuts] = end
            n_cuts += 1
    return n_cuts


@kernel
def _rank(values: Any, levels: Any, ranks: Any, lows: Any) -> None:
    """Write the rank of each value among `levels` to `ranks`. `lows` is memory for one block.

    This is a binary search that makes each halving for a whole block of values, so that no step waits for the
    one before. It is several times as fast as `np.searchsorted`.
    """
    for start in range(0, len(values), _VALUES_PER_BLOCK):
        block = values[start : start + _VALUES_PER_BLOCK]
        lows.fill(0)
        width = len(levels)
        while width > 1:
            half = np.uint32(width >> 1)
            for index in range(len(block)):
                lows[index] += half * np.uint32(levels[np.uint32(lows[index] + half - 1)] < block[index])
            width -= width >> 1
        for index in range(len(block)):
            ranks[start + index] = len(levels) if np.isnan(block[index]) else lows[index]
