"""Tests of a category."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self, cast

import attrs
import numpy as np

from rulewright.conditions.base import Condition
from rulewright.conditions.expressions import (
    COMPARISONS,
    OPERATORS,
    OPPOSITE,
    Expression,
    OneOf,
    Operator,
    named_values,
)
from rulewright.data import Attribute, Value
from rulewright.errors import suggest
from rulewright.literals import Token, value_text


class _OfValues(Condition):
    """Names values of one column, which may be numeric if they are numbers."""

    __slots__ = ()

    attribute: str
    negated: bool

    def attributes(self) -> tuple[Attribute, ...]:
        return (Attribute(self.attribute, ()),)

    def opposite(self) -> tuple[Condition, ...]:
        return (attrs.evolve(self, negated=not self.negated),)  # type: ignore[misc]

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        known = attributes.get(self.attribute)
        if known and not (known.is_nominal or known.is_date):
            return all(type(value) in (int, float) for _, value in named_values(self.expression()))
        return super().fits(attributes)


@attrs.frozen(cache_hash=True)
class Equals(_OfValues):
    """`colour = red`, or `colour != red` if negated. On a numeric column it tests a flag: `owner = 1`."""

    kind: ClassVar[str] = "equals"

    attribute: str
    value: Value
    negated: bool = False

    def expression(self) -> Expression:
        return OneOf(self.attribute, (self.value,), self.negated)

    def __str__(self) -> str:
        return f"{value_text(self.attribute)} {'!=' if self.negated else '='} {value_text(self.value)}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) != 3 or not tokens[1].is_symbol("=", "==", "!=", "<>"):
            return None
        return cls(tokens[0].text, category_of(tokens[2]), negated=tokens[1].is_symbol("!=", "<>"))

    def intersect(self, other: Condition) -> Condition | None:
        theirs = other.expression()
        if not self.negated and isinstance(theirs, OneOf) and (self.value in theirs.values) != theirs.negated:
            return self
        return super().intersect(other)

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        return attrs.evolve(self, value=spelling.get(self.value, self.value))


@attrs.frozen(cache_hash=True)
class InSet(_OfValues):
    """`region in {east, north}`, or `not in` if negated. The values are kept sorted."""

    kind: ClassVar[str] = "rulewright.in_set"

    attribute: str
    values: tuple[Value, ...]
    negated: bool = False

    def __attrs_post_init__(self) -> None:
        if not self.values:
            raise ValueError("a set needs at least one value")
        ordered = sorted(set(self.values), key=lambda value: (isinstance(value, str), value))
        object.__setattr__(self, "values", tuple(ordered))

    @classmethod
    def simplest(cls, attribute: str, values: Sequence[Value], negated: bool = False) -> Condition:
        """A set of one value is an equality."""
        return (
            Equals(attribute, values[0], negated)
            if len(values) == 1
            else cls(attribute, tuple(values), negated)
        )

    def expression(self) -> Expression:
        return OneOf(self.attribute, self.values, self.negated)

    def __str__(self) -> str:
        listed = ", ".join(map(value_text, self.values))
        return f"{value_text(self.attribute)} {'not ' * self.negated}in {{{listed}}}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        negated = len(tokens) > 1 and tokens[1].is_symbol("not")
        rest = tokens[1 + negated :]
        if len(rest) < 4 or not (
            rest[0].is_symbol("in") and rest[1].is_symbol("{") and rest[-1].is_symbol("}")
        ):
            return None
        if len(rest) % 2 or not all(token.is_symbol(",") for token in rest[3:-1:2]):
            return None
        if any(not token.quoted and "," in token.text for token in rest[2:-1:2]):
            return None
        return cls(tokens[0].text, tuple(map(category_of, rest[2:-1:2])), negated)

    def intersect(self, other: Condition) -> Condition | None:
        theirs = other.expression()
        if not isinstance(theirs, OneOf):
            return None
        if self.negated and theirs.negated:
            return InSet(self.attribute, self.values + theirs.values, negated=True)
        own = OneOf(self.attribute, self.values, self.negated)
        allowed, second = (theirs, own) if self.negated else (own, theirs)
        values = [value for value in allowed.values if (value in second.values) != second.negated]
        return self.simplest(self.attribute, values) if values else None

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        return attrs.evolve(self, values=tuple(spelling.get(value, value) for value in self.values))


@attrs.frozen(cache_hash=True)
class OrderedThreshold(Condition):
    """`size >= medium`, for categories whose `order` goes from the lowest to the highest."""

    kind: ClassVar[str] = "rulewright.ordered_threshold"

    attribute: str
    operator: Operator
    value: Value
    order: tuple[Value, ...]

    def __attrs_post_init__(self) -> None:
        if self.value not in self.order:
            hint = suggest(self.value, map(str, self.order))
            raise ValueError(f"{self.value!r} is not among the ordered values of {self.attribute!r}. {hint}")
        if not self._passing():
            raise ValueError(f"no value passes `{self}`")

    def attributes(self) -> tuple[Attribute, ...]:
        return (Attribute(self.attribute, self.order, ordered=True),)

    def expression(self) -> Expression:
        return OneOf(self.attribute, self._passing())

    def __str__(self) -> str:
        return f"{value_text(self.attribute)} {self.operator} {value_text(self.value)}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) != 3 or not tokens[0].order or not tokens[1].is_symbol(*OPERATORS):
            return None
        spelt = {str(value): value for value in tokens[0].order}
        value = spelt.get(tokens[2].text, tokens[2].value())
        return cls(tokens[0].text, cast(Operator, tokens[1].text), value, tokens[0].order)

    def intersect(self, other: Condition) -> Condition | None:
        if isinstance(other, OrderedThreshold) and set(self._passing()) <= set(other._passing()):
            return self
        return None

    def range_text(self, upper: Condition) -> str | None:
        alike = isinstance(upper, OrderedThreshold) and upper.attribute == self.attribute
        if alike and self.trend(self.attribute) == 1 and upper.trend(self.attribute) == -1:
            return f"{value_text(self.value)} {self.operator.replace('>', '<')} {upper}"
        return None

    def trend(self, name: str) -> int | None:
        return (1 if ">" in self.operator else -1) * (name == self.attribute)

    def opposite(self) -> tuple[Condition, ...]:
        return (attrs.evolve(self, operator=OPPOSITE[self.operator]),)

    def _passing(self) -> tuple[Value, ...]:
        passes = COMPARISONS[self.operator](np.arange(len(self.order)), self.order.index(self.value))
        return tuple(value for value, passed in zip(self.order, passes, strict=True) if passed)


def category_of(token: Token) -> Value:
    if token.date() is not None:
        raise ValueError(
            "a date is tested by a range, as in `2024-01-31 <= day < 2024-02-01`; quote it if it is a category"
        )
    if token.is_symbol("true", "false"):
        return token.is_symbol("true")
    if token.text == "NULL" and not token.quoted:
        raise ValueError("nothing equals NULL; write `IS NULL` or `is missing`")
    value, number = token.value(), token.number()
    # 0.50 is 0.5, whereas 01 is a code.
    return number if number is not None and isinstance(value, str) and "." in value else value
