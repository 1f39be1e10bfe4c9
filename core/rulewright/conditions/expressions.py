"""What a condition means, as a small tree. Matching evaluates it, and exports translate it.

A missing value makes a quantity missing, and passes no test but `IsMissing`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Protocol

import attrs
import numpy as np

from rulewright.data import Floats, Mask, Table, Value

Operator = Literal["<=", ">", "<", ">="]
COMPARISONS = {"<=": np.less_equal, ">": np.greater, "<": np.less, ">=": np.greater_equal}
OPERATORS = tuple(COMPARISONS)
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply}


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
    """In double precision."""

    left: Quantity
    operator: Literal["+", "-", "*"]
    right: Quantity

    def evaluate(self, table: Table) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(
                _ARITHMETIC[self.operator](self.left.evaluate(table), self.right.evaluate(table))
            )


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


class _SelfEvaluating(Protocol):
    def covers(self, table: Table) -> Mask: ...

    def to_sql(self) -> str: ...


@attrs.frozen
class Opaque:
    """A condition that gives no tree, but has `covers` and `to_sql` of its own."""

    condition: _SelfEvaluating

    def evaluate(self, table: Table) -> Mask:
        return np.asarray(self.condition.covers(table), dtype=bool)


Expression = Compare | OneOf | IsMissing | Either | Opaque


def named_values(expression: Expression) -> Iterator[tuple[str, Value]]:
    """Each column and value that the expression names."""
    if isinstance(expression, OneOf):
        yield from ((expression.name, value) for value in expression.values)
    elif isinstance(expression, Either):
        yield from named_values(expression.first)
        yield from named_values(expression.second)
