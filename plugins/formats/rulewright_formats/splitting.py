"""Regular lines of text into columns, by pyarrow."""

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
#: What pyarrow parses at a time. It must hold any one row, or else the numbers too are read as text.
_TEXT_BYTES, _NUMBER_BYTES = 2**27, 2**22
#: Each call of pyarrow takes some time for every column, so blocks of numbers go this many at a time.
_JOINED = 4


def may_skip_text(columns: Sequence[FileColumn], reading: Reading) -> set[int]:
    """In a wide file to learn from, the columns of which nothing needs the cells as they were typed."""
    if len(columns) < WIDE or reading.expected:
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
        types = {str(position): pa.string() for position in wanted or range(self.width)}
        table = self._read(
            block,
            _TEXT_BYTES,
            types,
            null_values=self.nulls,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        found, blank = dict(zip(types, table.columns, strict=True)), pa.nulls(len(table))
        return [found.get(str(position), blank) for position in range(self.width)]

    def numbers_and_texts(
        self, blocks: Sequence[bytes], rows: int, numeric: Collection[int]
    ) -> list[Any] | None:
        """None unless there are so many full `rows`, with plain numbers in the `numeric` columns."""
        types = {str(at): pa.float64() if at in numeric else pa.string() for at in range(self.width)}
        nulls = [*self.nulls, "NA"]
        pieces = (b"".join(blocks[at : at + _JOINED]) for at in range(0, len(blocks), _JOINED))
        try:
            table = pa.concat_tables(
                self._read(piece, _NUMBER_BYTES, types, null_values=nulls) for piece in pieces
            )
        except pa.ArrowInvalid:
            return None
        arrays: list[Any] = table.columns
        ends = (end or 0 for at in numeric for end in pc.min_max(arrays[at]).as_py().values())
        return None if len(table) != rows or any(abs(end) >= LONG_CODE for end in ends) else arrays

    def _read(self, block: bytes, step: int, types: dict[str, Any], **conversion: Any) -> Any:
        names = [str(position) for position in range(self.width)]
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(use_threads=False, block_size=min(len(block) + 1, step), column_names=names),
            csv.ParseOptions(
                delimiter=self.separator, quote_char=self.quote or False, newlines_in_values=bool(self.quote)
            ),
            csv.ConvertOptions(
                check_utf8=False, include_columns=list(types), column_types=types, **conversion
            ),
        )
