"""Rows of text cells, from CSV or a workbook: their names, and which of them are the table's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rulewright.data import Integers
from rulewright.data.values import tidy
from rulewright_formats.layout import MAX_TITLE_ROWS, Row, find_layout, is_measure
from rulewright_formats.messages import header_option, listed, option, quoted
from rulewright_formats.names import positional_name
from rulewright_formats.orange import find_orange_head
from rulewright_formats.parts import FileColumn, Part
from rulewright_formats.reading import Reading

_HEAD_ROWS, _HEAD_CELLS = 500, 30_000

#: The number of the line, and its cells. An empty line has none.
Line = tuple[int, Row]


def is_blank(row: Row) -> bool:
    return not any(map(tidy, row))


def _used(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if tidy(cell)), 0)


@attrs.define
class Sheet:
    """The table in a sheet of rows. Once its head is found, it takes the rows from `first_line` on."""

    reading: Reading
    columns: list[FileColumn]
    #: The names as they stand in the file, if it has any.
    header: Row
    first_line: int
    #: The most usual number of cells in a row, with any empty ones at its end.
    usual_cells: int
    #: The first rows of data.
    sample: Sequence[Row] = ()
    #: The blank rows and notes since the last row of data. They are a footer unless data follows.
    _held: list[Line] = attrs.field(factory=list)
    _repeats: list[int] = attrs.field(factory=list)
    _last_data: int = 0

    @classmethod
    def find(cls, lines: Iterable[Line], reading: Reading, quotes_names: bool = False) -> "Sheet":
        head: list[Line] = []
        heights = []  # in a text file, a name may span lines
        for number, row in lines:
            reading.check_width(len(row), number)
            if not is_blank(row):
                head.append((number, list(map(tidy, row))))
                heights.append(1 + (reading.line_word == "line") * "".join(row).count("\n"))
                enough = max(MAX_TITLE_ROWS + 5, min(_HEAD_ROWS, _HEAD_CELLS // len(row)))
                if len(head) >= enough + (reading.hints.skip_rows or 0):
                    break
        if not head:
            raise reading.error(
                "the file has no rows" + (" after those skipped" if reading.skip_rows else "")
            )
        numbers, rows = [number for number, _ in head], [row for _, row in head]
        if reading.header is not False and (orange := find_orange_head(rows, ".tab" in reading.path.lower())):
            header = rows[orange.names]
            columns = _columns(header, len(header), numbers[orange.names], reading)
            return cls(reading, orange.declare(columns), header, numbers[orange.last] + 1, len(header))
        layout = find_layout(rows, numbers, reading)
        start = numbers[layout.start]
        if reading.skip_rows is None:
            reading.guesses["skip_rows"] = start - 1 if layout.start else 0
        if reading.header is None:
            reading.guesses["header"] = layout.header
        header, sample = rows[layout.start] if layout.header else [], rows[layout.start + layout.header :]
        names = ["", *header] if _has_row_names(header, sample, quotes_names) else header
        columns = _columns(names, _width(names, sample, reading), start, reading)
        usual = Counter(map(len, sample or [names])).most_common(1)[0][0]
        return cls(reading, columns, header, start + (heights[layout.start] if header else 0), usual, sample)

    @cached_property
    def needed(self) -> list[int]:
        return [
            at for at, column in enumerate(self.columns) if not self.header or self.reading.needs(column.name)
        ]

    def goes_on_to(self, last: Row, ends_blank: bool) -> bool:
        """Whether rows that end so can all be taken as data, without a look at each. If so, they are."""
        if any(row for _, row in self._held) or self._is_note(last):
            return False
        self._held = [(0, [])] * ends_blank
        return True

    def part(self, arrays: list[Any], numbers: Any, **conventions: Any) -> Part:
        if len(self.columns) == 1 and self.reading.expected is not None and len(numbers):
            arrays, numbers = self._with_blank_rows(arrays[0], np.asarray(numbers))
        self._last_data = int(numbers[-1]) if len(numbers) else self._last_data
        return Part(
            self.columns, arrays, np.asarray(numbers, dtype=int), named=bool(self.header), **conventions
        )

    def _with_blank_rows(self, cells: Any, numbers: Integers) -> tuple[list[Any], Integers]:
        """With one column, an empty line between rows is a row whose cell is missing."""
        every = np.arange(max(self._last_data + 1, self.first_line), numbers[-1] + 1)
        if len(every) == len(numbers) or any("\n" in cell for cell in cells.drop_null().to_pylist()):
            return [cells], numbers
        every = np.setdiff1d(every, self._repeats)
        return [cells.take(pa.array(np.searchsorted(numbers, every), mask=~np.isin(every, numbers)))], every

    def rows_of_data(self, lines: Iterable[Line]) -> tuple[list[Any], list[int]]:
        """The columns and the line numbers of the next rows."""
        width, for_model = len(self.columns), self.reading.expected is not None
        header, taken = self.header, []
        for line in lines:
            number, row = line
            if is_blank(row) or (self._held and self._is_note(row)):
                if row or not self._held:
                    self._held.append(line)
            elif header and tidy(row[0]) == header[0] and list(map(tidy, row)) == header:
                self._repeats.append(number)
            else:
                if self._held:
                    # For a model, bare separators between rows are a row of missing values.
                    taken += [
                        self._fitted(*h) for h in self._held if not is_blank(h[1]) or (for_model and h[1])
                    ]
                    self._held = []
                taken.append(line if len(row) == width else self._fitted(number, row))
        columns = list(zip(*(row for _, row in taken), strict=True)) or [()] * width
        return [pa.array(cells, pa.string()) for cells in columns], [number for number, _ in taken]

    def last_rows(self) -> tuple[list[Any], list[int]]:
        """To be called at the end of the file, for what is still held."""
        reading, (held, self._held) = self.reading, (self._held, [])
        if self._repeats:
            cause = f"the header is repeated {len(self._repeats)} time(s), and left out there"
            reading.warn(cause, self._repeats[0])
        if notes := [(number, row) for number, row in held if not is_blank(row)]:
            cause = f"{len(notes)} line(s) below the table are passed over: {quoted(tidy(notes[0][1][0]))}"
            reading.warn(cause, notes[0][0])
        elif reading.expected is not None and (numbers := [number for number, row in held if row]):
            if self._last_data:
                reading.warn("the empty rows after this one are passed over", self._last_data)
            else:
                return [pa.nulls(len(numbers), pa.string())] * len(self.columns), numbers
        if not self._last_data:
            cure = "" if reading.header else f" If that line is data, set {header_option(False)}."
            raise reading.error(f"there is a header, but no rows of data.{cure}", self.first_line - 1)
        return [pa.nulls(0, pa.string())] * len(self.columns), []

    def _is_note(self, row: Row) -> bool:
        narrow = len(row) < len(self.columns) or len(self.columns) > 2
        return narrow and _used(row) == 1 and not is_measure(tidy(row[0]))

    def _fitted(self, number: int, row: Row) -> Line:
        """Without its surplus of empty cells. Any other difference in width is an error."""
        width = len(self.columns)
        if is_blank(row) or _used(row) <= width <= len(row):
            return number, (row + [""] * width)[:width]
        cure = "Add the missing cells, or delete the line"
        if len(row) > width:
            cure = "Name every column, and put a cell that contains the separator in double quotes"
        raise self.reading.error(
            f"{len(row)} cell(s) where {width} are expected: {listed(row)}. {cure}. "
            f"If the table was not recognised, set {option('separator')} or {option('skip_rows')}.",
            number,
        )


def _has_row_names(header: Row, sample: Sequence[Row], quotes_names: bool) -> bool:
    """R's write.table names no column for them. Unquoted decimal commas would widen the rows too."""
    firsts = [row[0] for row in sample]
    if not (header and sample) or any(len(row) != len(header) + 1 for row in sample):
        return False
    counts = firsts == [str(number) for number in range(1, len(firsts) + 1)] and len(firsts) > 2
    return (quotes_names or counts) and len(set(firsts)) == len(firsts) and any(row[-1] for row in sample)


def _width(names: Row, sample: Sequence[Row], reading: Reading) -> int:
    """The number of columns, without those that only trailing separators make."""
    if names:
        usual = Counter(map(_used, sample)).most_common(1)[0][0] if sample else 0
        return max(1, _used(names), min(usual, len(names)))
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    if reading.expected is not None and reading.expected.by_position(usual):
        return usual
    return max(1, *(_used(row) for row in sample if len(row) == usual))


def _columns(names: Row, width: int, line: int, reading: Reading) -> list[FileColumn]:
    """A name for each column: its position if it has none, and with a number if it is another's."""
    first = {name: position for position, name in reversed(list(enumerate(names)))}
    numbers: Counter[str] = Counter()
    columns, renamed = [], []
    for position in range(width):
        given = names[position] if names else ""
        name = base = given or positional_name(position)
        while first.setdefault(name, position) != position:
            numbers[base] += 1
            name = f"{base}_{numbers[base] + 1}"
        if name != base:
            renamed.append(name)
        columns.append(FileColumn(name, role=None if given else "unnamed"))
    if renamed:
        reading.warn(f"a column name stands more than once; the later ones are now {listed(renamed)}", line)
    return columns
