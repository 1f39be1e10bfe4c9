"""The scorecard for a time to an event, and the builder of its card."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, Literal, Self

import numpy as np

from rulewright.data import Floats
from rulewright.data.tables import RepeatsMeaning
from rulewright.estimator import Pinned, RandomSeed, takes_databases
from rulewright.estimator.inputs import read_observed
from rulewright.hooks.parameters import (
    Count,
    HeuristicSpecs,
    NonNegative,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.losses import Targets
from rulewright.models import Predictor, Rule
from rulewright.outcomes import Predictions
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator
from rulewright_engine.monitoring.effects import stated_effects
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.selection import CutPoints, Problem, Teacher
from rulewright_learners.scorecard.base import CARD_REFINERS, MaxInteractions, MaxRules, RiskSelector
from rulewright_learners.scorecard.builder import CardBuilder
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_outcomes.survival import read_survival, split_survival
from rulewright_outcomes.survival.cox import RiskSets
from rulewright_outcomes.survival.evaluation import SurvivalEvaluation
from rulewright_outcomes.survival.evidence import SurvivalRows
from rulewright_outcomes.survival.functions import CumulativeHazardFunction, SurvivalFunction
from rulewright_outcomes.survival.scorecard import SurvivalScorecard

# So many points double the hazard.
_DOUBLING = 10.0
# The baseline keeps every step if it has at most so many.
_FEW_STEPS = 32
# Otherwise it gets at least so many knots, and more until no stated survival is off by more than the tolerance.
_MIN_KNOTS = 16
# Small steps are mostly chance, so only heavily tied times raise the most knots from the first to the second.
_MAX_KNOTS_UNTIED = 24
_MAX_KNOTS = 100
_SURVIVAL_TOLERANCE = 0.01
# A knot's time has at most so many digits. One that is a single row's has the fewest that will do.
_KNOT_DIGITS = range(3, 7)
# The times of the printed table reach to this quantile of the durations.
_SHOWN_QUANTILE = 0.9


class ScorecardSurvival(RiskSelector):
    """A few short rules whose whole points multiply the hazard of an event. Ten points double it.

    This is a proportional hazards model, whose baseline takes a step at each time of an event. It suits tied times,
    such as whole years, as well as others.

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
    teacher : "auto", None, str or estimator, default="auto"
        The model whose smooth estimates the rules are distilled from. "auto" is a boosted ensemble of rules, and
        None learns from the labels alone. A registered learner's name or any estimator, fitted or not, will do too,
        such as one of scikit-survival. Only the order of its predictions counts, and not their scale.
    monotonic_cst : dict or array-like, optional
        A direction for some columns, such as `{"debt": 1}`, or one for each column. With 1 the hazard never falls
        as the column rises, with -1 it never rises, and 0 leaves it free.
    cut_points : dict, optional
        The only thresholds that rules may use on some columns, such as `{"age": [25, 40]}`.
    missing : {"learn", "worst"}, default="learn"
        With "learn", the data decides what a missing value means. With "worst", it never gives a lower hazard than
        any value would.
    pinned : str, list of str or Path, optional
        Rules to keep, in the printed syntax: as text, or in the file at a `Path`.
        `THEN +7` fixes a rule's points. Without THEN, they are learned.
    refiners : sequence of str or Refiner, default=CARD_REFINERS
        The kinds of condition that interactions may have. The default has thresholds, categories and sets of them,
        orders, flags, and tests for missing values.
    heuristics : sequence of str or Heuristic, optional
        If these or `searcher` are given, the searcher proposes interactions by each heuristic, in place of the
        learner's own, quicker search. With only `searcher`, they are "wra", "correlation" and "m_estimate".
    searcher : str or Searcher, optional
        The search that uses `heuristics`. With only `heuristics`, it is "best_rule".
    precision_estimator : str or PrecisionEstimator, default="optimism"
        What corrects each rule's training figure to the one expected on new rows: a registered name, or a
        `rulewright.precision.PrecisionEstimator`. "m_estimate" is for classes, and is refused here.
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
    unique_times_ : ndarray of shape (n_times,)
        The times at which the survival functions give their values.
    """

    learner_name = "scorecard_survival"
    opens_printed = ("survival_scorecard",)
    loss = "cox"

    def __init__(
        self,
        max_rules: MaxRules = None,
        *,
        max_columns: Count = 12,
        max_interactions: MaxInteractions = 4,
        slopes: bool = True,
        max_conditions: Count = 3,
        min_support: NonNegative | None = None,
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

    @takes_databases
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        events: Any = None,
    ) -> Self:
        """Learn the rules, their points and the baseline hazard.

        Parameters
        ----------
        X : DataFrame, array or dict of shape (rows, columns)
            The cases. Text, categories, dates and missing values need no preparation.
        y : array-like of shape (rows,)
            How long each row lasted, or scikit-survival's structured array, which holds the events too.
            Durations, such as end dates less start dates, count as seconds.
        sample_weight : array-like or str, optional
            A row of weight 2 counts as two rows. This and the parameters below take a value for each row, or the
            name of a column of `X`, which rules then do not test.
        groups : array-like or str, optional
            Rows of one group, such as a customer, are held out together when the learner tests its rules.
        times : array-like or str, optional
            When each row was recorded. This is not its duration, which is `y`.
        events : array-like or str, optional
            Whether each row ended in the event (1) or was censored (0). It is needed unless `y` holds it.
            "status=dead" names a column of `X` and the value in it that means the event.

        Returns
        -------
        self
            The fitted estimator.
        """
        y, events = split_survival(y, events)
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, events=events)

    @takes_databases
    def predict(self, X: Any, *, force: bool = False) -> Floats:
        """Predict each row's relative hazard.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows,)
            The hazard over that of a case with no points. With a higher one, the event comes sooner.
        """
        predictor, table = self._read(X, force)
        return predictor.predict(table)

    def predict_survival(self, X: Any, times: Any = None, *, force: bool = False) -> Any:
        """Predict each row's chance of lasting past some times.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        times : float, duration or array-like of shape (n_times,), optional
            The times, in the unit of `y`. If that held durations, they are durations too, or numbers of seconds.
            The default is the times of the printed table.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows, n_times)
            The probabilities.

        Raises
        ------
        DataError
            If a time is negative, or later than the last of the training rows.
        """
        hazards = self.predict(X, force=force)
        card: Any = self.model_.predictor
        if times is None:
            times = card.shown or np.unique(card.times)
        return card.survival(hazards, card.read_times(times))

    @property
    def unique_times_(self) -> Floats:
        """The times at which the survival functions give their values."""
        card: Any = self._fitted().predictor
        return np.array(card.unique_times)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> Any:
        """Give each row's survival function, as scikit-survival's estimators do.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        return_array : bool, default=False
            Whether to give the values at `unique_times_`, in place of functions.

        Returns
        -------
        ndarray of shape (rows,), or (rows, n_times)
            For each row, a function from times to its chance of lasting past them, with `x`, `y` and `domain`.
        """
        return self._functions(SurvivalFunction, X, return_array)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> Any:
        """Give each row's cumulative hazard function, as scikit-survival's estimators do.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        return_array : bool, default=False
            Whether to give the values at `unique_times_`, in place of functions.

        Returns
        -------
        ndarray of shape (rows,), or (rows, n_times)
            For each row, a function from times to its cumulative hazard, with `x`, `y` and `domain`.
        """
        return self._functions(CumulativeHazardFunction, X, return_array)

    def _functions(self, function_type: type[CumulativeHazardFunction], X: Any, return_array: bool) -> Any:
        hazards, indices = np.unique(self.predict(X), return_inverse=True)
        card: Any = self.model_.predictor
        functions = [function_type(card, hazard) for hazard in hazards]
        return np.array([function.y for function in functions] if return_array else functions)[indices]

    @takes_databases
    def score(self, X: Any, y: Any, sample_weight: Any = None, events: Any = None) -> float:
        """Measure how well the model ranks some rows.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like of shape (rows,)
            How long each lasted, or scikit-survival's structured array, which holds the events too.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.
        events : array-like or str, optional
            Whether each ended in the event, or the name of that column. The default is the column of the fit.

        Returns
        -------
        float
            Harrell's C: the share of comparable pairs in which the row with the higher hazard has the event first.
        """
        hazards = self.predict(X)
        observed = read_observed(self.model_, X, y, sample_weight, {"events": events})
        durations, events = read_survival(observed, len(hazards))
        predictions = Predictions(durations, hazards, weights=observed.weights, inputs={"events": events})
        return SurvivalEvaluation(predictions).concordance

    def with_counted_evidence(self, counted: Predictor, tested: Predictor) -> Predictor:
        # A rule's hazard ratio is that of its points, whatever other rows say.
        return super().with_counted_evidence(counted, self.model_.predictor)

    def _number_targets(self, examples: Examples) -> Targets:
        events = examples.inputs["events"][:, None].astype(np.float64)
        return Targets(events, examples.case_weights, examples.labels)

    def _runs_trials(self, problem: Problem) -> bool:
        """Trials count rules' means, and a hazard ratio is not a mean."""
        return False

    def _card_builder(self, problem: Problem) -> CardBuilder:
        return _SurvivalBuilder(problem, SurvivalScorecard, math.log(2) / _DOUBLING)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class _SurvivalBuilder(CardBuilder):
    """Builds the survival scorecard, which has a baseline hazard in place of a start."""

    def build(self, rules: tuple[Rule, ...], fitted: FittedSum) -> Scorecard:
        """The baseline is the likeliest one for the rounded points."""
        risk_sets = self._risk_sets()
        hazards = np.exp(fitted.offset[:, 0])
        times, baseline = _baseline_knots(risk_sets, hazards)
        unit = self.problem.fitting.reading.get("target_unit")
        start = Rule((), points=(0,))
        card = SurvivalScorecard(
            rules, start, doubling=_DOUBLING, times=times, baseline=baseline, shown_unit=unit
        )
        return card.with_shown_times(float(np.quantile(risk_sets.durations, _SHOWN_QUANTILE)))

    def add_evidence(self, card: Scorecard, calibrator: Calibrator, unshrunk: FittedSum) -> Scorecard:
        """A rule's hazard ratio is that of its points. Its interval is what the rows say, corrected for the search."""
        assert isinstance(card, SurvivalScorecard)
        observed = calibrator.observed
        row_weight = observed.variances.sum() / observed.rows.total_weight
        rows = SurvivalRows(card, observed.rows.table, self._risk_sets(), row_weight)
        intervals = self.effect_intervals(card, rows.log_ratios)
        return rows.counted_card([stated_effects(card), *intervals], observed.scale)

    def _risk_sets(self) -> RiskSets:
        examples = self.problem.observed.rows
        return RiskSets(examples.labels, examples.inputs["events"], examples.case_weights)


