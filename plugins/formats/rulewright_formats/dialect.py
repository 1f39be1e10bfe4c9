"""The dialect of a CSV file: how it sets its cells apart and quotes them.

clevercsv decides wherever there is a choice. It is not asked where one separator alone gives the most rows of one
width, since loading it takes longer than reading most files, and it cannot use the names that a model knows.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from typing import Any

import attrs

from rulewright.data.values import BOOLEANS
from rulewright_formats.layout import MAX_TITLE_ROWS, NumberedRow, is_gap, is_measure
from rulewright_formats.reading import MAX_COLUMNS, Reading

_SEPARATORS = "\t;|,"
#: A sample has this many lines, or only `_MIN_SAMPLE_LINES` if they are longer than `_SAMPLE_LETTERS` in all.
_SAMPLE_LINES = 100
_MIN_SAMPLE_LINES = 11
_SAMPLE_LETTERS = 100_000
#: clevercsv is slow, so it sees only this many lines, and this much of each.
_DETECTOR_LINES = 20
_DETECTOR_LETTERS = 500
#: Spaces may be the separator if more than this share of the lines have the same number of words.
_SPACED_SHARE = 0.6
#: An unusual way of quoting must fit this many of the lines that have its sign.
_CHECKED_LINES = 1000

_QUOTED_CELL = re.compile(r'(?<![^\s,;|])(?:"[^"]*+")++')
_SPACED_CELL = re.compile(rb'"(?:[^"\\]++|""|\\.)*+"\S*+|\S++')
_LINE_OR_EMPTY_LINES = re.compile(r"\n*(?=\n)|.*")
_ESCAPE = re.compile(r"""\\([\\'"%ntr])""")
_ESCAPED_LETTERS = {"n": "\n", "t": "\t", "r": "\r"}
_BARE_MISSING = ("NA", "NaN", "nan", "NULL")


@attrs.define
class UnclosedQuote(Exception):
    """A quote opens a cell and does not close it.

    Attributes
    ----------
    line : int
        The line on which the row starts.
    rest : str
        The text from there on, if more text may yet close the quote, and else empty.
    """

    line: int = 0
    rest: str = ""


@attrs.frozen
class CsvDialect:
    """A way to write CSV. A quote opens a cell only at its start, after any spaces, and is doubled within it.

    Attributes
    ----------
    separator, quote : str
        The character between cells, and the one around them.
    backslashes : bool
        Whether a backslash within quotes escapes the next character, as in Weka's files.
    bare_missing : sequence of str
        The words that are missing where they have no quotes, as NA is in R's files.
    """

    separator: str
    quote: str = '"'
    backslashes: bool = False
    bare_missing: Sequence[str] = ()

    @cached_property
    def _within_quotes(self) -> str:
        quote = self.quote
        escape = r"\\." if self.backslashes else r"\\"
        return rf"(?:[^{quote}\\]++|{quote}{quote}|{escape})*+"

    @cached_property
    def _row(self) -> re.Pattern[str]:
        mark = re.escape(self.separator)
        cell = rf" *+(?:{self.quote}{self._within_quotes}{self.quote}|(?!{self.quote}))[^{mark}\n]*+"
        return re.compile(rf"{cell}(?:{mark}{cell})*+(?=\n)", re.DOTALL)

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        """A separator and a cell. It captures the quote, the text within quotes, and the bare text after them."""
        mark = re.escape(self.separator)
        return re.compile(
            rf"{mark} *+(?:({self.quote})({self._within_quotes}){self.quote})?([^{mark}]*+)", re.DOTALL
        )

    def split_rows(self, text: str, line: int = 1) -> Iterator[NumberedRow]:
        """Split a text that starts on this `line` and ends in a line feed. A run of empty lines is one row.

        This is for rows that are too irregular for pyarrow. The module `csv` would not tell which cells had
        quotes, and would let a stray quote swallow rows.
        """
        mark = self.separator
        start = 0
        while start < len(text):
            row = _LINE_OR_EMPTY_LINES.match(text, start)[0]  # type: ignore[index]
            if self.quote not in row:
                cells = row.split(mark, MAX_COLUMNS) if mark in row or row.strip() else []
                yield line, [self._cell_text("", "", cell) for cell in cells] if self.bare_missing else cells
            elif match := self._row.match(text, start):
                row = match[0]
                pieces = self._cell.findall(mark + row)
                # A stray quote would swallow all rows up to the next quote, which then stands in mid-cell.
                if "\n" in row and any("\n" in inner and bare.strip() for _, inner, bare in pieces):
                    raise UnclosedQuote(line)
                yield line, list(starmap(self._cell_text, pieces))
            else:
                raise UnclosedQuote(line, text[start:])
            start += len(row) + 1
            line += row.count("\n") + 1

    def _cell_text(self, quote: str, inner: str, bare: str) -> str:
        if not quote:
            return "#N/A" if bare in self.bare_missing else bare  # missing, but without making its row blank
        if self.backslashes and "\\" in inner:
            return _ESCAPE.sub(lambda match: _ESCAPED_LETTERS.get(match[1], match[1]), inner) + bare
        return inner.replace(quote * 2, quote) + bare

    def with_bare_missing(self, header: str, rows: str, reading: Reading) -> "CsvDialect":
        """Make words such as NA missing where they have no quotes, if all other text in the first rows has them."""
        if not re.search(rf"{self.quote}\w+{self.quote}", header + rows):
            return self
        pieces = self._cell.findall(self.separator + rows.replace("\n", self.separator))
        unquoted = {bare.strip() for quote, _, bare in pieces if not quote}
        if not all(is_gap(cell) or cell.lower() in BOOLEANS or is_measure(cell) for cell in unquoted):
            return self
        # A model may have learnt such a word as a category, from a file that did not tell it from a gap.
        expected = reading.expected
        attributes = expected.attributes if expected else ()
        remembered = expected.remembered.get("quoted_words", ()) if expected else ()
        reading.quoted_words = [
            word for word in _BARE_MISSING if f"{self.quote}{word}{self.quote}" in rows or word in remembered
        ]
        words = tuple(
            word
            for word in _BARE_MISSING
            if word in reading.quoted_words or not any(word in a.codes for a in attributes)
        )
        return attrs.evolve(self, bare_missing=words)


def spaces_to_tabs(block: bytes) -> bytes:
    """Put one tab for each run of white space between cells. A no-break space stays within its number."""
    rows = (_SPACED_CELL.findall(line) if b'"' in line else line.split() for line in block.split(b"\n"))
    return b"\n".join(map(b"\t".join, rows))


def first_lines(text: str, count: int = _SAMPLE_LINES) -> list[str]:
    """Give the first lines that are not blank, and fewer of them if they are long."""
    sample = []
    for match in re.finditer(r"^[^\S\n]*+\S.*+", text, re.MULTILINE):
        sample.append(match[0])
        if len(sample) >= (count if match.end() <= _SAMPLE_LETTERS else min(count, _MIN_SAMPLE_LINES)):
            break
    return sample


def guess_separator(text: str, reading: Reading) -> str:
    """Choose the separator that shows the most names of a model's columns, or else the most rows of one width.

    A space stands for any run of white space.
    """
    sample = first_lines(text)
    lines = _QUOTED_CELL.sub('""', "\n".join(sample)).split("\n")
    top = [line.replace('"', "") for line in sample[:MAX_TITLE_ROWS]]
    count_names = reading.expected.count_names if reading.expected else lambda row: 0
    scores = {}
    for mark in _SEPARATORS + (reading.hints.separator or "").strip(" "):
        n_names = max((count_names(line.split(mark)) for line in top if mark in line), default=0)
        scores[mark] = n_names, _count_regular(lines, mark)
    n_names, n_regular = max(scores.values())
    if not n_names and count_names(top[:1]):
        return "\t"  # a single column, whose commas and spaces belong to its cells
    if (
        not n_names
        and n_regular <= len(lines) / 2
        and _count_regular(lines, None) > _SPACED_SHARE * len(lines)
    ):
        return " "
    best = [mark for mark in scores if n_regular and scores[mark] == (n_names, n_regular)] or [","]
    detected = len(best) > 1 and _detect(sample, best)
    return str(detected.delimiter) if detected and detected.delimiter in best else best[0]


def _count_regular(lines: list[str], separator: str | None) -> int:
    """Count the lines that have the most usual number of cells, but for those with a single cell."""
    widths = Counter(len(line.split(separator, MAX_COLUMNS)) for line in lines)
    del widths[1]
    return max(widths.values(), default=0)


def guess_quoting(text: str, separator: str) -> CsvDialect:
    """Give the standard dialect, unless the text has single quotes around cells, or backslashes before quotes."""
    mark = re.escape(separator)
    if "'" in text and not re.search(f'[{mark}\n]"', "\n" + text):
        sign = "'"
        evidence = rf"(?:^|{mark}) *+'[^'\n]*+' *+(?:{mark}|$)"
    else:
        sign = '\\"'
        evidence = rf'\\"[^{mark}\n"]'
    if sign in text:
        lines = [line for line in text.split("\n") if sign in line][:_CHECKED_LINES]
        examples = [line.replace(separator + " ", separator) for line in lines if re.search(evidence, line)]
        detected = examples and _detect(examples, [separator])
        if detected and sign in (detected.quotechar, detected.escapechar + detected.quotechar):
            dialect = CsvDialect(separator, detected.quotechar, backslashes=True)
            with suppress(UnclosedQuote):  # as in '90s
                for line in lines:
                    list(dialect.split_rows(line + "\n"))
                return dialect
    return CsvDialect(separator)


def _detect(lines: list[str], separators: list[str]) -> Any:
    import clevercsv

    sample = "".join(line[:_DETECTOR_LETTERS] + "\n" for line in lines[-_DETECTOR_LINES:])
    return clevercsv.Detector().detect(sample, delimiters=separators)
