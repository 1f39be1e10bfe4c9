"""The kernels that count the candidates of one search step. They call each other, and so share this file.

For each column, the rows of a rule are counted into `histogram[side, rank]`, where side 0 holds the positives and
side 1 the negatives. Running sums over the ranks then give p and n of every test. Each histogram is emptied as
it is read, ready for the next column.

The hot loops avoid branches. A candidate is always written, and the count moves past it only if it is wanted.
Indices are unsigned where that spares the check for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from rulewright.runtime.jit import kernel, trailing_zeros
from rulewright_engine.counting import forms
from rulewright_engine.counting.encoding import Encoding

#: The modes of a step: count the rows; count them and keep the histograms; subtract them from the kept ones.
COUNT, KEEP, SUBTRACT = range(3)

# A candidate's key holds its form in the lowest 4 bits, its rank in the next 32, and its column above them.
_RANK_SHIFT = 4
_COLUMN_SHIFT = 36
# So many columns are counted in one pass over the rows.
_COLUMNS_PER_PASS = 4
# The Pareto front has this many slots for p. It is used for the columns that have more ranks than that.
_FRONT_SLOTS = 512
# So many neighbouring thresholds are compared with the front at once.
_RANKS_PER_RUN = 32
# With more ranks for each row than these, it is quicker to visit the rows than all ranks: in place of the front,
# and in place of a plain scan.
_MAX_RANKS_PER_ROW_FOR_FRONT = 16
_MAX_RANKS_PER_ROW_FOR_SCAN = 2
_ONE = np.uint64(1)

# For each rank that occurs: its counts, those of all ranks before it, and those from it onward.
_RANK_COUNTS = np.dtype(
    [("rank", "i8"), *((name, "f8") for name in ("p", "n", "p_before", "n_before", "p_onward", "n_onward"))],
    align=True,
)


def unpack_key(key: int) -> tuple[int, int, int]:
    """Return the column, the form and the rank of a candidate."""
    return key >> _COLUMN_SHIFT, key & 0xF, key >> _RANK_SHIFT & 0xFFFFFFFF


class ColumnBlock:
    """Some neighbouring columns, with the memory that counting them reuses. Pages never touched cost nothing.

    Parameters
    ----------
    encoding : Encoding
        All columns.
    spans, category_sums : ndarray
        Each step copies the histogram of a column that offers sets to its span of `category_sums`. A positive
        row gains its weight there.
    start, stop : int
        The range of this block's columns.
    """

    def __init__(self, encoding: Encoding, spans: Any, category_sums: Any, start: int, stop: int) -> None:
        part = slice(start, stop)
        sizes = encoding.sizes[part]
        masks = encoding.forms[part]
        self._columns = start, encoding.codes[part], sizes, masks, spans[part], category_sums
        max_bins = sizes.max(initial=0) + 1
        self._scratch = (
            np.zeros((_COLUMNS_PER_PASS, 2, max_bins)),  # the histograms of one pass
            np.empty((2, np.sum(sizes + 1)), np.int32),  # the kept histograms of all columns
            np.empty(_FRONT_SLOTS + 1),  # the front of `_emit_undominated`
            np.zeros(max_bins // 64 + 1, np.uint64),  # the bitmap of `_list_ranks_of_rows`
            np.empty(max_bins + 1, _RANK_COUNTS),
        )
        max_candidates = np.maximum(sizes, 1) @ np.bitwise_count(masks) + 1
        self._out = np.empty(max_candidates), np.empty(max_candidates), np.empty(max_candidates, np.int64)

    def count(self, step: tuple[Any, ...]) -> tuple[Any, ...]:
        """Count the tests of all forms but sets that keep a positive, exclude a row and cover enough.

        Parameters
        ----------
        step : tuple
            The mode, the positive rows, the negative rows, the weights of all rows (empty if all are 1),
            `min_coverage` and `skip_dominated`. In the mode SUBTRACT, the rows are those that have left since
            the histograms were kept.

        Returns
        -------
        p, n, keys : ndarray of shape (n_candidates,)
            The next call overwrites them.
        """
        n_candidates = _count_candidates(self._columns, step, self._scratch, self._out)
        p, n, keys = self._out
        return p[:n_candidates], n[:n_candidates], keys[:n_candidates]


class _Query(NamedTuple):
    """What the emitting kernels need to know of one column. `key` is its part of a candidate's key."""

    key: int
    forms: int
    p_missing: float
    n_missing: float
    min_coverage: float
    skip_dominated: bool


