"""Cox's partial likelihood, with Breslow's handling of ties."""

from functools import cached_property

import numpy as np

from rulewright.components import build
from rulewright.data import Floats
from rulewright.losses import Loss, Targets, means_of, refuse_rows
from rulewright_outcomes.survival.measures import risk_sets


class Cox(Loss):
    """The Poisson loss in which a row's exposure is the baseline's cumulative hazard at its time."""

    link = "log"

    def by_row(self, targets: Targets, scores: Floats) -> tuple[Loss, Targets]:
        times, happened, at_risk = self._risk_sets(targets, scores)
        baseline = np.cumsum(happened / at_risk)
        exposure = baseline[times.searchsorted(np.asarray(targets.durations))] + 1e-9
        return self._poisson, Targets(targets.values / exposure[:, None], targets.weights * exposure)

    def value(self, targets: Targets, scores: Floats) -> float:
        _, happened, at_risk = self._risk_sets(targets, scores)
        return float(happened @ np.log(at_risk) - (targets.weights * targets.values[:, 0]) @ scores[:, 0])

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        loss, rows = self.by_row(targets, scores)
        return loss.derivatives(rows, scores)

    def check(self, targets: Targets) -> None:
        refuse_rows(np.asarray(targets.durations) < 0, "The time is negative")
        all_censored = np.full(len(targets.values), not targets.values.any())
        refuse_rows(all_censored, "There are no events at all: the time is censored")

    def _risk_sets(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Give the different times, the events at each, and the summed hazard of the rows at risk."""
        events = targets.weights * targets.values[:, 0]
        hazards = targets.weights * means_of(self.link, scores[:, 0])
        times, happened, at_risk = risk_sets(np.asarray(targets.durations), events, hazards)
        return times, happened, np.maximum(at_risk, 1e-300)

    @cached_property
    def _poisson(self) -> Loss:
        loss: Loss = build("loss", "poisson")
        return loss
