"""What differs between databases: types, NaN, text, dates, and how a value gets a name.

Every method takes and gives pieces of SQL, unless it says otherwise. `Dialect` explains each, and a subclass
overrides those that its database does in another way.
"""

# Older versions of sqlglot lack `exp.Expr`, so the annotations must not be evaluated.
from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from functools import cache

import sqlglot
from sqlglot import exp

from rulewright.data import Value
from rulewright.errors import ConfigError, RulewrightError, suggest, warn
from rulewright.literals import number_text

#: The SQL of named values, by the alias of their layer and then by name. A layer may use those before it.
Layers = dict[str, dict[str, str]]

#: A longer literal is marked as a double, since the conversion of a decimal can be off in the last bit.
_EXACT_DIGITS = 15


class Dialect:
    """Standard SQL in the spelling of any of sqlglot's dialects. It takes times as UTC, and knows no NaN.

    Parameters
    ----------
    name : str
        The name of the dialect in sqlglot.
    """

    #: Whether names that differ only in case are two columns.
    is_case_sensitive = True
    #: Whether `let` works. If not, a value is written out wherever it is used.
    can_name_values = False
    #: Ends a subquery of `let`, if the planner would otherwise copy each value into every place that names it.
    subquery_fence = ""
    #: Whether `let` is quick enough to be used for the cells of every row.
    can_name_cells = False
    #: Whether NaN is above every number.
    nan_is_greatest = False
    #: The functions for the greatest and the least of several numbers, and the operator that joins texts.
    greatest = "GREATEST"
    least = "LEAST"
    concatenation = " || "

    # These are templates for `str.format`.
    #: A number, with NULL for NaN.
    without_nan = "{0}"
    #: A text without the white space around it.
    trimmed = "TRIM({0})"
    #: A text that compares letter by letter.
    exact = "{0}"
    #: The result of cleaning a text, which is never NULL.
    cleaned = "{0}"
    #: A date in a form that compares alike in every session.
    instant = "{0}"
    #: A value that `let` has named, from the alias of its layer and its name.
    reference = "{1}"

    def __init__(self, name: str) -> None:
        self.name = name
        self._generator = sqlglot.Dialect.get_or_raise(name).generator(
            normalize_functions=False, unsupported_level=sqlglot.ErrorLevel.RAISE
        )
        self._transpile = cache(lambda template: self.generate(sqlglot.parse_one(template)))

    def generate(self, node: exp.Expr) -> str:
        """Write a syntax tree of sqlglot in this dialect."""
        try:
            return self._generator.generate(node)
        except sqlglot.errors.SqlglotError as error:
            raise RulewrightError(f"This model cannot be written for {self.name}: {error}") from error

    def standard(self, template: str, argument: str) -> str:
        """Translate a template from sqlglot's own SQL, and put the argument in the place of the word `cell`."""
        return self._transpile(template).replace("cell", argument)

    def column(self, name: str) -> str:
        """Quote the name of a column."""
        return self.generate(exp.Identifier(this=name, quoted=True))

    def table(self, name: str) -> str:
        """Quote each part of a table's name, such as `credit.loans`. A part that has a point must be in quotes."""
        parts = re.findall(r'"(?:[^"]|"")+"|[^.]+', name)
        return ".".join(
            self.column(re.sub(r'^"|"(?!")', "", part) if part[0] == '"' else part) for part in parts
        )

    def literal(self, value: Value | None) -> str:
        """Write a Python value."""
        match value:
            case None:
                return "NULL"
            case bool():
                return self.generate(exp.Boolean(this=value))
            case int():
                return str(value)
            case str():  # no literal can hold the character NUL
                parts = [self.generate(exp.Literal.string(part)) for part in value.split("\0")]
                nul = self.standard("CHR(cell)", "0")
                return f"{self.concatenation}{nul}{self.concatenation}".join(parts)
        if math.isinf(value):
            return self.infinity(value)
        text = number_text(value)
        return f"{text}e0" if len(text) > _EXACT_DIGITS and "e" not in text else text

    def infinity(self, value: float) -> str:
        """Write `math.inf` or `-math.inf`."""
        return self.double(self.literal("Infinity" if value > 0 else "-Infinity"))

    def double(self, sql: str) -> str:
        """Cast to a double."""
        return self.standard("CAST(cell AS DOUBLE)", sql)

    def text(self, sql: str) -> str:
        """Cast to text."""
        return self.standard("CAST(cell AS TEXT)", sql)

    def timestamp(self, text: str) -> str:
        """Cast text to a time without a zone."""
        return self.standard("CAST(cell AS TIMESTAMPNTZ)", text)

    def number(self, column: str) -> str:
        """Read a column of any type as a double, which is what `predict` compares. A gap is NULL."""
        return self.without_nan.format(self.double(column))

    def seconds(self, date: str) -> str:
        """Read a date as seconds since 1970."""
        return self.double(self.standard("TIME_TO_UNIX(cell)", date))

    def duration(self, column: str) -> str:
        """Read a duration as seconds. A database without a type for durations holds the seconds themselves."""
        return self.number(column)

    def without_zeros(self, text: str) -> str:
        """Drop the zeros in front. A text of nothing but zeros keeps one."""
        stripped = self.standard("TRIM(LEADING '0' FROM cell)", text)
        return f"COALESCE(NULLIF({stripped}, ''), {self.standard('SUBSTRING(cell, 1, 1)', text)})"

    def look_up(self, text: str, results: Mapping[str, str | None], default: str) -> str:
        """Give the result that belongs to a text, or else the default. The `results` are Python's texts."""
        whens = [f"WHEN {self.literal(key)} THEN {self.literal(result)}" for key, result in results.items()]
        return f"CASE {text} {' '.join(whens)} ELSE {default} END"

    def category(self, text: str, fill: str, known: list[str], other: str, cleaned: str) -> str:
        """Give a text that is among the `known` as it is, and else `cleaned`, which is one of those or `other`.

        NULL gives `fill`.
        """
        if not known:
            return cleaned
        is_unknown = f"{self.exact.format(text)} NOT IN ({', '.join(known)})"
        filled = text if fill == "NULL" else f"COALESCE({text}, {fill})"
        return f"CASE WHEN {is_unknown}\n    THEN {cleaned}\n    ELSE {filled} END"

    def after_first_letter(self, text: str) -> str:
        """Drop the first letter."""
        return self.standard("SUBSTRING(cell, 2)", text)

    def concatenate(self, texts: list[str]) -> str:
        """Join texts."""
        return self.concatenation.join(texts)

    def compare_date(self, date: str, operator: str, milliseconds: int) -> str:
        """Compare a date by "<" or ">=" with the moment that is so many milliseconds after the start of 1970."""
        moment = self.standard("CAST(cell AS TIMESTAMP)", self.literal(_moment_text(milliseconds)))
        return f"{self.instant.format(date)} {operator} {self.instant.format(moment)}"

    def is_known(self, text: str, known: list[str]) -> str:
        """Test whether a text is among the `known`, of which there is at least one."""
        return f"{self.exact.format(text)} IN ({', '.join(known)})"

    def lazily(self) -> Dialect | None:
        """Give a dialect whose `let` costs nothing in a branch that no row takes, if there is one.

        A subquery does: DuckDB runs it for all rows, and PostgreSQL then keeps the whole query on one core.
        """
        return None

    def let(self, layers: Layers, body: str, texts: Collection[str]) -> str:
        """Give an expression for `body` in which each named value is computed once. `texts` names those of text."""
        source = ""
        for alias, layer in layers.items():
            columns = _select_list(layer, keeps_all=bool(source))
            source = f"\nFROM ({columns}{source}{self.subquery_fence}) AS {alias}"
        return f"(SELECT {body}{source})"

    def with_values(self, table: str, named: dict[str, str], are_cells: bool) -> str:
        """Give a query that adds named values to a whole table. They are cleaned cells, or are computed from those."""
        return f"{_select_list(named, keeps_all=True)}\nFROM {table}"


