"""Puts conditions, classes and numbers into plain words, for reports and for a scorecard's reasons."""

import math
from collections.abc import Sequence

from rulewright.conditions import Condition, without_redundant
from rulewright.conditions.expressions import Cell, Compare, Either, Expression, IsMissing, OneOf
from rulewright.data import Value
from rulewright.literals import date_text, number_text
from rulewright.outcomes import Fit

OR_MISSING = ", or missing"
_NUMBER_WORDS = {"<=": "at most", "<": "below", ">": "above", ">=": "at least"}
_DATE_WORDS = {"<=": "on or before", "<": "before", ">": "after", ">=": "on or after"}


def conditions_in_words(conditions: Sequence[Condition]) -> str:
    """Say a rule's body, as in "age is above 30 and at most 50; and income is missing".

    A condition for which there are no plain words stays as it is printed.
    """
    phrases_by_subject: dict[str, list[str]] = {}
    for condition in without_redundant(conditions):
        subject, phrase = _describe(condition.expression()) or (str(condition), "")
        phrases_by_subject.setdefault(subject, []).append(phrase)
    return "; and ".join(_clause(subject, phrases) for subject, phrases in phrases_by_subject.items())


def _clause(subject: str, phrases: list[str]) -> str:
    """Join what is said of one column. A missing value passes only if it passes each phrase."""
    if not any(phrases):
        return subject
    clause = f"{subject} is " + " and ".join(phrase.removesuffix(OR_MISSING) for phrase in phrases)
    return clause + OR_MISSING if all(phrase.endswith(OR_MISSING) for phrase in phrases) else clause


def _describe(test: Expression) -> tuple[str, str] | None:
    """Give the name of the tested column and the phrase that follows "is", or None if there are no words."""
    match test:
        case Compare(Cell(name, is_date=True), operator, value):
            return name, f"{_DATE_WORDS[operator]} {date_text(value).replace('T', ' ')}"
        case Compare(Cell(name), operator, value):
            number = f"{value:,}".removesuffix(".0") if 10_000 <= abs(value) < 1e15 else number_text(value)
            return name, f"{_NUMBER_WORDS[operator]} {number}"
        case OneOf(name, [value], negated):
            return name, f"not {quoted(value)}" if negated else quoted(value)
        case OneOf(name, [*values, last], negated):
            listed = ", ".join(map(quoted, values))
            return name, f"neither {listed} nor {quoted(last)}" if negated else f"{listed} or {quoted(last)}"
        case IsMissing(name, negated):
            return name, "given" if negated else "missing"
        case Either(first, IsMissing(name, negated=False)):
            subject, phrase = _describe(first) or (None, "")
            if subject == name:
                return name, phrase + OR_MISSING
    return None


def quoted(value: Value | None) -> str:
    """Write a category or a class for a sentence: text in curly quotes, and anything else bare."""
    return f"\u201c{value}\u201d" if isinstance(value, str) else str(value).removesuffix(".0")


def outcome_in_words(target: str, label: Value | None) -> str:
    """Say a class with its column's name, since a 1 or a yes says nothing by itself."""
    return f"{target} is {quoted(label)}"


def capitalised(text: str) -> str:
    """Begin a text with a capital, and leave the rest, which may be a user's names."""
    return text[:1].upper() + text[1:]


def amount(number: float) -> str:
    """Write four digits or a whole number, with thousands marked."""
    if math.isnan(number):
        return "-"
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def share_text(share: float) -> str:
    """Write a share in per cent with one decimal, or a dash if it is undefined."""
    return "-" if math.isnan(share) else f"{share:.1%}"


def three_decimals(number: float) -> str:
    """Write a measure such as Gini, or a dash if it is undefined."""
    return "-" if math.isnan(number) else f"{number:.3f}"


def introduce(fit: Fit, aim: str) -> str:
    """Give a report's first sentences: how many rules predict this `aim`, and from how many cases."""
    subject = "The model predicts"
    if fit.model:
        count = len(fit.model.predictor.rules)
        few_rules = {0: "No rule was found to predict", 1: "One rule predicts"}
        subject = few_rules.get(count, f"{count:,} rules predict")
    if not len(fit.dataset):
        return f"{subject} {aim}."
    if fit.n_rows:
        return f"{subject} {aim}. It was tested on {fit.n_rows:,} past cases."
    weighted = "" if fit.dataset.weights is None else ", each counted by its weight"
    return f"{subject} {aim}. The data has {len(fit.dataset):,} past cases{weighted}."
