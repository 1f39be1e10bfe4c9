"""The kernels that grow rules and set their votes. They call each other, and so must share this file.

They know a loss only by its derivatives, and lower its quadratic approximation, for one output at a time. A row's
residual is the negative gradient of that approximation. A rule is grown on a sample of rows drawn in proportion to
their residuals, and then gets its vote on all training rows. `grow_rules` is the main entry.

A test is an array of five whole numbers: its `COLUMN`, its `FORM`, the run of bins `START <= bin < STOP` that pass,
and one `BARRED` bin that does not. If none is barred, that field equals `STOP`. Every bound or range has the form
`AT_MOST`. A rule has `MAX_TESTS` of these, and the unused ones come last and have the column -1.

The casts to unsigned indices spare numba's check for negative ones, and those to 32 bits let loops vectorize.
Arrays are cleared by loops, which are quicker there than `fill` or slices.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from rulewright.runtime.jit import kernel
from rulewright_engine.counting.forms import AT_MOST, BOUNDS, EQUAL, EQUALITIES, MISSING, UNEQUAL

# These constants are compiled into the kernels, and so must stand in their file.
#: A rule is grown on so many draws of positive rows, and as many of negative rows.
SAMPLE_SIZE = 256
#: A rule's counts are packed as `p * ONE_POSITIVE + n`, which is also their index in a table of scores.
ONE_POSITIVE = SAMPLE_SIZE + 1
#: The most tests in a rule.
MAX_TESTS = 4
#: The fields of a test.
COLUMN, FORM, START, STOP, BARRED = range(5)
#: The length of `Sample.histogram`: any bin that a byte can name, with room to spare.
HISTOGRAM_SIZE = 288

# The fields of `MemberState.totals`.
_UNIT, _RESIDUAL, _CURVATURE = range(3)
# Bounds are sought on a grid of about so many bins.
_COARSE_BINS = 16
# A test is the best on so many drawn columns, plus the root of the sum of all columns' relevance.
_MIN_DRAWN_COLUMNS = 3
# One pass over the training rows draws a pool of samples: one for so many rows, but from 2 to `_MAX_POOLED`.
_ROWS_PER_POOLED_SAMPLE = 250
_MAX_POOLED = 16
# Sums are taken in whole numbers, which vectorize and do not depend on their order. The derivatives of an output
# are scaled to add up to `_FULL_SUM`, which leaves them room in 32 bits, and a weight of 1 is `_FULL_WEIGHT`.
_FULL_SUM = 1 << 26
_FULL_WEIGHT = 1 << 30


class MemberState(NamedTuple):
    """The arrays of one member. Its training rows come first, and then its held-out rows.

    Attributes
    ----------
    scores : ndarray of shape (n_outputs, n_rows)
        The sums of the votes so far.
    intercepts, curvatures : ndarray of shape (n_train,)
        For the selected output, a training row's residual is `intercepts - curvatures * scores`.
    totals : ndarray of shape (3,)
        The number that stands for 1 in those two arrays, and the sums of all residuals and of all curvatures.
    mask : ndarray of shape (n_rows,)
        1 for the rows that the present rule covers.
    random : ndarray of shape (1,)
        The state of `_uniform`.
    class_starts : ndarray of shape (2 * n_classes + 1,)
        Where each class begins among the training rows, and then among the held-out rows. It is empty if no
        classes are counted.
    weights : ndarray of shape (n_rows,)
        The weights to count, which are at most 1. It is empty if all are 1.
    """

    scores: Any
    intercepts: Any
    curvatures: Any
    totals: Any
    mask: Any
    random: Any
    class_starts: Any
    weights: Any


class Derivatives(NamedTuple):
    """The derivatives of the loss at a member's scores.

    Attributes
    ----------
    gradients, curvatures : ndarray of shape (n_outputs, n_train)
        The first and the second derivatives.
    masses : ndarray of shape (n_outputs,)
        The sum of the absolute values of both.
    dispersion : float
        Divided by this, they are like those of a log-likelihood.
    """

    gradients: Any
    curvatures: Any
    masses: Any
    dispersion: float


class SearchColumns(NamedTuple):
    """The columns that tests may be made on, and how tests are rated.

    Attributes
    ----------
    codes, sizes, forms : ndarray
        As in `Encoding`. A code takes one byte.
    first_ranks : ndarray of shape (n_columns,)
        The lowest rank that a test may name. It is 1 where rank 0 stands for all rare categories.
    margins : ndarray of shape (n_columns,)
        The most bins by which a bound is loosened at random.
    scores : ndarray of shape (1 or MAX_TESTS, ONE_POSITIVE ** 2)
        The heuristic, by the rule's length if it depends on that, and by its packed counts.
    """

    codes: Any
    sizes: Any
    forms: Any
    first_ranks: Any
    margins: Any
    scores: Any


class KernelSettings(NamedTuple):
    """The learning rate, and those constants of `BoostingSettings` that the kernels read."""

    blind_share: float
    range_share: float
    polished_share: float
    proving_squared_z: float
    ridge: float
    max_step: float
    rate: float


class Sample(NamedTuple):
    """The drawn rows that a growing rule still covers.

    Attributes
    ----------
    rows, counts : ndarray
        The rows, and how often each was drawn as a packed count. Only the first `size` are in use.
    size : int
        The number of rows.
    seed_row : int
        A positive row that all tests must pass.
    histogram : ndarray of shape (HISTOGRAM_SIZE,)
        Working memory.
    """

    rows: Any
    counts: Any
    size: int
    seed_row: Any
    histogram: Any


class RuleBatch(NamedTuple):
    """Some rules of one member. The first axis of each array is the rule.

    Attributes
    ----------
    bodies : ndarray of shape (n_rules, MAX_TESTS, 5)
        The tests. A search outside the kernels puts its own objects here, one for each rule.
    outputs : ndarray
        The output that the rule votes on.
    votes, shifts : ndarray
        What it adds to that output on the rows that it covers, and what it adds on all rows.
    gains : ndarray
        Its share in the fall of the training loss.
    counts : ndarray of shape (n_rules, 2 * n_counted_classes)
        The covered weight of each class among the training rows, and then among the held-out rows. Of very many
        classes only two are counted: that of the rule, and all others.
    """

    bodies: Any
    outputs: Any
    votes: Any
    shifts: Any
    gains: Any
    counts: Any

    def head(self, n_rules: int) -> Self:
        """Keep the first rules."""
        return type(self)._make(field[:n_rules] for field in self)

    @classmethod
    def join(cls, batches: list[Self]) -> Self:
        """Put several batches end to end."""
        return cls._make(map(np.concatenate, zip(*batches, strict=True)))


def empty_tests(n_rules: int) -> Any:
    """Allocate the memory for the tests of so many rules."""
    return np.empty((n_rules, MAX_TESTS, 5), np.int32)


# --- Boosting


@kernel
def grow_rules(
    state_fields: Any,
    column_fields: Any,
    setting_fields: Any,
    derivatives: Any,
    batch_fields: Any,
    outputs: Any,
    relevance: Any,
    cumulative_relevance: Any,
) -> int:
    """Try a rule for each of the sorted `outputs`, and return how many earned a vote.

    The first five arguments are the named tuples above as plain ones. The rules are written to the batch, and added
    to the state's scores. A column that proves itself gets the `relevance` 1.
    """
    state = MemberState(*state_fields)
    columns = SearchColumns(*column_fields)
    settings = KernelSettings(*setting_fields)
    batch = RuleBatch(*batch_fields)
    pool = np.empty(2 * (SAMPLE_SIZE * _MAX_POOLED + 1), np.uint32)
    rows = np.empty(2 * SAMPLE_SIZE, np.uint32)
    counts = np.empty(2 * SAMPLE_SIZE, np.uint32)
    histogram = np.empty(HISTOGRAM_SIZE, np.uint32)
    max_pooled = min(max(len(state.intercepts) // _ROWS_PER_POOLED_SAMPLE, 2), _MAX_POOLED)
    n_rules = n_pooled = pool_end = np.int64(0)  # with a plain 0, numba would compile the callees twice
    for attempt in range(len(outputs)):
        output = outputs[attempt]
        if attempt == 0 or output != outputs[attempt - 1]:
            select_output(state, derivatives, output)
        if attempt == pool_end:
            while pool_end < min(attempt + max_pooled, len(outputs)) and outputs[pool_end] == output:
                pool_end += 1
            n_pooled = pool_end - attempt
            if not draw_pool(state, output, pool[: 2 * (SAMPLE_SIZE * n_pooled + 1)]):
                n_pooled = np.int64(0)
        if n_pooled == 0:
            continue
        # A single output may be raised or lowered. Of several, each is only raised.
        side = np.int64(len(state.scores) == 1 and _uniform(state.random) < 0.5)
        offset = pool_end - attempt - 1
        size = _take_sample(pool, n_pooled, offset, side, rows, counts)
        seed_draw = offset + int(_uniform(state.random) * SAMPLE_SIZE) * n_pooled
        sample = Sample(rows, counts, size, np.int64(pool[2 * seed_draw + side]), histogram)
        tests = batch.bodies[n_rules]
        length = grow_rule(columns, cumulative_relevance, sample, settings, state.random, tests)
        length = _drop_unproven(state, output, columns.codes, tests[:length], relevance, settings)
        if length:
            tests[length:, COLUMN] = -1
            _cover(state.mask, columns.codes, tests, np.int64(-1))
            n_rules += cast_vote(state, output, settings, batch, n_rules)
    return int(n_rules)


@kernel
def select_output(state: MemberState, derivatives: Any, output: int) -> None:
    """Set up the quadratic approximation of the loss for one output, from the fields of `Derivatives`."""
    all_gradients, all_curvatures, masses, dispersion = derivatives
    gradients = all_gradients[output]
    curvatures = all_curvatures[output]
    scores = state.scores[output]
    factor = np.float32(_FULL_SUM / masses[output])
    total_residual = total_curvature = np.int32(0)
    for row in range(len(gradients)):
        gradient = gradients[row] * factor
        curvature = curvatures[row] * factor
        state.intercepts[row] = curvature * scores[row] - gradient
        state.curvatures[row] = curvature
        total_residual = np.int32(total_residual - np.int32(gradient))
        total_curvature = np.int32(total_curvature + np.int32(curvature))
    unit = state.totals[_UNIT] = factor * dispersion
    state.totals[_RESIDUAL] = total_residual / unit
    state.totals[_CURVATURE] = total_curvature / unit


@kernel
def cast_vote(state: MemberState, output: int, settings: KernelSettings, batch: RuleBatch, rule: int) -> bool:
    """Tell whether the rule in `state.mask` earns a vote. If so, add it to the scores and to `batch`, at `rule`."""
    covered_residual, covered_curvature = _covered_sums(state, output)
    total_residual = state.totals[_RESIDUAL]
    total_curvature = state.totals[_CURVATURE]
    # The vote is a contrast between the covered rows and the others. The shift keeps the total right.
    share = covered_curvature / total_curvature
    excess = covered_residual - share * total_residual
    vote = _newton_step(excess, covered_curvature * (1 - share), settings)
    if not (vote > 0 or (vote < 0 and len(state.scores) == 1)) or not 0 < share < 1:
        return False
    step = _newton_step(total_residual, total_curvature, settings)
    state.totals[_RESIDUAL] -= step * total_curvature
    shift = step - share * vote
    _add_scores(state.scores[output], state.mask, shift + vote, shift)
    batch.outputs[rule] = output
    batch.votes[rule] = vote
    batch.shifts[rule] = shift
    batch.gains[rule] = vote * excess
    _count_classes(state, output, batch.counts[rule])
    return True


@kernel
def _newton_step(residual: float, curvature: float, settings: KernelSettings) -> float:
    """Give the bounded Newton step, times the learning rate."""
    step = residual / (curvature + settings.ridge)
    return settings.rate * min(max(step, -settings.max_step), settings.max_step)


@kernel
def add_votes(codes: Any, bodies: Any, outputs: Any, votes: Any, mask: Any, scores: Any) -> None:
    """Add the votes of a batch's rules to `scores[output, row]`. `mask` is working memory of a byte a row."""
    for rule in range(len(bodies)):
        _cover(mask, codes, bodies[rule], np.int64(-1))
        _add_scores(scores[outputs[rule]], mask, votes[rule], 0.0)


