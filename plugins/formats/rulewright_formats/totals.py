"""Finding the rows of totals that a report puts among its data, wherever they stand."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from rulewright.data import Floats, Integers, Mask
from rulewright_formats.cells import FileCells, Texts
from rulewright_formats.measures import read_measures
from rulewright_formats.messages import option
from rulewright_formats.numbers import is_missing_word, is_number
from rulewright_formats.parts import ColumnKind, Part, join_parts
from rulewright_formats.reading import Reading

_SAYS_TOTAL = re.compile(r"\b((sub)?totals?|summe|gesamt)\b|^(sum|all):?$", re.IGNORECASE | re.MULTILINE)
#: A total sums at least this many rows, since a sum of one number and zeros is just an equal number.
_MIN_SUMMED_ROWS = 2
#: A model's batch may be tiny, and only a few of its columns are read. So to rule out chance, a row that is not exact
#: or does not say "Total" must sum so many there.
_MIN_SUMMED_IN_BATCH = 10
_SUM_TOLERANCE = 1e-6
#: A lone total may be this far from the sum, since it also covers the rows that were left out for lack of a label.
_LONE_TOLERANCE = 0.1
#: A model's batch still has those rows, so there only the rounding of the others parts it from their sum.
_ROUNDING_TOLERANCE = 1e-3
#: In a file that is read in parts, more rows than this that say "Total" are of a category such as "total loss".
_MAX_KEPT_ROWS = 200_000
#: Each level of subtotals, and the grand total, counts every row once more.
_MAX_LEVELS = 3
#: A number that is known only by its size must be so many times the usual one, or sums would agree by chance.
_MIN_TIMES_USUAL = 1000


def find_total_rows(
    columns: Sequence[FileCells], n_rows: int, target: FileCells | None, other_sums: Mapping[int, float] = {}
) -> Mask:
    """Mark the rows of totals.

    Rows that say "Total" are such if, in some column, they add up to what the other rows do. So is a lone one
    whose label is a number or a dash, and the only one that does not recur. Failing those, the rows that repeat no
    category are, or the largest of them, if they add up in that way in most of the columns that they fill.

    Parameters
    ----------
    columns : sequence of FileCells
        The columns, which have been through `read_measures`.
    n_rows : int
        Their length.
    target : FileCells or None
        The target, if it holds classes.
    other_sums : mapping of int to float, optional
        By the position of a column, its sum over any rows that are not given.
    """
    numeric = [cells for cells in columns if cells.kind == "numeric"]
    nominal = [cells.texts for cells in columns if cells.kind == "nominal"]
    if target:
        nominal.append(target.texts)

    says_total = _says_total(nominal, n_rows)
    is_new = np.ones(n_rows, dtype=bool)
    for texts in nominal:
        is_new &= np.append(texts.counts() == 1, True)[texts.codes]
    is_lone = says_total.sum() == 1
    if is_lone and target and _has_stray_label(target.texts, int(says_total.argmax())):
        return says_total
    if says_total.any():
        for cells in numeric:
            tolerance = _lone_tolerance(cells) if is_lone else _SUM_TOLERANCE
            if _sum_the_rest(says_total, cells, other_sums, tolerance):
                return says_total

    if is_new.any() and any(map(_has_enough_addends, numeric)):
        peaks = [np.fmax(np.abs(cells.numbers), 0).argmax() for cells in numeric]
        is_largest = np.arange(n_rows) == np.bincount(peaks).argmax()
        for rows in (is_new, is_new & is_largest):
            if 0 < _MIN_SUMMED_ROWS * rows.sum() < n_rows:
                n_filled = sum(np.isfinite(cells.numbers[rows]).any() for cells in numeric)
                peaked = [cells for cells, peak in zip(numeric, peaks, strict=True) if rows[peak]]
                n_summed = sum(_sum_the_rest(rows, cells, other_sums, _SUM_TOLERANCE) for cells in peaked)
                if n_summed > n_filled / 2:
                    return rows
    return np.zeros(n_rows, dtype=bool)


def has_grand_total(largest: Floats, sums: Floats, sizes: Floats) -> bool:
    """Tell whether one of very many numbers is the total of the others.

    They are known only in groups of one sign: by the largest magnitude, the sum and the size of each.
    """
    total = largest.max(initial=0)
    times_counted = np.arange(2, _MAX_LEVELS + 2)
    adds_up = np.isclose(times_counted * total, abs(sums.sum()), rtol=_SUM_TOLERANCE, atol=0).any()
    n_addends = sizes[largest > 0].sum()
    return bool(adds_up and total * n_addends > _MIN_TIMES_USUAL * np.abs(sums).sum())


def warn_of_totals(reading: Reading, lines: Integers) -> None:
    """Keep a warning that the rows on these lines are left out."""
    cause = f"{len(lines)} row(s) of totals are left out; this is the first."
    reading.warn(f"{cause} If they are data, set {option('all_rows')}.", int(lines[0]))


class StreamedTotals:
    """Finds the totals in a file that is read in parts.

    It keeps the first part, the rows that say "Total", and those that have a column's largest number so far. Of the
    other rows it keeps only the sums.
    """

    def __init__(self) -> None:
        self._kept: list[Part] = []
        self._n_kept = 0
        self._kinds: dict[int, ColumnKind | None] = {}
        self._peaks: dict[int, float] = defaultdict(float)
        self._other_sums: dict[int, float] = defaultdict(float)

    def add(self, part: Part, columns: Sequence[FileCells]) -> None:
        """Take in the next part, whose columns have been through `read_measures`."""
        nominal = [cells.texts for cells in columns if cells.kind == "nominal"]
        numeric = {cells.position: _addends(cells) for cells in columns if cells.kind == "numeric"}
        says_total = _says_total(nominal, len(part.lines))
        is_first_part = not self._kept
        is_kept = np.full(len(part.lines), is_first_part)
        if self._n_kept < _MAX_KEPT_ROWS:
            is_kept |= says_total
        for position, numbers in numeric.items():
            magnitudes = np.abs(numbers) * ~says_total
            if magnitudes.max() > self._peaks[position]:
                self._peaks[position] = magnitudes.max()
                is_kept[magnitudes.argmax()] = True
        for position, numbers in numeric.items():
            self._other_sums[position] += numbers[~is_kept].sum()
        self._kept.append(part.take(is_kept))
        self._n_kept += is_kept.sum()
        self._kinds = {cells.position: cells.kind for cells in columns}

    def lines(self, reading: Reading) -> Integers:
        """Give the lines of the totals, once all parts are in."""
        part = join_parts(self._kept)
        columns = [FileCells(part, position, reading, kind) for position, kind in self._kinds.items()]
        read_measures(columns, part, reading)
        return part.lines[find_total_rows(columns, len(part.lines), None, self._other_sums)]


def _says_total(nominal: Sequence[Texts], n_rows: int) -> Mask:
    says_total = np.zeros(n_rows, dtype=bool)
    for texts in nominal:
        if _SAYS_TOTAL.search("\n".join(texts.values)):
            says_total |= texts.by_row(map(_SAYS_TOTAL.search, texts.values)).astype(bool)
    return says_total


def _lone_tolerance(cells: FileCells) -> float:
    """Give how far from a column's sum the only row that says "Total" may be."""
    if not cells.reading.expected:
        return _LONE_TOLERANCE
    return _ROUNDING_TOLERANCE if _has_enough_addends(cells) else _SUM_TOLERANCE


