"""What flagging some rows brings: precision, recall, workload and value."""

from typing import Self

import numpy as np

from rulewright.data import Floats, Mask
from rulewright.hooks.parameters import Share
from rulewright.models.printing import percent
from rulewright.models.rules import INTERVAL_LEVEL
from rulewright.runtime.stored import Stored


class Performance(Stored):
    """The figures of one set of alerts.

    Attributes
    ----------
    precision, recall : float
        The share of the alerts that are right, and the share of the positives that they catch.
    share : float
        The share of all rows that is flagged.
    value : float or None
        The share of the positives' amounts that is caught, if there are amounts.
    value_interval : list of float or None
        Its 90% interval.
    """

    precision: Share
    recall: Share
    share: Share
    value: Share | None = None
    value_interval: list[Share] | None = None

    @classmethod
    def counted(cls, flagged: Floats, whole: Floats, has_amounts: bool) -> Self:
        """Make it from the sums of `alert_terms` over the flagged rows, and over all rows."""
        alerts, caught, _, squared_values = flagged
        share, recall, value = np.minimum(flagged[:3] / np.maximum(whole[:3], 1e-300), 1).tolist()
        performance = cls(precision=min(1.0, float(caught / max(alerts, 1e-300))), recall=recall, share=share)
        if not has_amounts:
            return performance
        return performance.with_value(value, squared_values, whole[3] - squared_values, whole[2])

    def with_value(self, value: float, caught_variance: float, missed_variance: float, total: float) -> Self:
        """Add the share of the value, given the variances of the value caught and missed, and the total value."""
        from scipy.special import betaincinv

        # A few large cases dominate both the value that is caught and the value that is missed.
        variance = ((1 - value) ** 2 * caught_variance + value**2 * max(missed_variance, 0)) / max(
            total, 1e-150
        ) ** 2
        rows = max(value * (1 - value) / max(variance, 1e-18), 1e-9) if 0 < value < 1 else 1e9
        levels = (1 - INTERVAL_LEVEL) / 2, (1 + INTERVAL_LEVEL) / 2
        low, high = betaincinv(value * rows + 0.5, (1 - value) * rows + 0.5, levels).tolist()
        return self.model_copy(update={"value": value, "value_interval": [min(low, value), max(high, value)]})

    def __str__(self) -> str:
        if not self.share:
            return "flags no row"
        value = "" if self.value is None else f", value caught {percent(self.value)}"
        if self.value_interval:
            value += f" ({' to '.join(map(percent, self.value_interval))})"
        figures = f"precision {percent(self.precision)}, recall {percent(self.recall)}"
        return f"{figures}{value}, flags {percent(self.share)} of rows"


class SetPerformance(Stored):
    """The figures of a rule set.

    Attributes
    ----------
    whole : Performance
        Of all rules together.
    alone : list of Performance
        For each rule, of the rows that no other rule flags.
    trade_off : list of Performance
        Of other sets that the search met, the smallest first.
    """

    whole: Performance
    alone: list[Performance]
    trade_off: list[Performance]


def alert_terms(is_positive: Mask | Floats, weights: Floats, amounts: Floats | None) -> Floats:
    """Give `terms[term, row]`: what a flagged row adds to the alerts, the catches, the value and its square."""
    values = is_positive * (0.0 if amounts is None else amounts)
    return np.asarray(weights * np.array([np.ones(len(weights)), is_positive, values, values**2]))
