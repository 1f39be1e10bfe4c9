"""The scorecard for a number, and the builders of its cards: amounts that add up, or a tariff of factors."""

import math
from decimal import Decimal
from functools import partial
from typing import Any, Literal, Self, cast

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.data.tables import RepeatsMeaning
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import Pinned, PinnedRule, RandomSeed, takes_databases
from rulewright.hooks.parameters import (
    Count,
    HeuristicSpecs,
    LossSpec,
    NonNegative,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.losses import Loss, refuse_rows
from rulewright.models import Rule
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator
from rulewright_engine.monitoring.effects import loss_derivatives, measure_effects
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.selection import CutPoints, Problem, Teacher
from rulewright_learners.scorecard.base import CARD_REFINERS, MaxInteractions, MaxRules, SumRegressor
from rulewright_learners.scorecard.builder import FREE, Bounds, CardBuilder
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_outcomes.numbers.scorecard import MAX_EXPONENT, AmountScorecard
from rulewright_outcomes.rates.tariff import Tariff

# Amounts of so many digits still add up exactly in double precision.
_MAX_DIGITS = 14
# An exact fit is rounded as if it erred by this share of the target's spread, or of the value of a constant target.
_MIN_ERROR = 1e-3
_MIN_ERROR_OF_CONSTANT = 1e-6
# The logarithms of two neighbouring factors, which have three digits, differ by at most this.
_FACTOR_POINT = 0.01


class ScorecardRegressor(SumRegressor):
    """A block of bins or slopes for each of a few columns, whose amounts add up to a number, or whose factors multiply.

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
    loss : str or Loss, default="squared_error"
        With "squared_error", the rules' amounts add up. "poisson" for counts, "gamma" for costs and "tweedie" for
        pure premiums give a tariff, whose factors multiply. A plugin's loss will do too, if its link is "identity" or
        "log".
    teacher : "auto", None, str or estimator, default="auto"
        The model whose smooth estimates the rules are distilled from. "auto" is a boosted ensemble of rules, and
        None learns from the labels alone. A registered learner's name or any estimator, fitted or not, will do too.
    monotonic_cst : dict or array-like, optional
        A direction for some columns, such as `{"debt": 1}`, or one for each column. With 1 the estimate never falls
        as the column rises, with -1 it never rises, and 0 leaves it free.
    cut_points : dict, optional
        The only thresholds that rules may use on some columns, such as `{"age": [25, 40]}`.
    missing : {"learn", "worst"}, default="learn"
        With "learn", the data decides what a missing value means. With "worst", it never gives a lower estimate than
        any value would.
    pinned : str, list of str or Path, optional
        Rules to keep, in the printed syntax: as text, or in the file at a `Path`.
        `THEN +250` fixes a rule's amount, and `THEN x 1.4` its factor in a tariff. Without THEN, that is learned.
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
    """

    learner_name = "scorecard_regressor"
    opens_printed = ("number_scorecard", "tariff")

    def __init__(
        self,
        max_rules: MaxRules = None,
        *,
        max_columns: Count = 12,
        max_interactions: MaxInteractions = 4,
        slopes: bool = True,
        max_conditions: Count = 3,
        min_support: NonNegative | None = None,
        loss: LossSpec = "squared_error",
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
        self.loss = loss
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
        exposure: Any = None,
    ) -> Self:
        """Learn the rules and their amounts or factors.

        Parameters
        ----------
        X : DataFrame, array or dict of shape (rows, columns)
            The cases. Text, categories, dates and missing values need no preparation.
        y : array-like of shape (rows,)
            The numbers to estimate. Rows without one are left out, with a warning.
        sample_weight : array-like or str, optional
            A row of weight 2 counts as two rows. This and the parameters below take a value for each row, or the
            name of a column of `X`, which rules then do not test.
        groups : array-like or str, optional
            Rows of one group, such as a customer, are held out together when the learner tests its rules.
        times : array-like or str, optional
            When each row happened. The learner then tests its rules on the later rows.
        exposure : array-like or str, optional
            For a tariff, how long each row was observed for its count. `predict` then gives the rate for one unit.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, exposure=exposure)

    @takes_databases
    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:  # type: ignore[override]
        """Measure how well the model estimates some rows.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like of shape (rows,)
            Their true values.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.
        exposure : array-like or str, optional
            For a tariff, their exposures or the name of their column. The default is the column of the fit.

        Returns
        -------
        float
            R², or for a tariff the share of the deviance that it explains.
        """
        return super().score(X, y, sample_weight, exposure=exposure)

    def check_parameters(self) -> None:
        """Raise a `ConfigError` for a wrong parameter, without any fitting."""
        super().check_parameters()
        loss = self._build_loss()
        couples_rows = type(loss).by_row is not Loss.by_row
        if loss.link not in ("identity", "log") or couples_rows:
            raise ConfigError(
                f"the loss {self.loss!r} is for classes or for times, not for a number.", ("loss",)
            )

    def _check_rows(self, examples: Examples) -> None:
        if "exposure" in examples.inputs:
            if self._build_loss().link != "log":
                raise ConfigError(
                    'exposure goes with a tariff: set loss="poisson", or for costs "tweedie".', ("loss",)
                )
            is_impossible = (examples.inputs["exposure"] == 0) & (examples.labels > 0)
            refuse_rows(is_impossible, "There are events but no exposure")
        super()._check_rows(examples)

    def _card_builder(self, problem: Problem) -> CardBuilder:
        if problem.loss.link == "identity":
            return _AmountBuilder(problem, AmountScorecard, math.nan)  # `adapt_to_noise` chooses the point
        has_exposure = "exposure" in problem.observed.rows.inputs
        per = str(problem.fitting.reading.get("exposure", "exposure")) if has_exposure else None
        return _TariffBuilder(problem, partial(Tariff, per=per, power=problem.loss.power), _FACTOR_POINT)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags


class _AmountBuilder(CardBuilder):
    """Builds the card of amounts. A point is worth ten to the power `exponent`, in the target's units."""

    exponent: int

    def pinned_bounds(self, rule: PinnedRule) -> Bounds:
        if rule.factor is not None:
            raise _wrong_ending(rule, "THEN +250")
        if rule.points is None:
            return FREE
        coefficient = rule.points / self.problem.target_scale.spread
        return coefficient, coefficient

    def adapt_to_noise(self, noise: float) -> None:
        """Choose a point that is small beside the errors, and of which the pinned amounts are whole multiples."""
        labels = self.problem.observed.rows.labels
        pinned = [rule.points for rule in _with_slopes(self.problem.fitting.pinned) if rule.points]
        largest = np.abs(np.append(labels, pinned)).max() or 1.0
        finest = math.ceil(math.log10(largest)) - _MAX_DIGITS
        if not -MAX_EXPONENT < finest < MAX_EXPONENT - _MAX_DIGITS:
            raise DataError(
                f"The target's values, of about {largest:.0e}, are too extreme. Change their unit."
            )
        last_digits = [int(Decimal(repr(amount)).normalize().as_tuple().exponent) for amount in pinned]
        if min(last_digits, default=finest) < finest:
            raise ConfigError(
                f"The pinned amounts need more than {_MAX_DIGITS} digits to add up.", ("pinned",)
            )

        spread = self.problem.target_scale.spread
        error = (
            max(math.sqrt(noise), _MIN_ERROR) * spread if np.ptp(labels) else _MIN_ERROR_OF_CONSTANT * largest
        )
        fine_enough = math.floor(math.log10(error / SETTINGS.points_per_error))
        self.exponent = max(min([fine_enough, *last_digits]), finest)
        self.point_value = 10.0**self.exponent / spread

    def build(self, rules: tuple[Rule, ...], fitted: FittedSum) -> AmountScorecard:
        exponent = self.exponent
        start = round(
            self.problem.target_scale.centre / 10.0**exponent + fitted.coefficients.item(0) / self.point_value
        )
        card = AmountScorecard(rules, Rule((), points=(start,)), exponent=exponent)
        # Drop the decimal places in which all amounts have a zero.
        while exponent < 0 and not any(points % 10 for points in card.all_points()):
            exponent += 1
            card = card.with_points(lambda points: points // 10, exponent=exponent)
        pinned = self.problem.fitting.pinned
        if len(rules) == len(pinned) and any(rule.points is not None for rule in pinned):
            return card  # it is the user's own

        # Limit the estimates to the range of the training labels, if the rules can add up to more or less.
        labels = self.problem.observed.rows.labels
        low = math.ceil(Decimal(str(labels.min())).scaleb(-exponent))
        high = math.floor(Decimal(str(labels.max())).scaleb(-exponent))
        lowest_total, highest_total = card.total_range()
        if low > high or low <= lowest_total <= highest_total <= high:
            return card
        return attrs.evolve(card, limits=[low, high])


class _TariffBuilder(CardBuilder):
    """Builds a tariff. A rule's points are its factor, and its coefficient is the logarithm of that."""

    def pinned_bounds(self, rule: PinnedRule) -> Bounds:
        if rule.points is not None:
            raise _wrong_ending(rule, "THEN x 1.4")
        if rule.factor is None:
            return FREE
        return math.log(rule.factor), math.log(rule.factor)

    def nearest(self, coefficients: Floats) -> Floats:
        """A factor that the user pinned keeps all its digits."""
        coefficient = coefficients.item()
        if any(coefficient in self.pinned_bounds(rule) for rule in _with_slopes(self.problem.fitting.pinned)):
            return coefficients
        return np.log([float(f"{math.exp(coefficient):.3g}")])

    def points(self, coefficients: Floats) -> tuple[float, ...]:
        return (float(f"{math.exp(coefficients.item()):.12g}"),)

    def add_evidence(self, card: Scorecard, calibrator: Calibrator, unshrunk: FittedSum) -> Scorecard:
        """Each factor also gets an interval, which allows for the dispersion of the rows."""
        noise = self.problem.noise(unshrunk.loss, unshrunk.targets, unshrunk.scores)
        targets = unshrunk.targets._replace(weights=unshrunk.targets.weights / noise)
        derivatives = partial(loss_derivatives, unshrunk.loss, targets)
        measured = measure_effects(card, calibrator.observed.rows.table, derivatives)
        intervals = np.exp(self.effect_intervals(card, measured)).T.tolist()
        tariff = cast(Tariff, super().add_evidence(card, calibrator, unshrunk))
        return attrs.evolve(tariff, factor_intervals=intervals)


def _with_slopes(pinned: list[PinnedRule]) -> list[PinnedRule]:
    """List the pinned rules, and then one step of each of their slopes."""
    return pinned + [rule.per_step for rule in pinned if rule.per_step]


def _wrong_ending(rule: PinnedRule, example: str) -> ConfigError:
    return ConfigError(
        f"Under this loss, `{conjunction_text(rule.conditions)}` should end like `{example}`.", ("pinned",)
    )
