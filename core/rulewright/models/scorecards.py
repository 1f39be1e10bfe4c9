"""A few rules whose whole points add up to a probability."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table, Value
from rulewright.literals import Token, number_text, value_text
from rulewright.models import printing
from rulewright.models.fields import Amount, ReadCondition, StoredRule, dump_rules, restore_rules
from rulewright.models.matching import Bodies
from rulewright.models.parsing import Printed, Statement, number_of, of_one_type, with_marks
from rulewright.models.printing import Line, outcome_text, rule_line, rule_table
from rulewright.models.rules import Rule, for_class
from rulewright.models.sums import RuleSum, Terms
from rulewright.runtime.stored import Stored

# A probability, or a weight, is what the printed table says: three digits, and never quite 0.
_DIGITS, _MAX_DECIMALS = 3, 6
_MAX_TABLE, _TABLE_COLUMNS = 2000, 8
_ODDS_SHAPE = "`ODDS DOUBLE EVERY 5 POINTS`, for two classes followed by `AND ARE EVEN AT 20`"


class _StoredScorecard(Stored):
    rules: list[StoredRule]
    start: list[Amount]
    doubling: Annotated[float, Ge(1e-6), Le(1e12)]
    even: float
    positive: Value | None


@attrs.frozen(slots=False)
class Scorecard(RuleSum):
    """With a `positive` class, which is one of two, there is one total: its odds are even at `even` points.
    Otherwise each class has a total. Either way, `doubling` points double the odds.

    A rule's label is the class that it speaks for, and its evidence is for all rows that it matches.
    """

    kind: ClassVar[str] = "scorecard"
    keyword: ClassVar[str] = "score"

    rules: tuple[Rule, ...]
    classes: tuple[Value, ...]
    start: tuple[int, ...]
    doubling: float
    positive: Value | None = None
    even: float = 0.0

    @cached_property
    def bodies(self) -> Bodies:
        return Bodies.of([rule.conditions for rule in self.rules])

    @cached_property
    def terms(self) -> Terms:
        return Terms.of([rule.points for rule in self.rules], self.start)

    def all_rules(self) -> Sequence[Rule]:
        return self.rules

    def risk(self, totals: Integers) -> Floats:
        """The probability of `positive`."""
        odds = np.exp2(-np.abs(totals - self.even) / self.doubling)
        lesser = _as_printed(odds / (1 + odds))
        return np.asarray(
            np.where(totals > self.even, np.maximum(1 - lesser, 0.501), lesser).round(_MAX_DECIMALS)
        )

    def weight(self, behind: Integers) -> Floats:
        """Of a class that is so many points behind the leader. Its probability is its share of all weights."""
        return np.where(behind > 0, np.minimum(_as_printed(np.exp2(-behind / self.doubling)), 0.999), 1)

    def table(self) -> dict[int, float]:
        """`risk` or `weight` for the points that can occur. Beyond its ends, the nearest holds."""
        if self.positive is None:
            spans = np.abs([self.start, *(rule.points for rule in self.rules)]).sum(axis=0)
            points = np.arange(
                min(np.sort(spans)[-2:].sum(), 21 * self.doubling, _MAX_TABLE) + 1, dtype=np.int64
            )
            values = self.weight(points)
        else:
            sums = {self.start[0]}
            for rule in self.rules:
                sums |= {total + rule.points[0] for total in sums} if len(sums) <= _MAX_TABLE else set()
            points = np.array(sorted(sums))
            values = self.risk(points)
        changes = np.flatnonzero(np.diff(values))
        kept = slice(changes[0], changes[-1] + 2) if len(changes) else slice(1)
        return dict(zip(points[kept].tolist(), values[kept].tolist(), strict=True))

    def predict(self, table: Table) -> NDArray[Any]:
        return self._by_row(table, lambda totals: self._chances(totals).argmax(axis=1))

    def predict_proba(self, table: Table) -> Floats:
        return self._by_row(table, self._chances)

    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        totals = self.totals(table)
        chances = self._chances(totals)
        best = chances.argmax(axis=1)
        frame = pd.DataFrame({"prediction": pd.Series(self.classes).to_numpy()[best]})
        if self.positive is None:
            frame = frame.assign(probability=chances.max(axis=1), points=totals.max(axis=1))
        else:
            frame = frame.assign(risk=chances[:, self.classes.index(self.positive)], points=totals[:, 0])
        return frame.assign(
            **self.matched_rules(table, [self._points_text(rule.points) for rule in self.rules])
        )

    def to_frame(self) -> pd.DataFrame:
        frame = rule_table(self.rules, range(len(self.rules)))
        names = ["points"] if self.positive is not None else [f"points_{label}" for label in self.classes]
        for total, name in enumerate(names):
            frame.insert(3 + total, name, [rule.points[total] for rule in self.rules])
        return frame

    def gains(self) -> Floats:
        return np.nan_to_num([rule.support * np.abs(rule.points).sum() for rule in self.rules])

    def legend(self) -> list[str]:
        how = "Add the points of every rule that matches, and look the total up in the table."
        if self.positive is None:
            how = (
                "Add each class's points over the rules that match; the highest total wins. A class's probability "
                "is its weight, from the table, over the sum of all weights."
            )
        if not any(rule.evidence for rule in self.rules):
            return [how]
        return [
            how,
            f"Expected: the share of that class among new rows that match the rule, {printing.WITH_INTERVAL}.",
        ]

    def lines(self, target: str) -> list[Line]:
        odds = f"ODDS DOUBLE EVERY {number_text(self.doubling)} POINTS"
        if self.positive is None:
            lines = [
                Line(f"SCORE {value_text(target)}"),
                Line(f"START {self._points_text(self.start, True)}"),
            ]
            table = _table_lines("Points behind the leader: weight", self.table(), lambda w: _decimals(w, 6))
        else:
            other = value_text(self.classes[1 - self.classes.index(self.positive)])
            lines = [Line(f"SCORE {outcome_text(target, self.positive)} AGAINST {other}")]
            lines += [Line(f"START {self._points_text(self.start)}")] * any(self.start)
            odds += f" AND ARE EVEN AT {number_text(self.even)}"
            title = f"Total: probability of {value_text(self.positive)}"
            table = _table_lines(title, self.table(), lambda risk: f"{_decimals(100 * risk, 4)}%")
        for index, rule in enumerate(self.rules):
            shown = for_class(rule, self.positive)
            comment = printing.evidence_text(f"rule {index}", shown, f"expected {value_text(shown.label)}")
            lines.append(rule_line(rule.conditions, self._points_text(rule.points), comment))
        return [*lines, Line(odds), *table]

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        heads = printed.once(required=("score", "odds"), optional=("start",))
        with printed.at(heads["score"].number):
            head = heads["score"].rest
            two_classes = len(head) == 5 and head[3].is_symbol("against") and head[2].text != head[4].text
            if two_classes:
                labels = of_one_type([printed.label(head[:3]), head[4].value()])
            elif len(head) == 1 and "start" in heads:
                printed.name_target(head[0].text)
                labels = of_one_type([token.value() for token in with_marks(heads["start"].rest)[2::4]])
            else:
                raise ValueError(
                    "write `SCORE target = label AGAINST other`, or `SCORE target` and a line START"
                )
            if not (classes := tuple(sorted(set(labels)))):
                raise ValueError("the line START names no class")
        with printed.at(heads["odds"].number):
            if len(odds := heads["odds"].rest) != (9 if two_classes else 4) or number_of(odds[2]) < 1e-6:
                raise ValueError(f"this line should be like {_ODDS_SHAPE}")
            doubling, even = number_of(odds[2]), number_of(odds[-1]) if two_classes else 0.0

        def points(statement: Statement) -> tuple[int, ...]:
            with printed.at(statement.number):
                return (
                    (whole_points(statement.rest),)
                    if two_classes
                    else points_by_class(statement.rest, classes)
                )

        rules = []
        for statement in (own for own in printed.statements if own.conditions):
            own = points(statement)
            label = labels[own[0] < 0] if two_classes else classes[int(np.argmax(own))]
            rules.append(Rule(statement.conditions, label, points=own))
        start = points(heads["start"]) if "start" in heads else (0,)
        return cls(tuple(rules), classes, start, doubling, labels[0] if two_classes else None, even)

    def dump(self) -> dict[str, Any]:
        scale = {"doubling": self.doubling, "even": self.even, "positive": self.positive}
        return {"rules": dump_rules(self.rules), "start": self.start, **scale}

    @classmethod
    def restore(cls, stored: dict[str, Any], classes: tuple[Value, ...], read: ReadCondition) -> Self:
        checked = _StoredScorecard.model_validate(stored)
        rules = restore_rules(checked.rules, classes, read, with_default=False)
        totals = (
            len(classes)
            if checked.positive is None
            else int(len(classes) == 2 and checked.positive in classes)
        )
        if not totals or {len(checked.start), *(len(rule.points) for rule in rules)} != {totals}:
            raise ValueError("the points do not fit the listed classes")
        return cls(rules, classes, tuple(checked.start), checked.doubling, checked.positive, checked.even)

    def _chances(self, totals: Integers) -> Floats:
        if self.positive is None:
            weights = self.weight(totals.max(axis=1, keepdims=True) - totals)
            return np.asarray(weights / weights.sum(axis=1, keepdims=True))
        distinct, places = np.unique(totals[:, 0], return_inverse=True)
        risk = self.risk(distinct)[places]
        return np.column_stack([risk if label == self.positive else 1 - risk for label in self.classes])

    def _points_text(self, points: Sequence[int], with_zeros: bool = False) -> str:
        if self.positive is not None:
            return f"{points[0]:+d}"
        pairs = zip(points, self.classes, strict=True)
        return ", ".join(
            f"{own:+d} for {value_text(label)}"
            for own, label in pairs
            if own or with_zeros or not any(points)
        )


def whole_points(tokens: Sequence[Token]) -> int:
    """Of `+3`, or `+3 points`."""
    if not tokens or not all(token.is_symbol("point", "points") for token in tokens[1:]):
        raise ValueError("expected whole points, such as +3")
    if (points := number_of(tokens[0], "whole points")) % 1 or abs(points) > 10**12:
        raise ValueError(f"expected whole points, not {tokens[0].text[:40]}")
    return int(points)


def points_by_class(tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[int, ...]:
    marked, points = with_marks(tokens), dict.fromkeys(map(str, classes), 0)
    commas, fors = marked[3::4], marked[1::4]
    if len(marked) % 4 != 3 or not all(
        [*(t.is_symbol(",") for t in commas), *(t.is_symbol("for") for t in fors)]
    ):
        raise ValueError("write points and their classes like `+5 for setosa, -3 for virginica`")
    for amount, label in zip(marked[::4], marked[2::4], strict=True):
        if label.text not in points:
            raise ValueError(f"the line START does not name the class {label.text!r}")
        points[label.text] += whole_points([amount])
    return tuple(points.values())


def _as_printed(values: Floats) -> Floats:
    values = np.maximum(values, 10.0**-_MAX_DECIMALS)
    scale = 10 ** np.minimum(_DIGITS - 1 - np.floor(np.log10(values)), _MAX_DECIMALS)
    return np.asarray(np.rint(values * scale) / scale)


def _decimals(value: float, most: int) -> str:
    return f"{value:.{most}f}".rstrip("0").removesuffix(".")


def _table_lines(title: str, table: dict[int, float], text: Callable[[float], str]) -> list[Line]:
    cells = [f"{points:>4}: {text(value):<8}" for points, value in table.items()]
    rows = ("".join(cells[start : start + _TABLE_COLUMNS]) for start in range(0, len(cells), _TABLE_COLUMNS))
    return [Line(f"# {title} (beyond the ends, the nearest)"), *(Line(f"#{row.rstrip()}") for row in rows)]
