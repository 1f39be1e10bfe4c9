"""Exports a model as a Python module that needs only the standard library.

The template `module.py.jinja` has the fixed parts of that module, and this file writes the model's formulas.
"""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import attrs
import jinja2

from rulewright.data.values import MISSING_WORDS
from rulewright.literals import Token, date_text
from rulewright.models import Model
from rulewright.models.formulas import (
    Call,
    Foreign,
    Formula,
    Named,
    Number,
    Text,
    combines_rules,
    is_text,
    split_steps,
)

#: The width to which the items of a long list are wrapped, and the length from which a list counts as long.
_LINE_WIDTH = 110
_LONG_LIST = 80
_FUNCTIONS = {
    "greatest": "max",
    "least": "min",
    "double": "float",
    "missing": "isnan",
    "present": "not isnan",
}


def python(model: Model) -> str:
    """A module without dependencies, with `predict(row)` and `predict_proba(row)` for a dict.

    Parameters
    ----------
    model : Model
        Any model.

    Returns
    -------
    str
        The source of the module. It also has `rule(row)` if the first rule that matches decides, and else
        `score(row)`.
    """
    predictor = model.predictor
    writer = _Writer()

    def output(name: str, *arguments: Any) -> str:
        """Define one output of `Model.expression` under this name, and give the code that refers to it."""
        formula = model.expression(*arguments)
        return writer.translate(formula if isinstance(formula, Named) else Named(name, formula))

    # What each function of the module returns.
    results = {"predict": output("prediction", "prediction")}
    if predictor.has_probabilities:
        probabilities = [
            output(f"probability_{index}", "probability", index) for index in range(len(model.classes))
        ]
        results["predict_proba"] = f"[{', '.join(probabilities)}]"
    if "rule" in predictor.details:
        results["rule"] = output("rule", "rule")
    elif len(predictor.default.points) == 1:
        results["score"] = output("points", "points")
    else:
        totals = [
            f"{label!r}: " + output(f"points_{index}", "points", index)
            for index, label in enumerate(model.classes)
        ]
        results["score"] = f"{{{', '.join(totals)}}}"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rulewright_exports"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(repr=repr, listed=_list_literal, reading=_reading_code)
    return templates.get_template("module.py.jinja").render(
        model=model, outputs=results, writer=writer, missing_words=sorted(MISSING_WORDS)
    )


class _Writer:
    """Translates formulas into Python, and collects what the template must define for that code.

    In the code, `x` is a dict of the row's cells as they were read, in which a missing number is NaN.
    Named values are cached properties of the object `case`.

    Attributes
    ----------
    cells : dict
        The key in `x` of each `Number` and `Text`.
    properties : dict of str to list of str
        The lines of each property's body.
    uses : set of str
        What the module needs functions for, such as "date", "text" or "sqlite".
    """

    def __init__(self) -> None:
        self.cells: dict[Number | Text, str] = {}
        self.properties: dict[str, list[str]] = {}
        self.uses: set[str] = set()
        self._translate_call = cache(self._call)

    def translate(self, node: Formula) -> str:
        """Give the expression that computes a node."""
        match node:
            case Named(name, formula):
                if name not in self.properties:
                    self.properties[name] = self._property_body(formula)
                return f"case.{name}"
            case Number(key) | Text(key):
                while node not in self.cells and key in self.cells.values():  # one column, read in two ways
                    key += "'"
                self.uses.add(node.form if isinstance(node, Number) else "text")
                return f"x[{self.cells.setdefault(node, key)!r}]"
            case Foreign(sql, cells):
                self.uses.add("sqlite")
                dates = [cell.name for cell in cells if isinstance(cell, Number) and cell.form == "date"]
                values = ", ".join(f"{cell.name!r}: {self.translate(cell)}" for cell in cells)
                return f"_in_sqlite({sql!r}, {{{values}}}, {dates!r})"
            case Call():
                return self._translate_call(node)
        return _literal(node)

    def _property_body(self, formula: Formula) -> list[str]:
        """Give the lines that return a formula's value. Each rule becomes an `if` statement."""
        match formula:
            case Call("cases", (*branches, default)):
                lines = []
                for test, value in zip(branches[::2], branches[1::2], strict=True):
                    lines += [f"if {self.translate(test)}:", f"    return {self.translate(value)}"]
                return [*lines, f"return {self.translate(default)}"]
            case Call(operator, (start, *rules)) if combines_rules(formula):
                lines = [f"total = {self.translate(start)}"]
                for rule in rules:
                    test, value, _ = map(self.translate, rule.arguments)
                    lines += [f"if {test}:", f"    total {operator}= {value}"]
                return [*lines, "return total"]
        return f"return {self.translate(formula)}".split("\n")

    def _call(self, node: Call) -> str:
        operator = node.operator
        match node:
            case Call("steps", arguments):
                number, limits, values = split_steps(arguments)
                return (
                    f"{_list_literal(values)}[bisect_left({_list_literal(limits)}, {self.translate(number)})]"
                )
            case Call("<" | "<=" | ">" | ">=", [Number(form="date") as cell, float(seconds)]):
                date = date_text(seconds)
                if Token(date).date() == seconds:  # a date is easier to read, where it is exact
                    return f"{self.translate(cell)} {operator} _seconds({date!r})"
        operands = list(map(self.translate, node.arguments))
        # NaN differs from everything, and yet a missing number must fail != and `not in`.
        may_be_nan = not is_text(node.arguments[0])
        match operator, operands:
            case "!=", [left, right] if may_be_nan:
                return f"({left} < {right} or {left} > {right})"
            case "not in", [left, *listed] if may_be_nan:
                return f"{left} not in {{{', '.join(listed)}}} and not isnan({left})"
            case "in" | "not in", [left, *listed]:
                return f"{left} {operator} {{{', '.join(listed)}}}"
            case "=", _:
                return " == ".join(operands)
            case "<" | "<=" | ">" | ">=" | "!=" | "and", _:
                return f" {operator} ".join(operands)
            case "+", _ if len(operands) > 2:
                return f"sum([{', '.join(operands)}])"
            case "or" | "+" | "-" | "*", _:
                return "(" + f" {operator} ".join(operands) + ")"
            case "/", [left, right]:
                return f"({left} / ({right} or nan))"
            case "cases", [test, value, default]:
                return f"({value} if {test} else {default})"
        return f"{_FUNCTIONS.get(operator, operator)}({', '.join(operands)})"


def _reading_code(cell: Number | Text) -> str:
    """Give the call that reads a cell from `row`. Its options are the cell's fields that are not at their default."""
    options = attrs.asdict(cell, recurse=False, filter=lambda field, value: value != field.default)
    del options["name"]
    converter = "_seconds" if options.pop("form", None) == "date" else "_float"
    if "snaps" in options:
        options["snaps"] = dict(options["snaps"])
    keywords = "".join(f", {name}={_literal(value)}" for name, value in options.items())
    if isinstance(cell, Text):
        return f"_text(row[{cell.name!r}]{keywords})"
    return f"_number({converter}, row[{cell.name!r}]{keywords})"


def _literal(value: object) -> str:
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


def _list_literal(values: Sequence[object]) -> str:
    """Write a list, on several lines if it is long."""
    one_line = repr(list(values))
    if len(one_line) < _LONG_LIST:
        return one_line
    # Spaces within an item are masked, so that lines break only between items.
    items = " ".join(f"{value!r},".replace(" ", "\0") for value in values)
    lines = textwrap.wrap(items, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n    ".join(["[", *lines]).replace("\0", " ") + "\n]"
