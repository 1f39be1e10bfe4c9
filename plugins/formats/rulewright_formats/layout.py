"""Where the table starts in a sheet of cells, and whether its first row holds the names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache

import attrs

from rulewright.data import Attribute
from rulewright_formats.dates import is_date
from rulewright_formats.grid import positional_name
from rulewright_formats.numbers import is_missing_word, is_number
from rulewright_formats.options import Reading, header_option, option

MAX_TITLE_ROWS = 40
_JUDGED_COLUMNS = 30

Row = list[str]


def tidy(text: str) -> str:
    """A cell without the spaces around it, and with each accented letter in one form."""
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())


def _loose(name: str) -> str:
    return " ".join(tidy(name).casefold().split())


def find_name(name: str, names: Mapping[str, int], taken: Collection[str] = ()) -> int | None:
    """The position of a name; failing that, of the only one not `taken` that differs in case or spaces."""
    if name in names:
        return names[name]
    key = _loose(name)
    near = [position for other, position in names.items() if _loose(other) == key and other not in taken]
    return near[0] if len(near) == 1 else None


@attrs.frozen
class Expected:
    """The columns of the model for which a file is read."""

    attributes: tuple[Attribute, ...]
    target: str | None

    @cached_property
    def names(self) -> list[str]:
        return [a.name for a in self.attributes] + ([] if self.target is None else [self.target])

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(_loose, self.names))

    def count_names(self, row: Row) -> int:
        return len(self._keys.intersection(map(_loose, row)))

    def by_position(self, width: int) -> list[str] | None:
        """The names of a file's columns if it has no header, or None if their number does not fit."""
        ours = [positional_name(position) for position in range(width)]
        if width > len(self.attributes) and set(ours) >= set(self.names):
            return ours  # the model was learnt from a file like this one, wherever its target stood
        if width in (len(self.attributes), len(self.attributes) + 1):
            return [*self.names, ""][:width]
        return None

    def could_be_data(self, row: Row) -> bool:
        cells = dict(zip(self.by_position(len(row)) or self.names, row, strict=False))
        filled = [(a, cells[a.name]) for a in self.attributes if not _is_gap(cells.get(a.name, ""))]
        if measures := [_is_measure(cell) for attribute, cell in filled if not attribute.is_nominal]:
            return any(measures)
        return not filled or any(_is_measure(cell) or cell in map(str, a.values or ()) for a, cell in filled)


@attrs.frozen
class Layout:
    """The table starts at row `start`, with or without a header."""

    start: int
    header: bool


