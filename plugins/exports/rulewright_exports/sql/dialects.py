"""Where databases differ: types, NaN, text, dates, and how a value gets a name."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache

import sqlglot
from sqlglot import exp

from rulewright.data import Value
from rulewright.errors import ConfigError, RulewrightError, suggest, warn
from rulewright.literals import date_text, number_text

#: Named values. Those of a layer may use those of the layers before it.
Layer = dict[str, str]

# A longer literal must be read as a double, since a decimal's conversion can be off in the last bit.
_EXACT_DIGITS = 15


class Dialect:
    """Standard SQL in the spelling of any of sqlglot's dialects. It takes times as UTC, and knows no NaN.

    In a template, `{0}` stands for a piece of SQL.
    """

    #: Whether names that differ only in case are two columns.
    tells_case = True
    #: Whether `let` works. If not, a value is written out wherever it is used.
    names_values = False
    greatest, least, concatenation = "GREATEST", "LEAST", " || "
    #: A number, with NULL for NaN.
    without_nan = "{0}"

    def __init__(self, name: str) -> None:
        self.name = name
        self._generator = sqlglot.Dialect.get_or_raise(name).generator(
            normalize_functions=False, unsupported_level=sqlglot.ErrorLevel.RAISE
        )
        self._template = cache(self._transpiled)

    def spelt(self, node: exp.Expr) -> str:
        try:
            return self._generator.generate(node)
        except sqlglot.errors.SqlglotError as error:
            raise RulewrightError(f"This model cannot be written for {self.name}: {error}") from error

    def standard(self, template: str, argument: str) -> str:
        """A template of sqlglot's own SQL, in which `cell` stands for the argument."""
        return self._template(template).replace("cell", argument)

    def _transpiled(self, template: str) -> str:
        return self.spelt(sqlglot.parse_one(template))

    def column(self, name: str) -> str:
        return self.spelt(exp.Identifier(this=name, quoted=True))

    def value(self, value: Value) -> str:
        if isinstance(value, bool):
            return self.spelt(exp.Boolean(this=value))
        if isinstance(value, str):
            parts = [self.spelt(exp.Literal.string(part)) for part in value.split("\0")]
            return f"{self.concatenation}{self.standard('CHR(cell)', '0')}{self.concatenation}".join(parts)
        if math.isinf(value):
            return self.double(self.value("Infinity" if value > 0 else "-Infinity"))
        text = str(value) if isinstance(value, int) else number_text(value)
        return text + "e0" * (isinstance(value, float) and len(text) > _EXACT_DIGITS and "e" not in text)

    def double(self, sql: str) -> str:
        return self.standard("CAST(cell AS DOUBLE)", sql)

    def number(self, column: str) -> str:
        """`predict` compares doubles, whatever the type of the column."""
        return self.without_nan.format(self.double(column))

    def text(self, sql: str) -> str:
        return self.standard("CAST(cell AS TEXT)", sql)

    def trimmed(self, text: str) -> str:
        return f"TRIM({text})"

    def exactly(self, text: str) -> str:
        """Text that compares letter by letter."""
        return text

    def without_zeros(self, text: str) -> str:
        """Leading zeros, but for a lone one."""
        stripped = self.standard("TRIM(LEADING '0' FROM cell)", text)
        return f"COALESCE(NULLIF({stripped}, ''), {self.standard('SUBSTRING(cell, 1, 1)', text)})"

    def after_first_letter(self, text: str) -> str:
        return self.standard("SUBSTRING(cell, 2)", text)

    def joined(self, texts: Sequence[str]) -> str:
        return self.concatenation.join(texts)

    def seconds(self, date: str) -> str:
        """Since 1970."""
        return self.double(self.standard("TIME_TO_UNIX(cell)", date))

    def moment(self, text: str) -> str:
        return self.standard("CAST(cell AS TIMESTAMPNTZ)", text)

    def duration(self, column: str) -> str:
        """In seconds. A database without a type for durations holds the seconds themselves."""
        return self.number(column)

    def is_from(self, date: str, milliseconds: int, negated: bool) -> str:
        """Whether the date is at or after this moment; if negated, before it."""
        moment = self.standard("CAST(cell AS TIMESTAMP)", self.value(_timestamp(milliseconds)))
        return f"{self._instant(date)} {'<' if negated else '>='} {self._instant(moment)}"

    def _instant(self, date: str) -> str:
        return date

    def named(self, layer: str, name: str) -> str:
        return name

    def let(self, layers: dict[str, Layer], body: str) -> str:
        """`body`, with each named value worked out once."""
        source = ""
        for alias, layer in layers.items():
            values = ", ".join(["*"] * bool(source) + [f"{sql} AS {name}" for name, sql in layer.items()])
            source = f" FROM (SELECT {values}{source}{self._kept_apart}) AS {alias}"
        return f"(SELECT {body}{source})"

    #: Ends a subquery, where the planner would otherwise copy each value into every place that names it.
    _kept_apart = ""


