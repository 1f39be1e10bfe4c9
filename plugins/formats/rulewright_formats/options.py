"""The options that settle how a file is read, and what a reading reports back."""

import shlex
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from re import error as PatternError
from typing import Any, TypedDict

import attrs

from rulewright.errors import DataError, suggest

FORMATS = ("arff", "csv", "tsv", "xlsx", "parquet")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

Names = str | Sequence[str]


class ReadOptions(TypedDict, total=False):
    """How a file is written. What is left out, or None, is guessed."""

    missing: Names
    format: str | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    thousands: str | None
    header: bool | None
    skip_rows: int | None
    date_format: str | None
    sheet: str | int | None


def as_names(names: Names | None) -> tuple[str, ...]:
    if names is None:
        return ()
    return tuple(map(str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))


def option(name: str, value: str | None = None) -> str:
    """An option as the command line spells it, and as Python and YAML do."""
    shown = ""
    if value is not None:
        word = value.replace("_", "").isalnum() and len(value) <= 40
        shown = " " + (value if word else shlex.quote(value) if quoted(value)[1:-1] == value else "...")
        shown = f" '{value}'" if value in (",", ".") else shown
    return f"--{name.replace('_', '-')}{shown} ({name}= in Python or YAML)"


def header_option(header: bool) -> str:
    return f"--{'' if header else 'no-'}header (header= in Python or YAML)"


def quoted(text: str) -> str:
    """A user's text as part of a message: short, and with control characters spelt out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[str]) -> str:
    return ", ".join(map(quoted, texts[:5])) + (", ..." if len(texts) > 5 else "")


def _format(name: str | None) -> str | None:
    return None if name is None else str(name).lower().lstrip(".")


def _separator(text: str | None) -> str | None:
    return None if text is None else _SEPARATOR_NAMES.get(str(text).lower(), str(text))


@attrs.define
class Reading:
    """One reading of one file: the options given, and the guesses and warnings that arise."""

    path: str
    missing: tuple[str, ...] = attrs.field(default=(), converter=as_names)
    format: str | None = attrs.field(default=None, converter=_format)
    encoding: str | None = None
    separator: str | None = attrs.field(default=None, converter=_separator)
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    guesses: dict[str, Any] = attrs.field(factory=dict, init=False)
    warnings: list[str] = attrs.field(factory=list, init=False)
    line_word: str = attrs.field(default="line", init=False)

    def __attrs_post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise self.error(f"{option('format')} is {self.format!r}. {suggest(self.format, FORMATS)}")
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

    def error(self, cause: str, line: int | None = None, column: str | None = None) -> DataError:
        return DataError(self._placed(cause, line, column))

    def warn(self, cause: str, line: int | None = None, column: str | None = None) -> None:
        self.warnings.append(self._placed(cause, line, column))

    def _placed(self, cause: str, line: int | None, column: str | None) -> str:
        place = self.path if line is None else f"{self.path}, {self.line_word} {line}"
        return f"{place}: {cause}" if column is None else f"{place}, column {quoted(column)}: {cause}"

    def _refuse(self, name: str, wish: str) -> DataError:
        return self.error(f"{option(name)} should be {wish}, not {getattr(self, name)!r}")


def _is_date_pattern(pattern: str) -> bool:
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, TypeError, PatternError):
        return False
    return "%" in pattern
