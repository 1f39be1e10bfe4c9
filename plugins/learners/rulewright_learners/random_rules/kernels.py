"""The kernels that grow rules and set their votes. They call each other, and so share this file.

A test is a row of whole numbers: its column, and the edges of two half-open runs of bins, as in a `Test` of
the search space. The second run is empty unless the test bars a category.
"""

from typing import Any, NamedTuple

import numpy as np

from rulewright.runtime.jit import kernel
from rulewright.search.forms import AT_MOST, EQUAL
from rulewright_learners.random_rules.settings import Settings

#: A rule is grown on this many draws from its class, and as many from the others.
SAMPLE = 256
#: Counts are packed as p * POSITIVE + n, which is also their place in a table of scores.
POSITIVE = SAMPLE + 1
MAX_TESTS = 4
COLUMN, START, STOP, SECOND_START, SECOND_STOP = range(TEST_FIELDS := 5)
CLASS, LEFT = range(2)

_COARSE_BINS = 16
HISTOGRAM = 256 + 2 * _COARSE_BINS
_COUNT_UNIT = 1 << 30
_TINY, _ROUNDING = np.float32(1e-15), np.float32(1e-7)


class State(NamedTuple):
    """What a member's votes add up to. Its training rows come class by class, then its held-out rows."""

    #: Where each class begins among the training rows, and then among the held-out ones.
    bounds: Any
    weights: Any
    weighted: bool
    #: By class and training row.
    odds: Any
    #: By class and held-out row.
    held_scores: Any
    #: Of the class whose turn it is: the odds of all others, and the derivatives of the log-likelihood.
    #: These are whole numbers, whose sums vectorize and do not depend on their order.
    rest: Any
    residuals: Any
    curvatures: Any
    #: The whole number that stands for a weight of 1.
    unit: float
    #: The rows that the present rule covers.
    mask: Any
    #: The running sum, by class, of the probability that the class's rows lacked when they were last weighed.
    missed: Any
    #: At `CLASS`, whose turn it is, or -1; at `LEFT`, the turns until the classes are weighed again.
    turn: Any
    turns_a_weighing: int


class Choices(NamedTuple):
    """The columns that tests may be made on, and how tests are rated."""

    codes: Any
    sizes: Any
    forms: Any
    #: The lowest bin that a test may name.
    firsts: Any
    #: The most bins by which a bound is loosened.
    margins: Any
    #: The running sum of the columns' trust.
    chances: Any
    #: The heuristic, by the length of the rule and its packed counts.
    scores: Any


class Sample(NamedTuple):
    """The drawn rows that the rule still covers, each once, with its packed count."""

    rows: Any
    draws: Any
    size: int
    #: The row that all tests must pass.
    seed: int
    histogram: Any


class Votes(NamedTuple):
    """Room for the rules of one call."""

    labels: Any
    votes: Any
    gains: Any
    #: The weight covered of each class among the training rows, and then among the held-out ones. With room
    #: for only two classes, these are the rule's own and all others.
    counts: Any
    #: What is added to each class on all rows.
    shifts: Any


