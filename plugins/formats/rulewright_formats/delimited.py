"""CSV and TSV files: from lines to a grid of named columns and rows of equal width."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from rulewright_formats.dialect import Dialect, UnclosedQuote, guess_separator, spaces_to_tabs
from rulewright_formats.grid import MAX_COLUMNS, Column, Grid, positional_name
from rulewright_formats.layout import MAX_TITLE_ROWS, Expected, Row, find_layout, tidy
from rulewright_formats.options import Reading, header_option, listed, option, quoted
from rulewright_formats.records import RecordGrid

_HEAD_CELLS = 30_000

#: The index of the first line, the bytes, and the number of cells.
Record = tuple[int, bytes, int]


def read_delimited(lines: list[bytes], reading: Reading, expected: Expected | None) -> Grid:
    start, separator = reading.skip_rows or 0, reading.separator
    first = lines[0].strip(b'" ') if lines else b""
    if first[:4].lower() == b"sep=" and len(first) >= 5 and not first[5:].strip(first[4:5]):
        start = max(start, 1)  # Excel's way to name the separator
        separator = separator or (chr(first[4]) if chr(first[4]) in ",;|\t:" else None)
    separator = separator or guess_separator(lines[start:], expected)
    if reading.separator is None:
        reading.guesses["separator"] = separator
    if separator == " ":
        lines, separator = list(map(spaces_to_tabs, lines)), "\t"
    dialect = Dialect(separator)
    try:
        return grid_of(dialect.records(lines, start), dialect, reading, expected)
    except UnclosedQuote as error:
        cause = 'a quote (") opens a cell and does not close it. Inside a quoted cell, write a quote twice.'
        raise reading.error(cause, error.index + 1) from None


def grid_of(source: Iterable[Record], dialect: Dialect, reading: Reading, expected: Expected | None) -> Grid:
    everything = list(source)
    padding = dialect.mark + b' \t"'
    records = [record for record in everything if not _is_blank(record[1], padding, dialect)]
    if not records:
        raise reading.error("the file has no rows" + (" after those skipped" if reading.skip_rows else ""))
    widest = max(records, key=lambda record: record[2])
    if widest[2] > MAX_COLUMNS:
        raise reading.error(f"{widest[2]} columns are more than the limit of {MAX_COLUMNS}", widest[0] + 1)
    head = records[: max(MAX_TITLE_ROWS + 5, min(500, _HEAD_CELLS // widest[2]))]
    rows = [list(map(tidy, dialect.split(record))) for _, record, _ in head]
    layout = find_layout(rows, [index + 1 for index, _, _ in head], reading, expected)
    first_line, first_record, _ = head[layout.start]
    if reading.skip_rows is None:
        reading.guesses["skip_rows"] = first_line if layout.start else 0
    if reading.header is None:
        reading.guesses["header"] = layout.header

    names = rows[layout.start] if layout.header else []
    body = records[layout.start + layout.header :]
    if expected is not None and len(records) < len(everything):
        body = _with_blank_rows(body, everything, first_line, reading)
    elif layout.header and (repeats := [record for record in body if record[1] == first_record]):
        reading.warn(f"the header is repeated {len(repeats)} time(s), and left out there", repeats[0][0] + 1)
        body = [record for record in body if record[1] != first_record]
    if not body:
        cure = "" if reading.header else f" If that line is data, set {header_option(False)}."
        raise reading.error(f"there is a header, but no rows of data.{cure}", first_line + 1)
    sample = rows[layout.start + layout.header :]
    width = _width(names, sample, expected)
    grid = RecordGrid(
        reading=reading,
        columns=_columns(names, width, first_line + 1, reading),
        lines=np.array([index + 1 for index, _, _ in body]),
        missing=frozenset({"", "?", *map(tidy, reading.missing)}),
        named=layout.header,
        usual_decimal=None if dialect.separator == ";" else ".",
        records=[
            record if count == width else _trim(index + 1, record, count, width, dialect, reading)
            for index, record, count in body
        ],
        separator=dialect.separator,
        width=width,
        places=list(range(width)),
        split=dialect.split,
        clean=tidy,
        quoting=True,
    )
    if expected is None:
        _drop_empty_columns(grid, names, sample)
    return grid


def _is_blank(record: bytes, padding: bytes, dialect: Dialect) -> bool:
    if record and record[0] not in padding:
        return False
    return not record.lstrip(padding) and not any(map(tidy, dialect.split(record)))


def _with_blank_rows(
    body: list[Record], everything: list[Record], first: int, reading: Reading
) -> list[Record]:
    """For a model, bare separators between rows are a row of missing values; at the end they are padding."""
    last = body[-1][0] if body else everything[-1][0]
    if last < everything[-1][0]:
        reading.warn("the empty rows after this one are passed over", last + 1)
    start = min(body[0][0], first + 1) if body else first + 1
    return [record for record in everything if start <= record[0] <= last]


def _used(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _width(names: Row, sample: list[Row], expected: Expected | None) -> int:
    """The number of columns, without those that only trailing separators make."""
    if names:
        usual = Counter(map(_used, sample)).most_common(1)[0][0] if sample else 0
        return max(1, _used(names), min(usual, len(names)))
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    if expected is not None and expected.by_position(usual):
        return usual
    return max(1, *(_used(row) for row in sample if len(row) == usual))


def _trim(line: int, record: bytes, count: int, width: int, dialect: Dialect, reading: Reading) -> bytes:
    """The record without its surplus of empty cells. Any other difference in width is an error."""
    if count > width:
        kept, *surplus = record.rsplit(dialect.mark, count - width)
        if all(cell.strip() in (b"", b'""') for cell in surplus):
            return kept
    elif not any(map(tidy, dialect.split(record))):
        return dialect.mark * (width - 1)
    if count > width:
        cure = f"Put a cell that contains {dialect.separator!r} in double quotes"
    else:
        cure = "Add the missing cells, or delete the line"
    shown = quoted(record[:400].decode(errors="ignore"))
    raise reading.error(
        f"{count} cell(s) where {width} are expected: {shown}. {cure}. "
        f"If the table was not recognised, set {option('separator')} or {option('skip_rows')}.",
        line,
    )


def _columns(names: Row, width: int, line: int, reading: Reading) -> list[Column]:
    """A name for each column: its position if it has none, and with a number if it is another's."""
    first = {name: position for position, name in reversed(list(enumerate(names)))}
    numbers: Counter[str] = Counter()
    columns, renamed = [], []
    for position in range(width):
        name = base = (names[position] if names else "") or positional_name(position)
        while first.setdefault(name, position) != position:
            numbers[base] += 1
            name = f"{base}_{numbers[base] + 1}"
        if name != base:
            renamed.append(name)
        columns.append(Column(name))
    if renamed:
        reading.warn(f"a column name stands more than once; the later ones are now {listed(renamed)}", line)
    return columns


def _drop_empty_columns(grid: RecordGrid, names: Row, sample: list[Row]) -> None:
    """A column with neither a name nor a value is only layout."""
    suspects = [
        place
        for place in grid.places
        if not (names and names[place]) and not any(row[place] for row in sample if place < len(row))
    ]
    if suspects:
        texts = grid.fetch(suspects, set(suspects)).texts
        empty = {place for slot, place in enumerate(suspects) if not any(texts[slot].values)}
        grid.places = [place for place in grid.places if place not in empty]
        grid.columns = [grid.columns[place] for place in grid.places]
