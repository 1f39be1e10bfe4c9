"""The scorecard for a time to an event, and the builder of its card."""

import math
from typing import Any, Literal, Self

import numpy as np

from rulewright.data import Floats
from rulewright.data.tables import RepeatsMeaning
from rulewright.data.targets import read_flags, read_numbers, read_weights
from rulewright.errors import DataError
from rulewright.estimator import Pinned, RandomSeed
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
from rulewright.models import Evidence, Rule
from rulewright.precision import GAUSSIAN, RuleStatistics, Trials
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.selection import CutPoints, Problem, Teacher, case_weights
from rulewright_learners.scorecard.base import CardBuilder, MaxRules, RiskSelector
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_outcomes.survival import split_survival
from rulewright_outcomes.survival.measures import concordance, risk_sets
from rulewright_outcomes.survival.scorecard import SurvivalScorecard

# So many points double the hazard.
_DOUBLING = 10.0
# Where events happen at over twice so many times, the baseline hazard is stated at so many quantiles of them.
_N_KNOTS = 16
# The printed table gives the survival at up to so many round times, which reach to this quantile of the durations.
_N_SHOWN_TIMES = 4
_SHOWN_QUANTILE = 0.9
# The logarithms of hazard ratios are clipped to this size, which keeps the ratios finite.
_MAX_LOG_RATIO = 50


