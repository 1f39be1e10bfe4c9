"""Outcomes and figures in plain words."""

import math

from rulewright.data import Value
from rulewright.models.printing import percent
from rulewright.models.words import quoted


def outcome_in_words(target: str, label: Value | None) -> str:
    """With the column's name, since a 1 or a yes says nothing by itself."""
    return f"{target} is {quoted(label)}"


def amount(number: float) -> str:
    """Four digits or a whole number, with thousands marked."""
    if math.isnan(number):
        return "-"
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def share_range(interval: tuple[float, float]) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}"
