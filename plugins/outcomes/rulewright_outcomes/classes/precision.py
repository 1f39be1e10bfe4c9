"""A rule's precision: for either of two classes, and as printed."""

import math

import attrs

from rulewright.data import Value
from rulewright.literals import value_text
from rulewright.models import Rule
from rulewright.models.printing import Cells, digits_to_tell_apart, estimate_with_interval, percent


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


def precision_cells(rule: Rule, heading: str = "expected", prefix: str = "") -> Cells:
    """Give a rule's evidence by name. The expected precision stands under `heading`, and begins with `prefix`."""
    if rule.evidence is None:
        return {}
    if not rule.support:
        return {"no row, so no evidence": ""}
    source = "observed" if rule.evidence.held_out else "training"
    decimals = digits_to_tell_apart(rule.interval, percent, 0)
    counted = {source: percent(rule.training_precision, decimals), "support": f"{rule.support:.10g}"}
    if math.isnan(rule.expected):
        return counted
    expected = estimate_with_interval(rule, percent, decimals)
    return {heading: prefix + expected} | counted | ({"thin evidence": ""} if rule.thin else {})


def risk_cells(rule: Rule, target: str, positive: Value | None) -> Cells:
    """Give a rule's evidence for the positive class, under a heading that names this."""
    return precision_cells(for_class(rule, positive), f"expected risk of {class_text(target, positive)}")
