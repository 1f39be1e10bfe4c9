"""JSON and JSON Lines."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from rulewright.formats import Format
from rulewright_formats.messages import listed
from rulewright_formats.reading import Reading
from rulewright_formats.text import blocks


class Json(Format):
    """A list of records, a record a line, or a table as pandas writes it. Nested names are joined by points."""

    suffixes = (".json", ".jsonl", ".ndjson")
    signatures = (b'{"', b"[{", b"[[", *(start + space for start in (b"{", b"[") for space in (b"\n", b"\r")))

    def read(self, path: Path, options: Reading) -> pd.DataFrame:
        text = b"".join(block for _, block in blocks(path, options)).decode()
        decoder, documents, position = json.JSONDecoder(), [], 0
        try:
            while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
                document, position = decoder.raw_decode(text, position)
                documents.append(document)
        except json.JSONDecodeError as error:
            raise options.error(f"this is not valid JSON: {error.msg}", error.lineno) from error
        return _table(documents[0] if len(documents) == 1 else documents, options)


def _table(document: Any, reading: Reading) -> pd.DataFrame:
    if isinstance(document, dict):
        if document.get("format") == "rulewright-model":
            raise reading.error("this is a model, not a data file")
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            return _records(
                [dict(zip(document["columns"], row, strict=True)) for row in document["data"]], reading
            )
        lists = {
            key: v for key, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)
        }
        if len(lists) > 1:
            raise reading.error(
                f"it holds more than one table: {listed(list(lists))}. Save one of them alone."
            )
        if lists:
            return _records(lists.popitem()[1], reading)
        if not document or not all(isinstance(column, list | dict) for column in document.values()):
            return _records([document], reading)
        rows = {
            key
            for column in document.values()
            for key in (column if isinstance(column, dict) else range(len(column)))
        }
        reading.count_cells(len(rows), len(document))
        frame = pd.DataFrame(document, dtype=object)
        is_by_row = all(map(str.isdigit, document)) and not all(str(key).isdigit() for key in rows)
        return frame.T if is_by_row else frame
    if isinstance(document, list) and all(isinstance(row, list) for row in document):
        document = [{f"x{position}": cell for position, cell in enumerate(row)} for row in document]
    return _records(document, reading)


def _records(rows: Any, reading: Reading) -> pd.DataFrame:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise reading.error(
            'this JSON is no table. Write a list of records, such as [{"age": 31, "buys": "no"}].'
        )
    rows = [_flat(row) if dict in map(type, row.values()) else row for row in rows]
    reading.count_cells(len(rows), len({name for row in rows for name in row}))
    return pd.DataFrame(rows, dtype=object)  # as objects, or a long code beside a null would become a float


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
