"""The gamma loss, for costs and other amounts that are positive and skewed."""

import numpy as np

from rulewright.data import Floats
from rulewright.losses import Loss, Targets, means_of, refuse_rows


class Gamma(Loss):
    """The gamma loss, for amounts above zero whose spread grows with their mean."""

    link = "log"
    power = 2

    def value(self, targets: Targets, scores: Floats) -> float:
        """Add up amount / mean + log(mean)."""
        return float((targets.weights @ (targets.values / means_of(self.link, scores) + scores)).sum())

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        """Return the gradients, and the expected curvatures, which one large amount does not inflate."""
        weights = targets.weights[:, None]
        return weights * (1 - targets.values / means_of(self.link, scores)), weights * np.ones_like(scores)

    def check(self, targets: Targets) -> None:
        """Refuse an amount that is not above zero, unless its row has no weight."""
        wrong = (targets.values[:, 0] <= 0) & (targets.weights > 0)
        refuse_rows(
            wrong, 'The gamma loss needs costs above zero (for zeros, use loss="tweedie"), but one is not'
        )
