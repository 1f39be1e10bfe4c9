"""CSV and TSV files, read a block at a time.

pyarrow splits each block whose rows are regular. Any other block is split in Python, row by row, which can tell
notes and repeated headers from data, and can say which line is at fault. Both ways give the same cells.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import attrs
import numpy as np
import pyarrow as pa

from rulewright.data import Dataset, Integers
from rulewright.formats import Format
from rulewright_formats.dialect import (
    CsvDialect,
    UnclosedQuote,
    first_lines,
    guess_quoting,
    guess_separator,
    spaces_to_tabs,
)
from rulewright_formats.layout import NumberedRow
from rulewright_formats.parts import FileColumn, Part
from rulewright_formats.reading import Reading
from rulewright_formats.sheets import Sheet, find_table
from rulewright_formats.splitting import ColumnSplitter, direct_columns
from rulewright_formats.text import Block, count_byte, read_blocks
from rulewright_formats.writing import write_delimited

MAX_QUOTED_BYTES = 16 * 2**20
#: This many rows show whether all text is in quotes.
_QUOTING_ROWS = 30
#: A line may be a repeat of the header if this many of its first bytes are the same.
_HEADER_BYTES = 200
#: Lines of gaps and of numbers with no mark but a point, and no zeros in front.
_PLAIN_LINES = re.compile(r"(?:(?:-?(?!0\d)[\d.]++(?:[eE][-+]?\d++)?|\?|NA|NaN|nan|)\n)++", re.ASCII)
_SEPARATOR_LINE = re.compile(rb'"? *sep=(.)\1*"?\1* *\n', re.IGNORECASE)  # Excel's way to name the separator


class Csv(Format):
    """Text with commas, semicolons, tabs, bars or spaces between its cells; also R's, Weka's and Orange's."""

    suffixes = (".csv",)
    _written_separator = ","

    def read(self, path: Path, options: Reading) -> Iterator[Part]:
        """Guess the dialect from the first block, and yield a part for each block."""
        later_blocks = read_blocks(path, options)
        line, block = next(later_blocks, (1, b"\n"))
        separator = options.separator
        if declared := _SEPARATOR_LINE.match(block):
            line += 1
            block = block[declared.end() :]
            if declared[1] in b",;|\t:":
                separator = separator or declared[1].decode()
        text = block.decode()
        separator = separator or guess_separator(text, options)
        dialect = CsvDialect(separator, options.quote) if options.quote else guess_quoting(text, separator)
        if options.separator is None:
            options.guesses["separator"] = separator
        options.usual_decimal = options.decimal_for(separator)
        blocks: Iterator[Block] = chain([(line, block)], later_blocks)
        if separator == " ":
            blocks = ((line, spaces_to_tabs(block)) for line, block in blocks)
            dialect = attrs.evolve(dialect, separator="\t")
        try:
            yield from _read_table(blocks, dialect, options)
        except UnclosedQuote as error:
            cause = f"a quote ({dialect.quote}) opens a cell and does not close it."
            raise options.error(f"{cause} Inside a quoted cell, write a quote twice.", error.line) from None

    def write(self, dataset: Dataset, path: Path) -> None:
        """Write a header and the rows, with the target last."""
        write_delimited(dataset, path, self._written_separator)


class Tsv(Csv):
    """As csv, and written with tabs."""

    suffixes = (".tsv",)
    _written_separator = "\t"


def _read_table(blocks: Iterator[Block], dialect: CsvDialect, reading: Reading) -> Iterator[Part]:
    """Find the table in the first block, and read its rows."""
    start, block = next(blocks)
    text = block.decode()
    starts_quoted = all(line.startswith(dialect.quote) for line in first_lines(text, 2))
    sheet = find_table(_whole_rows(dialect, text, start), reading, starts_quoted or dialect.separator == "\t")
    *above, text = text.split("\n", sheet.first_line - start)
    header = above[-1] if sheet.header else ""
    if reading.quote is None:
        dialect = dialect.with_bare_missing(header, "\n".join(first_lines(text, _QUOTING_ROWS)), reading)
    body: Iterable[Block] = chain([(sheet.first_line, text.encode())], blocks)
    if numeric := _plain_columns(sheet, dialect):
        body = list(body)
        if part := _wide_part(body, dialect, sheet, header, numeric):
            yield part
            return

    unclosed = None  # a block may end within a quoted cell, whose row is then read with the next block
    for line, block in body:
        if unclosed:
            if len(unclosed.rest) > MAX_QUOTED_BYTES:
                raise unclosed
            line = unclosed.line
            block = unclosed.rest.encode() + block
            unclosed = None
        part = _regular_part(block, line, dialect, sheet, header)
        if part is None:
            rows: list[NumberedRow] = []
            try:
                rows.extend(dialect.split_rows(block.decode(), line))
            except UnclosedQuote as error:
                if not error.rest:
                    raise
                unclosed = error
            part = sheet.take_rows(rows)
        yield part
    if unclosed:
        raise unclosed
    yield sheet.finish()


def _whole_rows(dialect: CsvDialect, text: str, line: int) -> Iterator[NumberedRow]:
    """Split the first block, but for a last row that goes on in the next."""
    try:
        yield from dialect.split_rows(text, line)
    except UnclosedQuote as error:
        if error.line == line or not error.rest:
            raise


