"""Kernels of the local search. A rule's rows are a bitset, and it predicts from the classes that it decides."""

from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.jit import kernel, trailing_zeros

_ONE = np.uint64(1)
IMPOSSIBLE = -1e300
# With more classes, it pays to note which positions a rule takes rows from.
_FEW_CLASSES = 8


class Terms(NamedTuple):
    """How a rule's weighted class counts are rated."""

    #: The log-likelihood of the counts, with `prior` added to them for smoothing. Else the largest count.
    by_likelihood: bool
    prior: Floats
    #: A rule pays the surcharge if it predicts this class, or by likelihood if it is richer in it than the rest.
    plain_class: int
    surcharge: float
    #: What a unit of each class's count adds to a rule's support.
    support: Floats
    min_support: float


class Standing(NamedTuple):
    """A list on its rows. Positions count from the top, and the default's is the last."""

    #: By row: its deciding position times the number of classes plus its class, and what it would earn if
    #: that rule were gone.
    cells: Integers
    backups: Floats
    #: By position and class: the weight decided, and what a unit of it earns.
    counts: Floats
    scores: Floats
    #: By position: what it earns, and what its rows would earn without it.
    values: Floats
    fallbacks: Floats


@kernel
def _value(counts: Any, terms: Any, behind: Any) -> Any:
    """`behind` are the counts of the rows that pass this position by. The default has none."""
    total = total_behind = smoothing = value = 0.0
    for label in range(len(counts)):
        total += counts[label]
        total_behind += behind[label]
        smoothing += terms.prior[label]
        value = max(value, counts[label])
    plain = counts[terms.plain_class] >= value
    if terms.by_likelihood:
        value = 0.0
        for label in range(len(counts)):
            if counts[label] > 0:
                value += counts[label] * np.log((counts[label] + terms.prior[label]) / (total + smoothing))
        plain = counts[terms.plain_class] * total_behind >= behind[terms.plain_class] * total
    return value - terms.surcharge * (plain and total_behind > 0)


@kernel
def assign_rows(bits: Any, members: Any, labels: Any, weights: Any, terms: Any, out: Any) -> None:
    """Fills the standing `out`, whose sums are zero. `members` indexes `bits`, and ends with the default."""
    size, n_classes = out.counts.shape
    counts, scores = out.counts.ravel(), out.scores.ravel()
    for word in range(bits.shape[1]):
        once = twice = np.uint64(0)
        for position in range(size):
            own = bits[members[position], word]
            fresh, second = own & ~once, own & once & ~twice
            once |= fresh
            twice |= second
            while fresh:
                row = np.uint64(word * 64) + trailing_zeros(fresh)
                fresh &= fresh - _ONE
                out.backups[row] = out.cells[row] = position * n_classes + labels[row]
                counts[out.cells[row]] += weights[row]
            while second:
                row = np.uint64(word * 64) + trailing_zeros(second)
                second &= second - _ONE
                out.backups[row] = position * n_classes + labels[row]  # a cell, until scores are known
    behind = np.zeros(n_classes)
    for position in range(size - 1, -1, -1):
        out.values[position] = _value(out.counts[position], terms, behind)
        total, best = 0.0, terms.plain_class
        for label in range(n_classes):
            total += out.counts[position, label] + terms.prior[label]
            behind[label] += out.counts[position, label]
            if out.counts[position, label] > out.counts[position, best]:
                best = label
        for label in range(n_classes):
            share = (out.counts[position, label] + terms.prior[label]) / total
            out.scores[position, label] = np.log(share) if terms.by_likelihood else label == best
    by_cell = np.zeros(len(counts))
    for row in range(len(labels)):
        out.backups[row] = weights[row] * scores[np.uint32(out.backups[row])]
        by_cell[out.cells[row]] += out.backups[row]
    for cell in range(len(counts)):
        out.fallbacks[cell // n_classes] += by_cell[cell]


@kernel
def rate_moves(bits: Any, rules: Any, weights: Any, terms: Any, now: Any, refunds: Any, out: Any) -> None:
    """For each of `rules`, `out` gets its best gain before its own cost, and the move that gives it.

    A move is 2 * position, plus 1 to replace the rule there; `refunds[move]` is added to its gain. The gain of
    an insertion is exact. That of a replacement takes the rules behind it to predict as they do now.
    """
    size, n_classes = now.counts.shape
    cells, backups, sparse = now.cells, now.backups, n_classes > _FEW_CLASSES
    sums, touched = np.zeros((size * n_classes, 2)), np.zeros(size)
    taken, left, behind = np.zeros(n_classes), np.zeros(n_classes), np.zeros(n_classes)
    for index in range(len(rules)):
        rule = rules[index]
        for word in range(bits.shape[1]):
            covered = bits[rule, word]
            while covered:
                row = np.uint64(word * 64) + trailing_zeros(covered)
                covered &= covered - _ONE
                sums[cells[row], 0] += weights[row]
                sums[cells[row], 1] += backups[row]
                if sparse:
                    touched[cells[row] // np.uint32(n_classes)] = 1
        for label in range(n_classes):
            taken[label] = behind[label] = 0
        change = support = 0.0
        value = out[index, 0] = IMPOSSIBLE
        for position in range(size - 1, -1, -1):
            replacing = change + now.fallbacks[position] - now.values[position] + refunds[2 * position + 1]
            if touched[position] or not sparse:
                before, touched[position] = support, 0
                for label in range(n_classes):
                    cell = position * n_classes + label
                    taken[label] += sums[cell, 0]
                    left[label] = now.counts[position, label] - sums[cell, 0]
                    support += sums[cell, 0] * terms.support[label]
                    replacing -= sums[cell, 1]
                    sums[cell, 0] = sums[cell, 1] = 0
                if support > before:
                    change += _value(left, terms, behind) - now.values[position]
                for label in range(n_classes):
                    behind[label] += left[label]
                if support > 0 and support >= terms.min_support:
                    value = _value(taken, terms, behind)
            if value + change + refunds[2 * position] > out[index, 0]:
                out[index, 0], out[index, 1] = value + change + refunds[2 * position], 2 * position
            if value + replacing > out[index, 0]:
                out[index, 0], out[index, 1] = value + replacing, 2 * position + 1
