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
from rulewright.conditions.expressions import COMPARISONS, Compare, Expression, OneOf, Quantity
from rulewright.data import Floats, Integers, Mask, Table
from rulewright.runtime.jit import kernel

Bits = NDArray[np.uint64]

_MAX_CHUNK_ROWS = 16_384
_MAX_CHUNK_BITS = 1 << 29
# Below this, loading numba would take longer than it saves.
_ROWS_FOR_KERNEL = 500_000


@attrs.frozen(eq=False, slots=False)
class Bodies:
    """The conditions of many rules. `members[rule]` indexes `conditions`, and is filled up with -1."""

    conditions: tuple[Condition, ...]
    members: Integers

    @classmethod
    def of(cls, bodies: Sequence[Sequence[Condition]]) -> Bodies:
        numbers: dict[Condition, int] = {}
        members = np.full((len(bodies), max([1, *map(len, bodies)])), -1)
        for own, body in zip(members, bodies, strict=True):
            own[: len(body)] = [numbers.setdefault(condition, len(numbers)) for condition in body]
        return cls(tuple(numbers), members)

    def __len__(self) -> int:
        return len(self.members)

    def body(self, rule: int) -> tuple[Condition, ...]:
        return without_redundant(
            self.conditions[index] for index in self.members[rule].tolist() if index >= 0
        )

    @cached_property
    def attribute_names(self) -> list[str]:
        return list(dict.fromkeys(name for condition in self.conditions for name in tested_names(condition)))

    def passes(self, table: Table, max_rows: int = _MAX_CHUNK_ROWS) -> Iterator[tuple[slice, Bits]]:
        """Runs of rows, each with `bits[condition, word]`. A last line, which -1 finds, passes every row."""
        fitting = _MAX_CHUNK_BITS // (max(len(self), len(self.conditions)) + 1)
        step = max(64, min(_MAX_CHUNK_ROWS, max_rows, fitting))
        for rows, chunk in _by_column(table, self.attribute_names, step):
            bits = np.zeros((len(self.conditions) + 1, (len(chunk) + 63) // 64), dtype="<u8")
            octets = bits.view(np.uint8)[:, : (len(chunk) + 7) // 8]
            for numbers, evaluate in self._batches:
                passed = evaluate(chunk)
                octets[numbers] = (
                    passed if len(chunk) == 1 else np.packbits(passed, axis=-1, bitorder="little")
                )
            octets[-1] = 255
            yield rows, bits

    def covered(self, passes: Bits) -> Bits:
        """`bits[rule, word]`, from one run of `passes`."""
        covered: Bits = passes.take(self._by_place[0], axis=0)
        for conditions in self._by_place[1:]:
            covered &= passes.take(conditions, axis=0)
        return covered

    def masks(self, table: Table) -> Iterator[tuple[slice, Mask]]:
        """Runs of rows, each with `covers[rule, row]`."""
        for rows, passes in self.passes(table, _MAX_CHUNK_BITS // 8 // (len(self) + 1)):
            yield rows, unpacked(self.covered(passes), rows.stop - rows.start)

    def first_match(self, table: Table) -> Integers:
        """For each row, the index of the first rule that covers it, or -1."""
        matches = np.empty(len(table), dtype=np.int64)
        numbers = np.arange(1, len(self) + 1)
        for rows, passes in self.passes(table):
            first = self.covered(passes)
            first[1:] &= ~np.bitwise_or.accumulate(first[:-1], axis=0)
            # The rule's number is put together digit by binary digit.
            found = np.zeros(rows.stop - rows.start, dtype=np.min_scalar_type(len(self)))
            for digit in reversed(range(len(self).bit_length())):
                found += found
                found += unpacked(np.bitwise_or.reduce(first[numbers >> digit & 1 == 1], axis=0), len(found))
            np.subtract(found, 1, out=matches[rows], dtype=np.int64)
        return matches

    @cached_property
    def _by_place(self) -> Integers:
        """`members`, turned. A look-up at -1 is slow, so the last line of `passes` is named by its number."""
        return np.ascontiguousarray(self.members.T % (len(self.conditions) + 1))

    @cached_property
    def _batches(self) -> list[tuple[Integers, Callable[[Table], Mask]]]:
        """Conditions that differ only in their value are evaluated together."""
        families: dict[object, dict[int, Any]] = {}
        for number, condition in enumerate(self.conditions):
            expression = condition.expression()
            families.setdefault(_family(expression) or number, {})[number] = expression
        return [(np.array(list(own)), _evaluator(list(own.values()))) for own in families.values()]

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)


def first_match(bodies: Sequence[Sequence[Condition]], table: Table) -> Integers:
    return Bodies.of(bodies).first_match(table)


def unpacked(bits: Bits, n_rows: int) -> Mask:
    """Of one set of rows, or of several along the last axis."""
    return np.unpackbits(bits.view(np.uint8), -1, n_rows, "little").view(np.bool_)


def _by_column(table: Table, names: Sequence[str], step: int) -> Iterator[tuple[slice, Table]]:
    """Runs of rows, with each of these columns in one piece of memory. A run lasts until the next."""
    runs = (slice(start, min(start + step, len(table))) for start in range(0, len(table), step))
    if table.values.strides[0] == table.values.itemsize or len(table) < 64:
        yield from ((rows, table.take(rows)) for rows in runs)
        return
    positions = np.array([table.positions[name] for name in names], dtype=np.int64)
    attributes = tuple(table.attributes[position] for position in positions)
    columns = np.empty((len(names), min(step, len(table)) + 8))  # a power of two would crowd the cache
    for rows in runs:
        values = table.values[rows]
        if len(table) >= _ROWS_FOR_KERNEL:
            _turn(values, positions, columns)
        else:
            columns[:, : len(values)] = values[:, positions].T
        yield rows, Table(attributes, columns[:, : len(values)].T)


@kernel
def _turn(values: Any, positions: Any, columns: Any) -> None:
    for start in range(0, len(values), 64):
        block = values[start : start + 64]
        for place in range(len(positions)):
            column, position = columns[place, start:], np.uint64(positions[place])
            for row in range(len(block)):
                column[row] = block[row, position]


def _family(expression: Expression) -> object:
    match expression:
        case Compare(quantity, operator):
            return quantity, operator
        case OneOf(name, [_], negated):
            return name, negated
    return None


def _evaluator(family: list[Any]) -> Callable[[Table], Mask]:
    match family:
        case [Compare(quantity, operator), _, *_]:
            values = np.array([[expression.value] for expression in family])
            return partial(_compare_each, quantity, COMPARISONS[operator], values)
        case [OneOf(name, _, negated), _, *_]:
            return partial(_equal_each, OneOf(name, tuple(own.values[0] for own in family), negated))
    only: Expression = family[0]
    return only.evaluate


def _compare_each(quantity: Quantity, compare: np.ufunc, values: Floats, table: Table) -> Mask:
    return np.asarray(compare(quantity.evaluate(table), values))


def _equal_each(test: OneOf, table: Table) -> Mask:
    cells = table.column(test.name)
    equal: Mask = cells == test.as_cells(table)[:, None]
    return ~equal & ~np.isnan(cells) if test.negated else equal
