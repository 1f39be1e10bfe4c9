"""Refinement operators that test one attribute."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import attrs

from rulewright.conditions import Equals, Threshold
from rulewright.data import Attribute, Table
from rulewright.search import Column, ColumnRefiner, Examples


@attrs.frozen
class NominalEquality(ColumnRefiner):
    """`colour = red`, for each value of each nominal attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _nominal_columns(examples.table, "equal")


@attrs.frozen
class NominalInequality(ColumnRefiner):
    """`colour != red`, for each value of each nominal attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        return _nominal_columns(examples.table, "unequal")


@attrs.frozen
class NumericThreshold(ColumnRefiner):
    """`age <= 30` and `age > 30`, for each value of each numeric attribute."""

    def columns(self, examples: Examples) -> Iterator[Column]:
        for attribute in examples.table.attributes:
            if not attribute.is_nominal:
                cells = partial(examples.table.column, attribute.name)
                condition = partial(Threshold, attribute.name, is_date=attribute.is_date)
                yield Column("threshold", cells, condition, attribute.is_date)


def _nominal_columns(table: Table, test: Literal["equal", "unequal"]) -> Iterator[Column]:
    for attribute in table.attributes:
        if attribute.is_nominal:
            yield Column(test, partial(table.column, attribute.name), partial(_equals, attribute))


def _equals(attribute: Attribute, operator: str, code: float) -> Equals:
    return Equals(attribute.name, (attribute.values or ())[int(code)], negated=operator == "!=")
