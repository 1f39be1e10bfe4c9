"""The ensemble's compiled search as a searcher, which any learner can use."""

from collections.abc import Iterator

import attrs
import numpy as np

from rulewright.heuristics import Heuristic
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import Cover, SearchSpace
from rulewright_engine.boosting import kernels
from rulewright_learners.random_rules.compiled_search import CompiledSearch
from rulewright_learners.random_rules.settings import SETTINGS


@attrs.frozen
class SeededRule:
    """Up to four tests that a random positive example passes, each the best on a few random columns.

    It works on a sample with P = N = 256. In `random_rules`, whose default it is, it runs inside the kernels;
    elsewhere it grows 100 rules and returns the one that does best on all examples.
    """

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        """Find one rule.

        Parameters
        ----------
        start : Cover
            The rule to refine.
        space : SearchSpace
            Gives the examples and the refiners.
        heuristic : Heuristic
            Chooses among the drawn conditions, and among the grown rules.
        rng : Generator
            The source of all draws.

        Returns
        -------
        Cover
            The best refinement, or `start` if none is better.
        """
        if not (start.p and start.n):
            return start

        def score(rule: Cover) -> float:
            p, n = np.array([[rule.p], [rule.n]])
            return heuristic(p, n, start.p, start.n, len(rule.conditions), space.total_weight).item()

        rules = (space.apply(start, body) for body in _grow_bodies(start, space, heuristic, rng))
        return max([start, *rules], key=score)


def _grow_bodies(
    start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
) -> Iterator[Body]:
    """Draw one sample of the rows of `start`, and yield the different rules that grow on it from random seed rows."""
    weights = space.examples.weights
    drawn = []
    for rows in (start.positives, start.negatives):
        chances = None if weights is None else weights[rows] / weights[rows].sum()
        drawn.append(rng.choice(rows, kernels.SAMPLE_SIZE, p=chances))
    labels = np.repeat([1, 0], kernels.SAMPLE_SIZE)
    sampled = attrs.evolve(
        space.examples.take(np.concatenate(drawn)), labels=labels, n_classes=2, weights=None
    )
    search = CompiledSearch(sampled, space.refiners, heuristic, SETTINGS.margin, Threads())
    if not search.columns.sizes.size:
        return
    cumulative_relevance = np.ones(search.columns.sizes.size).cumsum()
    settings = SETTINGS.for_kernels(rate=0.0)
    random = rng.integers(2**63, size=1, dtype=np.uint64)
    seed_rows = rng.integers(kernels.SAMPLE_SIZE, size=SETTINGS.seeded_rule_tries).tolist()
    histogram = np.empty(kernels.HISTOGRAM_SIZE, np.uint32)
    all_tests = kernels.empty_tests(len(seed_rows))
    for tests, seed_row in zip(all_tests, seed_rows, strict=True):
        counts = np.where(labels, kernels.ONE_POSITIVE, 1).astype(np.uint32)
        sample = kernels.Sample(sampled.rows(), counts, len(counts), seed_row, histogram)
        length = kernels.grow_rule(search.columns, cumulative_relevance, sample, settings, random, tests)
        tests[length:, kernels.COLUMN] = -1
    has_tests = all_tests[:, 0, kernels.COLUMN] >= 0
    if has_tests.any():
        bodies = search.decode(all_tests[has_tests])
        yield from dict.fromkeys(map(bodies.body, range(len(bodies))))
