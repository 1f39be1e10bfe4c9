"""For each tested column: what training saw, and how a cell gets the value that the rules see."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rulewright.conditions import Condition
from rulewright.conditions import expressions as tree
from rulewright.data import Attribute, Floats, Integers, Mask, Table, Value
from rulewright.data.values import PANDAS_GAPS, Matcher, folded
from rulewright.hooks.parameters import Positive, Share
from rulewright.literals import single_precision
from rulewright.runtime.stored import Stored

_BLOOM_HASHES = 3
_ROWS_A_BLOCK = 2048

#: Pairs of a float32 and the threshold that it stands for, such as (0.800000011920929, 0.8).
Snaps = tuple[tuple[float, float], ...]


class ColumnProfile(Stored):
    """What the training rows held in one column. Any field may be unknown, as it is for printed rules.

    Attributes
    ----------
    gaps : float or None
        The share of the rows in which it was missing.
    fill : str, number, bool or None
        The typical value that stands in for a gap, if training had none.
    edges : list of float
        For numbers, the upper ends of the bins.
    shares : list of float
        The share of the rows in each bin or listed category, then with other values, then with a gap.
    sizes : list of float
        The first decile, the median and the last decile of the absolute values, without zeros.
    size_range : list of float
        Two round numbers between which all those absolute values lie.
    novelty : float or None
        For categories, the share of rows whose category occurred once. That is how often to expect a new one.
    sketch : str or None
        A Bloom filter of the categories that are not listed, in base 64.
    rows : float or None
        If all this is from a sample of the model's rows: how many independent rows that was worth.
    """

    gaps: Share | None = None
    fill: Value | None = None
    edges: list[float] = []  # noqa: RUF012
    shares: list[Share] = []  # noqa: RUF012
    sizes: list[Positive] = []  # noqa: RUF012
    size_range: list[Positive] = []  # noqa: RUF012
    novelty: Share | None = None
    sketch: str | None = None
    rows: Positive | None = None

    @property
    def had_no_gaps(self) -> bool:
        """Whether every training row is known to have had a value."""
        return self.fill is not None if self.gaps is None else self.gaps == 0

    def unseen(self, attribute: Attribute, table: Table) -> Mask:
        """Tell which rows have a category that training did not. `attribute` is the model's own."""
        n_listed = len(attribute.values or ())
        unlisted = (table.attribute(attribute.name).values or ())[n_listed:]
        is_new: Any = np.ones(len(unlisted), dtype=bool)
        if self.sketch and unlisted:
            bits = np.unpackbits(np.frombuffer(base64.b64decode(self.sketch), np.uint8))
            is_new = ~bits[bloom_positions(unlisted, len(bits))].all(axis=1)
        return np.isin(table.column(attribute.name), n_listed + np.flatnonzero(is_new))


def sizes_of(cells: Floats) -> Floats:
    """Give the absolute values of the cells that are finite and not zero."""
    sizes: Floats = np.abs(cells[np.isfinite(cells) & (cells != 0)])
    return sizes


def typical_sizes(cells: Floats) -> list[float]:
    """Give `ColumnProfile.sizes` for these cells, or nothing if they have no such sizes."""
    ordered = np.sort(sizes_of(cells))
    if not len(ordered):
        return []
    ranks = (np.array([0.1, 0.5, 0.9]) * (len(ordered) - 1)).round().astype(np.intp)
    sizes = [float(f"{size:.2g}") for size in ordered[ranks]]
    return sizes if all(0 < size < np.inf for size in sizes) else []


def bloom_positions(values: Sequence[Value], n_bits: int) -> Integers:
    """Give the bits that each value sets in a Bloom filter: `positions[value, hash]`."""
    texts = (folded(value).encode(errors="replace") for value in values)
    digests = b"".join(hashlib.blake2b(text, digest_size=4 * _BLOOM_HASHES).digest() for text in texts)
    return np.asarray(np.frombuffer(digests, "<u4").reshape(-1, _BLOOM_HASHES) % n_bits)


