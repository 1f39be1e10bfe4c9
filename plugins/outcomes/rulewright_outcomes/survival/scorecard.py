"""The scorecard of a time to an event: points multiply the hazard."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers
from rulewright.hooks.parameters import NonNegative
from rulewright.literals import number_text
from rulewright.models import Rule
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.printing import WITH_INTERVAL, Line, listing, percent, table_lines
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.values import items_of, number_of
from rulewright_engine.scorecards.base import MAX_DOUBLINGS, RiskScorecard


@attrs.frozen(slots=False, kw_only=True)
class SurvivalScorecard(RiskScorecard):
    """It predicts the hazard relative to a case with no points. Its bands hold their rows' mean hazard.

    Attributes
    ----------
    times, baseline : list of float
        A case with no points has the cumulative hazard `baseline[i]` at `times[i]`, in straight lines between.
    shown : list of float
        The times at which the printed table gives the survival.
    """

    kind = "survival_scorecard"
    noun = "survival scorecard"
    statistic = "hazard_ratio"
    keywords = ("survival", "hazard", "baseline")
    repeatable_keywords = ("baseline",)
    instructions = "Add the points of every rule that matches; more points mean that the event comes sooner."
    meaning = f"Hazard ratio: against a case that differs only in this rule, {WITH_INTERVAL}."
    always_starts = False
    scale_line = "HAZARD DOUBLES EVERY {doubling} POINTS"
    scale_example = "HAZARD DOUBLES EVERY 10 POINTS"

    times: list[NonNegative]
    baseline: list[NonNegative]
    shown: list[NonNegative] = attrs.field(factory=list)

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        return np.exp2(np.clip(totals[:, 0] / self.doubling, -MAX_DOUBLINGS, MAX_DOUBLINGS))

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        total = self.total_formula(tests)
        if output == "score":
            return total
        return call("exp", call("*", call("double", total), math.log(2) / self.doubling))

    def cumulative_hazard(self, times: Any) -> Floats:
        """Give that of a case with no points. Nothing is known past the last time, where it stays as it was."""
        origin = [0.0] if self.times[0] > 0 else []
        return np.asarray(np.interp(times, origin + self.times, origin + self.baseline))

    def survival(self, hazards: Floats, times: Sequence[float] | Floats) -> Floats:
        """Give `survival[row, time]` for rows with these relative hazards."""
        return np.exp(-np.outer(hazards, self.cumulative_hazard(times)))

    def constants(self) -> dict[str, Any]:
        (base_survival,) = self.survival(np.ones(1), self.shown)
        by_time = {
            f"base_survival_{time:g}": share for time, share in zip(self.shown, base_survival, strict=True)
        }
        return {"points_to_double": self.doubling} | by_time

    def tables(self) -> dict[str, pd.DataFrame]:
        survival = self.survival(np.array([band.mean for band in self.bands]), self.shown).tolist()
        rows = [
            (str(band), *map(percent, (band.share, *shares)))
            for band, shares in zip(self.bands, survival, strict=True)
        ]
        headings = ["Score", "Share of cases", *(f"at {number_text(time)}" for time in self.shown)]
        return {"Survival by score band": pd.DataFrame(rows, columns=headings)} if rows else {}

    def validate(self) -> None:
        super().validate()
        _check_baseline(self.times, self.baseline)

    def estimate_text(self, rule: Rule) -> str:
        return super().estimate_text(rule).replace("expected", "hazard ratio")

    def closing_lines(self) -> list[Line]:
        pairs = zip(self.baseline, self.times, strict=True)
        knots = [f"{number_text(hazard)} AT {number_text(time)}" for hazard, time in pairs]
        baseline = listing("BASELINE", knots, "the cumulative hazard of a case with 0 points")
        return table_lines(self.tables()) + super().closing_lines() + baseline

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        times = []
        baseline = []
        for statement in printed.statements:
            if statement.keyword == "baseline":
                with printed.at(statement.line):
                    for hazard, time in items_of(statement.rest, "at", "`BASELINE 0.05 AT 12, 0.11 AT 24`"):
                        baseline.append(abs(number_of(hazard)))
                        times.append(abs(number_of(time)))
        if "baseline" not in lines:
            with printed.at(printed.last_line):
                raise ValueError("a line BASELINE is lacking")
        with printed.at(lines["baseline"].line):
            _check_baseline(times, baseline)
        return super().read_fields(printed, lines) | {"times": times, "baseline": baseline}


def _check_baseline(times: list[float], baseline: list[float]) -> None:
    if not len(times) == len(baseline) > 0 or np.any(np.diff([times, baseline]) < 0):
        raise ValueError("the baseline needs a cumulative hazard for each time, and neither may fall")
