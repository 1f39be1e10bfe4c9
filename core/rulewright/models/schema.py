"""For each tested column: what training saw, and how a cell gets the value that the rules see."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.conditions import expressions as tree
from rulewright.data import Attribute, Floats, Integers, Mask, Table, Value
from rulewright.data.values import GAP_WORDS, folded
from rulewright.hooks.parameters import Positive, Share
from rulewright.literals import single_precision
from rulewright.runtime.stored import Stored

#: Of a column with more values than this, a model keeps only those that its rules name.
MANY_VALUES = 30
#: Stands for a usual value that no rule names, and that the model therefore does not keep.
ANOTHER = "(another value)"

_DESCRIBED_ROWS = 20_000
_DECILES = np.linspace(0.1, 0.9, 9)
# A Bloom filter this small takes one new value in ten for an old one, so it cannot confirm that a value was seen.
_BITS_A_VALUE, _HASHES = 5, 3

Snaps = tuple[tuple[float, float], ...]


class Column(Stored):
    """Any field may be unknown, as it is for printed rules.

    gaps: the share of training rows in which it was missing.
    fill: the typical value, for which a gap is taken if training had none.
    edges, shares: the training rows by bin or by listed category, then those with other values, then the gaps.
    sizes: the tenth, the median and the ninth tenth of the numbers' sizes, without zeros.
    novelty: the share of rows whose category occurred once, which is how often to expect a new one.
    sketch: a Bloom filter of the categories that are not listed.
    """

    gaps: Share | None = None
    fill: Value | None = None
    edges: list[float] = []  # noqa: RUF012
    shares: list[Share] = []  # noqa: RUF012
    sizes: list[Positive] = []  # noqa: RUF012
    novelty: Share | None = None
    sketch: str | None = None

    @classmethod
    def of_numbers(cls, cells: Floats, weights: Floats | None) -> Self:
        some = slice(None, None, len(cells) // _DESCRIBED_ROWS + 1)
        gaps, cells = float(np.average(np.isnan(cells), weights=weights)), cells[some]
        cells = np.sort(cells) if weights is None else cells  # all that follows is then quicker
        present = np.sort(cells[np.isfinite(cells)])
        edges = np.unique(
            present[(_DECILES * (len(present) - 1)).astype(np.intp)] if len(present) else present
        )
        # Rounded up, so that no one row's value is stored, and equal values stay in one bin.
        unit = 10.0 ** (np.floor(np.log10(np.ptp(edges) if len(edges) > 1 else 1)) - 4)
        with np.errstate(over="ignore"):
            edges = np.unique([float(f"{edge:.15g}") for edge in (np.floor(edges / unit) + 1) * unit])
        column = cls(gaps=min(gaps, 1.0), edges=edges[np.isfinite(edges)].tolist(), sizes=sizes_of(present))
        return column.with_shares(cells, None if weights is None else weights[some], len(column.edges) + 2)

    def with_shares(self, cells: Floats, weights: Floats | None, bins: int) -> Self:
        return self.model_copy(update={"shares": self.shares_of(cells, weights, bins).round(6).tolist()})

    def shares_of(self, cells: Floats, weights: Floats | None, bins: int) -> Floats:
        places = np.searchsorted(self.edges, cells) if self.novelty is None else np.fmin(cells, bins - 2)
        counts = np.bincount(np.where(np.isnan(cells), bins - 1, places).astype(np.intp), weights, bins)
        return np.asarray(counts / (counts.sum() or 1))

    def unseen(self, known: Attribute, table: Table) -> Mask:
        """The rows whose category training did not have."""
        listed = len(known.values or ())
        others = (table.attribute(known.name).values or ())[listed:]
        is_new: Any = np.ones(len(others), dtype=bool)
        if self.sketch and others:
            bits = np.unpackbits(np.frombuffer(base64.b64decode(self.sketch), np.uint8))
            is_new = ~bits[_hashed(others, len(bits))].all(axis=1)
        return np.isin(table.column(known.name), listed + np.flatnonzero(is_new))


def sizes_of(cells: Floats) -> list[float]:
    sizes = np.sort(np.abs(cells[np.isfinite(cells) & (cells != 0)]))
    places = (np.array([0.1, 0.5, 0.9]) * (len(sizes) - 1)).round().astype(np.intp)
    found = [float(f"{size:.3g}") for size in sizes[places]] if len(sizes) else []
    return found if all(0 < size < np.inf for size in found) else []


def described(
    table: Table, weights: Floats | None, conditions: Sequence[Condition], names: Iterable[str], fills: bool
) -> tuple[dict[str, Attribute], dict[str, Column]]:
    """For these tested columns of the training table: their attributes with the values to keep, and their figures."""
    tests = [test for condition in conditions for test in tree.tests_in(condition.expression())]
    asked_for_gaps = {test.name for test in tests if isinstance(test, tree.IsMissing)}
    named: dict[str, set[Value]] = {}
    for name, value in (pair for test in tests for pair in tree.named_values(test)):
        named.setdefault(name, set()).add(value)
    attributes, columns = {}, {}
    for name in names:
        attribute, cells = table.attribute(name), np.ascontiguousarray(table.column(name))
        if attribute.is_nominal:
            attribute, column = _of_categories(attribute, cells, weights, named.get(name, set()))
        else:
            column = Column.of_numbers(cells, weights)
            column.fill = None if column.gaps else _median(cells, weights)
        if not fills or column.gaps or name in asked_for_gaps:
            column.fill = None
        attributes[name], columns[name] = attribute, column
    return attributes, columns


def _median(cells: Floats, weights: Floats | None) -> float:
    some = slice(None, None, len(cells) // _DESCRIBED_ROWS + 1)
    return float(
        np.quantile(
            cells[some], 0.5, method="inverted_cdf", weights=None if weights is None else weights[some]
        )
    )


def _of_categories(
    attribute: Attribute, cells: Floats, weights: Floats | None, named: Collection[Value]
) -> tuple[Attribute, Column]:
    values, present = attribute.values or (), ~np.isnan(cells)
    codes = cells[present].astype(np.intp)
    counts = np.bincount(codes, None if weights is None else weights[present], len(values))
    usual = values[int(counts.argmax())] if values else None
    column = Column(
        gaps=min(1.0, float(np.average(~present, weights=weights))),
        novelty=float(np.sum(np.bincount(codes) == 1)) / max(len(codes), 1),
        fill=usual,
    )
    if len(values) > MANY_VALUES and not attribute.ordered:
        kept = dict.fromkeys(value for value in values if value in named) | dict.fromkeys(
            confusable(values, named)
        )
        if others := [value for value in values if value not in kept]:
            bits = np.zeros(-(-_BITS_A_VALUE * len(others) // 8) * 8, dtype=bool)
            bits[_hashed(others, len(bits))] = True
            column.sketch = base64.b64encode(np.packbits(bits).tobytes()).decode()
        if usual not in kept:
            column.fill, kept[ANOTHER] = ANOTHER, None
        attribute = attrs.evolve(attribute, values=tuple(kept))
        cells = np.array([*(attribute.codes.get(value, len(kept)) for value in values), np.nan])[
            np.nan_to_num(cells, nan=-1).astype(np.intp)
        ]
    return attribute, column.with_shares(cells, weights, len(attribute.values or ()) + 2)


def confusable(values: Sequence[Value], named: Collection[Value]) -> list[Value]:
    """The other values that, if they were not known, would pass for a gap or for a spelling of a named one."""
    matcher = Attribute("", tuple(named)).matcher
    others = (value for value in values if value not in named)
    return [value for value in others if folded(value) in GAP_WORDS or matcher.key(value) in matcher.claims]


def _hashed(values: Sequence[Value], size: int) -> Integers:
    texts = (folded(value).encode(errors="replace") for value in values)
    digests = b"".join(hashlib.blake2b(text, digest_size=4 * _HASHES).digest() for text in texts)
    return np.asarray(np.frombuffer(digests, "<u4").reshape(-1, _HASHES) % size)


def snaps_of(conditions: Iterable[Condition]) -> dict[str, Snaps]:
    """For each column, the thresholds that a float32 would put on their other side, each after that float32."""
    cuts: dict[str, set[tuple[float, bool]]] = {}
    for test in (test for condition in conditions for test in tree.tests_in(condition.expression())):
        if (
            isinstance(test, tree.Compare)
            and isinstance(test.quantity, tree.Cell)
            and not test.quantity.is_date
        ):
            cuts.setdefault(test.quantity.name, set()).add((test.value, test.operator in ("<=", ">")))
    snaps = {}
    for name, own in cuts.items():
        values, pairs = np.unique([value for value, _ in own]), []
        for value, upward in sorted(own):
            single = single_precision(value)
            crossed = np.ptp(values.searchsorted([value, single], "right" if upward else "left"))
            # Past 2^24 a float32 is a whole number of its own, and a long threshold is no value that was typed.
            is_typed = abs(value) < 2**24 and float(f"{value:.7g}") == value
            if single != value and (single > value) == upward and is_typed and not crossed:
                pairs.append((single, value))
        if pairs:
            snaps[name] = tuple(pairs)
    return snaps


def applied(
    table: Table, columns: Mapping[str, Column], snaps: Mapping[str, Snaps], names: Sequence[str]
) -> Table:
    """The table as the rules see it. `names` are the tested columns."""
    fills = {name: own.fill for name, own in columns.items() if own.fill is not None}
    fills = fills if fills and np.isnan(table.values.min(initial=0)) else {}
    changes: list[tuple[str, Any, Any]] = []
    for name, fill in fills.items():
        value = table.attribute(name).codes[fill] if table.attribute(name).is_nominal else fill
        changes.append((name, np.flatnonzero(np.isnan(table.column(name))), value))
    for name in _with_singles(table, snaps):
        cells, (singles, doubles) = table.column(name), np.array(snaps[name]).T
        rows = np.flatnonzero(np.isin(cells, singles))
        changes.append((name, rows, doubles[singles.searchsorted(cells[rows])]))
    if changes := [own for own in changes if len(own[1])]:
        table = table.select(names)
    for name, rows, values in changes:
        table.column(name)[rows] = values
    return table


def _with_singles(table: Table, names: Collection[str]) -> list[str]:
    """Those columns that hold a number which is exactly a float32. One pass finds them, in any memory order."""
    positions, found = [table.positions[name] for name in names], np.zeros(len(names), dtype=bool)
    for start in range(0, len(table) if names else 0, 2048):
        block = table.values[start : start + 2048, positions]
        found |= (block.view(np.uint64) << np.uint64(35) == 0).any(axis=0)
    return [name for name, holds in zip(names, found, strict=True) if holds]
