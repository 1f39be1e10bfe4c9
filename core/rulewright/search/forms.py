"""Tests on encoded columns: the forms that they take, and the one way to write them down."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Mask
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
def passing_rows(cells: Any, edges: Any, positives: Any, negatives: Any, weights: Any, out: Any) -> Any:
    """Writes the positives, then the negatives, whose bin in `cells` lies in the runs of `edges`.

    Returns where each side ends, and its weight. Empty `weights` are all 1.
    """
    middle, p = _passing(cells, edges, positives, weights, out, np.uint64(0))
    end, n = _passing(cells, edges, negatives, weights, out, middle)
    return middle, end, p, n


@kernel
def _passing(cells: Any, edges: Any, rows: Any, weights: Any, passing: Any, start: Any) -> Any:
    end = start
    if len(edges) == 2:
        low, high = edges[0], edges[1]
        for i in range(len(rows)):
            cell, passing[end] = np.int64(cells[rows[i]]), rows[i]
            end += np.uint64((cell >= low) & (cell < high))
    else:
        for i in range(len(rows)):
            cell, passing[end], crossed = np.int64(cells[rows[i]]), rows[i], 0
            for edge in range(len(edges)):
                crossed += cell >= edges[edge]
            end += np.uint64(crossed & 1)
    total = 0.0 if len(weights) else np.float64(end - start)
    for place in range(start, end if len(weights) else start):
        total += weights[passing[place]]
    return end, total
