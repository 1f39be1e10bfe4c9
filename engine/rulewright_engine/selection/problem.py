"""What a user asks of one fit: the rows, the loss, the class of interest, and the limits."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from rulewright.data import Floats, Table
from rulewright.estimator import Fitting
from rulewright.losses import Loss, Targets
from rulewright.outcomes import exposure_of
from rulewright.precision import PrecisionEstimator
from rulewright.search import Examples, Refiner
from rulewright_engine.boosting.settings import MANY_CLASSES
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.constraints import Constraints
from rulewright_engine.finders import FindRule
from rulewright_engine.rows.observations import Observations
from rulewright_engine.rows.splits import Split
from rulewright_engine.selection.settings import SETTINGS

# The usual range of a numeric target leaves out this share of its values at each end.
_TAIL_SHARE = 0.005
_MIN_NOISE = 1e-12


class TargetScale(NamedTuple):
    """How a numeric target is standardised: clipped to `low` and `high`, less `centre`, over `spread`."""

    centre: float
    spread: float
    low: float
    high: float


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Problem:
    """One fit of a `Selector`, with its parameters checked and its components built.

    Attributes
    ----------
    observed : Observations
        The training rows, each observation once.
    fitting : Fitting
        The classes, the pinned rules, the deadline, and the notes for the user.
    loss : Loss
        What the rules minimise.
    number_targets : callable
        It gives the `Targets` of some examples, if the target is a number.
    precision_estimator : PrecisionEstimator
        What corrects the rules' training figures.
    positive : int or None
        The index of the class of interest. With it, one score is fitted: that class against the rest.
    constraints : Constraints
        What the user demands of the rules' form.
    refiners : sequence of Refiner
        They offer the conditions.
    finders : sequence of callable
        Searches that propose rules in place of the grower, if the user named any.
    teacher : "auto", None or estimator
        The built-in teacher, none, or the user's.
    teacher_sample_size, marginal_gain : float
        How far the teacher is trusted: the settings of these names, unless the learner has its own.
    max_conditions : int
        The most conditions of a learned rule.
    min_support : float
        The least weight of a learned rule's real rows, in the weights of `observed`.
    seed : int
        The seed of all random choices.
    n_jobs : int or None
        The threads that the built-in teacher may use.
    teacher_only : bool
        Whether the soft targets are just the teacher's estimates for the real rows: no labels, and no synthetic rows.
    sample_factor : int
        The search reads so many times as many rows as the settings say. A faint signal needs more.
    cache : dict
        Anything that a learner keeps from one search on this problem for the next.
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
    teacher_sample_size: float = SETTINGS.teacher_sample_size
    marginal_gain: float = SETTINGS.marginal_gain
    max_conditions: int
    min_support: float
    seed: int
    n_jobs: int | None
    teacher_only: bool = False
    sample_factor: int = 1
    cache: dict[object, Any] = attrs.field(factory=dict, init=False)

    def for_trial(self, part: Observations[Examples]) -> Self:
        """Give the same problem on a part of the rows. It has a teacher only if the whole has."""
        share = part.rows.total_weight / self.observed.rows.total_weight
        return attrs.evolve(
            self,
            observed=part,
            fitting=self.fitting.for_trial(),
            teacher=self.teacher if self.has_teacher else None,
            min_support=self.min_support * share,
        )

    def calibrator(self, trials: Sequence[tuple[UncalibratedRules, Split]] = ()) -> Calibrator:
        """Give the calibrator for rules on these rows, which learns from these trials."""
        return Calibrator(self.observed, self.precision_estimator, trials, self.loss.link)

    @property
    def has_teacher(self) -> bool:
        """Whether a teacher is asked. The built-in one is not, for very many rows or classes."""
        if self.teacher != "auto":
            return self.teacher is not None
        many_classes = self.positive is None and self.observed.rows.n_classes > MANY_CLASSES
        # Where a few rows hold most of the amounts, the labels are worth only so many rows of equal amounts.
        amounts = self.sample.inputs.get("amounts", 1.0)
        n_rows = len(self.sample) * np.mean(amounts) ** 2 / (np.mean(np.square(amounts)) or 1)
        return bool(n_rows <= SETTINGS.max_teacher_rows) and not many_classes

    @cached_property
    def sample(self) -> Examples:
        """The rows that the search reads, in an order of their content.

        Of very many rows it is a stratified sample, whose weights make up for the rest.
        """
        examples = self.observed.rows
        order = examples.order
        affordable = max(SETTINGS.sample_cells // len(examples.table.attributes), SETTINGS.augmented_rows)
        size = max(min(SETTINGS.sample_rows, affordable), SETTINGS.sample_rows_per_class * examples.n_classes)
        size *= self.sample_factor
        if len(order) <= size:
            return _by_column(examples.take(order))

        # The strata are the classes, or else the rows with events and those without.
        outcomes = examples.labels if examples.n_classes else self.number_targets(examples).values[:, 0] != 0
        strata = outcomes[order].astype(np.intp)
        counts = np.bincount(strata)
        balanced = SETTINGS.balanced_share / (np.count_nonzero(counts) * counts[strata])
        chances = np.minimum(1, size * (balanced + (1 - SETTINGS.balanced_share) / len(order)))
        drawn = np.random.default_rng(self.seed).random(len(order)) < chances
        sample = _by_column(examples.take(order[drawn]))
        return attrs.evolve(sample, weights=sample.case_weights / chances[drawn])

    def targets(self, examples: Examples) -> Targets:
        """Give what the loss is fitted to on these rows. Under the identity link, a number is standardised."""
        if examples.n_classes:
            scored_classes = np.arange(examples.n_classes) if self.positive is None else self.positive
            is_class = examples.labels[:, None] == scored_classes
            return Targets(is_class.astype(np.float64), examples.case_weights)
        targets = self.number_targets(examples)
        if self.loss.link != "identity":
            return targets
        centre, spread, low, high = self.target_scale
        return targets._replace(values=(targets.values.clip(low, high) - centre) / spread)

    @cached_property
    def dependence(self) -> float:
        """How many rows of a group say the same thing, on average."""
        by_row = self.observed.dependence
        return 1.0 if by_row is None else float(np.average(by_row, weights=self.observed.rows.weights))

    def noise(self, loss: Loss, targets: Targets, scores: Floats) -> float:
        """Give how many times as much the rows vary around these scores as the loss takes them to.

        Under a likelihood, that follows from the rows' weights. Otherwise it is measured, and so it is where a row
        sums up many events of its exposure.
        """
        is_known = loss.is_likelihood and exposure_of(self.observed.rows.inputs) is None
        if is_known and not np.ptp(targets.weights):
            dispersion = targets.weights[0]
        else:
            gradients, curvatures = loss.derivatives(targets, scores)
            variance = targets.weights @ curvatures.sum(axis=1) if is_known else np.square(gradients).sum()
            dispersion = variance / curvatures.sum()
            if is_known:
                dispersion *= oversampling_factor(targets.values[:, 0], targets.weights)
        return max(float(dispersion) * self.dependence, _MIN_NOISE)

    @cached_property
    def target_scale(self) -> TargetScale:
        """The scale of a numeric target. Values count as outliers a whole usual range beyond the usual range."""
        values = np.sort(self.sample.labels)
        low, median, high = values[[0, len(values) // 2, -1]]
        # The tails are those of the rows that differ from the median, since most may be 0.
        others = values[values != median]
        if len(others) > 2:
            n_tail = 1 + int(_TAIL_SHARE * len(others))
            low = min(others[n_tail], median)
            high = max(others[-1 - n_tail], median)
        width = high - low
        low -= width
        high += width
        distances = values.clip(low, high) - median
        largest = np.abs(distances).max() or 1  # dividing by it keeps the squares from overflowing
        spread = float(largest * np.std(distances / largest))
        return TargetScale(median, spread or 1.0, low, high)


def oversampling_factor(values: Floats, weights: Floats) -> float:
    """Give the factor on the noise of weighted rows, where the rare ones have the small weights.

    The noise of a sample is usually that of its large weights. But if it holds all rows of a rare class, what chance
    can gain depends on those, and thinning the common class has cost next to nothing.
    """
    squares = weights * (values - np.average(values, weights=weights)) ** 2
    if not squares.any():
        return 1.0
    ratio = np.average(weights, weights=squares) / np.average(weights, weights=weights)
    return min(1.0, SETTINGS.oversampling_margin * float(ratio))


def _by_column(examples: Examples) -> Examples:
    """Give the same rows with each column unbroken in memory, since the searches read them column by column."""
    table = examples.table
    return attrs.evolve(examples, table=Table(table.attributes, np.asfortranarray(table.values)))
