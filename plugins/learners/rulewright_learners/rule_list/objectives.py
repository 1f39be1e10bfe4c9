"""What a list earns, and what its rules cost."""

import math

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.search import Examples
from rulewright_learners.rule_list.choice import Goal
from rulewright_learners.rule_list.kernels import Terms
from rulewright_learners.rule_list.recipe import Recipe
from rulewright_learners.rule_list.settings import SETTINGS, Effort


@attrs.frozen
class Accuracy:
    """A right prediction earns its class's weight."""

    recipe: Recipe
    effort: Effort = SETTINGS.label_effort

    @property
    def class_weights(self) -> Floats:
        return self.recipe.class_weights

    def goal(self, rows: Examples, real_totals: Floats, n_tests: int) -> Goal:
        totals = real_totals * self.class_weights
        # Class weights make single rows count for more, and so they must cost more to chase.
        typical_weight = totals @ self.class_weights / totals.sum()
        rows_a_class = totals.sum() / typical_weight / np.count_nonzero(totals)
        growth = max(1, math.sqrt(rows_a_class / SETTINGS.rows_a_class))
        cost = float(self.recipe.rule_cost * SETTINGS.label_cost * typical_weight * growth)
        terms = _terms(self, real_totals, surcharge=SETTINGS.plain_share * cost)
        return _goal(self, rows, terms, cost, SETTINGS.condition_share * cost)


@attrs.frozen
class Probability:
    """A row earns the logarithm of its class's share in its rule. Class weights play no part in that."""

    recipe: Recipe
    effort: Effort = SETTINGS.risk_effort

    @property
    def class_weights(self) -> Floats:
        return np.ones_like(self.recipe.class_weights)

    def goal(self, rows: Examples, real_totals: Floats, n_tests: int) -> Goal:
        # Of two classes, each rule must raise the risk. No list could pay this surcharge.
        terms = _terms(self, real_totals, surcharge=rows.total_weight * (rows.n_classes == 2))
        more_shares = math.sqrt(max(int(np.count_nonzero(real_totals)) - 2, 0))
        factor = float(np.interp(real_totals.sum(), SETTINGS.choice_cost_rows, SETTINGS.choice_cost))
        choice = factor * math.log(n_tests + 2)
        return _goal(self, rows, terms, self.recipe.rule_cost * more_shares, self.recipe.rule_cost * choice)


ListObjective = Accuracy | Probability


def _terms(objective: ListObjective, totals: Floats, surcharge: float) -> Terms:
    prior = SETTINGS.smoothing * (totals / totals.sum() + 1e-9)
    return Terms(
        by_likelihood=isinstance(objective, Probability),
        smoothing=float(prior.sum()),
        prior=prior,
        plain_class=objective.recipe.plain,
        surcharge=float(surcharge),
        support=1 / objective.class_weights,
        min_support=float(objective.recipe.min_support),
    )


def _goal(objective: ListObjective, rows: Examples, terms: Terms, *costs: float) -> Goal:
    weights = objective.class_weights[rows.labels] * (1 if rows.weights is None else rows.weights)
    return Goal(rows.labels.astype(np.uint32), weights, terms, *costs)
