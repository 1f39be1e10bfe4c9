"""The log loss, for two classes and for more."""

from typing import ClassVar

import numpy as np

from rulewright.data import Floats
from rulewright.losses import LinkName, Loss, Targets, means_of

_LEAST_VARIANCE = 1e-9


class Logistic(Loss):
    """One score: the log-odds of the positive class."""

    link: ClassVar[LinkName] = "logit"
    is_likelihood = pools = True

    def value(self, targets: Targets, scores: Floats) -> float:
        potential = np.maximum(scores, 0) + np.log(1 + np.exp(-np.abs(scores)))
        return float((targets.weights @ (potential - targets.values * scores)).sum())

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        shares, weights = means_of(self.link, scores), targets.weights[:, None]
        return weights * (shares - targets.values), weights * (shares * (1 - shares) + _LEAST_VARIANCE)


class Softmax(Logistic):
    """A score for each class."""

    link = "softmax"

    def value(self, targets: Targets, scores: Floats) -> float:
        behind = scores - scores.max(axis=1, keepdims=True)
        potential = np.log(np.exp(behind).sum(axis=1))
        return float(targets.weights @ (potential - (targets.values * behind).sum(axis=1)))
