"""A model as tables in plain words."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from rulewright.models import Model, Predictor, Rule
from rulewright.models.printing import percent
from rulewright.models.rules import for_class
from rulewright.models.words import conditions_in_words, quoted
from rulewright.report import Block, Code, Grid, Plot, Text
from rulewright_app.pages.plots import rule_intervals
from rulewright_app.pages.words import amount, outcome_in_words, share_range

_MAX_RULES_PLOTTED = 40
_EXPECTED = (
    "\u201cExpected\u201d is what new cases should show. It is corrected for the optimism of having picked these "
    "rules from many. The true figure should lie in the likely range nine times in ten."
)
_HOW = {
    "first match": "Go down the list, and stop at the first rule that fits the case.",
    "any match": "A case is flagged if any one rule fits it; their order does not matter.",
}
_NUMBERS = {"expected_mean": "Expected average", "expected_rate": "Expected", "hazard_ratio": "Hazard ratio"}


def rule_blocks(model: Model, more: Mapping[str, Sequence[str]], their_help: str) -> list[Block]:
    """`more` are further columns, each with a cell for every rule."""
    predictor = model.predictor
    if predictor.packed is not None:
        count = f"There are {len(predictor.rules):,} rules, and all that fit a case vote on it."
        return [
            Text(f"{count} For rules to read, use the rule list."),
            Code("The rules that matter most", str(model)),
        ]
    rules = predictor.with_default() if predictor.is_ordered else tuple(predictor.rules)
    if not rules and not predictor.is_sum:
        answer = outcome_in_words(model.target, predictor.default.label)
        return [Text(f"There is no rule, so the answer for every case is: {answer}.")]
    frame, shown = predictor.to_frame(), [for_class(rule, predictor.positive) for rule in rules]
    chance = f"chance that {outcome_in_words(model.target, predictor.positive)}"
    measure = "share that is right" if predictor.positive is None else chance
    rows = [
        {"Rule": _name(index, rule), "When": conditions_in_words(rule.conditions) or "no rule above fits"}
        | _outcome(predictor, index, rule, model.target)
        | (_evidence(own, measure) if model.classes else _means(own, _NUMBERS[predictor.link.expected]))
        for index, (rule, own) in enumerate(zip(rules, shown, strict=True))
    ]
    table = pd.DataFrame(rows)
    for name, heading, text in [
        ("lift", "Against the average case", "{:.1f} times"),
        ("alone_recall", "Caught by this rule alone", "{:.1%}"),
        ("alone_value", "Value caught by this rule alone", "{:.1%}"),
    ]:
        if name in frame:
            table[heading] = frame[name][: len(table)].map(text.format)
    how = _HOW.get(predictor.link.combines) or predictor.link.legend(predictor)[0]
    start = [
        line.text for line in predictor.lines(model.target) if line.text.startswith(("START ", "LIMIT "))
    ]
    named = {
        _name(index, rule): rule for index, rule in enumerate(shown[:_MAX_RULES_PLOTTED]) if rule.support
    }
    return [
        Text(" ".join([how, *(f"{own}." for own in start), *_gaps(model)])),
        Grid("", table.assign(**{heading: list(cells)[: len(table)] for heading, cells in more.items()})),
        Text(f"{_EXPECTED} {their_help}".strip()),
        *(Grid(title, own) for title, own in predictor.link.tables(predictor).items()),
        *(
            [Plot("How sure each rule is", rule_intervals(named, measure[0].upper() + measure[1:]))]
            if model.classes and len(named) > 1
            else []
        ),
    ]


def _gaps(model: Model) -> list[str]:
    fills = [
        (own, column.fill)
        for own in model.tested
        if (column := model.schema.get(own.name)) and column.fill is not None
    ]
    typical = ", ".join(
        f"{own.name} as {'its middle date' if own.is_date else quoted(fill)}" for own, fill in fills
    )
    return [
        *[f"Where the past cases had no gaps, a gap counts as a typical value: {typical}."] * bool(fills),
        *["A missing value meets no condition, unless the condition says so."]
        * (len(fills) < len(model.tested)),
    ]


def _name(index: int, rule: Rule) -> str:
    return (rule.name or f"Rule {index}") + " (yours)" * rule.pinned if rule.conditions else "Otherwise"


def _outcome(predictor: Predictor, index: int, rule: Rule, target: str) -> dict[str, str]:
    if predictor.is_sum:
        return {
            "Points" if predictor.classes or predictor.link.adverse else "Effect": predictor.link.outcome(
                predictor, index, target
            )
        }
    return {"Answer": outcome_in_words(target, rule.label)} if predictor.is_ordered else {}


def _evidence(rule: Rule, measure: str) -> dict[str, str]:
    known = bool(rule.support) and not math.isnan(rule.support)
    return {
        "Past cases": amount(rule.support),
        f"Expected {measure}": percent(rule.expected_precision) if known else "-",
        "Likely range": share_range(rule.interval) + " (few cases)" * rule.thin if known else "-",
        "Seen in past cases": percent(rule.training_precision) or "-",
    }


def _means(rule: Rule, heading: str) -> dict[str, str]:
    counts = {name.capitalize(): getattr(rule.evidence, name, None) for name in ("events", "exposure")}
    return {
        "Past cases": amount(rule.support),
        **{name: amount(count) for name, count in counts.items() if count is not None},
        heading: amount(rule.expected),
        "Likely range": " to ".join(map(amount, rule.interval)),
    }
