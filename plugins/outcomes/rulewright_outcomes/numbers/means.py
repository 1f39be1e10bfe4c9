"""Each rule's mean on some rows."""

from typing import NamedTuple, Self

import numpy as np

from rulewright.data import Floats, Mask, Table
from rulewright.models import Predictor


class RuleMeans(NamedTuple):
    """What a numeric target does under each rule.

    Attributes
    ----------
    labelled : ndarray of bool
        For each row, whether it has a target.
    rows : ndarray
        For each rule, as are all that follow, the weight of its labelled rows.
    means : ndarray
        The target's total over that of the exposure.
    variances : ndarray
        The variance of one row's part in that mean.
    totals : ndarray
        The target's total.
    exposure : ndarray or None
        The total exposure, if the rows have any.
    """

    labelled: Mask
    rows: Floats
    means: Floats
    variances: Floats
    totals: Floats
    exposure: Floats | None = None

    @classmethod
    def of_no_rows(cls, n_rules: int) -> Self:
        """Give what so many rules have where no row is labelled."""
        unknown = np.full(n_rules, np.nan)
        return cls(np.zeros(0, dtype=bool), np.zeros(n_rules), unknown, unknown, unknown)


def rule_means(
    predictor: Predictor, table: Table, values: Floats, exposure: Floats | None, weights: Floats
) -> RuleMeans:
    """Count each rule's mean of `values`, in which NaN is unlabelled, for one unit of any `exposure`."""
    from rulewright_engine.calibration import RuleSums

    labelled = ~np.isnan(values)
    values = np.nan_to_num(values)
    weights = weights * labelled
    sizes = np.ones(len(table)) if exposure is None else exposure
    # The overall mean is taken out before any squaring, so that an offset changes nothing.
    centre = (weights @ values) / ((weights @ sizes) or 1)
    terms = RuleSums.terms(values - centre * sizes, sizes, weights, weights)
    rows, totals, *fields = predictor.coverage.sums(table, weights, weights * values, *terms)
    sums = RuleSums(*fields)
    with np.errstate(all="ignore"):
        means = centre + sums.wy / sums.we
        variances = sums.squared_residuals * rows / sums.we**2
    return RuleMeans(labelled, rows, means, variances, totals, None if exposure is None else sums.we)
