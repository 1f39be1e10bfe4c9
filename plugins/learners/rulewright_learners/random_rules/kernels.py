"""The kernels that grow rules and set their votes. They call each other, and so share this file.

A member's rows are sorted: its training rows class by class, then its held-out rows class by class.
A test is a row (column, low, high, barred): it passes the ranks from low to high, except the barred one.
Residuals and curvatures are whole numbers, because sums of those vectorize and do not depend on their order.
"""

from typing import Any

import numpy as np

from rulewright.jit import kernel
from rulewright.search.counting import AT_MOST, EQUAL

#: A rule is grown on this many draws from its class, and as many from the others.
SAMPLE = 256
MAX_TESTS = 4

_COARSE_BINS = 16
# The shares of rules whose first test is blind, whose tests may be ranges, and whose bounds are polished.
_BLIND, _TWO_SIDED, _POLISHED = 0.7, 0.25, 0.25
_RIDGE = 0.2
_MAX_STEP = 3.0
# A squared z-score that noise does not reach in the millions of tests of a fit.
_PROOF = 30.0

_POSITIVE = SAMPLE + 1  # counts are packed as p * _POSITIVE + n, which is also their place in a score table
_COUNT_UNIT = 1 << 30
_TINY = np.float32(1e-15)


@kernel
def grow_rules(
    codes: Any, bounds: Any, weights: Any, weighted: bool, unit: float, odds: Any, held_scores: Any,
    sizes: Any, kinds: Any, firsts: Any, trust: Any, tables: Any, rate: float, rng: Any,
    out_tests: Any, out_labels: Any, out_figures: Any, out_counts: Any, shifts: Any,
) -> int:  # fmt: skip
    """Tries as many rules as the outputs hold, and returns how many were kept.

    `odds[class, training row]` and `held_scores[class, held-out row]` take in each vote, and `shifts` what
    is added to a class on all rows. `unit` is the whole number that stands for a weight of 1.
    """
    n_classes, n_train = odds.shape
    turn = min(max(n_train // 500, 2), 16)
    rest, mask = np.empty(n_train, np.float32), np.empty(codes.shape[1], np.uint8)
    residuals, curvatures = np.empty(n_train, np.int32), np.empty(n_train, np.int32)
    pool = np.empty((2, SAMPLE * turn), np.uint32)
    rows, draws = np.empty(2 * SAMPLE, np.uint32), np.empty(2 * SAMPLE, np.uint32)
    histogram = np.zeros(256 + 2 * _COARSE_BINS, np.uint32)
    chances = np.cumsum(trust)
    kept = label = 0
    for attempt in range(len(out_labels)):
        if attempt % turn == 0:
            label = _draw_class(odds, bounds, weights, rest, rng.random())
            if not 0 < bounds[label + 1] - bounds[label] < n_train:  # the other classes are all held out
                break
            split_odds(odds, label, rest)
            mask[:] = 0
            update(odds[label], rest, weights, unit, bounds, label, mask, 1.0, 1.0, residuals, curvatures)
            _draw_pool(residuals, bounds[label], bounds[label + 1], pool, rng.random())
        size, seed = _take_sample(pool, attempt % turn, turn, rows, draws, rng.random())
        tests = out_tests[kept]
        length = _grow(
            codes, sizes, kinds, firsts, chances, tables, rows, draws, size, seed, histogram, rng, tests
        )
        length = _drop_doubtful(codes, tests, length, residuals, curvatures, unit, trust, mask, rng)
        if length == 0:
            continue
        mask[:] = 1
        for position in range(length):
            _restrict(mask, codes, tests[position])
        inside, inside_curvature, total, curvature = _sums(mask, residuals, curvatures, unit)
        # The vote is a contrast between covered and other rows; the shift keeps the class's total right.
        share = inside_curvature / curvature
        excess = inside - share * total
        vote = rate * _step(excess, inside_curvature * (1 - share))
        if not (vote > 0 or (vote < 0 and n_classes == 2)) or not 0 < share < 1:
            continue
        shift = rate * _step(total, curvature) - share * vote
        within, beyond = np.exp(shift + vote), np.exp(shift)
        update(odds[label], rest, weights, unit, bounds, label, mask, within, beyond, residuals, curvatures)
        _add_vote(held_scores[label], mask[n_train:], vote, shift)
        shifts[label] += shift
        tests[length:, 0] = -1
        # Between two classes, a vote against one is a vote for the other.
        out_labels[kept] = label if vote > 0 else 1 - label
        out_figures[kept, 0], out_figures[kept, 1] = abs(vote), vote * excess
        _count(mask, weights, weighted, bounds, out_counts[kept])
        kept += 1
    return kept


@kernel
def _step(residual: float, curvature: float) -> float:
    """A bounded Newton step."""
    return min(max(residual / (curvature + _RIDGE), -_MAX_STEP), _MAX_STEP)


@kernel
def _draw_class(odds: Any, bounds: Any, weights: Any, totals: Any, draw: float) -> int:
    """Scales each row's odds to probabilities, and draws a class by how much of it the votes still miss."""
    totals[:] = 0
    for label in range(len(odds)):
        own = odds[label]
        for i in range(len(totals)):
            totals[i] += own[i]
    missed = np.empty(len(odds))
    running = 0.0
    for label in range(len(odds)):
        own = odds[label]
        for i in range(len(totals)):
            own[i] = max(own[i] / totals[i], _TINY)
        for row in range(bounds[label], bounds[label + 1]):
            running += weights[row] * (1 + 1e-6 - own[row])
        missed[label] = running
    label = 0
    while label + 1 < len(odds) and missed[label] <= draw * running:
        label += 1
    return label


@kernel
def split_odds(odds: Any, label: int, rest: Any) -> None:
    """Adds up the odds of all other classes."""
    rest[:] = 0
    for other in range(len(odds)):
        if other != label:
            own = odds[other]
            for i in range(len(rest)):
                rest[i] += own[i]


@kernel
def update(
    own: Any, rest: Any, weights: Any, unit: float, bounds: Any, label: int,
    mask: Any, inside: float, outside: float, residuals: Any, curvatures: Any,
) -> None:  # fmt: skip
    """Multiplies a class's odds, and writes the first two derivatives of the log-likelihood."""
    start, stop = np.int32(bounds[label]), np.int32(bounds[label + 1])
    covered, uncovered, scale = np.float32(inside), np.float32(outside), np.float32(unit)
    for i in range(len(own)):
        mine, others = own[i] * (covered if mask[i] else uncovered), rest[i]
        own[i] = mine
        inverse = np.float32(1) / (mine + others)
        weight = weights[i] * scale * inverse
        residuals[i] = np.int32(weight * (others if (np.int32(i) >= start) & (np.int32(i) < stop) else -mine))
        curvatures[i] = np.int32(weight * mine * others * inverse)


@kernel
def _draw_pool(residuals: Any, start: int, stop: int, pool: Any, draw: float) -> None:
    """Evenly spaced draws from the class and from the others, in proportion to the residuals."""
    for side in range(2):
        spans = ((start, stop), (0, 0)) if side == 0 else ((0, start), (stop, len(residuals)))
        total = 0
        for first, last in spans:
            part = residuals[first:last]
            for i in range(len(part)):
                total += abs(part[i]) + 1
        drawn, mass, out = 0, 0, pool[side]
        step = total / len(out)
        due = int(draw * step)
        for first, last in spans:
            part = residuals[first:last]
            for i in range(len(part)):
                mass += abs(part[i]) + 1
                while due < mass and drawn < len(out):
                    out[drawn] = first + i
                    drawn += 1
                    due = min(int((draw + drawn) * step), total - 1)


@kernel
def _take_sample(pool: Any, offset: int, step: int, rows: Any, draws: Any, draw: float) -> Any:
    """Every `step`-th draw, each row once with its packed count. Returns their number, and a seed row."""
    size, last = 0, -1
    draws[:] = 0
    for side in range(2):
        for i in range(SAMPLE):
            row = pool[side, offset + i * step]
            size += row != last
            rows[size - 1] = last = row
            draws[size - 1] += 1 if side else _POSITIVE
    return size, np.int64(pool[0, offset + int(draw * SAMPLE) * step])


@kernel
def _grow(
    codes: Any, sizes: Any, kinds: Any, firsts: Any, chances: Any, tables: Any,
    rows: Any, draws: Any, size: int, seed: int, histogram: Any, rng: Any, tests: Any,
) -> int:  # fmt: skip
    """Adds tests that the seed passes, each the best on a few drawn columns, while the score rises."""
    limit = 1 + int(rng.random() * MAX_TESTS)
    blind = limit > 1 and rng.random() < _BLIND
    two_sided, polished = rng.random() < _TWO_SIDED, rng.random() < _POLISHED
    tried = int(np.sqrt(chances[-1])) + 3
    score = -np.inf
    for length in range(limit):
        table, test = tables[min(length, len(tables) - 1)], tests[length]
        best = -np.inf
        for _ in range(1 if blind and length == 0 else tried):
            column = _search(chances, rng.random() * chances[-1])
            cells, n_ranks = codes[column], sizes[column]
            own = np.int64(cells[seed])
            if own == n_ranks:
                continue
            if kinds[column] == AT_MOST:
                found, low, high = _best_range(
                    cells, n_ranks, own, rows, draws, size, table, histogram, two_sided, rng.random()
                )
                barred = -1
            else:
                found, low, high, barred = _best_category(
                    cells, n_ranks, own, kinds[column], firsts[column], rows, draws, size, table, histogram
                )
            if found > best:
                best = found
                test[0], test[1], test[2], test[3] = column, low, high, barred
        if best <= score:
            return length
        cells = codes[test[0]]
        if blind and length == 0:
            if kinds[test[0]] == AT_MOST:
                cut = int((0.25 + 0.5 * rng.random()) * (sizes[test[0]] - 1))
                test[1], test[2] = (0, cut) if cells[seed] <= cut else (cut + 1, sizes[test[0]] - 1)
        elif polished and kinds[test[0]] == AT_MOST and sizes[test[0]] > _COARSE_BINS:
            _polish(cells, sizes[test[0]], np.int64(cells[seed]), rows, draws, size, table, histogram, test)
        left = counts = 0
        for i in range(size):
            rank, count = cells[rows[i]], draws[i]
            passes = (rank >= test[1]) & (rank <= test[2]) & (rank != test[3])
            rows[left], draws[left] = rows[i], count
            left += passes
            counts += count * passes
        size, score = left, table[counts]
        if counts % _POSITIVE == 0:
            return length + 1
    return limit


@kernel
def _search(cumulative: Any, value: float) -> int:
    found, span = 0, len(cumulative)
    while span > 1:
        half = span >> 1
        found += half * (cumulative[found + half - 1] <= value)
        span -= half
    return found


@kernel
def _best_range(
    cells: Any, n_ranks: int, own: int, rows: Any, draws: Any, size: int,
    table: Any, histogram: Any, two_sided: bool, draw: float,
) -> Any:  # fmt: skip
    """The best range of ranks around `own`, with its ends on a coarse grid at a random offset."""
    shift = 0
    while n_ranks > _COARSE_BINS << shift:
        shift += 1
    offset = int(draw * (1 << shift))
    bins = ((n_ranks - 1 + offset) >> shift) + 1
    histogram[: bins + 2] = 0
    for i in range(size):
        rank = np.int64(cells[rows[i]])
        histogram[np.uint32(1 + (bins if rank == n_ranks else (rank + offset) >> shift))] += draws[i]
    for place in range(bins + 1):
        histogram[place + 1] += histogram[place]
    middle = (own + offset) >> shift
    best, best_low, best_high = np.float32(-np.inf), 0, 0
    for low in range(middle + 1):
        for high in range(middle if two_sided or low == 0 else bins - 1, bins):
            counts = np.uint32(histogram[high + 1] - histogram[low])
            if table[counts] > best and counts != histogram[bins + 1]:
                best, best_low, best_high = table[counts], low, high
    return best, max((best_low << shift) - offset, 0), min(((best_high + 1) << shift) - offset, n_ranks) - 1


@kernel
def _best_category(
    cells: Any, n_ranks: int, own: int, kind: int, first: int, rows: Any, draws: Any, size: int,
    table: Any, histogram: Any,
) -> Any:  # fmt: skip
    histogram[: n_ranks + 1] = 0
    total = 0
    for i in range(size):
        histogram[cells[rows[i]]] += draws[i]
        total += draws[i]
    best, barred = np.float32(-np.inf), -1
    if kind == EQUAL:
        if own >= first and histogram[own] != total:
            best = table[histogram[own]]
        return best, own, own, barred
    for rank in range(first, n_ranks):
        counts = total - histogram[n_ranks] - histogram[rank]
        if rank != own and histogram[rank] and table[counts] > best:
            best, barred = table[counts], rank
    return best, 0, n_ranks - 1, barred


@kernel
def _polish(
    cells: Any,
    n_ranks: int,
    own: int,
    rows: Any,
    draws: Any,
    size: int,
    table: Any,
    histogram: Any,
    test: Any,
) -> None:
    """Moves the ends of a range to the best ranks nearby; in a gap of the sample, to its middle."""
    histogram[: n_ranks + 2] = 0
    for i in range(size):
        histogram[cells[rows[i]] + 1] += draws[i]
    for place in range(n_ranks):
        histogram[place + 1] += histogram[place]
    for end in (1, 2):
        if test[end] == (0 if end == 1 else n_ranks - 1):
            continue
        best, first, last = np.float32(-np.inf), test[end], test[end]
        least, most = (1, own) if end == 1 else (own, n_ranks - 2)
        for rank in range(max(test[end] - _COARSE_BINS, least), min(test[end] + _COARSE_BINS, most) + 1):
            test[end] = rank
            score = table[histogram[test[2] + 1] - histogram[test[1]]]
            if score > best:
                best, first, last = score, rank, rank
            elif score == best and last == rank - 1:
                last = rank
        test[end] = (first + last) // 2


@kernel
def _drop_doubtful(
    codes: Any, tests: Any, length: int, residuals: Any, curvatures: Any, unit: float,
    trust: Any, mask: Any, rng: Any,
) -> int:  # fmt: skip
    """A test on a doubted column stays only if it proves itself on all training rows. That earns trust."""
    for position in range(length - 1, -1, -1):
        column = tests[position, 0]
        if rng.random() < trust[column]:
            continue
        train = mask[: len(residuals)]
        train[:] = 1
        for other in range(length):
            if other != position:
                _restrict(train, codes, tests[other])
        parent, parent_curvature, _, _ = _sums(train, residuals, curvatures, unit)
        _restrict(train, codes, tests[position])
        child, child_curvature, _, _ = _sums(train, residuals, curvatures, unit)
        share = child_curvature / parent_curvature
        if (child - share * parent) ** 2 / (child_curvature * (1 - share) + 1) > _PROOF:
            trust[column] = 1
        else:
            length -= 1
            for field in range(4):
                tests[position, field] = tests[length, field]
    return length


@kernel
def _restrict(mask: Any, codes: Any, test: Any) -> None:
    cells, low, high = codes[test[0]], np.uint8(test[1]), np.uint8(test[2])
    barred = np.uint8(test[3])  # -1 becomes 255, which is above every high
    for i in range(len(mask)):
        mask[i] &= (cells[i] >= low) & (cells[i] <= high) & (cells[i] != barred)


@kernel
def _sums(mask: Any, residuals: Any, curvatures: Any, unit: float) -> Any:
    inside = inside_curvature = total = curvature = 0
    for i in range(len(residuals)):
        chosen = -np.int64(mask[i])
        inside += residuals[i] & chosen
        inside_curvature += curvatures[i] & chosen
        total += residuals[i]
        curvature += curvatures[i]
    return inside / unit, inside_curvature / unit, total / unit, curvature / unit


@kernel
def _add_vote(scores: Any, mask: Any, vote: float, shift: float) -> None:
    covered, uncovered = np.float32(shift + vote), np.float32(shift)
    for i in range(len(scores)):
        scores[i] += covered if mask[i] else uncovered


@kernel
def _count(mask: Any, weights: Any, weighted: bool, bounds: Any, counts: Any) -> None:
    """The covered weight between each two bounds."""
    for part in range(len(counts)):
        covered, own = mask[bounds[part] : bounds[part + 1]], weights[bounds[part] : bounds[part + 1]]
        total = 0
        if weighted:
            for i in range(len(covered)):
                total += int(own[i] * np.float32(_COUNT_UNIT)) * covered[i]
        else:
            for i in range(len(covered)):
                total += covered[i]
        counts[part] = total / _COUNT_UNIT if weighted else total
