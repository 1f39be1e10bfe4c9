"""Warnings about data that can be read, but is probably not what the user means to learn from."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.data import Attribute, Table
from rulewright.data.identifiers import IDENTIFIER_NAME, is_identifier, names_rows
from rulewright.data.targets import are_counts
from rulewright_formats.cells import Cells
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.numbers import NumberStyle, is_code, is_number, split_unit
from rulewright_formats.reading import Reading

_ENOUGH_ROWS = 10
_MANY_CLASSES = 20
_MOST_COMPARED = 10_000
_MOST_WARNINGS = 5
#: The rows of each class on which every column is tried as a leak, and then each that is left.
_LEAK_SAMPLES = 20, 2000
#: A leak leaves less than this share of the disorder in the labels that a random column would.
_LEAK_DISORDER = 0.02
_GROUP_NAME = re.compile(r"(?i:(^|[\W_])(id|nbr)$)|[a-z]I[dD]$")
_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|[\xa1-\xff]{4}")
_MEASURE = re.compile(r"[-+(]?[\d.,]++ ?([^\W\d_]{1,5}|°[CF]?|[-)])?|[A-Z]{3} [\d.,]++")


def doubt_attributes(table: Table, chosen: Collection[str], reading: Reading) -> None:
    """Warn of identifiers and of empty columns, but not where the user has `chosen` the type."""
    left_out, identifiers, empty = [], [], []
    top = table.values[:_ENOUGH_ROWS]
    # The first rows rule out nearly every column, which spares a pass over the table.
    whole, blank = (top == np.floor(top)).all(axis=0), np.isnan(top).sum(axis=0) == len(top)
    for position, attribute in enumerate(table.attributes):
        cells, name = table.values[:, position], attribute.name
        if blank[position] and np.isnan(cells).all():
            empty.append(name)
        elif name in chosen or attribute.is_date:
            continue
        elif names_rows(attribute, cells):
            left_out.append(attribute)
        elif is_identifier(attribute, cells) and not _are_padded_numbers(attribute):
            identifiers.append(name)
        elif (
            whole[position] and _GROUP_NAME.search(name) and len(np.unique(cells)) > max(30, len(cells) / 20)
        ):
            cure = f"Keep the rows of each together with {option('group', name)}, or set --ignore."
            reading.warn(f"looks like an identifier that several rows share. {cure}", column=name)
    for own in left_out[:_MOST_WARNINGS]:
        keep = option("nominal" if own.is_nominal else "numeric", own.name)
        cure = f"Confirm that with {option('ignore', own.name)}, or keep it with {keep}."
        reading.warn(f"looks like an identifier, so no rule will test it. {cure}", column=own.name)
    for name in identifiers[:_MOST_WARNINGS]:
        reading.warn(
            "looks like an identifier: nearly every row has a value of its own, so rules on it will not "
            f"hold on new data. Leave it out with {option('ignore', name)}.",
            column=name,
        )
    if empty:
        reading.warn(f"{len(empty)} column(s) have no values: {listed(empty)}")


def _are_padded_numbers(attribute: Attribute) -> bool:
    values = list(map(str, (attribute.values or ())[:_MOST_COMPARED]))
    are_padded = len(values) > _MANY_CLASSES and all(map(str.isdigit, values)) and any(map(is_code, values))
    return are_padded and not IDENTIFIER_NAME.search(attribute.name)


def doubt_leaks(table: Table, labels: NDArray[Any], reading: Reading) -> None:
    """Warn of a column that alone tells the class of nearly every row."""
    suspects = np.arange(len(table.attributes))
    counts = np.bincount(labels)
    if not 2 <= np.count_nonzero(counts) <= _MANY_CLASSES:
        return
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = [shuffled[labels[shuffled] == label] for label in np.flatnonzero(counts)]
    are_nominal = np.array([attribute.is_nominal for attribute in table.attributes])
    for size in _LEAK_SAMPLES:
        rows = np.random.default_rng(0).permutation(np.concatenate([each[:size] for each in by_class]))
        values = np.nan_to_num(table.values[np.ix_(rows, suspects)], nan=np.inf, posinf=1e308)
        order = np.argsort(values, axis=0, kind="stable")
        values, sorted_labels = np.take_along_axis(values, order, 0), labels[rows][order]
        # Sorted by a leak, neighbours have one class: always if numeric, and within each category.
        compared = (values[1:] == values[:-1]) | ~are_nominal[suspects]
        changes = (compared & (sorted_labels[1:] != sorted_labels[:-1])).sum(axis=0)
        changes -= ~are_nominal[suspects] * (len(by_class) - 1)
        by_chance = compared.sum(axis=0) * (1 - np.sum((np.bincount(labels[rows]) / len(rows)) ** 2))
        if size < _LEAK_SAMPLES[-1]:  # a first sieve, which forgives two changes
            suspects = suspects[changes <= _LEAK_DISORDER * by_chance + 2]
        else:
            is_telling = (compared.mean(axis=0) >= 0.5) & (by_chance >= _ENOUGH_ROWS)
            suspects = suspects[is_telling & (changes <= _LEAK_DISORDER * by_chance)]
    for name in [table.attributes[position].name for position in suspects[:_MOST_WARNINGS]]:
        cure = f"If it is not known before the outcome, leave it out with {option('ignore', name)}."
        reading.warn(f"this column alone gives the target away. {cure}", column=name)


def doubt_categories(column: Cells, attribute: Attribute, is_chosen: bool) -> None:
    values = column.texts.values
    if len(values) <= _MOST_COMPARED and not any(isinstance(v, bool) for v in (attribute.values or ())[:1]):
        _doubt_spellings(column, "values")
    if not is_chosen and _are_padded_numbers(attribute):
        text = next(filter(is_code, values))
        cure = f"If these are amounts, set {option('numeric', column.name)}; if codes, --nominal."
        column.warn(text, f"read as categories, because of the zeros in front of {quoted(text)}. {cure}")
    if len(values) > _MANY_CLASSES and all(map(_MEASURE.fullmatch, values)) and not is_number(values[0]):
        cause = f"read as categories. If {listed(values[:2])} are measures, write them as plain numbers."
        column.reading.warn(cause, column=column.name)


def is_quantity(target: Cells) -> bool:
    """Whether a target has too many distinct numbers for them to be classes, or is a count."""
    labels, rows = target.texts.values, len(target.texts.codes)
    tried = labels[:_MOST_COMPARED]
    if sum(map(is_number, tried)) < 0.95 * len(tried) or any(map(is_code, tried)):
        return False
    fractions = any(re.search(r"[.,]\d*[1-9]", label) for label in tried)
    scattered = len(labels) > max(rows / 2, 3 if fractions else _ENOUGH_ROWS)
    if all(map(str.isdigit, labels)) and are_counts(np.array(labels, dtype=float)[target.texts.codes]):
        return True
    return scattered or len(labels) > (_ENOUGH_ROWS if fractions else max(_MANY_CLASSES, rows**0.5 / 2))


def doubt_labels(column: Cells, check_continuous: bool) -> None:
    labels, rows, reading = column.texts.values, len(column.texts.codes), column.reading
    _doubt_spellings(column, "labels")
    cure = f"Each distinct value is taken as a class. To predict another column, set {option('target')}"
    if check_continuous and len(labels) > 3 and is_quantity(column):
        cause = f"the target looks continuous, with {len(labels)} distinct numbers in {rows} rows."
        reading.warn(
            f"{cause} {cure}; to predict the number, {option('target_type', 'number')}.", column=column.name
        )
    elif check_continuous and rows >= _ENOUGH_ROWS and len(labels) >= 0.9 * rows:
        reading.warn(f"the target looks like an identifier. {cure}.", column=column.name)


def _doubt_spellings(column: Cells, what: str) -> None:
    if garbled := next(filter(_GARBLED.search, column.texts.values), None):
        cure = f"Set {option('encoding')}, or save the whole file as UTF-8."
        column.warn(garbled, f"{quoted(garbled)} looks garbled. {cure}")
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
