"""Conditions and rules as JSON data."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any

import attrs
import pydantic
from annotated_types import Ge, Le

from rulewright.components import plain_setting
from rulewright.conditions import BUILT_IN, Condition
from rulewright.data import Value
from rulewright.hooks.parameters import NonNegative
from rulewright.hooks.registry import Registry, installed
from rulewright.models.rules import Evidence, Rule, Slope
from rulewright.runtime.stored import Stored

#: Makes a condition from its JSON data.
ReadCondition = Callable[[Mapping[str, Any]], Condition]
# Far above what is learned, and low enough that no sum overflows.
_MAX_POINTS = 10**15
_Points = list[Annotated[int, Ge(-_MAX_POINTS), Le(_MAX_POINTS)] | float]


def condition_types() -> dict[str, type[Condition]]:
    """Give the kinds of condition in core, and those that registered refiners bring, by their stored names."""
    return _condition_types(installed())


@lru_cache(maxsize=1)
def _condition_types(registry: Registry) -> dict[str, type[Condition]]:
    types = list(BUILT_IN)
    for refiner in registry.factories("refiner").values():
        types += getattr(refiner, "condition_types", ())
    return {condition_type.kind: condition_type for condition_type in types}


def dump_condition(condition: Condition) -> dict[str, Any]:
    """Give a condition as JSON data."""
    return {"kind": condition.kind, **plain_setting(condition.dump())}


def restore_condition(stored: Mapping[str, Any]) -> Condition:
    """Make a condition from its JSON data."""
    fields = dict(stored)
    kind = fields.pop("kind", None)
    types = condition_types()
    if not isinstance(kind, str) or kind not in types:
        raise ValueError(f"no installed plugin knows conditions of the kind {kind!r}")
    return types[kind].restore(fields, restore_condition)


class _StoredEvidence(Stored):
    counts: list[NonNegative]
    training_precision: float | None = None
    expected_precision: float | None = None
    interval: Annotated[list[float], pydantic.Field(min_length=2, max_length=2)] | None = None
    held_out: bool = False
    events: NonNegative | None = None
    exposure: NonNegative | None = None

    def restore(self, n_classes: int) -> Evidence:
        if len(self.counts) != (n_classes or 1):
            raise ValueError("a rule does not fit the listed classes")
        shares = [self.training_precision, self.expected_precision, *(self.interval or ())]
        if n_classes and not all(share is None or 0 <= share <= 1 for share in shares):
            raise ValueError("a rule's precision is not between 0 and 1")
        expected = math.nan if self.expected_precision is None else self.expected_precision
        low, high = self.interval or (math.nan, math.nan)
        others = self.model_dump(include={"held_out", "events", "exposure"})
        return Evidence(tuple(self.counts), self.training_precision, expected, (low, high), **others)


class _StoredSlope(Stored):
    attribute: str
    low: float
    high: float
    step: float
    points: _Points

    def restore(self) -> Slope:
        return Slope(self.attribute, self.low, self.high, self.step, tuple(self.points))


class StoredRule(Stored):
    """A rule in a model file."""

    name: str | None = None
    conditions: list[dict[str, Any]]
    label: Value | None = None
    points: _Points = []  # noqa: RUF012
    slope: _StoredSlope | None = None
    pinned: bool = False
    evidence: _StoredEvidence | None = None

    def restore(self, classes: tuple[Value, ...], read: ReadCondition) -> Rule:
        """Make the rule, or raise a `ValueError` if it does not fit a model of these classes."""
        if classes and self.label not in (*classes, None):
            raise ValueError("a rule does not fit the listed classes")
        if any(abs(points) > _MAX_POINTS and points % 1 == 0 for points in self.points):
            raise ValueError("a rule has too many points")
        conditions = tuple(map(read, self.conditions))
        evidence = self.evidence.restore(len(classes)) if self.evidence else None
        slope = self.slope.restore() if self.slope else None
        return Rule(conditions, self.label, evidence, self.pinned, tuple(self.points), self.name, slope)


def dump_rule(rule: Rule) -> dict[str, Any]:
    """Give a rule as JSON data, without the fields that have their default."""
    evidence = rule.evidence and plain_setting(attrs.asdict(rule.evidence, filter=_is_stated))
    if evidence and math.isnan(rule.expected):
        del evidence["expected_precision"], evidence["interval"]
    fields = {
        "name": rule.name,
        "conditions": list(map(dump_condition, rule.conditions)),
        "label": rule.label,
        "points": list(rule.points) or None,
        "slope": rule.slope and attrs.asdict(rule.slope),
        "pinned": rule.pinned or None,
        "evidence": evidence,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _is_stated(_: object, value: object) -> bool:
    return value is not None and value is not False
