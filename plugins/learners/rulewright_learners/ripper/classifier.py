"""The estimator of RIPPER, which learns the rules of one class after another."""

from typing import Annotated

from annotated_types import Ge, Le

from rulewright.components import build_all
from rulewright.data.tables import RepeatsMeaning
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
from rulewright.search import DEFAULT_REFINERS, Examples
from rulewright_engine.finders import rule_finder
from rulewright_engine.rows.observations import observations
from rulewright_learners.lists import classes_by_rarity, make_rule_list
from rulewright_learners.ripper.class_rules import ClassRules
from rulewright_learners.ripper.sampling import SampledSpace, Splitter


class RipperClassifier(ListClassifier):
    """Grows rules by Foil gain, prunes them on a held-out third, and optimises the set.

    This is RIPPER (Cohen, 1995). It learns the classes from the rarest up, and the commonest is the default. A
    class gets no more rules once they make the description of the rules and their errors too long.

    Parameters
    ----------
    prune : bool, default=True
        False grows on all rows and skips the optimisation, much as Weka's `JRip -P` does.
    passes : int, default=2
        The number of optimisation passes. Each tries to replace or revise every rule.
    heuristic : str, dict or Heuristic, default="foil_gain"
        Chooses each condition while a rule grows.
    refiners : str, dict, Refiner or a list of them
        They offer the conditions. The default is `=` on categories, and bounds on numbers.
    max_conditions : int, optional
        The most conditions in a rule. By default there is no limit.
    min_coverage : float, default=2
        The least weight that a rule may cover while it grows.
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
        The seed of the splits into growing and pruning sets.

    Attributes
    ----------
    rules_ : list of Rule
        The rules in order. The first that matches a row decides.
    default_rule_ : Rule
        The rule for the rows that no other matches.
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
        estimate_precision: bool = True,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        repeats: RepeatsMeaning = "auto",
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
        self.repeats = repeats
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fills_gaps(self) -> bool:
        """As in the papers, a missing value satisfies no condition."""
        return False

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        observed = observations(examples)
        fitting.note(*observed.notes)
        with Threads(self.n_jobs) as threads:
            space = SampledSpace(
                observed.rows.take(observed.rows.order),
                build_all("refiner", self.refiners),
                max_bins=self.max_bins,
                short_thresholds=True,
                threads=threads,
                out_of_time=fitting.out_of_time,
            )
            return self._cover_classes(space, fitting)

    def _cover_classes(self, space: SampledSpace, fitting: Fitting) -> Predictor:
        """Learn the rules of each class but the commonest, on the rows that the earlier rules leave."""
        examples = space.examples
        rng = make_rng(self.random_state)
        searcher = {
            "use": "last_rule",
            "max_conditions": self.max_conditions,
            "min_coverage": self.min_coverage,
        }
        find_rule = rule_finder(searcher, self.heuristic)
        split = Splitter(examples, rng) if self.prune else None
        if split and not split.can_split:
            fitting.warn("There are too few groups or times to hold any out, so the rules are not pruned.")
            split = None

        *labels, default = classes_by_rarity(examples)
        rules: list[tuple[Body, int]] = []
        uncovered = examples.rows()
        for label in labels:
            start = examples.against_rest(label, uncovered)
            if start.p == 0:
                continue
            if start.n == 0:
                default = label
                break
            class_rules = ClassRules(
                start, space, lambda rule: find_rule(rule, space, rng), fitting.out_of_time
            )
            class_rules.build(split)
            if split:
                for _ in range(self.passes):
                    class_rules.optimise(split)
                    class_rules.build(split)
                    class_rules.reduce()
            rules += [(rule.body, label) for rule in class_rules.rules]
            uncovered = uncovered[~class_rules.covered()[uncovered]]
            if fitting.out_of_time():
                break
        return make_rule_list(rules, default, fitting)
