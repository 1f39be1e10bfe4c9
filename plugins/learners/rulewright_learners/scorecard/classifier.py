"""The scorecard for classes."""

import math
from typing import Any, Literal, cast

import attrs
import numpy as np
from scipy.special import logit

from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Value
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import Fitting, Pinned, PinnedRule, RandomSeed, RuleClassifier
from rulewright.hooks.parameters import (
    Count,
    HeuristicSpecs,
    NonNegative,
    OpenShare,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.literals import value_text
from rulewright.models import Predictor, Rule
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.selection import Problem
from rulewright_engine.selection.distillation import Selection
from rulewright_engine.selection.problem import case_weights
from rulewright_engine.selection.selector import CutPoints, Teacher
from rulewright_learners.scorecard.base import (
    Bounds,
    InPoints,
    MaxRules,
    fixed,
    rules_of,
    uncalibrated_rules,
)
from rulewright_learners.scorecard.fitting import final_sum, printed_order, rounded
from rulewright_outcomes.classes.multiclass import MulticlassScorecard
from rulewright_outcomes.classes.scorecards import OddsScorecard, ScaledScorecard

#: These many points double the odds: with one total, and with one for each class.
_DOUBLING, _CLASS_DOUBLING = 5.0, 2.0
_USUAL_SCALE = {"base_points": 600.0, "base_odds": 50.0, "points_to_double": 20.0}
_MAX_PINNED_POINTS = 1000
# Each rule has points for every class: more could not be read, and would take many minutes to fit.
_MAX_CLASSES = 100


class ScorecardClassifier(InPoints, RuleClassifier):
    """A few short rules whose whole points add up to a score, from which the probability follows.

    Args:
        max_rules: At most so many rules, the pinned ones among them. A rule that may be chance is left out.
        max_conditions: The most conditions of a learned rule.
        min_support: The fewest rows that a learned rule matches. By default 10, or a twentieth of under 200 rows.
        positive: Of two classes, the one whose risk is scored. By default the last, unless that has over 60% of
            the rows and there is no `monotonic_cst`.
        base_points: With `base_odds` and `points_to_double`, the usual scale, on which higher is safer. If any of
            the three is given, the others default to 600, 50 and 20.
        base_odds: The odds against `positive` at `base_points`.
        points_to_double: The points that double those odds.
        base_rate: The share of `positive` in use, if the training rows were sampled by class.
        teacher: What the rules are distilled from: "auto" for random rules, None for the labels alone, or any
            estimator, fitted or not.
        monotonic_cst: Such as `{"debt": 1}`. The risk never falls (1) or rises (-1) as that column rises.
        cut_points: Such as `{"age": [25, 40]}`. Rules on that column use only these thresholds.
        missing: With "worst", a gap never scores better than any value would.
        pinned: Rules to keep, as text or the Path of a file. `THEN +5` fixes the points; `THEN target = label`, or
            no THEN at all, leaves them to be learned.
        refiners: The kinds of condition.
        heuristics: With `searcher`, they propose the rules in place of the quicker built-in grower.
        searcher: See `heuristics`.
        time_limit: Seconds, after which the fit ends with the best model so far.
        random_state: Seeds the teacher and the made-up rows.
    """

    learner_name = "scorecard"
    opens_printed = ("scorecard", "class_scorecard", "scaled_scorecard")

    def __init__(
        self,
        max_rules: MaxRules = 12,
        *,
        max_conditions: Count = 3,
        min_support: NonNegative | None = None,
        positive: Value | None = None,
        base_points: float | None = None,
        base_odds: Positive | None = None,
        points_to_double: Positive | None = None,
        base_rate: OpenShare | None = None,
        teacher: Teacher = "auto",
        monotonic_cst: Any = None,
        cut_points: CutPoints = None,
        missing: Literal["learn", "worst"] = "learn",
        pinned: Pinned = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        heuristics: HeuristicSpecs = None,
        searcher: SearcherSpec = None,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        time_limit: Positive | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.positive = positive
        self.base_points = base_points
        self.base_odds = base_odds
        self.points_to_double = points_to_double
        self.base_rate = base_rate
        self.teacher = teacher
        self.monotonic_cst = monotonic_cst
        self.cut_points = cut_points
        self.missing = missing
        self.pinned = pinned
        self.refiners = refiners
        self.heuristics = heuristics
        self.searcher = searcher
        self.precision_estimator = precision_estimator
        self.time_limit = time_limit
        self.random_state = random_state

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        if examples.n_classes > _MAX_CLASSES:
            raise DataError(
                f"A scorecard gives points to at most {_MAX_CLASSES} classes, but the target has "
                f"{examples.n_classes:,}. Use RandomRulesClassifier or RuleListClassifier, or for a number "
                "ScorecardRegressor."
            )
        for name in ("positive", "base_rate", *_USUAL_SCALE) if examples.n_classes > 2 else ():
            if getattr(self, name) is not None:
                raise ConfigError(f"{name} needs two classes, but there are {examples.n_classes}.", (name,))
        return super()._build_problem(examples, fitting)

    def _scale(self) -> dict[str, Any] | None:
        given = {name: float(own) for name in _USUAL_SCALE if (own := getattr(self, name)) is not None}
        points, odds, doubling = (_USUAL_SCALE | given).values()
        return {"base_points": points, "base_odds": odds, "doubling": doubling} if given else None

    def _point(self, problem: Problem) -> float:
        """In log odds of the positive class."""
        if problem.positive is None:
            return math.log(2) / _CLASS_DOUBLING
        return math.log(2) / (-scale["doubling"] if (scale := self._scale()) else _DOUBLING)

    def _bounds(self, rule: PinnedRule, problem: Problem) -> Bounds:
        """A rule that is pinned for a class gives it at least one point, and others none."""
        positive, point = problem.positive, self._point(problem)
        if rule.points is not None or rule.by_class is not None:
            return fixed(_pinned_points(rule, positive) * point)
        if rule.label is None:
            return fixed(None)
        if positive is not None:
            return (abs(point), np.inf) if rule.label == positive else (-np.inf, -abs(point))
        own = np.arange(len(problem.fitting.classes)) == rule.label
        return np.where(own, point, 0), np.where(own, np.inf, 0)

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        problem, fitting = selection.training.problem, selection.training.problem.fitting
        point, positive, shrunk = (
            self._point(problem),
            problem.positive,
            final_sum(selection, self._pinned(selection.training))[1],
        )
        fitted = rounded(
            shrunk, lambda own: np.rint(own / point) * point, calibrator.retention, fitting.out_of_time()
        )
        uncalibrated, start = uncalibrated_rules(fitted, problem), fitted.coefficients[0]
        if positive is not None and (base_rate := self.get_params(deep=False)["base_rate"]):
            calibrator, shift = _at_base_rate(calibrator, positive, base_rate)
            start = start + shift
            fitting.note(
                f"Risks, evidence and shares are for cases of which "
                f"{100 * base_rate:g}% are {value_text(fitting.classes[positive])}."
            )
        points = np.rint(fitted.coefficients[1:][printed_order(fitted)] / point).astype(np.int64).tolist()
        rules = rules_of(uncalibrated, points, problem)
        card: Predictor
        if positive is None:
            starts = np.rint((start - start.max()) / point).astype(np.int64).tolist()
            card = MulticlassScorecard(
                rules, Rule((), points=tuple(starts)), fitting.classes, doubling=_CLASS_DOUBLING
            )
        elif scale := self._scale():
            begin = round(scale["base_points"] + (start.item() + math.log(scale["base_odds"])) / point)
            card = ScaledScorecard(
                rules, Rule((), points=(begin,)), fitting.classes, fitting.classes[positive], **scale
            )
        else:
            even = round(-start.item() / point, 1) + 0.0
            card = OddsScorecard(
                rules,
                Rule((), points=(0,)),
                fitting.classes,
                fitting.classes[positive],
                doubling=_DOUBLING,
                even=even,
            )
        evidence = calibrator.evidence(uncalibrated)
        if calibrator.observed is not problem.observed:
            evidence = [attrs.evolve(own, counts=tuple(np.round(own.counts, 1).tolist())) for own in evidence]
        card, rows = card.with_evidence(evidence), calibrator.observed.rows
        _warn_of_refuted_rules(card, rows, fitting)
        return (
            card
            if isinstance(card, MulticlassScorecard)
            else cast(Any, card).with_bands(rows.table, case_weights(rows))
        )


def _at_base_rate(calibrator: Calibrator, positive: int, base_rate: float) -> tuple[Calibrator, float]:
    """With the classes weighted to that rate, and the change in log odds that this makes."""
    rows = calibrator.observed.rows
    share = float(np.clip(rows.class_totals()[positive] / rows.total_weight, 1e-9, 1 - 1e-9))
    weights = case_weights(rows) * np.where(
        rows.labels == positive, base_rate / share, (1 - base_rate) / (1 - share)
    )
    seen = attrs.evolve(calibrator.observed, rows=attrs.evolve(rows, weights=weights))
    return attrs.evolve(calibrator, observed=seen), float(logit(base_rate) - logit(share))


def _warn_of_refuted_rules(card: Predictor, examples: Examples, fitting: Fitting) -> None:
    shares = examples.class_totals() / examples.total_weight
    for pinned, rule in zip(fitting.pinned, card.rules, strict=False):
        if (
            pinned.label is not None
            and not pinned.by_class
            and rule.training_precision < shares[pinned.label]
        ):
            fitting.warn(
                f"The data speaks against the pinned rule `{conjunction_text(rule.conditions)}`: "
                f"{value_text(rule.label)} is rarer among its rows than among all."
            )


def _pinned_points(rule: PinnedRule, positive: int | None) -> Floats:
    """For each total. Points that were written for the other of two classes count against `positive`."""
    if rule.by_class is not None:
        own: Any = (
            rule.by_class if positive is None else [rule.by_class[positive] - rule.by_class[1 - positive]]
        )
    else:
        own = [] if positive is None else [(rule.points or 0) * (1 if rule.about in (None, positive) else -1)]
    fixed = np.array(own, dtype=np.float64)
    if not len(fixed) or np.any(fixed % 1) or np.abs(fixed).max() > _MAX_PINNED_POINTS:
        raise ConfigError(
            f"The pinned rule `{conjunction_text(rule.conditions)}` should end with `THEN target = label`, or with "
            f"whole points up to {_MAX_PINNED_POINTS}: `THEN +5`, or with more than two classes `THEN +5 for label`.",
            ("pinned",),
        )
    return fixed
