"""Weighted covering, as in CN2-SD (Lavrač, Kavšek, Flach and Todorovski, 2004)."""

from collections.abc import Iterator
from typing import Annotated, Any

import attrs
import numpy as np
from annotated_types import Ge, Le, Lt
from scipy.optimize import minimize
from scipy.special import log_softmax, logit

from rulewright.components import build_all
from rulewright.conditions import without_redundant
from rulewright.data import Floats, Integers, Mask, Value
from rulewright.data.tables import RepeatsMeaning
from rulewright.estimator import Fitting, RandomSeed, RuleClassifier, make_rng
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
from rulewright.models.matching import Bodies
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import DEFAULT_REFINERS, Examples, SearchSpace
from rulewright_engine.calibration import Calibrator, UncalibratedRules, run_trials
from rulewright_engine.finders import rule_finder
from rulewright_engine.rows.observations import observations
from rulewright_learners.lists import classes_by_rarity
from rulewright_outcomes.votes.ensemble import Ensemble
from rulewright_outcomes.votes.packed import PackedRules, whole_votes


@attrs.frozen(kw_only=True)
class WeightedCoveringSettings:
    """The tuned constants of weighted covering."""

    #: A rule may be found again before the weights have moved enough, so there are so many searches for each.
    searches_per_rule: int = 3
    #: A rule is not new if this share of the rows that it or an earlier one covers is common to both.
    max_overlap: float = 0.8
    #: The bounds of the factor on a class's votes, which is below 1 as far as its rules overlap.
    factor_bounds: tuple[float, float] = 0.01, 2.0
    #: The factors are fitted on a sample of the rows, if rows times classes would be more than this.
    max_fitted_cells: int = 5_000_000
    #: The same, once the time limit has passed.
    max_hurried_cells: int = 250_000


SETTINGS = WeightedCoveringSettings()


class WeightedCoveringClassifier(RuleClassifier):
    """Unordered rules that vote. A covered example of the rule's class stays in play, with less weight.

    This is the covering of CN2-SD. Each rule describes a subgroup, and can be read without the others.

    Parameters
    ----------
    heuristic : str, dict or Heuristic, default="wra"
        Rates the candidate rules.
    searcher : str, dict or callable, default="best_rule"
        Finds each rule.
    positive : str, number or bool, optional
        Find rules for this class alone, as in subgroup discovery. By default every class gets rules.
    max_rules : int, default=5
        The most rules for each class.
    decay : float, optional
        An example that k rules of its class cover weighs `decay ** k`. By default it weighs `1 / (k + 1)`.
    refiners : str, dict, Refiner or a list of them
        They offer the conditions. The default is `=` on categories, and bounds on numbers.
    max_bins : int or None, default=32
        Try only this many quantiles of a numeric attribute. None tries every value, and then a rule gains many
        conditions that each exclude a few outliers.
    precision_estimator : str, dict or PrecisionEstimator, default="optimism"
        Estimates each rule's precision on new rows, such as "optimism" or "m_estimate". The votes follow it.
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
        The rules, class by class from the rarest up. All that match a row vote on it.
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

    learner_name = "weighted_covering"

    def __init__(
        self,
        heuristic: HeuristicSpec = "wra",
        searcher: SearcherSpec = "best_rule",
        *,
        positive: Value | None = None,
        max_rules: Annotated[int, Ge(1), Le(10_000)] = 5,
        decay: Annotated[float, Ge(0), Lt(1)] | None = None,
        refiners: RefinerSpecs = DEFAULT_REFINERS,
        max_bins: Bins | None = 32,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        repeats: RepeatsMeaning = "auto",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.heuristic = heuristic
        self.searcher = searcher
        self.positive = positive
        self.max_rules = max_rules
        self.decay = decay
        self.refiners = refiners
        self.max_bins = max_bins
        self.precision_estimator = precision_estimator
        self.repeats = repeats
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise a `ConfigError` for a wrong parameter, or for a heuristic that the searcher does not accept."""
        super().check_parameters()
        rule_finder(self.searcher, self.heuristic)

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        observed = observations(examples)
        fitting.note(*observed.notes)
        labels = classes_by_rarity(examples)
        if self.positive is not None:
            label = fitting.positive(self.positive, examples)
            share = examples.class_totals()[label] / examples.total_weight
            fitting.note(f"Of all rows, {share:.1%} are {value_text(fitting.classes[label])}.")
            labels = [label]
        rules = self._find_rules(observed.rows, labels, fitting)
        trials = run_trials(
            observed, lambda part: self._find_rules(part.rows, labels, fitting.for_trial()), fitting
        )
        # WRA charges a condition for each row that it loses, so luck helps no more than under a penalty.
        calibrator = Calibrator(observed, self._build_precision_estimator(), trials)
        return _give_votes(rules, calibrator, fitting)

    def _find_rules(self, examples: Examples, labels: list[int], fitting: Fitting) -> UncalibratedRules:
        """Find rules for these classes. They take turns, so that a time limit treats them alike."""
        rng = make_rng(self.random_state)
        bodies: dict[int, list[Body]] = {label: [] for label in labels}
        with Threads(self.n_jobs) as threads:
            space = SearchSpace(
                examples.take(examples.order),
                build_all("refiner", self.refiners),
                max_bins=self.max_bins,
                short_thresholds=True,
                threads=threads,
                out_of_time=fitting.out_of_time,
            )
            queue = [(label, self._cover_class(space, label, rng, fitting)) for label in labels]
            while queue:
                label, search = queue.pop(0)
                if len(bodies[label]) < self.max_rules and (body := next(search, None)):
                    bodies[label].append(body)
                    queue.append((label, search))
                if fitting.out_of_time():
                    break
        return UncalibratedRules(
            [body for label in labels for body in bodies[label]],
            [label for label in labels for _ in bodies[label]],
        )

    def _cover_class(
        self, space: SearchSpace, label: int, rng: np.random.Generator, fitting: Fitting
    ) -> Iterator[Body]:
        """Yield rules for one class that cover different rows, until none beats the class's share of the weight."""
        find_rule = rule_finder(self.searcher, self.heuristic)
        examples = space.examples
        _, positives, negatives, _, _ = examples.against_rest(label, examples.rows())
        times_covered = np.zeros(len(examples))
        earlier_masks: list[Mask] = []
        for _ in range(SETTINGS.searches_per_rule * self.max_rules):
            weights = 1 / (times_covered + 1) if self.decay is None else self.decay**times_covered
            weighted = space.reweighted(weights * examples.case_weights)
            start = weighted.examples.cover(positives[weights[positives] > 0], negatives)
            if not (start.p and start.n) or (earlier_masks and fitting.out_of_time()):
                return
            rule = find_rule(start, weighted, rng)
            if rule.p * start.n <= rule.n * start.p:
                return
            times_covered[rule.positives] += 1
            mask = np.zeros(len(examples), bool)
            mask[rule.positives] = mask[rule.negatives] = True
            if all(
                (mask & other).sum() < SETTINGS.max_overlap * (mask | other).sum() for other in earlier_masks
            ):
                earlier_masks.append(mask)
                yield without_redundant(rule.conditions)


