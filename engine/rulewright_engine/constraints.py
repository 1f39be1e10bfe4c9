"""What a user demands of a model: a direction for some columns, that gaps never help, or their own cut points.

All are kept by the form of the rules, and so hold at every input. A missing value has no place in an order.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import attrs
import numpy as np

from rulewright.conditions import (
    AnyOf,
    Condition,
    Equals,
    InSet,
    Missing,
    Threshold,
    ThresholdOrMissing,
    without_redundant,
)
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import OneOf
from rulewright.data import Attribute, Floats, Table
from rulewright.errors import ConfigError, suggest
from rulewright.search import Column, ColumnRefiner, Examples, Refiner

_KEY = "monotonic_cst"


@attrs.frozen
class Constraints:
    """`trends[attribute]` is 1 or -1. The object is false if a rule may go either way, whatever it tests."""

    trends: Mapping[Attribute, int] = attrs.field(factory=dict)
    gaps_are_worst: bool = False
    cut_points: Mapping[str, Sequence[float]] = attrs.field(factory=dict)

    @classmethod
    def of(
        cls,
        setting: Any,
        attributes: Sequence[Attribute],
        n_classes: int = 2,
        gaps_are_worst: bool = False,
        cut_points: Any = None,
    ) -> Self:
        """`setting` is `monotonic_cst`: None, a mapping of column names to 1, -1 or 0, or such a number a column."""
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
        if gaps_are_worst and n_classes > 2:
            raise ConfigError(f'missing="worst" needs two classes, but there are {n_classes}.', ("missing",))
        return cls(
            trends,
            gaps_are_worst,
            {name: _cuts(name, own, known) for name, own in (cut_points or {}).items()},
        )

    def __bool__(self) -> bool:
        return bool(self.trends) or self.gaps_are_worst

    def direction(self, conditions: Sequence[Condition]) -> int | None:
        """1 if a rule with these conditions may only raise the prediction, -1 only lower it, 0 either, None neither."""
        found = {1 if passes_gaps(own) else -1 for own in conditions} if self.gaps_are_worst else set()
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
        return lambda condition: Constraints(self.trends).direction([condition]) in (0, sign)

    def adapted(self, body: tuple[Condition, ...], sign: int) -> tuple[Condition, ...]:
        """Where gaps are worst, a rule that raises the prediction takes them in, and one that lowers it does not."""
        if not self.gaps_are_worst:
            return body
        return without_redundant(map(or_missing if sign > 0 else _without_gaps, body))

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
        """The same refiners, with flags tested in a way that has a direction, and numbers at the cut points."""
        if not (self.trends or self.cut_points):
            return list(refiners)
        return [_Directed(own, self) if isinstance(own, ColumnRefiner) else own for own in refiners]


@attrs.frozen
class _Directed(ColumnRefiner):
    refiner: ColumnRefiner
    constraints: Constraints

    def columns(self, examples: Examples) -> Iterator[Column]:
        constrained = {attribute.name: attribute for attribute in self.constraints.trends}
        for column in self.refiner.columns(examples):
            attribute = constrained.get(column.attribute or "")
            if cuts := self.constraints.cut_points.get(column.attribute or ""):
                if not (column.rewords or column.test == "equal"):
                    values, condition = (
                        partial(_bands, column.values, cuts),
                        partial(_at_cut, column.condition, cuts),
                    )
                    yield attrs.evolve(column, values=values, condition=condition, is_date=False)
            elif attribute and _is_boolean(attribute) and column.test == "equal":
                yield Column(
                    "threshold", column.values, partial(_one_side, attribute), attribute=attribute.name
                )
            elif not (attribute and column.rewords):  # `flag = 1` would turn false again at 2
                yield column


def passes_gaps(condition: Condition) -> bool:
    attributes = condition.attributes()
    return bool(condition.covers(Table(attributes, np.full((1, len(attributes)), np.nan)))[0])


def or_missing(condition: Condition) -> Condition:
    if passes_gaps(condition) or isinstance(condition, Missing):
        return condition
    if isinstance(condition, Threshold):
        return ThresholdOrMissing(condition.attribute, condition.operator, condition.value, condition.is_date)
    return AnyOf(((condition,), *((Missing(name),) for name in tested_names(condition))))


def _without_gaps(condition: Condition) -> Condition:
    if isinstance(condition, ThresholdOrMissing):
        return Threshold(condition.attribute, condition.operator, condition.value, condition.is_date)
    return condition.alternatives[0][0] if isinstance(condition, AnyOf) else condition


def _cuts(name: str, given: Any, known: Mapping[str, Attribute]) -> list[float]:
    if name not in known or known[name].is_nominal:
        hint = suggest(name, [own.name for own in known.values() if not own.is_nominal])
        raise ConfigError(
            f"cut_points names {name!r}, which is no column of numbers. {hint}", ("cut_points",)
        )
    if not len(given) or not np.isfinite(given).all():
        raise ConfigError(f"cut_points should list one number or more for {name!r}.", ("cut_points",))
    return sorted(set(map(float, given)))


def _bands(values: Callable[[], Floats], cuts: Sequence[float]) -> Floats:
    cells = values()
    return np.where(np.isnan(cells), np.nan, np.searchsorted(cuts, cells))


def _at_cut(
    condition: Callable[..., Condition], cuts: Sequence[float], operator: str, band: Any
) -> Condition:
    return condition(operator, None if band is None else cuts[min(int(band), len(cuts) - 1)])


def _one_side(attribute: Attribute, operator: str, code: float) -> Condition:
    first, second = (attribute.values or ())[:2]
    if code >= 1:  # both values pass, or neither
        return InSet(attribute.name, (first, second), negated=operator == ">")
    return Equals(attribute.name, first if operator == "<=" else second)


def _is_boolean(attribute: Attribute) -> bool:
    return [type(value) for value in attribute.values or ()] == [bool, bool]


def _trend(condition: Condition, attribute: Attribute) -> int | None:
    if isinstance(condition, AnyOf):
        trends = {_trend(part, attribute) for part in condition.parts} - {0}
        return None if len(trends) > 1 else next(iter(trends), 0)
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
