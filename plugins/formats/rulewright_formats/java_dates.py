"""The dates of ARFF files, whose patterns are those of Java's SimpleDateFormat.

A pattern only splits a text into fields here, and `dates` converts those. strptime cannot take its place, since
Weka reads years of two digits, milliseconds and the names of zones in other ways.
"""

import re
from datetime import UTC, datetime

from rulewright_formats.dates import DateFields, DateStyle, fields_to_seconds
from rulewright_formats.parts import Parser

#: A piece of a pattern is a text in quotes, a run of one letter, or any other character.
_PIECE = re.compile(r"'((?:[^']|'')*+)'|([A-Za-z])\2*|.", re.DOTALL)
#: A field of digits. MMM is the name of a month.
_NUMBER_PIECE = re.compile("(?!MMM)[yYMdDHkKhmsS]")
_FIELD_NAMES = {
    "y": "year",
    "Y": "year",
    "M": "month",
    "d": "day",
    "D": "day of year",
    "E": "weekday",
    "H": "hour",
    "k": "hour of 24",
    "K": "hour of 12",
    "h": "hour of 12",
    "a": "half",
    "m": "minute",
    "s": "second",
    "S": "millisecond",
    "z": "zone",
    "Z": "zone",
    "X": "zone",
}
_WORD_SHAPES = {
    "month": r"[^\W\d]+",
    "weekday": r"[^\W\d]+",
    "half": "AM|PM",
    "zone": r"(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?|[A-Z]{1,5}",
}
#: The names of zones, as Java reads them in English, by their offset from UTC.
_ZONE_NAMES = {
    "-10": "HST",
    "-09": "AKST",
    "-08": "PST AKDT",
    "-07": "MST PDT",
    "-06": "CST MDT",
    "-05": "EST CDT",
    "-04": "EDT",
    "+00": "Z UTC GMT WET",
    "+01": "WEST BST CET",
    "+02": "CEST EET",
    "+03": "EEST MSK",
    "+09": "JST KST",
    "+10": "AEST",
    "+11": "AEDT",
    "+12": "NZST",
    "+13": "NZDT",
}
_OFFSETS = {name: offset for offset, names in _ZONE_NAMES.items() for name in names.split()}
#: A year of two digits is at most this many years ago.
_YEARS_BACK = 80
_SECONDS_PER_DAY = 86_400


def java_parser(pattern: str) -> Parser | None:
    """Make a parser for dates of this pattern, or give None if it has a field that is not supported.

    The parser also reads the shapes that leave no doubt, such as ISO 8601.
    """
    names = []
    shape = ""
    for piece in _PIECE.finditer(pattern):
        literal, letter = piece.groups()
        if letter is None:
            shape += re.escape(piece[0] if literal is None else literal.replace("''", "'") or "'")
            continue
        if letter not in _FIELD_NAMES:
            return None
        name = _FIELD_NAMES[letter]
        if not _NUMBER_PIECE.match(piece[0]):
            shape += f"((?>{_WORD_SHAPES[name]}))"
        elif _NUMBER_PIECE.match(pattern, piece.end()):
            # The count of letters is a width only where another number follows at once.
            shape += rf"(\d{{{len(piece[0])}}})"
        else:
            shape += r" *+(\d{1,9}+)"
        names.append("short year" if piece[0] in ("y", "yy") else name)
    compiled = re.compile(shape, re.ASCII | re.IGNORECASE)

    def parse(text: str) -> float | None:
        match = compiled.fullmatch(text)
        return (
            _to_seconds(dict(zip(names, match.groups(), strict=True))) if match else DateStyle().parse(text)
        )

    return parse


def _to_seconds(fields: DateFields) -> float | None:
    """Rewrite the fields that only Java has as those that `fields_to_seconds` takes, and call that."""
    for hours in (12, 24):
        if hour := fields.get(f"hour of {hours}"):
            fields["hour"] = int(hour) % hours
    if "hour of 12" not in fields:
        fields.pop("half", None)
    milliseconds = int(fields.get("millisecond", 0))  # so .5 is five of them
    if milliseconds >= 1000:
        return None
    fields["fraction"] = f"{milliseconds:03}"
    zone = fields.get("zone", "Z").upper()
    offset = re.search(r"([+-])(\d\d??):?(\d\d)?$", zone)
    fields["zone"] = "{}{:0>2}{}".format(*offset.groups("")) if offset else _OFFSETS.get(zone, "unknown")

    year = fields.get("short year", "")
    if len(year) == 2:
        today = datetime.now(UTC)
        first_year = today.year - _YEARS_BACK
        fields["year"] = first_year + (int(year) - first_year) % 100
        earliest = today.replace(first_year, hour=0, minute=0, second=0, microsecond=0)
        if (fields_to_seconds(fields) or 0) < earliest.timestamp():
            fields["year"] += 100
    elif year:
        fields["year"] = year
    seconds = fields_to_seconds(fields)
    return None if seconds is None else seconds + (int(fields.get("day of year", 1)) - 1) * _SECONDS_PER_DAY
