"""Greedy search among a random part of the candidates."""

import math
from typing import Annotated

import attrs
import numpy as np
from annotated_types import Gt, Le

from rulewright.heuristics import Heuristic
from rulewright.parameters import Count, Share
from rulewright.search import Cover, SearchSpace, best_index
from rulewright_searchers.limits import Limits, Scale


@attrs.frozen(kw_only=True)
class RandomRule(Limits):
    """Grows `tries` rules at random, and returns the best rule met.

    Each step takes the best of a random `share` of the candidates. With the probability `random_start`, the
    first condition is any candidate, which finds attributes that tell something only together.
    A relative heuristic picks each condition against its parent, and compares rules against the empty rule.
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
            rule, blind = start, rng.random() < self.random_start
            while self.can_grow(rule) and (heuristic.relative or not scale.is_hopeless(rule, best_score)):
                refined = self._step(
                    rule, Scale(heuristic, rule, space) if heuristic.relative else scale, blind, rng
                )
                if refined is None:
                    break
                rule, blind = refined, False
                if (score := scale.score(rule)) > best_score:
                    best, best_score = rule, score
        return best

    def _step(self, rule: Cover, scale: Scale, blind: bool, rng: np.random.Generator) -> Cover | None:
        candidates = scale.space.candidates(rule, min_coverage=self.min_coverage)
        if not candidates:
            return None
        count = 1 if blind else math.ceil(self.share * len(candidates))
        drawn = rng.choice(len(candidates), count, replace=False, shuffle=False)
        scores = scale.scores(candidates.p[drawn], candidates.n[drawn], len(rule.conditions) + 1)
        return scale.space.refine(rule, candidates.condition(int(drawn[best_index(scores, rng)])))
