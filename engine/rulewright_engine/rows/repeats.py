"""Finds the equal rows of a table, and says how many separate observations they are.

Equal rows are separate observations unless chance cannot explain them. Then they are copies, which add weight but
no evidence. Weights add no evidence either, unless they are the counts of a frequency table. The parameter `repeats`
overrules both guesses.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data.tables import Dataset, Floats, Integers
from rulewright.search import Examples
from rulewright_engine.rows.hashing import Hashes, cell_hashes, row_hashes

Labelled = Dataset | Examples

#: "Many times", wherever two figures are compared here: an order of magnitude.
_MANY_TIMES = 10
#: Fewer distinct rows than this may well have been designed or typed, round counts and all.
_FEW_ROWS = 30
#: Weights are counts only while their sum stays below this, since larger floats skip whole numbers.
_MAX_EXACT_COUNT = 2**53


@attrs.frozen(eq=False)
class Repeats:
    """Which rows of a table are equal, and how many separate observations they are.

    Attributes
    ----------
    distinct_index : ndarray of shape (n_rows,)
        For each row, which of the distinct rows it is.
    multiples : ndarray of shape (n_rows,)
        How many equal rows it stands for: its weight if the weights are counts, and else 1.
    counts : ndarray of shape (n_distinct,)
        How often each distinct row occurs, with those multiples.
    separate : ndarray of shape (n_distinct,)
        How many of those occurrences are separate observations. The rest are copies.
    """

    distinct_index: Integers
    multiples: Floats
    counts: Floats
    separate: Floats

    def observation_numbers(self) -> Integers:
        """Number the rows so that copies of one another, and only those, have the same number."""
        order = np.argsort(self.distinct_index, kind="stable")
        distinct = self.distinct_index[order]
        earlier_equals = offsets(self.multiples[order]) - offsets(self.counts)[distinct]
        observation = earlier_equals // (self.counts / self.separate)[distinct]
        is_new = (np.diff(distinct) != 0) | (np.diff(observation) != 0)
        numbers = np.zeros_like(order)
        numbers[order[1:]] = is_new.cumsum()
        return numbers

    def describe(self) -> str:
        """Tell the user how the equal rows are counted, and how to overrule that."""
        start = f"The {self.counts.sum():,.0f} rows hold"
        if self.separate.sum() == self.counts.sum():
            return (
                f"{start} {len(self.counts):,} different ones. Equal rows count as separate observations; "
                "if they are copies, set repeats=copies."
            )
        return (
            f"{start} {self.separate.sum():,.0f} observations and copies of them, which add weight but no "
            "evidence. If equal rows are separate cases, set repeats=observations."
        )


def find_repeats(data: Labelled) -> Repeats | None:
    """Find the equal rows, and which are copies. Gives None if no row is repeated, even by a count as its weight."""
    case_hashes = row_hashes(data.table.values)
    outcomes = _outcomes(data)
    hashes = case_hashes + cell_hashes(outcomes, len(data.table.attributes))
    has_equal_rows = not np.all(np.diff(np.sort(hashes)))
    has_counts = data.repeats == "counts"
    if data.repeats == "auto" and not has_equal_rows:
        has_counts = _is_frequency_table(data, case_hashes, outcomes)

    multiples = np.ones(len(hashes))
    if has_counts and data.weights is not None:
        multiples = data.weights.round().clip(1, _MAX_EXACT_COUNT // len(hashes))
    elif not has_equal_rows:
        return None
    _, first_rows, distinct_index = np.unique(hashes, return_index=True, return_inverse=True)
    counts: Any = np.bincount(distinct_index, multiples)

    if data.repeats == "auto":
        separate = _guess_separate(data, first_rows, counts, case_hashes)
    elif data.repeats == "copies":
        separate = np.ones_like(counts)
    else:
        separate = counts
    return Repeats(distinct_index, multiples, counts, separate)


def _guess_separate(data: Labelled, first_rows: Integers, counts: Floats, case_hashes: Hashes) -> Floats:
    """Guess how many separate observations each distinct row stands for.

    Parameters
    ----------
    data : Dataset or Examples
        All rows.
    first_rows : ndarray of shape (n_distinct,)
        Where each distinct row first occurs.
    counts : ndarray of shape (n_distinct,)
        How often it occurs.
    case_hashes : ndarray of shape (n_rows,)
        The hash of each row's cells, without its outcome.
    """
    values = data.table.values
    labels = data.labels[first_rows]
    # Copying cannot give the same cells another outcome, so chance has.
    is_mixed = _count_equals(case_hashes[first_rows]) > 1
    # It is often one class that was oversampled, so counts are compared within their class.
    classes = np.zeros(len(counts)) if has_numeric_target(data) else labels
    by_class = pd.Series(counts.astype(np.int64)).groupby(classes)
    table_factor = _common_factor(counts.astype(np.int64))
    factors = np.maximum(by_class.transform(_common_factor).to_numpy(), table_factor)
    # A short list may also be run through evenly, which makes the factor exceed its length.
    is_frequent = counts.mean() / table_factor >= _MANY_TIMES or table_factor > len(counts)

    needed_chance = np.mean(counts > 1) / _MANY_TIMES
    _, label_counts = np.unique(labels, return_counts=True)
    chance_to_differ = 1 - np.square(label_counts / len(counts)).sum()
    is_by_chance = (
        (is_frequent and _could_be_lookup(values[first_rows]))
        or is_mixed.mean() > needed_chance * chance_to_differ
        or _has_chance_equals(values, first_rows, needed_chance)
    )
    counts_before_copying: Floats = counts / factors
    if is_by_chance:
        # Chance gives counts no common factor. A design does, but not to the counts of outcomes that vary.
        return counts_before_copying if is_mixed.any() else counts
    # Designs are settled above, so from here on a common factor always means copies.
    observed_equals = counts_before_copying.mean() - 1
    chance_equals = _equals_if_one_column_is_shuffled(values, first_rows, counts_before_copying, case_hashes)
    if _MANY_TIMES * chance_equals >= observed_equals:
        return counts_before_copying
    # Even among copies, a row such as all zeros may be a common case.
    relative_counts = counts // by_class.transform("median").to_numpy()
    return np.where(relative_counts >= _MANY_TIMES, relative_counts, 1)


def _common_factor(counts: Any) -> int:
    """Give the number of times that some rows were copied as a whole, or 1 if they are too few to tell."""
    return int(np.gcd.reduce(counts)) if len(counts) >= _FEW_ROWS else 1


def _could_be_lookup(rows: Floats) -> bool:
    """Tell whether distinct rows could be a lookup: they are few, have one column, or differ without fractions."""
    if len(rows) < _FEW_ROWS or rows.shape[1] == 1:
        return True
    keys = rows[:, ~np.any(rows % 1 > 0, axis=0)]
    return len(np.unique(row_hashes(keys))) == len(np.unique(row_hashes(rows)))


def _has_chance_equals(values: Floats, rows: Integers, needed: float) -> bool:
    """Tell whether each of these rows would have `needed` equals on average if every column were shuffled."""
    expected = float(len(rows))
    for column in values.T:
        expected *= _chance_of_tie(column[rows])
        if expected < needed:
            return False
    return True


def _equals_if_one_column_is_shuffled(
    values: Floats, rows: Integers, counts: Floats, case_hashes: Hashes
) -> float:
    """Estimate how many equals a row would have on average if one column were shuffled.

    Columns that go together, such as the symptoms of a disease, make rows equal far more often than shuffling them
    all suggests. That shows in a row's neighbours: the distinct rows that differ from it in one cell alone.
    `rows` are the distinct rows, and `counts` says how often each occurs.
    """
    # Neighbours agree in one half of the columns, which rules out most measured rows at once.
    even_hashes = row_hashes(values[:, 0::2])[rows]
    odd_hashes = row_hashes(values[:, 1::2])[rows]
    is_near = (_count_equals(even_hashes) > 1) | (_count_equals(odd_hashes) > 1)
    near_rows = rows[is_near]
    hashes = case_hashes[near_rows]
    n_same_cells = _count_equals(hashes)
    n_neighbours = np.zeros(len(near_rows))
    for index, column in enumerate(values.T):
        other_cells = hashes - cell_hashes(column[near_rows], index)
        n_neighbours += _count_equals(other_cells) - n_same_cells
    if not n_neighbours.any():
        return 0.0
    mean_neighbours = n_neighbours @ counts[is_near] / counts.sum()
    odds_to_differ = sum(1 / _chance_of_tie(column[rows]) - 1 for column in values.T)
    return float(mean_neighbours / odds_to_differ)


def _count_equals(hashes: Hashes) -> Integers:
    """Give for each row the number of rows that have its hash, itself included."""
    codes, _ = pd.factorize(hashes)
    sizes: Integers = np.bincount(codes)[codes]
    return sizes


def _chance_of_tie(column: Floats) -> float:
    """Give the chance that two rows have the same value in a column."""
    distinct, counts = np.unique(column, return_counts=True)
    chance = np.square(counts / len(column)).sum()
    steps = np.diff(distinct[np.isfinite(distinct)])
    if not len(steps):
        return float(chance)
    # A fine measure could also have taken the values between those that it shows.
    return float(chance * steps.min() / np.median(steps))


def _is_frequency_table(data: Labelled, case_hashes: Hashes, outcomes: NDArray[Any]) -> bool:
    """Tell whether the weights of a table without equal rows count how often each row occurred."""
    weights = data.weights
    if weights is None or np.any(weights % 1) or not np.ptp(weights):
        return False
    if has_numeric_target(data):
        if 2 * len(np.unique(outcomes)) > len(outcomes):  # such outcomes are measured, and not tallied
            return False
    elif len(weights) < _FEW_ROWS and all(attribute.is_nominal for attribute in data.table.attributes):
        return True
    is_mixed = _count_equals(case_hashes) > 1
    return bool(2 * weights[is_mixed].sum() > weights.sum())


def has_numeric_target(data: Labelled) -> bool:
    """Tell whether the labels are numbers, and not the indices of classes."""
    return not (data.classes if isinstance(data, Dataset) else data.n_classes)


def _outcomes(data: Labelled) -> NDArray[Any]:
    """Give one value a row for its label and its per-row inputs, since rows that differ in those are no copies."""
    if not data.inputs:
        return data.labels
    inputs = [data.inputs[name] for name in sorted(data.inputs, reverse=True)]
    hashes = row_hashes(np.column_stack([*inputs, data.labels]))
    return np.unique(hashes, return_inverse=True)[1]


def offsets(sizes: NDArray[Any]) -> Any:
    """Give the position at which each block starts if blocks of these sizes are laid end to end."""
    return sizes.cumsum() - sizes
