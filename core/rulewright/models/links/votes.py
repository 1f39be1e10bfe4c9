"""Sums with a total for each class, of which the highest wins: scorecards of many classes, and ensembles."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.literals import number_text, value_text
from rulewright.models import printing
from rulewright.models.formulas import Formula, Named, Output, call
from rulewright.models.links import tables
from rulewright.models.links.base import Sum, cases
from rulewright.models.links.odds import EXPECTED, ODDS_SHAPE, SCORE_SHAPE, Doubling
from rulewright.models.packed import VOTE_UNIT, PackedRules, whole_votes
from rulewright.models.parsing import Printed, number_of, of_one_type, points_by_class
from rulewright.models.predictor import Predictor
from rulewright.models.printing import Line, outcome_text, percent, rule_line
from rulewright.models.rules import Rule
from rulewright.models.syntax import with_marks
from rulewright.runtime.stored import Stored

RULES_SHOWN = 20
_LEAST_EXPONENT = -700  # PostgreSQL refuses a result too small for a double


class _ByClass(Sum):
    """A class's probability is its share of all weights."""

    @abstractmethod
    def weight(self, behind: Integers) -> Floats:
        """Of a class that is so far behind the leader."""

    @abstractmethod
    def weight_formula(self, model: Predictor, behind: Formula) -> Formula: ...

    def n_totals(self, model: Predictor) -> int:
        return len(model.classes)

    def predict(self, model: Predictor, found: Integers) -> NDArray[Any]:
        return np.asarray(found.argmax(axis=1))

    def chances(self, model: Predictor, found: Integers) -> Floats:
        weights = self.weight(found.max(axis=1, keepdims=True) - found)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def linked(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        if output == "score":
            return self.total(model, tests, place)
        totals = [self.total(model, tests, own) for own in range(len(model.classes))]
        best = Named("best", call("greatest", *totals))
        if output == "prediction":
            return cases([call("=", total, best) for total in totals[:-1]], model.classes)
        weights = [
            Named(f"weight_{own}", self.weight_formula(model, call("-", best, total)))
            for own, total in enumerate(totals)
        ]
        return call("/", weights[place], Named("weights", call("+", *weights)))

    def figures(self, model: Predictor, table: Table) -> dict[str, Any]:
        return {"probability": model.by_row(table, lambda *found: self.chances(*found).max(axis=1))}


class Weights(_ByClass):
    """`doubling` points double a class's weight, which is what the table says."""

    kind: ClassVar[str] = "class_scorecard"
    noun: ClassVar[str] = "scorecard"

    doubling: Doubling

    def weight(self, behind: Integers) -> Floats:
        return np.where(behind > 0, np.minimum(tables.as_printed(np.exp2(-behind / self.doubling)), 0.999), 1)

    def weight_formula(self, model: Predictor, behind: Formula) -> Formula:
        lowest, highest = tables.reach(model.terms)
        return tables.steps(behind, self.weight, 0, highest - lowest)

    def figures(self, model: Predictor, table: Table) -> dict[str, Any]:
        return super().figures(model, table) | {"points": model.totals(table).max(axis=1)}

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        for total, label in enumerate(model.classes):
            points = [rule.points[total] for rule in model.rules]
            frame.insert(frame.columns.get_loc("support"), f"points_{label}", points)
        return frame

    def constants(self, model: Predictor) -> dict[str, Any]:
        starts = zip(model.classes, model.default.points, strict=True)
        return {f"start_{label}": start for label, start in starts} | {"points_to_double": self.doubling}

    def table(self, model: Predictor) -> dict[int, str]:
        spans = np.abs([rule.points for rule in (model.default, *model.rules)]).sum(axis=0)
        behind = np.arange(
            min(np.sort(spans)[-2:].sum(), 21 * self.doubling, tables.MAX_TABLE) + 1, dtype=np.int64
        )
        return {
            own: tables.decimals(w, 6)
            for own, w in tables.where_it_changes(behind, self.weight(behind)).items()
        }

    def tables(self, model: Predictor) -> dict[str, pd.DataFrame]:
        table = pd.DataFrame(self.table(model).items(), columns=["Points behind the leader", "Weight"])
        return {"Table of points (beyond its ends, take the nearest)": table}

    def legend(self, model: Predictor) -> list[str]:
        how = (
            "Add each class's points over the rules that match; the highest total wins. A class's probability "
            "is its weight, from the table, over the sum of all weights."
        )
        return [how, EXPECTED] if any(rule.evidence for rule in model.rules) else [how]

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        return _points_text(model, model.rules[index].points)

    def comment(self, model: Predictor, index: int) -> str:
        rule = model.rules[index]
        return printing.evidence_text(f"rule {index}", rule, f"expected {value_text(rule.label)}")

    def lines(self, model: Predictor, target: str) -> list[Line]:
        return [
            Line(f"SCORE {value_text(target)}"),
            Line(f"START {_points_text(model, model.default.points, with_zeros=True)}"),
            *self.rule_lines(model, target),
            Line(f"ODDS DOUBLE EVERY {number_text(self.doubling)} POINTS"),
            *tables.look_up_lines("Points behind the leader: weight", self.table(model)),
        ]

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has("score")

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        heads = printed.once(required=("score", "odds"), optional=("start",))
        with printed.at(heads["score"].number):
            if len(heads["score"].rest) != 1 or "start" not in heads:
                raise ValueError(SCORE_SHAPE)
            printed.name_target(heads["score"].rest[0].text)
            labels = of_one_type([token.value() for token in with_marks(heads["start"].rest)[2::4]])
            if not (classes := tuple(sorted(set(labels)))):
                raise ValueError("the line START names no class")
        with printed.at(heads["odds"].number):
            if len(odds := heads["odds"].rest) != 4 or not 1e-6 <= number_of(odds[2]) <= 1e12:
                raise ValueError(ODDS_SHAPE)
        found = printed.outcomes(lambda tokens: points_by_class(tokens, classes))
        rules = tuple(own.rule(classes[int(np.argmax(points))], *points) for own, points in found)
        start = printed.of(heads["start"], lambda tokens: points_by_class(tokens, classes))
        return Predictor(rules, Rule((), points=start), cls(doubling=number_of(odds[2])), classes)


class Stage(Stored):
    """A point of an ensemble's learning curve, on held-out rows."""

    rules: int
    loss: NonNegative
    accuracy: Share


class Votes(_ByClass):
    """The totals of packed rules are log-odds. The first `shown` rules are printed."""

    kind: ClassVar[str] = "ensemble"
    noun: ClassVar[str] = "ensemble"

    learning_curve: list[Stage] = []  # noqa: RUF012
    shown: int = RULES_SHOWN

    def weight(self, behind: Integers) -> Floats:
        return np.exp(-behind / VOTE_UNIT)

    def weight_formula(self, model: Predictor, behind: Formula) -> Formula:
        return call("exp", call("greatest", call("/", call("double", behind), -VOTE_UNIT), _LEAST_EXPONENT))

    def linked(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        found = super().linked(model, tests, output, place)
        return call("/", call("double", found), VOTE_UNIT) if output == "score" else found

    def gains(self, model: Predictor) -> Floats:
        assert model.packed is not None
        return np.asarray(model.packed.votes * model.packed.counts.sum(axis=1, dtype=np.float64))

    def check(self, model: Predictor) -> None:
        if model.packed is None or not model.classes or len(model.default.points) != len(model.classes):
            raise ValueError("the base scores do not fit the listed classes")

    def legend(self, model: Predictor) -> list[str]:
        if not (count := len(model.rules)):
            label = value_text(model.classes[int(np.argmax(model.default.points))])
            return [f"No rule did better than the shares of the classes, so every row gets {label}."]
        more = f"These are the {self.shown} most useful rules; to_frame() and the format csv give all."
        return [
            f"{count:,} rule(s). Each that matches adds its vote to its class; the highest score wins.",
            "Expected: the share of the rule's class among new rows that match it.",
            *[more] * (count > self.shown),
        ]

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        return outcome_text(target, model.rules[index].label)

    def comment(self, model: Predictor, index: int) -> str:
        rule, vote = model.rules[index], model.terms.amounts[index] / VOTE_UNIT
        return (
            f"rule {index}: vote {vote:.3g}, expected {percent(rule.expected)}, support {rule.support:.10g}"
        )

    def lines(self, model: Predictor, target: str) -> list[Line]:
        lines = [
            rule_line(rule, self.outcome(model, index, target), self.comment(model, index))
            for index, rule in enumerate(model.rules[: self.shown])
        ]
        base = (
            f"{value_text(c)} {b / VOTE_UNIT:.3g}"
            for c, b in zip(model.classes, model.default.points, strict=True)
        )
        # The last line is no comment, so that this text can never be loaded as a rule list.
        return [*lines, Line(f"Base scores: {', '.join(base)}")]


def ensemble_of(rules: PackedRules, base: Floats, link: Votes) -> Predictor:
    """`base` is the log-odds of each class before any vote."""
    return Predictor(
        rules, Rule((), points=tuple(whole_votes(base - base.max()).tolist())), link, rules.classes
    )


def _points_text(model: Predictor, points: Sequence[float], with_zeros: bool = False) -> str:
    pairs = zip(points, model.classes, strict=True)
    return ", ".join(
        f"{own:+.0f} for {value_text(c)}" for own, c in pairs if own or with_zeros or not any(points)
    )