@kernel
def _add_scores(scores: Any, mask: Any, inside: float, outside: float) -> None:
    """Add `inside` to the scores of the rows in the mask, and `outside` to the others."""
    base = np.float32(outside)
    difference = np.float32(inside - outside)
    for row in range(len(scores)):
        # A choice between two numbers would take thrice as long.
        scores[row] += base + difference * np.float32(mask[row])


# --- Drawing samples


@kernel
def _uniform(random: Any) -> float:
    """Draw from [0, 1) by Knuth's linear congruence. To pass NumPy's generator takes longer than to grow a rule."""
    random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(np.int64(random[0] >> np.uint64(11)) * 2.0**-53)


@kernel
def draw_pool(state: MemberState, output: int, pool: Any) -> bool:
    """Draw training rows in proportion to their residuals, by systematic sampling.

    The rows with a positive residual go to the even indices of `pool`, and those with a negative one to the odd
    indices, each in ascending order. The last two indices are spare. Returns false if either side has no rows.
    """
    intercepts = state.intercepts
    curvatures = state.curvatures
    scores = state.scores[output]
    total_above: Any = np.int32(0)
    total_below = residual = total_above
    for row in range(len(intercepts)):
        residual = np.int32(intercepts[row] - curvatures[row] * scores[row])
        total_above = np.int32(total_above + max(residual, 0))
        total_below = np.int32(total_below + max(-residual, 0))
    if total_above <= 0 or total_below <= 0:
        return False
    for index in range(len(pool)):
        pool[index] = 0
    # Each side has a cursor among its draws, with 40 bits of fraction and a random start below 1. A row writes
    # itself at the cursor, and stays there if its residual moves the cursor on to a later draw.
    span = (len(pool) // 2 - 1) << 40
    step_above = span // total_above
    step_below = span // total_below
    cursor_above = cursor_below = np.int64(_uniform(state.random) * ((1 << 40) - (1 << 32))) + (1 << 31)
    for row in range(len(intercepts)):
        residual = np.int64(np.int32(intercepts[row] - curvatures[row] * scores[row]))
        pool[np.uint64(2 * (cursor_above >> 40))] = pool[np.uint64(2 * (cursor_below >> 40) + 1)] = row
        cursor_above += max(residual, 0) * step_above
        cursor_below += max(-residual, 0) * step_below
    # A row that moved the cursor past several draws fills them all.
    row_above = pool[0]
    row_below = pool[1]
    for draw in range(len(pool) // 2):
        pool[2 * draw] = row_above = max(row_above, pool[2 * draw])
        pool[2 * draw + 1] = row_below = max(row_below, pool[2 * draw + 1])
    return True


@kernel
def _take_sample(pool: Any, step: int, offset: int, positive_side: int, rows: Any, counts: Any) -> Any:
    """Fill the `rows` and `counts` of a `Sample` with every `step`-th draw from `offset`, and return its size."""
    size = np.uint64(0)
    previous = np.uint32(2**32 - 1)
    count = 0
    for side in range(2):
        unit = ONE_POSITIVE if side == positive_side else 1
        for draw in range(SAMPLE_SIZE):
            row = pool[np.uint64(2 * (offset + draw * step) + side)]
            # The draws of one row are neighbours. They add up in one entry, without a branch.
            count = count * (row == previous) + unit
            size += np.uint64(row != previous)
            rows[size - np.uint64(1)] = previous = row
            counts[size - np.uint64(1)] = count
    return np.int64(size)


# --- Growing a rule on a sample


@kernel
def grow_rule(
    columns: SearchColumns,
    cumulative_relevance: Any,
    sample: Sample,
    settings: KernelSettings,
    random: Any,
    tests: Any,
) -> int:
    """Write a random rule to `tests`, and return its length. This uses the sample up.

    Each test is the best that the seed row passes on a few drawn columns. Growth ends at a random length, or once
    the score does not rise.

    The steps stand in one kernel, because passing the arrays on to further kernels costs a tenth of the time.
    """
    codes, sizes, forms, first_ranks, margins, scores = columns
    max_length = 1 + int(_uniform(random) * MAX_TESTS)
    is_blind = max_length > 1 and _uniform(random) < settings.blind_share
    allows_ranges = _uniform(random) < settings.range_share
    is_polished = _uniform(random) < settings.polished_share
    rule_score = -np.inf
    for length in range(max_length):
        table = scores[min(length, len(scores) - 1)]
        test = tests[length]

        # Choose the best test on some drawn columns.
        best_score = -np.inf
        for _ in range(1 if is_blind else int(np.sqrt(cumulative_relevance[-1])) + _MIN_DRAWN_COLUMNS):
            mark = _uniform(random) * cumulative_relevance[-1]
            column = np.searchsorted(cumulative_relevance[:-1], mark, "right")
            ranks = codes[column]
            size = sizes[column]
            offered = forms[column]
            is_known = ranks[sample.seed_row] < size
            grid_phase = _uniform(random)
            # A column of ordered categories offers both kinds of test, and each gets half of the draws.
            if is_known and offered & BOUNDS and not (offered & EQUALITIES and _uniform(random) < 0.5):
                score, fields = _best_range(ranks, size, sample, table, allows_ranges, grid_phase)
            elif is_known or offered >> MISSING & 1:
                score, fields = _best_category(ranks, size, sample, table, offered, first_ranks[column])
            else:
                continue
            if score > best_score:
                best_score = score
                test[COLUMN] = column
                test[FORM], test[START], test[STOP], test[BARRED] = fields
        if best_score <= rule_score:
            return length

        # Move its bounds: to a random cut in the middle half, or to the best bins and then outwards by a margin.
        column = test[COLUMN]
        ranks = codes[column]
        size = sizes[column]
        margin = margins[column]
        if test[FORM] == AT_MOST:
            if is_blind:
                cut = 1 + int((0.25 + 0.5 * _uniform(random)) * (size - 1))
                test[START], test[STOP] = (0, cut) if ranks[sample.seed_row] < cut else (cut, size)
            elif is_polished and size > _COARSE_BINS:
                _polish(ranks, size, sample, table, test)
            if margin and not is_blind:
                test[START] = max(test[START] - int(_uniform(random) * margin), 0)
                test[STOP] = min(test[STOP] + int(_uniform(random) * margin), size)
                if test[STOP] - test[START] == size:
                    return length
            test[BARRED] = test[STOP]
        if length + 1 == max_length:
            break

        # Go on with the rows that pass, if any of them is negative.
        n_passed, counts = _narrow(ranks, sample, test)
        if counts % ONE_POSITIVE == 0:
            return length + 1
        sample = Sample(sample.rows, sample.counts, n_passed, sample.seed_row, sample.histogram)
        rule_score = table[counts]
        is_blind = False
    return max_length


@kernel
def _best_range(ranks: Any, size: int, sample: Sample, table: Any, allows_ranges: bool, phase: float) -> Any:
    """Find the best run of bins that holds the seed row. Return its score, and its test without the column.

    The edges lie on a coarse grid, which is moved by the share `phase` of its step. `table` is the heuristic by
    packed counts. Unless it `allows_ranges`, the run reaches one end of the column.
    """
    shift = 0
    while size > _COARSE_BINS << shift:
        shift += 1
    offset = int(phase * (1 << shift))
    n_bins = ((size - 1 + offset) >> shift) + 1
    # `below[bin]` gets the packed counts of all lower bins. The missing values come last.
    rows, row_counts, n_rows, seed_row, below = sample
    for index in range(n_bins + 2):
        below[index] = 0
    for index in range(n_rows):
        rank = np.int64(ranks[rows[index]])
        below[np.uint32(1 + (n_bins if rank == size else (rank + offset) >> shift))] += row_counts[index]
    for index in range(n_bins + 1):
        below[index + 1] += below[index]

    seed_bin = (np.int64(ranks[seed_row]) + offset) >> shift
    best_score = np.float32(-np.inf)
    best_low = best_high = 0
    for low in range(seed_bin + 1):
        for high in range(seed_bin if allows_ranges or low == 0 else n_bins - 1, n_bins):
            counts = np.uint32(below[high + 1] - below[low])
            if table[counts] > best_score and counts != below[n_bins + 1]:
                best_score = table[counts]
                best_low = low
                best_high = high
    start = max((best_low << shift) - offset, 0)
    stop = min(((best_high + 1) << shift) - offset, size)
    return best_score, (AT_MOST, start, stop, stop)


@kernel
def _best_category(ranks: Any, size: int, sample: Sample, table: Any, forms: int, first_rank: int) -> Any:
    """Find the best test that names the seed row's bin, or bars another. The result is as for `_best_range`."""
    rows, counts, n_rows, seed_row, histogram = sample
    for rank in range(size + 1):
        histogram[rank] = 0
    total = 0
    for index in range(n_rows):
        histogram[ranks[rows[index]]] += counts[index]
        total += counts[index]
    seed_rank = np.int64(ranks[seed_row])
    is_missing = seed_rank == size
    best_score = np.float32(-np.inf)
    fields: Any = MISSING if is_missing else EQUAL, seed_rank, seed_rank + 1, seed_rank + 1
    if (is_missing or forms >> EQUAL & 1) and seed_rank >= first_rank and histogram[seed_rank] != total:
        best_score = table[histogram[seed_rank]]
    if not is_missing and forms >> UNEQUAL & 1:
        for rank in range(first_rank, size):
            score = table[total - histogram[size] - histogram[rank]]
            if rank != seed_rank and histogram[rank] and score > best_score:
                best_score = score
                fields = UNEQUAL, 0, size, rank
    return best_score, fields


@kernel
def _polish(ranks: Any, size: int, sample: Sample, table: Any, test: Any) -> None:
    """Move the inner edges of a test to the best bins nearby. Of several equally good ones, take the middle."""
    rows, counts, n_rows, seed_row, below = sample
    for rank in range(size + 2):
        below[rank] = 0
    for index in range(n_rows):
        below[ranks[rows[index]] + 1] += counts[index]
    for rank in range(size):
        below[rank + 1] += below[rank]

    seed_rank = np.int64(ranks[seed_row])
    for end in range(START, STOP + 1):
        coarse = first_best = last_best = test[end]
        if not 0 < coarse < size:
            continue
        best_score = np.float32(-np.inf)
        lowest, highest = (1, seed_rank) if end == START else (seed_rank + 1, size - 1)
        for edge in range(max(coarse - _COARSE_BINS, lowest), min(coarse + _COARSE_BINS, highest) + 1):
            test[end] = edge
            score = table[below[test[STOP]] - below[test[START]]]
            if score > best_score:
                best_score = score
                first_best = last_best = edge
            elif score == best_score and last_best == edge - 1:
                last_best = edge
        test[end] = (first_best + last_best) // 2


@kernel
def _narrow(ranks: Any, sample: Sample, test: Any) -> Any:
    """Move the rows that pass a test to the front of the sample. Return their number and their packed counts."""
    rows, counts, n_rows, _, _ = sample
    start, width, barred = _as_bytes(test)
    n_passed = np.uint64(0)
    total = 0
    for index in range(n_rows):
        rank = ranks[rows[index]]
        count = counts[index]
        passes = (np.uint8(rank - start) < width) & (rank != barred)
        # Each row is written, and overwritten by the next unless it passed. That is faster than a branch.
        rows[n_passed] = rows[index]
        counts[n_passed] = count
        n_passed += np.uint64(passes)
        total += count * passes
    return np.int64(n_passed), total


# --- Applying a rule to all rows


@kernel
def _as_bytes(test: Any) -> Any:
    """Give a test's start, width and barred bin. In bytes, a rank below the start wraps round beyond the width."""
    return np.uint8(test[START]), np.uint8(test[STOP] - test[START]), np.uint8(test[BARRED])


@kernel
def _drop_unproven(
    state: MemberState, output: int, codes: Any, tests: Any, relevance: Any, settings: KernelSettings
) -> int:
    """Keep each test with the probability of its column's relevance, or if it proves itself on all training rows.

    Such a proof sets the relevance to 1. The kept tests are moved to the front, and their number is returned.
    """
    mask = state.mask[: len(state.intercepts)]
    length = len(tests)
    for position in range(length - 1, -1, -1):
        column = tests[position, COLUMN]
        if _uniform(state.random) < relevance[column]:
            continue
        # The z-score says how far this test parts the residuals among the rows that pass the other tests.
        _cover(mask, codes, tests[:length], position)
        parent_residual, parent_curvature = _covered_sums(state, output)
        _restrict(mask, codes, tests[position])
        residual, curvature = _covered_sums(state, output)
        share = curvature / parent_curvature
        squared_z = (residual - share * parent_residual) ** 2 / (curvature * (1 - share) + 1)
        if squared_z > settings.proving_squared_z:
            relevance[column] = 1
        else:
            length -= 1
            for field in range(tests.shape[1]):
                tests[position, field] = tests[length, field]
    return length


@kernel
def _cover(mask: Any, codes: Any, tests: Any, left_out: int) -> None:
    """Set `mask` to the rows that pass all used tests but the one at the position `left_out`, which may be -1."""
    for row in range(len(mask)):
        mask[row] = 1
    for position in range(len(tests)):
        if position != left_out and tests[position, COLUMN] >= 0:
            _restrict(mask, codes, tests[position])


@kernel
def _restrict(mask: Any, codes: Any, test: Any) -> None:
    """Take the rows that fail a test out of `mask`."""
    ranks = codes[test[COLUMN]]
    start, width, barred = _as_bytes(test)
    for row in range(len(mask)):
        mask[row] &= (np.uint8(ranks[row] - start) < width) & (ranks[row] != barred)


@kernel
def _covered_sums(state: MemberState, output: int) -> Any:
    """Add up the residuals and the curvatures of the training rows in `state.mask`."""
    mask = state.mask
    intercepts = state.intercepts
    curvatures = state.curvatures
    scores = state.scores[output]
    residual = curvature = np.int32(0)
    for row in range(len(intercepts)):
        bits = -np.int32(mask[row])  # all ones for a covered row, and all zeros for another
        residual = np.int32(residual + (np.int32(intercepts[row] - curvatures[row] * scores[row]) & bits))
        curvature = np.int32(curvature + (np.int32(curvatures[row]) & bits))
    return residual / state.totals[_UNIT], curvature / state.totals[_UNIT]


@kernel
def _count_classes(state: MemberState, label: int, counts: Any) -> None:
    """Fill one row of `RuleBatch.counts`, for the rule in `state.mask` whose class is `label`."""
    starts = state.class_starts
    n_classes = len(starts) // 2
    if len(counts) == 2 * n_classes:
        for index in range(len(counts)):
            counts[index] = _covered_weight(state, starts[index], starts[index + 1])
        return
    for side in range(2):
        first = side * n_classes
        counts[2 * side] = correct = _covered_weight(state, starts[first + label], starts[first + label + 1])
        counts[2 * side + 1] = _covered_weight(state, starts[first], starts[first + n_classes]) - correct


@kernel
def _covered_weight(state: MemberState, start: int, stop: int) -> float:
    """Add up the weights of those rows from `start` to before `stop` that are in `state.mask`."""
    mask = state.mask[start:stop]
    weights = state.weights[start:stop]
    if len(weights):
        total: Any = 0
        for row in range(len(mask)):
            total += np.int32(weights[row] * np.float32(_FULL_WEIGHT)) & -np.int32(mask[row])
        return float(total / _FULL_WEIGHT)
    n_covered = np.int32(0)
    for row in range(len(mask)):
        n_covered = np.int32(n_covered + mask[row])
    return float(n_covered)
