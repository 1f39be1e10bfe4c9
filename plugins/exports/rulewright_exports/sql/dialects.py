"""Where databases differ in more than sqlglot's spelling: NaN, dates, and how a value gets a name."""

import math
import re
from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

import sqlglot
from sqlglot import exp

from rulewright.conditions import Operator
from rulewright.data import Value
from rulewright.errors import ConfigError, RulewrightError, suggest, warn
from rulewright.literals import date_text, number_text

Node: TypeAlias = "exp.Expr"
#: Named values. Those of a layer may use those of the layers before it.
Layer = dict[str, Node]

COMPARISONS = {"<=": exp.LTE, ">": exp.GT, "<": exp.LT, ">=": exp.GTE}

# A longer literal must be read as a double, since a decimal's conversion can be off in the last bit.
_EXACT_DIGITS = 15
_MAX_ARGUMENTS = 100  # SQLite allows 127


def call(function: str, *arguments: Node) -> Node:
    return exp.Anonymous(this=function, expressions=list(arguments))


def written(text: str) -> Node:
    """SQL that is finished text."""
    return exp.Var(this=text)


def whole(number: int) -> Node:
    return exp.Literal.number(number)


def cast(node: Node, kind: str) -> Node:
    return exp.Cast(this=node, to=exp.DataType(this=exp.DataType.Type[kind]))


class Dialect:
    """Standard SQL in the spelling of any of sqlglot's dialects. It takes times as UTC, and knows no NaN."""

    #: Whether a column can hold NaN, which then is greater than every number.
    has_nan = False
    #: Whether names that differ only in case are two columns.
    tells_case = True
    #: sqlglot's own node would guard against NULL, at a length that grows with the square of the classes.
    greatest_function = "GREATEST"

    def __init__(self, name: str) -> None:
        self.name = name
        self._generator = sqlglot.Dialect.get_or_raise(name).generator(
            normalize_functions=False, unsupported_level=sqlglot.ErrorLevel.RAISE
        )

    def text(self, node: Node) -> str:
        try:
            return self._generator.generate(node)
        except sqlglot.errors.SqlglotError as error:
            raise RulewrightError(f"This model cannot be written for {self.name}: {error}") from error

    def column(self, name: str) -> Node:
        return exp.Column(this=exp.Identifier(this=name, quoted=True))

    def value(self, value: Value) -> Node:
        """A label or a category."""
        if isinstance(value, bool):
            return exp.Boolean(this=value)
        if not isinstance(value, str):
            return whole(value) if isinstance(value, int) else self.number(value, repr(value))
        parts: list[Node] = [
            exp.Chr(expressions=[whole(0)]) if part == "\0" else exp.Literal.string(part)
            for part in re.split("(\0)", value)
        ]
        return reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts)

    def number(self, number: float, text: str | None = None) -> Node:
        if math.isinf(number):
            return cast(exp.Literal.string("Infinity" if number > 0 else "-Infinity"), "DOUBLE")
        text = text or number_text(number)
        return exp.Literal(
            this=text + "e0" * (len(text) > _EXACT_DIGITS and "e" not in text), is_string=False
        )

    def double(self, node: Node) -> Node:
        """`predict` compares doubles, whatever the type of the column."""
        return cast(node, "DOUBLE")

    def without_nan(self, number: Node) -> Node:
        if not self.has_nan:
            return number
        return exp.Nullif(this=number, expression=self.value("NaN"))

    def seconds(self, date: Node) -> Node:
        """Since 1970."""
        return exp.TimeToUnix(this=date)

    def compare_date(self, date: Node, operator: Operator, seconds: float) -> Node:
        first = _first_after(operator, seconds)
        return (exp.LT if "<" in operator else exp.GTE)(
            this=self._instant(date),
            expression=self._instant(cast(exp.Literal.string(_timestamp(first)), "TIMESTAMP")),
        )

    def greatest(self, nodes: Sequence[Node]) -> Node:
        if len(nodes) > _MAX_ARGUMENTS:
            return self.greatest([self.greatest(nodes[:_MAX_ARGUMENTS]), *nodes[_MAX_ARGUMENTS:]])
        return call(self.greatest_function, *nodes) if len(nodes) > 1 else nodes[0]

    def named(self, layer: str, name: str) -> Node:
        """A value of a layer."""
        return exp.Column(this=exp.Identifier(this=name, quoted=False))

    def let(self, layers: dict[str, Layer], body: Node) -> Node:
        """`body`, with each named value worked out once."""
        source = None
        for place, (alias, layer) in enumerate(layers.items()):
            values = [exp.Alias(this=node, alias=exp.to_identifier(name)) for name, node in layer.items()]
            select = exp.Select(expressions=[exp.Star()] * bool(place) + values)
            select = select.from_(source, copy=False) if source else select
            source = self._kept_apart(select).subquery(alias, copy=False)
        return (
            exp.Select(expressions=[body]).from_(source, copy=False).subquery(copy=False) if source else body
        )

    def _instant(self, date: Node) -> Node:
        return date

    def _kept_apart(self, select: exp.Select) -> exp.Select:
        return select


