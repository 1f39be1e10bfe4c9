"""The learner of "Modeling Rule Precision"."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.components import build, build_all
from rulewright.estimator import Fitting, ListClassifier, RandomSeed, make_rng
from rulewright.hooks.parameters import (
    Bins,
    HeuristicSpec,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.literals import value_text
from rulewright.models import Predictor
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import DEFAULT_REFINERS, Cover, Examples, SearchSpace
from rulewright_engine.finders import FindRule, rule_finder
from rulewright_learners.lists import bare_list, classes_by_rarity, rows_of
from rulewright_learners.tracing import Trace, TracedSpace

# Uncovered positives are worth a warning if there are some and they are most of their class, or if there are many.
_SOME_POSITIVES, _MANY_POSITIVES = 20, 1000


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

    persist: the paper ends a class at the first rule with p <= n. True searches on among that rule's rows.
    trace: keep this many of each step's best candidates, in `trace_` and below the printed rules.
    max_bins: try only this many quantiles of a numeric attribute; None tries every value.
    estimate_precision: False skips the trials that estimate each rule's precision on new rows, and is quicker.
    time_limit: seconds, after which the rules so far are kept.
    n_jobs: threads that share the attributes of a large search step.
    """

    learner_name = "covering"

    trace_: pd.DataFrame

    def __init__(
        self,
        heuristic: HeuristicSpec = "correlation",
        searcher: SearcherSpec = "best_rule",
        *,
        refiners: RefinerSpecs = DEFAULT_REFINERS,
        persist: bool = False,
        trace: Annotated[int, Ge(0), Le(1000)] = 0,
        max_bins: Bins | None = None,
        estimate_precision: bool = True,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.heuristic = heuristic
        self.searcher = searcher
        self.refiners = refiners
        self.persist = persist
        self.trace = trace
        self.max_bins = max_bins
        self.estimate_precision = estimate_precision
        self.precision_estimator = precision_estimator
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        super().check_parameters()
        rule_finder(self.searcher, self.heuristic)

    def _fills_gaps(self) -> bool:
        """As in the papers, a missing value satisfies no condition."""
        return False

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        find_rule = rule_finder(self.searcher, self.heuristic)
        trace = Trace(build("heuristic", self.heuristic), self.trace, fitting.classes)
        with Threads(self.n_jobs) as threads:
            refiners, kind = build_all("refiner", self.refiners), TracedSpace if self.trace else SearchSpace
            space = kind(
                examples, refiners, max_bins=self.max_bins, threads=threads, out_of_time=fitting.out_of_time
            )
            if isinstance(space, TracedSpace):
                space.trace, find_rule = trace, trace.watching(find_rule)
            uncalibrated = self._cover_classes(
                space, _persistent(find_rule) if self.persist else find_rule, fitting
            )
        rule_list = bare_list(*uncalibrated, fitting.classes)
        self.__dict__.pop("trace_", None)
        if self.trace:
            self.trace_ = trace.frame()
            fitting.note(trace.text())
        return rule_list

    def _cover_classes(
        self, space: SearchSpace, find_rule: FindRule, fitting: Fitting
    ) -> tuple[list[tuple[Body, int]], int]:
        rng = make_rng(self.random_state)
        *learned, default = classes_by_rarity(space.examples)
        rules: list[tuple[Body, int]] = []
        left, stranded = np.ones(len(space.examples), dtype=bool), []
        for label in learned:
            start = space.examples.against_rest(label, rows_of(left))
            for rule in separate_and_conquer(start, space, find_rule, rng):
                if not rule.conditions:  # it covers all that is left
                    return rules, label
                rules.append((rule.conditions, label))
                left[rule.positives] = left[rule.negatives] = False
                if fitting.out_of_time():
                    return rules, default
            if fitting.out_of_time():
                return rules, default
            uncovered = start.positives[left[start.positives]]
            share = space.examples.weight(uncovered) / start.p if start.p else 0
            if len(uncovered) >= (_SOME_POSITIVES if share > 0.5 else _MANY_POSITIVES):
                stranded.append(f"{share:.0%} of class {value_text(fitting.classes[label])}")
        if stranded and not self.persist:
            listed = ", ".join(stranded[:3]) + " and more" * (len(stranded) > 3)
            fitting.warn(
                f"Covering left {listed} uncovered: it stops at the first rule that covers no more positives "
                "than negatives. To go on, set persist=True."
            )
        return rules, default


def _persistent(find_rule: FindRule) -> FindRule:
    """Where the best rule is too wide, looks for the best within it, for as long as there is a narrower one."""

    def find_narrower(start: Cover, space: SearchSpace, rng: np.random.Generator) -> Cover:
        rule = find_rule(start, space, rng)
        while 0 < rule.p <= rule.n and len(rule.conditions) > len(start.conditions):
            start, rule = rule, find_rule(rule, space, rng)
        return rule

    return find_narrower
