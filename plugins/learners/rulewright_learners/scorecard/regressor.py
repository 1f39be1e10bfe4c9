"""The scorecard for a number: amounts that add up, or for counts and costs a tariff of factors."""

import math
from decimal import Decimal
from typing import Any, Literal, Self

import attrs
import numpy as np

from rulewright.components import build, under
from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.data.targets import read_numbers
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import Pinned, PinnedRule, RandomSeed, RuleRegressor
from rulewright.estimator.inputs import read_observed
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
from rulewright.models import Predictor, Rule
from rulewright.outcomes import Predictions
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.scorecards.lookup import total_range
from rulewright_engine.selection import Problem
from rulewright_engine.selection.distillation import Selection
from rulewright_engine.selection.problem import number_targets
from rulewright_engine.selection.selector import CutPoints, Teacher
from rulewright_learners.scorecard.base import (
    Bounds,
    MaxRules,
    SumSelector,
    fixed,
    rules_of,
    uncalibrated_rules,
)
from rulewright_learners.scorecard.fitting import final_sum, printed_order, rounded
from rulewright_learners.scorecard.sums import Sum
from rulewright_outcomes.numbers.scorecard import AmountScorecard
from rulewright_outcomes.rates.evaluation import RateEvaluation
from rulewright_outcomes.rates.tariff import Tariff

_POINTS_AN_ERROR = 15
_MAX_DIGITS, _MAX_EXPONENT = 14, 290


