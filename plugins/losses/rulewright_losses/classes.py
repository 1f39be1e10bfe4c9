"""The log loss, for two classes and for more."""

from typing import ClassVar

import numpy as np

from rulewright.data import Floats
from rulewright.losses import LinkName, Loss, Targets, means_of

# This is added to each curvature, so that a sure prediction does not make it zero.
_MIN_VARIANCE = 1e-9


class Logistic(Loss):
    """The log loss for two classes. A row's one score is the log-odds of the positive class."""

    link: ClassVar[LinkName] = "logit"
    is_likelihood = True

    def value(self, targets: Targets, scores: Floats) -> float:
        """Add up log(1 + exp(score)) - share * score, in a form that cannot overflow."""
        softplus = np.maximum(scores, 0) + np.log(1 + np.exp(-np.abs(scores)))
        return float((targets.weights @ (softplus - targets.values * scores)).sum())

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        """Return the weighted errors of the predicted shares, and their variances."""
        shares = means_of(self.link, scores)
        weights = targets.weights[:, None]
        return weights * (shares - targets.values), weights * (shares * (1 - shares) + _MIN_VARIANCE)


class Softmax(Logistic):
    """The log loss for any number of classes. A row has a score for each class."""

    link = "softmax"

    def value(self, targets: Targets, scores: Floats) -> float:
        """Add up the cross-entropy of the rows."""
        shifted = scores - scores.max(axis=1, keepdims=True)
        log_normaliser = np.log(np.exp(shifted).sum(axis=1))
        return float(targets.weights @ (log_normaliser - (targets.values * shifted).sum(axis=1)))
