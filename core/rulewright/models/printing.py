"""The parts of a printed model."""

import math
from collections.abc import Iterable, Sequence

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.data import Value
from rulewright.literals import value_text
from rulewright.models.rules import INTERVAL_LEVEL, Rule, name_text

WITH_INTERVAL = f"with a {INTERVAL_LEVEL:.0%} interval"

_ALIGN_UP_TO = 72


@attrs.frozen
class Line:
    """A printed line. Evidence is a comment, since an edit outdates it."""

    text: str
    comment: str = ""


def rule_line(rule: Rule, outcome: str, comment: str = "") -> Line:
    return Line(f"{name_text(rule.name)}IF {conjunction_text(rule.conditions)} THEN {outcome}", comment)


def listing(keyword: str, items: Sequence[str], comment: str = "") -> list[Line]:
    """Lines like `FILL a = 1, b = 2`, as many as the items need."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _ALIGN_UP_TO:
            lines[-1] += f", {item}"
        else:
            lines.append(f"{keyword} {item}")
    return [Line(text, comment * (not place)) for place, text in enumerate(lines)]


def table_lines(title: str, table: pd.DataFrame) -> list[Line]:
    return [Line(f"# {title}"), *(Line(f"#   {row}") for row in table.to_string(index=False).splitlines())]


def figure(number: float, digits: int = 3) -> str:
    """With so many digits that count, and never an exponent."""
    return np.format_float_positional(number, digits, unique=False, fractional=False, trim="-")


def outcome_text(target: str, label: Value | None) -> str:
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
    if math.isnan(rule.expected):
        return f"{name}: training {percent(rule.training_precision)}, support {rule.support:.10g}"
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


def rule_table(
    rules: Sequence[Rule], numbers: Iterable[int], expected: str = "expected_precision"
) -> pd.DataFrame:
    """`expected` heads the figure that the rules state."""
    frame = pd.DataFrame(
        {
            "rule": pd.array(list(numbers), dtype="int64"),
            "conditions": [conjunction_text(rule.conditions) or "(default)" for rule in rules],
            "label": [rule.label for rule in rules],
            "support": [rule.support for rule in rules],
            "training_precision": [rule.training_precision for rule in rules],
            expected: [rule.expected for rule in rules],
            "interval_low": [rule.interval[0] for rule in rules],
            "interval_high": [rule.interval[1] for rule in rules],
            "thin": [rule.thin for rule in rules],
        }
    )
    if any(rule.name for rule in rules):
        frame.insert(1, "name", pd.array([rule.name for rule in rules], dtype="string"))
    of_classes = expected == "expected_precision"
    return frame if of_classes else frame.drop(columns=["label", "training_precision", "thin"])
