"""A condition's tree as sqlglot's. A comparison with NULL is not true, so NULL is the missing value."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sqlglot
from sqlglot import exp

from rulewright.conditions import Condition
from rulewright.conditions import expressions as tree
from rulewright.data import Attribute, Value
from rulewright.errors import RulewrightError
from rulewright_exports.sql.dialects import (
    COMPARISONS,
    Dialect,
    Node,
    Plain,
    SQLite,
    call,
    cast,
    whole,
    written,
)

_ARITHMETIC = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}
_EXACT_IN_DOUBLES = 2**53
_JULIAN_DAY_OF_1970 = 2440587.5


class Translator:
    """`share`, if given, names a value that many tests use."""

    def __init__(
        self, dialect: Dialect, attributes: Iterable[Attribute], share: Callable[[Node], Node] | None = None
    ) -> None:
        self._dialect, self._share = dialect, share
        self._attributes = {attribute.name: attribute for attribute in attributes}

    def text(self, condition: Condition) -> str:
        if type(self._dialect) is Plain:
            return condition.to_sql()
        return self._dialect.text(self.test(condition.expression()))

    def test(self, test: tree.Expression) -> Node:
        match test:
            case tree.Compare(tree.Cell(name, True), operator, value):
                return self._dialect.compare_date(self._shared(self._dialect.column(name)), operator, value)
            case tree.Compare(quantity, operator, value):
                number = self.quantity(quantity)
                if ">" in operator or self._share:
                    number = self._shared(self._dialect.without_nan(number))
                return COMPARISONS[operator](this=number, expression=self._dialect.number(value))
            case tree.OneOf():
                return self._one_of(test)
            case tree.IsMissing(name, negated):
                return exp.Not(this=self._is_missing(name)) if negated else self._is_missing(name)
            case tree.Either(first, second):
                return exp.Paren(this=exp.Or(this=self.test(first), expression=self.test(second)))
            case tree.Opaque(condition):
                return exp.Paren(this=self._plugins_own(condition.to_sql()))

    def _shared(self, node: Node) -> Node:
        return self._share(node) if self._share else node

    def quantity(self, quantity: tree.Quantity) -> Node:
        match quantity:
            case tree.Cell(name, True):
                return self._dialect.double(self._dialect.seconds(self._dialect.column(name)))
            case tree.Cell(name):
                return self._dialect.double(self._dialect.column(name))
            case tree.Constant(value):
                return self._dialect.number(value)
            case tree.Magnitude(of):
                return exp.Abs(this=self.quantity(of))
            case tree.Arithmetic(left, operator, right):
                first, second = self.quantity(left), self.quantity(right)
                if operator == "*" and isinstance(first, exp.Add | exp.Sub):
                    first = exp.Paren(this=first)
                if isinstance(second, exp.Add | exp.Sub) or (operator == "*" and isinstance(second, exp.Mul)):
                    second = exp.Paren(this=second)
                return _ARITHMETIC[operator](this=first, expression=second)

    def _cell(self, name: str) -> Node:
        """With NULL for NaN. Categories that are huge integers stay as they are, since doubles would merge them."""
        attribute, column = self._attributes[name], self._dialect.column(name)
        numeric = (
            not attribute.is_date and attribute.values != () and all(map(_is_double, attribute.values or ()))
        )
        if numeric and self._dialect.has_nan:
            return self._dialect.without_nan(self._dialect.double(column))
        return column

    def _one_of(self, test: tree.OneOf) -> Node:
        values, known = list(test.values), self._attributes[test.name].values or ()
        if type(self._dialect) is not Plain and any(isinstance(value, str) for value in known):
            values = list(map(str, values))  # a column that holds both text and numbers is text
        if isinstance(self._dialect, SQLite) and {str(value).lower() for value in known} <= {"true", "false"}:
            # A file's true and false are text to the model, but SQLite may hold them as 1 and 0.
            values += [int(value.lower() == "true") for value in values if isinstance(value, str)]
        cell, listed = self._shared(self._cell(test.name)), list(map(self._dialect.value, values))
        if len(listed) == 1:
            return (exp.NEQ if test.negated else exp.EQ)(this=cell, expression=listed[0])
        found = exp.In(this=cell, expressions=listed)
        return exp.Not(this=found) if test.negated else found

    def _is_missing(self, name: str) -> Node:
        cell = self._cell(name)
        if (
            self._dialect.has_nan and self._attributes[name].values == ()
        ):  # printed rules do not tell the type
            cell = exp.Nullif(this=exp.Lower(this=cast(cell, "TEXT")), expression=self._dialect.value("nan"))
        return exp.Is(this=self._shared(cell), expression=exp.Null())

    def _plugins_own(self, text: str) -> Node:
        """It is written for SQLite."""
        if isinstance(self._dialect, Plain):
            return written(text)
        try:
            root = exp.Paren(this=sqlglot.parse_one(text, read="sqlite"))
        except sqlglot.errors.SqlglotError as error:
            raise RulewrightError(f"A plugin's condition gives SQL that cannot be read: {text}") from error
        for node in reversed(list(root.walk())):  # children first
            if (ported := self._ported(node)) is not None:
                node.replace(ported)
        return root.unnest()

    def _ported(self, node: object) -> Node | None:
        dialect = self._dialect
        if isinstance(node, exp.Column):
            name = {own.lower(): own for own in self._attributes}.get(node.name.lower(), node.name)
            name = node.name if node.name in self._attributes else name
            return self._cell(name) if name in self._attributes else None
        if (
            isinstance(node, exp.Anonymous)
            and node.name.lower() == "julianday"
            and len(node.expressions) == 1
        ):
            date = node.expressions[0].copy()
            seconds = dialect.double(dialect.seconds(cast(date, "TIMESTAMPNTZ") if date.is_string else date))
            days = exp.Div(this=seconds, expression=whole(86_400))
            return exp.Paren(this=exp.Add(this=days, expression=dialect.number(_JULIAN_DAY_OF_1970)))
        if dialect.name == "postgres" and isinstance(node, exp.Mod | exp.Round):
            # PostgreSQL has no remainder of doubles, and rounds them to even. Text keeps every digit.
            exact = [cast(cast(own.copy(), "TEXT"), "DECIMAL") for own in node.iter_expressions()]
            if isinstance(node, exp.Mod):
                return call("MOD", *exact)
            return call("ROUND", exact[0], *(own.copy() for own in list(node.iter_expressions())[1:]))
        return None


def _is_double(value: Value) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < _EXACT_IN_DOUBLES)
