"""Tells whether a column names the rows, as a customer number does, or describes them.

Nothing here depends on the order of the rows.
"""

import re

import numpy as np

from rulewright.data.tables import Attribute, Floats

#: Matches a name with the word "id", as in "order_id" and "CustomerID", and the usual names of a row number.
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])id([\W_]|$)|^(index|row.?(names?|number)?|unnamed: 0)$)|[a-z]I[dD]$"
)
#: Fewer rows than this may all differ by chance.
_MIN_ROWS = 30
#: An identifier has at least this many distinct values for each row, which allows for some copies.
_DISTINCT_SHARE = 0.9
#: A value or a gap in more than this share of the rows, and in more than two, may say something about them.
_COMMON_SHARE = 0.01
#: Numbers from this size on that all have the same length look like serial numbers.
_SMALLEST_SERIAL = 1e7


def names_rows(attribute: Attribute, cells: Floats) -> bool:
    """Tell whether a column is surely an identifier, which no rule may test.

    Text is one if hardly any value recurs. Numbers must both count the rows and be named so: a day counts rows
    too, and a measure can have any name.
    """
    if attribute.is_nominal:
        return _is_distinct_text(attribute, cells)
    return bool(IDENTIFIER_NAME.search(attribute.name)) and _counts_rows(_distinct_whole(attribute, cells))


def may_name_rows(attribute: Attribute, cells: Floats) -> bool:
    """Tell whether a column has any one sign of an identifier, which is enough for a warning."""
    if attribute.is_nominal:
        return _is_distinct_text(attribute, cells)
    numbers = _distinct_whole(attribute, cells)
    if not len(numbers):
        return False
    are_serials = numbers[0] >= _SMALLEST_SERIAL and len(f"{numbers[0]:.0f}") == len(f"{numbers[-1]:.0f}")
    return bool(are_serials or IDENTIFIER_NAME.search(attribute.name) or _counts_rows(numbers))


def _is_distinct_text(attribute: Attribute, cells: Floats) -> bool:
    needed = _DISTINCT_SHARE * len(cells)
    if attribute.ordered or len(cells) < _MIN_ROWS or len(attribute.values or ()) < needed:
        return False
    _, counts = np.unique(cells, return_counts=True)  # the gaps count as one value
    return bool(len(counts) >= needed and counts.max() <= max(2, _COMMON_SHARE * len(cells)))


def _distinct_whole(attribute: Attribute, cells: Floats) -> Floats:
    """Give the sorted values of a column of whole numbers that nearly all differ, and none for any other column."""
    needed = _DISTINCT_SHARE * len(cells)
    # The first cell or the range rules out nearly every column, which spares the sorting.
    if attribute.is_date or len(cells) < _MIN_ROWS or cells[0] % 1 > 0 or np.ptp(cells) + 1 < needed:
        return np.empty(0)
    numbers = np.unique(cells[np.isfinite(cells)])
    return numbers if len(numbers) >= needed and not np.any(numbers % 1) else np.empty(0)


def _counts_rows(numbers: Floats) -> bool:
    """Tell whether sorted numbers mostly follow one another. Rows that were held out may take every second one."""
    return len(numbers) > 0 and bool(np.median(np.diff(numbers)) <= 2)
