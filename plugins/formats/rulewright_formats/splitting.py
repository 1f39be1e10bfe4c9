"""Regular lines of text into columns, by the parsers of pyarrow and pandas."""

import csv
import warnings
from collections.abc import Sequence
from typing import IO, Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from rulewright.data.columns import LONG_CODE
from rulewright_formats.names import find_name
from rulewright_formats.options import Reading
from rulewright_formats.parts import Column

#: From this many columns of numbers on, pandas takes little more than half of pyarrow's time.
WIDE = 100
_CHUNK_CELLS = 12_000_000
#: Before 3.1, pandas rounds numbers correctly only at a third of the speed.
_PANDAS_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)


def may_skip_text(columns: Sequence[Column], reading: Reading) -> set[int]:
    """In a wide file to learn from, the columns of which nothing needs the cells as they were typed."""
    if len(columns) < WIDE or reading.expected or not _PANDAS_IS_EXACT:
        return set()
    positions = {column.name: position for position, column in enumerate(columns)}
    named = {find_name(name, positions) for name in reading.named}
    free = [at for at, column in enumerate(columns) if at not in named and column.role in (None, "unnamed")]
    return set(free[1:-1])  # the first may be an index, and the last the target


@attrs.frozen
class Splitter:
    """For blocks of valid UTF-8. The `nulls` are missing unless they are quoted."""

    width: int
    separator: str
    quote: str | None
    nulls: Sequence[str]

    def texts(self, block: bytes, wanted: Sequence[int] | None = None) -> list[Any]:
        """Columns that are not `wanted` come as nulls. A line of another width raises ArrowInvalid."""
        names = [str(position) for position in range(self.width)]
        chosen = names if not wanted else [names[position] for position in wanted]
        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=min(len(block) + 1, 2**27), column_names=names
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quote or False,
                newlines_in_values=bool(self.quote),
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                include_columns=chosen,
                column_types=dict.fromkeys(chosen, pa.string()),
                null_values=self.nulls,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        found, blank = dict(zip(chosen, table.columns, strict=True)), pa.nulls(len(table))
        return [found.get(name, blank) for name in names]

    def numbers_and_texts(self, content: IO[bytes], rows: int, numeric: set[int]) -> list[Any] | None:
        """None unless there are so many full `rows`, with plain numbers in the `numeric` columns."""
        texts = dict.fromkeys(set(range(self.width)) - numeric, object)
        settings = {
            "sep": self.separator,
            "header": None,
            "quoting": csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            "dtype": texts,
            "na_values": {position: [*self.nulls, "NA", "NaN", "nan"] for position in numeric},
            "keep_default_na": False,
            "chunksize": 1 + _CHUNK_CELLS // self.width,
        }
        chunks: list[list[Any]] = []
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                pd.read_csv(content, **settings) as frames,
            ):
                for frame in frames:
                    cells = [column.to_numpy() for _, column in frame.items()]
                    # pandas fills up a short row, which then ends in an empty cell.
                    if len(cells) != self.width or self.width - 1 in numeric or not all(cells[-1]):
                        return None
                    if not all(_are_plain(cells[position]) for position in numeric):
                        return None
                    chunks.append(
                        [
                            pa.array(c, pa.string() if at in texts else pa.float64())
                            for at, c in enumerate(cells)
                        ]
                    )
        except (ValueError, OverflowError, TypeError):
            return None
        arrays = [pa.chunked_array(column) for column in zip(*chunks, strict=True)]
        return arrays if len(arrays[0]) == rows else None


def _are_plain(cells: Any) -> bool:
    return cells.dtype.kind in "if" and not np.fmax.reduce(np.abs(cells)) >= LONG_CODE
