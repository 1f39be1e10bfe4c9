"""The kernels that grow rules and set their votes. They call each other, and so share this file.

They know a loss only by its derivatives, and lower its quadratic approximation. A test is a row of whole
numbers: its column and form, a half-open run of bins, and one bin that is barred, or else the run's end.
"""

from typing import Any, NamedTuple

import numpy as np

from rulewright.runtime.jit import kernel
from rulewright_engine.counting.forms import AT_MOST, BOUNDS, EQUAL, EQUALITIES, MISSING, UNEQUAL

#: A rule is grown on this many draws from the rows whose score is too low, and as many from the others.
SAMPLE = 256
#: Counts are packed as p * POSITIVE + n, which is also their place in a table of scores.
POSITIVE = SAMPLE + 1
MAX_TESTS = 4
COLUMN, FORM, START, STOP, BARRED = range(TEST_FIELDS := 5)
#: What a turn keeps: the number that stands for 1 in its sums, and the sums over all training rows.
UNIT, RESIDUAL, CURVATURE = range(3)

_COARSE_BINS = 16
HISTOGRAM = 256 + 2 * _COARSE_BINS
#: At most so many rules share one pass of draws.
MAX_POOLED = 16
_COUNT_UNIT = 1 << 30
# Sums are taken in whole numbers, which vectorize and do not depend on their order. This leaves them room.
_FULL_SUM = 1 << 26


class State(NamedTuple):
    """What a member's votes add up to. Its training rows come first, then its held-out rows."""

    #: By output and row.
    scores: Any
    #: Of the output whose turn it is: a training row's residual is `aims - curvatures * scores`.
    aims: Any
    curvatures: Any
    turn: Any
    #: The rows that the present rule covers.
    mask: Any
    #: The state of the random numbers.
    random: Any
    #: Where each class begins among the training rows, and then among the held-out ones. May be empty.
    bounds: Any
    #: By row, and at most 1. Empty if all are 1.
    weights: Any


class Choices(NamedTuple):
    """The columns that tests may be made on, and how tests are rated."""

    codes: Any
    sizes: Any
    #: The mask of the forms of test on offer.
    forms: Any
    #: The lowest bin that a test may name.
    firsts: Any
    #: The most bins by which a bound is loosened.
    margins: Any
    #: The running sum of the columns' trust.
    chances: Any
    #: The heuristic, by the length of the rule and its packed counts.
    scores: Any


class Tuning(NamedTuple):
    """The constants that kernels read. `Settings` explains them."""

    blind: float
    two_sided: float
    polished: float
    proof: float
    ridge: float
    max_step: float
    rate: float


class Sample(NamedTuple):
    """The drawn rows that the rule still covers, each once, with its packed count."""

    rows: Any
    draws: Any
    size: int
    #: The row that all tests must pass.
    seed: int
    histogram: Any


class Votes(NamedTuple):
    """By rule: the output that it serves, what it adds on the rows that it covers, and what on all rows."""

    outputs: Any
    votes: Any
    shifts: Any
    gains: Any
    #: The weight covered of each class among the training rows, and then among the held-out ones. With room
    #: for only two of many classes, these are the rule's own and all others.
    counts: Any