class SQLite(Dialect):
    tells_case, names_values, greatest, least, _kept_apart = False, True, "MAX", "MIN", " LIMIT 1 OFFSET 0"

    def column(self, name: str) -> str:
        """In double quotes, the name of a column that the table lacks would pass for text."""
        return "`" + name.replace("`", "``") + "`"

    def value(self, value: Value) -> str:
        return str(value).replace("inf", "9e999") if value in (math.inf, -math.inf) else super().value(value)

    def number(self, column: str) -> str:
        """A cast would turn a blank, or any word, into 0. The f is that of infinity."""
        return f"CAST(CASE WHEN {column} GLOB '*[0-9f]*' THEN {column} END AS REAL)"

    def trimmed(self, text: str) -> str:
        return f"TRIM({text}, CHAR(32, 9, 10, 13, 160))"

    def seconds(self, date: str) -> str:
        return f"(ROUND((julianday({date}) - julianday('1970-01-01')) * 86400000) / 1000)"

    def is_from(self, date: str, milliseconds: int, negated: bool) -> str:
        return f"julianday({date}) {'<' if negated else '>='} julianday('{_timestamp(milliseconds)}')"


class DuckDB(Dialect):
    tells_case, names_values, without_nan = False, True, "NULLIF({0}, 'NaN')"

    def trimmed(self, text: str) -> str:
        return f"TRIM({text}, E' \\t\\r\\n' || CHR(160))"

    def seconds(self, date: str) -> str:
        return self.double(self._instant(date))

    def duration(self, column: str) -> str:
        return self.seconds(column)

    def _instant(self, date: str) -> str:
        """Seconds since 1970 do not depend on the session's time zone, for any type of column."""
        return f"EXTRACT(EPOCH FROM {date})"


class Postgres(DuckDB):
    tells_case, _kept_apart = True, " LIMIT 1 OFFSET 0"


class MySQL(Dialect):
    """MariaDB too. It has no subquery in FROM that sees the row, but JSON_TABLE does."""

    tells_case, names_values = False, True

    def double(self, sql: str) -> str:
        return f"CAST({sql} AS DOUBLE)"

    def number(self, column: str) -> str:
        """A cast would turn a blank, or any word, into 0."""
        return f"CAST(IF({column} REGEXP '[0-9]', {column}, NULL) AS DOUBLE)"

    def value(self, value: Value) -> str:
        if isinstance(value, str) and ("\\" in value or not value.isprintable()):
            return f"_utf8mb4 X'{value.encode().hex()}'"  # a backslash means what the server's mode says
        return super().value(
            math.copysign(1.7976931348623157e308, value) if value in (math.inf, -math.inf) else value
        )

    def text(self, sql: str) -> str:
        return f"CONVERT({sql} USING utf8mb4)"

    def trimmed(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, '^[[:space:]]+|[[:space:]]+$', '')"

    def exactly(self, text: str) -> str:
        """As bytes, since even the binary collation ignores spaces at the end."""
        return f"CAST({text} AS BINARY)"

    def joined(self, texts: Sequence[str]) -> str:
        return f"CONCAT({', '.join(texts)})"

    def seconds(self, date: str) -> str:
        return f"(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {date}) / 1e6)"

    def moment(self, text: str) -> str:
        """A plain DATETIME drops milliseconds."""
        return f"CAST({text} AS DATETIME(3))"

    def is_from(self, date: str, milliseconds: int, negated: bool) -> str:
        return f"{date} {'<' if negated else '>='} {self.moment(self.value(_timestamp(milliseconds)))}"

    def let(self, layers: dict[str, Layer], body: str) -> str:
        tables = []
        for alias, layer in layers.items():
            kinds = (
                "TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" if "text" in name else "DOUBLE"
                for name in layer
            )
            columns = (
                f"{name} {kind} PATH '$[{place}]'"
                for place, (name, kind) in enumerate(zip(layer, kinds, strict=True))
            )
            tables.append(
                f"JSON_TABLE(JSON_ARRAY({', '.join(layer.values())}), '$' COLUMNS ({', '.join(columns)})) AS {alias}"
            )
        return f"(SELECT {body} FROM {', '.join(tables)})"


