"""Tells whether a column names the rows, as a customer number does, or describes them.

Nothing here depends on the order of the rows.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.data.tables import Attribute, Floats

#: Matches a name with the word "id", as in "order_id" and "CustomerID", and the usual names of a serial number.
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key)([\W_]|$)|^(index|row.?(names?)?|n[or]\.?|unnamed: 0)$"
    r"|(row|serial|record|case|cust(omer)?|client|user|patient|account|order|invoice)[\W_]*(id|n[or]|num|number)\.?$)"
    r"|[a-z]I[dD]$"
)
#: Fewer rows than this may all differ by chance.
_MIN_ROWS = 30
#: An identifier has at least this many distinct values for each row, which allows for some copies.
_DISTINCT_SHARE = 0.9
#: A value or a gap in more than this share of the rows, and in more than two, may say something about them.
_COMMON_SHARE = 0.01
#: The level of the test of that.
_CHANCE = 0.001
#: Numbers count the rows if most follow in equal steps. Rows that were held out may take every second one.
_MAX_STEP = 2
#: Numbers from this size on that all have the same length look like serial numbers.
_SMALLEST_SERIAL = 1e7


def is_identifier(attribute: Attribute, cells: Floats, labels: NDArray[Any]) -> bool:
    """Tell whether a column is surely an identifier, which no rule may test.

    Text is one if nearly all rows differ, unless a common value or the gaps tell of the `labels`, which are numbers
    or the indices of classes. Numbers must both count the rows and be named so: a day counts rows too, and a
    measure can have any name.
    """
    if attribute.is_nominal:
        return may_be_identifier(attribute, cells) and not _common_values_tell(cells, labels)
    if not (IDENTIFIER_NAME.search(attribute.name) and may_be_identifier(attribute, cells)):
        return False
    steps = np.diff(np.unique(cells[np.isfinite(cells)]))
    return bool(np.median(steps) <= _MAX_STEP * steps.min())


def may_be_identifier(attribute: Attribute, cells: Floats) -> bool:
    """Tell whether a column has any one sign of an identifier, which is enough for a warning."""
    if attribute.is_date or attribute.ordered or len(cells) < _MIN_ROWS:
        return False
    needed = _DISTINCT_SHARE * len(cells)
    if attribute.values is not None:
        return len(attribute.values) >= needed and len(np.unique(cells)) >= needed
    if float(cells[0]) % 1 > 0:  # this rules out most columns of fractions without a pass over the cells
        return False
    low = cells.min()
    high = cells.max()
    are_serials = low >= _SMALLEST_SERIAL and len(f"{low:.0f}") == len(f"{high:.0f}")
    could_count_rows = needed <= high - low + 1 <= _MAX_STEP * len(cells)
    if not (are_serials or could_count_rows or IDENTIFIER_NAME.search(attribute.name)):
        return False
    distinct = np.unique(cells[np.isfinite(cells)])
    return len(distinct) >= needed and not np.any(distinct % 1)


def _common_values_tell(cells: Floats, labels: NDArray[Any]) -> bool:
    """Test whether the labels differ between the rows of each common value and the others. Gaps are one value."""
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    is_common = counts[codes] > max(2, _COMMON_SHARE * len(cells))
    if not is_common.any():
        return False
    from scipy.stats import contingency  # slow to load, and seldom needed

    classes = labels > np.median(labels) if labels.dtype.kind == "f" else labels
    table = contingency.crosstab(np.where(is_common, codes, -1), classes).count
    return bool(contingency.chi2_contingency(table).pvalue < _CHANCE)
