"""Telling which columns of a file hold measures, that is numbers or dates, and converting those."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from rulewright.data import Floats
from rulewright.data.columns import (
    FEW_VALUES,
    LONG_CODE,
    TRIED_VALUES,
    collide_as_floats,
    is_code,
    is_mostly_measures,
    spread,
    to_floats,
)
from rulewright.data.frames import arrow_series
from rulewright_formats.cells import FileCells
from rulewright_formats.dates import (
    FIRST_SECOND,
    LAST_SECOND,
    DateStyle,
    is_date,
    is_month,
    settle_date_style,
)
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.numbers import (
    STRICT_STYLE,
    NumberStyle,
    is_missing_word,
    is_number,
    read_plain_numbers,
    settle_style,
    split_unit,
)
from rulewright_formats.parts import ColumnKind, Parser, Part, holds_text
from rulewright_formats.reading import Reading

#: In a column of many measures, other texts are faulty cells if at most one cell in this many holds them.
_CELLS_PER_STRAY = 20


def read_measures(columns: Sequence[FileCells], part: Part, reading: Reading) -> Floats:
    """Settle the `kind` of each column, and convert those that hold numbers or dates.

    The columns are read together, since a file has one decimal mark, and mostly one order of day and month.

    Returns
    -------
    ndarray of shape (n_rows, n_columns)
        The numbers, and the dates in seconds. Its columns become the `numbers` of `columns`. Those of nominal
        columns are left for the caller to fill.
    """
    matrix = np.empty((len(part.lines), len(columns)), order="F")
    # The first pass settles the kinds, and converts what is typed or plain. `converted` has those columns, each
    # with a cell that shows the decimal mark that was assumed, if any cell has one.
    converted = {}
    for cells, numbers in zip(columns, matrix.T, strict=True):
        cells.numbers = numbers
        if quick := _convert_quickly(cells):
            numbers[:], converted[cells] = quick
        cells.kind = cells.kind or ("numeric" if quick else _guess_kind(cells))
        may_be_long = not quick or np.fmax.reduce(np.abs(numbers)) >= LONG_CODE
        if cells.kind == "numeric" and not cells.is_chosen and may_be_long:
            _keep_long_codes(cells)

    # The second pass converts the rest, and again what was read with the wrong mark. A format that declares a
    # column numeric also fixes how its numbers are written, so such a column has no say.
    examples = {
        cells: converted[cells] if cells in converted else cells.texts.values  # noqa: SIM401 (texts are slow)
        for cells in columns
        if cells.kind == "numeric" and cells.column.kind != "numeric"
    }
    file_style = settle_style(examples, reading)
    date_columns = [cells for cells in columns if cells.kind == "date" and cells.column.kind is None]
    for cells in columns:
        if cells.kind == "date" and cells not in converted:
            parse = cells.column.parse_date or settle_date_style(cells, date_columns).parse
            cells.numbers[:] = _parse_cells(cells, parse)
        elif cells.kind == "numeric":
            style = file_style if cells in examples else STRICT_STYLE
            if cells not in converted or any(style.decimal not in text for text in converted[cells]):
                cells.numbers[:] = _parse_numbers(cells, style)
            for code in cells.missing_codes:  # -999 as a code for missing also stands for -999.0
                if (number := file_style.parse(code)) is not None:
                    cells.numbers[cells.numbers == number] = np.nan
    return matrix


def _convert_quickly(cells: FileCells) -> tuple[Floats, list[str]] | None:
    """Convert a column that is typed, or holds plain numbers. The result is that of `read_plain_numbers`."""
    array = cells.array
    if holds_text(array.type):
        may_be_numeric = cells.kind == "numeric" or not (cells.kind or cells.column.is_text)
        return read_plain_numbers(cells) if may_be_numeric else None
    if cells.kind != cells.column.kind or cells.kind not in ("numeric", "date"):
        return None
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # rounded as its text would be
    numbers = np.asarray(array) if array.type == pa.float64() else to_floats(arrow_series(array))
    if cells.kind == "date":
        outside = (numbers < FIRST_SECOND) | (numbers > LAST_SECOND)
        if outside.any():
            raise cells.error("the year is not from 1 to 9999", outside)
    return numbers, []


def _keep_long_codes(cells: FileCells) -> None:
    """Make a column nominal if it holds whole numbers that differ, but would be the same as floats."""
    texts = [text for text in cells.texts.values if not is_missing_word(text)]
    if all(text.isascii() and text.removeprefix("-").isdigit() for text in texts) and collide_as_floats(
        texts
    ):
        cells.kind = "nominal"
        cells.reading.note_guess("nominal", cells.name)
        cells.warn(
            "read as categories, because its numbers are too long to be told apart as numbers. If they are "
            f"measures, set {option('numeric', cells.name)}.",
            texts[0],
        )


def _guess_kind(cells: FileCells) -> ColumnKind:
    """Guess a column's type from its texts.

    It is numeric or date even if a few stray texts stand in it, so that the conversion reports them as errors.
    With many strays it is nominal, with a warning.
    """
    counts = dict(zip(cells.texts.values, cells.texts.counts().tolist(), strict=True))
    texts = [text for text in counts if not is_missing_word(text)]
    if not texts:
        return "nominal" if len(counts) > 1 or cells.column.is_text else "numeric"
    pattern = cells.reading.date_format
    if cells.column.is_text:  # formats with types often store dates so
        return "nominal" if None in map(DateStyle(pattern).parse, texts) else "date"
    fits_date = partial(is_date, pattern=pattern)
    if any(map(is_month, texts[:TRIED_VALUES])) and all(is_month(text) or fits_date(text) for text in texts):
        return "date"

    candidates: list[Any] = [("numeric", "numbers", is_number), ("date", "dates", fits_date)]
    for kind, plural, fits in candidates:
        if not any(map(fits, texts[:TRIED_VALUES])):
            continue
        strays = [text for text in texts if not fits(text)]
        if kind == "numeric" and any(map(is_code, texts)) and all(map(str.isdigit, set(texts) - set(strays))):
            cells.reading.note_guess("nominal", cells.name)
            break
        n_measures = len(texts) - len(strays)
        has_many = n_measures > FEW_VALUES
        n_cells = sum(counts[text] for text in texts)
        n_stray_cells = sum(counts[text] for text in strays)
        if (
            not strays
            or (n_stray_cells == 1 and n_cells > 2)
            or is_mostly_measures(n_measures, len(strays))
            or (has_many and n_stray_cells <= n_cells / _CELLS_PER_STRAY)
        ):
            return kind  # type: ignore[no-any-return]
        if has_many or n_stray_cells <= n_cells / 2:
            cells.reading.note_guess("nominal", cells.name)
            cells.warn(
                f"read as categories, because it mixes {plural} with {listed(strays)}. If such a text means "
                f"missing, set {option('missing', strays[0])}; if categories are right, "
                f"{option('nominal', cells.name)}.",
                strays[0],
            )
            break
    return "nominal"


def _parse_numbers(cells: FileCells, style: NumberStyle) -> Floats:
    """Convert numbers that may have marks between thousands, or a unit, which must be the same in all."""
    reading = cells.reading
    numbers = _parse_cells(cells, style.parse)
    units: dict[str, str] = {}  # the first text with each unit
    for text in cells.texts.values:
        bare, unit = split_unit(text)
        if unit or style.parse(text):  # zero needs no unit
            units.setdefault(unit, text)
        if reading.thousands is None and (mark := style.thousands_mark(bare)):
            reading.guesses.setdefault("thousands", mark)
    without_unit = units.pop("", None)
    if len(units) > 1:
        first, second, *_ = units.values()
        raise cells.error(
            f"{quoted(second)} and {quoted(first)} differ in their units. Convert them to one, or set "
            f"{option('nominal', cells.name)}.",
            second,
        )
    if "%" not in units:
        return numbers

    if without_unit:
        cells.warn(f"{quoted(without_unit)} has no per cent sign, but is read as if it had one", without_unit)
    reading.percent_columns.append(cells.name)
    if reading.percent == "fraction":  # divided as decimals, so that 12.3% is the float nearest to 0.123
        return np.array([Decimal(repr(number)) / 100 for number in numbers.tolist()], dtype=float)
    if reading.percent is None:
        reading.guesses["percent"] = "points"
        if reading.expected:
            reading.warn_of_percent(cells.name, "points")
    return numbers


def _parse_cells(cells: FileCells, parse: Parser) -> Floats:
    """Convert each distinct text, and report the first that is neither a measure nor missing."""
    numbers = []
    for text in cells.texts.values:
        number = parse(text)
        if number is None and not is_missing_word(text):
            raise cells.error(_explain_stray(cells, text), text)
        numbers.append(number)
    return spread(numbers, cells.texts.codes)


def _explain_stray(cells: FileCells, text: str) -> str:
    if not text:
        return "the cell is empty. Write ? for a missing value."
    wanted = "a date" if cells.kind == "date" else "a number"
    advice = f"Correct it, or if it means missing, set {option('missing', text)}"
    if cells.kind == "date" and not cells.column.parse_date:
        advice += f"; if it is a date, {option('date_format')}"
    elif is_number(text):
        advice += f"; if it is a number, {option('decimal')} and {option('thousands')}"
    if cells.reading.expected:
        return f"{quoted(text)} is not {wanted}, as the model expects. {advice}."
    advice += f"; if the column holds categories, {option('nominal', cells.name)}"
    if cells.line(text) == cells.part.lines[0]:
        advice += f"; if this row belongs to the header, delete it or see {option('skip_rows')}"
    return f"{quoted(text)} is not {wanted}. {advice}."
