"""Rounds a threshold as far as it can without changing which rows it covers."""

import math

from rulewright.literals import single_precision

#: A day, an hour, a minute and a second, in seconds.
_DATE_UNITS = (86400, 3600, 60, 1)
#: The significant digits of a float, and one to round a number up to the next power of ten.
_MAX_DIGITS = 18


def short_between(low: float, high: float, is_date: bool = False) -> float:
    """Choose a threshold that is easy to read, between two neighbouring values of a column.

    Of the numbers with `low <= threshold < high` it has the fewest digits, and of those it is the nearest to the
    middle. For a date, it is a whole day, hour, minute or second.
    """
    middle = low / 2 + high / 2  # their sum might overflow
    if is_date:
        thresholds = (round(middle / unit) * unit for unit in _DATE_UNITS)
        return float(next((threshold for threshold in thresholds if low <= threshold < high), low))
    magnitude = max(abs(low), abs(high))
    if not 1e-300 < magnitude < 1e300:  # rounding fails near the ends of a float's range
        return low
    fewest_decimals = -math.floor(math.log10(magnitude)) - 1
    for decimals in range(fewest_decimals, fewest_decimals + _MAX_DIGITS):
        threshold = round(middle, decimals)
        if low <= threshold < high and single_precision(threshold) < high:
            return threshold + 0.0
        if round(low, decimals) == low:
            break
    return low
