"""Dates as people write them, read as seconds since 1970. A time without a zone is taken as UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import attrs

from rulewright_formats.cells import Cells
from rulewright_formats.messages import option, quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_SECOND = (datetime.max.replace(tzinfo=UTC, microsecond=999_000) - _EPOCH).total_seconds()
DATE_RANGE = (datetime.min.replace(tzinfo=UTC) - _EPOCH).total_seconds(), _LAST_SECOND

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {key: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for key in (name, name[:3])} | {"sept": 9}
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
_MONTH_SHAPES = [
    re.compile(shape, re.ASCII | re.IGNORECASE)
    for shape in (r"(?P<month>[a-z]{3,9})\.?[- /](?P<year>\d{4})", r"(?P<year>(19|20)\d\d)-(?P<month>[01]\d)")
]
_DEFAULTS = dict.fromkeys(["hour", "minute", "second", "fraction", "half", "zone"], "") | {"day": "1"}


def _fields(text: str) -> dict[str, str] | None:
    for shape in (*_SHAPES, *_MONTH_SHAPES):
        if match := shape.fullmatch(text):
            return _DEFAULTS | match.groupdict("")
    return None


def seconds_of(moment: datetime, offset: int = 0) -> float | None:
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
    number = int(month) if month.isdigit() else MONTHS.get(month.lower(), 0)
    microsecond = int(fields["fraction"].ljust(6, "0")[:6])
    try:
        return seconds_of(datetime(year, number, int(day), hour, minute, second, microsecond), offset)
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
                return seconds_of(datetime.strptime(text, self.pattern))
            except (ValueError, re.error):
                pass
        fields = _fields(text)
        if fields is None or ("first" in fields and self.day_first is None):
            return None
        return _from_fields(fields, bool(self.day_first))


def _given_style(pattern: str | None) -> DateStyle:
    """The pattern's order of day and month also holds for cells with more or less of a time."""
    return DateStyle(pattern, {"%d": True, "%m": False}.get((pattern or "")[:2]))


def is_month(text: str) -> bool:
    """Apart from `is_date`, since Jan-2024 may well be a column's name, and 2011-12 a season."""
    return any(shape.fullmatch(text) for shape in _MONTH_SHAPES) and DateStyle().parse(text) is not None


def is_date(text: str, pattern: str | None = None) -> bool:
    if pattern is not None and DateStyle(pattern).parse(text) is not None:
        return True
    fields = None if is_month(text) else _fields(text)
    return fields is not None and any(_from_fields(fields, order) is not None for order in (True, False))


def settle_order(column: Cells, others: Sequence[Cells]) -> DateStyle:
    """Whether day or month comes first in a column: by its own dates, the model's, or the other columns'."""
    reading = column.reading
    if reading.date_format is not None:
        return _given_style(reading.date_format)
    hint, open_dates = _given_style(reading.hints.date_format), _open_dates(column)
    # A pattern such as %y/%m/%d leaves nothing open.
    if not open_dates or (hint.day_first is None and hint.parse(open_dates[0][0]) is not None):
        return hint
    shown = _orders(open_dates)
    if column.name in reading.day_first:
        shown.setdefault(reading.day_first[column.name], "an earlier date")
    if len(shown) == 2:
        cause = f"{quoted(shown[False])} has the month first, but {quoted(shown[True])} the day."
        cure = f"Write them one way, or set {option('date_format')} or {option('nominal', column.name)}."
        raise column.error(shown[not reading.day_first.get(column.name, True)], f"{cause} {cure}")
    mark, year = open_dates[0][1]["mark"], "%Y" if len(open_dates[0][1]["year"]) == 4 else "%y"
    patterns = {True: mark.join(["%d", "%m", year]), False: mark.join(["%m", "%d", year])}
    orders = set(shown)
    if not orders and hint.day_first is not None and mark in str(hint.pattern):
        orders = {hint.day_first}
    # With points the day comes first everywhere.
    orders = orders or (
        {True} if mark == "." else {o for other in others for o in _orders(_open_dates(other))}
    )
    if len(orders) == 1:
        order = reading.day_first[column.name] = orders.pop()
        if len(set(reading.day_first.values())) == 1:
            reading.guesses.setdefault("date_format", patterns[order])
        else:
            reading.guesses.pop("date_format", None)
        return hint if order == hint.day_first else DateStyle(day_first=order)
    for text, fields in open_dates:
        if int(fields["first"]) != int(fields["next"]):
            choice = f"--date-format {patterns[True]} or {option('date_format', patterns[False])}"
            raise column.error(text, f"in {quoted(text)} the day or the month may come first. Set {choice}.")
    return DateStyle(day_first=True)


def _open_dates(column: Cells) -> list[tuple[str, dict[str, str]]]:
    return [(text, f) for text in column.texts.values if (f := _fields(text)) and "first" in f]


def _orders(dates: list[tuple[str, dict[str, str]]]) -> dict[bool, str]:
    """An example for day first (True) and for month first, where the dates have one."""
    examples: dict[bool, str] = {}
    for text, fields in dates:
        first, second = int(fields["first"]), int(fields["next"])
        if (first > 12) != (second > 12):
            examples.setdefault(first > 12, text)
    return examples
