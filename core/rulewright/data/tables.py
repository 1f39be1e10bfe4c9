"""Attributes, tables of attribute values, and labelled data sets."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data.values import Matcher
from rulewright.literals import Value as Value

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


@attrs.frozen
class Attribute:
    """A column: nominal if it lists `values`, else numeric. Dates are seconds since 1970, in UTC.

    The `values` of an `ordered` attribute go from the lowest to the highest.
    """

    name: str
    values: tuple[Value, ...] | None = None
    is_date: bool = False
    ordered: bool = False
    #: The numbers are seconds, and came as durations.
    is_duration: bool = attrs.field(default=False, eq=False)

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Attribute.__init__(self, **state)  # older pickles lack the later fields

    @property
    def is_nominal(self) -> bool:
        return self.values is not None

    @cached_property
    def codes(self) -> dict[Value, int]:
        return {value: code for code, value in enumerate(self.values or ())}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.values or ())


@attrs.frozen(eq=False)
class Table:
    """Rows by attributes. A nominal cell holds the index of its value; NaN is missing.

    `values` may be the user's own array, in any memory order: never write to it.
    """

    attributes: tuple[Attribute, ...]
    values: Floats
    #: `Dataset.reading`, for a model that is fitted on this table.
    reading: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {attribute.name: position for position, attribute in enumerate(self.attributes)}

    def attribute(self, name: str) -> Attribute:
        return self.attributes[self.positions[name]]

    def column(self, name: str) -> Floats:
        return self.values[:, self.positions[name]]

    def take(self, rows: Integers | Mask | slice) -> Table:
        return Table(self.attributes, self.values[rows])

    def select(self, names: Sequence[str]) -> Table:
        positions = [self.positions[name] for name in names]
        return Table(tuple(self.attributes[position] for position in positions), self.values[:, positions])

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        columns: dict[str, Any] = {}
        for attribute, cells in zip(self.attributes, self.values.T, strict=True):
            if attribute.values is not None:
                codes = np.nan_to_num(cells, nan=-1).astype(np.int32)
                columns[attribute.name] = pd.Categorical.from_codes(
                    codes, list(attribute.values), attribute.ordered
                )
            elif attribute.is_date:
                columns[attribute.name] = np.rint(cells * 1e3).astype("datetime64[ms]")
            else:
                columns[attribute.name] = cells
        return pd.DataFrame(columns, index=range(len(self)))


@attrs.frozen(eq=False)
class Dataset:
    """A table with a class for each row. `labels` index `classes`; with no classes, they are a numeric target.

    Rows with the same number in `groups` stay on one side of a split, and `times` puts rows in order.
    `guesses` holds what a reader decided on its own, under the name of the option that overrides it.
    `reading` holds the options that read another file like this one; a model keeps them.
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
    #: What the outcome kind takes beside the target, by `RowInput.name`.
    inputs: Mapping[str, NDArray[Any]] = attrs.field(factory=dict, kw_only=True)
    #: Each row's text in the column by whose values results are to be given.
    segments: NDArray[Any] | None = attrs.field(default=None, kw_only=True)
    #: The line of the file on which each row stands, for errors.
    lines: Integers | None = attrs.field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.table.attributes

    @property
    def X(self) -> pd.DataFrame:
        frame = self.table.to_frame()
        if self.reading:
            frame.attrs["reading"] = dict(self.reading)  # for a model that is fitted on it
        return frame

    @property
    def y(self) -> pd.Series:
        import pandas as pd

        values = pd.Series(self.classes).to_numpy()[self.labels] if self.classes else self.labels
        return pd.Series(values, name=self.target)

    def take(self, rows: Integers | Mask | slice) -> Dataset:
        return attrs.evolve(self, table=self.table.take(rows), **taken_by_row(self, rows))

    def checksum(self) -> str:
        """SHA-256 of the content, the same whichever file format it came from."""
        header = [(a.name, a.values, a.is_date) for a in self.attributes], self.target, self.classes
        digest = hashlib.sha256(repr(header).encode())
        for column in self.table.values.T:
            # NaN has many bit patterns.
            digest.update(np.where(np.isnan(column), np.inf, column).tobytes())
        digest.update(self.labels.astype("<i8" if self.classes else "<f8").tobytes())
        # Result folders store this checksum, so the order is fixed.
        inputs = [self.inputs[name] for name in sorted(self.inputs, reverse=True)]
        for values in (self.weights, self.groups, self.times, *inputs):
            if values is not None:
                digest.update(values.tobytes())
        if ordered := [attribute.name for attribute in self.attributes if attribute.ordered]:
            digest.update(repr(ordered).encode())
        return digest.hexdigest()


def taken_by_row(data: Any, rows: Integers | Mask | slice) -> dict[str, Any]:
    """For these rows, all that a `Dataset` or `Examples` holds beside its table."""
    names = ("labels", "weights", "groups", "times", "segments", "lines")
    taken = {name: values[rows] for name in names if (values := getattr(data, name, None)) is not None}
    taken["inputs"] = {name: values[rows] for name, values in data.inputs.items()}
    return taken
