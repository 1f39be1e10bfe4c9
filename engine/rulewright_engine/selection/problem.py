"""What a user asks of one fit: the rows, the loss, the class of interest, and the limits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.estimator import Fitting
from rulewright.losses import Loss, Targets
from rulewright.outcomes import exposure_of
from rulewright.precision import PrecisionEstimator
from rulewright.search import Examples, Refiner
from rulewright_engine.boosting.settings import MANY_CLASSES
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.constraints import Constraints
from rulewright_engine.finders import FindRule
from rulewright_engine.rows.repeats import Observations
from rulewright_engine.rows.splits import Split
from rulewright_engine.selection.settings import SETTINGS

_TAIL = 0.005


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Problem:
    """`positive` is the index of the class of interest. With it, one score is fitted: that class against the rest.

    min_support: in the weights of `observed`.
    finders: searchers that propose rules in place of the grower.
    """

    observed: Observations[Examples]
    fitting: Fitting
    loss: Loss
    number_targets: Callable[[Examples], Targets]
    precision_estimator: PrecisionEstimator
    positive: int | None
    constraints: Constraints
    refiners: Sequence[Refiner]
    finders: Sequence[FindRule]
    teacher: Any
    max_conditions: int
    min_support: float
    seed: int
    n_jobs: int | None = None

    def for_trial(self, part: Observations[Examples]) -> Problem:
        """The same problem for a trial on some of the rows."""
        share = part.rows.total_weight / self.observed.rows.total_weight
        fitting, teacher = self.fitting.for_trial(), self.teacher if self.has_teacher else None
        return attrs.evolve(
            self, observed=part, fitting=fitting, teacher=teacher, min_support=self.min_support * share
        )

    def calibrator(self, trials: Sequence[tuple[UncalibratedRules, Split]] = ()) -> Calibrator:
        """Give the calibrator for rules on these rows, which learns from these trials."""
        return Calibrator(self.observed, self.precision_estimator, trials, self.loss.link)

    @property
    def has_teacher(self) -> bool:
        """Ours is not asked where the labels far outweigh it, or where it would need too many rules."""
        if not isinstance(self.teacher, str):
            return self.teacher is not None
        many_classes = self.positive is None and self.observed.rows.n_classes > MANY_CLASSES
        return len(self.sample) <= 2 * SETTINGS.teachers_worth and not many_classes

    @cached_property
    def sample(self) -> Examples:
        """The rows in an order of their content. Of very many, a part, whose weights make up for the rest."""
        examples, rows = self.observed.rows, self.observed.rows.order
        size = min(
            SETTINGS.sample_rows,
            max(SETTINGS.sample_cells // len(examples.table.attributes), SETTINGS.taught_rows),
        )
        if len(rows) <= (size := max(size, 100 * examples.n_classes)):
            return examples.take(rows)
        outcomes = examples.labels if examples.n_classes else self.number_targets(examples).values[:, 0] != 0
        strata = outcomes[rows].astype(np.intp)
        counts = np.bincount(strata)
        # Half of the sample is shared evenly among the classes, or between rows with events and without.
        shares = np.minimum(
            1, size / 2 * (1 / len(rows) + 1 / (np.count_nonzero(counts) * np.maximum(counts, 1)))
        )
        drawn = np.random.default_rng(self.seed).random(len(rows)) < shares[strata]
        sample = examples.take(rows[drawn])
        return attrs.evolve(sample, weights=case_weights(sample) / shares[strata[drawn]])

    def targets(self, examples: Examples) -> Targets:
        """A number is in `units`, with the few values that lie far beyond all others drawn in."""
        if self.positive is not None:
            return Targets(
                (examples.labels == self.positive)[:, None].astype(np.float64), case_weights(examples)
            )
        if examples.n_classes:
            return Targets(np.eye(examples.n_classes)[examples.labels], case_weights(examples))
        targets = self.number_targets(examples)
        if self.loss.link != "identity":
            return targets
        centre, spread, low, high = self.target_scale
        return targets._replace(values=(targets.values.clip(low, high) - centre) / spread)

    @cached_property
    def dependence(self) -> float:
        """How many rows of a group say the same thing, on average."""
        own = self.observed.dependence
        return 1.0 if own is None else float(np.average(own, weights=self.observed.rows.weights))

    def noise(self, loss: Loss, targets: Targets, scores: Floats) -> float:
        """By how much the rows vary more than the loss takes them to: for their weights, or by their own spread."""
        if loss.is_likelihood and not np.ptp(targets.weights):
            return max(float(targets.weights[0]) * self.dependence, 1e-12)
        gradients, curvatures = loss.derivatives(targets, scores)
        spread = (
            targets.weights @ curvatures.sum(axis=1) if loss.is_likelihood else np.square(gradients).sum()
        )
        return max(float(spread / curvatures.sum()) * self.dependence, 1e-12)

    @cached_property
    def target_scale(self) -> tuple[float, float, float, float]:
        """Of a number: its centre and spread, and the bounds beyond which a value counts as an outlier."""
        values = np.sort(self.sample.labels)
        low, median, high = values[[0, len(values) // 2, -1]]
        # The tails are those of the rows that differ from the median, since most may be 0.
        if len(others := values[values != median]) > 2:
            tail = 1 + int(_TAIL * len(others))
            low, high = min(others[tail], median), max(others[-1 - tail], median)
        low, high = low - (high - low), high + (high - low)
        distances = values.clip(low, high) - median
        largest = float(np.abs(distances).max())
        return median, largest * float(np.std(distances / (largest or 1))) or 1.0, low, high


def case_weights(examples: Examples) -> Floats:
    return np.ones(len(examples)) if examples.weights is None else examples.weights


def number_targets(examples: Examples) -> Targets:
    """Give a numeric target, for one unit of any exposure."""
    weights = case_weights(examples)
    exposure = exposure_of(examples.inputs)
    if exposure is None:
        return Targets(examples.labels[:, None], weights)
    rates = examples.labels / np.where(exposure > 0, exposure, 1)
    return Targets(rates[:, None], weights * exposure)