@kernel
def _count_candidates(columns: Any, step: Any, scratch: Any, out: Any) -> Any:
    """Write the candidates to `out`, and return their number. `ColumnBlock` describes the arguments."""
    first_column, codes, sizes, masks, spans, category_sums = columns
    mode, positives, negatives, weights, min_coverage, skip_dominated = step
    histograms, kept, front, bitmap, rank_counts = scratch
    rows = positives, negatives
    n_rows = len(positives) + len(negatives)
    front.fill(np.inf)
    count = offset = np.int64(0)  # for a literal, numba would compile each callee once more
    for column, size in enumerate(sizes):
        if column % _COLUMNS_PER_PASS == 0:
            for side in range(2):
                _add_rows(codes[column:], rows[side], weights, histograms, side)
        histogram = histograms[column % _COLUMNS_PER_PASS]
        if mode != COUNT:
            _update_kept(histogram, kept, offset, size + 1, mode)
            offset += size + 1
        if masks[column] & forms.SETS:
            for rank in range(size):
                sums = category_sums[spans[column].start + rank]
                sums.gain = histogram[0, rank]
                sums.curvature = sums.weight = sums.gain + histogram[1, rank]

        key = (first_column + column) << _COLUMN_SHIFT
        query = _Query(
            key, masks[column], histogram[0, size], histogram[1, size], min_coverage, skip_dominated
        )
        histogram[0, size] = histogram[1, size] = 0
        # Kept histograms come from large steps, but `n_rows` may count only the few rows that left.
        ranks_per_row = size / n_rows if mode == COUNT else 0
        can_use_front = skip_dominated and not len(weights) and query.forms == forms.BOUNDS
        if can_use_front and size > _FRONT_SLOTS and ranks_per_row <= _MAX_RANKS_PER_ROW_FOR_FRONT:
            count = _emit_undominated(histogram, size, query, front, out, count)
            continue
        if ranks_per_row <= _MAX_RANKS_PER_ROW_FOR_SCAN:
            n_ranks = _list_ranks_by_scan(histogram, size, rank_counts)
        else:
            n_ranks = _list_ranks_of_rows(codes[column], rows, size, bitmap, rank_counts)
        if n_ranks:
            _accumulate(histogram, n_ranks, rank_counts)
            count = _emit_all(rank_counts, n_ranks, query, out, count)
    return count


@kernel
def _add_rows(codes: Any, rows: Any, weights: Any, histograms: Any, side: int) -> None:
    """Count the rows into `histograms[column, side]`, for the first four columns of `codes`.

    Empty `weights` are all 1. Four columns at once share the work of finding a row, and their additions need not
    wait for each other.
    """
    for index in range(len(rows)):
        row = rows[index]
        weight = weights[row] if len(weights) else 1.0
        for column in range(_COLUMNS_PER_PASS):  # the compiler unrolls this loop
            if column < len(codes):
                histograms[column, side, codes[column, row]] += weight


@kernel
def _update_kept(histogram: Any, kept: Any, offset: int, n_bins: int, mode: int) -> None:
    """Store the histogram in `kept` from `offset` on, or subtract it there. It then holds what is kept."""
    for side in range(2):
        counted = histogram[side]
        stored = kept[side, offset:]
        for rank in range(n_bins):
            change = np.int32(counted[rank])
            counted[rank] = stored[rank] = stored[rank] - change if mode == SUBTRACT else change


@kernel
def _sum_counts(counts: Any, start: int, stop: int) -> int:
    """Add up `counts[start:stop]`. As 32-bit integers they vectorise, which a sum of floats would not."""
    total = np.int32(0)
    for rank in range(np.uint64(start), np.uint64(stop)):
        total = np.int32(total + np.int32(counts[rank]))
    return int(total)


