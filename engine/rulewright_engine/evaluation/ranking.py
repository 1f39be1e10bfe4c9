"""Measures how much of a total the rows with the highest scores hold."""

import numpy as np

from rulewright.data import Floats


def gains_curve(scores: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Give the share of the rows from the highest score down, and their share of all `values`.

    Both curves start at 0, and have a point for each distinct score, so that ties go together.
    """
    _, ranks = np.unique(-scores, return_inverse=True)
    rows = np.append(0, np.bincount(ranks, weights).cumsum())
    gained = np.append(0, np.bincount(ranks, weights * values).cumsum())
    return rows / rows[-1], gained / (gained[-1] or 1)


def gini(scores: Floats, positive_shares: Floats, weights: Floats) -> float | None:
    """Give twice the AUC less 1, or None unless both classes occur."""
    rate = np.average(positive_shares, weights=weights)
    if not 0 < rate < 1:
        return None
    rows, caught = gains_curve(scores, positive_shares, weights)
    return float((2 * np.trapezoid(caught, rows) - 1) / (1 - rate))
