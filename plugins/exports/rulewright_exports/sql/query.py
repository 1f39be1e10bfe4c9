"""Translates formulas into SQL. A missing number is NULL, with which no comparison is true."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import attrs

from rulewright.conditions import OPERATORS
from rulewright.conditions.expressions import COMPARISONS
from rulewright.errors import RulewrightError
from rulewright.models.formulas import (
    Call,
    Foreign,
    Formula,
    Named,
    Number,
    Text,
    combines_rules,
    is_text,
    parts_of,
    split_steps,
)
from rulewright_exports.sql.categories import Category
from rulewright_exports.sql.dialects import Dialect
from rulewright_exports.sql.foreign import port
from rulewright_exports.sql.rule_rows import RuleRows

#: Long sums are split into groups, since an expression may be about 1,000 deep and a function have 127 arguments.
_TERMS_A_GROUP = 40
#: No more columns than this get a name, since a query may have only 1,664.
_MAX_SHARED_CELLS = 600
#: A cell's name takes at most so many letters of its column's, since PostgreSQL keeps only 63.
_NAME_LETTERS = 40
#: A sum that could reach this is cast to 64 bits, since a literal has only 32.
_LARGE_TOTAL = 2**30
_STEPS_A_LINE = 4


class Query:
    """The translation of some formulas.

    Values that are used often get a name, so that the database computes them once. They stand in layers, each of
    which may use those before it. Layer 0 holds cells.

    Parameters
    ----------
    formulas : sequence of Formula
        What is to be translated.
    dialect : Dialect
        The database.
    columns : collection of str
        Names that the table is known to have beside those in the formulas. None is given to a value.
    names_cells : bool, default=True
        Whether each cell gets a name. If not, it is cleaned wherever it is used.
    rules_as_data : bool, default=False
        Whether to write the rules as `RuleRows`.
    comments : mapping of Formula to str, optional
        What to say at the end of a rule's line, by its test.
    """

    def __init__(
        self,
        formulas: Sequence[Formula],
        dialect: Dialect,
        columns: Collection[str],
        *,
        names_cells: bool = True,
        rules_as_data: bool = False,
        comments: Mapping[Formula, str] | None = None,
    ) -> None:
        self._dialect = dialect
        self._names_cells = names_cells
        self._comments = comments or {}
        self._nodes = list(parts_of(*formulas))
        calls = [node for node in self._nodes if isinstance(node, Call)]
        # The columns that `assume_clean` lets pass as they are, each with its test.
        self._clean_texts: dict[str, str] = {}
        self._clean_numbers: dict[str, str] = {}
        tested = [node.name for node in self._nodes if isinstance(node, Number | Text | Category)]
        _refuse_clashing_names(tested, dialect)
        self._taken_names = {name.lower() for name in (*tested, *columns)}

        # The names that are not those of cells begin with this, and no column does.
        self._prefix = "rw_"
        while any(name.startswith(self._prefix) for name in self._taken_names):
            self._prefix += "x"

        self._uses = Counter(argument for node in calls for argument in node.arguments)
        for node in calls:
            if node.operator == "steps":  # its number is written once for each limit
                number, limits, _ = split_steps(node.arguments)
                self._uses[number] += len(limits) - 1

        self._rows = RuleRows(self.translate, self._prefix) if rules_as_data else None
        self._layers: dict[int, dict[str, str]] = defaultdict(dict)
        self._names_of_texts: set[str] = set()
        self._reference = Dialect.reference
        # For each translated node, its SQL and the last layer that this uses.
        self._translated: dict[Formula, tuple[str, int]] = {}
        # The last layer that is used by the node being translated.
        self._last_layer = 0

    def expression(self, formula: Formula) -> str:
        """Give the only formula as an expression, which brings its layers with it."""
        self._reference = self._dialect.reference
        body = self.result(formula)
        layers = {self._alias(index): layer for index, layer in sorted(self._layers.items()) if layer}
        return self._dialect.let(layers, body, self._names_of_texts) if layers else body

    def result(self, formula: Formula) -> str:
        """Give the SQL of a formula, in which a lone fraction is a double too."""
        sql = self.translate(formula)
        return self._dialect.double(sql) if isinstance(formula, float) else sql

    def with_layers(self, table: str) -> tuple[str, str]:
        """Add the layers to a table's columns. Give the clause WITH, and what to select from in place of the table.

        Call it once all formulas are translated.
        """
        steps = []
        for index, layer in sorted(self._layers.items()):
            if layer:
                alias = self._alias(index) if index else f"{self._prefix}cleaned"
                query = self._dialect.with_values(table, layer, are_cells=not index)
                steps.append(f"{alias} AS (\n{query}\n)")
                table = alias
        return f"WITH {', '.join(steps)}\n" if steps else "", table

    def assume_clean(self) -> list[str]:
        """From now on, translate for rows that need no cleaning. Give the tests that such a row passes.

        Its categories are spelt as in training, and it has no gap that would be filled.
        """
        dialect = self._dialect
        for cell in self._nodes:
            match cell:
                case Category(name, known, is_complete=True):
                    text = dialect.text(dialect.column(name))
                    is_known = dialect.is_known(text, list(map(dialect.literal, known)))
                    keeps_gaps = cell.fill is None
                    self._clean_texts[name] = f"({text} IS NULL OR {is_known})" if keeps_gaps else is_known
                case Number(name, "number") if cell.fill is not None and not cell.per_cent:
                    # Where NaN equals itself, one comparison rules out both that and NULL.
                    unfilled = self._number(Number(name, codes=cell.codes), keeps_nan=dialect.nan_is_greatest)
                    test = "<> 'NaN'" if dialect.nan_is_greatest else "IS NOT NULL"
                    self._clean_numbers[name] = f"{unfilled} {test}"
        return [*self._clean_texts.values(), *self._clean_numbers.values()]

    def translate(self, node: Formula) -> str:
        """Give the SQL of a node, which is worked out only once, and keep `_last_layer` up to date."""
        if isinstance(node, str | int | float):
            return self._dialect.literal(node)
        outer_layer = self._last_layer
        if node not in self._translated:
            self._last_layer = 0
            self._translated[node] = self._translate_new(node), self._last_layer
        sql, layer = self._translated[node]
        self._last_layer = max(outer_layer, layer)
        return sql

    def _translate_new(self, node: Call | Named | Number | Text | Category | Foreign) -> str:
        match node:
            case Call(operator, arguments) if combines_rules(node):
                return self._combine_rules(operator, *arguments)
            case Call(operator, arguments):
                return self._call(operator, arguments)
            case Foreign():
                return f"({port(node, self._dialect)})"
            case Named(name, formula):
                sql = self.translate(formula)
                if self._uses[node] > 1 and self._dialect.can_name_values:
                    self._last_layer += 1
                    return self._define(self._prefix + name, sql, self._last_layer)
                return sql
            case Number():
                sql = self._number(node)
            case Text():
                sql = self._text(node)
            case Category():
                sql = self._category(node)
        if not self._names_cells or len(self._layers[0]) >= _MAX_SHARED_CELLS:
            return sql
        name = "clean_" + re.sub("[^a-z0-9]+", "_", node.name.lower())[:_NAME_LETTERS]
        while name in self._taken_names:
            name += "_" if name[-1].isdigit() else str(len(self._layers[0]))
        self._taken_names.add(name)
        if not isinstance(node, Number):
            self._names_of_texts.add(name)
        return self._define(name, sql, 0)

    def _define(self, name: str, sql: str, layer: int) -> str:
        """Give a value a name in this layer, and return the SQL that refers to it."""
        self._layers[layer][name] = sql
        return self._reference.format(self._alias(layer), name)

    def _alias(self, layer: int) -> str:
        return f"{self._prefix}layer{layer}"

    def _number(self, cell: Number, keeps_nan: bool = False) -> str:
        dialect = self._dialect
        column = dialect.column(cell.name)
        if cell.name in self._clean_numbers:
            cell = attrs.evolve(cell, fill=None, codes=())
            keeps_nan = True
        readers = {
            "number": dialect.double if keeps_nan else dialect.number,
            "date": dialect.seconds,
            "duration": dialect.duration,
        }
        sql = readers[cell.form](column)
        if cell.per_cent:
            # The sign becomes a power of ten in the text, since 12.3 / 100 is not quite 0.123.
            text = dialect.text(column)
            exponent = "e-2" if cell.per_cent > 1 else ""
            number = dialect.number(f"REPLACE(REPLACE({text}, ' ', ''), '%', '{exponent}')")
            sql = f"CASE WHEN {text} <> REPLACE({text}, '%', '') THEN {number} ELSE {sql} END"
        for code in cell.codes:
            sql = f"NULLIF({sql}, {dialect.literal(code)})"
        if cell.snaps:
            whens = [f"WHEN {dialect.literal(old)} THEN {dialect.literal(new)}" for old, new in cell.snaps]
            sql = f"CASE {sql} {' '.join(whens)} ELSE {sql} END"
        return sql if cell.fill is None else f"COALESCE({sql}, {dialect.literal(cell.fill)})"

    def _text(self, cell: Text) -> str:
        dialect = self._dialect
        sql = f"COALESCE({dialect.text(dialect.column(cell.name))}, {dialect.literal(cell.gap)})"
        if cell.trimmed:
            sql = dialect.trimmed.format(sql)
        if cell.folded:
            sql = f"LOWER(REPLACE({sql}, '  ', ' '))"
        return dialect.cleaned.format(dialect.without_zeros(sql) if cell.without_zeros else sql)

    def _category(self, cell: Category) -> str:
        dialect = self._dialect
        sql = dialect.text(dialect.column(cell.name))
        if cell.name in self._clean_texts:
            return sql
        fill = dialect.literal(cell.fill)
        cleaned = other = dialect.literal(cell.other)
        for form, categories in cell.spellings.items():
            cleaned = dialect.look_up(dialect.exact.format(self._text(form)), categories, cleaned)
        return dialect.category(sql, fill, list(map(dialect.literal, cell.known)), other, cleaned)

    def _call(self, operator: str, arguments: Sequence[Any]) -> str:
        """Write the operators that look into their arguments, and pass the others on."""
        match operator:
            case "<" | "<=" | ">" | ">=" | "=" | "!=":
                return self._comparison(operator.replace("!=", "<>"), *arguments)
            case "matching" if self._rows:
                return self._rows.matching(arguments)
            case "cases":
                *branches, default = arguments
                tests = list(map(self.translate, branches[::2]))
                return self._case(tests, [*branches[1::2], default], 1, branches[::2])
            case "steps":
                number, limits, values = split_steps(arguments)
                tests = [f"{self.translate(number)} <= {limit}" for limit in limits]
                return self._case(tests, values, _STEPS_A_LINE)
        return self._plain_call(operator, arguments)

    def _plain_call(self, operator: str, arguments: Sequence[Any]) -> str:
        """Write an operator around the SQL of its arguments."""
        dialect = self._dialect
        operands = list(map(self.translate, arguments))
        # A constant or a fill would be a whole number or a decimal, which divide, round and overflow otherwise.
        if operator == "/" or (operator in ("+", "-", "*") and isinstance(arguments[0], float)):
            operands[0] = dialect.double(operands[0])
        match operator, operands:
            case "in" | "not in", [cell, *values]:
                is_category = isinstance(arguments[0], Category)
                if is_category and arguments[0].needs_collation:
                    cell = dialect.text(cell)
                if is_category or is_text(arguments[0]):
                    cell = dialect.exact.format(cell)
                if len(values) == 1:
                    return f"{cell} {'=' if operator == 'in' else '<>'} {values[0]}"
                return f"{cell} {operator.upper()} ({', '.join(values)})"
            case "missing", [cell]:
                return f"{cell} IS NULL"
            case "present", [cell]:
                return f"{cell} IS NOT NULL"
            case "and", _:
                return " AND ".join(operands)
            case "/", [dividend, divisor] if not (isinstance(arguments[1], int | float) and arguments[1]):
                return f"({dividend} / NULLIF({divisor}, 0))"
            case "or" | "+" | "-" | "*" | "/", _:
                return "(" + f" {operator.upper()} ".join(operands) + ")"
            case "abs" | "exp", [number]:
                return f"{operator.upper()}({number})"
            case "floor", [number]:
                return dialect.standard("CAST(FLOOR(cell) AS BIGINT)", number)
            case "double", [number]:
                return dialect.double(number)
            case "greatest" | "least", _:
                return _join_in_groups(operands, partial(_extreme, getattr(dialect, operator)))
            case "matching", _:
                terms = [
                    f"\n  CASE WHEN {test} THEN ',{index}' ELSE '' END" for index, test in enumerate(operands)
                ]
                indices = _join_in_groups(["''", *terms], lambda group: f"({dialect.concatenate(group)})")
                return dialect.after_first_letter(indices)
        raise TypeError(operator)

    def _comparison(self, operator: str, left: Formula, right: Formula) -> str:
        if isinstance(left, Number) and isinstance(right, float) and operator in OPERATORS:
            if left.form == "date":
                return self._date_comparison(left, operator, right)
            if not self._names_cells:
                # Only the snap to this threshold, and a fill that passes, change the result.
                snaps = tuple(snap for snap in left.snaps if snap[1] == right)
                fill_passes = left.fill is not None and COMPARISONS[operator](left.fill, right)
                left = attrs.evolve(left, snaps=snaps, fill=left.fill if fill_passes else None)
                nan_fares_as_gap = self._dialect.nan_is_greatest and fill_passes == (">" in operator)
                if nan_fares_as_gap:
                    return f"{self._number(left, keeps_nan=True)} {operator} {self.translate(right)}"
        sides = []
        for side in (left, right):
            sql = self.translate(side)
            if is_text(left):
                sql = self._dialect.exact.format(sql)
            elif isinstance(side, Call):
                # Arithmetic on infinities gives NaN, which some databases put above every number.
                sql = self._dialect.without_nan.format(sql)
            sides.append(sql)
        return f" {operator} ".join(sides)

    def _date_comparison(self, cell: Number, operator: str, seconds: float) -> str:
        """Compare with the first millisecond on the later side of the bound, since `predict` drops what is finer."""
        first = round(seconds * 1e3)
        if first / 1e3 < seconds or (first / 1e3 == seconds and operator in ("<=", ">")):
            first += 1
        column = self._dialect.column(cell.name)
        is_before = "<" in operator
        test = self._dialect.compare_date(column, "<" if is_before else ">=", first)
        fill_passes = cell.fill is not None and (cell.fill < first / 1e3) == is_before
        if fill_passes:
            return f"({test} OR {self._dialect.seconds(column)} IS NULL)"
        return test

    def _combine_rules(self, operator: str, start: Any, *rules: Call) -> str:
        """Write a sum or a product with a line for each rule, which is `cases` of a test and two values."""
        constants = [rule.arguments[1] for rule in rules if not isinstance(rule.arguments[1], Call)]
        if self._rows and operator == "+" and isinstance(start, int) and len(constants) == len(rules):
            return self._rows.total(start, rules)
        first = self.translate(start)
        terms = [
            self._comment(rule.arguments[0])
            + "\n  CASE WHEN {} THEN {} ELSE {} END".format(*map(self.translate, rule.arguments))
            for rule in rules
        ]
        if operator == "+":
            zero = "0"
            if abs(start) + sum(map(abs, constants)) >= _LARGE_TOTAL:
                first = self._dialect.standard("CAST(cell AS BIGINT)", first)
                zero = self._dialect.standard("CAST(cell AS BIGINT)", zero)
            if len(terms) >= _TERMS_A_GROUP:
                terms = [_join_in_groups(terms, lambda group: f"({' + '.join([zero, *group])})")]
        return "(" + f" {operator}".join([first, *terms]) + ")"

    def _case(
        self, tests: list[str], values: Sequence[Formula], whens_a_line: int, rules: Sequence[Formula] = ()
    ) -> str:
        """Write a CASE with a value for each test, and one more for its ELSE. `rules` are the tests' formulas."""
        *results, default = map(self.translate, values)
        whens = [f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=True)]
        lines = [f"\n  {' '.join(batch)}" for batch in _batches(whens, whens_a_line)]
        for index, rule in enumerate(rules):
            lines[index] = self._comment(rule) + lines[index]
        sql = f"CASE{''.join(lines)}\n  ELSE {default}\nEND"
        return self._dialect.double(sql) if any(isinstance(value, float) for value in values) else sql

    def _comment(self, test: Formula) -> str:
        """Give a line to stand above a rule. Nothing in it may end the line, go on with it, or pass for a variable."""
        text = "".join(
            letter if letter.isprintable() and letter not in "\\$" else " "
            for letter in self._comments.get(test, "")
        )
        return text and f"\n  -- {text}"


def _extreme(function: str, numbers: list[str]) -> str:
    """Call the function for the greatest or the least. A lone argument is repeated, or it would aggregate."""
    if len(numbers) == 1:
        numbers *= 2
    return f"{function}({', '.join(numbers)})"


def _batches(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _join_in_groups(terms: list[str], join: Callable[[list[str]], str]) -> str:
    """Join terms in nested groups, none of which is longer than a database takes."""
    while len(terms) > _TERMS_A_GROUP:
        terms = list(map(join, _batches(terms, _TERMS_A_GROUP)))
    return join(terms)


def _refuse_clashing_names(names: list[str], dialect: Dialect) -> None:
    by_lower_case: dict[str, str] = {}
    for name in names:
        if "\0" in name:
            raise RulewrightError(f"No database takes the column name {name!r}. Rename the column.")
        other = by_lower_case.setdefault(name.lower(), name)
        if other != name and not dialect.is_case_sensitive:
            raise RulewrightError(f"In {dialect.name}, {other!r} and {name!r} are one column. Rename one.")
