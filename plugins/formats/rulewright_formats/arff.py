"""ARFF files: the declarations, and dense or sparse rows with their weights.

Each row is rewritten as a plain line of CSV, and pyarrow splits those. liac-arff is not used, since it refuses
files that Weka reads.
"""

import io
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np

from rulewright.data import Dataset
from rulewright.formats import Format
from rulewright_formats.arff_tokens import MISSING, ArffSyntaxError, QuoteMasker, split_words
from rulewright_formats.java_dates import java_parser
from rulewright_formats.messages import option, quoted
from rulewright_formats.numbers import STRICT_STYLE
from rulewright_formats.parts import FileColumn, Part
from rulewright_formats.reading import Reading
from rulewright_formats.splitting import ColumnSplitter, direct_columns
from rulewright_formats.text import Block, count_byte, read_blocks
from rulewright_formats.writing import write_arff

_DEFAULT_DATE_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"
_PADDING = b", \t\v\f"
_MAX_INDEX_DIGITS = 9
# A byte is found faster as an integer.
_OPEN_BRACE, _CLOSE_BRACE = b"{}"


class Arff(Format):
    """Weka's format, dense or sparse and with row weights; also KEEL's."""

    suffixes = (".arff",)

    def read(self, path: Path, options: Reading) -> Part:
        """Read the whole file, with the types and values that it declares."""
        masker = QuoteMasker()
        blocks = read_blocks(path, options)
        lines = (line for first, block in blocks for line in enumerate(block[:-1].split(b"\n"), first))
        columns, data_line = _read_header(lines, masker, options)
        zeros = [_sparse_default(column, masker) for column in columns]
        content = io.BytesIO()
        numbers = array("q")  # the line of each row
        weights = {}  # by line
        for number, line in _within_cell_limit(lines, len(columns), options):
            try:
                row = masker.mask(line).strip(_PADDING)
                if not row:
                    continue
                if row[-1] == _CLOSE_BRACE and (brace := row.rfind(b"{")) > 0:
                    weights[number] = _parse_weight(row[brace + 1 : -1], masker)
                    row = row[:brace].rstrip(_PADDING)
                if row[0] == _OPEN_BRACE:
                    row = _expand_sparse(row, zeros, masker)
                elif count_byte(row, b",") != len(zeros) - 1 or _OPEN_BRACE in row or _CLOSE_BRACE in row:
                    row = _rejoin_dense(row, len(zeros))
            except ArffSyntaxError as error:
                raise options.error(str(error), number) from None
            content.writelines((row, b"\n"))
            numbers.append(number)
        if not numbers:
            raise options.error("there are no rows after @data", data_line)

        rows = content.getvalue()
        splitter = ColumnSplitter(len(columns), ",", None, MISSING)
        numeric = {
            position for position in direct_columns(columns, options) if columns[position].kind == "numeric"
        }
        arrays = (numeric and splitter.numbers_and_texts([rows], len(numbers), numeric)) or splitter.texts(
            rows
        )
        row_weights = np.array([weights.get(number, 1.0) for number in numbers]) if weights else None
        return Part(columns, arrays, np.array(numbers), row_weights, clean=masker.clean, gaps=())

    def write(self, dataset: Dataset, path: Path) -> None:
        """Write dense rows, with the types, the declared values and the weights."""
        write_arff(dataset, path)


def _within_cell_limit(lines: Iterator[Block], width: int, reading: Reading) -> Iterator[Block]:
    """Pass the lines on. From the first sparse row on, they are counted before any of them is made dense."""
    for number, line in lines:
        if line.lstrip(_PADDING).startswith(b"{"):
            rest = [(number, line), *(later for later in lines if later[1])]
            reading.count_cells(len(rest), width)
            yield from rest
        else:
            yield number, line


def _read_header(
    lines: Iterator[Block], masker: QuoteMasker, reading: Reading
) -> tuple[list[FileColumn], int]:
    """Consume the lines up to @data. Give the declared columns, and the number of that line."""
    columns: dict[str, FileColumn] = {}
    for number, line in lines:
        if line.lstrip().lower().startswith(b"@relation"):  # its name is not used, so any quoting will do
            continue
        try:
            words = split_words(masker.mask(line))
            if not words:
                continue
            keyword = words[0].lower()
            if keyword == b"@data" and columns and len(words) == 1:
                return list(columns.values()), number
            if keyword in (b"@input", b"@inputs", b"@output", b"@outputs"):
                _set_keel_roles(
                    columns, {masker.unmask(word.decode()) for word in words[1:]}, b"out" in keyword
                )
                continue
            if keyword != b"@attribute":
                wanted = "@attribute, or @data alone on its line," if columns else "@attribute"
                advice = "" if columns else f" If this is not an ARFF file, set {option('format', 'csv')}."
                raise ArffSyntaxError(f"{wanted} is expected, not {quoted(line.decode().strip())}.{advice}")
            while words[2:3] == [b"{"] and words[-1] != b"}":  # a long list of values may be wrapped
                _, line = next(lines, (0, b"@data"))
                if line.lstrip().startswith((b"@data", b"@DATA", b"@attribute", b"@ATTRIBUTE")):
                    break
                words += split_words(masker.mask(line))
            column = _parse_attribute(words, masker)
            if column.name in columns:
                raise ArffSyntaxError(f"the attribute {quoted(column.name)} is declared twice")
            columns[column.name] = column
            reading.check_width(len(columns), number)
        except ArffSyntaxError as error:
            raise reading.error(str(error), number) from None
    raise reading.error("the file ends before @data")


