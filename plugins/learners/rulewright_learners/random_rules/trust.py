"""How likely each column is to bear on the class. It keeps rules off the noise in wide data."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats, Integers
from rulewright.jit import kernel
from rulewright.search.forms import AT_MOST
from rulewright_learners.random_rules import kernels
from rulewright_learners.random_rules.columns import Columns
from rulewright_learners.random_rules.settings import Settings

BINS = 12

_MAX_LOG_FACTOR = 200.0


class Trust:
    """A member's trust in each column: `levels`, from 0 to 1. A column that is `proven` keeps 1."""

    def __init__(self, state: kernels.State, codes: Integers, columns: Columns, settings: Settings) -> None:
        self._state, self._codes, self._columns, self._settings = state, codes, columns, settings
        self.levels, self.proven = np.ones(len(columns)), np.zeros(len(columns), dtype=bool)
        self._factors, self._screenings = np.zeros(len(columns)), 0

    def screen(self) -> None:
        """Renews the levels, from each column's mean evidence over all screenings so far."""
        state, settings, (n_classes, n_train) = self._state, self._settings, self._state.odds.shape
        choices = self._columns.choices(self._codes, self.levels)
        for _ in range(1 if n_classes == 2 else min(n_classes, settings.max_screened_classes)):
            kernels.take_turn(state, self._screenings % n_classes)
            sums = np.zeros((len(self.levels), BINS + 1, 2), np.int64)
            _add_by_bin(choices, state, math.ceil(n_train / settings.max_screened_rows), sums)
            self._factors += bayes_factors(
                sums[..., 0] / state.unit, sums[..., 1] / state.unit, settings.effect
            )
            self._screenings += 1
        levels = trust_from(self._factors / self._screenings + 1e-9, settings.goodwill)
        self.levels = np.maximum(levels, self.proven)


def bayes_factors(residuals: Floats, curvatures: Floats, effect: float) -> Floats:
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
        _factor((residuals * shape).sum(axis=1), (total * inner(shape, shape))[:, 0] + 0.1, effect)
        for shape in (trend, bend)
    ]
    used = curvatures > 0
    single = _factor(residuals, curvatures * (1 - shares) + 0.5, effect)
    factors.append((single * used).sum(axis=1) / np.maximum(used.sum(axis=1), 1))
    return np.asarray(np.mean(factors, axis=0))


def trust_from(factors: Floats, goodwill: float) -> Floats:
    """Posterior probabilities, under the share of relevant columns that fits the factors best."""
    shares = np.geomspace(0.5 / len(factors), 0.95, 16)
    likelihood = np.log1p(shares[:, None] * (factors - 1)).sum(axis=1)
    chances = np.exp(likelihood - likelihood.max())
    trust = expit(np.log(factors) + logit(shares @ chances / chances.sum()))
    return np.asarray(np.minimum(trust / trust.max() + goodwill / len(trust), 1))


def _factor(sums: Floats, variances: Floats, effect: float) -> Floats:
    exponent = np.minimum(sums**2 / variances * effect / (2 + 2 * effect), _MAX_LOG_FACTOR)
    return np.asarray(np.exp(exponent) / np.sqrt(1 + effect))


@kernel
def _add_by_bin(choices: kernels.Choices, state: kernels.State, step: int, sums: Any) -> None:
    """Adds every `step`-th row's derivatives to `sums[column, bin]`. The last bin is for missing values."""
    residuals, curvatures = state.residuals, state.curvatures
    bins = np.empty(256, np.uint8)
    for column in range(len(sums)):
        cells, size, own = choices.codes[column], choices.sizes[column], sums[column]
        ordered = choices.forms[column] == AT_MOST
        for rank in range(size):
            bins[rank] = np.uint32(rank * BINS) // np.uint32(size) if ordered else rank % BINS
        bins[size] = BINS
        for i in range(len(residuals) // step):
            row = np.uint64(i * step)
            place = bins[cells[row]]
            own[place, 0] += residuals[row]
            own[place, 1] += curvatures[row]
