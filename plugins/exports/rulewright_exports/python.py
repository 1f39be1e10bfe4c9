"""A model as a Python module that needs only the standard library."""

import math
import textwrap
from typing import Any

import jinja2

from rulewright.conditions import Condition
from rulewright.conditions import expressions as tree
from rulewright.conditions.base import tested_names
from rulewright.data import Attribute
from rulewright.errors import RulewrightError
from rulewright.literals import Token, date_text, number_text
from rulewright.models import Ensemble, Model, NumberScorecard, Predictor, RuleSum, Scorecard
from rulewright.models.ensemble import VOTE_UNIT
from rulewright.models.first_match import FirstMatch
from rulewright_exports.steps import probability_steps

_WIDTH = 110


def python(model: Model) -> str:
    """A module without dependencies, with `predict(row)` and `predict_proba(row)` for a dict."""
    bodies, needed = model.predictor.bodies, set(model.needed_attributes())
    attributes = {own.name: own for own in model.attributes if own.name in needed}
    tests = [
        _Translator(attributes, condition).test(condition.expression()) for condition in bodies.conditions
    ]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rulewright_exports"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(repr=repr, listed=_listed)
    return templates.get_template("module.py.jinja").render(
        model=model,
        rules=[" and ".join(tests[i] for i in body if i >= 0) for body in bodies.members.tolist()],
        categories=[own for own in attributes.values() if own.is_nominal],
        dates=[own.name for own in attributes.values() if own.is_date],
        numbers=[own.name for own in attributes.values() if not (own.is_nominal or own.is_date)],
        needs_sqlite=any(isinstance(condition.expression(), tree.Opaque) for condition in bodies.conditions),
        **_combination(model.predictor),
    )


def _combination(predictor: Predictor) -> dict[str, Any]:
    """What the template needs to combine the rules."""
    if isinstance(predictor, FirstMatch):
        labels = [rule.label for rule in predictor.with_default()]
        return {
            "kind": "first_match",
            "outcomes": zip(labels, predictor.probabilities().tolist(), strict=True),
        }
    if isinstance(predictor, NumberScorecard):
        unit = f" {'*' if predictor.exponent >= 0 else '/'} {10.0 ** abs(predictor.exponent)!r}"
        return {"kind": "number", "unit": unit, **_sums(predictor, one_total=True)}
    if isinstance(predictor, Scorecard):
        kind = "weights" if predictor.positive is None else "risk"
        return {"kind": kind, "steps": probability_steps(predictor), **_sums(predictor, kind == "risk")}
    if isinstance(predictor, Ensemble):
        return {"kind": "votes", "unit": VOTE_UNIT, **_sums(predictor, one_total=False)}
    raise RulewrightError(f"A {predictor.kind} cannot be written as Python.")


def _sums(sums: RuleSum, one_total: bool) -> dict[str, Any]:
    terms = sums.terms
    additions: list[list[str]] = [[] for _ in range(len(sums.bodies))]
    for rule, place, amount in zip(
        terms.rules.tolist(), terms.totals.tolist(), terms.amounts.tolist(), strict=True
    ):
        total = "total" if one_total else f"total[{sums.classes[place]!r}]"
        additions[rule].append(f"{total} {'-' if amount < 0 else '+'}= {abs(amount)}")
    start = terms.start.tolist()
    return {
        "start": start[0] if one_total else dict(zip(sums.classes, start, strict=True)),
        "additions": additions,
    }


class _Translator:
    """In the module, `x` holds the row. A missing number or date is NaN, and a missing category None."""

    def __init__(self, attributes: dict[str, Attribute], condition: Condition) -> None:
        self._attributes, self._condition = attributes, condition

    def test(self, test: tree.Expression) -> str:
        match test:
            case tree.Compare(tree.Cell(name, True), operator, value) if _is_whole_date(value):
                return f"x[{name!r}] {operator} _seconds({date_text(value)!r})"
            case tree.Compare(quantity, operator, value):
                return f"{_quantity(quantity, outermost=True)} {operator} {_number(value)}"
            case tree.OneOf(name, [value], False):
                return f"x[{name!r}] == {value!r}"
            case tree.OneOf(name, values, False):
                return f"x[{name!r}] in {values!r}"
            case tree.OneOf(name, values) if self._attributes[name].is_nominal:
                return f"x[{name!r}] not in {(*values, None)!r}"
            case tree.OneOf(name, values):
                return f"x[{name!r}] not in {values!r} and not _missing(x[{name!r}])"
            case tree.IsMissing(name, negated):
                return f"{'not ' * negated}_missing(x[{name!r}])"
            case tree.Either(first, second):
                return f"({self.test(first)} or {self.test(second)})"
            case tree.Opaque(condition):
                return f"_in_sqlite({condition.to_sql()!r}, x, {tested_names(self._condition)!r})"
        raise TypeError(test)


def _quantity(quantity: tree.Quantity, outermost: bool = False) -> str:
    match quantity:
        case tree.Cell(name):
            return f"x[{name!r}]"
        case tree.Constant(value):
            return _number(value)
        case tree.Magnitude(of):
            return f"abs({_quantity(of, outermost=True)})"
        case tree.Arithmetic(left, operator, right):
            text = f"{_quantity(left)} {operator} {_quantity(right)}"
            return text if outermost else f"({text})"


def _number(value: float) -> str:
    return number_text(value) if math.isfinite(value) else f"float('{value}')"


def _is_whole_date(seconds: float) -> bool:
    return Token(date_text(seconds)).date() == seconds


def _listed(values: Any, indent: int = 0) -> str:
    """A list literal, on several lines if it is long. Lines break only between the items."""
    items = [f"{value!r},".replace(" ", "\0") for value in values]
    if sum(map(len, items)) + len(items) < _WIDTH - 30:
        return repr(list(values))
    lines = textwrap.wrap(" ".join(items), _WIDTH - indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(["[", *(" " * (indent + 4) + line for line in lines), " " * indent + "]"]).replace(
        "\0", " "
    )
