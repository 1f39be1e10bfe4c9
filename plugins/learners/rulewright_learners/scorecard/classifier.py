"""The scorecard for classes, and the builders of its cards: for many classes, and for two."""

import math
from typing import Any, Literal

import attrs
import numpy as np
from scipy.special import logit

from rulewright.conditions import conjunction_text
from rulewright.data import Value
from rulewright.data.tables import RepeatsMeaning
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import Pinned, PinnedRule, RandomSeed, RuleClassifier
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
from rulewright.models import Rule
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.selection import CutPoints, Problem, Teacher
from rulewright_learners.scorecard.base import CARD_REFINERS, MaxInteractions, MaxRules, RiskSelector
from rulewright_learners.scorecard.builder import FREE, Bounds, CardBuilder
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_outcomes.classes.multiclass import MulticlassScorecard
from rulewright_outcomes.classes.scorecards import OddsScorecard, ScaledScorecard

# So many points double the odds: of two classes, and of many.
_DOUBLING = 5.0
_MULTICLASS_DOUBLING = 2.0
_USUAL_SCALE = {"base_points": 600.0, "base_odds": 50.0, "points_to_double": 20.0}
_MAX_PINNED_POINTS = 1000
# Each rule has points for every class: more could not be read, and would take many minutes to fit.
_MAX_CLASSES = 100


