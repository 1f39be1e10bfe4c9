"""Estimates how likely each column is to bear on the target, which keeps rules off the noise in wide data.

Each column gets a Bayes factor: how much likelier the residuals are if it has an effect than if it has none.
"""

import math
from typing import Any

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.runtime.jit import kernel
from rulewright_engine.boosting.kernels import Derivatives, SearchColumns
from rulewright_engine.boosting.settings import BoostingSettings
from rulewright_engine.counting.forms import BOUNDS

# The first three constants are compiled into the kernels, and so must stand in their file.
#: A column is screened in so many bins, and one more for its missing values.
N_BINS = 12
# The variance that a real effect adds to a standard normal statistic.
_EFFECT_VARIANCE = 12.0
# Bayes factors are capped, so that their sums stay finite.
_MAX_LOG_FACTOR = 200.0
# So many columns are turned into floats at a time, which bounds the memory.
_COLUMNS_PER_BLOCK = 64
# The shares of relevant columns that are considered lie on a logarithmic grid, from this down to half a column.
_MAX_RELEVANT_SHARE = 0.95
_GRID_STEPS = np.linspace(0, 1, 16)


class FeatureRelevance:
    """What one member has learnt about the relevance of its columns.

    Attributes
    ----------
    levels : ndarray of shape (n_columns,)
        The relevance of each column, from 0 to 1. Columns are drawn in proportion to it.
    is_proven : ndarray of bool
        Whether a test on the column was significant beyond doubt. Such a column keeps the level 1.
    """

    def __init__(self, columns: SearchColumns, settings: BoostingSettings) -> None:
        self._columns = columns
        self._settings = settings
        self.levels = np.ones(len(columns.codes))
        self.is_proven = np.zeros(len(columns.codes), bool)
        self._summed_factors, self._pair_factors = np.zeros((2, len(columns.codes)))
        self._n_screenings = 0

    def screen(self, derivatives: Derivatives) -> None:
        """Screen the columns against the present residuals, and renew the levels from all screenings so far."""
        settings = self._settings
        gradients, curvatures, _, dispersion = derivatives
        n_outputs, n_train = gradients.shape
        rows = slice(0, n_train, math.ceil(n_train / settings.max_screened_rows))
        n_screened = min(n_outputs, settings.max_screened_outputs)
        for _ in range(n_screened):
            output = self._n_screenings % n_outputs
            by_row = np.column_stack([gradients[output, rows], curvatures[output, rows]])
            by_row = by_row / np.float64(dispersion)
            factors = np.empty_like(self.levels)
            _screen_columns(self._columns[:3], by_row, rows.step, factors)
            self._summed_factors += factors
            if self._n_screenings < n_screened:  # pairs are costly, and so are screened only at the start
                max_cells = settings.max_pair_cells // n_screened
                self._pair_factors += self._screen_pairs(factors, rows, by_row, max_cells) / n_screened
            self._n_screenings += 1
        factors = (1 - settings.pair_share) * self._summed_factors / self._n_screenings
        factors += settings.pair_share * self._pair_factors
        self.levels = np.maximum(relevance_of(factors + 1e-9, settings.unseen_relevance), self.is_proven)

    def _screen_pairs(self, single_factors: Floats, rows: slice, by_row: Floats, max_cells: int) -> Any:
        """Give each column's mean Bayes factor for the residuals following its product with another column.

        Not all pairs can be tried in wide data, so one of the two must be an anchor: a column with one of the
        highest `single_factors`. `by_row` has the gradient and the curvature of each of the `rows`.
        """
        codes = self._columns.codes[:, rows]
        sizes = self._columns.sizes
        gradients, curvatures = by_row.T
        anchors = np.argsort(-single_factors, kind="stable")[: 1 + max_cells // codes.size]
        anchor_ranks = _centre_ranks(codes[anchors], sizes[anchors])
        anchor_gradients = anchor_ranks * gradients
        anchor_curvatures = anchor_ranks**2 * curvatures
        sums, variances = np.empty((2, len(anchors), len(codes)))
        for start in range(0, len(codes), _COLUMNS_PER_BLOCK):
            block = slice(start, start + _COLUMNS_PER_BLOCK)
            ranks = _centre_ranks(codes[block], sizes[block])
            sums[:, block] = anchor_gradients @ ranks.T
            variances[:, block] = anchor_curvatures @ (ranks**2).T
        # Rounding drops the last digits of a matrix product, which vary with its threads.
        factors = _bayes_factor.function(sums.round(6), variances.round(6) + 0.01)  # type: ignore[attr-defined]
        factors[np.arange(len(anchors)), anchors] = 0
        means = factors.mean(axis=0)
        means[anchors] = factors.mean(axis=1)
        return means


def _centre_ranks(codes: Integers, sizes: Integers) -> Any:
    """Put each column's ranks on a scale of about -1 to 1, with 0 for their mean and for missing values."""
    is_known = codes < sizes.astype(np.uint8)[:, None]
    ranks = codes * is_known
    means = ranks.sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    centred = ranks - means[:, None]
    centred *= is_known
    centred *= 2 / np.maximum(sizes, 1)[:, None]
    return centred


def relevance_of(factors: Floats, unseen_relevance: float) -> Any:
    """Turn the columns' Bayes factors into posterior probabilities of an effect, scaled so that the highest is 1.

    The prior share of relevant columns is estimated from all the factors. `unseen_relevance` is spread over all.
    """
    shares = _MAX_RELEVANT_SHARE * (0.5 / _MAX_RELEVANT_SHARE / len(factors)) ** _GRID_STEPS
    log_likelihoods = np.log1p(shares[:, None] * (factors - 1)).sum(axis=1)
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max())
    prior = shares @ likelihoods / likelihoods.sum()
    posteriors = factors * prior / (factors * prior + 1 - prior)
    return np.minimum(posteriors / posteriors.max() + unseen_relevance / len(factors), 1)


