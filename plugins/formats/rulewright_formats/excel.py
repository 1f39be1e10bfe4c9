"""Excel's workbooks, opened by openpyxl and xlrd."""

import io
import re
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from rulewright_formats.reading import Reading
from rulewright_formats.workbooks import Merge, Tab, Workbook


class Xlsx(Workbook):
    """An Excel workbook; a formula gives its stored value."""

    suffixes = (".xlsx", ".xlsm")

    def tabs(self, path: Path, reading: Reading) -> list[Tab]:
        import openpyxl

        content = io.BytesIO(path.read_bytes())
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)

        def rows(sheet: Any) -> Iterator[list[tuple[Any, str]]]:
            sheet.reset_dimensions()  # the size that a sheet states is often wrong
            for cells in sheet.iter_rows():
                yield [(c.value, c.number_format if type(c.value) in (int, float) else "") for c in cells]

        def merges(sheet: Any) -> Iterator[Merge]:
            with sheet._get_source() as source:  # openpyxl tells them only if it loads every cell at once
                for span in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', source.read()):
                    left, top, right, bottom = openpyxl.utils.range_boundaries(span.decode())
                    yield Merge(top - 1, left - 1, bottom - 1, right - 1)

        return [
            Tab(sheet.title, sheet.sheet_state == "visible", partial(rows, sheet), partial(merges, sheet))
            for sheet in book.worksheets
        ]


class Xls(Workbook):
    """A workbook of Excel before 2007. Needs the extra `excel`."""

    # No suffix, since many a file named .xls is text.
    signatures = (b"\xd0\xcf\x11\xe0",)

    def tabs(self, path: Path, reading: Reading) -> list[Tab]:
        xlrd = reading.library("xlrd", "excel")
        if "EncryptedPackage".encode("utf-16-le") in (content := path.read_bytes()):
            raise reading.error("this workbook has a password. Save it without one.")
        settings = {"formatting_info": True, "ragged_rows": True, "logfile": io.StringIO()}
        book = xlrd.open_workbook(file_contents=content, **settings)

        def value(cell: Any) -> tuple[Any, str]:
            style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
            shown = (style and style.format_str) or ""
            if cell.ctype in (xlrd.XL_CELL_DATE, xlrd.XL_CELL_NUMBER) and re.match(
                r"\[(h+|m+|s+)]", shown.lower()
            ):
                return timedelta(seconds=round(cell.value * 86400, 3)), ""
            if cell.ctype == xlrd.XL_CELL_DATE:
                moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
                return moment.time() if cell.value < 1 else moment, ""
            if cell.ctype == xlrd.XL_CELL_NUMBER:
                return cell.value, shown
            others = {xlrd.XL_CELL_BOOLEAN: bool(cell.value), xlrd.XL_CELL_ERROR: "#N/A"}
            return others.get(cell.ctype, cell.value), ""

        def tab(sheet: Any) -> Tab:
            merges = [Merge(top, left, end - 1, stop - 1) for top, end, left, stop in sheet.merged_cells]
            return Tab(
                sheet.name, not sheet.visibility, lambda: (list(map(value, r)) for r in sheet), merges.copy
            )

        return list(map(tab, book.sheets()))
