"""Finds the rows that rules cover, as one bit a row. Every kind of model matches in this way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.conditions import Condition, without_redundant
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import Compare, Expression, OneOf
from rulewright.data import Integers, Mask, Table
from rulewright.runtime.jit import kernel

#: Sets of rows along the last axis: row r is bit r % 64 of word r // 64.
Bits = NDArray[np.uint64]

_MAX_CHUNK_ROWS = 16_384
_MAX_CHUNK_BITS = 1 << 29
# Below this, loading numba would take longer than it saves.
_ROWS_FOR_KERNEL = 500_000


@attrs.frozen(eq=False, slots=False)
class Bodies:
    """The bodies of many rules, in which each different condition is tested only once.

    Attributes
    ----------
    conditions : tuple of Condition
        The different conditions.
    members : ndarray of shape (rules, longest body)
        Each rule's conditions as indices into `conditions`, padded with -1.
    """

    conditions: tuple[Condition, ...]
    members: Integers

    @classmethod
    def of(cls, bodies: Sequence[Sequence[Condition]]) -> Bodies:
        """Collect these bodies."""
        indices: dict[Condition, int] = {}
        members = np.full((len(bodies), max([1, *map(len, bodies)])), -1)
        for rule, body in enumerate(bodies):
            members[rule, : len(body)] = [indices.setdefault(condition, len(indices)) for condition in body]
        return cls(tuple(indices), members)

    def __len__(self) -> int:
        return len(self.members)

    def body(self, rule: int) -> tuple[Condition, ...]:
        """Give the conditions of one rule, with those merged that can be."""
        indices = self.members[rule].tolist()
        return without_redundant(self.conditions[index] for index in indices if index >= 0)

    @cached_property
    def attribute_names(self) -> list[str]:
        """The tested columns, in the order of their first use."""
        return list(dict.fromkeys(name for condition in self.conditions for name in tested_names(condition)))

    def passes(self, table: Table, max_rows: int = _MAX_CHUNK_ROWS) -> Iterator[tuple[slice, Bits]]:
        """Yield chunks of rows, each with the rows that pass each condition, as `bits[condition, word]`.

        One more line of bits, which the padding -1 finds, passes every row.
        """
        rows_that_fit = _MAX_CHUNK_BITS // (max(len(self), len(self.conditions)) + 1)
        chunk_size = max(64, min(_MAX_CHUNK_ROWS, max_rows, rows_that_fit))
        for rows, chunk in _column_major_chunks(table, self.attribute_names, chunk_size):
            bits = np.zeros((len(self.conditions) + 1, (len(chunk) + 63) // 64), dtype="<u8")
            octets = bits.view(np.uint8)[:, : (len(chunk) + 7) // 8]
            for indices, evaluate in self._evaluators:
                passed = evaluate(chunk)
                octets[indices] = passed if len(chunk) == 1 else np.packbits(passed, -1, "little")
            octets[-1] = 255
            yield rows, bits

    def covered(self, passes: Bits) -> Bits:
        """Give the rows that each rule covers, as `bits[rule, word]`, from one chunk of `passes`."""
        covered: Bits = passes.take(self._members_by_position[0], axis=0)
        for conditions in self._members_by_position[1:]:
            covered &= passes.take(conditions, axis=0)
        return covered

    def masks(self, table: Table) -> Iterator[tuple[slice, Mask]]:
        """Yield chunks of rows, each with `covers[rule, row]`."""
        for rows, passes in self.passes(table, _MAX_CHUNK_BITS // 8 // (len(self) + 1)):
            yield rows, unpacked(self.covered(passes), rows.stop - rows.start)

    def mask(self, table: Table) -> Mask:
        """Give `covers[rule, row]` for a whole table, which must be small enough for that."""
        return np.hstack([np.empty((len(self), 0), bool), *(covers for _, covers in self.masks(table))])

    def first_match(self, table: Table) -> Integers:
        """Give the index of the first rule that covers each row, or -1."""
        matches = np.empty(len(table), dtype=np.int64)
        rule_numbers = np.arange(1, len(self) + 1)
        for rows, passes in self.passes(table):
            decided = self.covered(passes)
            decided[1:] &= ~np.bitwise_or.accumulate(decided[:-1], axis=0)
            # Each row's rule number is put together one binary digit at a time, which takes few passes.
            numbers = np.zeros(rows.stop - rows.start, dtype=np.min_scalar_type(len(self)))
            for digit in reversed(range(len(self).bit_length())):
                with_digit = decided[rule_numbers >> digit & 1 == 1]
                numbers += numbers
                numbers += unpacked(np.bitwise_or.reduce(with_digit, axis=0), len(numbers))
            np.subtract(numbers, 1, out=matches[rows], dtype=np.int64)
        return matches

    @cached_property
    def _members_by_position(self) -> Integers:
        """`members`, transposed. A look-up at -1 is slow, so the last line of `passes` is named by its index."""
        return np.ascontiguousarray(self.members.T % (len(self.conditions) + 1))

    @cached_property
    def _evaluators(self) -> list[tuple[Integers, Callable[[Table], Mask]]]:
        """Groups of conditions that differ only in their value, each with a function that tests them all."""
        groups: dict[object, dict[int, Any]] = {}
        for index, condition in enumerate(self.conditions):
            expression = condition.expression()
            groups.setdefault(_group_key(expression) or index, {})[index] = expression
        return [(np.array(list(group)), _evaluator(list(group.values()))) for group in groups.values()]

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)


def first_match(bodies: Sequence[Sequence[Condition]], table: Table) -> Integers:
    """Give the index of the first body that covers each row, or -1."""
    return Bodies.of(bodies).first_match(table)


def unpacked(bits: Bits, n_rows: int) -> Mask:
    """Turn one set of rows, or several along the last axis, into a boolean a row."""
    return np.unpackbits(bits.view(np.uint8), -1, n_rows, "little").view(np.bool_)


def _column_major_chunks(table: Table, names: Sequence[str], size: int) -> Iterator[tuple[slice, Table]]:
    """Yield chunks of rows in which each named column is contiguous. A chunk is valid until the next."""
    chunks = (slice(start, min(start + size, len(table))) for start in range(0, len(table), size))
    if table.values.strides[0] == table.values.itemsize or len(table) < 64:
        yield from ((rows, table.take(rows)) for rows in chunks)
        return
    positions = np.array([table.positions[name] for name in names], dtype=np.int64)
    attributes = tuple(map(table.attribute, names))
    columns = np.empty((len(names), min(size, len(table)) + 8))  # a power of two would crowd the cache
    for rows in chunks:
        values = table.values[rows]
        if len(table) >= _ROWS_FOR_KERNEL:
            _transpose(values, positions, columns)
        else:
            columns[:, : len(values)] = values[:, positions].T
        yield rows, Table(attributes, columns[:, : len(values)].T)


@kernel
def _transpose(values: Any, positions: Any, columns: Any) -> None:
    """Copy `values[row, positions[i]]` to `columns[i, row]`, in blocks that stay in the cache."""
    for start in range(0, len(values), 64):
        block = values[start : start + 64]
        for index in range(len(positions)):
            column = columns[index, start:]
            position = np.uint64(positions[index])
            for row in range(len(block)):
                column[row] = block[row, position]


def _group_key(expression: Expression) -> object:
    """Give what a test has in common with those that differ only in their value, or None."""
    match expression:
        case Compare(quantity, operator):
            return quantity, operator
        case OneOf(name, [_], negated):
            return name, negated
    return None


def _evaluator(group: list[Any]) -> Callable[[Table], Mask]:
    match group:
        case [Compare(quantity, operator), _, *_]:
            thresholds: Any = np.array([[test.value] for test in group])  # NumPy spreads each over the rows
            return Compare(quantity, operator, thresholds).evaluate
        case [OneOf(name, _, negated), _, *_]:
            return partial(_equal_each, OneOf(name, tuple(test.values[0] for test in group), negated))
    only: Expression = group[0]
    return only.evaluate


def _equal_each(test: OneOf, table: Table) -> Mask:
    cells = table.column(test.name)
    equal: Mask = cells == test.as_cells(table)[:, None]
    return ~equal & ~np.isnan(cells) if test.negated else equal
