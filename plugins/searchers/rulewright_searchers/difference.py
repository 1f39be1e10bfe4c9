"""Conditions on the difference of two numeric attributes, such as `A2 - A1 <= 10`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, ClassVar, Self, cast

import attrs
import numpy as np
from annotated_types import Ge, Le

from rulewright.conditions import OPERATORS, Bound, Condition, Operator
from rulewright.data import Attribute, Floats, Mask, Table
from rulewright.literals import Token, sql_name, value_text
from rulewright.search import Column, ColumnRefiner, Examples
from rulewright_searchers.pairs import promising_pairs

# In binary, 16.01 - 6.01 is not 10. A difference this close to a bound, relative to its terms, equals it.
_TOLERANCE = 1e-15
_DIGITS = 13


@attrs.frozen
class DifferenceThreshold(Bound):
    """`left - right <= value`. NumPy and SQL do the same operations, and so agree on every row."""

    kind: ClassVar[str] = "difference"

    left: str
    right: str
    operator: Operator
    value: float

    def attributes(self) -> tuple[Attribute, ...]:
        return Attribute(self.left), Attribute(self.right)

    def covers(self, table: Table) -> Mask:
        shifted = _shifted(table.column(self.left), table.column(self.right), self._shifts_up)
        low, high = self.closed_range()
        return shifted >= low if self.is_lower else shifted <= high

    def quantity_text(self) -> str:
        return f"{value_text(self.left)} - {value_text(self.right)}"

    def to_sql(self) -> str:
        left, right = sql_name(self.left), sql_name(self.right)
        margin = f"({_TOLERANCE} * ABS({left}) + {_TOLERANCE} * ABS({right}))"
        sign = "+" if self._shifts_up else "-"
        return f"{left} - {right} {sign} {margin} {self.operator} {self.value_text()}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) != 5 or not tokens[1].is_symbol("-") or not tokens[3].is_symbol(*OPERATORS):
            return None
        value = tokens[4].number()
        if value is None:
            return None
        return cls(tokens[0].text, tokens[2].text, cast(Operator, tokens[3].text), value)

    @property
    def _shifts_up(self) -> bool:
        return self.operator in ("<", ">=")


@attrs.frozen(kw_only=True)
class Difference(ColumnRefiner):
    """`A2 - A1 <= 10` and `A2 - A1 > 10`, for at most `max_pairs` pairs of numeric attributes.

    If there are more pairs, it offers those whose difference tells significantly more than either attribute.
    """

    condition_types: ClassVar[tuple[type[Condition], ...]] = (DifferenceThreshold,)

    max_pairs: Annotated[int, Ge(1), Le(10_000)] = 30

    def columns(self, examples: Examples) -> Iterator[Column]:
        table = examples.table
        numeric = [i for i, a in enumerate(table.attributes) if not (a.is_nominal or a.is_date)]
        for earlier, later in promising_pairs(examples, numeric, self.max_pairs):
            names = table.attributes[later].name, table.attributes[earlier].name
            yield Column(
                "threshold", partial(_differences, table, *names), partial(DifferenceThreshold, *names)
            )


def _shifted(left: Floats, right: Floats, up: bool) -> Floats:
    with np.errstate(over="ignore"):
        margin = _TOLERANCE * np.abs(left) + _TOLERANCE * np.abs(right)
        return left - right + margin if up else left - right - margin


def _differences(table: Table, left_name: str, right_name: str) -> Floats:
    """Differences without binary noise: rounded up to a grid, so that `<=` holds at each row's own value."""
    left, right = (
        np.ascontiguousarray(table.column(left_name)),
        np.ascontiguousarray(table.column(right_name)),
    )
    shifted = _shifted(left, right, up=False)
    shifted = np.clip(shifted, -np.finfo(float).max, np.finfo(float).max, out=shifted)
    largest = max(np.fmax.reduce(np.abs(cells), initial=1e-300) for cells in (left, right))
    decimals = _DIGITS - int(np.ceil(np.log10(largest)))
    if not 0 <= decimals <= 22:  # other powers of ten are not exact
        return shifted
    scale = 10.0**decimals
    steps = np.rint(shifted * scale)
    steps += steps / scale < shifted
    return np.asarray(steps / scale + 0.0)
