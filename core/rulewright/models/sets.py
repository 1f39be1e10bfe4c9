"""A set of rules for one class: any that matches flags the row."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
import pydantic

from rulewright.data import Floats, Value
from rulewright.hooks.parameters import Share
from rulewright.literals import value_text
from rulewright.models import printing
from rulewright.models.fields import ReadCondition, StoredRule, dump_rules, restore_rules
from rulewright.models.first_match import FirstMatch
from rulewright.models.parsing import Printed, of_one_type
from rulewright.models.printing import Line, outcome_text, percent, rule_line
from rulewright.models.rules import Rule
from rulewright.runtime.stored import Stored

_SHAPE = (
    "a rule set is lines `IF ... THEN target = label` with one label, and last `OTHERWISE target = label`"
)


class Yield(Stored):
    """What flagging some rows should bring on new data. `share` is of all rows."""

    precision: Share
    recall: Share
    share: Share

    def __str__(self) -> str:
        return (
            f"precision {percent(self.precision)}, recall {percent(self.recall)}, "
            + f"flags {percent(self.share)} of rows"
        )


class Outlook(Stored):
    """`alone[rule]` is for the rows that no other rule flags; `trade_off` for other sets, the smallest first."""

    whole: Yield
    alone: list[Yield]
    trade_off: list[Yield]


class _StoredSet(Stored):
    rules: list[StoredRule] = pydantic.Field(min_length=1)
    positive: Value
    chances: list[list[Share]] | None
    outlook: Outlook | None


@attrs.frozen(slots=False)
class RuleSet(FirstMatch):
    """A rule's evidence is for all rows that it matches.

    The rules stand by falling risk, so that a row gets the `chances` of the strongest rule that it matches.
    Those are true probabilities: a flagged row may be under one half.
    """

    kind: ClassVar[str] = "set"
    keyword: ClassVar[str] = "otherwise"

    positive: Value
    chances: tuple[tuple[float, ...], ...] | None = None
    outlook: Outlook | None = None

    def probabilities(self) -> Floats:
        return np.array(self.chances) if self.chances else np.eye(len(self.classes))[self.label_indices()]

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame().assign(risk=self.probabilities()[:, self.classes.index(self.positive)])
        if self.outlook is not None:
            frame["alone_recall"] = [*(own.recall for own in self.outlook.alone), np.nan]
            frame["alone_precision"] = [
                *(own.precision if own.share else np.nan for own in self.outlook.alone),
                np.nan,
            ]
        return frame

    def gains(self) -> Floats:
        return np.nan_to_num([rule.support * rule.expected_precision for rule in self.rules])

    def legend(self) -> list[str]:
        sentences = [f"A row is flagged as {value_text(self.positive)} if any rule matches."]
        if not self.rules:
            return [f"There is no rule, so every row gets {value_text(self.default.label)}."]
        if self.outlook is None:
            return sentences
        return [
            *sentences,
            f"Expected: the precision on new rows that match the rule, {printing.WITH_INTERVAL}. "
            "Alone: the recall that no other rule brings, and its precision.",
        ]

    def lines(self, target: str) -> list[Line]:
        lines = []
        for index, rule in enumerate(self.rules):
            comment = printing.evidence_text(f"rule {index}", rule)
            if self.outlook is not None:
                alone = self.outlook.alone[index]
                comment += (
                    f"; alone +{alone.recall:.1%} at {percent(alone.precision)}"
                    if alone.share
                    else "; alone nothing"
                )
            lines.append(rule_line(rule.conditions, outcome_text(target, rule.label), comment))
        default = printing.evidence_text("default", self.default)
        lines.append(Line(f"OTHERWISE {outcome_text(target, self.default.label)}", default))
        if self.outlook is not None:
            if self.rules:
                lines.append(Line(f"# The whole set, expected on new rows: {self.outlook.whole}."))
            share = self.outlook.whole.share
            fewer, more = (
                [own for own in self.outlook.trade_off if sign * (own.share - share) > 0] for sign in (-1, 1)
            )
            lines += [Line(f"#   Flagging fewer: {own}.") for own in fewer[-2:]]
            lines += [Line(f"#   Flagging more:  {own}.") for own in more[:2]]
        return lines

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        labels: list[Value] = []
        for statement in printed.statements:
            with printed.at(statement.number):
                is_last = statement is printed.statements[-1]
                if statement.keyword != ("otherwise" if is_last else "if"):
                    raise ValueError(_SHAPE)
                labels.append(printed.label(statement.rest))
                if not is_last and labels[-1] != labels[0]:
                    raise ValueError(_SHAPE)
        labels = of_one_type(labels)
        *rules, default = map(Rule, (own.conditions for own in printed.statements), labels)
        return cls(tuple(rules), default, tuple(sorted(set(labels))), labels[0])

    def dump(self) -> dict[str, Any]:
        return {
            "rules": dump_rules(self.with_default()),
            "positive": self.positive,
            "chances": self.chances,
            "outlook": self.outlook and self.outlook.model_dump(),
        }

    @classmethod
    def restore(cls, stored: dict[str, Any], classes: tuple[Value, ...], read: ReadCondition) -> Self:
        checked = _StoredSet.model_validate(stored)
        *rules, default = restore_rules(checked.rules, classes, read, with_default=True)
        chances = None if checked.chances is None else tuple(map(tuple, checked.chances))
        if checked.positive not in classes or any(rule.label != checked.positive for rule in rules):
            raise ValueError("positive does not fit the listed rules and classes")
        if chances is not None and list(map(len, chances)) != [len(classes)] * len(checked.rules):
            raise ValueError("chances does not fit the listed rules and classes")
        if checked.outlook is not None and len(checked.outlook.alone) != len(rules):
            raise ValueError("outlook does not fit the listed rules")
        return cls(tuple(rules), default, classes, checked.positive, chances, checked.outlook)
