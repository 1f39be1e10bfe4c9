"""An ensemble's rules as rows of data, for DuckDB, which takes minutes to plan 14,000 terms of a sum."""

import math

from rulewright.conditions import Condition
from rulewright.conditions.expressions import Cell, Compare
from rulewright.models import Ensemble
from rulewright_exports.sql.conditions import Translator
from rulewright_exports.sql.dialects import Dialect


class RuleRows:
    """A row is a rule's number, class and vote, and for each condition a slot of the list of cells and a range.

    `prefix` begins no column's name.
    """

    def __init__(self, ensemble: Ensemble, dialect: Dialect, translator: Translator, prefix: str) -> None:
        self._ensemble, self._dialect, self._translator, self._prefix = ensemble, dialect, translator, prefix
        self._slots: dict[str, int] = {}

    def totals(self) -> str:
        """A list of each class's total."""
        own = self._prefix
        totals = (
            f"{base} + COALESCE(SUM(CASE WHEN {own}class = {place} THEN {own}vote END), 0)"
            for place, base in enumerate(self._ensemble.base.tolist())
        )
        return self._of_matching_rules(f"[{', '.join(totals)}]")

    def numbers(self) -> str:
        own = self._prefix
        return self._of_matching_rules(f"COALESCE(STRING_AGG({own}number, ',' ORDER BY {own}number), '')")

    def _of_matching_rules(self, aggregate: str) -> str:
        ensemble, own = self._ensemble, self._prefix
        ranges, rows = list(map(self._range, ensemble.bodies.conditions)), []
        for number, body in enumerate(ensemble.bodies.members.tolist()):
            tests = ",".join(ranges[body[0] if index < 0 else index] for index in body)
            rows.append(f"[{number},{ensemble.labels[number]},{ensemble.votes[number]},{tests}]")
        places = range(ensemble.bodies.members.shape[1])
        names = [
            "number",
            "class",
            "vote",
            *(f"{part}{i}" for i in places for part in ("slot", "low", "high")),
        ]
        fields = ", ".join(
            f"{own}row[{place}]{'::BIGINT' * (not name.startswith(('low', 'high')))} AS {own}{name}"
            for place, name in enumerate(names, start=1)
        )
        # NaN is above infinity, and so in no range.
        matches = " AND ".join(
            f"{own}list[{own}slot{i}] BETWEEN {own}low{i} AND {own}high{i}" for i in places
        )
        data = ",\n".join(rows)
        return (
            f"(SELECT {aggregate}\nFROM (SELECT [{', '.join(self._slots)}] AS {own}list),\n"
            f"(SELECT {fields} FROM (SELECT UNNEST('[\n{data}]'::DOUBLE[][]) AS {own}row))\nWHERE {matches})"
        )

    def _range(self, condition: Condition) -> str:
        match condition.expression():
            case Compare(Cell(_, True)):
                pass
            case Compare(quantity, operator, value):
                far = math.inf if ">" in operator else -math.inf
                low, high = sorted((value if "=" in operator else math.nextafter(value, far), far))
                return f"{self._slot(self._dialect.text(self._translator.quantity(quantity)))},{low},{high}"
        return f"{self._slot(f'CASE WHEN {self._translator.text(condition)} THEN 1 END')},1,1"

    def _slot(self, cell: str) -> int:
        return self._slots.setdefault(cell, len(self._slots) + 1)
