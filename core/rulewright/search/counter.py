"""Drives the counting kernels: their memory, their threads, and when they subtract instead of counting."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers
from rulewright.runtime.threads import Threads
from rulewright.search import counting, value_sets
from rulewright.search.counting import COUNT, KEEP, SUBTRACT, Found, Scratch, Share, Step, rows_without
from rulewright.search.encoding import Catalogue
from rulewright.search.examples import Cover, Rows
from rulewright.search.forms import SETS

# Below this many cells, a step is too short to gain from threads or from kept histograms.
_MANY_CELLS = 200_000
# One rule's first step differs from the last one's by few rows, so there it pays much sooner.
_MANY_FIRST_CELLS = 20_000


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Candidates:
    """The counts of the rules that one more condition would give. `condition(i)` builds the i-th."""

    p: Floats
    n: Floats
    condition: Callable[[int], Condition]

    def __len__(self) -> int:
        return len(self.p)


def joined(first: Candidates, second: Candidates) -> Candidates:
    def condition(index: int) -> Condition:
        return first.condition(index) if index < len(first) else second.condition(index - len(first))

    if not second:
        return first
    return Candidates(np.concatenate([first.p, second.p]), np.concatenate([first.n, second.n]), condition)


class Counter:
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
        found = Candidates(p, n, lambda index: self._catalogue.condition(*counting.unpack(names.item(index))))
        return joined(found, self._sets(cover, weights, least)) if len(self._set_columns) else found

    def _count_share(self, span: tuple[int, int], step: Step) -> tuple[Floats, Floats, Integers]:
        if (memory := self._memory.get(span)) is None:
            encoding, part = self._encoding, slice(*span)
            share = Share(encoding.codes[part], encoding.sizes[part], encoding.forms[part], span[0])
            memory = self._memory[span] = [*map(tuple, (share, Scratch.of(share), Found.of(share)))]
        count = counting.count_candidates(memory[0], step, memory[1], memory[2])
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
