"""Counts rules' means on new rows, makes evidence of them, and compares them with what the rules state."""

import numpy as np
import pandas as pd
from scipy import special

from rulewright.data import Floats, Table
from rulewright.data.targets import read_numbers
from rulewright.models import Evidence, Model
from rulewright.models.coverage import Coverage
from rulewright.models.rules import INTERVAL_LEVEL
from rulewright.outcomes import Observed, RuleComparison, exposure_of
from rulewright_engine.calibration import RuleSums, list_evidence
from rulewright_engine.monitoring.significance import stated_errors, tail_risks

# A change in a mean is not worth an alarm below this many standard deviations.
_NEGLIGIBLE_DEVIATIONS = 0.05
# The variance that a mean's interval implies is believed up to so many times that of the new rows.
_MAX_VARIANCE_RATIO = 4


class RuleMeans:
    """What a numeric target does under each rule.

    Parameters
    ----------
    coverage : Coverage
        What finds each rule's rows.
    table : Table
        The rows, as the rules see them.
    observed : Observed
        Their targets, and any exposure.
    weights : ndarray of shape (n_rows,)
        The weights to count them by.

    Attributes
    ----------
    labelled : ndarray of bool
        For each row, whether it has a target.
    rows : ndarray
        For each rule, as are all that follow, the weight of its labelled rows.
    totals : ndarray
        The target's total.
    exposure : ndarray or None
        The total exposure, if the rows have any.
    means : ndarray
        The target's total over that of the exposure.
    variances : ndarray
        The variance of one row's part in that mean.
    """

    def __init__(self, coverage: Coverage, table: Table, observed: Observed, weights: Floats) -> None:
        values = read_numbers(observed.y, len(table))
        exposure = exposure_of(observed.inputs)
        self.labelled = ~np.isnan(values)
        values = np.nan_to_num(values)
        weights = weights * self.labelled
        sizes = np.ones(len(table)) if exposure is None else exposure
        # The overall mean is taken out before any squaring, so that an offset changes nothing.
        centre = (weights @ values) / ((weights @ sizes) or 1)
        terms = RuleSums.terms(values - centre * sizes, sizes, weights, weights)
        self.rows, self.totals, *fields = coverage.sums(table, weights, weights * values, *terms)
        sums = RuleSums(*fields)
        self.exposure = None if exposure is None else sums.we
        with np.errstate(all="ignore"):
            self.means = centre + sums.wy / sums.we
            self.variances = sums.squared_residuals * self.rows / sums.we**2


def held_out_evidence(counted: RuleMeans, is_ratio: bool, row_weight: float) -> list[Evidence]:
    """Give each rule its mean with a t-interval. A ratio's is on the log scale, and its totals are kept.

    The intervals are those of the independent rows, each of which has the weight `row_weight`.
    """
    freedom = np.maximum(counted.rows / row_weight - 1, 1)
    means = np.where(counted.rows >= 2, counted.means, np.nan)
    margins = special.stdtrit(freedom, (1 + INTERVAL_LEVEL) / 2) * np.sqrt(counted.variances / freedom)
    offsets = np.outer([-1, 1], margins)
    ends = means * np.exp(offsets / np.maximum(means, 1e-300)) if is_ratio else means + offsets
    events = counted.totals if is_ratio else None
    return list_evidence(counted.rows[:, None], [means, *ends], None, events, counted.exposure, held_out=True)


def compare_without_labels(model: Model, stated: pd.DataFrame) -> RuleComparison:
    """Give the rules' stated figures beside none, for rows whose target is not known."""
    n_rules = len(stated)
    return RuleComparison(
        stated=stated[model.predictor.statistic].to_numpy(np.float64),
        observed=np.full(n_rules, np.nan),
        rows=np.zeros(n_rules),
        decayed=np.full(n_rules, False),
        reasons=np.full(n_rules, ""),
        labelled=0,
    )


def compare_means(
    model: Model, stated: pd.DataFrame, counted: RuleMeans, is_ratio: bool
) -> tuple[RuleComparison, Floats]:
    """Test, by a t-test on both sides, whether each rule's mean has moved.

    The second result is how far each may move by chance. For a ratio, that is on the log scale.
    """
    statistic = model.predictor.statistic
    expected = stated[statistic].to_numpy(np.float64)
    errors = stated_errors(stated)
    with np.errstate(all="ignore"):
        # A batch that lacks the rare large values has both a low mean and a low variance.
        stated_variances = errors**2 * np.minimum(
            stated["support"].to_numpy(np.float64), model.rows or np.inf
        )
        if not is_ratio:
            stated_variances = np.minimum(stated_variances, _MAX_VARIANCE_RATIO * counted.variances)
        variances = np.maximum(counted.variances, stated_variances)
        negligible = _NEGLIGIBLE_DEVIATIONS * np.sqrt(variances) + 1e-9 * np.abs(expected)
        limits = -special.stdtrit(counted.rows - 1, tail_risks(stated, two_sided=True))
        by_chance = limits * np.sqrt(errors**2 + variances / counted.rows)
    figure = statistic.removeprefix("expected_").replace("_", " ")
    comparison = RuleComparison(
        stated=expected,
        observed=counted.means,
        rows=counted.rows,
        decayed=np.abs(counted.means - expected) - negligible > by_chance,
        reasons=np.where(counted.means < expected, f"{figure} fell", f"{figure} rose"),
        labelled=int(counted.labelled.sum()),
    )
    return comparison, by_chance / (expected if is_ratio else 1)
