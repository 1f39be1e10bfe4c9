"""The ensemble's compiled search as a searcher."""

from collections.abc import Iterator

import attrs
import numpy as np

from rulewright.heuristics import Heuristic
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import Cover, SearchSpace
from rulewright_engine.boosting import kernels
from rulewright_engine.boosting.bodies import bodies_of
from rulewright_engine.boosting.columns import encode_columns
from rulewright_engine.boosting.settings import Settings

_TRIES = 100


@attrs.frozen
class SeededRule:
    """Up to four tests that a random positive example passes, each the best on a few random columns.

    It works on a sample with P = N = 256. In `random_rules`, whose default it is, it runs inside the kernels;
    elsewhere it grows 100 rules and returns the one that does best on all examples.
    """

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        if not (start.p and start.n):
            return start

        def score(rule: Cover) -> float:
            p, n = np.array([rule.p]), np.array([rule.n])
            return heuristic(p, n, start.p, start.n, len(rule.conditions), space.total_weight).item()

        rules = (space.apply(start, body) for body in _grown(start, space, heuristic, rng))
        return max([start, *rules], key=score)


def _grown(
    start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
) -> Iterator[Body]:
    examples, settings = space.examples, Settings()
    drawn = []
    for rows in (start.positives, start.negatives):
        chances = None if examples.weights is None else examples.weights[rows] / examples.weights[rows].sum()
        drawn.append(rng.choice(rows, kernels.SAMPLE, p=chances))
    labels = np.repeat([1, 0], kernels.SAMPLE)
    sampled = attrs.evolve(examples.take(np.concatenate(drawn)), labels=labels, n_classes=2, weights=None)
    if not (columns := encode_columns(sampled, space.refiners, heuristic, settings, Threads())):
        return
    choices = columns.choices(columns.encoding.codes, np.ones(len(columns)))
    tests = np.empty((_TRIES, kernels.MAX_TESTS, kernels.TEST_FIELDS), np.int32)
    tuning, random = settings.tuning(0.0), rng.integers(2**63, size=1, dtype=np.uint64)
    histogram = np.empty(kernels.HISTOGRAM, np.uint32)
    for own, seed in zip(tests, rng.integers(kernels.SAMPLE, size=len(tests)).tolist(), strict=True):
        draws = np.where(labels, kernels.POSITIVE, 1).astype(np.uint32)
        sample = kernels.Sample(sampled.rows(), draws, len(draws), seed, histogram)
        own[kernels.grow(choices, sample, tuning, random, own) :, kernels.COLUMN] = -1
    if len(tests := tests[tests[:, 0, kernels.COLUMN] >= 0]):
        bodies = bodies_of(tests, columns)
        yield from dict.fromkeys(map(bodies.body, range(len(bodies))))