@lru_cache(maxsize=4096)
def _is_measure(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_gap(cell: str) -> bool:
    return cell in ("", "?") or is_missing_word(cell)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


@attrs.define
class _Votes:
    """What the columns say about a row being their header."""

    word_over_numbers: int = 0
    number_over_numbers: int = 0
    new_over_repeated: int = 0
    repeated_below: int = 0

    @classmethod
    def on(cls, row: Row, below: Sequence[Row], missing: Collection[str]) -> "_Votes":
        votes = cls()
        below = [other for other in below if other != row and _filled(other) > (len(row) > 1)]
        places = range(len(row))
        for place in {*places[:_JUDGED_COLUMNS], *places[-_JUDGED_COLUMNS:]}:
            cell = row[place]
            column = [other[place] for other in below if place < len(other)]
            column = [other for other in column if not _is_gap(other) and other not in missing]
            if _is_gap(cell) or cell in missing:
                continue
            if not column:
                votes.number_over_numbers += _is_measure(cell)
            elif sum(map(_is_measure, column[:20])) > len(column[:20]) / 2:
                votes.number_over_numbers += _is_measure(cell)
                votes.repeated_below += not _is_measure(cell) and cell in column
                votes.word_over_numbers += not _is_measure(cell) and cell not in column
            elif cell in column:
                votes.repeated_below += 1
            elif len(set(column)) <= len(column) / 2:
                votes.new_over_repeated += 1
        return votes

    @property
    def convincing(self) -> bool:
        against = self.number_over_numbers + self.repeated_below
        return self.word_over_numbers + self.new_over_repeated > 0 and against == 0


def find_layout(
    rows: Sequence[Row], lines: Sequence[int], reading: Reading, expected: Expected | None
) -> Layout:
    """`rows` are the first rows that are not blank, and `lines` their line numbers."""
    last_start = 1 if reading.skip_rows is not None else min(MAX_TITLE_ROWS, len(rows))
    if expected is not None and reading.header is not False:
        counts = [expected.count_names(row) for row in rows[:last_start]]
        best = counts.index(max(counts))
        if counts[best] > 1 or (counts[best] and not expected.could_be_data(rows[best])):
            return Layout(best, True)
    # A row with only its first cell filled is a title, unless the whole table is as narrow.
    width = Counter(map(len, rows)).most_common(1)[0][0]
    is_title = [_filled(row) <= 1 and (len(row) != width or expected is None) for row in rows[:last_start]]
    start = is_title.index(False) if False in is_title else 0
    if reading.header is not False and expected is None:
        start = _pass_details(rows, lines, start, last_start, reading)
    if reading.header is not None:
        return Layout(start, reading.header)
    if expected is not None:
        return Layout(start, not expected.could_be_data(rows[start]))
    return Layout(start, _is_header(rows[start], rows[start + 1 :], lines[start], reading))


def _pass_details(rows: Sequence[Row], lines: Sequence[int], start: int, stop: int, reading: Reading) -> int:
    """Pass rows such as "Exported,2024-01-02" if a clear header follows that is fuller, or set apart."""
    for index in range(start + 1, min(stop, len(rows) - 1)):
        row, below = rows[index], rows[index + 1 :]
        fullest = max(map(_filled, rows[start:index]))
        is_fuller = _filled(row) > fullest
        if not is_fuller and lines[index] == lines[index - 1] + 1:
            continue
        votes = _Votes.on(row, below, reading.missing)
        if not votes.convincing:
            continue
        if is_fuller and (votes.word_over_numbers or fullest <= max(2, _filled(row) / 2)):
            return index
        first = _Votes.on(rows[start], below, reading.missing)
        if votes.word_over_numbers and _filled(row) > 1 and not first.convincing:
            cause = "this row is read as the header, and the rows above it are passed over."
            reading.warn(f"{cause} If that is wrong, set {option('skip_rows')}.", lines[index])
            return index
    return start


def _is_header(row: Row, below: Sequence[Row], line: int, reading: Reading) -> bool:
    votes = _Votes.on(row, below, reading.missing)
    numbers = [cell for cell in row if _is_measure(cell)]
    if not numbers:
        if votes.word_over_numbers or not votes.repeated_below:
            return True
        verdict = votes.new_over_repeated > votes.repeated_below
        sure = votes.repeated_below > 1 and not votes.new_over_repeated
    elif votes.word_over_numbers:
        verdict = votes.word_over_numbers > votes.repeated_below
        # Years are usual as names; fractions and repeats are not.
        sure = verdict and len(set(numbers)) == len(numbers) and not any("." in cell for cell in numbers)
    else:
        # Names such as 0, 1, 2 or 2019, 2020 count up.
        whole = [int(cell) for cell in numbers if re.fullmatch("[0-9]{1,4}", cell)]
        counts_up = len(whole) == len(numbers) > 1 and whole == list(range(whole[0], whole[0] + len(whole)))
        odd = votes.new_over_repeated > 0
        verdict = counts_up and not votes.repeated_below and (odd or (whole[0] == 0 and len(whole) > 2))
        sure = counts_up == odd or votes.repeated_below > 0
    if not sure:
        taken = "the header" if verdict else "data"
        cure = f"If that is wrong, set {header_option(not verdict)}."
        reading.warn(f"this row is read as {taken}, but that is a close call. {cure}", line)
    return verdict
