"""The counting kernels. They call each other, and so share this file.

A test on an encoded column is packed into one integer: column, rank, and two bits for the comparison.
"""

from typing import Any

import numpy as np

from rulewright.jit import kernel, trailing_zeros

AT_MOST, ABOVE, EQUAL, UNEQUAL = range(4)
# What a step does with its histograms: drop them, keep them, or get them from the kept ones.
COUNT, KEEP, SUBTRACT = range(3)

_COLUMN_SHIFT = 34
_GROUP = 4
_FRONT_SLOTS = 512
_BLOCK = 32
_ONE = np.uint64(1)


def unpack(packed: int) -> tuple[int, int, int]:
    """Column, comparison and rank."""
    return packed >> _COLUMN_SHIFT, packed & 3, (packed >> 2) & 0xFFFFFFFF


class Buffers:
    """The memory that `count_candidates` reuses for a range of columns. Pages never touched cost nothing."""

    def __init__(self, sizes: Any, n_rows: int) -> None:
        widest, capacity = int(sizes.max(initial=0)) + 1, 2 * int(sizes.sum()) + 1
        counts, self.packed = np.empty((2, capacity)), np.empty(capacity, dtype=np.int64)
        self.p, self.n = counts
        self.arrays = (
            np.empty((2, n_rows)),  # gathered
            np.empty(_FRONT_SLOTS + 1),  # front
            np.zeros((_GROUP, 2, widest)),  # histograms
            np.empty((2, int(sizes.sum()) + len(sizes)), dtype=np.int32),  # kept
            np.zeros(widest // 64 + widest // 4096 + 2, dtype=np.uint64),  # touched
            np.empty(widest, dtype=np.uint32),  # ranks
            np.empty((6, widest + 1)),  # sums
            counts,
            self.packed,
        )


@kernel
def count_candidates(
    codes: Any, sizes: Any, tests: Any, first: int, last: int,
    positives: Any, negatives: Any, weights: Any, min_coverage: float, skip_dominated: bool, mode: int,
    gathered: Any, front: Any, histograms: Any, kept: Any, touched: Any, ranks: Any, sums: Any,
    counts: Any, packed: Any,
) -> int:  # fmt: skip
    """Writes p, n and the packed test of each candidate on columns first..last-1; returns their number.

    A candidate covers a positive, excludes a row, and has p + n >= min_coverage. No weights: all are 1.
    In the mode SUBTRACT, the rows given are those that left since the histograms were kept.
    """
    out_p, out_n = counts[0], counts[1]
    positive_weights = gathered[0, : len(positives) if len(weights) else 0]
    negative_weights = gathered[1, : len(negatives) if len(weights) else 0]
    _gather(weights, positives, positive_weights)
    _gather(weights, negatives, negative_weights)
    for slot in range(len(front)):
        front[slot] = np.inf
    count = offset = 0
    for column in range(first, last):
        slot = (column - first) % _GROUP
        if slot == 0:
            group = codes[column : min(column + _GROUP, last)]
            _add_rows(group, positives, positive_weights, histograms, 0)
            _add_rows(group, negatives, negative_weights, histograms, 1)
        size, histogram = sizes[column], histograms[slot]
        if mode != COUNT:
            _keep(histogram, kept, offset, size, mode == SUBTRACT)
            offset += size + 1
        has_missing = histogram[0, size] + histogram[1, size] > 0
        head = (column << _COLUMN_SHIFT) | tests[column]
        rows = len(positives) + len(negatives)
        long_column = (
            tests[column] == AT_MOST and size > _FRONT_SLOTS and (mode != COUNT or size <= 16 * rows)
        )
        if long_column and skip_dominated and not len(weights):
            count = _emit_front(histogram, size, min_coverage, front, head, out_p, out_n, packed, count)
            continue
        histogram[0, size] = histogram[1, size] = 0
        if mode != COUNT or size <= 2 * rows:
            found = _scan_ranks(histogram, size, ranks)
        else:
            found = _touched_ranks(codes[column], positives, negatives, size, touched, ranks)
        if found == 0:
            continue
        _accumulate(histogram, ranks, found, sums)
        if tests[column] == AT_MOST:
            count = _emit_thresholds(
                sums,
                ranks,
                found,
                has_missing,
                min_coverage,
                skip_dominated,
                head,
                out_p,
                out_n,
                packed,
                count,
            )
            continue
        for i in range(found if found > 1 or has_missing else 0):
            if tests[column] == EQUAL:
                p, n = sums[0, i], sums[1, i]
            else:
                p, n = sums[2, i] + sums[4, i + 1], sums[3, i] + sums[5, i + 1]
            out_p[count], out_n[count], packed[count] = p, n, head | (np.int64(ranks[i]) << 2)
            count += (p > 0) & (p + n >= min_coverage)
    return count


@kernel
def _gather(weights: Any, rows: Any, gathered: Any) -> None:
    for i in range(len(gathered)):
        gathered[i] = weights[rows[i]]


@kernel
def _add_rows(group: Any, rows: Any, weights: Any, histograms: Any, side: int) -> None:
    """Four columns at once share the work of finding a row, and their additions need not wait for each other."""
    if len(group) < _GROUP:
        for slot in range(len(group)):
            for i in range(len(rows)):
                histograms[slot, side, group[slot, rows[i]]] += weights[i] if len(weights) else 1.0
        return
    a, b, c, d = histograms[0, side], histograms[1, side], histograms[2, side], histograms[3, side]
    for i in range(len(rows)):
        row, weight = rows[i], weights[i] if len(weights) else 1.0
        a[group[0, row]] += weight
        b[group[1, row]] += weight
        c[group[2, row]] += weight
        d[group[3, row]] += weight


@kernel
def _keep(histogram: Any, kept: Any, offset: int, size: int, subtract: bool) -> None:
    for side in range(2):
        counted, stored = histogram[side], kept[side, offset : offset + size + 1]
        for rank in range(size + 1):
            stored[rank] = stored[rank] - np.int32(counted[rank]) if subtract else np.int32(counted[rank])
            counted[rank] = stored[rank]


@kernel
def _whole_sum(counts: Any, start: int, stop: int) -> int:
    total = np.int32(0)
    for rank in range(np.uint64(start), np.uint64(stop)):
        total = np.int32(total + np.int32(counts[rank]))
    return int(total)


@kernel
def _emit_front(
    histogram: Any, size: int, min_coverage: float, front: Any, head: int,
    out_p: Any, out_n: Any, out_packed: Any, start: int,
) -> int:  # fmt: skip
    """For long columns of whole counts: empties the histogram, and emits the thresholds that no earlier
    column dominates. `front[p >> shift]` is the least n of the candidates with p in that slot or above."""
    own_p, own_n = histogram[0], histogram[1]
    P, N = _whole_sum(own_p, 0, size), _whole_sum(own_n, 0, size)
    covered, shift = P + N + own_p[size] + own_n[size], 0
    while (P + int(own_p[size])) >> shift >= _FRONT_SLOTS:
        shift += 1
    count, p, n = start, 0, 0
    for low in range(0, size, _BLOCK):
        high = min(low + _BLOCK, size)
        next_p, next_n = p + _whole_sum(own_p, low, high), n + _whole_sum(own_n, low, high)
        # No threshold in the block has more positives, or fewer negatives, than these.
        below = n < max(1, front[(next_p >> shift) + 1])
        above = N - next_n < max(1, front[((P - p) >> shift) + 1])
        for rank in range(low, high if below or above else low):
            p += int(own_p[rank])
            n += int(own_n[rank])
            for test in (AT_MOST, ABOVE):
                side_p, side_n = (p, n) if test == AT_MOST else (P - p, N - n)
                out_p[count], out_n[count], out_packed[count] = side_p, side_n, head | (rank << 2) | test
                count += (
                    (own_p[rank] + own_n[rank] > 0)
                    & (side_n < max(1, front[(side_p >> shift) + 1]))
                    & (side_p > 0)
                    & (side_p + side_n >= min_coverage)
                    & (side_p + side_n < covered)
                )
        p, n = next_p, next_n
    for rank in range(size + 1):
        own_p[rank] = own_n[rank] = 0
    for i in range(start, count):
        slot = int(out_p[i]) >> shift
        front[slot] = min(front[slot], out_n[i])
    for slot in range(_FRONT_SLOTS - 1, -1, -1):
        front[slot] = min(front[slot], front[slot + 1])
    return count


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
def _passing_rows(cells: Any, size: int, test: int, rank: int, rows: Any) -> Any:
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
def passing_sides(
    codes: Any, column: int, size: int, test: int, rank: int, positives: Any, negatives: Any
) -> Any:
    return _passing_rows(codes[column], size, test, rank, positives), _passing_rows(
        codes[column], size, test, rank, negatives
    )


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
