"""Where the table starts in a sheet of cells, and whether its first row holds the names.

All functions here look only at the first rows of a file that are not blank.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import mode

import attrs

from rulewright_formats.dates import is_date
from rulewright_formats.messages import NO_HEADER, listed, option
from rulewright_formats.names import Expected
from rulewright_formats.numbers import WITH_POINT, is_missing_word, is_number
from rulewright_formats.parts import GAPS
from rulewright_formats.reading import Reading

MAX_TITLE_ROWS = 40
#: A row is judged by this many columns at each of its ends, and a column's type by this many of its cells.
_JUDGED_COLUMNS = 30
_JUDGED_ROWS = 20
#: A name is often a value of its column too, as "smoker" is. So a word that is none outweighs this many that are.
_NEW_WORD_VOTES = 4

Row = list[str]
#: The line on which a row starts, and its cells. An empty line has none.
NumberedRow = tuple[int, Row]


@lru_cache(maxsize=4096)
def is_measure(cell: str) -> bool:
    """Tell whether a cell is a number or a date."""
    return is_number(cell) or is_date(cell)


def is_gap(cell: str) -> bool:
    """Tell whether a cell may be a missing value."""
    return cell in GAPS or is_missing_word(cell)


def count_filled(row: Row) -> int:
    """Count the cells that are not empty."""
    return len(row) - row.count("")


def _is_period(cell: str) -> bool:
    """Tell whether a cell is a year or a date, as the name of a column may be."""
    return bool(re.fullmatch(r"(19|20)\d\d", cell)) or is_date(cell)


@attrs.define
class _Votes:
    """The numbers of columns that speak for and against a row being the header."""

    #: For: a word stands over numbers or dates.
    word_over_numbers: int = 0
    #: For: the values below repeat each other, but not this one.
    new_over_repeated: int = 0
    #: Against: a number or date stands over others.
    number_over_numbers: int = 0
    #: Against: the same word stands below.
    repeated_below: int = 0

    @property
    def are_all_for(self) -> bool:
        """Whether some columns speak for a header, and none against."""
        n_against = self.number_over_numbers + self.repeated_below
        return self.word_over_numbers + self.new_over_repeated > 0 and not n_against


def _count_votes(row: Row, below: Sequence[Row], reading: Reading) -> _Votes:
    def has_value(cell: str) -> bool:
        return not is_gap(cell) and cell not in reading.missing

    votes = _Votes()
    min_filled = min(2, len(row))  # a row with less is a note
    below = [other for other in below if other != row and count_filled(other) >= min_filled]
    for position, cell in enumerate(row):
        if _JUDGED_COLUMNS <= position < len(row) - _JUDGED_COLUMNS or not has_value(cell):
            continue
        column = [other[position] for other in below if position < len(other) and has_value(other[position])]
        top = column[:_JUDGED_ROWS]
        is_numeric = sum(map(is_measure, top)) > len(top) / 2
        if is_measure(cell) and (is_numeric or not column):
            votes.number_over_numbers += 1
        elif cell in column:
            votes.repeated_below += 1
        elif is_numeric:
            votes.word_over_numbers += 1
        elif 0 < len(set(column)) <= len(column) / 2:
            votes.new_over_repeated += 1
    return votes


def find_layout(rows: Sequence[Row], lines: Sequence[int], reading: Reading) -> tuple[int, bool]:
    """Find where the table starts among the first `rows`, which stand on these `lines`.

    Returns
    -------
    start : int
        The index of the table's first row.
    has_header : bool
        Whether that row holds the names.
    """
    n_skipped = sum(line <= (reading.hints.skip_rows or 0) for line in lines)  # in the model's training file
    candidates = rows[: MAX_TITLE_ROWS + n_skipped if reading.skip_rows is None else 1]
    header = reading.header
    if expected := reading.expected:
        n_names = list(map(expected.count_names, candidates))
        most = max(n_names)
        best = n_names.index(most)
        if header is not False and (most > 1 or (most and not _could_be_data(rows[best], expected))):
            return best, True
        if 0 < n_skipped < len(candidates) and not _could_be_data(rows[n_skipped - 1], expected):
            return n_skipped, header or not _could_be_data(rows[n_skipped], expected)

    # A row with only one cell filled is a title. For a model it is data, if it is as wide as the others.
    data_width = expected and mode(map(len, rows))
    start = next(
        (index for index, row in enumerate(candidates) if count_filled(row) > 1 or len(row) == data_width), 0
    )
    if expected:
        return start, not _could_be_data(rows[start], expected) if header is None else header
    if header is not False:
        start = _pass_details(rows, lines, start, len(candidates), reading)
    if header is None:
        header = _is_header(rows[start], rows[start + 1 :], lines[start], reading)
    return start, header


def _could_be_data(row: Row, expected: Expected) -> bool:
    """Tell whether a row has any cell that fits the model's attribute at its position."""
    cells = dict(zip(expected.by_position(len(row)) or expected.names, row, strict=False))
    filled = [(a, cells[a.name]) for a in expected.attributes if not is_gap(cells.get(a.name, ""))]
    if any(cell == a.name and cell not in (a.values or ()) for a, cell in filled):  # a name such as 2024
        return False
    if measure_cells := [cell for attribute, cell in filled if not attribute.is_nominal]:
        return any(map(is_measure, measure_cells))
    return not filled or any(is_measure(cell) or a.matcher.find(cell) is not None for a, cell in filled)


