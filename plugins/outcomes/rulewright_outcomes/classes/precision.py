"""A rule's precision: for either of two classes, and as printed."""

import math

import attrs

from rulewright.data import Value
from rulewright.literals import value_text
from rulewright.models import Rule
from rulewright.models.printing import percent


def for_class(rule: Rule, label: Value | None) -> Rule:
    """Give the rule with its evidence for `label`, which is one of two classes. None leaves it as it is."""
    if label is None or label == rule.label:
        return rule
    evidence = rule.evidence and attrs.evolve(
        rule.evidence,
        training_precision=None if math.isnan(rule.training_precision) else 1 - rule.training_precision,
        expected_precision=1 - rule.expected_precision,
        interval=(1 - rule.interval[1], 1 - rule.interval[0]),
    )
    return attrs.evolve(rule, label=label, evidence=evidence)


def class_text(target: str, label: Value | None) -> str:
    """Give `target = label`."""
    return f"{value_text(target)} = {value_text(label)}"


def precision_comment(index: int, rule: Rule, names_class: bool = False) -> str:
    """Give the printed evidence of the rule of this index, or of the default."""
    if rule.evidence is None:
        return ""
    name = f"rule {index}" if rule.conditions else "default"
    if rule.pinned:
        name += " (pinned)"
    if not rule.support:
        return f"{name}: no row, so no evidence"
    counted = f"{percent(rule.training_precision)}, support {rule.support:.10g}"
    if math.isnan(rule.expected):
        return f"{name}: training {counted}"
    expected = f"expected {value_text(rule.label)}" if names_class else "expected"
    interval = " to ".join(map(percent, rule.interval))
    source = "observed" if rule.evidence.held_out else "training"
    thin = ", thin evidence" if rule.thin else ""
    return f"{name}: {expected} {percent(rule.expected)} ({interval}), {source} {counted}{thin}"
