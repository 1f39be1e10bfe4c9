"""What every connection does: it only reads, shows progress, lets Ctrl-C cancel a query, and explains errors."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any, ClassVar

import pyarrow as pa

from rulewright.errors import DataError, RulewrightError
from rulewright_databases.connections.batches import joined
from rulewright_engine.progress import progress_bar
from rulewright_exports.sql.dialects import dialect_named

SECONDS_TO_CANCEL = 1
_SECONDS_BETWEEN_UPDATES = 0.1
_LETTERS_OF_CAUSE = 300


class Connection(ABC):
    """An open engine, which sees one unchanging state of its tables. A subclass must provide `_run` and `_cancel`.

    Parameters
    ----------
    name : str
        What errors call it. It holds no password.
    """

    dialect_name: ClassVar[str]
    #: The clause that keeps each row with the chance in braces, and the same rows each time.
    random_filter: str
    #: A whole number that mixes up the value in braces.
    hashed: ClassVar[str]
    #: A query for the name of each table and view, as a user would write it.
    tables_query: ClassVar[str] = ""
    #: Whether a column's declared type holds, so that digits in a text are no number.
    has_types: ClassVar[bool] = True

    #: The columns that are fetched to be copied to an output, and so must arrive exactly.
    copied: Collection[str] = ()

    _driver: Any = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.dialect = dialect_named(self.dialect_name)
        self._thread = ThreadPoolExecutor(1)

    @abstractmethod
    def _run(self, query: str, in_order: bool) -> Iterator[pa.Table]:
        """Yield the result in at least one part."""

    @abstractmethod
    def _cancel(self) -> None:
        """Stop the query that another thread waits for."""

    def _percent_done(self) -> float:
        """Tell how far the running query is, or give a negative number if that is not known."""
        return -1

    def batches(self, query: str, activity: str = "", in_order: bool = True) -> Iterator[pa.Table]:
        """Yield the result of a query in parts, and show its `activity`, if any, in a terminal.

        Unless `in_order`, the engine may give the rows in any order and all at once, and so can use all its cores.
        """
        results = self._run(query, in_order)
        with progress_bar(activity, None) if activity else nullcontext() as update:
            n_rows = 0
            while (batch := self._wait_for(lambda: next(results, None), update)) is not None:
                n_rows += len(batch)
                if update:
                    update(description=f"{activity}: {n_rows:,} rows")
                yield batch

    def fetch(self, query: str, activity: str = "", in_order: bool = True) -> pa.Table:
        """Give the whole result of a query. The arguments are those of `batches`."""
        return joined(list(self.batches(query, activity, in_order)))

    def close(self) -> None:
        """End the connection, and whatever it still has open."""
        self._thread.shutdown(wait=False)
        with suppress(Exception):  # it may be lost, or never have been made
            self._driver.close()

    def _wait_for(self, work: Callable[[], Any], update: Callable[..., None] | None) -> Any:
        """Do the work in another thread, since a driver that waits for its engine may not hear Ctrl-C."""
        future = self._thread.submit(work)
        try:
            while wait([future], _SECONDS_BETWEEN_UPDATES).not_done:
                if update and (percent := self._percent_done()) >= 0:
                    update(total=100, completed=percent)
        except BaseException:
            with suppress(Exception):
                self._cancel()
            wait([future], SECONDS_TO_CANCEL)
            raise
        with self._explaining("the query failed"):
            return future.result()

    @contextmanager
    def _explaining(self, failure: str) -> Iterator[None]:
        """Turn a driver's error into ours. The original is dropped, since its frames hold the password."""
        try:
            yield
        except (RulewrightError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error.__cause__, KeyboardInterrupt):  # DuckDB wraps it
                raise error.__cause__ from None
            cause = " ".join(re.split(r"\n(?:LINE \d|\n|JVM stack)", str(error))[0].split())
            if failure.endswith("failed") and self._is_lost():
                failure = "the connection was lost"
            raise DataError(f"{self.name}: {failure}: {cause[:_LETTERS_OF_CAUSE]}") from None

    def _is_lost(self) -> bool:
        return False

    def _import_driver(self, module: str, requirement: str) -> Any:
        try:
            return import_module(module)
        except ImportError:
            raise DataError(f"{self.name}: the driver is not installed: pip install {requirement}") from None


def new_view_name() -> str:
    """Give a name that no table, view or cursor of the user has."""
    return f"rulewright_{uuid.uuid4().hex}"
