"""Drops conditions that only a teacher's made-up rows gave work to, such as a radius beside an area."""

import numpy as np

from rulewright_learners.bits import packed, unpacked
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS


def without_idle_conditions(selection: Selection, n_real: int) -> Selection:
    """Each rule goes on deciding the same real rows, which are the first of the pool's table."""
    pool, n_rows = selection.pool, len(selection.pool.table)
    left = packed(np.arange(n_rows) < n_real)
    for position, body in enumerate(selection.bodies()):
        decided = pool.covered(body) & left
        # That a few rows all pass a condition says little of the next.
        if np.count_nonzero(unpacked(decided, n_rows)) >= SETTINGS.rows_to_show_idleness:
            for condition in reversed(body):
                shorter = tuple(other for other in body if other != condition)
                if shorter and np.array_equal(pool.covered(shorter) & left, decided):
                    body = shorter
            selection = selection.with_body(position, body)
        left = left & ~decided
    return selection
