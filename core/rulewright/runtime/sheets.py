"""Cells of a workbook in which users' text stays text."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from rulewright.errors import RulewrightError

_MAX_LETTERS = 32_767


def literal_row(sheet: Any, values: Iterable[Any], font: Any = None) -> list[Any]:
    """For a sheet that is only written. Text that begins with = is no formula."""
    cells = []
    for value in map(_plain, values):
        if isinstance(value, str) and (len(value) > _MAX_LETTERS or ILLEGAL_CHARACTERS_RE.search(value)):
            raise RulewrightError(f"A workbook cannot hold the text {value[:40]!r}. Write Parquet or CSV.")
        cells.append(cell := WriteOnlyCell(sheet, value))
        if isinstance(value, str):
            cell.data_type = "s"
        if font:
            cell.font = font
    return cells


def _plain(value: Any) -> Any:
    """A workbook's numbers are finite and have 15 digits, and its times have no zone."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, tuple | list | dict | bytes) or getattr(value, "tzinfo", None):
        return str(value)
    if pd.isna(value):
        return None
    too_long = isinstance(value, int) and abs(value) >= 10**15
    return str(value) if too_long or value in (math.inf, -math.inf) else value
