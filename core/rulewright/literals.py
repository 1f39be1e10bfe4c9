"""Names, values, numbers and dates as they are written in printed rules and in SQL.

Dates are held as seconds since the start of 1970, without a time zone.
"""

import json
import math
import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

import attrs
import numpy as np

#: A category or a class label.
Value = str | bool | int | float

KEYWORDS = frozenset({"if", "and", "then", "else", "true", "false", "or", "not", "between", "null"})

_BARE_WORD = re.compile(r"[^\W\d][\w.\-/]*")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,3})?)?)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1)


@attrs.frozen
class Token:
    """A word or an operator of a printed rule, as `Condition.parse` gets it.

    Attributes
    ----------
    text : str
        The word, without its quotes.
    quoted : bool
        Whether it stood in quotes. Quoted text is never a number, a date, an operator or a keyword.
    order : tuple
        If it names a column with ordered categories, those categories from the lowest up.
    role : {"value", "column"} or None
        What its quotes say that it is: single quotes mark a value, and backticks a column.
    glued : bool
        Whether it followed the token before it without a space.
    """

    text: str
    quoted: bool = False
    order: tuple[Value, ...] = ()
    role: Literal["value", "column"] | None = None
    glued: bool = False

    def is_symbol(self, *symbols: str) -> bool:
        """Tell whether this is one of some operators or keywords.

        Parameters
        ----------
        *symbols : str
            The operators and keywords, in lower case.

        Returns
        -------
        bool
            Whether the token is one of them, in any case and without quotes.
        """
        return not self.quoted and self.text.lower() in symbols

    def number(self) -> float | None:
        """Read the token as a number.

        Returns
        -------
        float or None
            The number, or None if the token is not a finite number.
        """
        if self.quoted or not _NUMBER.fullmatch(self.text):
            return None
        number = float(self.text)
        return number if math.isfinite(number) else None

    def date(self) -> float | None:
        """Read the token as a date in the form 2024-03-01 or 2024-03-01T12:30.

        Returns
        -------
        float or None
            The seconds since 1970, or None if the token does not have that form.
        """
        if self.quoted or not _DATE.fullmatch(self.text):
            return None
        return (datetime.fromisoformat(self.text) - _EPOCH).total_seconds()

    def value(self) -> Value:
        """Read the token as a category or a class label. This is the reverse of `value_text`.

        Returns
        -------
        str, bool, int or float
            The value. It is a number only if that prints the same again, so 01 and 1.10 are text.
        """
        if not self.quoted and self.text in ("True", "False"):
            return self.text == "True"
        number = self.number()
        if number is None:
            return self.text
        if self.text.lstrip("+-").isdigit():
            number = int(self.text)
        return number if repr(number) == self.text else self.text


@lru_cache(maxsize=2**14, typed=True)
def value_text(value: Value | None) -> str:
    """Write a column's name, a category or a class label as it stands in a printed rule.

    Parameters
    ----------
    value : str, bool, int, float or None
        What to write.

    Returns
    -------
    str
        The bare value where that reads back the same, and else the value in double quotes with JSON's escapes.
    """
    if not isinstance(value, str):
        return repr(value)
    if _BARE_WORD.fullmatch(value) and value.lower() not in KEYWORDS:
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in quoted)


def printable(text: str) -> str:
    """Spell out the control characters of a text, apart from line breaks, so that it cannot steer a terminal."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )


def number_text(number: float) -> str:
    """Write the shortest decimal that reads back as exactly this number."""
    return repr(float(number) + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0


def date_text(seconds: float) -> str:
    """Write a date in ISO form, with the time of day unless that is midnight."""
    moment = _EPOCH + timedelta(milliseconds=round(seconds * 1e3))
    return moment.isoformat(timespec="milliseconds").removesuffix(".000").removesuffix("T00:00:00")


def single_precision(number: float) -> float:
    """Give what a float32 column holds for this number, or the number itself if it is too large for one.

    In such a column 0.8 is a little above 0.8, and yet the condition `> 0.8` must not cover it.
    """
    return float(np.float32(number)) if abs(number) < 1e38 else number


def sql_name(name: str) -> str:
    """Quote a column's name for the `to_sql` of a plugin's condition.

    Parameters
    ----------
    name : str
        The name, which may hold any character.

    Returns
    -------
    str
        The name as an identifier of standard SQL.
    """
    return '"' + name.replace('"', '""') + '"'
