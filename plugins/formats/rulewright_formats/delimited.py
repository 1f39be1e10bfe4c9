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
from pyarrow import csv

from rulewright.data import Dataset
from rulewright.formats import Format
from rulewright_formats.dialect import Dialect, UnclosedQuote, first_lines, guess_dialect, spaces_to_tabs
from rulewright_formats.options import Reading
from rulewright_formats.parts import Part
from rulewright_formats.sheets import Line, Sheet
from rulewright_formats.text import blocks, count_byte
from rulewright_formats.writing import write_delimited

MAX_QUOTED_BYTES = 16 * 2**20
_SEPARATOR_LINE = re.compile(rb'"? *sep=(.)\1*"?\1* *\n', re.IGNORECASE)  # Excel's way to name the separator


class Csv(Format):
    """Text with commas, semicolons, tabs, bars or spaces between its cells; also R's, Weka's and Orange's."""

    suffixes = (".csv",)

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
        write_delimited(dataset, path, "\t" if isinstance(self, Tsv) else ",")


class Tsv(Csv):
    """As csv, and written with tabs."""

    suffixes = (".tsv",)


def _parts(
    source: Iterator[tuple[int, bytes]], dialect: Dialect, reading: Reading, usual_decimal: str | None
) -> Iterator[Part]:
    start, block = next(source)
    text = block.decode()
    starts_quoted = all(each.startswith(dialect.quote) for each in first_lines(text, 2))
    sheet = Sheet.find(_whole_rows(dialect, text, start), reading, starts_quoted or dialect.separator == "\t")
    *above, text = text.split("\n", sheet.first_line - start)
    header = above[-1] if sheet.header else ""
    dialect = dialect.with_bare_missing(header, "\n".join(first_lines(text, 30)), reading)
    unclosed = None
    for line, block in chain([(sheet.first_line, text.encode())], source):
        if unclosed is not None and unclosed.rest is not None:
            if len(unclosed.rest) > MAX_QUOTED_BYTES:
                raise unclosed
            line, block, unclosed = unclosed.line, unclosed.rest.encode() + block, None
        arrays = _regular_cells(block, dialect, sheet, header.encode()) if sheet.expects_data else None
        if arrays is not None:
            yield sheet.part(arrays, line + np.arange(len(arrays[0])), usual_decimal=usual_decimal)
            continue
        rows: list[Line] = []
        try:
            rows.extend(dialect.lines(block.decode(), line))
        except UnclosedQuote as error:
            if error.rest is None:
                raise
            unclosed = error
        yield sheet.part(*sheet.rows_of_data(rows), usual_decimal=usual_decimal)
    if unclosed is not None:
        raise unclosed
    yield sheet.part(*sheet.last_rows(), usual_decimal=usual_decimal)


def _whole_rows(dialect: Dialect, text: str, line: int) -> Iterator[Line]:
    try:
        yield from dialect.lines(text, line)
    except UnclosedQuote as error:
        if error.line == line or error.rest is None:
            raise


def _regular_cells(block: bytes, dialect: Dialect, sheet: Sheet, header: bytes) -> list[Any] | None:
    """The columns by pyarrow, if each line is a row of data with the usual number of cells."""
    mark, quote, width = re.escape(dialect.separator.encode()), dialect.quote.encode(), len(sheet.columns)
    padded = b"\n" + block
    if sheet.usual_cells < width or re.search(rb"\n[%b \t%b\xc2\xa0]*+\n" % (mark, quote), padded):
        return None
    if (header and b"\n" + header + b"\n" in padded) or (dialect.backslashes and b"\\" in block):
        return None
    if quote in block and b" " + quote in block and re.search(rb"[%b\n] ++%b" % (mark, quote), padded):
        return None
    with suppress(pa.ArrowInvalid, UnclosedQuote):
        list(dialect.lines(block[block.rfind(b"\n", 0, -1) + 1 :].decode()))  # pyarrow lets a last quote pass
        arrays = text_columns(
            block, sheet.usual_cells, dialect.separator, dialect.quote, ["", *dialect.bare_missing]
        )
        rows = count_byte(block, b"\n")
        if len(arrays[0]) == rows and all(array.null_count == rows for array in arrays[width:]):
            return arrays[:width]
    return None


def text_columns(block: bytes, width: int, separator: str, quote: str | bool, nulls: list[str]) -> list[Any]:
    """The cells of valid UTF-8, of which the `nulls` are missing unless they are quoted."""
    names = [str(position) for position in range(width)]
    table = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(use_threads=False, block_size=min(len(block) + 1, 2**31 - 1), column_names=names),
        csv.ParseOptions(delimiter=separator, quote_char=quote, ignore_empty_lines=False),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=nulls,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return list(table.columns)
