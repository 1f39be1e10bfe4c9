"""The inner loops of the list's search.

The kernels share these arrays. A position is a rule's index in the list, and the default rule has the last.

- `bits[rule, word]`: the rows that each rule matches, 64 to a word.
- `labels[row, entry]` and `weights[row, entry]`: a few classes for each row, and its weight in each of them.
- `positions[row]`: the first rule that matches the row, and so decides it.
- `counts[position, class]`: the weight of each class among the rows that a rule decides.
- `directions[position]`: what a rule says when read alone, without the rules above it. It is 1 if the rows that it
  matches hold more of class 0 than the prior does, and -1 if less. It is 0 where contrary rules cost nothing extra.
- `rated`: three arrays. `values[position]` is each rule's value. The rule decides rows of just the classes
  `classes[starts[position] : starts[position + 1]]`, which saves time where there are many.
"""

from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Floats
from rulewright.runtime.jit import kernel, trailing_zeros

_ONE = np.uint64(1)
# With two classes, neighbouring rows are summed in different lanes, so that no addition waits for the one before.
_LANES = 4


class Rating(NamedTuple):
    """How a rule is rated from the weights of the classes among the rows that it decides."""

    #: Whether a rule's value is the log-likelihood of its rows. If not, it is the weight of its largest class.
    by_likelihood: bool
    #: The weight that is added to each class of a rule before its shares are taken, and the sum of those weights.
    prior: Floats
    prior_weight: float
    #: The least weight that a new rule must decide.
    min_weight: float = 0.0
    #: What a rule pays if the rows that it decides lean one way, and all rows that it matches the other.
    contrary_penalty: float = 0.0


@kernel
def assign_rows(bits: Any, labels: Any, weights: Any, positions: Any, counts: Any) -> None:
    """Give each row to the first rule that matches it. This fills `positions`, and adds to `counts`."""
    for word in range(bits.shape[1]):
        decided = np.uint64(0)
        for position in range(len(bits)):
            unvisited = bits[position, word] & ~decided
            decided |= unvisited
            while unvisited:
                row = np.uint64(word * 64) + trailing_zeros(unvisited)
                unvisited &= unvisited - _ONE
                positions[row] = position
                for entry in range(labels.shape[1]):
                    counts[position, labels[row, entry]] += weights[row, entry]


@kernel
def _rule_value(counts: Any, classes: Any, direction: float, rating: Any) -> float:
    """Rate one rule by its `counts[class]`, which are 0 for all but these `classes`."""
    by_likelihood, prior, prior_weight, _, contrary_penalty = rating
    total = largest = value = 0.0
    for label in classes:
        total += counts[label]
        largest = max(largest, counts[label])
    if not by_likelihood:
        return largest
    if direction * (counts[0] * prior_weight - prior[0] * total) < 0:
        value -= contrary_penalty
    for label in classes:
        if counts[label] > 1e-12:
            value += counts[label] * np.log((counts[label] + prior[label]) / (total + prior_weight))
    return value


@kernel
def rate_rules(counts: Any, directions: Any, rating: Any, rated: Any) -> None:
    """Rate all rules of a list. This fills the arrays of `rated`."""
    values, classes, starts = rated
    end = starts[0] = 0
    for position in range(len(counts)):
        for label in range(counts.shape[1]):
            if counts[position, label] > 0:
                classes[end] = label
                end += 1
        starts[position + 1] = end
        values[position] = _rule_value(
            counts[position], classes[starts[position] : end], directions[position], rating
        )


@kernel
def _count_matched(bits: Any, rows: Any, matched: Any, is_touched: Any) -> None:
    """Count the rows of one candidate, `bits[word]`, by the rule that now decides them.

    This adds to `matched[position, class]`, and sets `is_touched[position]` for the rules that have such rows.
    Beyond the positions, `matched` has a block of the same size for each further lane. Those are left at 0.
    """
    labels, weights, positions = rows
    n_rules = len(is_touched)
    last_lane = np.uint64(len(matched) // n_rules - 1)
    for word in range(len(bits)):
        unvisited = bits[word]
        while unvisited:
            row = np.uint64(word * 64) + trailing_zeros(unvisited)
            unvisited &= unvisited - _ONE
            position = positions[row]
            is_touched[position] = True
            slot = position + (row & last_lane) * np.uint64(n_rules)
            matched[slot, labels[row, 0]] += weights[row, 0]
            if labels.shape[1] > 1:  # a loop would take twice as long for the usual one or two entries
                matched[slot, labels[row, 1]] += weights[row, 1]
                for entry in range(2, labels.shape[1]):
                    matched[slot, labels[row, entry]] += weights[row, entry]
    for slot in range(n_rules, len(matched)):
        for label in range(matched.shape[1]):
            matched[slot % n_rules, label] += matched[slot, label]
            matched[slot, label] = 0


@kernel
def find_best_positions(
    bits: Any, rows: Any, counts: Any, directions: Any, rated: Any, rating: Any, results: Any
) -> None:
    """Find where in a list each candidate of `bits` gains most.

    A candidate starts at the end of the list and moves up. It takes the rows that it matches from each rule that it
    passes. `rows` are the labels, the weights and the positions. `results[candidate]` gets the candidate's best gain,
    the position of that gain, and its direction.
    """
    values, classes, starts = rated
    by_likelihood, prior, prior_weight, min_weight, contrary_penalty = rating
    n_rules, n_classes = counts.shape
    matched = np.zeros((n_rules * (_LANES if n_classes == 2 else 1), n_classes))
    is_touched = np.zeros(n_rules, np.bool_)
    taken = np.empty(n_classes)
    left = np.empty(n_classes)
    for candidate in range(len(bits)):
        _count_matched(bits[candidate], rows, matched, is_touched)
        direction = (
            np.sign(matched[:, 0].sum() * prior_weight - prior[0] * matched.sum())
            if contrary_penalty
            else 0.0
        )

        results[candidate, 0] = -np.inf
        results[candidate, 2] = direction
        change_in_others = weight = largest = 0.0
        taken[:] = 0
        for position in range(n_rules - 1, -1, -1):
            if not is_touched[position]:
                continue
            is_touched[position] = False
            present = classes[starts[position] : starts[position + 1]]
            left[0] = 0  # the first class is read even where it is absent
            for label in present:
                taken[label] += matched[position, label]
                weight += matched[position, label]
                largest = max(largest, taken[label])
                left[label] = counts[position, label] - matched[position, label]
                matched[position, label] = 0
            change_in_others += _rule_value(left, present, directions[position], rating) - values[position]
            gain = change_in_others + (
                _rule_value(taken, range(n_classes), direction, rating) if by_likelihood else largest
            )
            if weight >= min_weight and gain > results[candidate, 0] + 1e-9:
                results[candidate, 0] = gain
                results[candidate, 1] = position
