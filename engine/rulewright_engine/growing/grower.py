"""Grows many rules side by side: each step is a few kernel calls for all of them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.conditions import Condition, without_redundant
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import Either, OneOf
from rulewright.models.rules import Body
from rulewright.pipeline.constraints import Constraints
from rulewright.search import Examples, Objective, Refiner
from rulewright_engine.bits import Bits, packed
from rulewright_engine.counting import forms, value_sets
from rulewright_engine.counting.encoding import Catalogue
from rulewright_engine.growing import kernels
from rulewright_engine.growing.columns import MAX_BINS, encode_refiners
from rulewright_engine.growing.layout import Layout

# Histograms are filled this many bins at a time.
_BINS_A_CALL = 1 << 20
# Of over so many columns, only a rule's first new condition is sought in all. A shortlist has up to twice so many.
_MANY_COLUMNS, _SHORTLIST = 256, 32
# A table of few rows, whose columns would have more bins in all than this, gets a bin for so many rows.
_AMPLE_BINS, _ROWS_A_BIN = 1 << 15, 8
_NO_WEIGHTS = np.empty(0)
# In a rule's complexity, a condition is worth this many nats of choice among sets, and `or missing` this part.
_NATS_A_CONDITION, _OR_MISSING = 4.0, 0.25
# Seeds are bounds at these quantiles, and the most common categories that have this share of the rows.
_SEED_BOUNDS = (forms.AT_MOST, 0.5), (forms.ABOVE, 0.5), (forms.AT_MOST, 0.2), (forms.ABOVE, 0.8)
_SEED_CATEGORIES, _SEED_SHARE = 6, 0.08


@attrs.frozen(kw_only=True)
class Growth:
    """A rule adds the condition that maximises sign * G / (H + ridge) ** exponent, while that rises.

    G and H are its sums of gains and curvatures. One rule is grown for each sign, each exponent (from 0, which
    favours wide rules, to 1), and each of the `starts` best columns for its first new condition.
    With `tidy`, a condition is dropped once it excludes no row that the later ones do not.
    """

    max_conditions: int = 3
    signs: Sequence[int] = (1, -1)
    exponents: Sequence[float] = (0.35, 0.5, 0.7)
    starts: int = 3
    tidy: bool = True


class Grown(NamedTuple):
    conditions: Body
    sign: int
    grower: "Grower"

    @property
    def bits(self) -> Bits:
        """Its rows, in all of the data."""
        return self.grower.bits(self.conditions)

    @property
    def complexity(self) -> float:
        return self.grower.complexity(self.conditions)


class _Node:
    """A body on the way. `key` ignores the order of its conditions. `place` finds its parent's histogram."""

    __slots__ = ("bits", "body", "children", "key", "place")

    def __init__(self, body: Body, bits: Bits, place: int = -1) -> None:
        self.body, self.bits, self.key, self.place = body, bits, frozenset(body), place
        self.children: dict[Condition, _Node] = {}


#: A body, and the sign and exponent by which it grows.
_Path = tuple[_Node, int, float]


