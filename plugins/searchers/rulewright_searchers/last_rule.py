"""The greedy search of Foil, which keeps the last rule on its way."""

import attrs
import numpy as np

from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import NonNegative
from rulewright.search import Cover, SearchSpace, best_index
from rulewright_searchers.limits import Limits, Scorer

# A gain this small is rounding.
_NO_GAIN = 1e-12


@attrs.frozen(kw_only=True)
class LastRule(Limits):
    """Adds the condition with the highest gain for as long as one gains, and returns the last rule.

    A relative heuristic is the gain itself. For any other, the gain is the rise over the parent's score.

    Parameters
    ----------
    max_conditions : int, optional
        The greatest length of a rule. Two bounds that merge count as one. By default there is no limit.
    min_coverage : float, default=0
        The least weight, p + n, that a rule may cover.
    min_gain : float or None, default=0
        A condition must gain more than this. With None, the rule grows while it can exclude a negative example.
    """

    min_gain: NonNegative | None = 0

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        """Find a refinement of `start`, as `Searcher` describes."""
        rule = start
        # Foil gain is monotone only where it is positive.
        skip_dominated = heuristic.monotone and (self.min_gain is not None or not heuristic.relative)
        while self.can_grow(rule):
            candidates = space.candidates(rule, min_coverage=self.min_coverage, skip_dominated=skip_dominated)
            if not candidates:
                break
            scorer = Scorer(heuristic, rule if heuristic.relative else start, space)
            scores = scorer.scores(candidates.p, candidates.n, len(rule.conditions) + 1)
            winner = best_index(scores, rng)
            if self.min_gain is not None:
                gain = scores[winner] - (0 if heuristic.relative else scorer.score(rule))
                if gain <= self.min_gain + _NO_GAIN:
                    break
            rule = space.refine(rule, candidates.condition(winner))
        return rule
