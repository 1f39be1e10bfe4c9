"""Turning arrays, frames and dicts into tables, for fitting and for prediction."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulewright.data.columns import LONG_CODE, conform_column, infer_column, with_one_spelling
from rulewright.data.tables import Attribute, Floats, Table
from rulewright.errors import DataError, suggest

#: For what is small in itself but can stand for a huge table: a sparse matrix, or a file such as Parquet.
MAX_IMPLIED_CELLS = 200_000_000


def has_names(X: Any) -> bool:
    """Whether the columns of what `as_matrix` gave are known by name, and not just numbered from 0."""
    if isinstance(X, Table):
        return True
    return isinstance(X, pd.DataFrame) and any(name != position for position, name in enumerate(X.columns))


def has_numbered_columns(X: Any) -> bool:
    """Whether it is a frame whose columns are labelled by whole numbers, which then serve as their names."""
    return isinstance(X, pd.DataFrame) and all(type(label) is int for label in X.columns.tolist())


def as_matrix(X: Any) -> Any:
    """`X` as a table, a DataFrame or a two-dimensional array, without a copy where possible."""
    if isinstance(X, Table | pd.DataFrame):
        return X
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        return pd.DataFrame(X)  # a masked cell is missing
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "iufb":
        return X
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        if (cells := X.shape[0] * X.shape[-1]) > MAX_IMPLIED_CELLS:
            raise DataError(f"The sparse matrix spans {cells:,} cells; the limit is {MAX_IMPLIED_CELLS:,}")
        return as_matrix(X.toarray())
    if isinstance(X, Mapping):
        if not any(map(pd.api.types.is_list_like, X.values())):
            return _frame_of_rows([X])
        try:
            return pd.DataFrame(dict(X))
        except ValueError as error:
            raise DataError(f"A dict must hold one row, or columns of one length: {error}") from error
    if isinstance(X, list | tuple):
        if X and all(isinstance(row, Mapping) for row in X):
            return _frame_of_rows(X)
        if np.asarray(X).dtype.kind in "US":
            X = np.asarray(X, dtype=object)  # or NumPy would turn the numbers into text
    elif not isinstance(X, np.ndarray) and (frame := _other_frame(X)) is not None:
        return frame
    from sklearn.utils import check_array  # slow to load, and only arrays need it

    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _frame_of_rows(rows: Sequence[Mapping[Any, Any]]) -> pd.DataFrame:
    # As objects, or a long code beside a missing value would become a float.
    return pd.DataFrame([dict(row) for row in rows], dtype=object)


def _other_frame(X: Any) -> pd.DataFrame | None:
    """A frame of polars, Arrow or another library that narwhals knows."""
    import narwhals.stable.v2 as narwhals

    frame = narwhals.from_native(X, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    if not isinstance(frame, narwhals.DataFrame):
        return X.to_pandas() if hasattr(X, "to_pandas") and hasattr(X, "columns") else None
    table = frame.to_arrow()
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    return pd.DataFrame({name: arrow_series(table[name]) for name in table.column_names if name not in index})


def arrow_series(cells: Any) -> pd.Series:
    """An Arrow column, with neither its whole numbers nor its dates made into something else."""
    import pyarrow as pa

    if isinstance(cells.type, pa.BaseExtensionType):  # such as UUID
        return pd.Series(cells.to_pylist(), dtype=object)
    if pa.types.is_integer(cells.type) and cells.null_count:
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    return cells.to_pandas(date_as_object=False)


def infer_table(X: Any) -> Table:
    """The table for fitting."""
    X = as_matrix(X)
    if isinstance(X, Table):
        return _made_finite(_with_one_spelling(X))
    if 0 in X.shape:
        raise DataError(f"X has {X.shape[0]} rows and {X.shape[1]} columns; at least one of each is needed")
    names = _names(X)
    if _holds_only_numbers(X):
        table = Table(tuple(map(Attribute, names)), np.asarray(X, dtype=np.float64))
        if not len(_beyond(table.values, LONG_CODE)):
            return table
    values = np.empty(X.shape, order="F")
    attributes = []
    for position, (_, column) in enumerate(pd.DataFrame(X).items()):
        attribute, values[:, position] = infer_column(names[position], column)
        attributes.append(attribute)
    return _made_finite(_with_one_spelling(Table(tuple(attributes), values)))


def _with_one_spelling(table: Table) -> Table:
    attributes, values = list(table.attributes), table.values
    for position, attribute in enumerate(attributes):
        if attribute.is_nominal:
            attributes[position], cells = with_one_spelling(attribute, values[:, position])
            if attributes[position] is not attribute:
                values = values.copy(order="K") if values is table.values else values
                values[:, position] = cells
    return table if values is table.values else Table(tuple(attributes), values)


def conform_table(
    X: Any,
    attributes: Sequence[Attribute],
    needed: Collection[str],
    by_name: bool,
    missing: Sequence[str] = (),
    per_cent: int = 1,
) -> Table:
    """The table for prediction: the `needed` attributes, found by name or position, in the model's types."""
    wanted = [attribute for attribute in attributes if attribute.name in needed]
    if isinstance(X, Table):
        if all(a.name in X.positions and _extends(X.attribute(a.name), a) for a in wanted):
            return X
        X = X.select([own.name for own in wanted if own.name in X.positions] or [*X.positions]).to_frame()
    as_it_is = not missing and not any(a.is_nominal or a.is_date for a in wanted) and _holds_only_numbers(X)
    if isinstance(X, np.ndarray) and as_it_is:
        return Table(tuple(attributes), np.asarray(X, dtype=np.float64))
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    names = _names(frame) if by_name else [attribute.name for attribute in attributes]
    positions = {name: position for position, name in enumerate(names)}
    if by_name and has_numbered_columns(frame):
        positions = {
            f"{x}{label}": place for place, label in enumerate(frame.columns.tolist()) for x in ("", "x")
        }
    if lacking := next((a.name for a in wanted if a.name not in positions), None):
        hint = suggest(lacking, names)
        raise DataError(f"The data lacks the column {lacking!r}, which the rules need. {hint}")
    places = [positions[attribute.name] for attribute in wanted]
    if as_it_is:
        return Table(tuple(wanted), frame.take(places, axis=1).to_numpy(dtype=np.float64))
    values = np.empty((len(frame), len(wanted)), order="F")
    for index, place in enumerate(places):
        wanted[index], values[:, index] = conform_column(
            wanted[index], frame.iloc[:, place], missing, per_cent
        )
    return Table(tuple(wanted), values)


