"""What a condition means, as a small tree. Matching evaluates it, and exports translate it.

A missing value makes a quantity missing, and passes no test but `IsMissing`. No node stands for NOT: it is
moved down to the tests, where a missing value fails as before. That is what SQL's NOT does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Protocol

import attrs
import numpy as np

from rulewright.data import Floats, Mask, Table, Value

Operator = Literal["<=", ">", "<", ">="]
COMPARISONS = {"<=": np.less_equal, ">": np.greater, "<": np.less, ">=": np.greater_equal}
OPERATORS = tuple(COMPARISONS)
Relation = Literal["<=", ">", "<", ">=", "=", "!="]
OPPOSITE: dict[str, Any] = {"<=": ">", ">": "<=", "<": ">=", ">=": "<", "=": "!=", "!=": "="}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


@attrs.frozen
class Cell:
    """The row's value in a numeric column. A date is seconds since 1970."""

    name: str
    is_date: bool = False

    def evaluate(self, table: Table) -> Floats:
        return table.column(self.name)


@attrs.frozen
class Constant:
    value: float

    def evaluate(self, table: Table) -> Floats:
        return np.asarray(self.value)


@attrs.frozen
class Arithmetic:
    """In double precision. Division by zero gives a missing value."""

    left: Quantity
    operator: Literal["+", "-", "*", "/"]
    right: Quantity

    def evaluate(self, table: Table) -> Floats:
        left, right = self.left.evaluate(table), self.right.evaluate(table)
        if self.operator == "/":
            right = np.where(right == 0, np.nan, right)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(_ARITHMETIC[self.operator](left, right))


@attrs.frozen
class Magnitude:
    """The absolute value."""

    of: Quantity

    def evaluate(self, table: Table) -> Floats:
        return np.abs(self.of.evaluate(table))


Quantity = Cell | Constant | Arithmetic | Magnitude


@attrs.frozen
class Compare:
    quantity: Quantity
    operator: Operator
    value: float

    def evaluate(self, table: Table) -> Mask:
        return np.asarray(COMPARISONS[self.operator](self.quantity.evaluate(table), self.value))


@attrs.frozen
class Versus:
    """One quantity against another: two numbers, or two dates. Both are present, also for `!=`."""

    left: Quantity
    operator: Relation
    right: Quantity

    def evaluate(self, table: Table) -> Mask:
        left, right = self.left.evaluate(table), self.right.evaluate(table)
        if self.operator == "!=":
            return np.asarray((left < right) | (left > right))
        return np.asarray(left == right if self.operator == "=" else COMPARISONS[self.operator](left, right))


@attrs.frozen
class SameValue:
    """Two columns of any one type hold the same value; if negated, both are present and they differ."""

    first: str
    second: str
    negated: bool = False

    def evaluate(self, table: Table) -> Mask:
        first, second = sorted(map(table.attribute, (self.first, self.second)), key=lambda a: a.is_nominal)
        cells, others = table.column(first.name), table.column(second.name)
        present = ~np.isnan(cells) & ~np.isnan(others)
        if second.values is not None:
            found = map(first.matcher.find, second.values) if first.is_nominal else second.values
            as_first = [np.nan if own is None or isinstance(own, str) else own for own in found]
            others = np.array([*as_first, np.nan], dtype=np.float64)[
                np.nan_to_num(others, nan=-1).astype(int)
            ]
        return np.asarray(present & ((cells == others) != self.negated))


@attrs.frozen
class OneOf:
    """The cell is one of `values`; if negated, it is present and none of them. The column may be numeric."""

    name: str
    values: tuple[Value, ...]
    negated: bool = False

    def evaluate(self, table: Table) -> Mask:
        cells, wanted = table.column(self.name), self.as_cells(table)
        found: Mask = cells == wanted[0] if len(wanted) == 1 else np.isin(cells, wanted)
        return ~found & ~np.isnan(cells) if self.negated else found

    def as_cells(self, table: Table) -> Floats:
        """The values as this table holds them. NaN stands for one that it does not know."""
        attribute = table.attribute(self.name)
        if attribute.is_nominal:
            return np.array([attribute.codes.get(value, np.nan) for value in self.values], dtype=np.float64)
        return np.array([np.nan if isinstance(v, str) else v for v in self.values], dtype=np.float64)


@attrs.frozen
class IsMissing:
    name: str
    negated: bool = False

    def evaluate(self, table: Table) -> Mask:
        return np.asarray(np.isnan(table.column(self.name)) != self.negated)


@attrs.frozen
class Either:
    first: Expression
    second: Expression

    def evaluate(self, table: Table) -> Mask:
        return self.first.evaluate(table) | self.second.evaluate(table)


@attrs.frozen
class Both:
    first: Expression
    second: Expression

    def evaluate(self, table: Table) -> Mask:
        return self.first.evaluate(table) & self.second.evaluate(table)


class _SelfEvaluating(Protocol):
    def covers(self, table: Table) -> Mask: ...

    def to_sql(self) -> str: ...


@attrs.frozen
class Opaque:
    """A condition that gives no tree, but has `covers` and `to_sql` of its own."""

    condition: _SelfEvaluating

    def evaluate(self, table: Table) -> Mask:
        return np.asarray(self.condition.covers(table), dtype=bool)


Expression = Compare | Versus | SameValue | OneOf | IsMissing | Either | Both | Opaque


def joined(node: type[Either | Both], parts: Sequence[Expression]) -> Expression:
    """As a balanced tree, which stays shallow however many parts there are."""
    half = len(parts) // 2
    return node(joined(node, parts[:half]), joined(node, parts[half:])) if half else parts[0]


def cells_in(quantity: Quantity) -> Iterator[Cell]:
    match quantity:
        case Cell():
            yield quantity
        case Magnitude(of):
            yield from cells_in(of)
        case Arithmetic(left, _, right):
            yield from (*cells_in(left), *cells_in(right))


def tests_in(expression: Expression) -> Iterator[Expression]:
    """The tests that `Either` and `Both` join."""
    if isinstance(expression, Either | Both):
        yield from tests_in(expression.first)
        yield from tests_in(expression.second)
    else:
        yield expression


def named_values(expression: Expression) -> Iterator[tuple[str, Value]]:
    """Each column and value that the expression names."""
    for test in tests_in(expression):
        if isinstance(test, OneOf):
            yield from ((test.name, value) for value in test.values)
