"""Statistical tests of whether learners differ."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from rulewright.data import Floats

#: The significance level of all tests.
LEVEL = 0.05
#: Sums in another order differ in their last digits, which must not break a tie. So the t-test takes a smaller
#: difference than this for a tie, and ranks go by so many significant digits.
_TIE = 1e-9
_DIGITS = 11
#: Up to this many pairs, SciPy's signed-rank test tries every permutation if there are ties.
_MAX_PERMUTED_PAIRS = 13


class PairedTest(NamedTuple):
    """How a first learner did against a second. The p-value is two-sided, and NaN with fewer than two pairs."""

    difference: float
    wins: int
    ties: int
    losses: int
    p_value: float


def paired_t_test(first: Floats, second: Floats, overlap: float = 0) -> PairedTest:
    """Make a paired t-test on the pairs that have both values.

    Folds share training rows, so their results are not independent. `overlap`, the ratio of test to training
    rows, widens the variance as Nadeau and Bengio (2003) propose.
    """
    differences = _without_nan(first - second)
    count = len(differences)
    if count < 2:
        p_value = np.nan
    elif differences.std(ddof=1) < _TIE:
        p_value = float(abs(differences.mean()) < _TIE)
    else:
        standard_error = np.sqrt(differences.var(ddof=1) * (1 / count + overlap))
        p_value = 2 * stats.t.sf(abs(differences.mean()) / standard_error, count - 1)
    return _summarize(differences, _TIE, p_value)


def wilcoxon_test(first: Floats, second: Floats) -> PairedTest:
    """Make the signed-rank test, with SciPy's defaults: pairs that tie are left out."""
    differences = _without_nan(np.round(first - second, _decimals_to_keep(np.append(first, second))))
    unequal = differences[differences != 0]
    if len(differences) < 2:
        p_value = np.nan
    elif len(differences) > _MAX_PERMUTED_PAIRS and len(unequal):
        p_value = stats.wilcoxon(differences).pvalue
    elif len(unequal) < 2:
        p_value = 1.0
    else:
        # This is the exact test that `wilcoxon` would make, but faster, since that ranks each permutation anew.
        signed_ranks = np.sign(unequal) * stats.rankdata(np.abs(unequal))
        p_value = stats.permutation_test((signed_ranks,), np.sum, permutation_type="samples").pvalue
    return _summarize(differences, 0, p_value)


def holm(p_values: Floats) -> Floats:
    """Apply Holm's step-down correction. A NaN stands for no test, and stays."""
    n_tests = len(_without_nan(p_values))
    order = np.argsort(p_values)[:n_tests]
    corrected = p_values.copy()
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(n_tests, 0, -1))
    return np.minimum(corrected, 1)


def ranks(scores: Floats) -> Floats:
    """Rank the scores within each row, with 1 for the highest. Equals share the mean of their ranks."""
    return np.asarray(stats.rankdata(-scores.round(_decimals_to_keep(scores)), axis=1))


def friedman_test(row_ranks: Floats) -> tuple[float, float]:
    """Give Friedman's statistic and its p-value for the `ranks` of three or more learners."""
    if not np.ptp(row_ranks):
        return 0.0, 1.0
    return tuple(stats.friedmanchisquare(*row_ranks.T))


def critical_difference(n_learners: int, n_datasets: int) -> float:
    """Give the distance at which two mean ranks differ by Nemenyi's test (Demšar, 2006)."""
    quantile: float = stats.studentized_range.ppf(1 - LEVEL, n_learners, np.inf) / math.sqrt(2)
    return quantile * math.sqrt(n_learners * (n_learners + 1) / (6 * n_datasets))


def _summarize(differences: Floats, tie: float, p_value: float) -> PairedTest:
    """Count the wins and losses, which are the differences beyond `tie`."""
    wins = sum(differences > tie)
    losses = sum(differences < -tie)
    mean = differences.mean() if len(differences) else np.nan
    return PairedTest(mean, wins, len(differences) - wins - losses, losses, p_value)


def _without_nan(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _decimals_to_keep(scores: Floats) -> int:
    largest = np.nanmax(np.abs(scores), initial=0) or 1
    return _DIGITS - math.ceil(math.log10(largest))
