"""Splits rows into training and test rows: for the CLI, for experiments, and for a learner's own trials.

Copies of a row, and the rows of a group, are never on both sides. With times, the test rows are the later ones.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from rulewright.data.tables import Integers, Mask
from rulewright.errors import DataError
from rulewright_engine.rows.repeats import Labelled, find_repeats, has_numeric_target

Split = tuple[Integers, Integers]


def folds(data: Labelled, count: int, seed: int) -> list[Split]:
    """The training and test rows of each of `count` folds, stratified if the target is a class.

    With times, each fold tests a later period than all that it trains on, so the first period is never tested.
    """
    repeats = find_repeats(data)
    found = list(_splits(data, repeats.observation_numbers() if repeats else None, count, seed))
    if len(found) < count:
        raise DataError(f"{_shortage(data)} for {count} folds")
    return found


def trial_folds(observed: Labelled, count: int, seed: int) -> Iterator[Split]:
    """The same for the `rows` of `observations`, which hold no copies. With times, the latest fold is first.

    Small data gives fewer folds, or none. The first serves as a holdout.
    """
    for fewer in range(count, 1, -1):
        found = _splits(observed, None, fewer, seed)
        if observed.times is not None:
            found = reversed(list(found))
        if first := next(found, None):
            yield first
            yield from found
            return


def describe_folds(data: Labelled, count: int) -> str:
    """Completes "Accuracy by ..."."""
    kept = "" if data.groups is None else ", with no group on both sides"
    if data.times is not None:
        return f"testing on {count} later periods in turn{kept}"
    return f"{count}-fold cross-validation{kept}"


def stratified_folds(labels: Integers, folds: int, seed: int) -> list[Split]:
    """scikit-learn's folds, with no regard to copies: for comparing with figures that were measured so."""
    from sklearn.model_selection import StratifiedKFold

    if np.bincount(labels).max() < folds:
        raise DataError(f"no class has enough rows for {folds} folds")
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than there are folds
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))


def _splits(data: Labelled, copies: Integers | None, count: int, seed: int) -> Iterator[Split]:
    if data.times is not None:
        sides = _by_time(data, count, seed)
    else:
        sides = _at_random(data, copies if data.groups is None else data.groups, count, seed)
    for training, test in sides:
        if copies is not None:  # a copy may have another group or time
            training = training & ~np.isin(copies, copies[test])
        if training.any() and test.any():
            yield np.flatnonzero(training), np.flatnonzero(test)


def _at_random(data: Labelled, units: Integers | None, count: int, seed: int) -> Iterator[tuple[Mask, Mask]]:
    """Folds whole units. A unit is stratified by its rarest class."""
    import pandas as pd
    from sklearn.model_selection import KFold

    numbers = np.arange(len(data.labels)) if units is None else pd.factorize(units)[0]
    n_units = int(numbers.max(initial=-1)) + 1
    if n_units < count:
        return
    strata = np.zeros(n_units, dtype=np.int64)
    if not has_numeric_target(data):
        order = (
            slice(None)
            if units is None
            else np.argsort(-np.bincount(data.labels)[data.labels], kind="stable")
        )
        strata[numbers[order]] = data.labels[order]
    if has_numeric_target(data) or (data.groups is not None and np.bincount(strata).max() < count):
        parts = list(KFold(count, shuffle=True, random_state=seed).split(strata))
    else:
        parts = stratified_folds(strata, count, seed) if np.bincount(strata).max() >= count else []
    for _, tested in parts:
        chosen = np.zeros(n_units, dtype=bool)
        chosen[tested] = True
        yield ~chosen[numbers], chosen[numbers]


def _by_time(data: Labelled, count: int, seed: int) -> Iterator[tuple[Mask, Mask]]:
    """Rows of one time stay together. Rows without a time count as the earliest."""
    from sklearn.model_selection import TimeSeriesSplit

    assert data.times is not None
    times, moments = np.unique(np.fmax(data.times, -np.inf), return_inverse=True)
    if len(times) <= count:
        return
    rng = np.random.default_rng(seed)
    for _, period in TimeSeriesSplit(count).split(times):
        training, test = moments < period[0], (moments >= period[0]) & (moments <= period[-1])
        if data.groups is not None:  # of the groups on both sides, half go to each
            both = rng.permutation(np.intersect1d(data.groups[training], data.groups[test]))
            training &= ~np.isin(data.groups, both[1::2])
            test &= ~np.isin(data.groups, both[::2])
        yield training, test


def _shortage(data: Labelled) -> str:
    if data.times is not None:
        return "there are too few different times" + ("" if data.groups is None else " and groups")
    if data.groups is not None:
        return "there are too few groups"
    return "there are too few rows" if has_numeric_target(data) else "no class has enough rows"
