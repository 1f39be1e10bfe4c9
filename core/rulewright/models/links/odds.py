"""Scorecards of two classes: one total of whole points gives the odds of the positive class."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table
from rulewright.hooks.parameters import Positive
from rulewright.literals import number_text, value_text
from rulewright.models import printing
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.links import tables
from rulewright.models.links.base import Band, Link, Sum
from rulewright.models.parsing import Printed, number_of, of_one_type, whole_points
from rulewright.models.predictor import Predictor
from rulewright.models.printing import Line, outcome_text
from rulewright.models.rules import Rule, for_class

Doubling = Annotated[float, Ge(1e-6), Le(1e12)]
SCORE_SHAPE = "write `SCORE target = label AGAINST other`, or `SCORE target` and a line START"
ODDS_SHAPE = (
    "this line should be like `ODDS DOUBLE EVERY 5 POINTS`, for two classes followed by `AND ARE EVEN AT 20`"
)
EXPECTED = f"Expected: the share of that class among new rows that match the rule, {printing.WITH_INTERVAL}."
_MAX_DOUBLINGS = 1000.0


class _Points(Sum):
    """A rule's label is the class that it speaks for. `bands` are of the training rows, with their mean risk."""

    noun: ClassVar[str] = "scorecard"
    #: The first word of the line that states the odds.
    keyword: ClassVar[str]

    doubling: Doubling
    bands: list[Band] = []  # noqa: RUF012

    @abstractmethod
    def risk(self, totals: Integers) -> Floats:
        """The probability of the positive class."""

    @abstractmethod
    def risk_formula(self, model: Predictor, total: Formula) -> Formula: ...

    @abstractmethod
    def odds_lines(self, model: Predictor) -> list[Line]: ...

    @classmethod
    @abstractmethod
    def from_numbers(cls, numbers: Sequence[float]) -> Link:
        """Those of the line that states the odds."""

    def n_totals(self, model: Predictor) -> int:
        return int(len(model.classes) == 2 and model.positive is not None)

    def predict(self, model: Predictor, found: Integers) -> NDArray[Any]:
        return np.asarray(self.chances(model, found).argmax(axis=1))

    def chances(self, model: Predictor, found: Integers) -> Floats:
        distinct, places = np.unique(found[:, 0], return_inverse=True)
        risk = self.risk(distinct)[places]
        return np.column_stack([risk if label == model.positive else 1 - risk for label in model.classes])

    def linked(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        total, labels = self.total(model, tests), np.array(model.classes, dtype=object)
        if output == "prediction":
            return tables.steps(
                total, lambda t: labels[self.predict(model, t[:, None])], *tables.reach(model.terms)
            )
        if output == "score":
            return total
        risk = self.risk_formula(model, total)
        return risk if model.classes[place] == model.positive else call("-", 1, risk)

    def figures(self, model: Predictor, table: Table) -> dict[str, Any]:
        totals = model.totals(table)[:, 0]
        return {"risk": self.risk(totals), "points": totals}

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        frame.insert(frame.columns.get_loc("support"), "points", [rule.points[0] for rule in model.rules])
        return frame

    def constants(self, model: Predictor) -> dict[str, Any]:
        own = self.model_dump(exclude={"bands", "doubling"})
        return {
            "positive": model.positive,
            "start": model.default.points[0],
            "points_to_double": self.doubling,
            **own,
        }

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        return f"{model.rules[index].points[0]:+.0f}"

    def comment(self, model: Predictor, index: int) -> str:
        shown = for_class(model.rules[index], model.positive)
        return printing.evidence_text(f"rule {index}", shown, f"expected {value_text(shown.label)}")

    def lines(self, model: Predictor, target: str) -> list[Line]:
        other, start = model.classes[1 - model.classes.index(model.positive)], model.default.points[0]
        return [
            Line(f"SCORE {outcome_text(target, model.positive)} AGAINST {value_text(other)}"),
            *[Line(f"START {start:+.0f}")] * bool(start),
            *self.rule_lines(model, target),
            *self.odds_lines(model),
        ]

    def tables(self, model: Predictor) -> dict[str, pd.DataFrame]:
        rows = [
            (str(band), printing.percent(band.share), f"{printing.figure(100 * band.mean)}%")
            for band in self.bands
        ]
        heads = ["Score", "Share of cases", f"Risk of {value_text(model.positive)}"]
        return {"Score bands": pd.DataFrame(rows, columns=heads)} if rows else {}

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has(cls.keyword) and any(
            own.keyword == "score" and len(own.rest) > 1 for own in printed.statements
        )

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        heads = printed.once(required=("score", cls.keyword), optional=("start",))
        with printed.at(heads["score"].number):
            head = heads["score"].rest
            if len(head) != 5 or not head[3].is_symbol("against") or head[2].text == head[4].text:
                raise ValueError(SCORE_SHAPE)
            labels = of_one_type([printed.label(head[:3]), head[4].value()])
        with printed.at(heads[cls.keyword].number):
            words = heads[cls.keyword].rest
            link = cls.from_numbers([number_of(own) for own in words if not own.text.isalpha()])
        rules = [
            own.rule(labels[points * cls.adverse < 0], points)
            for own, points in printed.outcomes(whole_points)
        ]
        start = printed.of(heads["start"], whole_points) if "start" in heads else 0
        return Predictor(tuple(rules), Rule((), points=(start,)), link, tuple(sorted(labels)), labels[0])


class Odds(_Points):
    """The odds are even at `even` points, and `doubling` points double them. A risk is what the table says."""

    kind: ClassVar[str] = "scorecard"
    keyword: ClassVar[str] = "odds"
    adverse: ClassVar[int] = 1

    even: float = 0.0

    def risk(self, totals: Integers) -> Floats:
        odds = np.exp2(-np.abs(totals - self.even) / self.doubling)
        lesser = tables.as_printed(odds / (1 + odds))
        return np.asarray(
            np.where(totals > self.even, np.maximum(1 - lesser, 0.501), lesser).round(tables.MAX_DECIMALS)
        )

    def risk_formula(self, model: Predictor, total: Formula) -> Formula:
        return tables.steps(total, self.risk, *tables.reach(model.terms))

    def table(self, model: Predictor) -> dict[int, str]:
        """The risk for the totals that can occur. Beyond its ends, the nearest holds."""
        sums = {model.default.points[0]}
        for rule in model.rules:
            sums |= {total + rule.points[0] for total in sums} if len(sums) <= tables.MAX_TABLE else set()
        points = np.array(sorted(sums), dtype=np.int64)
        risks = tables.where_it_changes(points, self.risk(points))
        return {total: f"{tables.decimals(100 * risk, 4)}%" for total, risk in risks.items()}

    def legend(self, model: Predictor) -> list[str]:
        how = "Add the points of every rule that matches, and look the total up in the table."
        return [how, EXPECTED] if any(rule.evidence for rule in model.rules) else [how]

    def odds_lines(self, model: Predictor) -> list[Line]:
        odds = (
            f"ODDS DOUBLE EVERY {number_text(self.doubling)} POINTS AND ARE EVEN AT {number_text(self.even)}"
        )
        title = f"Total: probability of {value_text(model.positive)}"
        return [Line(odds), *tables.look_up_lines(title, self.table(model))]

    def tables(self, model: Predictor) -> dict[str, pd.DataFrame]:
        table = pd.DataFrame(
            self.table(model).items(), columns=["Total", f"Risk of {value_text(model.positive)}"]
        )
        return super().tables(model) | {"Table of points (beyond its ends, take the nearest)": table}

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return any(own.keyword == "score" and len(own.rest) > 1 for own in printed.statements)

    @classmethod
    def from_numbers(cls, numbers: Sequence[float]) -> Link:
        if len(numbers) != 2 or not 1e-6 <= numbers[0] <= 1e12:
            raise ValueError(ODDS_SHAPE)
        return cls(doubling=numbers[0], even=numbers[1])


class Scale(_Points):
    """Higher is safer: at `base_points` the odds against the positive class are `base_odds` to 1."""

    kind: ClassVar[str] = "scaled_scorecard"
    keyword: ClassVar[str] = "scale"
    adverse: ClassVar[int] = -1

    base_points: float
    base_odds: Positive

    def risk(self, totals: Integers) -> Floats:
        doublings = np.clip((totals - self.base_points) / self.doubling, -_MAX_DOUBLINGS, _MAX_DOUBLINGS)
        return np.asarray(1 / (1 + self.base_odds * np.exp2(doublings)))

    def risk_formula(self, model: Predictor, total: Formula) -> Formula:
        exponent = call("*", call("-", call("double", total), self.base_points), math.log(2) / self.doubling)
        return call("/", 1.0, call("+", 1.0, call("*", self.base_odds, call("exp", exponent))))

    def legend(self, model: Predictor) -> list[str]:
        odds, base, doubling = map(number_text, (self.base_odds, self.base_points, self.doubling))
        how = (
            "Begin with START, and add the points of every rule that matches; a higher score is safer. The risk of "
            f"{value_text(model.positive)} is 1 / (1 + {odds} * 2 ^ ((score - {base}) / {doubling}))."
        )
        return [how, EXPECTED] if any(rule.evidence for rule in model.rules) else [how]

    def odds_lines(self, model: Predictor) -> list[Line]:
        odds, base, doubling = map(number_text, (self.base_odds, self.base_points, self.doubling))
        bands = (line for own in self.tables(model).items() for line in printing.table_lines(*own))
        return [Line(f"SCALE {base} POINTS AT ODDS OF {odds} TO 1 WITH {doubling} TO DOUBLE"), *bands]

    @classmethod
    def from_numbers(cls, numbers: Sequence[float]) -> Link:
        if len(numbers) != 4 or min(numbers[1:]) < 1e-6 or max(numbers) > 1e12:
            raise ValueError(
                "this line should be like `SCALE 600 POINTS AT ODDS OF 50 TO 1 WITH 20 TO DOUBLE`"
            )
        return cls(base_points=numbers[0], base_odds=numbers[1] / numbers[2], doubling=numbers[3])
