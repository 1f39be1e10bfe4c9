"""The beam search of CN2."""

from statistics import NormalDist

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import Count, OpenShare
from rulewright.search import Cover, SearchSpace
from rulewright_searchers.limits import LimitsWithPatience, Scorer

#: Rules, each after its score.
ScoredRules = list[tuple[float, Cover]]


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Beam(LimitsWithPatience):
    """Refines the `width` best rules of each length, and returns the best rule met.

    Parameters
    ----------
    max_conditions : int, optional
        The greatest length of a rule. Two bounds that merge count as one. By default there is no limit.
    min_coverage : float, default=0
        The least weight, p + n, that a rule may cover.
    patience : int or None, default=100
        The search gives up after this many steps without a better rule. With None it never does.
    width : int, default=5
        The number of rules that are refined at each step.
    significance : float, optional
        A level such as 0.05. Only a rule that passes the likelihood-ratio test at this level is returned.
    """

    _name = "beam"

    width: Count = 5
    significance: OpenShare | None = None

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        """Find a refinement of `start`, as `Searcher` describes."""
        self.check_heuristic(heuristic)
        if not self.can_grow(start):
            return start
        scorer = Scorer(heuristic, start, space)
        best = start
        best_score = scorer.score(start)
        beam = [start]
        while beam:
            refinements: ScoredRules = []
            finalists: ScoredRules = []
            for parent in beam:
                leaders, significant = self._refine(parent, scorer, rng)
                refinements += leaders
                finalists += significant
            for score, rule in _best_distinct(finalists, 1):
                if score >= best_score:
                    best = rule
                    best_score = score
            beam = [
                rule
                for _, rule in _best_distinct(refinements, self.width)
                if self.can_grow(rule) and not self.gives_up(rule, best, best_score, scorer)
            ]
        return best

    def _refine(
        self, rule: Cover, scorer: Scorer, rng: np.random.Generator
    ) -> tuple[ScoredRules, ScoredRules]:
        """Return the best refinements of one rule, and its best significant one if there is any."""
        _, start, space = scorer
        candidates = space.candidates(rule, min_coverage=self.min_coverage)
        if not candidates:
            return [], []
        scores = scorer.scores(candidates.p, candidates.n, len(rule.conditions) + 1)

        def best_of(indices: Integers, count: int) -> ScoredRules:
            if len(indices) > count:  # sort only those that can be among the best
                indices = indices[scores[indices] >= np.partition(scores[indices], -count)[-count]]
            order = np.lexsort((rng.random(len(indices)), -scores[indices]))
            winners = indices[order[:count]].tolist()
            return [(scores[index], space.refine(rule, candidates.condition(index))) for index in winners]

        leaders = best_of(np.arange(len(scores)), self.width)
        if self.significance is None:
            return leaders, leaders[:1]
        # Chi-squared with one degree of freedom is a squared normal.
        critical = NormalDist().inv_cdf(self.significance / 2) ** 2
        statistic = likelihood_ratio(candidates.p, candidates.n, start.p, start.n)
        return leaders, best_of(np.flatnonzero(statistic >= critical), 1)


def _best_distinct(rules: ScoredRules, count: int) -> ScoredRules:
    """Return the best rules. Of those that cover the same rows, as two orders of conditions do, one is kept."""
    by_rows: dict[bytes, tuple[float, Cover]] = {}
    for score, rule in sorted(rules, key=lambda scored: -scored[0]):
        if len(by_rows) < count:
            by_rows.setdefault(rule.positives.tobytes() + rule.negatives.tobytes(), (score, rule))
    return list(by_rows.values())


def likelihood_ratio(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """Compute CN2's statistic of how far the classes that each rule covers depart from the prior."""
    coverage = (p + n) / (P + N)
    nonzero_n = np.maximum(n, 1e-300)  # so that 0 log 0 is 0
    return np.asarray(2 * (p * np.log(p / (coverage * P)) + n * np.log(nonzero_n / (coverage * N))))
