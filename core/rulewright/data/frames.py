"""Turning arrays, frames and dicts into tables, for fitting and for prediction."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulewright.data.columns import LONG_CODE, conform_column, infer_column
from rulewright.data.tables import Attribute, Floats, Table
from rulewright.errors import DataError, suggest

#: The limit for what is small in itself but can stand for a huge table: a sparse matrix, or a Parquet file.
MAX_IMPLIED_CELLS = 200_000_000
#: In training, infinity counts as this multiple of the largest finite number in its column.
_INFINITY_FACTOR = 3


def has_names(X: Any) -> bool:
    """Tell whether the columns of a result of `as_matrix` have names, and are not just numbered from 0."""
    if isinstance(X, Table):
        return True
    return isinstance(X, pd.DataFrame) and any(name != position for position, name in enumerate(X.columns))


def has_numbered_columns(X: Any) -> bool:
    """Tell whether `X` is a frame whose columns are labelled by integers, which then serve as their names."""
    return isinstance(X, pd.DataFrame) and all(type(label) is int for label in X.columns.tolist())


def as_matrix(X: Any) -> Any:
    """Bring the user's rows into one of the three forms that the other functions here take.

    Parameters
    ----------
    X : array-like, sparse matrix, frame, dict, list of dicts or Table
        The frame may be of any library that narwhals knows. A dict holds one row, or else columns.

    Returns
    -------
    Table, DataFrame or two-dimensional ndarray
        The same data, which is not copied where that can be avoided.
    """
    if isinstance(X, Table | pd.DataFrame):
        return X
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        return pd.DataFrame(X)  # a masked cell is missing
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "iufb":
        return X
    sparse = sys.modules.get("scipy.sparse")  # slow to load, and loaded already if X is sparse
    if sparse and sparse.issparse(X):
        n_cells = X.shape[0] * X.shape[-1]
        if n_cells > MAX_IMPLIED_CELLS:
            raise DataError(f"The sparse matrix spans {n_cells:,} cells; the limit is {MAX_IMPLIED_CELLS:,}")
        return as_matrix(X.toarray())
    if isinstance(X, Mapping):
        if not any(map(pd.api.types.is_list_like, X.values())):
            return as_matrix([X])
        try:
            return pd.DataFrame(dict(X))
        except ValueError as error:
            raise DataError(f"A dict must hold one row, or columns of one length: {error}") from error
    if isinstance(X, list | tuple):
        if X and all(isinstance(row, Mapping) for row in X):
            # As objects, or a long code beside a missing value would become a float.
            return pd.DataFrame(map(dict, X), dtype=object)
        if np.asarray(X).dtype.kind in "US":
            X = np.asarray(X, dtype=object)  # or NumPy would turn the numbers into text
    elif not isinstance(X, np.ndarray) and (frame := _foreign_frame(X)) is not None:
        return frame
    from sklearn.utils import check_array  # slow to load, and only arrays need it

    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _foreign_frame(X: Any) -> pd.DataFrame | None:
    """Convert a frame of polars, Arrow or another library to pandas. Give None if `X` is no frame."""
    import narwhals.stable.v2 as narwhals

    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        return X.to_pandas() if hasattr(X, "to_pandas") and hasattr(X, "columns") else None
    table = frame.to_arrow()
    index = stored_index(table.schema)
    return pd.DataFrame({name: arrow_series(table[name]) for name in table.column_names if name not in index})


def stored_index(schema: Any) -> Any:
    """List the columns of an Arrow schema that hold the index of a pandas frame."""
    return (schema.pandas_metadata or {}).get("index_columns", ())


def arrow_series(cells: Any) -> pd.Series:
    """Convert an Arrow column to pandas, such that integers with gaps stay integers and dates stay dates."""
    import pyarrow as pa

    if isinstance(cells.type, pa.BaseExtensionType):  # such as UUID
        return pd.Series(cells.to_pylist(), dtype=object)
    if pa.types.is_integer(cells.type) and cells.null_count:
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    return cells.to_pandas(date_as_object=False)


def infer_table(X: Any) -> Table:
    """Make the table for fitting, with a type inferred for each column.

    Parameters
    ----------
    X : array-like, frame or Table
        Anything that `as_matrix` takes. It is never written to.

    Returns
    -------
    Table
        Each number in it is finite or missing.
    """
    X = as_matrix(X)
    if isinstance(X, Table):
        return _without_infinity(X)
    if 0 in X.shape:
        raise DataError(f"X has {X.shape[0]} rows and {X.shape[1]} columns; at least one of each is needed")
    names = _column_names(X)
    if _holds_only_numbers(X):
        values = np.asarray(X, dtype=np.float64)
        if not (_magnitudes(values) >= LONG_CODE).any():
            return Table(tuple(map(Attribute, names)), values)
    values = np.empty(X.shape, order="F")
    attributes = []
    for position, (_, column) in enumerate(pd.DataFrame(X).items()):
        attribute, values[:, position] = infer_column(names[position], column)
        attributes.append(attribute)
    return _without_infinity(Table(tuple(attributes), values))


def _without_infinity(table: Table) -> Table:
    """Replace infinity, so that every threshold is finite."""
    infinite_columns = np.flatnonzero(np.isinf(_magnitudes(table.values)))
    if not len(infinite_columns):
        return table
    values = table.values.copy(order="K")  # these may be the user's array
    for position in infinite_columns:
        cells = values[:, position]
        largest = float(np.abs(cells[np.isfinite(cells)]).max(initial=1))
        bound = min(_INFINITY_FACTOR * largest, sys.float_info.max)
        values[:, position] = cells.clip(-bound, bound)
    return Table(table.attributes, values)


def conform_table(
    X: Any,
    attributes: Sequence[Attribute],
    needed: Collection[str],
    by_name: bool,
    missing: Sequence[str] = (),
    per_cent: int = 1,
) -> Table:
    """Make the table for prediction, in the types that a model was trained on.

    Parameters
    ----------
    X : Table, DataFrame or ndarray
        A result of `as_matrix`.
    attributes : sequence of Attribute
        All columns of the training table.
    needed : collection of str
        The names of those that `X` must have.
    by_name : bool
        Whether columns are found by name, and not by position.
    missing, per_cent
        As for `conform_column`.

    Returns
    -------
    Table
        At least the needed columns. Unseen categories are appended to their attribute's values.
    """
    wanted = [attribute for attribute in attributes if attribute.name in needed]
    if isinstance(X, Table):
        if all(a.name in X.positions and _extends(X.attribute(a.name), a) for a in wanted):
            return X
        X = X.select([a.name for a in wanted if a.name in X.positions] or [*X.positions]).to_frame()
    is_plain = not missing and not any(a.is_nominal or a.is_date for a in wanted) and _holds_only_numbers(X)
    if isinstance(X, np.ndarray) and is_plain:
        return Table(tuple(attributes), np.asarray(X, dtype=np.float64))

    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    names = _column_names(frame) if by_name else [attribute.name for attribute in attributes]
    positions = {name: position for position, name in enumerate(names)}
    if by_name and has_numbered_columns(frame):  # the model may call the column 3 either "3" or "x3"
        for position, label in enumerate(frame.columns.tolist()):
            positions[str(label)] = positions[f"x{label}"] = position
    sources = []
    for attribute in wanted:
        if attribute.name not in positions:
            hint = suggest(attribute.name, names)
            raise DataError(f"The data lacks the column {attribute.name!r}, which the rules need. {hint}")
        sources.append(positions[attribute.name])
    if is_plain:
        return Table(tuple(wanted), frame.take(sources, axis=1).to_numpy(dtype=np.float64))
    values = np.empty((len(frame), len(wanted)), order="F")
    for index, source in enumerate(sources):
        column = frame.iloc[:, source]
        wanted[index], values[:, index] = conform_column(wanted[index], column, missing, per_cent)
    return Table(tuple(wanted), values)


def _extends(new: Attribute, known: Attribute) -> bool:
    """Tell whether the cells of `new` mean what those of `known` do. It may list further categories."""
    if new.values is None or known.values is None:
        return new == known
    if "?" in new.codes and "?" not in known.codes:  # a test file declared it, but to the model it is a gap
        return False
    return new is known or new.values[: len(known.values)] == known.values


def _column_names(X: Any) -> list[str]:
    """Name the columns. Those labelled 0, 1, 2, in any order, are x0, x1, x2, as an array's are."""
    positions = range(X.shape[1])
    labels = X.columns.tolist() if isinstance(X, pd.DataFrame) else positions
    are_positions = all(type(label) is int for label in labels) and set(labels) == set(positions)
    names = [f"x{label}" if are_positions else str(label) for label in labels]
    if len(set(names)) < len(names):
        raise DataError(f"More than one column is named {Counter(names).most_common(1)[0][0]!r}")
    return names


def _holds_only_numbers(X: Any) -> bool:
    dtypes = X.dtypes.tolist() if isinstance(X, pd.DataFrame) else [X.dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _magnitudes(values: Floats) -> Any:
    """Give the largest absolute value in each column, without a copy of the matrix."""
    return np.maximum(-np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0))
