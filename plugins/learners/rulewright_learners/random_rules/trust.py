"""How likely each column is to bear on the class. It keeps rules off the noise in wide data."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats, Integers
from rulewright.runtime.jit import kernel
from rulewright.search.forms import AT_MOST
from rulewright_learners.random_rules import kernels
from rulewright_learners.random_rules.columns import Columns
from rulewright_learners.random_rules.settings import Settings

BINS = 12

_MAX_LOG_FACTOR = 200.0
_COLUMNS_A_BLOCK = 64


class Trust:
    """A member's trust in each column: `levels`, from 0 to 1. A column that is `proven` keeps 1."""

    def __init__(self, state: kernels.State, codes: Integers, columns: Columns, settings: Settings) -> None:
        self._state, self._codes, self._columns, self._settings = state, codes, columns, settings
        self.levels, self.proven = np.ones(len(columns)), np.zeros(len(columns), dtype=bool)
        self._alone, self._in_pairs, self._screenings = np.zeros(len(columns)), np.zeros(len(columns)), 0

    def screen(self) -> None:
        """Renews the levels, from each column's mean evidence over all screenings so far."""
        state, settings, (n_classes, n_train) = self._state, self._settings, self._state.odds.shape
        choices = self._columns.choices(self._codes, self.levels)
        step = math.ceil(n_train / settings.max_screened_rows)
        turns = 1 if n_classes == 2 else min(n_classes, settings.max_screened_classes)
        for _ in range(turns):
            kernels.take_turn(state, self._screenings % n_classes)
            sums = np.zeros((len(self.levels), BINS + 1, 2), np.int64)
            _add_by_bin(choices, state, step, sums)
            factors = bayes_factors(sums[..., 0] / state.unit, sums[..., 1] / state.unit, settings.effect)
            self._alone += factors
            if self._screenings < turns:
                self._in_pairs += self._pair_factors(factors, slice(0, n_train, step), turns) / turns
            self._screenings += 1
        share = settings.pair_share
        factors = (1 - share) * self._alone / self._screenings + share * self._in_pairs
        self.levels = np.maximum(trust_from(factors + 1e-9, settings.goodwill), self.proven)

    def _pair_factors(self, alone: Floats, rows: slice, turns: int) -> Floats:
        """For each column, the mean evidence that the residuals follow its product with another.

        Not all pairs can be tried in wide data: one of the two must be among those that tell most `alone`.
        """
        state, codes, sizes = self._state, self._codes[:, rows], self._columns.encoding.sizes
        residuals, curvatures = state.residuals[rows] / state.unit, state.curvatures[rows] / state.unit
        anchors = np.argsort(-alone, kind="stable")[: 1 + self._settings.pair_effort // turns // codes.size]
        anchored = _centred(codes[anchors], sizes[anchors])
        by_residual, by_curvature = anchored * residuals, anchored**2 * curvatures
        sums, variances = np.empty((2, len(anchors), len(codes)))
        for start in range(0, len(codes), _COLUMNS_A_BLOCK):
            block = slice(start, start + _COLUMNS_A_BLOCK)
            others = _centred(codes[block], sizes[block])
            sums[:, block], variances[:, block] = by_residual @ others.T, by_curvature @ (others**2).T
        # Rounding drops the last digits of a matrix product, which vary with its threads.
        factors = _factor(sums.round(6), variances.round(6) + 0.01, self._settings.effect)
        factors[np.arange(len(anchors)), anchors] = 0
        means = factors.mean(axis=0)
        means[anchors] = factors.mean(axis=1)
        return np.asarray(means)


def _centred(codes: Integers, sizes: Integers) -> Floats:
    """Ranks on a scale of about -1 to 1, with 0 for their mean and for missing values."""
    known = codes < sizes[:, None]
    ranks = codes * known
    means = ranks.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    centred = ranks - means[:, None]
    centred *= known
    centred *= 2 / np.maximum(sizes, 1)[:, None]
    return np.asarray(centred)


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
