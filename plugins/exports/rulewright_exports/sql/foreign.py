"""Ports a plugin's condition, which is known only as SQL for SQLite, to another database.

sqlglot translates the syntax. What it leaves is done here: columns are read as `predict` reads them, and some
functions are replaced that other databases lack or compute otherwise.
"""

import sqlglot
from sqlglot import exp

from rulewright.errors import RulewrightError
from rulewright.models.formulas import Foreign, Number
from rulewright_exports.sql.dialects import Dialect

_JULIAN_DAY_OF_1970 = 2440587.5


def port(test: Foreign, dialect: Dialect) -> str:
    """Write the test in this dialect."""
    try:
        root = exp.Paren(this=sqlglot.parse_one(test.sql, read="sqlite"))
    except sqlglot.errors.SqlglotError as error:
        if dialect.name == "sqlite":
            return test.sql
        raise RulewrightError(f"A plugin's condition gives SQL that cannot be read: {test.sql}") from error
    for node in reversed(list(root.walk())):  # children first
        sql = (
            _port_column(node.name, test, dialect)
            if isinstance(node, exp.Column)
            else _port_call(node, dialect)
        )
        if sql:
            node.replace(exp.Var(this=sql))
    return dialect.generate(root.unnest())


def _port_column(name: str, test: Foreign, dialect: Dialect) -> str | None:
    """Write the column of this name, in any case, or give None if the condition does not say that it tests it."""
    cells = {cell.name.lower(): cell for cell in test.cells} | {cell.name: cell for cell in test.cells}
    cell = cells.get(name) or cells.get(name.lower())
    if cell is None:
        return None
    sql = dialect.column(cell.name)
    if isinstance(cell, Number) and cell.form == "number":
        if dialect.name != "sqlite":
            sql = dialect.number(sql)
        if cell.fill is not None:
            sql = f"COALESCE({sql}, {dialect.literal(cell.fill)})"
    return sql


def _port_call(node: object, dialect: Dialect) -> str | None:
    """Write a function that sqlglot would get wrong, or give None for any other node."""
    match node:
        case exp.Anonymous(name=name, expressions=[date]) if (
            name.lower() == "julianday" and dialect.name != "sqlite"
        ):
            sql = dialect.generate(date)
            seconds = dialect.seconds(dialect.timestamp(sql) if date.is_string else sql)
            return f"({seconds} / 86400e0 + {_JULIAN_DAY_OF_1970})"
        case exp.Mod() | exp.Round() if dialect.name == "postgres":
            # PostgreSQL has no remainder of doubles, and rounds them to even. Text keeps every digit.
            arguments = list(map(dialect.generate, node.iter_expressions()))
            decimals = [f"CAST(CAST({sql} AS TEXT) AS DECIMAL)" for sql in arguments]
            if isinstance(node, exp.Mod):
                return f"MOD({', '.join(decimals)})"
            return f"ROUND({', '.join(decimals[:1] + arguments[1:])})"
    return None