class SQLite(Dialect):
    """SQLite, which holds dates as text and lets any column hold any type."""

    is_case_sensitive = False
    can_name_values = can_name_cells = True
    subquery_fence = " LIMIT 1 OFFSET 0"
    greatest = "MAX"
    least = "MIN"
    trimmed = "TRIM({0}, CHAR(32, 9, 10, 13, 160))"

    def column(self, name: str) -> str:
        """Use backticks. In double quotes, the name of a column that the table lacks would pass for text."""
        return "`" + name.replace("`", "``") + "`"

    def text(self, sql: str) -> str:
        """Cast to text that compares letter by letter."""
        return f"{super().text(sql)} COLLATE BINARY"

    def infinity(self, value: float) -> str:
        """Write a number that overflows."""
        return "9e999" if value > 0 else "-9e999"

    def number(self, column: str) -> str:
        """Cast only a cell with a digit or the f of infinity. A blank, or any word, would become 0."""
        return f"CAST(CASE WHEN {column} GLOB '*[0-9f]*' THEN {column} END AS REAL)"

    def seconds(self, date: str) -> str:
        """Go by Julian days, rounded to the millisecond."""
        return f"(ROUND((julianday({date}) - julianday('1970-01-01')) * 86400000) / 1000)"

    def compare_date(self, date: str, operator: str, milliseconds: int) -> str:
        """Compare Julian days."""
        return f"julianday({date}) {operator} julianday('{_moment_text(milliseconds)}')"

    def with_values(self, table: str, named: dict[str, str], are_cells: bool) -> str:
        """Keep the planner from copying a computed value into every place that names it."""
        query = super().with_values(table, named, are_cells)
        return query if are_cells else f"{query} LIMIT -1 OFFSET 0"


