"""The scorecard of a number: amounts that add up."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Annotated, Any, Self

import attrs
import numpy as np
import pydantic
from annotated_types import Ge, Le
from numpy.typing import NDArray

from rulewright.data import Integers, Table, Value
from rulewright.literals import Token
from rulewright.models import Rule
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.printing import WITH_INTERVAL, Line, estimate_with_interval
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.values import number_of
from rulewright_engine.scorecards.base import LinkScale, Scorecard

MAX_EXPONENT = 290
_MAX_DIGITS = 15


@attrs.frozen(slots=False, kw_only=True)
class AmountScorecard(Scorecard):
    """Points are whole, so that the printed amounts add up exactly.

    Attributes
    ----------
    exponent : int
        A point is worth ten to this power.
    limits : list of int or None
        The least and the most points that an estimate can have.
    """

    kind = "number_scorecard"
    noun = "scorecard of a number"
    statistic = "expected_mean"
    keywords = ("estimate", "start", "limit")
    points_heading = "amount"
    instructions = "Begin with START, and add the amount of every rule that matches."
    meaning = f"Expected: the mean of the target among new rows that match the rule, {WITH_INTERVAL}."

    exponent: Annotated[int, Ge(-MAX_EXPONENT), Le(MAX_EXPONENT)] = 0
    limits: Annotated[list[int], pydantic.Field(min_length=2, max_length=2)] | None = None

    def amount(self, points: Any) -> Any:
        """Give points in the target's units. Dividing keeps three tenths at 0.3."""
        return points * 10.0**self.exponent if self.exponent >= 0 else points / 10.0**-self.exponent

    def link_scale(self) -> LinkScale:
        return LinkScale("squared_error", self.amount(self.default.points[0]), self.amount(1))

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        points = totals[:, 0].clip(self.limits[0], self.limits[1]) if self.limits else totals[:, 0]
        return np.asarray(self.amount(points))

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        total = self.total_formula(tests)
        if self.limits:
            total = call("least", call("greatest", total, self.limits[0]), self.limits[1])
        total = call("double", total)
        if not self.exponent:
            return total
        return call("*" if self.exponent > 0 else "/", total, 10.0 ** abs(self.exponent))

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        return {"start": self.amount(self.default.points[0])}

    def point_columns(self, points: Sequence[Sequence[float]]) -> dict[str, list[float]]:
        return {"points": [self.amount(whole) for (whole,) in points]}

    def with_points(self, convert: Callable[[float], float], **fields: Any) -> Self:
        """Give a copy with these fields, in which the points of all rules and slopes and of the start are converted."""

        def converted(rule: Any) -> Any:
            return attrs.evolve(rule, points=(convert(rule.points[0]),))

        rules = [
            attrs.evolve(converted(rule), slope=rule.slope and converted(rule.slope)) for rule in self.rules
        ]
        return attrs.evolve(self, rules=tuple(rules), default=converted(self.default), **fields)

    def all_points(self) -> list[float]:
        """Give the points of the start, of the rules and of their slopes."""
        return [part.points[0] for rule in (self.default, *self.rules) for part in (rule, rule.slope) if part]

    def constants(self) -> dict[str, Any]:
        amounts = map(self.amount, [self.default.points[0], *(self.limits or ())])
        return dict(zip(("start", "least", "most"), amounts, strict=False))

    def legend(self) -> list[str]:
        how, *meaning = super().legend()
        if self.limits:
            how += f" The estimate stays between {self._limits_text(' and ')}."
        return [how, *meaning]

    def points_text(self, points: Sequence[float]) -> str:
        return f"{Decimal(int(points[0])).scaleb(self.exponent):+f}"

    def start_text(self) -> str:
        return super().start_text().lstrip("+")

    def estimate_text(self, rule: Rule) -> str:
        return estimate_with_interval(rule, "{:.{}f}".format, max(0, -self.exponent))

    def closing_lines(self) -> list[Line]:
        return [Line(f"LIMIT {self._limits_text(' TO ')}")] if self.limits else []

    def _limits_text(self, separator: str) -> str:
        return separator.join(self.points_text([limit]).lstrip("+") for limit in self.limits or ())

    @classmethod
    def read_points(cls, tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[float, ...]:
        if len(tokens) != 1:
            raise ValueError("expected one amount, such as +2.5")
        return (number_of(tokens[0], "an amount"),)

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        def read_limits(tokens: Sequence[Token]) -> list[float]:
            return sorted(cls.read_points(tokens[:1], ()) + cls.read_points(tokens[2:], ()))

        limits = printed.read(lines["limit"], read_limits) if "limit" in lines else None
        return super().read_fields(printed, lines) | {"limits": limits}

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        """Read the amounts as they stand, and then turn them into whole points of the finest decimal place."""
        card = super().parse(printed)
        amounts = card.all_points() + (card.limits or [])
        decimals = {amount: Decimal(repr(amount)).normalize() for amount in amounts}
        exponents = [int(decimal.as_tuple().exponent) for decimal in decimals.values() if decimal]
        exponent = min(exponents, default=0)
        largest = max(map(abs, decimals.values()))
        if abs(exponent) > MAX_EXPONENT or largest.scaleb(-exponent) > 10**_MAX_DIGITS:
            with printed.at(printed.last_line):
                raise ValueError(f"the amounts need more than {_MAX_DIGITS} digits to add up")
        points = {amount: int(decimal.scaleb(-exponent)) for amount, decimal in decimals.items()}
        limits = card.limits and [points[limit] for limit in card.limits]
        return card.with_points(points.__getitem__, exponent=exponent, limits=limits)

    @classmethod
    def migrate(cls, document: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        rules = []
        for old in stored.pop("rules"):
            mean, *interval = old["expected"] or [None]
            evidence = {"counts": [old["support"]], "expected_precision": mean, "interval": interval or None}
            rule = {"conditions": old["conditions"], "pinned": old["pinned"], "points": [old["points"]]}
            rules.append(rule if old["support"] is None else rule | {"evidence": evidence})
        return {"rules": rules, "default": {"conditions": [], "points": [stored.pop("start")]}}
