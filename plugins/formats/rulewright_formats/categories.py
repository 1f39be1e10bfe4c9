"""Nominal columns and labels of a training file: their values, and the order of those."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Attribute, Floats, Integers, Table, Value
from rulewright.data.columns import TRIED_VALUES, are_booleans, encode_categories, infer_categories
from rulewright.data.values import BOOLEANS, tidy
from rulewright.errors import suggest
from rulewright_formats.cells import FileCells, Texts, merge_texts
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.numbers import WITH_POINT, is_missing_word, is_number
from rulewright_formats.options import Names

#: The most rows of each label on which it is tested whether two labels can be told apart.
_ROWS_A_LABEL = 500
#: With fewer rows than this in all, the test has no power, so they stay apart, unless they are booleans.
_FEWEST_ROWS = 20
#: The level of that test.
_CHANCE = 0.01


def label_texts(cells: FileCells, is_nominal: bool) -> Texts:
    """Give a column's texts, with words such as NA missing among booleans and numbers, unless `is_nominal`.

    A question mark among numbers is missing in any case.
    """
    texts = cells.texts
    gap_words = set() if is_nominal else set(filter(is_missing_word, texts.values))
    if "?" in cells.part.gaps:
        gap_words |= {"?"}.intersection(texts.values)
    others = set(texts.values) - gap_words
    if gap_words and others and ((not is_nominal and are_booleans(others)) or all(map(is_number, others))):
        return merge_texts(texts.codes, [None if text in gap_words else text for text in texts.values])
    return texts


def join_letter_cases(target: FileCells, table: Table) -> None:
    """Give labels that differ only in letter case their commonest spelling, unless the table tells them apart."""
    texts = target.texts
    counts = texts.counts()
    commonest: dict[str, int] = {}
    for index in np.argsort(-counts, kind="stable").tolist():
        commonest.setdefault(texts.values[index].casefold(), index)
    if len(commonest) == 1:  # then letter case is all that there is to predict
        return
    usual = [commonest[text.casefold()] for text in texts.values]
    pairs = [pair for pair in enumerate(usual) if pair[0] != pair[1]]
    has_few_rows = any(counts[list(pair)].sum() < _FEWEST_ROWS for pair in pairs)
    if has_few_rows and not are_booleans(commonest):
        return
    if pairs and not any(_are_told_apart(table, texts.codes, pair) for pair in pairs):
        variant, label = (texts.values[index] for index in pairs[0])
        target.warn(
            f"the label {quoted(variant)} is taken for {quoted(label)}, since no column tells them apart. If letter "
            f"case counts, set {option('nominal', target.name)}.",
            variant,
        )
        target.texts = merge_texts(texts.codes, [texts.values[index] for index in usual])


def _are_told_apart(table: Table, labels: Integers, pair: tuple[int, int]) -> bool:
    """Test whether a forest gives the rows of two labels different scores, where it has not learnt from them."""
    from scipy.stats import mannwhitneyu  # both are slow to load, and few files need them
    from sklearn.ensemble import RandomForestClassifier

    generator = np.random.default_rng(0)
    samples = [generator.permutation(np.flatnonzero(labels == label))[:_ROWS_A_LABEL] for label in pair]
    rows = np.concatenate(samples)
    is_first = labels[rows] == pair[0]
    ranks = pd.DataFrame(table.values[rows]).rank()  # which a forest's float32 can hold
    forest = RandomForestClassifier(max_features=0.5, oob_score=True, random_state=0).fit(ranks, is_first)
    scores = forest.oob_decision_function_[:, 1]
    return bool(mannwhitneyu(scores[is_first], scores[~is_first], alternative="greater").pvalue < _CHANCE)


def read_categories(cells: FileCells, are_labels: bool = False) -> tuple[Attribute, Floats]:
    """Give the nominal attribute that a column is, and the index of each row's value in it.

    Its values are the declared ones. If the file declares none, they are those in the cells, which are sorted,
    or for labels are in the order of their first appearance. Rows without a label must have been left out.
    """
    if cells.declared is not None:
        return _read_declared(cells, cells.declared)
    # Numbers that are read as categories are codes, and NA may be one of them.
    has_codes = any(map(is_number, cells.texts.values[:TRIED_VALUES]))
    is_declared = cells.is_chosen or cells.column.kind == "nominal"
    texts = label_texts(cells, is_nominal=are_labels or is_declared or has_codes)
    values: Sequence[Value] = texts.values
    if are_booleans(texts.values):
        values = [BOOLEANS[text.lower()] for text in texts.values]
    if not are_labels:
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
        candidates = [_match_values(split, attribute) for split in splits]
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


def _match_values(texts: Sequence[str], attribute: Attribute) -> list[Value]:
    """Give the attribute's value that each text stands for, or else the text as a new value."""
    listed_values: list[Value] = list(map(tidy, texts))
    matched = listed_values.copy()
    for position, index in enumerate(map(attribute.matcher.find, texts)):
        if index is not None and (value := (attribute.values or ())[index]) not in listed_values:
            matched[position] = value
    return matched
