"""Writing data sets as ARFF or CSV."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from rulewright.data import Attribute, Dataset, Floats
from rulewright.errors import DataError, warn
from rulewright_formats.messages import listed, option
from rulewright_formats.numbers import is_number
from rulewright_formats.parts import GAPS
from rulewright_formats.results import csv_word

_BLOCK_CELLS = 500_000
_PLAIN_IN_ARFF = re.compile(r"[^\s,'\"%{}\\@?<\x00-\x1f\ufeff\ue000]+")
_ARFF_ESCAPES = str.maketrans(
    {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\000"}
)
_ARFF_DATE = "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\""
_STAND_IN = re.compile("\ue000(\\d+)")


def write_arff(dataset: Dataset, path: Path) -> None:
    """liac-arff has no dates or row weights, and leaves texts such as ? or {a} bare, so those get stand-ins."""
    import arff

    awkward: list[str] = []

    def word(text: str) -> str:
        if _PLAIN_IN_ARFF.fullmatch(text):
            return text
        awkward.append(f"'{text.translate(_ARFF_ESCAPES)}'")
        return f"\ue000{len(awkward) - 1}"

    attributes = _with_target(dataset)
    declared = [
        (word(a.name), "NUMERIC" if a.values is None else [word(str(value)) for value in a.values])
        for a in attributes
    ]
    document = {"relation": word(dataset.name or "data"), "attributes": declared}
    rows = arff.Data().encode_data(_rows(dataset, word, is_arff=True), declared)
    lines = chain(list(arff.ArffEncoder().iter_encode(document))[:-1], rows)
    kinds = iter(attributes)
    weights = iter(() if dataset.weights is None else dataset.weights.tolist())
    with path.open("w", encoding="utf-8", newline="") as file:
        for line in lines:
            if line.startswith("@ATTRIBUTE") and next(kinds).is_date:
                line = line.removesuffix("NUMERIC") + _ARFF_DATE
            elif line[:1] not in "@" and dataset.weights is not None:
                line += f",{{{next(weights)!r}}}"
            file.write(_STAND_IN.sub(lambda match: awkward[int(match[1])], line) + "\n")


def write_delimited(dataset: Dataset, path: Path, separator: str) -> None:
    refuse_weights(dataset)
    attributes = _with_target(dataset)
    nominal = {a.name: list(map(str, a.values)) for a in attributes if a.values}
    if coded := [
        name for name, texts in nominal.items() if name != dataset.target and all(map(is_number, texts))
    ]:
        warn(f"The categories of {listed(coded)} will read as numbers without {option('nominal')}")
    if lossy := [name for name, texts in nominal.items() if any(t in GAPS or t != t.strip() for t in texts)]:
        warn(f"In {listed(lossy)}: only ARFF keeps a category that is empty, '?' or padded")
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(separator.join(csv_word(attribute.name) for attribute in attributes) + "\n")
        file.writelines(separator.join(row) + "\n" for row in _rows(dataset, csv_word, is_arff=False))


def refuse_weights(dataset: Dataset) -> None:
    if dataset.weights is not None and (dataset.weights != 1).any():
        raise DataError("this format cannot hold row weights; write an .arff file")


def _with_target(dataset: Dataset) -> list[Attribute]:
    return [*dataset.attributes, Attribute(dataset.target, dataset.classes or None)]


def _rows(dataset: Dataset, word: Callable[[str], str], is_arff: bool) -> Iterator[Sequence[str]]:
    """The cells as texts, with an empty one for a missing value."""
    attributes = _with_target(dataset)
    spellings = {
        position: np.array([*(word(str(value)) for value in attribute.values), ""], dtype=object)
        for position, attribute in enumerate(attributes)
        if attribute.values is not None
    }
    step = max(200, _BLOCK_CELLS // len(attributes))
    for start in range(0, len(dataset), step):
        part = dataset.take(slice(start, start + step))
        columns = []
        for position, cells in enumerate(
            [*np.asfortranarray(part.table.values).T, part.labels.astype(float)]
        ):
            if position in spellings:
                columns.append(spellings[position][np.where(np.isnan(cells), -1, cells).astype(int)].tolist())
            else:
                columns.append(_measures(cells, attributes[position].is_date, is_arff))
        yield from zip(*columns, strict=True)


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
        texts[row] = ""
    return [text.replace("inf", "Infinity") for text in texts] if is_arff and np.isinf(cells).any() else texts
