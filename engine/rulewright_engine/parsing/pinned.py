"""Rules that the user gives a learner to keep."""

from collections.abc import Sequence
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
from rulewright_engine.parsing.conditions import with_marks
from rulewright_engine.parsing.statements import StatementReader
from rulewright_engine.parsing.values import factor_of, points_by_class, whole_points


def read_pinned(pinned: Any, table: Table, fitting: Fitting, key: str = "pinned") -> list[PinnedRule]:
    """Lines other than rules are passed over, so a whole printed model will do."""
    if pinned is None:
        return []
    known = {attribute.name: attribute for attribute in table.attributes}
    classes = fitting.classes
    target = fitting.target
    try:
        if isinstance(pinned, Path):
            text, source = read_stored_text(pinned), str(pinned)
        else:
            text, source = pinned if isinstance(pinned, str) else "\n".join(pinned), key
        printed = StatementReader(text, source, known).printed
        rules, scored = [], None
        for statement in printed.statements:
            with printed.at(statement.line):
                if statement.keyword == "score" and len(statement.rest) > 3:
                    scored = class_index(printed.label(statement.rest[:3]), classes, "the rule")
                if statement.conditions:
                    body = tuple(_fitted(condition, known) for condition in statement.conditions)
                    rules.append(
                        attrs.evolve(
                            _rule(body, statement.rest, printed, classes, scored), name=statement.name
                        )
                    )
                if target is not None and printed.target not in (None, target):
                    raise ValueError(f"the rule predicts {printed.target!r}, but the target is {target!r}")
    except ModelFileError as error:
        is_name = isinstance(pinned, str) and not {*"<=> "} & {*pinned}
        raise ConfigError(
            f"{error}" + "; a file is a Path, or --keep-rules or --start-rules" * is_name, (key,)
        ) from error
    return list(dict.fromkeys(rules))


def _rule(
    body: Body, outcome: Sequence[Token], printed: Printed, classes: tuple[Value, ...], scored: int | None
) -> PinnedRule:
    number, marked = outcome[0].number() if outcome else None, with_marks(outcome)
    if not outcome:
        return PinnedRule(body)
    if not classes:
        if outcome[0].text[:1].lower() == "x":
            return PinnedRule(body, factor=factor_of(outcome))
        if number is None or len(outcome) > 1:
            raise ValueError("for a numeric target, a rule ends with a bare amount, as in `THEN +250`")
        return PinnedRule(body, points=number)
    if len(marked) > 2 and marked[1].is_symbol("for"):
        points = points_by_class(outcome, classes)
        return PinnedRule(body, points.index(max(points)), by_class=points)
    is_label = len(outcome) == 1 and scored is None and match_values([outcome[0].value()], classes) != [None]
    if number is not None and not is_label:
        return PinnedRule(body, points=whole_points(outcome), about=scored)
    if len(marked) > 5 and marked[0].is_symbol("p") and marked[1].is_symbol("("):
        return PinnedRule(body, about=class_index(printed.label(marked[2:5]), classes, "the rule"))
    return PinnedRule(
        body,
        class_index(
            printed.label(outcome[:3] if marked[3:4] == [Token("WITH")] else outcome), classes, "the rule"
        ),
    )


def _fitted(condition: Condition, known: dict[str, Attribute]) -> Condition:
    """The condition, with its categories spelt as the data has them."""
    for name in tested_names(condition):
        if name not in known:
            raise ValueError(f"there is no column {name!r} that rules may test. {suggest(name, known)}")
    spelling = {}
    for name, value in named_values(condition.expression()):
        if (values := known[name].values) is not None:
            if (index := match_values([value], values)[0]) is None:
                raise ValueError(
                    f"{name!r} has no category {value_text(value)}. {suggest(value, map(str, values))}"
                )
            spelling[value] = values[index]
    if not (condition := condition.respelt(spelling)).fits(known):
        raise ValueError(f"`{condition}` does not suit the type of its column: category, number or date")
    return condition
