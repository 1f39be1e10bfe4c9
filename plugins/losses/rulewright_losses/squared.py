"""The squared error, for a number."""

import numpy as np

from rulewright.data import Floats
from rulewright.losses import Loss, Targets


class SquaredError(Loss):
    def value(self, targets: Targets, scores: Floats) -> float:
        return float((targets.weights @ (scores - targets.values) ** 2).sum() / 2)

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        weights = targets.weights[:, None]
        return weights * (scores - targets.values), weights * np.ones_like(scores)