class _Flattening(Dialect):
    def _kept_apart(self, select: exp.Select) -> exp.Select:
        """Without an offset, the planner copies each value into every place that names it."""
        return select.limit(1, copy=False).offset(0, copy=False)


class Plain(_Flattening):
    """SQLite, with columns compared as they are."""

    tells_case, greatest_function = False, "MAX"

    def __init__(self, name: str = "sqlite") -> None:
        super().__init__(name)

    def number(self, number: float, text: str | None = None) -> Node:
        return written((text or number_text(number)).replace("inf", "9e999"))

    def double(self, node: Node) -> Node:
        return node

    def seconds(self, date: Node) -> Node:
        days = exp.Sub(this=call("julianday", date), expression=call("julianday", self.value("1970-01-01")))
        milliseconds = call("ROUND", exp.Mul(this=exp.Paren(this=days), expression=whole(86_400_000)))
        return exp.Paren(this=exp.Div(this=milliseconds, expression=whole(1000), typed=True, safe=True))

    def compare_date(self, date: Node, operator: Operator, seconds: float) -> Node:
        return COMPARISONS[operator](
            this=call("julianday", date), expression=call("julianday", self.value(date_text(seconds)))
        )


class SQLite(Plain):
    def column(self, name: str) -> Node:
        """In double quotes, the name of a column that the table lacks would pass for text."""
        return written("`" + name.replace("`", "``") + "`")

    def double(self, node: Node) -> Node:
        return cast(node, "DOUBLE")


class DuckDB(Dialect):
    has_nan, tells_case = True, False

    def seconds(self, date: Node) -> Node:
        return exp.Extract(this=written("EPOCH"), expression=date)

    def _instant(self, date: Node) -> Node:
        """Seconds since 1970 do not depend on the session's time zone, for any type of column."""
        return self.seconds(date)


class Postgres(_Flattening, DuckDB):
    tells_case = True


class Spark(Dialect):
    has_nan, tells_case = True, False

    def text(self, node: Node) -> str:
        """Spark would put a variable in the place of `${...}`, even between quotes."""
        return super().text(node).replace("${", "$\\{")

    def column(self, name: str) -> Node:
        if re.search(r"\$\{", name):
            raise RulewrightError(f"Spark reads `${{` in the name {name!r} as a variable. Rename the column.")
        return super().column(name)

    def seconds(self, date: Node) -> Node:
        cell = self.text(date)
        return written(
            f"(IF(TYPEOF({cell}) = 'timestamp', UNIX_MICROS(CAST({cell} AS TIMESTAMP)), TIMESTAMPDIFF("
            f"MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({cell} AS TIMESTAMP_NTZ))) / 1e6)"
        )

    def compare_date(self, date: Node, operator: Operator, seconds: float) -> Node:
        """Spark reads text as the column's own type, and so in no session's time zone."""
        last = _timestamp(_first_after(operator, seconds) - 1, fraction=True) + "999Z"
        return (exp.LTE if "<" in operator else exp.GT)(this=date, expression=self.value(last))

    def named(self, layer: str, name: str) -> Node:
        return exp.column(name, layer)

    def let(self, layers: dict[str, Layer], body: Node) -> Node:
        """A lambda, as Spark takes few correlated subqueries."""
        for alias, layer in reversed(layers.items()):
            fields = (part for name, node in layer.items() for part in (self.value(name), node))
            function = exp.Lambda(this=body, expressions=[exp.to_identifier(alias)])
            mapped = call("TRANSFORM", call("ARRAY", call("NAMED_STRUCT", *fields)), function)
            body = call("ELEMENT_AT", mapped, whole(1))
        return body


_TESTED = {"sqlite": SQLite, "duckdb": DuckDB, "postgres": Postgres, "spark": Spark}


def dialect_named(name: str | None) -> Dialect:
    if name is None:
        return Plain()
    known = {own.value for own in sqlglot.Dialects if own.value}
    key = name.lower().replace("postgresql", "postgres")
    if key not in known:
        raise ConfigError(f"unknown dialect {name!r}. {suggest(name, known)}", ("dialect",))
    if key not in _TESTED:
        warn(
            f"The dialect {key} is untested; {', '.join(_TESTED)} are tested. Compare its results with predict. "
            "Missing values must be NULL, not NaN, and times must be in UTC."
        )
    return _TESTED.get(key, Dialect)(key)


def _first_after(operator: Operator, seconds: float) -> int:
    """The first millisecond on the later side of the bound. `predict` drops what is finer."""
    near = round(seconds * 1e3)
    return near + (near / 1e3 <= seconds if operator in ("<=", ">") else near / 1e3 < seconds)


def _timestamp(milliseconds: int, fraction: bool = False) -> str:
    text = date_text(milliseconds / 1e3).replace("T", " ")
    return text + "0000-00-00 00:00:00.000"[len(text) : 23 if fraction else 19]
