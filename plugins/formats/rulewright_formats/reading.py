"""The state of reading one file: its options and limits, and the guesses and warnings that arise."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import attrs

from rulewright.data.frames import MAX_IMPLIED_CELLS
from rulewright.errors import DataError
from rulewright_formats.messages import option, quoted
from rulewright_formats.names import Expected
from rulewright_formats.options import FileOptions

MAX_COLUMNS = 200_000
#: A packed file may unpack to this many bytes, or to `UNPACKED_RATIO` times its size if that is more.
UNPACKED_BYTES = 32 * 2**20
UNPACKED_RATIO = 250
#: Texts that many cells share may add up to this multiple of the unpacked limit.
TEXT_RATIO = 8
#: A file that is streamed may have this many cells for each of its bytes, however many that makes.
STREAMED_CELLS_PER_BYTE = 100

#: A model remembers the options but for these, which speak of one file only. Its names show where a header is.
_FORGOTTEN_OPTIONS = ("path", "header", "quote", "all_rows")
_REMEMBERED_OPTIONS = [name for name in attrs.fields_dict(FileOptions) if name not in _FORGOTTEN_OPTIONS]


@attrs.define(kw_only=True, slots=False)
class Reading(FileOptions):
    """The state of reading one file, which a format's `read` gets as its `options`.

    Attributes
    ----------
    expected : Expected or None
        The model for which the file is read. It is None for a training file.
    ignored : sequence of str
        The columns of a training file that need not be parsed.
    named : sequence of str
        The columns of a training file that an option names, so that their cells are needed as they were typed.
    streamed : bool
        Whether the parts of the file are used one at a time, and not held all at once.
    size : int
        The bytes of the file before it was unpacked.
    hints : FileOptions
        The options of the model's training file. They settle what this file leaves open, and no more.
    guesses : dict
        The values that were guessed for options, by the options' names.
    warnings : list of str
        The warnings so far. They are emitted once the file is read.
    line_word : {"line", "row"}
        What messages call a row of this format.
    usual_decimal : str or None
        The decimal mark to assume in 1.234 when no other number settles it. With None, that is an error.
    firm_decimal : bool
        Whether the format itself wrote numbers with that mark, so that other numbers cannot overrule it.
    day_first : dict of str to bool
        For each column of dates, whether the parts so far had the day before the month.
    date_formats : dict of str to str
        For each of those columns, a pattern with that order.
    percent_columns : list of str
        The columns that had per cent signs.
    quoted_words : list of str
        The words, such as NA, that are categories in quotes and missing without them.
    """

    expected: Expected | None = None
    ignored: Sequence[str] = ()
    named: Sequence[str] = ()
    streamed: bool = False

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        remembered = self.expected.remembered if self.expected else {}
        hints = {name: remembered[name] for name in _REMEMBERED_OPTIONS if name in remembered}
        self.hints = FileOptions("The model's reading options", **hints)
        self.missing += self.hints.missing
        self.percent = self.percent or self.hints.percent
        self.size = 0
        self.guesses: dict[str, Any] = {}
        self.warnings: list[str] = []
        self.line_word = "line"
        self.usual_decimal: str | None = "."
        self.firm_decimal = False
        self.day_first: dict[str, bool] = {}
        self.date_formats: dict[str, str] = {}
        self.percent_columns: list[str] = []
        self.quoted_words: list[str] = []
        self._n_cells = 0

    def to_remember(self) -> dict[str, Any]:
        """Give what a model keeps: the options that were set, and the guesses that a shorter file may not allow."""
        guesses = self.guesses
        kept: dict[str, Any] = {name: guesses[name] for name in ("date_format", "percent") if name in guesses}
        has_unusual_mark = "," in (guesses.get("decimal"), guesses.get("thousands"))
        if has_unusual_mark or ("decimal" in guesses and guesses.get("separator") == ";"):
            kept["decimal"] = guesses.get("decimal", ".")
        for name in _REMEMBERED_OPTIONS:
            value = getattr(self, name)
            if value not in (None, ()):
                kept[name] = list(value) if name == "missing" else value
        if kept.keys() & {"decimal", "thousands"} and "separator" in guesses:
            kept["separator"] = guesses["separator"]  # the marks hold only for files of this kind
        if not isinstance(self.format, str):
            kept.pop("format", None)
        if len(set(self.date_formats.values())) > 1:
            kept["date_formats"] = [f"{name}={pattern}" for name, pattern in self.date_formats.items()]
        if self.quoted_words:
            kept["quoted_words"] = self.quoted_words
        if self.percent_columns:
            kept["percent_columns"] = list(dict.fromkeys(self.percent_columns))
        return kept

    def decimal_for(self, separator: str | None) -> str | None:
        """Give the decimal mark that is usual in a file with this separator. With semicolons, none is."""
        if self.hints.separator == separator and self.hints.decimal_mark:
            return self.hints.decimal_mark
        return None if separator == ";" else "."

    def date_format_for(self, column: str) -> str | None:
        """Give the pattern that a column's dates had in the model's training file, if it is remembered."""
        for entry in self.expected.remembered.get("date_formats", ()) if self.expected else ():
            name, _, pattern = entry.rpartition("=")
            if name == column:
                return str(pattern)
        return self.hints.date_format

    def note_guess(self, name: str, column: str) -> None:
        """Add a column to the guess for an option that lists columns, such as `dates`."""
        self.guesses.setdefault(name, []).append(column)

    def warn_of_percent(self, column: str, percent: str) -> None:
        """Warn that per cent is read in this way, for a model that does not say how its training file was."""
        number = "12" if percent == "points" else "0.12"
        other = "fraction" if percent == "points" else "points"
        self.warn(
            f"12% is read as {number}, since the model does not say what it learnt from. If its rules agree, "
            f"set {option('percent', percent)}; if not, --percent {other}.",
            column=column,
        )

    def needs(self, name: str) -> bool:
        """Tell whether the column of this name must be parsed."""
        return self.expected.uses(name) if self.expected else name not in self.ignored

    @property
    def unpacked_limit(self) -> int:
        """The most bytes that the file may unpack to."""
        return max(UNPACKED_BYTES, UNPACKED_RATIO * self.size)

    def count_cells(self, n_rows: int, n_columns: int) -> None:
        """Check the limit on cells before they are made, where a small file can stand for a huge table."""
        self._n_cells += n_rows * n_columns
        limit = max(MAX_IMPLIED_CELLS, STREAMED_CELLS_PER_BYTE * self.size if self.streamed else 0)
        if self._n_cells > limit:
            raise self.error(f"the table has {self._n_cells:,} cells or more; the limit is {limit:,}")
        self.check_width(n_columns)

    def check_text(self, n_letters: int) -> None:
        """Check the limit on text, where a format stores a long text once for many cells."""
        limit = TEXT_RATIO * self.unpacked_limit
        if n_letters > limit:
            raise self.error(f"its cells hold more text than the limit of {limit // 2**20} MiB for its size")

    def check_width(self, n_columns: int, line: int | None = None) -> None:
        """Check the limit on columns."""
        if n_columns > MAX_COLUMNS:
            raise self.error(f"there are more columns than the limit of {MAX_COLUMNS:,}", line)

    def import_extra(self, module: str, extra: str) -> Any:
        """Import an optional library, or say how to install it."""
        try:
            return import_module(module)
        except ImportError as error:
            raise self.error(
                f"reading this format needs the extra `{extra}`: pip install {module}"
            ) from error

    def error(self, cause: str, line: int | None = None, column: str | None = None) -> DataError:
        """Make an error that names the file, and the line and column if they are given."""
        location = self.path
        if line is not None:
            location += f", {self.line_word} {line}"
        if column is not None:
            location += f", column {quoted(column)}"
        return DataError(f"{location}: {cause}")

    def warn(self, cause: str, line: int | None = None, column: str | None = None) -> None:
        """Keep a warning that is worded as `error` would word it."""
        self.warnings.append(str(self.error(cause, line, column)))
