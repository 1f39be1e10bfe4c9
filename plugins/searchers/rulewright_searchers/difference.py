"""Conditions on the difference of two numeric attributes, such as `A2 - A1 <= 10`."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice, zip_longest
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
# Differences are rounded to this many digits of their largest term.
_DIGITS = 13
# Higher powers of ten are not exact as floats.
_MAX_DECIMALS = 22
# Two attributes measure one thing only if their standard deviations are within this factor.
_MAX_SPREAD_RATIO = 3
# A word of a name in snake case, camel case or capitals.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
# Shorter words than this, and the placeholders, do not say what an attribute measures.
_MIN_WORD_LENGTH = 3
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
    """The condition `left - right <= value`, or the same with another operator.

    NumPy and SQL do the same operations for it, and so agree on every row.

    Parameters
    ----------
    left, right : str
        The names of two numeric attributes.
    operator : {"<", "<=", ">", ">="}
        The comparison.
    value : float
        The bound on the difference.
    """

    kind: ClassVar[str] = "difference"

    left: str
    right: str
    operator: Operator
    value: float

    def attributes(self) -> tuple[Attribute, ...]:
        """Return the two attributes."""
        return Attribute(self.left), Attribute(self.right)

    def expression(self) -> Expression:
        """State the comparison so that a difference within rounding of the bound counts as equal to it."""
        return Compare(
            _shifted(self.left, self.right, self.operator in ("<", ">=")), self.operator, self.value
        )

    def trend(self, name: str) -> int | None:
        """Return 1 if raising this attribute helps a row to pass, -1 if it hinders, and otherwise 0."""
        return (1 if self.is_lower else -1) * ((name == self.left) - (name == self.right))

    def quantity_text(self) -> str:
        """Write the difference."""
        return f"{value_text(self.left)} - {value_text(self.right)}"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read the condition from its printed tokens, or return None if they say something else."""
        if len(tokens) != 5 or not tokens[1].is_symbol("-") or not tokens[3].is_symbol(*OPERATORS):
            return None
        value = tokens[4].number()
        # A name is printed bare only if it is a plain word, so `abs(a` and `1` are none.
        are_names = all(
            name.role != "value" if name.quoted else value_text(name.text) == name.text
            for name in tokens[0:3:2]
        )
        if value is None or not are_names:
            return None
        return cls(tokens[0].text, tokens[2].text, cast(Operator, tokens[3].text), value)


@attrs.frozen(kw_only=True)
class Difference(ColumnRefiner):
    """Offers `A2 - A1 <= 10` and `A2 - A1 > 10`, for pairs of numeric attributes.

    Parameters
    ----------
    max_pairs : int, default=30
        The most pairs to offer. If there are more, it offers those whose difference tells significantly more
        about the class than either attribute does.
    """

    condition_types: ClassVar[tuple[type[Condition], ...]] = (DifferenceThreshold,)

    max_pairs: Annotated[int, Ge(1), Le(10_000)] = 30

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each chosen pair: the later attribute less the earlier one."""
        table = examples.table
        numeric = [
            position
            for position, attribute in enumerate(table.attributes)
            if not (attribute.is_nominal or attribute.is_date)
        ]
        for earlier, later in self._choose_pairs(examples, numeric):
            names = table.attributes[later].name, table.attributes[earlier].name
            yield Column(
                "threshold", partial(_differences, table, *names), partial(DifferenceThreshold, *names)
            )

    def _choose_pairs(self, examples: Examples, positions: list[int]) -> Iterable[tuple[int, int]]:
        return promising_pairs(examples, positions, self.max_pairs)


@attrs.frozen(kw_only=True)
class LikeDifference(Difference):
    """Offers `left_weight - right_weight > 0`: differences only between attributes that measure one thing.

    Their names end in the same word, digits aside, and their spreads are within a factor of three.

    Parameters
    ----------
    max_pairs : int, default=10
        The most pairs to offer. The families of attributes that end in one word take turns.
    """

    max_pairs: Annotated[int, Ge(1), Le(10_000)] = 10

    def _choose_pairs(self, examples: Examples, positions: list[int]) -> Iterable[tuple[int, int]]:
        families: dict[str, list[int]] = {}
        for position in positions:
            words = _WORD.findall(examples.table.attributes[position].name)
            last_word = words[-1].lower() if words else ""
            if len(last_word) >= _MIN_WORD_LENGTH and last_word not in _PLACEHOLDERS:
                families.setdefault(last_word, []).append(position)
        pairs_by_family = [promising_pairs(examples, family, self.max_pairs) for family in families.values()]
        in_turns = filter(None, chain(*zip_longest(*pairs_by_family)))
        alike = (pair for pair in in_turns if _spread_alike(*examples.table.values[:, pair].T))
        return islice(alike, self.max_pairs)


def _spread_alike(first: Floats, second: Floats) -> bool:
    """Return whether two attributes have about the same spread, on the rows that have both."""
    known = ~np.isnan(first + second)
    if not known.any():
        return False
    with np.errstate(all="ignore"):
        return bool(1 / _MAX_SPREAD_RATIO <= first[known].std() / second[known].std() <= _MAX_SPREAD_RATIO)


@lru_cache(maxsize=4096)
def _shifted(left: str, right: str, up: bool) -> Quantity:
    """State the difference of two attributes, moved up or down by its margin of rounding."""
    first, second = (Arithmetic(Constant(_TOLERANCE), "*", Magnitude(Cell(name))) for name in (left, right))
    difference = Arithmetic(Cell(left), "-", Cell(right))
    return Arithmetic(difference, "+" if up else "-", Arithmetic(first, "+", second))


def _differences(table: Table, left: str, right: str) -> Floats:
    """Compute each row's difference without binary noise. It is rounded up to a grid, so `<=` holds at it."""
    values = np.array([table.column(left), table.column(right)])
    pair = Table((Attribute(left), Attribute(right)), values.T)
    shifted = _shifted(left, right, up=False).evaluate(pair)
    shifted = np.clip(shifted, -sys.float_info.max, sys.float_info.max)
    largest = np.fmax.reduce(np.abs(values), axis=None, initial=1e-300)
    decimals = _DIGITS - int(np.ceil(np.log10(largest)))
    if not 0 <= decimals <= _MAX_DECIMALS:
        return shifted
    steps_per_unit = 10.0**decimals
    steps = np.rint(shifted * steps_per_unit)
    steps += steps / steps_per_unit < shifted
    return np.asarray(steps / steps_per_unit + 0.0)  # adding 0.0 turns -0.0 into 0.0
