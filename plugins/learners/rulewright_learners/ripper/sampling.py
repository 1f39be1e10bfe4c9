"""Which rows RIPPER grows and prunes on. Its examples are shuffled, so any run of rows is a random sample."""

from itertools import islice
from typing import Any

import numpy as np

from rulewright.data import Mask
from rulewright.runtime.jit import kernel
from rulewright.search import Candidates, Cover, Examples, SearchSpace
from rulewright.search.examples import Rows
from rulewright_engine.counting.filtering import filter_cover
from rulewright_engine.counting.forms import pack_test
from rulewright_engine.rows.splits import trial_folds
from rulewright_learners.ripper.settings import Settings

_IS_ZERO = pack_test(0, (0, 1))


class SampledSpace(SearchSpace):
    """On large data, estimates the counts of a rule's refinements from the first of its rows.

    The last conditions of a rule, which need every row, are chosen when few are left.
    """

    settings: Settings

    def candidates(self, cover: Cover, **limits: Any) -> Candidates:
        settings, (_, positives, negatives, _, _) = self.settings, cover
        share, least = settings.ample_rows / len(self.examples), settings.min_sampled_rows
        if len(positives) <= least >= len(negatives) or not (cover.p and cover.n):
            return super().candidates(cover, **limits)
        positives, negatives = (
            rows[: max(least, min(int(share * len(rows)), settings.max_imbalance * len(others)))]
            for rows, others in ((positives, negatives), (negatives, positives))
        )
        sample = self.examples.cover(positives, negatives, cover.conditions)
        found = super().candidates(sample, **limits)
        return Candidates(found.p * (cover.p / sample.p), found.n * (cover.n / sample.n), found.condition)


class Splitter:
    """Two thirds of a cover to grow on, and a third to prune on.

    A group is never on both sides, and with times the latest rows prune.
    """

    def __init__(self, examples: Examples, settings: Settings, rng: np.random.Generator) -> None:
        self._examples, self._many_rows, self._rng = examples, settings.min_sampled_rows, rng
        self._folds: list[list[Mask]] | None = None
        if examples.groups is not None or examples.times is not None:
            # With times, two folds make three periods, and only the first fold holds out the latest.
            count, taken = (3, 3) if examples.times is None else (2, 1)
            seeds = rng.integers(2**32, size=settings.partitions).tolist()
            folds = [fold for seed in seeds for fold in islice(trial_folds(examples, count, seed), taken)]
            self._folds = [[~np.isin(examples.rows(), rows) for rows in fold] for fold in folds]

    @property
    def can_split(self) -> bool:
        return self._folds != []

    def __call__(self, cover: Cover) -> tuple[Cover, Cover]:
        if self._folds:
            not_growing, not_pruning = self._folds[self._rng.integers(len(self._folds))]
            return outside(self._examples, cover, not_growing), outside(self._examples, cover, not_pruning)
        (grow_p, prune_p), (grow_n, prune_n) = self._parts(cover.positives), self._parts(cover.negatives)
        return self._examples.cover(grow_p, grow_n), self._examples.cover(prune_p, prune_n)

    def _parts(self, rows: Rows) -> tuple[Rows, Rows]:
        if len(rows) <= self._many_rows:
            parted = np.empty(len(rows) + 2, np.uint32)
            size = _draw_third(rows, self._rng.random(len(rows), np.float32), parted)
            return parted[size + 1 : -1], parted[:size]
        start = self._rng.integers(len(rows) - (size := len(rows) // 3))
        return np.concatenate([rows[:start], rows[start + size :]]), rows[start : start + size]


def outside(examples: Examples, cover: Cover, covered: Mask) -> Cover:
    """The empty rule on those rows of `cover` that are not `covered`."""
    return filter_cover(examples, cover, (), covered.view(np.uint8)[None], _IS_ZERO)


@kernel
def _draw_third(rows: Any, draws: Any, out: Any) -> int:
    """Writes exactly a third, rounded down, and then the rest, each with a spare place behind it.

    Each row is drawn with the chance that is still needed.
    """
    wanted, drawn = len(rows) // 3, 0
    for i in range(len(rows)):
        out[np.uint64(wanted + 1 + i - drawn)] = out[np.uint64(drawn)] = rows[i]
        drawn += int(np.float64(draws[i]) * (len(rows) - i)) < wanted - drawn
    return wanted
