"""Telling which columns hold numbers or dates, and turning their cells into those."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import islice

import numpy as np
import pyarrow as pa

from rulewright.data import Floats
from rulewright.data.columns import FEW_VALUES, LONG_CODE, is_mostly_measures, measures, spread
from rulewright.data.frames import arrow_series
from rulewright_formats.cells import Cells
from rulewright_formats.dates import DATE_RANGE, DateStyle, is_date, is_month, settle_order
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.numbers import (
    NumberStyle,
    is_code,
    is_missing_word,
    is_number,
    plain_numbers,
    settle_style,
    split_unit,
)
from rulewright_formats.parts import Kind, Part, holds_text
from rulewright_formats.reading import Reading

_TRIED_VALUES = 1000


def read_measures(
    columns: Sequence[Cells], given: Sequence[Kind | None], part: Part, reading: Reading
) -> tuple[Floats, list[Kind]]:
    """The kind of each column, and a matrix in which those of numbers and dates are filled in.

    The first pass finds the kinds, and converts what is typed or plain. The second converts the rest, once the
    decimal mark and the order of day and month are known from all columns.
    """
    matrix = np.empty((len(part.lines), len(columns)), order="F")
    kinds: list[Kind] = []
    done: dict[int, str | None] = {}  # with the decimal mark that they were read with, if it mattered
    examples = {}  # for each column of numbers, the texts that may show the file's decimal mark
    for slot, (cells, wish) in enumerate(zip(columns, given, strict=True)):
        declared = cells.column.kind
        kind, is_text = wish or declared, holds_text(cells.array.type)
        may_be_numeric = kind == "numeric" or not (kind or cells.column.is_text)
        if not is_text and kind == declared and kind in ("numeric", "date"):
            matrix[:, slot], done[slot] = _typed(cells), None
        elif is_text and may_be_numeric and (plain := plain_numbers(cells)):
            matrix[:, slot], done[slot] = plain.numbers, plain.decimal if plain.examples else None
            kind, examples[cells] = "numeric", plain.examples
        kind = kind or _guess_kind(cells)
        numbers = matrix[:, slot] if slot in done else None
        if kind == "numeric" and not wish and _holds_long_codes(cells, numbers):
            kind = "nominal"
        if kind != "numeric" or declared == "numeric":  # a format with types fixes how numbers are written
            examples.pop(cells, None)
        elif slot not in done:
            examples[cells] = cells.texts.values
        kinds.append(kind)
    style = settle_style(examples, part, reading)
    dated = [cells for cells, kind in zip(columns, kinds, strict=True) if kind == "date"]
    for slot, cells in enumerate(columns):
        if kinds[slot] == "date" and slot not in done:
            others = [other for other in dated if other is not cells and other.column.kind is None]
            parse = cells.column.parse_date or settle_order(cells, others).parse
            matrix[:, slot] = _convert(cells, parse, "a date")
        elif kinds[slot] == "numeric":
            own = style if cells in examples else NumberStyle(".", "")
            if done.get(slot, "") not in (None, own.decimal):
                matrix[:, slot] = _written_numbers(cells, own)
            # -999 as a code for missing also stands for -999.0.
            if codes := [n for code in cells.codes_for_missing if (n := style.parse(code)) is not None]:
                matrix[np.isin(matrix[:, slot], codes), slot] = np.nan
    return matrix, kinds


def checked_measure(role: str, cells: Cells, kind: Kind, numbers: Floats) -> Floats:
    """The weight, row input, time or numeric target, which every row must have."""
    if kind == "nominal":
        cure = f"If it holds dates, set {option('date_format')}."
        raise cells.reading.error(f"the {role} must be dates or numbers. {cure}", column=cells.name)
    wrong = ~np.isfinite(numbers) | ((numbers < 0) & (role not in ("time", "target")))
    if wrong.any():
        number = numbers[wrong.argmax()]
        fault = "missing" if np.isnan(number) else "infinite" if np.isinf(number) else "negative"
        cause = f"the {role} is {fault}. Correct it, or delete the row."
        raise cells.reading.error(cause, cells.part.lines[wrong.argmax()], cells.name)
    return numbers


def _typed(cells: Cells) -> Floats:
    array = cells.array
    if array.type == pa.float64():
        return np.asarray(array)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # rounded as its text would be
    numbers = measures(arrow_series(array))
    outside = (numbers < DATE_RANGE[0]) | (numbers > DATE_RANGE[1]) if cells.column.kind == "date" else None
    if outside is not None and outside.any():
        raise cells.reading.error(
            "the year is not from 1 to 9999", cells.part.lines[outside.argmax()], cells.name
        )
    return numbers


def _holds_long_codes(cells: Cells, numbers: Floats | None) -> bool:
    """Whether whole numbers that differ would be the same as floats."""
    if numbers is not None and not np.fmax.reduce(np.abs(numbers)) >= LONG_CODE:
        return False
    texts = [text for text in cells.texts.values if not is_missing_word(text)]
    if not all(text.isascii() and text.removeprefix("-").isdigit() for text in texts):
        return False
    if len(set(map(float, texts))) == len(set(map(Decimal, texts))):
        return False
    cause = "read as categories, because its numbers are too long to be told apart as numbers."
    _as_categories(cells, texts[0], f"{cause} If they are measures, set {option('numeric', cells.name)}.")
    return True


def _as_categories(cells: Cells, text: str, warning: str | None = None) -> Kind:
    cells.reading.guesses.setdefault("nominal", []).append(cells.name)
    if warning:
        cells.warn(text, warning)
    return "nominal"


def _guess_kind(column: Cells) -> Kind:
    """Numeric or date if the cells are that but for strays, which the conversion then reports."""
    counts = dict(zip(column.texts.values, column.texts.counts().tolist(), strict=True))
    cells = {text: count for text, count in counts.items() if not is_missing_word(text)}
    if not cells:
        return "nominal" if len(counts) > 1 or column.column.is_text else "numeric"
    pattern = column.reading.date_format
    if column.column.is_text:  # dates are often stored so
        return "date" if all(DateStyle(pattern).parse(text) is not None for text in cells) else "nominal"
    if any(map(is_month, islice(cells, _TRIED_VALUES))) and all(
        is_month(t) or is_date(t, pattern) for t in cells
    ):
        return "date"
    tests: dict[Kind, Callable[[str], bool]] = {"numeric": is_number, "date": lambda t: is_date(t, pattern)}
    for kind, fits in tests.items():
        if not any(map(fits, islice(cells, _TRIED_VALUES))):
            continue
        strays = [text for text in cells if not fits(text)]
        stray_cells, all_cells = sum(cells[text] for text in strays), sum(cells.values())
        fitting = len(cells) - len(strays)
        if kind == "numeric" and any(map(is_code, cells)) and all(map(str.isdigit, set(cells) - set(strays))):
            return _as_categories(column, "")
        if not strays or (stray_cells == 1 and all_cells > 2):
            return kind
        if is_mostly_measures(fitting, len(strays)) or (
            fitting > FEW_VALUES and stray_cells <= all_cells / 20
        ):
            return kind
        if fitting and (stray_cells <= all_cells / 2 or fitting > FEW_VALUES):
            return _as_categories(
                column,
                strays[0],
                f"read as categories, because it mixes {'numbers' if kind == 'numeric' else 'dates'} with "
                f"{listed(strays)}. If such a text means missing, set {option('missing', strays[0])}; "
                f"if categories are right, {option('nominal', column.name)}.",
            )
    return "nominal"


def _written_numbers(cells: Cells, style: NumberStyle) -> Floats:
    """Numbers with marks between thousands, or with a unit, which must be the same in all."""
    reading, numbers = cells.reading, _convert(cells, style.parse, "a number")
    units: dict[str, str] = {}
    for text in cells.texts.values:
        bare, unit = split_unit(text)
        if unit or style.parse(text):
            units.setdefault(unit, text)
        if reading.thousands is None and (mark := style.grouping(bare)):
            reading.guesses.setdefault("thousands", mark)
    if len(signed := [text for unit, text in units.items() if unit]) > 1:
        cure = f"Convert them to one, or set {option('nominal', cells.name)}."
        raise cells.error(
            signed[1], f"{quoted(signed[1])} and {quoted(signed[0])} differ in their units. {cure}"
        )
    if "%" not in units:
        return numbers
    if "" in units:
        cells.warn(units[""], f"{quoted(units[''])} has no per cent sign, but is read as if it had one")
    if reading.percent is None:
        reading.guesses["percent"] = "points"
        if reading.expected:
            reading.doubt_percent(cells.name, "points")
    reading.percent_columns.append(cells.name)
    if reading.percent != "fraction":
        return numbers
    return np.array([float(Decimal(repr(number)) / 100) for number in numbers.tolist()])


def _convert(cells: Cells, parse: Callable[[str], float | None], wanted: str) -> Floats:
    numbers = []
    for text in cells.texts.values:
        number = parse(text)
        if number is None and not is_missing_word(text):
            raise cells.error(text, _complaint(cells, text, wanted))
        numbers.append(math.nan if number is None else number)
    return spread(numbers, cells.texts.codes)


def _complaint(cells: Cells, text: str, wanted: str) -> str:
    if not text:
        return "the cell is empty. Write ? for a missing value."
    cures = [f"if it means missing, set {option('missing', text)}"]
    if wanted != "a number" and not cells.column.parse_date:
        cures.append(f"if it is a date, {option('date_format')}")
    elif is_number(text):
        cures.append(f"if it is a number, {option('decimal')} and {option('thousands')}")
    if cells.reading.expected:
        return f"{quoted(text)} is not {wanted}, as the model expects. Correct it, or {'; '.join(cures)}."
    cures.append(f"if the column holds categories, {option('nominal', cells.name)}")
    if cells.line(text) == cells.part.lines[0]:
        cures.append(f"if this row belongs to the header, delete it or see {option('skip_rows')}")
    return f"{quoted(text)} is not {wanted}. Correct it, or {'; '.join(cures)}."
