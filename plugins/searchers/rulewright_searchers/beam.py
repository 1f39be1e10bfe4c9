"""CN2's search."""

from statistics import NormalDist

import attrs
import numpy as np

from rulewright.data import Floats, Mask
from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import Count, OpenShare
from rulewright.search import Cover, SearchSpace
from rulewright_searchers.limits import Patient, Scale, refuse_relative

Scored = tuple[float, Cover]


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Beam(Patient):
    """Refines the `width` best rules of each length, and returns the best rule met.

    With `significance` (a level such as 0.05), only a rule that passes the likelihood-ratio test is returned.
    """

    width: Count = 5
    significance: OpenShare | None = None

    def check_heuristic(self, heuristic: Heuristic) -> None:
        refuse_relative(heuristic, "beam")

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        self.check_heuristic(heuristic)
        if not self.can_grow(start):
            return start
        scale = Scale(heuristic, start, space)
        best_score, best = scale.score(start), start
        beam = [start]
        while beam:
            refinements: list[Scored] = []
            finalists: list[Scored] = []
            for rule in beam:
                leaders, significant_leader = self._refinements(rule, scale, rng)
                refinements += leaders
                finalists += significant_leader
            for score, rule in self._leading(finalists, 1):
                if score >= best_score:
                    best_score, best = score, rule
            beam = [
                rule
                for _, rule in self._leading(refinements, self.width)
                if self.can_grow(rule)
                and not (self.gives_up(rule, best) or scale.is_hopeless(rule, best_score))
            ]
        return best

    def _refinements(
        self, rule: Cover, scale: Scale, rng: np.random.Generator
    ) -> tuple[list[Scored], list[Scored]]:
        """The best refinements of one rule, and its best significant one if there is any."""
        candidates = scale.space.candidates(rule, min_coverage=self.min_coverage)
        if not candidates:
            return [], []
        scores = scale.scores(candidates.p, candidates.n, len(rule.conditions) + 1)

        def top(allowed: Mask, count: int) -> list[Scored]:
            indices = np.flatnonzero(allowed)
            if len(indices) > count:
                indices = indices[scores[indices] >= np.partition(scores[indices], -count)[-count]]
            indices = indices[np.lexsort((rng.random(len(indices)), -scores[indices]))][:count]
            return [(scores[i], scale.space.refine(rule, candidates.condition(int(i)))) for i in indices]

        leaders = top(np.ones(len(scores), dtype=bool), self.width)
        if self.significance is None:
            return leaders, leaders[:1]
        # Chi-squared with one degree of freedom is a squared normal.
        critical = NormalDist().inv_cdf(self.significance / 2) ** 2
        statistic = likelihood_ratio(candidates.p, candidates.n, scale.start.p, scale.start.n)
        return leaders, top(statistic >= critical, 1)

    @staticmethod
    def _leading(rules: list[Scored], count: int) -> list[Scored]:
        """The best rules. Of those that cover the same rows, as two orders of conditions do, one is kept."""
        distinct: dict[bytes, Scored] = {}
        for score, rule in sorted(rules, key=lambda scored: -scored[0]):
            if len(distinct) < count:
                distinct.setdefault(rule.positives.tobytes() + rule.negatives.tobytes(), (score, rule))
        return list(distinct.values())


def likelihood_ratio(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """How far the covered classes depart from the prior."""
    covered = (p + n) / (P + N)
    return np.asarray(2 * (p * np.log(p / (covered * P)) + n * np.log(np.maximum(n, 1e-300) / (covered * N))))
