"""What a rule earns on each row, and what it costs."""

from typing import Any

import attrs

from rulewright.data import Floats


@attrs.frozen(eq=False)
class Objective:
    """A rule earns the sum of `gains` over its rows; the sum of their `curvatures` is its size.

    For a loss, these are its negative gradient and its second derivative. For counts, a row's gain is 1 if it
    is positive, less a floor on precision, so that a rule earns p - floor (p + n); its curvature is 1.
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

    def cost(self, conditions: Any) -> Any:
        """Of rules with these numbers of conditions."""
        return self.rule_cost + self.condition_cost * conditions
