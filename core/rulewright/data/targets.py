"""Checks the labels and weights that `fit` and `score` are given."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from rulewright.data.tables import Floats, Integers
from rulewright.errors import DataError, warn


def read_labels(y: Any, n_rows: int) -> tuple[Integers, NDArray[Any]]:
    """The index of each row's class, or -1 where it has none, and the classes."""
    if y is None:
        raise DataError("A classifier requires y to be passed, but the target y is None")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y):
        y = np.array(y, dtype=object)  # or NumPy would turn NaN into text
    if not isinstance(y, pd.Series):
        y = np.asarray(y)
        y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise DataError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}")
    codes, found = pd.factorize(y)
    classes = np.asarray(found)
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        if any(isinstance(label, str) for label in classes):
            raise DataError("Unknown label type: y mixes text with other values")
        if not all(isinstance(label, Real | np.bool_) for label in classes):
            raise DataError("Unknown label type: y must hold text, whole numbers or booleans")
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and not np.all(np.isfinite(classes) & (classes == np.round(classes))):
        raise DataError(
            "Unknown label type: continuous. y must hold classes; if these are, pass them as text"
        )
    if classes.dtype.kind not in "biufUSO":
        raise DataError(f"Unknown label type: {classes.dtype}. y must hold text, whole numbers or booleans")
    if len(classes) and (unlabelled := int(np.sum(codes < 0))):
        warn(f"{unlabelled} row(s) have no label and are left out")
    order = np.argsort(classes)
    return np.append(np.argsort(order), -1).astype(np.int32)[codes], classes[order]


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise DataError(f"sample_weight has the shape {weights.shape}, but X has {n_rows} rows")
    if np.any(weights < 0):
        raise DataError(f"sample_weight is negative in row {np.argmax(weights < 0)}")
    if not weights.any():
        raise DataError("sample_weight is zero in every row")
    return weights
