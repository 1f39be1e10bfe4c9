"""Moves a threshold from its bin's edge to a short decimal at the best place."""

import math
from collections.abc import Collection

import numpy as np

from rulewright.conditions import Condition, without_redundant
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import Cell, Compare
from rulewright.data import Floats, Table
from rulewright.literals import single_precision
from rulewright.models import Rule
from rulewright.models.rules import Body
from rulewright_engine.rounding import short_between


def is_fixed(condition: Condition, columns: Collection[str]) -> bool:
    """Whether it tests one of these columns, whose cut points the user gave."""
    return any(name in columns for name in tested_names(condition))


def polish_thresholds(
    body: Body, table: Table, stakes: Floats, tolerance: float, fixed: Collection[str] = ()
) -> Body:
    """For the highest sum of `stakes` over the rule's rows. Thresholds on the `fixed` columns stay."""
    conditions = list(body)
    for index, condition in enumerate(conditions):
        if not is_fixed(condition, fixed):
            conditions[index] = move_threshold(
                condition, conditions[:index] + conditions[index + 1 :], table, stakes, tolerance
            )
    return without_redundant(conditions)


def move_threshold(
    condition: Condition, others: list[Condition], table: Table, stakes: Floats, tolerance: float
) -> Condition:
    if (cut := condition.cut()) is None:
        return condition
    values = cut.quantity.evaluate(table)
    rows = np.flatnonzero(Rule(tuple(others)).covers(table) & (stakes != 0) & np.isfinite(values))
    return condition.moved_to(
        best_threshold(values[rows], stakes[rows] * (-1 if ">" in cut.operator else 1), cut, tolerance)
    )


def best_threshold(values: Floats, gains: Floats, old: Compare, tolerance: float) -> float:
    """For the highest sum of `gains` over the values up to the threshold."""
    is_date = isinstance(old.quantity, Cell) and old.quantity.is_date
    order = np.argsort(values)
    values, sums = values[order], np.concatenate([[0], np.cumsum(gains[order])])

    def gain(threshold: float) -> float:
        return float(
            sums[np.searchsorted(values, threshold, side="right" if old.operator in ("<=", ">") else "left")]
        )

    cuts = np.flatnonzero(values[1:] > values[:-1]) + 1
    if not len(cuts):
        return old.value
    cut = cuts[sums[cuts].argmax()]
    low, high = float(values[cut - 1]), float(values[cut])
    between = short_between(low, high, is_date)
    between = high if between == low and old.operator in ("<", ">=") else between
    best = between if sums[cut] > gain(old.value) else old.value
    if is_date or not 1e-300 < abs(best) < 1e300:
        return best
    coarsest = -math.floor(math.log10(abs(best)))
    for decimals in range(coarsest, coarsest + 16):
        rounded = round(best, decimals)
        splits_a_value = single_precision(rounded) > rounded and single_precision(rounded) in values
        as_good = values[0] <= rounded < values[-1] and gain(rounded) >= gain(best) - tolerance
        if rounded == best or (as_good and not splits_a_value):
            return rounded
    return best
