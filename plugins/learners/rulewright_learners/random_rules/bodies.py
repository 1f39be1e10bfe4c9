"""Turns the kernels' tests into conditions. There may be a million rules, so this works on whole arrays.

On the way, a condition is one number, its key: `column << 10 | form << 8 | rank`. The rank of a lower bound is
stored as `255 - rank`, so that of two bounds on one side the tighter always sorts first.
"""

from functools import cache

import numpy as np
import pandas as pd

from rulewright.conditions import Condition
from rulewright.data import Integers
from rulewright.models.matching import Bodies
from rulewright_engine.boosting.kernels import COLUMN
from rulewright_engine.counting.encoding import Encoding
from rulewright_engine.counting.forms import ABOVE, AT_MOST, UNEQUAL

# Marks an unused position in a rule, and sorts last.
_UNUSED = 2**63 - 1


def decode_bodies(tests: Integers, encoding: Encoding) -> Bodies:
    """Give the conditions of the rules `tests[rule, position, field]`, without the redundant ones."""
    keys = _sorted_keys(tests, encoding.sizes)
    distinct, indices = np.unique(keys, return_inverse=True)
    conditions = [_condition_of(key, encoding) for key in distinct.tolist() if key != _UNUSED]
    members = np.where(keys == _UNUSED, -1, indices.reshape(keys.shape))
    members[_find_implied(members, conditions)] = -1
    members.view(np.uint64).sort(axis=1)  # without a sign, -1 sorts last
    return Bodies(tuple(conditions), members)


def _sorted_keys(tests: Integers, sizes: Integers) -> Integers:
    """Give `keys[rule, position]`. A range makes two keys, and of the bounds on one side only the tightest stays."""
    max_length = (tests[..., COLUMN] >= 0).sum(axis=1).max()
    column, form, start, stop, barred = np.moveaxis(tests[:, :max_length].astype(np.int64), 2, 0)
    is_used = column >= 0
    has_lower = is_used & (form == AT_MOST) & (start > 0)
    lower_keys = np.where(has_lower, column << 10 | ABOVE << 8 | (255 - (start - 1)), _UNUSED)
    has_other = is_used & ~(has_lower & (stop == sizes[column]))
    rank = np.where(form == UNEQUAL, barred, stop - 1)
    other_keys = np.where(has_other, column << 10 | form << 8 | rank, _UNUSED)
    keys = np.sort(np.hstack([lower_keys, other_keys]), axis=1)
    column_and_form = keys >> 8
    is_repeat = (np.diff(column_and_form) == 0) & (column_and_form[:, 1:] & 3 != UNEQUAL)
    keys[:, 1:][is_repeat] = _UNUSED
    keys.sort(axis=1)
    return keys[:, : (keys != _UNUSED).sum(axis=1).max()]


def _condition_of(key: int, encoding: Encoding) -> Condition:
    form = key >> 8 & 3
    rank = key & 255
    return encoding.condition(key >> 10, form, 255 - rank if form == ABOVE else rank, short=True)


def _find_implied(members: Integers, conditions: list[Condition]) -> tuple[Integers, Integers]:
    """Give the rule and the position of each condition like `colour != red` that stands beside `colour = blue`."""
    # For each condition, a number for the nominal attribute that it tests, or -1. The last entry serves for padding.
    attribute_numbers, _ = pd.factorize(np.array([*map(_nominal_name, conditions), None]))
    tested = attribute_numbers.astype(np.int32)[members][:, :, None]
    share_attribute = (tested == tested.swapaxes(1, 2)) & (tested >= 0)
    rules, positions, rivals = np.nonzero(share_attribute & (members[:, :, None] != members[:, None, :]))

    @cache
    def implies(rival: int, member: int) -> bool:
        """Tell whether the rival makes the member needless, but not the reverse."""
        strong = conditions[rival]
        weak = conditions[member]
        return strong.intersect(weak) == strong and weak.intersect(strong) != weak

    is_implied = np.fromiter(map(implies, members[rules, rivals], members[rules, positions]), bool)
    return rules[is_implied], positions[is_implied]


def _nominal_name(condition: Condition) -> str | None:
    """Name the attribute that a condition tests, if that is one nominal attribute."""
    attribute, *others = condition.attributes()
    return attribute.name if attribute.is_nominal and not others else None
