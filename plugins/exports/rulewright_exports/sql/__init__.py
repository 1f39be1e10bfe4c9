"""A model as one SQL expression."""

from typing import Literal

import attrs

from rulewright.conditions import Condition
from rulewright.conditions.expressions import named_values
from rulewright.data import Value
from rulewright.data.targets import class_index
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError, warn
from rulewright.models import Model, Rule, RuleList
from rulewright_exports.sql.dialects import SQLite, dialect_named
from rulewright_exports.sql.query import Query

_MANY_RULES = 1000


def sql(
    model: Model,
    dialect: str | None = None,
    output: Literal["prediction", "rule", "score", "probability"] = "prediction",
    label: Value | None = None,
) -> str:
    """One expression for sqlite, duckdb, postgres, mysql or spark, or untested for another of sqlglot's dialects.

    With no dialect it is for SQLite. A score or probability is that of `label`, or else of the last class.
    """
    formula, database = (
        model.expression(output, _place(model, output, label)),
        dialect_named(dialect or "sqlite"),
    )
    text = Query(
        formula, database, as_rows=database.name == "duckdb" and not model.predictor.is_editable
    ).text()
    if isinstance(formula, float):
        text = database.double(text)
    if (rules := len(model.predictor.bodies)) > _MANY_RULES:
        warn(
            f"The SQL of these {rules:,} rules has {len(text) / 1e6:.1f} MB. It is slow, and some databases refuse "
            "it. A scorecard (ScorecardClassifier, or --learner scorecard) needs about a dozen rules."
        )
    return text


def _place(model: Model, output: str, label: Value | None) -> int:
    """Of the class that a score or probability is for."""
    if not model.classes and (output == "probability" or label is not None):
        raise ConfigError("This model predicts a number, and so has no classes or probabilities.")
    if label is None:
        return max(len(model.classes) - 1, 0)
    if output not in ("score", "probability"):
        raise ConfigError(f"a label goes with the output score or probability, not {output}.", ("label",))
    return class_index(plain_value(label), model.classes, "label")


def _of_condition(condition: Condition) -> str:
    known = {own.name: own for own in condition.attributes()}
    for name, value in named_values(condition.expression()):
        if (values := known[name].values) is not None and value not in values:
            known[name] = attrs.evolve(known[name], values=(*values, value))
    model = Model(
        RuleList([Rule((condition,), 1)], Rule((), 0), (0, 1)), "", tuple(known.values()), "partial"
    )
    return Query(model.tests[0], SQLite("sqlite")).text()


vars(sql)["of_condition"] = _of_condition  # for Condition.to_sql
