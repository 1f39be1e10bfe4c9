"""What a set of rules must meet, and the search for the price of an alert at which it does.

A goal binds the whole set, which makes it hard to judge one rule. So it is turned into a price for each alert. A rule
then pays if it catches more value than its alerts cost. A higher price gives fewer and more precise alerts.
"""

from collections.abc import Callable

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright_learners.rule_set.counting import AlertCounter, Counts, ratio


@attrs.frozen
class Goal:
    """The limits within which a set catches as much as it can.

    Attributes
    ----------
    min_precision : float
        The floor on precision, or 0 if there is none.
    max_alerts : float
        The budget, as the weight of the rows that may be flagged, or infinity if there is none.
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
        """Give the catches too few for the floor, or all alerts if they exceed the budget. It is 0 if the goal is met.

        Missing the goal by a fraction must not look cheap, since a whole rule would then have to go.
        """
        missing_catches = np.ceil(self.min_precision * flagged.alerts - flagged.caught)
        return np.maximum(missing_catches, flagged.alerts * (flagged.alerts > self.max_alerts))

    def is_met(self, counter: AlertCounter, bodies: list[Body]) -> bool:
        """Tell whether these rules together meet the goal."""
        return not self.shortfall(counter.count_flagged(bodies))

    def prune(
        self, counter: AlertCounter, bodies: list[Body], cost_of: Callable[[Body], float], price: float = 0
    ) -> list[Body]:
        """Retire rules one by one, until each that is left earns its alerts and all together meet the goal.

        Parameters
        ----------
        counter : AlertCounter
            What counts the rows.
        bodies : list of tuple of Condition
            The rules, with the pinned ones, which always stay.
        cost_of : callable
            It says how many of a rule's conditions a search chose.
        price : float, default=0
            The price of an alert.

        Returns
        -------
        list of tuple of Condition
            The same rules, with an empty body for each that is retired.
        """
        bodies = bodies.copy()
        costs = np.array(list(map(cost_of, bodies)))
        while optional := [index for index, body in enumerate(bodies) if body and body not in counter.pinned]:
            added = counter.count_alone(bodies)
            reachable = added.plus(counter.count(counter.unflagged(bodies)))
            earns = counter.earns_alerts(added, reachable, costs, price)
            if earns[optional].all() and self.is_met(counter, bodies):
                break
            # First goes the rule that loses most, which may give others rows of their own. Then the least precise.
            merits = np.where(earns, ratio(added.caught, added.alerts), np.minimum(added.profit(price), 0))
            bodies[min(reversed(optional), key=merits.item)] = ()
        return bodies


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
