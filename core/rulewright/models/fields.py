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
from rulewright.models.rules import Evidence, Rule
from rulewright.runtime.stored import Stored

ReadCondition = Callable[[Mapping[str, Any]], Condition]
#: Far above what is learned, and low enough that no sum overflows.
MAX_POINTS = 10**15
Amount = Annotated[int, Ge(-MAX_POINTS), Le(MAX_POINTS)]


def condition_types() -> dict[str, type[Condition]]:
    """The kinds of condition in core, and those that registered refiners bring."""
    return _types_of(installed())


@lru_cache(maxsize=1)
def _types_of(registry: Registry) -> dict[str, type[Condition]]:
    refiners = registry.components("refiner").values()
    brought = (own for refiner in refiners for own in getattr(refiner.factory, "condition_types", ()))
    return {own.kind: own for own in (*BUILT_IN, *brought)}


def dump_condition(condition: Condition) -> dict[str, Any]:
    return {"kind": condition.kind, **plain_setting(condition.dump())}


def restore_condition(stored: Mapping[str, Any]) -> Condition:
    kind, fields = stored.get("kind"), {key: value for key, value in stored.items() if key != "kind"}
    if not isinstance(kind, str) or kind not in (types := condition_types()):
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

    def restored(self, n_classes: int) -> Evidence:
        figures = [self.training_precision, self.expected_precision, *(self.interval or (None,))]
        if n_classes and not all(own is None or 0 <= own <= 1 for own in figures):
            raise ValueError("a rule's precision is not between 0 and 1")
        expected = math.nan if self.expected_precision is None else self.expected_precision
        low, high = self.interval or (math.nan, math.nan)
        known = self.model_dump(include={"held_out", "events", "exposure"})
        return Evidence(tuple(self.counts), self.training_precision, expected, (low, high), **known)


class StoredRule(Stored):
    name: str | None = None
    conditions: list[dict[str, Any]]
    label: Value | None = None
    points: list[Amount | float] = pydantic.Field(default_factory=list)
    pinned: bool = False
    evidence: _StoredEvidence | None = None

    def restored(self, classes: tuple[Value, ...], read: ReadCondition) -> Rule:
        if self.label not in (*classes, None) or (
            self.evidence and len(self.evidence.counts) != (len(classes) or 1)
        ):
            raise ValueError("a rule does not fit the listed classes")
        if any(abs(own) > MAX_POINTS and own % 1 == 0 for own in self.points):
            raise ValueError("a rule has too many points")
        evidence = self.evidence.restored(len(classes)) if self.evidence else None
        return Rule(
            tuple(map(read, self.conditions)),
            self.label,
            evidence,
            self.pinned,
            tuple(self.points),
            self.name,
        )


def dump_rule(rule: Rule) -> dict[str, Any]:
    """Without the fields that have their default."""
    evidence = rule.evidence and plain_setting(attrs.asdict(rule.evidence, filter=_is_stated))
    if evidence and math.isnan(rule.expected):
        del evidence["expected_precision"], evidence["interval"]
    conditions = [dump_condition(condition) for condition in rule.conditions]
    values = rule.name, conditions, rule.label, list(rule.points) or None, rule.pinned or None, evidence
    return {
        name: value for name, value in zip(StoredRule.model_fields, values, strict=True) if value is not None
    }


def _is_stated(_: object, value: object) -> bool:
    return value is not None and value is not False
