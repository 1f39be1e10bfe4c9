"""RIPPER as a classifier."""

from typing import Annotated

from annotated_types import Ge, Le

from rulewright.components import build_all
from rulewright.estimator import Fitting, ListClassifier, RandomSeed, make_rng
from rulewright.models import RuleList
from rulewright.parameters import Bins, Count, HeuristicSpec, NonNegative, RefinerSpecs
from rulewright.search import DEFAULT_REFINERS, Examples, SearchSpace
from rulewright.threads import Threads
from rulewright_learners import precision
from rulewright_learners.lists import Body, Draft, classes_by_rarity, finish, rule_finder
from rulewright_learners.ripper.class_rules import ClassRules


class RipperClassifier(ListClassifier):
    """Grows rules by Foil gain, prunes them on a held-out third, and optimises the set.

    prune: False grows on all rows and skips the optimisation, like Weka's `JRip -P`.
    passes: the number of optimisation passes.
    min_coverage: the least weight that a rule may cover while it grows.
    """

    learner_name = "ripper"

    def __init__(
        self,
        prune: bool = True,
        *,
        passes: Annotated[int, Ge(0), Le(1000)] = 2,
        heuristic: HeuristicSpec = "foil_gain",
        refiners: RefinerSpecs = DEFAULT_REFINERS,
        max_conditions: Count | None = None,
        min_coverage: NonNegative = 2,
        max_bins: Bins | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.prune = prune
        self.passes = passes
        self.heuristic = heuristic
        self.refiners = refiners
        self.max_conditions = max_conditions
        self.min_coverage = min_coverage
        self.max_bins = max_bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _learn(self, examples: Examples, fitting: Fitting) -> RuleList:
        examples = examples.unrolled()
        with Threads(self.n_jobs) as threads:
            refiners = build_all("refiner", self.refiners)
            space = SearchSpace(
                examples, refiners, max_bins=self.max_bins, short_thresholds=True, threads=threads
            )
            draft = self._cover_classes(space)
        record = draft.record(examples)
        estimate = precision.model("ripper" if self.prune else "unpruned").estimate(record)
        return finish(draft, record, estimate, fitting.classes)

    def _cover_classes(self, space: SearchSpace) -> Draft:
        searcher = {
            "use": "last_rule",
            "max_conditions": self.max_conditions,
            "min_coverage": self.min_coverage,
        }
        grow, rng = rule_finder(searcher, self.heuristic), make_rng(self.random_state)
        *learned, default = classes_by_rarity(space.examples)
        rules: list[tuple[Body, int]] = []
        left = space.examples.order
        for label in learned:
            start = space.examples.against_rest(label, left)
            if start.p == 0:
                continue
            if start.n == 0:
                return Draft(rules, label)
            found = ClassRules(start, space, grow, self.prune, rng)
            found.build()
            for _ in range(self.passes if self.prune else 0):
                found.optimise()
                found.build()
                found.reduce()
            rules += [(body, label) for body in found.bodies]
            left = left[~found.covered()[left]]
        return Draft(rules, default)
