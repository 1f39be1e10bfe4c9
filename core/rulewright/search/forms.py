"""Tests on encoded columns: the forms that they take, and the one way to write them down."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Integers, Mask
from rulewright.runtime.jit import kernel

#: The operator of each form, as a `Column` is asked for it.
OPERATORS = ("<=", ">", "=", "!=", "<= or missing", "> or missing", "missing", "present", "in", "not in")
AT_MOST, ABOVE, EQUAL, UNEQUAL, AT_MOST_OR_MISSING, ABOVE_OR_MISSING, MISSING, PRESENT, IN, NOT_IN = range(10)


def mask_of(*forms: int) -> int:
    return sum(1 << form for form in forms)


def forms_in(mask: int) -> list[int]:
    return [form for form in range(len(OPERATORS)) if mask >> form & 1]


BOUNDS = mask_of(AT_MOST, ABOVE)
BOUNDS_OR_MISSING = mask_of(AT_MOST_OR_MISSING, ABOVE_OR_MISSING)
EQUALITIES = mask_of(EQUAL, UNEQUAL)
GAPS = mask_of(MISSING, PRESENT)
SETS = mask_of(IN, NOT_IN)


class Test(NamedTuple):
    """A column and a set of its bins, of which the last holds the missing values.

    The set is written as runs: edges[0] <= bin < edges[1], or edges[2] <= bin < edges[3], and so on.
    """

    column: int
    edges: tuple[int, ...]

    def numbers(self) -> Integers:
        """As kernels read it: the column, the number of edges, and the edges."""
        return np.array([self.column, len(self.edges), *self.edges], np.int64)


def in_runs(edges: Any, n_bins: int) -> Mask:
    """For each bin, whether a test with these edges holds it."""
    return np.asarray(np.searchsorted(edges, np.arange(n_bins), side="right") % 2 == 1)


def edges_of(form: int, ranks: Sequence[int], size: int) -> tuple[int, ...]:
    """The runs of a test that names these ranks, on a column whose missing bin is `size`."""
    if form in (EQUAL, IN):
        return _toggled(ranks, ())
    if form in (UNEQUAL, NOT_IN):
        return _toggled(ranks, (0, size))
    if form in (MISSING, PRESENT):
        return (size, size + 1) if form == MISSING else (0, size)
    known = (0, ranks[0] + 1) if form in (AT_MOST, AT_MOST_OR_MISSING) else (ranks[0] + 1, size)
    return known if form in (AT_MOST, ABOVE) else _toggled([size], known)


def _toggled(bins: Iterable[int], edges: tuple[int, ...]) -> tuple[int, ...]:
    changes = set(edges)
    for each in bins:
        changes ^= {each, each + 1}
    return tuple(sorted(changes))


@kernel
def passing_rows(
    codes: Any, tests: Any, positives: Any, negatives: Any, weights: Any, out: Any, steps: Any
) -> Any:
    """Writes the positives, then the negatives, that pass all `tests`, which are `Test.numbers` end to end.

    Returns where each side ends, and its weight. Empty `weights` are all 1. If `steps` has room, it gets the two
    weights after each test.
    """
    middle, p = _passing(codes, tests, positives, weights, out, steps[:, 0])
    count, n = _passing(codes, tests, negatives, weights, out[middle:], steps[:, 1])
    return middle, middle + count, p, n


@kernel
def _passing(codes: Any, tests: Any, rows: Any, weights: Any, passing: Any, steps: Any) -> Any:
    at, step, count, total = 0, 0, np.uint64(len(rows)), 0.0
    while at < len(tests):
        cells, edges, end = codes[tests[at]], tests[at + 2 : at + 2 + tests[at + 1]], np.uint64(0)
        if len(edges) == 2:
            low, width = edges[0], np.uint64(edges[1] - edges[0])
            for i in range(count):
                passing[end] = row = rows[i]
                end += np.uint64(np.uint64(np.int64(cells[row]) - low) < width)
        else:
            for i in range(count):
                passing[end] = row = rows[i]
                crossed = 0
                for edge in range(len(edges)):
                    crossed += np.int64(cells[row]) >= edges[edge]
                end += np.uint64(crossed & 1)
        at, rows, count = at + 2 + len(edges), passing, end
        if at == len(tests) or len(steps):
            total = weight_of(weights, passing[:count]) if len(weights) else np.float64(count)
            if len(steps):
                steps[step], step = total, step + 1
    return np.int64(count), total


@kernel
def weight_of(weights: Any, rows: Any) -> float:
    """In four sums, so that an addition need not wait for the one before."""
    a = b = c = d = 0.0
    whole = len(rows) // 4 * 4
    for i in range(np.uint64(0), np.uint64(whole), np.uint64(4)):
        a, b = a + weights[rows[i]], b + weights[rows[i + np.uint64(1)]]
        c, d = c + weights[rows[i + np.uint64(2)]], d + weights[rows[i + np.uint64(3)]]
    for row in rows[whole:]:
        a += weights[row]
    return a + b + c + d
