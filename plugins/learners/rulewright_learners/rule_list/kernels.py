"""The inner loops of the list's search.

The kernels share these arrays. A position is a rule's index in the list, and the default rule has the last.

- `bits[rule, word]`: the rows that each rule matches, 64 to a word.
- `labels[row, entry]` and `weights[row, entry]`: a few classes for each row, and its weight in each of them.
- `positions[row]`: the first rule that matches the row, and so decides it.
- `table`: the weight of each class under each rule, as a sparse matrix `counts`, `classes`, `starts`. A rule has
  the cells from `starts[position]` to `starts[position + 1]`, so a list of many classes takes little room.
- `cells[row, entry]`: the cell to which each of a row's weights is added.
- `directions[position]`: what a rule says when read alone, without the rules above it. It is 1 if the rows that it
  matches hold more of the positive class than the prior does, and -1 if less.
"""

from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Floats
from rulewright.runtime.jit import kernel, trailing_zeros

_ONE = np.uint64(1)
# With two classes, neighbouring rows are summed in different lanes, so that no addition waits for the one before.
_LANES = 4
#: A rule whose rows weigh less than this has none, but for rounding errors.
EMPTY = 1e-9

#: A rule's value: the weight of its largest class, the log-likelihood of its rows, or minus half their squared error.
ACCURACY, LIKELIHOOD, SQUARED_ERROR = range(3)


class Rating(NamedTuple):
    """How a list is rated from the weights of the classes among the rows that its rules decide."""

    #: `ACCURACY`, `LIKELIHOOD` or `SQUARED_ERROR`.
    measure: int
    #: The weight that is added to each class of a rule before its shares are taken, and the sum of those weights.
    prior: Floats
    prior_weight: float
    #: The least weight that a new rule must decide.
    min_weight: float = 0.0
    #: The class whose share is a rule's risk.
    positive: int = 0
    #: What a rule pays if the rows that it decides lean one way, and all rows that it matches the other.
    contrary_penalty: float = 0.0
    #: Whether the risks must fall from each rule to the next.
    falls: bool = False
    #: What a falling list earns for a positive row above a negative one, and pays for one below it.
    pair_value: float = 0.0


@kernel
def pass_rows_down(bits: Any, slots: Any, deleted: int, positions: Any) -> None:
    """Update `positions` after a rule is deleted. The rule at a position matches the rows `bits[slots[position]]`."""
    for row in range(len(positions)):
        position = positions[row]
        if position == deleted:
            while position < len(slots) and not bits[slots[position], row >> 6] >> np.uint64(row & 63) & _ONE:
                position += 1
            positions[row] = position
        else:
            positions[row] = position - (position > deleted)


@kernel
def count_classes(labels: Any, weights: Any, positions: Any, cells: Any, table: Any, memory: Any) -> None:
    """Fill `cells` and `table`.

    `memory` has three arrays of -1: for the last row of each rule, for the previous row of the same rule as each
    row, and for the latest cell of each class.
    """
    counts, classes, starts = table
    last_rows, previous_rows, latest_cells = memory
    for row, position in enumerate(positions):
        previous_rows[row] = last_rows[position]
        last_rows[position] = row
    n_cells = starts[0] = 0
    for position, row in enumerate(last_rows):
        while row >= 0:
            for entry in range(labels.shape[1]):
                label = labels[row, entry]
                if latest_cells[label] < starts[position]:
                    latest_cells[label] = n_cells
                    classes[n_cells] = label
                    counts[n_cells] = 0
                    n_cells += 1
                cells[row, entry] = latest_cells[label]
                counts[latest_cells[label]] += weights[row, entry]
            row = previous_rows[row]
        starts[position + 1] = n_cells


@kernel
def _rate(counts: Any, classes: Any, start: int, end: int, direction: float, rating: Any) -> Any:
    """Give a rule's value, weight and weight of positives. Its counts and their classes lie from `start` to `end`."""
    measure, prior, prior_weight, _, positive, contrary_penalty, _, _ = rating
    weight = positives = largest = value = 0.0
    for cell in range(start, end):
        weight += counts[cell]
        positives += counts[cell] * (classes[cell] == positive)
        largest = max(largest, counts[cell])
    if measure == ACCURACY:
        return largest, weight, positives
    if direction * (positives * prior_weight - prior[positive] * weight) < 0:
        value -= contrary_penalty
    for cell in range(start, end):
        if counts[cell] > 1e-12:
            share = (counts[cell] + prior[classes[cell]]) / (weight + prior_weight)
            value += counts[cell] * (np.log(share) if measure == LIKELIHOOD else -((1 - share) ** 2) / 2)
    return value, weight, positives


