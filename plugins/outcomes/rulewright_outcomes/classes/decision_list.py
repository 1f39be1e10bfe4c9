"""A list: the first rule that matches gives its label, or its risk."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Self

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Floats, Value
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.literals import Token, value_text
from rulewright.models import FirstMatch
from rulewright.models.printing import WITH_INTERVAL, Cells, Line
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.tokens import split_punctuation
from rulewright_engine.parsing.values import of_one_type, share_of
from rulewright_outcomes.classes.precision import class_text, for_class, precision_cells, risk_cells

_PREDICT_SHAPE = "a list of risks ends with a line like `PREDICT fraud = yes ABOVE 50% ELSE no`"
# The least by which a label leads the other classes, and a risk passes the cutoff.
_MARGIN = 1e-6


@attrs.frozen(slots=False, kw_only=True)
class DecisionList(FirstMatch):
    """A rule's label is what it predicts, and its evidence is for that label.

    Attributes
    ----------
    class_weights : list of float or None
        What an error on each class costs.
    risks : list or None
        Of two classes: the probability of the positive one under each rule, and last under the default. A learned
        rule then has the positive label just if its risk is above the cutoff.
    labelled_by_risk : list of int
        The pinned rules for which that holds too, since the user gave only their conditions.
    """

    kind = "list"
    noun = "list"
    keywords = ("else", "predict")

    class_weights: list[NonNegative] | None = None
    risks: list[Share | None] | None = None
    labelled_by_risk: list[int] = attrs.field(factory=list)

    @property
    def cutoff(self) -> float:
        """The risk above which predicting the positive class pays."""
        weights = self.class_weights or (1, 1)
        return weights[1 - self.classes.index(self.positive)] / sum(weights)

    @cached_property
    def rule_probabilities(self) -> Floats | None:
        """A rule's label is always its likeliest class."""
        is_known = None not in self.risks if self.risks else self.has_evidence
        if not is_known:
            return None
        if len(self.classes) == 1:
            return np.ones((len(self.rules) + 1, 1))
        labels = self.label_indices()
        is_label = np.arange(len(self.classes)) == np.array(labels)[:, None]
        if self.risks:
            risks = np.array(self.risks, np.float64)[:, None]
            probabilities = np.where([label == self.positive for label in self.classes], risks, 1 - risks)
        else:
            probabilities = self._probabilities_from_evidence(is_label)
        if self.class_weights is not None:
            probabilities = probabilities * self.class_weights + 1e-300
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        for index in np.flatnonzero((probabilities * ~is_label).max(axis=1) >= probabilities[is_label]):
            _make_lead(probabilities[index], labels[index])
        return probabilities

    def _probabilities_from_evidence(self, is_label: np.ndarray) -> Floats:
        """The label has its expected precision, and the other classes share the rest by their counts."""
        counts = self._counts() + 1 / len(self.classes)
        expected = np.array([[rule.expected] for rule in self.listed_rules()])
        others = counts * ~is_label
        estimated = np.where(
            is_label, expected, others * ((1 - expected) / others.sum(axis=1, keepdims=True))
        )
        return np.where(np.isnan(expected), counts / counts.sum(axis=1, keepdims=True), estimated)

    def _counts(self) -> Floats:
        none = [0] * len(self.classes)
        return np.array([rule.evidence.counts if rule.evidence else none for rule in self.listed_rules()])

    def lifts(self) -> Floats:
        """Give each rule's risk over the positive class's share of all counted rows."""
        totals = self._counts().sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            base_rate = totals[self.classes.index(self.positive)] / totals.sum()
            return np.array(self.risks, np.float64) / (base_rate or np.nan)

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        return frame if self.risks is None else frame.assign(risk=self.risks, lift=self.lifts())

    def gains(self) -> Floats:
        """Give each rule's information gain, among the rows that reach it."""
        counts = self._counts()
        reaching = np.cumsum(counts[::-1], axis=0)[::-1]
        return np.asarray(
            np.maximum(entropy(reaching[:-1]) - entropy(counts[:-1]) - entropy(reaching[1:]), 0)
        )

    def with_counted_risks(self) -> Self:
        """Give a copy whose risks follow the rules' evidence, wherever a rule has rows."""
        risks = self.risks and [
            for_class(rule, self.positive).expected if rule.support else old
            for old, rule in zip(self.risks, self.listed_rules(), strict=True)
        ]
        return attrs.evolve(self, risks=risks)

    def validate(self) -> None:
        super().validate()
        weights = self.class_weights
        if weights is not None and (len(weights) != len(self.classes) or not any(weights)):
            raise ValueError("class_weights does not fit the listed classes")
        is_binary = len(self.classes) == 2 and self.positive is not None
        if self.risks is not None and not (is_binary and len(self.risks) == len(self.rules) + 1):
            raise ValueError("risks does not fit the listed rules and classes")

    # --- Printing

    def legend(self) -> list[str]:
        (how,) = super().legend()
        if all(np.isnan(rule.expected) for rule in self.listed_rules()):
            return [how]
        if self.risks is None:
            return [how, f"Expected: the precision on new rows that reach the rule, {WITH_INTERVAL}."]
        if any(map(self._goes_against_risk, range(len(self.risks)))):
            how += " Where a rule keeps a class against its P, predict_proba gives that class just over 50%."
        return [
            how,
            f"Expected risk, or P: the share of {value_text(self.positive)} among new rows that reach the rule, "
            f"{WITH_INTERVAL}. Lift: that over its share of all rows.",
        ]

    def consequent(self, index: int, target: str) -> str:
        rule = self.rule_at(index)
        label = class_text(target, rule.label)
        risk = self.risks[index] if self.risks else None
        if risk is None:
            return label
        probability = f"P({class_text(target, self.positive)})"
        is_positive = rule.label == self.positive
        if not self._goes_against_risk(index) and (not rule.pinned or index in self.labelled_by_risk):
            return f"{probability} = {_risk_text(100 * risk, float(self._cutoff_text()), is_positive)}%"
        return f"{label} WITH {probability} = {100 * risk:.3g}%"

    def evidence_cells(self, index: int) -> Cells:
        if self.risks is None:
            return precision_cells(self.rule_at(index))
        return precision_cells(for_class(self.rule_at(index), self.positive)) | self._lift_cells(index)

    def _lift_cells(self, index: int) -> Cells:
        lift = self.lifts()[index]
        return {"lift": f"{lift:.1f}"} if self.rule_at(index).support > 0 and lift >= 0 else {}

    def table_cells(self, index: int, target: str) -> Cells:
        rule = self.rule_at(index)
        if self.risks is None:
            return {f"then {target}": value_text(rule.label)} | self.evidence_cells(index)
        cells = risk_cells(rule, target, self.positive) | self._lift_cells(index)
        if np.isnan(rule.expected):  # no evidence states the risk
            return {"then": self.consequent(index, target)} | cells
        if self._goes_against_risk(index):
            cells[f"predicts {value_text(rule.label)}"] = ""
        return cells

    def closing_sentences(self, target: str) -> list[str]:
        if self.risks is None:
            return []
        positive = class_text(target, self.positive)
        return [
            f"A risk above {self._cutoff_text()}% predicts {positive}, and any other {self._negative_text()}."
        ]

    def _negative_text(self) -> str:
        return value_text(self.classes[1 - self.classes.index(self.positive)])

    def lines(self, target: str) -> list[Line]:
        lines = super().lines(target)
        if self.risks is not None:
            negative = self._negative_text()
            positive = class_text(target, self.positive)
            lines.append(Line(f"PREDICT {positive} ABOVE {self._cutoff_text()}% ELSE {negative}"))
        return lines

    def _goes_against_risk(self, index: int) -> bool:
        """Tell whether a rule has a label that its risk would not give, as it may if pinned or recounted."""
        risk = self.risks[index] if self.risks else None
        if risk is None:
            return False
        excess = risk - self.cutoff if self.rule_at(index).label == self.positive else self.cutoff - risk
        return excess <= -_MARGIN

    def _cutoff_text(self) -> str:
        return f"{100 * self.cutoff:.4g}"

    # --- Parsing

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return False  # it gets every text that no other kind reads

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        sides: list[Value] = []
        cutoff = 0.5
        if printed.statements and printed.statements[-1].keyword == "predict":
            sides, cutoff = _read_predict_line(printed, printed.statements[-1])
        statements = printed.as_list(n_closing=bool(sides))
        consequents = [
            printed.read(line, partial(_read_consequent, printed, sides, cutoff)) for line in statements
        ]
        labels, risks = map(list, zip(*consequents, strict=True))
        labels = of_one_type([*labels, *sides])
        *rules, default = map(Statement.rule, statements, labels)
        classes = tuple(sorted(set(labels)))
        if not sides:
            return cls(tuple(rules), default, classes)
        positive = labels[-1]
        weights = [1 - cutoff if label == positive else cutoff for label in classes]
        class_weights = None if cutoff == 0.5 else weights
        return cls(tuple(rules), default, classes, positive, class_weights=class_weights, risks=risks)


