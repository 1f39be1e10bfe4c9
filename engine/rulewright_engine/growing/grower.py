"""Grows many rules side by side. Each step is a few kernel calls for all of them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial, reduce
from itertools import chain, product, zip_longest
from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.conditions import Condition, without_redundant
from rulewright.conditions.expressions import Either, OneOf
from rulewright.data import Table
from rulewright.models.rules import Body
from rulewright.search import Examples, Objective, Refiner
from rulewright_engine.bits import Bits, packed
from rulewright_engine.constraints import Constraints
from rulewright_engine.counting import forms, value_sets
from rulewright_engine.counting.encoding import Catalogue
from rulewright_engine.counting.settings import SETTINGS
from rulewright_engine.growing import kernels
from rulewright_engine.growing.columns import encode_refiners, first_nameable_ranks
from rulewright_engine.growing.layout import Layout

# The histograms that are filled in one call have about this many bins in all, which bounds their memory.
_BINS_PER_CALL = 1 << 20
# This floor on the ridge keeps the score of a rule without curvature finite.
_MIN_RIDGE = 1e-12


@attrs.frozen(kw_only=True)
class Growth:
    """Says which candidate rules to grow for an `Objective`.

    A rule adds the condition that maximises `sign * G / (H + ridge) ** exponent`, for as long as that rises.
    G and H are the sums of the gains and of the curvatures over its rows. One rule is grown for each sign, each
    exponent and each start, and every rule on the way is a candidate.

    By default an objective is `centred`, so that a rule is judged against the rows outside it. With the sums over
    all rows written G0 and H0, G then stands for G - H G0 / H0, and H for H (1 - H / H0).

    Parameters
    ----------
    max_conditions : int, default=3
        The greatest length of a rule.
    signs : sequence of int, default=(1, -1)
        With 1 a rule seeks rows that have high gains, and with -1 rows that have low gains.
    exponents : sequence of float, default=(0.35, 0.5, 0.7)
        Each is from 0, which favours wide rules, to 1, which favours pure ones.
    starts : int, default=3
        A rule's first new condition is tried on this many of the best columns.
    tidy : bool, default=True
        Whether to drop a condition once the later ones exclude all the rows that it excludes.
    """

    max_conditions: int = 3
    signs: Sequence[int] = (1, -1)
    exponents: Sequence[float] = (0.35, 0.5, 0.7)
    starts: int = 3
    tidy: bool = True


class Grown(NamedTuple):
    """A candidate rule: its conditions, and the sign for which it was grown."""

    conditions: Body
    sign: int


class _Node:
    """A rule's body during the search.

    `key` ignores the order of its conditions. `parent` is the index of its parent among the kept histograms,
    or -1. `children` holds the longer bodies made so far, by their new condition.
    """

    def __init__(self, body: Body, bits: Bits, parent: int = -1) -> None:
        self.body = body
        self.bits = bits
        self.key = frozenset(body)
        self.parent = parent
        self.children: dict[Condition, _Node] = {}


#: A body, and the sign and the exponent by which it grows.
_Path = tuple[_Node, int, float]


class Grower:
    """Encodes a training set once, and then grows candidate rules for any objective on it.

    Parameters
    ----------
    examples : Examples
        The training set.
    refiners : sequence of Refiner
        They offer the conditions.
    constraints : Constraints, optional
        A rule of sign 1 uses only conditions that may raise the prediction, and one of sign -1 only those
        that may lower it.
    out_of_time : callable, optional
        Once `out_of_time()` is true, rules get only one more condition than their prefix has.

    Attributes
    ----------
    encoding : Encoding
        The refiners' columns, in few bins.
    """

    def __init__(
        self,
        examples: Examples,
        refiners: Sequence[Refiner],
        constraints: Constraints | None = None,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> None:
        self.examples = examples
        self.constraints = constraints = Constraints() if constraints is None else constraints
        self._out_of_time = out_of_time
        affordable_bins = max(
            SETTINGS.ample_bins // len(examples.table.attributes),
            len(examples) // SETTINGS.rows_per_bin,
            SETTINGS.min_bins,
        )
        self.encoding = encoding = encode_refiners(
            examples, constraints.refiners(refiners), min(SETTINGS.max_bins, affordable_bins)
        )
        self._catalogue = Catalogue(encoding, short_thresholds=True)
        masks = [
            encoding.only(constraints.allows(sign)).forms if constraints.trends else encoding.forms
            for sign in (1, -1)
        ]
        self._lay_out = partial(Layout, encoding, first_nameable_ranks(encoding), np.array(masks))
        self._layout = self._lay_out(slice(None))
        #: How often each column has given a rule its next condition.
        self._wins: Counter[int] = Counter()
        self._all_rows = packed(np.ones(len(examples), bool))
        self._bits_of = cache(lambda condition: packed(condition.covers(examples.table)))
        self._complexity_of = cache(partial(_complexity_of, examples.table))

    def bits(self, conditions: Iterable[Condition]) -> Bits:
        """Find the rows that satisfy all these conditions, which may be any. Do not change the result."""
        passing = list(map(self._bits_of, conditions))
        return reduce(np.bitwise_and, passing) if passing else self._all_rows

    def complexity(self, conditions: Iterable[Condition]) -> float:
        """Count these conditions. A set of values or `or missing` counts as more than one."""
        total = 0.0
        for condition in conditions:  # `sum` rounds differently from Python 3.12 on
            total += self._complexity_of(condition)
        return total

    def grow(
        self,
        objective: Objective,
        growth: Growth,
        within: Bits | None = None,
        prefixes: Iterable[Body] = ((),),
    ) -> list[Grown]:
        """Grow candidate rules.

        Parameters
        ----------
        objective : Objective
            What a rule gains on each row. Rows without curvature do not count.
        growth : Growth
            Which rules to grow.
        within : ndarray of uint64, optional
            The rows that count, as bits. By default all do.
        prefixes : iterable of tuple of Condition, optional
            The bodies to grow from. By default rules grow from the empty body.

        Returns
        -------
        list of Grown
            Every rule on the way, once for each sign, with those of earlier steps first.
        """
        extender = _Extender(self, objective, self._all_rows if within is None else within, growth.tidy)
        roots = [_Node(tuple(prefix), self.bits(prefix)) for prefix in prefixes]
        paths: list[_Path] = [
            (node, sign, exponent)
            for node, sign in product(roots, growth.signs)
            if not self.constraints.trends or all(map(self.constraints.allows(sign), node.body))
            for exponent in growth.exponents
        ]
        rules: dict[object, Grown] = {}
        visited = set()
        for step in range(growth.max_conditions):
            paths_by_node: dict[_Node, list[_Path]] = {}
            for node, sign, exponent in paths:
                if len(node.body) < growth.max_conditions and (node.key, sign, exponent) not in visited:
                    visited.add((node.key, sign, exponent))
                    paths_by_node.setdefault(node, []).append((node, sign, exponent))
            if not paths_by_node or (step and self._out_of_time()):
                break
            paths = extender.extend(list(paths_by_node.values()), 1 if step else growth.starts)
            for node, sign, _ in paths:
                if (node.key, sign) not in rules:
                    rules[node.key, sign] = Grown(node.body, sign)
        return list(rules.values())

    def seeds(self) -> Iterator[Body]:
        """Yield bodies of one wide condition, which are chosen without the target.

        As prefixes, they find attributes that tell something only together. Each column's best seed comes
        first, then each column's second, and so on.
        """
        later_seeds = []
        for column in range(len(self.encoding.sizes)):
            seeds = self._seeds_of(column)
            later_seeds.append(seeds[1:])
            yield from seeds[:1]
        yield from filter(None, chain(*zip_longest(*later_seeds)))

    def _seeds_of(self, column: int) -> list[Body]:
        """List one column's seeds: the two bounds at its median, or its common categories."""
        size = self.encoding.sizes.item(column)
        shares = np.bincount(self.encoding.codes[column], minlength=size)[:size] / len(self.examples)
        offered = forms.forms_in(self.encoding.forms.item(column))
        tests = []
        if forms.ABOVE in offered and size:
            cumulative = np.cumsum(shares)
            median = int(np.abs(cumulative - cumulative[-1] / 2).argmin())
            if median < size - 1:
                tests = [(forms.AT_MOST, median), (forms.ABOVE, median)]
        elif forms.EQUAL in offered:
            start, nameable, _ = self._layout.spans.item(column)
            for rank in np.argsort(-shares, kind="stable").tolist():
                if start + rank >= nameable and shares[rank] >= SETTINGS.min_seed_share:
                    tests.append((forms.EQUAL, rank))
        seeds = [(self._catalogue.condition(column, *test),) for test in tests]
        return [seed for seed in seeds if not np.array_equal(self.bits(seed), self._all_rows)]


