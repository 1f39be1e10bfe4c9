"""The options that say how a file is written."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from re import error as PatternError
from typing import Any

import attrs

from rulewright.errors import DataError
from rulewright_formats.messages import option

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

Names = str | Sequence[str]
#: Texts such as "column=a,b", or a mapping from columns to their lists.
ByColumn = Names | Mapping[str, Any]


def as_names(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, Mapping):
        return tuple(f"{name}={text}" for name, texts in names.items() for text in as_names(texts))
    return tuple(map(str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))


def _format(given: Any) -> Any:
    return given.lower().lstrip(".") if isinstance(given, str) else given


def _separator(text: str | None) -> str | None:
    return None if text is None else _SEPARATOR_NAMES.get(str(text).lower(), str(text))


@attrs.define
class Options:
    """How a file is written. What is None is guessed."""

    path: str
    missing: tuple[str, ...] = attrs.field(default=(), converter=as_names)
    format: Any = attrs.field(default=None, converter=_format)
    encoding: str | None = None
    separator: str | None = attrs.field(default=None, converter=_separator)
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    percent: str | None = None

    def __attrs_post_init__(self) -> None:
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
            raise self._refuse("separator", "one punctuation mark, 'tab' or 'space'")
        if self.decimal not in (None, ".", ","):
            raise self._refuse("decimal", "'.' or ','")
        if self.thousands not in (None, "", ".", ",", " ", "'") or self.thousands == (self.decimal or 0):
            raise self._refuse("thousands", "a point, comma, space or apostrophe, and not the decimal mark")
        if self.header not in (None, True, False):
            raise self._refuse("header", "true or false")
        if self.skip_rows is not None and (not isinstance(self.skip_rows, int) or self.skip_rows < 0):
            raise self._refuse("skip_rows", "a whole number from 0 up")
        if self.date_format is not None and not _is_date_pattern(self.date_format):
            raise self._refuse("date_format", "a strptime pattern such as '%d/%m/%Y'")
        if self.percent not in (None, "points", "fraction"):
            raise self._refuse("percent", "points (12% is 12) or fraction (12% is 0.12)")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError, TypeError):
                raise self._refuse("encoding", "a text encoding such as utf-8") from None

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")

    def _refuse(self, name: str, wish: str) -> DataError:
        return DataError(f"{self.path}: {option(name)} should be {wish}, not {getattr(self, name)!r}")


def _is_date_pattern(pattern: str) -> bool:
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, TypeError, PatternError):
        return False
    return "%" in pattern
