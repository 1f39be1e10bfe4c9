"""The table in rows of text cells, from CSV or a workbook: its columns, and which rows belong to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa

from rulewright.data.values import tidy
from rulewright_formats.layout import MAX_TITLE_ROWS, NumberedRow, Row, find_layout, is_measure
from rulewright_formats.messages import NO_HEADER, listed, option, quoted
from rulewright_formats.names import positional_name
from rulewright_formats.orange import find_orange_head
from rulewright_formats.parts import FileColumn, Part
from rulewright_formats.reading import Reading
from rulewright_formats.unpacking import without_compression

#: The layout is judged from as many rows as hold `_HEAD_CELLS` cells, within these bounds.
_HEAD_CELLS = 30_000
_MIN_HEAD_ROWS = MAX_TITLE_ROWS + 5
_MAX_HEAD_ROWS = 500


def _is_blank(row: Row) -> bool:
    return not any(map(tidy, row))


def _used_width(row: Row) -> int:
    """Count the cells up to the last one that is filled."""
    return next((len(row) - n_empty for n_empty, cell in enumerate(reversed(row)) if tidy(cell)), 0)


class Sheet:
    """Turns the rows of a table into parts, and leaves out blank rows, repeated headers and a footer.

    Pass it all rows from `first_line` on, in order, by `take_rows` or `take_columns`, and then call `finish`.

    Parameters
    ----------
    reading : Reading
        The state of reading the file.
    columns : list of FileColumn
        The columns of the table.
    header : list of str
        The names as they stand in the file. It is empty if there are none.
    first_line : int
        The first line after the header.
    sample : sequence of rows
        The first rows of data.

    Attributes
    ----------
    usual_width : int
        The most usual number of cells in a row, with any empty ones at its end.
    needed : list of int
        The positions of the columns that must be parsed.
    """

    def __init__(
        self, reading: Reading, columns: list[FileColumn], header: Row, first_line: int, sample: Sequence[Row]
    ) -> None:
        self.reading = reading
        self.columns = columns
        self.header = header
        self.first_line = first_line
        self.sample = sample
        self.usual_width = mode(map(len, sample or [header]))
        self.needed = [
            position for position, column in enumerate(columns) if not header or reading.needs(column.name)
        ]
        self._width = len(columns)
        # The blank rows and notes since the last row of data. They are a footer unless data follows.
        self._held: list[NumberedRow] = []
        self._repeated_headers: list[int] = []
        self._last_data_line = 0
        # A row like the header is data if each of its cells is a value of its column, as under the names 0, 1, 2.
        others = [row for row in sample if row != header]
        values = zip(header, zip(*others, strict=False), strict=False)
        could_be_data = bool(others) and all(name in column for name, column in values)
        self._skips_header = bool(header) and not (reading.all_rows or could_be_data)

    def is_all_data(self, last: Row) -> bool:
        """Tell whether the next rows, of which this is the last, can be taken as data without a look at each."""
        return not any(row for _, row in self._held) and not self._is_note(last)

    def take_columns(self, arrays: list[Any], lines: Any, ends_blank: bool = False) -> Part:
        """Take the next rows as Arrow columns, if `is_all_data`. `ends_blank` says that an empty line follows."""
        self._held = [(0, [])] if ends_blank else []
        return self._make_part(arrays, lines)

    def take_rows(self, rows: Iterable[NumberedRow]) -> Part:
        """Take the next rows one by one."""
        header = self.header
        data = []
        for line, row in rows:
            if _is_blank(row) or (self._held and self._is_note(row)):
                if row or not self._held:
                    self._held.append((line, row))
            elif self._skips_header and tidy(row[0]) == header[0] and list(map(tidy, row)) == header:
                self._repeated_headers.append(line)
            else:
                for held_line, held in self._held:
                    # For a model, bare separators between rows are a row of missing values.
                    if not _is_blank(held) or (held and self.reading.expected):
                        data.append(self._fit_width(held_line, held))
                self._held = []
                data.append((line, row) if len(row) == self._width else self._fit_width(line, row))
        columns = list(zip(*(row for _, row in data), strict=True)) or [()] * self._width
        return self._make_part(
            [pa.array(cells, pa.string()) for cells in columns], [line for line, _ in data]
        )

    def finish(self) -> Part:
        """Warn of what was left out, and give the last part.

        It has no rows, unless a file for a model has nothing but rows of missing values.
        """
        reading = self.reading
        advice = f"If that is data, set {option('all_rows')}."
        if repeats := self._repeated_headers:
            reading.warn(
                f"the header is repeated {len(repeats)} time(s), and left out there. {advice}", repeats[0]
            )
        notes = [(line, row[0]) for line, row in self._held if not _is_blank(row)]
        empty_rows = []
        if notes:
            line, note = notes[0]
            cause = f"{len(notes)} line(s) below the table are passed over: {quoted(tidy(note))}."
            reading.warn(f"{cause} {advice}", line)
        elif reading.expected:
            empty_rows = [line for line, row in self._held if row]
        if empty_rows and self._last_data_line:
            reading.warn("the empty rows after this one are passed over", self._last_data_line)
            empty_rows = []
        if not (self._last_data_line or empty_rows):
            advice = "" if reading.header else f" If that line is data, set {NO_HEADER}."
            raise reading.error(f"there is a header, but no rows of data.{advice}", self.first_line - 1)
        return self._make_part([pa.nulls(len(empty_rows), pa.string())] * self._width, empty_rows)

    def _make_part(self, arrays: list[Any], lines: Any) -> Part:
        lines = np.asarray(lines, dtype=int)
        if len(lines):
            if self._width == 1 and self.reading.expected:
                arrays, lines = self._with_blank_rows(arrays[0], lines)
            self._last_data_line = lines[-1]
        return Part(self.columns, arrays, lines, named=bool(self.header))

    def _with_blank_rows(self, cells: Any, lines: Any) -> tuple[list[Any], Any]:
        """Make each empty line between the rows of a single column a row whose cell is missing."""
        all_lines = np.arange(max(self._last_data_line + 1, self.first_line), lines[-1] + 1)
        if len(all_lines) == len(lines) or "\n" in "".join(cells.drop_null().to_pylist()):
            return [cells], lines
        all_lines = np.setdiff1d(all_lines, self._repeated_headers)
        rows = pa.array(np.searchsorted(lines, all_lines), mask=~np.isin(all_lines, lines))
        return [cells.take(rows)], all_lines

    def _is_note(self, row: Row) -> bool:
        """Tell whether a row has only a text in its first cell, in a table where that is not enough for data."""
        if self.reading.all_rows:
            return False
        is_narrow = len(row) < self._width or self._width > 2
        return is_narrow and _used_width(row) == 1 and not is_measure(tidy(row[0]))

    def _fit_width(self, line: int, row: Row) -> NumberedRow:
        """Drop a row's surplus of empty cells, or pad a blank one. Any other difference in width is an error."""
        width = self._width
        if _is_blank(row) or _used_width(row) <= width <= len(row):
            return line, (row + [""] * width)[:width]
        advice = "Add the missing cells, or delete the line"
        if len(row) > width:
            advice = "Name every column, and put a cell that contains the separator in double quotes"
        raise self.reading.error(
            f"{len(row)} cell(s) where {width} are expected: {listed(row)}. {advice}. "
            f"If the table was not recognised, set {option('separator')} or {option('skip_rows')}.",
            line,
        )


