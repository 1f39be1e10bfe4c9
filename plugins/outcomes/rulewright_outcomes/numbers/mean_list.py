"""A list for a number: the first rule that matches gives its mean."""

import math
from collections.abc import Sequence
from typing import ClassVar, Self

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Floats, Table
from rulewright.literals import Token, number_text, value_text
from rulewright.models import FirstMatch, Rule
from rulewright.models.printing import WITH_INTERVAL, Cells
from rulewright.models.statements import Printed
from rulewright_engine.parsing.values import number_of, split_figure

# A figure is written to this many digits of the width of the narrowest interval, and to at most so many of its own.
_DIGITS_OF_WIDTH = 2
_MAX_DIGITS = 12


@attrs.frozen(slots=False)
class MeanList(FirstMatch):
    """A rule's label is the number that it predicts."""

    kind = "mean_list"
    noun = "list of means"
    statistic = "expected_mean"
    keywords: ClassVar[tuple[str, ...]] = ("else",)

    @classmethod
    def of(cls, rules: Sequence[Rule]) -> Self:
        """Make the list whose rules, the default last, predict their expected means as printed."""
        decimals = decimals_of(rules)
        *others, default = (attrs.evolve(rule, label=round(rule.expected, decimals) + 0.0) for rule in rules)
        return cls(tuple(others), default)

    @property
    def means(self) -> Floats:
        """What each rule predicts, with the default last."""
        return np.array([rule.label for rule in self.listed_rules()], np.float64)

    def predict(self, table: Table) -> Floats:
        return self.means[self.apply(table)]

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        frame.insert(frame.columns.get_loc("support"), "label", self.means)
        return frame

    def gains(self) -> Floats:
        """Give the squared error that each rule saves among the rows that reach it."""
        rows = np.nan_to_num([rule.support for rule in self.listed_rules()])
        reaching, totals = np.cumsum([rows[::-1], (rows * self.means)[::-1]], axis=1)[:, ::-1]
        later_means = totals[1:] / np.maximum(reaching[1:], 1e-300)
        sizes = rows[:-1] * reaching[1:] / np.maximum(reaching[:-1], 1e-300)
        return np.asarray(sizes * (self.means[:-1] - later_means) ** 2)

    def validate(self) -> None:
        labels = [rule.label for rule in self.listed_rules()]
        if self.classes or not all(isinstance(label, float) and math.isfinite(label) for label in labels):
            raise ValueError("each rule must predict a number")

    # --- Printing and parsing

    def legend(self) -> list[str]:
        meaning = f"Expected: the mean among new rows that reach the rule, {WITH_INTERVAL}."
        return [*super().legend(), meaning] if self.has_evidence else super().legend()

    def consequent(self, index: int, target: str) -> str:
        return f"MEAN({value_text(target)}) = {number_text(self.means[index])}"

    def estimate_text(self, rule: Rule) -> str:
        decimals = decimals_of(self.listed_rules())
        texts = (
            f"{round(number, decimals) + 0.0:.{max(decimals, 0)}f}"
            for number in (rule.expected, *rule.interval)
        )
        return "{} ({} to {})".format(*texts)

    def table_cells(self, index: int, target: str) -> Cells:
        if self.is_recounted or not self.has_evidence:  # the expected mean is then not the prediction
            return {f"then {target}": number_text(self.means[index])} | self.evidence_cells(index)
        cells = self.evidence_cells(index)
        return {f"expected mean of {target}": cells.pop("expected")} | cells

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return any(split_figure(statement.rest, "mean") for statement in printed.statements)

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        def read_mean(tokens: Sequence[Token]) -> float:
            parts = split_figure(tokens, "mean")
            if len(parts) != 2:
                raise ValueError("in a list of means, a rule ends like `MEAN(error) = 2.5`")
            printed.name_target(parts[:1])
            return float(number_of(parts[1]))

        *rules, default = (line.rule(printed.read(line, read_mean)) for line in printed.as_list())
        return cls(tuple(rules), default)


def decimals_of(rules: Sequence[Rule]) -> int:
    """Give the decimal places that these rules' means deserve."""
    known = [rule for rule in rules if math.isfinite(rule.interval[0])]
    width = min((rule.interval[1] - rule.interval[0] for rule in known), default=0)
    largest = max((abs(rule.expected) for rule in known), default=0)
    unit = max(width / 10 ** (_DIGITS_OF_WIDTH - 1), largest / 10 ** (_MAX_DIGITS - 1))
    return -math.floor(math.log10(unit or 1))
