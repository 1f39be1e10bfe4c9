"""What a rule earns on each row, and what it costs."""

from typing import Any, Self

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.search.examples import Examples


@attrs.frozen(eq=False)
class Objective:
    """A rule earns the sum of `gains` over its rows; the sum of their `curvatures` is its size.

    For a loss, these are its negative gradient and its second derivative. For counts, see `of_counts`.
    Both already hold the rows' `weights`, which only measure support (None: all are 1).

    min_support: the least weight that a rule may cover.
    rule_cost, condition_cost: what a rule must earn to be worth having.
    ridge: is added to a rule's size, so that a few rows count for less.
    centred: a rule is judged against the rows outside it, as in a model with an intercept.
    """

    gains: Floats
    curvatures: Floats
    weights: Floats | None = None
    min_support: float = attrs.field(default=0.0, kw_only=True)
    rule_cost: float = attrs.field(default=0.0, kw_only=True)
    condition_cost: float = attrs.field(default=0.0, kw_only=True)
    ridge: float = attrs.field(default=1.0, kw_only=True)
    centred: bool = attrs.field(default=True, kw_only=True)

    @classmethod
    def of_counts(
        cls, examples: Examples, label: int, floor: float = 0.5, worth: Floats | None = None, **settings: Any
    ) -> Self:
        """A rule earns p - floor (p + n), which is above zero if its precision for `label` is above `floor`.

        `worth` multiplies the weight of each class.
        """
        stakes = np.ones(len(examples)) if examples.weights is None else examples.weights
        if worth is not None:
            stakes = stakes * worth[examples.labels]
        gains = stakes * ((examples.labels == label) - floor)
        return cls(gains, stakes, examples.weights, **{"centred": False, **settings})

    def cost(self, conditions: Any) -> Any:
        """Of rules with these numbers of conditions."""
        return self.rule_cost + self.condition_cost * conditions
