"""From what a user names to an open relation. Small files pass through here, so it imports nothing heavy for them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from rulewright.errors import DataError, suggest, warn
from rulewright_databases.settings import SETTINGS
from rulewright_databases.urls import scheme_of, split_password

if TYPE_CHECKING:
    from rulewright_databases.connections import Connection
    from rulewright_databases.relation import Relation
    from rulewright_formats.names import Expected

#: The class in `connections` for each scheme of a URL.
_SERVERS = {"postgresql": "Postgres", "postgres": "Postgres", "mysql": "MySQL", "mariadb": "MySQL"}
_FILES = {"sqlite": "SQLite", "duckdb": "DuckDB"}
_TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
_PARQUET_SUFFIXES = {".parquet", ".pq"}
_SAMPLING_LEARNERS = "The lists, the rule set and the scorecards learn from a table of any size."


def open_database(where: Any, table: str | None, query: str | None, stack: ExitStack) -> Relation | None:
    """Open a table or a query of a database.

    Parameters
    ----------
    where : str, path-like, DuckDB relation or Spark DataFrame
        A URL, a file, or the rows themselves.
    table, query : str or None
        Which rows. Neither is needed if the database has only one table.
    stack : ExitStack
        What closes the connection.

    Returns
    -------
    Relation or None
        None if `where` is the name of something else, such as a CSV file.
    """
    connection = _connect(where)
    if connection:
        stack.enter_context(closing(connection))
    if not (connection and connection.tables_query) and (table, query) != (None, None):
        name = connection.name if connection else split_password(str(where))[0]
        raise DataError(f"{name}: a table or a query is for a database, but no such URL or file is found.")
    if connection is None:
        return None
    from rulewright_databases.relation import Relation

    if view := getattr(connection, "view", None):
        relation = Relation(connection, connection.name, view)
    elif query is None:
        table, source = _find_table(connection, table)
        relation = Relation(connection, table, source)
    elif table is None:
        query = query.strip().rstrip("; \t\r\n")
        source = f"(\n{query}\n) AS given"  # the query may end in a comment
        relation = Relation(connection, "the query", source, query)
    else:
        raise DataError("Give a table or a query, and not both.")
    relation.head  # noqa: B018 (a wrong query fails here)
    return relation


def open_if_large(
    path: Path,
    relation: Relation | None,
    options: Mapping[str, Any],
    stack: ExitStack,
    expected: Expected | None = None,
    needs_all: str | None = None,
) -> Relation | None:
    """Decide whether rows stay in their engine.

    Parameters
    ----------
    path : Path
        A file, unless there is a `relation`.
    relation : Relation or None
        What `open_database` gave.
    options : mapping
        The options of `read_dataset`.
    stack : ExitStack
        What closes a file's engine.
    expected : Expected, optional
        The model for which the rows are read.
    needs_all : str, optional
        The learner or the model, as the subject of a sentence, if it cannot work on a sample.

    Returns
    -------
    Relation or None
        None if the rows are to be read whole.
    """
    file = None
    if relation is None:
        if not may_be_large(path, options):
            return None
        from rulewright_databases.files import LargeFile

        file = LargeFile.find(path, options, expected)
        if file is None:
            return None
        if file.is_parquet or not needs_all:
            relation = file.open(stack)
    elif not relation.has_more_rows_than(SETTINGS.rows_in_memory(len(relation.columns))):
        return None
    if not needs_all:
        return relation
    from rulewright.data.frames import MAX_IMPLIED_CELLS

    if relation and relation.has_more_rows_than(MAX_IMPLIED_CELLS // len(relation.columns)):
        raise DataError(
            f"{needs_all} needs all rows in memory, and {relation.name} has more than the limit of "
            f"{MAX_IMPLIED_CELLS:,} cells. Select fewer rows. {_SAMPLING_LEARNERS}"
        )
    warn(f"{needs_all} needs all rows, so they are read into memory. {_SAMPLING_LEARNERS}")
    return None


def may_be_large(path: Path, options: Mapping[str, Any]) -> bool:
    """Tell by its name and size whether a file may be one that stays in an engine."""
    suffixes = {suffix.lower() for suffix in path.suffixes} | {f".{options.get('format')}"}
    if path.is_dir() or (
        path.is_file() and (path.suffix.lower() in _PARQUET_SUFFIXES or _starts_with(path, b"PAR1"))
    ):
        return True
    # A table with more rows or cells than are read whole has at least two bytes for each row, unless it is packed.
    has_many_bytes = path.is_file() and path.stat().st_size > 2 * SETTINGS.rows_in_memory(1)
    return has_many_bytes and bool(suffixes & _TEXT_SUFFIXES)


def _connect(where: Any) -> Connection | None:
    """Open the engine of a URL, a database file or an object, or give None for any other file."""
    package = type(where).__module__.partition(".")[0]
    if package in ("pyspark", "duckdb", "_duckdb"):
        return _connection("Spark" if package == "pyspark" else "DuckDBRelation", where)
    text = str(where)
    scheme = scheme_of(text)
    if scheme in _SERVERS:
        return _connection(_SERVERS[scheme], text)
    if scheme in _FILES:  # as in SQLAlchemy, three slashes go before a path
        path = Path(unquote(text.partition("://")[2]).removeprefix("/"))
        if not path.is_file():
            raise DataError(f"{split_password(text)[0]}: there is no such file.")
        return _connection(_FILES[scheme], str(path), path)
    if scheme:
        raise DataError(
            f"{split_password(text)[0]}: unknown kind of URL. {suggest(scheme, [*_SERVERS, *_FILES])}"
        )
    path = Path(text)
    # The name comes first, since to look into a file would end any lock that this program holds on it.
    kind = _FILES.get(path.suffix.lower().removesuffix("3")[1:])
    if kind and path.is_file():
        return _connection(kind, text, path)
    if _starts_with(path, b"SQLite format 3\0"):
        return _connection("SQLite", text, path)
    return _connection("DuckDB", text, path) if _starts_with(path, b"DUCK", offset=8) else None


def _connection(kind: str, *arguments: Any) -> Connection:
    from rulewright_databases import connections

    connection: Connection = getattr(connections, kind)(*arguments)
    return connection


def _starts_with(path: Path, signature: bytes, offset: int = 0) -> bool:
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return file.read(offset + len(signature))[offset:] == signature
    except (OSError, ValueError):  # the reader of files says what is wrong
        return False


def _find_table(connection: Connection, table: str | None) -> tuple[str, str]:
    """Give the name of the table that is meant, and its SQL. The name may differ in letter case."""
    from rulewright_formats.names import find_name

    names = sorted(connection.fetch(connection.tables_query)[0].to_pylist())
    dialect = connection.dialect
    if table is None:
        if len(names) != 1:
            raise DataError(
                f"{connection.name}: name a table (--table) or give a query (--query). {suggest('', names)}"
            )
        table = names[0]
    position = find_name(table, {name: index for index, name in enumerate(names)})
    name = table if position is None else names[position]
    # A point may part a schema from its table, or be in the table's own name.
    error = None
    for source in dict.fromkeys([dialect.table(name), dialect.column(name)]):
        try:
            connection.fetch(f"SELECT 1 AS one FROM {source} LIMIT 0")
        except DataError as failure:
            error = error or failure
        else:
            return name, source
    if error and position is not None:
        raise error
    raise DataError(f"{connection.name}: there is no table {table!r}. {suggest(table, names)}")
