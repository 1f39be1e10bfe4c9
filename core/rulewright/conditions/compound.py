"""Conditions that people write and learners do not grow: alternatives, arithmetic, and column against column."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import attrs

from rulewright.conditions import expressions as tree
from rulewright.conditions.base import Condition, conjunction_text, tested_names
from rulewright.data import Attribute, Value
from rulewright.literals import number_text, value_text

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}


@attrs.frozen(cache_hash=True)
class AnyOf(Condition):
    """`(a > 1 OR b = x AND c <= 2)`. Each alternative is conditions that must all hold."""

    kind: ClassVar[str] = "rulewright.any_of"

    alternatives: tuple[tuple[Condition, ...], ...]

    @classmethod
    def of(cls, alternatives: Sequence[tuple[Condition, ...]]) -> tuple[Condition, ...]:
        """As the conditions of a rule. One alternative alone is just its conditions."""
        flat: list[tuple[Condition, ...]] = []
        for own in alternatives:
            flat += own[0].alternatives if len(own) == 1 and isinstance(own[0], AnyOf) else [own]
        return flat[0] if len(flat) == 1 else (cls(tuple(flat)),)

    @property
    def parts(self) -> list[Condition]:
        return [part for own in self.alternatives for part in own]

    def attributes(self) -> tuple[Attribute, ...]:
        found = sorted(
            (own for part in self.parts for own in part.attributes()), key=lambda a: a.values == ()
        )
        return tuple({own.name: own for own in reversed(found)}.values())[::-1]

    def expression(self) -> tree.Expression:
        alternatives = [
            tree.joined(tree.Both, [part.expression() for part in own]) for own in self.alternatives
        ]
        return tree.joined(tree.Either, alternatives)

    def __str__(self) -> str:
        return f"({' OR '.join(map(conjunction_text, self.alternatives))})"

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        return all(part.fits(attributes) for part in self.parts)

    def trend(self, name: str) -> int | None:
        trends = {part.trend(name) for part in self.parts} - {0}
        return None if len(trends) > 1 else next(iter(trends), 0)

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        return type(self)(tuple(tuple(part.respelt(spelling) for part in own) for own in self.alternatives))

    def opposite(self) -> tuple[Condition, ...]:
        return tuple(part for own in self.alternatives for part in opposite_of(own))

    def dump(self) -> dict[str, Any]:
        return {
            "alternatives": [
                [{"kind": part.kind, **part.dump()} for part in own] for own in self.alternatives
            ]
        }

    @classmethod
    def restore(cls, fields: dict[str, Any], read: Callable[[Any], Condition]) -> Self:
        if not (alternatives := fields.get("alternatives")) or not all(alternatives):
            raise ValueError("an alternative has no conditions")
        return cls(tuple(tuple(map(read, own)) for own in alternatives))


def opposite_of(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """NOT, applied to conditions that must all hold."""
    return AnyOf.of([condition.opposite() for condition in conditions])


@attrs.frozen(cache_hash=True)
class Comparison(Condition):
    """`amount / balance > 0.9`, or `spent > 2 * limit`. A gap, or a division by zero, passes no comparison."""

    kind: ClassVar[str] = "rulewright.comparison"

    left: tree.Quantity
    operator: tree.Relation
    right: tree.Quantity

    def attributes(self) -> tuple[Attribute, ...]:
        cells = dict.fromkeys((*tree.cells_in(self.left), *tree.cells_in(self.right)))
        return tuple(Attribute(cell.name, is_date=cell.is_date) for cell in cells)

    def expression(self) -> tree.Expression:
        if isinstance(self.right, tree.Constant) and self.operator != "=" and self.operator != "!=":
            return tree.Compare(self.left, self.operator, self.right.value)
        return tree.Versus(self.left, self.operator, self.right)

    def cut(self) -> tree.Compare | None:
        """Also the factor of `spent > 2 * limit`, as the ratio that it bounds where the limit is above zero."""
        match self.expression():
            case tree.Compare() as own:
                return own
            case tree.Versus(left, "<" | "<=" | ">" | ">=" as operator, tree.Arithmetic(a, "*", b)):
                factor, base = (a, b) if isinstance(a, tree.Constant) else (b, a)
                if isinstance(factor, tree.Constant):
                    return tree.Compare(tree.Arithmetic(left, "/", base), operator, factor.value)
        return None

    def moved_to(self, value: float) -> Self:
        right: tree.Quantity = tree.Constant(value)
        if isinstance(self.right, tree.Arithmetic):
            side = "left" if isinstance(self.right.left, tree.Constant) else "right"
            right = attrs.evolve(self.right, **{side: right})  # type: ignore[arg-type]
        return attrs.evolve(self, right=right)

    def __str__(self) -> str:
        return f"{quantity_text(self.left)} {self.operator} {quantity_text(self.right)}"

    def opposite(self) -> tuple[Condition, ...]:
        return (attrs.evolve(self, operator=tree.OPPOSITE[self.operator]),)

    def dump(self) -> dict[str, Any]:
        return {"left": _dumped(self.left), "operator": self.operator, "right": _dumped(self.right)}

    @classmethod
    def restore(cls, fields: dict[str, Any], read: Callable[[Any], Condition]) -> Self:
        if fields.get("operator") not in tree.OPPOSITE:
            raise ValueError(f"there is no comparison {fields.get('operator')!r}")
        return cls(_restored(fields.get("left")), fields["operator"], _restored(fields.get("right")))


@attrs.frozen(cache_hash=True)
class SameAs(Condition):
    """`country = column home_country`, or `!=` if negated, for two columns of any one type."""

    kind: ClassVar[str] = "rulewright.same_as"

    first: str
    second: str
    negated: bool = False

    def attributes(self) -> tuple[Attribute, ...]:
        return Attribute(self.first, ()), Attribute(self.second, ())

    def expression(self) -> tree.Expression:
        return tree.SameValue(self.first, self.second, self.negated)

    def __str__(self) -> str:
        return f"{value_text(self.first)} {'!=' if self.negated else '='} column {value_text(self.second)}"

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        return all(name in attributes for name in tested_names(self))

    def opposite(self) -> tuple[Condition, ...]:
        return (attrs.evolve(self, negated=not self.negated),)


def quantity_text(quantity: tree.Quantity, precedence: float = 0) -> str:
    match quantity:
        case tree.Cell(name):
            return value_text(name)
        case tree.Constant(value):
            return number_text(value)
        case tree.Magnitude(of):
            return f"abs({quantity_text(of)})"
        case tree.Arithmetic(left, operator, right):
            own = _PRECEDENCE[operator]
            text = f"{quantity_text(left, own)} {operator} {quantity_text(right, own + 0.5)}"
            return f"({text})" if own < precedence else text


def _dumped(quantity: tree.Quantity) -> Any:
    match quantity:
        case tree.Cell(name, is_date):
            return ["date", name] if is_date else name
        case tree.Constant(value):
            return value
        case tree.Magnitude(of):
            return ["abs", _dumped(of)]
        case tree.Arithmetic(left, operator, right):
            return [operator, _dumped(left), _dumped(right)]


def _restored(stored: Any) -> tree.Quantity:
    match stored:
        case str(name):
            return tree.Cell(name)
        case ["date", str(name)]:
            return tree.Cell(name, is_date=True)
        case int() | float() if math.isfinite(stored):
            return tree.Constant(float(stored))
        case ["abs", of]:
            return tree.Magnitude(_restored(of))
        case ["+" | "-" | "*" | "/" as operator, left, right]:
            return tree.Arithmetic(_restored(left), operator, _restored(right))
    raise ValueError(f"{stored!r:.40} is no quantity")
