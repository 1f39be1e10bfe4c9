"""Cox's partial likelihood, with Breslow's handling of ties."""

import numpy as np

from rulewright.data import Floats
from rulewright.data.survival import risk_sets
from rulewright.losses import Loss, Targets, means_of, refuse_rows
from rulewright_losses.poisson import Poisson


class Cox(Loss):
    """It is the Poisson loss in which a row's exposure is the baseline's cumulative hazard at its time."""

    link = "log"

    def by_row(self, targets: Targets, scores: Floats) -> tuple[Loss, Targets]:
        assert targets.durations is not None
        events, hazards = (
            targets.weights * targets.values[:, 0],
            targets.weights * means_of(self.link, scores[:, 0]),
        )
        times, happened, at_risk = risk_sets(targets.durations, events, hazards)
        exposure = (
            np.cumsum(happened / np.maximum(at_risk, 1e-300))[times.searchsorted(targets.durations)] + 1e-9
        )
        return Poisson(), Targets(targets.values / exposure[:, None], targets.weights * exposure)

    def value(self, targets: Targets, scores: Floats) -> float:
        assert targets.durations is not None
        events, hazards = (
            targets.weights * targets.values[:, 0],
            targets.weights * means_of(self.link, scores[:, 0]),
        )
        _, happened, at_risk = risk_sets(targets.durations, events, hazards)
        return float(happened @ np.log(np.maximum(at_risk, 1e-300)) - events @ scores[:, 0])

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        loss, rows = self.by_row(targets, scores)
        return loss.derivatives(rows, scores)

    def check(self, targets: Targets) -> None:
        assert targets.durations is not None
        refuse_rows(targets.durations < 0, "The time is negative")
        refuse_rows(
            np.full(len(targets.values), not targets.values.any()),
            "There are no events at all: the time is censored",
        )
