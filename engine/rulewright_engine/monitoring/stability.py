"""The population stability index (PSI), and what it says once chance is allowed for."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from rulewright.data import Floats
from rulewright.models.schema import ColumnProfile
from rulewright_engine.profiles import bin_shares

# The usual limits of the index.
_MOVED = 0.1
_MOVED_FAR = 0.25


class Stability(NamedTuple):
    """The index by its usual formula, and a verdict: "stable", "within chance", "moved" or "moved far"."""

    psi: float = math.nan
    verdict: str = ""


def measure_stability(
    profile: ColumnProfile | None, rows_before: float, cells: Floats, weights: Floats, risk: float
) -> Stability:
    """Compare new cells with a profile, over its bins.

    Two samples of one population differ too: their index is (bins - 1) * (1/n + 1/m) on average, which is 0.2 for
    50 rows in ten bins. So a move must pass a test, and is then judged by the index less that amount.

    Parameters
    ----------
    profile : ColumnProfile or None
        What the model states. Without its shares, there is no index and no verdict.
    rows_before : float
        The effective number of rows behind it.
    cells, weights : ndarray
        The new values, and weights that add up to their effective number.
    risk : float
        The chance with which an unchanged population may be said to have moved.
    """
    if profile is None or not profile.shares:
        return Stability()
    shares = np.array([profile.shares, bin_shares(profile, cells, weights, len(profile.shares))])
    rows = np.array([rows_before, weights.sum()])
    before, now = np.maximum(shares, 0.5 / rows.min())  # half a row stands in for an empty bin
    psi = float((now - before) @ np.log(now / before))
    if psi < _MOVED:
        return Stability(psi, "stable")

    # This is the G-test, which unlike Pearson's is not upset by one row in a rare bin.
    pooled = rows @ shares / rows.sum()
    statistic = 2 * rows @ special.rel_entr(shares, pooled).sum(axis=1)
    freedom = np.count_nonzero(pooled) - 1
    beyond_chance = psi - freedom * np.sum(1 / rows)
    if beyond_chance < _MOVED or special.chdtrc(freedom, statistic) > risk:
        return Stability(psi, "within chance")
    return Stability(psi, "moved" if beyond_chance < _MOVED_FAR else "moved far")
