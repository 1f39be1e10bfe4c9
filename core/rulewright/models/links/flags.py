"""A set of rules for one class: any that matches flags the row."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from rulewright.data import Floats, Integers, Table, Value
from rulewright.hooks.parameters import Share
from rulewright.literals import value_text
from rulewright.models import printing
from rulewright.models.links.base import FirstMatch, Link
from rulewright.models.parsing import Printed, of_one_type
from rulewright.models.predictor import Predictor
from rulewright.models.printing import Line, outcome_text, percent
from rulewright.models.rules import Rule, decided_counts
from rulewright.runtime.stored import Stored

_SHAPE = (
    "a rule set is lines `IF ... THEN target = label` with one label, and last `OTHERWISE target = label`"
)


class Yield(Stored):
    """What flagging some rows brings. `share` is of all rows, and `value` of the positives' amounts."""

    precision: Share
    recall: Share
    share: Share
    value: Share | None = None
    value_interval: list[Share] | None = None

    def __str__(self) -> str:
        value = "" if self.value is None else f", value caught {percent(self.value)}"
        if self.value_interval:
            value += f" ({' to '.join(map(percent, self.value_interval))})"
        figures = f"precision {percent(self.precision)}, recall {percent(self.recall)}"
        return f"{figures}{value}, flags {percent(self.share)} of rows"


class Outlook(Stored):
    """`alone[rule]` is for the rows that no other rule flags; `trade_off` for other sets, the smallest first."""

    whole: Yield
    alone: list[Yield]
    trade_off: list[Yield]


class Flags(FirstMatch):
    """A row gets the `chances` of the first rule that it matches; learned rules stand by falling risk.

    Those are true probabilities: a flagged row may be under one half.
    """

    kind: ClassVar[str] = "set"
    noun: ClassVar[str] = "set"
    combines: ClassVar[Literal["first match", "any match", "sum"]] = "any match"

    probabilities: list[list[Share]] | None = None
    outlook: Outlook | None = None

    def by_rule(self, model: Predictor) -> Floats | None:
        return np.array(self.probabilities) if self.probabilities else None

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        chances = model.chances_by_rule
        frame["risk"] = np.nan if chances is None else chances[:, model.classes.index(model.positive)]
        if self.outlook is not None:
            frame["alone_recall"] = [*(own.recall for own in self.outlook.alone), np.nan]
            frame["alone_precision"] = [
                *(y.precision if y.share else np.nan for y in self.outlook.alone),
                np.nan,
            ]
            if self.outlook.whole.value is not None:
                frame["alone_value"] = [*(own.value for own in self.outlook.alone), np.nan]
        return frame

    def gains(self, model: Predictor) -> Floats:
        return np.nan_to_num([rule.support * rule.expected_precision for rule in model.rules])

    def recounted(self, model: Predictor, table: Table, labels: Integers, weights: Floats) -> Link:
        counts = decided_counts(
            model.apply(table), labels, weights, (len(model.rules) + 1, len(model.classes))
        )
        counts += (
            counts.sum(axis=0) / counts.sum()
        )  # one imagined row keeps a rule that is never reached in bounds
        return Flags(probabilities=(counts / counts.sum(axis=1, keepdims=True)).tolist())

    def check(self, model: Predictor) -> None:
        if model.positive is None or any(rule.label != model.positive for rule in model.rules):
            raise ValueError("positive does not fit the listed rules and classes")
        shape = [len(model.classes)] * (len(model.rules) + 1)
        if self.probabilities is not None and list(map(len, self.probabilities)) != shape:
            raise ValueError("probabilities does not fit the listed rules and classes")
        if self.outlook is not None and len(self.outlook.alone) != len(model.rules):
            raise ValueError("outlook does not fit the listed rules")

    def legend(self, model: Predictor) -> list[str]:
        if not model.rules:
            return [f"There is no rule, so every row gets {value_text(model.default.label)}."]
        how = f"A row is flagged as {value_text(model.positive)} if any rule matches."
        if self.outlook is None:
            return [how]
        return [
            how,
            f"Expected: the precision on new rows that match the rule, {printing.WITH_INTERVAL}. "
            "Alone: the recall that no other rule brings, and its precision.",
        ]

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        return outcome_text(target, model.positive)

    def comment(self, model: Predictor, index: int) -> str:
        comment = printing.evidence_text(f"rule {index}", model.rules[index])
        if self.outlook is None:
            return comment
        if not (alone := self.outlook.alone[index]).share:
            return f"{comment}; alone nothing"
        value = "" if alone.value is None else f", +{alone.value:.1%} of value"
        return f"{comment}; alone +{alone.recall:.1%} at {percent(alone.precision)}{value}"

    def lines(self, model: Predictor, target: str) -> list[Line]:
        default = printing.evidence_text("default", model.default)
        lines = [
            *self.rule_lines(model, target),
            Line(f"OTHERWISE {outcome_text(target, model.default.label)}", default),
        ]
        if self.outlook is not None:
            if model.rules:
                lines.append(Line(f"# The whole set, expected on new rows: {self.outlook.whole}."))
            share = self.outlook.whole.share
            fewer, more = (
                [own for own in self.outlook.trade_off if sign * (own.share - share) > 0] for sign in (-1, 1)
            )
            lines += [Line(f"#   Flagging fewer: {own}.") for own in fewer[-2:]]
            lines += [Line(f"#   Flagging more:  {own}.") for own in more[:2]]
        return lines

    def tables(self, model: Predictor) -> dict[str, pd.DataFrame]:
        if self.outlook is None or not model.rules:
            return {}
        chosen, rows = self.outlook.whole.share, []
        for own in self.outlook.trade_off or [self.outlook.whole]:
            choice = (
                "these rules"
                if own.share == chosen
                else "fewer flags"
                if own.share < chosen
                else "more flags"
            )
            row = {"Choice": choice, "Cases flagged": percent(own.share)}
            row |= {
                "Flags that are right (precision)": percent(own.precision),
                "Caught (recall)": percent(own.recall),
            }
            rows.append(row | ({} if own.value is None else {"Value caught": percent(own.value)}))
        return {"What to expect of all rules together, and of other choices": pd.DataFrame(rows)}

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has("otherwise") or any(own.conditions and not own.rest for own in printed.statements)

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        """Rules that are only conditions, as in a WHERE clause, flag a row as 1."""
        if all(own.conditions and not own.rest for own in printed.statements):
            return Predictor(tuple(own.rule(1) for own in printed.statements), Rule((), 0), cls(), (0, 1), 1)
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
        *rules, default = (own.rule(label) for own, label in zip(printed.statements, labels, strict=True))
        return Predictor(tuple(rules), default, cls(), tuple(sorted(set(labels))), labels[0])
