"""Probabilities as a printed table has them, so that neither a reader nor an export depends on its own rounding."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.data import Floats, Integers
from rulewright.models.formulas import Formula, call
from rulewright.models.printing import Line

#: A table's values have three significant digits and at most six decimals, and are never quite 0.
MAX_DECIMALS = 6
MAX_ENTRIES = 2000
TITLE = "Table of points (beyond its ends, take the nearest)"
_DIGITS = 3
_ENTRIES_A_LINE = 8


def as_printed(values: Floats) -> Floats:
    """Round values as a table has them."""
    values = np.maximum(values, 10.0**-MAX_DECIMALS)
    scale = 10 ** np.minimum(_DIGITS - 1 - np.floor(np.log10(values)), MAX_DECIMALS)
    return np.asarray(np.rint(values * scale) / scale)


def table_entries(points: Integers, values: Floats, decimals: int) -> dict[int, str]:
    """Write the value for each number of points, without the runs at both ends in which it stays the same."""
    changes = np.flatnonzero(np.diff(values))
    kept = slice(changes[0], changes[-1] + 2) if len(changes) else slice(1)
    texts = (f"{value:.{decimals}f}".rstrip("0").removesuffix(".") for value in values[kept])
    return dict(zip(points[kept].tolist(), texts, strict=True))


def lookup_lines(title: str, table: dict[int, str]) -> list[Line]:
    """Give a table as comment lines."""
    entries = [f"{points:>4}: {text:<8}" for points, text in table.items()]
    lines = [Line(f"# {title} (beyond the ends, the nearest)")]
    for start in range(0, len(entries), _ENTRIES_A_LINE):
        lines.append(Line("#" + "".join(entries[start : start + _ENTRIES_A_LINE]).rstrip()))
    return lines


def step_formula(
    argument: Formula, function: Callable[[Integers], NDArray[Any]], lowest: int, highest: int
) -> Formula:
    """State a monotone function of whole numbers as steps. They are found by halving, as points may reach 10¹²."""
    points = np.array([lowest, highest])
    while True:
        values = function(points)
        changes = np.flatnonzero(values[1:] != values[:-1])
        unresolved = changes[np.diff(points)[changes] > 1]
        if not len(unresolved):
            break
        points = np.union1d(points, (points[unresolved] + points[unresolved + 1]) // 2)
    if not len(changes):
        return call("steps", argument, highest, *values[[-1, -1]].tolist())
    return call("steps", argument, *points[changes].tolist(), *values[[*changes, -1]].tolist())
