"""The options that say how a file is written, and the checks of their values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import attrs

from rulewright.errors import DataError
from rulewright_formats.messages import option

#: For the decimal mark, the mark between thousands, and the reverse.
OTHER_MARK: dict[Any, str] = {".": ",", ",": "."}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SEPARATOR = re.compile(r'[^0-9A-Za-z"\r\n\0\x80-\U0010ffff]')

Names = str | Sequence[str]
#: Texts such as "column=a,b", or a mapping from columns to their lists.
ByColumn = Names | Mapping[str, Any]


def as_names(names: Any) -> tuple[str, ...]:
    """Bring None, one name or several into a tuple. A mapping gives "key=value" for each of its values."""
    if names is None:
        return ()
    if isinstance(names, Mapping):
        return tuple(f"{name}={text}" for name, texts in names.items() for text in as_names(texts))
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    return tuple(map(str, names))


@attrs.define
class FileOptions:
    """How a file is written. `read_dataset` explains each option; what is None is guessed."""

    path: str
    missing: tuple[str, ...] = attrs.field(default=(), converter=as_names)
    format: Any = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    percent: str | None = None
    quote: str | None = None
    all_rows: bool | None = None

    def __attrs_post_init__(self) -> None:
        if isinstance(self.format, str):
            self.format = self.format.lower().lstrip(".")
        if self.separator is not None:
            mark = str(self.separator)
            self.separator = _SEPARATOR_NAMES.get(mark.lower(), mark)
        # For each option, whether its value is valid, and the words for those that are.
        checks = {
            "separator": (
                _SEPARATOR.fullmatch(str(self.separator)),
                "one punctuation mark, 'tab' or 'space'",
            ),
            "decimal": (self.decimal in (".", ","), "'.' or ','"),
            "thousands": (
                self.thousands in ("", ".", ",", " ", "'") and self.thousands != self.decimal,
                "a point, comma, space or apostrophe, and not the decimal mark",
            ),
            "header": (self.header in (True, False), "true or false"),
            "all_rows": (self.all_rows in (True, False), "true or false"),
            "quote": (self.quote in ('"', "'"), "a double or a single quote"),
            "skip_rows": (
                isinstance(self.skip_rows, int) and self.skip_rows >= 0,
                "a whole number from 0 up",
            ),
            "date_format": (_is_date_pattern(self.date_format), "a strptime pattern such as '%d/%m/%Y'"),
            "percent": (
                self.percent in ("points", "fraction"),
                "points (12% is 12) or fraction (12% is 0.12)",
            ),
            "encoding": (_is_encoding(self.encoding), "a text encoding such as utf-8"),
        }
        for name, (is_valid, valid_values) in checks.items():
            value = getattr(self, name)
            if value is not None and not is_valid:
                raise DataError(f"{self.path}: {option(name)} should be {valid_values}, not {value!r}")

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that `decimal` names or `thousands` implies, if either does."""
        return self.decimal or OTHER_MARK.get(self.thousands)


def _is_date_pattern(pattern: Any) -> bool:
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, TypeError, re.error):
        return False
    return "%" in pattern


def _is_encoding(encoding: Any) -> bool:
    try:
        "".encode(encoding)
    except (LookupError, ValueError, TypeError):
        return False
    return True
