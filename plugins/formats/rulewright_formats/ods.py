"""OpenDocument workbooks.

Their XML is read here, since the libraries for them hide per cent formats, or spell out repeated cells without
a limit.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import repeat
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

import pandas as pd

from rulewright_formats.reading import Reading
from rulewright_formats.workbooks import FormattedCell, MergedRange, Workbook, Worksheet, check_size

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
#: White space within a text is written as these elements, each of which may be repeated `_MAX_SPACES` times.
_WHITE_SPACE = {"s": " ", "tab": "\t", "line-break": "\n"}
_MAX_SPACES = 100


class Ods(Workbook):
    """A workbook of LibreOffice."""

    suffixes = (".ods",)

    def worksheets(self, path: Path, reading: Reading) -> list[Worksheet]:
        """Parse the whole file."""
        with ZipFile(path) as archive:
            content = fromstring(archive.read("content.xml"))
        for tag, letter in _WHITE_SPACE.items():
            for element in content.iter(_TEXT + tag):
                element.text = letter * min(int(element.get(_TEXT + "c", 1)), _MAX_SPACES)
        return [
            Worksheet(table.get(_TABLE + "name", ""), True, partial(_rows, table, reading), _merges(table))
            for table in content.iter(_TABLE + "table")
        ]


def _count(element: Element, what: str) -> int:
    """Give a count such as "rows-repeated" or "columns-spanned"."""
    return max(1, int(element.get(f"{_TABLE}number-{what}", 1)))


def _runs(elements: Iterable[Element], axis: str) -> Iterator[tuple[int, int, Element]]:
    """Yield each element along the "rows" or "columns", after its position and how often it is repeated."""
    position = 0
    for element in elements:
        count = _count(element, f"{axis}-repeated")
        yield position, count, element
        position += count


def _rows(table: Element, reading: Reading) -> Iterator[list[FormattedCell]]:
    """Yield the rows up to the last filled cell, since a sheet may end in a million empty rows."""
    n_yielded = 0
    for top, height, row in _runs(table.iter(_TABLE + "table-row"), "rows"):
        cells: list[FormattedCell] = []
        for left, width, element in _runs(row, "columns"):
            cell = _convert(element)
            if cell[0] != "":
                check_size((left + width) * height, reading)
                cells += [(None, "")] * (left - len(cells)) + [cell] * width
        if cells:
            yield from repeat([], top - n_yielded)
            yield from repeat(cells, height)
            n_yielded = top + height


def _merges(table: Element) -> Iterator[MergedRange]:
    for top, _, row in _runs(table.iter(_TABLE + "table-row"), "rows"):
        for left, _, element in _runs(row, "columns"):
            height = _count(element, "rows-spanned")
            width = _count(element, "columns-spanned")
            if height * width > 1:
                yield range(top + 1, top + 1 + height), range(left, left + width)


def _convert(cell: Element) -> FormattedCell:
    shown = "\n".join("".join(line.itertext()) for line in cell.findall(_TEXT + "p"))
    stored = cell.attrib
    match cell.get(_OFFICE + "value-type"):
        case "float" | "currency":
            return float(stored[_OFFICE + "value"]), "0" * len(shown) if shown.isdigit() else ""
        case "percentage":
            return float(stored[_OFFICE + "value"]), "%"
        case "date":
            return datetime.fromisoformat(stored[_OFFICE + "date-value"]), ""
        case "time":
            return pd.Timedelta(cell.get(_OFFICE + "time-value")), ""
        case "boolean":
            return cell.get(_OFFICE + "boolean-value") == "true", ""
    return shown, ""
