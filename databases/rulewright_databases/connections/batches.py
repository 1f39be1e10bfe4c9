"""Turns a driver's rows into Arrow tables, and stacks those."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

from rulewright.data.values import plain_value
from rulewright_formats.parts import cell_text

_BATCH_ROWS = 2**16


def cursor_batches(cursor: Any, copied: Collection[str] = ()) -> Iterator[pa.Table]:
    """Yield the rows of a cursor of Python's database API. The last part has none.

    The `copied` columns lose nothing: their bytes stay bytes, and their decimal fractions become text.
    """
    names = [column[0] for column in cursor.description]
    are_copied = [name in copied for name in names]
    while rows := cursor.fetchmany(_BATCH_ROWS):
        yield pa.table(list(map(_as_array, zip(*rows, strict=True), are_copied)), names)
    yield pa.table([pa.nulls(0)] * len(names), names)


def _as_array(cells: Sequence[Any], is_copied: bool) -> Any:
    """Convert a column of a driver's values. If they are of several types, they all become text."""
    kinds = set(map(type, cells))
    if Decimal in kinds:  # a key must keep all its digits
        convert: Any = "{:f}".format if is_copied else float
        if all(cell is None or cell.as_tuple().exponent == 0 for cell in cells):
            convert = int
        cells = [cell if cell is None else convert(cell) for cell in cells]
    if str in kinds and kinds & {date, datetime}:  # MariaDB's 0000-00-00
        cells = [None if isinstance(cell, str) else cell for cell in cells]
    if uuid.UUID in kinds or (bytes in kinds and not is_copied):
        cells = [cell if cell is None else plain_value(cell) for cell in cells]
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array([cell if cell is None else cell_text(cell) for cell in cells])


def joined(batches: Sequence[pa.Table]) -> pa.Table:
    """Stack the parts of a result. In SQLite, one part may have text in a column where another has only numbers."""
    batches = list(batches)
    for position, name in enumerate(batches[0].column_names):
        if any(batch.field(position).type == pa.string() for batch in batches):
            batches = [
                batch.set_column(position, name, batch[position].cast(pa.string())) for batch in batches
            ]
    if len({batch.schema for batch in batches}) == 1:
        return pa.concat_tables(batches)
    return pa.concat_tables(batches, promote_options="permissive")
