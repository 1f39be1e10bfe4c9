"""Rules, the evidence for them, and lists of them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from rulewright.conditions import Condition, conjunction_text
from rulewright.data import Floats, Mask, Table, Value
from rulewright.literals import value_text

INTERVAL_LEVEL = 0.9

# Evidence is thin with fewer rows than this, or with an interval wider than this.
_THIN_SUPPORT = 10
_THIN_WIDTH = 0.4


@attrs.frozen
class Evidence:
    """The rows of each class that a rule decided, and the precision to expect on new rows that reach it."""

    counts: tuple[float, ...]
    training_precision: float | None
    expected_precision: float
    interval: tuple[float, float]


@attrs.frozen
class Rule:
    """If all conditions hold, predict the label. Without evidence, its figures are NaN."""

    conditions: tuple[Condition, ...]
    label: Value
    evidence: Evidence | None = None

    @property
    def support(self) -> float:
        return sum(self.evidence.counts) if self.evidence else math.nan

    @property
    def training_precision(self) -> float:
        precision = self.evidence.training_precision if self.evidence else None
        return math.nan if precision is None else precision

    @property
    def expected_precision(self) -> float:
        return self.evidence.expected_precision if self.evidence else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        return self.evidence.interval if self.evidence else (math.nan, math.nan)

    @property
    def thin(self) -> bool:
        low, high = self.interval
        return not (self.support >= _THIN_SUPPORT and high - low <= _THIN_WIDTH)

    def covers(self, table: Table) -> Mask:
        covered = np.ones(len(table), dtype=bool)
        for condition in self.conditions:
            covered &= condition.covers(table)
        return covered

    def __str__(self) -> str:
        return f"IF {conjunction_text(self.conditions) or 'TRUE'} THEN {value_text(self.label)}"


@attrs.frozen
class RuleList:
    """The first rule that covers a row decides it; `default` decides the rest."""

    rules: tuple[Rule, ...]
    default: Rule
    classes: tuple[Value, ...]
    class_weights: tuple[float, ...] | None = None

    def with_default(self) -> tuple[Rule, ...]:
        """All rules, the default last, so that the index -1 finds it."""
        return (*self.rules, self.default)

    def label_indices(self) -> list[int]:
        index = {label: position for position, label in enumerate(self.classes)}
        return [index[rule.label] for rule in self.with_default()]

    def with_evidence(self, evidence: Sequence[Evidence]) -> RuleList:
        *rules, default = (
            attrs.evolve(r, evidence=e) for r, e in zip(self.with_default(), evidence, strict=True)
        )
        return attrs.evolve(self, rules=tuple(rules), default=default)

    def probabilities(self) -> Floats:
        """A row of class probabilities for each rule, the default last. Its label always leads."""
        rows = np.zeros((len(self.rules) + 1, len(self.classes)))
        for row, rule, label in zip(rows, self.with_default(), self.label_indices(), strict=True):
            if rule.evidence is None or len(row) == 1:
                row[label] = 1
                continue
            row[:] = np.add(rule.evidence.counts, 1 / len(row))
            row[label] = 0
            row *= (1 - rule.expected_precision) / row.sum()
            row[label] = rule.expected_precision
            if self.class_weights is not None:
                row[:] = row * self.class_weights + 1e-300
                row /= row.sum()
            _make_lead(row, label)
        return rows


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
