"""What a rule earns on each row."""

import attrs

from rulewright.data import Floats


@attrs.frozen(eq=False)
class Objective:
    """What candidate rules are grown for, stated row by row as in gradient boosting.

    A rule earns the sum of the `gains` over its rows, and its size is the sum of their `curvatures`. For a loss,
    these are its negative gradient and its second derivative. To count rows instead, let a row's gain be 1 if it
    is positive, less a floor on precision, and let its curvature be 1. A rule then earns p - floor * (p + n).

    Parameters
    ----------
    gains : ndarray of shape (n_rows,)
        What a rule earns by covering each row, already multiplied by the row's weight.
    curvatures : ndarray of shape (n_rows,)
        What each row adds to a rule's size, already multiplied by the row's weight.
    weights : ndarray of shape (n_rows,), optional
        The rows' weights, which only measure support here. By default each row weighs 1.
    min_support : float, default=0
        The least weight that a rule may cover.
    ridge : float, default=1
        This is added to a rule's size, so that a few rows count for less.
    centred : bool, default=True
        Whether a rule is judged against the rows outside it, as in a model that has an intercept.
    """

    gains: Floats
    curvatures: Floats
    weights: Floats | None = None
    min_support: float = attrs.field(default=0.0, kw_only=True)
    ridge: float = attrs.field(default=1.0, kw_only=True)
    centred: bool = attrs.field(default=True, kw_only=True)
