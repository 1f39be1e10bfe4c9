"""What a user demands of a model: a direction for some columns, that gaps never help, or their own cut points.

All are kept by the form of the rules, and so hold at every input. A gap is a missing value. It has no place in a
column's order, so a direction says nothing of it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import attrs
import numpy as np

from rulewright.conditions import (
    AnyOf,
    Condition,
    Equals,
    InSet,
    Missing,
    Threshold,
    ThresholdOrMissing,
    without_redundant,
)
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import OneOf
from rulewright.data import Attribute, Floats, Table
from rulewright.errors import ConfigError, suggest
from rulewright.models.rules import Body
from rulewright.search import Column, ColumnRefiner, Examples, Refiner


@attrs.frozen
class Constraints:
    """The user's demands on the form of rules. The object is false if any rule may move the prediction either way.

    Attributes
    ----------
    trends : mapping of Attribute to int
        The columns with which the prediction may only rise (1), or only fall (-1).
    gaps_are_worst : bool
        Whether a gap must give at least as high a prediction as any value would.
    cut_points : mapping of str to sequence of float
        For some columns, the only thresholds that rules may use, in ascending order.
    """

    trends: Mapping[Attribute, int] = attrs.field(factory=dict)
    gaps_are_worst: bool = False
    cut_points: Mapping[str, Sequence[float]] = attrs.field(factory=dict)

    @classmethod
    def of(
        cls,
        monotonic_cst: Any,
        attributes: Sequence[Attribute],
        n_classes: int = 2,
        gaps_are_worst: bool = False,
        cut_points: Any = None,
    ) -> Self:
        """Check a learner's parameters against the data.

        Parameters
        ----------
        monotonic_cst : mapping, array-like or None
            1, -1 or 0 by column name, or such a number for each column.
        attributes : sequence of Attribute
            The columns of the data.
        n_classes : int, default=2
            The number of classes, or 0 for a numeric target.
        gaps_are_worst : bool, default=False
            Whether the user set `missing="worst"`.
        cut_points : mapping, optional
            Lists of thresholds by column name.

        Returns
        -------
        Constraints
            The demands, by column.

        Raises
        ------
        ConfigError
            If a parameter is malformed, or does not suit its column or the number of classes.
        """
        by_name = {attribute.name: attribute for attribute in attributes}
        trends = _read_trends(monotonic_cst, by_name)
        if trends and n_classes > 2:
            raise _trend_error(f"needs two classes or a numeric target, but there are {n_classes} classes.")
        if gaps_are_worst and n_classes > 2:
            raise ConfigError(f'missing="worst" needs two classes, but there are {n_classes}.', ("missing",))
        return cls(trends, gaps_are_worst, _read_cut_points(cut_points or {}, attributes))

    def __bool__(self) -> bool:
        return bool(self.trends) or self.gaps_are_worst

    def direction(self, conditions: Sequence[Condition]) -> int | None:
        """Tell how a rule with these conditions may move the prediction.

        Returns 1 if it may only raise it, -1 if it may only lower it, 0 if it may do either, and None if neither.
        """
        directions = set()
        if self.gaps_are_worst:
            directions = {1 if _passes_gaps(condition) else -1 for condition in conditions}
        for attribute, trend in self.trends.items():
            for condition in conditions:
                slope = _slope(condition, attribute)
                if slope is None:
                    return None
                directions.add(slope * trend)
        return _common_sign(directions)

    def sentences(self, subject: str) -> list[str]:
        """State the trends for a model's notes. `subject` names the prediction."""
        return [
            f"{subject} never {'falls' if trend > 0 else 'rises'} as {attribute.name} rises."
            for attribute, trend in self.trends.items()
        ]

    def allows(self, sign: int) -> Callable[[Condition], bool]:
        """Give a test for the conditions that suit a rule that raises (1) or lowers (-1) the prediction."""
        return lambda condition: Constraints(self.trends).direction([condition]) in (0, sign)

    def adapt_to_gaps(self, body: Body, sign: int) -> Body:
        """Where gaps are worst, let them pass a rule that raises (1) the prediction, and fail one that lowers it."""
        if not self.gaps_are_worst:
            return body
        return without_redundant(map(or_missing if sign > 0 else _without_gaps, body))

    def holds_in_list(self, bodies: Sequence[Sequence[Condition]], values: Sequence[float]) -> bool:
        """Tell whether a list keeps to the constraints. `values` are its rules' predictions, the default's last."""
        for index, body in enumerate(bodies[: len(values) - 1]):
            direction = self.direction(body)
            if direction is None or any(
                direction * (values[index] - later) < 0 for later in values[index + 1 :]
            ):
                return False
        return True

    def refiners(self, refiners: Sequence[Refiner]) -> list[Refiner]:
        """Adapt refiners, so that they test flags in a way that has a direction, and numbers at the cut points."""
        if not (self.trends or self.cut_points):
            return list(refiners)
        return [
            _ConstrainedRefiner(refiner, self) if isinstance(refiner, ColumnRefiner) else refiner
            for refiner in refiners
        ]


# --- Reading the parameters


