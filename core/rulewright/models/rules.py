"""Rules, and the evidence for them."""

from __future__ import annotations

import math

import attrs
import numpy as np

from rulewright.conditions import Condition, conjunction_text
from rulewright.data import Integers, Mask, Table, Value
from rulewright.literals import number_text, value_text
from rulewright.runtime.pickling import PickledByName

#: The share of true figures that a rule's interval should hold.
INTERVAL_LEVEL = 0.9
# Evidence is thin with fewer rows than this, or with an interval wider than this.
_THIN_SUPPORT = 10
_THIN_WIDTH = 0.4
_MAX_STEPS = 1000
# A number in single precision is off by less than this share, which may forgive at most so much of a step.
_SINGLE_ERROR = 1e-7
_MAX_TOLERANCE = 1e-3

#: The conditions of a rule, all of which must hold.
Body = tuple[Condition, ...]


@attrs.frozen(getstate_setstate=False)
class Evidence(PickledByName):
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


@attrs.frozen
class Slope:
    """Points for each full step by which a column exceeds `low`, up to `high`. It is flat outside these limits.

    Attributes
    ----------
    attribute : str
        The name of a column of numbers.
    low, high : float
        The limits.
    step : float
        The width of a step.
    points : tuple of float
        What one step adds to each total. In a tariff, its factor.
    """

    attribute: str
    low: float
    high: float
    step: float
    points: tuple[float, ...] = ()

    def __attrs_post_init__(self) -> None:
        if not (self.step > 0 and 0.99 < (self.high - self.low) / self.step <= _MAX_STEPS):
            raise ValueError(
                f"a slope needs from 1 to {_MAX_STEPS:,} steps between its limits, the lower first"
            )

    @property
    def tolerance(self) -> float:
        """The share of a step that a value may lack. As a computer has them, 0.3 is less than three times 0.1."""
        if self.low % 1 == self.step % 1 == 0:
            return 0.0
        error = _SINGLE_ERROR * max(-self.low, self.high) / self.step
        return min(float(f"{error:.0e}"), _MAX_TOLERANCE)

    @property
    def n_steps(self) -> int:
        """The number of steps at the upper limit."""
        return int((self.high - self.low) / self.step + self.tolerance)

    def steps(self, table: Table) -> Integers:
        """Count the full steps of each row.

        Parameters
        ----------
        table : Table
            The rows, with the slope's column.

        Returns
        -------
        ndarray of int
            For each row, a number from 0 to `n_steps`. A missing value has 0.
        """
        values = np.fmin(np.fmax(table.column(self.attribute), self.low), self.high)
        steps: Integers = ((values - self.low) / self.step + self.tolerance).astype(np.int64)
        return steps

    def __str__(self) -> str:
        step, low, high = map(number_text, (self.step, self.low, self.high))
        return f"FOR EACH {step} OF {value_text(self.attribute)} FROM {low} TO {high}"


@attrs.frozen(getstate_setstate=False)
class Rule(PickledByName):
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
    slope : Slope or None
        In a scorecard, what it adds beyond its `points`.
    """

    conditions: Body
    label: Value | None = None
    evidence: Evidence | None = None
    pinned: bool = False
    points: tuple[float, ...] = ()
    name: str | None = None
    slope: Slope | None = None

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
        slope = f" AND {self.slope.points[0]:+.15g} {self.slope}" if self.slope else ""
        return self.text(", ".join(f"{points:+.15g}" for points in self.points) + " points" + slope)
