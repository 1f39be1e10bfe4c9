"""Which rows RIPPER grows and prunes on. Its examples are shuffled, so any run of rows is a random sample."""

from itertools import islice
from typing import Any

import numpy as np

from rulewright.data import Mask
from rulewright.data.splits import trial_folds
from rulewright.runtime.jit import kernel
from rulewright.search import Candidates, Cover, Examples, SearchSpace
from rulewright.search.examples import Rows
from rulewright.search.forms import passing_rows
from rulewright_learners.ripper.settings import Settings

# The edges of a test that only zero passes.
_ZERO = np.array([0, 1])


class SampledSpace(SearchSpace):
    """On large data, estimates the counts of a rule's refinements from the first of its rows.

    The last conditions of a rule, which need every row, are chosen when few are left.
    """

    settings: Settings

    def candidates(self, cover: Cover, **limits: Any) -> Candidates:
        share, least = self.settings.ample_rows / len(self.examples), self.settings.min_sampled_rows
        if not (cover.p and cover.n):
            return super().candidates(cover, **limits)
        positives, negatives = (
            rows[: max(least, int(share * len(rows)))] for rows in (cover.positives, cover.negatives)
        )
        sample = self.examples.cover(positives, negatives, cover.conditions)
        found = super().candidates(sample, **limits)
        return Candidates(found.p * (cover.p / sample.p), found.n * (cover.n / sample.n), found.condition)


class Splitter:
    """Two thirds of a cover to grow on, and a third to prune on.

    A group is never on both sides, and with times the latest rows prune.
    """

    def __init__(self, examples: Examples, settings: Settings, rng: np.random.Generator) -> None:
        self._examples, self._ample_rows, self._rng = examples, settings.ample_rows, rng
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
        if len(rows) <= self._ample_rows:
            parted = np.empty(len(rows) + 2, np.uint32)
            size = _draw_third(rows, self._rng.random(len(rows), np.float32), parted)
            return parted[size + 1 : -1], parted[:size]
        start = self._rng.integers(len(rows) - (size := len(rows) // 3))
        return np.concatenate([rows[:start], rows[start + size :]]), rows[start : start + size]


def outside(examples: Examples, cover: Cover, covered: Mask) -> Cover:
    """The empty rule on those rows of `cover` that are not `covered`."""
    rows, weights = np.empty(len(cover.positives) + len(cover.negatives), np.uint32), examples.kernel_weights
    middle, end, p, n = passing_rows(
        covered.view(np.uint8), _ZERO, cover.positives, cover.negatives, weights, rows
    )
    return Cover((), rows[:middle], rows[middle:end], p, n)


def covered_weights(examples: Examples, covered: Mask, positive: Mask) -> tuple[float, float]:
    """Of the covered rows that are positive, and of the others."""
    if examples.weights is None:
        p = np.count_nonzero(covered & positive)
        return float(p), float(np.count_nonzero(covered) - p)
    weights: tuple[float, float] = _weights(covered, positive, examples.weights)
    return weights


@kernel
def _weights(covered: Any, positive: Any, weights: Any) -> Any:
    p = n = 0.0
    for row in range(len(weights)):
        p += weights[row] * (covered[row] & positive[row])
        n += weights[row] * (covered[row] & ~positive[row])
    return p, n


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