def _read_trends(monotonic_cst: Any, attributes: Mapping[str, Attribute]) -> dict[Attribute, int]:
    if monotonic_cst is None:
        return {}
    if not isinstance(monotonic_cst, Mapping):
        if not isinstance(monotonic_cst, list | tuple | np.ndarray) or np.shape(monotonic_cst) != (
            len(attributes),
        ):
            raise _trend_error(
                f"should map column names to 1 or -1, as in {{'debt': 1}}, or list a number for each of the "
                f"{len(attributes)} columns, not {monotonic_cst!r:.60}."
            )
        monotonic_cst = dict(zip(attributes, monotonic_cst, strict=True))
    trends = {}
    for name, trend in monotonic_cst.items():
        if name not in attributes:
            raise _trend_error(
                f"names the column {name!r}, which the data lacks. {suggest(name, attributes)}"
            )
        if isinstance(trend, bool | str) or not np.isscalar(trend) or trend not in (1, -1, 0):
            raise _trend_error(f"should give {name!r} 1 (rising), -1 (falling) or 0 (free), not {trend!r}.")
        if trend:
            attribute = attributes[name]
            if attribute.is_nominal and not (attribute.ordered or _is_boolean(attribute)):
                raise _trend_error(
                    f"names {name!r}, whose categories have no order. Declare the column as ordered."
                )
            trends[attribute] = 1 if trend == 1 else -1
    return trends


def _trend_error(complaint: str) -> ConfigError:
    return ConfigError(f"monotonic_cst {complaint}", ("monotonic_cst",))


def _read_cut_points(cut_points: Any, attributes: Sequence[Attribute]) -> dict[str, list[float]]:
    numeric = [attribute.name for attribute in attributes if not attribute.is_nominal]
    for name, cuts in cut_points.items():
        if name not in numeric:
            raise ConfigError(
                f"cut_points names {name!r}, which is no column of numbers. {suggest(name, numeric)}",
                ("cut_points",),
            )
        if not len(cuts) or not np.isfinite(cuts).all():
            raise ConfigError(f"cut_points should list one number or more for {name!r}.", ("cut_points",))
    return {name: sorted(set(map(float, cuts))) for name, cuts in cut_points.items()}


# --- Directions of conditions


def _slope(condition: Condition, attribute: Attribute) -> int | None:
    """Tell whether a condition turns true (1), turns false (-1), stays (0) or does both (None) as a column rises."""
    if isinstance(condition, AnyOf):
        return _common_sign({_slope(part, attribute) for part in condition.parts})
    test = condition.expression()
    if not (attribute.values and isinstance(test, OneOf) and test.name == attribute.name):
        return condition.trend(attribute.name)
    order = (False, True) if _is_boolean(attribute) else attribute.values
    passes = [int((value in test.values) != test.negated) for value in order]
    return _common_sign(set(np.diff(passes).tolist()))


def _common_sign(signs: set[Any]) -> int | None:
    """Give the sign that all share but for zeros, or None if they disagree or one is None."""
    return None if None in signs or {1, -1} <= signs else sum(signs)


def _is_boolean(attribute: Attribute) -> bool:
    return [type(value) for value in attribute.values or ()] == [bool, bool]


# --- Gaps


def or_missing(condition: Condition) -> Condition:
    """Give the condition that a gap passes too. A test for gaps stays as it is."""
    if _passes_gaps(condition) or isinstance(condition, Missing):
        return condition
    if isinstance(condition, Threshold):
        return ThresholdOrMissing(condition.attribute, condition.operator, condition.value, condition.is_date)
    gap_tests = [(Missing(name),) for name in tested_names(condition)]
    return AnyOf(((condition,), *gap_tests))


def _without_gaps(condition: Condition) -> Condition:
    """Undo `or_missing`."""
    if isinstance(condition, ThresholdOrMissing):
        return Threshold(condition.attribute, condition.operator, condition.value, condition.is_date)
    return condition.alternatives[0][0] if isinstance(condition, AnyOf) else condition


def _passes_gaps(condition: Condition) -> bool:
    attributes = condition.attributes()
    blank_row = Table(attributes, np.full((1, len(attributes)), np.nan))
    return bool(condition.covers(blank_row)[0])


# --- The conditions on offer


@attrs.frozen
class _ConstrainedRefiner(ColumnRefiner):
    """Offers another refiner's columns, with those that have cut points or a trend tested accordingly."""

    refiner: ColumnRefiner
    constraints: Constraints

    def columns(self, examples: Examples) -> Iterator[Column]:
        with_trend = {attribute.name: attribute for attribute in self.constraints.trends}
        for column in self.refiner.columns(examples):
            name = column.attribute or ""
            attribute = with_trend.get(name)
            if cuts := self.constraints.cut_points.get(name):
                if not (column.rewords or column.test == "equal"):
                    yield _cut_into_bands(column, cuts)
            elif attribute and _is_boolean(attribute) and column.test == "equal":
                yield Column("threshold", column.values, partial(_flag_condition, attribute), attribute=name)
            elif not (attribute and column.rewords):  # `flag = 1` would turn false again at 2
                yield column


def _cut_into_bands(column: Column, cuts: Sequence[float]) -> Column:
    """Give a column that holds the index of each value's band, and whose conditions test at the cut points."""

    def bands() -> Floats:
        values = column.values()
        return np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values))

    def condition(operator: str, band: Any) -> Condition:
        return column.condition(operator, None if band is None else cuts[min(int(band), len(cuts) - 1)])

    return attrs.evolve(column, values=bands, condition=condition, is_date=False)


def _flag_condition(attribute: Attribute, operator: str, code: float) -> Condition:
    """Write a threshold on a flag's codes, 0 and 1, as a test of its values."""
    first, second = attribute.values or ()
    if code >= 1:  # both values pass, or neither
        return InSet(attribute.name, (first, second), negated=operator == ">")
    return Equals(attribute.name, first if operator == "<=" else second)
