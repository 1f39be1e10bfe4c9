"""Warnings about data that can be read, but is probably not what the user means to learn from."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np

from rulewright.data import Table
from rulewright_formats.grid import TextColumn
from rulewright_formats.numbers import NumberStyle, is_number, split_unit
from rulewright_formats.options import Reading, listed, option, quoted

_ENOUGH_ROWS = 10
_MANY_CLASSES = 20
_MOST_COMPARED = 10_000
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|no|nr|number|row)\W*$|^id[\W_])|[a-z]I[dD]$")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
_MEASURE = re.compile(r"[-+(]?[\d.,]++ ?([^\W\d_]{1,5}|°[CF]?|[-)])?|[A-Z]{3} [\d.,]++")


def doubt_attributes(table: Table, chosen: Collection[str], reading: Reading) -> None:
    """Warn of identifiers and of empty columns, but not where the user has `chosen` the type."""
    identifiers, empty = [], []
    top = table.values[:_ENOUGH_ROWS]
    # The first rows rule out nearly every column, which spares a pass over the table.
    unrepeated = (np.diff(np.sort(top, axis=0), axis=0) > 0).all(axis=0) & (top == np.floor(top)).all(axis=0)
    blank = np.isnan(top).sum(axis=0) == len(top)
    for position, attribute in enumerate(table.attributes):
        cells = table.values[:, position]
        if blank[position] and np.isnan(cells).all():
            empty.append(attribute.name)
        elif attribute.name in chosen or attribute.is_date:
            continue
        elif attribute.values is not None:
            enough = len(cells) >= _ENOUGH_ROWS and len(attribute.values) >= 0.9 * len(cells)
            if enough and len(np.unique(cells)) >= 0.9 * len(cells):
                identifiers.append(attribute.name)
        elif unrepeated[position] and len(cells) > 3:
            counts_up = len(cells) >= _ENOUGH_ROWS and cells[-1] - cells[0] == len(cells) - 1
            if (counts_up or _IDENTIFIER_NAME.search(attribute.name)) and len(np.unique(cells)) == len(cells):
                identifiers.append(attribute.name)
    for name in identifiers[:5]:
        reading.warn(
            "looks like an identifier: nearly every row has a value of its own, so rules on it will not "
            f"hold on new data. Leave it out with {option('ignore', name)}.",
            column=name,
        )
    if empty:
        reading.warn(f"{len(empty)} column(s) have no values: {listed(empty)}")


def doubt_categories(column: TextColumn) -> None:
    values = column.texts.values
    if len(values) <= _MOST_COMPARED:
        _doubt_spellings(column, "values")
    last = column.texts.codes[-1]
    if last >= 0 and _TOTAL.fullmatch(values[last]) and column.texts.counts()[last] == 1:
        cause = f"{quoted(values[last])} looks like a row of totals, but is read as data. If so, delete it."
        column.reading.warn(cause, int(column.lines[-1]), column.name)
    if len(values) > _MANY_CLASSES and all(map(_MEASURE.fullmatch, values)) and not is_number(values[0]):
        cause = f"read as categories. If {listed(values[:2])} are measures, write them as plain numbers."
        column.reading.warn(cause, column=column.name)


def doubt_labels(column: TextColumn, check_continuous: bool) -> None:
    labels, reading = column.texts.values, column.reading
    _doubt_spellings(column, "labels")
    if not check_continuous:
        return
    cure = f"Each distinct value is taken as a class. To predict another column, set {option('target')}."
    rows = len(column.texts.codes)
    if all(map(is_number, labels)):
        fractions = any(re.search(r"[.,]\d*[1-9]", label) for label in labels)
        scattered = len(labels) > max(rows / 2, 3 if fractions else _ENOUGH_ROWS)
        if scattered or len(labels) > (_ENOUGH_ROWS if fractions else max(_MANY_CLASSES, rows**0.5 / 2)):
            cause = f"the target looks continuous, with {len(labels)} distinct numbers in {rows} rows."
            reading.warn(f"{cause} {cure}", column=column.name)
    elif rows >= _ENOUGH_ROWS and len(labels) >= 0.9 * rows:
        reading.warn(f"the target looks like an identifier. {cure}", column=column.name)


def _doubt_spellings(column: TextColumn, what: str) -> None:
    if pair := _first_twins(column.texts.values, what == "labels"):
        column.reading.warn(
            f"the {what} {quoted(pair[0])} and {quoted(pair[1])} differ only in letter case, spaces or "
            "spelling, and are kept apart. If they mean the same, write them the same.",
            column.line(pair[1]),
            column.name,
        )


def _first_twins(texts: Iterable[str], are_labels: bool) -> tuple[str, str] | None:
    seen: dict[str, str] = {}
    for text in texts:
        # Single letters are codes, in which case often counts.
        if len(text) > 1 or are_labels:
            key = "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
            if NumberStyle().parse(key) is not None and not split_unit(key)[1]:
                key = re.sub(r"\.0+$", "", key)
            if seen.setdefault(key, text) != text:
                return seen[key], text
    return None
