"""Drives the counting kernel: its buffers, its threads, and when it subtracts instead of counting."""

from itertools import pairwise
from typing import Any

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.search.counting import COUNT, KEEP, SUBTRACT, Buffers, count_candidates, rows_without
from rulewright.search.encoding import Encoding
from rulewright.search.examples import Cover, Rows
from rulewright.threads import Threads

# Below this many cells, a step is too short to gain from threads or from kept histograms.
_MANY_CELLS = 200_000
_NO_WEIGHTS = np.empty(0)


class Counter:
    """Belongs to one searching thread."""

    def __init__(self, encoding: Encoding, threads: Threads) -> None:
        self._encoding, self._threads = encoding, threads
        self._n_columns, self._n_ranks = len(encoding.sizes), int(encoding.sizes.sum())
        self._all_columns = 0, self._n_columns
        self._shares = list(
            pairwise(sorted({self._n_columns * i // threads.count for i in range(threads.count + 1)}))
        )
        self._buffers: dict[tuple[int, int], Buffers] = {}
        self._kept: Cover | None = None

    def count(
        self, cover: Cover, weights: Floats | None, min_coverage: float, skip_dominated: bool
    ) -> tuple[Floats, Floats, Integers]:
        """p, n and the packed test of each candidate."""
        cells = self._n_columns * (len(cover.positives) + len(cover.negatives))
        settings = _NO_WEIGHTS if weights is None else weights, float(min_coverage), skip_dominated
        if cells < _MANY_CELLS:
            self._kept = None
            return self._count_share(self._all_columns, cover.positives, cover.negatives, *settings, COUNT)
        # Only whole counts subtract exactly, and keeping them pays only with more rows than ranks.
        mode, *rows = self._plan(cover, keep=weights is None and cells >= 2 * self._n_ranks)
        parts = self._threads.map(lambda span: self._count_share(span, *rows, *settings, mode), self._shares)
        p, n, packed = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return p, n, packed

    def _count_share(self, span: tuple[int, int], *step: Any) -> tuple[Floats, Floats, Integers]:
        encoding = self._encoding
        if (out := self._buffers.get(span)) is None:
            out = self._buffers[span] = Buffers(encoding.sizes[span[0] : span[1]], encoding.codes.shape[1])
        count = count_candidates(encoding.codes, encoding.sizes, encoding.tests, *span, *step, *out.arrays)
        return out.p[:count], out.n[:count], out.packed[:count]

    def _plan(self, cover: Cover, keep: bool) -> tuple[int, Rows, Rows]:
        """The kernel's mode, and the rows for it to count: the cover's, or the fewer that left since the last step."""
        kept, self._kept = self._kept, cover if keep else None
        if not keep:
            return COUNT, cover.positives, cover.negatives
        if kept is not None and 2 * (cover.p + cover.n) > kept.p + kept.n:
            positives, negatives = (
                rows_without(kept.positives, cover.positives),
                rows_without(kept.negatives, cover.negatives),
            )
            # The sizes add up only if this cover is a part of the kept one.
            if len(positives) + len(negatives) + cover.p + cover.n == kept.p + kept.n:
                return SUBTRACT, positives, negatives
        return KEEP, cover.positives, cover.negatives
