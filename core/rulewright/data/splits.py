"""Splits rows into folds."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedKFold

from rulewright.data.tables import Integers
from rulewright.errors import DataError


def stratified_folds(labels: Integers, folds: int, seed: int) -> list[tuple[Integers, Integers]]:
    """Training and test rows of each fold."""
    if np.bincount(labels).max() < folds:
        raise DataError(f"no class has enough rows for {folds} folds")
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than there are folds
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))