@kernel
def grow_rules(
    state: State, choices: Choices, trust: Any, settings: Settings, rate: float, rng: Any, out: Any
) -> int:
    """Tries as many rules as `out`, a pair of tests and `Votes`, can hold. Returns how many were kept."""
    all_tests, votes = out
    turn = min(max(len(state.rest) // 500, 2), settings.max_turn)  # so many rules share a class and its draws
    pool = np.empty((2, SAMPLE * turn), np.uint32)
    rows, draws = np.empty(2 * SAMPLE, np.uint32), np.empty(2 * SAMPLE, np.uint32)
    histogram = np.empty(HISTOGRAM, np.uint32)
    kept = label = np.int64(0)
    for attempt in range(len(all_tests)):
        if attempt % turn == 0:
            label = draw_class(state, rng.random())
            if label < 0:
                break
            take_turn(state, label)
            draw_pool(state.residuals, state.bounds[label], state.bounds[label + 1], pool, rng.random())
        size, seed = _take_sample(pool, attempt % turn, rows, draws, rng.random())
        tests = all_tests[kept]
        length = grow(choices, Sample(rows, draws, size, seed, histogram), settings, rng, tests)
        # A test on a doubted column stays only if it proves itself on all training rows. That earns trust.
        for position in range(length - 1, -1, -1):
            column = tests[position, COLUMN]
            if rng.random() < trust[column]:
                continue
            if _squared_z(state, choices.codes, tests[:length], position) > settings.proof:
                trust[column] = 1
            else:
                length -= 1
                for field in range(TEST_FIELDS):
                    tests[position, field] = tests[length, field]
        if length:
            _cover(state.mask, choices.codes, tests[:length], length)
            for position in range(length, MAX_TESTS):
                tests[position, COLUMN] = -1
            kept += cast_vote(state, label, settings, rate, votes, kept)
    return int(kept)


@kernel
def cast_vote(state: State, label: int, settings: Settings, rate: float, out: Votes, place: int) -> bool:
    """Gives the rule in `state.mask` its vote, if it earns one, and writes it to that place of `out`."""
    inside, inside_curvature, total, curvature = _sums(state)
    # The vote is a contrast between covered and other rows; the shift keeps the class's total right.
    share = inside_curvature / curvature
    excess, most = inside - share * total, settings.max_step
    vote = rate * min(max(excess / (inside_curvature * (1 - share) + settings.ridge), -most), most)
    if not (vote > 0 or (vote < 0 and len(state.odds) == 2)) or not 0 < share < 1:
        return False
    shift = rate * min(max(total / (curvature + settings.ridge), -most), most) - share * vote
    _multiply_odds(state, label, np.exp(shift + vote), np.exp(shift))
    scores, held = state.held_scores[label], state.mask[len(state.rest) :]
    covered, uncovered = np.float32(shift + vote), np.float32(shift)
    for i in range(len(scores)):
        scores[i] += covered if held[i] else uncovered
    out.shifts[label] += shift
    # Between two classes, a vote against one is a vote for the other.
    out.labels[place] = label if vote > 0 else 1 - label
    out.votes[place], out.gains[place] = abs(vote), vote * excess
    _count(state, out.labels[place], out.counts[place])
    return True


@kernel
def draw_class(state: State, draw: float) -> int:
    """Draws a class by how much of it the votes still miss. -1 if the training rows have no other class."""
    if state.turn[LEFT] == 0:
        _weigh_classes(state)
        state.turn[CLASS], state.turn[LEFT] = -1, state.turns_a_weighing
    state.turn[LEFT] -= 1
    label = _search(state.missed, draw * state.missed[-1])
    return label if 0 < state.bounds[label + 1] - state.bounds[label] < len(state.rest) else -1


@kernel
def _weigh_classes(state: State) -> None:
    """Scales each row's odds to probabilities, and sums what each class lacks."""
    odds, bounds, weights, totals = state.odds, state.bounds, state.weights, state.rest
    _add_odds(odds, len(odds), totals)
    running = 0.0
    for label in range(len(odds)):
        own = odds[label]
        for i in range(len(totals)):
            own[i] = max(own[i] / totals[i], _TINY)
        for row in range(bounds[label], bounds[label + 1]):
            running += weights[row] * (1 + 1e-6 - own[row])
        state.missed[label] = running


@kernel
def take_turn(state: State, label: int) -> None:
    """Makes the state's residuals those of this class."""
    if state.turns_a_weighing == 1 or state.turn[CLASS] < 0:
        _add_odds(state.odds, label, state.rest)
    else:  # less exact, but no pass over all classes
        rest, last, own = state.rest, state.odds[state.turn[CLASS]], state.odds[label]
        for i in range(len(rest)):
            total = rest[i] + last[i]
            rest[i] = max(total - own[i], total * _ROUNDING)
    state.turn[CLASS] = label
    _multiply_odds(state, label, 1.0, 1.0)


@kernel
def _add_odds(odds: Any, left_out: int, totals: Any) -> None:
    for i in range(len(totals)):
        totals[i] = 0
    for label in range(len(odds)):
        if label != left_out:
            own = odds[label]
            for i in range(len(totals)):
                totals[i] += own[i]


@kernel
def _multiply_odds(state: State, label: int, inside: float, outside: float) -> None:
    """Multiplies a class's odds inside and outside the mask, and renews its derivatives."""
    own, rest, weights, mask = state.odds[label], state.rest, state.weights, state.mask
    residuals, curvatures = state.residuals, state.curvatures
    start, stop = np.int32(state.bounds[label]), np.int32(state.bounds[label + 1])
    covered, uncovered, scale = np.float32(inside), np.float32(outside), np.float32(state.unit)
    for i in range(len(own)):
        mine, others = own[i] * (covered if mask[i] else uncovered), rest[i]
        own[i] = mine
        inverse = np.float32(1) / (mine + others)
        weight = weights[i] * scale * inverse
        residuals[i] = np.int32(weight * (others if (np.int32(i) >= start) & (np.int32(i) < stop) else -mine))
        curvatures[i] = np.int32(weight * mine * others * inverse)


@kernel
def draw_pool(residuals: Any, start: int, stop: int, pool: Any, draw: float) -> None:
    """Evenly spaced draws from the rows start..stop-1, and from the others, in proportion to the residuals."""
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
def _take_sample(pool: Any, offset: int, rows: Any, draws: Any, draw: float) -> Any:
    """Takes evenly spaced draws from the pool. Returns the number of different rows, and a seed."""
    size, last, step = 0, -1, pool.shape[1] // SAMPLE
    for i in range(len(draws)):
        draws[i] = 0
    for side in range(2):
        for i in range(SAMPLE):
            row = pool[side, offset + i * step]
            size += row != last
            rows[size - 1] = last = row
            draws[size - 1] += 1 if side else POSITIVE
    return size, np.int64(pool[0, offset + int(draw * SAMPLE) * step])


@kernel
def grow(choices: Choices, sample: Sample, settings: Settings, rng: Any, tests: Any) -> int:
    """Adds tests that the seed passes, each the best on a few drawn columns, while the score rises."""
    codes, sizes, forms, firsts, margins, chances, scores = choices
    limit = 1 + int(rng.random() * MAX_TESTS)
    blind = limit > 1 and rng.random() < settings.blind
    two_sided, polished = rng.random() < settings.two_sided, rng.random() < settings.polished
    score = -np.inf
    for length in range(limit):
        table, test = scores[min(length, len(scores) - 1)], tests[length]
        best = -np.inf
        for _ in range(1 if blind else int(np.sqrt(chances[-1])) + 3):
            column = _search(chances, rng.random() * chances[-1])
            cells, size = codes[column], sizes[column]
            if cells[sample.seed] == size:
                continue
            if forms[column] == AT_MOST:
                found, edges = _best_range(cells, size, sample, table, two_sided, rng.random())
            else:
                found, edges = _best_category(cells, size, sample, table, forms[column], firsts[column])
            if found > best:
                best = found
                test[COLUMN] = column
                test[START], test[STOP], test[SECOND_START], test[SECOND_STOP] = edges
        if best <= score:
            return length
        cells, size = codes[test[COLUMN]], sizes[test[COLUMN]]
        if forms[test[COLUMN]] == AT_MOST and blind:
            cut = 1 + int((0.25 + 0.5 * rng.random()) * (size - 1))
            test[START], test[STOP] = (0, cut) if cells[sample.seed] < cut else (cut, size)
        elif forms[test[COLUMN]] == AT_MOST and polished and size > _COARSE_BINS:
            _polish(cells, size, sample, table, test)
        if margins[test[COLUMN]] and not blind:
            test[START] = max(test[START] - int(rng.random() * margins[test[COLUMN]]), 0)
            test[STOP] = min(test[STOP] + int(rng.random() * margins[test[COLUMN]]), size)
            if test[STOP] - test[START] == size:
                return length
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
    return best, (max((best_low << shift) - offset, 0), min(((best_high + 1) << shift) - offset, size), 0, 0)


@kernel
def _best_category(cells: Any, size: int, sample: Sample, table: Any, form: int, first: int) -> Any:
    rows, draws, histogram = sample.rows, sample.draws, sample.histogram
    own = np.int64(cells[sample.seed])
    for place in range(size + 1):
        histogram[place] = 0
    total = 0
    for i in range(sample.size):
        histogram[cells[rows[i]]] += draws[i]
        total += draws[i]
    best, barred = np.float32(-np.inf), 0
    if form == EQUAL:
        if own >= first and histogram[own] != total:
            best = table[histogram[own]]
        return best, (own, own + 1, 0, 0)
    for rank in range(first, size):
        counts = total - histogram[size] - histogram[rank]
        if rank != own and histogram[rank] and table[counts] > best:
            best, barred = table[counts], rank
    return best, (0, barred, barred + 1, size)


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
    start, stop, second_start, second_stop = test[START], test[STOP], test[SECOND_START], test[SECOND_STOP]
    left = counts = 0
    for i in range(sample.size):
        rank, count = cells[rows[i]], draws[i]
        passes = ((rank >= start) & (rank < stop)) | ((rank >= second_start) & (rank < second_stop))
        rows[left], draws[left] = rows[i], count
        left += passes
        counts += count * passes
    return left, counts


@kernel
def _squared_z(state: State, codes: Any, tests: Any, position: int) -> float:
    """How far one test parts the residuals among the training rows that the other tests pass."""
    train = state.mask[: len(state.rest)]
    _cover(train, codes, tests, position)
    parent, parent_curvature, _, _ = _sums(state)
    _restrict(train, codes, tests[position])
    child, child_curvature, _, _ = _sums(state)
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
    cells, start, stop = codes[test[COLUMN]], np.uint8(test[START]), np.uint8(test[STOP])
    second_start, second_stop = np.uint8(test[SECOND_START]), np.uint8(test[SECOND_STOP])
    for i in range(len(mask)):
        rank = cells[i]
        mask[i] &= ((rank >= start) & (rank < stop)) | ((rank >= second_start) & (rank < second_stop))


@kernel
def _sums(state: State) -> Any:
    """The residuals and curvatures inside the mask, and of all training rows."""
    mask, residuals, curvatures, unit = state.mask, state.residuals, state.curvatures, state.unit
    inside = inside_curvature = total = curvature = 0
    for i in range(len(residuals)):
        chosen = -np.int64(mask[i])
        inside += residuals[i] & chosen
        inside_curvature += curvatures[i] & chosen
        total += residuals[i]
        curvature += curvatures[i]
    return inside / unit, inside_curvature / unit, total / unit, curvature / unit


@kernel
def _count(state: State, label: int, counts: Any) -> None:
    bounds, n_classes = state.bounds, len(state.odds)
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
    covered, weights, total = state.mask[start:stop], state.weights[start:stop], 0
    if state.weighted:
        for i in range(len(covered)):
            total += int(weights[i] * np.float32(_COUNT_UNIT)) * covered[i]
        return total / _COUNT_UNIT
    for i in range(len(covered)):
        total += covered[i]
    return float(total)
