"""A condition such as `(debt > 40 or missing)` joins gaps to a range. A list allows that where they are alike."""

from collections.abc import Iterator

import numpy as np

from rulewright.conditions import Condition, Missing, Threshold, ThresholdOrMissing
from rulewright.models.rules import Body
from rulewright_learners.rule_list.rows import RowTargets
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.state import SearchState


def parts_of(condition: Condition) -> tuple[Condition, ...]:
    """Give the range and the gaps that a condition joins, or nothing for any other condition."""
    if not isinstance(condition, ThresholdOrMissing):
        return ()
    name = condition.attribute
    return Threshold(name, condition.operator, condition.value, condition.is_date), Missing(name)


def with_gaps_apart(body: Body) -> Iterator[Body]:
    """Yield a rule, and for each of its joins the rule with the range alone and that with the gaps alone."""
    yield body
    for index, condition in enumerate(body):
        for part in parts_of(condition):
            yield (*body[:index], part, *body[index + 1 :])


def joins_unlike_rows(state: SearchState, real: RowTargets) -> bool:
    """Tell whether a rule joins gaps to a range although their outcomes differ, both much and beyond chance."""
    table = real.training.examples.table
    for position, body in enumerate(state.bodies):
        for condition in body:
            if not isinstance(condition, ThresholdOrMissing):
                continue
            rows = np.flatnonzero((state.positions == position) & (real.totals > 0))
            is_gap = np.isnan(table.column(condition.attribute)[rows])
            if is_gap.all() or not is_gap.any():
                continue
            weights = real.totals[rows]
            positives = np.sum(real.weights[rows] * (real.labels[rows] == state.rating.positive), axis=1)
            means = np.bincount(is_gap, positives) / np.bincount(is_gap, weights)
            deviation = np.sqrt(np.cov(positives / weights, aweights=weights, bias=True))
            by_chance = SETTINGS.standard_errors * np.sqrt(np.sum(1 / np.bincount(is_gap)))
            if np.ptp(means) > deviation * max(SETTINGS.like_effect_size, by_chance) + 1e-9:
                return True
    return False
