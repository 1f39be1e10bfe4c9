"""Numbers as people write them, and which of `.` and `,` is the decimal mark in a file."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

import attrs

from rulewright_formats.grid import TextColumn
from rulewright_formats.options import Reading, option, quoted

#: Missing in a column of numbers or dates, in any letter case; a value in a nominal one.
MISSING_SPELLINGS = (
    *("NA", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", "."),
)
_MISSING_WORDS = frozenset(word.lower() for word in MISSING_SPELLINGS)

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
                return math.inf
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


def given_decimal(reading: Reading) -> str | None:
    return reading.decimal or _OTHER.get(reading.thousands or "")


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


def plain_columns(
    sample: Mapping[int, Collection[str]], reading: Reading, usual: str | None
) -> tuple[list[int], str | None]:
    """The columns whose sampled cells need no more than a decimal mark to be read, and the mark shown."""
    cells = {key: [text for text in texts if not is_missing_word(text)] for key, texts in sample.items()}
    plain = {
        mark: [key for key, texts in cells.items() if all(map(pattern.fullmatch, texts))]
        for mark, pattern in _PLAIN.items()
    }
    shown = [
        mark
        for mark, keys in plain.items()
        if any(mark in text and not _EITHER_WAY.fullmatch(text) for key in keys for text in cells[key])
    ]
    decimal = given_decimal(reading) or (shown[0] if shown else None)
    if decimal is None and any("." in text for key in plain["."] for text in cells[key]):
        decimal = usual
    if decimal is None and usual is None:
        return [], None
    keys = [key for key in plain[decimal or "."] if not any(map(is_code, cells[key]))]
    return [key for key in keys if cells[key] or not sample[key]], decimal


def settle_style(
    columns: Sequence[TextColumn], reading: Reading, shown: str | None, usual: str | None, firm: bool
) -> NumberStyle:
    """The style of the numbers in a file, from the columns that hold some.

    If the `usual` mark is `firm`, other numbers cannot turn 1.234 into 1234; that takes an option.
    """
    if decimal := given_decimal(reading):
        return NumberStyle(decimal, reading.thousands)
    signs: dict[str, tuple[TextColumn, str]] = {}
    for column in columns:
        for sign, text in _signs(column.texts.values).items():
            signs.setdefault(sign, (column, text))
    marks = [mark for mark in ".," if mark in signs or mark == shown]
    choice = f"Say which is the decimal mark: --decimal '.' or {option('decimal', ',')}."
    if len(marks) == 2:
        odd = _OTHER[shown or usual or ","]
        column, text = signs[odd]
        other = "other numbers have"
        if _OTHER[odd] in signs:
            rival, example = signs[_OTHER[odd]]
            other = f"{quoted(example)} in column {quoted(rival.name)} has"
        cause = f"{quoted(text)} has {odd!r} as its decimal mark, but {other} {_OTHER[odd]!r}."
        raise column.error(text, f"{cause} Correct it. Or: {choice}")
    doubtful = None
    if not marks:
        doubtful = signs.get("?,") or (None if usual else signs.get("?."))
    elif firm and usual and marks != [usual]:
        doubtful = signs.get("?.")
    if doubtful:
        column, text = doubtful
        readings = f"{_POINT.parse(text):g} or {_COMMA.parse(text):g}"
        raise column.error(text, f"{quoted(text)} can be {readings}. {choice}")
    if marks or signs:
        reading.guesses["decimal"] = marks[0] if marks else "."
    return NumberStyle(marks[0] if marks else ".", reading.thousands)
