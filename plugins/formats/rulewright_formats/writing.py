"""Writing data sets as ARFF or CSV, with every digit of their numbers."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rulewright.data import Attribute, Dataset, Floats
from rulewright.errors import DataError, warn
from rulewright_formats.messages import listed, option
from rulewright_formats.numbers import is_number
from rulewright_formats.parts import GAPS
from rulewright_formats.results import csv_word

#: The cells that are held as text at a time, unless that makes fewer rows than `_MIN_BLOCK_ROWS`.
_BLOCK_CELLS = 500_000
_MIN_BLOCK_ROWS = 200
#: Below this size, a column of whole numbers is written without ".0".
_MAX_INTEGER = 1e15
_PLAIN_IN_ARFF = re.compile(r"[^\s,'\"%{}\\@?<\x00-\x1f\ufeff]+")
_ARFF_ESCAPES = str.maketrans(
    {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\000"}
)
_ARFF_DATE = "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\""


def write_arff(dataset: Dataset, path: Path) -> None:
    """Write dense ARFF. liac-arff is not used, since it has no dates or row weights, and leaves ? and {a} bare."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"@RELATION {_arff_word(dataset.name or 'data')}\n\n")
        for attribute in _with_target(dataset):
            declaration = _ARFF_DATE if attribute.is_date else "NUMERIC"
            if attribute.values is not None:
                declaration = "{" + ", ".join(map(_arff_word, map(str, attribute.values))) + "}"
            file.write(f"@ATTRIBUTE {_arff_word(attribute.name)} {declaration}\n")
        file.write("\n@DATA\n")
        for index, row in enumerate(_text_rows(dataset, is_arff=True)):
            weight = "" if dataset.weights is None else f",{{{float(dataset.weights[index])}}}"
            file.write(",".join(row) + weight + "\n")


def _arff_word(text: str) -> str:
    return text if _PLAIN_IN_ARFF.fullmatch(text) else f"'{text.translate(_ARFF_ESCAPES)}'"


def write_delimited(dataset: Dataset, path: Path, separator: str) -> None:
    """Write CSV, and warn of categories that will not be read back as they are."""
    refuse_weights(dataset)
    attributes = _with_target(dataset)
    categories = {a.name: list(map(str, a.values)) for a in attributes if a.values}
    coded = [
        name for name, texts in categories.items() if name != dataset.target and all(map(is_number, texts))
    ]
    if coded:
        warn(f"The categories of {listed(coded)} will read as numbers without {option('nominal')}")
    lossy = [name for name, texts in categories.items() if any(t in GAPS or t != t.strip() for t in texts)]
    if lossy:
        warn(f"In {listed(lossy)}: only ARFF keeps a category that is empty, '?' or padded")
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(separator.join(csv_word(attribute.name) for attribute in attributes) + "\n")
        file.writelines(separator.join(row) + "\n" for row in _text_rows(dataset, is_arff=False))


def refuse_weights(dataset: Dataset) -> None:
    """Raise an error if a data set has weights, for a format that would lose them."""
    if dataset.weights is not None and (dataset.weights != 1).any():
        raise DataError("this format cannot hold row weights; write an .arff file")


def _with_target(dataset: Dataset) -> list[Attribute]:
    return [*dataset.attributes, Attribute(dataset.target, dataset.classes or None)]


def _text_rows(dataset: Dataset, is_arff: bool) -> Iterator[Sequence[str]]:
    """Yield each row as the texts of its cells, with the target last."""
    attributes = _with_target(dataset)
    quote = _arff_word if is_arff else csv_word
    words = [np.array([quote(str(value)) for value in a.values or ("",)], dtype=object) for a in attributes]
    n_rows = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // len(attributes))
    for start in range(0, len(dataset), n_rows):
        rows = slice(start, start + n_rows)
        block = np.vstack([dataset.table.values[rows].T, dataset.labels[rows]])
        columns = []
        for attribute, categories, cells in zip(attributes, words, block, strict=True):
            is_missing = np.isnan(cells)
            cells[is_missing] = 0
            if attribute.is_nominal:
                texts = categories[cells.astype(int)].tolist()
            elif attribute.is_date:
                moments = np.rint(cells * 1e3).astype("datetime64[ms]")
                texts = np.datetime_as_string(moments, "ms" if is_arff else "auto").tolist()
            else:
                texts = _number_texts(cells, is_arff)
            for row in np.flatnonzero(is_missing):
                texts[row] = "?" if is_arff else ""
            columns.append(texts)
        yield from zip(*columns, strict=True)


def _number_texts(cells: Floats, is_arff: bool) -> list[str]:
    is_negative_zero = np.signbit(cells) & (cells == 0)
    is_whole = (np.abs(cells) < _MAX_INTEGER) & (cells == np.rint(cells)) & ~is_negative_zero
    texts = list(map(repr, cells.astype(np.int64 if is_whole.all() else float).tolist()))
    return [text.replace("inf", "Infinity") for text in texts] if is_arff and np.isinf(cells).any() else texts