@kernel
def _emit_undominated(histogram: Any, size: int, query: Any, front: Any, out: Any, start: int) -> int:
    """Write the thresholds that no earlier column dominates to `out` from `start` on, and return the new end.

    This is for long columns of whole counts. `front[slot]` is the least n of the candidates so far whose
    `p >> shift` is at least `slot`. A threshold is wanted if it is pure, or has fewer negatives than all
    candidates in higher slots.
    """
    positives = histogram[0]
    negatives = histogram[1]
    out_p, out_n, keys = out
    P = _sum_counts(positives, np.int64(0), size)
    N = _sum_counts(negatives, np.int64(0), size)
    n_covered = P + N + query.p_missing + query.n_missing
    shift = 0
    while (P + int(query.p_missing)) >> shift >= _FRONT_SLOTS:
        shift += 1

    def beats_front(p: int, n: int) -> Any:
        return n < max(1, front[(p >> shift) + 1])

    count = start
    p_below = n_below = 0
    for low in range(0, size, _RANKS_PER_RUN):
        high = min(low + _RANKS_PER_RUN, size)
        p_after_run = p_below + _sum_counts(positives, low, high)
        n_after_run = n_below + _sum_counts(negatives, low, high)
        # No upper or lower bound in the run has more positives, or fewer negatives, than these.
        if beats_front(p_after_run, n_below) or beats_front(P - p_below, N - n_after_run):
            for rank in range(low, high):
                p_below += int(positives[rank])
                n_below += int(negatives[rank])
                occurs = positives[rank] + negatives[rank] > 0
                for form in range(forms.AT_MOST, forms.ABOVE + 1):
                    out_p[count] = p = p_below if form == forms.AT_MOST else P - p_below
                    out_n[count] = n = n_below if form == forms.AT_MOST else N - n_below
                    keys[count] = query.key | rank << _RANK_SHIFT | form
                    is_candidate = (p > 0) & (p + n >= query.min_coverage) & (p + n < n_covered)
                    count += occurs & is_candidate & beats_front(p, n)
        p_below = p_after_run
        n_below = n_after_run
    for rank in range(size):
        positives[rank] = negatives[rank] = 0

    for index in range(start, count):
        slot = int(out_p[index]) >> shift
        front[slot] = min(front[slot], out_n[index])
    for slot in range(_FRONT_SLOTS - 1, -1, -1):
        front[slot] = min(front[slot], front[slot + 1])
    return count


@kernel
def _list_ranks_by_scan(histogram: Any, size: int, rank_counts: Any) -> Any:
    """Write the ranks that occur to `rank_counts`, in order, and return their number."""
    n_ranks = np.uint64(0)
    for rank in range(size):
        rank_counts[n_ranks].rank = rank
        n_ranks += np.uint64(histogram[0, rank] + histogram[1, rank] > 0)
    return np.int64(n_ranks)