def _complexity_of(table: Table, condition: Condition) -> float:
    expression = condition.expression()
    if isinstance(expression, Either):
        return 1 + SETTINGS.or_missing_complexity
    # A set that follows the order of its categories is a threshold, and has a trend.
    if not isinstance(expression, OneOf) or condition.trend(expression.name) is not None:
        return 1
    n_named = len(expression.values)
    n_categories = max(len(table.attribute(expression.name).values or ()), n_named + 1)
    # The number of sets may be too large for a float, so its logarithm is taken first.
    extra_nats = math.log(math.comb(n_categories, n_named)) - math.log(n_categories)
    return 1 + extra_nats / SETTINGS.nats_per_condition


class _Extender:
    """Makes the steps of one call of `Grower.grow`, and holds what one step leaves for the next."""

    def __init__(self, grower: Grower, objective: Objective, within: Bits, tidy: bool) -> None:
        self._grower = grower
        self._within = within.copy()
        self._tidy = tidy
        self._layout = grower._layout
        #: The rows and the histograms of the last step's first batch of rules.
        self._parents: tuple[Bits, Any] | None = None
        #: After a step on very many columns: the best position of each among any rule's choices.
        self._positions: dict[int, int] = {}

        # Arrays of one type and layout keep the kernel from being compiled again.
        weights = () if objective.weights is None else objective.weights
        by_row = (
            np.require(values, np.float64, ["C", "W"])
            for values in (objective.gains, objective.curvatures, weights)
        )
        self._row_sums = np.empty(len(objective.gains), value_sets.SUMS)
        mean, curvature, weight, self._noise = kernels.gather_rows(*by_row, self._within, self._row_sums)
        min_weight = max(objective.min_support * (1 - kernels.TOLERANCE), weight * kernels.RESIDUE)
        ridge = max(float(objective.ridge), _MIN_RIDGE)
        # The kernels read: the mean gain to take off, one over the total curvature, the ridge, and the least and
        # the most weight that a rule may cover.
        if objective.centred:  # the rows outside a rule need support too
            self._scoring = mean, 1 / curvature, ridge, min_weight, weight - min_weight
        else:
            self._scoring = 0.0, 0.0, ridge, min_weight, np.inf

    def extend(self, groups: list[list[_Path]], width: int) -> list[_Path]:
        """Extend each path by its best condition on each of its `width` best columns, if that scores higher.

        The paths of a group have the same body, and so share a histogram.
        """
        if not self._layout.n_bins:
            return []
        if self._positions:
            self._switch_to_shortlist()
        batch_size = max(1, _BINS_PER_CALL // self._layout.n_bins)
        extended: list[_Path] = []
        # The first batch comes last, because its histograms are the ones to keep.
        for start in reversed(range(0, len(groups), batch_size)):
            batch = groups[start : start + batch_size]
            bits, histograms = self._sum_rows([paths[0][0] for paths in batch])
            extended[:0] = self._extend_batch(batch, histograms, width, is_kept=start == 0)
        self._parents = bits, histograms
        return extended

    def _switch_to_shortlist(self) -> None:
        """Go on with only the columns that told most in the last step, and those that served earlier rules."""
        best = sorted(self._positions, key=self._positions.__getitem__)[: SETTINGS.shortlist_size]
        proven = [column for column, _ in self._grower._wins.most_common(SETTINGS.shortlist_size)]
        self._layout = self._grower._lay_out(np.union1d(best, proven))
        self._parents = None
        self._positions = {}

    def _sum_rows(self, nodes: list[_Node]) -> tuple[Bits, Any]:
        """Return the rows that count for each body, and its histogram.

        A body that keeps most of its parent's rows is summed from those that it loses.
        """
        bits = np.array([node.bits for node in nodes]) & self._within
        histograms = np.zeros((len(nodes), self._layout.n_bins + 1), value_sets.SUMS)
        if self._parents is None:
            kernels.fill_histograms(self._layout.cells, self._row_sums, bits, histograms)
        else:
            parent_bits, parent_histograms = self._parents
            parents = np.array([node.parent for node in nodes])
            summed_bits = bits.copy()
            kernels.choose_fewer_rows(summed_bits, parents, parent_bits)
            kernels.fill_histograms(self._layout.cells, self._row_sums, summed_bits, histograms)
            kernels.subtract_from_parents(histograms, parents, parent_histograms)
        return bits, histograms

    def _extend_batch(
        self, groups: list[list[_Path]], histograms: Any, width: int, is_kept: bool
    ) -> Iterator[_Path]:
        """Do as `extend` does, for groups whose histograms are at hand, and are kept for the next step or not."""
        layout = self._layout
        noise = self._noise if layout.has_sets else 0
        splits = value_sets.CategorySplits(histograms, layout.spans, layout.forms, noise)
        paths = [(histogram, *path) for histogram, group in enumerate(groups) for path in group]
        aims = np.array(
            [(histogram, sign, exponent, len(node.body)) for histogram, node, sign, exponent in paths], float
        )
        is_wide = len(layout.columns) > SETTINGS.many_columns
        n_leaders = max(width, SETTINGS.shortlist_size) if is_wide else width
        leaders = np.zeros((len(paths), n_leaders + 1), kernels.SCORED_TEST)
        kernels.find_best_tests(
            histograms, splits.sides, layout.spans, layout.masks, aims, self._scoring, leaders
        )

        for (rule, node, sign, exponent), tests in zip(paths, leaders[:, :-1].tolist(), strict=True):
            for position, (index, form, rank, *_) in enumerate(tests):
                if index < 0:
                    break
                column = layout.columns.item(index)
                if is_wide:
                    self._positions[column] = min(position, self._positions.get(column, position))
                if position < width:
                    self._grower._wins[column] += 1
                    ranks = splits.ranks(rule, index, rank) if form >= forms.IN else rank
                    condition = self._grower._catalogue.condition(column, form, ranks)
                    yield self._child(node, condition, rule if is_kept else -1), sign, exponent

    def _child(self, node: _Node, condition: Condition, parent: int) -> _Node:
        """Add a condition to a body, and drop the earlier conditions that it makes needless."""
        child = node.children.get(condition)
        if child is None:
            body = without_redundant((*node.body, condition))
            bits = node.bits & self._grower._bits_of(condition)
            if self._tidy:
                for earlier in body[:-1]:
                    shorter = tuple(other for other in body if other is not earlier)
                    if self._grower.bits(shorter).tobytes() == bits.tobytes():
                        body = shorter
            child = node.children[condition] = _Node(body, bits, parent)
        return child
