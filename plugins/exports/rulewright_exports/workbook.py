"""Exports a model as a workbook: a sheet of its rules, and a sheet of live formulas that scores pasted rows.

The formulas use only functions of Excel 2007, and give the same in every language and region. A model of any size
keeps within Excel's limits, since a long part of a formula moves to a helper column, and a long list to a sheet.
"""

import io
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import starmap
from typing import Annotated, Any

from annotated_types import Ge, Le
from openpyxl import Workbook
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from rulewright.data.values import BLANKS, MISSING_WORDS
from rulewright.errors import RulewrightError
from rulewright.models import Model
from rulewright.models.combining import cases
from rulewright.models.formulas import (
    Call,
    Foreign,
    Formula,
    Named,
    Number,
    Text,
    call,
    is_text,
    parts_of,
    split_steps,
)
from rulewright.models.matching import Bodies
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.scorecards.bins import bins_frame
from rulewright_engine.scorecards.reasons import (
    N_EXPORTED_REASONS,
    ReasonPlan,
    reason_plan,
    risk_scorecard,
    wording_tests,
)
from rulewright_engine.sheets import literal_row

_MAX_COLUMNS = 16_384
_MAX_CELL_TEXT = 32_767
_LARGEST_NUMBER = 9.9e307
# A part of a formula that passes one of these gets a helper column. A formula has at most three parts and a few
# functions around them, and so stays within Excel's 8,192 characters, 255 arguments and 64 levels.
_MAX_PART_LENGTH = 1200
_MAX_PART_COMMAS = 200
_MAX_PART_BRACKETS = 50
#: Longer constants stand on the sheet Lists. Excel takes 255 characters between quotes, and counts some letters twice.
_MAX_CONSTANT_LENGTH = 127
#: The default number of rows, which is lowered for a model so wide that it would pass that many formulas.
_DEFAULT_ROWS = 10_000
_DEFAULT_FORMULAS = 3_000_000
#: Stands for the number of the row in a formula, and is as long as the largest. No literal holds it.
_ROW = "\0" * 6
#: The decimal mark of the region in which the workbook is open.
_DECIMAL_MARK = 'MID(1/2&"",2,1)'
_YELLOW = "FFF2CC"
_GREEN = "D9EAD3"
_FUNCTIONS = {"greatest": "MAX", "least": "MIN", "floor": "INT"}


