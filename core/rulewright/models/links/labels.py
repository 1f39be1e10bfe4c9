"""A list: the first rule that matches gives its label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rulewright.data import Floats, Integers, Table, Value
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.literals import Token, value_text
from rulewright.models import printing
from rulewright.models.links.base import FirstMatch, Link
from rulewright.models.parsing import SHAPE, Printed, of_one_type, share_of
from rulewright.models.predictor import Predictor
from rulewright.models.printing import Line, outcome_text
from rulewright.models.rules import Rule, for_class
from rulewright.models.syntax import with_marks

_PREDICT_SHAPE = "a list of risks ends with a line like `PREDICT fraud = yes ABOVE 50% ELSE no`"


class RuleList:
    """`RuleList(rules, default, classes)` is the `Predictor` in which the first rule that matches decides."""

    def __new__(cls, *parts: Any) -> Predictor:  # type: ignore[misc]
        if not parts:  # release 1's pickles fill in an empty one
            return super().__new__(cls)  # type: ignore[return-value]
        rules, default, classes = parts
        return Predictor(tuple(rules), default, Labels(), tuple(classes))


class Labels(FirstMatch):
    """A rule's label is what it predicts, and its evidence is for that label.

    A list of two classes may state `risks`: for each rule, and last for the default, the probability of the
    positive class. A learned rule then has that label just if its risk is above the cutoff.
    So has each pinned rule that is `labelled_by_risk`: the user gave only its conditions.
    """

    kind: ClassVar[str] = "list"
    noun: ClassVar[str] = "list"

    class_weights: list[NonNegative] | None = None
    risks: list[Share | None] | None = None
    labelled_by_risk: list[int] = []  # noqa: RUF012

    def cutoff(self, model: Predictor) -> float:
        """The risk above which predicting the positive class pays."""
        weights = self.class_weights or (1, 1)
        return weights[1 - model.classes.index(model.positive)] / sum(weights)

    def by_rule(self, model: Predictor) -> Floats | None:
        """A rule's label always leads."""
        rules, rows = model.with_default(), np.ones((len(model.rules) + 1, len(model.classes)))
        if None in self.risks if self.risks else any(rule.evidence is None for rule in rules):
            return None
        if rows.shape[1] == 1:
            return rows
        labels = model.label_indices()
        own = np.arange(rows.shape[1]) == np.array(labels)[:, None]
        if self.risks:
            risks = np.array(self.risks, np.float64)[:, None]
            rows = np.where(np.arange(rows.shape[1]) == model.classes.index(model.positive), risks, 1 - risks)
        else:
            counts = np.array([rule.evidence.counts for rule in rules if rule.evidence]) + 1 / rows.shape[1]
            expected, others = np.array([[rule.expected_precision] for rule in rules]), counts * ~own
            rows = np.where(own, expected, others * ((1 - expected) / others.sum(axis=1, keepdims=True)))
            rows = np.where(np.isnan(expected), counts / counts.sum(axis=1, keepdims=True), rows)
        if self.class_weights is not None:
            rows = rows * self.class_weights + 1e-300
            rows /= rows.sum(axis=1, keepdims=True)
        for index in np.flatnonzero((rows * ~own).max(axis=1) >= rows[own]):
            _make_lead(rows[index], labels[index])
        return rows

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.risks is None else frame.assign(risk=self.risks, lift=self._lifts(model))

    def gains(self, model: Predictor) -> Floats:
        """What each rule tells about the class, among the rows that reach it."""
        none = [0] * len(model.classes)
        counts = np.array([rule.evidence.counts if rule.evidence else none for rule in model.with_default()])
        reaching = np.cumsum(counts[::-1], axis=0)[::-1]
        return np.asarray(
            np.maximum(entropy(reaching[:-1]) - entropy(counts[:-1]) - entropy(reaching[1:]), 0)
        )

    def recounted(self, model: Predictor, table: Table, labels: Integers, weights: Floats) -> Link:
        risks = self.risks and [
            for_class(own, model.positive).expected_precision if own.support else old
            for old, own in zip(self.risks, model.with_default(), strict=True)
        ]
        return self.model_copy(update={"risks": risks})

    def check(self, model: Predictor) -> None:
        weights, of_two = self.class_weights, len(model.classes) == 2 and model.positive is not None
        if weights is not None and (len(weights) != len(model.classes) or not any(weights)):
            raise ValueError("class_weights does not fit the listed classes")
        if self.risks is not None and not (of_two and len(self.risks) == len(model.rules) + 1):
            raise ValueError("risks does not fit the listed rules and classes")

    def legend(self, model: Predictor) -> list[str]:
        how = "Rules are tried from the top; the first that matches decides."
        if all(np.isnan(rule.expected) for rule in model.with_default()):
            return [how]
        if self.risks is None:
            return [
                how,
                f"Expected: the precision on new rows that reach the rule, {printing.WITH_INTERVAL}.",
            ]
        return [
            how,
            f"P and expected: the share of {value_text(model.positive)} among new rows that reach the rule, "
            f"{printing.WITH_INTERVAL}. Lift: that over its share of all rows.",
        ]

    def outcome(self, model: Predictor, index: int, target: str) -> str:
        label = outcome_text(target, _rule(model, index).label)
        if not self.risks or (risk := self.risks[index]) is None:
            return label
        stated = f"P({outcome_text(target, model.positive)}) = "
        if self._follows_its_risk(model, index):
            return stated + self._risk_text(model, index, 100 * risk)
        return f"{label} WITH {stated}{100 * risk:.3g}%"

    def comment(self, model: Predictor, index: int) -> str:
        rule = _rule(model, index)
        shown = rule if self.risks is None else for_class(rule, model.positive)
        comment = printing.evidence_text(f"rule {index}" if rule.conditions else "default", shown)
        if comment and rule.support and self.risks is not None:
            comment += f", lift {self._lifts(model)[index]:.1f}"
        return comment

    def lines(self, model: Predictor, target: str) -> list[Line]:
        last = len(model.rules)
        lines = [
            *self.rule_lines(model, target),
            Line(f"ELSE {self.outcome(model, last, target)}", self.comment(model, last)),
        ]
        if self.risks is None:
            return lines
        other = value_text(model.classes[1 - model.classes.index(model.positive)])
        cutoff = f"{100 * self.cutoff(model):.4g}%"
        return [*lines, Line(f"PREDICT {outcome_text(target, model.positive)} ABOVE {cutoff} ELSE {other}")]

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return True

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        statements, stated, cutoff = printed.statements, list[Value](), 0.5
        if statements and statements[-1].keyword == "predict":
            *statements, last = statements
            with printed.at(last.number):
                if len(last.rest) != 7 or not (
                    last.rest[3].is_symbol("above") and last.rest[5].is_symbol("else")
                ):
                    raise ValueError(_PREDICT_SHAPE)
                stated, cutoff = [last.rest[6].value(), printed.label(last.rest[:3])], share_of(last.rest[4])
        labels, risks = [], []
        for index, statement in enumerate(statements):
            with printed.at(statement.number):
                if index and statements[index - 1].keyword == "else":
                    raise ValueError("this follows the ELSE line, which must be the last")
                if statement.keyword not in ("if", "else"):
                    raise ValueError(SHAPE)
                label, risk = _outcome(printed, statement.rest, stated, cutoff)
            labels.append(label)
            risks.append(risk)
        if not printed.has("else"):
            with printed.at(printed.last_line):
                raise ValueError("the list must end with a line `ELSE target = label`")
        labels = of_one_type([*labels, *stated])
        *rules, default = (own.rule(label) for own, label in zip(statements, labels, strict=False))
        classes = tuple(sorted(set(labels)))
        if not stated:
            return Predictor(tuple(rules), default, cls(), classes)
        weights = [1 - cutoff if own == labels[-1] else cutoff for own in classes]
        link = cls(class_weights=None if cutoff == 0.5 else weights, risks=risks)
        return Predictor(tuple(rules), default, link, classes, labels[-1])

    def _follows_its_risk(self, model: Predictor, index: int) -> bool:
        """After a recount, a rule may keep a label that its new risk would not give."""
        rule, risk = _rule(model, index), self.risks and self.risks[index]
        if not isinstance(risk, float | int) or (rule.pinned and index not in self.labelled_by_risk):
            return False
        return (risk - self.cutoff(model)) * (1 if rule.label == model.positive else -1) > -1e-6

    def _lifts(self, model: Predictor) -> Floats:
        risks, support = np.array(self.risks, np.float64), np.array([r.support for r in model.with_default()])
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(risks * support.sum() / (risks * support).sum())

    def _risk_text(self, model: Predictor, index: int, risk: float) -> str:
        """Short, but on the side of the printed cutoff that gives the rule's label."""
        cutoff, flags = float(f"{100 * self.cutoff(model):.4g}"), _rule(model, index).label == model.positive
        for decimals in range(risk < 10 or risk > 99, 7):
            if (round(risk, decimals) > cutoff) == flags and (
                0 < round(risk, decimals) < 100 or risk in (0, 100)
            ):
                return f"{risk:.{decimals}f}%"
        return (
            f"{min(cutoff + 1e-6, 100) if flags and risk < 99 else min(risk, 100 if flags else cutoff):.6f}%"
        )