class ScorecardClassifier(RiskSelector, RuleClassifier):
    """A block of bins or slopes for each of a few columns, whose whole points add up to a score and give the risk.

    With two classes there is one total, and five points double the odds of `positive`. With more, each rule has
    points for each class, and the class with the highest total is predicted.

    Parameters
    ----------
    max_rules : int, optional
        The most rules, from 1 to 100. Each bin, interaction and pinned rule is one. Bins without points are listed
        only if there is room. By default only the next two parameters limit the card.
    max_columns : int, default=12
        The most columns that the card tests. A column that may be chance is left out.
    max_interactions : int, default=4
        The most rules on two columns. Each must gain more than a main effect.
    slopes : bool, default=True
        Whether a smooth effect may be a slope, such as +2 for each 5 years of age from 30 to 70. If not, the card has
        only bins.
    max_conditions : int, default=3
        The most conditions of an interaction, of which a range has two. With 1 there are no interactions.
    min_support : float, optional
        The fewest rows that a learned rule matches. The default is 10, or 5% of the rows if that is fewer.
    positive : str, number or bool, optional
        Of two classes, the one whose risk is scored. The default is the last in sorted order. If that has over 60%
        of the rows and there is no `monotonic_cst`, it is the other. With the credit scale, `base_rate` or
        `missing="worst"`, it is the bad class: by default the rarer, and you must name it if the two are balanced.
    base_points : float, optional
        The score at which the odds are `base_odds`. Giving this or one of the next two chooses the scale of credit
        scoring, on which a higher score is safer. Those of the three that are not given are 600, 50 and 20.
    base_odds : float, optional
        The odds against `positive` at `base_points`.
    points_to_double : float, optional
        The points that double those odds.
    cutoff : int, optional
        The lowest score that is accepted: `predict` and the exports give `positive` for just the scores below it.
        Giving it chooses the credit scale too. By default, the likelier class is predicted.
    base_rate : float, optional
        The share of `positive` among the cases to be scored, if the training rows were sampled by class.
    teacher : "auto", None, str or estimator, default="auto"
        The model whose smooth estimates the rules are distilled from. "auto" is a boosted ensemble of rules, and
        None learns from the labels alone. A registered learner's name or any estimator, fitted or not, will do too.
    monotonic_cst : dict or array-like, optional
        A direction for some columns, such as `{"debt": 1}`, or one for each column. With 1 the risk never falls
        as the column rises, with -1 it never rises, and 0 leaves it free.
    cut_points : dict, optional
        The only thresholds that rules may use on some columns, such as `{"age": [25, 40]}`.
    missing : {"learn", "worst"}, default="learn"
        With "learn", the data decides what a missing value means. With "worst", it never gives a lower risk than
        any value would.
    pinned : str, list of str or Path, optional
        Rules to keep, in the printed syntax: as text, or in the file at a `Path`.
        `THEN +5` fixes a rule's points. `THEN target = label`, or no THEN at all, leaves them to be learned.
    refiners : sequence of str or Refiner, default=CARD_REFINERS
        The kinds of condition that interactions may have. The default has thresholds, categories and sets of them,
        orders, flags, and tests for missing values.
    heuristics : sequence of str or Heuristic, optional
        If these or `searcher` are given, the searcher proposes interactions by each heuristic, in place of the
        learner's own, quicker search. With only `searcher`, they are "wra", "correlation" and "m_estimate".
    searcher : str or Searcher, optional
        The search that uses `heuristics`. With only `heuristics`, it is "best_rule".
    precision_estimator : str or PrecisionEstimator, default="optimism"
        What corrects each rule's training figure to the one expected on new rows: a registered name, such as
        "optimism" or "m_estimate", or a `rulewright.precision.PrecisionEstimator`.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        How much evidence equal rows and weights are. With "observations" each row is one case, with "counts" each is
        as many cases as its weight, and with "copies" equal rows are one case. "auto" guesses, and notes its guess.
    time_limit : float, optional
        The seconds after which the fit ends with the best model so far.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the teacher, of its synthetic rows, and of the sample that is drawn from a large table.

    Attributes
    ----------
    model_ : Model
        The fitted model as an immutable value.
    rules_ : list of Rule
        The rules in the printed order, each with its points and its evidence.
    classes_ : ndarray of shape (n_classes,)
        The classes, in the order of the columns of `predict_proba`.
    attributes_ : tuple of Attribute
        The columns of the training table, with their types.
    target_name_ : str
        The name of the target in printed rules. It can be set.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in what the rules explain.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.
    """

    learner_name = "scorecard"
    opens_printed = ("scorecard", "class_scorecard", "scaled_scorecard")

    def __init__(
        self,
        max_rules: MaxRules = None,
        *,
        max_columns: Count = 12,
        max_interactions: MaxInteractions = 4,
        slopes: bool = True,
        max_conditions: Count = 3,
        min_support: NonNegative | None = None,
        positive: Value | None = None,
        base_points: float | None = None,
        base_odds: Positive | None = None,
        points_to_double: Positive | None = None,
        cutoff: int | None = None,
        base_rate: OpenShare | None = None,
        teacher: Teacher = "auto",
        monotonic_cst: Any = None,
        cut_points: CutPoints = None,
        missing: Literal["learn", "worst"] = "learn",
        pinned: Pinned = None,
        refiners: RefinerSpecs = CARD_REFINERS,
        heuristics: HeuristicSpecs = None,
        searcher: SearcherSpec = None,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        repeats: RepeatsMeaning = "auto",
        time_limit: Positive | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.max_rules = max_rules
        self.max_columns = max_columns
        self.max_interactions = max_interactions
        self.slopes = slopes
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.positive = positive
        self.base_points = base_points
        self.base_odds = base_odds
        self.points_to_double = points_to_double
        self.cutoff = cutoff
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
        self.repeats = repeats
        self.time_limit = time_limit
        self.random_state = random_state

    def _check_rows(self, examples: Examples) -> None:
        n_classes = examples.n_classes
        if n_classes > _MAX_CLASSES:
            raise DataError(
                f"A scorecard gives points to at most {_MAX_CLASSES} classes, but the target has "
                f"{n_classes:,}. Use RandomRulesClassifier or RuleListClassifier, or for a number "
                "ScorecardRegressor."
            )
        for name in self._given("positive", "cutoff", "base_rate", *_USUAL_SCALE):
            if n_classes > 2:
                raise ConfigError(f"{name} needs two classes, but there are {n_classes}.", (name,))

    def _needs_bad_class(self) -> bool:
        return super()._needs_bad_class() or bool(self._given("cutoff", "base_rate", *_USUAL_SCALE))

    def _card_builder(self, problem: Problem) -> CardBuilder:
        if problem.positive is None:
            return _MulticlassBuilder(problem, MulticlassScorecard, math.log(2) / _MULTICLASS_DOUBLING)
        if not self._given("cutoff", *_USUAL_SCALE):
            return _OddsBuilder(
                problem, OddsScorecard, math.log(2) / _DOUBLING, problem.positive, self.base_rate
            )
        base_points, base_odds, doubling = map(float, (_USUAL_SCALE | self._given(*_USUAL_SCALE)).values())
        scale = {
            "base_points": base_points,
            "base_odds": base_odds,
            "doubling": doubling,
            "cutoff": self.cutoff,
        }
        return _OddsBuilder(
            problem, ScaledScorecard, -math.log(2) / doubling, problem.positive, self.base_rate, scale
        )

    def _given(self, *names: str) -> dict[str, Any]:
        """Give those of these parameters that are set, by their names."""
        parameters = self._settings()
        return {name: parameters[name] for name in names if parameters[name] is not None}


class _ClassBuilder(CardBuilder):
    """The base of the builders for classes. It warns of pinned rules that the data refutes."""

    def add_evidence(self, card: Scorecard, calibrator: Calibrator, unshrunk: FittedSum) -> Scorecard:
        card = super().add_evidence(card, calibrator, unshrunk)
        examples = calibrator.observed.rows
        shares = examples.class_totals() / examples.total_weight
        fitting = self.problem.fitting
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
        return card

    def _fixed_bounds(self, rule: PinnedRule, points: Any) -> Bounds:
        """Check the points that a pinned rule has for each total, and give bounds that fix them."""
        points = np.array(points, float)
        if not len(points) or np.any(points % 1) or np.abs(points).max() > _MAX_PINNED_POINTS:
            raise ConfigError(
                f"The pinned rule `{conjunction_text(rule.conditions)}` should end with `THEN target = label`, or "
                f"with whole points up to {_MAX_PINNED_POINTS}: `THEN +5`, or with more than two classes "
                "`THEN +5 for label`.",
                ("pinned",),
            )
        coefficients = points * self.point_value
        return coefficients, coefficients


class _MulticlassBuilder(_ClassBuilder):
    """Builds the card that has a total for each class."""

    def pinned_bounds(self, rule: PinnedRule) -> Bounds:
        """A rule that is pinned for a class gives it at least one point, and the others none."""
        if rule.points is not None or rule.by_class:
            return self._fixed_bounds(rule, rule.by_class or ())
        if rule.label is None:
            return FREE
        is_label = np.arange(len(self.problem.fitting.classes)) == rule.label
        return np.where(is_label, self.point_value, 0), np.where(is_label, np.inf, 0)

    def build(self, rules: tuple[Rule, ...], fitted: FittedSum) -> Scorecard:
        intercepts = fitted.coefficients[0]
        start = Rule((), points=self.points(intercepts - intercepts.max()))
        return self.card_type(rules, start, self.problem.fitting.classes, doubling=_MULTICLASS_DOUBLING)


@attrs.define
class _OddsBuilder(_ClassBuilder):
    """Builds a card of two classes.

    Attributes
    ----------
    positive : int
        The index of the class whose risk is scored.
    base_rate : float or None
        The estimator's parameter.
    scale : dict or None
        The card's fields that state the scale of credit scoring. Without them, the card starts at 0, and states the
        total at which the odds are even.
    """

    positive: int
    base_rate: float | None
    scale: dict[str, Any] | None = None

    def pinned_bounds(self, rule: PinnedRule) -> Bounds:
        """A rule that is pinned for a class gets at least one point in its favour."""
        if rule.by_class:
            return self._fixed_bounds(rule, [rule.by_class[self.positive] - rule.by_class[1 - self.positive]])
        if rule.points is not None:
            sign = 1 if rule.about in (None, self.positive) else -1  # they may be written for the other class
            return self._fixed_bounds(rule, [sign * rule.points])
        if rule.label is None:
            return FREE
        one_point = abs(self.point_value)
        return (one_point, np.inf) if rule.label == self.positive else (-np.inf, -one_point)

    def build(self, rules: tuple[Rule, ...], fitted: FittedSum) -> Scorecard:
        log_odds = fitted.coefficients.item(0)
        if self.base_rate:
            log_odds += float(logit(self.base_rate) - logit(self._training_rate()))
        if scale := self.scale:
            points_from_base = (log_odds + math.log(scale["base_odds"])) / self.point_value
            start = round(scale["base_points"] + points_from_base)
        else:
            even = round(-log_odds / self.point_value, 1) + 0.0  # adding zero turns -0.0 into 0.0
            scale = {"doubling": _DOUBLING, "even": even}
            start = 0
        classes = self.problem.fitting.classes
        return self.card_type(rules, Rule((), points=(start,)), classes, classes[self.positive], **scale)

    def add_evidence(self, card: Scorecard, calibrator: Calibrator, unshrunk: FittedSum) -> Scorecard:
        """With a base rate, the evidence is counted with the classes weighted to that rate."""
        if not self.base_rate:
            return super().add_evidence(card, calibrator, unshrunk)
        self.problem.fitting.note(
            f"Risks, evidence and shares are for cases of which {100 * self.base_rate:g}% are "
            f"{value_text(card.positive)}."
        )
        examples = calibrator.observed.rows
        rate = self._training_rate()
        factors = np.full(2, (1 - self.base_rate) / (1 - rate))
        factors[self.positive] = self.base_rate / rate
        self.problem.fitting.class_factors = factors
        examples = attrs.evolve(examples, weights=calibrator.weights * factors[examples.labels])
        observed = attrs.evolve(calibrator.observed, rows=examples)
        card = super().add_evidence(card, attrs.evolve(calibrator, observed=observed), unshrunk)
        evidence = [
            attrs.evolve(rule.evidence, counts=tuple(np.round(rule.evidence.counts, 1).tolist()))
            for rule in card.rules
            if rule.evidence
        ]
        return card.with_evidence(evidence)

    def _training_rate(self) -> float:
        """Give the positive class's share of the training rows, kept away from 0 and 1."""
        examples = self.problem.observed.rows
        return float(np.clip(examples.class_totals()[self.positive] / examples.total_weight, 1e-9, 1 - 1e-9))
