"""The learner of "Modeling Rule Precision"."""

from collections.abc import Iterator

import numpy as np

from rulewright.components import build_all
from rulewright.estimator import Fitting, ListClassifier, RandomSeed, make_rng
from rulewright.models import RuleList
from rulewright.parameters import Bins, HeuristicSpec, RefinerSpecs, SearcherSpec
from rulewright.search import DEFAULT_REFINERS, Cover, Examples, SearchSpace
from rulewright.threads import Threads
from rulewright_learners import precision
from rulewright_learners.lists import Body, Draft, FindRule, classes_by_rarity, finish, rows_of, rule_finder


def separate_and_conquer(
    examples: Cover, space: SearchSpace, find_rule: FindRule, rng: np.random.Generator
) -> Iterator[Cover]:
    """Figure 2: the rules for one class, each with the rows that it was the first to cover."""
    while examples.p > 0:
        rule = find_rule(examples, space, rng)
        if rule.p <= rule.n:
            break
        yield rule
        examples = space.without(examples, rule)


class CoveringClassifier(ListClassifier):
    """Learns one rule after another, for each class from the rarest up, without pruning.

    max_bins: try only this many quantiles of a numeric attribute; None tries every value.
    n_jobs: threads that share the attributes of a large search step.
    """

    learner_name = "covering"

    def __init__(
        self,
        heuristic: HeuristicSpec = "correlation",
        searcher: SearcherSpec = "best_rule",
        *,
        refiners: RefinerSpecs = DEFAULT_REFINERS,
        max_bins: Bins | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.heuristic = heuristic
        self.searcher = searcher
        self.refiners = refiners
        self.max_bins = max_bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        super().check_parameters()
        rule_finder(self.searcher, self.heuristic)

    def _learn(self, examples: Examples, fitting: Fitting) -> RuleList:
        with Threads(self.n_jobs) as threads:
            refiners = build_all("refiner", self.refiners)
            space = SearchSpace(examples, refiners, max_bins=self.max_bins, threads=threads)
            draft = self._cover_classes(space)
        record = draft.record(examples)
        return finish(draft, record, precision.model("unpruned").estimate(record), fitting.classes)

    def _cover_classes(self, space: SearchSpace) -> Draft:
        find_rule, rng = rule_finder(self.searcher, self.heuristic), make_rng(self.random_state)
        *learned, default = classes_by_rarity(space.examples)
        rules: list[tuple[Body, int]] = []
        left = np.ones(len(space.examples), dtype=bool)
        for label in learned:
            start = space.examples.against_rest(label, rows_of(left))
            for rule in separate_and_conquer(start, space, find_rule, rng):
                if not rule.conditions:  # it covers all that is left
                    return Draft(rules, label)
                rules.append((rule.conditions, label))
                left[rule.positives] = left[rule.negatives] = False
        return Draft(rules, default)
