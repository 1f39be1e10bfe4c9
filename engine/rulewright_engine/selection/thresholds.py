"""Moves a threshold from the edge of its bin to the best place, and there to a short decimal."""

import math
from collections.abc import Collection

import numpy as np

from rulewright.conditions import Condition, without_redundant
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import Cell, Compare
from rulewright.data import Floats, Table
from rulewright.literals import single_precision
from rulewright.models.rules import Body, Rule
from rulewright_engine.rounding import short_between

# A double has no more significant digits than this.
_MAX_DIGITS = 16


def is_fixed(condition: Condition, columns: Collection[str]) -> bool:
    """Tell whether a condition tests one of these columns, whose cut points the user gave."""
    return any(name in columns for name in tested_names(condition))


def polish_thresholds(
    body: Body, table: Table, stakes: Floats, tolerance: float, fixed: Collection[str]
) -> Body:
    """Apply `move_threshold` to each condition of a rule in turn, but not to those on the `fixed` columns."""
    conditions = list(body)
    for index, condition in enumerate(conditions):
        if not is_fixed(condition, fixed):
            others = conditions[:index] + conditions[index + 1 :]
            conditions[index] = move_threshold(condition, others, table, stakes, tolerance)
    return without_redundant(conditions)


def move_threshold(
    condition: Condition, others: list[Condition], table: Table, stakes: Floats, tolerance: float
) -> Condition:
    """Move one condition's threshold to where its rule earns most.

    Parameters
    ----------
    condition : Condition
        The condition. One without a threshold is returned as it is.
    others : list of Condition
        The rule's other conditions.
    table : Table
        The rows.
    stakes : ndarray of shape (n_rows,)
        What the rule earns by matching each row.
    tolerance : float
        How much of its earnings it may give up for a rounder threshold.
    """
    cut = condition.cut()
    if cut is None:
        return condition
    values = cut.quantity.evaluate(table)
    rows = Rule(tuple(others)).covers(table) & (stakes != 0) & np.isfinite(values)
    gains = -stakes if ">" in cut.operator else stakes
    return condition.moved_to(_best_threshold(values[rows], gains[rows], cut, tolerance))


def _best_threshold(values: Floats, gains: Floats, cut: Compare, tolerance: float) -> float:
    """Find the roundest threshold at which the `gains` of the values below it have about their highest sum."""
    order = np.argsort(values)
    values = values[order]
    cumulative_gains = np.append(0, np.cumsum(gains[order]))
    equal_is_below = cut.operator in ("<=", ">")

    def gain_at(threshold: float) -> float:
        return float(cumulative_gains[values.searchsorted(threshold, "right" if equal_is_below else "left")])

    splits = np.flatnonzero(values[1:] > values[:-1]) + 1
    if not len(splits):
        return cut.value
    split = splits[cumulative_gains[splits].argmax()]
    is_date = isinstance(cut.quantity, Cell) and cut.quantity.is_date
    best = cut.value
    if cumulative_gains[split] > gain_at(best):
        below, above = values[split - 1 : split + 1].tolist()
        best = short_between(below, above, is_date)
        if best == below and not equal_is_below:
            best = above
    if is_date or not 1e-300 < abs(best) < 1e300:  # rounding these would underflow or overflow
        return best

    coarsest = -math.floor(math.log10(abs(best)))
    for decimals in range(coarsest, coarsest + _MAX_DIGITS):
        rounded = round(best, decimals)
        # In data of single precision, a value that prints as the threshold would lie above it.
        splits_a_value = single_precision(rounded) > rounded and single_precision(rounded) in values
        is_as_good = values[0] <= rounded < values[-1] and gain_at(rounded) >= gain_at(best) - tolerance
        if rounded == best or (is_as_good and not splits_a_value):
            return rounded
    return best
