import io
import sys
import zipfile
from datetime import datetime

import pandas as pd
import pytest

from rulewright.errors import DataError

TEXT = "size,day,soil,y\n1.234,2024-01-02,NA,1\n,2024-03-04T05:06,clay,0\n0.1,,,1\n"
ROWS = [
    [1.234, datetime(2024, 1, 2), "NA", 1],
    [None, datetime(2024, 3, 4, 5, 6), "clay", 0],
    [0.1, None, None, 1],
]
NAMES = ["size", "day", "soil", "y"]


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(frame):
    pytest.importorskip("pyarrow")
    return frame.to_parquet()


def test_xlsx_reads_as_csv_does(read):
    content = workbook(
        notes=[["Read me"]], plants=[["Survey"], [], *([None, *row] for row in [NAMES, *ROWS])]
    )
    dataset = read(content, "data.xlsx")
    assert (dataset.checksum(), dataset.guesses["sheet"]) == (read(TEXT).checksum(), "plants")


def test_choosing_a_sheet(read):
    content = workbook(first=[NAMES, *ROWS], second=[NAMES, *ROWS[:2]])
    assert "not 'second'" in read(content).warnings[0]
    assert len(read(content, sheet="second")) == len(read(content, sheet=3)) == 2
    with pytest.raises(DataError, match="Did you mean 'second'"):
        read(content, sheet="secund")


def test_text_cells_never_change_the_numbers_of_a_sheet(read, cells):
    content = workbook(data=[["a", "b", "y"], [1.234, "2,5", "p"]])
    with pytest.raises(DataError, match=r"row 2.*--decimal"):
        read(content)
    assert cells(read(content, decimal=",")) == {"a": [1.234], "b": [2.5]}


def test_a_zip_bomb_is_refused(read):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", bytes(2**25 + 1))
    with pytest.raises(DataError, match="limit"):
        read(content.getvalue(), "data.xlsx")


def test_parquet_reads_as_csv_does(read):
    frame = pd.DataFrame(ROWS, columns=NAMES, index=[7, 3, 9])
    for form in frame, frame.astype({"soil": "category", "y": float}):
        assert read(parquet(form), "data.parquet").checksum() == read(TEXT).checksum()


def test_parquet_errors(read):
    content = parquet(pd.DataFrame({"a": [1, float("inf")], "b": [[1], [2]], "c": [1, 2], "y": ["p", "q"]}))
    with pytest.raises(DataError, match="--ignore b"):
        read(content)
    assert read(content, ignore="b").table.column("a").tolist() == [1, float("inf")]


def test_a_missing_extra(read, monkeypatch):
    content = workbook(data=[NAMES, *ROWS])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(DataError, match="extra `excel`: pip install openpyxl"):
        read(content)
