"""Dates as people write them, read as seconds since 1970. A time without a zone is taken as UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import attrs

from rulewright_formats.grid import TextColumn
from rulewright_formats.options import Reading, option, quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_SECOND = (datetime.max.replace(tzinfo=UTC, microsecond=999_000) - _EPOCH).total_seconds()
DATE_RANGE = (datetime.min.replace(tzinfo=UTC) - _EPOCH).total_seconds(), _LAST_SECOND

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {key: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for key in (name, name[:3])} | {"sept": 9}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|(?P<zone>[+-]\d\d(?::?\d\d)?))?)?"
)
_SHAPES = [
    re.compile(shape + _TIME, re.ASCII | re.IGNORECASE)
    for shape in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)\2(?P<year>\d{4})",
        r"(?P<first>\d\d?)(?P<mark>/)(?P<next>\d\d?)/(?P<year>\d\d)",
        r"(?P<first>\d\d)(?P<mark>\.)(?P<next>\d\d)\.(?P<year>\d\d)",
        r"(?P<day>\d\d?)\.?[- /](?P<month>[a-z]{3,9})\.?,?[- /](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]
_JAVA_PIECE = re.compile(r"'((?:[^']|'')*+)'|([A-Za-z])\2*|.", re.DOTALL)
_JAVA_FIELDS = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"}
_JAVA_FIELDS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "EEEE": "%A", "E": "%a"}
_JAVA_FIELDS |= {"Z": "%z", "X": "%z", "z": "%Z", "Y": "%Y"}


def _fields(text: str) -> dict[str, str] | None:
    for shape in _SHAPES:
        if match := shape.fullmatch(text):
            return match.groupdict("")
    return None


def _seconds(moment: datetime, offset: int = 0) -> float | None:
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    seconds = ((since.days * 86400 + since.seconds - offset) * 1000 + since.microseconds // 1000) / 1e3
    return seconds if DATE_RANGE[0] <= seconds <= DATE_RANGE[1] else None


def _from_fields(fields: dict[str, str], day_first: bool) -> float | None:
    if "first" in fields:
        day, month = (fields["first"], fields["next"])[:: 1 if day_first else -1]
    else:
        day, month = fields["day"], fields["month"]
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    hour, minute, second = (int(fields[name] or 0) for name in ("hour", "minute", "second"))
    if fields["half"]:
        hour = hour % 12 + (12 if fields["half"].upper() == "PM" else 0)
    zone = fields["zone"].replace(":", "") or "+00"
    offset = int(zone[0] + "60") * (int(zone[1:3]) * 60 + int(zone[3:] or 0))
    number = int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0)
    microsecond = int(fields["fraction"].ljust(6, "0")[:6])
    try:
        return _seconds(datetime(year, number, int(day), hour, minute, second, microsecond), offset)
    except ValueError:
        return None


@attrs.frozen
class DateStyle:
    """A strptime `pattern`, or else the order in 01/02/2024. Forms that leave no doubt are always read."""

    pattern: str | None = None
    day_first: bool | None = None

    def parse(self, text: str) -> float | None:
        if self.pattern is not None:
            try:
                return _seconds(datetime.strptime(text, self.pattern))
            except (ValueError, re.error):
                pass
        fields = _fields(text)
        if fields is None or ("first" in fields and self.day_first is None):
            return None
        return _from_fields(fields, bool(self.day_first))


def given_style(pattern: str) -> DateStyle:
    """The pattern's order of day and month also holds for cells with more or less of a time."""
    return DateStyle(pattern, {"%d": True, "%m": False}.get(pattern[:2]))


def is_date(text: str, pattern: str | None = None) -> bool:
    if pattern is not None and DateStyle(pattern).parse(text) is not None:
        return True
    fields = _fields(text)
    return fields is not None and any(_from_fields(fields, order) is not None for order in (True, False))


def settle_order(column: TextColumn, others: Sequence[TextColumn], reading: Reading) -> DateStyle:
    """Whether day or month comes first in a column: by its own dates, else by those of the other columns."""
    if reading.date_format is not None:
        return given_style(reading.date_format)
    open_dates = _open_dates(column)
    if not open_dates:
        return DateStyle()
    fields = open_dates[0][1]
    shown = _orders(open_dates)
    if len(shown) == 2:
        cause = f"{quoted(shown[False])} has the month first, but {quoted(shown[True])} the day."
        raise column.error(
            shown[False], f"{cause} Write them one way, or set {option('nominal', column.name)}."
        )
    year = "%Y" if len(fields["year"]) == 4 else "%y"
    patterns = {True: fields["mark"].join(["%d", "%m", year]), False: fields["mark"].join(["%m", "%d", year])}
    # With points the day comes first everywhere.
    orders = set(shown) or ({True} if fields["mark"] == "." else set())
    orders = orders or {order for other in others for order in _orders(_open_dates(other))}
    if len(orders) == 1:
        reading.guesses.setdefault("date_format", patterns[min(orders)])
        return DateStyle(day_first=min(orders))
    for text, fields in open_dates:
        if int(fields["first"]) != int(fields["next"]):
            choice = f"--date-format {patterns[True]} or {option('date_format', patterns[False])}"
            raise column.error(text, f"in {quoted(text)} the day or the month may come first. Set {choice}.")
    return DateStyle(day_first=True)


def _open_dates(column: TextColumn) -> list[tuple[str, dict[str, str]]]:
    return [(text, f) for text in column.texts.values if (f := _fields(text)) and "first" in f]


def _orders(dates: list[tuple[str, dict[str, str]]]) -> dict[bool, str]:
    """An example for day first (True) and for month first, where the dates have one."""
    examples: dict[bool, str] = {}
    for text, fields in dates:
        first, second = int(fields["first"]), int(fields["next"])
        if (first > 12) != (second > 12):
            examples.setdefault(first > 12, text)
    return examples


def from_java(pattern: str) -> str | None:
    """A SimpleDateFormat pattern, as ARFF has them, for strptime; None if it has a field that we lack."""
    pieces = []
    for match in _JAVA_PIECE.finditer(pattern):
        if match[2]:
            field = _JAVA_FIELDS.get(match[0]) or _JAVA_FIELDS.get(match[2])
            if field is None:
                return None
            pieces.append(field)
        else:
            literal = match[0] if match[1] is None else match[1].replace("''", "'") or "'"
            pieces.append(literal.replace("%", "%%"))
    return "".join(pieces)
