"""Scorecards of a number: amounts that add up, or the factors of a tariff."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
import pydantic
from annotated_types import Ge, Le
from numpy.typing import NDArray

from rulewright.data import Integers, Table
from rulewright.literals import Token, number_text, value_text
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.links.base import Sum
from rulewright.models.parsing import Printed, factor_of, number_of
from rulewright.models.predictor import Predictor
from rulewright.models.printing import WITH_INTERVAL, Line, figure
from rulewright.models.rules import Rule

# The logarithms of factors are added up as whole numbers of this unit.
_LOG_UNIT = 1e13


class Amounts(Sum):
    """A point is worth ten to the power `exponent`, so that the printed amounts add up exactly.

    `limits` are the least and the most points that an estimate can have.
    """

    kind: ClassVar[str] = "number_scorecard"
    noun: ClassVar[str] = "scorecard of a number"
    expected: ClassVar[str] = "expected_mean"

    exponent: Annotated[int, Ge(-290), Le(290)] = 0
    limits: Annotated[list[int], pydantic.Field(min_length=2, max_length=2)] | None = None

    def amount(self, points: Any) -> Any:
        """Points in the target's units. Dividing keeps three tenths at 0.3."""
        return points * 10.0**self.exponent if self.exponent >= 0 else points / 10.0**-self.exponent

    def predict(self, model: Predictor, found: Integers) -> NDArray[Any]:
        return np.asarray(
            self.amount(found[:, 0].clip(self.limits[0], self.limits[1]) if self.limits else found[:, 0])
        )

    def linked(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        total = self.total(model, tests)
        if self.limits:
            total = call("least", call("greatest", total, self.limits[0]), self.limits[1])
        total = call("double", total)
        return (
            call("*" if self.exponent > 0 else "/", total, 10.0 ** abs(self.exponent))
            if self.exponent
            else total
        )

    def figures(self, model: Predictor, table: Table) -> dict[str, Any]:
        return {"start": self.amount(model.default.points[0])}

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        frame.insert(
            frame.columns.get_loc("support"), "points", [self.amount(r.points[0]) for r in model.rules]
        )
        return frame

    def constants(self, model: Predictor) -> dict[str, Any]:
        limits = dict(zip(("least", "most"), map(self.amount, self.limits or ()), strict=False))
        return {"start": self.amount(model.default.points[0]), **limits}

    def legend(self, model: Predictor) -> list[str]:
        how = "Begin with START, and add the amount of every rule that matches."
        how += " The estimate stays within LIMIT." * bool(self.limits)
        if all(math.isnan(rule.expected) for rule in model.rules):
            return [how]
        return [how, f"Expected: the mean of the target among new rows that match the rule, {WITH_INTERVAL}."]

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        return self._text(model.rules[index].points[0])

    def comment(self, model: Predictor, index: int) -> str:
        rule = model.rules[index]
        mean, low, high = (f"{own:.{max(0, -self.exponent)}f}" for own in (rule.expected, *rule.interval))
        return evidence_text(index, rule, f"expected {mean} ({low} to {high})")

    def lines(self, model: Predictor, target: str) -> list[Line]:
        start, *limits = (
            self._text(own).lstrip("+") for own in (model.default.points[0], *(self.limits or ()))
        )
        return [
            Line(f"ESTIMATE {value_text(target)}"),
            Line(f"START {start}"),
            *self.rule_lines(model, target),
            *[Line(f"LIMIT {' TO '.join(limits)}")] * bool(limits),
        ]

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has("estimate")

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        heads = printed.once(required=("estimate", "start"), optional=("limit",))
        printed.of(heads["estimate"], printed.read_target)
        amounts: list[Decimal] = []

        def read(tokens: Sequence[Token]) -> Decimal:
            if len(tokens) != 1:
                raise ValueError("expected one amount, such as +2.5")
            amounts.append(Decimal(repr(number_of(tokens[0], "an amount"))).normalize())
            if abs(finest()) > 290 or max(map(abs, amounts)).scaleb(-finest()) > 10**15:
                raise ValueError("the amounts need more than 15 digits to add up")
            return amounts[-1]

        def finest() -> int:
            return min(int(amount.as_tuple().exponent) for amount in amounts)

        start, found, limits = printed.of(heads["start"], read), printed.outcomes(read), []
        if "limit" in heads:
            limits = printed.of(heads["limit"], lambda tokens: sorted([read(tokens[:1]), read(tokens[2:])]))
        exponent = finest()
        link = cls(exponent=exponent, limits=[int(own.scaleb(-exponent)) for own in limits] or None)
        rules = tuple(own.rule(None, int(amount.scaleb(-exponent))) for own, amount in found)
        return Predictor(rules, Rule((), points=(int(start.scaleb(-exponent)),)), link)

    def _text(self, points: float) -> str:
        return f"{Decimal(int(points)).scaleb(self.exponent):+f}"


class Factors(Sum):
    """A tariff: a rule's points are a factor. The estimate is for one unit of the exposure named in `per`.

    `power` is that of the mean by which the variance grows: 1 for counts, and 2 for costs.
    """

    kind: ClassVar[str] = "tariff"
    noun: ClassVar[str] = "tariff"
    expected: ClassVar[str] = "expected_rate"

    per: str | None = None
    power: int = 1

    def whole(self, points: Sequence[float]) -> Sequence[int]:
        return [round(math.log(factor) * _LOG_UNIT) for factor in points]

    def predict(self, model: Predictor, found: Integers) -> NDArray[Any]:
        distinct, places = np.unique(found[:, 0], return_inverse=True)
        return np.array([float(f"{rate:.11g}") for rate in np.exp(distinct / _LOG_UNIT)])[places]

    def total(self, model: Predictor, tests: Sequence[Formula], place: int = 0) -> Formula:
        factors = (
            call("cases", test, float(r.points[0]), 1.0) for test, r in zip(tests, model.rules, strict=True)
        )
        return call("*", call("double", model.default.points[0]), *factors)

    def linked(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        return self.total(model, tests)

    def figures(self, model: Predictor, table: Table) -> dict[str, Any]:
        return self.constants(model)

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        frame.insert(frame.columns.get_loc("support"), "factor", [rule.points[0] for rule in model.rules])
        return with_events(model, frame)

    def constants(self, model: Predictor) -> dict[str, Any]:
        return {"start": model.default.points[0]}

    def check(self, model: Predictor) -> None:
        points = [rule.points for rule in (model.default, *model.rules)]
        if model.classes or any(len(own) != 1 or own[0] <= 0 for own in points):
            raise ValueError("a tariff has no classes, and each rule has one factor above zero")

    def legend(self, model: Predictor) -> list[str]:
        how = "Begin with START, and multiply by the factor of every rule that matches."
        how += f" The result is for one unit of {value_text(self.per)}." * bool(self.per)
        if all(math.isnan(rule.expected) for rule in model.rules):
            return [how]
        figure = "rate" if self.per else "mean"
        return [how, f"Expected: the {figure} among new rows that match the rule, {WITH_INTERVAL}."]

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        return f"x {number_text(model.rules[index].points[0])}"

    def comment(self, model: Predictor, index: int) -> str:
        return evidence_text(index, model.rules[index], f"expected {range_text(model.rules[index])}")

    def lines(self, model: Predictor, target: str) -> list[Line]:
        head = f"TARIFF {value_text(target)}" + f" PER {value_text(self.per)}" * bool(self.per)
        return [
            Line(head),
            Line(f"START {number_text(model.default.points[0])}"),
            *self.rule_lines(model, target),
        ]

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has("tariff")

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        heads = printed.once(required=("tariff", "start"))
        words = heads["tariff"].rest
        per = words[2].text if len(words) == 3 and words[1].is_symbol("per") else None
        printed.of(heads["tariff"], lambda tokens: printed.read_target(tokens[:1] if per else tokens))
        start = printed.of(heads["start"], lambda tokens: factor_of([Token("x"), *tokens]))
        rules = tuple(own.rule(None, factor) for own, factor in printed.outcomes(factor_of))
        return Predictor(rules, Rule((), points=(start,)), cls(per=per))


def range_text(rule: Rule) -> str:
    return "{} ({} to {})".format(*map(figure, (rule.expected, *rule.interval)))


def evidence_text(index: int, rule: Rule, estimate: str) -> str:
    if rule.evidence is None or not math.isfinite(rule.expected):
        return ""
    text = f"rule {index}{' (pinned)' * rule.pinned}: {estimate}, support {rule.support:.10g}"
    if rule.evidence.events is not None:
        text += f", events {figure(rule.evidence.events, 7)}"
    return text if rule.evidence.exposure is None else f"{text}, exposure {figure(rule.evidence.exposure, 6)}"


def with_events(model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
    for name in ("events", "exposure"):
        found = [getattr(rule.evidence, name, None) for rule in model.rules]
        if any(own is not None for own in found):
            frame[name] = np.array(found, dtype=np.float64)
    return frame
