"""Tells a column that names rows from one that describes them."""

import re

import numpy as np
import pandas as pd

from rulewright.data.tables import Attribute, Floats

# Of numbers, this many at the top must be whole and all different. That rules out nearly every column at once.
_FIRST_ROWS = 10
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|no|nr|row|code)\W*$|(num|number|nbr|uuid)\W*$|^id[\W_])|[a-z](I[dD]|No|Nr|Key)$|[A-Z]ID$"
)


def names_rows(attribute: Attribute, cells: Floats) -> bool:
    """Whether it is surely an identifier: it is text, is named so, or counts the rows, of which some may be gone."""
    if len(cells) < 3 * _FIRST_ROWS or not is_identifier(attribute, cells):
        return False
    if attribute.values is not None:
        return not attribute.ordered
    counts_rows = cells[-1] - cells[0] < 2.2 * len(cells) and np.all(cells[1:] > cells[:-1])
    return bool(counts_rows or IDENTIFIER_NAME.search(attribute.name))


def is_identifier(attribute: Attribute, cells: Floats) -> bool:
    """Nearly every row has a value of its own. Numbers must also be named so, or run as serial numbers do."""
    rows = len(cells)
    if attribute.values is not None:
        return (
            rows >= _FIRST_ROWS
            and len(attribute.values) >= 0.9 * rows
            and len(pd.unique(cells)) >= 0.9 * rows
        )
    top = cells[:_FIRST_ROWS].tolist()
    if attribute.is_date or rows <= 3 or len(set(top)) < len(top) or any(cell % 1 for cell in top):
        return False
    low, high = cells.min(), cells.max()
    # Rows that were held out, or have no label, leave gaps in a count.
    counts_up = rows >= _FIRST_ROWS and high - low < (rows if rows < 3 * _FIRST_ROWS else 1.2 * rows)
    ascends = rows >= 3 * _FIRST_ROWS and np.all(cells[1:] > cells[:-1])
    is_serial = rows >= 2 * _FIRST_ROWS and low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    is_likely = IDENTIFIER_NAME.search(attribute.name) or counts_up or ascends or is_serial
    return bool(is_likely) and len(pd.unique(cells)) >= 0.98 * rows