class Spark(Dialect):
    tells_case, names_values, without_nan = False, True, "NULLIF({0}, 'NaN')"

    def spelt(self, node: exp.Expr) -> str:
        """Spark would put a variable in the place of `${...}`, even between quotes."""
        return super().spelt(node).replace("${", "$\\{")

    def column(self, name: str) -> str:
        if re.search(r"\$\{", name):
            raise RulewrightError(f"Spark reads `${{` in the name {name!r} as a variable. Rename the column.")
        return super().column(name)

    def trimmed(self, text: str) -> str:
        return f"BTRIM({text}, ' \\t\\r\\n\\u00a0')"

    def seconds(self, date: str) -> str:
        return (
            f"(IF(TYPEOF({date}) = 'timestamp', UNIX_MICROS(CAST({date} AS TIMESTAMP)), TIMESTAMPDIFF("
            f"MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({date} AS TIMESTAMP_NTZ))) / 1e6)"
        )

    def duration(self, column: str) -> str:
        return self.double(f"CAST({column} AS DECIMAL(24, 6))")

    def is_from(self, date: str, milliseconds: int, negated: bool) -> str:
        """Spark reads text as the column's own type, and so in no session's time zone."""
        return f"{date} {'<=' if negated else '>'} '{_timestamp(milliseconds - 1, fraction=True)}999Z'"

    def named(self, layer: str, name: str) -> str:
        return f"{layer}.{name}"

    def let(self, layers: dict[str, Layer], body: str) -> str:
        """A lambda, as Spark takes few correlated subqueries."""
        for alias, layer in reversed(layers.items()):
            fields = ", ".join(f"'{name}', {sql}" for name, sql in layer.items())
            body = f"ELEMENT_AT(TRANSFORM(ARRAY(NAMED_STRUCT({fields})), {alias} -> {body}), 1)"
        return body


class SQLServer(Dialect):
    names_values, concatenation = True, " + "

    def value(self, value: Value) -> str:
        if isinstance(value, bool):
            return f"CAST({value:d} AS BIT)"
        return "N" * isinstance(value, str) + super().value(value)

    def text(self, sql: str) -> str:
        return f"CAST({sql} AS NVARCHAR(4000))"

    def exactly(self, text: str) -> str:
        return f"{text} COLLATE Latin1_General_100_BIN2"

    def without_zeros(self, text: str) -> str:
        return f"COALESCE(NULLIF(SUBSTRING({text}, PATINDEX('%[^0]%', {text} + '.'), 4000), ''), LEFT({text}, 1))"

    def after_first_letter(self, text: str) -> str:
        return f"SUBSTRING({text}, 2, 8000)"

    def seconds(self, date: str) -> str:
        return f"(DATEDIFF_BIG(MILLISECOND, '1970-01-01', {date}) / 1e3)"


class BigQuery(Dialect):
    tells_case, names_values, without_nan = False, True, "IF(IS_NAN({0}), NULL, {0})"

    def seconds(self, date: str) -> str:
        return f"(UNIX_MILLIS(CAST({date} AS TIMESTAMP)) / 1e3)"

    def is_from(self, date: str, milliseconds: int, negated: bool) -> str:
        return f"CAST({date} AS TIMESTAMP) {'<' if negated else '>='} TIMESTAMP '{_timestamp(milliseconds)}'"


class Snowflake(Dialect):
    without_nan = "NULLIF({0}, CAST('NaN' AS DOUBLE))"

    def seconds(self, date: str) -> str:
        return f"({self.double(f'DATE_PART(EPOCH_MILLISECOND, {date})')} / 1000)"


_TESTED = {"sqlite": SQLite, "duckdb": DuckDB, "postgres": Postgres, "mysql": MySQL, "spark": Spark}
_BY_THEIR_DOCS = {"tsql": SQLServer, "bigquery": BigQuery, "snowflake": Snowflake}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "tsql", "mssql": "tsql"}


def dialect_named(name: str) -> Dialect:
    known = {own.value for own in sqlglot.Dialects if own.value}
    key = _OTHER_NAMES.get(name.lower(), name.lower())
    if key not in known:
        raise ConfigError(f"unknown dialect {name!r}. {suggest(name, known)}", ("dialect",))
    if key not in _TESTED:
        warn(
            f"The dialect {key} is untested; {', '.join(_TESTED)} are tested. Compare its results with predict. "
            "Missing values must be NULL, not NaN, and times must be in UTC."
        )
    return (_TESTED | _BY_THEIR_DOCS).get(key, Dialect)(key)


def _timestamp(milliseconds: int, fraction: bool = False) -> str:
    text = date_text(milliseconds / 1e3).replace("T", " ")
    return text + "0000-00-00 00:00:00.000"[len(text) : 23 if fraction else 19]
