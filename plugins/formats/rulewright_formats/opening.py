"""Telling a file's format, and opening it as a grid."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from rulewright_formats.arff import read_arff
from rulewright_formats.content import open_content, peek, read_lines
from rulewright_formats.delimited import read_delimited
from rulewright_formats.excel import read_excel
from rulewright_formats.grid import Grid
from rulewright_formats.layout import Expected
from rulewright_formats.options import FORMATS, Reading
from rulewright_formats.parquet import read_parquet

_SIGNATURES = {b"PK\x03\x04": "xlsx", b"PAR1": "parquet"}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (.xls), or one with a password. Save it as plain .xlsx or CSV",
    b"%PDF-": "a PDF, not a data file",
    b"BZh91AY": "packed with bzip2. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"<!DOCTYPE": "a web page, not a data file",
    b"<!doctype": "a web page, not a data file",
    b"<html": "a web page, not a data file",
    b"<?xml": "XML. Export the table as CSV",
    b'{"': "JSON. Export the table as CSV",
    b"[{": "JSON. Export the table as CSV",
    b"{\n": "JSON. Export the table as CSV",
    b"[\n": "JSON. Export the table as CSV",
}


def stem_and_suffix(path: str) -> tuple[str, str]:
    """Of the name without .gz; the suffix is in lower case and has no point."""
    name = Path(path)
    name = Path(name.stem) if name.suffix.lower() == ".gz" else name
    return name.stem, name.suffix.lower().removeprefix(".")


@contextmanager
def opened(reading: Reading, expected: Expected | None = None) -> Iterator[Grid]:
    """The file's grid, for a block in which a lack of memory becomes an error that names the file."""
    try:
        yield _open(reading, expected)
    except MemoryError as error:
        raise reading.error("the table does not fit in memory") from error


def _open(reading: Reading, expected: Expected | None) -> Grid:
    suffix = stem_and_suffix(reading.path)[1]
    with open_content(reading) as stream:
        start = peek(stream, 16)
        if not start:
            raise reading.error("the file is empty")
        for signature, what in _FOREIGN.items():
            if start.startswith(signature) and reading.format is None:
                raise reading.error(f"this is {what}.")
        format = reading.format or _SIGNATURES.get(start[:4])
        if format == "parquet" and reading.format is None and start[4:5] != b"\x15" and suffix != format:
            format = None  # a first column that is named PAR1
        lines = [] if format in ("xlsx", "parquet") else read_lines(stream, reading)
        if format is None:
            format = "arff" if _starts_as_arff(lines) else suffix if suffix in FORMATS else "csv"
            if format in ("xlsx", "parquet"):
                raise reading.error(f"the file is damaged, or not {format} at all")
        if reading.format is None:
            reading.guesses = {"format": format, **reading.guesses}
        if format == "xlsx":
            return read_excel(stream, reading, expected)
        if format == "parquet":
            return read_parquet(stream, reading)
    return read_arff(lines, reading) if format == "arff" else read_delimited(lines, reading, expected)


def _starts_as_arff(lines: list[bytes]) -> bool:
    starts = (line.lstrip()[:10].lower() for line in lines)
    first = islice((start for start in starts if start and not start.startswith(b"%")), 1)
    return any(start.startswith((b"@relation", b"@attribute")) for start in first)
