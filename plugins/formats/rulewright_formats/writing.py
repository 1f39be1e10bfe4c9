"""Writing data sets as ARFF or CSV, and result tables as CSV for a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rulewright.data import Attribute, Dataset, Floats
from rulewright.errors import RulewrightError, warn
from rulewright.files import PathLike, atomic_writer, write_text
from rulewright_formats.numbers import is_number
from rulewright_formats.options import listed, option

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 500_000
_BARE_IN_ARFF = re.compile(r"[^\s,'\"%{}\\@\x00-\x1f\ufeff]+")
_ARFF_ESCAPES = str.maketrans(
    {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\000"}
)
_NEEDS_CSV_QUOTES = re.compile(r'[,;|"\t\r\n]')
_FORMULA = re.compile(r"[\t\r]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", re.ASCII)


def write_dataset(dataset: Dataset, path: PathLike) -> None:
    """Write an .arff or a .csv file, with the target last. Only ARFF keeps types and row weights."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".arff", ".csv"):
        raise RulewrightError(f"{path}: a data set is written as .arff or .csv; end the name in one of them")
    attributes = [*dataset.attributes, Attribute(dataset.target, dataset.classes)]
    is_arff = suffix == ".arff"
    if is_arff:
        header = _arff_header(dataset.name, attributes)
    else:
        _check_csv_holds(dataset, path)
        header = ",".join(_csv_word(attribute.name) for attribute in attributes) + "\n"
    with atomic_writer(path) as stream:
        stream.write(header)
        stream.writelines(_blocks(dataset, attributes, is_arff, path))


def csv_text(frame: pd.DataFrame) -> str:
    """A table as CSV in which no text can become a formula: such a cell gets an apostrophe in front."""
    header = [_csv_word(_defuse(str(name))) for name in frame.columns]
    columns = [_result_cells(column) for _, column in frame.items()]
    # A row of one empty cell would pass for a blank line.
    return "".join((",".join(row) or '""') + "\n" for row in [header, *zip(*columns, strict=True)])


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    write_text(path, csv_text(frame))


def _defuse(text: str) -> str:
    harmless = text in ("+", "-") or not _FORMULA.match(text) or _PLAIN_NUMBER.fullmatch(text)
    return text if harmless else "'" + text


def _result_cells(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f" and isinstance(column.dtype, np.dtype):
        texts = list(map(str, column.to_numpy() if column.dtype.itemsize < 8 else column.tolist()))
    else:
        texts = list(map(str, column.tolist()))
    if column.dtype.kind not in "iubf" or (column.dtype.kind == "f" and "-inf" in texts):
        safe = {text: _csv_word(_defuse(text)) for text in set(texts)}
        texts = [safe[text] for text in texts]
    for row in np.flatnonzero(column.isna().to_numpy()).tolist():
        texts[row] = ""
    return texts


def _csv_word(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_CSV_QUOTES.search(text) else text


def _arff_word(text: str) -> str:
    return text if text != "?" and _BARE_IN_ARFF.fullmatch(text) else f"'{text.translate(_ARFF_ESCAPES)}'"


def _arff_header(name: str, attributes: Sequence[Attribute]) -> str:
    lines = [f"@relation {_arff_word(name or 'data')}", ""]
    for attribute in attributes:
        kind = "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\"" if attribute.is_date else "numeric"
        if attribute.values is not None:
            kind = "{" + ",".join(_arff_word(str(value)) for value in attribute.values) + "}"
        lines.append(f"@attribute {_arff_word(attribute.name)} {kind}")
    return "\n".join([*lines, "", "@data", ""])


def _check_csv_holds(dataset: Dataset, path: PathLike) -> None:
    if dataset.weights is not None and (dataset.weights != 1).any():
        raise RulewrightError(f"{path}: CSV cannot hold row weights; write an .arff file")
    nominal = {a.name: list(map(str, a.values)) for a in dataset.attributes if a.values}
    if coded := [name for name, values in nominal.items() if all(map(is_number, values))]:
        warn(f"{path}: the categories of {listed(coded)} will read as numbers without {option('nominal')}")
    nominal[dataset.target] = list(map(str, dataset.classes))
    if lossy := [
        name for name, values in nominal.items() if any(v in ("", "?") or v != v.strip() for v in values)
    ]:
        warn(f"{path}: only ARFF keeps a category that is empty, '?' or padded, as in {listed(lossy)}")


def _blocks(
    dataset: Dataset, attributes: Sequence[Attribute], is_arff: bool, path: PathLike
) -> Iterator[str]:
    """The rows as text, some at a time."""
    word, missing = (_arff_word, "?") if is_arff else (_csv_word, "")
    spellings = {
        position: np.array([*(word(str(value)) for value in attribute.values), missing], dtype=object)
        for position, attribute in enumerate(attributes)
        if attribute.values is not None
    }
    step = max(200, _BLOCK_CELLS // len(attributes))
    for start in range(0, len(dataset), step):
        part = dataset.take(slice(start, start + step))
        columns = []
        for position, cells in enumerate(
            [*np.asfortranarray(part.table.values).T, part.labels.astype(np.float64)]
        ):
            if position in spellings:
                columns.append(spellings[position][np.where(np.isnan(cells), -1, cells).astype(int)].tolist())
            elif np.isinf(cells).any():
                raise RulewrightError(f"{path}: column {attributes[position].name!r} holds infinity")
            else:
                columns.append(_measures(cells, attributes[position].is_date, is_arff))
        rows = list(map(",".join, zip(*columns, strict=True)))
        if part.weights is not None and is_arff:
            rows = [f"{row},{{{weight!r}}}" for row, weight in zip(rows, part.weights.tolist(), strict=True)]
        yield "\n".join([*rows, ""])


def _measures(cells: Floats, is_date: bool, is_arff: bool) -> list[str]:
    gaps = np.isnan(cells)
    filled: Any = np.where(gaps, 0, cells)
    if is_date:
        moments = np.rint(filled * 1e3).astype(np.int64).astype("datetime64[ms]")
        texts: list[str] = np.datetime_as_string(moments, "ms" if is_arff else "auto").tolist()
    else:
        whole = (np.abs(filled) < 1e15) & (filled == np.rint(filled)) & ~(np.signbit(filled) & (filled == 0))
        texts = list(map(repr, (filled.astype(np.int64) if whole.all() else filled).tolist()))
    for row in np.flatnonzero(gaps).tolist():
        texts[row] = "?" if is_arff else ""
    return texts