def xlsx(model: Model, rows: Annotated[int, Ge(1), Le(100_000)] | None = None) -> bytes:
    """A workbook with the rules, and formulas that score so many pasted `rows`.

    Parameters
    ----------
    model : Model
        A model that a person could edit.
    rows : int, optional
        The number of rows of formulas, at most 100,000. The default is 10,000, or as many as make three million
        formulas.

    Returns
    -------
    bytes
        The content of an .xlsx file with the sheets Rules, Score and Lists.

    Raises
    ------
    RulewrightError
        If the model is an ensemble, needs more columns than a sheet has, or has a plugin's condition without
        an `expression`.
    """
    if not model.predictor.is_editable:
        raise RulewrightError(
            f"A workbook takes a list, a set or a scorecard, and not this {model.predictor.noun}."
        )
    sheet = _ScoreSheet(model)
    book = Workbook(write_only=True)
    _write_rules(book.create_sheet("Rules"), model, sheet.per_cent_columns)
    _write_formulas(book.create_sheet("Score"), sheet, rows)
    lists = book.create_sheet("Lists")
    for value in ["The sheet Score looks these values up. Do not change them.", *sheet.listed]:
        lists.append(literal_row(lists, [value]))
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _write_rules(sheet: Any, model: Model, per_cent_columns: set[str]) -> None:
    """Write the legend, the model's constants and tables, and last its printed lines."""

    def write(*values: Any, font: Font | None = None) -> None:
        sheet.append(literal_row(sheet, map(_shortened, values), font))

    predictor = model.predictor
    rules = predictor.to_frame()
    if isinstance(predictor, Scorecard):
        bins = bins_frame(model)
        rules = bins.join(rules.drop(columns=["conditions", "slope", *bins], errors="ignore"))
    for number, name in enumerate(rules, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = 70 if name in ("conditions", "bin") else 18
    for sentence in model.legend():
        write(sentence)
    write(
        "To score rows, paste their values under the yellow headings of the sheet Score, and leave gaps empty."
    )
    for name in sorted(per_cent_columns):
        write(f"The column {name} takes per cent cells: 12% is the number 0.12, and not 12.")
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


def _shortened(value: Any) -> Any:
    """Cut off the print of a rule that is longer than a cell. The formulas have all of it."""
    if isinstance(value, str) and len(value) > _MAX_CELL_TEXT:
        return value[: _MAX_CELL_TEXT // 2] + " ..."
    return value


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


def _write_formulas(sheet: Any, score: "_ScoreSheet", n_rows: int | None) -> None:
    """Write the sheet that scores rows."""
    n_rows = n_rows or min(_DEFAULT_ROWS, _DEFAULT_FORMULAS // len(score.formulas))
    n_inputs = len(score.inputs)
    headings = literal_row(sheet, score.headings, Font(bold=True))
    for number, cell in enumerate(headings, start=1):
        column = sheet.column_dimensions[get_column_letter(number)]
        column.width = max(12, min(len(cell.value) + 3, 40))
        if number <= n_inputs + score.n_outputs:
            cell.fill = PatternFill("solid", fgColor=_YELLOW if number <= n_inputs else _GREEN)
        if cell.value in score.per_cent_columns:
            column.number_format = "0.00%"
    sheet.freeze_panes = "A2"
    if n_inputs:  # an empty row is scored as a case of gaps, so its results are shown in pale letters
        results = f"{get_column_letter(n_inputs + 1)}2:{get_column_letter(len(headings))}{n_rows + 1}"
        is_empty = f"COUNTA($A2:${get_column_letter(n_inputs)}2)=0"
        sheet.conditional_formatting.add(results, FormulaRule([is_empty], font=Font(color="D0D0D0")))
    sheet.append(headings)
    blanks = [None] * n_inputs
    for row in range(2, n_rows + 2):
        sheet.append(blanks + [f"={formula.replace(_ROW, str(row))}" for formula in score.formulas])


class _ScoreSheet:
    """The formulas for one row of the sheet Score, in which a missing number is empty text.

    Its columns are the inputs, the outputs and the helpers, in that order. Each cell as it is read, each rule and each
    named value gets a helper column. A scorecard that gives reasons has one for each block, and not for each rule.

    Attributes
    ----------
    headings : list of str
        Those of all columns.
    formulas : list of str
        Those of the columns after the inputs.
    listed : list
        The constants that stand in the first column of the sheet Lists, from its second row on.
    per_cent_columns : set of str
        The inputs that had per cent signs in training.
    """

    def __init__(self, model: Model) -> None:
        outputs = _outputs(model)
        self.inputs = [attribute.name for attribute in model.tested]
        plan = ReasonPlan([], {})
        with suppress(RulewrightError):  # only some scorecards give reasons
            plan = reason_plan(model)
        n_reasons = min(N_EXPORTED_REASONS, len(plan.wordings))
        self.n_outputs = len(outputs) + n_reasons
        self.headings = [*self.inputs, *outputs, *(f"reason_{rank + 1}" for rank in range(n_reasons))]
        self.formulas = [""] * self.n_outputs
        self.listed: list[Formula] = []
        self.per_cent_columns: set[str] = set()
        self._references: dict[Formula, str] = {}
        self._add_column = cache(self._new_column)
        self._constants = lru_cache(None, typed=True)(self._new_constants)
        if n_reasons:
            self.formulas[len(outputs) : self.n_outputs] = self._reasons(model, plan, n_reasons)
        else:
            for index, rule in enumerate(model.predictor.rules):
                self._helper(model.tests[index], rule.name or f"rule {index}")
        self.formulas[: len(outputs)] = list(map(self._translate, outputs.values()))

    def _reasons(self, model: Model, plan: ReasonPlan, n_reasons: int) -> list[str]:
        """Add columns for each block's points and their total, and for each column's loss and its wording."""
        card = risk_scorecard(model)
        points = [str(card.default.points[0])]
        losses: dict[str, list[str]] = {column: [] for column in plan.wordings}
        for number, (block, baseline, charged_if) in enumerate(plan.charges):
            block_points = Named(f"block_{number}", card.block_formula(model.tests, block))
            points.append(self._helper(block_points, f"points for {block.name}"))
            loss = call("*", card.risk_direction, call("-", block_points, baseline))
            tests = model.tests_of(Bodies.of(list(charged_if.values())[:-1]))
            for column in charged_if:
                loss_if_charged = cases(tests, [loss if other == column else 0 for other in charged_if])
                losses[column].append(self._translate(loss_if_charged))
        self._references["total"] = self._add_column("total", self._join("", "+", points))

        # The two runs of columns must each be unbroken, so all their parts come first.
        formulas = {
            f"points lost on {column}": self._join("", "+", terms) for column, terms in losses.items()
        }
        for column, wording in plan.wordings.items():
            text = cases(wording_tests(model, wording), [*wording.values()])
            formulas[f"{column} in words"] = self._translate(text)
        cells = list(starmap(self._new_column, formulas.items()))
        lost, words = (f"{run[0]}:{run[-1]}" for run in (cells[: len(losses)], cells[len(losses) :]))
        largest = (f"LARGE({lost},{rank + 1})" for rank in range(n_reasons))
        return [f'IF({loss}>0,INDEX({words},MATCH({loss},{lost},0)),"")' for loss in largest]

    def _translate(self, node: Formula) -> str:
        """Give the text for a node within a spreadsheet's formula."""
        match node:
            case Named(name):
                return self._helper(node, name)
            case Number(name) | Text(name):
                return self._helper(node, f"{name} as read")
            case Call() | Foreign():
                return self._references.get(node) or self._part(self._define(node))
            case str():
                return self._constants(node)
        return _literal(node)

    def _helper(self, node: Formula, heading: str) -> str:
        """Give the reference to a node's helper column, which is added under this heading if it is new."""
        key = node.name if isinstance(node, Named) else node
        if key not in self._references:
            self._references[key] = self._add_column(heading, self._define(node))
        return self._references[key]

    def _new_column(self, heading: str, formula: str) -> str:
        if len(self.headings) >= _MAX_COLUMNS:
            raise RulewrightError(
                f"This model needs more than the {_MAX_COLUMNS:,} columns of a sheet. Export SQL."
            )
        self.headings.append(heading)
        self.formulas.append(formula)
        return _reference(len(self.headings))

    def _part(self, formula: str) -> str:
        """Give a formula in a form that may stand within another: as it is, or as a helper column if it is long."""
        return self._add_column("part", formula) if _is_long(formula) else formula

    def _new_constants(self, *values: Any) -> str:
        """Write a constant or an array of them, or refer to their cells on the sheet Lists."""
        text = ",".join(map(_literal, values))
        if len(text) <= _MAX_CONSTANT_LENGTH and text.isprintable():
            return "{" + text + "}" if values[1:] else text
        first_row = len(self.listed) + 2
        self.listed += values
        return f"Lists!$A${first_row}:$A${len(self.listed) + 1}"

    def _define(self, node: Formula) -> str:
        """Write out a node, whether or not it has a helper column."""
        match node:
            case Named(_, formula):
                return self._translate(formula)
            case Number(name) | Text(name):
                raw = _reference(self.inputs.index(name) + 1)
                return self._read_text(node, raw) if isinstance(node, Text) else self._read_number(node, raw)
            case Call("steps", arguments):
                number, limits, values = split_steps(arguments)
                n_passed = f"SUMPRODUCT(--({self._translate(number)}>{self._constants(*limits)}))"
                return f"INDEX({self._constants(*values)},1+{n_passed})"
            case Call("in" | "not in" as operator, (cell, *values)):
                return self._membership(cell, values, ">0" if operator == "in" else "=0")
            case Call(operator, arguments):
                return self._call(operator, arguments)
        raise RulewrightError("A workbook cannot state a plugin's condition that has no expression().")

    def _read_text(self, cell: Text, raw: str) -> str:
        # As text, a Boolean would be in the user's language, and a number would have the region's decimal mark.
        text = f'IF(ISNUMBER({raw}),SUBSTITUTE({raw},{_DECIMAL_MARK},"."),{raw})'
        text = f'IF(ISLOGICAL({raw}),IF({raw},"True","False"),{text})'
        text = self._add_column(
            f"{cell.name} as text", f'IF(ISBLANK({raw}),{self._translate(cell.gap)},{text})&""'
        )
        if cell.trimmed:
            text = self._trimmed(cell.name, text)
        if cell.folded:
            text = f'LOWER(SUBSTITUTE({text},"  "," "))'
        if not cell.without_zeros:
            return text
        text = self._add_column(f"{cell.name} with zeros", text)
        others = f'SUBSTITUTE({text},"0","")'
        return f'IF({others}="",LEFT({text}),MID({text},FIND(LEFT({others}),{text}),LEN({text})))'

    def _trimmed(self, name: str, text: str) -> str:
        """Drop the blanks around a text. TRIM alone knows only spaces, and drops some within the text too."""
        spaced = self._add_column(f"{name} with spaces", _with_spaces(text))
        last_letter = f"RIGHT(TRIM({spaced}))"
        count = f'LEN({spaced})-LEN(SUBSTITUTE({spaced},{last_letter},""))'
        end = f"FIND(CHAR(9),SUBSTITUTE({spaced},{last_letter},CHAR(9),{count}))"
        start = f"FIND(LEFT(TRIM({spaced})),{spaced})"
        return f'IF(TRIM({spaced})="","",MID(LEFT({text},{end}),{start},LEN({text})))'

    def _read_number(self, cell: Number, raw: str) -> str:
        """Read a number. Text that is none, or that regions read differently, gives an error in the prediction."""
        text = f"TRIM({_with_spaces(raw)})"
        if cell.form == "date":
            local = f'IF(MID({text},5,1)="-",SUBSTITUTE({text},"T"," "),NA())'  # only ISO 8601
        else:
            local = f'SUBSTITUTE({text},",","?")'
        value = f'IF(ISTEXT({raw}),VALUE(SUBSTITUTE({local},".",{_DECIMAL_MARK})),{raw}+0)'
        if cell.form != "number":
            origin = "-DATE(1970,1,1)" if cell.form == "date" else ""
            value = f"ROUND(({value}{origin})*86400,3)"
        elif cell.per_cent == 1:  # a spreadsheet holds 12% as 0.12, and the model means 12
            self.per_cent_columns.add(cell.name)
            value = f"ROUND({value}*100,12)"
        words = self._constants(*sorted(MISSING_WORDS))
        is_gap = f"SUMPRODUCT(--EXACT(LOWER({text}),{words}))>0"
        gap = '""' if cell.fill is None else _literal(cell.fill)
        if cell.codes or cell.snaps:  # it is used several times
            value = self._add_column(f"{cell.name} as number", f"IF({is_gap},0,{value})")
        number = value
        if cell.snaps:
            singles, thresholds = starmap(self._constants, zip(*cell.snaps, strict=True))
            matches = f"--({value}={singles})"
            number = f"IF(SUMPRODUCT({matches})>0,SUMPRODUCT({matches},{thresholds}),{value})"
        if cell.codes:
            number = f"IF(SUMPRODUCT(--({value}={self._constants(*cell.codes)}))>0,{gap},{number})"
        return f"IF({is_gap},{gap},{number})"

    def _membership(self, cell: Formula, values: Sequence[Formula], verdict: str) -> str:
        """Count the constants that a cell equals. MATCH and COUNTIF would ignore case, and take wildcards."""
        value = self._translate(cell)
        constants = self._constants(*values)
        if is_text(cell):
            return f"SUMPRODUCT(--EXACT({value},{constants})){verdict}"
        return f'IF({value}="",FALSE,SUMPRODUCT(--({value}={constants})){verdict})'

    def _call(self, operator: str, arguments: Sequence[Formula]) -> str:
        operands = list(map(self._translate, arguments))
        first = operands[0]
        match operator:
            case "=" | "!=" if is_text(arguments[0]):  # a spreadsheet's = ignores the case of letters
                return f"{'NOT' if operator == '!=' else ''}(EXACT({','.join(operands)}))"
            case "<" | "<=" | ">" | ">=" | "=" | "!=":
                return self._guard(operator.replace("!=", "<>").join(operands), arguments)
            case "missing":
                return f'{first}=""'
            case "present":
                return f'{first}<>""'
            case "+" | "-" | "*" | "/":
                return self._join("", operator, operands)
            case "cases":
                formula = operands.pop()
                while operands:
                    value = operands.pop()
                    formula = self._part(f"IF({operands.pop()},{value},{formula})")
                return formula
            case "double":
                return first
        return self._join(_FUNCTIONS.get(operator, operator.upper()), ",", operands)

    def _join(self, function: str, separator: str, operands: list[str]) -> str:
        """Put any number of operands in brackets. Once they get long, those so far become a helper column."""
        text, *others = operands
        for operand in others:
            if _is_long(text):
                text = self._add_column("part", f"{function}({text})")
            text += separator + operand
        return f"{function}({text})"

    def _guard(self, comparison: str, sides: Sequence[Formula]) -> str:
        """Make a comparison fail where a number in it is missing or a divisor is zero."""
        if any(isinstance(side, Named) for side in sides):  # a total is never missing
            return comparison
        nodes = list(parts_of(*sides))
        divides = any(isinstance(node, Call) and node.operator == "/" for node in nodes)
        if divides:
            comparison = f"IFERROR({comparison},FALSE)"
        # IFERROR would also hide a cell that cannot be read. Testing that cell first lets its error through.
        cells = [node for node in nodes if isinstance(node, Number) and (node.fill is None or divides)]
        gaps = [f'{self._translate(cell)}=""' for cell in cells]
        return f"IF({self._part(self._join('OR', ',', gaps))},FALSE,{comparison})" if gaps else comparison


def _reference(column_number: int) -> str:
    """Refer to the cell of the current row in this column, where A is 1."""
    return f"${get_column_letter(column_number)}{_ROW}"


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return repr(min(max(value, -_LARGEST_NUMBER), _LARGEST_NUMBER)).upper()


def _with_spaces(text: str) -> str:
    """Replace each blank by a space. CHAR depends on the system beyond ASCII."""
    for blank in BLANKS.replace(" ", ""):
        code = f"CHAR({ord(blank)})" if blank.isascii() else _literal(blank)
        text = f'SUBSTITUTE({text},{code}," ")'
    return text


def _is_long(formula: str) -> bool:
    """Tell whether a formula is too long to be a part of another. Commas bound arguments, and brackets levels."""
    return (
        len(formula) > _MAX_PART_LENGTH
        or formula.count(",") > _MAX_PART_COMMAS
        or formula.count("(") > _MAX_PART_BRACKETS
    )
