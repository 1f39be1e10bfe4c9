"""Corrects a rule's training mean for the optimism of the search that chose the rule.

On the scale of the link, a rule stands some distance d from its baseline. By chance alone, a search can put a
rule c = optimism * standard error * sqrt(conditions) away. So d shrinks to d³ / (d² + c (c + |d|)): to nothing
where it is within c, and by c where it is far beyond. True means scatter around that, by some multiple of the
standard error. In later periods, only a share of the distance is retained.

The three unknowns (optimism, scatter and retention) have a prior on a grid. Trials update it, and the intervals
carry the uncertainty that is left.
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
    POISSON,
    Estimates,
    Family,
    PrecisionEstimator,
    RuleStatistics,
    Trials,
)

_TINY = 1e-300


@attrs.frozen(kw_only=True)
class OptimismSettings:
    """The grid and the priors."""

    optimisms: Floats = attrs.field(default=np.linspace(0, 2.5, 21))
    scatters: Floats = attrs.field(default=np.array([1.1, 1.4, 1.8, 2.3]))
    retentions: Floats = attrs.field(default=np.array([1, 0.9, 0.75, 0.6, 0.4, 0.2, 0]))
    #: The prior of the optimism is normal, with this mean and variance.
    optimism_mean: float = 0.5
    optimism_variance: float = 0.25
    #: The prior of the scatter's logarithm is normal around 0, with this variance.
    scatter_variance: float = 0.09
    #: The same without trials. Only a search with a strong penalty skips them, and its rules scatter little.
    scatter_variance_without_trials: float = 0.035
    #: The prior log-odds of full retention against each lower one.
    full_retention_log_odds: float = 2.0
    #: At most about so many of the trials' rules are used.
    max_rules: int = 200


SETTINGS = OptimismSettings()


class Optimism(PrecisionEstimator):
    """Shrinks each rule toward its baseline by as much as the search could have gained by chance."""

    #: After `fit`: the probability of each point of the grid, as `posterior[optimism, scatter, retention]`.
    posterior: Floats

    @property
    def retention(self) -> float:
        marginal = self.posterior.sum(axis=(0, 1))
        return float(np.average(SETTINGS.retentions[: len(marginal)], weights=marginal))

    def fit(self, trials: Trials, family: Family) -> Self:
        retentions = SETTINGS.retentions if trials.later else SETTINGS.retentions[:1]
        optimism, scatter, retention = np.ix_(SETTINGS.optimisms, SETTINGS.scatters, retentions)
        tested = np.flatnonzero(trials.held_out.rows > 0)
        scatter_variance = (
            SETTINGS.scatter_variance if len(tested) else SETTINGS.scatter_variance_without_trials
        )
        log_prior = (
            -((optimism - SETTINGS.optimism_mean) ** 2) / (2 * SETTINGS.optimism_variance)
            - np.log(scatter) ** 2 / (2 * scatter_variance)
            + SETTINGS.full_retention_log_odds * (retention == 1)
        )

        tested = tested[:: len(tested) // SETTINGS.max_rules + 1]
        training, held_out = (RuleStatistics(*np.array(side)[:, tested]) for side in trials[:2])
        baseline = held_out.baseline if trials.later else training.baseline
        grid = optimism[..., None], scatter[..., None], retention[..., None]
        means, rows = _true_means(family, training, baseline, *grid)
        # A held-out mean varies by chance, and because the true mean is uncertain too.
        inflation = 1 + held_out.rows / rows
        deviances = held_out.rows * family.deviance(held_out.mean, means) / inflation + np.log(inflation) / 2
        fitted = type(self)()
        fitted.posterior = special.softmax(log_prior - deviances.sum(axis=-1))
        return fitted

    def estimate(self, rules: RuleStatistics, family: Family) -> Estimates:
        # Each pair of an optimism and a retention gets the root mean square of its scatters.
        weights = self.posterior.sum(axis=1).ravel() + _TINY
        squared_scatters = (self.posterior * SETTINGS.scatters[:, None] ** 2).sum(axis=1).ravel() + _TINY
        scatter = np.sqrt(squared_scatters / weights)[:, None]
        pairs = np.meshgrid(SETTINGS.optimisms, SETTINGS.retentions[: self.posterior.shape[2]], indexing="ij")
        optimism, retention = np.reshape(pairs, (2, -1, 1))
        means, rows = _true_means(family, rules, rules.baseline, optimism, scatter, retention)
        expected = weights @ means
        variance = weights @ (family.variance(means) / rows + (means - expected) ** 2)
        return Estimates(family, expected, family.variance(expected) / variance)


def _true_means(
    family: Family,
    rules: RuleStatistics,
    baseline: Floats,
    optimism: Floats,
    scatter: Floats,
    retention: Floats,
) -> tuple[Floats, Floats]:
    """Predict each rule's true mean among rows with this `baseline`, and the effective rows behind that figure."""
    # Half an imagined hit, and for a share half a miss, keep a pure rule short of certainty.
    prior_rows: Any = _TINY
    prior_mean: Any = rules.baseline
    if family is BINOMIAL:
        prior_rows, prior_mean = 1.0, 0.5
    elif family is POISSON:
        prior_rows = 0.5 / np.maximum(rules.baseline, _TINY)
    rows = rules.rows + prior_rows
    mean = (rules.mean * rules.rows + prior_rows * prior_mean) / rows

    distance = scores_of(family.link, mean) - scores_of(family.link, rules.baseline)
    by_chance = optimism * np.sqrt(rules.conditions / (rows * family.variance(mean)))
    shrunk = distance**3 / (distance**2 + by_chance * (by_chance + np.abs(distance)) + _TINY)
    mean = means_of(family.link, scores_of(family.link, baseline) + retention * shrunk)
    if family is BINOMIAL:
        mean = mean.clip(1e-9, 1 - 1e-9)
    # Time takes more from some rules than from others: the loss has a standard deviation of half its size.
    drift = family.variance(mean) * ((1 - retention) * shrunk / 2) ** 2
    return mean, 1 / (np.where(rules.conditions > 0, scatter, 1) ** 2 / rows + drift)
