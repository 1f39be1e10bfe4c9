"""Scorecards of a time to an event: points multiply the hazard."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table
from rulewright.hooks.parameters import NonNegative
from rulewright.literals import Token, number_text, value_text
from rulewright.models import printing
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.links.amounts import evidence_text, range_text, with_events
from rulewright.models.links.base import Band, Sum
from rulewright.models.links.odds import Doubling
from rulewright.models.parsing import Printed, items_of, number_of, whole_points
from rulewright.models.predictor import Predictor
from rulewright.models.printing import Line
from rulewright.models.rules import Rule

_MAX_DOUBLINGS = 1000.0


class Hazards(Sum):
    """A case with no points has the cumulative hazard `baseline[i]` at `times[i]`, in straight lines between.

    The table shows the survival at the times `shown`, for `bands` with the mean hazard of their training rows.
    """

    kind: ClassVar[str] = "survival_scorecard"
    noun: ClassVar[str] = "survival scorecard"
    expected: ClassVar[str] = "hazard_ratio"
    adverse: ClassVar[int] = 1

    doubling: Doubling
    times: list[NonNegative]
    baseline: list[NonNegative]
    shown: list[NonNegative] = []  # noqa: RUF012
    bands: list[Band] = []  # noqa: RUF012

    def predict(self, model: Predictor, found: Integers) -> NDArray[Any]:
        return np.exp2(np.clip(found[:, 0] / self.doubling, -_MAX_DOUBLINGS, _MAX_DOUBLINGS))

    def cumulative(self, times: Any) -> Floats:
        """Of a case with no points. Nothing is known past the last time, where it stays as it was."""
        start = [0.0] * (self.times[0] > 0)
        return np.asarray(np.interp(times, [*start, *self.times], [*start, *self.baseline]))

    def survival(self, hazards: Floats, times: Sequence[float] | Floats) -> Floats:
        """Rows by times."""
        return np.exp(-np.outer(hazards, self.cumulative(times)))

    def linked(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        total = self.total(model, tests)
        return (
            total
            if output == "score"
            else call("exp", call("*", call("double", total), math.log(2) / self.doubling))
        )

    def figures(self, model: Predictor, table: Table) -> dict[str, Any]:
        return {"points": model.totals(table)[:, 0]}

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        frame.insert(frame.columns.get_loc("support"), "points", [rule.points[0] for rule in model.rules])
        return with_events(model, frame)

    def constants(self, model: Predictor) -> dict[str, Any]:
        survival = zip(self.shown, self.survival(np.ones(1), self.shown)[0], strict=True)
        return {"points_to_double": self.doubling} | {
            f"base_survival_{time:g}": own for time, own in survival
        }

    def check(self, model: Predictor) -> None:
        super().check(model)
        if not len(self.times) == len(self.baseline) > 0 or np.any(np.diff([self.times, self.baseline]) < 0):
            raise ValueError("the baseline needs a cumulative hazard for each time, and neither may fall")

    def legend(self, model: Predictor) -> list[str]:
        how = "Add the points of every rule that matches; more points mean that the event comes sooner."
        ratio = f"Hazard ratio: against a case that differs only in this rule, {printing.WITH_INTERVAL}."
        return [how, ratio] if any(rule.evidence for rule in model.rules) else [how]

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        return f"{model.rules[index].points[0]:+.0f}"

    def comment(self, model: Predictor, index: int) -> str:
        return evidence_text(index, model.rules[index], f"hazard ratio {range_text(model.rules[index])}")

    def tables(self, model: Predictor) -> dict[str, pd.DataFrame]:
        survival = self.survival(np.array([band.mean for band in self.bands]), self.shown)
        rows = [
            (str(band), *map(printing.percent, (band.share, *own)))
            for band, own in zip(self.bands, survival.tolist(), strict=True)
        ]
        heads = ["Score", "Share of cases", *(f"at {number_text(time)}" for time in self.shown)]
        return {"Survival by score band": pd.DataFrame(rows, columns=heads)} if rows else {}

    def lines(self, model: Predictor, target: str) -> list[Line]:
        knots = [
            f"{number_text(h)} AT {number_text(t)}" for h, t in zip(self.baseline, self.times, strict=True)
        ]
        return [
            Line(f"SURVIVAL {value_text(target)}"),
            *self.rule_lines(model, target),
            *(line for own in self.tables(model).items() for line in printing.table_lines(*own)),
            Line(f"HAZARD DOUBLES EVERY {number_text(self.doubling)} POINTS"),
            *printing.listing("BASELINE", knots, "the cumulative hazard of a case with 0 points"),
        ]

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has("survival")

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        heads = printed.once(required=("survival", "hazard", "baseline"), repeated=("baseline",))
        printed.of(heads["survival"], printed.read_target)
        knots = [
            knot
            for own in printed.statements
            if own.keyword == "baseline"
            for knot in printed.of(own, _knots)
        ]
        with printed.at(heads["hazard"].number):
            if len(words := heads["hazard"].rest) != 4 or not 1e-6 <= number_of(words[2]) <= 1e12:
                raise ValueError("this line should be like `HAZARD DOUBLES EVERY 10 POINTS`")
        baseline, times = map(list, zip(*knots, strict=True))
        rules = tuple(own.rule(None, points) for own, points in printed.outcomes(whole_points))
        model = Predictor(
            rules, Rule((), points=(0,)), cls(doubling=number_of(words[2]), times=times, baseline=baseline)
        )
        with printed.at(heads["baseline"].number):
            model.link.check(model)
        return model


def _knots(tokens: Sequence[Token]) -> list[tuple[float, float]]:
    items = items_of(tokens, "at", "`BASELINE 0.05 AT 12, 0.11 AT 24`")
    return [(abs(number_of(hazard)), abs(number_of(time))) for hazard, time in items]