def _give_votes(rules: UncalibratedRules, calibrator: Calibrator, fitting: Fitting) -> Predictor:
    """Give each rule a vote that follows its lift: how far it is expected to raise its class's log-odds.

    A rule that is not expected to raise them is dropped.
    """
    max_cells = SETTINGS.max_hurried_cells if fitting.seconds_left() < 0 else SETTINGS.max_fitted_cells
    examples = calibrator.observed.rows
    row_weight = calibrator.observed.scale
    prior = np.maximum(examples.class_totals() / examples.total_weight, 1e-12)
    labels = np.array(rules.labels, np.int64)
    estimates = calibrator.estimates(rules)
    expected = estimates.expected.clip(1e-6, 1 - 1e-6)
    kept = np.flatnonzero(expected > prior[labels])
    bodies = Bodies.of([rules.bodies[index] for index in kept.tolist()])
    labels = labels[kept]
    expected = expected[kept]
    log_odds = logit(expected) - logit(prior[labels])
    base = np.log(prior)
    if len(kept):
        factors, base = _fit_factors(bodies, labels, log_odds, examples, max_cells // examples.n_classes)
        log_odds *= factors[labels]
    votes = np.maximum(whole_votes(log_odds), 1)
    counts = calibrator.counts(rules)[kept] / row_weight
    packed = PackedRules(
        bodies,
        labels,
        votes,
        counts,
        expected.round(6),
        fitting.classes,
        {},
        row_weight,
        estimates.rows[kept],
    )
    return Ensemble.of(packed, base, shown=len(kept))


def _fit_factors(bodies: Bodies, labels: Integers, lifts: Floats, examples: Examples, max_rows: int) -> Any:
    """Fit two arrays to the log loss: for each class the factor on its rules' lifts, and its base score."""
    if len(examples) > max_rows:
        examples = examples.take(examples.order[:max_rows])
    n_classes = examples.n_classes
    lift_sums = np.zeros((len(examples), n_classes))
    for rows, masks in bodies.masks(examples.table):
        for label, lift, mask in zip(labels, lifts, masks, strict=True):
            lift_sums[rows, label] += lift * mask
    shares = examples.case_weights / examples.total_weight
    ridge = 1 / examples.total_weight
    true_cells = np.arange(len(examples)), examples.labels

    def loss_and_gradient(parameters: Floats) -> tuple[Any, Any]:
        factors, base = parameters.reshape(2, n_classes)
        log_probabilities = log_softmax(base + factors * lift_sums, axis=1)
        loss = ridge * factors @ factors / 2 - shares @ log_probabilities[true_cells]
        residuals = np.exp(log_probabilities) * shares[:, None]
        residuals[true_cells] -= shares
        return loss, np.append((residuals * lift_sums).sum(axis=0) + ridge * factors, residuals.sum(axis=0))

    start = np.append(np.full(n_classes, 0.5), np.log(np.maximum(examples.class_totals(), 1e-12)))
    bounds = [SETTINGS.factor_bounds] * n_classes + [(None, None)] * n_classes
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x.reshape(
        2, n_classes
    )
