"""Finds the first rule that covers each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulewright.conditions import Condition, Equals, Threshold
from rulewright.data import Integers, Table
from rulewright.jit import kernel

_BLOCK = 256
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

    matches = np.full(len(table), -1, dtype=np.int64)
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
    undecided = np.empty(_BLOCK, np.uint8)
    pass_words, undecided_words = passes.view(np.uint64), undecided.view(np.uint64)
    fired_words = np.empty(_BLOCK // 8, np.uint64)
    fired = fired_words.view(np.uint8)
    for start in range(0, len(values), _BLOCK):
        left = size = min(_BLOCK, len(values) - start)
        for i in range(size):
            for slot in range(len(sources)):
                source = sources[slot]
                columns[slot, i] = values[start + i, source] if source >= 0 else flags[-source - 1, start + i]
        for i in range(_BLOCK):
            undecided[i] = i < size
        tested = 0  # conditions are numbered in the order of their first use
        for rule in range(len(starts) - 1):
            for word in range(_BLOCK // 8):
                fired_words[word] = undecided_words[word]
            for member in range(starts[rule], starts[rule + 1]):
                condition = members[member]
                if condition == tested:
                    slot, low, high = int(tests[tested, 0]), tests[tested, 1], tests[tested, 2]
                    for i in range(_BLOCK):
                        passes[tested, i] = (columns[slot, i] >= low) & (columns[slot, i] <= high)
                    tested += 1
                for word in range(_BLOCK // 8):
                    fired_words[word] &= pass_words[condition, word]
            for word in range(_BLOCK // 8):
                if fired_words[word]:
                    undecided_words[word] ^= fired_words[word]
                    for i in range(8 * word, min(8 * word + 8, size)):
                        matches[start + i] += (rule + 1) * fired[i]
                        left -= fired[i]
            if left == 0:
                break
