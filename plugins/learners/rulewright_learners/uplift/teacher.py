"""A smooth model of how the effect of a treatment varies, and the test of whether it varies at all.

The model is a sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020). Each effect is that of one term,
and is averaged over the terms by how likely each is to be the one. That suits a signal which is faint beside its noise.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from rulewright.data import Floats, Integers
from rulewright_learners.uplift.settings import SETTINGS
from rulewright_learners.uplift.terms import Terms

_PRIOR_VARIANCES = np.square(SETTINGS.effect_sizes)[:, None, None]
_SHRINKAGES = _PRIOR_VARIANCES / (1 + _PRIOR_VARIANCES)


class EffectTeacher:
    """Regresses the rows' scores on terms.

    Parameters
    ----------
    terms : Terms
        What the effect may depend on. There must be at least one.
    scores : ndarray of shape (n_rows,)
        Numbers whose mean over any rows estimates their effect.
    weights : ndarray of shape (n_rows,)
        How precise each score is, on any scale.
    variances : ndarray of shape (n_rows,)
        The variance that each score has from the draw of its arm.
    groups : ndarray of int or None
        Rows of one group are not independent.
    seed : int
        The seed of the test.
    """

    def __init__(
        self,
        terms: Terms,
        scores: Floats,
        weights: Floats,
        variances: Floats,
        groups: Integers | None,
        seed: int,
    ) -> None:
        self._terms = terms
        self._scores = scores - np.average(scores, weights=weights)
        # On this scale, a weight is one over the variance of its score.
        self._weights = weights * weights.sum() / max(weights**2 @ variances, 1e-300)
        self._ones = np.ones((len(scores), 1))
        means = terms.means(self._weights, self._ones)
        residuals = self._weights * self._scores
        flipped = terms.flipped_sums(residuals, means, groups, seed)

        # The flips know of groups, and the design knows of outliers that a small arm happens to lack.
        by_flips = np.mean(flipped**2, axis=1, keepdims=True) + 1e-300
        by_design = terms.centred_squares(self._weights**2 * variances, self._ones, means)
        sum_variances = np.maximum(by_flips, by_design)
        by_weights = terms.centred_squares(self._weights, self._ones, means)
        self._inflation = np.maximum(sum_variances / by_weights, 1)
        z_scores = terms.sums(residuals[:, None]) / np.sqrt(sum_variances)
        self._z_scores = np.hstack([z_scores, flipped / np.sqrt(by_flips)])

    def p_value(self) -> float:
        """Give the chance of so much evidence for a difference, if the effect were the same for all rows."""
        log_factors = _log_bayes_factors(self._z_scores) + np.log(self._terms.priors[:, None])
        evidence = special.logsumexp(log_factors, axis=(0, 1))
        return float(np.mean(evidence >= evidence[0]))

    def estimates(self, baselines: Floats, out_of_time: Callable[[], bool]) -> Floats:
        """Give by how much each row's effect exceeds the mean.

        An effect may be in proportion to the row's baseline outcome, or to what that leaves. Effects of single terms
        are fitted first. The likeliest of those terms may then multiply any other.
        """
        levels = (baselines - baselines.min()) / (np.ptp(baselines) or 1)
        scales, scale_priors = _multipliers(levels[:, None], np.ones(1))
        priors = self._terms.priors[:, None] / self._terms.priors.sum()
        _, inclusion = self._fit(scales, priors * scale_priors, self._inflation, out_of_time)

        likeliest = np.argsort(-inclusion, kind="stable")[: SETTINGS.n_multipliers]
        factors, factor_priors = _multipliers(self._terms.values(likeliest), inclusion[likeliest])
        products = (factors[:, :, None] * scales[:, None, :]).reshape(len(scales), -1)
        factor_inflation = np.append(1, np.tile(self._inflation[likeliest, 0], 2))
        inflation = np.maximum(self._inflation, factor_inflation.repeat(len(scale_priors)))
        return self._fit(products, priors * np.kron(factor_priors, scale_priors), inflation, out_of_time)[0]

    def _fit(
        self, multipliers: Floats, priors: Floats, inflation: Floats, out_of_time: Callable[[], bool]
    ) -> tuple[Floats, Floats]:
        """Fit effects of each term times each multiplier. Give their sum for each row, and how likely each term is."""
        terms = self._terms
        means = terms.means(self._weights, multipliers)
        squares = terms.centred_squares(self._weights, multipliers, means)
        log_priors = np.log(np.maximum(priors, 1e-300))
        effects = np.zeros((SETTINGS.n_effects, len(self._scores)))
        inclusion = np.zeros((SETTINGS.n_effects, len(terms)))
        for effect in np.tile(np.arange(SETTINGS.n_effects), SETTINGS.n_sweeps):
            residuals = self._scores - effects.sum(axis=0) + effects[effect]
            sums = terms.sums((self._weights * residuals)[:, None] * multipliers)
            log_odds = _log_bayes_factors(sums / np.sqrt(squares * inflation)) + log_priors
            log_total = np.logaddexp(special.logsumexp(log_odds), np.log(SETTINGS.absent_odds))
            posterior = np.exp(log_odds - log_total)
            coefficients = np.sum(posterior * _SHRINKAGES, axis=0) * sums / squares
            by_row = np.sum(terms.combined(coefficients) * multipliers, axis=1)
            effects[effect] = by_row - np.sum(coefficients * means)
            inclusion[effect] = posterior.sum(axis=(0, 2))
            if out_of_time():
                break
        return effects.sum(axis=0), inclusion.sum(axis=0)


def _multipliers(values: Floats, odds: Floats) -> tuple[Floats, Floats]:
    """Give a constant, `values[row, k]` and their complements, with their priors. The constant has half of those."""
    shares = odds / odds.sum()
    priors = np.concatenate([[2], shares, shares]) / 4
    return np.column_stack([np.ones(len(values)), values, 1 - values]), priors


def _log_bayes_factors(z_scores: Floats) -> Floats:
    """For each size of an effect, give how much likelier it makes these z-scores than no effect does."""
    return np.asarray((z_scores**2 * _SHRINKAGES - np.log1p(_PRIOR_VARIANCES)) / 2 - np.log(len(_SHRINKAGES)))
