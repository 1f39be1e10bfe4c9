"""A model as a Python module that needs only the standard library."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import attrs
import jinja2

from rulewright.data.values import MISSING_WORDS
from rulewright.literals import Token, date_text
from rulewright.models import Model
from rulewright.models.formulas import Call, Foreign, Formula, Named, Number, Text, parts_of

_WIDTH = 110


def python(model: Model) -> str:
    """A module without dependencies, with `predict(row)` and `predict_proba(row)` for a dict."""
    predictor, writer = model.predictor, _Writer()
    places = range(len(model.classes))
    outputs: dict[str, Any] = {"predict": writer.value("prediction", model.expression("prediction"))}
    if predictor.has_probabilities:
        chances = (writer.value(f"probability_{own}", model.expression("probability", own)) for own in places)
        outputs["predict_proba"] = f"[{', '.join(chances)}]"
    if "rule" in predictor.details:
        outputs["rule"] = writer.value("rule", model.expression("rule"))
    elif len(predictor.default.points) == 1:
        outputs["score"] = writer.value("points", model.expression("points"))
    else:
        totals = (
            f"{model.classes[own]!r}: {writer.value('', model.expression('points', own))}" for own in places
        )
        outputs["score"] = f"{{{', '.join(totals)}}}"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rulewright_exports"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(repr=repr, listed=_listed)
    return templates.get_template("module.py.jinja").render(
        model=model, outputs=outputs, writer=writer, missing_words=sorted(MISSING_WORDS)
    )


class _Writer:
    """In the module, `x` holds the row's cells, where a missing number is NaN, and `case` the named values."""

    def __init__(self) -> None:
        self.cells: dict[Number | Text, str] = {}
        self.properties: dict[str, list[str]] = {}
        #: The functions that the module needs.
        self.uses: set[str] = set()
        self._tests: dict[Formula, str] = {}

    def value(self, name: str, formula: Formula) -> str:
        return self._code(formula if isinstance(formula, Named) else Named(name, formula))

    def reading(self, cell: Number | Text) -> str:
        if isinstance(cell, Text):
            given = attrs.asdict(
                cell, filter=lambda field, own: field.name != "name" and own != field.default
            )
            return f"_text(row[{cell.name!r}]{''.join(f', {key}={own!r}' for key, own in given.items())})"
        options = {
            "per_cent": cell.per_cent,
            "codes": cell.codes,
            "snaps": dict(cell.snaps),
            "fill": cell.fill,
        }
        stated = "".join(f", {key}={_plain(own)}" for key, own in options.items() if own or own == 0)
        return f"_number({'_seconds' if cell.form == 'date' else '_float'}, row[{cell.name!r}]{stated})"

    def _code(self, node: Formula) -> str:
        match node:
            case Named(name, formula):
                if name not in self.properties:
                    self.properties[name] = self._statements(formula)
                return f"case.{name}"
            case Number() | Text():
                key = node.name
                while node not in self.cells and key in self.cells.values():
                    key += "'"
                self.uses.add(node.form if isinstance(node, Number) else "text")
                return f"x[{self.cells.setdefault(node, key)!r}]"
            case Foreign(sql, cells):
                self.uses.add("sqlite")
                dates = [cell.name for cell in cells if isinstance(cell, Number) and cell.form == "date"]
                values = ", ".join(f"{cell.name!r}: {self._code(cell)}" for cell in cells)
                return f"_in_sqlite({sql!r}, {{{values}}}, {dates!r})"
            case Call(operator, arguments):
                if node not in self._tests:
                    self._tests[node] = self._call(operator, arguments)
                return self._tests[node]
        return _plain(node)

    def _statements(self, formula: Formula) -> list[str]:
        """Rules become `if` statements."""
        match formula:
            case Call("cases", (*pairs, default)):
                branches = zip(map(self._code, pairs[::2]), map(self._code, pairs[1::2]), strict=True)
                lines = [line for test, value in branches for line in (f"if {test}:", f"    return {value}")]
                return [*lines, f"return {self._code(default)}"]
            case Call("+" | "*" as sign, (start, *rules)) if all(
                getattr(r, "operator", "") == "cases" for r in rules
            ):
                terms = (map(self._code, own.arguments) for own in rules if isinstance(own, Call))
                lines = [
                    line for test, value, _ in terms for line in (f"if {test}:", f"    total {sign}= {value}")
                ]
                return [f"total = {self._code(start)}", *lines, "return total"]
        return f"return {self._code(formula)}".split("\n")

    def _call(self, operator: str, arguments: Sequence[Any]) -> str:
        if operator == "steps":
            number, *rest = arguments
            tops, values = _listed(rest[: len(rest) // 2]), _listed(rest[len(rest) // 2 :])
            return f"{values}[bisect_left({tops}, {self._code(number)})]"
        codes, is_text = (
            list(map(self._code, arguments)),
            any(isinstance(own, Text) for own in parts_of(*arguments[:1])),
        )
        match operator, arguments:
            case "<" | "<=" | ">" | ">=", [Number(form="date"), float(time)] if (
                Token(date_text(time)).date() == time
            ):
                return f"{codes[0]} {operator} _seconds({date_text(time)!r})"
            case "!=", _ if not is_text:
                return f"({codes[0]} < {codes[1]} or {codes[0]} > {codes[1]})"
            case "<" | "<=" | ">" | ">=" | "=" | "!=", _:
                return f" {'==' if operator == '=' else operator} ".join(codes)
            case "in" | "not in", _:
                present = f" and not isnan({codes[0]})" * (operator == "not in" and not is_text)
                return f"{codes[0]} {operator} {{{', '.join(codes[1:])}}}{present}"
            case "missing" | "present", _:
                return f"{'not ' * (operator == 'present')}isnan({codes[0]})"
            case "and", _:
                return " and ".join(codes)
            case "+", _ if len(codes) > 2:
                return f"sum([{', '.join(codes)}])"
            case "or" | "+" | "-" | "*", _:
                return f"({f' {operator} '.join(codes)})"
            case "/", _:
                return f"({codes[0]} / ({codes[1]} or nan))"
            case "cases", _:
                return f"({codes[1]} if {codes[0]} else {codes[2]})"
        function = {"greatest": "max", "least": "min", "double": "float"}.get(operator, operator)
        return f"{function}({', '.join(codes)})"


def _plain(value: Any) -> str:
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


def _listed(values: Any, indent: int = 0) -> str:
    """A list literal, on several lines if it is long. Lines break only between the items."""
    items = [f"{value!r},".replace(" ", "\0") for value in values]
    if sum(map(len, items)) + len(items) < _WIDTH - 30:
        return repr(list(values))
    lines = textwrap.wrap(" ".join(items), _WIDTH - indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(["[", *(" " * (indent + 4) + line for line in lines), " " * indent + "]"]).replace(
        "\0", " "
    )
