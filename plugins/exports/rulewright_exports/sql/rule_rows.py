"""Writes the rules of an ensemble as rows of data, for DuckDB, which takes minutes to plan 14,000 terms of a sum.

The subquery puts all that the rules test into one list. A rule is then a row of numbers: its value, and for each of
its tests a slot of that list and the lowest and the highest number that pass there.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from rulewright.models.formulas import Call, Formula, Number


class RuleRows:
    """Writes a sum of rules, or the list of the matching rules, as a subquery over rows of data.

    Parameters
    ----------
    translate : callable
        Gives the SQL of a formula.
    prefix : str
        The start of the names in the subquery. No column's name may begin with it.
    """

    def __init__(self, translate: Callable[[Formula], str], prefix: str) -> None:
        self._translate = translate
        self._prefix = prefix

    def matching(self, tests: Sequence[Formula]) -> str:
        """Give the indices of the tests that hold, as a text with commas."""
        value = f"{self._prefix}value"
        return self._select(
            f"COALESCE(STRING_AGG({value}, ',' ORDER BY {value}), '')", tests, range(len(tests))
        )

    def total(self, start: int, terms: Sequence[Call]) -> str:
        """Add up the terms, each of which is `cases` of a test, whole points and zero."""
        tests, points, _ = zip(*(term.arguments for term in terms), strict=True)
        return self._select(f"{start} + COALESCE(SUM({self._prefix}value), 0)", tests, points)

    def _select(self, aggregate: str, tests: Sequence[Any], values: Sequence[int]) -> str:
        """Apply an aggregate to the values of the rules whose tests hold."""
        prefix = self._prefix
        bodies = [
            test.arguments if isinstance(test, Call) and test.operator == "and" else (test,) for test in tests
        ]
        positions = range(max(map(len, bodies)))
        slots: dict[str, int] = {}
        ranges = {test: self._range(test, slots) for test in dict.fromkeys(chain(*bodies))}
        rows = []
        for value, body in zip(values, bodies, strict=True):
            # A short body repeats its tests, so that all rows have the same length.
            row = ",".join(ranges[body[position % len(body)]] for position in positions)
            rows.append(f"[{value},{row}]")
        data = ",\n".join(rows)
        fields = [f"{prefix}row[1]::BIGINT AS {prefix}value"]
        for i in positions:
            fields += [
                f"{prefix}row[{3 * i + 2}]::BIGINT AS {prefix}slot{i}",
                f"{prefix}row[{3 * i + 3}] AS {prefix}low{i}",
                f"{prefix}row[{3 * i + 4}] AS {prefix}high{i}",
            ]
        checks = [
            f"{prefix}list[{prefix}slot{i}] BETWEEN {prefix}low{i} AND {prefix}high{i}" for i in positions
        ]
        return (
            f"(SELECT {aggregate}\nFROM (SELECT [{', '.join(slots)}] AS {prefix}list),\n"
            f"(SELECT {', '.join(fields)} FROM (SELECT UNNEST('[\n{data}]'::DOUBLE[][]) AS {prefix}row))\n"
            f"WHERE {' AND '.join(checks)})"
        )

    def _range(self, test: Formula, slots: dict[str, int]) -> str:
        """Give the slot and the two ends of a test, and add what it tests to `slots` if that is new."""
        match test:
            case Call("<" | "<=" | ">" | ">=" as operator, (Number(form="number") as cell, float(threshold))):
                sql = self._translate(cell)
                far_end = math.inf if ">" in operator else -math.inf
                near_end = threshold if "=" in operator else math.nextafter(threshold, far_end)
                low, high = sorted((near_end, far_end))
            case _:
                sql = f"CASE WHEN {self._translate(test)} THEN 1 END"
                low = high = 1
        slot = slots.setdefault(sql, len(slots) + 1)
        return f"{slot},{low},{high}"
