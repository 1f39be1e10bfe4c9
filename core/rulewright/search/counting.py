"""The counting kernels. They call each other, and so share this file.

A test on an encoded column is packed into one integer: column, rank, and two bits for the comparison.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rulewright.jit import kernel

AT_MOST, ABOVE, EQUAL, UNEQUAL = range(4)

_COLUMN_SHIFT = 34
_ONE = np.uint64(1)


def unpack(packed: int) -> tuple[int, int, int]:
    """Column, comparison and rank."""
    return packed >> _COLUMN_SHIFT, packed & 3, (packed >> 2) & 0xFFFFFFFF


class Buffers:
    """The memory that `count_candidates` reuses for a range of columns."""

    def __init__(self, sizes: Any) -> None:
        widest, capacity = int(sizes.max(initial=0)) + 1, 2 * int(sizes.sum()) + 1
        self.histogram = np.zeros((2, widest))
        self.touched = np.zeros(widest // 64 + widest // 4096 + 2, dtype=np.uint64)
        self.ranks = np.empty(widest, dtype=np.uint32)
        self.sums = np.empty((6, widest + 1))
        self.p, self.n = np.empty(capacity), np.empty(capacity)
        self.packed = np.empty(capacity, dtype=np.int64)


@kernel
def count_candidates(
    codes: Any, sizes: Any, tests: Any, first: int, last: int,
    positives: Any, negatives: Any, weights: Any, min_coverage: float, skip_dominated: bool,
    histogram: Any, touched: Any, ranks: Any, sums: Any, out_p: Any, out_n: Any, out_packed: Any,
) -> int:  # fmt: skip
    """Writes p, n and the packed test of each candidate on columns first..last-1; returns their number.

    A candidate covers a positive, excludes a row, and has p + n >= min_coverage. No weights: all are 1.
    """
    count = 0
    for column in range(first, last):
        size, cells = sizes[column], codes[column]
        _add_rows(cells, positives, weights, histogram[0])
        _add_rows(cells, negatives, weights, histogram[1])
        has_missing = histogram[0, size] + histogram[1, size] > 0
        histogram[0, size] = histogram[1, size] = 0
        if size <= 2 * (len(positives) + len(negatives)):
            found = _scan_ranks(histogram, size, ranks)
        else:
            found = _touched_ranks(cells, positives, negatives, size, touched, ranks)
        if found == 0:
            continue
        _accumulate(histogram, ranks, found, sums)
        head = (column << _COLUMN_SHIFT) | tests[column]
        if tests[column] == AT_MOST:
            count = _emit_thresholds(
                sums, ranks, found, has_missing, min_coverage, skip_dominated, head,
                out_p, out_n, out_packed, count,
            )  # fmt: skip
            continue
        for i in range(found if found > 1 or has_missing else 0):
            if tests[column] == EQUAL:
                p, n = sums[0, i], sums[1, i]
            else:
                p, n = sums[2, i] + sums[4, i + 1], sums[3, i] + sums[5, i + 1]
            out_p[count], out_n[count], out_packed[count] = p, n, head | (np.int64(ranks[i]) << 2)
            count += (p > 0) & (p + n >= min_coverage)
    return count


@kernel
def _add_rows(cells: Any, rows: Any, weights: Any, totals: Any) -> None:
    if len(weights):
        for i in range(len(rows)):
            totals[cells[rows[i]]] += weights[rows[i]]
    else:
        for i in range(len(rows)):
            totals[cells[rows[i]]] += 1.0


@kernel
def _scan_ranks(histogram: Any, size: int, ranks: Any) -> Any:
    found = np.uint64(0)
    for rank in range(size):
        ranks[found] = rank
        found += np.uint64(histogram[0, rank] + histogram[1, rank] > 0)
    return np.int64(found)


@kernel
def _touched_ranks(cells: Any, positives: Any, negatives: Any, size: int, touched: Any, ranks: Any) -> int:
    """The ranks that occur, in order, from a two-level bitmap: the cost follows the rows, not `size`."""
    summary = size // 64 + 1
    for rows in (positives, negatives):
        for i in range(len(rows)):
            rank = np.int64(cells[rows[i]])
            touched[rank >> 6] |= _ONE << np.uint64(rank & 63)
            touched[summary + (rank >> 12)] |= _ONE << np.uint64((rank >> 6) & 63)
    found = 0
    for group in range(size // 4096 + 1):
        words, touched[summary + group] = touched[summary + group], 0
        while words:
            word = group * 64 + np.int64(trailing_zeros(words))
            words &= words - _ONE
            bits, touched[word] = touched[word], 0
            while bits:
                ranks[found] = word * 64 + np.int64(trailing_zeros(bits))
                bits &= bits - _ONE
                found += 1
    return found - (1 if found and ranks[found - 1] == size else 0)


@kernel
def _accumulate(histogram: Any, ranks: Any, found: int, sums: Any) -> None:
    """Empties the histogram into `sums`: p and n of each rank, of all before it, and from it on.

    Both sides are added up, since a subtraction would leave 1e-17 where fractional weights should give 0.
    """
    p = n = 0.0
    for i in range(found):
        rank = ranks[i]
        sums[0, i], sums[1, i], sums[2, i], sums[3, i] = histogram[0, rank], histogram[1, rank], p, n
        p += histogram[0, rank]
        n += histogram[1, rank]
        histogram[0, rank] = histogram[1, rank] = 0
    sums[2, found], sums[3, found] = p, n
    p = n = sums[4, found] = sums[5, found] = 0.0
    for step in range(found):
        back = np.uint64(found - 1 - step)
        p += sums[0, back]
        n += sums[1, back]
        sums[4, back], sums[5, back] = p, n


@kernel
def _emit_thresholds(
    sums: Any, ranks: Any, found: int, has_missing: bool, min_coverage: float, skip_dominated: bool,
    head: int, out_p: Any, out_n: Any, out_packed: Any, start: int,
) -> Any:  # fmt: skip
    """A threshold is dominated if a neighbour that is itself a candidate adds only positives, or drops only
    negatives. Pure candidates always stay, because precision ties them."""
    own_p, own_n, below_p, below_n, above_p, above_n = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    count = np.uint64(start)
    cuts = found if has_missing else found - 1
    for i in range(cuts):
        packed = head | (np.int64(ranks[i]) << 2)
        p, n = below_p[i + 1], below_n[i + 1]
        wider = (i + 1 < cuts) & (own_n[i + 1] == 0)
        narrower = (own_p[i] == 0) & (below_p[i] + below_n[i] >= min_coverage)
        out_p[count], out_n[count], out_packed[count] = p, n, packed
        count += np.uint64(
            (p > 0) & (p + n >= min_coverage) & ~(skip_dominated & (n > 0) & (wider | narrower))
        )
        p, n = above_p[i + 1], above_n[i + 1]
        after = min(i + 2, found)
        wider = (i > 0) & (own_n[i] == 0)
        narrower = (own_p[i + 1] == 0) & (above_p[after] + above_n[after] >= min_coverage)
        out_p[count], out_n[count], out_packed[count] = p, n, packed | ABOVE
        count += np.uint64(
            (p > 0) & (p + n >= min_coverage) & ~(skip_dominated & (n > 0) & (wider | narrower))
        )
    return np.int64(count)


@kernel
def passing_rows(cells: Any, size: int, test: int, rank: int, rows: Any) -> Any:
    """Those of `rows` that pass one test."""
    low = rank + 1 if test == ABOVE else rank if test == EQUAL else 0
    high = rank if test in (AT_MOST, EQUAL) else size - 1
    barred = rank if test == UNEQUAL else -1
    passing = np.empty(len(rows), np.uint32)
    count = np.uint64(0)
    for i in range(len(rows)):
        cell = np.int64(cells[rows[i]])
        passing[count] = rows[i]
        count += np.uint64((cell >= low) & (cell <= high) & (cell != barred))
    return passing[:count]


@kernel
def rows_without(rows: Any, removed: Any) -> Any:
    """`rows` less `removed`, which is a part of them in the same order."""
    left = np.empty(len(rows), np.uint32)
    count = gone = 0
    for i in range(len(rows)):
        if gone < len(removed) and rows[i] == removed[gone]:
            gone += 1
        else:
            left[count] = rows[i]
            count += 1
    return left[:count]


@kernel
def pick_best(scores: Any, draw: float) -> int:
    """The index of the highest score; `draw`, from [0, 1), chooses among ties."""
    best, first, ties = scores[0], 0, 0
    for i in range(len(scores)):
        if scores[i] >= best:
            if scores[i] > best:
                best, first, ties = scores[i], i, 0
            ties += 1
    skip = int(draw * ties)
    while skip:
        first += 1
        skip -= scores[first] == best
    return first
