"""`connect`, by which a Python program names rows that stay where they are."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

import attrs

from rulewright.errors import DataError
from rulewright_databases.opening import open_database
from rulewright_databases.urls import split_password


@attrs.frozen(repr=False)
class Source:
    """Says where some rows are. Each call that is given it opens a connection of its own, and closes that again."""

    where: Any
    table: str | None = None
    query: str | None = None
    options: dict[str, Any] = attrs.field(factory=dict)

    def __repr__(self) -> str:
        table = f", table={self.table!r}" if self.table else ""
        return f"connect({split_password(str(self.where))[0]!r}{table}{', query=...' if self.query else ''})"

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise DataError(
            "What connect() gives is taken by fit, score, check, recount, report, predict, predict_proba, explain, "
            "apply and points. Give y and any other value a row as the name of a column."
        )


def connect(url: str | Path, table: str | None = None, query: str | None = None, **options: Any) -> Source:
    """Name a table of any size, to be given to an estimator in place of `X`.

    Its `y`, `sample_weight`, `groups` and so on are then the names of columns. A small table is read whole. Of a large
    one, the engine draws a sample to search, and counts the rules' evidence on all rows. Nothing is ever written.

    Parameters
    ----------
    url : str or Path
        A URL such as "postgresql://user@host/db" or "mysql://user@host/db", a DuckDB or SQLite file, a CSV or Parquet
        file, or a folder of Parquet files.
    table : str, optional
        A table or view, such as "loans" or "credit.loans". It is not needed if the database has only one.
    query : str, optional
        One SELECT in the database's own SQL, in place of a table.
    **options
        Options of `read_dataset`, such as `ignore`, `nominal` or `missing`.

    Returns
    -------
    Source
        It holds no open connection, and does not show the password.

    Raises
    ------
    DataError
        If the database cannot be reached, its driver is not installed, or the table or the query is wrong.

    Examples
    --------
    >>> from rulewright import RuleListClassifier
    >>> model = RuleListClassifier().fit(connect("examples/loans.csv", ignore="id"), "repaid")
    """
    with ExitStack() as stack:
        if not open_database(url, table, query, stack) and not Path(url).exists():
            raise DataError(f"{split_password(str(url))[0]}: there is no such file, and it is no URL.")
    return Source(url, table, query, options)