def _looks_regular(block: bytes, dialect: CsvDialect, header: str) -> bool:
    """Tell whether no line is mere separators or repeats the header, and the quotes are those of standard CSV."""
    mark = re.escape(dialect.separator.encode())
    quote = dialect.quote.encode()
    odd_line = rb"[%b \t%b\xc2\xa0]++" % (mark, quote)
    if names := header.encode():
        odd_line += b"|" + re.escape(names[:_HEADER_BYTES]) + (b".*+" if names[_HEADER_BYTES:] else b"")
    if re.match(rb"(?:%b)\n" % odd_line, block) or re.search(rb"\n(?:%b)\n" % odd_line, block):
        return False
    if quote not in block:
        return True
    has_space_before_quote = b" " + quote in block and re.search(
        rb"[%b\n] ++%b" % (mark, quote), b"\n" + block
    )
    if has_space_before_quote or (dialect.backslashes and b"\\" in block):
        return False
    with suppress(UnclosedQuote):  # which pyarrow lets pass in the last line
        _last_row(block, dialect)
        return True
    return False


def _regular_part(block: bytes, line: int, dialect: CsvDialect, sheet: Sheet, header: str) -> Part | None:
    """Split a block that starts on this `line` by pyarrow. Give None unless all rows are data of the usual width."""
    width = len(sheet.columns)
    if sheet.usual_width < width or not _looks_regular(block, dialect, header):
        return None
    splitter = ColumnSplitter(
        sheet.usual_width, dialect.separator, dialect.quote, ["", *dialect.bare_missing]
    )
    with suppress(pa.ArrowInvalid, UnclosedQuote):
        arrays = splitter.texts(block, [*sheet.needed, *range(width, sheet.usual_width)])
        n_rows = len(arrays[0])
        offsets = np.arange(n_rows) if n_rows == count_byte(block, b"\n") else _row_starts(block, dialect)
        surplus_is_empty = all(array.null_count == n_rows for array in arrays[width:])
        if len(offsets) == n_rows > 0 and surplus_is_empty and sheet.is_all_data(_last_row(block, dialect)):
            return sheet.take_columns(arrays[:width], line + offsets, ends_blank=block.endswith(b"\n\n"))
    return None


def _row_starts(block: bytes, dialect: CsvDialect) -> Integers:
    """Give the lines of a block on which a row starts, counted from 0, where some are empty or a cell spans several."""
    letters = np.frombuffer(block, np.uint8)
    offsets = np.append(0, np.flatnonzero(letters == ord("\n")) + 1)  # of each line, and of the block's end
    n_quotes_before = np.searchsorted(np.flatnonzero(letters == ord(dialect.quote)), offsets)
    if n_quotes_before[-1] % 2:
        raise UnclosedQuote
    starts = np.flatnonzero(n_quotes_before % 2 == 0)
    bounds = offsets[starts]
    for row in np.flatnonzero(np.diff(starts) > 1):  # pyarrow lets a stray quote pass
        if len(list(dialect.split_rows(block[bounds[row] : bounds[row + 1]].decode()))) > 1:
            raise UnclosedQuote
    return starts[:-1][np.diff(bounds) > 1]


def _last_row(block: bytes, dialect: CsvDialect) -> list[str]:
    """Split the last line that is not empty."""
    if block.endswith(b"\n\n"):
        block = block.rstrip(b"\n") + b"\n"
    line = block[block.rfind(b"\n", 0, -1) + 1 :]
    return next(dialect.split_rows(line.decode()))[1]


def _plain_columns(sheet: Sheet, dialect: CsvDialect) -> set[int]:
    """Give the columns of a wide file that start with plain numbers, if most of them do."""
    direct = direct_columns(sheet.columns, sheet.reading)
    if (
        not direct
        or dialect != CsvDialect(dialect.separator)
        or dialect.separator == ";"
        or sheet.reading.decimal_mark == ","
        or set(map(len, sheet.sample)) != {len(sheet.columns)}
    ):
        return set()
    texts = list(map("\n".join, zip(*sheet.sample, strict=True)))
    plain = {
        position
        for position in direct
        if texts[position].strip() and _PLAIN_LINES.fullmatch(texts[position] + "\n")
    }
    return plain if len(plain) > len(direct) / 2 else set()


def _wide_part(
    body: list[Block], dialect: CsvDialect, sheet: Sheet, header: str, numeric: set[int]
) -> Part | None:
    """Read all blocks at once, with the `numeric` columns as floats. Give None if anything is irregular."""
    last_line, last_block = body[-1]
    last_block = last_block.rstrip(b"\n") + b"\n"
    blocks = [block for _, block in body[:-1]] + [last_block]
    if not all(_looks_regular(block, dialect, header) for block in blocks):
        return None
    lines = np.arange(sheet.first_line, last_line + count_byte(last_block, b"\n"))
    splitter = ColumnSplitter(len(sheet.columns), dialect.separator, dialect.quote, ["", "?"])
    arrays = splitter.numbers_and_texts(blocks, len(lines), numeric)
    if not arrays:
        return None
    if any("." in row[position] for row in sheet.sample for position in numeric):
        sheet.reading.guesses["decimal"] = "."
    for position in numeric:
        sheet.columns[position] = FileColumn(sheet.columns[position].name, "numeric")
    return sheet.take_columns(arrays, lines)