def find_table(all_rows: Iterable[NumberedRow], reading: Reading, like_r: bool = False) -> Sheet:
    """Find the table and its columns in the first rows of a file.

    `like_r` says that the file is quoted or separated as R writes it, so that it may have row names.
    """
    lines = []
    rows = []
    ends = []  # the line after each row, since a name in a text file may span lines
    for line, row in all_rows:
        reading.check_width(len(row), line)
        if _is_blank(row):
            continue
        lines.append(line)
        rows.append(list(map(tidy, row)))
        ends.append(line + 1 + ("".join(row).count("\n") if reading.line_word == "line" else 0))
        enough = max(_MIN_HEAD_ROWS, min(_MAX_HEAD_ROWS, _HEAD_CELLS // len(row)))
        if len(rows) >= enough + (reading.hints.skip_rows or 0):
            break
    if not rows:
        raise reading.error("the file has no rows" + (" after those skipped" if reading.skip_rows else ""))
    is_tab_file = without_compression(reading.path).suffix.lower() == ".tab"
    may_be_orange = reading.header is not False and not reading.all_rows
    if may_be_orange and (orange := find_orange_head(rows, is_tab_file)):
        header = rows[orange.first]
        columns = orange.declare(_name_columns(header, lines[orange.first], reading))
        return Sheet(reading, columns, header, lines[orange.last] + 1, [])

    start, has_header = find_layout(rows, lines, reading)
    line = lines[start]
    if reading.skip_rows is None:
        reading.guesses["skip_rows"] = line - 1 if start else 0
    if reading.header is None:
        reading.guesses["header"] = has_header
    # Trailing separators make no columns.
    if not has_header:
        sample = rows[start:]
        width = mode(map(len, sample))
        if not (reading.expected and reading.expected.by_position(width)):
            width = max(_used_width(row) for row in sample if len(row) == width)
        return Sheet(reading, _name_columns([""] * width, line, reading), [], line, sample)
    header, *sample = rows[start:]
    names = ["", *header] if _has_row_names(header, sample, like_r) else header
    width = max(_used_width(names), mode(map(_used_width, sample or [names])))
    return Sheet(reading, _name_columns(names[:width], line, reading), header, ends[start], sample)


def _has_row_names(header: Row, sample: Sequence[Row], like_r: bool) -> bool:
    """Tell whether each row starts with a name, above which R's write.table leaves out a cell of the header.

    Decimal commas without quotes would widen the rows too, so the first cells must look like names.
    """
    if set(map(len, sample)) != {len(header) + 1}:
        return False
    firsts = [row[0] for row in sample]
    count_up = len(firsts) > 2 and all(cell == str(number) for number, cell in enumerate(firsts, 1))
    return (like_r or count_up) and len(set(firsts)) == len(firsts) and any(row[-1] for row in sample)


def _name_columns(names: Row, line: int, reading: Reading) -> list[FileColumn]:
    """Make the columns. One without a name is named by its position, and a repeated name gets a number."""
    owners = {name: position for position, name in reversed(list(enumerate(names)))}
    n_repeats: Counter[str] = Counter()
    columns = []
    renamed = []
    for position, written in enumerate(names):
        name = base = written or positional_name(position)
        while owners.setdefault(name, position) != position:
            n_repeats[base] += 1
            name = f"{base}_{n_repeats[base] + 1}"
        if name != base:
            renamed.append(name)
        columns.append(FileColumn(name, role=None if written else "unnamed"))
    if renamed:
        reading.warn(f"a column name stands more than once; the later ones are now {listed(renamed)}", line)
    return columns