@kernel
def grow_rules(
    own: Any, offered: Any, tuned: Any, derivatives: Any, outputs: Any, trust: Any, out: Any
) -> int:
    """Tries a rule for each of the sorted `outputs`. Returns how many it wrote to `out`: tests and `Votes`."""
    state, choices, tuning = State(*own), Choices(*offered), Tuning(*tuned)
    all_tests, votes, random = out[0], Votes(*out[1]), state.random
    room = np.empty(2 * (SAMPLE * MAX_POOLED + 1), np.uint32)
    rows, draws = np.empty(2 * SAMPLE, np.uint32), np.empty(2 * SAMPLE, np.uint32)
    histogram = np.empty(HISTOGRAM, np.uint32)
    most = min(max(len(state.aims) // 250, 2), MAX_POOLED)
    kept = pooled = left = np.int64(0)
    for attempt in range(len(outputs)):
        output = outputs[attempt]
        if attempt == 0 or output != outputs[attempt - 1]:
            take_turn(state, derivatives, output)
        if left == 0:
            while left < most and attempt + left < len(outputs) and outputs[attempt + left] == output:
                left += 1
            pooled = left
            if not draw_pool(state, output, room[: 2 * (SAMPLE * pooled + 1)]):
                pooled = np.int64(0)
        left -= 1
        if pooled == 0:
            continue
        # A single score may be raised or lowered. Of several, each is only raised.
        side = np.int64(len(state.scores) == 1 and uniform(random) < 0.5)
        size, seed = _take_sample(room, pooled, left, side, rows, draws, uniform(random))
        tests = all_tests[kept]
        length = grow(choices, Sample(rows, draws, size, seed, histogram), tuning, random, tests)
        # A test on a doubted column stays only if it proves itself on all training rows. That earns trust.
        for position in range(length - 1, -1, -1):
            column = tests[position, COLUMN]
            if uniform(random) < trust[column]:
                continue
            if _squared_z(state, output, choices.codes, tests[:length], position) > tuning.proof:
                trust[column] = 1
            else:
                length -= 1
                for field in range(TEST_FIELDS):
                    tests[position, field] = tests[length, field]
        if length:
            _cover(state.mask, choices.codes, tests[:length], length)
            for position in range(length, MAX_TESTS):
                tests[position, COLUMN] = -1
            kept += cast_vote(state, output, tuning, votes, kept)
    return int(kept)


@kernel
def uniform(random: Any) -> float:
    """A linear congruential draw. To pass NumPy's generator to a kernel takes longer than to grow a rule."""
    random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(np.int64(random[0] >> np.uint64(11)) * 2.0**-53)


@kernel
def take_turn(state: State, derivatives: Any, output: int) -> None:
    """`derivatives` are by output: the gradients and curvatures at the present scores, their size and unit."""
    gradients, curvatures, masses, dispersion = derivatives
    slopes, bends, scores = gradients[output], curvatures[output], state.scores[output]
    aims, own, factor = state.aims, state.curvatures, np.float32(_FULL_SUM / masses[output])
    residual = curvature = np.int32(0)
    for i in range(len(aims)):
        slope, bend = slopes[i] * factor, bends[i] * factor
        aims[i], own[i] = bend * scores[i] - slope, bend
        residual, curvature = np.int32(residual - np.int32(slope)), np.int32(curvature + np.int32(bend))
    unit = state.turn[UNIT] = factor * dispersion
    state.turn[RESIDUAL], state.turn[CURVATURE] = residual / unit, curvature / unit


@kernel
def cast_vote(state: State, output: int, tuning: Tuning, out: Votes, place: int) -> bool:
    """Gives the rule in `state.mask` its vote, if it earns one, and writes it to that place of `out`."""
    inside, inside_curvature = _sums(state, output)
    total, curvature, most = state.turn[RESIDUAL], state.turn[CURVATURE], tuning.max_step
    # The vote is a contrast between covered and other rows; the shift keeps the total right.
    share = inside_curvature / curvature
    excess = inside - share * total
    vote = tuning.rate * min(max(excess / (inside_curvature * (1 - share) + tuning.ridge), -most), most)
    if not (vote > 0 or (vote < 0 and len(state.scores) == 1)) or not 0 < share < 1:
        return False
    step = tuning.rate * min(max(total / (curvature + tuning.ridge), -most), most)
    state.turn[RESIDUAL] -= step * curvature
    shift = step - share * vote
    _add(state.scores[output], state.mask, shift + vote, shift)
    out.outputs[place], out.votes[place], out.shifts[place] = output, vote, shift
    out.gains[place] = vote * excess
    _count(state, output, out.counts[place])
    return True


@kernel
def add_votes(codes: Any, tests: Any, outputs: Any, votes: Any, mask: Any, scores: Any) -> None:
    """Adds the rules' votes to `scores[output, row]`."""
    for rule in range(len(tests)):
        length = 1
        while length < MAX_TESTS and tests[rule, length, COLUMN] >= 0:
            length += 1
        _cover(mask, codes, tests[rule, :length], length)
        _add(scores[outputs[rule]], mask, votes[rule], 0.0)


@kernel
def _add(scores: Any, mask: Any, inside: float, outside: float) -> None:
    more, uncovered = np.float32(inside - outside), np.float32(outside)
    for i in range(len(scores)):
        scores[i] += uncovered + more * np.float32(
            mask[i]
        )  # a choice between two numbers takes thrice as long


@kernel
def draw_pool(state: State, output: int, pool: Any) -> bool:
    """Evenly spaced draws in proportion to the residuals: of the positive ones at even places, and of the
    negative ones at odd places. The last two places are spare. False if a side has none.
    """
    aims, curvatures, scores = state.aims, state.curvatures, state.scores[output]
    above: Any = np.int32(0)
    below, residual = above, above
    for i in range(len(aims)):
        residual = np.int32(aims[i] - curvatures[i] * scores[i])
        above, below = np.int32(above + max(residual, 0)), np.int32(below + max(-residual, 0))
    if above <= 0 or below <= 0:
        return False
    for place in range(len(pool)):
        pool[place] = 0
    # Each row writes itself to the next draw that is due, and stays there if its residual reaches that draw.
    whole = (len(pool) // 2 - 1) << 40
    step_above, step_below = whole // above, whole // below
    high = low = np.int64(uniform(state.random) * ((1 << 40) - (1 << 32))) + (1 << 31)
    for i in range(len(aims)):
        residual = np.int64(np.int32(aims[i] - curvatures[i] * scores[i]))
        pool[np.uint64(2 * (high >> 40))] = pool[np.uint64(2 * (low >> 40) + 1)] = i
        high += max(residual, 0) * step_above
        low += max(-residual, 0) * step_below
    last_above, last_below = pool[0], pool[1]
    for draw in range(len(pool) // 2):
        pool[2 * draw] = last_above = max(last_above, pool[2 * draw])
        pool[2 * draw + 1] = last_below = max(last_below, pool[2 * draw + 1])
    return True


@kernel
def _take_sample(pool: Any, step: int, offset: int, side: int, rows: Any, draws: Any, draw: float) -> Any:
    """Takes every `step`-th draw, with those of one `side` as positives. Returns the rows' number, and a seed."""
    size, last, count = np.uint64(0), np.uint32(2**32 - 1), 0
    for own in range(2):
        unit = POSITIVE if own == side else 1
        for i in range(SAMPLE):
            row = pool[np.uint64(2 * (offset + i * step) + own)]
            count = count * (row == last) + unit
            size += np.uint64(row != last)
            rows[size - np.uint64(1)] = last = row
            draws[size - np.uint64(1)] = count
    return np.int64(size), np.int64(pool[2 * (offset + int(draw * SAMPLE) * step) + side])


@kernel
def grow(choices: Choices, sample: Sample, tuning: Tuning, random: Any, tests: Any) -> int:
    """Adds tests that the seed passes, each the best on a few drawn columns, while the score rises."""
    codes, sizes, forms, firsts, margins, chances, scores = choices
    limit = 1 + int(uniform(random) * MAX_TESTS)
    blind = limit > 1 and uniform(random) < tuning.blind
    two_sided, polished = uniform(random) < tuning.two_sided, uniform(random) < tuning.polished
    score = -np.inf
    for length in range(limit):
        table, test = scores[min(length, len(scores) - 1)], tests[length]
        best = -np.inf
        for _ in range(1 if blind else int(np.sqrt(chances[-1])) + 3):
            column = _search(chances, uniform(random) * chances[-1])
            cells, size, offered = codes[column], sizes[column], forms[column]
            is_known, draw = cells[sample.seed] < size, uniform(random)
            if is_known and offered & BOUNDS and not (offered & EQUALITIES and uniform(random) < 0.5):
                found, parts = _best_range(cells, size, sample, table, two_sided, draw)
            elif is_known or offered >> MISSING & 1:
                found, parts = _best_category(cells, size, sample, table, offered, firsts[column])
            else:
                continue
            if found > best:
                best, test[COLUMN] = found, column
                test[FORM], test[START], test[STOP], test[BARRED] = parts
        if best <= score:
            return length
        cells, size, margin = codes[test[COLUMN]], sizes[test[COLUMN]], margins[test[COLUMN]]
        if test[FORM] == AT_MOST:
            if blind:
                cut = 1 + int((0.25 + 0.5 * uniform(random)) * (size - 1))
                test[START], test[STOP] = (0, cut) if cells[sample.seed] < cut else (cut, size)
            elif polished and size > _COARSE_BINS:
                _polish(cells, size, sample, table, test)
            if margin and not blind:
                test[START] = max(test[START] - int(uniform(random) * margin), 0)
                test[STOP] = min(test[STOP] + int(uniform(random) * margin), size)
                if test[STOP] - test[START] == size:
                    return length
            test[BARRED] = test[STOP]
        if length + 1 == limit:
            break
        left, counts = _narrow(cells, sample, test)
        sample = Sample(sample.rows, sample.draws, left, sample.seed, sample.histogram)
        score, blind = table[counts], False
        if counts % POSITIVE == 0:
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
def _best_range(cells: Any, size: int, sample: Sample, table: Any, two_sided: bool, draw: float) -> Any:
    """The score and edges of the best run around the seed's bin, on a coarse grid at a random offset."""
    rows, draws, histogram = sample.rows, sample.draws, sample.histogram
    shift = 0
    while size > _COARSE_BINS << shift:
        shift += 1
    offset = int(draw * (1 << shift))
    bins = ((size - 1 + offset) >> shift) + 1
    for place in range(bins + 2):
        histogram[place] = 0
    for i in range(sample.size):
        rank = np.int64(cells[rows[i]])
        histogram[np.uint32(1 + (bins if rank == size else (rank + offset) >> shift))] += draws[i]
    for place in range(bins + 1):
        histogram[place + 1] += histogram[place]
    middle = (np.int64(cells[sample.seed]) + offset) >> shift
    best, best_low, best_high = np.float32(-np.inf), 0, 0
    for low in range(middle + 1):
        for high in range(middle if two_sided or low == 0 else bins - 1, bins):
            counts = np.uint32(histogram[high + 1] - histogram[low])
            if table[counts] > best and counts != histogram[bins + 1]:
                best, best_low, best_high = table[counts], low, high
    start, stop = max((best_low << shift) - offset, 0), min(((best_high + 1) << shift) - offset, size)
    return best, (AT_MOST, start, stop, stop)


@kernel
def _best_category(cells: Any, size: int, sample: Sample, table: Any, offered: int, first: int) -> Any:
    """The score and parts of the best test that names the seed's bin, or bars another."""
    rows, draws, histogram = sample.rows, sample.draws, sample.histogram
    own = np.int64(cells[sample.seed])
    for place in range(size + 1):
        histogram[place] = 0
    total = 0
    for i in range(sample.size):
        histogram[cells[rows[i]]] += draws[i]
        total += draws[i]
    best = np.float32(-np.inf)
    parts: Any = MISSING if own == size else EQUAL, own, own + 1, own + 1
    if (own == size or offered >> EQUAL & 1) and own >= first and histogram[own] != total:
        best = table[histogram[own]]
    if own < size and offered >> UNEQUAL & 1:
        for rank in range(first, size):
            counts = total - histogram[size] - histogram[rank]
            if rank != own and histogram[rank] and table[counts] > best:
                best, parts = table[counts], (UNEQUAL, 0, size, rank)
    return best, parts


@kernel
def _polish(cells: Any, size: int, sample: Sample, table: Any, test: Any) -> None:
    """Moves the inner edges of a run to the best bins nearby; in a gap of the sample, to its middle."""
    rows, draws, histogram = sample.rows, sample.draws, sample.histogram
    own = np.int64(cells[sample.seed])
    for place in range(size + 2):
        histogram[place] = 0
    for i in range(sample.size):
        histogram[cells[rows[i]] + 1] += draws[i]
    for place in range(size):
        histogram[place + 1] += histogram[place]
    for end in range(START, STOP + 1):
        if not 0 < test[end] < size:
            continue
        best, first, last = np.float32(-np.inf), test[end], test[end]
        least, most = (1, own) if end == START else (own + 1, size - 1)
        for edge in range(max(test[end] - _COARSE_BINS, least), min(test[end] + _COARSE_BINS, most) + 1):
            test[end] = edge
            score = table[histogram[test[STOP]] - histogram[test[START]]]
            if score > best:
                best, first, last = score, edge, edge
            elif score == best and last == edge - 1:
                last = edge
        test[end] = (first + last) // 2


@kernel
def _narrow(cells: Any, sample: Sample, test: Any) -> Any:
    """Moves the rows that pass to the front of the sample. Returns their number and packed counts."""
    rows, draws = sample.rows, sample.draws
    start, width, barred = np.uint8(test[START]), np.uint8(test[STOP] - test[START]), np.uint8(test[BARRED])
    left, counts = np.uint64(0), 0
    for i in range(sample.size):
        rank, count = cells[rows[i]], draws[i]
        passes = (np.uint8(rank - start) < width) & (rank != barred)
        rows[left], draws[left] = rows[i], count
        left += np.uint64(passes)
        counts += count * passes
    return np.int64(left), counts


@kernel
def _squared_z(state: State, output: int, codes: Any, tests: Any, position: int) -> float:
    """How far one test parts the residuals among the training rows that the other tests pass."""
    train = state.mask[: len(state.aims)]
    _cover(train, codes, tests, position)
    parent, parent_curvature = _sums(state, output)
    _restrict(train, codes, tests[position])
    child, child_curvature = _sums(state, output)
    share = child_curvature / parent_curvature
    return float((child - share * parent) ** 2 / (child_curvature * (1 - share) + 1))


@kernel
def _cover(mask: Any, codes: Any, tests: Any, left_out: int) -> None:
    for i in range(len(mask)):
        mask[i] = 1
    for position in range(len(tests)):
        if position != left_out:
            _restrict(mask, codes, tests[position])


@kernel
def _restrict(mask: Any, codes: Any, test: Any) -> None:
    cells = codes[test[COLUMN]]
    start, width, barred = np.uint8(test[START]), np.uint8(test[STOP] - test[START]), np.uint8(test[BARRED])
    for i in range(len(mask)):
        mask[i] &= (np.uint8(cells[i] - start) < width) & (cells[i] != barred)


@kernel
def _sums(state: State, output: int) -> Any:
    """The residuals and the curvatures of the training rows inside the mask."""
    mask, aims, curvatures, scores = state.mask, state.aims, state.curvatures, state.scores[output]
    residual = curvature = np.int32(0)
    for i in range(len(aims)):
        chosen = -np.int32(mask[i])
        residual = np.int32(residual + (np.int32(aims[i] - curvatures[i] * scores[i]) & chosen))
        curvature = np.int32(curvature + (np.int32(curvatures[i]) & chosen))
    return residual / state.turn[UNIT], curvature / state.turn[UNIT]


@kernel
def _count(state: State, label: int, counts: Any) -> None:
    bounds, n_classes = state.bounds, len(state.bounds) // 2
    if len(counts) == 2 * n_classes:
        for part in range(len(counts)):
            counts[part] = _weight(state, bounds[part], bounds[part + 1])
        return
    for side in range(2):
        first = side * n_classes
        counts[2 * side] = own = _weight(state, bounds[first + label], bounds[first + label + 1])
        counts[2 * side + 1] = _weight(state, bounds[first], bounds[first + n_classes]) - own


@kernel
def _weight(state: State, start: int, stop: int) -> float:
    """Of the covered rows in this span."""
    covered, weights = state.mask[start:stop], state.weights[start:stop]
    if len(weights):
        total: Any = 0
        for i in range(len(covered)):
            total += np.int32(weights[i] * np.float32(_COUNT_UNIT)) & -np.int32(covered[i])
        return float(total / _COUNT_UNIT)
    rows = np.int32(0)
    for i in range(len(covered)):
        rows = np.int32(rows + covered[i])
    return float(rows)
