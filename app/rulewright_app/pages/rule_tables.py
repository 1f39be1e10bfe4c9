"""Each kind of model as tables in plain words."""

import math

import pandas as pd

from rulewright.data import Value
from rulewright.models import Model, NumberScorecard, Rule, RuleList, RuleSet, Scorecard
from rulewright.models.printing import percent
from rulewright.models.rules import for_class
from rulewright.report import Block, Code, Grid, Plot, Text
from rulewright_app.pages.plots import rule_intervals
from rulewright_app.pages.words import amount, conditions_in_words, outcome_in_words, quoted, share_range

_MAX_RULES_PLOTTED = 40
_EXPECTED = (
    "\u201cExpected\u201d is what new cases should show. It allows for the luck in having picked these rules "
    "from many. The true figure should lie in the likely range nine times in ten."
)
_GAPS = "A value that is not recorded meets no condition, unless the condition says so."


def rule_blocks(model: Model) -> list[Block]:
    match model.predictor:
        case RuleList() as rules:
            return _list(rules, model.target)
        case RuleSet() as rules:
            return _set(rules, model.target)
        case Scorecard() as card:
            return _scorecard(card, model.target)
        case NumberScorecard() as numbers:
            return _numbers(numbers, model.target)
    count = model.predictor.size()[0]
    return [
        Text(
            f"There are {count:,} rules, and all that fit a case vote on it. For rules to read, use the rule list."
        ),
        Code("The rules that matter most", str(model)),
    ]


def _list(rules: RuleList, target: str) -> list[Block]:
    positive = None if rules.risks is None else rules.positive
    shown = [for_class(rule, positive) for rule in rules.with_default()]
    measure = "right" if positive is None else f"that {outcome_in_words(target, positive)}"
    rows = [
        _start(index, rule) | {"Answer": outcome_in_words(target, rule.label)} | _evidence(own, measure)
        for index, (rule, own) in enumerate(zip(rules.with_default(), shown, strict=True))
    ]
    if positive is not None:
        for row, lift in zip(rows, rules.to_frame()["lift"], strict=True):
            row["Against the average case"] = f"{lift:.1f} times"
    how = "Go down the list, and stop at the first rule that fits the case."
    return [Text(f"{how} {_GAPS}"), Grid("", pd.DataFrame(rows)), Text(_EXPECTED), *_plot(shown, measure)]


def _set(rules: RuleSet, target: str) -> list[Block]:
    outcome = outcome_in_words(target, rules.positive)
    rows = [
        _start(index, rule) | _evidence(rule, f"that {outcome}") for index, rule in enumerate(rules.rules)
    ]
    if not rows:
        return [
            Text(
                f"There is no rule, so the answer for every case is: {outcome_in_words(target, rules.default.label)}."
            )
        ]
    blocks: list[Block] = []
    if (outlook := rules.outlook) is not None:
        for row, alone in zip(rows, outlook.alone, strict=True):
            row["Caught by this rule alone"] = f"{alone.recall:.1%}"
        choices = [
            (_choice(own.share, outlook.whole.share), *map(percent, (own.share, own.precision, own.recall)))
            for own in outlook.trade_off
        ]
        columns = ["Choice", "Cases flagged", "Flags that are right (precision)", "Caught (recall)"]
        blocks.append(
            Grid(
                "What to expect of all rules together, and of other choices",
                pd.DataFrame(choices, columns=columns),
            )
        )
    how = f"A case is flagged if any one rule fits it; their order does not matter. {_GAPS}"
    return [
        Text(how),
        Grid("", pd.DataFrame(rows)),
        Text(_EXPECTED),
        *blocks,
        *_plot(list(rules.rules), f"that {outcome}"),
    ]


def _choice(share: float, chosen: float) -> str:
    if share == chosen:
        return "these rules"
    return "fewer flags" if share < chosen else "more flags"


def _scorecard(card: Scorecard, target: str) -> list[Block]:
    shown = [for_class(rule, card.positive) for rule in card.rules]
    if card.positive is None:
        measure, heading = "of the favoured answer", ["Points behind the leader", "Weight"]
        start = _points_by_class(card.start, card.classes)
        how = (
            f"Each answer begins with its own points ({start or 'none'}). Add those of every rule that fits; "
            "the highest total wins. An answer's chance is its weight, from the table of points, "
            "over the sum of all weights."
        )
    else:
        measure = f"that {outcome_in_words(target, card.positive)}"
        heading = ["Total", f"Chance {measure}"]
        start = f" to {card.start[0]}" if card.start[0] else ""
        how = f"Add the points of every rule that fits the case{start}, and look the total up in the table of points."
    points = [
        _points_by_class(rule.points, card.classes) if card.positive is None else f"{rule.points[0]:+d}"
        for rule in card.rules
    ]
    rows = [
        _start(index, rule) | {"Points": points[index]} | _evidence(rule, measure)
        for index, rule in enumerate(shown)
    ]
    scale = "{:.6g}".format if card.positive is None else lambda risk: f"{100 * risk:.6g}%"
    table = pd.DataFrame([(points, scale(value)) for points, value in card.table().items()], columns=heading)
    table_of_points = Grid("Table of points (beyond its ends, take the nearest)", table)
    return [
        Text(f"{how} {_GAPS}"),
        Grid("", pd.DataFrame(rows)),
        Text(_EXPECTED),
        table_of_points,
        *_plot(shown, measure),
    ]


def _numbers(card: NumberScorecard, target: str) -> list[Block]:
    rows = [
        {
            "Rule": f"Rule {index}" + " (yours)" * rule.pinned,
            "When": conditions_in_words(rule.conditions),
            "Add": card.amount_text(rule.points),
            "Past cases": amount(rule.support),
            f"Expected average {target}": amount(rule.expected),
            "Likely range": f"{amount(rule.interval[0])} to {amount(rule.interval[1])}",
        }
        for index, rule in enumerate(card.rules)
    ]
    how = f"Begin with {card.amount_text(card.start).lstrip('+')}, and add the amount of every rule that fits the case."
    return [Text(f"{how} {_GAPS}"), Grid("", pd.DataFrame(rows)), Text(_EXPECTED)]


def _start(index: int, rule: Rule) -> dict[str, str]:
    name = f"Rule {index}" + " (yours)" * rule.pinned if rule.conditions else "Otherwise"
    return {"Rule": name, "When": conditions_in_words(rule.conditions) or "no rule above fits"}


def _evidence(rule: Rule, measure: str) -> dict[str, str]:
    known = bool(rule.support) and not math.isnan(rule.support)
    heading = "Expected to be right" if measure == "right" else f"Expected chance {measure}"
    return {
        "Past cases": amount(rule.support),
        heading: percent(rule.expected_precision) if known else "-",
        "Likely range": share_range(rule.interval) + " (few cases)" * rule.thin if known else "-",
        "Seen in past cases": percent(rule.training_precision) or "-",
    }


def _points_by_class(points: tuple[int, ...], classes: tuple[Value, ...]) -> str:
    return ", ".join(
        f"{own:+d} for {quoted(label)}" for own, label in zip(points, classes, strict=True) if own
    )


def _plot(rules: list[Rule], measure: str) -> list[Block]:
    named = {
        _start(index, rule)["Rule"]: rule
        for index, rule in enumerate(rules[:_MAX_RULES_PLOTTED])
        if rule.support
    }
    axis = "Answers that are right" if measure == "right" else f"Chance {measure}"
    return [Plot("How sure each rule is", rule_intervals(named, axis))] if len(named) > 1 else []