class Grower:
    """Encodes the examples once. Under `constraints`, a rule of sign 1 may raise the prediction, and of -1 lower it."""

    def __init__(
        self,
        examples: Examples,
        refiners: Sequence[Refiner],
        constraints: Constraints | None = None,
        max_bins: int = 64,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> None:
        self._out_of_time = out_of_time
        max_bins = min(
            max_bins, max(_AMPLE_BINS // len(examples.table.attributes), len(examples) // _ROWS_A_BIN, 8)
        )
        self.examples, self.constraints = examples, Constraints() if constraints is None else constraints
        self.encoding, has_rare = encode_refiners(examples, self.constraints.refiners(refiners), max_bins)
        self._catalogue = Catalogue(self.encoding, short_thresholds=True)
        by_sign = [
            self.encoding.only(self.constraints.allows(s)) if self.constraints.trends else self.encoding
            for s in (1, -1)
        ]
        self._laid_out = partial(Layout.of, self.encoding, has_rare, np.array([own.forms for own in by_sign]))
        self._layout = self._laid_out(slice(None))
        #: How often each column has given a rule its best next condition.
        self._wins: Counter[int] = Counter()
        self._everything = packed(np.ones(len(examples), dtype=bool))
        self._bits: dict[Condition, Bits] = {}
        self._complexities: dict[Condition, float] = {}

    def bits(self, conditions: Iterable[Condition]) -> Bits:
        """The rows that pass all of these conditions, which need not come from a refiner."""
        bits = self._everything
        for condition in conditions:
            if (own := self._bits.get(condition)) is None:
                own = self._bits[condition] = packed(self._covers(condition))
            bits = own if bits is self._everything else bits & own
        return bits

    def complexity(self, conditions: Iterable[Condition]) -> float:
        """The number of conditions, and more for sets of values."""
        total = 0.0
        for condition in conditions:
            if (own := self._complexities.get(condition)) is None:
                own = self._complexities[condition] = self._complexity(condition)
            total += own
        return total

    def grow(
        self,
        objective: Objective,
        growth: Growth,
        within: Bits | None = None,
        prefixes: Iterable[Body] = ((),),
    ) -> list[Grown]:
        """Every rule on the way from `prefixes`, once for each sign. Only rows `within`, with a curvature, count."""
        search = _Search(self, objective, self._everything if within is None else within, growth.tidy)
        paths: list[_Path] = [
            (node, sign, exponent)
            for node in (_Node(tuple(prefix), self.bits(prefix)) for prefix in prefixes)
            for sign in growth.signs
            if not self.constraints.trends or all(map(self.constraints.allows(sign), node.body))
            for exponent in growth.exponents
        ]
        found: dict[tuple[frozenset[Condition], int], Grown] = {}
        seen: set[tuple[frozenset[Condition], int, float]] = set()
        # A step may only tighten a condition, so there are more steps than conditions.
        for step in range(2 * growth.max_conditions):
            if step and self._out_of_time():
                break
            growing: dict[_Node, list[_Path]] = {}
            for node, sign, exponent in paths:
                if len(node.body) < growth.max_conditions and (node.key, sign, exponent) not in seen:
                    seen.add((node.key, sign, exponent))
                    growing.setdefault(node, []).append((node, sign, exponent))
            if not (paths := search.extended(list(growing.values()), 1 if step else growth.starts)):
                break
            for node, sign, _ in paths:
                if (node.key, sign) not in found:
                    found[node.key, sign] = Grown(node.body, sign, self)
        return list(found.values())

    def seeds(self) -> Iterator[Body]:
        """Wide conditions, chosen without the target. As prefixes, they find attributes that tell only together.

        Each column's best seed comes first, then each one's second, and so on.
        """
        by_column = []
        for column in range(len(self.encoding.sizes)):
            by_column.append(self._seeds_of(column))
            yield from ((own,) for own in by_column[-1][:1])
        yield from ((own,) for turn in list(zip_longest(*by_column))[1:] for own in turn if own is not None)

    def _seeds_of(self, column: int) -> list[Condition]:
        encoding, span = self.encoding, self._layout.cells.spans[column]
        shares = np.bincount(encoding.codes[column], minlength=encoding.sizes[column] + 1) / len(
            self.examples
        )
        offered, tests = forms.forms_in(encoding.forms.item(column)), []
        if forms.ABOVE in offered:
            below = np.cumsum(shares[:-1])
            for form, share in _SEED_BOUNDS:
                rank = int(np.abs(below - share * below[-1]).argmin()) if len(below) else 0
                tests += [(form, rank)] * (rank < len(below) - 1)
        elif forms.EQUAL in offered:
            common = np.argsort(-shares[:-1], kind="stable")[:_SEED_CATEGORIES].tolist()
            first = span["nameable"] - span["start"]
            tests += [(forms.EQUAL, rank) for rank in common if rank >= first and shares[rank] >= _SEED_SHARE]
        tests += [(forms.MISSING, 0)] * int(forms.MISSING in offered and shares[-1] >= _SEED_SHARE)
        conditions = (self._catalogue.condition(column, *test) for test in dict.fromkeys(tests))
        return [own for own in conditions if not np.array_equal(self.bits([own]), self._everything)]

    def _covers(self, condition: Condition) -> Any:
        if (test := self._catalogue.tests.get(condition)) is None:
            return condition.covers(self.examples.table)
        codes, edges = self.encoding.codes[test.item(0)], test[2:]
        if len(edges) == 2:
            return (codes >= edges.item(0)) & (codes <= edges.item(1) - 1)
        return (np.searchsorted(edges, np.arange(MAX_BINS + 1), side="right") % 2 == 1).take(codes)

    def _complexity(self, condition: Condition) -> float:
        tree = condition.expression()
        if isinstance(tree, OneOf) and len(tree.values) > 1 and condition.trend(tree.name) is None:
            count = max(len(self.examples.table.attribute(tree.name).values or ()), len(tree.values) + 1)
            return 1 + math.log(math.comb(count, len(tree.values)) / count) / _NATS_A_CONDITION
        return 1 + _OR_MISSING * isinstance(tree, Either)


class _Summed(NamedTuple):
    """For some bodies: the rows that count, their sums by bin, and their sums in all."""

    bits: Bits
    histograms: Any
    totals: Any


class _Search:
    """One call of `grow`."""

    def __init__(self, grower: Grower, objective: Objective, within: Bits, tidy: bool) -> None:
        self._grower, self._within, self._tidy = grower, within.copy(), tidy
        self._last: _Summed | None = None
        self._layout = grower._layout
        #: For each column that a step on very many found good, its best place among any rule's choices.
        self._places: dict[int, int] = {}
        self._rows = np.empty(len(objective.gains), value_sets.SUMS)
        weights = _NO_WEIGHTS if objective.weights is None else objective.weights
        by_row = (
            np.require(own, np.float64, ["C", "W"])
            for own in (objective.gains, objective.curvatures, weights)
        )
        mean, size, weight, self._noise = kernels.gather_rows(*by_row, self._within, self._rows)
        least = float(max(objective.min_support * (1 - 1e-9), weight * 1e-10))
        mean, shrink, most = (mean, 1 / size, weight - least) if objective.centred else (0.0, 0.0, np.inf)
        ridge = max(float(objective.ridge), 1e-12)
        self._scale = tuple(kernels.Scale(mean, shrink, ridge, least, most, set_cost=self._noise))

    def extended(self, groups: list[list[_Path]], width: int) -> list[_Path]:
        """Each path with its best condition on each of the `width` best columns, if that scores higher.

        The paths of a group have the same body, and share a histogram.
        """
        if not groups or not self._layout.n_bins:
            return []
        if self._places:
            self._shorten()
        count = max(1, _BINS_A_CALL // self._layout.n_bins)
        parents, found = self._last, list[_Path]()
        for start in reversed(range(0, len(groups), count)):
            found[:0] = self._extend(groups[start : start + count], width, parents, keep=not start)
        return found

    def _shorten(self) -> None:
        """Goes on with the columns that tell most now, and those that have served other rules."""
        best = sorted(self._places, key=self._places.__getitem__)[:_SHORTLIST]
        proven = [column for column, _ in self._grower._wins.most_common(_SHORTLIST)]
        self._layout, self._last, self._places = self._grower._laid_out(np.union1d(best, proven)), None, {}

    def _summed(self, nodes: list[_Node], parents: _Summed | None) -> _Summed:
        """A body that keeps most of its parent's rows is summed from those that it loses."""
        bits = np.array([node.bits for node in nodes]) & self._within
        histograms = np.zeros((len(nodes), self._layout.n_bins), value_sets.SUMS)
        totals, counted = np.zeros((len(nodes), 1), value_sets.SUMS), bits.copy()
        places = np.array([node.place for node in nodes])
        if parents:
            kernels.choose_fewer_rows(counted, places, parents.bits)
        kernels.fill_histograms(tuple(self._layout.cells), self._rows, counted, histograms, totals[:, 0])
        if parents:
            kernels.subtract_from_parents(histograms, places, parents.histograms, parents.totals)
            kernels.subtract_from_parents(totals, places, parents.totals, parents.totals)
        return _Summed(bits, histograms, totals)

    def _extend(
        self, groups: list[list[_Path]], width: int, parents: _Summed | None, keep: bool
    ) -> Iterator[_Path]:
        grower, summed = self._grower, self._summed([group[0][0] for group in groups], parents)
        histograms, totals, layout = summed.histograms, summed.totals[:, 0], self._layout
        self._last = summed if keep else None
        splits = value_sets.split_categories(histograms, layout.set_spans, self._noise * layout.has_sets)
        paths = [(at, *path) for at, group in enumerate(groups) for path in group]
        aims = np.array([(at, sign, power, len(node.body)) for at, node, sign, power in paths], np.float64)
        is_wide = len(layout.columns) > _MANY_COLUMNS
        leaders = np.zeros((len(aims), max(width, is_wide * _SHORTLIST)), kernels.LEADER)
        sums, allowed = (histograms, totals, splits.offers), (layout.cells.spans, layout.masks)
        kernels.best_tests(sums, allowed, aims, self._scale, leaders)
        for (at, node, sign, exponent), own in zip(paths, leaders.tolist(), strict=True):
            for place, (index, form, rank, _, _, _) in enumerate(own):
                if index < 0:
                    break
                column = layout.columns.item(index)
                if is_wide:
                    self._places[column] = min(place, self._places.get(column, place))
                if place < width:
                    grower._wins[column] += 1
                    ranks = splits.ranks(at, index, rank) if form >= forms.IN else rank
                    condition = grower._catalogue.condition(column, form, ranks)
                    yield self._with(node, condition, at if keep else -1), sign, exponent

    def _with(self, node: _Node, condition: Condition, place: int) -> _Node:
        """The longer body, less the conditions that now exclude no row of their own."""
        if (child := node.children.get(condition)) is None:
            longer, bits = (*node.body, condition), node.bits & self._grower.bits((condition,))
            if len(set(map(tested_names, longer))) < len(longer):
                longer = without_redundant(longer)
            for earlier in longer[:-1] if self._tidy else ():
                shorter = tuple(other for other in longer if other is not earlier)
                if self._grower.bits(shorter).tobytes() == bits.tobytes():
                    longer = shorter
            child = node.children[condition] = _Node(longer, bits, place)
        return child
