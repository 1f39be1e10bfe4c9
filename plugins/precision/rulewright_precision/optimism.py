"""Corrects a rule's training mean for the optimism of the search that chose the rule.

On the scale of the link, a rule stands some distance d from its baseline. By chance alone, a search can put a
rule c = optimism * standard error * sqrt(conditions) away. So d shrinks by the factor d² / (d² + c²): to next to
nothing where it is within c, and hardly at all where it is far beyond, since so strong a rule needed no luck to be
chosen. In later periods, only a share of the distance is retained.

The two unknowns (optimism and retention) have a prior on a grid. Trials update it, and the intervals carry the
uncertainty that is left.
"""

from __future__ import annotations

from typing import Any, Self

import attrs
import numpy as np
from scipy import special

from rulewright.data import Floats
from rulewright.losses import means_of, scores_of
from rulewright.precision import (
    BINOMIAL,
    GAUSSIAN,
    POISSON,
    Estimates,
    Family,
    PrecisionEstimator,
    RuleStatistics,
    Trials,
)

_TINY = 1e-300
# A share stays so far from 0 and 1.
_LEAST_SHARE = 1e-9
# Rules are estimated in blocks of this many, since each takes memory for the whole grid.
_BLOCK_RULES = 10_000


@attrs.frozen(kw_only=True)
class OptimismSettings:
    """The grid and the priors."""

    optimisms: Floats = attrs.field(default=np.geomspace(0.5, 8, 21))
    retentions: Floats = attrs.field(default=np.array([1, 0.9, 0.75, 0.6, 0.4, 0.2, 0]))
    #: The prior of the optimism is log-normal with this median.
    median_optimism: float = 2.0
    #: The standard deviation of its logarithm.
    optimism_spread: float = 0.25
    #: True means scatter around their estimates by so many standard errors.
    scatter: float = 1.09
    #: The median and the scatter for a greedy search, which keeps conditions that a penalty would refuse.
    greedy_median_optimism: float = 2.6
    greedy_scatter: float = 1.18
    #: A correction is itself uncertain, by this share of its size.
    correction_error: float = 0.2
    #: A share that was shrunk varies as if its rule also had so many rows of the baseline.
    baseline_rows: float = 7
    #: In the standard error behind c they are so many. That keeps a large, pure rule from passing for very uncertain.
    baseline_rows_in_chance: float = 0.5
    #: The prior log-odds of full retention against each lower one.
    full_retention_log_odds: float = 2.0
    #: At most about so many of the trials' rules are used.
    max_rules: int = 200


SETTINGS = OptimismSettings()


