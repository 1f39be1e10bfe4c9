"""Paired comparisons."""

import attrs
import numpy as np
from scipy import stats

from rulewright.data import Floats

_TIE = 1e-9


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
