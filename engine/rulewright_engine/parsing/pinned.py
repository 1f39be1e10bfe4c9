"""Parses the rules that a user gives a learner to keep or to start from, and checks them against the data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from rulewright.conditions import Condition
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import named_values
from rulewright.data import Attribute, Table, Value
from rulewright.data.targets import class_index
from rulewright.data.values import match_values
from rulewright.errors import ConfigError, ModelFileError, suggest
from rulewright.estimator.fitting import Fitting, PinnedRule
from rulewright.literals import Token, value_text
from rulewright.models.rules import Body
from rulewright.models.statements import Printed
from rulewright.runtime.files import read_stored_text
from rulewright_engine.parsing.statements import StatementReader
from rulewright_engine.parsing.tokens import Tokens, split_punctuation
from rulewright_engine.parsing.values import (
    factor_of,
    points_by_class,
    split_figure,
    split_slope,
    whole_points,
)


def read_pinned(pinned: Any, table: Table, fitting: Fitting, key: str = "pinned") -> list[PinnedRule]:
    """Read a user's rules. Lines other than rules are passed over, so a whole printed model will do.

    Parameters
    ----------
    pinned : str, list of str, Path or None
        The text of the rules, its lines, or its file.
    table : Table
        The training table, whose columns and categories the rules may test.
    fitting : Fitting
        The fit, which knows the target and its classes.
    key : str, default="pinned"
        The name of the learner's parameter, for error messages.

    Returns
    -------
    list of PinnedRule
        The rules in order, without repeats.

    Raises
    ------
    ConfigError
        If a rule cannot be read, or does not suit the data.
    """
    if pinned is None:
        return []
    columns = {attribute.name: attribute for attribute in table.attributes}
    try:
        if isinstance(pinned, Path):
            reader = StatementReader(read_stored_text(pinned), pinned, columns)
        else:
            reader = StatementReader(pinned if isinstance(pinned, str) else "\n".join(pinned), key, columns)
        return list(dict.fromkeys(_pinned_rules(reader.printed, columns, fitting)))
    except ModelFileError as error:
        message = str(error)
        if isinstance(pinned, str) and set("<=> ").isdisjoint(pinned):  # it looks like the name of a file
            message += "; a file is a Path, or --keep-rules or --start-rules"
        raise ConfigError(message, (key,)) from error


def _pinned_rules(printed: Printed, columns: dict[str, Attribute], fitting: Fitting) -> Iterator[PinnedRule]:
    scored_class = None
    for statement in printed.statements:
        with printed.at(statement.line):
            if statement.keyword == "score" and len(statement.rest) > 3:
                scored_class = _parse_class(statement.rest[:3], printed, fitting.classes)
            if statement.conditions:
                body = tuple(_adapt_to_data(condition, columns) for condition in statement.conditions)
                parse = partial(_parse_consequent, body, printed, fitting.classes, scored_class)
                fixed_points, per_step, slope = split_slope(statement.rest, body)
                rule = parse(fixed_points)
                if slope:
                    rule = attrs.evolve(rule, slope=slope, per_step=parse(per_step))
                yield attrs.evolve(rule, name=statement.name)
            if fitting.target is not None and printed.target not in (None, fitting.target):
                raise ValueError(
                    f"the rule predicts {printed.target!r}, but the target is {fitting.target!r}"
                )


def _parse_consequent(
    body: Body, printed: Printed, classes: tuple[Value, ...], scored_class: int | None, tokens: Tokens
) -> PinnedRule:
    """Make a rule of its body and what follows THEN. `scored_class` is the one that a line SCORE has named."""
    if not tokens:
        return PinnedRule(body)
    number = tokens[0].number()
    if not classes:
        if figure := split_figure(tokens):  # a list's mean or effect is learned anew
            printed.name_target(figure[:1])
            return PinnedRule(body)
        if tokens[0].text.startswith(("x", "X")):  # x 1.4
            return PinnedRule(body, factor=factor_of(tokens))
        if number is None or len(tokens) > 1:
            raise ValueError("for a numeric target, a rule ends with a bare amount, as in `THEN +250`")
        return PinnedRule(body, points=number)
    pieces = split_punctuation(tokens)
    if len(pieces) > 2 and pieces[1].is_symbol("for"):  # +5 for setosa, -3 for virginica
        points = points_by_class(tokens, classes)
        return PinnedRule(body, points.index(max(points)), by_class=points)
    is_label = (
        len(tokens) == 1 and scored_class is None and match_values([tokens[0].value()], classes) != [None]
    )
    if number is not None and not is_label:  # +3
        return PinnedRule(body, points=whole_points(tokens), about=scored_class)
    if len(pieces) > 5 and pieces[0].is_symbol("p") and pieces[1].is_symbol("("):  # P(repaid = no) = 30%
        return PinnedRule(body, about=_parse_class(pieces[2:5], printed, classes))
    if pieces[3:4] == [Token("WITH")]:  # repaid = no WITH ...
        tokens = tokens[:3]
    return PinnedRule(body, _parse_class(tokens, printed, classes))


def _parse_class(tokens: Tokens, printed: Printed, classes: tuple[Value, ...]) -> int:
    """Parse `target = label`, or a label alone, into the index of that class."""
    return class_index(printed.label(tokens), classes, "the rule")


def _adapt_to_data(condition: Condition, columns: dict[str, Attribute]) -> Condition:
    """Spell a condition's categories as the data does, or raise a `ValueError` if it cannot test that data."""
    for name in tested_names(condition):
        if name not in columns:
            raise ValueError(f"there is no column {name!r} that rules may test. {suggest(name, columns)}")
    spelling = {}
    for name, value in named_values(condition.expression()):
        categories = columns[name].values
        if categories is None:
            continue
        index = columns[name].matcher.find(value)
        if index is None:
            hint = suggest(value, map(str, categories))
            raise ValueError(f"{name!r} has no category {value_text(value)}. {hint}")
        spelling[value] = categories[index]
    condition = condition.respelt(spelling)
    if not condition.fits(columns):
        raise ValueError(f"`{condition}` does not suit the type of its column: category, number or date")
    return condition