class Optimism(PrecisionEstimator):
    """Shrinks each rule toward its baseline by as much as the search could have gained by chance."""

    #: After `fit`: the probability of each point of the grid, as `posterior[optimism, retention]`.
    posterior: Floats
    #: After `fit`: by how many standard errors true means scatter around their estimates.
    scatter: float

    @property
    def retention(self) -> float:
        marginal = self.posterior.sum(axis=0)
        return float(np.average(SETTINGS.retentions[: len(marginal)], weights=marginal))

    def fit(self, trials: Trials, family: Family) -> Self:
        fitted = type(self)()
        fitted.scatter = SETTINGS.greedy_scatter if trials.greedy else SETTINGS.scatter
        median = SETTINGS.greedy_median_optimism if trials.greedy else SETTINGS.median_optimism
        optimism, retention = _grid(len(SETTINGS.retentions) if trials.later else 1)
        log_prior = -((np.log(optimism / median) / SETTINGS.optimism_spread) ** 2) / 2
        log_prior = log_prior + SETTINGS.full_retention_log_odds * (retention == 1)

        tested = np.flatnonzero(trials.held_out.rows > 0)
        tested = tested[:: len(tested) // SETTINGS.max_rules + 1]
        training = trials.training.take(tested)
        held_out = trials.held_out.take(tested)
        baseline = held_out.baseline if trials.later else training.baseline
        means, variances = fitted._true_means(family, training, baseline, optimism, retention)
        # A held-out mean varies by chance, and because the true mean is uncertain too.
        inflation = 1 + held_out.rows * variances / family.variance(means)
        deviances = held_out.rows * family.deviance(held_out.mean, means) / inflation + np.log(inflation) / 2
        fitted.posterior = special.softmax(log_prior[..., 0] - deviances.sum(axis=-1))
        return fitted

    def estimate(self, rules: RuleStatistics, family: Family) -> Estimates:
        grid = _grid(self.posterior.shape[1])
        expected = np.empty(len(rules.mean))
        variance = np.empty(len(rules.mean))
        for start in range(0, len(expected), _BLOCK_RULES):
            block = slice(start, start + _BLOCK_RULES)
            part = rules.take(block)
            means, variances = self._true_means(family, part, part.baseline, *grid)
            expected[block] = np.tensordot(self.posterior, means)
            variance[block] = np.tensordot(self.posterior, variances + (means - expected[block]) ** 2)
        return Estimates(family, expected, family.variance(expected) / variance)

    def _true_means(
        self, family: Family, rules: RuleStatistics, baseline: Floats, optimism: Floats, retention: Floats
    ) -> tuple[Floats, Floats]:
        """Predict each rule's true mean among rows with this `baseline`, and the variance of that prediction."""
        shrunk = _shrink_smaller_side(family, rules, optimism)
        distance = scores_of(family.link, shrunk) - scores_of(family.link, rules.baseline)
        mean = _in_range(
            family, means_of(family.link, scores_of(family.link, baseline) + retention * distance)
        )

        smoothed, rows = _smoothed(family, rules)
        is_searched = rules.conditions > 0
        baseline_rows = SETTINGS.baseline_rows * is_searched if family is BINOMIAL else 0
        row_variance = family.variance(_blend(mean, rows, baseline, baseline_rows))
        by_sampling = np.where(is_searched, self.scatter, 1) ** 2 * row_variance / (rows + baseline_rows)
        by_correction = (SETTINGS.correction_error * (smoothed - shrunk)) ** 2
        # Time takes more from some rules than from others: the loss has a standard deviation of half its size.
        by_drift = (family.variance(mean) * (1 - retention) * distance / 2) ** 2
        return mean, by_sampling + by_correction + by_drift


def _grid(n_retentions: int) -> tuple[Floats, Floats]:
    """Give the optimisms and the first retentions, shaped to broadcast as `[optimism, retention, rule]`."""
    return SETTINGS.optimisms[:, None, None], SETTINGS.retentions[:n_retentions, None]


def _shrink_smaller_side(family: Family, rules: RuleStatistics, optimism: Floats) -> Floats:
    """Give each rule's corrected mean.

    A rule that takes most of the rows, as a default does, was flattered by the choice of the few that it leaves. So
    those are corrected, and the rule gets what then remains of the baseline's total.
    """
    is_wide = (rules.share > 0.5) & (rules.share < 1) & (rules.conditions > 0)
    share = np.where(is_wide, 1 - rules.share, rules.share)
    rest_per_row = np.where(is_wide, share, 1) / np.where(is_wide, rules.share, 1)
    rest_mean = _in_range(family, rules.baseline + (rules.baseline - rules.mean) / rest_per_row)
    mean = np.where(is_wide, rest_mean, rules.mean)
    smaller_side = rules._replace(mean=mean, rows=rules.rows * rest_per_row, share=share)
    shrunk = _shrink(family, smaller_side, optimism)
    remainder = rules.baseline + (rules.baseline - shrunk) * rest_per_row
    return _in_range(family, np.where(is_wide, remainder, shrunk))


def _shrink(family: Family, rules: RuleStatistics, optimism: Floats) -> Floats:
    """Move each mean toward its baseline, by the share of the distance that may be chance."""
    mean, rows = _smoothed(family, rules)
    baseline_score = scores_of(family.link, rules.baseline)
    distance = scores_of(family.link, mean) - baseline_score
    baseline_rows = SETTINGS.baseline_rows_in_chance if family is BINOMIAL else 0
    row_variance = family.variance(_blend(mean, rows, rules.baseline, baseline_rows))
    # The baseline counts the rule's rows too, so chance parts the two less if the rule has many of them.
    squared_error = (1 - rules.share) / np.maximum(rows * row_variance, _TINY)  # a rate may be 0
    by_chance = optimism**2 * rules.conditions * squared_error
    return means_of(family.link, baseline_score + distance**3 / (distance**2 + by_chance + _TINY))


def _smoothed(family: Family, rules: RuleStatistics) -> tuple[Floats, Floats]:
    """Give the means and rows with half an imagined hit, and for a share half a miss, so that none is certain."""
    prior_rows: Any = _TINY
    prior_mean: Any = rules.baseline
    if family is BINOMIAL:
        prior_rows = 1.0
        prior_mean = 0.5
    elif family is POISSON:
        prior_rows = 0.5 / np.maximum(rules.baseline, _TINY)
    return _blend(rules.mean, rules.rows, prior_mean, prior_rows), rules.rows + prior_rows


def _blend(mean: Floats, rows: Floats, other_mean: Any, other_rows: Any) -> Floats:
    """Give the mean of two sets of rows together."""
    return np.asarray(mean + (other_mean - mean) * other_rows / (rows + other_rows))


def _in_range(family: Family, mean: Floats) -> Floats:
    """Keep a rate above 0, and a share between 0 and 1."""
    if family is GAUSSIAN:
        return mean
    return mean.clip(_LEAST_SHARE, 1 - _LEAST_SHARE) if family is BINOMIAL else mean.clip(_TINY)
