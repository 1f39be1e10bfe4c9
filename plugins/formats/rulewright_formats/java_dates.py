"""The dates of ARFF files, whose patterns are those of Java's SimpleDateFormat."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from rulewright_formats.dates import MONTHS, DateStyle, seconds_of

_PIECE = re.compile(r"'((?:[^']|'')*+)'|([A-Za-z])\2*|.", re.DOTALL)
_NUMBERS = "yYMdDHkKhmsS"
_ZONE = r"(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?|[A-Z]{1,5}"
_WORDS = {"M": r"[^\W\d]+", "E": r"[^\W\d]+", "a": "AM|PM", "z": _ZONE, "Z": _ZONE, "X": _ZONE}
#: Hours east of UTC, as Java reads these names in English.
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9},
    **{"AKDT": -8, "HST": -10, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


def java_parser(pattern: str) -> Callable[[str], float | None] | None:
    """Reads a date of this pattern, or of a form that leaves no doubt. None if it has a field that we lack."""
    pieces = list(_PIECE.finditer(pattern))
    fields, shape = [], ""
    for piece, after in zip(pieces, [*pieces[1:], None], strict=True):
        letter, count = piece[2], len(piece[0])
        if letter is None:
            shape += re.escape(piece[0] if piece[1] is None else piece[1].replace("''", "'") or "'")
            continue
        if letter in _NUMBERS and not (letter == "M" and count > 2):
            # The count of letters is a width only where another number follows at once.
            adjoins = after is not None and (after[2] or " ") in _NUMBERS and not after[0].startswith("MMM")
            shape += rf"(\d{{{count}}})" if adjoins else r" *+(\d{1,9}+)"
        elif letter in _WORDS:
            shape += f"((?>{_WORDS[letter]}))"
        else:
            return None
        fields.append("yy" if piece[0] in ("y", "yy") else letter)
    compiled = re.compile(shape, re.ASCII | re.IGNORECASE)

    def parse(text: str) -> float | None:
        if not (match := compiled.fullmatch(text)):
            return DateStyle().parse(text)
        try:
            return _seconds(dict(zip(fields, match.groups(), strict=True)))
        except (ValueError, KeyError, OverflowError):
            return None

    return parse


def _seconds(texts: dict[str, str]) -> float | None:
    numbers = {field: int(text) for field, text in texts.items() if text.isdigit()}
    month = numbers["M"] if "M" in numbers else MONTHS[texts.get("M", "jan").lower()]
    hour = numbers.get("H", numbers.get("k", 0) % 24)
    if "h" in numbers or "K" in numbers:
        hour = numbers.get("h", numbers.get("K", 0)) % 12 + 12 * (texts.get("a", "").upper() == "PM")
    day, minute, second = numbers.get("d", 1), numbers.get("m", 0), numbers.get("s", 0)
    microsecond = numbers.get("S", 0) * 1000  # S counts milliseconds: .5 is five of them
    year = numbers.get("yy", numbers.get("y", numbers.get("Y", 1970)))
    if len(texts.get("yy", "")) == 2:  # within the 80 years before today, or the 20 after it
        today = datetime.now(UTC)
        year = today.year - 80 + (year - today.year + 80) % 100
        year += 100 * ((year, month, day) < (today.year - 80, today.month, today.day))
    moment = datetime(year, month, day, hour, minute, second, microsecond)
    moment += timedelta(days=numbers.get("D", 1) - 1)
    zone = next((texts[field].upper() for field in "zZX" if field in texts), "Z")
    if offset := re.search(r"([+-])(\d\d??):?(\d\d)?$", zone):
        return seconds_of(moment, int(offset[1] + "60") * (int(offset[2]) * 60 + int(offset[3] or 0)))
    return seconds_of(moment, _ZONES[zone] * 3600)
