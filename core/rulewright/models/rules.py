"""Rules, and the evidence for them."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Condition, conjunction_text
from rulewright.data import Floats, Integers, Mask, Table, Value
from rulewright.literals import value_text

INTERVAL_LEVEL = 0.9

# Evidence is thin with fewer rows than this, or with an interval wider than this.
_THIN_SUPPORT = 10
_THIN_WIDTH = 0.4

Body = tuple[Condition, ...]


@attrs.frozen
class Evidence:
    """The rows of each class that a rule applied to, and the precision to expect on new rows.

    If `held_out`, they are other rows than those of the fit; where none of them matched, the precision is NaN.
    For a number there is one count, and a mean, a rate or a hazard ratio takes the place of the precision.
    """

    counts: tuple[float, ...]
    training_precision: float | None
    expected_precision: float
    interval: tuple[float, float]
    held_out: bool = False
    #: Behind a rate or a hazard ratio.
    events: float | None = None
    exposure: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Evidence.__init__(self, **state)  # older pickles lack the later fields


@attrs.frozen
class Rule:
    """If all conditions hold, predict the label. Without evidence, its figures are NaN.

    A `pinned` rule is the user's own. In a sum, it adds `points` to each total; in a tariff, that is its factor.
    """

    conditions: Body
    label: Value | None = None
    evidence: Evidence | None = None
    pinned: bool = False
    points: tuple[float, ...] = ()
    name: str | None = None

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
    def expected(self) -> float:
        """The same figure, under a name that also suits a mean, a rate and a hazard ratio."""
        return self.expected_precision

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
        outcome = (
            ", ".join(f"{own:+.15g}" for own in self.points) + " points"
            if self.label is None
            else value_text(self.label)
        )
        return f"{name_text(self.name)}IF {conjunction_text(self.conditions) or 'TRUE'} THEN {outcome}"

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Rule.__init__(self, **state)  # older pickles lack the later fields


def name_text(name: str | None) -> str:
    return "" if name is None else f"{value_text(name)}: "


def for_class(rule: Rule, label: Value | None) -> Rule:
    """The rule with its evidence for `label`, which is one of two classes. None leaves it as it is."""
    if label is None or label == rule.label:
        return rule
    if (own := rule.evidence) is not None:
        own = attrs.evolve(
            own,
            training_precision=None if own.training_precision is None else 1 - own.training_precision,
            expected_precision=1 - own.expected_precision,
            interval=(1 - own.interval[1], 1 - own.interval[0]),
        )
    return attrs.evolve(rule, label=label, evidence=own)


def decided_counts(
    matches: Integers, labels: Integers, weights: Floats | None, shape: tuple[int, int]
) -> Floats:
    """The weight of each class that each rule decides. `shape` is (rules with the default, classes)."""
    cells = matches % shape[0] * shape[1] + labels
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def beta_evidence(counts: Floats, correct: Floats, mean: Floats, concentration: Floats) -> list[Evidence]:
    """Evidence for each rule, whose true precision is taken to follow a beta distribution."""
    from scipy.special import betaincinv  # predicting does not need it

    tail = (1 - INTERVAL_LEVEL) / 2
    a, b = mean * concentration, (1 - mean) * concentration
    lows = np.fmin(betaincinv(a, b, tail), mean).tolist()
    highs = np.fmax(betaincinv(a, b, 1 - tail), mean).tolist()
    return [
        Evidence(tuple(row), min(1.0, right / sum(row)) if sum(row) else None, expected, (low, high))
        for row, right, expected, low, high in zip(
            counts.tolist(), correct.tolist(), mean.tolist(), lows, highs, strict=True
        )
    ]


def held_out_evidence(counts: Floats, correct: Floats) -> list[Evidence]:
    """For rows that played no part in choosing the rules: Jeffreys' estimate, with no other correction."""
    concentration = counts.sum(axis=1) + 1
    return beta_evidence(counts, correct, (correct + 0.5) / concentration, concentration)
