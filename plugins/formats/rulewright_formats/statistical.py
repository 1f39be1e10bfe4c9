"""The files of Stata, SAS and SPSS.

Codes are read as their labels, unless only some have one, as the ends of a scale may.
"""

import warnings
from pathlib import Path

import attrs
import pandas as pd

from rulewright.data.frames import MAX_IMPLIED_CELLS
from rulewright.formats import Format
from rulewright_formats.parts import Part
from rulewright_formats.reading import Reading


class Stata(Format):
    """Stata's .dta, with its value labels and dates."""

    suffixes = (".dta",)
    signatures = (
        b"<stata_dta>",
        *(bytes([version, order, 1]) for version in range(110, 116) for order in (1, 2)),
    )

    def read(self, path: Path, options: Reading) -> Part:
        # As Python objects, the rows that share a long text hold it once.
        with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
            codes = pd.read_stata(path, convert_categoricals=False)
            frame = pd.read_stata(path, order_categoricals=False)
        for name in frame.select_dtypes("category"):
            if not all(isinstance(label, str) for label in frame[name].cat.categories):
                frame[name] = codes[name]
        texts = (column for _, column in frame.items() if column.dtype == object)
        options.check_text(sum(len(str(cell)) for column in texts for cell in column))
        part = _part(frame, options)
        if frame.columns[0] == "index" and frame["index"].is_unique:  # pandas writes its index so
            part.columns[0] = attrs.evolve(part.columns[0], role="index")
        return part


class Sas(Format):
    """SAS's .sas7bdat, and its transport format .xpt. Needs the extra `stats`."""

    suffixes = (".sas7bdat", ".xpt")
    signatures = (b"HEADER RECORD*******LIB", bytes(12) + b"\xc2\xea\x81\x60")

    def read(self, path: Path, options: Reading) -> Part:
        with path.open("rb") as file:
            # pandas reads only the older transport files, and turns their zeros into 5e-79.
            return _by_readstat("read_xport" if file.read(6) == b"HEADER" else "read_sas7bdat", path, options)


class Spss(Format):
    """SPSS's .sav and .zsav, with their value labels, dates and codes for missing. Needs the extra `stats`."""

    suffixes = (".sav", ".zsav")
    signatures = (b"$FL2", b"$FL3")

    def read(self, path: Path, options: Reading) -> Part:
        return _by_readstat("read_sav", path, options)


def _by_readstat(function: str, path: Path, reading: Reading) -> Part:
    read = getattr(reading.library("pyreadstat", "stats"), function)
    encoding = reading.encoding or reading.hints.encoding
    _, about = read(str(path), metadataonly=True, encoding=encoding)
    # A file need not state its rows, or may state too many. Unpacked, a cell takes a byte or more.
    most = min(reading.unpacked_limit, MAX_IMPLIED_CELLS) // max(1, about.number_columns)
    if (about.number_rows or 0) <= most:
        frame, about = read(str(path), encoding=encoding, row_limit=0 if about.number_rows else most + 1)
    if (about.number_rows or 0) > most:
        raise reading.error(f"it has more than the limit of {most:,} rows for its size and width")
    for name, labels in about.variable_value_labels.items():
        if frame[name].dropna().isin(list(labels)).all():
            frame[name] = frame[name].map(labels).astype("category")
    return _part(frame, reading)


def _part(frame: pd.DataFrame, reading: Reading) -> Part:
    reading.line_word = "row"
    return Part.of(frame, texts_are_typed=True)
