"""Conditions that people write and learners do not grow: alternatives, arithmetic, and column against column."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import attrs

from rulewright.conditions.base import Comparing, Condition, Negatable, conjunction_text, tested_names
from rulewright.conditions.expressions import (
    OPERATORS,
    OPPOSITE,
    Arithmetic,
    Call,
    Cell,
    Compare,
    Constant,
    Either,
    Expression,
    Magnitude,
    Quantity,
    SameValue,
    cells_in,
)
from rulewright.data import Attribute, Value
from rulewright.literals import number_text, value_text

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}


@attrs.frozen(cache_hash=True)
class AnyOf(Condition):
    """The condition `(a > 1 OR b = x AND c <= 2)`, which holds if any of its alternatives does.

    Parameters
    ----------
    alternatives : tuple of tuple of Condition
        Each alternative is conditions that must all hold.
    """

    kind: ClassVar[str] = "rulewright.any_of"

    alternatives: tuple[tuple[Condition, ...], ...]

    @classmethod
    def of(cls, alternatives: Sequence[tuple[Condition, ...]]) -> tuple[Condition, ...]:
        """Give the body of a rule with these alternatives. If there is only one, that is the body itself."""
        flat: list[tuple[Condition, ...]] = []
        for alternative in alternatives:
            match alternative:
                case [AnyOf(nested)]:
                    flat += nested
                case _:
                    flat.append(alternative)
        return flat[0] if len(flat) == 1 else (cls(tuple(flat)),)

    @property
    def parts(self) -> list[Condition]:
        """The conditions of all alternatives."""
        return [part for alternative in self.alternatives for part in alternative]

    def attributes(self) -> tuple[Attribute, ...]:
        """Give each tested column once, preferably from a part that tells its type."""
        tested = [attribute for part in self.parts for attribute in part.attributes()]
        tested.sort(key=lambda attribute: attribute.values == ())
        by_name = {attribute.name: attribute for attribute in reversed(tested)}  # the first of a name wins
        return tuple(reversed(by_name.values()))

    def expression(self) -> Expression:
        """Give an OR of ANDs."""
        tests = [_join("and", [part.expression() for part in parts]) for parts in self.alternatives]
        return _join("or", tests)

    def __str__(self) -> str:
        return f"({' OR '.join(map(conjunction_text, self.alternatives))})"

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        """Tell whether every part fits."""
        return all(part.fits(attributes) for part in self.parts)

    def trend(self, name: str) -> int | None:
        """Give the trend on which the parts that depend on this column agree."""
        trends = {part.trend(name) for part in self.parts} - {0}
        return None if len(trends) > 1 else next(iter(trends), 0)

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        """Give a copy in which every part is respelt."""
        return type(self)(
            tuple(tuple(part.respelt(spelling) for part in parts) for parts in self.alternatives)
        )

    def opposite(self) -> tuple[Condition, ...]:
        """Give the opposites of all alternatives, by De Morgan's law."""
        return tuple(part for alternative in self.alternatives for part in opposite_of(alternative))

    def dump(self) -> dict[str, Any]:
        """Give every part as JSON data, with its kind."""
        stored = [[{"kind": part.kind, **part.dump()} for part in parts] for parts in self.alternatives]
        return {"alternatives": stored}

    @classmethod
    def restore(cls, fields: dict[str, Any], read: Callable[[Any], Condition]) -> Self:
        """Restore every part."""
        alternatives = fields.get("alternatives")
        if not alternatives or not all(alternatives):
            raise ValueError("an alternative has no conditions")
        return cls(tuple(tuple(map(read, parts)) for parts in alternatives))


