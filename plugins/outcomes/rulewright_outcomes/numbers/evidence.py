"""Makes evidence of rules' means on new rows, and compares them with what the rules state."""

import numpy as np
import pandas as pd
from scipy import special

from rulewright.data import Floats
from rulewright.models import Evidence, Model
from rulewright.models.rules import INTERVAL_LEVEL
from rulewright.outcomes import RuleComparison
from rulewright_engine.monitoring.significance import stated_errors, tail_risks
from rulewright_outcomes.numbers.means import RuleMeans

# A change in a mean is not worth an alarm below this many standard deviations.
_NEGLIGIBLE_DEVIATIONS = 0.05
# The variance that a mean's interval implies is believed up to so many times that of the new rows.
_MAX_VARIANCE_RATIO = 4


def held_out_evidence(counted: RuleMeans, is_ratio: bool, row_weight: float) -> list[Evidence]:
    """Give each rule its mean with a t-interval. A ratio's is on the log scale, and its totals are kept.

    The intervals are those of the independent rows, each of which has the weight `row_weight`.
    """
    has_interval = counted.rows >= 2
    freedom = np.where(has_interval, np.maximum(counted.rows / row_weight - 1, 1), np.nan)
    means = np.where(has_interval, counted.means, np.nan)
    margins = special.stdtrit(freedom, (1 + INTERVAL_LEVEL) / 2) * np.sqrt(counted.variances / freedom)
    offsets = np.outer([-1, 1], margins)
    ends = means * np.exp(offsets / np.maximum(means, 1e-300)) if is_ratio else means + offsets
    figures = np.column_stack([counted.rows, means, *ends, counted.totals]).tolist()
    exposures = [None] * len(figures) if counted.exposure is None else counted.exposure.tolist()
    return [
        Evidence((rows,), None, mean, (low, high), True, total if is_ratio else None, exposure)
        for (rows, mean, low, high, total), exposure in zip(figures, exposures, strict=True)
    ]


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
