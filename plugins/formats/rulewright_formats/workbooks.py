"""What all workbooks share. A sheet's cells are written out as text, and then read as those of a CSV file are."""

import re
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from rulewright.errors import suggest
from rulewright.formats import Format
from rulewright_formats.layout import MAX_TITLE_ROWS, NumberedRow, Row, count_filled
from rulewright_formats.messages import listed, option
from rulewright_formats.parts import Part, join_parts
from rulewright_formats.reading import Reading
from rulewright_formats.sheets import find_table

MAX_SHEET_CELLS = 20_000_000
_MAX_SHEET_ROWS = 2**20

#: The value of a cell, which is None if it is empty, and its number format, such as "0.0%".
FormattedCell = tuple[Any, str]
#: Merged cells: the numbers of their rows, from 1, and the positions of their columns, from 0.
MergedRange = tuple[range, range]


@attrs.frozen
class Worksheet:
    """A sheet as a library gives it.

    Attributes
    ----------
    title : str
        Its name.
    visible : bool
        False if the workbook hides it.
    rows : callable
        Reads all its rows from the top, also the empty ones, each as a sequence of `FormattedCell`.
    merges : iterator of MergedRange
        Its merged cells, which are read only if the sheet is chosen.
    """

    title: str
    visible: bool
    rows: Callable[[], Iterable[Sequence[FormattedCell]]]
    merges: Iterator[MergedRange]


class Workbook(Format):
    """The base of formats with sheets. It chooses a sheet and finds its table; a subclass provides `worksheets`."""

    @abstractmethod
    def worksheets(self, path: Path, reading: Reading) -> list[Worksheet]:
        """Open the file, and list its sheets in order."""

    def read(self, path: Path, options: Reading) -> Part:
        """Read the table in one sheet."""
        options.line_word = "row"
        options.usual_decimal = options.decimal_mark or options.decimal_for(None)
        options.firm_decimal = True
        fractions: set[int] = set()
        with warnings.catch_warnings(
            action="ignore"
        ):  # of styles and extensions, which do not touch the values
            worksheet = _choose_worksheet(self.worksheets(path, options), options)
            rows = dict(_text_rows(worksheet, options, fractions))
            merges = list(worksheet.merges)
        width = max(map(len, rows.values()), default=0)
        check_size(len(rows) * width, options)
        check_size(sum(len(lines) * len(positions) for lines, positions in merges), options)
        for row in rows.values():
            row += [""] * (width - len(row))

        # A name that is merged across columns names only the first, whereas a merged value holds for all.
        _fill_merged(rows, [(lines, positions[:1]) for lines, positions in merges])
        sheet = find_table(_rows_from(rows, (options.skip_rows or 0) + 1), options)
        _fill_merged(
            rows, [(lines, positions) for lines, positions in merges if lines.start >= sheet.first_line]
        )
        for position in sorted(fractions.intersection(sheet.needed)):
            options.warn_of_percent(sheet.columns[position].name, "fraction")
        return join_parts([sheet.take_rows(_rows_from(rows, sheet.first_line)), sheet.finish()])


def check_size(n_cells: int, reading: Reading) -> None:
    """Check the limit on the cells of a sheet."""
    if n_cells > MAX_SHEET_CELLS:
        raise reading.error(f"the sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells")


def _choose_worksheet(worksheets: list[Worksheet], reading: Reading) -> Worksheet:
    """Give the sheet that the options name or number, or else the first visible one that holds a table."""
    by_title = {worksheet.title: worksheet for worksheet in worksheets}
    choices = {str(number): worksheet for number, worksheet in enumerate(worksheets, 1)} | by_title
    wanted = reading.hints.sheet if reading.sheet is None else reading.sheet
    if wanted is not None and str(wanted) in choices:
        return choices[str(wanted)]
    if reading.sheet is not None:
        raise reading.error(f"there is no sheet {wanted!r}. {suggest(wanted, by_title)}")

    visible = [worksheet for worksheet in worksheets if worksheet.visible] or worksheets
    filled = []
    tables = []
    for worksheet in visible:
        top = [row for _, row in islice(_text_rows(worksheet, reading, set()), MAX_TITLE_ROWS + 2)]
        if top:
            filled.append(worksheet)
        if sum(count_filled(row) > 1 for row in top) > 1:  # a sheet of notes has no two such rows
            tables.append(worksheet)
    chosen = (tables or filled or visible)[0]
    reading.guesses["sheet"] = chosen.title
    if others := [worksheet.title for worksheet in tables[1:]]:
        reading.warn(f"the sheet {chosen.title!r} is read, not {listed(others)}. See {option('sheet')}.")
    return chosen


def _rows_from(rows: dict[int, Row], first: int) -> Iterator[NumberedRow]:
    """Yield the rows from this number on, with one empty row for each gap between them."""
    for number, row in rows.items():
        if number > first and number - 1 not in rows:
            yield number - 1, []
        if number >= first:
            yield number, row


def _fill_merged(rows: dict[int, Row], merges: Iterable[MergedRange]) -> None:
    """Give each merged cell the value that it shows. A note across an otherwise empty row stays a note."""
    for lines, positions in merges:
        left = positions.start
        right = positions.stop
        value = rows.get(lines.start, [])[left : left + 1]
        for row in filter(None, map(rows.get, lines)):
            if value and any(row[:left] + row[right:]):
                row[left:right] = value * len(row[left:right])


def _text_rows(worksheet: Worksheet, reading: Reading, fractions: set[int]) -> Iterator[NumberedRow]:
    """Yield the rows that are not empty, as a CSV export would write them but with all their digits.

    For a model that does not say how it read per cent, such cells stay fractions, and their columns are added
    to `fractions`.
    """
    n_cells = 0
    n_letters = 0
    for number, cells in enumerate(worksheet.rows(), 1):
        n_cells += len(cells)
        check_size(n_cells, reading)
        if number > _MAX_SHEET_ROWS:
            raise reading.error(f"the workbook is damaged: a sheet has at most {_MAX_SHEET_ROWS} rows")
        row = []
        for value, number_format in cells:
            if isinstance(value, timedelta):
                value = value.total_seconds()
            if type(value) not in (int, float):
                row.append(_other_text(value))
                continue
            text = repr(value).removesuffix(".0")
            if not _is_percent(number_format):
                if text.isdigit() and not number_format.strip("0"):  # the format 000 keeps a code's zeros
                    text = text.zfill(len(number_format))
            elif reading.percent or not reading.expected:
                text = f"{Decimal(text).scaleb(2):f}%"
            else:
                fractions.add(len(row))
            row.append(text.replace(".", reading.usual_decimal or "."))
        n_letters += sum(map(len, row))
        reading.check_text(n_letters)
        if any(row):
            yield number, row


def _other_text(value: Any) -> str:
    """Write a value that is no number."""
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value).replace("\0", "").replace("\r\n", "\n")


@lru_cache(maxsize=256)
def _is_percent(number_format: str) -> bool:
    """Tell whether a format has a per cent sign that is not quoted or escaped."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)
