"""Turning arrays and DataFrames into tables, for fitting and for prediction."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import attrs
import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.utils import check_array

from rulewright.data.tables import Attribute, Floats, Table, Value
from rulewright.errors import DataError, suggest, warn


def has_names(X: Any) -> bool:
    """Whether columns are known by name, and not just numbered from 0."""
    if isinstance(X, Table):
        return True
    return isinstance(X, pd.DataFrame) and any(name != position for position, name in enumerate(X.columns))


def as_matrix(X: Any) -> Any:
    """`X` as a table, a DataFrame or a two-dimensional array, without a copy where possible."""
    if isinstance(X, Table | pd.DataFrame):
        return X
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        return pd.DataFrame(X)  # a masked cell is missing
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.asarray(X, dtype=object)  # or NumPy would turn the numbers into text
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def infer_table(X: Any) -> Table:
    """The table for fitting: numbers and dates are numeric; text, categories and booleans are nominal."""
    X = as_matrix(X)
    if isinstance(X, Table):
        return X
    if 0 in X.shape:
        raise DataError(f"X has {X.shape[0]} rows and {X.shape[1]} columns; at least one of each is needed")
    names = _names(X)
    if _holds_only_numbers(X):
        table = Table(tuple(map(Attribute, names)), np.asarray(X, dtype=np.float64))
    else:
        values = np.empty(X.shape, order="F")
        attributes = []
        for position, (_, column) in enumerate(pd.DataFrame(X).items()):
            attribute, values[:, position] = _infer_column(names[position], column)
            attributes.append(attribute)
        table = Table(tuple(attributes), values)
    _refuse_infinity(table)
    return table


def conform_table(X: Any, attributes: Sequence[Attribute], needed: Collection[str], by_name: bool) -> Table:
    """The table for prediction: the `needed` attributes, found by name or position, in the model's types."""
    if isinstance(X, Table):
        if all(a.name in X.positions and X.attribute(a.name) == a for a in attributes if a.name in needed):
            return X
        X = X.to_frame()
    if isinstance(X, np.ndarray) and _holds_only_numbers(X) and not any(a.is_nominal for a in attributes):
        return Table(tuple(attributes), np.asarray(X, dtype=np.float64))
    frame = pd.DataFrame(X)
    names = _names(frame) if by_name else [attribute.name for attribute in attributes]
    positions = {name: position for position, name in enumerate(names)}
    wanted = [attribute for attribute in attributes if attribute.name in needed]
    values = np.empty((len(frame), len(wanted)), order="F")
    for index, attribute in enumerate(wanted):
        if attribute.name not in positions:
            hint = suggest(attribute.name, names)
            raise DataError(f"The data lacks the column {attribute.name!r}, which the rules need. {hint}")
        column = frame.iloc[:, positions[attribute.name]]
        if attribute.is_nominal:
            wanted[index], values[:, index] = _conform_nominal(attribute, column)
        else:
            values[:, index] = _conform_numeric(attribute, column)
    return Table(tuple(wanted), values)


def report_unseen(table: Table, known: Sequence[Attribute]) -> None:
    """Warn of the categories in a conformed table that the model's attributes do not list."""
    for attribute in known:
        if attribute.values is None or attribute.name not in table.positions:
            continue
        extra = (table.attribute(attribute.name).values or ())[len(attribute.values) :]
        if extra:
            count = int(np.sum(table.column(attribute.name) >= len(attribute.values)))
            shown = ", ".join(map(repr, extra[:5])) + (", ..." if len(extra) > 5 else "")
            warn(f"Column {attribute.name!r}: {count} row(s) have a category unseen in training: {shown}")


def match_values(found: Sequence[Value], known: Sequence[Value]) -> list[int | None]:
    """Where each found value is among the known ones. 1, 1.0 and "1" match, as do True and "true"."""
    exact = {value: index for index, value in enumerate(known)}
    loose: dict[tuple[bool, Value], int | None] = {}
    for index, value in enumerate(known):
        key = isinstance(value, str), _meaning(value)
        loose[key] = None if key in loose else index
    # Text matches other text only exactly: "01" and "1" are two categories.
    return [exact[v] if v in exact else loose.get((not isinstance(v, str), _meaning(v))) for v in found]


