"""A model as one SQL expression."""

from typing import Literal

from rulewright.conditions import Condition
from rulewright.data import Value
from rulewright.data.targets import class_index
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError, warn
from rulewright.models import Model
from rulewright_exports.sql.conditions import Translator
from rulewright_exports.sql.dialects import Plain, dialect_named
from rulewright_exports.sql.outputs import Query

_MANY_RULES = 1000


def sql(
    model: Model,
    dialect: str | None = None,
    output: Literal["prediction", "rule", "score", "probability"] = "prediction",
    label: Value | None = None,
) -> str:
    """One expression for sqlite, duckdb, postgres or spark, or untested for another of sqlglot's dialects.

    With no dialect it is for SQLite. A score or probability is that of `label`, or else of the last class.
    """
    place = _place(model, output, label)
    query = Query(model, dialect_named(dialect))
    text = query.text(output, place)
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
    dialect = Plain()
    return dialect.text(Translator(dialect, condition.attributes()).test(condition.expression()))


vars(sql)["of_condition"] = _of_condition  # for Condition.to_sql
