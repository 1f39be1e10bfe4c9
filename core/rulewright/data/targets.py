"""Checks what `fit` and `score` are given for each row: labels, numbers, weights, groups and times."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data.tables import Floats, Integers, Mask, Value
from rulewright.data.values import GAP_WORDS, folded, look_alikes, match_values, plain_value
from rulewright.errors import ConfigError, DataError, RowError, first_few, suggest, warn

# Beyond this, squares and sums could overflow.
_LARGEST = 1e100
#: Two classes count as balanced if the smaller has at least this share.
_BALANCED_SHARE = 0.4
#: These words never choose a class. They are only a reason to ask, where the other class would be taken as the bad one.
_BAD_WORD = re.compile(
    r"bad|default|fraud|churn|delinq|fail|poor|dead|died|(charged?|writ(e|ten)).?off", re.IGNORECASE
)


def refuse_rows(wrong: Mask, complaint: str) -> None:
    """Raise an error if any row is wrong. This is a helper for `Loss.check`.

    Parameters
    ----------
    wrong : ndarray of bool, of shape (n_rows,)
        Whether each row is wrong.
    complaint : str
        The start of the message, such as "The count is negative". The place of the first wrong row follows it.

    Raises
    ------
    RowError
        If any row is wrong.
    """
    if wrong.any():
        raise RowError(complaint, int(wrong.argmax()), int(wrong.sum()))


def read_labels(y: Any, n_rows: int) -> tuple[Integers, NDArray[Any]]:
    """Give the index of each row's class, or -1 where it has none, and the sorted classes. Blank text is none."""
    codes, distinct = pd.factorize(one_a_row(y, n_rows, "y"))
    classes = _checked_classes(np.asarray(distinct))
    order = [index for index in np.argsort(classes) if folded(classes[index])]
    ranks = np.full(len(classes) + 1, -1, dtype=np.int32)  # the last is for the code -1
    ranks[order] = range(len(order))
    labels = ranks[codes]
    n_unlabelled = np.sum(labels < 0)
    if order and n_unlabelled:
        warn(f"{n_unlabelled} row(s) have no label and are left out")
    return labels, classes[order]


def _checked_classes(classes: NDArray[Any]) -> NDArray[Any]:
    """The messages begin as scikit-learn's checks of an estimator expect."""
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        if any(isinstance(label, str) for label in classes):
            raise DataError("Unknown label type: y mixes text with other values")
        if not all(isinstance(label, Real | np.bool_) for label in classes):
            raise DataError("Unknown label type: y must hold text, whole numbers or booleans")
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and not np.all(np.isfinite(classes) & (classes == np.round(classes))):
        raise DataError(
            "Unknown label type: continuous. y must hold classes; if these are, pass them as text. "
            "For a number, use ScorecardRegressor"
        )
    if classes.dtype.kind not in "biufUSO":
        raise DataError(f"Unknown label type: {classes.dtype}. y must hold text, whole numbers or booleans")
    return classes


def warn_of_doubtful_labels(y: Any, classes: Sequence[Value]) -> None:
    """Warn of classes that look alike, or like a missing value, unless they are declared or come from a file."""
    is_declared = str(getattr(y, "dtype", "")).lower().startswith(("categor", "enum"))
    if is_declared or "checked" in getattr(y, "attrs", ()):
        return
    if pair := look_alikes(map(str, classes)):
        warn(
            f"The labels {pair[0]!r} and {pair[1]!r} are two classes. If they mean the same, write them the same."
        )
    for label in classes:
        if folded(label) in GAP_WORDS:
            warn(f"The label {label!r} is a class. If it means that a row has no label, replace it by None.")


def class_index(label: Value, classes: Sequence[Value], setting: str) -> int:
    """Give the index of the class that a user named, in whatever spelling, through this setting or flag."""
    (index,) = match_values([label], classes)
    if index is None:
        hint = suggest(label, map(str, classes))
        raise ConfigError(f"{setting} names {label!r}, which is not a class. {hint}", (setting,))
    return index


def rarest_class(totals: NDArray[Any]) -> int:
    """Give the index of the class with the least weight above zero. Of equals, it is the last."""
    return len(totals) - 1 - int(np.where(totals > 0, totals, np.inf)[::-1].argmin())


def is_balanced(totals: NDArray[Any]) -> bool:
    """Tell whether two classes with these weights are about equally common."""
    return bool(totals.min() >= _BALANCED_SHARE * totals.sum())


def is_yes(label: Value) -> bool:
    """Tell whether a label is 1, true or yes."""
    return match_values([label], (False, True)) == [1]


def refuse_backward_class(positive: Value, other: Value, target: str | None, advice: str = "Name") -> None:
    """Ask for the bad class, if the words say that it is the `other` one and not the one guessed as `positive`."""
    if _BAD_WORD.search(str(target if is_yes(other) else other)) and not _BAD_WORD.search(str(positive)):
        raise ask_for_bad_class(
            f"By default {positive!r} is taken as the bad class, but it may be {other!r}", advice
        )


def ask_for_bad_class(cause: str, advice: str = "Name") -> ConfigError:
    """Make the error that asks for the positive class, where a direction depends on it."""
    return ConfigError(
        f"{cause}. {advice} the bad class with --positive (positive= in Python).", ("positive",)
    )


