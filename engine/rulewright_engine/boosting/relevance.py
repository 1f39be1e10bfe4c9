"""How likely each column is to bear on the target. It keeps rules off the noise in wide data."""

import math
from typing import Any

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.runtime.jit import kernel
from rulewright_engine.boosting.columns import Columns
from rulewright_engine.counting.forms import BOUNDS

BINS = 12
#: The variance that a real effect adds to a standard normal statistic.
_EFFECT = 12.0
#: The prior share of the effects that show only in the product of two columns.
PAIR_SHARE = 0.25
#: The trust that is spread over all columns, for effects that screening cannot see.
_GOODWILL = 0.5

_MAX_ROWS = 3000
_MAX_OUTPUTS = 4
#: Pairs of columns times rows that a member may screen.
_PAIR_EFFORT = 80_000_000
_MAX_LOG_FACTOR = 200.0
_COLUMNS_A_BLOCK = 64
_EVEN_STEPS = np.linspace(0, 1, 16)


class FeatureRelevance:
    """A member's trust in each column: `levels`, from 0 to 1. A column that is `proven` keeps 1."""

    def __init__(self, codes: Integers, columns: Columns) -> None:
        self._codes, self._sizes, self._forms = codes, columns.encoding.sizes, columns.forms
        self.levels, self.proven = np.ones(len(columns)), np.zeros(len(columns), dtype=bool)
        self._alone, self._in_pairs, self._screenings = np.zeros(len(columns)), np.zeros(len(columns)), 0

    def screen(self, derivatives: tuple[Any, ...]) -> None:
        """Renews the levels, from each column's mean evidence over all screenings so far."""
        gradients, curvatures, _, dispersion = derivatives
        n_outputs, n_train = gradients.shape
        rows, turns = slice(0, n_train, math.ceil(n_train / _MAX_ROWS)), min(n_outputs, _MAX_OUTPUTS)
        for _ in range(turns):
            output, factors = self._screenings % n_outputs, np.empty(len(self.levels))
            own = np.column_stack([gradients[output, rows], curvatures[output, rows]]) / np.float64(
                dispersion
            )
            columns, room = (
                (self._codes, self._sizes, self._forms),
                (np.empty((256, 2)), np.empty((BINS + 1, 2))),
            )
            _screen(columns, own, rows.step, room, factors)
            self._alone += factors
            if self._screenings < turns:
                self._in_pairs += self._pair_factors(factors, rows, own, _PAIR_EFFORT // turns) / turns
            self._screenings += 1
        factors = (1 - PAIR_SHARE) * self._alone / self._screenings + PAIR_SHARE * self._in_pairs
        self.levels = np.maximum(trust_from(factors + 1e-9), self.proven)

    def _pair_factors(self, alone: Floats, rows: slice, derivatives: Floats, effort: int) -> Floats:
        """For each column, the mean evidence that the residuals follow its product with another.

        Not all pairs can be tried in wide data: one of the two must be among those that tell most `alone`.
        """
        codes, sizes, (gradients, curvatures) = self._codes[:, rows], self._sizes, derivatives.T
        anchors = np.argsort(-alone, kind="stable")[: 1 + effort // codes.size]
        anchored = _centred(codes[anchors], sizes[anchors])
        by_gradient, by_curvature = anchored * gradients, anchored**2 * curvatures
        sums, variances = np.empty((2, len(anchors), len(codes)))
        for start in range(0, len(codes), _COLUMNS_A_BLOCK):
            block = slice(start, start + _COLUMNS_A_BLOCK)
            others = _centred(codes[block], sizes[block])
            sums[:, block], variances[:, block] = by_gradient @ others.T, by_curvature @ (others**2).T
        # Rounding drops the last digits of a matrix product, which vary with its threads.
        factors = _factor.function(sums.round(6), variances.round(6) + 0.01)  # type: ignore[attr-defined]
        factors[np.arange(len(anchors)), anchors] = 0
        means = factors.mean(axis=0)
        means[anchors] = factors.mean(axis=1)
        return np.asarray(means)


def _centred(codes: Integers, sizes: Integers) -> Floats:
    """Ranks on a scale of about -1 to 1, with 0 for their mean and for missing values."""
    known = codes < sizes.astype(np.uint8)[:, None]
    ranks = codes * known
    means = ranks.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    centred = ranks - means[:, None]
    centred *= known
    centred *= 2 / np.maximum(sizes, 1)[:, None]
    return np.asarray(centred)


def trust_from(factors: Floats) -> Floats:
    """Posterior probabilities, under the share of relevant columns that fits the Bayes factors best."""
    shares = 0.95 * (0.5 / 0.95 / len(factors)) ** _EVEN_STEPS
    likelihood = np.log1p(shares[:, None] * (factors - 1)).sum(axis=1)
    chances = np.exp(likelihood - likelihood.max())
    share = shares @ chances / chances.sum()
    trust = factors * share / (factors * share + 1 - share)
    return np.asarray(np.minimum(trust / trust.max() + _GOODWILL / len(trust), 1))


@kernel
def _factor(total: Any, variance: Any) -> Any:
    """The Bayes factor for an effect, given a sum of residuals and its variance without one."""
    exponent = np.minimum(total**2 / variance * _EFFECT / (2 + 2 * _EFFECT), _MAX_LOG_FACTOR)
    return np.exp(exponent) / np.sqrt(1 + _EFFECT)


@kernel
def _screen(columns: Any, derivatives: Any, step: int, room: Any, factors: Any) -> None:
    """`derivatives` are the gradient and the curvature of every `step`-th row."""
    (codes, sizes, forms), (by_rank, by_bin) = columns, room
    for column in range(len(codes)):
        cells, size = codes[column], sizes[column]
        for rank in range(size + 1):
            by_rank[rank, 0] = by_rank[rank, 1] = 0
        for i in range(len(derivatives)):
            rank = cells[np.uint64(i * step)]
            by_rank[rank, 0] += derivatives[i, 0]
            by_rank[rank, 1] += derivatives[i, 1]
        for place in range(BINS + 1):
            by_bin[place, 0] = by_bin[place, 1] = 0
        for rank in range(size + 1):
            place = BINS if rank == size else rank * BINS // size if forms[column] & BOUNDS else rank % BINS
            by_bin[place, 0] += by_rank[rank, 0]
            by_bin[place, 1] += by_rank[rank, 1]
        factors[column] = bayes_factor(by_bin)


@kernel
def bayes_factor(by_bin: Any) -> float:
    """The evidence that the derivatives show a trend, a bend, or one odd bin. The last bin holds the gaps."""
    total, weight, centre = 0.0, 1e-12, 0.0
    for place in range(BINS + 1):
        total += by_bin[place, 0]
        weight += by_bin[place, 1]
        centre += by_bin[place, 1] * _position(place)
    trend = bend = second = third = fourth = odd = used = 0.0
    for place in range(BINS + 1):
        curvature, distance = by_bin[place, 1], _position(place) - centre / weight
        excess = by_bin[place, 0] - curvature / weight * total
        trend, bend = trend + excess * distance, bend + excess * distance**2
        second += curvature * distance**2
        third += curvature * distance**3
        fourth += curvature * distance**4
        if curvature > 0:
            odd, used = odd + _factor(excess, curvature * (1 - curvature / weight) + 0.5), used + 1
    # The bend is what the square adds to the constant and the trend.
    slope = third / (second + 1e-12)
    bent = _factor(bend - slope * trend, max(fourth - second**2 / weight - slope * third, 0) + 0.1)
    return float(_factor(trend, second + 0.1) + bent + odd / max(used, 1)) / 3


@kernel
def _position(place: int) -> float:
    return 0.0 if place == BINS else 2 * place / (BINS - 1) - 1
