"""Splitting regular lines of text into columns by pyarrow, for CSV and ARFF."""

from collections.abc import Collection, Sequence
from typing import Any

import attrs
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rulewright.data.columns import LONG_CODE
from rulewright_formats.names import find_name
from rulewright_formats.parts import FileColumn
from rulewright_formats.reading import Reading

#: From this many columns on, holding their numbers as text first would double the time of a reading.
WIDE = 100
#: The bytes that pyarrow parses at a time. A row must fit in them, or else even its numbers are read as text.
_TEXT_BYTES = 2**27
_NUMBER_BYTES = 2**22
#: Each call of pyarrow takes some time for every column, so blocks of numbers go this many at a time.
_BLOCKS_PER_CALL = 4


def direct_columns(columns: Sequence[FileColumn], reading: Reading) -> set[int]:
    """Give the columns of a wide training file that may become numbers without first being held as text."""
    if len(columns) < WIDE or reading.expected or reading.streamed:
        return set()
    positions = {column.name: position for position, column in enumerate(columns)}
    named = {find_name(name, positions) for name in reading.named}
    free = [
        position
        for position, column in enumerate(columns)
        if position not in named and column.role in (None, "unnamed")
    ]
    return set(free[1:-1])  # the first may be an index, and the last the target


@attrs.frozen
class ColumnSplitter:
    """Splits blocks of valid UTF-8 into Arrow columns.

    Attributes
    ----------
    width : int
        The number of cells in every row.
    separator : str
        The character between cells.
    quote : str or None
        The character around cells, if there is one.
    nulls : sequence of str
        The texts that are missing unless they are quoted.
    """

    width: int
    separator: str
    quote: str | None
    nulls: Sequence[str]

    def texts(self, block: bytes, wanted: Sequence[int] = ()) -> list[Any]:
        """Give each column as text, or as nulls if only others are `wanted`. A ragged row raises ArrowInvalid."""
        positions = wanted or range(self.width)
        table = self._read(
            block,
            _TEXT_BYTES,
            dict.fromkeys(map(str, positions), pa.string()),
            null_values=self.nulls,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        arrays = [pa.nulls(len(table))] * self.width
        for position, array in zip(positions, table.columns, strict=True):
            arrays[position] = array
        return arrays

    def numbers_and_texts(self, blocks: Sequence[bytes], n_rows: int, numeric: Collection[int]) -> list[Any]:
        """Give the `numeric` columns as floats, and the others as text.

        The list is empty unless there are `n_rows` full rows, with only plain numbers of moderate size in those
        columns. Then the file must be read as text.
        """
        types = {
            str(position): pa.float64() if position in numeric else pa.string()
            for position in range(self.width)
        }
        pieces = (
            b"".join(blocks[first : first + _BLOCKS_PER_CALL])
            for first in range(0, len(blocks), _BLOCKS_PER_CALL)
        )
        try:
            table = pa.concat_tables(
                self._read(piece, _NUMBER_BYTES, types, null_values=[*self.nulls, "NA"]) for piece in pieces
            )
        except pa.ArrowInvalid:
            return []
        arrays: list[Any] = table.columns
        extremes = (
            extreme or 0 for position in numeric for extreme in pc.min_max(arrays[position]).as_py().values()
        )
        return (
            arrays
            if len(table) == n_rows and not any(abs(extreme) >= LONG_CODE for extreme in extremes)
            else []
        )

    def _read(self, block: bytes, chunk_bytes: int, types: dict[str, Any], **conversion: Any) -> Any:
        names = list(map(str, range(self.width)))
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(
                use_threads=False, block_size=min(len(block) + 1, chunk_bytes), column_names=names
            ),
            csv.ParseOptions(
                delimiter=self.separator, quote_char=self.quote or False, newlines_in_values=bool(self.quote)
            ),
            csv.ConvertOptions(
                check_utf8=False, include_columns=list(types), column_types=types, **conversion
            ),
        )
