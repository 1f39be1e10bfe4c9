"""CSV and TSV files, a block at a time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from rulewright.data import Dataset, Integers
from rulewright.formats import Format
from rulewright_formats.dialect import Dialect, UnclosedQuote, first_lines, guess_dialect, spaces_to_tabs
from rulewright_formats.parts import FileColumn, Part
from rulewright_formats.reading import Reading
from rulewright_formats.sheets import Line, Sheet
from rulewright_formats.splitting import Splitter, may_skip_text
from rulewright_formats.text import blocks, count_byte
from rulewright_formats.writing import write_delimited

MAX_QUOTED_BYTES = 16 * 2**20
_PLAIN_LINES = re.compile(r"(?:(?:-?(?!0\d)[\d.]++(?:[eE][-+]?\d++)?|\?|NA|NaN|nan|)\n)++", re.ASCII)
_SEPARATOR_LINE = re.compile(rb'"? *sep=(.)\1*"?\1* *\n', re.IGNORECASE)  # Excel's way to name the separator


class Csv(Format):
    """Text with commas, semicolons, tabs, bars or spaces between its cells; also R's, Weka's and Orange's."""

    suffixes = (".csv",)
    _written_separator = ","

    def read(self, path: Path, options: Reading) -> Iterator[Part]:
        rest = blocks(path, options)
        line, block = next(rest, (1, b"\n"))
        separator = options.separator
        if named := _SEPARATOR_LINE.match(block):
            line, block = line + 1, block[named.end() :]
            separator = separator or (named[1].decode() if named[1] in b",;|\t:" else None)
        dialect = guess_dialect(block.decode(), separator, options)
        if options.separator is None:
            options.guesses["separator"] = dialect.separator
        usual_decimal = options.usual_decimal(dialect.separator)
        source: Iterator[tuple[int, bytes]] = chain([(line, block)], rest)
        if dialect.separator == " ":
            source = ((line, spaces_to_tabs(block.decode()).encode()) for line, block in source)
            dialect = attrs.evolve(dialect, separator="\t")
        try:
            yield from _parts(source, dialect, options, usual_decimal)
        except UnclosedQuote as error:
            cause = f"a quote ({dialect.quote}) opens a cell and does not close it."
            raise options.error(f"{cause} Inside a quoted cell, write a quote twice.", error.line) from None

    def write(self, dataset: Dataset, path: Path) -> None:
        write_delimited(dataset, path, self._written_separator)


class Tsv(Csv):
    """As csv, and written with tabs."""

    suffixes = (".tsv",)
    _written_separator = "\t"


def _parts(
    source: Iterator[tuple[int, bytes]], dialect: Dialect, reading: Reading, usual_decimal: str | None
) -> Iterator[Part]:
    """pyarrow splits each block whose rows are regular; any other goes row by row."""
    start, block = next(source)
    text = block.decode()
    starts_quoted = all(each.startswith(dialect.quote) for each in first_lines(text, 2))
    sheet = Sheet.find(_whole_rows(dialect, text, start), reading, starts_quoted or dialect.separator == "\t")
    *above, text = text.split("\n", sheet.first_line - start)
    header = above[-1] if sheet.header else ""
    dialect = dialect.with_bare_missing(header, "\n".join(first_lines(text, 30)), reading)
    source = chain([(sheet.first_line, text.encode())], source)
    if numeric := _plain_columns(sheet, dialect):
        held = list(source)
        body = [block for _, block in held[:-1]] + [held[-1][1].rstrip(b"\n") + b"\n"]
        rows = held[-1][0] - sheet.first_line + count_byte(body[-1], b"\n")
        is_regular = all(_looks_regular(block, dialect, header.encode()) for block in body)
        if is_regular and (part := _wide_part(body, rows, dialect, sheet, numeric)):
            yield part
            return
        source = iter(held)
    unclosed = None
    for line, block in source:
        if unclosed is not None and unclosed.rest is not None:
            if len(unclosed.rest) > MAX_QUOTED_BYTES:
                raise unclosed
            line, block, unclosed = unclosed.line, unclosed.rest.encode() + block, None
        if regular := _regular_cells(block, dialect, sheet, header.encode()):
            yield sheet.part(regular[0], line + regular[1], usual_decimal=usual_decimal)
            continue
        lines: list[Line] = []
        try:
            lines.extend(dialect.lines(block.decode(), line))
        except UnclosedQuote as error:
            if error.rest is None:
                raise
            unclosed = error
        yield sheet.part(*sheet.rows_of_data(lines), usual_decimal=usual_decimal)
    if unclosed is not None:
        raise unclosed
    yield sheet.part(*sheet.last_rows(), usual_decimal=usual_decimal)


