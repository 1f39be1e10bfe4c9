"""A model as one SQL expression."""

from collections.abc import Sequence
from typing import Any

from rulewright.conditions import Condition
from rulewright.conditions import expressions as tree
from rulewright.errors import RulewrightError
from rulewright.literals import date_text, number_text, sql_name, sql_value
from rulewright.models import Ensemble, Model
from rulewright.models.first_match import FirstMatch

# SQLite's limits: an expression is at most 1,000 deep, and a union has at most 500 parts.
_TERMS_A_GROUP = 100
_MAX_SQL_CLASSES = 500


def of_condition(condition: Condition) -> str:
    return _test(condition.expression())


def _test(test: tree.Expression) -> str:
    """A comparison with NULL is not true, so SQL treats missing values as the model does."""
    match test:
        case tree.Compare(tree.Cell(name, True), operator, value):
            return f"julianday({sql_name(name)}) {operator} julianday('{date_text(value)}')"
        case tree.Compare(quantity, operator, value):
            return f"{_quantity(quantity)} {operator} {number_text(value)}"
        case tree.OneOf(name, [value], negated):
            return f"{sql_name(name)} {'<>' if negated else '='} {sql_value(value)}"
        case tree.OneOf(name, values, negated):
            return f"{sql_name(name)} {'NOT ' * negated}IN ({', '.join(map(sql_value, values))})"
        case tree.IsMissing(name, negated):
            return f"{sql_name(name)} IS {'NOT ' * negated}NULL"
        case tree.Either(first, second):
            return f"({_test(first)} OR {_test(second)})"
        case tree.Opaque(condition):
            return condition.to_sql()


def _quantity(quantity: tree.Quantity) -> str:
    match quantity:
        case tree.Cell(name):
            return sql_name(name)
        case tree.Constant(value):
            return number_text(value)
        case tree.Magnitude(of):
            return f"ABS({_quantity(of)})"
        case tree.Arithmetic(left, operator, right):
            return f"({_quantity(left)} {operator} {_quantity(right)})"


def sql(model: Model, dialect: str | None = None, output: str = "prediction", label: Any = None) -> str:
    """One expression that predicts as the model does."""
    predictor = model.predictor
    if isinstance(predictor, FirstMatch):
        return _first_match(predictor)
    if isinstance(predictor, Ensemble):
        return _votes(predictor)
    raise RulewrightError(f"A {predictor.kind} has no SQL.")


vars(sql)["of_condition"] = of_condition


def _first_match(rules: FirstMatch) -> str:
    branches = [
        f"  WHEN {' AND '.join(condition.to_sql() for condition in rule.conditions)} THEN {sql_value(rule.label)}"
        for rule in rules.rules
    ]
    default = sql_value(rules.default.label)
    return "\n".join(["CASE", *(branches or [f"  WHEN 1 = 0 THEN {default}"]), f"  ELSE {default}", "END"])


def _votes(ensemble: Ensemble) -> str:
    classes = ensemble.classes
    if len(classes) > _MAX_SQL_CLASSES:
        raise RulewrightError(
            f"SQL is limited to {_MAX_SQL_CLASSES} classes, and this model has {len(classes)}."
        )
    tests = [condition.to_sql() for condition in ensemble.bodies.conditions]
    terms = [[str(base)] for base in ensemble.base.tolist()]
    for body, label, vote in zip(
        ensemble.bodies.members.tolist(), ensemble.labels, ensemble.votes, strict=True
    ):
        terms[label].append(
            f"CASE WHEN {' AND '.join(tests[i] for i in body if i >= 0)} THEN {vote} ELSE 0 END"
        )
    parts = [
        f"SELECT {sql_value(label)} AS vote_class, {place} AS vote_place,\n  {_sum(terms[place])} AS vote_sum"
        for place, label in enumerate(classes)
    ]
    union = "\nUNION ALL\n".join(parts)
    return f"(SELECT vote_class FROM (\n{union}\n) AS votes ORDER BY vote_sum DESC, vote_place LIMIT 1)"


def _sum(terms: Sequence[str]) -> str:
    while len(terms) > _TERMS_A_GROUP:
        terms = [f"({_sum(terms[i : i + _TERMS_A_GROUP])})" for i in range(0, len(terms), _TERMS_A_GROUP)]
    return "\n  + ".join(terms)
