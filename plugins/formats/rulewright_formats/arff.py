"""ARFF files: the declarations, and dense or sparse rows with their weights."""

import io
import math
from array import array
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np

from rulewright.data import Dataset
from rulewright.formats import Format
from rulewright_formats.arff_tokens import ArffSyntaxError, Masks, words
from rulewright_formats.java_dates import java_parser
from rulewright_formats.messages import option, quoted
from rulewright_formats.numbers import NumberStyle
from rulewright_formats.parts import FileColumn, Part
from rulewright_formats.reading import Reading
from rulewright_formats.splitting import Splitter, may_skip_text
from rulewright_formats.text import blocks, count_byte
from rulewright_formats.writing import write_arff

_ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"
_OPEN, _CLOSE = b"{}"

Lines = Iterator[tuple[int, bytes]]


class Arff(Format):
    """Weka's format, dense or sparse and with row weights; also KEEL's."""

    suffixes = (".arff",)

    def read(self, path: Path, options: Reading) -> Part:
        masks = Masks()
        lines: Lines = (
            line for at, block in blocks(path, options) for line in enumerate(block[:-1].split(b"\n"), at)
        )
        columns, start = _read_header(lines, masks, options)
        lines = _counted(lines, len(columns), options)
        weights: dict[int, float] = {}
        content, numbers = io.BytesIO(), array("q")
        for number, row in _dense_rows(lines, columns, masks, weights, options):
            content.writelines((row, b"\n"))
            numbers.append(number)
        if not numbers:
            raise options.error("there are no rows after @data", start)
        splitter, rows = Splitter(len(columns), ",", None, ["?", "<null>"]), content.getvalue()
        numeric = {at for at in may_skip_text(columns, options) if columns[at].kind == "numeric"}
        arrays = splitter.numbers_and_texts([rows], len(numbers), numeric) if numeric else None
        by_row = np.array([weights.get(number, 1.0) for number in numbers]) if weights else None
        arrays = arrays or splitter.texts(rows)
        return Part(columns, arrays, np.array(numbers), by_row, clean=masks.cell, gaps=frozenset())

    def write(self, dataset: Dataset, path: Path) -> None:
        write_arff(dataset, path)


def _counted(lines: Lines, width: int, reading: Reading) -> Lines:
    """From the first sparse row on, the lines are counted before any of them is made dense."""
    for number, line in lines:
        if line.lstrip(b", \t\v\f")[:1] == b"{":
            rest = [(number, line), *(each for each in lines if each[1])]
            reading.count_cells(len(rest), width)
            yield from rest
        else:
            yield number, line


def _dense_rows(
    lines: Lines, columns: list[FileColumn], masks: Masks, weights: dict[int, float], reading: Reading
) -> Lines:
    """Each row with one comma between its cells, and no quotes. Fills in the `weights` of the lines."""
    width, zeros = len(columns), [_zero(column, masks) for column in columns]
    for number, line in lines:
        try:
            line = masks.apply(line).strip(b", \t\v\f")
            if not line:
                continue
            if line[-1] == _CLOSE and (brace := line.rfind(b"{")) > 0:
                weights[number] = _weight(line[brace + 1 : -1], masks)
                line = line[:brace].rstrip(b", \t")
            if line[:1] == b"{":
                line = _expand(line, zeros, masks)
            elif count_byte(line, b",") != width - 1 or _OPEN in line or _CLOSE in line:
                line = _respace(line, width)
        except ArffSyntaxError as error:
            raise reading.error(str(error), number) from None
        yield number, line


def _read_header(lines: Lines, masks: Masks, reading: Reading) -> tuple[list[FileColumn], int]:
    """The declared columns, and the line of @data."""
    columns: dict[str, FileColumn] = {}
    for number, line in lines:
        try:
            # The relation's name is not used, so any quoting will do.
            parts = [] if line.lstrip()[:9].lower() == b"@relation" else words(masks.apply(line))
            if not parts:
                continue
            keyword = parts[0].lower()
            if keyword == b"@data" and columns and len(parts) == 1:
                return list(columns.values()), number
            if keyword in (b"@input", b"@inputs", b"@output", b"@outputs"):
                _set_roles(columns, {masks.text(part.decode()) for part in parts[1:]}, b"out" in keyword)
                continue
            if keyword != b"@attribute":
                wanted = "@attribute, or @data alone on its line," if columns else "@attribute"
                cure = "" if columns else f" If this is not an ARFF file, set {option('format', 'csv')}."
                raise ArffSyntaxError(f"{wanted} is expected, not {quoted(line.decode().strip())}.{cure}")
            while parts[2:3] == [b"{"] and parts[-1] != b"}" and (more := next(lines, None)):
                if more[1].lstrip().startswith((b"@data", b"@DATA", b"@attribute", b"@ATTRIBUTE")):
                    break
                parts += words(masks.apply(more[1]))  # a long list of values may be wrapped
            column = _declaration(parts, masks)
            if columns.setdefault(column.name, column) is not column:
                raise ArffSyntaxError(f"the attribute {quoted(column.name)} is declared twice")
            reading.check_width(len(columns), number)
        except ArffSyntaxError as error:
            raise reading.error(str(error), number) from None
    raise reading.error("the file ends before @data")


