"""The files of Stata, SAS and SPSS."""

import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data.frames import MAX_IMPLIED_CELLS
from rulewright.data.values import tidy
from rulewright.formats import Format
from rulewright_formats.numbers import is_number
from rulewright_formats.parts import FileColumn, Part, cell_text
from rulewright_formats.reading import Reading

_DURATION = re.compile(r"([DM]?TIME|HHMM|MMSS|HOUR)[\d.]*$")


class Stata(Format):
    """Stata's .dta, with its value labels and dates."""

    suffixes = (".dta",)
    signatures = (
        b"<stata_dta>",
        *(bytes([version, order, 1]) for version in range(110, 116) for order in (1, 2)),
    )

    def read(self, path: Path, options: Reading) -> Part:
        # As Python objects, the rows that share a long text hold it once.
        with (
            warnings.catch_warnings(action="ignore"),
            pd.option_context("future.infer_string", False),
            pd.read_stata(path, convert_categoricals=False, iterator=True) as reader,
        ):
            frame, sets = reader.read(), reader.value_labels()
        # pandas does not publish which column has which set of labels.
        labels = {name: sets[own] for name, own in zip(frame, reader._lbllist, strict=True) if own in sets}
        texts = (column for _, column in frame.items() if column.dtype == object)
        options.check_text(sum(len(str(cell)) for column in texts for cell in column))
        part = _part(frame, options, labels)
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
    # Read as times of day, durations would wrap at 24 hours.
    if spans := [
        name for name, shown in about.original_variable_types.items() if _DURATION.match(shown or "")
    ]:
        raw, _ = read(str(path), encoding=encoding, usecols=spans, disable_datetime_conversion=True)
        frame = frame.assign(**{name: pd.to_timedelta(raw[name], unit="s") for name in spans})
    ordinal = [name for name, measure in about.variable_measure.items() if measure == "ordinal"]
    return _part(frame, reading, about.variable_value_labels, ordinal)


def _part(
    frame: pd.DataFrame,
    reading: Reading,
    labels: Mapping[str, Mapping[Any, str]],
    ordinal: Collection[str] = (),
) -> Part:
    reading.line_word, declared = "row", {}
    for name, own in labels.items():
        codes = frame[name].dropna().unique().tolist()
        if _shows_labels(name, float(np.mean([code in own for code in codes or own])), reading):
            texts = {
                code: tidy(own.get(code, "")) or cell_text(code) for code in sorted({*own, *codes} - {""})
            }
            frame[name], declared[name] = (
                frame[name].map(texts).astype("string"),
                tuple(dict.fromkeys(texts.values())),
            )
    part = Part.of(frame, texts_are_typed=True)
    for name, values in declared.items():
        part.columns[part.positions[name]] = FileColumn(name, "nominal", values, ordered=name in ordinal)
    return part


def _shows_labels(name: str, labelled: float, reading: Reading) -> bool:
    """As the model learnt the column; else if most of its codes have a label, and not just the ends of a scale."""
    if (expected := reading.expected) is not None:
        if name == expected.target and expected.classes is not None:
            return not all(is_number(str(own)) for own in expected.classes)
        for attribute in expected.attributes:
            if attribute.name == name and name in expected.needed:
                return attribute.is_nominal and not all(
                    is_number(str(own)) for own in attribute.values or ("",)
                )
    return labelled > 2 / 3
