"""A table or a query in an open engine, and its rows as the readers of files take them."""

from collections.abc import Iterator
from functools import cached_property
from statistics import mode
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rulewright.data.values import MISSING_WORDS
from rulewright.errors import DataError
from rulewright_databases.connections import Connection
from rulewright_databases.connections.batches import joined
from rulewright_databases.settings import SETTINGS
from rulewright_formats.parts import Fetched, Part, holds_text, typed_column
from rulewright_formats.reading import Reading

#: A sample has this further column, of how many rows each of its own stands for.
WEIGHT = "rulewright_weight"


@attrs.frozen(eq=False, slots=False)
class Relation:
    """Rows that stay in their engine until they are asked for.

    Attributes
    ----------
    connection : Connection
        The engine.
    name : str
        What messages and reports call the rows.
    source : str
        The SQL that follows FROM.
    query : str or None
        The user's query, if `source` is one.
    template : Part or None
        For a file, a part as its own reader gives it. That has the order of the columns, and what the file declares.
    remembered : dict
        For a converted file, what a model must know of how it was written.
    """

    connection: Connection
    name: str
    source: str
    query: str | None = None
    template: Part | None = None
    remembered: dict[str, Any] = attrs.field(factory=dict)
    #: What `first_values` had to fetch, which may take a pass over the table.
    _late_values: dict[str, pa.Table] = attrs.field(factory=dict, init=False)

    @cached_property
    def head(self) -> pa.Table:
        """The first few rows."""
        head = self.connection.fetch(f"SELECT * FROM {self.source} LIMIT {SETTINGS.trial_rows}")
        if len(set(head.column_names)) < head.num_columns:
            raise DataError(f"{self.name}: two columns are named {mode(head.column_names)!r}")
        if not len(head):
            raise DataError(f"{self.name}: there are no rows")
        return head

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        names: list[str] = self.template.names if self.template else self.head.column_names
        return names

    def first_values(self, name: str) -> pa.Table:
        """Give the start of a column, or if that is empty, its first values. A driver's NULLs tell no type."""
        start = self.head.select([name])
        if not pa.types.is_null(start[name].type):
            return start
        if name not in self._late_values:
            column = self.connection.dialect.column(name)
            query = (
                f"SELECT {column} FROM {self.source} WHERE {column} IS NOT NULL LIMIT {SETTINGS.trial_rows}"
            )
            self._late_values[name] = self.connection.fetch(query)
        return self._late_values[name]

    def has_more_rows_than(self, limit: int) -> bool:
        """Tell that without counting any further."""
        if len(self.head) < SETTINGS.trial_rows:
            return len(self.head) > limit
        return len(self.connection.fetch(f"SELECT 1 AS one FROM {self.source} LIMIT 1 OFFSET {limit}")) > 0

    def measure(self, name: str, is_date: bool, schema: pa.Schema) -> str:
        """Write a column that is to be read as numbers or dates, though this `schema` may have it as text."""
        dialect = self.connection.dialect
        column = dialect.column(name)
        if not (self.connection.has_types and holds_text(schema.field(name).type)):
            return column
        words = ", ".join(map(dialect.literal, sorted(MISSING_WORDS)))
        text = f"CASE WHEN LOWER(TRIM({dialect.text(column)})) NOT IN ({words}) THEN {column} END"
        return dialect.timestamp(text) if is_date else text

    def exact(self, name: str, schema: pa.Schema) -> str:
        """Write a column so that values which a collation would take for equal stay apart."""
        dialect = self.connection.dialect
        column = dialect.column(name)
        return dialect.exact.format(dialect.text(column)) if holds_text(schema.field(name).type) else column

    def all_rows(self) -> Fetched:
        """Give the format that fetches all rows."""

        def parts(reading: Reading) -> Iterator[Part]:
            needed = list(filter(reading.needs, self.columns)) or self.columns[:1]
            selected = ", ".join(map(self.connection.dialect.column, needed))
            # Within another query, MariaDB would drop the order of the user's.
            query = self.query or f"SELECT {selected} FROM {self.source}"
            if reading.streamed and reading.expected:
                # What the model itself reads must arrive as it did in training.
                by_model = attrs.evolve(reading.expected, kept=())
                self.connection.copied = [name for name in needed if not by_model.uses(name)]
            n_rows = 0
            batches = []
            for batch in self.connection.batches(query, "" if reading.streamed else "Reading"):
                if not reading.streamed:
                    reading.count_cells(len(batch), batch.num_columns)
                    batches.append(batch)
                elif len(batch):
                    yield self._as_part(batch, n_rows + 1 + np.arange(len(batch)))
                n_rows += len(batch)
            if batches:
                yield self._as_part(joined(batches), 1 + np.arange(n_rows))

        return Fetched(parts)

    def some_rows(self, rows: pa.Table) -> Fetched:
        """Give the format that reads rows which are already here. Where they stand in the table is not known."""
        return Fetched(lambda _: iter([self._as_part(rows, np.full(len(rows), None))]))

    def _as_part(self, rows: pa.Table, lines: Any) -> Part:
        """Give all the relation's columns, with nulls for those that were not fetched."""
        template = self.template or Part([], [], lines)
        columns = []
        arrays = []
        for name in self.columns:
            array = rows[name] if name in rows.column_names else pa.nulls(len(rows))
            if pa.types.is_interval(array.type):
                array = _as_durations(array)
            column = typed_column(name, array.type, self.connection.has_types)
            if self.template:
                declared = template.columns[template.positions[name]]
                column = declared if declared.kind == "nominal" else attrs.evolve(column, role=declared.role)
            columns.append(column)
            arrays.append(array)
        weights = np.asarray(rows[WEIGHT]) if WEIGHT in rows.column_names else None
        return attrs.evolve(
            template, columns=columns, arrays=arrays, lines=lines, weights=weights, named=True
        )


def _as_durations(intervals: Any) -> Any:
    """Convert intervals, with a month as 30 days, which is how the engines count it."""
    nanoseconds_a_day = 86_400 * 10**9
    microseconds = [
        interval
        and ((30 * interval.months + interval.days) * nanoseconds_a_day + interval.nanoseconds) // 1000
        for interval in intervals.to_pylist()
    ]
    return pa.array(microseconds, pa.duration("us"))
