"""Conditions: the tests that make up a rule. A missing value satisfies none of them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import ClassVar, Literal, Self, cast

import attrs
import numpy as np

from rulewright.data import Attribute, Mask, Table, Value
from rulewright.literals import Token, date_text, number_text, sql_name, sql_value, value_text

Operator = Literal["<=", ">", "<", ">="]
OPERATORS = ("<=", ">", "<", ">=")


class Condition(ABC):
    """A test on a row. A subclass is a frozen attrs class whose fields JSON can hold.

    A refiner lists its own subclasses in `condition_types`, which lets models that use them load.
    """

    __slots__ = ()

    #: The name of the subclass in model files.
    kind: ClassVar[str]

    @abstractmethod
    def attributes(self) -> tuple[Attribute, ...]:
        """The attributes tested. Only their names and types count: a nominal one has `values=()`."""

    @abstractmethod
    def covers(self, table: Table) -> Mask: ...

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def to_sql(self) -> str: ...

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """The condition that prints as these tokens, or None if it is not of this type."""
        return None


@attrs.frozen(cache_hash=True)
class Equals(Condition):
    """`colour = red`, or `colour != red` if negated."""

    kind: ClassVar[str] = "equals"

    attribute: str
    value: Value
    negated: bool = False

    def attributes(self) -> tuple[Attribute, ...]:
        return (Attribute(self.attribute, ()),)

    def covers(self, table: Table) -> Mask:
        cells = table.column(self.attribute)
        equal: Mask = cells == table.attribute(self.attribute).codes.get(self.value, -1)
        return ~equal & ~np.isnan(cells) if self.negated else equal

    def __str__(self) -> str:
        return f"{value_text(self.attribute)} {'!=' if self.negated else '='} {value_text(self.value)}"

    def to_sql(self) -> str:
        return f"{sql_name(self.attribute)} {'<>' if self.negated else '='} {sql_value(self.value)}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) != 3 or not tokens[1].is_symbol("=", "==", "!=", "<>"):
            return None
        if tokens[2].date() is not None:
            raise ValueError(
                "a date is tested by a range, as in `2024-01-31 <= day < 2024-02-01`; quote it if it is a category"
            )
        value, number = tokens[2].value(), tokens[2].number()
        if number is not None and isinstance(value, str) and "." in value:
            value = number  # 0.50 is 0.5, whereas 01 is a code
        return cls(tokens[0].text, value, negated=tokens[1].is_symbol("!=", "<>"))


class Bound(Condition):
    """A quantity compared with a number. Two bounds on one quantity print as `2 < x <= 5`."""

    __slots__ = ()

    operator: Operator
    value: float

    @abstractmethod
    def quantity_text(self) -> str: ...

    def value_text(self) -> str:
        return number_text(self.value)

    @property
    def is_lower(self) -> bool:
        return self.operator in (">", ">=")

    def closed_range(self) -> tuple[float, float]:
        """The least and the greatest number that pass."""
        edge = self.value
        if self.operator in ("<", ">"):
            edge = math.nextafter(edge, math.inf if self.is_lower else -math.inf)
        return (edge, math.inf) if self.is_lower else (-math.inf, edge)

    def __str__(self) -> str:
        return f"{self.quantity_text()} {self.operator} {self.value_text()}"


@attrs.frozen(cache_hash=True)
class Threshold(Bound):
    """`age <= 30`. Learners use `<=` and `>`; an edited list may also have `<` and `>=`."""

    kind: ClassVar[str] = "threshold"

    attribute: str
    operator: Operator
    value: float
    is_date: bool = False

    def __attrs_post_init__(self) -> None:
        if self.is_date:
            date_text(self.value)  # refuses what no calendar holds

    def attributes(self) -> tuple[Attribute, ...]:
        return (Attribute(self.attribute, is_date=self.is_date),)

    def covers(self, table: Table) -> Mask:
        low, high = self.closed_range()
        cells = table.column(self.attribute)
        return cells >= low if self.is_lower else cells <= high

    def quantity_text(self) -> str:
        return value_text(self.attribute)

    def value_text(self) -> str:
        return date_text(self.value) if self.is_date else number_text(self.value)

    def to_sql(self) -> str:
        name = sql_name(self.attribute)
        if self.is_date:
            return f"julianday({name}) {self.operator} julianday('{self.value_text()}')"
        return f"{name} {self.operator} {self.value_text()}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) != 3 or not tokens[1].is_symbol(*OPERATORS):
            return None
        date = tokens[2].date()
        value = tokens[2].number() if date is None else date
        if value is None:
            return None
        return cls(tokens[0].text, cast(Operator, tokens[1].text), value, is_date=date is not None)


def without_redundant(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The conditions that no other one implies. They cover the same rows."""
    tightest: dict[object, tuple[float, Condition]] = {}
    for condition in conditions:
        family, slack = _family(condition)
        if family not in tightest or slack < tightest[family][0]:
            tightest[family] = slack, condition
    kept = tuple(condition for _, condition in tightest.values())
    barring = [c for c in kept if type(c) is Equals and c.negated]
    if not barring:
        return kept
    fixed = {c.attribute: c.value for c in kept if type(c) is Equals and not c.negated}
    implied = {c for c in barring if fixed.get(c.attribute, c.value) != c.value}
    return tuple(condition for condition in kept if condition not in implied)


@lru_cache(maxsize=2**14)
def _family(condition: Condition) -> tuple[object, float]:
    """Within a family, the condition with the least slack implies the others."""
    if not isinstance(condition, Bound):
        return condition, 0
    low, high = condition.closed_range()
    return (condition.quantity_text(), condition.is_lower), -low if condition.is_lower else high


def conjunction_text(conditions: Sequence[Condition]) -> str:
    """The conditions joined by AND, with the two bounds of a quantity written as one range."""
    parts: dict[object, str] = {}
    bounds: dict[str, Bound] = {}
    for condition in without_redundant(conditions):
        if not isinstance(condition, Bound):
            parts[condition] = str(condition)
            continue
        quantity = condition.quantity_text()
        other = bounds.setdefault(quantity, condition)
        if other is condition:
            parts[quantity] = str(condition)
        else:
            lower, upper = (condition, other) if condition.is_lower else (other, condition)
            parts[quantity] = f"{lower.value_text()} {lower.operator.replace('>', '<')} {upper}"
    return " AND ".join(parts.values())