class Postgres(Dialect):
    """PostgreSQL, in which seconds since 1970 do not depend on the session's time zone, for any type of column."""

    can_name_values = True
    subquery_fence = " LIMIT 1 OFFSET 0"
    nan_is_greatest = True
    without_nan = "NULLIF({0}, 'NaN')"
    trimmed = "TRIM({0}, E' \\t\\r\\n' || CHR(160))"
    instant = "EXTRACT(EPOCH FROM {0})"
    #: It replaces the collation of the column or the session, which may ignore case or accents. A database's own is
    #: always exact, and "C" would know no lower case beyond ASCII.
    collation = "default"

    def text(self, sql: str) -> str:
        """Cast to text that compares letter by letter."""
        return f'{super().text(sql)} COLLATE "{self.collation}"'

    def look_up(self, text: str, results: Mapping[str, str | None], default: str) -> str:
        """Use JSON, since a long CASE takes PostgreSQL seconds to compile."""
        entries = self.literal(json.dumps(results, ensure_ascii=False))
        return f"(COALESCE(CAST({entries} AS JSONB) -> {text}, TO_JSONB(CAST({default} AS TEXT))) #>> '{{}}')"

    def seconds(self, date: str) -> str:
        """Extract the seconds."""
        return self.double(self.instant.format(date))

    def duration(self, column: str) -> str:
        """Extract the seconds of an interval, just as those of a date."""
        return self.seconds(column)

    def with_values(self, table: str, named: dict[str, str], are_cells: bool) -> str:
        """Nest a WITH. The usual fence, OFFSET 0, would keep the whole query on one core."""
        query = super().with_values("rw_rows", named, are_cells)
        return (
            f"WITH rw_rows AS (SELECT * FROM {table})  -- so that each value is computed only once\n{query}"
        )


class DuckDB(Postgres):
    """DuckDB, whose SQL follows that of PostgreSQL."""

    is_case_sensitive = False
    subquery_fence = ""
    collation = "C"
    with_values = Dialect.with_values  # it needs no fence

    def look_up(self, text: str, results: Mapping[str, str | None], default: str) -> str:
        """Use a map, since a CASE would clean the text again for each WHEN."""
        entries = ", ".join(f"{self.literal(key)}: {self.literal(result)}" for key, result in results.items())
        return f"(MAP_EXTRACT(MAP {{{entries}}}, {text}) || [{default}])[1]"

    def category(self, text: str, fill: str, known: list[str], other: str, cleaned: str) -> str:
        """Cast to an enumeration, which is much quicker to test than text."""
        labels = _enumeration([*known, other])
        rest = f"IF({text} IS NULL, {fill}, {cleaned})"
        return f"COALESCE(TRY_CAST({text} AS {labels}),\n    TRY_CAST({rest}\n    AS {labels}))"

    def is_known(self, text: str, known: list[str]) -> str:
        """Cast to an enumeration here too."""
        return f"TRY_CAST({text} AS {_enumeration(known)}) IS NOT NULL"

    def lazily(self) -> Dialect:
        """Give the one that uses lists."""
        return _DuckDBWithLists(self.name)


class _DuckDBWithLists(DuckDB):
    """DuckDB, in which a value gets its name as the one element of a list."""

    reference = "{0}.{1}"

    def let(self, layers: Layers, body: str, texts: Collection[str]) -> str:
        for alias, layer in reversed(layers.items()):
            fields = ",".join(f"\n  {name}: {sql}" for name, sql in layer.items())
            body = f"[{body} FOR {alias} IN [{{{fields}\n}}]][1]"
        return body


