"""Chooses the rows that RIPPER grows and prunes on. Its examples are shuffled, so any run of rows is a sample."""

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
from rulewright_learners.ripper.settings import SETTINGS

# The test that a mask, read as a column of bins, is false.
_IS_FALSE = pack_test(0, (0, 1))


class SampledSpace(SearchSpace):
    """A search space that estimates the counts of a large rule's refinements from the first of its rows.

    The last conditions of a rule, which need every row, are chosen when few rows are left.
    """

    def candidates(self, cover: Cover, **limits: Any) -> Candidates:
        """Count as `SearchSpace.candidates` does, but on a sample if the rule covers many rows."""
        conditions, positives, negatives, p, n = cover
        if max(len(positives), len(negatives)) <= SETTINGS.min_sampled_rows or not (p and n):
            return super().candidates(cover, **limits)
        sample = self.examples.cover(
            self._sample(positives, negatives), self._sample(negatives, positives), conditions
        )
        counted = super().candidates(sample, **limits)
        return Candidates(counted.p * (p / sample.p), counted.n * (n / sample.n), counted.condition)

    def _sample(self, rows: Rows, opposite_rows: Rows) -> Rows:
        """Take the first of a rule's positives, given its negatives, or the reverse."""
        share = SETTINGS.ample_rows / len(self.examples)
        size = min(int(share * len(rows)), SETTINGS.max_imbalance * len(opposite_rows))
        return rows[: max(size, SETTINGS.min_sampled_rows)]


class Splitter:
    """Splits a rule's rows at random, into two thirds to grow on and a third to prune on.

    A group is never on both sides, and with times the latest rows prune.

    Attributes
    ----------
    can_split : bool
        It is false if there are groups or times, but too few to hold any out.
    """

    def __init__(self, examples: Examples, rng: np.random.Generator) -> None:
        self._examples = examples
        self._rng = rng
        # With groups or times, the splits to draw from. Each has the masks of the rows not to grow and not to prune on.
        self._exclusions: list[list[Mask]] = []
        self.can_split = True
        if examples.groups is not None or examples.times is not None:
            # With times, two folds make three periods, and only the first fold holds out the latest.
            n_folds, n_used = (3, 3) if examples.times is None else (2, 1)
            for seed in rng.integers(2**32, size=SETTINGS.n_partitions).tolist():
                for split in islice(trial_folds(examples, n_folds, seed), n_used):
                    self._exclusions.append([~np.isin(examples.rows(), rows) for rows in split])
            self.can_split = bool(self._exclusions)

    def __call__(self, cover: Cover) -> tuple[Cover, Cover]:
        """Give the empty rule on the growing set, and on the pruning set."""
        examples = self._examples
        if self._exclusions:
            not_growing, not_pruning = self._exclusions[self._rng.integers(len(self._exclusions))]
            return outside(examples, cover, not_growing), outside(examples, cover, not_pruning)
        growing, pruning = map(
            examples.cover, self._split_rows(cover.positives), self._split_rows(cover.negatives)
        )
        return growing, pruning

    def _split_rows(self, rows: Rows) -> tuple[Rows, Rows]:
        """Give two thirds of the rows, and the rest. Of many rows, the third is one run, which is quicker."""
        third = len(rows) // 3
        if len(rows) <= SETTINGS.min_sampled_rows:
            parts = np.empty(len(rows) + 2, np.uint32)
            _draw_third(rows, self._rng.random(len(rows), np.float32), parts)
            return parts[third + 1 : -1], parts[:third]
        start = self._rng.integers(len(rows) - third)
        return np.append(rows[:start], rows[start + third :]), rows[start : start + third]


def outside(examples: Examples, cover: Cover, is_excluded: Mask) -> Cover:
    """Give the empty rule on those rows of `cover` that are not excluded. The mask has a cell for each example."""
    return filter_cover(examples, cover, (), is_excluded.view(np.uint8)[None], _IS_FALSE)


@kernel
def _draw_third(rows: Any, uniforms: Any, parts: Any) -> None:
    """Write exactly a third of the `rows` to `parts`, rounded down, and then the rest, each with a spare cell behind.

    Each row is drawn with the chance that is still needed. It is written to both parts, and stays in one.
    """
    n_wanted = len(rows) // 3
    n_drawn = 0
    for index in range(len(rows)):
        parts[np.uint64(n_wanted + 1 + index - n_drawn)] = parts[np.uint64(n_drawn)] = rows[index]
        n_drawn += int(np.float64(uniforms[index]) * (len(rows) - index)) < n_wanted - n_drawn
