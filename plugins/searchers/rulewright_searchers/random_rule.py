"""Greedy search among a random part of the candidates."""

import math
from typing import Annotated

import attrs
import numpy as np
from annotated_types import Gt, Le

from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import Count, Share
from rulewright.search import Cover, SearchSpace, best_index
from rulewright_searchers.limits import Limits, Scorer


@attrs.frozen(kw_only=True)
class RandomRule(Limits):
    """Grows several rules at random, and returns the best rule met.

    With a relative heuristic, a rule grows while it gains, and only the last rule of each try competes.

    Parameters
    ----------
    max_conditions : int, optional
        The greatest length of a rule. Two bounds that merge count as one. By default there is no limit.
    min_coverage : float, default=0
        The least weight, p + n, that a rule may cover.
    tries : int, default=4
        The number of rules to grow.
    share : float, default=0.25
        Each step takes the best of this share of the candidates, drawn at random.
    random_start : float, default=0.5
        The probability that a try's first condition is any candidate, whatever its score. This finds
        attributes that tell something only together.
    """

    tries: Count = 4
    share: Annotated[float, Gt(0), Le(1)] = 0.25
    random_start: Share = 0.5

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        """Find a refinement of `start`, as `Searcher` describes."""
        if not self.can_grow(start):
            return start
        scorer = Scorer(heuristic, start, space)
        best = start
        best_score = scorer.score(start)
        for _ in range(self.tries):
            path = self._grow(scorer, best_score, rng)
            for rule in path[-1:] if heuristic.relative else path:
                score = scorer.score(rule)
                if score > best_score:
                    best = rule
                    best_score = score
        return best

    def _grow(self, scorer: Scorer, best_score: float, rng: np.random.Generator) -> list[Cover]:
        """Make one try, and return its rules from the shortest to the longest."""
        heuristic, rule, space = scorer
        is_blind = rng.random() < self.random_start
        path = []
        while self.can_grow(rule) and (heuristic.relative or not scorer.is_hopeless(rule, best_score)):
            candidates = space.candidates(rule, min_coverage=self.min_coverage)
            if not candidates:
                break
            n_drawn = 1 if is_blind else math.ceil(self.share * len(candidates))
            drawn = rng.choice(len(candidates), n_drawn, replace=False, shuffle=False)
            if heuristic.relative:
                scorer = Scorer(heuristic, rule, space)
            scores = scorer.scores(candidates.p[drawn], candidates.n[drawn], len(rule.conditions) + 1)
            winner = best_index(scores, rng)
            if heuristic.relative and not is_blind and scores[winner] <= 0:
                break
            rule = space.refine(rule, candidates.condition(drawn.item(winner)))
            path.append(rule)
            best_score = max(best_score, scores[winner])
            is_blind = False
        return path