class MySQL(Dialect):
    """MySQL and MariaDB."""

    is_case_sensitive = False
    can_name_values = can_name_cells = True
    trimmed = "REGEXP_REPLACE({0}, '^[[:space:]]+|[[:space:]]+$', '')"
    exact = "CAST({0} AS BINARY)"  # even the binary collation ignores spaces at the end
    cleaned = "COALESCE({0}, '')"  # in the mode ORACLE, functions give NULL for empty text

    def literal(self, value: Value | None) -> str:
        """Write text with a backslash in hexadecimal, since what that means depends on the server's mode."""
        if isinstance(value, str) and ("\\" in value or not value.isprintable()):
            return f"_utf8mb4 X'{value.encode().hex()}'"
        return super().literal(value)

    def infinity(self, value: float) -> str:
        """Write the largest double, since there is no infinity."""
        return repr(math.copysign(sys.float_info.max, value))

    def double(self, sql: str) -> str:
        """Cast as both databases do, whatever sqlglot would write."""
        return f"CAST({sql} AS DOUBLE)"

    def text(self, sql: str) -> str:
        """Convert to Unicode, whatever the column's character set. COALESCE turns a BIT from bytes into digits."""
        return f"CONVERT(COALESCE({sql}) USING utf8mb4)"

    def timestamp(self, text: str) -> str:
        """Keep the milliseconds, which a plain DATETIME drops."""
        return f"CAST({text} AS DATETIME(3))"

    def number(self, column: str) -> str:
        """Cast only a cell with a digit. A blank, or any word, would become 0."""
        value = f"COALESCE({column})"  # or else a BIT would be bytes, and in MySQL an ENUM its position
        return f"CAST(IF({value} REGEXP '[0-9]', {value}, NULL) AS DOUBLE)"

    def duration(self, column: str) -> str:
        """Take a TIME too, which as a number would be its digits: 13000 for 01:30:00."""
        return f"IF({column} LIKE '%:%', {self.double(f'TIME_TO_SEC({column})')}, {self.number(column)})"

    def seconds(self, date: str) -> str:
        """Subtract the start of 1970, which involves no time zone."""
        return f"(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {date}) / 1e6)"

    def concatenate(self, texts: list[str]) -> str:
        """Call CONCAT, since `||` means OR."""
        return f"CONCAT({', '.join(texts)})"

    def compare_date(self, date: str, operator: str, milliseconds: int) -> str:
        """Compare with a DATETIME."""
        return f"{date} {operator} {self.timestamp(self.literal(_moment_text(milliseconds)))}"

    def let(self, layers: Layers, body: str, texts: Collection[str]) -> str:
        """Use JSON_TABLE, which sees the row, whereas a subquery in FROM does not.

        RAND() is always below 1, and keeps the subquery out of MariaDB's cache. That cache looks rows up by their
        columns' collation, and so would give Peru the result of Perú.
        """
        tables = []
        for alias, layer in layers.items():
            columns = []
            for index, name in enumerate(layer):
                kind = "TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" if name in texts else "DOUBLE"
                columns.append(f"{name} {kind} PATH '$[{index}]'")
            values = ", ".join(layer.values())
            tables.append(f"JSON_TABLE(JSON_ARRAY({values}), '$' COLUMNS ({', '.join(columns)})) AS {alias}")
        return f"(SELECT {body} FROM {', '.join(tables)} WHERE RAND() < 1)"


class Spark(Dialect):
    """Spark SQL, which puts a variable in the place of `${...}`, even between quotes."""

    is_case_sensitive = False
    can_name_values = True
    without_nan = "NULLIF({0}, 'NaN')"
    trimmed = "BTRIM({0}, ' \\t\\r\\n\\u00a0')"
    reference = "{0}.{1}"

    def generate(self, node: exp.Expr) -> str:
        """Escape what would be read as a variable."""
        return super().generate(node).replace("${", "$\\{")

    def column(self, name: str) -> str:
        """Refuse a name that would be read as a variable, since a name has no escapes."""
        if "${" in name:
            raise RulewrightError(f"Spark reads `${{` in the name {name!r} as a variable. Rename the column.")
        return super().column(name)

    def seconds(self, date: str) -> str:
        """Take a time without a zone as UTC, and not as the session's time."""
        return (
            f"(IF(TYPEOF({date}) = 'timestamp', UNIX_MICROS(CAST({date} AS TIMESTAMP)), TIMESTAMPDIFF("
            f"MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({date} AS TIMESTAMP_NTZ))) / 1e6)"
        )

    def duration(self, column: str) -> str:
        """Go by a decimal, to which an interval can be cast."""
        return self.double(f"CAST({column} AS DECIMAL(24, 6))")

    def compare_date(self, date: str, operator: str, milliseconds: int) -> str:
        """Compare with the last microsecond before the moment, as text.

        Spark reads text as the column's own type, and so in no session's time zone.
        """
        moment = _moment_text(milliseconds - 1)
        fraction = "999" if "." in moment else ".000999"
        return f"{date} {'<=' if operator == '<' else '>'} '{moment}{fraction}Z'"

    def lazily(self) -> Dialect:
        """Give this one."""
        return self

    def let(self, layers: Layers, body: str, texts: Collection[str]) -> str:
        """Use a lambda for each layer, since Spark takes few correlated subqueries."""
        for alias, layer in reversed(layers.items()):
            fields = ", ".join(f"'{name}', {sql}" for name, sql in layer.items())
            body = f"ELEMENT_AT(TRANSFORM(ARRAY(NAMED_STRUCT({fields})), {alias} -> {body}), 1)"
        return body


