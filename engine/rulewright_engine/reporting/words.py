"""Conditions in plain words."""

import math
from collections.abc import Sequence

from rulewright.conditions import Condition, without_redundant
from rulewright.conditions import expressions as tree
from rulewright.data import Value
from rulewright.literals import date_text, number_text
from rulewright.outcomes import Fit

_OR_GAP = ", or missing"
_OF_NUMBERS = {"<=": "at most", "<": "below", ">": "above", ">=": "at least"}
_OF_DATES = {"<=": "on or before", "<": "before", ">": "after", ">=": "on or after"}


def conditions_in_words(conditions: Sequence[Condition]) -> str:
    clauses: dict[str, list[str]] = {}
    for condition in without_redundant(conditions):
        name, words = _clause(condition.expression()) or (str(condition), "")
        clauses.setdefault(name, []).append(words)
    return "; and ".join(f"{name} is {_joined(own)}" if any(own) else name for name, own in clauses.items())


def quoted(value: Value | None) -> str:
    return f"\u201c{value}\u201d" if isinstance(value, str) else str(value).removesuffix(".0")


def _joined(phrases: list[str]) -> str:
    """A gap passes only if it passes each."""
    all_allow = all(phrase.endswith(_OR_GAP) for phrase in phrases)
    return " and ".join(phrase.removesuffix(_OR_GAP) for phrase in phrases) + _OR_GAP * all_allow


def _clause(test: tree.Expression) -> tuple[str, str] | None:
    """A column's name, and what is said of it."""
    match test:
        case tree.Compare(tree.Cell(name, True), operator, value):
            return name, f"{_OF_DATES[operator]} {date_text(value).replace('T', ' ')}"
        case tree.Compare(tree.Cell(name), operator, value):
            grouped = f"{value:,}".removesuffix(".0") if 10_000 <= abs(value) < 1e15 else number_text(value)
            return name, f"{_OF_NUMBERS[operator]} {grouped}"
        case tree.OneOf(name, values, negated):
            *others, last = map(quoted, values)
            if not others:
                return name, "not " * negated + last
            return (
                name,
                f"neither {', '.join(others)} nor {last}" if negated else f"{', '.join(others)} or {last}",
            )
        case tree.IsMissing(name, negated):
            return name, "given" if negated else "missing"
        case tree.Either(first, tree.IsMissing(name, False)) if (own := _clause(first)) and own[0] == name:
            return name, own[1] + _OR_GAP
    return None


def outcome_in_words(target: str, label: Value | None) -> str:
    """Say a class with its column's name, since a 1 or a yes says nothing by itself."""
    return f"{target} is {quoted(label)}"


def amount(number: float) -> str:
    """Write four digits or a whole number, with thousands marked."""
    if math.isnan(number):
        return "-"
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def three_decimals(number: float) -> str:
    """Write a measure such as Gini, or a dash if it is undefined."""
    return "-" if math.isnan(number) else f"{number:.3f}"


def introduce(fit: Fit, aim: str) -> str:
    """Give a report's first sentences: how many rules predict this `aim`, and from how many cases."""
    subject = "The model predicts"
    if fit.model:
        count = len(fit.model.predictor.rules)
        subject = {0: "No rule was found to predict", 1: "One rule predicts"}.get(
            count, f"{count:,} rules predict"
        )
    weighted = "" if fit.dataset.weights is None else ", each counted by its weight"
    return f"{subject} {aim}. The data has {len(fit.dataset):,} past cases{weighted}."
