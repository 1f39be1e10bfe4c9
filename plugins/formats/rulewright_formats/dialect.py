"""How a CSV file sets its cells apart and quotes them."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from typing import Any

import attrs

from rulewright.data.values import BOOLEANS
from rulewright_formats.layout import MAX_TITLE_ROWS, Row, is_gap, is_measure
from rulewright_formats.reading import MAX_COLUMNS, Reading
from rulewright_formats.sheets import Line

_SEPARATORS = "\t;|,"
_SAMPLE_LINES, _SAMPLE_LETTERS = 100, 100_000
#: clevercsv is slow, so it sees only this many lines, and this much of each.
_CLEVER_LINES, _CLEVER_LETTERS = 20, 500
_SPACED_CELL = re.compile(rb'"(?:[^"\\]++|""|\\.)*+"\S*+|\S++')
_EMPTY_LINES = re.compile(r"\n*+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_BARE_MISSING = ("NA", "NaN", "nan", "NULL")


class UnclosedQuote(Exception):
    """`rest` is the text from the start of that row, or None if no more text can close the quote."""

    def __init__(self, line: int, rest: str | None) -> None:
        self.line, self.rest = line, rest


@attrs.frozen
class Dialect:
    """A quote opens a cell only at its start, after any spaces. Within it, a doubled quote is a quote."""

    separator: str
    quote: str = '"'
    backslashes: bool = False
    #: Words that are missing where they have no quotes, as in R.
    bare_missing: tuple[str, ...] = ()

    @cached_property
    def _inner(self) -> str:
        quote = self.quote
        return rf"(?:[^{quote}\\]++|{quote * 2}|\\{'.' * self.backslashes})*+"

    @cached_property
    def _row(self) -> re.Pattern[str]:
        mark, quote = re.escape(self.separator), self.quote
        cell = rf" *+(?:{quote}{self._inner}{quote}|(?!{quote}))[^{mark}\n]*+"
        return re.compile(rf"{cell}(?:{mark}{cell})*+(?=\n)", re.DOTALL)

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        mark, quote = re.escape(self.separator), self.quote
        return re.compile(rf"{mark} *+(?:({quote})({self._inner}){quote})?([^{mark}]*+)", re.DOTALL)

    def lines(self, text: str, number: int = 1) -> Iterator[Line]:
        """The rows of a text that ends in a line feed, for those that are too irregular for pyarrow."""
        mark, start = self.separator, 0
        while start < len(text):
            row = text[start : text.index("\n", start)]
            if not row:  # a run of empty lines counts as one
                row = _EMPTY_LINES.match(text, start + 1)[0]  # type: ignore[index]
                yield number, []
            elif self.quote not in row:
                cells = row.split(mark, MAX_COLUMNS) if mark in row or row.strip() else []
                yield number, [self._text("", "", cell) for cell in cells] if self.bare_missing else cells
            elif match := self._row.match(text, start):
                row = match[0]
                found = self._cell.findall(mark + row)
                # A stray quote would swallow all rows up to the next one, which is in mid-cell.
                if "\n" in row and any("\n" in inner and rest.strip() for _, inner, rest in found):
                    raise UnclosedQuote(number, None)
                yield number, list(starmap(self._text, found))
            else:
                raise UnclosedQuote(number, text[start:])
            start, number = start + len(row) + 1, number + row.count("\n") + 1

    def _text(self, quote: str, inner: str, rest: str) -> str:
        if not quote:
            return "#N/A" if rest in self.bare_missing else rest  # a gap that is no blank
        if self.backslashes and "\\" in inner:
            return re.sub(r"""\\([\\'"%ntr])""", lambda match: _ESCAPES.get(match[1], match[1]), inner) + rest
        return inner.replace(quote * 2, quote) + rest

    def with_bare_missing(self, header: str, rows: str, reading: Reading) -> "Dialect":
        """Where all text is in quotes, NA without them is missing."""
        if not re.search(rf"{self.quote}\w+{self.quote}", header + rows):
            return self
        found = self._cell.findall(self.separator + rows.replace("\n", self.separator))
        unquoted = {rest.strip() for quote, _, rest in found if not quote}
        if not all(is_gap(cell) or cell.lower() in BOOLEANS or is_measure(cell) for cell in unquoted):
            return self
        # A model may have learnt such a word as a category.
        attributes = reading.expected.attributes if reading.expected else ()
        learnt = {word for word in _BARE_MISSING for attribute in attributes if word in attribute.codes}
        words = [
            word for word in _BARE_MISSING if word not in learnt or f"{self.quote}{word}{self.quote}" in rows
        ]
        return attrs.evolve(self, bare_missing=tuple(words))


def spaces_to_tabs(text: str) -> str:
    """Lines whose cells are set apart by runs of white space, with one tab for each run."""
    lines = text.encode().split(b"\n")  # as bytes, so that a no-break space stays within its number
    cells = (_SPACED_CELL.findall(line) if b'"' in line else line.split() for line in lines)
    return b"\n".join(map(b"\t".join, cells)).decode()


def first_lines(text: str, count: int = _SAMPLE_LINES) -> list[str]:
    """Those that are not blank; fewer if they are long."""
    sample: list[str] = []
    for match in re.finditer(r"^[^\S\n]*+\S.*+", text, re.MULTILINE):
        sample.append(match[0])
        if len(sample) >= count or (len(sample) > 10 and match.end() > _SAMPLE_LETTERS):
            break
    return sample


def guess_dialect(text: str, separator: str | None, reading: Reading) -> Dialect:
    """clevercsv is asked only where there is a doubt, since it takes longer than reading most files."""
    separator = separator or _guess_separator(first_lines(text), reading)
    mark = re.escape(separator)
    single = "'" in text and not re.search(f'[{mark}\n]"', "\n" + text)
    sign, pattern = (
        ("'", rf"(?:^|{mark}) *+'[^'\n]*+' *+(?:{mark}|$)") if single else ('\\"', rf'\\"[^{mark}\n"]')
    )
    lines = [line for line in text.split("\n") if sign in line][: 50 * _CLEVER_LINES] if sign in text else []
    if telling := [line.replace(separator + " ", separator) for line in lines if re.search(pattern, line)]:
        found, dialect = _ask_clevercsv(telling, [separator]), Dialect(separator, sign[-1], backslashes=True)
        with suppress(UnclosedQuote):  # as in '90s
            if found and found.quotechar == dialect.quote and (single or found.escapechar == "\\"):
                return (
                    dialect if all(list(dialect.lines(line + "\n")) for line in lines) else Dialect(separator)
                )
    return Dialect(separator)


def _ask_clevercsv(lines: list[str], separators: list[str]) -> Any:
    import clevercsv

    sample = "".join(line[:_CLEVER_LETTERS] + "\n" for line in lines[-_CLEVER_LINES:])
    return clevercsv.Detector().detect(sample, delimiters=separators)


def _guess_separator(sample: list[str], reading: Reading) -> str:
    """The mark that gives the most names that a model knows, or the most rows of one width."""
    text, expected = "".join(line + "\n" for line in sample), reading.expected
    marks = dict.fromkeys(_SEPARATORS + (reading.hints.separator or "").strip(" "))
    scores = {mark: _score(text, mark, reading) for mark in marks if mark in text}
    names, rows = max(scores.values(), default=(0, 0))
    if expected is not None and sample and not names and expected.count_names([sample[0].strip('" ')]):
        return "\t"  # a single column, whose commas and spaces belong to its cells
    if names <= 1 and rows <= len(sample) / 2:
        spaced = _score(spaces_to_tabs(text), "\t", reading)
        if spaced[0] > names or (not names and spaced[1] > max(rows, len(sample) * 0.6)):
            return " "
    best = [mark for mark, score in scores.items() if rows and score == (names, rows)]
    found = len(best) > 1 and _ask_clevercsv(sample, best)
    return str(found.delimiter) if found and found.delimiter in best else (best or [","])[0]


def _score(text: str, separator: str, reading: Reading) -> tuple[int, int]:
    rows: list[Row] = []
    try:
        rows.extend(row for _, row in Dialect(separator).lines(text))
    except UnclosedQuote as unclosed:  # the sample may end within a cell
        rows += [line.split(separator, MAX_COLUMNS) for line in text.split("\n")[unclosed.line - 1 :]]
    rows = [row for row in rows if len(row) > 1]
    widths = Counter(map(len, rows))
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
    # R's header lacks a cell above the row names.
    top = [row for row in rows[:MAX_TITLE_ROWS] if len(row) in (width, width - 1)]
    names = max(map(reading.expected.count_names, top), default=0) if reading.expected else 0
    return names, count
