"""A list of rules: the first that matches decides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
import pydantic

from rulewright.data import Floats, Value
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.literals import Token, value_text
from rulewright.models import printing
from rulewright.models.fields import ReadCondition, StoredRule, dump_rules, restore_rules
from rulewright.models.first_match import FirstMatch
from rulewright.models.parsing import SHAPE, Printed, of_one_type, share_of, with_marks
from rulewright.models.printing import Line, outcome_text, rule_line
from rulewright.models.rules import Evidence, Rule, for_class
from rulewright.runtime.stored import Stored

_PREDICT_SHAPE = "a list of risks ends with a line like `PREDICT fraud = yes ABOVE 50% ELSE no`"


class _StoredList(Stored):
    rules: list[StoredRule] = pydantic.Field(min_length=1)
    class_weights: list[NonNegative] | None
    positive: Value | None = None
    risks: list[Share] | None = None
    labelled_by_risk: list[int] = pydantic.Field(default_factory=list)


@attrs.frozen(slots=False)
class RuleList(FirstMatch):
    """A rule's label is what it predicts, and its evidence is for that label.

    A list of two classes may state `risks`: for each rule, and last for the default, the probability of the
    class `positive`. A learned rule then has that label just if its risk is above the `cutoff`.
    So has each pinned rule that is `labelled_by_risk`: the user gave only its conditions.
    """

    kind: ClassVar[str] = "list"
    keyword: ClassVar[str] = "else"

    class_weights: tuple[float, ...] | None = None
    positive: Value | None = None
    risks: tuple[float, ...] | None = None
    labelled_by_risk: tuple[int, ...] = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = attrs.fields_dict(RuleList)  # older pickles lack the later ones
        RuleList.__init__(self, **{name: value for name, value in state.items() if name in fields})

    @property
    def cutoff(self) -> float:
        """The risk above which predicting `positive` pays."""
        weights = self.class_weights or (1, 1)
        return weights[1 - self.classes.index(self.positive)] / sum(weights)

    def with_evidence(self, evidence: Sequence[Evidence]) -> RuleList:
        *rules, default = (
            attrs.evolve(r, evidence=e) for r, e in zip(self.with_default(), evidence, strict=True)
        )
        return attrs.evolve(self, rules=tuple(rules), default=default)

    def probabilities(self) -> Floats:
        """A rule's label always leads."""
        rows = np.zeros((len(self.rules) + 1, len(self.classes)))
        for index, (row, rule, label) in enumerate(
            zip(rows, self.with_default(), self.label_indices(), strict=True)
        ):
            if self.risks is not None:
                row[:] = [
                    self.risks[index] if own == self.positive else 1 - self.risks[index]
                    for own in self.classes
                ]
            elif rule.evidence is None or np.isnan(rule.expected_precision) or len(row) == 1:
                row[label] = 1
                continue
            else:
                row[:] = np.add(rule.evidence.counts, 1 / len(row))
                row[label] = 0
                row *= (1 - rule.expected_precision) / row.sum()
                row[label] = rule.expected_precision
            if self.class_weights is not None:
                row[:] = row * self.class_weights + 1e-300
                row /= row.sum()
            _make_lead(row, label)
        return rows

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        return frame if self.risks is None else frame.assign(risk=self.risks, lift=self._lifts())

    def legend(self) -> list[str]:
        sentences = ["Rules are tried from the top; the first that matches decides."]
        if self.default.evidence is None:
            return sentences
        if self.risks is None:
            return [
                *sentences,
                f"Expected: the precision on new rows that reach the rule, {printing.WITH_INTERVAL}.",
            ]
        return [
            *sentences,
            f"P and expected: the share of {value_text(self.classes[self.classes.index(self.positive)])} "
            f"among new rows that reach the rule, {printing.WITH_INTERVAL}. "
            "Lift: that over its share of all rows.",
        ]

    def lines(self, target: str) -> list[Line]:
        lines, lifts = [], self._lifts()
        for index, rule in enumerate(self.with_default()):
            name = f"rule {index}" if rule.conditions else "default"
            outcome, shown = outcome_text(target, rule.label), rule
            if self.positive is not None and self._follows_its_risk(index):
                outcome = f"P({outcome_text(target, self.positive)}) = {self._risk_text(index)}"
                shown = for_class(rule, self.positive)
            other_class = self.risks is not None and shown.label != self.positive
            comment = printing.evidence_text(
                name, shown, "expected" + f" {value_text(shown.label)}" * other_class
            )
            if comment and rule.support and self.risks is not None:
                comment += f", lift {lifts[index]:.1f}"
            lines.append(
                rule_line(rule.conditions, outcome, comment)
                if rule.conditions
                else Line(f"ELSE {outcome}", comment)
            )
        if self.positive is not None and self.risks is not None:
            other = value_text(self.classes[1 - self.classes.index(self.positive)])
            lines.append(
                Line(
                    f"PREDICT {outcome_text(target, self.positive)} ABOVE {100 * self.cutoff:.4g}% ELSE {other}"
                )
            )
        return lines

    @classmethod
    def parse(cls, printed: Printed) -> Self:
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
        *rules, default = (
            Rule(own.conditions, label) for own, label in zip(statements, labels, strict=False)
        )
        classes = tuple(sorted(set(labels)))
        if not stated:
            return cls(tuple(rules), default, classes)
        weights = tuple(1 - cutoff if own == labels[-1] else cutoff for own in classes)
        return cls(
            tuple(rules), default, classes, None if cutoff == 0.5 else weights, labels[-1], tuple(risks)
        )

    def dump(self) -> dict[str, Any]:
        stored: dict[str, Any] = {
            "rules": dump_rules(self.with_default()),
            "class_weights": self.class_weights,
        }
        if self.risks is not None:
            stored |= {"positive": self.positive, "risks": self.risks}
        if self.labelled_by_risk:
            stored["labelled_by_risk"] = self.labelled_by_risk
        return stored

    @classmethod
    def restore(cls, stored: dict[str, Any], classes: tuple[Value, ...], read: ReadCondition) -> Self:
        checked = _StoredList.model_validate(stored)
        *rules, default = restore_rules(checked.rules, classes, read, with_default=True)
        weights, risks = (
            None if own is None else tuple(own) for own in (checked.class_weights, checked.risks)
        )
        if weights is not None and (len(weights) != len(classes) or not any(weights)):
            raise ValueError("class_weights does not fit the listed classes")
        of_two = len(classes) == 2 and checked.positive in classes
        if risks is not None and not (of_two and len(risks) == len(checked.rules)):
            raise ValueError("risks does not fit the listed rules and classes")
        return cls(
            tuple(rules), default, classes, weights, checked.positive, risks, tuple(checked.labelled_by_risk)
        )

    def _follows_its_risk(self, index: int) -> bool:
        """After a recount, a rule may keep a label that its new risk would not give."""
        rule = self.with_default()[index]
        if rule.pinned and index not in self.labelled_by_risk:
            return False
        flags = rule.label == self.positive
        return self.risks is not None and (self.risks[index] - self.cutoff) * (1 if flags else -1) > -1e-6

    def _lifts(self) -> Floats:
        risks, support = (
            np.array(self.risks or np.nan),
            np.array([rule.support for rule in self.with_default()]),
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(risks * support.sum() / (risks * support).sum() * np.ones(len(support)))

    def _risk_text(self, index: int) -> str:
        """Short, but on the side of the printed cutoff that gives the rule's label."""
        assert self.risks is not None
        risk, cutoff = 100 * self.risks[index], float(f"{100 * self.cutoff:.4g}")
        flags = self.with_default()[index].label == self.positive
        for decimals in range(risk < 10 or risk > 99, 7):
            if (round(risk, decimals) > cutoff) == flags and (
                0 < round(risk, decimals) < 100 or risk in (0, 100)
            ):
                return f"{risk:.{decimals}f}%"
        return (
            f"{min(cutoff + 1e-6, 100) if flags and risk < 99 else min(risk, 100 if flags else cutoff):.6f}%"
        )


def _outcome(
    printed: Printed, tokens: Sequence[Token], stated: list[Value], cutoff: float
) -> tuple[Value, float]:
    """The label and the risk of `P(target = label) = 30%` or of `target = label`."""
    marked = with_marks(tokens)
    if len(marked) != 8 or not (
        marked[0].is_symbol("p") and marked[1].is_symbol("(") and marked[5].is_symbol(")")
    ):
        label = printed.label(tokens)
        if stated and label not in stated:
            raise ValueError(f"the PREDICT line does not name the class {label!r}")
        return label, float(stated[-1:] == [label])
    if stated[-1:] != [printed.label(marked[2:5])] or stated[0] == stated[1]:
        raise ValueError(f"{_PREDICT_SHAPE}, which names this class first and another last")
    risk = share_of(marked[7])
    return stated[risk > cutoff], risk


def _make_lead(row: Floats, label: int) -> None:
    """Evens out the other classes until `label` leads. Its own share is raised only if it is below 1/classes."""
    margin = 1e-6
    others = np.arange(len(row)) != label
    rival = row[others].max()
    if row[label] > rival:
        return
    lead = max(row[label], 1 / len(row) + margin)
    shares, even = row[others] / row[others].sum() * (1 - lead), (1 - lead) / (len(row) - 1)
    if shares.max() >= lead:
        shares = even + (shares - even) * (lead - margin - even) / (shares.max() - even)
    row[others], row[label] = shares, lead
