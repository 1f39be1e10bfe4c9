"""The files of Stata, SAS and SPSS, in which a code may have a label."""

import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import attrs
import pandas as pd

from rulewright.data import Value
from rulewright.data.frames import MAX_IMPLIED_CELLS
from rulewright.data.values import tidy
from rulewright.formats import Format
from rulewright_formats.numbers import is_number
from rulewright_formats.parts import FileColumn, Part, cell_text, frame_to_part
from rulewright_formats.reading import Reading
from rulewright_formats.unpacking import first_bytes

_DURATION_FORMAT = re.compile(r"([DM]?TIME|HHMM|MMSS|HOUR)[\d.]*$")
#: A column is read as its labels if more than this share of its codes have one, and not just the ends of a scale.
_LABELLED_SHARE = 2 / 3


class Stata(Format):
    """Stata's .dta, with its value labels and dates."""

    suffixes = (".dta",)
    # Older files start with their version and byte order.
    signatures = (
        b"<stata_dta>",
        *(bytes([version, order, 1]) for version in range(110, 116) for order in (1, 2)),
    )

    def read(self, path: Path, options: Reading) -> Part:
        """Read the whole file by pandas."""
        # As Python objects, the rows that share a long text hold it once.
        with (
            warnings.catch_warnings(action="ignore"),
            pd.option_context("future.infer_string", False),
            pd.read_stata(path, convert_categoricals=False, iterator=True) as reader,
        ):
            frame = reader.read()
            label_sets = reader.value_labels()
        # pandas does not publish which column has which set of labels.
        set_names = zip(frame, reader._lbllist, strict=True)
        labels = {column: label_sets[name] for column, name in set_names if name in label_sets}
        texts = (column for _, column in frame.items() if column.dtype == object)
        options.check_text(sum(len(str(cell)) for column in texts for cell in column))
        part = _labelled_part(frame, options, labels)
        if frame.columns[0] == "index" and frame["index"].is_unique:  # pandas writes its index so
            part.columns[0] = attrs.evolve(part.columns[0], role="index")
        return part


class Sas(Format):
    """SAS's .sas7bdat, and its transport format .xpt. Needs the extra `stats`."""

    suffixes = (".sas7bdat", ".xpt")
    signatures = (b"HEADER RECORD*******LIB", bytes(12) + b"\xc2\xea\x81\x60")

    def read(self, path: Path, options: Reading) -> Part:
        """Read the whole file by pyreadstat. pandas reads only older transport files, and their zeros as 5e-79."""
        is_transport = first_bytes(path).startswith(b"HEADER")
        return _read_by_pyreadstat("read_xport" if is_transport else "read_sas7bdat", path, options)


class Spss(Format):
    """SPSS's .sav and .zsav, with their value labels, dates and codes for missing. Needs the extra `stats`."""

    suffixes = (".sav", ".zsav")
    signatures = (b"$FL2", b"$FL3")

    def read(self, path: Path, options: Reading) -> Part:
        """Read the whole file by pyreadstat."""
        return _read_by_pyreadstat("read_sav", path, options)


def _read_by_pyreadstat(function: str, path: Path, reading: Reading) -> Part:
    pyreadstat = reading.import_extra("pyreadstat", "stats")
    read = partial(
        getattr(pyreadstat, function), str(path), encoding=reading.encoding or reading.hints.encoding
    )
    _, metadata = read(metadataonly=True)
    # A file need not state its rows, or may state too many. Unpacked, a cell takes a byte or more.
    max_rows = min(reading.unpacked_limit, MAX_IMPLIED_CELLS) // max(1, metadata.number_columns)
    if (metadata.number_rows or 0) <= max_rows:
        frame, metadata = read(row_limit=0 if metadata.number_rows else max_rows + 1)
    if (metadata.number_rows or 0) > max_rows:
        raise reading.error(f"it has more than the limit of {max_rows:,} rows for its size and width")
    # Read as times of day, durations would wrap at 24 hours.
    formats = metadata.original_variable_types
    if durations := [name for name in formats if _DURATION_FORMAT.match(formats[name] or "")]:
        seconds, _ = read(usecols=durations, disable_datetime_conversion=True)
        for name in durations:
            frame[name] = pd.to_timedelta(seconds[name], unit="s")
    ordinal = [name for name, measure in metadata.variable_measure.items() if measure == "ordinal"]
    return _labelled_part(frame, reading, metadata.variable_value_labels, ordinal)


def _labelled_part(
    frame: pd.DataFrame, reading: Reading, labels: Mapping[str, Any], ordinal: Collection[str] = ()
) -> Part:
    """Convert a frame, with labels in place of codes where they are the values.

    `labels` has a mapping from codes to labels for some columns. The `ordinal` columns become ordered.
    """
    reading.line_word = "row"
    declared = []
    for name, by_code in labels.items():
        codes = frame[name].dropna().unique().tolist()
        labelled_share = fmean(code in by_code for code in codes or by_code)
        if _reads_labels(name, set(map(tidy, by_code.values())), labelled_share, reading):
            all_codes = sorted({*by_code, *codes} - {""})
            texts = {code: tidy(by_code.get(code, "")) or cell_text(code) for code in all_codes}
            frame[name] = frame[name].map(texts).astype("string")
            declared.append(
                FileColumn(name, "nominal", tuple(dict.fromkeys(texts.values())), name in ordinal)
            )
    part = frame_to_part(frame, texts_are_typed=True)
    for column in declared:
        part.columns[part.positions[column.name]] = column
    return part


def _reads_labels(name: str, labels: Collection[str], labelled_share: float, reading: Reading) -> bool:
    """Tell whether a column is read as labels: as the model learnt it, or else if most codes have one."""

    def are_labels(values: Iterable[Value]) -> bool:
        return any(value in labels or not is_number(str(value)) for value in values)

    if expected := reading.expected:
        if name == expected.target and expected.classes is not None:
            return are_labels(expected.classes)
        for attribute in expected.attributes:
            if attribute.name == name and name in expected.needed:
                return attribute.is_nominal and are_labels(attribute.values or [""])
    return labelled_share > _LABELLED_SHARE
