"""Dates as people write them, read as seconds since 1970. A time without a zone is taken as UTC.

A date is recognised by one of a few strict shapes, rewritten as ISO 8601, and parsed by the standard library.
`pandas.to_datetime` cannot take the place of the shapes: it also accepts texts such as "1-2" and "May", and it
silently swaps day and month where the order that it was told does not fit.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import attrs

from rulewright_formats.cells import FileCells
from rulewright_formats.messages import option, quoted

#: The seconds at the start of the year 1, and in the last millisecond of 9999.
FIRST_SECOND = -62_135_596_800
LAST_SECOND = 253_402_300_799.999
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
#: A year of two digits is in the 1900s from here on, as for strptime.
_CENTURY_PIVOT = "69"

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    key: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for key in (name, name[:3])
}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|(?P<zone>[+-]\d\d(?::?\d\d)?))?)?"
)
#: `left` and `right` are the day and the month, in an order that the shape leaves open.
_SHAPES = [
    re.compile(shape, re.ASCII | re.IGNORECASE)
    for shape in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)" + _TIME,
        r"(?P<left>\d\d?)(?P<mark>[-/.])(?P<right>\d\d?)\2(?P<year>\d{4})" + _TIME,
        r"(?P<left>\d\d?)(?P<mark>/)(?P<right>\d\d?)/(?P<year>\d\d)" + _TIME,
        r"(?P<left>\d\d)(?P<mark>\.)(?P<right>\d\d)\.(?P<year>\d\d)" + _TIME,
        r"(?P<day>\d\d?)\.?[- /](?P<month>[a-z]{3,9})\.?,?[- /](?P<year>\d{4}|\d\d)" + _TIME,
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})" + _TIME,
        r"(?P<month>[a-z]{3,9})\.?[- /](?P<year>\d{4})",
        r"(?P<year>(19|20)\d\d)-(?P<month>[01]\d)",
    )
]
_ISO_FORMAT = "{year:0>4}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}.{fraction:0<6}{zone}"
_DEFAULT_FIELDS: dict[str, Any] = defaultdict(str, year="1970", month="1", day="1")

#: The pieces of a date, by the names in `_ISO_FORMAT`, and AM or PM under "half".
DateFields = dict[str, Any]


def _split_date(text: str) -> DateFields:
    """Give the fields of the shape that a text has, of which some may be empty. Without a shape, there are none."""
    for shape in _SHAPES:
        if match := shape.fullmatch(text):
            return match.groupdict("")
    return {}


def fields_to_seconds(fields: DateFields) -> float | None:
    """Convert the fields of a date, whose month may be an English name. Give None if there is no such date."""
    fields = _DEFAULT_FIELDS | fields
    fields["month"] = _MONTHS.get(fields["month"].lower(), fields["month"])
    if fields["half"]:
        fields["hour"] = int(fields["hour"]) % 12 + (12 if fields["half"].upper() == "PM" else 0)
    try:
        return _to_seconds(datetime.fromisoformat(_ISO_FORMAT.format_map(fields)))
    except ValueError:
        return None


def _to_seconds(moment: datetime) -> float | None:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    seconds = (moment - _EPOCH) // _MILLISECOND / 1e3
    return seconds if FIRST_SECOND <= seconds <= LAST_SECOND else None


@attrs.frozen
class DateStyle:
    """A way to write dates. Shapes that leave no doubt, such as ISO 8601, are read in every style.

    Attributes
    ----------
    pattern : str or None
        A pattern for strptime, which is tried first.
    day_first : bool or None
        The order in 01/02/2024. With None, such a date is not read.
    """

    pattern: str | None = None
    day_first: bool | None = None

    def parse(self, text: str) -> float | None:
        """Read a date as seconds since 1970, or give None."""
        if self.pattern is not None:
            with suppress(ValueError, re.error):
                return _to_seconds(datetime.strptime(text, self.pattern))
        fields = _split_date(text)
        if "left" in fields and self.day_first is not None:
            fields["day"] = fields["left" if self.day_first else "right"]
            fields["month"] = fields["right" if self.day_first else "left"]
        if "month" not in fields:
            return None
        year = fields["year"]
        if len(year) == 2:
            fields["year"] = ("19" if year >= _CENTURY_PIVOT else "20") + year
        return fields_to_seconds(fields)


def _style_of(pattern: str | None) -> DateStyle:
    """Make a style in which the pattern's order of day and month also holds for dates that it does not fit."""
    return DateStyle(pattern, {"%d": True, "%m": False}.get(str(pattern)[:2]))


