"""Finds values such as -9 or 999999, which stand for something else than a quantity."""

import numpy as np

from rulewright.data import Floats, Integers, Mask
from rulewright_learners.scorecard.settings import SETTINGS

# Each end of a column may have so many groups of codes, as in 999 and 99, and a group so many, as in -9, -8 and -7.
_MAX_GROUPS = 2
_MAX_CODES = 3


def find_codes(values: Floats, min_rows: int) -> list[float]:
    """Give the values at the ends of a sorted column that many rows share, and that lie far from the rest.

    Fewer than `min_rows` stray rows may lie beyond them. The only negative value among the rest is a code at any
    distance.
    """
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    distinct = values[starts]
    counts = np.diff(starts, append=len(values))
    is_shared = counts >= max(min_rows, 2, SETTINGS.code_share_of_rows * len(values))
    codes = []
    rest = np.arange(len(distinct))
    for sign in (1, -1):
        for group in range(_MAX_GROUPS):
            strays, inner = np.split(rest, [np.append(is_shared[rest], True).argmax()])
            is_outermost = not (group or len(strays))
            n_codes = _n_codes(sign * distinct[inner], counts[inner], is_shared[inner], is_outermost)
            if not n_codes or counts[strays].sum() >= min_rows:
                break
            codes += distinct[inner[:n_codes]].tolist()
            rest = inner[n_codes:]
        rest = rest[::-1]
    if len(rest) > 2 * SETTINGS.code_neighbours and is_shared[rest[0]]:
        lowest, second = distinct[rest[:2]].tolist()
        codes += [lowest] if lowest < 0 <= second else []
    return sorted(codes)


def _n_codes(distinct: Floats, counts: Integers, is_shared: Mask, is_outermost: bool) -> int:
    """Count the codes at the start of some rising values."""
    for n_codes in reversed(range(1, min(_MAX_CODES + 1, len(distinct) - 2))):
        if is_shared[:n_codes].all():
            rest = distinct[n_codes:]
            up_to = counts[n_codes:].cumsum()
            first, third = rest[up_to.searchsorted([up_to[-1] / 4, up_to[-1] * 3 / 4])]
            span = max(np.ptp(rest[: SETTINGS.code_neighbours]), np.ptp(distinct[:n_codes]))
            is_doubtful = distinct[n_codes - 1] == 0 or not is_outermost
            share = SETTINGS.doubtful_code_share_of_range if is_doubtful else SETTINGS.code_share_of_range
            far = max(SETTINGS.code_distance * span, share * (third - first))
            if rest[0] - distinct[n_codes - 1] > far:
                return n_codes
    return 0
