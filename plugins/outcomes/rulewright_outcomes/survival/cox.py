"""The likelihood of proportional hazards, with a step of the baseline at each time of an event.

A case with the relative hazard r survives a step h with the chance exp(-r h). This is the model of Kalbfleisch and
Prentice. It holds however many times are tied, and without rules its survival is that of Kaplan and Meier.
"""

from functools import cached_property

import attrs
import numpy as np
from scipy import special

from rulewright.components import build
from rulewright.data import Floats, Integers, Mask
from rulewright.losses import Loss, Targets, means_of, refuse_rows
from rulewright_engine.monitoring.effects import Derivatives, cross_products

_MAX_NEWTON_STEPS = 50
# Newton's method squares the error, so a change of this share leaves far less.
_RELATIVE_TOLERANCE = 1e-3
# Where every row at risk has its event, the step is infinite. This one leaves any row less than exp(-10).
_FINAL_STEP = 10.0
_MIN_EXPOSURE = 1e-9

#: Some times, and the share of rows that survives past each.
Curve = tuple[Floats, Floats]


@attrs.frozen(eq=False, slots=False)
class RiskSets:
    """Some rows, by the times of events that each survives.

    Parameters
    ----------
    durations, events, weights : ndarray of shape (n_rows,)
        When each row ended, whether that was in the event, and its weight, which is above zero.
    """

    durations: Floats
    events: Mask
    weights: Floats

    @cached_property
    def times(self) -> Floats:
        """The different times of events."""
        return np.unique(self.durations[self.event_rows])

    @cached_property
    def n_survived(self) -> Integers:
        """How many of `times` each row survives."""
        # A search for sorted values is faster.
        distinct, indices = np.unique(self.durations, return_inverse=True)
        return self.times.searchsorted(distinct, "right")[indices] - self.events

    @cached_property
    def event_rows(self) -> Integers:
        """The indices of the rows with an event."""
        return np.flatnonzero(self.events)

    @cached_property
    def event_steps(self) -> Integers:
        """For each of those, the index of its time."""
        return self.n_survived[self.event_rows]

    def sum_over_survivors(self, by_row: Floats) -> Floats:
        """Sum, for each of `times`, over the rows that survive it."""
        return np.bincount(self.n_survived, by_row, len(self.times) + 1)[:0:-1].cumsum()[::-1]

    def sum_over_events(self, by_event: Floats) -> Floats:
        """Sum, for each of `times`, over the rows that have their event then."""
        return np.bincount(self.event_steps, by_event, len(self.times)).astype(np.float64)

    @cached_property
    def event_weights(self) -> Floats:
        """For each of `times`, the weight of the rows that have their event then."""
        return self.sum_over_events(self.weights[self.event_rows])

    def take(self, rows: Mask) -> "RiskSets":
        """Give the same for some of the rows."""
        return RiskSets(self.durations[rows], self.events[rows], self.weights[rows])

    def kaplan_meier(self) -> Curve:
        """Give the share of the rows that survives past each time: 0, those of events, and the last."""
        survivors = self.sum_over_survivors(self.weights)
        shares = np.cumprod([1, *(survivors / (survivors + self.event_weights)), 1])
        return np.array([0, *self.times, self.durations.max()]), shares

    def steps(self, hazards: Floats) -> Floats:
        """Give the likeliest step of the baseline at each of `times`, for rows with these relative hazards."""
        survivors = self.sum_over_survivors(self.weights * hazards)
        weights = self.weights[self.event_rows]
        event_hazards = hazards[self.event_rows]
        steps = np.where(survivors > 0, 0, _FINAL_STEP / hazards.min())
        for _ in range(_MAX_NEWTON_STEPS):
            slopes, shares_lived = _event_terms(event_hazards * steps[self.event_steps])
            excess = self.sum_over_events(weights * slopes) - steps * survivors
            decline = self.sum_over_events(weights * event_hazards * slopes * (1 - shares_lived)) + survivors
            changes = np.divide(excess, decline, out=np.zeros_like(steps), where=survivors > 0)
            steps += changes
            if np.all(changes <= _RELATIVE_TOLERANCE * steps):
                break
        return steps

    def exposures(self, hazards: Floats) -> Floats:
        """Give the baseline that each row lived through. A row with an event lived through a part of its step."""
        steps = self.steps(hazards)
        exposures = np.append(0, steps.cumsum())[self.n_survived]
        last_steps = steps[self.event_steps]
        _, shares_lived = _event_terms(hazards[self.event_rows] * last_steps)
        exposures[self.event_rows] += shares_lived * last_steps
        return exposures

    def derivatives(self, design: Floats, scores: Floats) -> Derivatives:
        """Differentiate the log-likelihood by the coefficients of rules, with the baseline fitted to these scores."""
        hazards = means_of("log", scores)
        steps = self.steps(hazards)
        weighted_hazards = self.weights * hazards
        survived = weighted_hazards * np.append(0, steps.cumsum())[self.n_survived]
        last_hazards = hazards[self.event_rows] * steps[self.event_steps]
        slopes, shares_lived = _event_terms(last_hazards)
        event_curvatures = self.weights[self.event_rows] * slopes * last_hazards * (1 - shares_lived)
        gradients = -survived
        gradients[self.event_rows] += self.weights[self.event_rows] * slopes
        curvatures = survived
        curvatures[self.event_rows] += event_curvatures

        def overlap_with_steps(rows: Floats) -> Floats:
            of_survivors = steps * self.sum_over_survivors(weighted_hazards * rows)
            return of_survivors + self.sum_over_events(event_curvatures * rows[self.event_rows])

        # What the steps could explain as well as a rule is no information on that rule.
        overlaps = np.array([overlap_with_steps(rows) for rows in design]).reshape(len(design), len(steps))
        overlaps /= np.sqrt(overlap_with_steps(np.ones_like(scores)) + _MIN_EXPOSURE)
        information = cross_products(design, curvatures) - overlaps @ overlaps.T
        return np.einsum("rn,n->r", design, gradients), information


