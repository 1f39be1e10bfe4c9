"""The rows of an experiment, and the difference between its arms within any segments of them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
from scipy import special

from rulewright.data import Floats, Integers, Mask
from rulewright.errors import DataError, RowError
from rulewright.models.rules import INTERVAL_LEVEL
from rulewright.outcomes import RowInput
from rulewright_engine.rows.arms import ArmInput

TREATMENT = ArmInput(
    name="treatment",
    option="treatment",
    help="The column of each row's arm in an experiment. The rules then tell for whom the treatment works.",
    type="flag",
    required=True,
)
PROPENSITY = RowInput(
    name="propensity",
    option="propensity",
    help="The column of each row's known chance of treatment, if that was not the same for all.",
    numeric_target=False,
)
_LEVEL_OF_END = (1 + INTERVAL_LEVEL) / 2
#: An interval reaches so many standard errors to each side.
ERRORS_TO_END = float(special.ndtri(_LEVEL_OF_END))
# Each arm's variance is that of its rows and of so many typical ones, so that an arm without events is not certain.
_TYPICAL_ROWS = 2


class Contrasts(NamedTuple):
    """The two arms in each segment.

    Attributes
    ----------
    rows, means : ndarray of shape (n_segments, 2)
        The weight and the mean outcome of the control and of the treated rows. A mean of no rows is NaN.
    errors : ndarray of shape (n_segments,)
        The standard error of the difference, widened as Student's t demands. It is NaN unless each arm has two rows,
        or two groups.
    """

    rows: Floats
    means: Floats
    errors: Floats

    @property
    def effects(self) -> Floats:
        """The mean of the treated less that of the controls."""
        return np.where(np.isnan(self.errors), np.nan, self.means[:, 1] - self.means[:, 0])

    @property
    def figures(self) -> Floats:
        """Three rows: the effects, and the lower and the upper ends of their intervals."""
        return self.effects + np.outer([0, -ERRORS_TO_END, ERRORS_TO_END], self.errors)


@attrs.frozen(eq=False, slots=False)
class Experiment:
    """Rows that were assigned to two arms by chance.

    Attributes
    ----------
    outcomes : ndarray of shape (n_rows,)
        What became of each row. For two classes it is 1 or 0.
    is_treated : ndarray of bool
        Its arm.
    chances : ndarray
        Its chance of treatment.
    weights : ndarray
        Its weight, which is 0 if it has no outcome.
    groups : ndarray of int or None
        Rows of one group are not independent.
    inflation : float
        A factor on all variances, for dependence that the rows do not show.
    """

    outcomes: Floats
    is_treated: Mask
    chances: Floats
    weights: Floats
    groups: Integers | None = None
    inflation: float = 1.0

    @classmethod
    def of(
        cls, y: Any, weights: Floats, inputs: Mapping[str, Any], groups: Any = None, inflation: float = 1.0
    ) -> Self:
        """Take the arms from the per-row inputs. Without a propensity, each row's chance is the treated share."""
        outcomes = np.asarray(y, np.float64)
        weights = weights * ~np.isnan(outcomes)
        is_treated = TREATMENT.values_in(inputs)
        if not weights.any():
            raise DataError("No row of the two arms has both an outcome and a weight above zero.")
        chances = inputs.get(PROPENSITY.name, np.average(is_treated, weights=weights))
        chances = np.where(weights > 0, chances, 0.5)
        is_certain = (chances <= 0) | (chances >= 1)
        if PROPENSITY.name in inputs and is_certain.any():
            row = int(is_certain.argmax())
            complaint = (
                "Each row must have had a chance of either arm, so the propensity must be above 0 and below 1. "
                f"It is {chances[row]:g}"
            )
            raise RowError(complaint, row, int(is_certain.sum()))
        return cls(np.nan_to_num(outcomes), is_treated, chances, weights, groups, inflation)

    def check_size(self) -> None:
        """Raise a `DataError` unless the arms can be compared."""
        if np.isnan(self.overall.errors[0]):
            units = "rows" if self.groups is None else "groups"
            raise DataError(f"Each arm needs at least two {units} with an outcome and a weight above zero.")

    def spread(self, n_cases: Integers) -> Self:
        """Turn each row into so many, which share its weight. The rows must have no groups."""
        rows = np.arange(len(n_cases)).repeat(n_cases)
        weights = self.weights[rows] / n_cases[rows]
        return type(self)(
            self.outcomes[rows], self.is_treated[rows], self.chances[rows], weights, None, self.inflation
        )

    @cached_property
    def surprises(self) -> Floats:
        """Whether each row was treated, less its chance of that. Their mean is taken out."""
        surprises = self.is_treated - self.chances
        return np.asarray(surprises - np.average(surprises, weights=self.weights))

    @property
    def arm_variances(self) -> Floats:
        """The variance of each row's being treated."""
        return self.chances * (1 - self.chances)

    @cached_property
    def arm_weights(self) -> Floats:
        """Each row's weight over its chance of the arm that it is in. So weighted, each arm is like all rows."""
        return self.weights / np.where(self.is_treated, self.chances, 1 - self.chances)

    @cached_property
    def overall(self) -> Contrasts:
        """The arms of all rows, as one segment."""
        return self.contrasts(np.zeros(len(self.outcomes), np.int64), 1)

    @property
    def design_effect(self) -> float:
        """By which factor the groups raise the variance of the overall effect."""
        errors = self.overall.errors[0], attrs.evolve(self, groups=None).overall.errors[0]
        return max(1.0, round(float(errors[0] / (errors[1] or 1)) ** 2, 2))

    def contrasts(self, segments: Integers, n_segments: int) -> Contrasts:
        """Compare the arms within segments, by cluster-robust errors. The segment -1 is the last."""
        segments = segments % n_segments
        cells = 2 * segments + self.is_treated

        def by_arm(values: Floats) -> Any:
            return np.bincount(cells, values, 2 * n_segments).reshape(-1, 2)

        # A unit is what is independent: a row, or the rows of a group within a segment.
        groups = np.arange(len(cells)) if self.groups is None else self.groups
        unit_keys, units = np.unique(groups * n_segments + segments, return_inverse=True)
        units_in_arms = np.unique((2 * unit_keys[units] + self.is_treated)[self.weights > 0])
        n_units = np.bincount(units_in_arms % (2 * n_segments), minlength=2 * n_segments).reshape(-1, 2)
        with np.errstate(all="ignore"):
            totals = by_arm(self.arm_weights)
            means = by_arm(self.arm_weights * self.outcomes) / totals
            shares = np.nan_to_num(self.arm_weights / totals.take(cells))
            small_sample = np.sqrt(n_units / (n_units - 1)).take(cells)
            residuals = np.nan_to_num(self.outcomes - means.take(cells)) * np.where(self.is_treated, 1, -1)
            influences = np.bincount(units, shares * residuals * small_sample)
            variances = np.bincount(unit_keys % n_segments, influences**2, n_segments)
            variances += _TYPICAL_ROWS * self._typical_variance * np.sum(by_arm(shares**2) ** 2, axis=1)
            widening = special.stdtrit(n_units.min(axis=1) - 1, _LEVEL_OF_END) / ERRORS_TO_END
        return Contrasts(by_arm(self.weights), means, widening * np.sqrt(variances * self.inflation))

    def scores(self, baselines: Floats | float = 0) -> Floats:
        """Give each row a number whose mean over any segment estimates its effect, less the overall effect.

        `baselines` are the outcomes to expect of the rows whatever their arm. Good ones take noise out of the scores.
        """
        residuals = self.outcomes - baselines - self.surprises * self.overall.effects[0]
        residuals -= np.average(residuals, weights=self.weights)
        return np.asarray(residuals * self.surprises / self.arm_variances)

    @cached_property
    def is_binary(self) -> bool:
        """Whether all outcomes are 0 or 1."""
        return bool(np.isin(self.outcomes, (0, 1)).all())

    @property
    def _typical_variance(self) -> float:
        return 0.25 if self.is_binary else float(np.cov(self.outcomes, aweights=self.weights, bias=True))
