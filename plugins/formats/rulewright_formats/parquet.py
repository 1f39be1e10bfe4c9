"""Parquet files and folders of them, whose columns bring their types with them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import attrs
import numpy as np
import pyarrow as pa

from rulewright.data import Dataset
from rulewright.data.frames import stored_index
from rulewright.formats import Format
from rulewright_formats.messages import listed
from rulewright_formats.parts import FileColumn, Part, holds_text, typed_column
from rulewright_formats.reading import Reading
from rulewright_formats.writing import refuse_weights

MAX_UNPACKED_BYTES = 4 * 2**30
#: The rows of a batch when a file is streamed, and when it has texts that are stored as differences.
_BATCH_ROWS = 2**16
_DELTA_BATCH_ROWS = 2**11
_DELTA_ENCODINGS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
_BUFFER_BYTES = 2**16
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
#: In these folders, a log says which of the files are current.
_TABLE_LOGS = {"_delta_log": "Delta Lake", "metadata/*.metadata.json": "Iceberg", ".hoodie": "Hudi"}


class Parquet(Format):
    """A Parquet file, or a folder of parts as Spark writes them. Columns keep their types."""

    suffixes = (".parquet", ".pq")
    signatures = (b"PAR1\x15",)

    def read(self, path: Path, options: Reading) -> Iterator[Part]:
        """Yield a part for each batch of each file."""
        options.line_word = "row"
        files = list_files(path, options) if path.is_dir() else [path]
        n_rows = 0
        held_bytes = 0
        for file in files:
            folders = [name.split("=", 1) for name in file.relative_to(path).parts[:-1] if "=" in name]
            for columns, arrays in _read_batches(file, options):
                if options.streamed:
                    held_bytes = 0
                held_bytes += sum(array.nbytes for array in arrays)
                _check_bytes(held_bytes, options)
                size = len(arrays[0])
                # A folder named key=value is a column. These come first, so that the target stays last.
                for key, value in reversed(folders):
                    if all(column.name != key for column in columns):
                        cell = pa.scalar(None if value == _HIVE_NULL else unquote(value), pa.string())
                        columns = [FileColumn(key), *columns]
                        arrays = [pa.repeat(cell, size), *arrays]
                yield Part(columns, arrays, n_rows + 1 + np.arange(size), clean=str, gaps=())
                n_rows += size

    def write(self, dataset: Dataset, path: Path) -> None:
        """Write the columns in their types, with the target last."""
        refuse_weights(dataset)
        frame = dataset.X
        frame.insert(len(frame.columns), dataset.target, dataset.y, allow_duplicates=True)
        frame.to_parquet(path, index=False)


def list_files(folder: Path, reading: Reading) -> list[Path]:
    """List the Parquet files below a folder, without the hidden and temporary ones."""
    for log, kind in _TABLE_LOGS.items():
        if any(folder.glob(log)):
            raise reading.error(
                f"this is a table of {kind}, whose files may hold deleted rows. Export its rows, or in Python give "
                "it as a Spark DataFrame or a DuckDB relation."
            )
    files = sorted(
        file
        for suffix in Parquet.suffixes
        for file in folder.rglob(f"*{suffix}")
        if file.is_file() and not any(name[0] in "._" for name in file.relative_to(folder).parts)
    )
    if not files:
        raise reading.error("this is a folder, and it holds no Parquet files. Name a file in it.")
    reading.size = sum(file.stat().st_size for file in files)
    _refuse_other_columns(files, folder, reading)
    return files


def _refuse_other_columns(files: list[Path], folder: Path, reading: Reading) -> None:
    import pyarrow.parquet as pq

    def names_in(file: Path) -> Any:
        try:
            return pq.read_schema(file).names
        except pa.ArrowException as error:
            raise reading.error(f"{file.relative_to(folder)} is damaged: {error}") from error

    names = names_in(files[0])
    for file in files[1:]:
        other_names = names_in(file)
        if other_names != names:
            in_one = sorted(set(names) ^ set(other_names))
            difference = f"only one has {listed(in_one)}" if in_one else "they have them in another order"
            raise reading.error(
                f"{files[0].relative_to(folder)} and {file.relative_to(folder)} differ in their columns: {difference}."
            )


def _check_bytes(size: int, reading: Reading) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise reading.error(f"the table unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")


def _read_batches(path: Path, reading: Reading) -> Iterator[tuple[list[FileColumn], list[Any]]]:
    """Yield the columns of each batch and their cells. A column that is not needed comes as nulls."""
    import pyarrow.parquet as pq

    # Spark's timestamps go beyond the years that nanoseconds can count.
    open_file = partial(pq.ParquetFile, path, coerce_int96_timestamp_unit="ms", buffer_size=_BUFFER_BYTES)
    with open_file() as file:
        schema = file.schema_arrow
        metadata = file.metadata
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    sizes = [group.total_byte_size for group in groups]
    _check_bytes(max(sizes, default=0) if reading.streamed else sum(sizes), reading)
    reading.count_cells(max(metadata.num_rows, sum(group.num_rows for group in groups)), len(schema))

    index = stored_index(schema)
    columns = [typed_column(field.name, field.type, texts_are_typed=True) for field in schema]
    columns = [attrs.evolve(column, role="index") if column.name in index else column for column in columns]
    # Lists can hold any number of cells, so they are not read, but refused where they are used.
    nested = {field.name: field.type for field in schema if pa.types.is_nested(field.type)}
    needed = list(filter(reading.needs, schema.names)) or schema.names[:1]
    needed = [name for name in needed if name not in nested]
    # As a dictionary, a long text that stands in many rows is held once. pyarrow cannot do that for texts that
    # are stored as differences, so those come in small batches.
    texts = {field.name for field in schema if holds_text(field.type) or field.type == pa.binary()}
    deltas = set()
    if texts:
        chunks = (group.column(position) for group in groups for position in range(group.num_columns))
        deltas = {chunk.path_in_schema for chunk in chunks if _DELTA_ENCODINGS.intersection(chunk.encodings)}

    with open_file(metadata=metadata, read_dictionary=texts - deltas, pre_buffer=False) as file:
        for number, group in enumerate(groups):
            batch_rows = _BATCH_ROWS if reading.streamed else max(1, group.num_rows)
            if deltas:
                batch_rows = _DELTA_BATCH_ROWS
            for batch in file.iter_batches(batch_rows, [number], needed, use_threads=False):
                batch.validate(full=True)
                arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield (
                    columns,
                    [arrays.get(name) or pa.nulls(len(batch), nested.get(name)) for name in schema.names],
                )