def _event_terms(last_hazards: Floats) -> tuple[Floats, Floats]:
    """For rows that fail in a step, give the slope of the log of that chance, and the share of the step they lived.

    `last_hazards` is the step times each row's relative hazard. The slope is by the logarithm of that.
    """
    last_hazards = np.maximum(last_hazards, _MIN_EXPOSURE)
    slopes = 1 / special.exprel(last_hazards)
    return slopes, (1 - slopes) / last_hazards


class Cox(Loss):
    """The Poisson loss in which a row's exposure is the baseline that it lived through."""

    link = "log"

    def by_row(self, targets: Targets, scores: Floats) -> tuple[Loss, Targets]:
        exposure = _risk_sets(targets).exposures(means_of(self.link, scores[:, 0])) + _MIN_EXPOSURE
        return self._poisson, Targets(targets.values / exposure[:, None], targets.weights * exposure)

    def value(self, targets: Targets, scores: Floats) -> float:
        rows = _risk_sets(targets)
        hazards = means_of(self.link, scores[:, 0])
        steps = rows.steps(hazards)
        chances = -np.expm1(-hazards[rows.events] * steps[rows.event_steps])
        survived = steps @ rows.sum_over_survivors(rows.weights * hazards)
        return float(survived - rows.weights[rows.events] @ np.log(chances))

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        loss, rows = self.by_row(targets, scores)
        return loss.derivatives(rows, scores)

    def check(self, targets: Targets) -> None:
        refuse_rows(np.asarray(targets.durations) < 0, "The time is negative")
        all_censored = np.full(len(targets.values), not targets.values.any())
        refuse_rows(all_censored, "There are no events at all: the time is censored")

    @cached_property
    def _poisson(self) -> Loss:
        loss: Loss = build("loss", "poisson")
        return loss


def _risk_sets(targets: Targets) -> RiskSets:
    return RiskSets(np.asarray(targets.durations), targets.values[:, 0] > 0, targets.weights)
