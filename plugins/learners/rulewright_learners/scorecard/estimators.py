"""The two estimators: from their settings to a loss, pinned terms and limits."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from rulewright.components import build_all, under
from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Value
from rulewright.data.repeats import observations
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import (
    Fitting,
    Pinned,
    PinnedRule,
    RandomSeed,
    RuleClassifier,
    RuleEstimator,
    RuleRegressor,
    make_rng,
)
from rulewright.hooks.parameters import Count, NonNegative, Positive, RefinerSpecs
from rulewright.literals import value_text
from rulewright.models import Predictor
from rulewright.pipeline.constraints import Monotonic
from rulewright.search import Examples
from rulewright_learners.growing import READABLE_REFINERS
from rulewright_learners.scorecard import points
from rulewright_learners.scorecard.learning import Learner, pinned_term
from rulewright_learners.scorecard.losses import Logistic, Loss, Softmax, Squared
from rulewright_learners.scorecard.search import Limits
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import Sum

MaxRules = Annotated[int, Ge(1), Le(100)]
Bounds = tuple[Floats, Floats]

# Of two classes, the points speak of the last, unless it has more than this share.
_MAJORITY = 0.6
_MAX_PINNED_POINTS = 1000
# Each rule has points for every class: more could not be read, and would take many minutes to fit.
_MAX_CLASSES = 100


class _ScorecardEstimator(RuleEstimator):
    def __init__(
        self,
        max_rules: MaxRules = 12,
        *,
        max_conditions: Count = 3,
        min_support: NonNegative = 2,
        monotonic_cst: Any = None,
        pinned: Pinned = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        time_limit: Positive | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.monotonic_cst = monotonic_cst
        self.pinned = pinned
        self.refiners = refiners
        self.time_limit = time_limit
        self.random_state = random_state

    def _best_sum(
        self,
        examples: Examples,
        fitting: Fitting,
        loss_of: Callable[[Examples], Loss],
        bounds: Sequence[Bounds],
    ) -> tuple[Sum, points.Witness]:
        """`bounds` are those of the coefficients of each pinned rule."""
        monotonic = Monotonic.of(self.monotonic_cst, examples.table.attributes, examples.n_classes)
        with under("refiners"):
            refiners = build_all("refiner", self.refiners)
        seen, settings = observations(examples), SETTINGS.for_target(examples.n_classes)
        fitting.note(*seen.notes)
        learner = Learner(
            loss_of=loss_of,
            refiners=refiners,
            monotonic=monotonic,
            pinned=[
                pinned_term(rule.conditions, *own, monotonic)
                for rule, own in zip(fitting.pinned, bounds, strict=True)
            ],
            limits=Limits(
                max_rules=self.max_rules,
                max_conditions=self.max_conditions,
                min_support=self.min_support / seen.scale,
                out_of_time=fitting.out_of_time,
            ),
            settings=settings,
            rng=make_rng(self.random_state),
        )
        fitted, decay = learner.fit(seen.rows), learner.decay(seen.rows)
        if not fitted.terms:
            fitting.note("No rule tells more than chance would, so every row gets the same prediction.")
        if decay > 2 * settings.luck:
            fitting.note(
                "Rules learned from earlier rows did worse on the latest ones. What is expected allows for that."
            )
        return fitted, points.Witness(seen, settings.luck, settings.doubt, decay, fitting.out_of_time())


class ScorecardClassifier(_ScorecardEstimator, RuleClassifier):
    """A few short rules whose whole points add up, with a table from the total to the probability.

    max_rules: at most so many rules, the pinned ones among them. A rule that may be chance is left out.
    max_conditions: in each learned rule.
    min_support: the least number of rows, or weight, that a learned rule matches.
    positive: of two classes, the one that points count for. By default it is the last, unless that has over
        60% of the rows and there is no monotonic_cst.
    monotonic_cst: such as {"debt": 1}; the probability of `positive` never falls (1) or rises (-1) with it.
    pinned: rules to keep, as text or the Path of a file. `THEN +5` fixes the points; `THEN target = label`
        leaves them to be learned.
    refiners: the kinds of condition.
    time_limit: seconds, after which the best scorecard so far is returned.
    random_state: draws the sample that is searched in large data.
    """

    learner_name = "scorecard"
    opens_printed = ("scorecard", "class_scorecard", "scaled_scorecard")

    def __init__(
        self,
        max_rules: MaxRules = 12,
        *,
        max_conditions: Count = 3,
        min_support: NonNegative = 2,
        positive: Value | None = None,
        monotonic_cst: Any = None,
        pinned: Pinned = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        time_limit: Positive | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        super().__init__(
            max_rules,
            max_conditions=max_conditions,
            min_support=min_support,
            monotonic_cst=monotonic_cst,
            pinned=pinned,
            refiners=refiners,
            time_limit=time_limit,
            random_state=random_state,
        )
        self.positive = positive

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        if examples.n_classes > _MAX_CLASSES:
            raise DataError(
                f"A scorecard gives points to at most {_MAX_CLASSES} classes, but the target has "
                f"{examples.n_classes:,}. Use RandomRulesClassifier or RuleListClassifier, or for a number "
                "ScorecardRegressor."
            )
        positive = self._positive(examples, fitting)
        bounds = [_class_bounds(rule, examples.n_classes, positive) for rule in fitting.pinned]
        loss_of = Softmax.of if positive is None else partial(Logistic.of, positive=positive)
        card = points.scorecard(
            *self._best_sum(examples, fitting, loss_of, bounds), fitting.classes, positive
        )
        if positive is not None:
            subject = f"The probability of {value_text(fitting.classes[positive])}"
            fitting.note(*Monotonic.of(self.monotonic_cst, examples.table.attributes).sentences(subject))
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
        return card

    def _positive(self, examples: Examples, fitting: Fitting) -> int | None:
        """None unless there are two classes."""
        if self.positive is not None:
            if examples.n_classes > 2:
                raise ConfigError(
                    f"positive needs two classes, but there are {examples.n_classes}.", ("positive",)
                )
            named = fitting.positive(self.positive, examples)
            return named if examples.n_classes == 2 else None
        if examples.n_classes != 2:
            return None
        is_common = examples.class_totals()[1] > _MAJORITY * examples.total_weight
        return 0 if is_common and not Monotonic.of(self.monotonic_cst, examples.table.attributes) else 1


class ScorecardRegressor(_ScorecardEstimator, RuleRegressor):
    """A few short rules whose amounts, in the target's units, add up to a number.

    The settings are those of `ScorecardClassifier`. A pinned rule ends with its amount, as in `THEN +250`.
    """

    learner_name = "scorecard_regressor"
    opens_printed = ("number_scorecard", "tariff")

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        units = points.Units.of(examples, [rule.points for rule in fitting.pinned if rule.points is not None])
        bounds = [
            _fixed(None if rule.points is None else rule.points / units.spread, 1) for rule in fitting.pinned
        ]
        loss_of = partial(Squared.of, centre=units.centre, spread=units.spread)
        card = points.number_scorecard(*self._best_sum(examples, fitting, loss_of, bounds), units)
        fitting.note(*Monotonic.of(self.monotonic_cst, examples.table.attributes).sentences("The estimate"))
        return card


def _fixed(coefficient: float | None, n_totals: int) -> Bounds:
    """None leaves it free."""
    ends = (-np.inf, np.inf) if coefficient is None else (coefficient, coefficient)
    return np.full(n_totals, ends[0]), np.full(n_totals, ends[1])


def _class_bounds(rule: PinnedRule, n_classes: int, positive: int | None) -> Bounds:
    """A rule that is pinned for a class gives it at least one point, and others none."""
    n_totals = n_classes if positive is None else 1
    point = points.point_size(n_totals)
    if rule.points is not None or rule.by_class is not None:
        fixed = _pinned_points(rule, positive) * point
        return fixed, fixed
    if rule.label is None:
        return _fixed(None, n_totals)
    if positive is not None and rule.label != positive:
        return np.array([-np.inf]), np.array([-point])
    own = np.arange(n_totals) == (rule.label if positive is None else 0)
    return np.where(own, point, 0), np.where(own, np.inf, 0)


def _pinned_points(rule: PinnedRule, positive: int | None) -> Floats:
    """For each total. Points that were written for the other of two classes count against `positive`."""
    if rule.by_class is not None:
        own: Sequence[float] = (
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
