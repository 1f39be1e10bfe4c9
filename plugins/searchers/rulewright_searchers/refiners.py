"""Refinement operators that test one attribute."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import (
    Condition,
    Equals,
    InSet,
    Missing,
    Operator,
    OrderedThreshold,
    Threshold,
    ThresholdOrMissing,
)
from rulewright.data import Attribute, Table
from rulewright.search import Column, ColumnRefiner, Examples


@attrs.frozen
class NominalEquality(ColumnRefiner):
    """`colour = red`, for each value of each nominal attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _columns(examples.table, "equal", _equals, lambda a: a.is_nominal)


@attrs.frozen
class NominalInequality(ColumnRefiner):
    """`colour != red`, for each value of each nominal attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        # Encoded apart from the equalities, so that they come after them: a seed's ties depend on that order.
        for column in _columns(examples.table, "unequal", _equals, lambda a: a.is_nominal):
            yield attrs.evolve(column, attribute=None)


@attrs.frozen
class NumericThreshold(ColumnRefiner):
    """`age <= 30` and `age > 30`, for each value of each numeric attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _columns(examples.table, "threshold", partial(_bound, Threshold), lambda a: not a.is_nominal)


@attrs.frozen
class ValueSet(ColumnRefiner):
    """`region in {east, north}` and `region not in {west}`: the best split of a nominal attribute's values.

    A set names at most 20 values, each with at least 5 of the rule's rows. It is offered only if it tells more
    than the best of so many possible sets would by chance.
    """

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _columns(examples.table, "subset", _in_set, lambda a: len(a.values or ()) > 2)


@attrs.frozen
class IsMissing(ColumnRefiner):
    """`income is missing` and `income is not missing`, for each attribute with gaps."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _columns(examples.table, "missing", _missing, partial(_has_gaps, examples.table))


@attrs.frozen
class NumericThresholdOrMissing(ColumnRefiner):
    """`(income <= 30 or missing)` and `(income > 30 or missing)`, for each numeric attribute with gaps."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _columns(
            examples.table,
            "threshold_or_missing",
            partial(_bound, ThresholdOrMissing),
            lambda a: not a.is_nominal and _has_gaps(examples.table, a),
        )


@attrs.frozen
class Ordered(ColumnRefiner):
    """`size <= medium` and `size >= large`, for each attribute whose categories have an order."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _columns(examples.table, "threshold", _in_order, lambda a: a.is_nominal and a.ordered)


@attrs.frozen
class Flag(ColumnRefiner):
    """`owner = 1` and `owner = 0` in the place of thresholds, for each numeric attribute with just those values."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        for column in _columns(examples.table, "threshold", _flag, partial(_is_flag, examples.table)):
            yield attrs.evolve(column, rewords=True)


def _columns(
    table: Table, test: Any, build: Callable[..., Condition], suits: Callable[[Attribute], bool]
) -> Iterator[Column]:
    for attribute in filter(suits, table.attributes):
        cells = partial(table.column, attribute.name)
        yield Column(test, cells, partial(build, attribute), attribute.is_date, attribute=attribute.name)


def _has_gaps(table: Table, attribute: Attribute) -> bool:
    return bool(np.isnan(table.column(attribute.name)).any())


def _is_flag(table: Table, attribute: Attribute) -> bool:
    cells = table.column(attribute.name)
    if attribute.is_nominal or attribute.is_date or np.any(cells[:64] > 1):
        return False
    zeros, ones = np.count_nonzero(cells == 0), np.count_nonzero(cells == 1)
    return bool(zeros and ones and zeros + ones + np.count_nonzero(np.isnan(cells)) == len(cells))


def _equals(attribute: Attribute, operator: str, code: float) -> Condition:
    return Equals(attribute.name, (attribute.values or ())[int(code)], negated=operator == "!=")


def _in_set(attribute: Attribute, operator: str, codes: tuple[float, ...]) -> Condition:
    values = [(attribute.values or ())[int(code)] for code in codes]
    return InSet.simplest(attribute.name, values, negated=operator == "not in")


def _bound(kind: Callable[..., Condition], attribute: Attribute, operator: str, value: float) -> Condition:
    return kind(attribute.name, operator.removesuffix(" or missing"), value, is_date=attribute.is_date)


def _missing(attribute: Attribute, operator: str, _: None) -> Condition:
    return Missing(attribute.name, negated=operator == "present")


def _in_order(attribute: Attribute, operator: Operator, code: float) -> Condition:
    order = attribute.values or ()
    if operator == "<=":
        return OrderedThreshold(attribute.name, "<=", order[int(code)], order)
    return OrderedThreshold(attribute.name, ">=", order[min(int(code) + 1, len(order) - 1)], order)


def _flag(attribute: Attribute, operator: str, value: float) -> Condition:
    if value >= 1 and operator == "<=":
        return Missing(attribute.name, negated=True)
    return Equals(attribute.name, int(operator == ">"))
