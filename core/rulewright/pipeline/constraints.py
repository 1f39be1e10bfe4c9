"""`monotonic_cst`: the prediction may only rise, or only fall, as some attributes rise.

It is kept by the form of the rules, and so holds at every input. A missing value has no place in the order.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import attrs
import numpy as np

from rulewright.conditions import Condition, Equals, InSet
from rulewright.conditions.expressions import OneOf
from rulewright.data import Attribute
from rulewright.errors import ConfigError, suggest
from rulewright.search import Column, ColumnRefiner, Examples, Refiner

_KEY = "monotonic_cst"


@attrs.frozen
class Monotonic:
    """`trends[attribute]` is 1 or -1. With none, everything is allowed, and the object is false."""

    trends: Mapping[Attribute, int] = attrs.field(factory=dict)

    @classmethod
    def of(cls, setting: Any, attributes: Sequence[Attribute], n_classes: int = 2) -> Self:
        """From None, a mapping of column names to 1, -1 or 0, or one such number for each column."""
        known = {attribute.name: attribute for attribute in attributes}
        trends = {}
        for name, trend in _by_name(setting, list(known)).items():
            if name not in known:
                raise _wrong(f"names the column {name!r}, which the data lacks. {suggest(name, known)}")
            if isinstance(trend, bool | str) or not np.isscalar(trend) or trend not in (1, -1, 0):
                raise _wrong(f"should give {name!r} 1 (rising), -1 (falling) or 0 (free), not {trend!r}.")
            if trend and known[name].is_nominal and not (known[name].ordered or _is_boolean(known[name])):
                raise _wrong(
                    f"names {name!r}, whose categories have no order. Declare the column as ordered."
                )
            if trend:
                trends[known[name]] = 1 if trend == 1 else -1
        if trends and n_classes > 2:
            raise _wrong(f"needs two classes or a numeric target, but there are {n_classes} classes.")
        return cls(trends)

    def __bool__(self) -> bool:
        return bool(self.trends)

    def direction(self, conditions: Sequence[Condition]) -> int | None:
        """1 if a rule with these conditions may only raise the prediction, -1 only lower it, 0 either, None neither."""
        found = set()
        for attribute, trend in self.trends.items():
            for condition in conditions:
                if (own := _trend(condition, attribute)) is None:
                    return None
                found.add(own * trend)
        return None if {1, -1} <= found else sum(found)

    def sentences(self, subject: str) -> list[str]:
        """What holds, for a model's notes."""
        return [
            f"{subject} never {'falls' if trend > 0 else 'rises'} as {attribute.name} rises."
            for attribute, trend in self.trends.items()
        ]

    def allows(self, sign: int) -> Callable[[Condition], bool]:
        """The conditions of a rule that raises (1) or lowers (-1) the prediction, for `SearchSpace.only`."""
        return lambda condition: self.direction([condition]) in (0, sign)

    def holds_in_list(self, bodies: Sequence[Sequence[Condition]], values: Sequence[float]) -> bool:
        """For a list whose first matching rule decides. `values` are the predictions, the default's last."""
        for position, body in enumerate(bodies[: len(values) - 1]):
            direction = self.direction(body)
            if direction is None or any(
                direction * (values[position] - v) < 0 for v in values[position + 1 :]
            ):
                return False
        return True

    def refiners(self, refiners: Sequence[Refiner]) -> list[Refiner]:
        """The same refiners, with the constrained flags tested in a way that has a direction."""
        if not self:
            return list(refiners)
        return [_Directed(own, self) if isinstance(own, ColumnRefiner) else own for own in refiners]


@attrs.frozen
class _Directed(ColumnRefiner):
    refiner: ColumnRefiner
    monotonic: Monotonic

    def columns(self, examples: Examples) -> Iterator[Column]:
        constrained = {attribute.name: attribute for attribute in self.monotonic.trends}
        for column in self.refiner.columns(examples):
            attribute = constrained.get(column.attribute or "")
            if attribute and _is_boolean(attribute) and column.test == "equal":
                yield Column(
                    "threshold", column.values, partial(_one_side, attribute), attribute=attribute.name
                )
            elif not (attribute and column.rewords):  # `flag = 1` would turn false again at 2
                yield column


def _one_side(attribute: Attribute, operator: str, code: float) -> Condition:
    first, second = (attribute.values or ())[:2]
    if code >= 1:  # both values pass, or neither
        return InSet(attribute.name, (first, second), negated=operator == ">")
    return Equals(attribute.name, first if operator == "<=" else second)


def _is_boolean(attribute: Attribute) -> bool:
    return [type(value) for value in attribute.values or ()] == [bool, bool]


def _trend(condition: Condition, attribute: Attribute) -> int | None:
    tree = condition.expression()
    if not (attribute.values and isinstance(tree, OneOf) and tree.name == attribute.name):
        return condition.trend(attribute.name)
    order = (False, True) if _is_boolean(attribute) else attribute.values
    steps = set(np.diff([int((value in tree.values) != tree.negated) for value in order]).tolist())
    return None if {1, -1} <= steps else int(sum(steps))


def _by_name(setting: Any, names: list[str]) -> Mapping[Any, Any]:
    if setting is None or isinstance(setting, Mapping):
        return setting or {}
    if not isinstance(setting, list | tuple | np.ndarray) or np.shape(setting) != (len(names),):
        raise _wrong(
            f"should map column names to 1 or -1, as in {{'debt': 1}}, or list a number for each of the "
            f"{len(names)} columns, not {setting!r:.60}."
        )
    return dict(zip(names, setting, strict=True))


def _wrong(complaint: str) -> ConfigError:
    return ConfigError(f"{_KEY} {complaint}", (_KEY,))
