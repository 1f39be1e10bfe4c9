"""How likely each column is to bear on the class. It keeps rules off the noise in wide data."""

import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats

BINS = 12

# The variance that a real effect adds to a standard normal statistic.
_EFFECT = 12.0
_MAX_LOG_FACTOR = 200.0


def bayes_factors(residuals: Floats, curvatures: Floats) -> Floats:
    """For each column, the evidence that residuals summed by bin show a trend, a bend, or one odd bin."""
    total = curvatures.sum(axis=1, keepdims=True) + 1e-12
    shares = curvatures / total
    residuals = residuals - shares * residuals.sum(axis=1, keepdims=True)

    def inner(first: Floats, second: Floats | float) -> Floats:
        return np.asarray((shares * first * second).sum(axis=1, keepdims=True))

    trend = np.append(np.linspace(-1, 1, BINS), 0)
    trend = trend - inner(trend, 1)
    bend = trend**2 - inner(trend, trend)
    bend -= trend * inner(bend, trend) / (inner(trend, trend) + 1e-12)
    factors = [
        _factor((residuals * shape).sum(axis=1), (total * inner(shape, shape))[:, 0] + 0.1) for shape in (trend, bend)
    ]
    used = curvatures > 0
    single = _factor(residuals, curvatures * (1 - shares) + 0.5)
    factors.append((single * used).sum(axis=1) / np.maximum(used.sum(axis=1), 1))
    return np.asarray(np.mean(factors, axis=0))


def trust_from(factors: Floats) -> Floats:
    """Posterior probabilities, under the share of relevant columns that fits the factors best. The top is 1."""
    shares = np.geomspace(0.5 / len(factors), 0.95, 16)
    likelihood = np.log1p(shares[:, None] * (factors - 1)).sum(axis=1)
    chances = np.exp(likelihood - likelihood.max())
    trust = expit(np.log(factors) + logit(shares @ chances / chances.sum()))
    return np.asarray(trust / trust.max())


def _factor(sums: Floats, variances: Floats) -> Floats:
    exponent = np.minimum(sums**2 / variances * _EFFECT / (2 + 2 * _EFFECT), _MAX_LOG_FACTOR)
    return np.asarray(np.exp(exponent) / np.sqrt(1 + _EFFECT))
