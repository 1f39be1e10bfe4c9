"""What a list's predictions earn, and what its rules cost."""

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.search import Examples
from rulewright_learners.rule_list.settings import SETTINGS


@attrs.frozen(eq=False)
class Accuracy:
    """A right prediction earns its class's weight. Those average one over the training rows."""

    class_weights: Floats
    rule_cost: float

    def earnings(self, predictions: Integers, rows: Examples) -> Floats:
        weights = 1 if rows.weights is None else rows.weights
        return np.asarray((predictions == rows.labels) * self.class_weights[rows.labels] * weights)

    def worth(self, rows: Examples) -> Floats:
        """What predicting each class earns on each row."""
        worth = np.zeros((rows.n_classes, len(rows)))
        worth[rows.labels, rows.rows()] = self.earnings(rows.labels, rows)
        return worth

    def cost(self, rows: Examples) -> float:
        totals = rows.class_totals() * self.class_weights
        # Class weights make single rows count for more, and so they must cost more to chase.
        typical_weight = totals @ self.class_weights / totals.sum()
        rows_a_class = totals.sum() / typical_weight / np.count_nonzero(totals)
        growth = max(1, np.sqrt(rows_a_class / SETTINGS.rows_a_class))
        return float(self.rule_cost * SETTINGS.base_cost * typical_weight * growth)
