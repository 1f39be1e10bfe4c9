"""CSV at the level of bytes: where records and cells end, and which mark separates the cells."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import attrs

from rulewright_formats.layout import MAX_TITLE_ROWS, Expected
from rulewright_formats.records import count_marks

_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_SAMPLE_BYTES = 200_000
#: Following a quote takes as long as a pass over this many bytes.
_BYTES_PER_QUOTE = 300
_QUOTE = ord('"')
_TO_CLOSING_QUOTE = re.compile(rb'(?:[^"]++|"")*+"')
_SPACED_CELL = re.compile(rb'"(?:[^"]++|"")*+"\S*+|\S++')
_COMMA_OUTSIDE_NUMBER = re.compile(rb",(?:(?<!\d,)|(?!\d))")


class UnclosedQuote(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


@attrs.frozen
class Dialect:
    """A quote opens a cell only at its start, after any spaces; within it, a doubled quote is a quote."""

    separator: str

    @cached_property
    def mark(self) -> bytes:
        return self.separator.encode()

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        mark = re.escape(self.separator)
        return re.compile(rf'{mark} *+(?:"((?:[^"]++|"")*+)")?([^{mark}]*+)')

    def split(self, record: bytes) -> list[str]:
        text = record.decode()
        if '"' not in text:
            return text.split(self.separator)
        return [inner.replace('""', '"') + rest for inner, rest in self._cell.findall(self.separator + text)]

    def records(self, lines: Sequence[bytes], start: int = 0) -> Iterator[tuple[int, bytes, int]]:
        """Each record that is not a blank line: the index of its first line, its bytes and its width."""
        mark = self.mark
        others = bytes(set(range(256)) - {_QUOTE, *mark})
        resume = start
        for index, line in enumerate(lines):
            if index < resume or not line or (line.isspace() and mark not in line):
                continue
            if _QUOTE not in line:
                yield index, line, count_marks(line, mark) + 1
                continue
            if count_marks(line, b'"') * _BYTES_PER_QUOTE > len(line):
                marks = line.translate(None, others).replace(b'""', b"")
                if _QUOTE not in marks:  # quotes pair up within each cell, so they hide nothing
                    yield index, line, len(marks) + 1
                    continue
            resume, hidden = self._follow_quotes(lines, index)
            record = b"\n".join(lines[index:resume])
            yield index, record, count_marks(record, mark) - hidden + 1

    def _follow_quotes(self, lines: Sequence[bytes], first: int) -> tuple[int, int]:
        """The index of the line after the record that starts at `first`, and how many marks it quotes."""
        index, line, mark = first, lines[first], self.mark
        position = hidden = 0
        while (quote := line.find(b'"', position)) >= 0:
            cell_start = line.rfind(mark, position, quote) + 1
            opens = (cell_start or not position) and not line[cell_start:quote].strip(b" ")
            position = quote + 1
            if opens:
                opened = index
                while not (closing := _TO_CLOSING_QUOTE.match(line, position)):
                    hidden += line.count(mark, position)
                    index, position = index + 1, 0
                    if index == len(lines):
                        raise UnclosedQuote(opened)
                    line = lines[index]
                hidden += closing[0].count(mark)
                position = closing.end()
                # A stray quote would swallow all rows up to the next one, which is in mid-cell.
                if index > opened and line[position:].lstrip(b" ")[:1] not in (b"", mark):
                    raise UnclosedQuote(opened)
        return index + 1, hidden


def spaces_to_tabs(line: bytes) -> bytes:
    """A line whose cells are set apart by runs of white space, with one tab for each run."""
    return b"\t".join(_SPACED_CELL.findall(line) if _QUOTE in line else line.split())


def guess_separator(lines: Sequence[bytes], expected: Expected | None) -> str:
    """The mark that gives the most rows of one width, or the most names that a model knows."""
    sample, size = [], 0
    for line in islice(filter(bytes.strip, lines), _SAMPLE_LINES):
        sample.append(line)
        size += len(line)
        if size > _SAMPLE_BYTES and len(sample) > 10:
            break
    scores = {separator: _score(sample, separator, expected) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    names, rows = scores[best][:2]
    if expected is not None and sample and not names and expected.count_names(Dialect("\t").split(sample[0])):
        return "\t"  # a single column, whose commas and spaces belong to its cells
    if names > 1 or rows > len(sample) / 2:
        return best
    spaced = _score([spaces_to_tabs(line) for line in sample], "\t", expected)
    if spaced.names > names or (not names and spaced.rows > max(rows, len(sample) * 0.6)):
        return " "
    return best if rows else ","


class _Score(NamedTuple):
    """How well a separator fits; the earlier fields count for more."""

    names: int
    rows: int
    beside_quotes: int = 0
    believable: bool = False
    width: int = 1


def _score(sample: list[bytes], separator: str, expected: Expected | None) -> _Score:
    dialect = Dialect(separator)
    mark = dialect.mark
    records: list[tuple[int, bytes, int]] = []
    try:
        records.extend(dialect.records(sample))
    except UnclosedQuote as unclosed:  # the sample may end within a cell
        records += [(0, line, line.count(mark) + 1) for line in sample[unclosed.index :]]
    widths = Counter(width for _, _, width in records if width > 1)
    width, rows = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
    if not rows:
        return _Score(0, 0)
    names = 0
    if expected is not None:
        top = [record for _, record, count in records[:MAX_TITLE_ROWS] if count == width]
        names = max((expected.count_names(dialect.split(record)) for record in top), default=0)
    beside_quotes = sum(line.count(mark + b'"') + line.count(b'"' + mark) for line in sample)
    # In 12,5;3,25;yes the commas are as regular as the semicolons.
    believable = separator != "," or any(map(_COMMA_OUTSIDE_NUMBER.search, sample))
    return _Score(names, rows, beside_quotes, believable, width)
