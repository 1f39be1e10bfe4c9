"""Where the table starts in a sheet of cells, and whether its first row holds the names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

import attrs

from rulewright_formats.dates import is_date
from rulewright_formats.messages import header_option, option
from rulewright_formats.names import Expected
from rulewright_formats.numbers import is_missing_word, is_number
from rulewright_formats.parts import GAPS
from rulewright_formats.reading import Reading

MAX_TITLE_ROWS = 40
_JUDGED_COLUMNS = 30

Row = list[str]


@attrs.frozen
class Layout:
    """The table starts at row `start`, with or without a header."""

    start: int
    header: bool


@lru_cache(maxsize=4096)
def is_measure(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_period(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", cell)) or (not is_number(cell) and is_date(cell))


def is_gap(cell: str) -> bool:
    return cell in GAPS or is_missing_word(cell)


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
            column = [other for other in column if not is_gap(other) and other not in missing]
            if is_gap(cell) or cell in missing:
                continue
            if not column:
                votes.number_over_numbers += is_measure(cell)
            elif sum(map(is_measure, column[:20])) > len(column[:20]) / 2:
                votes.number_over_numbers += is_measure(cell)
                votes.repeated_below += not is_measure(cell) and cell in column
                votes.word_over_numbers += not is_measure(cell) and cell not in column
            elif cell in column:
                votes.repeated_below += 1
            elif len(set(column)) <= len(column) / 2:
                votes.new_over_repeated += 1
        return votes

    @property
    def convincing(self) -> bool:
        against = self.number_over_numbers + self.repeated_below
        return self.word_over_numbers + self.new_over_repeated > 0 and against == 0


def _could_be_data(row: Row, expected: Expected) -> bool:
    cells = dict(zip(expected.by_position(len(row)) or expected.names, row, strict=False))
    filled = [(a, cells[a.name]) for a in expected.attributes if not is_gap(cells.get(a.name, ""))]
    if measures := [is_measure(cell) for attribute, cell in filled if not attribute.is_nominal]:
        return any(measures)
    return not filled or any(is_measure(cell) or a.matcher.find(cell) is not None for a, cell in filled)


def find_layout(rows: Sequence[Row], lines: Sequence[int], reading: Reading) -> Layout:
    """`rows` are the first rows that are not blank, and `lines` their line numbers."""
    expected, skipped = reading.expected, sum(line <= (reading.hints.skip_rows or 0) for line in lines)
    last_start = 1 if reading.skip_rows is not None else min(MAX_TITLE_ROWS + skipped, len(rows))
    if expected is not None and reading.header is not False:
        counts = [expected.count_names(row) for row in rows[:last_start]]
        best = counts.index(max(counts))
        if counts[best] > 1 or (counts[best] and not _could_be_data(rows[best], expected)):
            return Layout(best, True)
    if expected is not None and 0 < skipped < last_start and not _could_be_data(rows[skipped - 1], expected):
        return Layout(skipped, reading.header or not _could_be_data(rows[skipped], expected))
    # A row with only its first cell filled is a title, unless the whole table is as narrow.
    width = Counter(map(len, rows)).most_common(1)[0][0]
    is_title = [_filled(row) <= 1 and (len(row) != width or expected is None) for row in rows[:last_start]]
    start = is_title.index(False) if False in is_title else 0
    if reading.header is not False and expected is None:
        start = _pass_details(rows, lines, start, last_start, reading)
    if reading.header is not None:
        return Layout(start, reading.header)
    if expected is not None:
        return Layout(start, not _could_be_data(rows[start], expected))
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
    numbers = [cell for cell in row if is_measure(cell)]
    if len(set(numbers)) == len(numbers) > 1 and all(map(_is_period, numbers)) and not votes.repeated_below:
        under = [
            own for other in below[:20] for cell, own in zip(row, other, strict=False) if is_measure(cell)
        ]
        if sum(map(_is_period, under)) < len(under) / 2:
            return True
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