def _set_keel_roles(columns: dict[str, FileColumn], names: set[str], are_outputs: bool) -> None:
    """Make the outputs that KEEL names the target, or ignore all columns but the inputs that it names."""
    if unknown := names - columns.keys():
        raise ArffSyntaxError(f"the attribute {quoted(min(unknown))} is not declared")
    for name, column in columns.items():
        if (name in names) == are_outputs and column.role != "target":
            columns[name] = attrs.evolve(column, role="target" if are_outputs else "ignore")


def _parse_attribute(words: list[bytes], masker: QuoteMasker) -> FileColumn:
    if len(words) < 3:
        raise ArffSyntaxError("@attribute needs a name and a type")
    _, name, type_name, *rest = (masker.unmask(word.decode()) for word in words)
    if words[2] == b"{":
        if words[-1] != b"}" or {b"{", b"}"} & set(words[3:-1]):
            raise ArffSyntaxError(f"the values of {quoted(name)} must stand between one {{ and one }}")
        return FileColumn(name, "nominal", tuple(dict.fromkeys(rest[:-1])))
    match re.split(r"[\[(]", type_name.lower())[0]:  # a range may follow, which Weka does not enforce either
        case "numeric" | "real" | "integer":
            return FileColumn(name, "numeric")
        case "string":
            return FileColumn(name, "nominal")
        case "date":
            pattern = " ".join(rest) or _DEFAULT_DATE_PATTERN
            if parse := java_parser(pattern):
                return FileColumn(name, "date", parse_date=parse)
            raise ArffSyntaxError(f"the date format {quoted(pattern)} is not supported")
        case "relational":
            raise ArffSyntaxError(f"{quoted(name)} is relational; rules need a flat table")
    raise ArffSyntaxError(
        f"{quoted(name)} has the unknown type {quoted(type_name)}. The types are numeric, string, date and "
        "{a,b,c}; a name with spaces needs quotes."
    )


def _sparse_default(column: FileColumn, masker: QuoteMasker) -> bytes:
    """Give the cell that a sparse row means by leaving this column out."""
    if column.kind == "numeric":
        return b"0"
    if column.kind == "date":
        return b"1970-01-01T00:00:00Z"
    return masker.word_for(column.values[0]) if column.values else b"?"


def _parse_weight(masked: bytes, masker: QuoteMasker) -> float:
    text = masker.unmask(masked.strip().decode())
    weight = STRICT_STYLE.parse(text)
    if weight is None or not 0 <= weight < np.inf:
        raise ArffSyntaxError(f"a row's weight must be a number from 0 up, not {quoted(text)}")
    return weight


def _expand_sparse(row: bytes, zeros: list[bytes], masker: QuoteMasker) -> bytes:
    """Rewrite a row of the form {index value, index value} as a dense one."""
    _, *pairs = split_words(row)
    if not pairs or pairs.pop() != b"}" or len(pairs) % 2 or row.count(b"{") + row.count(b"}") != 2:
        raise ArffSyntaxError("a sparse row is written as {index value, index value}")
    cells = zeros.copy()
    indices = pairs[::2]
    for index, value in zip(indices, pairs[1::2], strict=True):
        if not index.isdigit() or len(index) > _MAX_INDEX_DIGITS or (position := int(index)) >= len(cells):
            raise ArffSyntaxError(
                f"{quoted(masker.unmask(index.decode()))} is not an index from 0 to {len(cells) - 1}"
            )
        cells[position] = value
    if len(set(map(int, indices))) < len(indices):
        raise ArffSyntaxError("an index stands twice in this sparse row")
    return b",".join(cells)


def _rejoin_dense(row: bytes, width: int) -> bytes:
    """Put one comma between the cells of a row that has spaces or several commas there."""
    words = split_words(row)
    if b"{" in words or b"}" in words:
        raise ArffSyntaxError(
            "braces belong around a sparse row or a weight. Put a text with braces in quotes."
        )
    if len(words) != width:
        advice = "Write ? for a missing value"
        if len(words) > width:
            advice = "Put a text with spaces or commas in quotes"
        raise ArffSyntaxError(f"{len(words)} value(s) where {width} attributes are declared. {advice}.")
    return b",".join(words)
