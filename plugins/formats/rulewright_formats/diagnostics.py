"""Warnings about training data that can be read, but is probably not what the user means to learn from."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from rulewright.data import Attribute, Floats, Table
from rulewright.data.columns import is_code, spread
from rulewright.data.targets import are_counts
from rulewright.data.values import GAP_WORDS, folded, look_alikes
from rulewright_engine.identifiers import IDENTIFIER_NAME, is_identifier, may_be_identifier
from rulewright_formats.cells import FileCells
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.numbers import WITH_POINT, is_number
from rulewright_formats.reading import Reading

#: Fewer rows or values than this show no pattern.
_ENOUGH = 10
#: More distinct values than this are hardly classes.
_MANY_CLASSES = 20
#: Up to this many distinct fractions may always be classes.
_FEW_FRACTIONS = 3
#: A target is a quantity only if this share of its distinct labels are numbers.
_NUMBER_SHARE = 0.95
#: A target with this many distinct labels for each row looks like an identifier.
_IDENTIFIER_SHARE = 0.9
#: A column that is named like an identifier looks like a group if it has more values than this, with fewer
#: rows than `_MAX_GROUP_SIZE` for each.
_MIN_GROUPS = 30
_MAX_GROUP_SIZE = 20
_MAX_COMPARED_VALUES = 10_000
_MAX_WARNINGS_OF_A_KIND = 5
#: Every column is tried as a leak on `_SIEVE_ROWS` rows of each class, which forgives `_SIEVE_SLACK` changes of
#: class. The columns that remain are tried on `_LEAK_ROWS` rows of each.
_SIEVE_ROWS = 20
_SIEVE_SLACK = 2
_LEAK_ROWS = 2000
#: A leak leaves at most this share of the changes of class that a random column would.
_LEAK_DISORDER = 0.02

_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|[\xa1-\xff]{4}")
_NUMBER_WITH_UNIT = re.compile(r"[-+(]?[\d.,]++ ?([^\W\d_]{1,5}|°[CF]?|[-)])?|[A-Z]{3} [\d.,]++")


def check_attributes(table: Table, labels: Any, chosen: Collection[str], reading: Reading) -> None:
    """Warn of empty columns, and of identifiers unless the user has `chosen` their type."""
    identifiers = {}
    empty = []
    for attribute, cells in zip(table.attributes, table.values.T, strict=True):
        name = attribute.name
        if np.isnan(cells).all():
            empty.append(name)
        elif name not in chosen and (warning := _identifier_warning(attribute, cells, labels)):
            identifiers[name] = warning
    for name in list(identifiers)[:_MAX_WARNINGS_OF_A_KIND]:
        reading.warn(identifiers[name], column=name)
    if empty:
        reading.warn(f"{len(empty)} column(s) have no values: {listed(empty)}")


def _identifier_warning(attribute: Attribute, cells: Floats, labels: Any) -> str | None:
    """Word the warning for a column that seems to name rows, or groups of them."""
    name = attribute.name
    if is_identifier(attribute, cells, labels):
        kind = "nominal" if attribute.is_nominal else "numeric"
        return (
            "looks like an identifier, so no rule will test it. Confirm that with "
            f"{option('ignore', name)}, or keep it with {option(kind, name)}."
        )
    if may_be_identifier(attribute, cells):
        return (
            "may be an identifier, since nearly every row has a value of its own. If so, rules on it will not "
            f"hold on new data: leave it out with {option('ignore', name)}."
        )
    is_named_so = IDENTIFIER_NAME.search(name) and not attribute.is_date and cells[0].is_integer()
    if is_named_so and len(np.unique(cells)) > max(_MIN_GROUPS, len(cells) / _MAX_GROUP_SIZE):
        return (
            "looks like an identifier that several rows share. Keep the rows of each together with "
            f"{option('group', name)}, or set --ignore."
        )
    return None


def _has_padded_numbers(attribute: Attribute) -> bool:
    """Tell whether a column's categories may be quantities that were written with zeros in front."""
    texts = list(map(str, (attribute.values or ())[:_MAX_COMPARED_VALUES]))
    are_padded = len(texts) > _MANY_CLASSES and all(map(str.isdigit, texts)) and any(map(is_code, texts))
    return are_padded and not IDENTIFIER_NAME.search(attribute.name)


