"""Names, values, numbers and dates as they are written in printed rules and in SQL."""

import json
import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal

import attrs
import numpy as np

Value = str | bool | int | float

KEYWORDS = frozenset({"if", "and", "then", "else", "true", "false", "or", "not", "between"})

_BARE = re.compile(r"[^\W\d][\w.\-/]*")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,3})?)?)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@attrs.frozen
class Token:
    """A word or an operator of a printed rule. Quoted text is never a number, an operator or a keyword.

    `order` is that of the column of this name, if it has ordered categories.
    """

    text: str
    quoted: bool = False
    order: tuple[Value, ...] = ()
    #: What the quotes say that it is, if they do: 'text' is a value, and `text` a column.
    role: Literal["value", "column"] | None = None
    #: No space stood before it.
    glued: bool = False

    def is_symbol(self, *symbols: str) -> bool:
        return not self.quoted and self.text.lower() in symbols

    def number(self) -> float | None:
        if self.quoted or not _NUMBER.fullmatch(self.text) or not math.isfinite(float(self.text)):
            return None
        return float(self.text)

    def date(self) -> float | None:
        if self.quoted or not _DATE.fullmatch(self.text):
            return None
        return (datetime.fromisoformat(self.text).replace(tzinfo=UTC) - _EPOCH).total_seconds()

    def value(self) -> Value:
        if not self.quoted and self.text in ("True", "False"):
            return self.text == "True"
        number = self.number()
        if number is None:
            return self.text
        value = int(self.text) if self.text.lstrip("+-").isdigit() else number
        # Only a number that prints the same again is one: 01 and 1.10 are labels.
        return value if repr(value) == self.text else self.text


@lru_cache(maxsize=2**14, typed=True)
def value_text(value: Value | None) -> str:
    """A name, category or label: bare where that reads back the same, else in quotes."""
    if not isinstance(value, str):
        return repr(value)
    if _BARE.fullmatch(value) and value.lower() not in KEYWORDS:
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in quoted)


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def number_text(number: float) -> str:
    """The shortest decimal that reads back as exactly this number."""
    return repr(float(number) + 0.0).removesuffix(".0")


def date_text(seconds: float) -> str:
    moment = (_EPOCH + timedelta(milliseconds=round(seconds * 1e3))).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds").removesuffix(".000").removesuffix("T00:00:00")


def short_between(low: float, high: float, is_date: bool = False) -> float:
    """A number t with low <= t < high that has few digits, and of those the nearest to the middle."""
    middle = low / 2 + high / 2
    if is_date:
        options = [round(middle / unit) * unit for unit in (86400, 3600, 60, 1)]
        return float(next((option for option in options if low <= option < high), low))
    largest = max(abs(low), abs(high))
    if not 1e-300 < largest < 1e300:
        return low
    first = -math.floor(math.log10(largest)) - 1
    for decimals in range(first, first + 18):
        option = round(middle, decimals)
        if low <= option < high and single_precision(option) < high:
            return option + 0.0
        if round(low, decimals) == low:
            break
    return low


def single_precision(number: float) -> float:
    """What a float32 column holds for this number. There 0.8 is a little above 0.8, yet `> 0.8` must not take it."""
    return float(np.float32(number)) if abs(number) < 1e38 else number


def sql_name(name: str) -> str:
    """For the `to_sql` of a plugin's condition."""
    return '"' + name.replace('"', '""') + '"'
