"""The refiners whose conditions test one attribute."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import (
    Condition,
    Equals,
    InSet,
    Missing,
    OrderedThreshold,
    Threshold,
    ThresholdOrMissing,
)
from rulewright.data import Attribute, Table
from rulewright.search import Column, ColumnRefiner, Examples

# Most columns that are not flags show it in this many first rows.
_ROWS_TO_PEEK = 64


@attrs.frozen
class NominalEquality(ColumnRefiner):
    """Offers `colour = red`, for each value of each nominal attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each nominal attribute."""
        return _columns(examples, "equal", _equals, attrgetter("is_nominal"))


@attrs.frozen
class NominalInequality(ColumnRefiner):
    """Offers `colour != red`, for each value of each nominal attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each nominal attribute."""
        # Encoded apart from the equalities, so that they come after them: a seed's ties depend on that order.
        for column in _columns(examples, "unequal", _equals, attrgetter("is_nominal")):
            yield attrs.evolve(column, attribute=None)


@attrs.frozen
class NumericThreshold(ColumnRefiner):
    """Offers `age <= 30` and `age > 30`, for each value of each numeric attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each attribute of numbers or dates."""
        return _columns(
            examples, "threshold", partial(_bound, Threshold), lambda attribute: not attribute.is_nominal
        )


@attrs.frozen
class ValueSet(ColumnRefiner):
    """Offers `region in {east, north}` and `region not in {west}`: the best split of an attribute's values.

    A set names at most 20 values, each with at least 5 of the rule's rows. It is offered only if it tells more
    than the best of so many possible sets would by chance.
    """

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each nominal attribute that has more than two values."""
        return _columns(examples, "subset", _in_set, lambda attribute: len(attribute.values or ()) > 2)


@attrs.frozen
class IsMissing(ColumnRefiner):
    """Offers `income is missing` and `income is not missing`, for each attribute that has missing values."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each attribute that has missing values."""
        return _columns(examples, "missing", _missing, partial(_has_missing, examples.table))


@attrs.frozen
class NumericThresholdOrMissing(ColumnRefiner):
    """Offers `(income <= 30 or missing)` and `(income > 30 or missing)`, where numbers are missing."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each attribute of numbers or dates that has missing values."""
        return _columns(
            examples,
            "threshold_or_missing",
            partial(_bound, ThresholdOrMissing),
            lambda attribute: not attribute.is_nominal and _has_missing(examples.table, attribute),
        )


@attrs.frozen
class Ordered(ColumnRefiner):
    """Offers `size <= medium` and `size >= large`, for each attribute whose categories have an order."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each ordered attribute."""
        return _columns(
            examples, "threshold", _in_order, lambda attribute: attribute.is_nominal and attribute.ordered
        )


@attrs.frozen
class Flag(ColumnRefiner):
    """Offers `owner = 1` and `owner = 0` in place of thresholds, for each attribute that has just those values."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        """Yield a column for each numeric attribute whose values are 0 and 1."""
        for column in _columns(examples, "threshold", _flag, partial(_is_flag, examples.table)):
            yield attrs.evolve(column, rewords=True)


def _columns(
    examples: Examples, test: Any, build: Callable[..., Condition], suits: Callable[[Attribute], bool]
) -> Iterator[Column]:
    """Yield a column for each attribute that `suits`. `build(attribute, operator, value)` makes a condition."""
    for attribute in filter(suits, examples.table.attributes):
        values = partial(examples.table.column, attribute.name)
        yield Column(test, values, partial(build, attribute), attribute.is_date, attribute=attribute.name)


def _has_missing(table: Table, attribute: Attribute) -> bool:
    return bool(np.isnan(table.column(attribute.name)).any())


def _is_flag(table: Table, attribute: Attribute) -> bool:
    values = table.column(attribute.name)
    if attribute.is_nominal or attribute.is_date or np.any(values[:_ROWS_TO_PEEK] > 1):
        return False
    n_zeros = np.count_nonzero(values == 0)
    n_ones = np.count_nonzero(values == 1)
    return bool(n_zeros and n_ones and n_zeros + n_ones == np.count_nonzero(~np.isnan(values)))


# Each of the functions below builds a condition from an attribute, and the operator and value of a `Column`.


def _equals(attribute: Attribute, operator: str, code: float) -> Condition:
    return Equals(attribute.name, (attribute.values or ())[int(code)], negated=operator == "!=")


def _in_set(attribute: Attribute, operator: str, codes: tuple[float, ...]) -> Condition:
    values = [(attribute.values or ())[int(code)] for code in codes]
    return InSet.simplest(attribute.name, values, negated=operator == "not in")


def _bound(kind: Callable[..., Condition], attribute: Attribute, operator: str, value: float) -> Condition:
    return kind(attribute.name, operator.removesuffix(" or missing"), value, is_date=attribute.is_date)


def _missing(attribute: Attribute, operator: str, _: None) -> Condition:
    return Missing(attribute.name, negated=operator == "present")


def _in_order(attribute: Attribute, operator: str, code: float) -> Condition:
    order = attribute.values or ()
    if operator == "<=":
        return OrderedThreshold(attribute.name, "<=", order[int(code)], order)
    # "Above medium" reads better as "at least large".
    return OrderedThreshold(attribute.name, ">=", order[min(int(code) + 1, len(order) - 1)], order)


def _flag(attribute: Attribute, operator: str, value: float) -> Condition:
    if value >= 1 and operator == "<=":  # both values pass
        return Missing(attribute.name, negated=True)
    return Equals(attribute.name, int(operator == ">"))
