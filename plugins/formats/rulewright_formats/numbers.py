"""Numbers as people write them, and which of `.` and `,` is the decimal mark in a file."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import attrs
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.data import Floats
from rulewright_formats.cells import Cells
from rulewright_formats.messages import option, quoted
from rulewright_formats.parts import Part
from rulewright_formats.reading import Reading

#: Missing in a column of numbers or dates, in any letter case; a value in a nominal one.
_MISSING_SPELLINGS = "NA N/A n/a n.a. #N/A <NA> NaN nan NaT NULL null None \\N <null> - -- \u2013 \u2014 ."
_MISSING_WORDS = frozenset(_MISSING_SPELLINGS.lower().split())

_UNITS = "$€£¥₹%"
_UNIT = re.compile(f"([+-]?)([{_UNITS[:-1]}]) ?(.+)|(.+?) ?([{_UNITS}])")
_LOOKALIKES = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
    | {chr(ord(letter) + 0xFEE0): letter for letter in "0123456789+-.,"}  # full-width forms
)
_PLAIN = {
    mark: re.compile(rf"[+-]?(?:\d++(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][+-]?\d++)?", re.ASCII)
    for mark in ".,"
}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_CODE = re.compile(r"0\d+", re.ASCII)
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE | re.ASCII)
_TRIED_CELLS = 20
_OTHER = {".": ",", ",": "."}


def is_missing_word(text: str) -> bool:
    return text.lower() in _MISSING_WORDS


def is_code(text: str) -> bool:
    """Whether this is like 01 or 007, whose zeros would be lost in a number."""
    return _CODE.fullmatch(text) is not None


def split_unit(text: str) -> tuple[str, str]:
    """The text in plain characters and without a currency or per cent sign, and that sign."""
    text = text if text.isascii() else text.translate(_LOOKALIKES)
    if len(text) < 50 and (match := _UNIT.fullmatch(text)):
        return (match[1] + match[3], match[2]) if match[2] else (match[4], match[5])
    return text, ""


@cache
def _grouped(decimal: str, thousands: str | None) -> re.Pattern[str]:
    marks = _OTHER[decimal] + " '" if thousands is None else thousands
    # Groups of three, or the Indian 12,34,567.
    groups = r"(?:\d{3}(?:\1\d{3})*+|(?<=,)(?:\d\d,)++\d{3})"
    return re.compile(rf"[+-]?[1-9]\d{{0,2}}([{marks}]){groups}(?:[{decimal}]\d*+)?", re.ASCII)


@attrs.frozen
class NumberStyle:
    """`thousands` None allows each usual mark, and the empty text none."""

    decimal: str = "."
    thousands: str | None = None

    def parse(self, text: str) -> float | None:
        if not _PLAIN[self.decimal].fullmatch(text):
            if _INFINITY.fullmatch(text):
                return -math.inf if text[0] == "-" else math.inf
            text = split_unit(text)[0]
            if mark := self.grouping(text):
                text = text.replace(mark, "")
            elif not _PLAIN[self.decimal].fullmatch(text):
                return None
        return float(text.replace(",", "."))

    def grouping(self, text: str) -> str | None:
        match = None if self.thousands == "" else _grouped(self.decimal, self.thousands).fullmatch(text)
        return match[1] if match else None


_POINT, _COMMA = NumberStyle("."), NumberStyle(",")


def is_number(text: str) -> bool:
    """Whether this is a number with either decimal mark."""
    return _POINT.parse(text) is not None or _COMMA.parse(text) is not None


def _signs(texts: Iterable[str]) -> dict[str, str]:
    """An example for each decimal mark shown; under "?." and "?,", one that can be read both ways."""
    examples: dict[str, str] = {}
    for text in texts:
        if "," not in text and ("." not in text or ("." in examples and "?." in examples)):
            continue
        if _EITHER_WAY.fullmatch(split_unit(text)[0]):
            examples.setdefault("?," if "," in text else "?.", text)
        elif _POINT.parse(text) is not None:
            examples.setdefault(".", text)
        elif _COMMA.parse(text) is not None:
            examples.setdefault(",", text)
    return examples


@attrs.frozen(eq=False)
class PlainNumbers:
    """A column read by pyarrow with this `decimal` mark, and a cell that shows the mark, if any has it."""

    numbers: Floats
    decimal: str
    examples: list[str]


def plain_numbers(cells: Cells) -> PlainNumbers | None:
    """The quick way, for a column of texts that need no more than a decimal mark to be read."""
    array, top = cells.array, cells.array.slice(0, _TRIED_CELLS).to_pylist()
    words = {*cells.missing, *_MISSING_SPELLINGS.split()}
    top = [text for cell in top if cell is not None and (text := cell.strip()) not in words]
    decimal = "," if any("," in text for text in top) else "."
    if not all(map(_PLAIN[decimal].fullmatch, top)):
        return None
    numbers = _cast(array) if decimal == "." and not cells.codes_for_missing else None
    if numbers is None:
        array = pc.ascii_trim_whitespace(array)
        array = pc.if_else(pc.is_in(array, pa.array(words, array.type)), None, array)
        if decimal == "," and _first(array, pc.match_substring(array, ".")):
            return None
        numbers = _cast(pc.replace_substring(array, ",", ".") if decimal == "," else array)
    if numbers is None or array.null_count == len(array):
        return None
    examples = [text for text in top if decimal in text and not _EITHER_WAY.fullmatch(text)][:1]
    if not examples and (marked := array.filter(pc.match_substring(array, decimal))):
        either = pc.match_substring_regex(marked, f"^{_EITHER_WAY.pattern}$")
        examples = _first(marked, pc.invert(either)) or _first(marked, either)
    if not examples and any(map(is_code, array.filter(pc.starts_with(array, "0")).unique().to_pylist())):
        return None
    return PlainNumbers(numbers, decimal, examples)


def _cast(array: Any) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        array.slice(0, 50 * _TRIED_CELLS).cast(pa.float64())  # each cell that fails is slow
        numbers: Floats = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return numbers
    return None


def _first(array: Any, chosen: Any) -> list[str]:
    return list(array.filter(chosen).slice(0, 1).to_pylist())


def settle_style(texts: Mapping[Cells, Iterable[str]], part: Part, reading: Reading) -> NumberStyle:
    """The style of the numbers in a file, from some texts of each column that holds any."""
    if decimal := reading.decimal_mark:
        return NumberStyle(decimal, reading.thousands)
    signs: dict[str, tuple[Cells, str]] = {}
    for cells, examples in texts.items():
        for sign, text in _signs(examples).items():
            signs.setdefault(sign, (cells, text))
    usual, earlier = part.usual_decimal, reading.guesses.get("decimal")
    marks = [mark for mark in ".," if mark in signs or mark == earlier]
    choice = f"Say which is the decimal mark: --decimal '.' or {option('decimal', ',')}."
    if len(marks) == 2:
        odd = _OTHER[earlier or usual or ","]
        cells, text = signs[odd]
        other = "other numbers have"
        if _OTHER[odd] in signs:
            rival, example = signs[_OTHER[odd]]
            other = f"{quoted(example)} in column {quoted(rival.name)} has"
        cause = f"{quoted(text)} has {odd!r} as its decimal mark, but {other} {_OTHER[odd]!r}."
        raise cells.error(text, f"{cause} Correct it. Or: {choice}")
    doubtful, hint = None, reading.hints.decimal_mark
    if not marks:
        doubtful = signs.get("?,") or (None if usual else signs.get("?."))
        marks = [usual] if usual and (not doubtful or usual == hint) else []
        doubtful = None if marks else doubtful
    # For a model, a row must read in a batch as it does alone.
    elif (part.firm_decimal or reading.expected) and usual and marks != [usual]:
        doubtful = signs.get("?" + usual)
    if doubtful:
        cells, text = doubtful
        raise cells.error(
            text, f"{quoted(text)} can be {_POINT.parse(text):g} or {_COMMA.parse(text):g}. {choice}"
        )
    if signs:
        reading.guesses["decimal"] = marks[0]
    return NumberStyle(marks[0] if marks else ".", reading.thousands)
