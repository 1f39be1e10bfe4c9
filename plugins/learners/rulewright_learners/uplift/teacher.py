"""A smooth model of how the effect of a treatment varies, and the test of whether it varies at all.

The model is a sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020). Each effect is that of one term,
and is averaged over the terms by how likely each is to be the one. That suits a signal which is faint beside its noise.
"""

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
    groups : ndarray of int or None
        Rows of one group are not independent.
    seed : int
        The seed of the test.
    """

    def __init__(
        self, terms: Terms, scores: Floats, weights: Floats, groups: Integers | None, seed: int
    ) -> None:
        self._terms = terms
        self._scores = scores - np.average(scores, weights=weights)
        # On this scale, a weight is one over the variance of its score.
        self._weights = weights * weights.sum() / max(np.sum((weights * self._scores) ** 2), 1e-300)
        self._ones = np.ones((len(scores), 1))
        means = terms.means(self._weights, self._ones)
        residuals = self._weights * self._scores
        flipped = terms.flipped_sums(residuals, means, groups, seed)

        # Groups and outliers make some terms' sums vary more than the weights say.
        nominal = terms.centred_squares(self._weights, self._ones, means)
        variances = np.maximum(nominal, np.mean(flipped**2, axis=1, keepdims=True))
        self._inflation = variances / nominal
        self._z_scores = np.hstack([terms.sums(residuals[:, None]), flipped]) / np.sqrt(variances)

    def p_value(self) -> float:
        """Give the chance that the terms would speak so strongly for a difference if the effect were the same for all."""
        log_factors = _log_bayes_factors(self._z_scores) + np.log(self._terms.priors[:, None])
        evidence = special.logsumexp(log_factors, axis=(0, 1))
        return float(np.mean(evidence >= evidence[0]))

    def estimates(self) -> Floats:
        """Give by how much each row's effect exceeds the mean. Single terms are fitted first, and then products too."""
        priors = self._terms.priors[:, None] / self._terms.priors.sum()
        _, inclusion = self._fit(self._ones, priors, self._inflation)
        likeliest = np.argsort(-inclusion[:, 0], kind="stable")[: SETTINGS.n_multipliers]
        values = self._terms.values(likeliest)
        multipliers = np.hstack([self._ones, values, 1 - values])

        # A product is as likely as a single term.
        shares = inclusion[likeliest, 0] / inclusion[likeliest, 0].sum()
        multiplier_priors = np.concatenate([[1 / 2], shares / 4, shares / 4])
        multiplier_inflation = np.append(1, np.tile(self._inflation[likeliest, 0], 2))
        inflation = np.maximum(self._inflation, multiplier_inflation)
        return self._fit(multipliers, priors * multiplier_priors, inflation)[0]

    def _fit(self, multipliers: Floats, priors: Floats, inflation: Floats) -> tuple[Floats, Floats]:
        """Fit effects of each term times each multiplier. Give their sum for each row, and how likely each product is."""
        terms = self._terms
        means = terms.means(self._weights, multipliers)
        squares = terms.centred_squares(self._weights, multipliers, means)
        log_priors = np.log(np.maximum(priors, 1e-300))
        effects = np.zeros((SETTINGS.n_effects, len(self._scores)))
        inclusion = np.zeros((SETTINGS.n_effects, *priors.shape))
        for effect in np.tile(np.arange(SETTINGS.n_effects), SETTINGS.n_sweeps):
            residuals = self._scores - effects.sum(axis=0) + effects[effect]
            sums = terms.sums((self._weights * residuals)[:, None] * multipliers)
            log_odds = _log_bayes_factors(sums / np.sqrt(squares * inflation)) + log_priors
            log_total = np.logaddexp(special.logsumexp(log_odds), np.log(SETTINGS.absent_odds))
            posterior = np.exp(log_odds - log_total)
            coefficients = np.sum(posterior * _SHRINKAGES, axis=0) * sums / squares
            effects[effect] = np.sum(terms.combined(coefficients) * multipliers, axis=1) - np.sum(
                coefficients * means
            )
            inclusion[effect] = posterior.sum(axis=0)
        return effects.sum(axis=0), inclusion.sum(axis=0)


def _log_bayes_factors(z_scores: Floats) -> Floats:
    """For each of the prior's sizes of an effect, give how much likelier it makes these z-scores than no effect does."""
    return np.asarray((z_scores**2 * _SHRINKAGES - np.log1p(_PRIOR_VARIANCES)) / 2 - np.log(len(_SHRINKAGES)))
