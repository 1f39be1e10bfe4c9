"""ARFF files: the declarations, and dense or sparse rows with their weights."""

import math
from datetime import UTC, datetime

import numpy as np

from rulewright_formats.arff_tokens import ArffSyntaxError, Masks, words
from rulewright_formats.dates import from_java
from rulewright_formats.grid import MAX_COLUMNS, MAX_IMPLIED_CELLS, Column, Grid
from rulewright_formats.numbers import NumberStyle
from rulewright_formats.options import Reading, option, quoted
from rulewright_formats.records import RecordGrid, count_marks

_ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"
_OPEN, _CLOSE = b"{}"


def read_arff(lines: list[bytes], reading: Reading) -> Grid:
    masks = Masks()
    columns, start = _read_header(lines, masks, reading)
    width = len(columns)
    zeros = [_zero(column, masks) for column in columns]
    records: list[bytes] = []
    numbers, weights = [], {}
    checked_size = False
    for index in range(start, len(lines)):
        try:
            line, lines[index] = masks.apply(lines[index]).strip(b", \t\v\f"), b""
            if not line:
                continue
            if line[-1] == _CLOSE and (brace := line.rfind(b"{")) > 0:
                weights[len(records)] = _weight(line[brace + 1 : -1], masks)
                line = line[:brace].rstrip(b", \t")
            if line[:1] == b"{":
                if not checked_size:
                    _check_size(lines[index:], width)
                    checked_size = True
                line = _expand(line, zeros, masks)
            elif count_marks(line, b",") != width - 1 or _OPEN in line or _CLOSE in line:
                line = _respace(line, width)
        except ArffSyntaxError as error:
            raise reading.error(str(error), index + 1) from None
        records.append(line)
        numbers.append(index + 1)
    if not records:
        raise reading.error("there are no rows after @data", start)
    return RecordGrid(
        reading=reading,
        columns=columns,
        lines=np.array(numbers),
        weights=np.array([weights.get(row, 1.0) for row in range(len(records))]) if weights else None,
        missing=frozenset(reading.missing),
        records=records,
        separator=",",
        width=width,
        places=list(range(width)),
        split=lambda record: record.decode().split(","),
        clean=masks.cell,
        quoting=False,
    )


def _read_header(lines: list[bytes], masks: Masks, reading: Reading) -> tuple[list[Column], int]:
    """The declared columns, and the index of the line after @data."""
    columns: dict[str, Column] = {}
    numbered = (item for item in enumerate(lines, 1) if item[0] > (reading.skip_rows or 0))
    for number, line in numbered:
        try:
            # The relation's name is not used, so any quoting will do.
            parts = [] if line.lstrip()[:9].lower() == b"@relation" else words(masks.apply(line))
            if not parts:
                continue
            keyword = parts[0].lower()
            if keyword == b"@data" and columns and len(parts) == 1:
                return list(columns.values()), number
            if keyword != b"@attribute":
                wanted = "@attribute, or @data alone on its line," if columns else "@attribute"
                cure = "" if columns else f" If this is not an ARFF file, set {option('format', 'csv')}."
                raise ArffSyntaxError(f"{wanted} is expected, not {quoted(line.decode().strip())}.{cure}")
            while parts[2:3] == [b"{"] and parts[-1] != b"}" and (more := next(numbered, None)):
                if more[1].lstrip().startswith((b"@data", b"@DATA", b"@attribute", b"@ATTRIBUTE")):
                    break
                parts += words(masks.apply(more[1]))  # a long list of values may be wrapped
            column = _declaration(parts, masks)
            if columns.setdefault(column.name, column) is not column:
                raise ArffSyntaxError(f"the attribute {quoted(column.name)} is declared twice")
            if len(columns) > MAX_COLUMNS:
                raise ArffSyntaxError(f"there are more attributes than the limit of {MAX_COLUMNS}")
        except ArffSyntaxError as error:
            raise reading.error(str(error), number) from None
    raise reading.error("the file ends before @data")


def _declaration(parts: list[bytes], masks: Masks) -> Column:
    if len(parts) < 3:
        raise ArffSyntaxError("@attribute needs a name and a type")
    name, kind, *rest = (masks.text(part.decode()) for part in parts[1:])
    if parts[2] == b"{":
        if parts[-1] != b"}" or b"{" in parts[3:] or b"}" in parts[3:-1]:
            raise ArffSyntaxError(f"the values of {quoted(name)} must stand between one {{ and one }}")
        return Column(name, "nominal", tuple(dict.fromkeys(rest[:-1])))
    match kind.lower().partition("[")[0].partition("(")[0]:
        case "numeric" | "real" | "integer":  # a range may follow, which Weka does not enforce either
            return Column(name, "numeric")
        case "string":
            return Column(name, "nominal")
        case "date":
            pattern = from_java(" ".join(rest) or _ISO_DATE)
            if not pattern:
                raise ArffSyntaxError(f"the date format {quoted(' '.join(rest))} is not supported")
            return Column(name, "date", date_format=pattern)
        case "relational":
            raise ArffSyntaxError(f"{quoted(name)} is relational; rules need a flat table")
    raise ArffSyntaxError(
        f"{quoted(name)} has the unknown type {quoted(kind)}. The types are numeric, string, date and "
        "{a,b,c}; a name with spaces needs quotes."
    )


def _zero(column: Column, masks: Masks) -> bytes:
    """What a sparse row means by leaving this column out."""
    if column.kind == "numeric":
        return b"0"
    if column.date_format:
        return masks.word_for(datetime(1970, 1, 1, tzinfo=UTC).strftime(column.date_format))
    return masks.word_for(column.values[0]) if column.values else b"?"


def _weight(content: bytes, masks: Masks) -> float:
    text = masks.text(content.strip().decode())
    weight = NumberStyle(".", "").parse(text)
    if weight is None or weight < 0 or math.isinf(weight):
        raise ArffSyntaxError(f"a row's weight must be a number from 0 up, not {quoted(text)}")
    return weight


def _check_size(lines: list[bytes], width: int) -> None:
    cells = width * (1 + sum(map(bool, lines)))
    if cells > MAX_IMPLIED_CELLS:
        raise ArffSyntaxError(f"the sparse rows make {cells:,} cells; the limit is {MAX_IMPLIED_CELLS:,}")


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
