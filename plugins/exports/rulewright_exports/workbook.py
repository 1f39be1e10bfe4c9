"""A model as a workbook: its rules, and a sheet of live formulas that scores pasted rows."""

import io
from collections.abc import Sequence
from typing import Annotated, Any

from annotated_types import Ge, Le
from openpyxl import Workbook
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from rulewright.data.values import MISSING_WORDS
from rulewright.errors import RulewrightError
from rulewright.models import Model
from rulewright.models.formulas import Call, Foreign, Formula, Named, Number, Output, Text, parts_of
from rulewright_engine.sheets import literal_row

_MAX_RULES, _MAX_FORMULA, _MAX_LITERAL, _MAX_NESTING = 250, 8192, 255, 50
_DAY_OF_1970 = 25569
# Stands for the number of the row. No literal holds it, since a workbook cannot.
_ROW = "\0"


def xlsx(model: Model, rows: Annotated[int, Ge(1), Le(100_000)] = 10_000) -> bytes:
    """A workbook with the rules, and formulas that score so many pasted `rows`."""
    if not model.predictor.is_editable or len(model.predictor.rules) > _MAX_RULES:
        raise RulewrightError(f"A workbook takes a list, a set or a scorecard of up to {_MAX_RULES} rules.")
    book = Workbook(write_only=True)
    _write_rules(book.create_sheet("Rules"), model)
    _write_formulas(book.create_sheet("Score"), model, rows)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def _write_rules(sheet: Any, model: Model) -> None:
    predictor, frame = model.predictor, model.predictor.to_frame()
    for place, name in enumerate(frame, start=1):
        sheet.column_dimensions[get_column_letter(place)].width = 70 if name == "conditions" else 18
    how = "To score rows, paste their values under the yellow headings of the sheet Score, and leave gaps empty."
    constants = predictor.constants().items()
    for row in [*([own] for own in (*model.legend(), how)), *constants]:
        sheet.append(literal_row(sheet, row))
    for title, table in {"": frame, **predictor.tables()}.items():
        for heading in ([], [title], table.columns):
            sheet.append(literal_row(sheet, heading, Font(bold=True)))
        for values in table.itertuples(index=False):
            sheet.append(literal_row(sheet, values))
    for row in [[], *([line] for line in str(model).splitlines() if not line.startswith("#"))]:
        sheet.append(literal_row(sheet, row))


def _write_formulas(sheet: Any, model: Model, rows: int) -> None:
    names, predictor = [own.name for own in model.tested], model.predictor
    outputs: dict[str, tuple[Output, int]] = {"prediction": ("prediction", 0)}
    if predictor.has_probabilities:
        outputs |= {
            f"probability_{label}": ("probability", place) for place, label in enumerate(model.classes)
        }
    outputs |= {detail: (detail, 0) for detail in predictor.details if detail != "points"}
    columns = _Columns(names, len(outputs))
    for index, (rule, test) in enumerate(zip(predictor.rules, model.tests, strict=True)):
        columns.helper(test, rule.name or f"rule {index}")
    formulas = [*(columns.text(model.expression(*own)) for own in outputs.values()), *columns.formulas]
    if max(map(len, formulas)) > _MAX_FORMULA - 1000:
        raise RulewrightError(
            f"A formula of this model would pass a spreadsheet's limit of {_MAX_FORMULA:,} letters."
        )
    headings = literal_row(sheet, [*names, *outputs, *columns.headings], Font(bold=True))
    for place, cell in enumerate(headings):
        sheet.column_dimensions[get_column_letter(place + 1)].width = max(12, min(len(cell.value) + 3, 40))
        if place < len(names) + len(outputs):
            cell.fill = PatternFill("solid", fgColor="FFF2CC" if place < len(names) else "D9EAD3")
    sheet.freeze_panes = "A2"
    if names:  # a row without cells is scored as a case of gaps, in pale letters
        area = f"{get_column_letter(len(names) + 1)}2:{get_column_letter(len(headings))}{rows + 1}"
        empty = f"COUNTA($A2:${get_column_letter(len(names))}2)=0"
        sheet.conditional_formatting.add(area, FormulaRule([empty], font=Font(color="D0D0D0")))
    sheet.append(headings)
    for row in map(str, range(2, rows + 2)):
        sheet.append([*[None] * len(names), *(f"={formula.replace(_ROW, row)}" for formula in formulas)])


