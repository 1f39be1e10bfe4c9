"""Walks a formula, and writes it as one SQL expression. A comparison with NULL is not true, so NULL is a gap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs

from rulewright.errors import RulewrightError
from rulewright.models.formulas import Call, Foreign, Formula, Named, Number, Text, parts_of
from rulewright_exports.sql.dialects import Dialect, Layer
from rulewright_exports.sql.foreign import ported
from rulewright_exports.sql.rule_rows import RuleRows

# Databases limit the depth of an expression to about 1,000, a query's columns to 1,664, and arguments to 127.
_TERMS_A_GROUP, _MAX_SHARED_CELLS = 40, 600
# With more tests than this, each column is converted once, and for DuckDB the rules of a sum are data.
_MANY_TESTS = 100
_STEPS_A_LINE = 4
_ORDERINGS = ("<", "<=", ">", ">=")


class Query:
    def __init__(self, formula: Formula, dialect: Dialect, as_rows: bool = False) -> None:
        self._formula, self._dialect = formula, dialect
        nodes = list(parts_of(formula))
        names = list(dict.fromkeys(node.name for node in nodes if isinstance(node, Number | Text)))
        _refuse_clashing_names(names, dialect)
        self._prefix = "rw_"
        while any(name.lower().startswith(self._prefix) for name in names):
            self._prefix += "x"
        self._uses: Counter[int] = Counter()
        for node in (own for own in nodes if isinstance(own, Call)):
            self._uses.update(map(id, node.arguments))
            self._uses[id(node.arguments[0]) if node.arguments else 0] += (
                len(node.arguments) > 4 and node.operator == "steps"
            )
        tests = sum(
            isinstance(node, Call) and node.operator in (*_ORDERINGS, "in", "not in") for node in nodes
        )
        self._rows = RuleRows(self.sql, self._prefix) if as_rows and len(nodes) > 10 * _MANY_TESTS else None
        self._shares_cells = tests > _MANY_TESTS and dialect.names_values and not self._rows
        self._layers: list[Layer] = [{}]
        self._written: dict[object, tuple[str, int]] = {}
        self._depth = 0

    def text(self) -> str:
        body = self.sql(self._formula)
        layers = {f"{self._prefix}layer{depth}": layer for depth, layer in enumerate(self._layers) if layer}
        return self._dialect.let(layers, body) if layers else body

    def sql(self, node: Formula) -> str:
        if not isinstance(node, Call | Named | Number | Text | Foreign):
            return self._dialect.value(node)
        if node not in self._written:
            outer, self._depth = self._depth, 0
            self._written[node], self._depth = (self._new(node), self._depth), outer
        sql, depth = self._written[node]
        self._depth = max(self._depth, depth)
        return sql

    def _new(self, node: Call | Named | Number | Text | Foreign) -> str:
        match node:
            case Call(operator, arguments):
                return self._call(operator, arguments)
            case Foreign():
                return f"({ported(node, self._dialect)})"
            case Named(name, formula):
                sql = self.sql(formula)
                is_shared = self._uses[id(node)] > 1 and self._dialect.names_values
                return self._named(name, sql, max(self._depth, 1)) if is_shared else sql
        sql = self._number(node) if isinstance(node, Number) else self._text(node)
        if self._shares_cells and len(self._layers[0]) < _MAX_SHARED_CELLS:
            return self._named(f"{type(node).__name__.lower()}{len(self._layers[0])}", sql, 0)
        return sql

    def _named(self, name: str, sql: str, depth: int) -> str:
        self._layers += [{} for _ in range(depth + 1 - len(self._layers))]
        self._layers[depth][self._prefix + name], self._depth = sql, depth + 1
        return self._dialect.named(f"{self._prefix}layer{depth}", self._prefix + name)

    def _number(self, cell: Number) -> str:
        dialect, column = self._dialect, self._dialect.column(cell.name)
        sql = {"number": dialect.number, "date": dialect.seconds, "duration": dialect.duration}[cell.form](
            column
        )
        if cell.per_cent:
            # As a power of ten in the text, since 12.3 / 100 is not quite 0.123.
            text = dialect.text(column)
            signed = f"REPLACE(REPLACE({text}, ' ', ''), '%', '{'e-2' * (cell.per_cent > 1)}')"
            sql = f"CASE WHEN {text} <> REPLACE({text}, '%', '') THEN {dialect.number(signed)} ELSE {sql} END"
        for code in cell.codes:
            sql = f"NULLIF({sql}, {dialect.value(code)})"
        if cell.snaps:
            pairs = " ".join(
                f"WHEN {dialect.value(single)} THEN {dialect.value(own)}" for single, own in cell.snaps
            )
            sql = f"CASE {sql} {pairs} ELSE {sql} END"
        return sql if cell.fill is None else f"COALESCE({sql}, {dialect.value(cell.fill)})"

    def _text(self, cell: Text) -> str:
        dialect = self._dialect
        sql = f"COALESCE({dialect.text(dialect.column(cell.name))}, {dialect.value(cell.gap)})"
        sql = dialect.trimmed(sql) if cell.trimmed else sql
        sql = f"LOWER(REPLACE({sql}, '  ', ' '))" if cell.folded else sql
        return dialect.without_zeros(sql) if cell.without_zeros else sql

    def _call(self, operator: str, arguments: Sequence[Any]) -> str:
        dialect, sql = self._dialect, self.sql
        match operator, arguments:
            case "<" | "<=" | ">" | ">=" | "=" | "!=", [left, right]:
                return self._comparison(left, operator.replace("!=", "<>"), right)
            case "in" | "not in", [cell, *values]:
                subject = dialect.exactly(sql(cell)) if isinstance(cell, Text) else sql(cell)
                return f"{subject} {operator.upper()} ({', '.join(map(sql, values))})"
            case "missing" | "present", [cell]:
                return f"{sql(cell)} IS {'NOT ' * (operator == 'present')}NULL"
            case "and" | "or", _:
                joined = f" {operator.upper()} ".join(map(sql, arguments))
                return joined if operator == "and" else f"({joined})"
            case "+" | "matching", _ if self._rows and (found := self._rows.of(operator, arguments)):
                return found
            case "+" | "*", _:
                return self._chain(operator, arguments)
            case "-", [left, right]:
                return f"({sql(left)} - {sql(right)})"
            case "/", [left, right]:
                return (
                    f"({sql(left)} / {sql(right) if isinstance(right, int) else f'NULLIF({sql(right)}, 0)'})"
                )
            case "abs" | "exp", [number]:
                return f"{operator.upper()}({sql(number)})"
            case "double", [number]:
                return dialect.double(sql(number))
            case "greatest" | "least", _:
                return _grouped(
                    list(map(sql, arguments)),
                    lambda own: f"{getattr(dialect, operator)}({', '.join(own + own[: len(own) < 2])})",
                )
            case "cases", [*pairs, default]:
                return self._case(list(map(sql, pairs[::2])), [*pairs[1::2], default], 1)
            case "steps", [number, *rest]:
                tests = [f"{sql(number)} <= {top}" for top in rest[: len(rest) // 2]]
                return self._case(tests, rest[len(rest) // 2 :], _STEPS_A_LINE)
            case "matching", _:
                terms = [
                    f"\n  CASE WHEN {sql(test)} THEN ',{place}' ELSE '' END"
                    for place, test in enumerate(arguments)
                ]
                return dialect.after_first_letter(
                    _grouped(["''", *terms], lambda own: f"({dialect.joined(own)})")
                )
        raise TypeError(operator)

    def _comparison(self, left: Formula, operator: str, right: Formula) -> str:
        if isinstance(left, Number) and isinstance(right, float) and operator in _ORDERINGS:
            if left.form == "date":
                return self._date_comparison(left, operator, right)
            if not self._shares_cells:
                left = attrs.evolve(left, snaps=tuple(pair for pair in left.snaps if pair[1] == right))
        if isinstance(left, Text) or getattr(left, "operator", "") == "cases":
            return f" {operator} ".join(self._dialect.exactly(self.sql(own)) for own in (left, right))
        # Arithmetic on infinities gives NaN, which some databases put above every number.
        sides = (
            self._dialect.without_nan.format(self.sql(own)) if isinstance(own, Call) else self.sql(own)
            for own in (left, right)
        )
        return f" {operator} ".join(sides)

    def _date_comparison(self, cell: Number, operator: str, seconds: float) -> str:
        """By the first millisecond on the later side of the bound, since `predict` drops what is finer."""
        near, column, before = round(seconds * 1e3), self._dialect.column(cell.name), "<" in operator
        first = near + (near / 1e3 <= seconds if operator in ("<=", ">") else near / 1e3 < seconds)
        test = self._dialect.is_from(column, first, before)
        if cell.fill is not None and (cell.fill < first / 1e3) == before:
            return f"({test} OR {self._dialect.seconds(column)} IS NULL)"
        return test

    def _chain(self, operator: str, arguments: Sequence[Any]) -> str:
        """The rules of a sum or a product stand on a line each."""
        rules: list[Any] = [
            own.arguments for own in arguments[1:] if isinstance(own, Call) and own.operator == "cases"
        ]
        if len(rules) < len(arguments) - 1:
            return f"({f' {operator} '.join(map(self.sql, arguments))})"
        start, zero = self.sql(arguments[0]), "0" if operator == "+" else "1"
        if (
            operator == "+" and abs(arguments[0]) + sum(abs(own[1]) for own in rules) >= 2**30
        ):  # a literal has 32 bits
            start, zero = (self._dialect.standard("CAST(cell AS BIGINT)", own) for own in (start, zero))
        terms = ["\n  CASE WHEN {} THEN {} ELSE {} END".format(*map(self.sql, own)) for own in rules]
        if operator == "+" and len(terms) >= _TERMS_A_GROUP:
            terms = [_grouped(terms, lambda own: f"({' + '.join([zero, *own])})")]
        return f"({f' {operator}'.join([start, *terms])})"

    def _case(self, tests: list[str], values: Sequence[Any], a_line: int) -> str:
        whens = [f"WHEN {test} THEN {self.sql(value)}" for test, value in zip(tests, values, strict=False)]
        lines = [" ".join(whens[start : start + a_line]) for start in range(0, len(whens), a_line)]
        sql = "\n  ".join(["CASE", *lines, f"ELSE {self.sql(values[-1])}"]) + "\nEND"
        return self._dialect.double(sql) if any(isinstance(value, float) for value in values) else sql


def _grouped(terms: list[str], join: Any) -> str:
    while len(terms) > _TERMS_A_GROUP:
        terms = [
            join(terms[start : start + _TERMS_A_GROUP]) for start in range(0, len(terms), _TERMS_A_GROUP)
        ]
    return str(join(terms))


def _refuse_clashing_names(names: list[str], dialect: Dialect) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if "\0" in name:
            raise RulewrightError(f"No database takes the column name {name!r}. Rename the column.")
        if (other := seen.setdefault(name.lower(), name)) != name and not dialect.tells_case:
            raise RulewrightError(f"In {dialect.name}, {other!r} and {name!r} are one column. Rename one.")
