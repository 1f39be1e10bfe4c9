"""One reading of one file: its options and limits, and the guesses and warnings that arise."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import attrs

from rulewright.data.frames import MAX_IMPLIED_CELLS
from rulewright.errors import DataError, warn
from rulewright_formats.messages import option, quoted
from rulewright_formats.names import Expected
from rulewright_formats.options import Options

MAX_COLUMNS = 200_000
#: A packed file may unpack to this many bytes, or to this multiple of its size, whichever is more.
UNPACKED_BYTES, UNPACKED_RATIO = 32 * 2**20, 250
#: Texts that cells share may come to this multiple of that.
TEXT_RATIO = 8
#: A file that is streamed may have this many cells for each of its bytes, however many that makes.
STREAMED_CELLS_PER_BYTE = 100

# A model's own column names show where a header is.
_REMEMBERED = [name for name in attrs.fields_dict(Options) if name not in ("path", "header")]


@attrs.define(kw_only=True)
class Reading(Options):
    """What a format's `read` gets as its `options`."""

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
    #: The columns that had per cent signs.
    percent_columns: list[str] = attrs.field(factory=list, init=False)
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
        if self.percent_columns:
            found["percent_columns"] = list(dict.fromkeys(self.percent_columns))
        return found | ({"missing": list(self.missing)} if self.missing else {})

    def usual_decimal(self, separator: str | None) -> str | None:
        """The mark to assume in 1.234 when no other number settles it."""
        hint = self.hints.decimal_mark if self.hints.separator == separator else None
        return hint or (None if separator == ";" else ".")

    def doubt_percent(self, column: str, taken: str) -> None:
        """For a model that does not say how it read per cent."""
        read, other = ("12", "fraction") if taken == "points" else ("0.12", "points")
        self.warn(
            f"12% is read as {read}, since the model does not say what it learnt from. If its rules agree, "
            f"set {option('percent', taken)}; if not, --percent {other}.",
            column=column,
        )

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
