"""Encodes columns once a fit, as ranks in the narrowest integer type."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers
from rulewright.jit import kernel
from rulewright.literals import short_between
from rulewright.search.counting import ABOVE, AT_MOST, EQUAL, UNEQUAL
from rulewright.search.refiners import Column
from rulewright.threads import Threads

_TESTS = {"threshold": AT_MOST, "equal": EQUAL, "unequal": UNEQUAL}
_OPERATORS = {AT_MOST: "<=", ABOVE: ">", EQUAL: "=", UNEQUAL: "!="}


@attrs.frozen(eq=False)
class Encoding:
    """`codes[column, row]` is a rank below `sizes[column]`, or that size itself for a missing value.

    Rank r stands for values up to `levels[column][r]`; `successors[column][r]` is the next that occurs.
    `tests[column]` is AT_MOST (which includes ABOVE), EQUAL or UNEQUAL.
    """

    columns: Sequence[Column]
    codes: Integers
    sizes: Integers
    tests: Integers
    levels: Sequence[Floats]
    successors: Sequence[Floats]

    @property
    def n_tests(self) -> int:
        """How many conditions the columns allow."""
        return int(np.sum(self.sizes * np.where(self.tests == AT_MOST, 2, 1)))

    def condition(self, column: int, test: int, rank: int, short: bool) -> Condition:
        """With `short`, a threshold is the shortest decimal that splits the training values alike.

        Otherwise it is a training value, unless that has too many digits to read.
        """
        value = self.levels[column].item(rank)
        inner_threshold = test in (AT_MOST, ABOVE) and rank < len(self.successors[column])
        if inner_threshold and (short or (value % 1 and float(f"{value:.10g}") != value)):
            value = short_between(value, float(self.successors[column][rank]), self.columns[column].is_date)
        return self.columns[column].condition(_OPERATORS[test], value)


def encode(columns: Sequence[Column], n_rows: int, max_bins: int | None, threads: Threads) -> Encoding:
    encoded = threads.map(lambda column: _encode_column(column, max_bins), columns)
    sizes = np.array([len(levels) for _, levels, _ in encoded], dtype=np.int64)
    codes = np.empty((len(columns), n_rows), dtype=np.min_scalar_type(int(sizes.max(initial=0))))
    for position, (ranks, _, _) in enumerate(encoded):
        codes[position] = ranks
    tests = np.array([_TESTS[column.test] for column in columns], dtype=np.int64)
    return Encoding(columns, codes, sizes, tests, [e[1] for e in encoded], [e[2] for e in encoded])


def _encode_column(column: Column, max_bins: int | None) -> tuple[Integers, Floats, Floats]:
    values = np.ascontiguousarray(column.values(), dtype=np.float64)
    binned = max_bins is not None and column.test == "threshold"
    levels, successors = _levels(np.sort(values), max_bins if binned else len(values))
    ranks = np.empty(len(values), dtype=np.min_scalar_type(len(levels)))
    _rank(values, levels, ranks)
    return ranks, levels, successors


@kernel
def _levels(ordered: Any, max_bins: int) -> Any:
    """The top value of each bin, and the value that follows it. NaNs stand last in `ordered`."""
    count = len(ordered)
    while count and np.isnan(ordered[count - 1]):
        count -= 1
    ends = np.empty(count, np.int64)
    distinct = 0
    for position in range(count):
        ends[distinct] = position + 1
        distinct += position + 1 == count or ordered[position + 1] != ordered[position]
    bins = distinct
    if distinct > max_bins:
        bins, done = 0, 0
        for index in range(distinct):
            left = max_bins - bins
            share = (count - done) / left
            # A value that fills a bin by itself gets its own, so that tests can single it out.
            heavy_next = index + 1 < distinct and ends[index + 1] - ends[index] >= share
            if index + 1 == distinct or (left > 1 and (ends[index] - done >= share or heavy_next)):
                done = ends[index]
                ends[bins] = done
                bins += 1
    levels, successors = np.empty(bins), np.empty(max(bins - 1, 0))
    for index in range(bins):
        levels[index] = ordered[ends[index] - 1]
        if index + 1 < bins:
            successors[index] = ordered[ends[index]]
    return levels, successors


@kernel
def _rank(values: Any, levels: Any, ranks: Any) -> None:
    """Binary search, one halving for a whole block at a time, so that no step waits for the one before."""
    found = np.empty(256, np.uint32)
    for start in range(0, len(values), 256):
        block = values[start : start + 256]
        found[: len(block)] = 0
        span = len(levels)
        while span > 1:
            half = np.uint32(span >> 1)
            for i in range(len(block)):
                found[i] += half * np.uint32(levels[np.uint32(found[i] + half - 1)] < block[i])
            span -= span >> 1
        for i in range(len(block)):
            ranks[start + i] = len(levels) if np.isnan(block[i]) else found[i]