def entropy(counts: Floats) -> Floats:
    """Give the total entropy, in nats, of all the cases that each row of `counts` counts by class."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(-(counts * np.log(np.maximum(shares, 1e-300))).sum(axis=1))


def _make_lead(probabilities: Floats, label: int) -> None:
    """Even out the other classes until `label` leads. Its own share is raised only if it is below 1/classes."""
    others = np.arange(len(probabilities)) != label
    lead = max(probabilities[label], 1 / len(probabilities) + _MARGIN)
    shares = probabilities[others] / probabilities[others].sum() * (1 - lead)
    even = (1 - lead) / (len(probabilities) - 1)
    if shares.max() >= lead:
        shares = even + (shares - even) * (lead - _MARGIN - even) / (shares.max() - even)
    probabilities[others] = shares
    probabilities[label] = lead


def _risk_text(risk: float, cutoff: float, is_positive: bool) -> str:
    """Write a risk in per cent with few digits, but on the side of the printed cutoff that gives the rule's label."""
    least_decimals = 1 if risk < 10 or risk > 99 else 0
    for decimals in range(least_decimals, 7):
        rounded = round(risk, decimals)
        if (rounded > cutoff) == is_positive and (0 < rounded < 100 or risk in (0, 100)):
            return f"{risk:.{decimals}f}"
    if is_positive and risk < 99:
        risk = cutoff + _MARGIN
    return f"{min(risk, 100 if is_positive else cutoff):.6f}"