@kernel
def _list_ranks_of_rows(codes: Any, rows_by_side: Any, size: int, bitmap: Any, rank_counts: Any) -> int:
    """Do as `_list_ranks_by_scan` does, but more quickly if the rows are few.

    `bitmap` has a bit for each rank. It is cleared as it is read.
    """
    for rows in rows_by_side:
        for index in range(len(rows)):
            rank = np.int64(codes[rows[index]])
            bitmap[rank >> 6] |= _ONE << np.uint64(rank & 63)
    n_ranks = 0
    for word in range(size // 64 + 1):
        bits = bitmap[word]
        bitmap[word] = 0
        while bits:
            rank_counts[n_ranks].rank = rank = word * 64 + np.int64(trailing_zeros(bits))
            bits &= bits - _ONE
            n_ranks += int(rank < size)  # the last bin is that of the missing values
    return n_ranks


@kernel
def _accumulate(histogram: Any, n_ranks: int, rank_counts: Any) -> None:
    """Empty the histogram into the listed `rank_counts`, and close them with a record that has no rows.

    Both directions are added up, since a subtraction would leave 1e-17 where fractional weights should give 0.
    """
    p = n = 0.0
    for index in range(np.uint64(n_ranks)):
        counts = rank_counts[index]
        rank = np.uint64(counts.rank)
        counts.p = histogram[0, rank]
        counts.n = histogram[1, rank]
        counts.p_before, counts.n_before = p, n
        p += counts.p
        n += counts.n
        histogram[0, rank] = histogram[1, rank] = 0
    end = rank_counts[n_ranks]
    end.p_before, end.n_before = p, n
    p = n = end.p = end.n = end.p_onward = end.n_onward = 0.0
    for index in range(n_ranks):
        counts = rank_counts[np.uint64(n_ranks - 1 - index)]
        p += counts.p
        n += counts.n
        counts.p_onward, counts.n_onward = p, n


@kernel
def _emit_all(rank_counts: Any, n_ranks: int, query: Any, out: Any, start: int) -> Any:
    """Write one column's candidates to `out` from `start` on, and return the new end.

    A threshold is dominated if a neighbour that is itself a candidate adds only positives, or drops only
    negatives. Pure candidates always stay, because precision ties them.
    """
    out_p, out_n, keys = out
    key, mask, p_missing, n_missing, min_coverage, skip_dominated = query
    has_missing = p_missing + n_missing > 0
    count = np.uint64(start)

    def write(position: Any, form: int, rank: int, p: float, n: float) -> Any:
        """Write a test, and return whether it is a candidate."""
        out_p[position] = p
        out_n[position] = n
        keys[position] = key | rank << _RANK_SHIFT | form
        return (p > 0) & (p + n >= min_coverage) & (mask >> form & 1 > 0)

    if mask & forms.BOUNDS:
        # The cut above all values only drops the missing ones, which PRESENT says better.
        n_cuts = n_ranks if has_missing and not mask >> forms.PRESENT & 1 else n_ranks - 1
        for index in range(np.uint64(n_cuts)):
            this = rank_counts[index]
            after = rank_counts[index + _ONE]
            beyond = rank_counts[min(index + _ONE + _ONE, np.uint64(n_ranks))]

            wider_wins = (np.int64(index) + 1 < n_cuts) & (after.n == 0)
            narrower_wins = (this.p == 0) & (this.p_before + this.n_before >= min_coverage)
            skip = skip_dominated & (after.n_before > 0) & (wider_wins | narrower_wins)
            count += np.uint64(write(count, forms.AT_MOST, this.rank, after.p_before, after.n_before) & ~skip)

            wider_wins = (index > 0) & (this.n == 0)
            narrower_wins = (after.p == 0) & (beyond.p_onward + beyond.n_onward >= min_coverage)
            skip = skip_dominated & (after.n_onward > 0) & (wider_wins | narrower_wins)
            count += np.uint64(write(count, forms.ABOVE, this.rank, after.p_onward, after.n_onward) & ~skip)

    for form in range(forms.EQUAL, forms.PRESENT + 1):
        if not mask >> form & 1:
            continue
        if form <= forms.UNEQUAL:
            n_tests = n_ranks if has_missing or n_ranks > 1 else 0
        elif has_missing:
            n_tests = n_ranks - 1 if form < forms.MISSING else 1
        else:
            break
        for index in range(np.uint64(n_tests)):
            this = rank_counts[index]
            after = rank_counts[index + _ONE]
            if form == forms.EQUAL:
                p, n = this.p, this.n
            elif form == forms.UNEQUAL:
                p, n = this.p_before + after.p_onward, this.n_before + after.n_onward
            elif form == forms.AT_MOST_OR_MISSING:
                p, n = after.p_before + p_missing, after.n_before + n_missing
            elif form == forms.ABOVE_OR_MISSING:
                p, n = after.p_onward + p_missing, after.n_onward + n_missing
            elif form == forms.MISSING:
                p, n = p_missing, n_missing
            else:
                p, n = this.p_onward, this.n_onward
            count += np.uint64(write(count, form, this.rank, p, n))
    return np.int64(count)
