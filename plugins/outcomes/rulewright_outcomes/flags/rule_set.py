"""A set of rules for one class: any that matches flags the row."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Floats, Value
from rulewright.hooks.parameters import Share
from rulewright.literals import value_text
from rulewright.models import FirstMatch, Rule
from rulewright.models.coverage import Coverage, CoverageWithDefault
from rulewright.models.printing import WITH_INTERVAL, Cells, Line, percent
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.values import of_one_type
from rulewright_outcomes.classes.precision import class_text, precision_cells
from rulewright_outcomes.flags.performance import SetPerformance

_SHAPE = (
    "a rule set is lines `IF ... THEN target = label` with one label, and last `OTHERWISE target = label`"
)
_ALTERNATIVES_PRINTED = 2


@attrs.frozen(slots=False, kw_only=True)
class RuleSet(FirstMatch):
    """A rule's evidence is for all rows that it matches. Learned rules stand in the order of falling risk.

    Attributes
    ----------
    probabilities : list of list of float, or None
        The probability of each class for the rows that each rule is the first to match, and last for the rest.
        These are true probabilities, so that of a flagged row may be under one half.
    outlook : SetPerformance or None
        What to expect of the rules together and alone.
    """

    kind = "set"
    noun = "set"
    keywords = ("otherwise",)

    probabilities: list[list[Share]] | None = None
    outlook: SetPerformance | None = None

    @property
    def coverage(self) -> Coverage:
        return CoverageWithDefault(self.bodies)

    @property
    def flags_every_row(self) -> bool:
        """Whether the default flags too, so that the rules decide nothing."""
        return self.default.label == self.positive

    @cached_property
    def rule_probabilities(self) -> Floats | None:
        return np.array(self.probabilities) if self.probabilities else None

    def relabelled(self, renamed: Mapping[Any, Value]) -> Self:
        return attrs.evolve(super().relabelled(renamed), positive=renamed[self.positive])

    def gains(self) -> Floats:
        return np.nan_to_num([rule.support * rule.expected for rule in self.rules])

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        probabilities = self.rule_probabilities
        frame["risk"] = (
            np.nan if probabilities is None else probabilities[:, self.classes.index(self.positive)]
        )
        if self.outlook is not None:
            alone = self.outlook.alone
            frame["alone_recall"] = [*(part.recall for part in alone), np.nan]
            frame["alone_precision"] = [*(part.precision if part.share else np.nan for part in alone), np.nan]
            if self.outlook.whole.value is not None:
                frame["alone_value"] = [*(part.value for part in alone), np.nan]
        return frame

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.outlook is None or not self.rules:
            return {}
        choices = {-1: "fewer flags", 0: "these rules", 1: "more flags"}
        rows = []
        for option in self.outlook.trade_off or [self.outlook.whole]:
            row = {
                "Choice": choices[np.sign(option.share - self.outlook.whole.share)],
                "Cases flagged": percent(option.share),
                "Flags that are right (precision)": percent(option.precision),
                "Caught (recall)": percent(option.recall),
            }
            if option.value is not None:
                row["Value caught"] = percent(option.value)
            rows.append(row)
        if self.is_recounted:
            return {"All rules together, on the recounted rows": pd.DataFrame(rows)}
        return {"What to expect of all rules together, and of other choices": pd.DataFrame(rows)}

    def legend(self) -> list[str]:
        if not self.rules:
            return [f"There is no rule, so every row gets {value_text(self.default.label)}."]
        how = f"A row is flagged as {value_text(self.positive)} if any rule matches."
        if self.outlook is None:
            return [how]
        return [
            how,
            f"Expected: the precision on new rows that match the rule, {WITH_INTERVAL}. "
            "Alone: the recall to expect that no other rule brings, and its precision.",
        ]

    def consequent(self, index: int, target: str) -> str:
        return class_text(target, self.positive)

    def evidence_cells(self, index: int) -> Cells:
        return precision_cells(self.rule_at(index))

    def comment(self, index: int) -> str:
        comment = super().comment(index)
        alone = self._alone_cells(index)
        if not alone:
            return comment
        value = f", {alone['value alone']} of value" if "value alone" in alone else ""
        return f"{comment}; alone {alone['alone']}{value}"

    def _alone_cells(self, index: int) -> Cells:
        """Give what a rule catches that no other rule does."""
        if self.outlook is None or index == len(self.rules):
            return {}
        alone = self.outlook.alone[index]
        if not alone.share:
            return {"alone": "nothing"}
        cells = {"alone": f"+{alone.recall:.1%} at {percent(alone.precision)}"}
        return cells if alone.value is None else cells | {"value alone": f"+{alone.value:.1%}"}

    def table_cells(self, index: int, target: str) -> Cells:
        return self.evidence_cells(index) | self._alone_cells(index)

    def n_shown(self) -> int:
        return len(self.rules)

    def closing_sentences(self, target: str) -> list[str]:
        return [f"Any other row gets {value_text(self.default.label)}."] if self.rules else []

    def lines(self, target: str) -> list[Line]:
        lines = self.rule_lines(target)
        lines.append(
            Line(f"OTHERWISE {class_text(target, self.default.label)}", self.comment(len(self.rules)))
        )
        if self.outlook is None:
            return lines
        whole = self.outlook.whole
        if self.rules and not self.flags_every_row:
            rows = "on the recounted rows" if self.is_recounted else "expected on new rows"
            lines.append(Line(f"# The whole set, {rows}: {whole}."))
        fewer = [option for option in self.outlook.trade_off if option.share < whole.share]
        more = [option for option in self.outlook.trade_off if option.share > whole.share]
        lines += [Line(f"#   Flagging fewer: {option}.") for option in fewer[-_ALTERNATIVES_PRINTED:]]
        lines += [Line(f"#   Flagging more:  {option}.") for option in more[:_ALTERNATIVES_PRINTED]]
        return lines

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        """A rule without THEN marks a set too, unless a line is that of a scorecard."""
        has_bare_rule = any(line.conditions and not line.rest for line in printed.statements)
        keywords = {line.keyword for line in printed.statements}
        return printed.has("otherwise") or (has_bare_rule and keywords <= {"if", "else", "predict"})

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        """Rules that are only conditions, as in a WHERE clause, flag a row as 1."""
        statements = printed.statements
        if all(statement.conditions and not statement.rest for statement in statements):
            return cls(tuple(statement.rule(1) for statement in statements), Rule((), 0), (0, 1), 1)
        labels: list[Value] = []
        for statement in statements:
            is_last = statement is statements[-1]
            with printed.at(statement.line):
                if statement.keyword != ("otherwise" if is_last else "if"):
                    raise ValueError(_SHAPE)
                labels.append(printed.label(statement.rest))
                if not is_last and labels[-1] != labels[0]:
                    raise ValueError(_SHAPE)
        labels = of_one_type(labels)
        *rules, default = map(Statement.rule, statements, labels)
        return cls(tuple(rules), default, tuple(sorted(set(labels))), labels[0])

    def validate(self) -> None:
        super().validate()
        if self.positive is None or any(rule.label != self.positive for rule in self.rules):
            raise ValueError("positive does not fit the listed rules and classes")
        shape = [len(self.classes)] * (len(self.rules) + 1)
        if self.probabilities is not None and list(map(len, self.probabilities)) != shape:
            raise ValueError("probabilities does not fit the listed rules and classes")
        if self.outlook is not None and len(self.outlook.alone) != len(self.rules):
            raise ValueError("outlook does not fit the listed rules")

    @classmethod
    def migrate(cls, document: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        stored["probabilities"] = stored.pop("chances", None)
        return super().migrate(document, stored)