def _read_predict_line(printed: Printed, statement: Statement) -> tuple[list[Value], float]:
    """Give the negative and the positive class, and the cutoff."""
    words = statement.rest
    with printed.at(statement.line):
        if len(words) != 7 or not (words[3].is_symbol("above") and words[5].is_symbol("else")):
            raise ValueError(_PREDICT_SHAPE)
        return [words[6].value(), printed.label(words[:3])], share_of(words[4])


def _read_consequent(
    printed: Printed, sides: list[Value], cutoff: float, tokens: Sequence[Token]
) -> tuple[Value, float | None]:
    """Give the label and the risk of `P(target = label) = 30%`, of `target = label`, or of both joined by WITH."""
    if len(tokens) > 4 and tokens[3].is_symbol("with"):
        label, _ = _read_consequent(printed, sides, cutoff, tokens[:3])
        _, risk = _read_consequent(printed, sides, cutoff, tokens[4:])
        return label, risk
    words = split_punctuation(tokens)
    if len(words) == 8 and words[0].is_symbol("p") and words[1].is_symbol("(") and words[5].is_symbol(")"):
        if sides[-1:] != [printed.label(words[2:5])] or sides[0] == sides[1]:
            raise ValueError(f"{_PREDICT_SHAPE}, which names this class first and another last")
        risk = share_of(words[7])
        return sides[risk > cutoff], risk
    label = printed.label(tokens)
    if sides and label not in sides:
        raise ValueError(f"the PREDICT line does not name the class {label!r}")
    return label, None
