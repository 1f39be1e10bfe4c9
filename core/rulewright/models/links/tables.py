"""Probabilities as a printed table has them, so that neither a reader nor an export depends on its own rounding."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.data import Floats, Integers
from rulewright.models.formulas import Formula, call
from rulewright.models.printing import Line
from rulewright.models.sums import Terms

#: A table has three digits, and never quite 0.
DIGITS, MAX_DECIMALS = 3, 6
MAX_TABLE = 2000
_COLUMNS = 8


def as_printed(values: Floats) -> Floats:
    values = np.maximum(values, 10.0**-MAX_DECIMALS)
    scale = 10 ** np.minimum(DIGITS - 1 - np.floor(np.log10(values)), MAX_DECIMALS)
    return np.asarray(np.rint(values * scale) / scale)


def where_it_changes(points: Integers, values: Floats) -> dict[int, float]:
    """The table without the runs at its ends in which the value stays the same."""
    changes = np.flatnonzero(np.diff(values))
    kept = slice(changes[0], changes[-1] + 2) if len(changes) else slice(1)
    return dict(zip(points[kept].tolist(), values[kept].tolist(), strict=True))


def decimals(value: float, most: int) -> str:
    return f"{value:.{most}f}".rstrip("0").removesuffix(".")


def look_up_lines(title: str, table: dict[int, str]) -> list[Line]:
    cells = [f"{points:>4}: {text:<8}" for points, text in table.items()]
    rows = ("".join(cells[start : start + _COLUMNS]) for start in range(0, len(cells), _COLUMNS))
    return [Line(f"# {title} (beyond the ends, the nearest)"), *(Line(f"#{row.rstrip()}") for row in rows)]


def reach(terms: Terms) -> tuple[int, int]:
    """The least and the most that any total can be."""
    lowest, highest = terms.start.copy(), terms.start.copy()
    np.add.at(lowest, terms.totals, np.minimum(terms.amounts, 0))
    np.add.at(highest, terms.totals, np.maximum(terms.amounts, 0))
    return int(lowest.min()), int(highest.max())


def steps(of: Formula, monotone: Callable[[Integers], NDArray[Any]], lowest: int, highest: int) -> Formula:
    """The function as a table. Each span whose ends differ is halved, since edited points may reach 10¹²."""
    points = np.array([lowest, highest])
    while True:
        values = monotone(points)
        changes = np.flatnonzero(values[1:] != values[:-1])
        wide = changes[np.diff(points)[changes] > 1]
        if not len(wide):
            tops, found = points[changes].tolist(), values[[*changes, -1]].tolist()
            return call("steps", of, *(tops or [highest]), *(found if tops else found * 2))
        points = np.union1d(points, (points[wide] + points[wide + 1]) // 2)
