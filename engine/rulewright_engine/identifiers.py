"""Guesses whether a column names the rows, as a customer number does, or describes them."""

import re

import numpy as np
import pandas as pd

from rulewright.data.tables import Attribute, Floats

#: Matches the names that identifiers have, such as "id", "order_no" and "CustomerID".
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|no|nr|row|code)\W*$|(num|number|nbr|uuid)\W*$|^id[\W_])|[a-z](I[dD]|No|Nr|Key)$|[A-Z]ID$"
)
#: Of numbers, this many at the top must be whole and all different. That rules out nearly every column at once.
_TOP_ROWS = 10
#: The least share of the rows that have a value of their own, in text and in numbers.
_UNIQUE_TEXT_SHARE = 0.9
_UNIQUE_NUMBER_SHARE = 0.98
#: The weaker a sign is, the more rows it needs: a telling name; values alone; long numbers; a rising order.
_MIN_ROWS_BY_NAME = 4
_MIN_ROWS_BY_VALUES = 10
_MIN_ROWS_OF_SERIALS = 20
_MIN_ROWS_TO_BE_SURE = 30
#: Rows that were held out, or have no label, leave gaps in a count. So it may span this many numbers a row, or
#: the second figure if it rises all the way.
_MAX_COUNT_SPAN = 1.2
_MAX_RISING_COUNT_SPAN = 2.2
#: Numbers from this size on that all have the same length are serial numbers.
_SMALLEST_SERIAL = 1e7


def names_rows(attribute: Attribute, cells: Floats) -> bool:
    """Tell whether a column is surely an identifier: it looks like one, and is text, is named so, or counts up."""
    if len(cells) < _MIN_ROWS_TO_BE_SURE or not is_identifier(attribute, cells):
        return False
    if attribute.is_nominal:
        return not attribute.ordered
    counts_rows = np.ptp(cells) < _MAX_RISING_COUNT_SPAN * len(cells) and _rises(cells)
    return bool(counts_rows or IDENTIFIER_NAME.search(attribute.name))


def is_identifier(attribute: Attribute, cells: Floats) -> bool:
    """Tell whether a column looks like an identifier.

    Nearly every row must have a value of its own. Numbers must also be named so, or run as serial numbers do.
    """
    n_rows = len(cells)
    if attribute.values is not None:
        needed = _UNIQUE_TEXT_SHARE * n_rows
        return (
            n_rows >= _MIN_ROWS_BY_VALUES
            and len(attribute.values) >= needed
            and len(pd.unique(cells)) >= needed
        )
    top = cells[:_TOP_ROWS].tolist()
    if attribute.is_date or n_rows < _MIN_ROWS_BY_NAME or len(set(top)) < len(top):
        return False
    if any(cell % 1 for cell in top):
        return False
    is_likely = IDENTIFIER_NAME.search(attribute.name) or _runs_like_serial_numbers(cells)
    return bool(is_likely) and len(pd.unique(cells)) >= _UNIQUE_NUMBER_SHARE * n_rows


def _runs_like_serial_numbers(cells: Floats) -> bool:
    """Tell whether the numbers fill a range, rise all the way, or are long and of one length."""
    n_rows = len(cells)
    low = cells.min()
    high = cells.max()
    if n_rows >= _MIN_ROWS_BY_VALUES and high - low < n_rows:
        return True
    if n_rows >= _MIN_ROWS_TO_BE_SURE and (high - low < _MAX_COUNT_SPAN * n_rows or _rises(cells)):
        return True
    return (
        n_rows >= _MIN_ROWS_OF_SERIALS and low >= _SMALLEST_SERIAL and len(f"{low:.0f}") == len(f"{high:.0f}")
    )


def _rises(cells: Floats) -> bool:
    return bool(np.all(cells[1:] > cells[:-1]))
