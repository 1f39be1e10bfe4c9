"""The Poisson loss, for counts."""

import numpy as np

from rulewright.data import Floats
from rulewright.losses import Loss, Targets, means_of, refuse_rows


class Poisson(Loss):
    """The values are rates, and the weights hold the exposure."""

    link, pools = "log", True

    def value(self, targets: Targets, scores: Floats) -> float:
        return float((targets.weights @ (means_of(self.link, scores) - targets.values * scores)).sum())

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        rates, weights = means_of(self.link, scores), targets.weights[:, None]
        return weights * (rates - targets.values), weights * rates

    def check(self, targets: Targets) -> None:
        refuse_rows(targets.values[:, 0] < 0, "The count is negative")
        refuse_rows(
            np.full(len(targets.values), not targets.values.any()),
            "There are no events at all: the count is 0",
        )
