"""A tariff: factors that multiply."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data import Integers, Table, Value
from rulewright.hooks.parameters import NonNegative
from rulewright.literals import Token, number_text, value_text
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.printing import WITH_INTERVAL, Cells, figure
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.values import factor_of
from rulewright_engine.scorecards.base import PER_STEP, LinkScale, Scorecard, steps_formula

# The logarithms of factors are added up as whole numbers of this unit, which leaves a rate 11 exact digits.
_LOG_UNIT = 1e13


@attrs.frozen(slots=False, kw_only=True)
class Tariff(Scorecard):
    """A rule's points are its factor.

    Attributes
    ----------
    per : str or None
        The name of the exposure, for one unit of which the estimate is.
    power : float
        The power of the mean by which the variance grows: 1 for counts, 2 for costs, and between for pure premiums.
    factor_intervals : list of list of float or None
        For each rule, what the training rows say of its factor, or of that of one step of its slope.
    """

    kind = "tariff"
    noun = "tariff"
    statistic = "expected_rate"
    keywords = ("tariff", "start")
    instructions = "Begin with START, and multiply by the factor of every rule that matches."
    meaning = f"Expected: the mean among new rows that match the rule, {WITH_INTERVAL}."
    points_heading = "factor"
    no_points = 1.0

    per: str | None = None
    power: NonNegative = 1
    factor_intervals: list[list[NonNegative]] | None = None

    def whole_points(self, points: Sequence[float]) -> Sequence[int]:
        return [round(math.log(factor) * _LOG_UNIT) for factor in points]

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        distinct, indices = np.unique(totals[:, 0], return_inverse=True)
        return np.array([float(f"{rate:.11g}") for rate in self.amount(distinct)])[indices]

    def amount(self, points: Any) -> Any:
        return np.exp(points / _LOG_UNIT)

    def link_scale(self) -> LinkScale:
        loss = {"use": "tweedie", "power": self.power}
        return LinkScale(loss, math.log(self.default.points[0]), 1 / _LOG_UNIT)

    def total_formula(self, tests: Sequence[Formula], index: int = 0) -> Formula:
        factors = []
        for test, rule in zip(tests, self.rules, strict=True):
            if self.has_points(rule):
                factors.append(call("cases", test, float(rule.points[0]), 1.0))
            if rule.slope:
                logarithm = call("*", math.log(rule.slope.points[0]), steps_formula(rule, test))
                factors.append(call("cases", test, call("exp", logarithm), 1.0))
        return call("*", call("double", self.default.points[0]), *factors)

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        return self.total_formula(tests)

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        return self.constants()

    def point_columns(self, points: Sequence[Sequence[float]]) -> dict[str, list[float]]:
        return {"factor": [factor for (factor,) in points]}

    def bin_columns(self) -> dict[str, Any]:
        factors = [(rule.slope or rule).points[0] for rule in self.rules]
        low, high = np.reshape(self.factor_intervals or [math.nan] * 2 * len(factors), (-1, 2)).T
        return super().bin_columns() | {"points": factors, "factor": factors, "low": low, "high": high}

    def can_state(self, points: Sequence[float]) -> bool:
        return len(points) == 1 and points[0] > 0

    def validate(self) -> None:
        super().validate()
        if self.factor_intervals and np.shape(self.factor_intervals) != (len(self.rules), 2):
            raise ValueError("each rule needs an interval of its factor")

    def evidence_cells(self, index: int, heading: str = "factor") -> Cells:
        cells = super().evidence_cells(index)
        if not (cells and self.factor_intervals):
            return cells
        low, high = self.factor_intervals[index]
        if not low < high:
            return {"base level": ""} | cells
        per_step = PER_STEP if self.rules[index].slope else ""
        return {heading: f"{figure(low)} to {figure(high)}{per_step}"} | cells

    def table_cells(self, index: int, target: str) -> Cells:
        return self.points_cells(self.rules[index].points) | self.evidence_cells(index, "its interval")

    @property
    def events_name(self) -> str:
        return "events" if self.power == 1 else "total"

    def legend(self) -> list[str]:
        sentences = super().legend()
        if self.per:
            sentences[0] += f" The result is for one unit of {value_text(self.per)}."
            sentences[1:] = [sentence.replace("the mean", "the rate") for sentence in sentences[1:]]
        if self.factor_intervals:
            sentences.append(
                f"Factor: against the column's base level, {WITH_INTERVAL} from the training rows."
            )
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
