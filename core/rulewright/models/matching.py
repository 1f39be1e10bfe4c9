"""Finds the first rule that covers each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulewright.conditions import Condition, Equals, Threshold
from rulewright.data import Integers, Table
from rulewright.jit import kernel

_BLOCK = 512
_CHUNK = 65_536


def first_match(bodies: Sequence[Sequence[Condition]], table: Table) -> Integers:
    """For each row, the index of the first rule body that covers it, or -1."""
    numbers: dict[Condition, int] = {}
    members = np.array([numbers.setdefault(c, len(numbers)) for body in bodies for c in body], dtype=np.int64)
    starts = np.cumsum([0, *map(len, bodies)])

    # A range on one column is tested in the kernel; any other condition comes to it as a column of 0 and 1.
    computed: list[Condition] = []
    slots: dict[int, int] = {}
    tests = np.empty((len(numbers), 3))
    for number, condition in enumerate(numbers):
        if type(condition) is Threshold:
            source, limits = table.positions[condition.attribute], condition.closed_range()
        elif type(condition) is Equals and not condition.negated:
            code = table.attribute(condition.attribute).codes.get(condition.value, -1)
            source, limits = table.positions[condition.attribute], (code, code)
        else:
            computed.append(condition)
            source, limits = -len(computed), (1, 1)
        tests[number] = slots.setdefault(source, len(slots)), *limits
    sources = np.array(list(slots), dtype=np.int64)

    matches = np.empty(len(table), dtype=np.int64)
    for start in range(0, len(table), _CHUNK):
        chunk = table.take(slice(start, start + _CHUNK))
        flags = np.array([c.covers(chunk) for c in computed], dtype=bool).reshape(len(computed), len(chunk))
        _match(chunk.values, flags, sources, tests, members, starts, matches[start : start + _CHUNK])
    return matches


@kernel
def _match(
    values: Any, flags: Any, sources: Any, tests: Any, members: Any, starts: Any, matches: Any
) -> None:
    """Works on a block of rows at a time, a byte a row, which vectorizes and needs no branch on the data."""
    columns = np.zeros((len(sources), _BLOCK))
    passes = np.empty((len(tests), _BLOCK), np.uint8)
    undecided, rules_missed = np.empty(_BLOCK, np.uint8), np.empty(_BLOCK, np.uint32)
    pass_words, undecided_words = passes.view(np.uint64), undecided.view(np.uint64)
    fired_words = np.empty(_BLOCK // 8, np.uint64)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for slot, source in enumerate(sources):
            if source >= 0:
                for i in range(len(block)):
                    columns[slot, i] = block[i, np.uint64(source)]
            else:
                for i in range(len(block)):
                    columns[slot, i] = flags[-source - 1, start + i]
        for i in range(_BLOCK):
            undecided[i], rules_missed[i] = i < len(block), 0
        tested = 0  # conditions are numbered in the order of their first use
        for rule in range(len(starts) - 1):
            for word in range(_BLOCK // 8):
                fired_words[word] = undecided_words[word]
            for member in range(starts[rule], starts[rule + 1]):
                condition = members[member]
                if condition == tested:
                    _test(columns[int(tests[tested, 0])], tests[tested, 1], tests[tested, 2], passes[tested])
                    tested += 1
                for word in range(_BLOCK // 8):
                    fired_words[word] &= pass_words[condition, word]
            left = np.uint64(0)
            for word in range(_BLOCK // 8):
                undecided_words[word] ^= fired_words[word]
                left |= undecided_words[word]
            if not left:
                break
            for i in range(_BLOCK):
                rules_missed[i] += undecided[i]
        for i in range(len(block)):
            matches[start + i] = -1 if undecided[i] else np.int64(rules_missed[i])


@kernel
def _test(values: Any, low: float, high: float, passes: Any) -> None:
    if low == -np.inf:
        for i in range(len(values)):
            passes[i] = values[i] <= high
    elif high == np.inf:
        for i in range(len(values)):
            passes[i] = values[i] >= low
    else:
        for i in range(len(values)):
            passes[i] = (values[i] >= low) & (values[i] <= high)