class ScorecardSurvival(RiskSelector):
    """A few short rules whose whole points multiply the hazard of an event. Ten points double it.

    This is a proportional hazards model, fitted by Cox's partial likelihood.

    Parameters
    ----------
    max_rules : int, default=12
        The most rules, from 1 to 100, the pinned ones among them. A rule that may be chance is left out.
    max_conditions : int, default=3
        The most conditions of a learned rule.
    min_support : float, optional
        The fewest rows that a learned rule matches. The default is 10, or 5% of the rows if that is fewer.
    teacher : "auto", None, str or estimator, default="auto"
        The model whose smooth estimates the rules are distilled from. "auto" is a boosted ensemble of rules, and
        None learns from the labels alone. A registered learner's name or any estimator, fitted or not, will do too.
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
    refiners : sequence of str or Refiner, default=READABLE_REFINERS
        The kinds of condition that rules may have. The default has thresholds, categories and sets of them, orders,
        flags, and tests for missing values.
    heuristics : sequence of str or Heuristic, optional
        If these or `searcher` are given, the searcher proposes candidate rules by each heuristic, in place of the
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
    """

    learner_name = "scorecard_survival"
    opens_printed = ("survival_scorecard",)
    loss = "cox"

    def __init__(
        self,
        max_rules: MaxRules = 12,
        *,
        max_conditions: Count = 3,
        min_support: NonNegative | None = None,
        teacher: Teacher = "auto",
        monotonic_cst: Any = None,
        cut_points: CutPoints = None,
        missing: Literal["learn", "worst"] = "learn",
        pinned: Pinned = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        heuristics: HeuristicSpecs = None,
        searcher: SearcherSpec = None,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        repeats: RepeatsMeaning = "auto",
        time_limit: Positive | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.max_rules = max_rules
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
        times : float or array-like of shape (n_times,), optional
            The times, in the unit of `y`. The default is those of the printed table.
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
            times = card.shown or card.times
        times = np.array(times, dtype=np.float64, ndmin=1)
        if not np.all(times >= 0):
            raise DataError("times must be numbers of 0 or more.")
        if np.any(times > card.times[-1]):
            raise DataError(
                f"The training rows end at {card.times[-1]:g}, so nothing is known of {times.max():g}."
            )
        return card.survival(hazards, times)

    def predict_survival_function(self, X: Any) -> Any:
        """Give each row's survival function, as scikit-survival's scorers take it.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.

        Returns
        -------
        ndarray of shape (rows,)
            For each row, a function from times to its chance of lasting past them.
        """
        functions = self.predict_cumulative_hazard_function(X)
        return np.array([lambda time, hazard=hazard: np.exp(-hazard(time)) for hazard in functions])

    def predict_cumulative_hazard_function(self, X: Any) -> Any:
        """Give each row's cumulative hazard function, as scikit-survival's scorers take it.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.

        Returns
        -------
        ndarray of shape (rows,)
            For each row, a function from times to its cumulative hazard.
        """
        ratios = self.predict(X)
        card: Any = self.model_.predictor
        return np.array([lambda time, ratio=ratio: ratio * card.cumulative_hazard(time) for ratio in ratios])

    def score(self, X: Any, y: Any, sample_weight: Any = None, events: Any = None) -> float:
        """Measure how well the model ranks some rows.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like of shape (rows,)
            How long each lasted, or scikit-survival's structured array, which holds the events too.
        sample_weight : array-like of shape (rows,), optional
            Their weights.
        events : array-like or str, optional
            Whether each ended in the event, or the name of that column. The default is the column of the fit.

        Returns
        -------
        float
            Harrell's C: the share of comparable pairs in which the row with the higher hazard has the event first.
        """
        hazards = self.predict(X)
        n_rows = len(hazards)
        observed = read_observed(self.model_, X, y, None, {"events": events})
        y, events = split_survival(y, observed.inputs.get("events"))
        events = read_flags(events, n_rows, "events")
        return concordance(read_numbers(y, n_rows), events, hazards, read_weights(sample_weight, n_rows))

    def _number_targets(self, examples: Examples) -> Targets:
        events = examples.inputs["events"][:, None].astype(np.float64)
        return Targets(events, case_weights(examples), examples.labels)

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
        """The baseline is Breslow's estimate at the times shown, at times of events, and at the last time."""
        examples = self.problem.observed.rows
        weights = case_weights(examples)
        durations = examples.labels
        events = examples.inputs["events"]
        hazards = np.exp(fitted.scores[:, 0] - fitted.coefficients[0, 0])
        times, n_events, at_risk = risk_sets(durations, weights * events, weights * hazards)

        event_times = times[n_events > 0]
        if len(event_times) > 2 * _N_KNOTS:
            quantiles = np.quantile(durations[events], np.linspace(0, 1, _N_KNOTS)[1:])
            event_times = np.array(_round_to_digits(quantiles, 2))
        shown = _round_times(np.quantile(durations, _SHOWN_QUANTILE) or times[-1] or 1.0)
        knots = np.unique([*shown, *event_times[event_times < times[-1]], times[-1]])
        cumulative_hazards = np.append(0, np.cumsum(n_events / at_risk))
        baseline = _round_to_digits(cumulative_hazards[times.searchsorted(knots, "right")], 4)
        start = Rule((), points=(0,))
        return self.card_type(
            rules, start, doubling=_DOUBLING, times=knots.tolist(), baseline=baseline, shown=shown
        )

    def add_evidence(self, card: Scorecard, calibrator: Calibrator, unshrunk: FittedSum) -> Scorecard:
        """A rule's evidence is its hazard ratio, beside the numbers of its rows and of their events."""
        observed = calibrator.observed
        table = observed.rows.table
        weights = calibrator.weights
        counts = observed.scale * card.coverage.sums(table, weights, weights * observed.rows.inputs["events"])
        bodies = [term.body for term in unshrunk.terms]
        ratios = self._hazard_ratios(unshrunk)[[bodies.index(rule.conditions) for rule in card.rules]]
        evidence = [
            Evidence((n_rows,), None, ratio, (low, high), events=n_events)
            for n_rows, n_events, ratio, low, high in np.hstack([counts.T.round(6), ratios]).tolist()
        ]
        return card.with_evidence(evidence).with_bands(table, weights)

    def _hazard_ratios(self, fitted: FittedSum) -> Any:
        """Give a row for each term: its hazard ratio with the others held equal, and the ends of its interval.

        They are what the rows say, also where the user fixed the points.
        """
        terms = tuple(term._replace(lowest=-np.inf, highest=np.inf) for term in fitted.terms)
        fitted = fitted.refit(SETTINGS.final_tolerance, terms=terms)
        precisions = 1 / (fitted.noise * fitted.variances()[:, 0])
        n_searched = np.array([0 if term.pinned else len(term.body) for term in terms], dtype=np.float64)
        statistics = RuleStatistics(fitted.coefficients[1:, 0], precisions, np.zeros(len(terms)), n_searched)
        estimates = self.problem.precision_estimator.fit(Trials(), GAUSSIAN).estimate(statistics, GAUSSIAN)
        log_ratios = np.column_stack([estimates.expected, estimates.low, estimates.high])
        return np.exp(log_ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))


def _round_times(horizon: float) -> list[float]:
    """Give a few times up to the horizon, in equal steps of 1, 2 or 5 times a power of ten."""
    magnitude = math.log10(horizon)
    steps = np.outer(10.0 ** np.arange(math.floor(magnitude) - 1, magnitude + 1), [1, 2, 5])
    step = steps[steps * (_N_SHOWN_TIMES + 1) > horizon].min()
    times = step * np.arange(1, _N_SHOWN_TIMES + 1)
    return _round_to_digits(times[times <= horizon], 10)


def _round_to_digits(numbers: Floats, digits: int) -> list[float]:
    return [float(f"{number:.{digits}g}") for number in numbers]
