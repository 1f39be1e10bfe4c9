"""Kernels of the list's search. A rule's rows are a bitset, and it predicts from the classes that it decides."""

from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.runtime.jit import kernel, trailing_zeros

_ONE = np.uint64(1)
# Neighbouring rows are summed in different lanes, so that an addition need not wait for the one before.
_LANES = 4


class Rating(NamedTuple):
    """How the weights of the classes in one rule are rated."""

    #: By their log-likelihood, with the rows of `prior` added. Else by the largest of them.
    by_likelihood: bool
    prior: Floats
    #: What a rule pays if the first class is common in it and rare among all rows that it matches, or the reverse.
    contrary: float
    least_weight: float


class Rated(NamedTuple):
    """Each rule's value and likeliest class. Rule r has rows of the classes `present[starts[r] : starts[r + 1]]`."""

    values: Floats
    labels: Integers
    present: Integers
    starts: Integers


@kernel
def assign_rows(bits: Any, labels: Any, weights: Any, positions: Any, counts: Any) -> None:
    """Each row's first matching rule, and each rule's weight by class. A row has a weight for each of its labels."""
    for word in range(bits.shape[1]):
        taken = np.uint64(0)
        for position in range(len(bits)):
            fresh = bits[position, word] & ~taken
            taken |= fresh
            while fresh:
                row = np.uint64(word * 64) + trailing_zeros(fresh)
                fresh &= fresh - _ONE
                positions[row] = position
                for entry in range(labels.shape[1]):
                    counts[position, labels[row, entry]] += weights[row, entry]


@kernel
def worth(counts: Any, present: Any, side: float, rating: Any, smoothing: float) -> float:
    """Of the `counts`, only those of the classes `present` may be above 0. `smoothing` is the sum of the prior.

    `side` is 1 if the rule, read alone, has more of the first class than all rows have, -1 if less, or 0.
    """
    by_likelihood, prior, contrary, _ = rating
    total = largest = 0.0
    for label in present:
        total, largest = total + counts[label], max(largest, counts[label])
    if not by_likelihood:
        return largest
    value = -contrary * (side * (counts[0] * smoothing - prior[0] * total) < 0)
    for label in present:
        if counts[label] > 1e-12:
            value += counts[label] * np.log((counts[label] + prior[label]) / (total + smoothing))
    return float(value)


@kernel
def rate_rules(counts: Any, sides: Any, rating: Any, smoothing: float, out: Any) -> None:
    """Fills a `Rated`."""
    (values, labels, present, starts), prior = out, rating[1]
    end = starts[0] = 0
    for position in range(len(counts)):
        own, best = counts[position], -1.0
        for label in range(len(prior)):
            if own[label] + prior[label] > best:
                labels[position], best = label, own[label] + prior[label]
            if own[label] > 0:
                present[end], end = label, end + 1
        starts[position + 1] = end
        values[position] = worth(own, present[starts[position] : end], sides[position], rating, smoothing)


@kernel
def best_places(bits: Any, rows: Any, now: Any, rating: Any, smoothing: float, out: Any) -> None:
    """For each new rule: what it gains at its best position, that position, and its side."""
    (labels, weights, positions), (counts, sides, (values, _, present, starts), every) = rows, now
    by_likelihood, prior, contrary, least = rating
    lanes, width = _LANES if len(prior) == 2 else 1, labels.shape[1]
    by_lane, touched = np.zeros((lanes * len(counts), len(prior))), np.zeros(len(counts), np.bool_)
    own, left, taken = np.empty(len(prior)), np.empty(len(prior)), by_lane[: len(counts)]
    for rule in range(len(bits)):
        first = whole = 0.0
        for word in range(bits.shape[1]):
            covered = bits[rule, word]
            while covered:
                row = np.uint64(word * 64) + trailing_zeros(covered)
                covered &= covered - _ONE
                position = positions[row]
                touched[position] = True
                slot = position + (row & np.uint64(lanes - 1)) * np.uint64(len(counts))
                by_lane[slot, labels[row, 0]] += weights[row, 0]
                if width > 1:  # a loop would take twice as long for the usual one or two
                    by_lane[slot, labels[row, 1]] += weights[row, 1]
                    for entry in range(2, width):
                        by_lane[slot, labels[row, entry]] += weights[row, entry]
        for slot in range(len(counts), len(by_lane)):
            for label in range(len(prior)):
                taken[slot % len(counts), label] += by_lane[slot, label]
                by_lane[slot, label] = 0
        for position in range(len(counts) if contrary else 0):
            first, whole = first + taken[position, 0], whole + taken[position, 0] + taken[position, 1]
        side = np.sign(first * smoothing - prior[0] * whole)
        change = weight = largest = 0.0
        out[rule, 0], out[rule, 1], out[rule, 2] = -np.inf, 0, side
        own[:] = 0
        for position in range(len(counts) - 1, -1, -1):
            if touched[position]:
                touched[position] = False
                classes = present[starts[position] : starts[position + 1]]
                left[0] = 0  # `worth` reads the first class even where it is absent
                for label in classes:
                    own[label] += taken[position, label]
                    weight, largest = weight + taken[position, label], max(largest, own[label])
                    left[label], taken[position, label] = counts[position, label] - taken[position, label], 0
                change += worth(left, classes, sides[position], rating, smoothing) - values[position]
                gain = change + (worth(own, every, side, rating, smoothing) if by_likelihood else largest)
                if weight >= least and gain > out[rule, 0] + 1e-9:
                    out[rule, 0], out[rule, 1] = gain, position
