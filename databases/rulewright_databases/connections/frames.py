"""Rows that a user's program already has open: a DuckDB relation or a Spark DataFrame."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from rulewright_databases.connections.base import Connection, new_view_name
from rulewright_databases.connections.embedded import DuckDB


class DuckDBRelation(Connection):
    """A user's DuckDB relation, which is known to queries as `view` for as long as this is open."""

    dialect_name = "duckdb"
    random_filter = DuckDB.random_filter
    hashed = DuckDB.hashed

    def __init__(self, relation: Any) -> None:
        super().__init__("the DuckDB relation")
        self._relation = relation
        self.view = new_view_name()

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        yield self._relation.query(self.view, query).to_arrow_table()

    def _wait_for(self, work: Callable[[], Any], update: Callable[..., None] | None) -> Any:
        """A relation cannot be cancelled from outside, but in this thread DuckDB hears Ctrl-C itself."""
        with self._explaining("the query failed"):
            return work()

    def _cancel(self) -> None:
        pass

    def close(self) -> None:
        """Drop the temporary view."""
        with suppress(Exception):
            self._relation.query(self.view, f"DROP VIEW {self.view}")


class Spark(Connection):
    """A user's Spark DataFrame, which is known to queries as `view` for as long as this is open."""

    dialect_name = "spark"
    random_filter = "WHERE RAND(0) < {0}"
    hashed = "HASH({0})"

    def __init__(self, frame: Any) -> None:
        super().__init__("the Spark DataFrame")
        self._session = frame.sparkSession
        self.view = new_view_name()
        frame.createOrReplaceTempView(self.view)

    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        self._session.addTag(self.view)  # to the jobs of this thread
        yield self._session.sql(query).toArrow()

    def _cancel(self) -> None:
        self._session.interruptTag(self.view)

    def close(self) -> None:
        """Drop the temporary view."""
        super().close()
        with suppress(Exception):
            self._session.catalog.dropTempView(self.view)