def _has_enough_addends(cells: FileCells) -> bool:
    return not cells.reading.expected or int(np.count_nonzero(_addends(cells))) > _MIN_SUMMED_IN_BATCH


def _addends(cells: FileCells) -> Floats:
    return np.nan_to_num(cells.numbers, posinf=0, neginf=0)


def _has_stray_label(labels: Texts, row: int) -> bool:
    """Tell whether a row's label is the only one that stands just once, and is a number or a dash or the like."""
    code = labels.codes[row]
    label = labels.values[code]
    return np.flatnonzero(labels.counts() == 1).tolist() == [code] and (
        is_number(label) or is_missing_word(label)
    )


def _sum_the_rest(rows: Mask, cells: FileCells, other_sums: Mapping[int, float], tolerance: float) -> bool:
    """Tell whether the marked rows of a column are totals of its other rows."""
    numbers = _addends(cells)
    totals = numbers[rows]
    rest = numbers[~rows]
    if _MIN_SUMMED_ROWS * len(totals) > np.count_nonzero(rest):
        return False
    # Sums of flags, or of a few set amounts, may agree by chance. Totals exceed their parts, and mostly differ.
    if np.abs(totals).max() <= np.abs(rest).max() or len(totals) > 2 * len(np.unique(totals)):
        return False
    levels = np.arange(1, min(len(totals), _MAX_LEVELS) + 1)
    sum_of_rest = rest.sum() + other_sums.get(cells.position, 0)
    return bool(np.isclose(totals.sum(), levels * sum_of_rest, rtol=tolerance, atol=0).any())
