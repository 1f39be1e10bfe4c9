"""What a list is chosen for: right labels, likely risks or close means, and what a condition must gain for each."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.selection import Problem, TrainingSet
from rulewright_engine.selection.problem import oversampling_factor
from rulewright_learners.growing import Growth
from rulewright_learners.rule_list.gaps import joins_unlike_rows
from rulewright_learners.rule_list.kernels import ACCURACY, LIKELIHOOD, SQUARED_ERROR, Rating
from rulewright_learners.rule_list.rows import RowTargets
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.state import SearchState

_TINY = 1e-300


class Criterion(ABC):
    """The part of a list's search that depends on what its rules state.

    Parameters
    ----------
    training : TrainingSet
        The rows.
    falls : bool, default=False
        Whether the risks or means must fall from each rule to the next.
    class_weights : ndarray of shape (n_classes,), optional
        What the rows of each class are worth. By default all are worth the same.

    Attributes
    ----------
    rows, real_rows : RowTargets
        The targets that the search reads, and the labels of the real rows.
    positive : int or None
        Of two classes, the one whose risk counts. For a number it is the high one.
    min_support : float
        The least weight of a rule's real rows.
    rating : Rating
        How the kernels rate a list.
    """

    measure: ClassVar[int]
    #: How many of its likeliest classes a row with soft targets keeps.
    n_soft_classes: ClassVar[int]

    def __init__(
        self, training: TrainingSet, falls: bool = False, class_weights: Floats | None = None
    ) -> None:
        problem = training.problem
        self.training = training
        self.falls = falls
        self.n_classes = problem.sample.n_classes or 2
        self.positive = problem.positive if problem.sample.n_classes else 1
        self.class_weights = np.ones(self.n_classes) if class_weights is None else class_weights
        self.real_rows = self.rows = RowTargets(training, self.class_weights)
        if training.has_soft_targets:
            self.rows = RowTargets(training, self.class_weights, self.n_soft_classes)
        # Sums of weights have rounding errors, so the least support gets some slack.
        self.min_support = max(problem.min_support * (1 - 1e-9), 1e-9)
        self.rating = self._rating(self.real_rows.class_totals() / self.class_weights + _TINY)

    def _rating(self, class_totals: Floats) -> Rating:
        prior = SETTINGS.prior_rows * (class_totals / class_totals.sum() + 1e-9)
        min_weight = max(self.min_support * self.class_weights.min(), 1e-9)
        return Rating(self.measure, prior, prior.sum(), min_weight, self.positive or 0, falls=self.falls)

    @classmethod
    @abstractmethod
    def with_teacher(cls, problem: Problem) -> Problem:
        """Set how far such a list trusts its teacher."""

    @abstractmethod
    def penalty(self, state: SearchState, total_gain: float) -> float:
        """Give what a condition must gain in this list, whose rules together gain `total_gain`."""

    @abstractmethod
    def target_classes(self) -> list[int]:
        """List the classes for which rules are grown."""

    @abstractmethod
    def aim(self, state: SearchState, label: int) -> tuple[Objective, Growth]:
        """Say what a new rule for this class earns on each row, and how it grows."""

    def chance_gain(self, state: SearchState) -> float:
        """Give what the luckiest condition would gain on the labels."""
        return self.training.log_n_conditions * self.noise(state, self.real_rows)

    def rule_cost(self, body: Body) -> float:
        """Give the number of penalties that a rule pays."""
        return self.training.rule_cost(body)

    def allows(self, state: SearchState) -> bool:
        """Tell whether a list keeps to the user's constraints."""
        constraints = self.training.problem.constraints
        return not constraints or constraints.holds_in_list(state.bodies, state.risks.tolist())

    def is_supported(self, state: SearchState, position: int) -> bool:
        """Tell whether enough real rows reach a rule and, if it is the teacher's, their labels do not contradict it."""
        real = self.real_rows
        rows = state.positions == position
        if np.sum(real.totals[rows] / self.class_weights[real.labels[rows, 0]]) < self.min_support:
            return False
        if not self.training.has_soft_targets:
            return True
        # All rows count, since without this rule a later one may change its label.
        gain = np.sum(state.row_values(real) - state.without_rule(position).row_values(real))
        # Neighbours in a falling list differ little, so there the labels must object beyond chance.
        by_chance = SETTINGS.standard_errors**2 / 2 * self.noise(state, real) if self.falls else 0
        return bool(gain > -by_chance)

    def noise(self, state: SearchState, rows: RowTargets) -> float:
        """Give the factor by which chance gains rise because these rows have weights, and come in groups."""
        return self._mean_square(rows.totals, rows.totals) * self._oversampling_factor

    @cached_property
    def _oversampling_factor(self) -> float:
        sample = self.training.problem.sample
        if self.measure != LIKELIHOOD or self.positive is None:
            return 1.0
        return oversampling_factor(sample.labels == self.positive, sample.case_weights)

    def _mean_square(self, weighted: Floats, weights: Floats) -> float:
        mean_square = float(weighted @ weighted / max(weights.sum(), _TINY))
        return mean_square * self.training.problem.dependence + _TINY

    def _rarest_first(self) -> list[int]:
        """List the classes that have rows. The order is by size, so that their names do not matter."""
        totals = self.rows.class_totals()
        return [label for label in np.argsort(totals, kind="stable").tolist() if totals[label] > 0] or [0]


