"""What all kinds of model share when they print."""

import math
from collections.abc import Iterable, Sequence

import attrs
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.data import Value
from rulewright.literals import value_text
from rulewright.models.rules import INTERVAL_LEVEL, Body, Rule

WITH_INTERVAL = f"with a {INTERVAL_LEVEL:.0%} interval"

_ALIGN_UP_TO = 72


@attrs.frozen
class Line:
    """A printed line. Evidence is a comment, since an edit outdates it."""

    text: str
    comment: str = ""


def rule_line(conditions: Body, outcome: str, comment: str = "") -> Line:
    return Line(f"IF {conjunction_text(conditions)} THEN {outcome}", comment)


def outcome_text(target: str, label: Value) -> str:
    return f"{value_text(target)} = {value_text(label)}"


def aligned(lines: Sequence[Line]) -> list[str]:
    width = max(
        (len(line.text) for line in lines if line.comment and len(line.text) <= _ALIGN_UP_TO), default=0
    )
    return [f"{line.text:<{width}}  # {line.comment}" if line.comment else line.text for line in lines]


def evidence_text(name: str, rule: Rule, expected: str = "expected") -> str:
    if rule.evidence is None:
        return ""
    name += " (pinned)" * rule.pinned
    if not rule.support:
        return f"{name}: no row, so no evidence"
    text = f"{name}: {expected} {estimate_text(rule.expected_precision, rule.interval)}, "
    text += f"{'observed' if rule.evidence.held_out else 'training'} {percent(rule.training_precision)}, "
    return text + f"support {rule.support:.10g}" + ", thin evidence" * rule.thin


def estimate_text(share: float, interval: tuple[float, float]) -> str:
    return f"{percent(share)} ({percent(interval[0])} to {percent(interval[1])})"


def percent(share: float) -> str:
    """Rounding never claims certainty, or that a risk is none."""
    if math.isnan(share):
        return ""
    if 0.995 <= share < 1:
        return f"{math.floor(share * 1000) / 10}%"
    if 0 < share < 0.005:
        return f"{math.ceil(share * 1000) / 10}%"
    return f"{share:.0%}"


def rule_table(rules: Sequence[Rule], numbers: Iterable[int]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "rule": pd.array(list(numbers), dtype="int64"),
            "conditions": [conjunction_text(rule.conditions) or "(default)" for rule in rules],
            "label": [rule.label for rule in rules],
            "support": [rule.support for rule in rules],
            "training_precision": [rule.training_precision for rule in rules],
            "expected_precision": [rule.expected_precision for rule in rules],
            "interval_low": [rule.interval[0] for rule in rules],
            "interval_high": [rule.interval[1] for rule in rules],
            "thin": [rule.thin for rule in rules],
        }
    )
