"""Splits rows into training and test rows: for the commands, for experiments, and for a learner's internal trials.

Copies of a row, and the rows of a group, are never on both sides. With times, the test rows are the later ones.
scikit-learn's splitters are slow to import, so they are imported where they are used.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulewright.data.tables import Dataset, Floats, Integers, Mask
from rulewright.errors import DataError
from rulewright_engine.rows.observations import spread_counts
from rulewright_engine.rows.repeats import Labelled, find_repeats, has_numeric_target

#: The numbers of the training rows, and of the test rows.
Split = tuple[Integers, Integers]


def splittable_rows(dataset: Dataset) -> tuple[Dataset, Integers | None]:
    """Prepare a data set for `folds`: drop the rows without weight, and spread counts out as rows.

    Returns
    -------
    Dataset
        The rows to split.
    ndarray or None
        The number that each had in `dataset`, or None if counts were spread out.
    """
    if dataset.weights is None:
        return dataset, np.arange(len(dataset))
    rows = np.flatnonzero(dataset.weights)
    weighted = dataset.take(rows)
    spread = spread_counts(weighted)
    return spread, rows if spread is weighted else None


def folds(data: Labelled, count: int, seed: int) -> list[Split]:
    """Make the folds of a cross-validation, stratified if the target is a class.

    With times, each fold tests a later period than all that it trains on, so the first period is never tested.

    Parameters
    ----------
    data : Dataset or Examples
        The rows, with any groups and times.
    count : int
        The number of folds.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    list of (ndarray, ndarray)
        The training rows and the test rows of each fold.

    Raises
    ------
    DataError
        If there are too few rows, groups or times.
    """
    repeats = find_repeats(data)
    splits = list(_splits(data, repeats.observation_numbers() if repeats else None, count, seed))
    if len(splits) < count:
        raise DataError(f"{_describe_shortage(data)} for {count} folds")
    return splits


def trial_folds(observed: Labelled, count: int, seed: int) -> Iterator[Split]:
    """Make `folds` of the `rows` of `observations`, which hold no copies. Small data gives fewer folds, or none.

    The first fold can serve as a holdout: with times, it is the latest.
    """
    for n_folds in range(count, 1, -1):
        splits = _splits(observed, None, n_folds, seed)
        if observed.times is not None:
            splits = reversed(list(splits))
        if first := next(splits, None):
            yield first
            yield from splits
            return


def describe_folds(data: Labelled, count: int) -> str:
    """Name the kind of folds, in words that complete "Accuracy by ..."."""
    groups = "" if data.groups is None else ", with no group on both sides"
    if data.times is not None:
        return f"testing on {count} later periods in turn{groups}"
    return f"{count}-fold cross-validation{groups}"


def stratified_folds(labels: Integers, count: int, seed: int) -> list[Split]:
    """Make scikit-learn's folds, with no regard to copies, for comparing with figures that were measured so."""
    from sklearn.model_selection import StratifiedKFold

    if np.bincount(labels).max() < count:
        raise DataError(f"no class has enough rows for {count} folds")
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than there are folds
        return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(labels, labels))


def _splits(data: Labelled, copies: Integers | None, count: int, seed: int) -> Iterator[Split]:
    """Make the folds that have rows on both sides. `copies` has the same number for copies of one another."""
    if data.times is not None:
        masks = _split_by_time(data.times, data.groups, count, seed)
    else:
        masks = _split_at_random(data, copies if data.groups is None else data.groups, count, seed)
    for is_training, is_test in masks:
        if copies is not None:  # a copy may have another group or time
            is_training &= ~np.isin(copies, copies[is_test])
        if is_training.any() and is_test.any():
            yield np.flatnonzero(is_training), np.flatnonzero(is_test)


def _split_at_random(
    data: Labelled, units: Integers | None, count: int, seed: int
) -> Iterator[tuple[Mask, Mask]]:
    """Deal out whole units, which are the rows with the same number in `units`, stratified by their rarest class."""
    from sklearn.model_selection import KFold

    units = np.arange(len(data.labels)) if units is None else pd.factorize(units)[0]
    n_units = units.max(initial=-1) + 1
    if n_units < count:
        return
    strata = np.zeros(n_units, dtype=np.int64)
    is_numeric = has_numeric_target(data)
    if not is_numeric:
        rarest_last = np.argsort(-np.bincount(data.labels)[data.labels], kind="stable")
        strata[units[rarest_last]] = data.labels[rarest_last]
    if not is_numeric and np.bincount(strata).max() >= count:
        unit_splits = stratified_folds(strata, count, seed)
    elif is_numeric or data.groups is not None:
        unit_splits = KFold(count, shuffle=True, random_state=seed).split(strata)
    else:
        return
    for _, test_units in unit_splits:
        is_test = np.isin(units, test_units)
        yield ~is_test, is_test


def _split_by_time(
    times: Floats, groups: Integers | None, count: int, seed: int
) -> Iterator[tuple[Mask, Mask]]:
    """Test on later periods in turn. Rows of one time stay together, and those without one count as the earliest."""
    from sklearn.model_selection import TimeSeriesSplit

    distinct_times, ranks = np.unique(np.fmax(times, -np.inf), return_inverse=True)
    if len(distinct_times) <= count:
        return
    rng = np.random.default_rng(seed)
    for _, period in TimeSeriesSplit(count).split(distinct_times):
        is_training = ranks < period[0]
        is_test = np.isin(ranks, period)
        if groups is not None:  # of the groups on both sides, half go to each
            on_both = rng.permutation(np.intersect1d(groups[is_training], groups[is_test]))
            is_training &= ~np.isin(groups, on_both[1::2])
            is_test &= ~np.isin(groups, on_both[::2])
        yield is_training, is_test


def _describe_shortage(data: Labelled) -> str:
    if data.times is not None:
        return "there are too few different times" + ("" if data.groups is None else " and groups")
    if data.groups is not None:
        return "there are too few groups"
    return "there are too few rows" if has_numeric_target(data) else "no class has enough rows"
