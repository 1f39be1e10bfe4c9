"""Conditions on the difference of two numeric attributes, such as `A2 - A1 <= 10`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice, zip_longest
from typing import Annotated, ClassVar, Self, cast

import attrs
import numpy as np
from annotated_types import Ge, Le

from rulewright.conditions import OPERATORS, Bound, Condition, Operator
from rulewright.conditions.expressions import (
    Arithmetic,
    Cell,
    Compare,
    Constant,
    Expression,
    Magnitude,
    Quantity,
)
from rulewright.data import Attribute, Floats, Table
from rulewright.literals import Token, value_text
from rulewright.search import Column, ColumnRefiner, Examples
from rulewright_searchers.pairs import promising_pairs

# In binary, 16.01 - 6.01 is not 10. A difference this close to a bound, relative to its terms, equals it.
_TOLERANCE = 1e-15
_DIGITS = 13
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_PLACEHOLDERS = {
    "attr",
    "attribute",
    "col",
    "column",
    "dim",
    "feat",
    "feature",
    "field",
    "unnamed",
    "var",
    "variable",
}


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

    def expression(self) -> Expression:
        return Compare(
            _shifted(self.left, self.right, self.operator in ("<", ">=")), self.operator, self.value
        )

    def trend(self, name: str) -> int | None:
        return (1 if self.is_lower else -1) * ((name == self.left) - (name == self.right))

    def quantity_text(self) -> str:
        return f"{value_text(self.left)} - {value_text(self.right)}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        if len(tokens) != 5 or not tokens[1].is_symbol("-") or not tokens[3].is_symbol(*OPERATORS):
            return None
        value = tokens[4].number()
        if value is None:
            return None
        return cls(tokens[0].text, tokens[2].text, cast(Operator, tokens[3].text), value)


@attrs.frozen(kw_only=True)
class Difference(ColumnRefiner):
    """`A2 - A1 <= 10` and `A2 - A1 > 10`, for at most `max_pairs` pairs of numeric attributes.

    If there are more pairs, it offers those whose difference tells significantly more than either attribute.
    """

    condition_types: ClassVar[tuple[type[Condition], ...]] = (DifferenceThreshold,)

    max_pairs: Annotated[int, Ge(1), Le(10_000)] = 30

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _columns(examples.table, promising_pairs(examples, _numeric(examples.table), self.max_pairs))


@attrs.frozen(kw_only=True)
class LikeDifference(Difference):
    """`left_weight - right_weight > 0`: differences only between attributes that measure one thing.

    Their names end in the same word, digits aside, and their spreads are within a factor of three.
    """

    max_pairs: Annotated[int, Ge(1), Le(10_000)] = 10

    def columns(self, examples: Examples) -> Iterator[Column]:
        table, families = examples.table, dict[str, list[int]]()
        for position in _numeric(table):
            words = _WORD.findall(table.attributes[position].name)
            if words and len(last := words[-1].lower()) >= 3 and last not in _PLACEHOLDERS:
                families.setdefault(last, []).append(position)
        offers = [promising_pairs(examples, family, self.max_pairs) for family in families.values()]
        in_turns = (pair for pairs in zip_longest(*offers) for pair in pairs if pair)
        alike = (
            pair for pair in in_turns if _spread_alike(*(table.values[:, position] for position in pair))
        )
        return _columns(table, islice(alike, self.max_pairs))


def _numeric(table: Table) -> list[int]:
    return [i for i, a in enumerate(table.attributes) if not (a.is_nominal or a.is_date)]


def _spread_alike(first: Floats, second: Floats) -> bool:
    known = ~np.isnan(first + second)
    with np.errstate(all="ignore"):
        return bool(known.any() and 1 / 3 <= first[known].std() / second[known].std() <= 3)


def _columns(table: Table, pairs: Iterable[tuple[int, int]]) -> Iterator[Column]:
    for earlier, later in pairs:
        names = table.attributes[later].name, table.attributes[earlier].name
        yield Column("threshold", partial(_differences, table, *names), partial(DifferenceThreshold, *names))


@lru_cache(maxsize=4096)
def _shifted(left: str, right: str, up: bool) -> Quantity:
    """The difference, moved by its margin of rounding."""
    first, second = (Arithmetic(Constant(_TOLERANCE), "*", Magnitude(Cell(name))) for name in (left, right))
    return Arithmetic(
        Arithmetic(Cell(left), "-", Cell(right)), "+" if up else "-", Arithmetic(first, "+", second)
    )


def _differences(table: Table, left_name: str, right_name: str) -> Floats:
    """Differences without binary noise: rounded up to a grid, so that `<=` holds at each row's own value."""
    left, right = (
        np.ascontiguousarray(table.column(left_name)),
        np.ascontiguousarray(table.column(right_name)),
    )
    pair = Table((Attribute(left_name), Attribute(right_name)), np.array([left, right]).T)
    shifted = _shifted(left_name, right_name, up=False).evaluate(pair)
    shifted = np.clip(shifted, -np.finfo(float).max, np.finfo(float).max, out=shifted)
    largest = max(np.fmax.reduce(np.abs(cells), initial=1e-300) for cells in (left, right))
    decimals = _DIGITS - int(np.ceil(np.log10(largest)))
    if not 0 <= decimals <= 22:  # other powers of ten are not exact
        return shifted
    scale = 10.0**decimals
    steps = np.rint(shifted * scale)
    steps += steps / scale < shifted
    return np.asarray(steps / scale + 0.0)
