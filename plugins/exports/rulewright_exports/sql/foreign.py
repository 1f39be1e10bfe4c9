"""Ports a plugin's condition, which is known only as SQL for SQLite, to another database."""

import sqlglot
from sqlglot import exp

from rulewright.errors import RulewrightError
from rulewright.models.formulas import Foreign, Number
from rulewright_exports.sql.dialects import Dialect

_JULIAN_DAY_OF_1970 = 2440587.5


def ported(test: Foreign, dialect: Dialect) -> str:
    try:
        root = exp.Paren(this=sqlglot.parse_one(test.sql, read="sqlite"))
    except sqlglot.errors.SqlglotError as error:
        if dialect.name == "sqlite":
            return test.sql
        raise RulewrightError(f"A plugin's condition gives SQL that cannot be read: {test.sql}") from error
    for node in reversed(list(root.walk())):  # children first
        if (sql := _ported(node, test, dialect)) is not None:
            node.replace(exp.Var(this=sql))
    return dialect.spelt(root.unnest())


def _ported(node: object, test: Foreign, dialect: Dialect) -> str | None:
    if isinstance(node, exp.Column):
        cells = {own.name.lower(): own for own in test.cells} | {own.name: own for own in test.cells}
        if (cell := cells.get(node.name) or cells.get(node.name.lower())) is None:
            return None
        column = dialect.column(cell.name)
        if not isinstance(cell, Number) or cell.form != "number":
            return column
        column = column if dialect.name == "sqlite" else dialect.number(column)
        return column if cell.fill is None else f"COALESCE({column}, {dialect.value(cell.fill)})"
    if dialect.name != "sqlite" and isinstance(node, exp.Anonymous) and node.name.lower() == "julianday":
        date, *modifiers = node.expressions
        sql = dialect.spelt(date)
        seconds = dialect.seconds(dialect.moment(sql) if date.is_string else sql)
        return None if modifiers else f"({seconds} / 86400e0 + {dialect.value(_JULIAN_DAY_OF_1970)})"
    if dialect.name == "postgres" and isinstance(node, exp.Mod | exp.Round):
        # PostgreSQL has no remainder of doubles, and rounds them to even. Text keeps every digit.
        first, *others = map(dialect.spelt, node.iter_expressions())
        exact = [f"CAST(CAST({own} AS TEXT) AS DECIMAL)" for own in (first, *others)]
        return (
            f"MOD({', '.join(exact)})"
            if isinstance(node, exp.Mod)
            else f"ROUND({', '.join([exact[0], *others])})"
        )
    return None
