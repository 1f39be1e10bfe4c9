"""Figure 1 of "Modeling Rule Precision"."""

import attrs
import numpy as np

from rulewright.heuristics import Heuristic
from rulewright.search import Cover, SearchSpace, best_index
from rulewright_searchers.limits import Patient, Scale, refuse_relative


@attrs.frozen(kw_only=True, getstate_setstate=False)
class BestRule(Patient):
    """Greedy top-down search that returns the best rule met on its way."""

    def check_heuristic(self, heuristic: Heuristic) -> None:
        refuse_relative(heuristic, "best_rule")

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        self.check_heuristic(heuristic)
        if not self.can_grow(start):
            return start
        scale = Scale(heuristic, start, space)
        best = rule = start
        best_score = scale.score(start)
        while self.can_grow(rule) and (
            rule is best or not (self.gives_up(rule, best) or scale.is_hopeless(rule, best_score))
        ):
            candidates = space.candidates(
                rule, min_coverage=self.min_coverage, skip_dominated=heuristic.monotone
            )
            if not candidates:
                break
            scores = scale.scores(candidates.p, candidates.n, len(rule.conditions) + 1)
            winner = best_index(scores, rng)
            rule = space.refine(rule, candidates.condition(winner))
            if scores[winner] >= best_score:
                best, best_score = rule, scores[winner]
        return best