def _rule(model: Predictor, index: int) -> Rule:
    return model.rules[index] if index < len(model.rules) else model.default


def entropy(counts: Floats) -> Floats:
    """Of all the rows counted in each row of `counts`, in nats."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(-(counts * np.log(np.maximum(shares, 1e-300))).sum(axis=1))


def _outcome(
    printed: Printed, tokens: Sequence[Token], stated: list[Value], cutoff: float
) -> tuple[Value, float | None]:
    """The label and the risk of `P(target = label) = 30%`, of `target = label`, or of the two joined by WITH."""
    if len(tokens) > 4 and tokens[3].is_symbol("with"):
        return _outcome(printed, tokens[:3], stated, cutoff)[0], _outcome(
            printed, tokens[4:], stated, cutoff
        )[1]
    marked = with_marks(tokens)
    if len(marked) != 8 or not (
        marked[0].is_symbol("p") and marked[1].is_symbol("(") and marked[5].is_symbol(")")
    ):
        label = printed.label(tokens)
        if stated and label not in stated:
            raise ValueError(f"the PREDICT line does not name the class {label!r}")
        return label, None
    if stated[-1:] != [printed.label(marked[2:5])] or stated[0] == stated[1]:
        raise ValueError(f"{_PREDICT_SHAPE}, which names this class first and another last")
    risk = share_of(marked[7])
    return stated[risk > cutoff], risk


def _make_lead(row: Floats, label: int) -> None:
    """Evens out the other classes until `label` leads. Its own share is raised only if it is below 1/classes."""
    margin = 1e-6
    others = np.arange(len(row)) != label
    lead = max(row[label], 1 / len(row) + margin)
    shares, even = row[others] / row[others].sum() * (1 - lead), (1 - lead) / (len(row) - 1)
    if shares.max() >= lead:
        shares = even + (shares - even) * (lead - margin - even) / (shares.max() - even)
    row[others], row[label] = shares, lead