@kernel
def rate_rules(table: Any, directions: Any, rating: Any, rated: Any, rule_labels: Any) -> None:
    """Fill `rated[:, position]` with what `_rate` gives, and `rule_labels` with each rule's likeliest class."""
    counts, classes, starts = table
    prior = rating[1]
    for position in range(len(directions)):
        start, end = starts[position], starts[position + 1]
        value, weight, positives = _rate(counts, classes, start, end, directions[position], rating)
        rated[0, position] = value
        rated[1, position] = weight
        rated[2, position] = positives
        largest = 0.0
        for cell in range(start, end):
            if counts[cell] + prior[classes[cell]] > largest:
                largest = counts[cell] + prior[classes[cell]]
                rule_labels[position] = classes[cell]


@kernel
def _count_matched(bits: Any, rows: Any, matched: Any, is_touched: Any) -> None:
    """Count the rows of one candidate, `bits[word]`, by the rule that now decides them.

    This adds to `matched[0, cell]`, and sets `is_touched[position]` for the rules that have such rows. The further
    rows of `matched` are lanes, which are left at 0.
    """
    cells, weights, positions = rows
    last_lane = np.uint64(len(matched) - 1)
    for word in range(len(bits)):
        unvisited = bits[word]
        while unvisited:
            row = np.uint64(word * 64) + trailing_zeros(unvisited)
            unvisited &= unvisited - _ONE
            is_touched[positions[row]] = True
            lane = row & last_lane
            matched[lane, cells[row, 0]] += weights[row, 0]
            if cells.shape[1] > 1:  # a loop would take twice as long for the usual one or two entries
                matched[lane, cells[row, 1]] += weights[row, 1]
                for entry in range(2, cells.shape[1]):
                    matched[lane, cells[row, entry]] += weights[row, entry]
    for other_lane in range(1, len(matched)):
        for cell in range(matched.shape[1]):
            matched[0, cell] += matched[other_lane, cell]
            matched[other_lane, cell] = 0


@kernel
def find_best_positions(
    bits: Any, rows: Any, table: Any, directions: Any, rated: Any, rating: Any, ceilings: Any, results: Any
) -> None:
    """Find where in a list each candidate of `bits` gains most.

    A candidate starts at the end of the list and moves up. It takes the rows that it matches from each rule that it
    passes. In a falling list, its risk must lie between that of the next rule and `ceilings[position]`.
    `rows` are the cells, the weights and the positions. `results[candidate]` gets the candidate's best gain, the
    position of that gain, and its direction.
    """
    counts, classes, starts = table
    measure, prior, prior_weight, min_weight, positive, contrary_penalty, falls, pair_value = rating
    n_classes = len(prior)
    n_cells = starts[-1]
    matched = np.zeros((_LANES if n_classes == 2 else 1, n_cells))
    is_touched = np.zeros(len(directions), np.bool_)
    all_classes = np.arange(n_classes).astype(classes.dtype)
    taken = np.empty(n_classes)
    left = np.empty(n_cells)
    for candidate in range(len(bits)):
        _count_matched(bits[candidate], rows, matched, is_touched)
        direction = 0.0
        if contrary_penalty:
            for cell in range(n_cells):
                direction += matched[0, cell] * ((classes[cell] == positive) * prior_weight - prior[positive])
            direction = np.sign(direction)

        results[candidate, 0] = -np.inf
        results[candidate, 2] = direction
        change_in_others = weight = largest = next_risk = 0.0
        # The weight of the rules passed so far and of their positives: as they were, and as the candidate leaves them.
        weight_below = positives_below = weight_left_below = positives_left_below = 0.0
        taken[:] = 0
        for position in range(len(directions) - 1, -1, -1):
            if not (is_touched[position] or falls):
                continue
            is_touched[position] = False
            start, end = starts[position], starts[position + 1]
            for cell in range(start, end):
                taken[classes[cell]] += matched[0, cell]
                weight += matched[0, cell]
                largest = max(largest, taken[classes[cell]])
                left[cell] = counts[cell] - matched[0, cell]
                matched[0, cell] = 0
            value, weight_left, positives_left = _rate(
                left, classes, start, end, directions[position], rating
            )
            change_in_others += value - rated[0, position]
            gain = (
                largest
                if measure == ACCURACY
                else _rate(taken, all_classes, 0, n_classes, direction, rating)[0]
            )

            if falls:
                pairs_before = rated[2, position] * weight_below - rated[1, position] * positives_below
                pairs_left = positives_left * weight_left_below - weight_left * positives_left_below
                change_in_others += pair_value * (pairs_left - pairs_before)
                weight_below += rated[1, position]
                positives_below += rated[2, position]
                weight_left_below += weight_left
                positives_left_below += positives_left
                gain += pair_value * (taken[positive] * weight_left_below - weight * positives_left_below)
                if weight_left > EMPTY:
                    next_risk = (positives_left + prior[positive]) / (weight_left + prior_weight)
                risk = (taken[positive] + prior[positive]) / (weight + prior_weight)
                if not next_risk <= risk <= ceilings[position]:
                    continue
            if weight >= min_weight and change_in_others + gain > results[candidate, 0] + 1e-9:
                results[candidate, 0] = change_in_others + gain
                results[candidate, 1] = position
