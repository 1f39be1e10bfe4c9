"""RIPPER as a classifier."""

from typing import Annotated

from annotated_types import Ge, Le

from rulewright.components import build_all
from rulewright.estimator import Fitting, ListClassifier, RandomSeed, make_rng
from rulewright.hooks.parameters import (
    Bins,
    Count,
    HeuristicSpec,
    NonNegative,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
)
from rulewright.models import Predictor
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import DEFAULT_REFINERS, Examples, SearchSpace
from rulewright_engine.finders import rule_finder
from rulewright_engine.rows.repeats import observations
from rulewright_learners.lists import bare_list, classes_by_rarity
from rulewright_learners.ripper.class_rules import ClassRules, Task
from rulewright_learners.ripper.sampling import SampledSpace, Splitter
from rulewright_learners.ripper.settings import Settings


class RipperClassifier(ListClassifier):
    """Grows rules by Foil gain, prunes them on a held-out third, and optimises the set.

    prune: False grows on all rows and skips the optimisation, much as Weka's `JRip -P` does.
    passes: the number of optimisation passes.
    min_coverage: the least weight that a rule may cover while it grows.
    estimate_precision: False skips the trials that estimate each rule's precision on new rows, and is quicker.
    time_limit: seconds, after which the rules so far are kept.
    """

    learner_name = "ripper"
    _tuned = Settings()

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
        estimate_precision: bool = True,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        time_limit: Positive | None = None,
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
        self.estimate_precision = estimate_precision
        self.precision_estimator = precision_estimator
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fills_gaps(self) -> bool:
        """As in the papers, a missing value satisfies no condition."""
        return False

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        seen = observations(examples)
        fitting.note(*seen.notes)
        with Threads(self.n_jobs) as threads:
            task = self._task(seen.rows.take(seen.rows.order), fitting, threads)
            uncalibrated = self._cover_classes(task)
        return bare_list(*uncalibrated, fitting.classes)

    def _task(self, shuffled: Examples, fitting: Fitting, threads: Threads) -> Task:
        refiners, rng = build_all("refiner", self.refiners), make_rng(self.random_state)
        kind = SampledSpace if len(shuffled) > self._tuned.min_sampled_rows else SearchSpace
        space = kind(
            shuffled,
            refiners,
            max_bins=self.max_bins,
            short_thresholds=True,
            threads=threads,
            out_of_time=fitting.out_of_time,
        )
        if isinstance(space, SampledSpace):
            space.settings = self._tuned
        limits = {"max_conditions": self.max_conditions, "min_coverage": self.min_coverage}
        find_rule = rule_finder({"use": "last_rule", **limits}, self.heuristic)
        split = Splitter(shuffled, self._tuned, rng) if self.prune else None
        if split and not split.can_split:
            fitting.warn("There are too few groups or times to hold any out, so the rules are not pruned.")
            split = None
        return Task(
            space,
            lambda start: find_rule(start, space, rng).conditions,
            split,
            fitting.out_of_time,
            self._tuned,
        )

    def _cover_classes(self, task: Task) -> tuple[list[tuple[Body, int]], int]:
        examples = task.space.examples
        *learned, default = classes_by_rarity(examples)
        rules: list[tuple[Body, int]] = []
        left = examples.rows()
        for label in learned:
            start = examples.against_rest(label, left)
            if start.p == 0:
                continue
            if start.n == 0:
                return rules, label
            found = ClassRules(start, task)
            found.build()
            for _ in range(self.passes):
                if task.split:
                    found.optimise(task.split)
                    found.build()
                    found.reduce()
            rules += [(body, label) for body in found.bodies]
            left = left[~found.covered()[left]]
            if task.out_of_time():
                break
        return rules, default
