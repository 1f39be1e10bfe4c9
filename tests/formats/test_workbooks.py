"""Workbooks and other binary formats: their cells, and the limits on their size."""

import io
import sys
import zipfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulewright import RulewrightWarning, read_dataset
from rulewright.data import Attribute
from rulewright.errors import DataError
from rulewright_formats import reading
from rulewright_formats.names import Expected
from rulewright_formats.prediction import read_for_model

SAMPLES = Path(__file__).parent.parent / "samples"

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
    monkeypatch.setitem(sys.modules, "xlrd", None)
    with pytest.raises(DataError, match="extra `excel`: pip install xlrd"):
        read((SAMPLES / "shown.xls").read_bytes())


SHOWN = "branch,rate,code,day,open,y\nnorth,7%,007,2024-01-02,TRUE,p\n"
SHOWN += "north,12.5%,012,,FALSE,q\nsouth,,007,2024-03-04,TRUE,p\n"


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_sheet_reads_as_it_is_shown(read, suffix):
    """The samples have a merged title, merged cells, per cent cells, padded codes, an error and a footer."""
    pytest.importorskip({"xlsx": "openpyxl", "xls": "xlrd", "ods": "zipfile"}[suffix])
    dataset = read((SAMPLES / f"shown.{suffix}").read_bytes())
    assert dataset.checksum() == read(SHOWN).checksum()
    assert dataset.reading == {"percent": "points", "percent_columns": ["rate"]}


def test_per_cent_cells_are_what_the_model_learnt():
    pytest.importorskip("openpyxl")

    def first_rate(remembered, **given):
        expected = Expected([Attribute("rate")], ["rate"], "y", remembered=remembered)
        return read_for_model(SAMPLES / "shown.xlsx", expected, **given).table.values[0, 0]

    with pytest.warns(RulewrightWarning) as caught:
        assert [first_rate({"percent": "points"}), first_rate({}, percent="points"), first_rate({})] == [
            7,
            7,
            0.07,
        ]
    assert sum("--percent" in str(warning.message) for warning in caught) == 1


def test_repeated_cells_cannot_claim_a_huge_sheet(read):
    with (
        zipfile.ZipFile(SAMPLES / "shown.ods") as source,
        zipfile.ZipFile(content := io.BytesIO(), "w") as copy,
    ):
        copy.writestr("mimetype", source.read("mimetype"))
        repeated = b'<table:table-row table:number-rows-repeated="999999999">'
        copy.writestr("content.xml", source.read("content.xml").replace(b"<table:table-row>", repeated))
    with pytest.raises(DataError, match="limit of 20,000,000 cells"):
        read(content.getvalue())


def test_a_shared_text_cannot_claim_huge_cells(read, monkeypatch):
    monkeypatch.setattr(reading, "TEXT_RATIO", 0)
    pd.DataFrame({"a": ["text"], "y": 1}).to_stata(stata := io.BytesIO())
    for content in stata.getvalue(), (SAMPLES / "shown.ods").read_bytes():
        with pytest.raises(DataError, match="more text than the limit"):
            read(content)


def test_a_small_parquet_file_cannot_claim_a_huge_table(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_IMPLIED_CELLS", 11)
    with pytest.raises(DataError, match="12 cells or more; the limit is 11"):
        read(parquet(pd.DataFrame(ROWS, columns=NAMES)))


def test_parquets_rarer_types(read, cells):
    columns = {
        "until": pa.array([datetime(9999, 12, 31), None]),
        "wait": pa.array([90_000, None], pa.duration("ms")),
        "sum": pa.array([Decimal("0.10"), None]),
        "code": [10**18 + 1, 10**18 + 2],
        "zip": ["123", "45"],
    }
    expected = {"until": [datetime(9999, 12, 31), None], "wait": [90, None], "sum": [0.1, None]}
    expected |= {"code": list(map(str, columns["code"])), "zip": columns["zip"]}
    if hasattr(pa, "uuid"):
        columns["key"] = pa.array([UUID(int=1).bytes, None], pa.uuid())
        expected["key"] = [str(UUID(int=1)), None]
    table = pa.table(columns | {"y": [1, 0]})
    pq.write_table(table, content := io.BytesIO(), use_deprecated_int96_timestamps=True)
    assert cells(read(content.getvalue())) == expected


def test_partitions_are_columns(tmp_path, cells):
    frame = pd.DataFrame({"a": [1, 2], "year": [2023, 2024], "region": ["far north", None], "y": ["p", "q"]})
    frame.to_parquet(tmp_path, partition_cols=["year", "region"])
    assert cells(read_dataset(tmp_path)) == {"year": [2023, 2024], "region": ["far north", None], "a": [1, 2]}


def test_spss_codes_are_their_labels_only_if_all_have_one(tmp_path, cells):
    frame = pd.DataFrame({"sex": [1, 2], "scale": [1, 3], "y": ["p", "q"]})
    labels = {"sex": {1: "f", 2: "m"}, "scale": {1: "low", 5: "high"}}
    pytest.importorskip("pyreadstat").write_sav(frame, str(tmp_path / "a.sav"), variable_value_labels=labels)
    assert cells(read_dataset(tmp_path / "a.sav")) == {"sex": ["f", "m"], "scale": [1, 3]}


def test_json_cells_of_several_types_are_read_as_their_texts(read, cells):
    content = '[{"a": 1.5, "y": "p"}, {"a": "2", "y": "q"}, {"a": "NA", "y": "p"}, {"y": "q"}]'
    assert cells(read(content)) == {"a": [1.5, 2, None, None]}
