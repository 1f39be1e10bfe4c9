"""Conditions that test a category."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import ClassVar, Self, cast

import attrs

from rulewright.conditions.base import Comparing, Condition, Negatable
from rulewright.conditions.expressions import COMPARISONS, OPERATORS, OneOf, Operator, named_values
from rulewright.data import Attribute, Value
from rulewright.errors import suggest
from rulewright.literals import Token, value_text


class _OfValues(Negatable):
    """The methods that `Equals` and `InSet` share. Both name values of one column."""

    __slots__ = ()

    attribute: str

    def attributes(self) -> tuple[Attribute, ...]:
        """Give the one column."""
        return (Attribute(self.attribute, ()),)

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        """Accept a numeric column too, if all named values are numbers."""
        column = attributes.get(self.attribute)
        if column and not (column.is_nominal or column.is_date):
            return all(type(value) in (int, float) for _, value in named_values(self.expression()))
        return super().fits(attributes)


@attrs.frozen(cache_hash=True)
class Equals(_OfValues):
    """The condition `colour = red`.

    Parameters
    ----------
    attribute : str
        The name of a column of categories. It may also be numeric, as in the test of a flag: `owner = 1`.
    value : str, bool, int or float
        The category.
    negated : bool, default=False
        If true, the condition is `colour != red`. A missing value passes neither.
    """

    kind: ClassVar[str] = "equals"

    attribute: str
    value: Value
    negated: bool = False

    def expression(self) -> OneOf:
        """Give the test for a set of one value."""
        return OneOf(self.attribute, (self.value,), self.negated)

    def __str__(self) -> str:
        return f"{value_text(self.attribute)} {'!=' if self.negated else '='} {value_text(self.value)}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read a name, a sign of equality or inequality, and a category."""
        match tokens:
            case [name, operator, value] if operator.is_symbol("=", "==", "!=", "<>"):
                return cls(name.text, category_of(value), negated=operator.is_symbol("!=", "<>"))
        return None

    def intersect(self, other: Condition) -> Condition | None:
        """Absorb any condition that the one value passes."""
        if not self.negated and _lets_pass(other, self.value):
            return self
        return super().intersect(other)

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        """Give a copy with the data's spelling of the value."""
        return attrs.evolve(self, value=spelling.get(self.value, self.value))


@attrs.frozen(cache_hash=True)
class InSet(_OfValues):
    """The condition `region in {east, north}`.

    Parameters
    ----------
    attribute : str
        The name of a column of categories or of numbers.
    values : tuple
        At least one value. They are kept sorted, and without repeats.
    negated : bool, default=False
        If true, the condition is `region not in {east, north}`. A missing value passes neither.
    """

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
        """Make an `InSet` of these fields, or an `Equals` if there is only one value."""
        if len(values) == 1:
            return Equals(attribute, values[0], negated)
        return cls(attribute, tuple(values), negated)

    def expression(self) -> OneOf:
        """Give the test for the set."""
        return OneOf(self.attribute, self.values, self.negated)

    def __str__(self) -> str:
        listed = ", ".join(map(value_text, self.values))
        return f"{value_text(self.attribute)} {'not in' if self.negated else 'in'} {{{listed}}}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read a name, `in` or `not in`, and categories between braces."""
        negated = len(tokens) > 1 and tokens[1].is_symbol("not")
        match tokens[2 if negated else 1 :]:
            case [word, opening, *items, closing] if (
                word.is_symbol("in") and opening.is_symbol("{") and closing.is_symbol("}")
            ):
                values = items[::2]
                is_separated = len(items) % 2 and all(comma.is_symbol(",") for comma in items[1::2])
                if is_separated and all(value.quoted or "," not in value.text for value in values):
                    return cls(tokens[0].text, tuple(map(category_of, values)), negated)
        return None

    def intersect(self, other: Condition) -> Condition | None:
        """Merge with any other condition that lists values of the column."""
        other_test = other.expression()
        if not isinstance(other_test, OneOf):
            return None
        if self.negated and other_test.negated:
            return InSet(self.attribute, self.values + other_test.values, negated=True)
        candidates = other_test.values if self.negated else self.values
        values = [value for value in candidates if _lets_pass(self, value) and _lets_pass(other, value)]
        return self.simplest(self.attribute, values) if values else None

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        """Give a copy with the data's spelling of each value."""
        return attrs.evolve(self, values=tuple(spelling.get(value, value) for value in self.values))