def class_codes(labels: Any, classes: Sequence[Value]) -> tuple[Integers, list[Value]]:
    """Give each label's index among `classes`, or -1 where it is missing, and the classes with new ones appended.

    The label "1" of a file matches the class 1. A word such as NA is missing unless it is a class.
    """
    codes, distinct = pd.factorize(np.asarray(labels, dtype=object))
    values = [*map(plain_value, distinct)]
    extended = list(classes)
    indices = []
    for value, index in zip(values, match_values(values, classes), strict=True):
        if index is None and folded(value) not in GAP_WORDS:
            index = len(extended)
            extended.append(value)
        indices.append(-1 if index is None else index)
    return np.array([*indices, -1])[codes], extended


def read_known_labels(y: Any, n_rows: int, classes: tuple[Value, ...]) -> Integers:
    """Give each label's index among a model's `classes`: -1 where there is none, and past their end for another."""
    codes, distinct = read_labels(y, n_rows)
    indices, extended = class_codes(distinct, classes)
    if others := extended[len(classes) :]:
        hint = suggest(others[0], map(str, classes))
        warn(f"Some labels are no class of the model: {first_few(others)}. {hint}")
    return np.append(np.minimum(indices, len(classes)), -1)[codes]


def read_numbers(y: Any, n_rows: int) -> Floats:
    """Give a numeric target, with NaN where a row has none. Durations become seconds."""
    values = pd.Series(one_a_row(y, n_rows, "y"))
    if holds_durations(values):
        values = pd.to_timedelta(values).dt.total_seconds()
    if values.dtype.kind == "M":
        raise DataError("y holds dates. For the time until each, subtract the date on which its row began.")
    try:
        if values.dtype.kind == "c":
            raise TypeError(f"its type is {values.dtype}")
        numbers: Floats = values.to_numpy(dtype=np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise DataError(
            f"Unknown label type: y must hold numbers ({error}). For classes, use a classifier"
        ) from error
    refuse_rows(np.abs(numbers) > _LARGEST, "y is infinite or too large")
    n_unlabelled = int(np.isnan(numbers).sum())
    if 0 < n_unlabelled < n_rows:
        warn(f"{n_unlabelled} row(s) have no target and are left out")
    return numbers


def holds_durations(values: Any) -> bool:
    """Tell whether some values are durations, such as end dates less start dates."""
    return pd.api.types.infer_dtype(np.asarray(values).ravel()) in ("timedelta", "timedelta64")


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Give a weight of zero or more for each row, or None if none were given."""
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
    refuse_rows(weights < 0, "sample_weight is negative")
    refuse_rows(weights > _LARGEST, f"A weight counts rows, but sample_weight is above {_LARGEST:g}")
    if not weights.any():
        raise DataError("sample_weight is zero in every row")
    return weights


def read_nonnegative(values: Any, n_rows: int, name: str) -> Floats:
    """Give a number of zero or more for each row. `name` is what errors call the values."""
    series = pd.Series(one_a_row(values, n_rows, name))
    if series.dtype.kind in "bcmM":
        raise DataError(f"{name} must be numbers, but the type is {series.dtype}")
    numbers: Floats = pd.to_numeric(series, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    wrong = ~((numbers >= 0) & (numbers <= _LARGEST))
    if wrong.any():
        fault = _first_fault(series, wrong)
        refuse_rows(wrong, f"{name} must be a number of 0 or more in every row, but is {fault}")
    return numbers


def read_flags(values: Any, n_rows: int, name: str) -> Mask:
    """Give whether each row says 1, True or yes. `name` is what errors call the values."""
    series = pd.Series(one_a_row(values, n_rows, name))
    codes, _ = class_codes(series, (False, True))
    wrong = (codes < 0) | (codes > 1)
    if wrong.any():
        raise DataError(
            f"{name} must have two values, 1 or True for yes and 0 or False for no, but is "
            f"{_first_fault(series, wrong)} in row {wrong.argmax()}. Other values can be compared first, as in "
            "status == 'dead'."
        )
    return np.asarray(codes == 1)


def _first_fault(series: pd.Series, wrong: Mask) -> str:
    value = series.iloc[wrong.argmax()]
    return "missing" if pd.isna(value) else repr(plain_value(value))


def read_groups(groups: Any, n_rows: int) -> Integers | None:
    """Give a number for each row's group, or None if none were given. A row without one is a group by itself."""
    if groups is None:
        return None
    codes, distinct = pd.factorize(one_a_row(groups, n_rows, "groups"), sort=True)
    return np.asarray(np.where(codes < 0, len(distinct) + np.cumsum(codes < 0) - 1, codes))


def read_times(times: Any, n_rows: int) -> Floats | None:
    """Give numbers that rise with each row's time, or None if no times were given."""
    if times is None:
        return None
    values = pd.Series(one_a_row(times, n_rows, "times"))
    refuse_rows(values.isna().to_numpy(), "times is missing")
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


def one_a_row(values: Any, n_rows: int, name: str) -> Any:
    """Give the values as a Series or an array of one dimension, with `n_rows` entries."""
    if values is None:
        raise DataError(f"A learner requires {name} to be passed, but the target {name} is None")
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        values = np.array(values, dtype=object)  # or NumPy would turn NaN into text
    elif not isinstance(values, pd.Series):
        values = np.asarray(values)
    if values.ndim != 1:
        from sklearn.utils import column_or_1d

        values = column_or_1d(values, warn=True)
    if len(values) != n_rows:
        raise DataError(f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(values)}")
    return values


def are_counts(values: Floats) -> bool:
    """Tell whether numbers look like counts of events: whole, from 0 up, mostly low, and seldom at their highest."""
    top = values.max()
    is_skewed = values.mean() < top / 3 and np.mean(values == top) < 0.05
    return bool(values.min() == 0 and top >= 2 and is_skewed and not np.any(values % 1))
