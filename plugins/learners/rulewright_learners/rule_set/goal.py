"""What a set of rules must meet, and the search for the price of an alert at which it does.

A goal binds the whole set, which makes it hard to judge one rule. So it is turned into a price for each alert. A rule
then pays if it catches more value than its alerts cost. A higher price gives fewer and more precise alerts.
"""

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright_learners.rule_set.counting import Counts


@attrs.frozen
class Goal:
    """The limits within which a set catches as much as it can.

    Attributes
    ----------
    min_precision : float
        The floor on precision, or 0 if there is none.
    max_alerts : float
        The budget, as the weight of the real rows that may be flagged, or infinity if there is none.
    max_rules : int
        The most rules to add to the given ones.
    """

    min_precision: float
    max_alerts: float
    max_rules: int

    @property
    def has_budget(self) -> bool:
        """Whether the number of alerts is limited."""
        return self.max_alerts < np.inf

    def shortfall(self, flagged: Counts) -> Floats:
        """Give the catches too few for the floor, or the alerts too many for the budget. It is 0 if the goal is met."""
        missing_catches = self.min_precision * flagged.alerts - flagged.caught
        surplus_alerts = flagged.real_alerts - self.max_alerts
        return np.maximum(np.maximum(missing_catches, surplus_alerts), 0)


@attrs.define
class PriceSearch:
    """Seeks the lowest price at which rules meet their goal, both for a new set and for a revision.

    The caller fits rules at the price of the present `level`, and reports by `move` whether they meet the goal.

    Attributes
    ----------
    level : float
        The price to try next, on a scale of the caller's choice, such as its logarithm.
    step : float
        The size of the last move. It is halved whenever a move has crossed the price that is sought.
    """

    level: float
    step: float = 1.0
    _was_met: bool | None = None

    def move(self, is_met: bool) -> None:
        """Lower the price if the goal is met, and raise it if not."""
        if self._was_met not in (None, is_met):
            self.step /= 2
        self.level += -self.step if is_met else self.step
        self._was_met = is_met