class RightLabels(Criterion):
    """A list's value is the weight of the rows that it labels right."""

    measure = ACCURACY
    n_soft_classes = SETTINGS.classes_per_row

    @classmethod
    def with_teacher(cls, problem: Problem) -> Problem:
        n_rows = len(problem.sample)
        if problem.teacher == "auto" and n_rows >= SETTINGS.max_teacher_rows_for_labels:
            return attrs.evolve(problem, teacher=None)
        return attrs.evolve(problem, teacher_sample_size=SETTINGS.teacher_weight_for_labels * n_rows)

    def penalty(self, state: SearchState, total_gain: float) -> float:
        # The errors that are left are noise, and chance gains grow with their square root.
        noise = self.noise(state, self.real_rows)
        errors = max(self.rows.totals.sum() - state.value, 0) / noise / self.n_classes
        least_factor = 1 if self.training.has_soft_targets else SETTINGS.hard_label_factor
        return (
            SETTINGS.label_penalty * noise * max(least_factor, math.sqrt(errors / SETTINGS.errors_per_class))
        )

    def target_classes(self) -> list[int]:
        return self._rarest_first()

    def aim(self, state: SearchState, label: int) -> tuple[Objective, Growth]:
        # Constraints speak of the positive class, so a rule for the other has the sign -1.
        sign = 1 if self.positive in (None, label) else -1
        gains = self.rows.of_class(label) - state.row_values(self.rows)
        objective = Objective(sign * gains, np.abs(gains), self.training.weights)
        return objective, attrs.evolve(SETTINGS.new_label_rules, signs=(sign,))

    def chance_gain(self, state: SearchState) -> float:
        return self.penalty(state, 0)

    def rule_cost(self, body: Body) -> float:
        return SETTINGS.label_rule_overhead + self.training.grower.complexity(body)


class LikelyRisks(Criterion):
    """A list's value is the log-likelihood of its risks. A falling one also earns by how well it ranks soft targets."""

    measure = LIKELIHOOD
    n_soft_classes = SETTINGS.classes_per_row_for_risks

    def _rating(self, class_totals: Floats) -> Rating:
        rating = super()._rating(class_totals)
        # On labels, a rule that chance made would earn much by ranking.
        ranks = self.falls and self.measure == LIKELIHOOD and self.training.has_soft_targets
        if ranks and class_totals.min() >= 1:
            return rating._replace(
                pair_value=SETTINGS.ranking_weight * class_totals.sum() / class_totals.prod()
            )
        return rating

    @classmethod
    def with_teacher(cls, problem: Problem) -> Problem:
        return attrs.evolve(
            problem, teacher_sample_size=SETTINGS.teacher_sample_size, marginal_gain=SETTINGS.marginal_gain
        )

    def penalty(self, state: SearchState, total_gain: float) -> float:
        size = max(1, len(self.training.problem.sample) / SETTINGS.short_list_rows)
        length = state.cost / (SETTINGS.short_list_cost * size)
        factor = SETTINGS.gain_share_factor * (1 + length**2)
        penalty = self.training.penalty(self.noise(state, self.real_rows), factor * total_gain)
        return penalty * math.sqrt(max(self.n_classes - 1, 1))

    def target_classes(self) -> list[int]:
        return self._rarest_first() if self.positive is None else [self.positive]

    def aim(self, state: SearchState, label: int) -> tuple[Objective, Growth]:
        residuals = self._residuals(state, label)
        objective = Objective(
            residuals, self.rows.totals, self.training.weights, min_support=self.min_support
        )
        may_lower = self.positive is not None and not self.falls
        return objective, attrs.evolve(SETTINGS.new_rules, signs=(1, -1) if may_lower else (1,))

    def _residuals(self, state: SearchState, label: int) -> Floats:
        """Give each row's weight in a class, less what the list expects."""
        return self.rows.of_class(label) - self.rows.totals * state.shares[:, label].take(state.positions)

    def allows(self, state: SearchState) -> bool:
        """Tell whether a list keeps to the user's constraints, and joins gaps only to a range that is like them."""
        return super().allows(state) and not joins_unlike_rows(state, self.real_rows)


class CloseMeans(LikelyRisks):
    """A list's value is minus half its squared error, on the scale of `RowTargets`."""

    measure = SQUARED_ERROR

    def noise(self, state: SearchState, rows: RowTargets) -> float:
        """Give the variance of the targets around the list's means, or around the teacher's."""
        if self.training.has_soft_targets:
            return self.training.noise / rows.span**2
        return self._mean_square(self._residuals(state, 1), rows.totals)

    def is_supported(self, state: SearchState, position: int) -> bool:
        """Also ask that a rule beat chance at the variance of its own rows, which one for a few outliers does not."""
        if not super().is_supported(state, position):
            return False
        if self.training.has_soft_targets:
            return True
        rows = state.positions == position
        variance = self._mean_square(self._residuals(state, 1)[rows], self.rows.totals[rows])
        gain = state.value - state.without_rule(position).value
        return gain > self.training.log_n_conditions * variance * state.rules[position].cost