class _Columns:
    """Each cell as it is read, each rule and each named value gets a helper column. A missing number is empty text."""

    def __init__(self, names: Sequence[str], outputs: int) -> None:
        self._inputs = {
            name: f"${get_column_letter(place)}{_ROW}" for place, name in enumerate(names, start=1)
        }
        self._first, self._places = len(names) + outputs + 1, dict[object, str]()
        self.headings: list[str] = []
        self.formulas: list[str] = []

    def helper(self, node: Formula, heading: str) -> str:
        key = node.name if isinstance(node, Named) else node
        if key not in self._places:
            self._places[key] = self._added(heading, self._definition(node))
        return self._places[key]

    def _added(self, heading: str, formula: str) -> str:
        self.headings.append(heading)
        self.formulas.append(formula)
        return f"${get_column_letter(self._first + len(self.formulas) - 1)}{_ROW}"

    def text(self, node: Formula) -> str:
        if isinstance(node, Number | Text | Named):
            return self.helper(node, node.name if isinstance(node, Named) else f"{node.name} as read")
        if isinstance(node, Call | Foreign):
            return self._places.get(node) or self._definition(node)
        if not isinstance(node, str):
            return repr(node).upper()
        if len(node) > _MAX_LITERAL or any(letter < " " and letter not in "\t\n" for letter in node):
            raise RulewrightError(f"A spreadsheet's formula cannot hold the text {node[:40]!r}.")
        return '"' + node.replace('"', '""') + '"'

    def _definition(self, node: Formula) -> str:
        match node:
            case Named(_, formula):
                return self.text(formula)
            case Number():
                return self._number(node)
            case Text(name, folded, without_zeros, gap, trimmed):
                raw = self._inputs[name]
                raw = f"IF(ISBLANK({raw}),{self.text(gap)},{raw})" if gap else raw
                text = f'TRIM(SUBSTITUTE(SUBSTITUTE({raw}&"","\u00a0"," "),CHAR(9)," "))'
                text = f"LOWER({text})" if folded else text if trimmed else f'{raw}&""'
                if not without_zeros:
                    return text
                text = self._added(f"{name} as text", text)
                others = f'SUBSTITUTE({text},"0","")'
                return f'IF({others}="",LEFT({text}),MID({text},FIND(LEFT({others}),{text}),LEN({text})))'
            case Call(operator, arguments):
                return self._call(operator, arguments)
        raise RulewrightError("A workbook cannot state a plugin's condition that has no expression().")

    def _number(self, cell: Number) -> str:
        """Text that is no number gives an error, which shows in the prediction."""
        raw, gap = self._inputs[cell.name], '""' if cell.fill is None else repr(cell.fill)
        value = f"VALUE({raw})"
        if cell.form != "number":
            value = f"ROUND(({value}-{_DAY_OF_1970 * (cell.form == 'date')})*86400,3)"
        elif cell.per_cent == 1:
            value = f'ROUND({value}*IF(OR(LEFT(CELL("format",{raw}))="P",RIGHT({raw})="%"),100,1),12)'
        read = f"IF({_among(value, cell.codes)},{gap},{value})" if cell.codes else value
        for single, double in cell.snaps:
            read = f"IF({value}={single!r},{double!r},{read})"
        words = self._array(sorted(MISSING_WORDS))
        return f'IF(SUMPRODUCT(--EXACT(LOWER(TRIM({raw}&"")),{words})),{gap},{read})'

    def _array(self, values: Sequence[Any]) -> str:
        return "{" + ",".join(map(self.text, values)) + "}"

    def _call(self, operator: str, arguments: Sequence[Any]) -> str:
        if operator == "steps":
            number, *rest = arguments
            tops, values = rest[: len(rest) // 2], rest[len(rest) // 2 :]
            return f"INDEX({self._array(values)},1,1+SUMPRODUCT(--({self.text(number)}>{self._array(tops)})))"
        texts, cells = list(map(self.text, arguments)), list(parts_of(*arguments))
        is_text = any(isinstance(own, Text) for own in parts_of(*arguments[:1]))
        match operator:
            case "in" | "not in" if is_text:
                count = f"SUMPRODUCT(--EXACT({texts[0]},{self._array(arguments[1:])}))"
                return count + (">0" if operator == "in" else "=0")
            case "=" | "!=" if is_text and not isinstance(arguments[0], Named):
                return f"{'NOT' * (operator != '=')}(EXACT({texts[0]},{texts[1]}))"
            case "in" | "not in":
                return (
                    f'IF({texts[0]}="",FALSE,{"NOT" * (operator != "in")}({_among(texts[0], arguments[1:])}))'
                )
            case "<" | "<=" | ">" | ">=" | "=" | "!=":
                test = operator.replace("!=", "<>").join(texts)
                if any(isinstance(own, Named) for own in arguments):
                    return test
                divisors = (
                    own.arguments[1] for own in cells if isinstance(own, Call) and own.operator == "/"
                )
                gaps = [
                    f'{self.text(own)}=""' for own in cells if isinstance(own, Number) and own.fill is None
                ]
                for gap in reversed([*gaps, *(f"{self.text(own)}=0" for own in divisors)]):
                    test = f"IF({gap},FALSE,{test})"
                return test
            case "missing" | "present":
                return f'{texts[0]}{"=" if operator == "missing" else "<>"}""'
            case "+" | "-" | "*" | "/":
                return f"({operator.join(texts)})"
            case "cases":
                return self._cases(texts)
            case "double":
                return texts[0]
        return f"{ {'greatest': 'MAX', 'least': 'MIN'}.get(operator, operator.upper()) }({','.join(texts)})"

    def _cases(self, texts: list[str]) -> str:
        formula = texts[-1]
        for depth, place in enumerate(range(len(texts) - 3, -1, -2), start=1):
            formula = f"IF({texts[place]},{texts[place + 1]},{formula})"
            formula = self._added("later rules", formula) if depth % _MAX_NESTING == 0 else formula
        return formula


def _among(number: str, values: Sequence[float]) -> str:
    return f"OR({','.join(f'{number}={value!r}' for value in values)})"
