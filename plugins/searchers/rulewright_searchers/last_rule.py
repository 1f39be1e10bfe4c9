"""Foil's search."""

import attrs
import numpy as np

from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import NonNegative
from rulewright.search import Cover, SearchSpace, best_index
from rulewright_searchers.limits import Limits, Scale

# A gain this small is rounding.
_NO_GAIN = 1e-12


@attrs.frozen(kw_only=True)
class LastRule(Limits):
    """Adds the condition with the highest gain until none gains more than min_gain; returns the last rule.

    A relative heuristic is the gain itself. For any other, the gain is the rise over the parent's score.
    With min_gain=None nothing stops it while a negative example can still be excluded.
    """

    min_gain: NonNegative | None = 0

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        rule = start
        # Foil gain is monotone only where it is positive.
        skip_dominated = heuristic.monotone and (self.min_gain is not None or not heuristic.relative)
        while self.can_grow(rule):
            candidates = space.candidates(rule, min_coverage=self.min_coverage, skip_dominated=skip_dominated)
            if not len(candidates.p):
                break
            scale = Scale(heuristic, rule if heuristic.relative else start, space)
            scores = scale.scores(candidates.p, candidates.n, len(rule.conditions) + 1)
            winner = best_index(scores, rng)
            if self.min_gain is not None:
                gain = scores[winner] - (0 if heuristic.relative else scale.score(rule))
                if gain <= self.min_gain + _NO_GAIN:
                    break
            rule = space.refine(rule, candidates.condition(winner))
        return rule
