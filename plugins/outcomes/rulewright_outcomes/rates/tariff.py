"""A tariff: factors that multiply."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table, Value
from rulewright.literals import Token, number_text, value_text
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.printing import WITH_INTERVAL
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.values import factor_of
from rulewright_engine.scorecards.base import Scorecard

# The logarithms of factors are added up as whole numbers of this unit, which leaves a rate 11 exact digits.
_LOG_UNIT = 1e13


@attrs.frozen(slots=False, kw_only=True)
class Tariff(Scorecard):
    """A rule's points are its factor.

    Attributes
    ----------
    per : str or None
        The name of the exposure, for one unit of which the estimate is.
    power : int
        The power of the mean by which the variance grows: 1 for counts, and 2 for costs.
    """

    kind = "tariff"
    noun = "tariff"
    statistic = "expected_rate"
    keywords = ("tariff", "start")
    instructions = "Begin with START, and multiply by the factor of every rule that matches."
    meaning = f"Expected: the mean among new rows that match the rule, {WITH_INTERVAL}."

    per: str | None = None
    power: int = 1

    def whole_points(self, points: Sequence[float]) -> Sequence[int]:
        return [round(math.log(factor) * _LOG_UNIT) for factor in points]

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        distinct, indices = np.unique(totals[:, 0], return_inverse=True)
        return np.array([float(f"{rate:.11g}") for rate in np.exp(distinct / _LOG_UNIT)])[indices]

    def stated_effects(self) -> tuple[str, Floats]:
        log_factors = np.log([rule.points[0] for rule in (self.default, *self.rules)])
        return "poisson" if self.power == 1 else "gamma", log_factors

    def total_formula(self, tests: Sequence[Formula], index: int = 0) -> Formula:
        pairs = zip(tests, self.rules, strict=True)
        factors = (call("cases", test, float(rule.points[0]), 1.0) for test, rule in pairs)
        return call("*", call("double", self.default.points[0]), *factors)

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        return self.total_formula(tests)

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        return self.constants()

    def point_columns(self) -> dict[str, list[float]]:
        return {"factor": [rule.points[0] for rule in self.rules]}

    def validate(self) -> None:
        rules = (self.default, *self.rules)
        if self.classes or any(len(rule.points) != 1 or rule.points[0] <= 0 for rule in rules):
            raise ValueError("a tariff has no classes, and each rule has one factor above zero")

    def legend(self) -> list[str]:
        sentences = super().legend()
        if self.per:
            sentences[0] += f" The result is for one unit of {value_text(self.per)}."
            sentences[1:] = [sentence.replace("the mean", "the rate") for sentence in sentences[1:]]
        return sentences

    def heading(self, target: str) -> str:
        return f"{value_text(target)} PER {value_text(self.per)}" if self.per else value_text(target)

    def points_text(self, points: Sequence[float]) -> str:
        return f"x {number_text(points[0])}"

    def start_text(self) -> str:
        return number_text(self.default.points[0])

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        heading = lines["tariff"]
        has_per = len(heading.rest) == 3 and heading.rest[1].is_symbol("per")
        with printed.at(heading.line):
            printed.name_target(heading.rest[:1] if has_per else heading.rest)
        return {"per": heading.rest[2].text} if has_per else {}

    @classmethod
    def read_points(cls, tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[float, ...]:
        return (factor_of(tokens),)

    @classmethod
    def read_start(cls, tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[float, ...]:
        return (factor_of([Token("x"), *tokens]),)
