"""Rules, and the evidence for them."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Condition, conjunction_text
from rulewright.data import Mask, Table, Value
from rulewright.literals import value_text

#: The share of true figures that a rule's interval should hold.
INTERVAL_LEVEL = 0.9
# Evidence is thin with fewer rows than this, or with an interval wider than this.
_THIN_SUPPORT = 10
_THIN_WIDTH = 0.4

#: The conditions of a rule, all of which must hold.
Body = tuple[Condition, ...]


@attrs.frozen
class Evidence:
    """What a rule did on the rows that were counted, and what to expect of it on new rows.

    For a numeric target, a mean, a rate or a hazard ratio takes the place of the precision.

    Attributes
    ----------
    counts : tuple of float
        The weight of each class among the rule's rows. A numeric target has one count.
    training_precision : float or None
        The precision on those rows, or None if there were none.
    expected_precision : float
        The precision to expect on new rows, or NaN if it is not known.
    interval : tuple of float
        The 90% interval of `expected_precision`.
    held_out : bool
        Whether the rows are others than those of the fit.
    events, exposure : float or None
        The totals behind a rate or a hazard ratio.
    """

    counts: tuple[float, ...]
    training_precision: float | None
    expected_precision: float
    interval: tuple[float, float]
    held_out: bool = False
    events: float | None = None
    exposure: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Evidence.__init__(self, **state)  # older pickles lack the later fields


@attrs.frozen
class Rule:
    """Conditions, and what follows if they all hold.

    Attributes
    ----------
    conditions : tuple of Condition
        The rule's body. That of a default rule is empty.
    label : str, number, bool or None
        The class that the rule predicts or speaks for. None for a numeric target.
    evidence : Evidence or None
        Without it, the rule's figures are NaN.
    pinned : bool
        Whether the user gave the rule.
    points : tuple of float
        In a sum of rules, what it adds to each total. In a tariff, its factor.
    name : str or None
        The name that the user gave it.
    """

    conditions: Body
    label: Value | None = None
    evidence: Evidence | None = None
    pinned: bool = False
    points: tuple[float, ...] = ()
    name: str | None = None

    @property
    def support(self) -> float:
        """The weight of the rows on which the evidence was counted."""
        return sum(self.evidence.counts) if self.evidence else math.nan

    @property
    def training_precision(self) -> float:
        """The precision on those rows."""
        precision = self.evidence.training_precision if self.evidence else None
        return math.nan if precision is None else precision

    @property
    def expected_precision(self) -> float:
        """The precision to expect on new rows."""
        return self.evidence.expected_precision if self.evidence else math.nan

    #: The same figure, under a name that also suits a mean, a rate and a hazard ratio.
    expected = expected_precision

    @property
    def interval(self) -> tuple[float, float]:
        """The 90% interval of the expected figure."""
        return self.evidence.interval if self.evidence else (math.nan, math.nan)

    @property
    def thin(self) -> bool:
        """Whether the rule has under 10 rows, or an interval more than 40 points wide."""
        low, high = self.interval
        return not (self.support >= _THIN_SUPPORT and high - low <= _THIN_WIDTH)

    def covers(self, table: Table) -> Mask:
        """Test all conditions on each row.

        Parameters
        ----------
        table : Table
            The rows, with the columns that the conditions test.

        Returns
        -------
        ndarray of bool
            For each row, whether all conditions hold.
        """
        covered = np.ones(len(table), dtype=bool)
        for condition in self.conditions:
            covered &= condition.covers(table)
        return covered

    def text(self, consequent: str) -> str:
        """Give the rule as it is printed, with `consequent` after THEN."""
        name = "" if self.name is None else f"{value_text(self.name)}: "
        return f"{name}IF {conjunction_text(self.conditions) or 'TRUE'} THEN {consequent}"

    def __str__(self) -> str:
        if self.label is not None:
            return self.text(value_text(self.label))
        return self.text(", ".join(f"{points:+.15g}" for points in self.points) + " points")

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Rule.__init__(self, **state)  # older pickles lack the later fields
