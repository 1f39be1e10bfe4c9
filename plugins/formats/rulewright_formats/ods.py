"""OpenDocument workbooks. The libraries for them hide per cent cells, or spell out repeated ones without limit."""

import zipfile
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import pandas as pd

from rulewright_formats.reading import Reading
from rulewright_formats.workbooks import Merge, Tab, Workbook, check_size

_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{x}:1.0}}" for x in ("office", "table", "text")
)
_MOST_SPACES = 100


class Ods(Workbook):
    """A workbook of LibreOffice."""

    suffixes = (".ods",)

    def tabs(self, path: Path, reading: Reading) -> list[Tab]:
        with zipfile.ZipFile(path) as archive:
            content = fromstring(archive.read("content.xml"))
        tables = content.iter(_TABLE + "table")
        for mark, letter in (("s", " "), ("tab", "\t"), ("line-break", "\n")):
            for element in content.iter(_TEXT + mark):
                element.text = letter * min(int(element.get(_TEXT + "c", 1)), _MOST_SPACES)
        return [
            Tab(t.get(_TABLE + "name", ""), True, partial(_rows, t, reading), partial(_merges, t))
            for t in tables
        ]


def _runs(elements: Any, what: str) -> Iterator[tuple[int, int, Element]]:
    """The position of each row or cell, and how often it is repeated."""
    position = 0
    for element in elements:
        count = max(1, int(element.get(f"{_TABLE}number-{what}-repeated", 1)))
        yield position, count, element
        position += count


def _rows(table: Element, reading: Reading) -> Iterator[list[tuple[Any, str]]]:
    """Up to the last filled cell: a sheet may end in a million empty rows."""
    done = 0
    for top, height, row in _runs(table.iter(_TABLE + "table-row"), "rows"):
        cells: list[tuple[Any, str]] = []
        for left, width, cell in _runs(row, "columns"):
            if (value := _value(cell))[0] != "":
                check_size((left + width) * height, reading)
                cells += [(None, "")] * (left - len(cells)) + [value] * width
        if cells:
            yield from repeat([], top - done)
            yield from repeat(cells, height)
            done = top + height


def _merges(table: Element) -> Iterator[Merge]:
    for top, _, row in _runs(table.iter(_TABLE + "table-row"), "rows"):
        for left, _, cell in _runs(row, "columns"):
            rows, columns = (
                int(cell.get(f"{_TABLE}number-{what}-spanned", 1)) for what in ("rows", "columns")
            )
            if min(rows, columns) >= 1 < max(rows, columns):
                yield Merge(top, left, top + rows - 1, left + columns - 1)


def _value(cell: Element) -> tuple[Any, str]:
    shown = "\n".join("".join(line.itertext()) for line in cell.findall(_TEXT + "p"))
    match cell.get(_OFFICE + "value-type"):
        case "float" | "currency":
            return float(cell.get(_OFFICE + "value", "")), "0" * len(shown) if shown.isdigit() else ""
        case "percentage":
            return float(cell.get(_OFFICE + "value", "")), "%"
        case "date":
            return datetime.fromisoformat(cell.get(_OFFICE + "date-value", "")), ""
        case "time":
            return pd.Timedelta(cell.get(_OFFICE + "time-value", "")), ""
        case "boolean":
            return cell.get(_OFFICE + "boolean-value") == "true", ""
    return shown, ""
