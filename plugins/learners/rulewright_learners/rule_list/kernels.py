"""Kernels of the local search. A rule's coverage is a bitset; `worth[class, row]` is what predicting it earns."""

from typing import Any

import numpy as np

from rulewright.jit import kernel, trailing_zeros

_ONE = np.uint64(1)


@kernel
def assign_rows(
    bits: Any, start: int, stop: int, members: Any, labels: Any, worth: Any, first: Any, earned: Any, backup: Any
) -> Any:  # fmt: skip
    """Finds each row's deciding position, what it earns there, and what it would earn without that rule.

    It does the rows of the words start..stop-1. `members` indexes `bits`, and ends with the default rule.
    Returns what deleting each position would lose, then what each class would earn as the default.
    """
    losses, as_default = np.zeros(len(members)), np.zeros(len(worth))
    for word in range(start, stop):
        once = twice = np.uint64(0)
        for position in range(len(members)):
            own = bits[members[position], word]
            fresh, second = own & ~once, own & once & ~twice
            once |= fresh
            twice |= second
            while fresh:
                row = np.uint64(word * 64) + trailing_zeros(fresh)
                fresh &= fresh - _ONE
                first[row] = position
                earned[row] = backup[row] = worth[labels[position], row]
                for label in range(len(worth) if position == len(members) - 1 else 0):
                    as_default[label] += worth[label, row]
            while second:
                row = np.uint64(word * 64) + trailing_zeros(second)
                second &= second - _ONE
                backup[row] = worth[labels[position], row]
                losses[first[row]] += earned[row] - backup[row]
    return np.concatenate((losses, as_default))


@kernel
def best_moves(
    bits: Any, labels: Any, costs: Any, rules: Any, worth: Any, first: Any, earned: Any, backup: Any,
    deletion_gains: Any, may_insert: bool,
) -> Any:  # fmt: skip
    """For each of `rules`: its best gain, and the move that gives it, as 2 * position, plus 1 to replace."""
    size = len(deletion_gains)
    gains, moves = np.full(len(rules), -np.inf), np.zeros(len(rules), np.int64)
    sums = np.empty((size, 2))
    for index in range(len(rules)):
        own, values = bits[rules[index]], worth[labels[rules[index]]]
        sums[:] = 0
        for word in range(len(own)):
            covered = own[word]
            while covered:
                row = np.uint64(word * 64) + trailing_zeros(covered)
                covered &= covered - _ONE
                sums[first[row], 0] += values[row] - earned[row]
                sums[first[row], 1] += earned[row] - backup[row]
        gain = -costs[rules[index]]
        for position in range(size - 1, -1, -1):
            gain += sums[position, 0]
            if may_insert and gain > gains[index]:
                gains[index], moves[index] = gain, 2 * position
            replacing = gain + sums[position, 1] + deletion_gains[position]
            if replacing > gains[index]:
                gains[index], moves[index] = replacing, 2 * position + 1
    return gains, moves


@kernel
def rows_at_stake(
    covered: Any, position: int, replacing: bool, values: Any, first: Any, earned: Any, backup: Any
) -> Any:
    """The covered rows that a rule at this position would gain, those that it would lose, and by how much."""
    gained, lost = np.empty(len(first), np.uint32), np.empty(len(first), np.uint32)
    stakes = np.zeros(len(first))
    n_gained = n_lost = 0
    for word in range(len(covered)):
        left = covered[word]
        while left:
            row = np.uint64(word * 64) + trailing_zeros(left)
            left &= left - _ONE
            change = values[row] - (backup[row] if replacing and first[row] == position else earned[row])
            stakes[row] = abs(change)
            gained[n_gained] = lost[n_lost] = row
            n_gained += (first[row] >= position) & (change > 0)
            n_lost += (first[row] >= position) & (change < 0)
    return gained[:n_gained], lost[:n_lost], stakes
