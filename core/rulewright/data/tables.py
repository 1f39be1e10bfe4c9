"""Attributes, tables of attribute values, and labelled data sets."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data.values import Matcher
from rulewright.literals import Value as Value
from rulewright.runtime.pickling import PickledByName

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
#: What equal rows and weights are taken for. `RuleEstimator` explains the choices.
RepeatsMeaning = Literal["auto", "observations", "counts", "copies"]


@attrs.frozen(getstate_setstate=False)
class Attribute(PickledByName):
    """The name and the type of a column.

    Parameters
    ----------
    name : str
        The name of the column.
    values : tuple or None, default=None
        The categories of a nominal column. None means that it holds numbers or dates.
    is_date : bool, default=False
        Whether it holds dates, as seconds since 1970 in UTC.
    ordered : bool, default=False
        Whether the categories have an order. `values` then go from the lowest to the highest.
    is_duration : bool, default=False
        Whether it holds durations, as seconds. This does not count when attributes are compared.
    exact : bool, default=False
        Whether text is compared letter by letter, as it is for rules that a person wrote. Nor does this count.
    """

    name: str
    values: tuple[Value, ...] | None = None
    is_date: bool = False
    ordered: bool = False
    is_duration: bool = attrs.field(default=False, eq=False)
    exact: bool = attrs.field(default=False, eq=False)

    @property
    def is_nominal(self) -> bool:
        """Whether the column holds categories."""
        return self.values is not None

    @cached_property
    def codes(self) -> dict[Value, int]:
        """The index of each category in `values`, which is what a `Table` holds for it."""
        return {value: code for code, value in enumerate(self.values or ())}

    @cached_property
    def matcher(self) -> Matcher:
        """Finds a category among `values`, also if it is spelt differently."""
        return Matcher(self.values or (), self.exact)


@attrs.frozen(eq=False)
class Table:
    """Rows of cells, all held as floats. `len(table)` is the number of rows.

    Parameters
    ----------
    attributes : tuple of Attribute
        The columns.
    values : ndarray of float64 of shape (n_rows, n_columns)
        The cells. A nominal cell holds the index of its category, and NaN is a missing value. This may be the
        user's own array, in any memory order, so never write to it.
    reading : mapping, optional
        The options with which the table's file was read. A model that is fitted on the table keeps them.
    """

    attributes: tuple[Attribute, ...]
    values: Floats
    reading: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def positions(self) -> dict[str, int]:
        """The index of each column, by its name."""
        return {attribute.name: position for position, attribute in enumerate(self.attributes)}

    def attribute(self, name: str) -> Attribute:
        """Look up the type of one column.

        Parameters
        ----------
        name : str
            The name of the column.

        Returns
        -------
        Attribute
            Its type and categories.
        """
        return self.attributes[self.positions[name]]

    def column(self, name: str) -> Floats:
        """Give the cells of one column.

        Parameters
        ----------
        name : str
            The name of the column.

        Returns
        -------
        ndarray of shape (n_rows,)
            A view of `values`.
        """
        return self.values[:, self.positions[name]]

    def take(self, rows: Integers | Mask | slice) -> Table:
        """Give some of the rows.

        Parameters
        ----------
        rows : ndarray of int, ndarray of bool, or slice
            The rows to keep, as NumPy indexes them.

        Returns
        -------
        Table
            Those rows with all columns, and without `reading`.
        """
        return Table(self.attributes, self.values[rows])

    def select(self, names: Sequence[str]) -> Table:
        """Give some of the columns.

        Parameters
        ----------
        names : sequence of str
            The columns to keep, in their new order.

        Returns
        -------
        Table
            A copy of those columns, without `reading`.
        """
        positions = [self.positions[name] for name in names]
        return Table(tuple(self.attributes[position] for position in positions), self.values[:, positions])

    def to_frame(self) -> pd.DataFrame:
        """Convert the table for pandas.

        Returns
        -------
        DataFrame
            Nominal columns are categorical, dates are datetimes in milliseconds, and all others are floats.
        """
        import pandas as pd

        columns = {}
        for attribute in self.attributes:
            cells: Any = self.column(attribute.name)
            if attribute.values is not None:
                codes = np.nan_to_num(cells, nan=-1).astype(np.int32)
                cells = pd.Categorical.from_codes(codes, list(attribute.values), attribute.ordered)
            elif attribute.is_date:
                cells = np.rint(cells * 1e3).astype("datetime64[ms]")
            columns[attribute.name] = cells
        return pd.DataFrame(columns, index=range(len(self)))


class WeightedRows:
    """The base of classes that hold labelled rows, which may have weights."""

    __slots__ = ()
    labels: NDArray[Any]
    weights: Floats | None

    @property
    def case_weights(self) -> Floats:
        """Each row's weight, which is 1 if the rows have none."""
        return np.ones(len(self.labels)) if self.weights is None else self.weights


