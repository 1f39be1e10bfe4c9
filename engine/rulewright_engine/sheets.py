"""Makes the cells of a workbook so that a user's text stays text."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from rulewright.errors import RulewrightError

_MAX_CHARACTERS = 32_767
#: A workbook keeps 15 digits of a number.
_FIRST_INEXACT_INTEGER = 10**15


def literal_row(sheet: Any, values: Iterable[Any], font: Any = None) -> list[Any]:
    """Make a row of cells for a write-only sheet of openpyxl. Text that begins with = is not a formula."""
    cells = []
    for value in map(_cell_value, values):
        is_text = isinstance(value, str)
        if is_text and (len(value) > _MAX_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(value)):
            raise RulewrightError(f"A workbook cannot hold the text {value[:40]!r}. Write Parquet or CSV.")
        cell = WriteOnlyCell(sheet, value)
        if is_text:
            cell.data_type = "s"
        if font:
            cell.font = font
        cells.append(cell)
    return cells


def _cell_value(value: Any) -> Any:
    """Turn into text what a workbook cannot hold: bytes, containers, times with a zone, infinity and long numbers."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, tuple | list | dict) or getattr(value, "tzinfo", None):
        return str(value)
    if pd.isna(value):
        return None
    if isinstance(value, Decimal) and Decimal(f"{value:.15g}") != value:
        return f"{value:f}"
    too_long = isinstance(value, int) and abs(value) >= _FIRST_INEXACT_INTEGER
    return str(value) if too_long or value in (math.inf, -math.inf) else value