def _baseline_knots(risk_sets: RiskSets, hazards: Floats) -> tuple[list[float], list[float]]:
    """Give a few times and cumulative hazards, between which straight lines follow the steps of the baseline.

    Each step has two corners, its foot and its top. The corner at which the lines are furthest off joins the knots,
    until they are close enough. Times with many events keep both corners, and so their jump.
    """
    levels = np.append(0, risk_sets.steps(hazards).cumsum()).repeat(2)
    times = np.concatenate([[0], risk_sets.times.repeat(2), [risk_sets.durations.max()]])
    # Interpolation needs each foot to come before its top.
    positions = times.copy()
    positions[1:-1:2] = np.nextafter(risk_sets.times, -1)
    positions[0] = min(positions[1], 0)
    # An error in the baseline matters most for the rows whose cumulative hazard is nearest to 1.
    most_affected = np.clip(1 / np.maximum(levels, 1e-300), hazards.min(), hazards.max())
    survival = np.exp(-most_affected * levels)
    untied_weight = max(
        float(np.median(risk_sets.weights)), _SURVIVAL_TOLERANCE * risk_sets.event_weights.sum()
    )
    n_tied = int(np.sum(risk_sets.event_weights > untied_weight))
    knots = np.arange(len(times)) if len(risk_sets.times) <= _FEW_STEPS else np.array([0, len(times) - 1])
    for _ in range(len(knots), min(_MAX_KNOTS_UNTIED + 2 * n_tied, _MAX_KNOTS)):
        lines = np.interp(positions, positions[knots], levels[knots])
        errors = np.abs(np.exp(-most_affected * lines) - survival)
        if errors.max() <= (0 if len(knots) < _MIN_KNOTS else _SURVIVAL_TOLERANCE):
            break
        knots = np.union1d(knots, [errors.argmax()])
    rounded = [_round_knot(time, risk_sets) for time in times[knots[:-1]].tolist()]
    end = float(times[-1])
    if np.sum(risk_sets.durations == end) == 1:
        end = float(Context(_KNOT_DIGITS[0], ROUND_CEILING).create_decimal(repr(end)))
    rounded_levels = [float(f"{level:.4g}") for level in levels[knots]]
    pairs = dict.fromkeys(zip([*rounded, end], rounded_levels, strict=True))
    # The origin goes without saying.
    knot_times, baseline = zip(*list(pairs)[bool(len(pairs) > 1) :], strict=True)
    return list(knot_times), list(baseline)


def _round_knot(time: float, risk_sets: RiskSets) -> float:
    """Round a time down, so that a jump has happened by the time of its events, but not by that of earlier ones."""
    is_shared = np.sum(risk_sets.durations == time) > 1
    earlier = risk_sets.times[risk_sets.times < time].max(initial=-1)
    for digits in _KNOT_DIGITS:
        rounded = float(Context(digits, ROUND_FLOOR).create_decimal(repr(time)))
        if rounded > earlier and not is_shared:
            break
    return rounded