def _pass_details(rows: Sequence[Row], lines: Sequence[int], start: int, stop: int, reading: Reading) -> int:
    """Pass rows such as "Exported,2024-01-02" if a clear header follows that is fuller, or is set apart."""
    for index in range(start + 1, min(stop, len(rows) - 1)):
        n_filled = count_filled(rows[index])
        most_above = max(map(count_filled, rows[start:index]))
        is_fuller = n_filled > most_above
        if not is_fuller and lines[index] == lines[index - 1] + 1:
            continue
        below = rows[index + 1 :]
        votes = _count_votes(rows[index], below, reading)
        if not votes.are_all_for:
            continue
        # A header may leave its first column, the index, without a name.
        most_names = max(count_filled(row[1:]) + 1 for row in rows[start:index])
        if is_fuller and (votes.word_over_numbers or most_names <= max(2, n_filled / 2)):
            return index
        if (
            votes.word_over_numbers
            and n_filled > 1
            and not _count_votes(rows[start], below, reading).are_all_for
        ):
            reading.warn(
                "this row is read as the header, and the rows above it are passed over. If that is wrong, set "
                f"{option('skip_rows')}.",
                lines[index],
            )
            return index
    return start


def _is_header(row: Row, below: Sequence[Row], line: int, reading: Reading) -> bool:
    """Judge whether the first row of a training table holds the names. Where nothing settles that, ask."""
    if any(name in row and not is_measure(name) for name in filter(None, reading.named)):
        return True  # an option calls a column by it
    votes = _count_votes(row, below, reading)
    if any(map(is_measure, row)):
        is_header = _is_header_with_numbers(row, below, votes)
    else:
        is_header = _is_header_of_words(row, below, votes)
    if is_header is None:
        raise reading.error(
            f"this row may be the header or data: {listed(row)}. Set --header or {NO_HEADER}.",
            line,
        )
    return is_header


def _is_header_of_words(row: Row, below: Sequence[Row], votes: _Votes) -> bool | None:
    """Judge a row without numbers or dates. Give None if it can be either."""
    if votes.word_over_numbers:
        return True
    if votes.repeated_below > 1 + _NEW_WORD_VOTES * votes.new_over_repeated:
        return False
    # A row that recurs may be a repeated header, or the only combination in which its values occur.
    return True if votes.new_over_repeated >= votes.repeated_below and row not in below else None


def _is_header_with_numbers(row: Row, below: Sequence[Row], votes: _Votes) -> bool | None:
    """Judge a row with numbers or dates, which may be names as years are. Give None if it can be either."""
    names = list(filter(is_measure, row))
    are_distinct = len(set(names)) == len(names)
    # Numbers that are names often go in equal steps, as 0, 1, 2 and 400, 410, 420 do.
    numbers = [WITH_POINT.parse(name) or 0 for name in names]
    steps = {round(later - earlier, 6) for earlier, later in pairwise(numbers)}
    are_series = len(names) > 2 and len(steps) == 1 and 0 not in steps
    if votes.word_over_numbers > votes.repeated_below:
        # A single word beside fractions or repeats may be a faulty cell.
        could_be_names = are_series or (are_distinct and "." not in "".join(names))
        return True if could_be_names or votes.word_over_numbers > 1 else None

    n_new_words = votes.word_over_numbers + votes.new_over_repeated
    if not are_distinct or votes.repeated_below > n_new_words:
        return False
    if len(names) + n_new_words > 1 and all(map(_is_period, names)):
        pairs = (pair for other in below[:_JUDGED_ROWS] for pair in zip(row, other, strict=False))
        under = [cell for name, cell in pairs if is_measure(name)]
        if sum(map(_is_period, under)) < len(under) / 2:
            return True  # years or dates stand over other values
    if are_series:
        counts_from_zero = numbers[:2] == [0, 1] and (len(numbers) > 3 or row not in below)
        return True if n_new_words or counts_from_zero else None
    return None if n_new_words and all(map(str.isdigit, names)) and row not in below else False
