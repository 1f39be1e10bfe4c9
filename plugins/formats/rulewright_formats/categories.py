"""Nominal columns and labels of a training file: their values, and the order of those."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from rulewright.data import Attribute, Floats, Value
from rulewright.data.columns import encode_categories, infer_categories
from rulewright.data.values import BOOLEANS, tidy
from rulewright.errors import suggest
from rulewright_formats.cells import FileCells, Texts, merge_texts
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.numbers import WITH_POINT, is_missing_word, is_number
from rulewright_formats.options import Names


def label_texts(cells: FileCells, is_nominal: bool) -> Texts:
    """Give a column's texts, with words such as NA missing among booleans, and among numbers unless `is_nominal`."""
    texts = cells.texts
    gap_words = set(filter(is_missing_word, texts.values))
    others = set(texts.values) - gap_words
    if gap_words and others and (_are_booleans(others) or (not is_nominal and all(map(is_number, others)))):
        return merge_texts(texts.codes, [None if text in gap_words else text for text in texts.values])
    return texts


def _are_booleans(texts: Iterable[str]) -> bool:
    return all(text.lower() in BOOLEANS for text in texts)


def read_categories(cells: FileCells, sort: bool = True) -> tuple[Attribute, Floats]:
    """Give the nominal attribute that a column is, and the index of each row's value in it.

    Its values are the declared ones. If the file declares none, they are those in the cells, which are sorted,
    or without `sort` are in the order of their first appearance.
    """
    if cells.declared is not None:
        return _read_declared(cells, cells.declared)
    texts = label_texts(cells, is_nominal=True)
    values: Sequence[Value] = texts.values
    if _are_booleans(texts.values):
        values = [BOOLEANS[text.lower()] for text in texts.values]
    if sort:
        return infer_categories(cells.name, values, texts.codes)
    attribute = Attribute(cells.name, tuple(dict.fromkeys(values)))
    return attribute, encode_categories(attribute, values, texts.codes)


def _read_declared(cells: FileCells, declared: Sequence[str]) -> tuple[Attribute, Floats]:
    values = tuple(value for value in declared if value not in cells.missing_codes)
    attribute = Attribute(cells.name, values, ordered=cells.column.ordered)
    for text in cells.texts.values:
        if text in attribute.codes:
            continue
        if not text:
            raise cells.error("the cell is empty. Write ? for a missing value.", text)
        was_split = " " in text and set(text.split()) <= set(declared)
        advice = "Put it in quotes, also where it is declared." if was_split else suggest(text, declared)
        raise cells.error(f"{quoted(text)} is not among the declared values. {advice}", text)
    indices = encode_categories(attribute, cells.texts.values, cells.texts.codes)
    # Declared values keep their spelling, except that in which we write booleans ourselves.
    if set(declared) <= {"False", "True"}:
        attribute = attrs.evolve(attribute, values=tuple(value == "True" for value in values))
    return attribute, indices


def put_in_order(cells: FileCells, attribute: Attribute, order: Names) -> tuple[Attribute, Floats]:
    """Make a nominal attribute an ordered one, and give the new index of each row's value.

    Parameters
    ----------
    cells : FileCells
        The column, whose `numbers` index the values of `attribute`.
    attribute : Attribute
        The result of `read_categories`.
    order : str or sequence of str
        The values from the lowest up, as a list, as "S,M,L" or as "S<M<L". If it is empty, they keep their
        declared order, or else must be numbers.
    """
    values = attribute.values or ()
    ranked: Sequence[Value] = values
    if order:
        splits = [order.split(","), order.split("<")] if isinstance(order, str) else [order]
        candidates = [[_match_value(text, attribute) for text in split] for split in splits]
        ranked = max(candidates, key=lambda candidate: len(attribute.codes.keys() & candidate))
    elif cells.declared is None:
        numbers: dict[Value, Any] = {value: WITH_POINT.parse(str(value)) for value in values}
        if None in numbers.values():
            example = option("ordered", f"{cells.name}={','.join(map(str, values[:3]))}")
            raise cells.error(
                f"the file gives its values no order. List them from the lowest up, as in {example}."
            )
        ranked = sorted(values, key=numbers.__getitem__)
    ordered = Attribute(attribute.name, tuple(dict.fromkeys(ranked)), ordered=True)
    if lacking := [str(value) for value in values if value not in ordered.codes]:
        raise cells.error(f"{option('ordered')} leaves out {listed(lacking)}")
    return ordered, encode_categories(ordered, values, np.nan_to_num(cells.numbers, nan=-1).astype(int))


def _match_value(text: str, attribute: Attribute) -> Value:
    """Give the attribute's value that a text stands for, or else the text as a new value."""
    index = attribute.matcher.find(text)
    return tidy(text) if index is None else (attribute.values or ())[index]
