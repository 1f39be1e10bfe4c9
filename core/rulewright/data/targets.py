"""Checks the labels, weights, groups and times that `fit` and `score` are given."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data.tables import Floats, Integers, Mask, Value
from rulewright.data.values import BLANK_WORDS, GAP_WORDS, folded, match_values, plain_value, usual_spellings
from rulewright.errors import ConfigError, DataError, suggest, warn

_MAX_WEIGHT = 1e100


def read_labels(y: Any, n_rows: int) -> tuple[Integers, NDArray[Any]]:
    """The index of each row's class, or -1 where it has none, and the classes."""
    codes, found = pd.factorize(_one_a_row(y, n_rows, "y"))
    classes = np.asarray(found)
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        if any(isinstance(label, str) for label in classes):
            raise DataError("Unknown label type: y mixes text with other values")
        if not all(isinstance(label, Real | np.bool_) for label in classes):
            raise DataError("Unknown label type: y must hold text, whole numbers or booleans")
        classes = np.array(classes.tolist())
    if classes.dtype.kind in "OU" and len(classes):
        places = label_places(
            classes.tolist(), np.bincount(codes + 1, minlength=len(classes) + 1)[1:].tolist()
        )
        kept = np.flatnonzero(places == np.arange(len(places)))
        if len(kept) < len(places):
            codes, classes = (
                np.append(np.where(places < 0, -1, kept.searchsorted(places)), -1)[codes],
                classes[kept],
            )
    if classes.dtype.kind == "f" and not np.all(np.isfinite(classes) & (classes == np.round(classes))):
        raise DataError(
            "Unknown label type: continuous. y must hold classes; if these are, pass them as text. "
            "For a number, use ScorecardRegressor"
        )
    if classes.dtype.kind not in "biufUSO":
        raise DataError(f"Unknown label type: {classes.dtype}. y must hold text, whole numbers or booleans")
    if len(classes) and (unlabelled := int(np.sum(codes < 0))):
        warn(f"{unlabelled} row(s) have no label and are left out")
    order = np.argsort(classes)
    return np.append(np.argsort(order), -1).astype(np.int32)[codes], classes[order]


def label_places(labels: Sequence[Value], counts: Sequence[float]) -> Integers:
    """For each of some different labels, the place of its usual spelling, or -1 if it stands for no label.

    NA is a class only if it has one rival or none, or if all the others are such codes too, as EU is.
    """
    others = [str(label) for label in labels if folded(label) not in GAP_WORDS]
    are_codes = all(len(other) == 2 and other.isupper() for other in others)
    gaps = BLANK_WORDS if len(others) < 2 or are_codes else GAP_WORDS
    usual, place_of = usual_spellings(labels, counts), {label: place for place, label in enumerate(labels)}
    if merged := [(old, new) for old, new in zip(labels, usual, strict=True) if old != new]:
        warn(f"The label {merged[0][0]!r} is taken for {merged[0][1]!r}, as is any such spelling")
    return np.array([-1 if folded(label) in gaps else place_of[label] for label in usual])


def class_index(label: Value, classes: Sequence[Value], asker: str) -> int:
    """The class that a user named, in whatever spelling. `asker` is the setting or flag that names it."""
    if (index := match_values([label], classes)[0]) is None:
        hint = suggest(label, map(str, classes))
        raise ConfigError(f"{asker} names {label!r}, which is not a class. {hint}", (asker,))
    return index


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    from sklearn.utils import check_array  # predicting does not need scikit-learn

    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise DataError(f"sample_weight has the shape {weights.shape}, but X has {n_rows} rows")
    if np.any(weights < 0):
        raise DataError(f"sample_weight is negative in row {np.argmax(weights < 0)}")
    if weights.max() > _MAX_WEIGHT:
        raise DataError(
            f"sample_weight is above {_MAX_WEIGHT:g} in row {weights.argmax()}; a weight counts rows"
        )
    if not weights.any():
        raise DataError("sample_weight is zero in every row")
    return weights


