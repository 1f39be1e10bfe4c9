"""Drives the counting kernels: their threads, and when they subtract instead of counting."""

import threading
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import pairwise, starmap
from typing import Self

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.runtime.threads import Threads
from rulewright.search import Candidates, Column, Cover, Examples
from rulewright.search.examples import Rows, rows_without
from rulewright_engine.counting import filtering, forms, kernels, value_sets
from rulewright_engine.counting.columns import merge_columns
from rulewright_engine.counting.encoding import Catalogue, encode

# A step with fewer cells (rows times columns) is too short to gain from threads or from kept histograms.
_MANY_CELLS = 200_000
# A rule's first step differs from that of the rule before by few rows, so there keeping pays much sooner.
_MANY_FIRST_CELLS = 20_000


class CompiledCounter(threading.local):
    """Counts and applies the tests on encoded columns. It is the `ColumnCounter` behind a `SearchSpace`.

    It reuses its memory from step to step. As a `threading.local`, it is constructed again for each thread
    that uses it, so several threads can search at once.

    Parameters
    ----------
    catalogue : Catalogue
        The encoded columns, and the conditions built so far.
    threads : Threads
        They share the columns of a large step.
    """

    def __init__(self, catalogue: Catalogue, threads: Threads) -> None:
        self.encoding = encoding = catalogue.encoding
        self._catalogue = catalogue
        self._threads = threads
        self._n_columns = len(encoding.sizes)
        self._n_ranks = int(encoding.sizes.sum())
        borders = {self._n_columns * index // threads.count for index in range(threads.count + 1)}
        self._thread_columns = list(pairwise(sorted(borders)))
        # The kernels copy the histograms of the columns that offer sets to `_category_sums`.
        set_sizes = np.where(encoding.forms & forms.SETS, encoding.sizes, 0)
        self._has_sets = bool(set_sizes.any())
        self._spans = value_sets.spans_of(set_sizes)
        self._category_sums = np.zeros(np.sum(set_sizes + 1), value_sets.SUMS)
        self._block = cache(partial(kernels.ColumnBlock, encoding, self._spans, self._category_sums))
        #: The rule whose histograms the blocks have kept.
        self._kept: Cover | None = None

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
        n_cells = self._n_columns * (len(cover.positives) + len(cover.negatives))
        many_cells = _MANY_CELLS if cover.conditions else _MANY_FIRST_CELLS
        # Only whole counts subtract exactly, and keeping them pays only with more rows than ranks.
        if examples.weights is None and n_cells >= many_cells and n_cells >= 2 * self._n_ranks:
            mode, positives, negatives = self._plan_with_kept_histograms(cover)
        else:
            mode, positives, negatives = kernels.COUNT, cover.positives, cover.negatives
        step = mode, positives, negatives, examples.kernel_weights, float(min_coverage), skip_dominated
        if (mode == kernels.COUNT and n_cells < _MANY_CELLS) or len(self._thread_columns) <= 1:
            p, n, keys = self._block(0, self._n_columns).count(step)
        else:
            blocks = starmap(self._block, self._thread_columns)
            results = self._threads.map(lambda block: block.count(step), blocks)
            p, n, keys = map(np.concatenate, zip(*results, strict=True))
        candidates = Candidates(
            p, n, lambda index: self._catalogue.condition(*kernels.unpack_key(keys.item(index)))
        )
        if self._has_sets and cover.p:
            return candidates.followed_by(self._set_candidates(cover, min_coverage))
        return candidates

    def apply(
        self,
        examples: Examples,
        cover: Cover,
        conditions: tuple[Condition, ...],
        counts: Floats = filtering.NO_COUNTS,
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
        return filtering.filter_cover(
            examples, cover, cover.conditions + conditions, self.encoding.codes, tests, counts
        )

    def only(self, allows: Callable[[Condition], bool]) -> Self:
        """Return a counter without the forms of test that `allows` refuses."""
        return type(self)(attrs.evolve(self._catalogue, encoding=self.encoding.only(allows)), self._threads)

    def _plan_with_kept_histograms(self, cover: Cover) -> tuple[int, Rows, Rows]:
        """Choose the kernel's mode and rows: those that left since the last such step, if they are the fewer."""
        kept = self._kept
        self._kept = cover
        n_rows = cover.p + cover.n
        if kept is not None and n_rows <= kept.p + kept.n < 2 * n_rows:
            positives = rows_without(kept.positives, cover.positives)
            negatives = rows_without(kept.negatives, cover.negatives)
            # The sizes add up only if this cover is a part of the kept one.
            if len(positives) + len(negatives) + n_rows == kept.p + kept.n:
                return kernels.SUBTRACT, positives, negatives
        return kernels.KEEP, cover.positives, cover.negatives

    def _set_candidates(self, cover: Cover, min_coverage: float) -> Candidates:
        """Split each column's categories as they were just counted, and offer the more precise side."""
        noise = cover.p * cover.n / (cover.p + cover.n) ** 2
        splits = value_sets.CategorySplits(self._category_sums[None], self._spans, self.encoding.forms, noise)
        sides = splits.sides[0, :, 0]
        is_allowed = self.encoding.forms >> sides["form"] & 1
        columns = np.flatnonzero(is_allowed & (sides["gain"] > 0) & (sides["weight"] >= min_coverage))
        sides = sides[columns]

        def condition(index: int) -> Condition:
            column = columns.item(index)
            return self._catalogue.condition(column, sides["form"].item(index), splits.ranks(0, column, 0))

        return Candidates(sides["gain"], sides["weight"] - sides["gain"], condition)
