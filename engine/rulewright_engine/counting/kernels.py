"""The counting kernels. They call each other, and so share this file."""

from typing import Any, NamedTuple

import numpy as np

from rulewright.runtime.jit import kernel, trailing_zeros
from rulewright_engine.counting.forms import (
    ABOVE,
    ABOVE_OR_MISSING,
    AT_MOST,
    AT_MOST_OR_MISSING,
    BOUNDS,
    EQUAL,
    MISSING,
    PRESENT,
    UNEQUAL,
)

# What a step does with its histograms: drop them, keep them, or get them from the kept ones.
COUNT, KEEP, SUBTRACT = range(3)

# A candidate is named by one integer: column, rank and form.
_RANK_SHIFT, _COLUMN_SHIFT = 4, 36
_GROUP = 4
_FRONT_SLOTS = 512
_BLOCK = 32
_ONE = np.uint64(1)

# For each rank that occurs: its own counts, those of all ranks before it, and those from it on.
_TALLY = np.dtype(
    [("rank", "i8"), *((name, "f8") for name in ("p", "n", "p_before", "n_before", "p_onward", "n_onward"))],
    align=True,
)


def unpack(name: int) -> tuple[int, int, int]:
    """Column, form and rank."""
    return name >> _COLUMN_SHIFT, name & 15, (name >> _RANK_SHIFT) & 0xFFFFFFFF


class Share(NamedTuple):
    """Some neighbouring columns of an `Encoding`, from number `first` on."""

    codes: Any
    sizes: Any
    forms: Any
    first: int


#: The positives and the negatives to count, their weights, `min_coverage`, `skip_dominated`, and the mode.
#: In the mode SUBTRACT, the rows are those that left since the histograms were kept. Empty weights are all 1.
Step = tuple[Any, Any, Any, float, bool, int]