def read_amounts(values: Any, n_rows: int, name: str = "amounts") -> Floats:
    """A number of zero or more in every row."""
    given = pd.Series(_one_a_row(values, n_rows, name))
    if given.dtype.kind in "bcmM":
        raise DataError(f"{name} must be numbers, but the type is {given.dtype}")
    numbers: Floats = pd.to_numeric(given, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if (wrong := ~((numbers >= 0) & (numbers <= _MAX_WEIGHT))).any():
        row = int(wrong.argmax())
        fault = "missing" if pd.isna(given.iloc[row]) else repr(plain_value(given.iloc[row]))
        raise DataError(
            f"{name} must be a number of 0 or more in every row, but is {fault} in row {row} "
            f"({wrong.sum():,} such row(s) in all). Correct them, or leave them out."
        )
    return numbers


def read_events(values: Any, n_rows: int) -> Mask:
    """Whether each row's time ended in the event: 1, True or yes."""
    codes, found = pd.factorize(_one_a_row(values, n_rows, "events"))
    places = match_values([plain_value(value) for value in found], (False, True))
    events = np.array([*(-1 if place is None else place for place in places), -1])[codes]
    if (wrong := events < 0).any():
        row = int(wrong.argmax())
        fault = "missing" if codes[row] < 0 else repr(plain_value(np.asarray(found)[codes[row]]))
        raise DataError(
            f"events must have two values, 1 or True for the event and 0 or False for a censored time, but is "
            f"{fault} in row {row}."
        )
    return np.asarray(events == 1)


def split_survival(y: Any, events: Any) -> tuple[Any, Any]:
    """The durations and the events, which scikit-survival keeps in one structured array."""
    fields = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if len(fields) == 2 and events is None:
        return pd.Series(y[fields[1]], name=fields[1]), pd.Series(y[fields[0]], name=fields[0])
    return y, events


def read_numbers(y: Any, n_rows: int) -> Floats:
    """A numeric target, with NaN where a row has none."""
    values = pd.Series(_one_a_row(y, n_rows, "y"))
    try:
        if values.dtype.kind in "cmM":
            raise TypeError(f"its type is {values.dtype}")
        numbers: Floats = values.to_numpy(dtype=np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise DataError(
            f"Unknown label type: y must hold numbers ({error}). For classes, use a classifier"
        ) from error
    if np.any(np.abs(numbers) > 1e100):
        raise DataError(f"y is infinite or too large in row {np.argmax(np.abs(numbers) > 1e100)}")
    if 0 < (unlabelled := int(np.isnan(numbers).sum())) < n_rows:
        warn(f"{unlabelled} row(s) have no target and are left out")
    return numbers


def read_groups(groups: Any, n_rows: int) -> Integers | None:
    """A number for each row's group. A row without one is a group of its own."""
    if groups is None:
        return None
    codes, found = pd.factorize(_one_a_row(groups, n_rows, "groups"), sort=True)
    return np.asarray(np.where(codes < 0, len(found) + np.cumsum(codes < 0) - 1, codes))


def read_times(times: Any, n_rows: int) -> Floats | None:
    """Numbers that rise with time."""
    if times is None:
        return None
    values = pd.Series(_one_a_row(times, n_rows, "times"))
    if values.isna().any():
        raise DataError(f"times is missing in row {np.argmax(values.isna())}")
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
        values = values.cat.codes
    if values.dtype.kind in "iuf":
        return np.asarray(values, dtype=np.float64)
    try:
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.start_time
        moments = pd.to_datetime(values.astype(object), utc=True, format="ISO8601")
    except (ValueError, TypeError) as error:
        raise DataError("times must be numbers, dates, or text such as 2024-01-31") from error
    return np.asarray((moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds())


def _one_a_row(values: Any, n_rows: int, name: str) -> Any:
    if values is None:
        raise DataError(f"A learner requires {name} to be passed, but the target {name} is None")
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        values = np.array(values, dtype=object)  # or NumPy would turn NaN into text
    if not isinstance(values, pd.Series) and (values := np.asarray(values)).ndim != 1:
        from sklearn.utils import column_or_1d

        values = column_or_1d(values, warn=True)
    if len(values) != n_rows:
        raise DataError(f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(values)}")
    return values


def are_counts(values: Floats) -> bool:
    """Whether numbers look like counts of events: whole, from 0 up, mostly low, and seldom at their highest."""
    top = values.max()
    is_skewed = values.mean() < top / 3 and np.mean(values == top) < 0.05
    return bool(values.min() == 0 and top >= 2 and is_skewed and not np.any(values % 1))
