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
