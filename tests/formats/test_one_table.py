"""One table gives one data set, and one model, in every format."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rulewright import CoveringClassifier, read_dataset
from rulewright.errors import DataError
from rulewright.writing import write_dataset

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.errors.RulewrightWarning")


def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(40) < 0.1, np.nan, rng.integers(-9, 99, 40) / 4),
            "soil": rng.choice(np.array(["clay", "wet, sand", "café", None]), 40),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, 40), unit="D"),
            "owner": rng.random(40) < 0.5,
        }
    )
    return frame.assign(y=np.where((frame["size"] > 9) & frame["owner"], "yes", "no"))


def as_words(frame):
    """For formats without booleans."""
    return frame.assign(owner=frame["owner"].map({True: "TRUE", False: "FALSE"}))


def readstat(name):
    return lambda frame, path: getattr(pytest.importorskip("pyreadstat"), name)(as_words(frame), str(path))


def zipped(content, name="inner/data.csv", **others):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in {name: content, **others}.items():
            archive.writestr(member, data)
    return packed.getvalue()


def packed_csv(pack):
    return lambda frame, path: path.write_bytes(pack(frame.to_csv(index=False).encode()))


def in_parts(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number in range(2):
        frame[20 * number : 20 * number + 20].to_parquet(path / f"part-{number}.parquet", index=False)


def json_as(orient, **settings):
    return lambda frame, path: frame.to_json(path, orient=orient, date_format="iso", **settings)


WRITERS = {
    "index.csv": lambda frame, path: frame.to_csv(path),
    "index twice.csv": lambda frame, path: frame.rename_axis("Unnamed: 0").reset_index().to_csv(path),
    "words.tsv": lambda frame, path: as_words(frame).to_csv(path, sep="\t", index=False),
    "text.xls": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "a.csv.gz": packed_csv(gzip.compress),
    "a.csv.bz2": packed_csv(bz2.compress),
    "a.csv.xz": packed_csv(lzma.compress),
    "a.csv.zst": packed_csv(lambda content: pa.compress(content, "zstd", asbytes=True)),
    "a.zip": packed_csv(lambda content: zipped(content, README="Hello", **{"__MACOSX/._data.csv": "x"})),
    "a.xlsx": lambda frame, path: pytest.importorskip("openpyxl") and frame.to_excel(path, engine="openpyxl"),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "index.parquet": lambda frame, path: (
        frame.set_axis(frame.index * 7 % 41).rename_axis("row").to_parquet(path)
    ),
    "texts.parquet": lambda frame, path: (
        as_words(frame).astype({"day": str, "soil": "category"}).to_parquet(path)
    ),
    "delta.parquet": lambda frame, path: frame.to_parquet(
        path, use_dictionary=False, column_encoding={"soil": "DELTA_BYTE_ARRAY"}
    ),
    "folder": in_parts,
    "a.jsonl": json_as("records", lines=True),
    **{f"{orient}.json": json_as(orient, indent=1) for orient in ("records", "columns", "index", "split")},
    "table.json": json_as("table", index=False),
    "new.dta": lambda frame, path: as_words(frame).to_stata(path, version=118),
    "old.dta": lambda frame, path: as_words(frame).astype({"soil": "category"}).to_stata(path, version=114),
    "a.sav": readstat("write_sav"),
    "a.xpt": readstat("write_xport"),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    table().to_csv(path := tmp_path_factory.mktemp("plain") / "plain.csv", index=False)
    return read_dataset(path)


def test_a_file_gives_the_rules_of_its_frame(plain):
    frame = table()
    rules = [
        CoveringClassifier().fit(*data).rules_
        for data in [(plain.X, plain.y), (frame.iloc[:, :-1], frame["y"])]
    ]
    assert list(map(str, rules[0])) == list(map(str, rules[1]))
    assert "owner = True" in str(list(map(str, rules[0])))


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(plain, tmp_path, name):
    WRITERS[name](table(), path := tmp_path / name)
    assert read_dataset(path).checksum() == plain.checksum()
    if path.is_file():
        assert read_dataset(path.rename(tmp_path / "no name")).checksum() == plain.checksum()


@pytest.mark.parametrize("name", ["a.arff", "a.csv", "a.tsv", "a.parquet"])
def test_what_we_write(plain, tmp_path, name):
    write_dataset(plain, tmp_path / name)
    assert read_dataset(tmp_path / name).checksum() == plain.checksum()


@pytest.mark.parametrize(
    "name",
    ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.zip", "a.xlsx", "a.parquet", "split.json", "new.dta", "a.sav"],
)
def test_a_file_that_is_cut_short(tmp_path, name):
    WRITERS[name](table(), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DataError, match=rf"{name}.*(damaged|not valid)"):
        read_dataset(path)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress], ids=["gz", "bz2", "xz"])
def test_a_bomb_is_refused(read, pack):
    bomb = pack(b"\n" * 2**20) * 40
    for content in bomb, zipped(bomb):
        with pytest.raises(DataError, match="limit of 32 MiB"):
            read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped(bytes(2**25 + 1)), "limit of 32 MiB"),
        (zipped("a", "train.csv", test="b"), "2 files: 'train.csv', 'test'"),
        (gzip.compress(gzip.compress(gzip.compress(b"a,b"))), "packed 3 times"),
        (b"SQLite format 3\0", "a SQLite database, which is not read"),
        (gzip.compress(b"X\n\0\0\0\3"), "an R data file"),
        (b"\x80\x05\x95", "a Python pickle"),
        (b"<!DOCTYPE html>", "a web page"),
        (b'[{"a": 1},\n{"a" 2}]', "line 2: this is not valid JSON"),
        (b"[\n1, 2]", "no table"),
        (b'{"a": [{"x": 1}], "b": [{"x": 1}]}', "more than one table"),
        ("\n".join(f'{{"{n}": 1}}' for n in range(15_000)), "limit is 200,000,000"),
        ("," * 200_001 + "a", "more columns than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_what_is_not_read_is_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content, "data")


def test_nested_json_and_long_codes(read, cells):
    rows = '{"a": {"b": 1}, "id": 1000000000000000001, "y": true}\n{"id": 1000000000000000002, "y": false}\n{"y": true}'
    dataset = read(rows, "data.jsonl", target="y")
    assert cells(dataset) == {"a.b": [1, None, None], "id": [str(10**18 + 1), str(10**18 + 2), None]}
    assert dataset.classes == (True, False)


def test_labels_of_only_some_codes_leave_a_number(read, cells):
    frame = pd.DataFrame({"score": [1, 2, 3], "sex": [1, 2, 1], "y": ["p", "q", "p"]})
    labels = {"score": {1: "low", 3: "high"}, "sex": {1: "f", 2: "m"}}
    frame.to_stata(content := io.BytesIO(), write_index=False, value_labels=labels)
    assert cells(read(content.getvalue())) == {"score": [1, 2, 3], "sex": ["f", "m", "f"]}


def test_a_plugins_format(install_plugin, plain, tmp_path, cli):
    source = """
import pandas as pd
from rulewright import hookimpl
from rulewright.formats import Format

class Feather(Format):
    suffixes = (".feather",)

    def read(self, path, options):
        return pd.read_feather(path)

    def write(self, dataset, path):
        dataset.X.assign(y=dataset.y).astype({"size": "string"}).to_feather(path)

@hookimpl
def rulewright_formats():
    return {"feather": Feather}
"""
    table().to_feather(tmp_path / "a.feather")
    assert "a Feather file, which is not read" in cli("inspect", "a.feather").err
    (tmp_path / "mine.py").write_text(source)
    assert "40 rows" in cli("inspect", "a.feather", "--format", "mine:Feather").out
    install_plugin("feathers", source)
    write_dataset(plain, tmp_path / "b.feather")
    assert [read_dataset(tmp_path / f"{x}.feather").checksum() for x in "ab"] == [plain.checksum()] * 2
