"""Workbooks. A sheet's cells are written out as text, and then read as those of a CSV file are."""

import re
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from rulewright.errors import suggest
from rulewright.formats import Format
from rulewright_formats.layout import MAX_TITLE_ROWS
from rulewright_formats.messages import listed, option
from rulewright_formats.parts import Part, joined
from rulewright_formats.reading import Reading
from rulewright_formats.sheets import Line, Sheet

MAX_SHEET_CELLS = 20_000_000
_LAST_ROW = 2**20


class Merge(NamedTuple):
    """Merged cells, counted from 0 and with both ends."""

    top: int
    left: int
    bottom: int
    right: int


@attrs.frozen
class Tab:
    """A sheet as a library gives it: rows of values, each with its number format."""

    title: str
    visible: bool
    rows: Callable[[], Iterable[Sequence[tuple[Any, str]]]]
    merges: Callable[[], Iterable[Merge]] = list


class Workbook(Format):
    """Chooses a sheet and finds its table; a subclass only opens the file."""

    @abstractmethod
    def tabs(self, path: Path, reading: Reading) -> list[Tab]: ...

    def read(self, path: Path, options: Reading) -> Part:
        options.line_word = "row"
        writer = CellWriter(options)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions, which do not touch the values
            tab = _chosen_tab(self.tabs(path, options), options)
            rows, merges = dict(writer.lines(tab)), list(tab.merges())
        width = max(map(len, rows.values()), default=0)
        check_size(
            max(len(rows) * width, sum((m.bottom - m.top + 1) * (m.right - m.left + 1) for m in merges)),
            options,
        )
        rows = {number: row + [""] * (width - len(row)) for number, row in rows.items()}
        _fill(rows, [merge._replace(right=merge.left) for merge in merges])
        sheet = Sheet.find(_below(rows, (options.skip_rows or 0) + 1), options)
        _fill(rows, [merge for merge in merges if merge.top + 1 >= sheet.first_line])
        for position in sorted(writer.fractions.intersection(sheet.needed)):
            options.doubt_percent(sheet.columns[position].name, "fraction")
        conventions: dict[str, Any] = {"usual_decimal": writer.decimal, "firm_decimal": True}
        body = sheet.part(*sheet.rows_of_data(_below(rows, sheet.first_line)), **conventions)
        return joined([body, sheet.part(*sheet.last_rows(), **conventions)])


def check_size(cells: int, reading: Reading) -> None:
    if cells > MAX_SHEET_CELLS:
        raise reading.error(f"the sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells")


def _chosen_tab(tabs: list[Tab], reading: Reading) -> Tab:
    """By name or by number from 1; else the first with a table, since a sheet of notes has no two full rows."""
    by_name = {tab.title: tab for tab in tabs}
    choices = {str(number): tab for number, tab in enumerate(tabs, 1)} | by_name
    if reading.sheet is not None and str(reading.sheet) not in choices:
        raise reading.error(f"there is no sheet {reading.sheet!r}. {suggest(reading.sheet, by_name)}")
    wish = reading.hints.sheet if reading.sheet is None else reading.sheet
    if wish is not None and str(wish) in choices:
        return choices[str(wish)]
    visible = [tab for tab in tabs if tab.visible] or tabs
    tops = {
        tab: [row for _, row in islice(CellWriter(reading).lines(tab), MAX_TITLE_ROWS + 2)] for tab in visible
    }
    tables = [tab for tab, top in tops.items() if sum(len(row) - row.count("") > 1 for row in top) > 1]
    chosen = (tables or [tab for tab in visible if tops[tab]] or visible)[0]
    reading.guesses["sheet"] = chosen.title
    if others := [tab.title for tab in tables[1:]]:
        reading.warn(f"the sheet {chosen.title!r} is read, not {listed(others)}. See {option('sheet')}.")
    return chosen


def _below(rows: dict[int, list[str]], first: int) -> Iterator[Line]:
    for number, row in rows.items():
        if number >= first:
            if number > first and number - 1 not in rows:
                yield number - 1, []
            yield number, row


def _fill(rows: dict[int, list[str]], merges: Iterable[Merge]) -> None:
    """Gives each merged cell the value that it shows. A note across an otherwise empty row stays a note."""
    for top, left, bottom, right in merges:
        for value in rows.get(top + 1, [])[left : left + 1]:
            for row in filter(None, map(rows.get, range(top + 1, bottom + 2))):
                if any(row[:left]) or any(row[right + 1 :]):
                    row[left : right + 1] = [value] * len(row[left : right + 1])


@attrs.define
class CellWriter:
    """Writes cells as a CSV export would, but with all their digits."""

    reading: Reading
    #: The columns whose per cent cells were left as fractions, for a model that does not say what it needs.
    fractions: set[int] = attrs.field(factory=set)

    @property
    def decimal(self) -> str:
        return self.reading.decimal_mark or self.reading.usual_decimal(None) or "."

    def lines(self, tab: Tab) -> Iterator[Line]:
        spanned, letters, decimal = 0, 0, self.decimal
        for number, cells in enumerate(tab.rows(), 1):
            spanned += len(cells)
            check_size(spanned, self.reading)
            if number > _LAST_ROW:
                raise self.reading.error(f"the workbook is damaged: a sheet has at most {_LAST_ROW} rows")
            row = [
                "" if value is None else self._text(value, shown, at, decimal)
                for at, (value, shown) in enumerate(cells)
            ]
            letters += sum(map(len, row))
            self.reading.check_text(letters)
            if any(row):
                yield number, row

    def _text(self, value: Any, shown: str, column: int, decimal: str) -> str:
        if type(value) is str:
            return value.replace("\0", "").replace("\r\n", "\n")
        if isinstance(value, timedelta):
            value, shown = value.total_seconds(), "General"
        if isinstance(value, date):
            return value.isoformat().removesuffix("T00:00:00")
        if isinstance(value, bool) or not isinstance(value, int | float):
            return str(value)
        text = repr(value).removesuffix(".0")
        if shown == "General":
            return text.replace(".", decimal)
        if _is_percent(shown):
            if self.reading.percent or not self.reading.expected:
                return f"{Decimal(text).scaleb(2):f}%".replace(".", decimal)
            self.fractions.add(column)
        # The format 000 is how a spreadsheet keeps the zeros of a code.
        return (
            text.zfill(len(shown)) if text.isdigit() and not shown.strip("0") else text.replace(".", decimal)
        )


@lru_cache(maxsize=256)
def _is_percent(number_format: str) -> bool:
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)
