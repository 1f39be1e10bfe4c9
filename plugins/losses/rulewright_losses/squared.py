"""The squared error, for a number."""

import numpy as np

from rulewright.data import Floats
from rulewright.losses import Loss, Targets


class SquaredError(Loss):
    """Half the squared error, for a number."""

    def value(self, targets: Targets, scores: Floats) -> float:
        """Add up half the squared errors, less half the squared targets, which no score changes."""
        return float((targets.weights @ (scores * (scores / 2 - targets.values))).sum())

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        """Return the weighted errors, and the weights."""
        weights = targets.weights[:, None]
        return weights * (scores - targets.values), weights * np.ones_like(scores)
