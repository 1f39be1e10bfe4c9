"""The printed lines that say how cells are read, so that printed rules predict as their model does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import attrs

from rulewright.conditions.expressions import IsMissing, OneOf, named_values, tests_in
from rulewright.data import Attribute, Value
from rulewright.literals import Token, date_text, number_text, value_text
from rulewright.models.parsing import Printed, number_of
from rulewright.models.printing import Line, listing
from rulewright.models.schema import Column, confusable

if TYPE_CHECKING:
    from rulewright.models.model import Model

# The options of a reading that change what a cell means or name a column with a role, and those that are lists.
_SINGLE = ("decimal", "thousands", "date_format", "percent", "amount", "exposure", "event")
_LISTS = ("missing", "percent_columns")
# Printed rules do not list all categories, so these count as values unless the column is filled or says otherwise.
_VALUES_IN_PRINT = ("NA", "N/A")


def orders(model: Model) -> list[Line]:
    tested = (own for condition in model.predictor.bodies.conditions for own in condition.attributes())
    return [
        Line(f"ORDER {value_text(own.name)} AS {' < '.join(map(value_text, own.values or ()))}")
        for own in dict.fromkeys(tested)
        if own.ordered
    ]


def lines(model: Model) -> list[Line]:
    named: dict[str, list[Value]] = {}
    for name, value in (
        p for own in model.predictor.bodies.conditions for p in named_values(own.expression())
    ):
        named.setdefault(name, []).append(value)
    tests = (test for own in model.predictor.bodies.conditions for test in tests_in(own.expression()))
    tell_gaps = {t.name for t in tests if isinstance(t, IsMissing) or (isinstance(t, OneOf) and t.negated)}
    fills, known = [], []
    options = [(key, model.reading[key]) for key in _SINGLE if isinstance(model.reading.get(key), str)]
    options += [(key, value) for key in _LISTS for value in model.reading.get(key, ())]
    for own in model.tested:
        if (fill := model.schema.get(own.name, Column()).fill) is not None:
            fills.append(f"{value_text(own.name)} = {_fill_text(own, fill)}")
        others = confusable(own.values or (), named.get(own.name, ()))
        if fill is None and _holds_text(own) and own.name in tell_gaps and own.matcher.find("NA") is None:
            options.append(("na_is_missing", own.name))
        if fill is None and ("na_is_missing", own.name) not in options:
            others = [value for value in others if value not in _VALUES_IN_PRINT]
        known += [(own.name, value) for value in others]
        options += [("duration", own.name)] * own.is_duration
    return [
        *listing("FILL", fills, "the typical values that stand in for gaps"),
        *listing("KNOWN", _pairs(known), "values of their own, and no gaps or other spellings"),
        *listing("READ", _pairs(options), "as the training file was read"),
    ]


def read(printed: Printed) -> tuple[tuple[Attribute, ...], dict[str, Column], dict[str, Any]]:
    """The attributes, the schema and the reading options."""
    attributes, schema, reading = {own.name: own for own in printed.attributes()}, {}, dict[str, Any]()
    with_na: set[str] = set()
    for number, key, token in printed.pairs["read"]:
        if key in _LISTS:
            reading.setdefault(key, []).append(token.text)
        elif key in _SINGLE:
            reading[key] = token.text
        elif key == "na_is_missing":
            with_na.add(token.text)
        elif key != "duration":
            with printed.at(number):
                raise ValueError(
                    f"READ takes {', '.join((*_SINGLE, *_LISTS))}, na_is_missing or duration, not {key!r}"
                )
        elif token.text in attributes:
            attributes[token.text] = attrs.evolve(attributes[token.text], is_duration=True)
    for number, name, token in printed.pairs["fill"]:
        with printed.at(number):
            if name in attributes:  # its rule may have been deleted
                schema[name] = Column(fill=_fill(attributes[name], token))
    for name, own in attributes.items():
        if _holds_text(own) and not own.ordered and name not in {*schema, *with_na}:
            others = (value for value in _VALUES_IN_PRINT if own.matcher.find(value) is None)
            attributes[name] = attrs.evolve(own, values=(*(own.values or ()), *others))
    return tuple(attributes.values()), schema, reading


def _holds_text(attribute: Attribute) -> bool:
    return any(isinstance(value, str) for value in attribute.values or ())


def _pairs(pairs: list[tuple[str, Any]]) -> list[str]:
    return [f"{value_text(name)} = {value_text(value)}" for name, value in pairs]


def _fill_text(attribute: Attribute, fill: Value) -> str:
    if attribute.is_nominal:
        return value_text(fill)
    return date_text(float(fill)) if attribute.is_date else number_text(float(fill))


def _fill(attribute: Attribute, token: Token) -> Value:
    if attribute.is_nominal:
        return token.value()
    return date if attribute.is_date and (date := token.date()) is not None else number_of(token)