def check_leaks(table: Table, labels: Any, reading: Reading) -> None:
    """Warn of a column that alone tells the class of nearly every row.

    When the rows are sorted by such a column, neighbours have the same class: nearly always if it is numeric,
    and within each category if it is nominal. `labels` has the index of each row's class.
    """
    classes = np.flatnonzero(np.bincount(labels))
    if not 2 <= len(classes) <= _MANY_CLASSES:
        return
    shuffled = np.random.default_rng(0).permutation(len(labels))
    rows_by_class = [shuffled[labels[shuffled] == label] for label in classes]
    is_numeric = np.array([not attribute.is_nominal for attribute in table.attributes])
    suspects = np.arange(len(is_numeric))
    for size in (_SIEVE_ROWS, _LEAK_ROWS):
        rows = np.random.default_rng(0).permutation(
            np.concatenate([members[:size] for members in rows_by_class])
        )
        # Missing cells are sorted last, and count as equal.
        values = np.nan_to_num(table.values[np.ix_(rows, suspects)], nan=np.inf, posinf=1e308)
        order = np.argsort(values, axis=0, kind="stable")
        values = np.take_along_axis(values, order, 0)
        sorted_labels = labels[rows][order]
        compared = (values[1:] == values[:-1]) | is_numeric[suspects]
        n_changes = (compared & (sorted_labels[1:] != sorted_labels[:-1])).sum(axis=0)
        n_changes -= is_numeric[suspects] * (len(classes) - 1)  # even a perfect order has these
        gini = 1 - np.sum((np.bincount(labels[rows]) / len(rows)) ** 2)
        by_chance = compared.sum(axis=0) * gini
        if size == _SIEVE_ROWS:
            suspects = suspects[n_changes <= _LEAK_DISORDER * by_chance + _SIEVE_SLACK]
    has_evidence = (compared.mean(axis=0) >= 0.5) & (by_chance >= _ENOUGH)
    leaks = suspects[has_evidence & (n_changes <= _LEAK_DISORDER * by_chance)]
    for position in leaks[:_MAX_WARNINGS_OF_A_KIND]:
        name = table.attributes[position].name
        reading.warn(
            "this column alone gives the target away. If it is not known before the outcome, leave it out with "
            f"{option('ignore', name)}.",
            column=name,
        )


def check_categories(cells: FileCells, attribute: Attribute) -> None:
    """Warn of categories that are spelt in two ways, or that may be meant as numbers."""
    texts = cells.texts.values
    if len(texts) <= _MAX_COMPARED_VALUES and bool not in map(type, attribute.codes):
        _check_spellings(cells, "values")
    if not cells.is_chosen and _has_padded_numbers(attribute):
        text = next(filter(is_code, texts))
        cells.warn(
            f"read as categories, because of the zeros in front of {quoted(text)}. If these are amounts, set "
            f"{option('numeric', cells.name)}; if codes, --nominal.",
            text,
        )
    if (
        len(texts) > _MANY_CLASSES
        and all(map(_NUMBER_WITH_UNIT.fullmatch, texts))
        and not is_number(texts[0])
    ):
        cells.warn(f"read as categories. If {listed(texts[:2])} are measures, write them as plain numbers.")


def is_quantity(target: FileCells) -> bool:
    """Tell whether a target is a count, or has too many distinct numbers for them to be classes."""
    labels = target.texts.values
    n_rows = len(target.texts.codes)
    tried = labels[:_MAX_COMPARED_VALUES]
    if sum(map(is_number, tried)) < _NUMBER_SHARE * len(tried) or any(map(is_code, tried)):
        return False
    if len(tried) == len(labels):
        numbers = spread([WITH_POINT.parse(label.replace(",", ".")) for label in labels], target.texts.codes)
        if are_counts(numbers):
            return True
    # With few rows, it is enough that most of them have a label to themselves.
    if any(re.search(r"[.,]\d*[1-9]", label) for label in tried):
        return len(labels) > min(max(n_rows / 2, _FEW_FRACTIONS), _ENOUGH)
    return len(labels) > min(max(n_rows / 2, _ENOUGH), max(_MANY_CLASSES, n_rows**0.5 / 2))


def check_labels(target: FileCells) -> None:
    """Warn of classes that are spelt in two ways, and of a target that may hold no classes at all."""
    _check_spellings(target, "labels")
    if target.is_chosen or target.column.values is not None:
        return
    for text in target.texts.values:
        if folded(text) in GAP_WORDS or (text == "None" and "1" in target.texts.values):
            target.warn(
                f"{quoted(text)} is a class. If it means no label, set {option('missing', text)}.", text
            )
    n_labels = len(target.texts.values)
    n_rows = len(target.texts.codes)
    advice = f"Each distinct value is taken as a class. To predict another column, set {option('target')}"
    if n_labels > _FEW_FRACTIONS and is_quantity(target):
        target.warn(
            f"the target looks continuous, with {n_labels} distinct numbers in {n_rows} rows. {advice}; to "
            f"predict the number, {option('target_type', 'number')}."
        )
    elif n_rows >= _ENOUGH and n_labels >= _IDENTIFIER_SHARE * n_rows:
        target.warn(f"the target looks like an identifier. {advice}.")


def _check_spellings(cells: FileCells, noun: str) -> None:
    """Warn of the first garbled text, and of the first two that hardly differ. They are "values" or "labels"."""
    if garbled := next(filter(_GARBLED.search, cells.texts.values), None):
        cells.warn(
            f"{quoted(garbled)} looks garbled. Set {option('encoding')}, or save the whole file as UTF-8.",
            garbled,
        )
    if not cells.is_chosen and (pair := look_alikes(cells.texts.values)):
        cells.warn(
            f"the {noun} {quoted(pair[0])} and {quoted(pair[1])} differ only in letter case, spaces or "
            "spelling, and are kept apart. If they mean the same, write them the same.",
            pair[1],
        )