class Scratch(NamedTuple):
    """The memory that `count_candidates` reuses. Pages never touched cost nothing."""

    gathered: Any
    front: Any
    histograms: Any
    kept: Any
    touched: Any
    tallies: Any

    @classmethod
    def of(cls, share: Share) -> "Scratch":
        widest = int(share.sizes.max(initial=0)) + 1
        return cls(
            gathered=np.empty((2, share.codes.shape[1])),
            front=np.empty(_FRONT_SLOTS + 1),
            histograms=np.zeros((_GROUP, 2, widest)),
            kept=np.empty((2, int(share.sizes.sum()) + len(share.sizes)), dtype=np.int32),
            touched=np.zeros(widest // 64 + widest // 4096 + 2, dtype=np.uint64),
            tallies=np.empty(widest + 1, dtype=_TALLY),
        )


class Found(NamedTuple):
    """The counts and the name of each candidate."""

    p: Any
    n: Any
    names: Any

    @classmethod
    def of(cls, share: Share) -> "Found":
        masks = zip(share.sizes.tolist(), share.forms.tolist(), strict=True)
        room = 1 + sum(max(size, 1) * mask.bit_count() for size, mask in masks)
        return cls(np.empty(room), np.empty(room), np.empty(room, dtype=np.int64))


class _Offer(NamedTuple):
    """What one column may offer. `head` is its part of a candidate's name."""

    head: int
    forms: int
    size: int
    p_missing: float
    n_missing: float
    min_coverage: float
    skip_dominated: bool


@kernel
def count_candidates(share: Any, step: Any, scratch: Any, out: Any) -> Any:
    """Writes the candidates of all forms but sets, and returns their number.

    A candidate covers a positive, excludes a row, and has p + n >= min_coverage.
    """
    codes, sizes, forms, first = share
    positives, negatives, weights, min_coverage, skip_dominated, mode = step
    gathered, front, histograms, kept, touched, tallies = scratch
    positive_weights, negative_weights = (
        _gather(weights, positives, gathered[0]),
        _gather(weights, negatives, gathered[1]),
    )
    for slot in range(len(front)):
        front[slot] = np.inf
    rows = len(positives) + len(negatives)
    count = offset = np.int64(0)  # for a literal, numba would compile each callee once more
    for column in range(len(sizes)):
        slot = column % _GROUP
        for side in range(2 if slot == 0 else 0):
            side_rows, side_weights = (negatives, negative_weights) if side else (positives, positive_weights)
            _add_rows(codes[column : column + _GROUP], side_rows, side_weights, histograms, side)
        size, histogram = sizes[column], histograms[slot]
        if mode != COUNT:
            _keep(histogram, kept, offset, size, mode == SUBTRACT)
            offset += size + 1
        head, p_missing, n_missing = (first + column) << _COLUMN_SHIFT, histogram[0, size], histogram[1, size]
        offer = _Offer(head, forms[column], size, p_missing, n_missing, min_coverage, skip_dominated)
        histogram[0, size] = histogram[1, size] = 0
        is_long = offer.forms == BOUNDS and size > _FRONT_SLOTS and (mode != COUNT or size <= 16 * rows)
        if is_long and skip_dominated and not len(weights):
            count = _emit_front(histogram, offer, front, out, count)
            continue
        if mode != COUNT or size <= 2 * rows:
            found = _scan_ranks(histogram, size, tallies)
        else:
            found = _touched_ranks(codes[column], (positives, negatives), size, touched, tallies)
        if found:
            _accumulate(histogram, found, tallies)
            count = _emit(tallies, found, offer, out, count)
    return count


@kernel
def _gather(weights: Any, rows: Any, room: Any) -> Any:
    gathered = room[: len(rows) if len(weights) else 0]
    for i in range(len(gathered)):
        gathered[i] = weights[rows[i]]
    return gathered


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
def _emit_front(histogram: Any, offer: Any, front: Any, out: Any, start: int) -> int:
    """For long columns of whole counts: empties the histogram, and emits the thresholds that no earlier
    column dominates. `front[p >> shift]` is the least n of the candidates with p in that slot or above."""
    own_p, own_n, size, zero = histogram[0], histogram[1], offer.size, np.int64(0)
    out_p, out_n, names = out
    P, N = _whole_sum(own_p, zero, size), _whole_sum(own_n, zero, size)
    covered, shift = P + N + offer.p_missing + offer.n_missing, 0
    while (P + int(offer.p_missing)) >> shift >= _FRONT_SLOTS:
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
            for form in range(AT_MOST, ABOVE + 1):
                side_p, side_n = (p, n) if form == AT_MOST else (P - p, N - n)
                out_p[count], out_n[count] = side_p, side_n
                names[count] = offer.head | (rank << _RANK_SHIFT) | form
                count += (
                    (own_p[rank] + own_n[rank] > 0)
                    & (side_n < max(1, front[(side_p >> shift) + 1]))
                    & (side_p > 0)
                    & (side_p + side_n >= offer.min_coverage)
                    & (side_p + side_n < covered)
                )
        p, n = next_p, next_n
    for rank in range(size):
        own_p[rank] = own_n[rank] = 0
    for i in range(start, count):
        slot = int(out_p[i]) >> shift
        front[slot] = min(front[slot], out_n[i])
    for slot in range(_FRONT_SLOTS - 1, -1, -1):
        front[slot] = min(front[slot], front[slot + 1])
    return count


@kernel
def _scan_ranks(histogram: Any, size: int, tallies: Any) -> Any:
    found = np.uint64(0)
    for rank in range(size):
        tallies[found].rank = rank
        found += np.uint64(histogram[0, rank] + histogram[1, rank] > 0)
    return np.int64(found)


@kernel
def _touched_ranks(cells: Any, sides: Any, size: int, touched: Any, tallies: Any) -> int:
    """The ranks that occur, in order, from a two-level bitmap: the cost follows the rows, not `size`."""
    summary = size // 64 + 1
    for rows in sides:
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
                tallies[found].rank = word * 64 + np.int64(trailing_zeros(bits))
                bits &= bits - _ONE
                found += 1
    return found - (1 if found and tallies[found - 1].rank == size else 0)


@kernel
def _accumulate(histogram: Any, found: int, tallies: Any) -> None:
    """Empties the histogram into `tallies`, and closes them with one that has no rows.

    Both sides are added up, since a subtraction would leave 1e-17 where fractional weights should give 0.
    """
    p = n = 0.0
    for i in range(np.uint64(found)):
        tally = tallies[i]
        rank = np.uint64(tally.rank)
        tally.p, tally.n, tally.p_before, tally.n_before = histogram[0, rank], histogram[1, rank], p, n
        p += tally.p
        n += tally.n
        histogram[0, rank] = histogram[1, rank] = 0
    end = tallies[found]
    end.p_before, end.n_before = p, n
    p = n = end.p = end.n = end.p_onward = end.n_onward = 0.0
    for back in range(found):
        tally = tallies[np.uint64(found - 1 - back)]
        p += tally.p
        n += tally.n
        tally.p_onward, tally.n_onward = p, n


@kernel
def _emit(tallies: Any, found: int, offer: Any, out: Any, start: int) -> Any:
    """A threshold is dominated if a neighbour that is itself a candidate adds only positives, or drops only
    negatives. Pure candidates always stay, because precision ties them."""
    out_p, out_n, names = out
    count, least, has_missing = np.uint64(start), offer.min_coverage, offer.p_missing + offer.n_missing > 0

    def put(at: Any, form: int, rank: int, p: float, n: float) -> Any:
        out_p[at], out_n[at], names[at] = p, n, offer.head | (rank << _RANK_SHIFT) | form
        return (p > 0) & (p + n >= least) & (offer.forms >> form & 1 > 0)

    # The cut above all values only drops the missing ones, which PRESENT says better.
    cuts = found if has_missing and not offer.forms >> PRESENT & 1 else found - 1
    for i in range(np.uint64(cuts if offer.forms & BOUNDS else 0)):
        own, after = tallies[i], tallies[i + _ONE]
        wider = (np.int64(i) + 1 < cuts) & (after.n == 0)
        narrower = (own.p == 0) & (own.p_before + own.n_before >= least)
        dominated = offer.skip_dominated & (after.n_before > 0) & (wider | narrower)
        count += np.uint64(put(count, AT_MOST, own.rank, after.p_before, after.n_before) & ~dominated)
        beyond = tallies[min(i + _ONE + _ONE, np.uint64(found))]
        wider = (i > 0) & (own.n == 0)
        narrower = (after.p == 0) & (beyond.p_onward + beyond.n_onward >= least)
        dominated = offer.skip_dominated & (after.n_onward > 0) & (wider | narrower)
        count += np.uint64(put(count, ABOVE, own.rank, after.p_onward, after.n_onward) & ~dominated)
    for form in range(EQUAL, PRESENT + 1 if has_missing else UNEQUAL + 1 if found > 1 else 0):
        if not offer.forms >> form & 1:
            continue
        for i in range(np.uint64(found if form <= UNEQUAL else found - 1 if form < MISSING else 1)):
            own, after = tallies[i], tallies[i + _ONE]
            if form == EQUAL:
                p, n = own.p, own.n
            elif form == UNEQUAL:
                p, n = own.p_before + after.p_onward, own.n_before + after.n_onward
            elif form == AT_MOST_OR_MISSING:
                p, n = after.p_before + offer.p_missing, after.n_before + offer.n_missing
            elif form == ABOVE_OR_MISSING:
                p, n = after.p_onward + offer.p_missing, after.n_onward + offer.n_missing
            else:
                p, n = (offer.p_missing, offer.n_missing) if form == MISSING else (own.p_onward, own.n_onward)
            count += np.uint64(put(count, form, own.rank, p, n))
    return np.int64(count)
