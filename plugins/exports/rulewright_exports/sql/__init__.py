"""Exports a model as one SQL expression.

`query` translates a formula, and `dialects` holds what differs between databases. `foreign` ports the SQL of a
plugin's condition, and `rule_rows` writes thousands of rules as data.
"""

from typing import Literal

from rulewright.data import Value
from rulewright.data.targets import class_index
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError, warn
from rulewright.models import Model
from rulewright_exports.sql.dialects import dialect_named
from rulewright_exports.sql.query import Query

#: The SQL of more rules than this comes with a warning.
_MANY_RULES = 1000


def sql(
    model: Model,
    dialect: str | None = None,
    output: Literal["prediction", "rule", "score", "probability"] = "prediction",
    label: Value | None = None,
) -> str:
    """One expression for sqlite, duckdb, postgres, mysql or spark, or untested for another of sqlglot's dialects.

    Parameters
    ----------
    model : Model
        Any model.
    dialect : str, optional
        The database. The default is SQLite.
    output : {"prediction", "rule", "score", "probability"}, default="prediction"
        What the expression gives. `Model.expression` explains each.
    label : str, bool, int or float, optional
        The class that a score or a probability is for. The default is the last class.

    Returns
    -------
    str
        An expression over the tested columns, to be used as in `SELECT expression FROM table`.

    Raises
    ------
    RulewrightError
        If the dialect or the label is unknown, the model lacks the output, or the database cannot take a name.
    """
    if not model.classes and (output == "probability" or label is not None):
        raise ConfigError("This model predicts a number, and so has no classes or probabilities.")
    index = -1
    if label is not None:
        if output not in ("score", "probability"):
            raise ConfigError(f"a label goes with the output score or probability, not {output}.", ("label",))
        index = class_index(plain_value(label), model.classes, "label")
    formula = model.expression(output, index)
    # Nobody reads the rules of a model that is too large to edit, so they may be written as data.
    query = Query(formula, dialect_named(dialect or "sqlite"), rules_as_data=not model.predictor.is_editable)
    text = query.text()
    n_rules = len(model.predictor.bodies)
    if n_rules > _MANY_RULES:
        warn(
            f"The SQL of these {n_rules:,} rules has {len(text) / 1e6:.1f} MB. It is slow, and some databases refuse "
            "it. A scorecard (ScorecardClassifier, or --learner scorecard) needs about a dozen rules."
        )
    return text
