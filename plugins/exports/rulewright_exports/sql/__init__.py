"""Exports a model as one SQL expression, or as a whole SELECT.

`query` translates formulas, and `dialects` holds what differs between databases. `categories` cleans a column of text
once, `foreign` ports the SQL of a plugin's condition, and `rule_rows` writes thousands of rules as data.
"""

from typing import Literal

from rulewright.data import Value
from rulewright.data.targets import class_index
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError, warn
from rulewright.models import Model
from rulewright.models.formulas import Formula, Output
from rulewright_exports.sql.categories import category_tests
from rulewright_exports.sql.dialects import Dialect, dialect_named
from rulewright_exports.sql.query import Query

#: The SQL of more rules than this comes with a warning.
_MANY_RULES = 1000
#: With more rules than this, DuckDB gets those of an ensemble as data.
_RULES_AS_DATA = 100


def sql(
    model: Model,
    dialect: str | None = None,
    output: Literal["prediction", "rule", "score", "probability"] = "prediction",
    label: Value | None = None,
    table: str | None = None,
) -> str:
    """An expression or a SELECT for sqlite, duckdb, postgres, mysql or spark, or untested for sqlglot's other dialects.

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
    table : str, optional
        The table to select from.

    Returns
    -------
    str
        An expression over the tested columns, to be used as in `SELECT expression FROM table`. With a `table`, it is
        a SELECT of that table's columns, of the cleaned ones, and of one that is named after the `output`.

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
    database = dialect_named(dialect or "sqlite")
    if table is not None:
        text = _select(model, database, output, index, table)
    elif model.predictor.is_editable and not database.can_name_cells:
        text = _expression_with_shortcut(model, database, output, index)
    else:
        query, formula = _query(model, database, output, index, has_comments=False)
        text = query.expression(formula)
    n_rules = len(model.predictor.bodies)
    if n_rules > _MANY_RULES:
        warn(
            f"The SQL of these {n_rules:,} rules has {len(text) / 1e6:.1f} MB. It is slow, and some databases refuse "
            "it. A scorecard (ScorecardClassifier, or --learner scorecard) needs about a dozen rules."
        )
    return text


def _query(
    model: Model, dialect: Dialect, output: Output, index: int, has_comments: bool
) -> tuple[Query, Formula]:
    """Prepare the translation of one output, in which each cell is cleaned once."""
    predictor = model.predictor
    columns = [attribute.name for attribute in model.attributes]
    if not predictor.is_editable:  # nobody reads these rules
        formula = model.expression(output, index)
        as_data = dialect.name == "duckdb" and len(predictor.bodies) > _RULES_AS_DATA
        names_cells = dialect.can_name_values and not as_data
        return Query([formula], dialect, columns, names_cells=names_cells, rules_as_data=as_data), formula
    tests = category_tests(model)
    comments = {}
    for number, (test, rule) in enumerate(zip(tests, predictor.rules, strict=True)):
        comments[test] = f"rule {number}: {rule.name}" if rule.name else f"rule {number}"
    formula = model.expression(output, index, tests)
    return Query([formula], dialect, columns, comments=comments if has_comments else None), formula


def _select(model: Model, dialect: Dialect, output: Output, index: int, table: str) -> str:
    source = dialect.table(table)
    if not source:
        raise ConfigError("the table needs a name.", ("table",))
    query, formula = _query(model, dialect, output, index, has_comments=True)
    result = query.result(formula)
    layers, source = query.with_layers(source)
    return f"{layers}SELECT *, {result} AS {dialect.column(output)}\nFROM {source}"


def _expression_with_shortcut(model: Model, dialect: Dialect, output: Output, index: int) -> str:
    """State the rules twice: plainly for the rows that need no cleaning, and then for any row."""
    columns = [attribute.name for attribute in model.attributes]
    plain = model.expression(output, index, category_tests(model))
    query = Query([plain], dialect, columns, names_cells=False)
    tests = query.assume_clean()
    plain_text = query.expression(plain)
    if not tests:
        return plain_text
    lazy = dialect.lazily()
    general = plain if lazy else model.expression(output, index)
    general_text = Query([general], lazy or dialect, columns, names_cells=bool(lazy)).expression(general)
    is_clean = "\n  AND ".join(tests)
    return f"CASE WHEN {is_clean}\nTHEN {plain_text}\nELSE {general_text}\nEND"
