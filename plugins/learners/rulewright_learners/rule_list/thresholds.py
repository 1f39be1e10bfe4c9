"""Moves each threshold of a list from its bin's edge to a short decimal at the best place."""

import math

import numpy as np

from rulewright.conditions import without_redundant
from rulewright.conditions.expressions import Cell, Compare
from rulewright.data import Floats
from rulewright.literals import short_between, single_precision
from rulewright.models.rules import Body
from rulewright_learners.bits import packed, unpacked
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS

# Past the time limit, only this many rules from the top are polished.
_ALWAYS_POLISHED = 20


def polished(selection: Selection) -> Selection:
    """One rule after another, since each move changes what the next rule has at stake."""
    for position in range(len(selection.now.members)):
        if position >= _ALWAYS_POLISHED and selection.must_stop():
            break
        selection = selection.with_body(position, _polished_rule(selection, position))
    return selection


def _polished_rule(selection: Selection, position: int) -> Body:
    pool, stakes = selection.pool, selection.now.stakes(position)[0]
    table, conditions = pool.table, list(pool.bodies[selection.now.members[position]])
    at_stake, tolerance = packed(stakes != 0), SETTINGS.rounding_tolerance * selection.goal.condition_cost
    for index, condition in enumerate(conditions):
        if (cut := condition.cut()) is not None:
            others = pool.covered(conditions[:index] + conditions[index + 1 :])
            rows = np.flatnonzero(unpacked(others & at_stake, len(table)))
            values = cut.quantity.evaluate(table)[rows]
            gains, known = stakes[rows] * (-1 if cut.operator == ">" else 1), ~np.isnan(values)
            conditions[index] = condition.moved_to(
                _best_threshold(values[known], gains[known], cut, tolerance)
            )
    return without_redundant(conditions)


def _best_threshold(values: Floats, gains: Floats, old: Compare, tolerance: float) -> float:
    """For the highest sum of `gains` over the values up to the threshold."""
    is_date = isinstance(old.quantity, Cell) and old.quantity.is_date
    order = np.argsort(values)
    values, sums = values[order], np.concatenate([[0], np.cumsum(gains[order])])

    def gain(threshold: float) -> float:
        return float(sums[np.searchsorted(values, threshold, side="right")])

    cuts = np.flatnonzero(values[1:] > values[:-1]) + 1
    if not len(cuts):
        return old.value
    cut = cuts[sums[cuts].argmax()]
    low, high = float(values[cut - 1]), float(values[cut])
    best = short_between(low, high, is_date) if sums[cut] > gain(old.value) else old.value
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