@attrs.frozen(eq=False)
class Dataset(WeightedRows):
    """A table with a target for each row. `len(dataset)` is the number of rows.

    Parameters
    ----------
    name : str
        What reports call the data set.
    table : Table
        The columns from which to predict.
    target : str
        The name of what is predicted.
    classes : tuple
        The classes, or none if the target is a number.
    labels : ndarray of shape (n_rows,)
        The index of each row's class in `classes`, or its number.
    weights : ndarray of shape (n_rows,), optional
        The weight of each row.
    guesses : mapping, optional
        What the file's reader decided on its own, under the name of the option that overrides it.
    warnings : tuple of str, default=()
        What the reader found doubtful.
    groups : ndarray of int of shape (n_rows,), optional
        Rows with the same number stay on one side of a split.
    times : ndarray of shape (n_rows,), optional
        Numbers that put the rows in the order of time.
    reading : mapping, optional
        The options that read another file like this one. A model that is fitted on the data keeps them.
    inputs : mapping of str to ndarray, optional
        What the outcome kind takes for each row beside the target, such as "exposure", by `RowInput.name`.
    segments : ndarray of shape (n_rows,), optional
        Each row's text in the column by whose values results are broken down.
    lines : ndarray of int of shape (n_rows,), optional
        The line of the file on which each row stands, for error messages.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        What equal rows and weights are taken for when the rows are split, as in `RuleEstimator`.
    """

    name: str
    table: Table
    target: str
    classes: tuple[Value, ...]
    labels: NDArray[Any]
    weights: Floats | None = None
    guesses: Mapping[str, Any] = attrs.field(factory=dict)
    warnings: tuple[str, ...] = ()
    groups: Integers | None = None
    times: Floats | None = None
    reading: Mapping[str, Any] = attrs.field(factory=dict)
    inputs: Mapping[str, NDArray[Any]] = attrs.field(factory=dict, kw_only=True)
    segments: NDArray[Any] | None = attrs.field(default=None, kw_only=True)
    lines: Integers | None = attrs.field(default=None, kw_only=True)
    repeats: RepeatsMeaning = attrs.field(default="auto", kw_only=True)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        """The columns of the table."""
        return self.table.attributes

    @property
    def X(self) -> pd.DataFrame:
        """The table as a frame, for an estimator's `fit` or `predict`."""
        frame = self.table.to_frame()
        if self.reading:
            frame.attrs["reading"] = dict(self.reading)  # for a model that is fitted on it
        return frame

    @property
    def y(self) -> pd.Series:
        """Each row's class or number, as a series that is named after the target."""
        import pandas as pd

        values = pd.Series(self.classes).to_numpy()[self.labels] if self.classes else self.labels
        series = pd.Series(values, name=self.target)
        series.attrs["checked"] = True  # so that a fit does not doubt the labels' spellings again
        return series

    def take(self, rows: Integers | Mask | slice) -> Dataset:
        """Give some of the rows.

        Parameters
        ----------
        rows : ndarray of int, ndarray of bool, or slice
            The rows to keep, as NumPy indexes them.

        Returns
        -------
        Dataset
            Those rows, each with its label, its weight and whatever else is held for it.
        """
        return attrs.evolve(self, table=self.table.take(rows), **taken_by_row(self, rows))

    def checksum(self) -> str:
        """Identify the content, whichever file format it came from.

        Returns
        -------
        str
            The SHA-256 digest in hexadecimal.
        """
        types = [(attribute.name, attribute.values, attribute.is_date) for attribute in self.attributes]
        digest = hashlib.sha256(repr((types, self.target, self.classes)).encode())
        for column in self.table.values.T:
            # NaN has many bit patterns.
            digest.update(np.where(np.isnan(column), np.inf, column).tobytes())
        digest.update(self.labels.astype("<i8" if self.classes else "<f8").tobytes())
        # Result folders store this checksum, so the order is fixed.
        inputs = [self.inputs[name] for name in sorted(self.inputs, reverse=True)]
        for values in (self.weights, self.groups, self.times, *inputs):
            if values is not None:
                digest.update(values.tobytes())
        ordered = [attribute.name for attribute in self.attributes if attribute.ordered]
        if ordered:
            digest.update(repr(ordered).encode())
        return digest.hexdigest()


def taken_by_row(data: Any, rows: Integers | Mask | slice) -> dict[str, Any]:
    """Take these rows of each field in which a `Dataset` or `Examples` holds a value a row, apart from the table."""
    names = ("labels", "weights", "groups", "times", "segments", "lines")
    taken = {name: values[rows] for name in names if (values := getattr(data, name, None)) is not None}
    taken["inputs"] = {name: values[rows] for name, values in data.inputs.items()}
    return taken
