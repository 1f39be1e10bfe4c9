"""Greedy search among a random part of the candidates."""

import math
from collections.abc import Iterator
from typing import Annotated

import attrs
import numpy as np
from annotated_types import Gt, Le

from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import Count, Share
from rulewright.search import Cover, SearchSpace, best_index
from rulewright_searchers.limits import Limits, Scale


@attrs.frozen(kw_only=True)
class RandomRule(Limits):
    """Grows `tries` rules at random, and returns the best rule met.

    Each step takes the best of a random `share` of the candidates. With the probability `random_start`, the
    first condition is any candidate, which finds attributes that tell something only together.
    A relative heuristic refines while it gains, and only the last rule of each try competes.
    """

    tries: Count = 4
    share: Annotated[float, Gt(0), Le(1)] = 0.25
    random_start: Share = 0.5

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        if not self.can_grow(start):
            return start
        scale = Scale(heuristic, start, space)
        best, best_score = start, scale.score(start)
        for _ in range(self.tries):
            path = list(self._path(scale, best_score, rng))
            for rule in path[-1:] if heuristic.relative else path:
                if (score := scale.score(rule)) > best_score:
                    best, best_score = rule, score
        return best

    def _path(self, scale: Scale, to_beat: float, rng: np.random.Generator) -> Iterator[Cover]:
        """Ever longer rules."""
        rule, blind, relative = scale.start, rng.random() < self.random_start, scale.heuristic.relative
        while self.can_grow(rule) and (relative or not scale.is_hopeless(rule, to_beat)):
            candidates = scale.space.candidates(rule, min_coverage=self.min_coverage)
            if not candidates:
                return
            count = 1 if blind else math.ceil(self.share * len(candidates))
            drawn = rng.choice(len(candidates), count, replace=False, shuffle=False)
            if relative:
                scale = scale._replace(start=rule)
            scores = scale.scores(candidates.p[drawn], candidates.n[drawn], len(rule.conditions) + 1)
            winner = best_index(scores, rng)
            if relative and not blind and scores[winner] <= 0:
                return
            rule, blind = scale.space.refine(rule, candidates.condition(int(drawn[winner]))), False
            to_beat = max(to_beat, scores[winner])
            yield rule
