"""The rows of an experiment, and the difference between its arms within any segments of them."""

from collections.abc import Mapping
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from rulewright.data import Floats, Integers, Mask
from rulewright.data.targets import refuse_rows
from rulewright.errors import DataError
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
)
_LEVEL_OF_END = (1 + INTERVAL_LEVEL) / 2
#: An interval reaches so many standard errors to each side.
ERRORS_TO_END = NormalDist().inv_cdf(_LEVEL_OF_END)
# Each arm's variance is that of its rows and of so many typical ones, so that an arm without events is not certain.
_TYPICAL_ROWS = 2
#: A number of treated rows is not chance if it is so many standard errors from that to expect.
MAX_IMBALANCE = 5.0
# Propensities may have been rounded, so their mean may be off by this much.
_PROPENSITY_TOLERANCE = 0.01


class Contrasts(NamedTuple):
    """The two arms in each segment.

    Attributes
    ----------
    rows, means : ndarray of shape (n_segments, 2)
        The weight and the mean outcome of the control and of the treated rows. A mean of no rows is NaN.
    errors : ndarray of shape (n_segments,)
        The standard error of the difference, widened as Student's t demands. It is NaN unless each arm has two rows,
        or two groups.
    span : float
        The distance from the least outcome to the greatest, which no effect exceeds.
    """

    rows: Floats
    means: Floats
    errors: Floats
    span: float

    @property
    def effects(self) -> Floats:
        """The mean of the treated less that of the controls."""
        return np.where(np.isnan(self.errors), np.nan, self.means[:, 1] - self.means[:, 0])

    @property
    def figures(self) -> Floats:
        """Three rows: the effects, and the lower and the upper ends of their intervals."""
        margins = np.outer([0, -ERRORS_TO_END, ERRORS_TO_END], self.errors)
        return np.clip(self.effects + margins, -self.span, self.span)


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
    n_cases : ndarray or float
        How many separate cases share each row's weight. The rows must then have no groups.
    """

    outcomes: Floats
    is_treated: Mask
    chances: Floats
    weights: Floats
    groups: Integers | None = None
    inflation: float = 1.0
    n_cases: Floats | float = 1.0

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
            refuse_rows(
                is_certain,
                "Each row must have had a chance of either arm, so the propensity must be above 0 and below 1. "
                f"It is {chances[is_certain][0]:g}",
            )
        return cls(np.nan_to_num(outcomes), is_treated, chances, weights, groups, inflation)

    def check(self) -> None:
        """Raise a `DataError` unless the arms can be compared, and are about as large as their chances say."""
        if np.isnan(self.overall.errors[0]):
            units = "rows" if self.groups is None else "groups"
            raise DataError(f"Each arm needs at least two {units} with an outcome and a weight above zero.")
        shares = self.weights / self.weights.sum()
        treated = shares @ self.is_treated
        stated = shares @ self.chances
        deviations = np.bincount(self._units, shares * np.sqrt(self.arm_variances / self.n_cases))
        by_chance = MAX_IMBALANCE * np.sqrt(deviations @ deviations * self.inflation)
        if abs(treated - stated) > by_chance + _PROPENSITY_TOLERANCE:
            raise DataError(
                f"The propensities average {stated:.0%}, but {treated:.0%} of the rows were treated. A propensity is "
                "the chance of the treated arm among the two arms that are compared."
            )

    @cached_property
    def treatment_residuals(self) -> Floats:
        """Whether each row was treated, less its chance of that. Their mean is taken out."""
        residuals = self.is_treated - self.chances
        return np.asarray(residuals - np.average(residuals, weights=self.weights))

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
        if self.groups is None:
            return 1.0
        (with_groups,) = self.overall.errors
        (without_groups,) = attrs.evolve(self, groups=None).overall.errors
        return max(1.0, round(float(with_groups / (without_groups or 1)) ** 2, 2))

    def contrasts(self, segments: Integers, n_segments: int) -> Contrasts:
        """Compare the arms within segments. The segment -1 is the last."""
        segments = segments % n_segments
        cells = 2 * segments + self.is_treated
        with np.errstate(all="ignore"):  # an arm may have no rows in a segment
            totals = _sums_by_arm(self.arm_weights, cells, n_segments)
            means = _sums_by_arm(self.arm_weights * self.outcomes, cells, n_segments) / totals
            residuals = np.nan_to_num(self.outcomes - means.take(cells))
            shares = np.nan_to_num(self.arm_weights / totals.take(cells))
            errors = self._errors(residuals, shares, segments, n_segments)
        errors[~np.isfinite(means).all(axis=1)] = np.nan
        span = 1.0 if self.is_binary else float(np.ptp(self.outcomes[self.weights > 0]))
        return Contrasts(_sums_by_arm(self.weights, cells, n_segments), means, errors, span)

    def _errors(self, residuals: Floats, shares: Floats, segments: Integers, n_segments: int) -> Floats:
        """Give each segment's cluster-robust standard error (CR2), widened as Student's t demands.

        Each row has its residual from the mean of its arm in its segment, and its share of that mean's weight.
        """
        from scipy import special  # predicting does not need it

        by_arm = partial(_sums_by_arm, cells=2 * segments + self.is_treated, n_segments=n_segments)
        keys, clusters = np.unique(self._units * n_segments + segments, return_inverse=True)

        # A cluster with a large share of its arm draws the mean toward itself, which hides that much of its error.
        cluster_arms = 2 * clusters + self.is_treated
        leverages = np.bincount(cluster_arms, shares)[cluster_arms] / self.n_cases
        signs = np.where(self.is_treated, 1, -1)
        influences = np.bincount(
            clusters, signs * shares * residuals / np.sqrt((1 - leverages) * self.n_cases)
        )
        variances = np.bincount(keys % n_segments, influences**2, n_segments)
        squared_shares = by_arm(shares**2 / self.n_cases)
        if self.groups is None and not self.is_binary:
            # A small arm may by chance lack the rare large outcomes. Both arms together know of them.
            pooled = by_arm(self.weights * residuals**2).sum(axis=1) / by_arm(self.weights).sum(axis=1)
            variances = np.maximum(variances, pooled * squared_shares.sum(axis=1))
        variances += _TYPICAL_ROWS * self._typical_variance * np.sum(squared_shares**2, axis=1)

        # The smaller arm is worth so many clusters of equal size.
        n_clusters = np.min(1 / by_arm(shares * leverages), axis=1)
        freedom = np.where(n_clusters > 1 + 1e-9, np.maximum(n_clusters - 1, 1), np.nan)
        widening = special.stdtrit(freedom, _LEVEL_OF_END) / ERRORS_TO_END
        return np.asarray(widening * np.sqrt(variances * self.inflation))

    def residuals(self, baselines: Floats | float = 0) -> Floats:
        """Give each row's outcome less its baseline and the overall effect of its arm, with the mean taken out.

        `baselines` are the outcomes to expect of the rows whatever their arm. Good ones take noise out.
        """
        residuals = self.outcomes - baselines - self.treatment_residuals * self.overall.effects[0]
        return np.asarray(residuals - np.average(residuals, weights=self.weights))

    def scores(self, baselines: Floats | float = 0) -> Floats:
        """Give each row a number whose mean over any segment estimates its effect, less the overall effect."""
        return self.residuals(baselines) * self.treatment_residuals / self.arm_variances

    @property
    def _units(self) -> Integers:
        """A number for each row's group, or else for the row itself."""
        return np.arange(len(self.outcomes)) if self.groups is None else self.groups

    @cached_property
    def is_binary(self) -> bool:
        """Whether all outcomes are 0 or 1."""
        return bool(np.isin(self.outcomes, (0, 1)).all())

    @property
    def _typical_variance(self) -> float:
        return 0.25 if self.is_binary else float(np.cov(self.outcomes, aweights=self.weights, bias=True))


def _sums_by_arm(values: Floats, cells: Integers, n_segments: int) -> Any:
    """Give `sums[segment, arm]` of a number for each row. A row's cell is twice its segment, and 1 more if treated."""
    return np.bincount(cells, values, 2 * n_segments).reshape(-1, 2)