def is_month(text: str) -> bool:
    """Tell whether a text is a month of a year."""
    return _split_date(text).keys() == {"year", "month"} and DateStyle().parse(text) is not None


def is_date(text: str, pattern: str | None = None) -> bool:
    """Tell whether a text is a date, with day or month first.

    Without a `pattern` for strptime, a month does not count, since Jan-2024 may well be a column's name,
    and 2011-12 a season.
    """
    if pattern is None and "hour" not in _split_date(text):  # only the shapes of days have a time
        return False
    return any(DateStyle(pattern, day_first).parse(text) is not None for day_first in (True, False))


def settle_date_style(cells: FileCells, date_columns: Iterable[FileCells]) -> DateStyle:
    """Find out whether the day or the month comes first in a column.

    The option `date_format` decides, then the column's dates, then the model's training file, and last the
    file's other `date_columns`.

    Raises
    ------
    DataError
        If the column has both orders, or if nothing shows the order and it matters.
    """
    reading = cells.reading
    if reading.date_format is not None:
        return _style_of(reading.date_format)
    hint = _style_of(reading.date_format_for(cells.name))
    open_dates = _open_dates(cells)
    if not open_dates:
        return hint
    first_text, first_fields = next(iter(open_dates.items()))
    if hint.day_first is None and hint.parse(first_text) is not None:
        return hint  # a pattern such as %y/%m/%d leaves nothing open

    examples = _shown_orders(open_dates)
    earlier = reading.day_first.get(cells.name)
    if earlier is not None:
        examples.setdefault(earlier, "an earlier date")
    if len(examples) == 2:
        raise cells.error(
            f"{quoted(examples[False])} has the month first, but {quoted(examples[True])} the day. Write them "
            f"one way, or set {option('date_format')} or {option('nominal', cells.name)}.",
            examples[earlier is False],
        )
    mark = first_fields["mark"]
    year = "%Y" if len(first_fields["year"]) == 4 else "%y"
    patterns = {True: f"%d{mark}%m{mark}{year}", False: f"%m{mark}%d{mark}{year}"}
    if examples:
        orders = set(examples)
    elif hint.day_first is not None and mark in str(hint.pattern):
        orders = {hint.day_first}
    elif mark == ".":  # with points, the day comes first everywhere
        orders = {True}
    else:
        orders = {order for other in date_columns for order in _shown_orders(_open_dates(other))}

    if len(orders) == 1:
        day_first = reading.day_first[cells.name] = orders.pop()
        reading.date_formats[cells.name] = patterns[day_first]
        if (not day_first) in reading.day_first.values():  # no one pattern fits all columns
            reading.guesses.pop("date_format", None)
        else:
            reading.guesses.setdefault("date_format", patterns[day_first])
        return hint if day_first == hint.day_first else DateStyle(day_first=day_first)
    for text, fields in open_dates.items():
        if int(fields["left"]) != int(fields["right"]):
            choice = f"--date-format {patterns[True]} or {option('date_format', patterns[False])}"
            raise cells.error(f"in {quoted(text)} the day or the month may come first. Set {choice}.", text)
    return DateStyle(day_first=True)


def _open_dates(cells: FileCells) -> dict[str, DateFields]:
    """Give the texts whose shape leaves the order of day and month open, with their fields."""
    return {text: fields for text in cells.texts.values if "left" in (fields := _split_date(text))}


def _shown_orders(open_dates: dict[str, DateFields]) -> dict[bool, str]:
    """Give an example with the day first (True) and one with the month first (False), where a day over 12 tells."""
    examples: dict[bool, str] = {}
    for text, fields in open_dates.items():
        left_is_day = int(fields["left"]) > 12
        if left_is_day != (int(fields["right"]) > 12):
            examples.setdefault(left_is_day, text)
    return examples