def tests_of(conditions: Iterable[Condition]) -> list[tree.Expression]:
    """Give the single tests of which these conditions are made."""
    return [test for condition in conditions for test in tree.tests_in(condition.expression())]


def named_categories(conditions: Iterable[Condition]) -> dict[str, list[Value]]:
    """Give the values that these conditions name, by column."""
    named: dict[str, list[Value]] = {}
    for condition in conditions:
        for name, value in tree.named_values(condition.expression()):
            named.setdefault(name, []).append(value)
    return named


def confusable(values: Sequence[Value], named: Collection[Value]) -> list[Value]:
    """Give the other values that, were they not known, would pass for a gap or for a spelling of a named one."""
    matcher = Matcher(list(dict.fromkeys(named)))
    gap_words = set(matcher.gap_words)
    return [
        value
        for value in values
        if value not in named
        and (
            folded(value) in gap_words
            or value in PANDAS_GAPS
            or matcher.key(value) in matcher.claims
            or matcher.find(value) is not None
        )
    ]


def float32_snaps(conditions: Iterable[Condition]) -> dict[str, Snaps]:
    """Find the thresholds that, held in a float32 column, would fall on their own wrong side.

    As a float32, 0.8 is a little above 0.8, yet `x > 0.8` must not match it.
    """
    thresholds: dict[str, set[tuple[float, bool]]] = {}
    for test in tests_of(conditions):
        match test:
            case tree.Compare(tree.Cell(name, False), operator, value):
                thresholds.setdefault(name, set()).add((value, operator in ("<=", ">")))
    snaps: dict[str, Snaps] = {}
    for name, tested in thresholds.items():
        values = np.unique([value for value, _ in tested])
        for value, cuts_above in sorted(tested):
            single = single_precision(value)
            crosses_another = np.ptp(values.searchsorted([value, single], "right" if cuts_above else "left"))
            # Past 2^24 a float32 is a whole number in its own right, and a long threshold was never typed.
            was_typed = abs(value) < 2**24 and float(f"{value:.7g}") == value
            if single != value and (single > value) == cuts_above and was_typed and not crosses_another:
                snaps[name] = (*snaps.get(name, ()), (single, value))
    return snaps


def apply_schema(
    table: Table, profiles: Mapping[str, ColumnProfile], snaps: Mapping[str, Snaps], tested: Sequence[str]
) -> Table:
    """Give the table as the rules see it, with gaps filled and float32 values snapped. `table` is not changed."""
    changes: list[tuple[str, Any, Any]] = []
    fills = {name: profile.fill for name, profile in profiles.items() if profile.fill is not None}
    if fills and np.isnan(table.values.min(initial=0)):
        for name, fill in fills.items():
            attribute = table.attribute(name)
            gaps = np.flatnonzero(np.isnan(table.column(name)))
            changes.append((name, gaps, attribute.codes[fill] if attribute.is_nominal else fill))
    for name in _columns_with_float32(table, snaps):
        cells = table.column(name)
        singles, thresholds = np.array(snaps[name]).T
        rows = np.flatnonzero(np.isin(cells, singles))
        changes.append((name, rows, thresholds[singles.searchsorted(cells[rows])]))
    if any(len(rows) for _, rows, _ in changes):
        table = table.select(tested)
        for name, rows, values in changes:
            table.column(name)[rows] = values
    return table


def _columns_with_float32(table: Table, names: Collection[str]) -> list[str]:
    """Find those columns that hold a number which is exactly a float32, in one pass in any memory order."""
    if not names:
        return []
    positions = [table.positions[name] for name in names]
    has_float32 = np.zeros(len(names), dtype=bool)
    for start in range(0, len(table), _ROWS_A_BLOCK):
        block = table.values[start : start + _ROWS_A_BLOCK, positions]
        has_float32 |= (block.view(np.uint64) << np.uint64(35) == 0).any(axis=0)  # the last 29 bits are 0
    return [name for name, has_one in zip(names, has_float32, strict=True) if has_one]
