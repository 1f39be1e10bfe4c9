"""Giving columns their types, and turning their texts into the numbers of a table."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import numpy as np

from rulewright.data import Floats
from rulewright_formats.dates import DateStyle, is_date, settle_order
from rulewright_formats.grid import Cells, Column, Grid, Kind, TextColumn
from rulewright_formats.numbers import (
    NumberStyle,
    is_code,
    is_missing_word,
    is_number,
    settle_style,
    split_unit,
)
from rulewright_formats.options import listed, option, quoted

_FEW_VALUES = 10
_TRIED_VALUES = 1000


def guess_kind(column: TextColumn) -> Kind:
    """Numeric or date if the cells are that but for strays, which the conversion then reports."""
    counts = dict(zip(column.texts.values, column.texts.counts().tolist(), strict=True))
    cells = {text: count for text, count in counts.items() if not is_missing_word(text)}
    if not cells:
        return "nominal" if len(counts) > 1 else "numeric"
    reading = column.reading
    pattern = reading.date_format
    tests: dict[Kind, Callable[[str], bool]] = {"numeric": is_number, "date": lambda t: is_date(t, pattern)}
    for kind, fits in tests.items():
        if not any(map(fits, islice(cells, _TRIED_VALUES))):
            continue
        strays = [text for text in cells if not fits(text)]
        stray_cells, all_cells = sum(cells[text] for text in strays), sum(cells.values())
        fitting = len(cells) - len(strays)
        if kind == "numeric" and any(map(is_code, cells)) and all(map(str.isdigit, set(cells) - set(strays))):
            reading.guesses.setdefault("nominal", []).append(column.name)
            return "nominal"
        if not strays or (stray_cells == 1 and all_cells > 2):
            return kind
        if fitting > _FEW_VALUES and (len(strays) <= 3 or stray_cells <= all_cells / 20):
            return kind
        if fitting and (stray_cells <= all_cells / 2 or fitting > _FEW_VALUES):
            reading.guesses.setdefault("nominal", []).append(column.name)
            reading.warn(
                f"read as categories, because it mixes {'numbers' if kind == 'numeric' else 'dates'} with "
                f"{listed(strays)}. If such a text means missing, set {option('missing', strays[0])}; "
                f"if categories are right, {option('nominal', column.name)}.",
                column.line(strays[0]),
                column.name,
            )
            break
    return "nominal"


def convert_measures(
    grid: Grid,
    cells: Cells,
    declared: Sequence[Column],
    columns: Mapping[int, TextColumn],
    kinds: Mapping[int, Kind],
    for_model: bool = False,
) -> None:
    """Fill in the slots of the matrix whose texts are numbers or dates."""
    reading = grid.reading
    numeric = [slot for slot in columns if kinds[slot] == "numeric"]
    dated = [slot for slot in columns if kinds[slot] == "date"]
    # Where the format declares numbers, it also fixes how they are written.
    free = [columns[slot] for slot in numeric if declared[slot].kind != "numeric"]
    # For a model, a row must read in a batch as it does alone.
    style = settle_style(free, reading, cells.decimal, grid.usual_decimal, grid.firm_decimal or for_model)
    for slot in numeric:
        own = NumberStyle(".", "") if declared[slot].kind == "numeric" else style
        cells.matrix[:, slot] = _convert(columns[slot], own.parse, "a number", for_model)
        _check_decorations(columns[slot], own)
    for slot in dated:
        column, pattern = columns[slot], declared[slot].date_format
        others = [columns[other] for other in dated if other != slot]
        order = DateStyle(pattern) if pattern else settle_order(column, others, reading)
        wanted = f"a date of the form {quoted(order.pattern)}" if order.pattern else "a date"
        cells.matrix[:, slot] = _convert(column, order.parse, wanted, for_model)
    # -999 as a mark for missing also stands for -999.0.
    marks = [number for text in reading.missing if (number := style.parse(text)) is not None]
    for slot in range(len(declared)) if marks else ():
        if kinds[slot] == "numeric":
            cells.matrix[np.isin(cells.matrix[:, slot], marks), slot] = np.nan


def _convert(
    column: TextColumn, parse: Callable[[str], float | None], wanted: str, for_model: bool
) -> Floats:
    numbers = []
    for text in column.texts.values:
        number = parse(text)
        if number is None and not is_missing_word(text):
            raise column.error(text, _complaint(column, text, wanted, for_model))
        if number is not None and math.isinf(number):
            cure = f"Replace it, or read it as missing with {option('missing', text)}."
            raise column.error(text, f"{quoted(text)} is infinite or too large to be a usable number. {cure}")
        numbers.append(math.nan if number is None else number)
    return column.texts.spread(numbers)


def _complaint(column: TextColumn, text: str, wanted: str, for_model: bool) -> str:
    if not text:
        return "the cell is empty. Write ? for a missing value."
    cures = [f"if it means missing, set {option('missing', text)}"]
    if wanted != "a number":
        cures.append(f"if it is a date, {option('date_format')}")
    elif is_number(text):
        cures.append(f"if it is a number, {option('decimal')} and {option('thousands')}")
    if for_model:
        return f"{quoted(text)} is not {wanted}, as the model expects. Correct it, or {'; '.join(cures)}."
    cures.append(f"if the column holds categories, {option('nominal', column.name)}")
    if column.line(text) == column.lines[0]:
        cures.append(f"if this row belongs to the header, delete it or see {option('skip_rows')}")
    return f"{quoted(text)} is not {wanted}. Correct it, or {'; '.join(cures)}."


def _check_decorations(column: TextColumn, style: NumberStyle) -> None:
    """Refuse mixed units, and note the mark between thousands."""
    reading = column.reading
    first = None
    for text in column.texts.values:
        bare, unit = split_unit(text)
        if unit and first is None:
            first = text, unit
        elif unit and first is not None and unit != first[1]:
            cure = f"Convert them to one, or set {option('nominal', column.name)}."
            raise column.error(text, f"{quoted(text)} and {quoted(first[0])} differ in their units. {cure}")
        if reading.thousands is None and (mark := style.grouping(bare)):
            reading.guesses.setdefault("thousands", mark)
