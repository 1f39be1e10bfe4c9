"""Conditions and rules as JSON data."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Annotated, Any

import attrs
import pydantic
from annotated_types import Ge, Le

from rulewright.components import plain_setting
from rulewright.conditions import BUILT_IN, Condition
from rulewright.data import Value
from rulewright.hooks.parameters import NonNegative, Share, check_settings, parameters_of
from rulewright.hooks.registry import Registry, installed
from rulewright.models.rules import Evidence, Rule
from rulewright.runtime.stored import Stored

ReadCondition = Callable[[Mapping[str, Any]], Condition]
#: Far above what is learned, and low enough that no sum overflows.
Amount = Annotated[int, Ge(-(10**12)), Le(10**12)]


def condition_types() -> dict[str, type[Condition]]:
    """The kinds of condition in core, and those that registered refiners bring."""
    return _types_of(installed())


@lru_cache(maxsize=1)
def _types_of(registry: Registry) -> dict[str, type[Condition]]:
    refiners = registry.components("refiner").values()
    brought = (own for refiner in refiners for own in getattr(refiner.factory, "condition_types", ()))
    return {own.kind: own for own in (*BUILT_IN, *brought)}


def dump_condition(condition: Condition) -> dict[str, Any]:
    fields = attrs.asdict(condition)  # type: ignore[arg-type]
    return {"kind": condition.kind, **plain_setting(fields)}


def restore_condition(stored: Mapping[str, Any]) -> Condition:
    kind, fields = stored.get("kind"), {key: value for key, value in stored.items() if key != "kind"}
    if not isinstance(kind, str) or kind not in (types := condition_types()):
        raise ValueError(f"no installed plugin knows conditions of the kind {kind!r}")
    return types[kind](**check_settings(f"a {kind} condition", parameters_of(types[kind]), fields))


class _StoredEvidence(Stored):
    counts: list[NonNegative]
    training_precision: Share | None
    expected_precision: Share | None
    interval: Annotated[list[Share], pydantic.Field(min_length=2, max_length=2)] | None
    held_out: bool = False

    def restored(self) -> Evidence:
        if (self.expected_precision is None or self.interval is None) and any(self.counts):
            raise ValueError("a rule has rows, but no expected precision")
        expected = math.nan if self.expected_precision is None else self.expected_precision
        low, high = self.interval or (math.nan, math.nan)
        return Evidence(tuple(self.counts), self.training_precision, expected, (low, high), self.held_out)


def _dump_evidence(evidence: Evidence) -> dict[str, Any]:
    stored: dict[str, Any] = plain_setting(attrs.asdict(evidence, filter=lambda _, value: value is not False))
    if math.isnan(evidence.expected_precision):
        stored |= {"expected_precision": None, "interval": None}
    return stored


class StoredRule(Stored):
    conditions: list[dict[str, Any]]
    label: Value
    evidence: _StoredEvidence | None
    pinned: bool = False
    points: list[Amount] = pydantic.Field(default_factory=list)


def dump_rules(rules: Iterable[Rule]) -> list[dict[str, Any]]:
    return [
        {
            "conditions": [dump_condition(condition) for condition in rule.conditions],
            "label": rule.label,
            "evidence": rule.evidence and _dump_evidence(rule.evidence),
            **({"pinned": True} if rule.pinned else {}),
            **({"points": list(rule.points)} if rule.points else {}),
        }
        for rule in rules
    ]


def restore_rules(
    stored: list[StoredRule], classes: tuple[Value, ...], read: ReadCondition, with_default: bool
) -> tuple[Rule, ...]:
    rules = []
    for index, rule in enumerate(stored):
        if rule.label not in classes or (rule.evidence and len(rule.evidence.counts) != len(classes)):
            raise ValueError(f"rule {index} does not fit the listed classes")
        if bool(rule.conditions) == (with_default and index == len(stored) - 1):
            raise ValueError(
                f"rule {index}: a default, which is last, and no other must be without conditions"
            )
        evidence = rule.evidence.restored() if rule.evidence else None
        rules.append(
            Rule(tuple(map(read, rule.conditions)), rule.label, evidence, rule.pinned, tuple(rule.points))
        )
    return tuple(rules)
