"""The forms that a test on an encoded column can take, and the one way to write a test down.

A form is a small number, and a set of forms is a bit mask. A column's bins are its ranks from 0 to `size - 1`,
and then the bin `size`, which holds the missing values. Whatever its form, a test passes a set of bins. That set
is written as the `edges` of its runs: `edges[0] <= bin < edges[1]`, or `edges[2] <= bin < edges[3]`, and so on.
"""

from collections.abc import Sequence

import numpy as np

from rulewright.data import Integers

#: The operator of each form, as a `Column` is asked for it.
OPERATORS = ("<=", ">", "=", "!=", "<= or missing", "> or missing", "missing", "present", "in", "not in")
# Kernels rely on this order when they loop over ranges of forms.
AT_MOST, ABOVE, EQUAL, UNEQUAL, AT_MOST_OR_MISSING, ABOVE_OR_MISSING, MISSING, PRESENT, IN, NOT_IN = range(10)


def mask_of(*forms: int) -> int:
    """Return the bit mask that holds these forms."""
    return sum(1 << form for form in forms)


def forms_in(mask: int) -> list[int]:
    """List the forms that a bit mask holds."""
    return [form for form in range(len(OPERATORS)) if mask >> form & 1]


BOUNDS = mask_of(AT_MOST, ABOVE)
BOUNDS_OR_MISSING = mask_of(AT_MOST_OR_MISSING, ABOVE_OR_MISSING)
EQUALITIES = mask_of(EQUAL, UNEQUAL)
#: The tests of whether a value is missing.
GAPS = mask_of(MISSING, PRESENT)
SETS = mask_of(IN, NOT_IN)


def pack_test(column: int, edges: Sequence[int]) -> Integers:
    """Write a test as kernels read it: the column, the number of edges, and the edges."""
    return np.array([column, len(edges), *edges], np.int64)


def edges_of(form: int, ranks: Sequence[int], size: int) -> Sequence[int]:
    """Return the edges of a test that names these ranks, on a column whose missing bin is `size`."""
    if form in (EQUAL, UNEQUAL, IN, NOT_IN):
        edges = {0, size} if form in (UNEQUAL, NOT_IN) else set()
        for rank in ranks:
            edges ^= {rank, rank + 1}
        return sorted(edges)
    cut = ranks[0] + 1
    return {
        AT_MOST: (0, cut),
        ABOVE: (cut, size),
        AT_MOST_OR_MISSING: (0, cut, size, size + 1),
        ABOVE_OR_MISSING: (cut, size + 1),
        MISSING: (size, size + 1),
        PRESENT: (0, size),
    }[form]
