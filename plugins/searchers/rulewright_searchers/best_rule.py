"""The greedy search of Figure 1 in "Modeling Rule Precision"."""

import attrs
import numpy as np

from rulewright.heuristics import Heuristic
from rulewright.search import Cover, SearchSpace, best_index
from rulewright_searchers.limits import LimitsWithPatience, Scorer


@attrs.frozen(kw_only=True, getstate_setstate=False)
class BestRule(LimitsWithPatience):
    """Greedy top-down search that returns the best rule met on its way.

    Parameters
    ----------
    max_conditions : int, optional
        The greatest length of a rule. Two bounds that merge count as one. By default there is no limit.
    min_coverage : float, default=0
        The least weight, p + n, that a rule may cover.
    patience : int or None, default=100
        The search gives up after this many steps without a better rule. With None it never does.
    """

    _name = "best_rule"

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        """Find a refinement of `start`, as `Searcher` describes."""
        self.check_heuristic(heuristic)
        if not self.can_grow(start):
            return start
        scorer = Scorer(heuristic, start, space)
        best = rule = start
        best_score = scorer.score(start)
        while self.can_grow(rule):
            candidates = space.candidates(
                rule, min_coverage=self.min_coverage, skip_dominated=heuristic.monotone
            )
            if not candidates:
                break
            scores = scorer.scores(candidates.p, candidates.n, len(rule.conditions) + 1)
            winner = best_index(scores, rng)
            rule = space.refine(rule, candidates.condition(winner))
            if scores[winner] >= best_score:
                best = rule
                best_score = scores[winner]
            elif self.gives_up(rule, best, best_score, scorer):
                break
        return best