def opposite_of(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """Apply NOT to conditions that must all hold."""
    return AnyOf.of([condition.opposite() for condition in conditions])


def _join(operator: str, tests: Sequence[Expression]) -> Expression:
    """Join tests by "and" or by "or" in a balanced tree, which stays shallow however many they are."""
    if len(tests) == 1:
        return tests[0]
    middle = len(tests) // 2
    halves = _join(operator, tests[:middle]), _join(operator, tests[middle:])
    return Either(*halves) if operator == "or" else Call(operator, halves)


@attrs.frozen(cache_hash=True)
class Comparison(Comparing):
    """The condition `amount / balance > 0.9`, or `spent > 2 * limit`.

    A missing value or a division by zero passes no comparison, not even `!=`.

    Parameters
    ----------
    left : Quantity
        Arithmetic on columns, made of the nodes in `rulewright.conditions.expressions`.
    operator : {"<=", ">", "<", ">=", "=", "!="}
        The comparison.
    right : Quantity
        A constant, or other arithmetic.
    """

    kind: ClassVar[str] = "rulewright.comparison"

    left: Quantity
    operator: Any
    right: Quantity

    def attributes(self) -> tuple[Attribute, ...]:
        """Give each column of the two sides once."""
        cells = dict.fromkeys((*cells_in(self.left), *cells_in(self.right)))
        return tuple(Attribute(cell.name, is_date=cell.is_date) for cell in cells)

    def expression(self) -> Expression:
        """Give the comparison of the two sides."""
        if isinstance(self.right, Constant) and self.operator in OPERATORS:
            return Compare(self.left, self.operator, self.right.value)
        return Call(self.operator, (self.left, self.right))

    def cut(self) -> Compare | None:
        """Give the threshold. That of `spent > 2 * limit` is the 2, as a bound on the ratio of the two columns."""
        if self.operator in OPERATORS:
            match self.right:
                case Constant(value):
                    return Compare(self.left, self.operator, value)
                case Arithmetic(Constant(factor), "*", base) | Arithmetic(base, "*", Constant(factor)):
                    return Compare(Arithmetic(self.left, "/", base), self.operator, factor)
        return None

    def moved_to(self, value: float) -> Self:
        """Give a copy with this constant or factor on the right."""
        right: Quantity = Constant(value)
        match self.right:
            case Arithmetic(Constant(), operator, base):
                right = Arithmetic(right, operator, base)
            case Arithmetic(base, operator):
                right = Arithmetic(base, operator, right)
        return attrs.evolve(self, right=right)

    def __str__(self) -> str:
        left = _quantity_text(self.left)
        if self._bounded_difference():
            left = (
                f"({left})"  # without brackets it reads as the learners' condition, which forgives rounding
            )
        return f"{left} {self.operator} {_quantity_text(self.right)}"

    def trend(self, name: str) -> int | None:
        """Give the trend of a bound on a difference. That of other arithmetic is not worked out."""
        if names := self._bounded_difference():
            slope = (name == names[0]) - (name == names[1])
            return slope if self.is_lower else -slope
        return super().trend(name)

    def _bounded_difference(self) -> tuple[str, str] | None:
        """Give the two columns, if the condition is like `a - b > 1`."""
        match self.left, self.right:
            case Arithmetic(Cell(first), "-", Cell(second)), Constant() if self.operator in OPERATORS:
                return first, second
        return None

    def dump(self) -> dict[str, Any]:
        """Give the two sides as nested lists."""
        return {"left": _dump(self.left), "operator": self.operator, "right": _dump(self.right)}

    @classmethod
    def restore(cls, fields: dict[str, Any], read: Callable[[Any], Condition]) -> Self:
        """Read the two sides from nested lists."""
        operator = fields.get("operator")
        if operator not in OPPOSITE:
            raise ValueError(f"there is no comparison {operator!r}")
        return cls(_restore(fields.get("left")), operator, _restore(fields.get("right")))


@attrs.frozen(cache_hash=True)
class SameAs(Negatable):
    """The condition `country = column home_country`.

    Parameters
    ----------
    first, second : str
        The names of two columns of any one type.
    negated : bool, default=False
        If true, the condition has `!=`. A missing value passes neither.
    """

    kind: ClassVar[str] = "rulewright.same_as"

    first: str
    second: str
    negated: bool = False

    def attributes(self) -> tuple[Attribute, ...]:
        """Give the two columns. They count as nominal unless another condition tells their type."""
        return Attribute(self.first, ()), Attribute(self.second, ())

    def expression(self) -> Expression:
        """Give the test for the same value."""
        return SameValue(self.first, self.second, self.negated)

    def __str__(self) -> str:
        return f"{value_text(self.first)} {'!=' if self.negated else '='} column {value_text(self.second)}"

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        """Accept columns of any type."""
        return all(name in attributes for name in tested_names(self))


def _quantity_text(quantity: Quantity, min_precedence: int = 0) -> str:
    """Print arithmetic, in brackets if its operator binds less tightly than `min_precedence`."""
    match quantity:
        case Cell(name):
            text = value_text(name)
            return f'"{text}"' if text.endswith(("-", "/")) else text  # that sign would read as an operator
        case Constant(value):
            return number_text(value)
        case Magnitude(inner):
            return f"abs({_quantity_text(inner)})"
        case Arithmetic(left, operator, right):
            precedence = _PRECEDENCE[operator]
            # Operators group from the left, so an equal one on the right needs brackets too: a - (b - c).
            text = f"{_quantity_text(left, precedence)} {operator} {_quantity_text(right, precedence + 1)}"
            return f"({text})" if precedence < min_precedence else text


def _dump(quantity: Quantity) -> Any:
    """Give a quantity as JSON data: a name, a number, or a list of an operator and its arguments."""
    match quantity:
        case Cell(name, is_date):
            return ["date", name] if is_date else name
        case Constant(value):
            return value
    return [quantity.operator, *map(_dump, quantity.arguments)]


def _restore(stored: Any) -> Quantity:
    """Make a quantity from what `_dump` gave."""
    match stored:
        case str(name):
            return Cell(name)
        case ["date", str(name)]:
            return Cell(name, is_date=True)
        case int() | float() if math.isfinite(stored):
            return Constant(float(stored))
        case ["abs", inner]:
            return Magnitude(_restore(inner))
        case ["+" | "-" | "*" | "/" as operator, left, right]:
            return Arithmetic(_restore(left), operator, _restore(right))
    raise ValueError(f"{stored!r:.40} is no quantity")