@attrs.frozen(cache_hash=True)
class OrderedThreshold(Comparing):
    """The condition `size >= medium`, for categories that have an order.

    Parameters
    ----------
    attribute : str
        The name of the column.
    operator : {"<=", ">", "<", ">="}
        The comparison. At least one category must pass it.
    value : str, bool, int or float
        The category that is the threshold.
    order : tuple
        All categories, from the lowest to the highest.
    """

    kind: ClassVar[str] = "rulewright.ordered_threshold"

    attribute: str
    operator: Operator
    value: Value
    order: tuple[Value, ...]

    def __attrs_post_init__(self) -> None:
        if self.value not in self.order:
            hint = suggest(self.value, map(str, self.order))
            raise ValueError(f"{self.value!r} is not among the ordered values of {self.attribute!r}. {hint}")
        if not self._passing_values():
            raise ValueError(f"no value passes `{self}`")

    def attributes(self) -> tuple[Attribute, ...]:
        """Give the one column, with its order."""
        return (Attribute(self.attribute, self.order, ordered=True),)

    def expression(self) -> OneOf:
        """Give the test for the set of the categories that pass."""
        return OneOf(self.attribute, self._passing_values())

    def __str__(self) -> str:
        return f"{value_text(self.attribute)} {self.operator} {value_text(self.value)}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read the name of a column whose order is known, an operator and a category."""
        match tokens:
            case [name, operator, threshold] if name.order and operator.is_symbol(*OPERATORS):
                by_text = {str(value): value for value in name.order}
                value = by_text.get(threshold.text, threshold.value())
                return cls(name.text, cast(Operator, operator.text), value, name.order)
        return None

    def intersect(self, other: Condition) -> Condition | None:
        """Absorb a looser threshold."""
        if isinstance(other, OrderedThreshold) and set(self._passing_values()) <= set(
            other._passing_values()
        ):
            return self
        return None

    def range_text(self, upper: Condition) -> str | None:
        """Print a lower and an upper threshold on one column as a range."""
        if isinstance(upper, OrderedThreshold) and self.is_lower and upper.trend(self.attribute) == -1:
            return f"{value_text(self.value)} {self.operator.replace('>', '<')} {upper}"
        return None

    def trend(self, name: str) -> int | None:
        """Give 1 for a lower bound on this column, and -1 for an upper bound."""
        if name != self.attribute:
            return 0
        return 1 if self.is_lower else -1

    def _passing_values(self) -> tuple[Value, ...]:
        passes = COMPARISONS[self.operator](range(len(self.order)), self.order.index(self.value))
        return tuple(compress(self.order, passes))


def _lets_pass(condition: Condition, value: Value) -> bool:
    """Tell whether the condition is one that lists values, and this value passes it."""
    test = condition.expression()
    return isinstance(test, OneOf) and (value in test.values) != test.negated


def category_of(token: Token) -> Value:
    """Read the token after `=` or in a set, or raise a `ValueError` if it was hardly meant as a category."""
    if token.is_symbol("true", "false"):
        return token.is_symbol("true")
    if token.text == "NULL" and not token.quoted:
        raise ValueError("nothing equals NULL; write `IS NULL` or `is missing`")
    number = token.number()
    # 0.50 is the number 0.5, whereas 01 is a code.
    return number if number is not None and "." in token.text else token.value()
