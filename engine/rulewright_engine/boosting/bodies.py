"""Turns the kernels' tests into conditions."""

from collections.abc import Sequence

import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Integers
from rulewright.models.matching import Bodies
from rulewright_engine.boosting.columns import Columns
from rulewright_engine.boosting.kernels import COLUMN
from rulewright_engine.counting.forms import ABOVE, AT_MOST, UNEQUAL

_NONE = np.iinfo(np.int64).max


def bodies_of(tests: Integers, columns: Columns) -> Bodies:
    """Of the rules `tests[rule]`."""
    keys = _sorted_keys(tests, columns)
    distinct, places = np.unique(keys, return_inverse=True)
    conditions = [_condition(columns, key) for key in distinct.tolist() if key != _NONE]
    members = np.where(keys == _NONE, -1, places.reshape(keys.shape))
    return Bodies(tuple(conditions), _without_implied(members, conditions))


def _sorted_keys(tests: Integers, columns: Columns) -> Integers:
    """Each condition as one number of column, form and rank, such that the tighter of two bounds sorts first.

    A range makes two.
    """
    tests = tests[:, : int((tests[..., COLUMN] >= 0).sum(axis=1).max())]
    column, form, start, stop, barred = np.moveaxis(tests.astype(np.int64), 2, 0)
    used = column >= 0
    has_lower = used & (form == AT_MOST) & (start > 0)
    has_other = used & ~(has_lower & (stop == columns.encoding.sizes[column]))
    lower = np.where(has_lower, column << 10 | ABOVE << 8 | (255 - (start - 1)), _NONE)
    other = np.where(has_other, column << 10 | form << 8 | np.where(form == UNEQUAL, barred, stop - 1), _NONE)
    keys = np.sort(np.hstack([lower, other]), axis=1)
    same_side = (keys[:, 1:] >> 8 == keys[:, :-1] >> 8) & (keys[:, 1:] >> 8 & 3 != UNEQUAL)
    keys[:, 1:][same_side] = _NONE
    keys.sort(axis=1)
    return np.ascontiguousarray(keys[:, : int((keys != _NONE).sum(axis=1).max())])


def _condition(columns: Columns, key: int) -> Condition:
    form, rank = key >> 8 & 3, key & 255
    return columns.encoding.condition(key >> 10, form, 255 - rank if form == ABOVE else rank, short=True)


def _without_implied(bodies: Integers, conditions: Sequence[Condition]) -> Integers:
    """Drops `colour != red` beside `colour = blue`. Bounds were merged as keys, which is quicker."""
    numbers: dict[str, int] = {}
    categories = np.zeros(len(conditions) + 1, np.int32)  # the number of the nominal attribute tested, or 0
    for index, condition in enumerate(conditions):
        first, *others = condition.attributes()
        if first.is_nominal and not others:
            categories[index] = numbers.setdefault(first.name, len(numbers) + 1)
    tested = categories[bodies]
    alike = (tested[:, :, None] == tested[:, None, :]) & (tested > 0)[:, :, None]
    rules, own, rival = np.nonzero(alike & (bodies[:, :, None] != bodies[:, None, :]))
    pairs, places = np.unique(
        bodies[rules, own] * len(conditions) + bodies[rules, rival], return_inverse=True
    )
    verdicts = [
        _implies(conditions[pair % len(conditions)], conditions[pair // len(conditions)])
        for pair in pairs.tolist()
    ]
    implied = np.array(verdicts, dtype=bool)[places]
    left = np.where(bodies < 0, _NONE, bodies)
    left[rules[implied], own[implied]] = _NONE
    left.sort(axis=1)
    return np.where(left == _NONE, -1, left)


def _implies(strong: Condition, weak: Condition) -> bool:
    return strong.intersect(weak) == strong and weak.intersect(strong) != weak
