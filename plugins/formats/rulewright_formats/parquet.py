"""Parquet files and folders of them, whose columns bring their types with them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import attrs
import numpy as np
import pyarrow as pa

from rulewright.data import Dataset
from rulewright.formats import Format
from rulewright_formats.parts import FileColumn, Part, holds_text
from rulewright_formats.reading import Reading
from rulewright_formats.writing import refuse_weights

MAX_UNPACKED_BYTES = 4 * 2**30
_BATCH_ROWS, _DELTA_ROWS = 2**16, 2**11
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Parquet(Format):
    """A Parquet file, or a folder of parts as Spark writes them. Columns keep their types."""

    suffixes = (".parquet", ".pq")
    signatures = (b"PAR1\x15",)

    def read(self, path: Path, options: Reading) -> Iterator[Part]:
        options.line_word = "row"
        files = _files_in(path, options) if path.is_dir() else [path]
        rows = held = 0
        for file in files:
            # A folder named key=value is a column. These come first, so that the target stays last.
            folders = file.relative_to(path).parts[:-1]
            keys = {
                key: unquote(value) for key, is_pair, value in (f.partition("=") for f in folders) if is_pair
            }
            for columns, arrays, count in _batches(file, options):
                held = sum(array.nbytes for array in arrays) + (0 if options.streamed else held)
                _check_bytes(held, options)
                added = {
                    FileColumn(key): value
                    for key, value in keys.items()
                    if all(c.name != key for c in columns)
                }
                repeated = [
                    pa.repeat(pa.scalar(None if v == _HIVE_NULL else v, pa.string()), count)
                    for v in added.values()
                ]
                lines = np.arange(rows + 1, rows + count + 1)
                yield Part([*added, *columns], [*repeated, *arrays], lines, clean=str, gaps=frozenset())
                rows += count

    def write(self, dataset: Dataset, path: Path) -> None:
        refuse_weights(dataset)
        frame = dataset.X
        frame.insert(len(frame.columns), dataset.target, dataset.y, allow_duplicates=True)
        frame.to_parquet(path, index=False)


def _files_in(folder: Path, reading: Reading) -> list[Path]:
    found = sorted(file for end in Parquet.suffixes for file in folder.rglob(f"*{end}") if file.is_file())
    files = [file for file in found if not any(name[0] in "._" for name in file.relative_to(folder).parts)]
    if not files:
        raise reading.error("this is a folder, and it holds no Parquet files. Name a file in it.")
    reading.size = sum(file.stat().st_size for file in files)
    return files


def _check_bytes(size: int, reading: Reading) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise reading.error(f"the table unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")


def _batches(path: Path, reading: Reading) -> Iterator[tuple[list[FileColumn], list[Any], int]]:
    """The columns, their cells and the number of rows. A column that is not needed is not read."""
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    # Spark's timestamps go beyond the years that nanoseconds can count.
    settings = {"metadata": metadata, "coerce_int96_timestamp_unit": "ms", "buffer_size": 2**16}
    with pq.ParquetFile(path, **settings) as file:
        schema = file.schema_arrow
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    columns = [FileColumn.of(field.name, field.type, texts_are_typed=True) for field in schema]
    columns = [attrs.evolve(column, role="index") if column.name in indexes else column for column in columns]
    needed = [name for name in schema.names if reading.needs(name)] or schema.names[:1]
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    sizes = [group.total_byte_size for group in groups]
    _check_bytes(max(sizes, default=0) if reading.streamed else sum(sizes), reading)
    reading.count_cells(max(metadata.num_rows, sum(group.num_rows for group in groups)), len(columns))
    # As a dictionary, a long text that stands in many rows is held once.
    texts = [field.name for field in schema if holds_text(field.type) or field.type == pa.binary()]
    # pyarrow cannot do so for texts that are stored as differences, so those come in small batches.
    chunks = (group.column(at) for group in groups for at in range(group.num_columns)) if texts else ()
    deltas = {
        c.path_in_schema for c in chunks if {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"} & {*c.encodings}
    }
    texts = [name for name in texts if name not in deltas]
    # Lists can hold any number of cells, and are refused where they are used.
    nested = {field.name: field.type for field in schema if pa.types.is_nested(field.type)}
    flat = [name for name in needed if name not in nested]
    with pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False, **settings) as file:
        for group in range(len(groups)):
            rows = _BATCH_ROWS if reading.streamed else max(1, groups[group].num_rows)
            for batch in file.iter_batches(_DELTA_ROWS if deltas else rows, [group], flat, use_threads=False):
                batch.validate(full=True)
                read = dict(zip(batch.schema.names, batch.columns, strict=True))
                unread = {
                    name: pa.nulls(len(batch), nested.get(name)) for name in set(schema.names) - read.keys()
                }
                arrays = list(map((read | unread).get, schema.names))
                yield columns, arrays, len(batch)
