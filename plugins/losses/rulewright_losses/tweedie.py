"""The Tweedie loss, for pure premiums: costs of which many are zero."""

from typing import Annotated

import attrs
import numpy as np
from annotated_types import Ge, Le

from rulewright.data import Floats
from rulewright.losses import Loss, Targets, means_of, refuse_rows


@attrs.frozen
class Tweedie(Loss):
    """The Tweedie loss, for pure premiums and other costs of which many are zero.

    Parameters
    ----------
    power : float, default=1.5
        The power of the mean by which the variance grows. At 1 this is the Poisson loss, and at 2 the gamma loss.
    """

    link = "log"

    power: Annotated[float, Ge(1), Le(2)] = 1.5

    def value(self, targets: Targets, scores: Floats) -> float:
        """Add up the integral of (mean - cost) / mean ^ power, from a mean of 1."""
        losses = _integral(scores, 2 - self.power) - targets.values * _integral(scores, 1 - self.power)
        return float((targets.weights @ losses).sum())

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        """Return the gradients, and the expected curvatures, which one large cost does not inflate."""
        means = means_of(self.link, scores)
        curvatures = targets.weights[:, None] * means ** (2 - self.power)
        return curvatures * (1 - targets.values / means), curvatures

    def check(self, targets: Targets) -> None:
        """Refuse a negative cost, and a training set without any cost."""
        costs = targets.values[:, 0]
        refuse_rows(costs < 0, "The cost is negative")
        refuse_rows((costs == 0) & ~costs.any(), "There are no costs at all: the cost is 0")


def _integral(scores: Floats, exponent: float) -> Floats:
    """Integrate exp(exponent * score) from a score of 0."""
    return np.asarray(np.expm1(exponent * scores) / exponent) if exponent else scores