def plain_value(value: Any) -> Value:
    """A category or label as a value that JSON can hold."""
    if type(value) is str:
        return value
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value) in (bool, int) or (type(value) is float and np.isfinite(value)):
        return value  # type: ignore[no-any-return]
    return str(value)


def _meaning(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    try:
        return float(value)
    except ValueError:
        return value


def _names(X: Any) -> list[str]:
    if not has_names(X):
        return [f"x{position}" for position in range(X.shape[1])]
    names = [str(name) for name in X.columns]
    if len(set(names)) < len(names):
        raise DataError(f"More than one column is named {Counter(names).most_common(1)[0][0]!r}")
    return names


def _holds_only_numbers(X: Any) -> bool:
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _refuse_infinity(table: Table) -> None:
    step = max(1, 2**20 // len(table.attributes))
    for start in range(0, len(table), step):
        infinite = np.isinf(table.values[start : start + step])
        if infinite.any():
            row, position = np.argwhere(infinite)[0]
            raise DataError(
                f"Column {table.attributes[position].name!r}, row {start + row}: infinity is not a usable "
                "value. Replace it by a number, or by NaN for a missing value."
            )


def _infer_column(name: str, column: pd.Series) -> tuple[Attribute, Floats]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        categorical = column.array
        values = tuple(map(plain_value, categorical.categories.to_numpy(dtype=object)))
        return Attribute(name, values), np.where(categorical.codes < 0, np.nan, categorical.codes)
    kind = column.dtype.kind
    if kind in "cm":
        raise DataError(f"Column {name!r} has the type {column.dtype}; convert it to real numbers first")
    if kind in "iuf":
        if isinstance(column.dtype, np.dtype):
            return Attribute(name), column.to_numpy()
        return Attribute(name), column.to_numpy(dtype=np.float64, na_value=np.nan)
    if kind == "M":
        return Attribute(name, is_date=True), _seconds(column)
    codes, found = _factorize(name, column)
    numbers = [isinstance(value, Real | Decimal) and not isinstance(value, bool) for value in found]
    if all(numbers):
        return Attribute(name), np.array([*map(float, found), np.nan])[codes]
    if all(isinstance(value, date) for value in found):
        return Attribute(name, is_date=True), _seconds(column)
    if any(numbers):
        stray = found[numbers.index(False)]
        warn(f"Column {name!r} mixes numbers with {stray!r}, so each of its values is taken as a category")
    plain = [plain_value(value) for value in found]
    attribute = Attribute(name, tuple(sorted(set(plain), key=lambda value: (type(value).__name__, value))))
    return attribute, np.array([*(attribute.codes[value] for value in plain), np.nan])[codes]


def _factorize(name: str, column: pd.Series) -> tuple[Any, list[Any]]:
    """Codes, with -1 for a missing value, and the distinct values that they index."""
    try:
        codes, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Column {name!r}: each argument must be a string or a number ({error})") from error
    return codes, [value.item() if isinstance(value, np.bool_) else value for value in found.tolist()]


def _seconds(column: pd.Series) -> Floats:
    moments = pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None)
    milliseconds = moments.to_numpy().astype("datetime64[ms]")
    return np.where(np.isnat(milliseconds), np.nan, milliseconds.astype(np.int64) / 1e3)


def _conform_nominal(attribute: Attribute, column: pd.Series) -> tuple[Attribute, Floats]:
    """Unseen categories are appended to the attribute's values."""
    known = attribute.values or ()
    codes, raw = _factorize(attribute.name, column)
    found = [plain_value(value) for value in raw]
    unseen: dict[Value, int] = {}
    new_codes = [
        unseen.setdefault(value, len(known) + len(unseen)) if code is None else code
        for value, code in zip(found, match_values(found, known), strict=True)
    ]
    return attrs.evolve(attribute, values=(*known, *unseen)), np.array([*new_codes, np.nan])[codes]


def _conform_numeric(attribute: Attribute, column: pd.Series) -> Floats:
    wanted = "dates" if attribute.is_date else "numbers"
    try:
        if column.isna().all():
            return np.full(len(column), np.nan)
        if attribute.is_date:
            if types.is_numeric_dtype(column):
                raise ValueError("it holds plain numbers")
            return _seconds(column)
        if column.dtype.kind in "Mmc":
            raise ValueError(f"its type is {column.dtype}")
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    except (ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0].removesuffix(" You might want to try:")
        raise DataError(f"Column {attribute.name!r} held {wanted} in training, but now: {cause}") from error
