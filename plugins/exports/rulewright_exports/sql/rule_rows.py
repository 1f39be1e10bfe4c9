"""An ensemble's rules as rows of data, for DuckDB, which takes minutes to plan 14,000 terms of a sum."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from rulewright.models.formulas import Call, Formula, Number


class RuleRows:
    """A row is a rule's number or vote, and for each test a slot of the list of cells and a range.

    `prefix` begins no column's name.
    """

    def __init__(self, sql: Callable[[Formula], str], prefix: str) -> None:
        self._sql, self._prefix = sql, prefix

    def of(self, operator: str, arguments: Sequence[Any]) -> str | None:
        """The matching rules, or the sum of their votes. None for a sum of anything else."""
        value = f"{self._prefix}value"
        if operator == "matching":
            return self._select(
                f"COALESCE(STRING_AGG({value}, ',' ORDER BY {value}), '')", list(enumerate(arguments))
            )
        if not isinstance(arguments[0], int) or len(arguments) < 2:
            return None
        rules = [(own.arguments[1], own.arguments[0]) for own in arguments[1:]]
        return self._select(f"{arguments[0]} + COALESCE(SUM({value}), 0)", rules)

    def _select(self, aggregate: str, rules: list[tuple[int, Any]]) -> str:
        own, slots = self._prefix, dict[str, int]()
        bodies = [test.arguments if getattr(test, "operator", "") == "and" else (test,) for _, test in rules]
        places = range(max(map(len, bodies)))
        ranges = {
            test: self._range(test, slots) for test in dict.fromkeys(t for body in bodies for t in body)
        }
        data = ",\n".join(
            f"[{value},{','.join(ranges[body[place % len(body)]] for place in places)}]"
            for (value, _), body in zip(rules, bodies, strict=True)
        )
        names = ["value", *(f"{part}{i}" for i in places for part in ("slot", "low", "high"))]
        fields = ", ".join(
            f"{own}row[{place}]{'::BIGINT' * (not name.startswith(('low', 'high')))} AS {own}{name}"
            for place, name in enumerate(names, start=1)
        )
        matches = " AND ".join(
            f"{own}list[{own}slot{i}] BETWEEN {own}low{i} AND {own}high{i}" for i in places
        )
        return (
            f"(SELECT {aggregate}\nFROM (SELECT [{', '.join(slots)}] AS {own}list),\n"
            f"(SELECT {fields} FROM (SELECT UNNEST('[\n{data}]'::DOUBLE[][]) AS {own}row))\nWHERE {matches})"
        )

    def _range(self, test: Formula, slots: dict[str, int]) -> str:
        match test:
            case Call("<" | "<=" | ">" | ">=" as operator, (Number(form="number") as cell, float(value))):
                far = math.inf if ">" in operator else -math.inf
                sql, ends = (
                    self._sql(cell),
                    sorted((value if "=" in operator else math.nextafter(value, far), far)),
                )
            case _:
                sql, ends = f"CASE WHEN {self._sql(test)} THEN 1 END", [1, 1]
        return f"{slots.setdefault(sql, len(slots) + 1)},{ends[0]},{ends[1]}"
