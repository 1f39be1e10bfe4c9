"""Weighted covering, as in CN2-SD (Lavrač, Kavšek, Flach and Todorovski, 2004)."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le, Lt
from scipy.optimize import minimize
from scipy.special import log_softmax, logit

from rulewright.components import build_all
from rulewright.conditions import without_redundant
from rulewright.data import Floats, Integers, Mask, Value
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
from rulewright_engine.rows.repeats import observations
from rulewright_learners.lists import classes_by_rarity
from rulewright_outcomes.votes.ensemble import Ensemble
from rulewright_outcomes.votes.packed import PackedRules, whole_votes

# A rule may be found again before the weights have moved enough. So many searches are made for each one wanted.
_SEARCHES_A_RULE = 3
# A rule is not new if this share of the rows that it or an earlier one covers is common to both.
_ALIKE = 0.8
# The bounds of the factor on a class's votes, which is below 1 as far as its rules overlap.
_FACTORS = (0.01, 2.0)
# The votes are calibrated on a sample of the rows, if rows times classes would be more than this.
_MAX_CALIBRATION_CELLS = 5_000_000


class WeightedCoveringClassifier(RuleClassifier):
    """Unordered rules that vote. A covered example of the rule's class stays in play, with less weight.

    positive: find rules for this class alone, as in subgroup discovery. None: for every class.
    max_rules: for each class.
    decay: after k rules an example weighs decay ** k; with None, 1 / (k + 1).
    max_bins: try only this many quantiles of a numeric attribute; None tries every value, and then a rule
        gains many conditions that each exclude a few outliers.
    time_limit: seconds, after which the rules so far are kept.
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
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        super().check_parameters()
        rule_finder(self.searcher, self.heuristic)

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        seen, labels = observations(examples), classes_by_rarity(examples)
        fitting.note(*seen.notes)
        if self.positive is not None:
            labels = [fitting.positive(self.positive, examples)]
            share = examples.class_totals()[labels[0]] / examples.total_weight
            fitting.note(f"Of all rows, {share:.1%} are {value_text(fitting.classes[labels[0]])}.")
        uncalibrated = self._uncalibrated(seen.rows, labels, fitting)
        trials = run_trials(
            seen, lambda part: self._uncalibrated(part.rows, labels, fitting.for_trial()), fitting
        )
        calibrator = Calibrator(seen, self._build_precision_estimator(), trials)
        return _voting(uncalibrated, calibrator, fitting.classes, hurried=fitting.seconds_left() < 0)

    def _uncalibrated(self, examples: Examples, labels: list[int], fitting: Fitting) -> UncalibratedRules:
        with Threads(self.n_jobs) as threads:
            refiners, rng = build_all("refiner", self.refiners), make_rng(self.random_state)
            space = SearchSpace(
                examples.take(examples.order),
                refiners,
                max_bins=self.max_bins,
                short_thresholds=True,
                threads=threads,
                out_of_time=fitting.out_of_time,
            )
            searches = {
                label: islice(self._bodies(space, label, rng, fitting), self.max_rules) for label in labels
            }
            found = _in_turns(searches, fitting)
        return UncalibratedRules(
            [body for label in labels for body in found[label]],
            [label for label in labels for _ in found[label]],
        )

    def _bodies(
        self, space: SearchSpace, label: int, rng: np.random.Generator, fitting: Fitting
    ) -> Iterator[Body]:
        """Rules for one class that cover different rows, until none beats the class's share of the weight."""
        find_rule, examples = rule_finder(self.searcher, self.heuristic), space.examples
        everything = examples.against_rest(label, examples.rows())
        times_covered = np.zeros(len(examples))
        known: list[Mask] = []
        for _ in range(_SEARCHES_A_RULE * self.max_rules):
            weights = 1 / (times_covered + 1) if self.decay is None else self.decay**times_covered
            weighted = space.reweighted(weights if examples.weights is None else weights * examples.weights)
            positives = everything.positives[weights[everything.positives] > 0]
            start = weighted.examples.cover(positives, everything.negatives)
            if not (start.p and start.n) or (known and fitting.out_of_time()):
                return
            rule = find_rule(start, weighted, rng)
            if rule.p * start.n <= rule.n * start.p:
                return
            times_covered[rule.positives] += 1
            covered = np.zeros(len(examples), dtype=bool)
            covered[rule.positives] = covered[rule.negatives] = True
            if all(np.sum(covered & other) < _ALIKE * np.sum(covered | other) for other in known):
                known.append(covered)
                yield without_redundant(rule.conditions)


