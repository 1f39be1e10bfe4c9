"""Excel's workbooks, opened by openpyxl and xlrd."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from rulewright_formats.reading import Reading
from rulewright_formats.workbooks import FormattedCell, MergedRange, Workbook, Worksheet

#: The format of a duration counts elapsed hours, minutes or seconds, as in [h]:mm.
_DURATION_FORMAT = re.compile(r"\[(h+|m+|s+)]", re.IGNORECASE)
_SECONDS_PER_DAY = 86_400


class Xlsx(Workbook):
    """An Excel workbook; a formula gives its stored value."""

    suffixes = (".xlsx", ".xlsm")

    def worksheets(self, path: Path, reading: Reading) -> list[Worksheet]:
        """Open the file such that a sheet is parsed only when it is read."""
        import openpyxl

        content = io.BytesIO(path.read_bytes())
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)

        def rows(sheet: Any) -> Iterator[list[FormattedCell]]:
            sheet.reset_dimensions()  # the size that a sheet states is often wrong
            for cells in sheet.iter_rows():
                yield [(c.value, c.number_format if type(c.value) in (int, float) else "") for c in cells]

        def merges(sheet: Any) -> Iterator[MergedRange]:
            with sheet._get_source() as source:  # openpyxl tells them only if it loads every cell at once
                for span in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', source.read()):
                    left, top, right, bottom = openpyxl.utils.range_boundaries(span.decode())
                    yield range(top, bottom + 1), range(left - 1, right)

        return [
            Worksheet(sheet.title, sheet.sheet_state == "visible", partial(rows, sheet), merges(sheet))
            for sheet in book.worksheets
        ]


class Xls(Workbook):
    """A workbook of Excel before 2007. Needs the extra `excel`."""

    # It has no suffix, since many a file named .xls is text.
    signatures = (b"\xd0\xcf\x11\xe0",)

    def worksheets(self, path: Path, reading: Reading) -> list[Worksheet]:
        """Load the whole file, with the formats of its cells."""
        xlrd = reading.import_extra("xlrd", "excel")
        content = path.read_bytes()
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise reading.error("this workbook has a password. Save it without one.")
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )

        def convert(cell: Any) -> FormattedCell:
            value = cell.value
            style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
            number_format = (style and style.format_str) or ""
            match cell.ctype:
                case xlrd.XL_CELL_DATE | xlrd.XL_CELL_NUMBER if _DURATION_FORMAT.match(number_format):
                    return round(value * _SECONDS_PER_DAY, 3), ""
                case xlrd.XL_CELL_DATE:
                    moment = xlrd.xldate_as_datetime(value, book.datemode)
                    value = moment.time() if value < 1 else moment
                case xlrd.XL_CELL_BOOLEAN:
                    value = bool(value)
                case xlrd.XL_CELL_ERROR:
                    value = "#N/A"
            return value, number_format

        def rows(sheet: Any) -> Iterator[list[FormattedCell]]:
            return (list(map(convert, cells)) for cells in sheet)

        def merges(sheet: Any) -> Iterator[MergedRange]:
            for top, bottom, left, right in sheet.merged_cells:
                yield range(top + 1, bottom + 1), range(left, right)

        return [
            Worksheet(sheet.name, not sheet.visibility, partial(rows, sheet), merges(sheet))
            for sheet in book.sheets()
        ]
