"""Rows of equal width, held as bytes: the common form of ARFF, CSV and xlsx data.

A small table is split in Python. A large one goes to the C parser of pandas, which is trusted only with
cells that are plainly numbers: a column in which anything else turns up is read again, as text.
"""

import csv
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import Any

import attrs
import numpy as np

from rulewright_formats.grid import Cells, Grid, Texts
from rulewright_formats.numbers import MISSING_SPELLINGS, is_missing_word, plain_columns

SMALL_CELLS = 20_000
_SAMPLE_CELLS = 20_000
_CHUNK_CELLS = 12_000_000


def count_marks(line: bytes, mark: bytes) -> int:
    """`line.count(mark)` for one byte, which NumPy does several times as fast on a long line."""
    if len(line) < 1500:
        return line.count(mark)
    return int(np.count_nonzero(np.frombuffer(line, np.uint8) == mark[0]))


@attrs.define(eq=False, kw_only=True)
class RecordGrid(Grid):
    records: list[bytes]
    separator: str
    #: The cells in a record, and which of them each column is.
    width: int
    places: list[int]
    split: Callable[[bytes], list[str]]
    #: From a raw cell to its text, or to None if it is missing.
    clean: Callable[[str], str | None]
    quoting: bool

    def fetch(self, positions: Sequence[int], as_text: Collection[int]) -> Cells:
        matrix = np.empty((len(self.records), len(positions)), order="F")
        slots = {self.places[position]: slot for slot, position in enumerate(positions)}
        decimal = None
        if len(self.records) * self.width <= SMALL_CELLS or not positions:
            columns = list(zip(*map(self.split, self.records), strict=True)) if positions else []
            raw = {place: Texts.of(columns[place]) for place in slots}
        else:
            numeric = [position for position in positions if self.columns[position].kind in (None, "numeric")]
            plain, decimal = self._plain_places([self.places[p] for p in numeric if p not in as_text])
            raw, failed = self._parse({place: slots[place] for place in plain}, slots, matrix, decimal)
            if failed:
                raw |= self._parse({}, failed, matrix, None)[0]
        return Cells(matrix, {slot: raw[p].map(self.clean) for p, slot in slots.items() if p in raw}, decimal)

    def _sample(self) -> Iterator[list[str]]:
        step = max(1, len(self.records) // max(10, _SAMPLE_CELLS // self.width))
        return map(self.split, self.records[::step])

    def _missing_words(self) -> set[str]:
        cells = {cell.strip() for row in self._sample() for cell in row}
        return {"NA", "NaN", "nan", *filter(is_missing_word, cells)}

    def _plain_places(self, places: list[int]) -> tuple[list[int], str | None]:
        """Those of the columns that hold plain numbers in a sample of rows, and their decimal mark."""
        if all(column.kind is not None for column in self.columns):
            return places, None
        columns = list(zip(*self._sample(), strict=True))
        sample = {place: {cell.strip() for cell in columns[place]} - self.missing for place in places}
        return plain_columns(sample, self.reading, self.usual_decimal)

    def _parse(
        self, numeric: dict[int, int], wanted: Collection[int], matrix: Any, decimal: str | None
    ) -> tuple[dict[int, Texts], list[int]]:
        """Fill `matrix` from the `numeric` places. Returns the others' texts, and the places that failed."""
        import pandas as pd

        textual = [place for place in wanted if place not in numeric]
        codes = {place: np.empty(len(self.records), dtype=np.int32) for place in textual}
        seen: dict[int, dict[str, int]] = {place: {} for place in textual}
        failed: set[int] = set()
        start = 0
        for chunk in self._chunks(numeric, textual, decimal):
            rows = slice(start, start + len(chunk))
            for place, series in chunk.items():
                cells = series.to_numpy()
                if place in seen:
                    local, found = pd.factorize(cells)
                    known = seen[place]
                    numbering = [known.setdefault(text, len(known)) for text in found.tolist()]
                    codes[place][rows] = np.array([*numbering, -1], dtype=np.int32)[local]
                elif cells.dtype.kind in "iu" or (cells.dtype.kind == "f" and not np.isinf(cells).any()):
                    matrix[rows, numeric[place]] = cells
                else:
                    failed.add(place)
            start = rows.stop
        if start != len(self.records):
            raise self.reading.error("the rows cannot be told apart; check the quotes in the file")
        return {place: Texts(codes[place], list(seen[place])) for place in textual}, sorted(failed)

    def _chunks(self, numeric: Collection[int], textual: list[int], decimal: str | None) -> Iterator[Any]:
        import pandas as pd

        # pandas takes its time over each spelling for each column, so a wide table gets the likely ones.
        words = MISSING_SPELLINGS if len(numeric) < 100 else self._missing_words()
        missing = {"?", *self.missing, *words}
        # Only from 3.1 on does pandas round correctly unasked.
        is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
        settings = {
            "engine": "c",
            "sep": self.separator,
            "header": None,
            "names": range(self.width),
            "index_col": False,
            "usecols": None if len(numeric) + len(textual) == self.width else [*numeric, *textual],
            "dtype": dict.fromkeys(textual, object),
            "na_values": dict.fromkeys(numeric, missing),
            "keep_default_na": False,
            "decimal": decimal or ".",
            "quoting": csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
            "skipinitialspace": True,
            "skip_blank_lines": False,
            "chunksize": max(1000, _CHUNK_CELLS // self.width),
            **({} if is_exact else {"float_precision": "round_trip"}),
        }
        try:
            with warnings.catch_warnings(), pd.read_csv(_RecordStream(self.records), **settings) as chunks:
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such a column is read again
                yield from chunks
        except (ValueError, OverflowError) as error:
            raise self.reading.error(f"the rows cannot be read: {str(error).strip()}") from error


class _RecordStream:
    """Records as a file, without a second copy of them all."""

    def __init__(self, records: list[bytes]) -> None:
        self._records = iter(records)
        self._batch = max(1, 2**18 * len(records) // (sum(map(len, records)) + len(records)))

    def __iter__(self) -> Iterator[bytes]:
        return self._records

    def read(self, size: int = -1) -> bytes:
        return b"\n".join([*islice(self._records, self._batch), b""])