@kernel
def _bayes_factor(total: Any, variance: Any) -> Any:
    """Give the Bayes factor for an effect, from a sum of residuals and the variance that it has without one."""
    exponent = total**2 / variance * _EFFECT_VARIANCE / (2 + 2 * _EFFECT_VARIANCE)
    return np.exp(np.minimum(exponent, _MAX_LOG_FACTOR)) / np.sqrt(1 + _EFFECT_VARIANCE)


@kernel
def _screen_columns(columns: Any, by_row: Any, step: int, factors: Any) -> None:
    """Write each column's Bayes factor to `factors`.

    `columns` are the codes, sizes and forms of `SearchColumns`. `by_row[index]` is the gradient and the curvature
    of the row `index * step`.
    """
    codes, sizes, forms = columns
    by_rank = np.empty((256, 2))
    by_bin = np.empty((N_BINS + 1, 2))
    for column in range(len(codes)):
        ranks = codes[column]
        size = sizes[column]
        by_rank.fill(0)
        for index in range(len(by_row)):
            rank = ranks[np.uint64(index * step)]
            by_rank[rank, 0] += by_row[index, 0]
            by_rank[rank, 1] += by_row[index, 1]
        by_bin.fill(0)
        for rank in range(size + 1):
            # Neighbouring numbers share a bin. Categories have no order, and are dealt to the bins in turn.
            bin_index = rank * N_BINS // size if forms[column] & BOUNDS else rank % N_BINS
            if rank == size:
                bin_index = N_BINS
            by_bin[bin_index, 0] += by_rank[rank, 0]
            by_bin[bin_index, 1] += by_rank[rank, 1]
        factors[column] = column_bayes_factor(by_bin)


@kernel
def column_bayes_factor(by_bin: Any) -> float:
    """Give the mean of three Bayes factors: for a trend in the residuals, for a bend, and for one odd bin.

    `by_bin[bin]` has the sums of the gradients and of the curvatures. The last bin holds the missing values.
    """
    total_gradient = centre = 0.0
    total_curvature = 1e-12
    for index in range(N_BINS + 1):
        total_gradient += by_bin[index, 0]
        total_curvature += by_bin[index, 1]
        centre += by_bin[index, 1] * _bin_position(index)
    trend = bend = moment_2 = moment_3 = moment_4 = odd_factors = n_filled = 0.0
    # A small number is added to each variance, so that a few rows cannot give much evidence.
    for index in range(N_BINS + 1):
        curvature = by_bin[index, 1]
        share = curvature / total_curvature
        distance = _bin_position(index) - centre / total_curvature
        excess = by_bin[index, 0] - share * total_gradient
        trend += excess * distance
        bend += excess * distance**2
        moment_2 += curvature * distance**2
        moment_3 += curvature * distance**3
        moment_4 += curvature * distance**4
        if curvature > 0:
            odd_factors += _bayes_factor(excess, curvature * (1 - share) + 0.5)
            n_filled += 1
    # The bend is what the square adds to the constant and the trend.
    slope = moment_3 / (moment_2 + 1e-12)
    bend_variance = max(moment_4 - moment_2**2 / total_curvature - slope * moment_3, 0)
    bend_factor = _bayes_factor(bend - slope * trend, bend_variance + 0.1)
    return float(_bayes_factor(trend, moment_2 + 0.1) + bend_factor + odd_factors / max(n_filled, 1)) / 3


@kernel
def _bin_position(index: int) -> float:
    """Place the bins evenly from -1 to 1, and the missing values at 0."""
    return 0.0 if index == N_BINS else 2 * index / (N_BINS - 1) - 1
