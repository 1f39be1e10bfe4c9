"""Encodes columns once a fit, as ranks in the narrowest integer type."""

from collections.abc import Callable, Sequence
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
#: From a column's sorted values (NaNs last) and `is_date`: the top value of each bin, and the value after it.
Binning = Callable[[Floats, bool], tuple[Floats, Floats]]

_BLOCK = 256


@attrs.frozen(eq=False)
class Encoding:
    """`codes[column, row]` is a rank below `sizes[column]`, or that size itself for a missing value.

    Rank r stands for values up to `levels[column][r]`; `successors[column][r]` is the next that occurs.
    `forms[column]` is the mask of the forms of test that a search may use.
    """

    columns: Sequence[MergedColumn]
    codes: Integers
    sizes: Integers
    forms: Integers
    levels: Sequence[Floats]
    successors: Sequence[Floats]

    @property
    def n_tests(self) -> int:
        """How many conditions a search chooses from."""
        by_rank = forms.BOUNDS | forms.BOUNDS_OR_MISSING | forms.EQUALITIES
        return sum(
            size * (mask & by_rank).bit_count() + (mask & ~by_rank).bit_count()
            for size, mask in zip(self.sizes.tolist(), self.forms.tolist(), strict=True)
        )

    def test(self, column: int, form: int, ranks: Ranks) -> Integers:
        named = ranks if isinstance(ranks, tuple) else (ranks,)
        return forms.pack_test(column, forms.edges_of(form, named, self.sizes.item(column)))

    def condition(self, column: int, form: int, ranks: Ranks, short: bool) -> Condition:
        """With `short`, a threshold is the shortest decimal that splits the training values alike.

        Otherwise it is a training value, unless that has too many digits to read.
        """
        build, operator, levels = (
            self.columns[column].builders[form],
            forms.OPERATORS[form],
            self.levels[column],
        )
        if 1 << form & forms.GAPS:
            return build(operator, None)
        if isinstance(ranks, tuple):
            return build(operator, tuple(map(levels.item, ranks)))
        value = levels.item(ranks)
        inner_threshold = not 1 << form & forms.EQUALITIES and ranks < len(self.successors[column])
        if inner_threshold and (short or (value % 1 and float(f"{value:.10g}") != value)):
            value = short_between(value, float(self.successors[column][ranks]), self.columns[column].is_date)
        return build(operator, value)

    def only(self, allows: Callable[[Condition], bool]) -> Self:
        """Without the forms that `allows` refuses. It is shown each form at both ends of each column."""

        def is_allowed(column: int, form: int) -> bool:
            ends = {0, self.sizes.item(column) - 1} if self.sizes[column] else set()
            named: list[Ranks] = [(end,) if 1 << form & forms.SETS else end for end in ends]
            return all(allows(self.condition(column, form, ranks, short=False)) for ranks in named)

        masks = [
            forms.mask_of(*(form for form in forms.forms_in(mask) if is_allowed(column, form)))
            for column, mask in enumerate(self.forms.tolist())
        ]
        return attrs.evolve(self, forms=np.array(masks, dtype=np.int64))


@attrs.frozen(eq=False)
class Catalogue:
    """Builds the condition of each test once, and remembers which test it stands for."""

    encoding: Encoding
    short_thresholds: bool = False
    #: For each condition built: the `numbers` of its test.
    tests: dict[Condition, Integers] = attrs.field(factory=dict)
    _conditions: dict[tuple[int, int, Ranks], Condition] = attrs.field(factory=dict)

    def condition(self, column: int, form: int, ranks: Ranks) -> Condition:
        if (condition := self._conditions.get((column, form, ranks))) is None:
            condition = self.encoding.condition(column, form, ranks, self.short_thresholds)
            self.tests[condition] = self.encoding.test(column, form, ranks)
            self._conditions[column, form, ranks] = condition
        return condition


def encode(
    columns: Sequence[MergedColumn], n_rows: int, bins: int | Binning | None, threads: Threads
) -> Encoding:
    """Numbers go into at most this many quantile `bins`. With None, each value has its own, as categories do."""
    encoded = threads.map(lambda column: _encode_column(column, bins), columns)
    sizes = np.array([len(levels) for _, levels, _ in encoded], dtype=np.int64)
    codes = np.empty((len(columns), n_rows), dtype=np.min_scalar_type(int(sizes.max(initial=0))))
    for position, (ranks, _, _) in enumerate(encoded):
        codes[position] = ranks
    masks = np.array([column.forms for column in columns], dtype=np.int64)
    return Encoding(columns, codes, sizes, masks, [e[1] for e in encoded], [e[2] for e in encoded])


def _encode_column(column: MergedColumn, bins: int | Binning | None) -> tuple[Integers, Floats, Floats]:
    values = np.ascontiguousarray(column.values(), dtype=np.float64)
    ordered = np.sort(values)
    if bins is None or column.has_categories:
        levels, successors = levels_at(*distinct_ends(ordered))
    else:
        levels, successors = (
            bins(ordered, column.is_date) if callable(bins) else _quantile_levels(ordered, bins)
        )
    ranks = np.empty(len(values), dtype=np.min_scalar_type(len(levels)))
    _rank(values, levels, ranks, np.empty(_BLOCK, np.uint32))
    return ranks, levels, successors


def distinct_ends(ordered: Floats) -> tuple[Floats, Integers]:
    """Sorted values without their NaNs, and the places where one value ends and the next begins."""
    known = ordered[: ordered.searchsorted(np.inf, "right")]
    return known, (known[1:] != known[:-1]).nonzero()[0] + 1


def levels_at(known: Floats, ends: Integers) -> tuple[Floats, Floats]:
    """The top value of each bin, and the value that follows it."""
    return np.concatenate([known[ends - 1], known[-1:]]), known[ends]


def _quantile_levels(ordered: Floats, max_bins: int) -> tuple[Floats, Floats]:
    known, ends = distinct_ends(ordered)
    if len(ends) >= max_bins:
        ends = np.append(ends, len(known))
        ends = ends[: _keep_quantiles(ends, max_bins)]
    return levels_at(known, ends)


@kernel
def _keep_quantiles(ends: Any, max_bins: int) -> int:
    """Moves the `ends` that part the bins to the front, and counts them. The last end is that of all values."""
    cuts = done = 0
    for index in range(len(ends) - 1):
        left = max_bins - cuts
        share = (ends[-1] - done) / left
        # A value that fills a bin by itself gets its own, so that tests can single it out.
        if left > 1 and (ends[index] - done >= share or ends[index + 1] - ends[index] >= share):
            done = ends[cuts] = ends[index]
            cuts += 1
    return cuts


@kernel
def _rank(values: Any, levels: Any, ranks: Any, found: Any) -> None:
    """Binary search, one halving for a whole block at a time, so that no step waits for the one before."""
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for i in range(len(block)):
            found[i] = 0
        span = len(levels)
        while span > 1:
            half = np.uint32(span >> 1)
            for i in range(len(block)):
                found[i] += half * np.uint32(levels[np.uint32(found[i] + half - 1)] < block[i])
            span -= span >> 1
        for i in range(len(block)):
            ranks[start + i] = len(levels) if np.isnan(block[i]) else found[i]
