"""How likely each column is to bear on the class. It keeps rules off the noise in wide data."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats
from rulewright.jit import kernel
from rulewright.search.counting import AT_MOST

BINS = 12

# The variance that a real effect adds to a standard normal statistic.
_EFFECT = 12.0
_MAX_LOG_FACTOR = 200.0
# The trust that is spread over all columns, since attributes may tell something only together.
_GOODWILL = 8.0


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
        _factor((residuals * shape).sum(axis=1), (total * inner(shape, shape))[:, 0] + 0.1)
        for shape in (trend, bend)
    ]
    used = curvatures > 0
    single = _factor(residuals, curvatures * (1 - shares) + 0.5)
    factors.append((single * used).sum(axis=1) / np.maximum(used.sum(axis=1), 1))
    return np.asarray(np.mean(factors, axis=0))


def trust_from(factors: Floats) -> Floats:
    """Posterior probabilities, under the share of relevant columns that fits the factors best."""
    shares = np.geomspace(0.5 / len(factors), 0.95, 16)
    likelihood = np.log1p(shares[:, None] * (factors - 1)).sum(axis=1)
    chances = np.exp(likelihood - likelihood.max())
    trust = expit(np.log(factors) + logit(shares @ chances / chances.sum()))
    return np.asarray(np.minimum(trust / trust.max() + _GOODWILL / len(trust), 1))


def _factor(sums: Floats, variances: Floats) -> Floats:
    exponent = np.minimum(sums**2 / variances * _EFFECT / (2 + 2 * _EFFECT), _MAX_LOG_FACTOR)
    return np.asarray(np.exp(exponent) / np.sqrt(1 + _EFFECT))


@kernel
def coarse_sums(
    codes: Any, sizes: Any, kinds: Any, residuals: Any, curvatures: Any, step: int, sums: Any
) -> None:
    """Adds every `step`-th row to `sums[column, bin]`. The last bin is for missing values."""
    bins = np.empty(256, np.uint8)
    for column in range(len(codes)):
        cells, n_ranks, own = codes[column], sizes[column], sums[column]
        last = len(own) - 1
        for rank in range(n_ranks):
            bins[rank] = (
                np.uint32(rank * last) // np.uint32(n_ranks) if kinds[column] == AT_MOST else rank % last
            )
        bins[n_ranks] = last
        for i in range(len(residuals) // step):
            row = np.uint64(i * step)
            place = bins[cells[row]]
            own[place, 0] += residuals[row]
            own[place, 1] += curvatures[row]
