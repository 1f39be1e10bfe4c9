"""The separate-and-conquer learner of "Modeling Rule Precision"."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.components import build, build_all
from rulewright.data.tables import RepeatsMeaning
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
from rulewright_learners.lists import classes_by_rarity, make_rule_list
from rulewright_learners.tracing import Trace, TracedSpace

# The algorithm has no tuned constants. These only say when uncovered positives are worth a warning: if there are
# some and they are most of their class, or if there are many.
_SOME_POSITIVES = 20
_MANY_POSITIVES = 1000


def separate_and_conquer(
    examples: Cover, space: SearchSpace, find_rule: FindRule, rng: np.random.Generator
) -> Iterator[Cover]:
    """Yield the rules for one class, each with the rows that it was the first to cover (the paper's Figure 2)."""
    while examples.p > 0:
        rule = find_rule(examples, space, rng)
        if rule.p <= rule.n:
            break
        yield rule
        examples = space.without(examples, rule)


class CoveringClassifier(ListClassifier):
    """Learns one rule after another, for each class from the rarest up, without pruning.

    This is the learner of "Modeling Rule Precision". Each rule is the best that the searcher finds on the rows
    that the earlier rules leave. The commonest class is the default.

    Parameters
    ----------
    heuristic : str, dict or Heuristic, default="correlation"
        Rates the candidate rules.
    searcher : str, dict or callable, default="best_rule"
        Finds each rule.
    refiners : str, dict, Refiner or a list of them
        They offer the conditions. The default is `=` on categories, and bounds on numbers.
    persist : bool, default=False
        The paper ends a class at the first rule that covers no more positives than negatives. True searches on
        among that rule's rows.
    trace : int, default=0
        Keep this many of each step's best candidates, in `trace_` and below the printed rules.
    max_bins : int, optional
        Try only this many quantiles of a numeric attribute. By default every value is tried.
    estimate_precision : bool, default=True
        Whether to estimate each rule's precision on new rows. False skips the trials for that, and is quicker.
    precision_estimator : str, dict or PrecisionEstimator, default="optimism"
        Estimates each rule's precision on new rows, such as "optimism" or "m_estimate". It changes no rule.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        How much evidence equal rows and weights are. With "observations" each row is one case, with "counts" each is
        as many cases as its weight, and with "copies" equal rows are one case. "auto" guesses, and notes its guess.
    time_limit : float, optional
        Seconds, after which the rules so far are kept.
    n_jobs : int, optional
        The number of threads that share the attributes of a large search step. They do not change the model.
    random_state : int, RandomState or None, default=0
        The seed of a searcher that draws at random.

    Attributes
    ----------
    rules_ : list of Rule
        The rules in order. The first that matches a row decides.
    default_rule_ : Rule
        The rule for the rows that no other matches.
    trace_ : DataFrame
        Only with `trace`: a row for each kept candidate and for each rule that a search returned, with the
        columns of `rulewright_learners.tracing.TraceEntry`.
    classes_ : ndarray
        The classes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in what the rules explain.
    model_ : Model
        The fitted model as an immutable value.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.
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
        repeats: RepeatsMeaning = "auto",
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
        self.repeats = repeats
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise a `ConfigError` for a wrong parameter, or for a heuristic that the searcher does not accept."""
        super().check_parameters()
        rule_finder(self.searcher, self.heuristic)

    def _fills_gaps(self) -> bool:
        """As in the papers, a missing value satisfies no condition."""
        return False

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        find_rule = rule_finder(self.searcher, self.heuristic)
        space_type = TracedSpace if self.trace else SearchSpace
        self.__dict__.pop("trace_", None)
        with Threads(self.n_jobs) as threads:
            space = space_type(
                examples,
                build_all("refiner", self.refiners),
                max_bins=self.max_bins,
                threads=threads,
                out_of_time=fitting.out_of_time,
            )
            if not isinstance(space, TracedSpace):
                return self._cover_classes(space, find_rule, fitting)
            space.trace = Trace(find_rule, build("heuristic", self.heuristic), self.trace, fitting.classes)
            rule_list = self._cover_classes(space, space.trace.find_rule, fitting)
        self.trace_ = space.trace.to_frame()
        fitting.note(str(space.trace))
        return rule_list

    def _cover_classes(self, space: SearchSpace, find_rule: FindRule, fitting: Fitting) -> Predictor:
        """Learn the rules of each class but the commonest, on the rows that the earlier rules leave."""
        if self.persist:
            find_rule = partial(_find_persistently, find_rule)
        examples = space.examples
        rng = make_rng(self.random_state)
        *labels, default = classes_by_rarity(examples)
        rules: list[tuple[Body, int]] = []
        is_uncovered = np.ones(len(examples), bool)
        shortfalls = []
        for label in labels:
            start = examples.against_rest(label, examples.rows()[is_uncovered])
            for rule in separate_and_conquer(start, space, find_rule, rng):
                if not rule.conditions:  # it covers all that is left, and so is the default
                    return make_rule_list(rules, label, fitting)
                rules.append((rule.conditions, label))
                is_uncovered[rule.positives] = is_uncovered[rule.negatives] = False
                if fitting.out_of_time():
                    break
            if fitting.out_of_time():
                return make_rule_list(rules, default, fitting)
            missed = start.positives[is_uncovered[start.positives]]
            share = examples.weight(missed) / start.p if start.p else 0
            if len(missed) >= (_SOME_POSITIVES if share > 0.5 else _MANY_POSITIVES):
                shortfalls.append(f"{share:.0%} of class {value_text(fitting.classes[label])}")
        if shortfalls and not self.persist:
            listed = ", ".join(shortfalls[:3])
            if len(shortfalls) > 3:
                listed += " and more"
            fitting.warn(
                f"Covering left {listed} uncovered: it stops at the first rule that covers no more positives "
                "than negatives. To go on, set persist=True."
            )
        return make_rule_list(rules, default, fitting)


def _find_persistently(
    find_rule: FindRule, start: Cover, space: SearchSpace, rng: np.random.Generator
) -> Cover:
    """Find the best rule. While that is too wide, find the best within it, for as long as there is a narrower one."""
    rule = find_rule(start, space, rng)
    while 0 < rule.p <= rule.n and len(rule.conditions) > len(start.conditions):
        start = rule
        rule = find_rule(start, space, rng)
    return rule