def _in_turns(searches: Mapping[int, Iterator[Body]], fitting: Fitting) -> dict[int, list[Body]]:
    """A rule for each class in turn, so that a time limit treats them alike."""
    found: dict[int, list[Body]] = {label: [] for label in searches}
    waiting = list(searches)
    for label in waiting:
        if body := next(searches[label], None):
            found[label].append(body)
            waiting.append(label)
        if fitting.out_of_time():
            break
    return found


def _voting(
    uncalibrated: UncalibratedRules, calibrator: Calibrator, classes: tuple[Value, ...], hurried: bool
) -> Predictor:
    """A rule's vote follows how far it is expected to raise its class's log-odds. One that is not, is dropped."""
    seen, labels = calibrator.observed, np.array(uncalibrated.labels, dtype=np.int64)
    prior = np.maximum(seen.rows.class_totals() / seen.rows.total_weight, 1e-12)
    counts, expected = (
        calibrator.counts(uncalibrated),
        calibrator.estimates(uncalibrated).expected.clip(1e-6, 1 - 1e-6),
    )
    kept = np.flatnonzero(expected > prior[labels])
    bodies, labels, expected = (
        Bodies.of([uncalibrated.bodies[index] for index in kept.tolist()]),
        labels[kept],
        expected[kept],
    )
    lifts = logit(expected) - logit(prior[labels])
    factors, base = (
        _calibration(bodies, labels, lifts, seen.rows, hurried) if len(kept) else (prior, np.log(prior))
    )
    votes = np.maximum(whole_votes(factors[labels] * lifts), 1)
    packed = PackedRules(
        bodies, labels, votes, counts[kept] / seen.scale, expected.round(6), classes, {}, seen.scale
    )
    return Ensemble.of(packed, base, shown=len(kept))


def _calibration(
    bodies: Bodies, labels: Integers, lifts: Floats, examples: Examples, hurried: bool
) -> tuple[Floats, Floats]:
    """For each class, the factor on its votes and the base score that give the least log loss."""
    most = _MAX_CALIBRATION_CELLS // examples.n_classes // (20 if hurried else 1)
    if len(examples) > most:
        examples = examples.take(examples.order[:most])
    count, everyone = examples.n_classes, np.arange(len(examples))
    sums = np.zeros((len(examples), count))
    for rows, covers in bodies.masks(examples.table):
        for label, lift, covered in zip(labels, lifts, covers, strict=True):
            sums[rows, label] += lift * covered
    weights = np.ones(len(examples)) if examples.weights is None else examples.weights
    shares, ridge = weights / examples.total_weight, 1 / examples.total_weight

    def loss(values: Floats) -> tuple[float, Any]:
        factors, base = values.reshape(2, count)
        logs = log_softmax(base + factors * sums, axis=1)
        residuals = np.exp(logs) * shares[:, None]
        residuals[everyone, examples.labels] -= shares
        slopes = np.concatenate([(residuals * sums).sum(axis=0) + ridge * factors, residuals.sum(axis=0)])
        return float(ridge * factors @ factors / 2 - shares @ logs[everyone, examples.labels]), slopes

    start = np.concatenate([np.full(count, 0.5), np.log(np.maximum(examples.class_totals(), 1e-12))])
    bounds = [_FACTORS] * count + [(None, None)] * count
    factors, base = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x.reshape(2, count)
    return factors, base
