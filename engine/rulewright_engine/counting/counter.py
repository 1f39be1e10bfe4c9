"""Drives the counting kernels: their memory, their threads, and when they subtract instead of counting."""

import threading
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, Self

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers
from rulewright.runtime.threads import Threads
from rulewright.search import Candidates, Column, Examples
from rulewright.search.examples import Cover, Rows, rows_without
from rulewright_engine.counting import kernels, value_sets
from rulewright_engine.counting.columns import merge_columns
from rulewright_engine.counting.encoding import Catalogue, encode
from rulewright_engine.counting.filtering import NO_COUNTS, filter_cover
from rulewright_engine.counting.forms import SETS
from rulewright_engine.counting.kernels import COUNT, KEEP, SUBTRACT, Found, Scratch, Share, Step

# Below this many cells, a step is too short to gain from threads or from kept histograms.
_MANY_CELLS = 200_000
# One rule's first step differs from the last one's by few rows, so there it pays much sooner.
_MANY_FIRST_CELLS = 20_000


class CompiledCounter:
    """Counts and applies the tests on encoded columns: the `ColumnCounter` behind a `SearchSpace`."""

    def __init__(self, catalogue: Catalogue, threads: Threads) -> None:
        self.encoding = catalogue.encoding
        self._catalogue = catalogue
        self._threads = threads
        self._per_thread = threading.local()

    @classmethod
    def from_columns(
        cls,
        columns: Iterable[Column],
        n_rows: int,
        max_bins: int | None,
        short_thresholds: bool,
        threads: Threads,
    ) -> Self:
        """Encode the columns. The parameters are those of `SearchSpace`."""
        encoding = encode(merge_columns(columns), n_rows, max_bins, threads)
        return cls(Catalogue(encoding, short_thresholds), threads)

    def count(
        self, examples: Examples, cover: Cover, min_coverage: float, skip_dominated: bool
    ) -> Candidates:
        """Count the refinements of a rule. Their arrays last until this thread's next call."""
        counter: _StepCounter | None = getattr(self._per_thread, "counter", None)
        if counter is None:
            counter = self._per_thread.counter = _StepCounter(self._catalogue, self._threads)
        return counter.count(cover, examples.kernel_weights, min_coverage, skip_dominated)

    def apply(
        self, examples: Examples, cover: Cover, conditions: tuple[Condition, ...], counts: Floats = NO_COUNTS
    ) -> Cover | None:
        """Add the conditions to a rule, or return None unless there are some and this counter built them all."""
        if not conditions:
            return None
        known_tests = self._catalogue.tests
        try:
            if len(conditions) == 1:  # each step of a search comes here, so spare it the copy
                tests = known_tests[conditions[0]]
            else:
                tests = np.concatenate([known_tests[condition] for condition in conditions])
        except KeyError:
            return None
        return filter_cover(
            examples, cover, cover.conditions + conditions, self.encoding.codes, tests, counts
        )

    def only(self, allows: Callable[[Condition], bool]) -> Self:
        """Return a counter without the forms of test that `allows` refuses."""
        return type(self)(attrs.evolve(self._catalogue, encoding=self.encoding.only(allows)), self._threads)


class _StepCounter:
    """Belongs to one searching thread."""

    def __init__(self, catalogue: Catalogue, threads: Threads) -> None:
        encoding = self._encoding = catalogue.encoding
        self._catalogue, self._threads = catalogue, threads
        self._n_columns, self._n_ranks = len(encoding.sizes), int(encoding.sizes.sum())
        self._all_columns = 0, self._n_columns
        self._shares = list(
            pairwise(sorted({self._n_columns * i // threads.count for i in range(threads.count + 1)}))
        )
        self._memory: dict[tuple[int, int], list[tuple[Any, ...]]] = {}
        self._kept: Cover | None = None
        self._set_columns = np.flatnonzero(encoding.forms & SETS)
        self._set_spans = value_sets.spans_of(encoding.sizes[self._set_columns])

    def count(self, cover: Cover, weights: Floats, min_coverage: float, skip_dominated: bool) -> Candidates:
        """The arrays last until the next call. Empty `weights` are all 1."""
        cells = self._n_columns * (len(cover.positives) + len(cover.negatives))
        least = float(min_coverage)
        mode, positives, negatives = COUNT, cover.positives, cover.negatives
        # Only whole counts subtract exactly, and keeping them pays only with more rows than ranks.
        if not len(weights) and cells >= max(
            _MANY_CELLS if cover.conditions else _MANY_FIRST_CELLS, 2 * self._n_ranks
        ):
            mode, positives, negatives = self._plan(cover)
        step = positives, negatives, weights, least, skip_dominated, mode
        if len(self._shares) <= 1 or (mode == COUNT and cells < _MANY_CELLS):
            p, n, names = self._count_share(self._all_columns, step)
        else:
            parts = self._threads.map(lambda span: self._count_share(span, step), self._shares)
            p, n, names = map(np.concatenate, zip(*parts, strict=True))
        found = Candidates(p, n, lambda index: self._catalogue.condition(*kernels.unpack(names.item(index))))
        return found.followed_by(self._sets(cover, weights, least)) if len(self._set_columns) else found

    def _count_share(self, span: tuple[int, int], step: Step) -> tuple[Floats, Floats, Integers]:
        if (memory := self._memory.get(span)) is None:
            encoding, part = self._encoding, slice(*span)
            share = Share(encoding.codes[part], encoding.sizes[part], encoding.forms[part], span[0])
            memory = self._memory[span] = [*map(tuple, (share, Scratch.of(share), Found.of(share)))]
        count = kernels.count_candidates(memory[0], step, memory[1], memory[2])
        p, n, names = memory[2]
        return p[:count], n[:count], names[:count]

    def _sets(self, cover: Cover, weights: Floats, min_coverage: float) -> Candidates:
        """Of each column's best split, the side with the higher precision."""
        columns, spans = self._set_columns, self._set_spans
        histogram = np.zeros((1, spans["missing"][-1] + 1), value_sets.SUMS)
        sides = cover.positives, cover.negatives
        value_sets.count_categories(self._encoding.codes, (columns, spans), sides, weights, histogram[0])
        noise = cover.p * cover.n / (cover.p + cover.n) ** 2 if cover.p else 0
        splits = value_sets.split_categories(histogram, spans, noise)
        offers = splits.offers[0, :, 0]
        allowed = self._encoding.forms[columns] >> offers["form"] & 1
        kept = np.flatnonzero(allowed & (offers["gain"] > 0) & (offers["weight"] >= min_coverage))
        offers = offers[kept]

        def condition(index: int) -> Condition:
            column, form = columns.item(kept[index]), offers["form"].item(index)
            return self._catalogue.condition(column, form, splits.ranks(0, kept[index], 0))

        return Candidates(offers["gain"], offers["weight"] - offers["gain"], condition)

    def _plan(self, cover: Cover) -> tuple[int, Rows, Rows]:
        """The kernel's mode, and the rows for it to count: the cover's, or the fewer that left since the last step."""
        kept, self._kept = self._kept, cover
        if kept is not None and 2 * (cover.p + cover.n) > kept.p + kept.n >= cover.p + cover.n:
            positives, negatives = (
                rows_without(kept.positives, cover.positives),
                rows_without(kept.negatives, cover.negatives),
            )
            # The sizes add up only if this cover is a part of the kept one.
            if len(positives) + len(negatives) + cover.p + cover.n == kept.p + kept.n:
                return SUBTRACT, positives, negatives
        return KEEP, cover.positives, cover.negatives