class ScorecardRegressor(SumSelector, RuleRegressor):
    """A few short rules that estimate a number. The other settings are those of `ScorecardClassifier`.

    Args:
        loss: With "squared_error", the rules' amounts add up, and a pinned rule may end in `THEN +250`.
            "poisson" for counts and "gamma" for costs give a tariff, whose factors multiply: `THEN x 1.4`.
            A plugin's loss will do too.
    """

    learner_name = "scorecard_regressor"
    opens_printed = ("number_scorecard", "tariff")

    loss: Any

    def __init__(
        self,
        max_rules: MaxRules = 12,
        *,
        max_conditions: Count = 3,
        min_support: NonNegative | None = None,
        loss: LossSpec = "squared_error",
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
        self.time_limit = time_limit
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        exposure: Any = None,
    ) -> Self:
        """`exposure` is how long each row was observed for its count: a value a row, or the name of a column.

        `predict` then gives the rate for one unit of it.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, exposure=exposure)

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """R², or for a tariff the share of the deviance that is explained."""
        if not isinstance(self._fitted().predictor, Tariff):
            return float(super().score(X, y, sample_weight))
        rates = self.predict(X)
        observed = read_observed(self.model_, X, y, sample_weight, {"exposure": exposure})
        predictions = Predictions(
            read_numbers(y, len(rates)), rates, weights=observed.weights, inputs=observed.inputs
        )
        return RateEvaluation(predictions, self.model_).deviance_explained

    def check_parameters(self) -> None:
        super().check_parameters()
        self._build_loss(None, None)

    def _build_loss(self, examples: Any, positive: int | None) -> Loss:
        with under("loss"):
            loss: Loss = build("loss", self.loss)
        if loss.link not in ("identity", "log") or type(loss).by_row is not Loss.by_row:
            raise ConfigError(
                f"the loss {self.loss!r} is for classes or for times, not for a number.", ("loss",)
            )
        return loss

    def _check_rows(self, examples: Examples) -> None:
        loss = self._build_loss(examples, None)
        if examples.inputs.get("exposure") is not None:
            if loss.link != "log":
                raise ConfigError('exposure goes with counts: set loss="poisson".', ("loss",))
            refuse_rows(
                (examples.inputs.get("exposure") == 0) & (examples.labels > 0),
                "There are events but no exposure",
            )
        loss.check(number_targets(examples))

    def _bounds(self, rule: PinnedRule, problem: Problem) -> Bounds:
        if problem.loss.link == "identity" and rule.factor is None:
            return fixed(None if rule.points is None else rule.points / problem.target_scale[1])
        if problem.loss.link == "log" and rule.points is None:
            return fixed(None if rule.factor is None else math.log(rule.factor))
        ending = "THEN +250" if problem.loss.link == "identity" else "THEN x 1.4"
        raise ConfigError(
            f"Under this loss, `{conjunction_text(rule.conditions)}` should end like `{ending}`.", ("pinned",)
        )

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        problem, shrunk = (
            selection.training.problem,
            final_sum(selection, self._pinned(selection.training))[1],
        )
        card = (_amounts if problem.loss.link == "identity" else _tariff)(
            shrunk, problem, calibrator.retention
        )
        return card.with_evidence(calibrator.evidence(UncalibratedRules.of(card)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma")
        return tags


def _amounts(shrunk: Sum, problem: Problem, retention: float) -> Predictor:
    (centre, spread, *_), labels = problem.target_scale, problem.observed.rows.labels
    exponent = _exponent(math.sqrt(shrunk.noise) * spread, problem)
    point = 10.0**exponent / spread
    fitted = rounded(
        shrunk, lambda own: np.rint(own / point) * point, retention, problem.fitting.out_of_time()
    )
    points = np.rint(fitted.coefficients[1:][printed_order(fitted)] / point).astype(np.int64)
    start = round(centre / 10.0**exponent + fitted.coefficients.item(0) / point)
    while exponent < 0 and start % 10 == 0 and not np.any(points % 10):
        exponent, start, points = exponent + 1, start // 10, points // 10
    rules = rules_of(uncalibrated_rules(fitted, problem), points.tolist(), problem)
    card = AmountScorecard(rules, Rule((), points=(start,)), exponent=exponent)
    ends = (Decimal(repr(float(own))).scaleb(-exponent) for own in (labels.min(), labels.max()))
    low, high = (int(round_in(own)) for round_in, own in zip((math.ceil, math.floor), ends, strict=True))
    lowest, highest = total_range(card.terms)
    is_own = any(rule.points is not None for rule in problem.fitting.pinned) and len(rules) == len(
        problem.fitting.pinned
    )
    if low > high or is_own or (low <= lowest and highest <= high):
        return card
    return attrs.evolve(card, limits=[low, high])


def _exponent(error: float, problem: Problem) -> int:
    """Of a point that is small beside the errors of the sum, and of which the pinned amounts are whole numbers."""
    pinned = [rule.points for rule in problem.fitting.pinned if rule.points]
    largest = max([float(np.abs(problem.observed.rows.labels).max()), *map(abs, pinned)]) or 1.0
    finest = math.ceil(math.log10(largest)) - _MAX_DIGITS
    if not -_MAX_EXPONENT < finest < _MAX_EXPONENT - _MAX_DIGITS:
        raise DataError(f"The target's values, of about {largest:.0e}, are too extreme. Change their unit.")
    exponents = [int(Decimal(repr(amount)).normalize().as_tuple().exponent) for amount in pinned]
    if min(exponents, default=finest) < finest:
        raise ConfigError(f"The pinned amounts need more than {_MAX_DIGITS} digits to add up.", ("pinned",))
    error = (
        max(error, 1e-3 * problem.target_scale[1]) if np.ptp(problem.observed.rows.labels) else 1e-6 * largest
    )
    return max(min([math.floor(math.log10(error / _POINTS_AN_ERROR)), *exponents]), finest)


def _tariff(shrunk: Sum, problem: Problem, retention: float) -> Predictor:
    given = {math.log(rule.factor) for rule in problem.fitting.pinned if rule.factor}

    def nearest(coefficient: Floats) -> Floats:
        """Two digits; near 1, where that is coarse, to the nearest 0.05."""
        factor = math.exp(coefficient.item())
        factor = round(20 * factor) / 20 if 1 < factor < 1.5 else float(f"{factor:.2g}")
        return coefficient if coefficient.item() in given else np.log([factor])

    fitted = rounded(shrunk, nearest, retention, problem.fitting.out_of_time())
    factors = [[float(f"{own:.12g}")] for own in np.exp(fitted.coefficients[1:, 0])[printed_order(fitted)]]
    per = (
        None
        if problem.observed.rows.inputs.get("exposure") is None
        else str(problem.fitting.reading.get("exposure", "exposure"))
    )
    start = Rule((), points=(float(f"{math.exp(fitted.coefficients.item(0)):.3g}"),))
    return Tariff(
        rules_of(uncalibrated_rules(fitted, problem), factors, problem),
        start,
        per=per,
        power=problem.loss.power,
    )
