"""JSON and JSON Lines."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from rulewright.formats import Format
from rulewright_formats.messages import listed
from rulewright_formats.names import positional_name
from rulewright_formats.reading import Reading
from rulewright_formats.text import read_blocks

_NOT_WHITE_SPACE = re.compile(r"[^ \t\r\n]")


class Json(Format):
    """A list of records, a record a line, or a table as pandas writes it. Nested names are joined by points."""

    suffixes = (".json", ".jsonl", ".ndjson")
    signatures = (b'{"', b"[{", b"[[", b"{\n", b"{\r", b"[\n", b"[\r")

    def read(self, path: Path, options: Reading) -> pd.DataFrame:
        """Read all documents in the file. Several of them are the rows of the table."""
        text = b"".join(block for _, block in read_blocks(path, options)).decode()
        decoder = json.JSONDecoder()
        documents = []
        end = 0
        try:
            while start := _NOT_WHITE_SPACE.search(text, end):
                document, end = decoder.raw_decode(text, start.start())
                documents.append(document)
        except json.JSONDecodeError as error:
            raise options.error(f"this is not valid JSON: {error.msg}", error.lineno) from error
        table = documents[0] if len(documents) == 1 else documents
        if isinstance(table, dict):
            return _object_to_frame(table, options)
        if _is_list_of(table, list):
            table = [{positional_name(position): cell for position, cell in enumerate(row)} for row in table]
        return _records_to_frame(table, options)


def _is_list_of(value: Any, item_type: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def _object_to_frame(document: dict[str, Any], reading: Reading) -> pd.DataFrame:
    """Read an object that wraps a list of records, is one of pandas' layouts, or is a single record."""
    if document.get("format") == "rulewright-model":
        raise reading.error("this is a model, not a data file")
    match document:
        case {"columns": list(names), "data": list(rows)}:
            return _records_to_frame([dict(zip(names, row, strict=True)) for row in rows], reading)
    tables = [
        key for key, value in document.items() if value and isinstance(value, list) and type(value[0]) is dict
    ]
    if len(tables) > 1:
        raise reading.error(f"it holds more than one table: {listed(tables)}. Save one of them alone.")
    if tables:
        return _records_to_frame(document[tables[0]], reading)
    columns = list(document.values())
    if not columns or not _is_list_of(columns, list | dict):
        return _records_to_frame([document], reading)

    row_keys: set[Any] = set()
    for column in columns:
        row_keys.update(column if isinstance(column, dict) else range(len(column)))
    reading.count_cells(len(row_keys), len(columns))
    frame = pd.DataFrame(document, dtype=object)
    is_by_row = all(map(str.isdigit, document)) and not all(str(key).isdigit() for key in row_keys)
    return frame.T if is_by_row else frame


def _records_to_frame(records: Any, reading: Reading) -> pd.DataFrame:
    if not _is_list_of(records, dict):
        raise reading.error(
            'this JSON is no table. Write a list of records, such as [{"age": 31, "buys": "no"}].'
        )
    records = [_flatten(record) if dict in map(type, record.values()) else record for record in records]
    reading.count_cells(len(records), len(set().union(*records)))
    return pd.DataFrame(
        records, dtype=object
    )  # as objects, or a long code beside a null would become a float


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        flat |= _flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
