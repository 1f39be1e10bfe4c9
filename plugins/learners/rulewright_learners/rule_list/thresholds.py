"""Moves each threshold of a list from its bin's edge to a short decimal at the best place."""

import math

import numpy as np

from rulewright.conditions import without_redundant
from rulewright.conditions.expressions import Cell, Compare
from rulewright.data import Floats
from rulewright.literals import short_between, single_precision
from rulewright.threads import Threads
from rulewright_learners.lists import Body, Draft
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS


def polished(selection: Selection, threads: Threads) -> Draft:
    draft = selection.draft()
    rules = threads.map(
        lambda position: _polished_rule(selection, position, *draft.rules[position]), range(len(draft.rules))
    )
    return Draft(rules, draft.default)


def _polished_rule(selection: Selection, position: int, body: Body, label: int) -> tuple[Body, int]:
    pool, conditions = selection.pool, list(body)
    for index, condition in enumerate(body):
        if (cut := condition.cut()) is None:
            continue
        others = pool.covered(conditions[:index] + conditions[index + 1 :])
        gained, lost, stakes = selection.at_stake(others, label, position, replacing=True)
        values = cut.quantity.evaluate(pool.table)[np.concatenate([gained, lost])]
        gains = np.concatenate([stakes[gained], -stakes[lost]]) * (-1 if cut.operator == ">" else 1)
        known = ~np.isnan(values)
        value = _best_threshold(
            values[known], gains[known], cut, SETTINGS.rounding_tolerance * selection.cost
        )
        conditions[index] = condition.moved_to(value)
    return without_redundant(conditions), label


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
    best = short_between(low, high, is_date) if sums[cut] >= gain(old.value) else old.value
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