class SQLServer(Dialect):
    """Microsoft's T-SQL, as its documentation has it."""

    can_name_values = True
    concatenation = " + "
    exact = "{0} COLLATE Latin1_General_100_BIN2"

    def literal(self, value: Value | None) -> str:
        """Write a boolean as a bit, and mark text as Unicode."""
        if isinstance(value, bool):
            return f"CAST({value:d} AS BIT)"
        sql = super().literal(value)
        return f"N{sql}" if isinstance(value, str) else sql

    def text(self, sql: str) -> str:
        """Cast to Unicode text."""
        return f"CAST({sql} AS NVARCHAR(4000))"

    def seconds(self, date: str) -> str:
        """Subtract the start of 1970."""
        return f"(DATEDIFF_BIG(MILLISECOND, '1970-01-01', {date}) / 1e3)"

    def without_zeros(self, text: str) -> str:
        """Search for the first letter that is no zero."""
        return f"COALESCE(NULLIF(SUBSTRING({text}, PATINDEX('%[^0]%', {text} + '.'), 4000), ''), LEFT({text}, 1))"

    def after_first_letter(self, text: str) -> str:
        """Give SUBSTRING the length that it requires."""
        return f"SUBSTRING({text}, 2, 8000)"


class BigQuery(Dialect):
    """Google's BigQuery, as its documentation has it."""

    is_case_sensitive = False
    can_name_values = True
    without_nan = "IF(IS_NAN({0}), NULL, {0})"

    def seconds(self, date: str) -> str:
        """Go by a timestamp, whatever the type of the column."""
        return f"(UNIX_MILLIS(CAST({date} AS TIMESTAMP)) / 1e3)"

    def compare_date(self, date: str, operator: str, milliseconds: int) -> str:
        """Compare timestamps, whatever the type of the column."""
        return f"CAST({date} AS TIMESTAMP) {operator} TIMESTAMP '{_moment_text(milliseconds)}'"


class Snowflake(Dialect):
    """Snowflake, as its documentation has it."""

    without_nan = "NULLIF({0}, CAST('NaN' AS DOUBLE))"

    def seconds(self, date: str) -> str:
        """Go by milliseconds since 1970."""
        return f"(CAST(DATE_PART(EPOCH_MILLISECOND, {date}) AS DOUBLE) / 1000)"


_TESTED = {"sqlite": SQLite, "duckdb": DuckDB, "postgres": Postgres, "mysql": MySQL, "spark": Spark}
_UNTESTED = {"tsql": SQLServer, "bigquery": BigQuery, "snowflake": Snowflake}
_SYNONYMS = {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "tsql", "mssql": "tsql"}


def dialect_named(name: str) -> Dialect:
    """Give the dialect that a user named. Warn if it is untested, and raise a `ConfigError` if sqlglot lacks it."""
    known = {dialect.value for dialect in sqlglot.Dialects if dialect.value}
    key = _SYNONYMS.get(name.lower(), name.lower())
    if key not in known:
        raise ConfigError(f"unknown dialect {name!r}. {suggest(name, known)}", ("dialect",))
    if key not in _TESTED:
        warn(
            f"The dialect {key} is untested; {', '.join(_TESTED)} are tested. Compare its results with predict. "
            "Missing values must be NULL, not NaN, and times must be in UTC."
        )
    return (_TESTED | _UNTESTED).get(key, Dialect)(key)


def _select_list(named: dict[str, str], keeps_all: bool) -> str:
    """Begin a SELECT of some SQL by name, each on lines of its own, perhaps after all the columns of its source."""
    columns = ",".join(f"\n  {sql} AS {name}" for name, sql in named.items())
    return f"SELECT *,{columns}" if keeps_all else f"SELECT{columns}"


def _enumeration(labels: list[str]) -> str:
    """Write DuckDB's type for these texts."""
    return f"ENUM({', '.join(labels)})"


def _moment_text(milliseconds: int) -> str:
    """Write a moment as 2024-01-31 09:30:00, with its milliseconds unless they are zero."""
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)
    return moment.isoformat(" ", "milliseconds").removesuffix(".000")