def _extends(found: Attribute, known: Attribute) -> bool:
    """Whether the cells of `found` mean what those of `known` do. It may list further categories."""
    if found.values is None or known.values is None:
        return found == known
    return found is known or found.values[: len(known.values)] == known.values


def _names(X: Any) -> list[str]:
    """Columns that are labelled 0, 1, 2, in any order, have the names that an array's would."""
    labels = X.columns.tolist() if isinstance(X, pd.DataFrame) else list(range(X.shape[1]))
    numbered = all(type(label) is int for label in labels) and set(labels) == set(range(len(labels)))
    names = [f"x{label}" if numbered else str(label) for label in labels]
    if len(set(names)) < len(names):
        raise DataError(f"More than one column is named {Counter(names).most_common(1)[0][0]!r}")
    return names


def _holds_only_numbers(X: Any) -> bool:
    dtypes = X.dtypes.tolist() if isinstance(X, pd.DataFrame) else [X.dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _beyond(values: Floats, limit: float) -> list[int]:
    """The columns with a number of this size or more."""
    lowest, highest = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    return [int(position) for position in np.flatnonzero(np.maximum(-lowest, highest) >= limit)]


def _made_finite(table: Table) -> Table:
    """Infinity gives way to a number well beyond the column's others, so that every threshold is finite."""
    positions = _beyond(table.values, np.inf)
    values = table.values.copy(order="K") if positions else table.values
    for position in positions:
        cells = values[:, position]
        reach = min(3 * float(np.abs(cells[np.isfinite(cells)]).max(initial=1)), sys.float_info.max)
        np.clip(cells, -reach, reach, out=cells)
    return Table(table.attributes, values) if positions else table
