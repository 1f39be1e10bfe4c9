"""The type of one column, from a frame or a file, and its cells as the numbers of a table."""

from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data.tables import Attribute, Floats, Integers, Value
from rulewright.data.values import plain_value
from rulewright.errors import DataError, warn

#: From here on, a float cannot tell each whole number from the next.
LONG_CODE = 2.0**53


def infer_column(name: str, column: pd.Series) -> tuple[Attribute, Floats]:
    """Numbers, dates and durations are numeric; text, categories and booleans are nominal."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categorical = column.array
        values = tuple(map(plain_value, categorical.categories.to_numpy(dtype=object)))
        attribute = Attribute(name, values, ordered=bool(categorical.ordered))
        return attribute, np.where(categorical.codes < 0, np.nan, categorical.codes)
    kind = column.dtype.kind
    if kind == "c":
        raise DataError(f"Column {name!r} has the type {column.dtype}; convert it to real numbers first")
    if kind in "fmM":
        return Attribute(name, is_date=kind == "M"), measures(column)
    if kind in "iu" and not (np.abs(numbers := measures(column)) >= LONG_CODE).any():
        return Attribute(name), numbers
    codes, found = _factorize(name, column)
    are_numbers = [isinstance(value, Real | Decimal) and not isinstance(value, bool) for value in found]
    if all(are_numbers):
        if not all(isinstance(value, int) for value in found) or len(set(map(float, found))) == len(found):
            return Attribute(name), spread([*map(float, found)], codes)
        warn(f"Column {name!r} has whole numbers too long to tell apart as numbers, so they are categories")
    elif all(isinstance(value, date) for value in found):
        return Attribute(name, is_date=True), _seconds(column)
    elif all(isinstance(value, timedelta) for value in found):
        return Attribute(name), measures(pd.to_timedelta(column))
    elif any(are_numbers):
        stray = found[are_numbers.index(False)]
        warn(f"Column {name!r} mixes numbers with {stray!r}, so each of its values is taken as a category")
    return infer_categories(name, [plain_value(value) for value in found], codes)


def infer_categories(name: str, found: Sequence[Value], codes: Integers) -> tuple[Attribute, Floats]:
    """A nominal column whose rows are `codes` into `found`, with -1 for a missing value."""
    attribute = Attribute(name, tuple(sorted(set(found), key=lambda value: (type(value).__name__, value))))
    return attribute, spread([attribute.codes[value] for value in found], codes)


def conform_column(attribute: Attribute, column: pd.Series) -> tuple[Attribute, Floats]:
    """The column in the type that it had in training."""
    if attribute.is_nominal:
        codes, found = _factorize(attribute.name, column)
        return conform_categories(attribute, [plain_value(value) for value in found], codes)
    kind = column.dtype.kind
    try:
        if kind not in ("M" if attribute.is_date else "iufbm") and column.isna().all():
            return attribute, np.full(len(column), np.nan)
        if attribute.is_date:
            if kind in "iufbcm":
                raise ValueError("it holds plain numbers")
            return attribute, _seconds(column)
        if kind in "Mc":
            raise ValueError(f"its type is {column.dtype}")
        return attribute, measures(column)
    except (ValueError, TypeError) as error:
        wanted = "dates" if attribute.is_date else "numbers"
        cause = str(error).partition("\n")[0].removesuffix(" You might want to try:")
        raise DataError(f"Column {attribute.name!r} held {wanted} in training, but now: {cause}") from error


def conform_categories(
    attribute: Attribute, found: Sequence[Value], codes: Integers
) -> tuple[Attribute, Floats]:
    """Unseen categories are appended to the attribute's values."""
    known = attribute.values or ()
    unseen: dict[Value, int] = {}
    places = [
        unseen.setdefault(value, len(known) + len(unseen)) if place is None else place
        for value, place in zip(found, map(attribute.matcher.find, found), strict=True)
    ]
    if unseen:
        extended = attrs.evolve(attribute, values=known + tuple(unseen))
        object.__setattr__(extended, "codes", attribute.codes | unseen)  # far quicker than building it anew
        attribute = extended
    return attribute, spread(places, codes)


def spread(numbers: Sequence[float], codes: Integers) -> Floats:
    """A number for each row, given one for each distinct value."""
    return np.array([*numbers, np.nan], dtype=np.float64)[codes]


def measures(column: pd.Series) -> Floats:
    """Numbers as they are, durations in seconds, and dates in seconds since 1970."""
    kind = column.dtype.kind
    if kind == "M":
        return _seconds(column)
    if kind == "m":
        column = column.dt.total_seconds()
    if kind in "iufb" and isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy(), dtype=np.float64)
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def _factorize(name: str, column: pd.Series) -> tuple[Integers, list[Any]]:
    if len(column) == 1 and type(only := column.array[0]) is str:  # a third of the time of one prediction
        return np.zeros(1, np.intp), [only]
    try:
        codes, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Column {name!r}: each argument must be a string or a number ({error})") from error
    return codes, [
        value.item() if isinstance(value, np.bool_ | np.integer) else value for value in found.tolist()
    ]


def _seconds(column: pd.Series) -> Floats:
    moments = pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None)
    milliseconds = moments.to_numpy().astype("datetime64[ms]")
    return np.where(np.isnat(milliseconds), np.nan, milliseconds.astype(np.int64) / 1e3)
