"""Tests of a number or a date against a threshold."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self, cast

import attrs

from rulewright.conditions.base import Condition
from rulewright.conditions.expressions import (
    OPERATORS,
    OPPOSITE,
    Cell,
    Compare,
    Either,
    Expression,
    IsMissing,
    Operator,
)
from rulewright.conditions.missing import Missing
from rulewright.data import Attribute
from rulewright.literals import Token, date_text, number_text, value_text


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

    def intersect(self, other: Condition) -> Condition | None:
        if (
            not isinstance(other, Bound)
            or self.is_lower != other.is_lower
            or not self._shares_quantity(other)
        ):
            return None
        (low, high), (other_low, other_high) = self.closed_range(), other.closed_range()
        return other if other_low > low or other_high < high else self

    def opposite(self) -> tuple[Condition, ...]:
        return (attrs.evolve(self, operator=OPPOSITE[self.operator]),)  # type: ignore[misc]

    def range_text(self, upper: Condition) -> str | None:
        if isinstance(upper, Bound) and self.is_lower and not upper.is_lower and self._shares_quantity(upper):
            return f"{self.value_text()} {self.operator.replace('>', '<')} {upper}"
        return None

    def _shares_quantity(self, other: Bound) -> bool:
        return self.quantity_text() == other.quantity_text()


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

    def expression(self) -> Expression:
        return self.cut()

    def cut(self) -> Compare:
        return Compare(Cell(self.attribute, self.is_date), self.operator, self.value)

    def moved_to(self, value: float) -> Self:
        return attrs.evolve(self, value=value)

    def trend(self, name: str) -> int | None:
        return (1 if self.is_lower else -1) * (name == self.attribute)

    def quantity_text(self) -> str:
        return value_text(self.attribute)

    def value_text(self) -> str:
        return date_text(self.value) if self.is_date else number_text(self.value)

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) != 3 or not tokens[1].is_symbol(*OPERATORS):
            return None
        date = tokens[2].date()
        value = tokens[2].number() if date is None else date
        if value is None:
            return None
        return cls(tokens[0].text, cast(Operator, tokens[1].text), value, is_date=date is not None)


@attrs.frozen(cache_hash=True)
class ThresholdOrMissing(Condition):
    """`(income <= 30 or missing)`."""

    kind: ClassVar[str] = "rulewright.threshold_or_missing"

    attribute: str
    operator: Operator
    value: float
    is_date: bool = False

    def __attrs_post_init__(self) -> None:
        self._threshold()

    def attributes(self) -> tuple[Attribute, ...]:
        return self._threshold().attributes()

    def expression(self) -> Expression:
        return Either(self.cut(), IsMissing(self.attribute))

    def cut(self) -> Compare:
        return self._threshold().cut()

    def moved_to(self, value: float) -> Self:
        return attrs.evolve(self, value=value)

    def trend(self, name: str) -> int | None:
        return self._threshold().trend(name)

    def __str__(self) -> str:
        return f"({self._threshold()} or missing)"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) == 7 and tokens[0].is_symbol("(") and tokens[-1].is_symbol(")"):
            tokens = tokens[1:-1]
        if [token.text.lower() for token in tokens[3:]] != ["or", "missing"]:
            return None
        own = Threshold.parse(tokens[:3])
        return cls(own.attribute, own.operator, own.value, own.is_date) if own else None

    def intersect(self, other: Condition) -> Condition | None:
        own = self._threshold()
        if isinstance(other, Missing):
            return own if other.negated else other
        if not isinstance(other, ThresholdOrMissing):
            return own.intersect(other)
        tighter = own.intersect(other._threshold())
        return tighter and (self if tighter is own else other)

    def opposite(self) -> tuple[Condition, ...]:
        return self._threshold().opposite()

    def _threshold(self) -> Threshold:
        return Threshold(self.attribute, self.operator, self.value, self.is_date)
