"""The printed lines that say how cells are read, so that printed rules predict as their model does."""

from collections.abc import Mapping, Sequence
from typing import Any

from rulewright.conditions import Condition
from rulewright.conditions.expressions import IsMissing, OneOf
from rulewright.data import Attribute, Value
from rulewright.hooks.registry import installed
from rulewright.literals import date_text, number_text, value_text
from rulewright.models.printing import Line, listing
from rulewright.models.schema import ColumnProfile, confusable, named_categories, tests_of

#: The reading options that change what a cell means, and that hold a list.
LIST_OPTIONS = ("missing", "percent_columns", "date_formats", "quoted_words")
#: Printed rules do not list all categories. So these are values, unless the column is filled or says otherwise.
ASSUMED_CATEGORIES = ("NA", "N/A")


def text_options() -> list[str]:
    """Give the reading options that hold one text: they change what a cell means, or name a per-row input."""
    outcomes = installed().factories("outcome").values()
    inputs = [row_input.option for outcome in outcomes for row_input in outcome.row_inputs]
    marks = ["decimal", "thousands", "separator"]
    return [*marks, "date_format", "percent", "target_unit", *dict.fromkeys(inputs)]


def order_lines(conditions: Sequence[Condition]) -> list[Line]:
    """Give a line ORDER for each column of ordered categories that the conditions test by its order."""
    tested = dict.fromkeys(attribute for condition in conditions for attribute in condition.attributes())
    return [
        Line(f"ORDER {value_text(attribute.name)} AS {' < '.join(map(value_text, attribute.values or ()))}")
        for attribute in tested
        if attribute.ordered
    ]


def reading_lines(
    conditions: Sequence[Condition],
    tested: Sequence[Attribute],
    profiles: Mapping[str, ColumnProfile],
    reading: Mapping[str, Any],
) -> list[Line]:
    """Give the lines FILL, KNOWN and READ."""
    named = named_categories(conditions)
    # In these columns, a gap and the category NA would match different rules.
    sensitive = {
        test.name
        for test in tests_of(conditions)
        if isinstance(test, IsMissing) or (isinstance(test, OneOf) and test.negated)
    }
    options = [_pair(key, reading[key]) for key in text_options() if isinstance(reading.get(key), str)]
    options += [_pair(key, value) for key in LIST_OPTIONS for value in reading.get(key, ())]
    fills = []
    known = []
    for attribute in tested:
        name = attribute.name
        matcher = attribute.matcher
        fill = profiles.get(name, ColumnProfile()).fill
        others = confusable(attribute.values or (), named.get(name, ()))
        if fill is not None:
            fills.append(f"{value_text(name)} = {_fill_text(attribute, fill)}")
        elif (
            matcher.holds_text
            and name in sensitive
            and "na" in matcher.gap_words
            and matcher.find("NA") is None
        ):
            options.append(_pair("na_is_missing", name))
        elif not attribute.exact and any(isinstance(value, str) for value in named.get(name, ())):
            others = [value for value in others if value not in ASSUMED_CATEGORIES]
        if attribute.exact:
            options.append(_pair("exact", name))
        known += [_pair(name, value) for value in others]
        if attribute.is_duration:
            options.append(_pair("duration", name))
    return [
        *listing("FILL", fills, "the typical values that stand in for gaps"),
        *listing("KNOWN", known, "values of their own, and no gaps or other spellings"),
        *listing("READ", options, "as the training file was read"),
    ]


def _pair(name: str, value: Value) -> str:
    return f"{value_text(name)} = {value_text(value)}"


def _fill_text(attribute: Attribute, fill: Value) -> str:
    if attribute.is_nominal:
        return value_text(fill)
    return date_text(float(fill)) if attribute.is_date else number_text(float(fill))
