"""xlsx workbooks. A sheet's cells are written out as text, and then read as a CSV file's are."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import IO, Any

from rulewright.errors import DataError, suggest
from rulewright_formats.content import unpacked_limit
from rulewright_formats.delimited import Record, grid_of
from rulewright_formats.dialect import Dialect
from rulewright_formats.grid import Grid
from rulewright_formats.layout import MAX_TITLE_ROWS, Expected
from rulewright_formats.numbers import given_decimal
from rulewright_formats.options import Reading, listed, option

MAX_SHEET_CELLS = 20_000_000
_LAST_ROW = 2**20


def read_excel(stream: IO[bytes], reading: Reading, expected: Expected | None) -> Grid:
    reading.line_word = "row"
    try:
        _check_archive(stream, reading)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions, which do not touch the values
            rows = _read_rows(stream, reading)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets the errors of zipfile, XML and its own parsing through
        raise reading.error(f"the workbook is damaged: {error!s:.200}") from error
    width = max((len(cells) for _, cells in rows), default=0)
    _check_size(len(rows) * width, reading)
    records: Iterator[Record] = (
        (index, ("\t".join(cells) + "\t" * (width - len(cells))).encode(errors="replace"), width)
        for index, cells in rows
    )
    grid = grid_of(records, Dialect("\t"), reading, expected)
    grid.firm_decimal = True
    return grid


def _check_archive(stream: IO[bytes], reading: Reading) -> None:
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
    if not any(part.filename == "[Content_Types].xml" for part in parts):
        raise reading.error("this is a zip archive, but no xlsx workbook. Unpack it, or export it as CSV.")
    limit = unpacked_limit(stream.seek(0, 2))
    if sum(part.file_size for part in parts) > limit:
        raise reading.error(
            f"the workbook unpacks to more than the limit of {limit // 2**20} MiB. Save it as CSV."
        )


def _check_size(cells: int, reading: Reading) -> None:
    if cells > MAX_SHEET_CELLS:
        raise reading.error(f"the sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells")


def _read_rows(stream: IO[bytes], reading: Reading) -> list[tuple[int, list[str]]]:
    try:
        import openpyxl
    except ImportError as error:
        raise reading.error("reading xlsx needs the extra `excel`: pip install openpyxl") from error

    book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    if reading.sheet is not None:
        return _sheet_rows(_chosen_sheet(book.worksheets, reading), reading)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    # A sheet of notes has no two rows of two cells.
    tables = [sheet for sheet in visible if _holds_table(sheet, reading)]
    for sheet in tables or visible:
        if rows := _sheet_rows(sheet, reading):
            reading.guesses["sheet"] = sheet.title
            if others := [other.title for other in tables if other is not sheet]:
                reading.warn(
                    f"the sheet {sheet.title!r} is read, not {listed(others)}. See {option('sheet')}."
                )
            return rows
    return []


def _holds_table(sheet: Any, reading: Reading) -> bool:
    top = islice(_filled_rows(sheet, reading), MAX_TITLE_ROWS + 2)
    return sum(len(cells) - cells.count("") > 1 for _, cells in top) > 1


def _chosen_sheet(sheets: list[Any], reading: Reading) -> Any:
    """By name, or else by number from 1."""
    by_name = {sheet.title: sheet for sheet in sheets}
    choices = {str(number): sheet for number, sheet in enumerate(sheets, 1)} | by_name
    if str(reading.sheet) not in choices:
        raise reading.error(f"there is no sheet {reading.sheet!r}. {suggest(reading.sheet, by_name)}")
    return choices[str(reading.sheet)]


def _sheet_rows(sheet: Any, reading: Reading) -> list[tuple[int, list[str]]]:
    return [row for row in _filled_rows(sheet, reading) if row[0] >= (reading.skip_rows or 0)]


def _filled_rows(sheet: Any, reading: Reading) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # the size that a sheet states is often wrong
    spanned, decimal = 0, given_decimal(reading) or "."
    for index, cells in enumerate(sheet.iter_rows()):
        spanned += len(cells)
        _check_size(spanned, reading)
        if index >= _LAST_ROW:
            raise reading.error(f"the workbook is damaged: a sheet has at most {_LAST_ROW} rows")
        texts = ["" if cell.value is None else _text(cell, decimal) for cell in cells]
        if any(texts):
            yield index, texts


def _text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        text = repr(value).removesuffix(".0").replace(".", decimal)
        shown = cell.number_format
        # The format 000 is how a spreadsheet keeps the zeros of a code.
        return text.zfill(len(shown)) if text.isdigit() and not shown.strip("0") else text
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return '"' + str(value).replace("\0", "").replace("\r\n", "\n").replace('"', '""') + '"'