def _whole_rows(dialect: Dialect, text: str, line: int) -> Iterator[Line]:
    try:
        yield from dialect.lines(text, line)
    except UnclosedQuote as error:
        if error.line == line or error.rest is None:
            raise


def _looks_regular(block: bytes, dialect: Dialect, header: bytes) -> bool:
    """Whether no line is mere separators or repeats the header, and the quotes are those of standard CSV."""
    mark, quote = re.escape(dialect.separator.encode()), dialect.quote.encode()
    repeat = b"|" + re.escape(header[:200]) + b".*+" * (len(header) > 200) if header else b""
    odd_line = rb"(?:[%b \t%b\xc2\xa0]++%b)\n" % (mark, quote, repeat)
    if re.match(odd_line, block) or re.search(b"\n" + odd_line, block):
        return False
    if quote not in block:
        return True
    spaced = b" " + quote in block and re.search(rb"[%b\n] ++%b" % (mark, quote), b"\n" + block)
    if spaced or (dialect.backslashes and b"\\" in block):
        return False
    with suppress(UnclosedQuote):  # which the libraries let pass in the last line
        return bool(list(dialect.lines(_last_line(block))))
    return False


def _regular_cells(
    block: bytes, dialect: Dialect, sheet: Sheet, header: bytes
) -> tuple[list[Any], Integers] | None:
    """The columns by pyarrow, and each row's line in the block, if all rows are data of the usual width."""
    width, cells = len(sheet.columns), sheet.usual_cells
    if cells < width or not _looks_regular(block, dialect, header):
        return None
    splitter = Splitter(cells, dialect.separator, dialect.quote, ["", *dialect.bare_missing])
    with suppress(pa.ArrowInvalid, UnclosedQuote):
        arrays = splitter.texts(block, [*sheet.needed, *range(width, cells)])
        rows = len(arrays[0])
        lines = np.arange(rows) if rows == count_byte(block, b"\n") else _row_starts(block, dialect)
        if len(lines) == rows > 0 and all(array.null_count == rows for array in arrays[width:]):
            _, last = next(dialect.lines(_last_line(block)))
            return (arrays[:width], lines) if sheet.goes_on_to(last, block.endswith(b"\n\n")) else None
    return None


def _row_starts(block: bytes, dialect: Dialect) -> Integers:
    """The lines that start a row, where some are empty or a cell spans several."""
    letters = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(letters == ord("\n"))
    starts = np.append(0, ends + 1)
    continued = np.searchsorted(np.flatnonzero(letters == ord(dialect.quote)), starts) % 2 == 1
    firsts = np.flatnonzero(~continued)
    if continued[-1]:
        raise UnclosedQuote(0, None)
    for row in np.flatnonzero(np.diff(firsts) > 1):  # pyarrow lets a stray quote pass
        if len(list(dialect.lines(block[starts[firsts[row]] : starts[firsts[row + 1]]].decode()))) > 1:
            raise UnclosedQuote(0, None)
    return np.asarray(firsts[:-1][ends[firsts[:-1]] > starts[firsts[:-1]]])


def _last_line(block: bytes) -> str:
    filled = block.rstrip(b"\n") if block.endswith(b"\n\n") else block
    return filled[filled.rfind(b"\n", 0, -1) + 1 :].decode().removesuffix("\n") + "\n"


def _wide_part(
    body: list[bytes], rows: int, dialect: Dialect, sheet: Sheet, numeric: set[int]
) -> Part | None:
    splitter = Splitter(len(sheet.columns), dialect.separator, dialect.quote, ["", "?"])
    arrays = splitter.numbers_and_texts(body, rows, numeric)
    if arrays is None:
        return None
    if any("." in row[position] for row in sheet.sample for position in numeric):
        sheet.reading.guesses["decimal"] = "."
    part = sheet.part(arrays, sheet.first_line + np.arange(rows))
    columns = [FileColumn(c.name, "numeric") if at in numeric else c for at, c in enumerate(part.columns)]
    return attrs.evolve(part, columns=columns)


def _plain_columns(sheet: Sheet, dialect: Dialect) -> set[int]:
    """Those of a wide file whose first rows hold numbers with no mark but a point, and no zeros in front."""
    free, reading = may_skip_text(sheet.columns, sheet.reading), sheet.reading
    if (
        not free
        or dialect != Dialect(dialect.separator)
        or dialect.separator == ";"
        or reading.decimal_mark == ","
    ):
        return set()
    if any(len(row) != len(sheet.columns) for row in sheet.sample):
        return set()
    texts = map("\n".join, zip(*sheet.sample, strict=True))
    plain = {
        at
        for at, text in enumerate(texts)
        if at in free and text.strip() and _PLAIN_LINES.fullmatch(text + "\n")
    }
    return {at for at in plain if sheet.columns[at].kind is None} if len(plain) > len(free) / 2 else set()
