"""Exports a model as a workbook: a sheet of its rules, and a sheet of live formulas that scores pasted rows."""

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
from rulewright.models.formulas import (
    Call,
    Foreign,
    Formula,
    Named,
    Number,
    Text,
    is_text,
    parts_of,
    split_steps,
)
from rulewright_engine.sheets import literal_row

# Spreadsheets limit the arguments of a function, the letters of a formula and of a text in it, and its nesting.
_MAX_RULES = 250
_MAX_FORMULA = 8192
_MAX_LITERAL = 255
_MAX_NESTING = 50
#: The letters by which a formula may grow when the numbers of rows are put in.
_ROOM_FOR_ROW_NUMBERS = 1000
#: A spreadsheet counts dates in days, from the end of 1899.
_DAY_OF_1970 = 25569
#: Stands for the number of the row in a formula. No literal holds it, since a workbook cannot.
_ROW = "\0"
_YELLOW = "FFF2CC"
_GREEN = "D9EAD3"
_FUNCTIONS = {"greatest": "MAX", "least": "MIN"}


def xlsx(model: Model, rows: Annotated[int, Ge(1), Le(100_000)] = 10_000) -> bytes:
    """A workbook with the rules, and formulas that score so many pasted `rows`.

    Parameters
    ----------
    model : Model
        A model that a person could edit, of up to 250 rules.
    rows : int, default=10000
        The number of rows of formulas, at most 100,000.

    Returns
    -------
    bytes
        The content of an .xlsx file with the sheets Rules and Score.

    Raises
    ------
    RulewrightError
        If the model is too large for a spreadsheet, or has a plugin's condition without an `expression`.
    """
    if not model.predictor.is_editable or len(model.predictor.rules) > _MAX_RULES:
        raise RulewrightError(f"A workbook takes a list, a set or a scorecard of up to {_MAX_RULES} rules.")
    book = Workbook(write_only=True)
    _write_rules(book.create_sheet("Rules"), model)
    _write_formulas(book.create_sheet("Score"), model, rows)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _write_rules(sheet: Any, model: Model) -> None:
    """Write the legend, the model's constants and tables, and last its printed lines."""

    def write(*values: Any, font: Font | None = None) -> None:
        sheet.append(literal_row(sheet, values, font))

    predictor = model.predictor
    rules = predictor.to_frame()
    for number, name in enumerate(rules, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = 70 if name == "conditions" else 18
    for sentence in model.legend():
        write(sentence)
    write(
        "To score rows, paste their values under the yellow headings of the sheet Score, and leave gaps empty."
    )
    for name, value in predictor.constants().items():
        write(name, value)
    for title, table in {"": rules, **predictor.tables()}.items():
        for heading in ([], [title], table.columns):
            write(*heading, font=Font(bold=True))
        for values in table.itertuples(index=False):
            write(*values)
    write()
    for line in str(model).splitlines():
        if not line.startswith("#"):
            write(line)


def _outputs(model: Model) -> dict[str, Formula]:
    """Give the formulas of what the model offers, by heading."""
    outputs = {"prediction": model.expression()}
    if model.predictor.has_probabilities:
        for index, label in enumerate(model.classes):
            outputs[f"probability_{label}"] = model.expression("probability", index)
    for detail in model.predictor.details:
        if detail != "points":  # the totals have helper columns anyway
            outputs[detail] = model.expression(detail, 0)
    return outputs


def _write_formulas(sheet: Any, model: Model, n_rows: int) -> None:
    """Write the sheet that scores rows. Its columns are the inputs, the outputs and the helpers, in that order."""
    inputs = [attribute.name for attribute in model.tested]
    outputs = _outputs(model)
    translator = _Translator(inputs, len(outputs))
    for index, rule in enumerate(model.predictor.rules):
        translator.helper(model.tests[index], rule.name or f"rule {index}")
    formulas = list(map(translator.translate, outputs.values()))
    formulas += translator.formulas
    if max(map(len, formulas)) > _MAX_FORMULA - _ROOM_FOR_ROW_NUMBERS:
        raise RulewrightError(
            f"A formula of this model would pass a spreadsheet's limit of {_MAX_FORMULA:,} letters."
        )

    headings = literal_row(sheet, [*inputs, *outputs, *translator.headings], Font(bold=True))
    for number, cell in enumerate(headings, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = max(12, min(len(cell.value) + 3, 40))
        if number <= len(inputs) + len(outputs):
            cell.fill = PatternFill("solid", fgColor=_YELLOW if number <= len(inputs) else _GREEN)
    sheet.freeze_panes = "A2"
    if inputs:  # an empty row is scored as a case of gaps, so its results are shown in pale letters
        results = f"{get_column_letter(len(inputs) + 1)}2:{get_column_letter(len(headings))}{n_rows + 1}"
        is_empty = f"COUNTA($A2:${get_column_letter(len(inputs))}2)=0"
        sheet.conditional_formatting.add(results, FormulaRule([is_empty], font=Font(color="D0D0D0")))
    sheet.append(headings)
    blanks = [None] * len(inputs)
    for row in range(2, n_rows + 2):
        sheet.append(blanks + [f"={formula.replace(_ROW, str(row))}" for formula in formulas])


class _Translator:
    """Translates formulas for one row of the sheet, in which a missing number is empty text.

    Each cell as it is read, each rule and each named value gets a helper column.

    Attributes
    ----------
    headings, formulas : list of str
        Those of the helper columns so far.
    """

    def __init__(self, inputs: list[str], n_outputs: int) -> None:
        self._inputs = inputs
        self._n_columns = len(inputs) + n_outputs
        self._references: dict[Formula, str] = {}
        self.headings: list[str] = []
        self.formulas: list[str] = []

    def translate(self, node: Formula) -> str:
        """Give the text for a node within a spreadsheet's formula."""
        match node:
            case Named(name):
                return self.helper(node, name)
            case Number(name) | Text(name):
                return self.helper(node, f"{name} as read")
            case Call() | Foreign():
                return self._references.get(node) or self._define(node)
            case str():
                if len(node) > _MAX_LITERAL or any(letter < " " and letter not in "\t\n" for letter in node):
                    raise RulewrightError(f"A spreadsheet's formula cannot hold the text {node[:40]!r}.")
                return '"' + node.replace('"', '""') + '"'
        return repr(node).upper()

    def helper(self, node: Formula, heading: str) -> str:
        """Give the reference to a node's helper column, which is added under this heading if it is new."""
        key = node.name if isinstance(node, Named) else node
        if key not in self._references:
            self._references[key] = self._add_column(heading, self._define(node))
        return self._references[key]

    def _add_column(self, heading: str, formula: str) -> str:
        self.headings.append(heading)
        self.formulas.append(formula)
        self._n_columns += 1
        return _reference(self._n_columns)

    def _define(self, node: Formula) -> str:
        """Write out a node, whether or not it has a helper column."""
        match node:
            case Named(_, formula):
                return self.translate(formula)
            case Number(name) | Text(name):
                raw = _reference(self._inputs.index(name) + 1)
                return self._read_text(node, raw) if isinstance(node, Text) else self._read_number(node, raw)
            case Call("steps", arguments):
                number, limits, values = split_steps(arguments)
                n_passed = f"SUMPRODUCT(--({self.translate(number)}>{self._array(limits)}))"
                return f"INDEX({self._array(values)},1,1+{n_passed})"
            case Call(operator, arguments):
                return self._call(operator, arguments)
        raise RulewrightError("A workbook cannot state a plugin's condition that has no expression().")

    def _read_text(self, cell: Text, raw: str) -> str:
        if cell.gap:
            raw = f"IF(ISBLANK({raw}),{self.translate(cell.gap)},{raw})"
        text = f'{raw}&""'
        if cell.trimmed:
            text = f'TRIM(SUBSTITUTE(SUBSTITUTE({text},"\u00a0"," "),CHAR(9)," "))'
        if cell.folded:
            text = f"LOWER({text})"
        if not cell.without_zeros:
            return text
        text = self._add_column(f"{cell.name} as text", text)
        others = f'SUBSTITUTE({text},"0","")'
        return f'IF({others}="",LEFT({text}),MID({text},FIND(LEFT({others}),{text}),LEN({text})))'

    def _read_number(self, cell: Number, raw: str) -> str:
        """Read a number. Text that is none gives an error, which shows in the prediction."""
        value = f"VALUE({raw})"
        if cell.form != "number":
            origin = _DAY_OF_1970 if cell.form == "date" else 0
            value = f"ROUND(({value}-{origin})*86400,3)"
        elif cell.per_cent == 1:  # a spreadsheet holds 12% as 0.12, and the model means 12
            value = f'ROUND({value}*IF(OR(LEFT(CELL("format",{raw}))="P",RIGHT({raw})="%"),100,1),12)'
        gap = '""' if cell.fill is None else repr(cell.fill)
        number = f"IF({_is_among(value, cell.codes)},{gap},{value})" if cell.codes else value
        for single, threshold in cell.snaps:
            number = f"IF({value}={single!r},{threshold!r},{number})"
        words = self._array(sorted(MISSING_WORDS))
        return f'IF(SUMPRODUCT(--EXACT(LOWER(TRIM({raw}&"")),{words})),{gap},{number})'

    def _array(self, values: Sequence[Formula]) -> str:
        return "{" + ",".join(map(self.translate, values)) + "}"

    def _call(self, operator: str, arguments: Sequence[Any]) -> str:
        operands = list(map(self.translate, arguments))
        first = operands[0]
        negation = "NOT" if operator in ("!=", "not in") else ""
        # A spreadsheet's = ignores the case of letters, so texts are compared by EXACT.
        match operator:
            case "in" | "not in" if is_text(arguments[0]):
                count = f"SUMPRODUCT(--EXACT({first},{self._array(arguments[1:])}))"
                return count + ("=0" if negation else ">0")
            case "=" | "!=" if is_text(arguments[0]):
                return f"{negation}(EXACT({','.join(operands)}))"
            case "in" | "not in":
                return f'IF({first}="",FALSE,{negation}({_is_among(first, arguments[1:])}))'
            case "<" | "<=" | ">" | ">=" | "=" | "!=":
                return self._guard(operator.replace("!=", "<>").join(operands), arguments)
            case "missing":
                return f'{first}=""'
            case "present":
                return f'{first}<>""'
            case "+" | "-" | "*" | "/":
                return f"({operator.join(operands)})"
            case "cases":
                return self._nest_ifs(operands)
            case "double":
                return first
        return f"{_FUNCTIONS.get(operator, operator.upper())}({','.join(operands)})"

    def _guard(self, comparison: str, sides: Sequence[Formula]) -> str:
        """Make a comparison fail where a number in it is missing or a divisor is zero."""
        if any(isinstance(side, Named) for side in sides):  # a total is never missing
            return comparison
        gaps = []
        zeros = []
        for node in parts_of(*sides):
            match node:
                case Number(fill=None):
                    gaps.append(f'{self.translate(node)}=""')
                case Call("/", (_, divisor)):
                    zeros.append(f"{self.translate(divisor)}=0")
        for failure in reversed(gaps + zeros):
            comparison = f"IF({failure},FALSE,{comparison})"
        return comparison

    def _nest_ifs(self, operands: list[str]) -> str:
        """Write `cases`, from the default outwards. Where the nesting gets too deep, it moves to a helper column."""
        formula = operands.pop()
        for depth in range(1, len(operands) // 2 + 1):
            *operands, test, value = operands
            formula = f"IF({test},{value},{formula})"
            if depth % _MAX_NESTING == 0:
                formula = self._add_column("later rules", formula)
        return formula


def _reference(column_number: int) -> str:
    """Refer to the cell of the current row in this column, where A is 1."""
    return f"${get_column_letter(column_number)}{_ROW}"


def _is_among(number: str, values: Sequence[float]) -> str:
    tests = ",".join(f"{number}={value!r}" for value in values)
    return f"OR({tests})"
