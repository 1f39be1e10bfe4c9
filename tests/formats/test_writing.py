"""Writing data sets and tables of results, and reading them back."""

import csv
import io
import shutil
import subprocess
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright import RulewrightError, RulewrightWarning, read_dataset
from rulewright.data import Attribute, Dataset, Table
from rulewright.writing import write_dataset
from rulewright_formats.results import csv_text, write_frames

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.errors.RulewrightWarning")

WEKA = Path("/usr/share/java/weka.jar")
ANY_TEXT = st.text("ab ?'\"\\%{},;@\t\r\n\0é中1.", max_size=5)
# CSV has no types: its categories must not look like numbers, nor be padded.
WORDS = st.text("ab ?'\"\\%,;\té中", max_size=4).map("w{}w".format)
AWKWARD = Dataset(
    "it's",
    Table(
        (Attribute("a b"), Attribute("day", is_date=True), Attribute("%", ("?", "it's", "{a,\n\\}", ""))),
        np.array([[0.1, 86400.5, 0], [np.nan, np.nan, np.nan], [-1e300, -1, 2]]),
    ),
    "y",
    ("p", "q r", "never"),
    np.array([0, 1, 0]),
    np.array([1, 0.25, 3]),
)


@st.composite
def datasets(draw, texts, is_arff):
    rows = draw(st.integers(1, 6))
    names = draw(st.lists(texts, min_size=2, max_size=5, unique=True))
    attributes, columns = [], []
    for name in names[1:]:
        kind = draw(st.sampled_from(["numeric", "date", "nominal"]))
        values = tuple(sorted(draw(st.sets(texts, min_size=1, max_size=rows)))) if kind == "nominal" else None
        cell = {
            "numeric": st.floats(allow_infinity=False, allow_nan=False),
            "date": st.integers(-(10**13), 10**14).map(lambda milliseconds: milliseconds / 1e3),
            "nominal": st.just(0),
        }[kind]
        first = list(range(len(values))) if values else [draw(cell)]
        columns.append(first + [draw(cell | st.just(np.nan)) for _ in range(rows - len(first))])
        attributes.append(Attribute(name, values, kind == "date"))
    classes = tuple(draw(st.lists(texts, min_size=1, max_size=rows, unique=True)))
    weights = np.full(rows, draw(st.floats(0, 1e9))) if is_arff and draw(st.booleans()) else None
    table = Table(tuple(attributes), np.array(columns, dtype=float).T)
    return Dataset("data", table, names[0], classes, np.arange(rows) % len(classes), weights)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


@given(dataset=datasets(ANY_TEXT, is_arff=True))
def test_arff_round_trip(folder, dataset):
    write_dataset(dataset, folder / "data.arff")
    assert read_dataset(folder / "data.arff").checksum() == dataset.checksum()


@given(dataset=datasets(WORDS, is_arff=False))
def test_csv_round_trip(folder, dataset):
    write_dataset(dataset, folder / "data.csv")
    assert read_dataset(folder / "data.csv", header=True).checksum() == dataset.checksum()


@pytest.mark.parametrize("name", ["data.arff", "data.csv"])
def test_numbers_of_a_large_file_come_back_to_the_bit(tmp_path, name):
    generator = np.random.default_rng(0)
    values = generator.integers(0, 2**64, (3000, 20), dtype=np.uint64).view(np.float64)
    values[~np.isfinite(values)] = np.nan
    values[:, :10] = generator.normal(size=(3000, 10))
    values[:, 0] = generator.integers(-(2**62), 2**62, 3000)
    table = Table(tuple(Attribute(f"a{number}") for number in range(20)), values)
    dataset = Dataset("data", table, "y", ("1", "2"), np.arange(3000) % 2)
    write_dataset(dataset, tmp_path / name)
    assert read_dataset(tmp_path / name).checksum() == dataset.checksum()


@pytest.mark.skipif(not (WEKA.exists() and shutil.which("java")), reason="needs Debian's weka")
def test_weka_reads_our_arff_and_we_read_its_copy(tmp_path):
    ours, theirs = tmp_path / "ours.arff", tmp_path / "theirs.arff"
    write_dataset(AWKWARD, ours)
    command = ["java", "-Duser.timezone=UTC", "-cp", WEKA, "weka.filters.AllFilter", "-i", ours, "-o", theirs]
    subprocess.run(command, check=True, capture_output=True)
    assert read_dataset(theirs).checksum() == AWKWARD.checksum()


def test_what_csv_cannot_hold_is_reported(tmp_path):
    with pytest.raises(RulewrightError, match="row weights"):
        write_dataset(AWKWARD, tmp_path / "data.csv")
    with pytest.warns(RulewrightWarning, match="only ARFF keeps"):
        write_dataset(attrs.evolve(AWKWARD, weights=None), tmp_path / "data.csv")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "data.csv").write_text("old")
    with pytest.raises(RulewrightError, match=r"data\.csv: .*row weights"):
        write_dataset(AWKWARD, path)
    with pytest.raises(RulewrightError, match=r"\.arff, \.csv, \.parquet"):
        write_dataset(AWKWARD, tmp_path / "data.txt")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_text_never_becomes_a_formula():
    dangerous = ["=1+1", "+a", "-1+2", "@SUM(A1)", "\tx", " =1", '=A("b,c")']
    harmless = ["-1", "+1", "-1.5e3", "a=b", "a;=1", "two\nlines"]
    frame = pd.DataFrame({"=name": dangerous + harmless})
    written = [row[0] for row in csv.reader(io.StringIO(csv_text(frame), newline=""))]
    assert written == ["'=name", *("'" + text for text in dangerous), *harmless]


def test_result_tables(tmp_path):
    frame = pd.DataFrame({"x": [-0.1, np.nan], "n": pd.array([-2, None]), "c": pd.Categorical(["=a", None])})
    write_frames(iter([frame]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x,n,c\n-0.1,-2,'=a\n,,\n"
    assert csv_text(frame[["x"]]) == 'x\n-0.1\n""\n'
    assert csv_text(frame[:0]) == "x,n,c\n"
