"""The options that settle how a file is read, and what a reading reports back."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib import import_module
from re import error as PatternError
from typing import Any

import attrs

from rulewright.data.frames import MAX_IMPLIED_CELLS
from rulewright.errors import DataError, warn
from rulewright_formats.names import Expected

MAX_COLUMNS = 200_000
#: A packed file may unpack to this many bytes, or to this multiple of its size, whichever is more.
UNPACKED_BYTES, UNPACKED_RATIO = 32 * 2**20, 250
#: Texts that cells share may come to this multiple of that.
TEXT_RATIO = 8
#: A file that is streamed may have this many cells for each of its bytes, however many that makes.
STREAMED_CELLS_PER_BYTE = 100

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


@attrs.define(kw_only=True)
class Reading(Options):
    """One reading of one file: the options given, and the guesses and warnings that arise."""

    expected: Expected | None = None
    ignored: Sequence[str] = ()
    #: The columns that the options name.
    named: Sequence[str] = ()
    streamed: bool = False
    #: The bytes of the file before it was unpacked.
    size: int = attrs.field(default=0, init=False)
    guesses: dict[str, Any] = attrs.field(factory=dict, init=False)
    warnings: list[str] = attrs.field(factory=list, init=False)
    line_word: str = attrs.field(default="line", init=False)
    #: Whether day comes first in each column, as the earlier parts of a streamed file have settled it.
    day_first: dict[str, bool] = attrs.field(factory=dict, init=False)
    #: The options of the model's training file. They settle what this file leaves open, and no more.
    hints: Options = attrs.field(init=False)
    _cells: int = attrs.field(default=0, init=False)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        remembered: Mapping[str, Any] = self.expected.remembered if self.expected else {}
        known = {name: remembered[name] for name in _REMEMBERED if name in remembered}
        self.hints = Options("The model's reading options", **known)
        self.missing += self.hints.missing
        self.percent = self.percent or self.hints.percent

    def to_remember(self) -> dict[str, Any]:
        """The options that were given, and the guesses that a shorter file might not allow."""
        found = {name: self.guesses[name] for name in ("date_format", "percent") if self.guesses.get(name)}
        if self.guesses.get("decimal") == "," or self.guesses.get("thousands") == ",":
            found["decimal"] = self.guesses.get("decimal", ".")
        found |= {name: value for name in _REMEMBERED if (value := getattr(self, name)) not in (None, ())}
        if found.keys() & {"decimal", "thousands"} and "separator" in self.guesses:
            found["separator"] = self.guesses["separator"]  # the marks hold for files of this kind
        if not isinstance(self.format, str):
            found.pop("format", None)
        return found | ({"missing": list(self.missing)} if self.missing else {})

    def usual_decimal(self, separator: str | None) -> str | None:
        """The mark to assume in 1.234 when no other number settles it."""
        hint = self.hints.decimal_mark if self.hints.separator == separator else None
        return hint or (None if separator == ";" else ".")

    def needs(self, name: str) -> bool:
        return self.expected.uses(name) if self.expected else name not in self.ignored

    @property
    def unpacked_limit(self) -> int:
        return max(UNPACKED_BYTES, UNPACKED_RATIO * self.size)

    def count_cells(self, rows: int, columns: int) -> None:
        """For a format in which a small file can stand for a huge table, before it makes these cells."""
        self._cells += rows * columns
        limit = max(MAX_IMPLIED_CELLS, STREAMED_CELLS_PER_BYTE * self.size * self.streamed)
        if self._cells > limit:
            raise self.error(f"the table has {self._cells:,} cells or more; the limit is {limit:,}")
        self.check_width(columns)

    def check_text(self, letters: int) -> None:
        """For a format that stores a long text once, however many cells hold it."""
        if letters > (limit := TEXT_RATIO * self.unpacked_limit):
            raise self.error(f"its cells hold more text than the limit of {limit // 2**20} MiB for its size")

    def check_width(self, columns: int, line: int | None = None) -> None:
        if columns > MAX_COLUMNS:
            raise self.error(f"there are more columns than the limit of {MAX_COLUMNS:,}", line)

    def library(self, module: str, extra: str) -> Any:
        try:
            return import_module(module)
        except ImportError as error:
            cure = f"pip install {module.replace('_', '-')}"
            raise self.error(f"reading this format needs the extra `{extra}`: {cure}") from error

    def error(self, cause: str, line: int | None = None, column: str | None = None) -> DataError:
        return DataError(self._placed(cause, line, column))

    def warn(self, cause: str, line: int | None = None, column: str | None = None) -> None:
        self.warnings.append(self._placed(cause, line, column))

    def emit_warnings(self) -> None:
        for message in dict.fromkeys(self.warnings):
            warn(message)

    def _placed(self, cause: str, line: int | None, column: str | None) -> str:
        place = self.path if line is None else f"{self.path}, {self.line_word} {line}"
        return f"{place}: {cause}" if column is None else f"{place}, column {quoted(column)}: {cause}"


# A model's own column names show where a header is.
_REMEMBERED = [name for name in attrs.fields_dict(Options) if name not in ("path", "header")]


def _is_date_pattern(pattern: str) -> bool:
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, TypeError, PatternError):
        return False
    return "%" in pattern
