"""Parquet files, whose columns bring their types with them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.errors import DataError
from rulewright_formats.dates import DATE_RANGE
from rulewright_formats.grid import MAX_IMPLIED_CELLS, Cells, Column, Grid, Kind, Texts
from rulewright_formats.options import Reading, option, quoted

MAX_UNPACKED_BYTES = 4 * 2**30


@contextmanager
def _arrow_errors(reading: Reading, column: str | None = None) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (DataError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError, TypeError) as error:
        raise reading.error(f"the Parquet file is damaged: {error!s:.200}", column=column) from error


def read_parquet(stream: IO[bytes], reading: Reading) -> Grid:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise reading.error("reading Parquet needs the extra `parquet`: pip install pyarrow") from error

    reading.line_word = "row"
    with _arrow_errors(reading):
        content = pa.py_buffer(stream.read())
        file = pq.ParquetFile(pa.BufferReader(content))
        # pandas stores an index that has no name as a column.
        fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
        rows = file.metadata.num_rows
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        if rows * len(fields) > MAX_IMPLIED_CELLS or size > MAX_UNPACKED_BYTES:
            limits = f"{MAX_IMPLIED_CELLS:,} cells or {MAX_UNPACKED_BYTES // 2**30} GiB"
            raise reading.error(f"the table is larger than the limit of {limits}")
        if rows <= 0 or not fields:
            raise reading.error("the file has no rows")
        name, count = Counter(field.name for field in fields).most_common(1)[0]
        if count > 1:
            raise reading.error(f"more than one column is named {quoted(name)}")
        # As a dictionary, a long text that stands in many rows is held once.
        texts = [f.name for f in fields if pa.types.is_string(f.type) or pa.types.is_large_string(f.type)]
        return ParquetGrid(
            reading=reading,
            columns=[Column(field.name, _kind(field.type)) for field in fields],
            lines=np.arange(1, rows + 1),
            missing=frozenset(reading.missing),
            file=pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts),
        )


def _kind(arrow_type: Any) -> Kind:
    from pyarrow import types

    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        return "date"
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_null
    return "numeric" if any(test(arrow_type) for test in tests) else "nominal"


@attrs.define(eq=False, kw_only=True)
class ParquetGrid(Grid):
    file: Any

    def fetch(self, positions: Sequence[int], as_text: Collection[int]) -> Cells:
        import pyarrow as pa

        matrix = np.empty((len(self.lines), len(positions)), order="F")
        texts = {}
        for slot, position in enumerate(positions):
            column = self.columns[position]
            with _arrow_errors(self.reading, column.name):
                cells = self.file.read([column.name], use_threads=False).column(column.name)
                cells.validate(full=True)
                if len(cells) != len(matrix):
                    raise ValueError("its columns differ in length")
                if pa.types.is_nested(cells.type):
                    cure = f"Leave it out with {option('ignore', column.name)}."
                    raise self.reading.error(f"lists and records cannot be used. {cure}", column=column.name)
                if position in as_text or column.kind == "nominal" or pa.types.is_decimal(cells.type):
                    texts[slot] = _texts(cells)
                    continue
                matrix[:, slot] = self._dates(cells, column) if column.kind == "date" else _numbers(cells)
                if np.isinf(matrix[:, slot]).any():
                    texts[slot] = _texts(cells)  # so that infinity is reported as in any other format
        return Cells(matrix, texts)

    def _dates(self, cells: Any, column: Column) -> Floats:
        moments = cells.to_numpy().astype("datetime64[ms]")
        seconds = np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 1e3)
        if (outside := (seconds < DATE_RANGE[0]) | (seconds > DATE_RANGE[1])).any():
            raise self.reading.error("the year is not from 1 to 9999", int(outside.argmax()) + 1, column.name)
        return seconds


def _numbers(cells: Any) -> Floats:
    return np.asarray(cells.cast("float64", safe=False).to_numpy())


def _texts(cells: Any) -> Texts:
    import pandas as pd
    import pyarrow as pa

    codes = []
    values: list[Any] = []
    for chunk in cells.chunks:
        encoded = chunk if pa.types.is_dictionary(chunk.type) else chunk.dictionary_encode()
        local = encoded.indices.cast("int32").fill_null(-1).to_numpy()
        codes.append(np.where(local < 0, -1, local + len(values)))
        values += encoded.dictionary.to_pylist()
    # Numbered again by first appearance, which also drops the categories that no row has.
    merged = np.concatenate(codes)
    renumbered, used = pd.factorize(np.where(merged < 0, np.nan, merged))
    found = [values[int(code)] for code in used]
    numbered = Texts(renumbered.astype(np.int32), [str(index) for index in range(len(found))])
    return numbered.map(lambda index: _text(found[int(index)]))


def _text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