def _set_roles(columns: dict[str, FileColumn], names: set[str], are_outputs: bool) -> None:
    """KEEL names the attributes to learn from, and the target."""
    if unknown := names - columns.keys():
        raise ArffSyntaxError(f"the attribute {quoted(min(unknown))} is not declared")
    for name, column in columns.items():
        if (name in names) == are_outputs and column.role != "target":
            columns[name] = attrs.evolve(column, role="target" if are_outputs else "ignore")


def _declaration(parts: list[bytes], masks: Masks) -> FileColumn:
    if len(parts) < 3:
        raise ArffSyntaxError("@attribute needs a name and a type")
    name, kind, *rest = (masks.text(part.decode()) for part in parts[1:])
    if parts[2] == b"{":
        if parts[-1] != b"}" or b"{" in parts[3:] or b"}" in parts[3:-1]:
            raise ArffSyntaxError(f"the values of {quoted(name)} must stand between one {{ and one }}")
        return FileColumn(name, "nominal", tuple(dict.fromkeys(rest[:-1])))
    match kind.lower().partition("[")[0].partition("(")[0]:
        case "numeric" | "real" | "integer":  # a range may follow, which Weka does not enforce either
            return FileColumn(name, "numeric")
        case "string":
            return FileColumn(name, "nominal")
        case "date":
            parse = java_parser(" ".join(rest) or _ISO_DATE)
            if parse is None:
                raise ArffSyntaxError(f"the date format {quoted(' '.join(rest))} is not supported")
            return FileColumn(name, "date", parse_date=parse)
        case "relational":
            raise ArffSyntaxError(f"{quoted(name)} is relational; rules need a flat table")
    raise ArffSyntaxError(
        f"{quoted(name)} has the unknown type {quoted(kind)}. The types are numeric, string, date and "
        "{a,b,c}; a name with spaces needs quotes."
    )


def _zero(column: FileColumn, masks: Masks) -> bytes:
    """What a sparse row means by leaving this column out."""
    if column.kind == "numeric":
        return b"0"
    if column.kind == "date":
        return b"1970-01-01T00:00:00Z"
    return masks.word_for(column.values[0]) if column.values else b"?"


def _weight(content: bytes, masks: Masks) -> float:
    text = masks.text(content.strip().decode())
    weight = NumberStyle(".", "").parse(text)
    if weight is None or weight < 0 or math.isinf(weight):
        raise ArffSyntaxError(f"a row's weight must be a number from 0 up, not {quoted(text)}")
    return weight


def _expand(line: bytes, zeros: list[bytes], masks: Masks) -> bytes:
    parts = words(line)[1:]
    if parts[-1:] != [b"}"] or len(parts) % 2 == 0 or line.count(b"{") + line.count(b"}") != 2:
        raise ArffSyntaxError("a sparse row is written as {index value, index value}")
    cells = zeros.copy()
    for index, value in zip(parts[:-1:2], parts[1::2], strict=True):
        position = int(index) if index.isdigit() and len(index) < 10 else len(cells)
        if position >= len(cells):
            raise ArffSyntaxError(
                f"{quoted(masks.text(index.decode()))} is not an index from 0 to {len(cells) - 1}"
            )
        cells[position] = value
    if len(set(map(int, parts[:-1:2]))) < len(parts) // 2:
        raise ArffSyntaxError("an index stands twice in this sparse row")
    return b",".join(cells)


def _respace(line: bytes, width: int) -> bytes:
    parts = words(line)
    if b"{" in parts or b"}" in parts:
        raise ArffSyntaxError(
            "braces belong around a sparse row or a weight. Put a text with braces in quotes."
        )
    if len(parts) != width:
        cure = (
            "Put a text with spaces or commas in quotes"
            if len(parts) > width
            else "Write ? for a missing value"
        )
        raise ArffSyntaxError(f"{len(parts)} value(s) where {width} attributes are declared. {cure}.")
    return b",".join(parts)
