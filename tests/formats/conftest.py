"""Fixtures that save a text as a file, read it, and switch between the two CSV parsers."""

import warnings

import pytest

from rulewright import RulewrightWarning, read_dataset
from rulewright_formats import delimited, measures


@pytest.fixture(params=["in Python", "by pyarrow"])
def both_parsers(request, monkeypatch):
    """Regular files take the path of irregular ones too."""
    if request.param == "in Python":
        request.getfixturevalue("without_pyarrow")()


@pytest.fixture
def without_pyarrow(monkeypatch):
    def switch():
        monkeypatch.setattr(delimited, "_regular_part", lambda *_: None)
        monkeypatch.setattr(measures, "read_plain_numbers", lambda _: None)

    return switch


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """Reads a text or bytes as a file. The warnings are left to `Dataset.warnings`."""

    def read(content, name="data.csv", **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RulewrightWarning)
            return read_dataset(save(content, name), **options)

    return read


@pytest.fixture
def cells():
    """A table's columns as lists, with None for a missing cell."""

    def cells(table):
        frame = getattr(table, "table", table).to_frame()
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return cells
