"""Tests of whether learners differ."""

import math

import attrs
import numpy as np
from scipy import stats

from rulewright.data import Floats

LEVEL = 0.05
_TIE = 1e-9
# Sums in another order differ in the last digits, which must not break a tie.
_DIGITS = 11
_MOST_PERMUTED = 13


@attrs.frozen
class Paired:
    """How a first learner did against a second. The p-value is two-sided, and NaN without two pairs."""

    difference: float
    wins: int
    ties: int
    losses: int
    p_value: float


def paired_test(first: Floats, second: Floats, overlap: float = 0) -> Paired:
    """A paired t-test on the pairs that have both values.

    Folds share training rows, so their results are not independent. `overlap`, the ratio of test to training
    rows, widens the variance as Nadeau and Bengio (2003) propose.
    """
    differences = np.asarray(first - second, dtype=float)
    differences = differences[~np.isnan(differences)]
    count, wins, losses = len(differences), int(np.sum(differences > _TIE)), int(np.sum(differences < -_TIE))
    mean = float(differences.mean()) if count else np.nan
    if count < 2:
        p_value = np.nan
    elif (variance := differences.var(ddof=1)) < _TIE**2:
        p_value = float(abs(mean) < _TIE)
    else:
        p_value = float(2 * stats.t.sf(abs(mean) / np.sqrt(variance * (1 / count + overlap)), count - 1))
    return Paired(mean, wins, count - wins - losses, losses, p_value)


def wilcoxon_test(first: Floats, second: Floats) -> Paired:
    """The signed-rank test, with scipy's defaults: pairs that tie are left out."""
    differences = _rounded(np.stack([first, second]), np.asarray(first - second))
    differences = differences[~np.isnan(differences)]
    p_value = np.nan if len(differences) < 2 else 1.0
    if len(differences) > 1 and differences.any():
        p_value = _signed_rank_p(differences)
    wins, ties, losses = (int(np.sum(np.sign(differences) == sign)) for sign in (1, 0, -1))
    return Paired(float(differences.mean()) if len(differences) else np.nan, wins, ties, losses, p_value)


def _signed_rank_p(differences: Floats) -> float:
    unequal = differences[differences != 0]
    if len(differences) > _MOST_PERMUTED:
        return float(stats.wilcoxon(differences).pvalue)
    if len(unequal) == 1:
        return 1.0
    # The same exact test that `wilcoxon` makes of so few pairs, but it ranks each permutation anew.
    signed_ranks = np.sign(unequal) * stats.rankdata(np.abs(unequal))
    return float(stats.permutation_test((signed_ranks,), np.sum, permutation_type="samples").pvalue)


def holm(p_values: Floats) -> Floats:
    """The p-values after Holm's step-down correction. NaN is no test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return corrected


def ranks(scores: Floats) -> Floats:
    """Within each row, 1 for the highest score. Equals share the mean of their ranks."""
    return np.asarray(stats.rankdata(-_rounded(scores, scores), axis=1))


def friedman_test(row_ranks: Floats) -> tuple[float, float]:
    """The statistic and its p-value, for three or more columns."""
    if not np.ptp(row_ranks):
        return 0.0, 1.0
    result = stats.friedmanchisquare(*row_ranks.T)
    return float(result.statistic), float(result.pvalue)


def critical_difference(learners: int, datasets: int) -> float:
    """By Nemenyi's test, two mean ranks differ if they are this far apart (Demšar, 2006)."""
    quantile = stats.studentized_range.ppf(1 - LEVEL, learners, np.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(learners * (learners + 1) / (6 * datasets)))


def _rounded(scores: Floats, values: Floats) -> Floats:
    """`values`, to so many digits of the largest of the `scores`."""
    largest = np.nanmax(np.abs(scores), initial=0) or 1
    return np.asarray(np.round(values, _DIGITS - math.ceil(math.log10(largest))))
