"""Rules that the user gives a learner to keep."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import attrs

from rulewright.conditions import Condition
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import named_values
from rulewright.data import Attribute, Value
from rulewright.data.frames import match_values
from rulewright.errors import ConfigError, ModelFileError, suggest
from rulewright.files import read_stored_text
from rulewright.literals import value_text
from rulewright.models.parsing import Printed, Statement, with_marks
from rulewright.models.rules import Body

#: Rules in the printed syntax: text, lines of text, or the path of a file.
Pinned = Annotated[str | list[str] | Path | None, "text is never taken for a path"]


@attrs.frozen
class PinnedRule:
    """`label` indexes the classes, after `THEN target = label`. `points` is the number in `THEN +3`.

    A rule has neither if it gave only a risk, or points by class: those are learned anew.
    """

    conditions: Body
    label: int | None = None
    points: float | None = None


def read_pinned(
    pinned: Any, attributes: Sequence[Attribute], classes: tuple[Value, ...], target: str | None
) -> list[PinnedRule]:
    """Lines other than rules are passed over, so a whole printed model will do."""
    if pinned is None:
        return []
    known = {attribute.name: attribute for attribute in attributes}
    try:
        if isinstance(pinned, Path):
            text, source = read_stored_text(pinned), str(pinned)
        else:
            text, source = pinned if isinstance(pinned, str) else "\n".join(pinned), "pinned"
        printed = Printed(text, source, {a.name: a.values for a in attributes if a.ordered and a.values})
        rules = []
        for statement in printed.statements:
            with printed.at(statement.number):
                if statement.conditions:
                    body = tuple(_fitted(condition, known) for condition in statement.conditions)
                    rules.append(PinnedRule(body, *_outcome(statement, printed, classes)))
                if target is not None and printed.target not in (None, target):
                    raise ValueError(f"the rule predicts {printed.target!r}, but the target is {target!r}")
    except ModelFileError as error:
        is_name = isinstance(pinned, str) and "then" not in pinned.lower()
        raise ConfigError(
            f"{error}" + "; a file is a Path, or --keep-rules" * is_name, ("pinned",)
        ) from error
    return list(dict.fromkeys(rules))


def _outcome(
    statement: Statement, printed: Printed, classes: tuple[Value, ...]
) -> tuple[int | None, float | None]:
    tokens = statement.rest
    number = tokens[0].number() if tokens else None
    if number is not None and (tokens[0].text[0] == "+" or match_values([number], classes) == [None]):
        return None, number if all(token.is_symbol("point", "points") for token in tokens[1:]) else None
    if len(marked := with_marks(tokens)) > 3 and marked[0].is_symbol("p") and marked[1].is_symbol("("):
        return None, None
    if not classes:
        raise ValueError("for a numeric target, a rule ends with an amount, as in `THEN +250`")
    label = printed.label(tokens)
    if (index := match_values([label], classes)[0]) is None:
        raise ValueError(f"there is no class {label!r}. {suggest(label, map(str, classes))}")
    return index, None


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
