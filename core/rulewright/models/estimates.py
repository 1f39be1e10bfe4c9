"""A few rules whose points add up to a number, in the target's units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
import pydantic
from annotated_types import Ge, Le
from numpy.typing import NDArray

from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Table, Value
from rulewright.errors import RulewrightError
from rulewright.hooks.parameters import NonNegative
from rulewright.literals import value_text
from rulewright.models.fields import Amount, ReadCondition, dump_condition
from rulewright.models.matching import Bodies
from rulewright.models.parsing import Printed, number_of
from rulewright.models.printing import WITH_INTERVAL, Line, rule_line
from rulewright.models.rules import Body
from rulewright.models.sums import RuleSum, Terms
from rulewright.runtime.stored import Stored


@attrs.frozen
class NumberRule:
    """Adds `points`. `expected` is the mean of the target to expect on new rows that match it."""

    conditions: Body
    points: int
    support: float = math.nan
    expected: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    pinned: bool = False

    def __str__(self) -> str:
        return f"IF {conjunction_text(self.conditions)} THEN {self.points:+d} points"


class _StoredRule(Stored):
    conditions: list[dict[str, Any]] = pydantic.Field(min_length=1)
    points: Amount
    support: NonNegative | None
    expected: Annotated[list[float], pydantic.Field(min_length=3, max_length=3)] | None
    pinned: bool


class _StoredNumbers(Stored):
    rules: list[_StoredRule]
    start: Amount
    exponent: Annotated[int, Ge(-290), Le(290)]


@attrs.frozen(slots=False)
class NumberScorecard(RuleSum):
    """A point is worth ten to the power `exponent`, so that the printed amounts add up exactly."""

    kind: ClassVar[str] = "number_scorecard"
    keyword: ClassVar[str] = "estimate"

    rules: tuple[NumberRule, ...]
    start: int
    exponent: int = 0
    classes: tuple[Value, ...] = attrs.field(default=(), init=False)

    @cached_property
    def bodies(self) -> Bodies:
        return Bodies.of([rule.conditions for rule in self.rules])

    @cached_property
    def terms(self) -> Terms:
        return Terms.of([(rule.points,) for rule in self.rules], (self.start,))

    def all_rules(self) -> Sequence[NumberRule]:
        return self.rules

    def amount(self, points: Any) -> Any:
        """Points in the target's units. Dividing keeps three tenths at 0.3."""
        return points * 10.0**self.exponent if self.exponent >= 0 else points / 10.0**-self.exponent

    def amount_text(self, points: int) -> str:
        return f"{Decimal(points).scaleb(self.exponent):+f}"

    def predict(self, table: Table) -> NDArray[Any]:
        return np.asarray(self.amount(self.totals(table)[:, 0]))

    def predict_proba(self, table: Table) -> Floats:
        raise RulewrightError("This model predicts a number, and so has no probabilities.")

    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        matched = self.matched_rules(table, [self.amount_text(rule.points) for rule in self.rules])
        return pd.DataFrame({"prediction": self.predict(table), "start": self.amount(self.start), **matched})

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (
                index,
                conjunction_text(own.conditions),
                self.amount(own.points),
                own.support,
                own.expected,
                *own.interval,
            )
            for index, own in enumerate(self.rules)
        ]
        columns = [
            "rule",
            "conditions",
            "points",
            "support",
            "expected_mean",
            "interval_low",
            "interval_high",
        ]
        return pd.DataFrame(rows, columns=columns)

    def gains(self) -> Floats:
        return np.nan_to_num([rule.support * abs(rule.points) for rule in self.rules])

    def legend(self) -> list[str]:
        how = "Begin with START, and add the amount of every rule that matches."
        if all(math.isnan(rule.expected) for rule in self.rules):
            return [how]
        return [how, f"Expected: the mean of the target among new rows that match the rule, {WITH_INTERVAL}."]

    def lines(self, target: str) -> list[Line]:
        lines = [
            Line(f"ESTIMATE {value_text(target)}"),
            Line(f"START {self.amount_text(self.start).lstrip('+')}"),
        ]
        for index, rule in enumerate(self.rules):
            mean, low, high = (f"{own:.{max(0, -self.exponent)}f}" for own in (rule.expected, *rule.interval))
            comment = f"rule {index}{' (pinned)' * rule.pinned}: expected {mean} ({low} to {high})"
            comment += f", support {rule.support:.10g}"
            lines.append(
                rule_line(
                    rule.conditions, self.amount_text(rule.points), comment * math.isfinite(rule.expected)
                )
            )
        return lines

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        heads = printed.once(required=("estimate", "start"))
        with printed.at(heads["estimate"].number):
            if len(heads["estimate"].rest) != 1:
                raise ValueError("write `ESTIMATE target`, with a name that has spaces in quotes")
            printed.name_target(heads["estimate"].rest[0].text)
        statements, amounts = [heads["start"], *(own for own in printed.statements if own.conditions)], []
        for statement in statements:
            with printed.at(statement.number):
                if len(statement.rest) != 1:
                    raise ValueError("expected one amount, such as +2.5")
                amounts.append(Decimal(repr(number_of(statement.rest[0], "an amount"))).normalize())
                exponent = min(int(amount.as_tuple().exponent) for amount in amounts)
                if abs(exponent) > 290 or max(map(abs, amounts)).scaleb(-exponent) > 10**12:
                    raise ValueError("the amounts need more than 12 digits to add up")
        start, *points = (int(amount.scaleb(-exponent)) for amount in amounts)
        return cls(
            tuple(map(NumberRule, (own.conditions for own in statements[1:]), points)), start, exponent
        )

    def dump(self) -> dict[str, Any]:
        rules = [
            {
                "conditions": [dump_condition(condition) for condition in rule.conditions],
                "points": rule.points,
                "support": None if math.isnan(rule.support) else rule.support,
                "expected": None if math.isnan(rule.expected) else [rule.expected, *rule.interval],
                "pinned": rule.pinned,
            }
            for rule in self.rules
        ]
        return {"rules": rules, "start": self.start, "exponent": self.exponent}

    @classmethod
    def restore(cls, stored: dict[str, Any], classes: tuple[Value, ...], read: ReadCondition) -> Self:
        checked, rules = _StoredNumbers.model_validate(stored), []
        if classes:
            raise ValueError("a model of a number lists no classes")
        for own in checked.rules:
            mean, low, high = own.expected or [math.nan] * 3
            support = math.nan if own.support is None else own.support
            rules.append(
                NumberRule(
                    tuple(map(read, own.conditions)), own.points, support, mean, (low, high), own.pinned
                )
            )
        return cls(tuple(rules), checked.start, checked.exponent)
