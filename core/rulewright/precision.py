"""The base of precision estimators, which correct a rule's training figure for the search that chose it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import attrs
import numpy as np
from scipy import special

from rulewright.data import Floats, Integers
from rulewright.losses import LinkName
from rulewright.models.rules import INTERVAL_LEVEL


class Family(NamedTuple):
    """The distribution behind a rule's mean, as in a generalised linear model.

    Attributes
    ----------
    link : {"logit", "log", "identity"}
        The scale on which effects add up.
    variance : callable
        From a mean, gives the variance of one row.
    deviance : callable
        From an observed mean and a predicted one, gives half the deviance of one row.
    quantile : callable
        From a mean, its effective number of rows and a probability, gives that quantile of the true mean.
    """

    link: LinkName
    variance: Callable[[Floats], Floats]
    deviance: Callable[[Floats, Floats], Floats]
    quantile: Callable[[Floats, Floats, float], Floats]


def _share_quantile(mean: Floats, rows: Floats, level: float) -> Floats:
    """Give a quantile of the beta distribution. With less than one miss, or hit, the interval reaches to that end."""
    hits = mean * rows
    misses = (1 - mean) * rows
    quantile = special.betaincinv(hits, misses, level)
    return np.where(misses < 1, 1.0, quantile) if level > 0.5 else np.where(hits < 1, 0.0, quantile)


#: For the share of a class.
BINOMIAL = Family(
    "logit",
    lambda mean: mean * (1 - mean),
    lambda observed, mean: special.kl_div(observed, mean) + special.kl_div(1 - observed, 1 - mean),
    _share_quantile,
)
#: For a rate.
POISSON = Family(
    "log",
    lambda mean: mean,
    special.kl_div,
    lambda mean, rows, level: special.gammaincinv(mean * rows, level) / rows,
)
#: For the mean of a number, or for a coefficient. A row has the variance 1, so `rows` is one over the variance.
GAUSSIAN = Family(
    "identity",
    np.ones_like,
    lambda observed, mean: (observed - mean) ** 2 / 2,
    lambda mean, rows, level: mean + special.ndtri(level) / np.sqrt(rows),
)


class RuleStatistics(NamedTuple):
    """What some rules did on some rows. Each field is an array with a number for each rule.

    Attributes
    ----------
    mean : ndarray
        The rule's precision, or for a numeric target its mean or rate.
    rows : ndarray
        The effective number of independent rows behind that mean. It is 0 if the rule covered none.
    baseline : ndarray
        The mean that a rule of no merit would have.
    conditions : ndarray
        How many of its conditions a search chose. It is 0 for a rule that the user gave. It is a fraction where only
        a part of that search bears on the estimate, as for a default rule.
    share : ndarray or float, default=0
        The rule's share of the rows behind its baseline.
    """

    mean: Floats
    rows: Floats
    baseline: Floats
    conditions: Floats
    share: Floats | float = 0.0

    def take(self, rules: Integers | slice) -> RuleStatistics:
        """Give the statistics of some of the rules, by their indices."""
        return RuleStatistics(*(field[rules] for field in np.broadcast_arrays(*self)))


_NO_RULES = RuleStatistics(*np.empty((len(RuleStatistics._fields), 0)))


class Trials(NamedTuple):
    """Rules that the same learner found on a part of the rows. There are none if it ran no trials.

    Attributes
    ----------
    training, held_out : RuleStatistics
        What those rules did on the rows that chose them, and on the other rows.
    later : bool
        Whether the held-out rows are later in time.
    greedy : bool
        Whether the learner's search, like covering's, charges its conditions no penalty for what chance can gain.
    """

    training: RuleStatistics = _NO_RULES
    held_out: RuleStatistics = _NO_RULES
    later: bool = False
    greedy: bool = False


@attrs.frozen(eq=False, slots=False)
class Estimates:
    """The means to expect of some rules on new rows, with their intervals.

    Parameters
    ----------
    family : Family
        The family that the estimator was given.
    expected : ndarray
        Each rule's expected mean.
    rows : ndarray
        Each estimate is as certain as a mean of so many independent rows. This sets the interval's width.
    bounds : tuple of float
        The least and the most that a mean can be.
    """

    family: Family
    expected: Floats
    rows: Floats
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def error(self) -> Floats:
        """The standard errors."""
        return np.sqrt(self.family.variance(self.expected) / self.rows)

    @cached_property
    def low(self) -> Floats:
        """The lower ends of the 90% intervals."""
        end = self.family.quantile(self.expected, self.rows, (1 - INTERVAL_LEVEL) / 2)
        return np.clip(end, self.bounds[0], self.expected)

    @cached_property
    def high(self) -> Floats:
        """The upper ends of the 90% intervals."""
        end = self.family.quantile(self.expected, self.rows, (1 + INTERVAL_LEVEL) / 2)
        return np.clip(end, self.expected, self.bounds[1])


class PrecisionEstimator(ABC):
    """Estimates what rules will do on new rows. A learner takes one as its `precision_estimator`.

    A subclass must provide `estimate`. One that learns from held-out rows also provides `fit`.
    """

    @property
    def retention(self) -> float:
        """The share of a rule's effect that lasts into later periods. Scorecards shrink their points by it."""
        return 1.0

    def fit(self, trials: Trials, family: Family) -> Self:
        """Learn from held-out rows how much the search flatters its rules.

        Parameters
        ----------
        trials : Trials
            The evidence, which may be empty.
        family : Family
            The kind of mean that the rules state.

        Returns
        -------
        PrecisionEstimator
            A fitted copy. The estimator itself must not change, since one fit may call this several times.
        """
        return self

    @abstractmethod
    def estimate(self, rules: RuleStatistics, family: Family) -> Estimates:
        """Estimate each rule's mean on new rows.

        Parameters
        ----------
        rules : RuleStatistics
            What the delivered rules did on the training rows.
        family : Family
            The kind of mean that they state.

        Returns
        -------
        Estimates
            One for each rule.
        """
