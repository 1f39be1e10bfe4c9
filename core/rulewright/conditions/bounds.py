"""Conditions that test a number or a date against a threshold."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self, cast

import attrs

from rulewright.conditions.base import Comparing, Condition
from rulewright.conditions.expressions import OPERATORS, Cell, Compare, Either, IsMissing, Operator
from rulewright.conditions.missing import Missing
from rulewright.data import Attribute
from rulewright.literals import Token, date_text, number_text, value_text


class Bound(Comparing):
    """The base of conditions that compare a quantity with a threshold.

    It prints the condition and gives its opposite. Two bounds on one quantity merge, or print as `2 < x <= 5`.
    A subclass must have the attrs fields `operator` and `value`, and provide `kind`, `attributes`, `expression`
    and `quantity_text`.

    Attributes
    ----------
    operator : {"<=", ">", "<", ">="}
        The comparison, with the quantity on its left.
    value : float
        The threshold.
    """

    __slots__ = ()

    operator: Operator
    value: float

    @abstractmethod
    def quantity_text(self) -> str:
        """Print the quantity.

        Returns
        -------
        str
            What stands before the operator. Bounds with the same text count as bounds on the same quantity.
        """

    def value_text(self) -> str:
        """Print the threshold.

        Returns
        -------
        str
            What stands after the operator. By default it is the shortest decimal that is exact.
        """
        return number_text(self.value)

    def __str__(self) -> str:
        return f"{self.quantity_text()} {self.operator} {self.value_text()}"

    def intersect(self, other: Condition) -> Condition | None:
        """Give the tighter of two bounds on the same side of one quantity."""
        if not (
            isinstance(other, Bound) and self.is_lower == other.is_lower and self._shares_quantity(other)
        ):
            return None
        if other.value == self.value:
            return other if other.operator in ("<", ">") and other.operator != self.operator else self
        return other if (other.value > self.value) == self.is_lower else self

    def range_text(self, upper: Condition) -> str | None:
        """Print a lower and an upper bound on one quantity as a range."""
        if isinstance(upper, Bound) and self.is_lower and not upper.is_lower and self._shares_quantity(upper):
            return f"{self.value_text()} {self.operator.replace('>', '<')} {upper}"
        return None

    def _shares_quantity(self, other: Bound) -> bool:
        return self.quantity_text() == other.quantity_text()


@attrs.frozen
class _OnColumn(Comparing):
    """The fields and methods that `Threshold` and `ThresholdOrMissing` share."""

    attribute: str
    operator: Operator
    value: float
    is_date: bool = False

    def __attrs_post_init__(self) -> None:
        if self.is_date:
            date_text(self.value)  # refuses what no calendar holds

    def attributes(self) -> tuple[Attribute, ...]:
        """Give the one column."""
        return (Attribute(self.attribute, is_date=self.is_date),)

    def cut(self) -> Compare:
        """Give the comparison of the column with the threshold."""
        return Compare(Cell(self.attribute, self.is_date), self.operator, self.value)

    def moved_to(self, value: float) -> Self:
        """Give a copy with this threshold."""
        return attrs.evolve(self, value=value)

    def trend(self, name: str) -> int | None:
        """Give 1 for a lower bound on this column, and -1 for an upper bound."""
        if name != self.attribute:
            return 0
        return 1 if self.is_lower else -1

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read a name, an operator, and a number or a date."""
        match tokens:
            case [name, operator, threshold] if operator.is_symbol(*OPERATORS):
                date = threshold.date()
                value = threshold.number() if date is None else date
                if value is not None:
                    return cls(name.text, cast(Operator, operator.text), value, is_date=date is not None)
        return None


@attrs.frozen(cache_hash=True)
class Threshold(_OnColumn, Bound):
    """The condition `age <= 30`.

    Parameters
    ----------
    attribute : str
        The name of a column of numbers or dates.
    operator : {"<=", ">", "<", ">="}
        The comparison. Learners use `<=` and `>`, and edited rules may have the others.
    value : float
        The threshold. A date is seconds since 1970.
    is_date : bool, default=False
        Whether the column holds dates.
    """

    kind: ClassVar[str] = "threshold"

    def expression(self) -> Compare:
        """Give the comparison."""
        return self.cut()

    def quantity_text(self) -> str:
        """Print the name of the column."""
        return value_text(self.attribute)

    def value_text(self) -> str:
        """Print the number or the date."""
        return date_text(self.value) if self.is_date else number_text(self.value)


@attrs.frozen(cache_hash=True)
class ThresholdOrMissing(_OnColumn):
    """The condition `(income <= 30 or missing)`, which a missing value passes too.

    Parameters
    ----------
    attribute, operator, value, is_date
        As for `Threshold`.
    """

    kind: ClassVar[str] = "rulewright.threshold_or_missing"

    def expression(self) -> Either:
        """Give the comparison, or else a missing value."""
        return Either(self.cut(), IsMissing(self.attribute))

    def __str__(self) -> str:
        return f"({self._threshold()} or missing)"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read a threshold and the words `or missing`, with or without brackets."""
        if len(tokens) == 7 and tokens[0].is_symbol("(") and tokens[-1].is_symbol(")"):
            tokens = tokens[1:-1]
        if [token.text.lower() for token in tokens[3:]] != ["or", "missing"]:
            return None
        return super().parse(tokens[:3])

    def intersect(self, other: Condition) -> Condition | None:
        """Merge with a test for a missing value, or with a threshold on the same side."""
        threshold = self._threshold()
        if isinstance(other, Missing):
            return threshold if other.negated else other
        if not isinstance(other, ThresholdOrMissing):
            return threshold.intersect(other)
        tighter = threshold.intersect(other._threshold())
        if tighter is None:
            return None
        return self if tighter is threshold else other

    def opposite(self) -> tuple[Condition, ...]:
        """Give the plain threshold on the other side."""
        return self._threshold().opposite()

    def _threshold(self) -> Threshold:
        """Give the same condition without `or missing`."""
        return Threshold(self.attribute, self.operator, self.value, self.is_date)
