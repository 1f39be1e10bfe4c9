"""The scorecard for a time to an event."""

import math
from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.components import build
from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.data.targets import read_flags, read_numbers, read_weights
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import Pinned, PinnedRule, RandomSeed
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
from rulewright.losses import Loss, Targets
from rulewright.models import Evidence, Predictor, Rule
from rulewright.precision import GAUSSIAN, RuleStatistics, Trials
from rulewright.search import Examples
from rulewright_engine.bits import sums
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
from rulewright_learners.scorecard.sums import Sum
from rulewright_outcomes.survival import split_survival
from rulewright_outcomes.survival.measures import concordance, risk_sets
from rulewright_outcomes.survival.scorecard import SurvivalScorecard

_DOUBLING = 10
_POINT = math.log(2) / _DOUBLING
_KNOTS, _TIMES_SHOWN = 16, 4


class ScorecardSurvival(InPoints):
    """A few short rules whose whole points multiply the hazard: ten points double it.

    The settings are those of `ScorecardClassifier`. A pinned rule may fix its points, as in `THEN +7`.
    """

    learner_name = "scorecard_survival"
    opens_printed = ("survival_scorecard",)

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
        """`y` is how long each row lasted, and `events` whether it then had the event (1) or was censored (0).

        `events` is a value a row or the name of a column. scikit-survival's structured `y` holds both.
        """
        y, events = split_survival(y, events)
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, events=events)

    def predict(self, X: Any, *, force: bool = False) -> Floats:
        """The hazard relative to a case with no points. Higher fails sooner."""
        predictor, table = self._read(X, force)
        return predictor.predict(table)

    def predict_survival(self, X: Any, times: Any = None, *, force: bool = False) -> Floats:
        """Rows by times: the chance of lasting past each. By default, the times are those of the printed table."""
        hazards, link = self.predict(X, force=force), self._link()
        times = np.atleast_1d(
            np.asarray(link.shown or link.times if times is None else times, dtype=np.float64)
        )
        if not np.all(times >= 0):
            raise DataError("times must be numbers of 0 or more.")
        if times.max(initial=0) > link.times[-1]:
            raise DataError(
                f"The training rows end at {link.times[-1]:g}, so nothing is known of {times.max():g}."
            )
        return link.survival(hazards, times)

    def predict_survival_function(self, X: Any) -> NDArray[Any]:
        """A function of time for each row, as scikit-survival's scorers take it."""
        link = self._link()
        return np.array(
            [lambda time, own=own: np.exp(-own * link.cumulative_hazard(time)) for own in self.predict(X)]
        )

    def predict_cumulative_hazard_function(self, X: Any) -> NDArray[Any]:
        """A function of time for each row, as scikit-survival's scorers take it."""
        link = self._link()
        return np.array([lambda time, own=own: own * link.cumulative_hazard(time) for own in self.predict(X)])

    def score(self, X: Any, y: Any, sample_weight: Any = None, events: Any = None) -> float:
        """Harrell's C."""
        hazards = self.predict(X)
        observed = read_observed(self.model_, X, y, None, {"events": events})
        y, events = split_survival(y, observed.inputs.get("events"))
        events = read_flags(events, len(hazards), "events")
        return concordance(
            read_numbers(y, len(hazards)), events, hazards, read_weights(sample_weight, len(hazards))
        )

    def _link(self) -> SurvivalScorecard:
        link = self._fitted().predictor
        assert isinstance(link, SurvivalScorecard)
        return link

    def _number_targets(self, examples: Examples) -> Targets:
        events = examples.inputs["events"][:, None].astype(np.float64)
        return Targets(events, case_weights(examples), examples.labels)

    def _runs_trials(self, problem: Problem) -> bool:
        return False

    def _build_loss(self, examples: Examples, positive: int | None) -> Loss:
        loss: Loss = build("loss", "cox")
        return loss

    def _check_rows(self, examples: Examples) -> None:
        self._build_loss(examples, None).check(self._number_targets(examples))

    def _bounds(self, rule: PinnedRule, problem: Problem) -> Bounds:
        if rule.factor is not None or (rule.points or 0) % 1:
            raise ConfigError(
                f"`{conjunction_text(rule.conditions)}` should end with whole points, as in `THEN +7`.",
                ("pinned",),
            )
        return fixed(None if rule.points is None else rule.points * _POINT)

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        problem, examples = selection.training.problem, selection.training.problem.observed.rows
        plain, shrunk = final_sum(selection, self._pinned(selection.training))
        fitted = rounded(shrunk, lambda own: np.rint(own / _POINT) * _POINT, 1, problem.fitting.out_of_time())
        order, weights = printed_order(fitted), case_weights(examples)
        points = np.rint(fitted.coefficients[1:][order] / _POINT).astype(np.int64).tolist()
        baseline = _baseline(examples, np.exp(fitted.scores[:, 0] - fitted.coefficients[0, 0]))
        card = SurvivalScorecard(
            rules_of(uncalibrated_rules(fitted, problem), points, problem), Rule((), points=(0,)), **baseline
        )
        evidence = _hazard_ratios(plain, problem)
        return card.with_evidence([evidence[index] for index in order]).with_bands(examples.table, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _baseline(examples: Examples, hazards: Floats) -> dict[str, Any]:
    """Breslow's estimate, at a few round times, at times that part the events evenly, and at the last."""
    weights, durations = case_weights(examples), examples.labels
    times, happened, at_risk = risk_sets(durations, weights * examples.inputs["events"], weights * hazards)
    reach = float(np.quantile(durations, 0.9)) or float(times[-1]) or 1.0
    steps = np.outer(
        10.0 ** np.arange(math.floor(math.log10(reach)) - 1, math.log10(reach) + 1), [1, 2, 5]
    ).ravel()
    step = steps[steps * (_TIMES_SHOWN + 1) > reach].min()
    shown = [float(f"{own:.10g}") for own in step * np.arange(1, _TIMES_SHOWN + 1) if own <= reach]
    ends = times[happened > 0]
    if len(ends) > 2 * _KNOTS:
        ends = np.array(
            [
                float(f"{own:.2g}")
                for own in np.quantile(durations[examples.inputs["events"]], np.linspace(0, 1, _KNOTS)[1:])
            ]
        )
    knots = np.unique([*shown, *ends[ends < times[-1]], times[-1]])
    cumulative = np.append(0, np.cumsum(happened / at_risk))[times.searchsorted(knots, "right")]
    return {
        "doubling": float(_DOUBLING),
        "times": knots.tolist(),
        "baseline": [float(f"{own:.4g}") for own in cumulative],
        "shown": shown,
    }


def _hazard_ratios(plain: Sum, problem: Problem) -> list[Evidence]:
    """Each rule's, with the other rules held equal. It is what the rows say, also where the user fixed the points."""
    examples = problem.observed.rows
    free = tuple(term._replace(lowest=-np.inf, highest=np.inf) for term in plain.terms)
    plain = attrs.evolve(plain, terms=free).refitted(1e-4)
    sizes = np.array([len(term.body) * (not term.pinned) for term in free], dtype=np.float64)
    tally = RuleStatistics(
        plain.coefficients[1:, 0], 1 / (plain.noise * plain.variances()[:, 0]), 0 * sizes, sizes
    )
    found = problem.precision_estimator.fit(Trials(), GAUSSIAN).estimate(tally, GAUSSIAN)
    by_row = case_weights(examples)[:, None] * np.column_stack(
        [np.ones(len(examples)), np.asarray(examples.inputs.get("events"))]
    )
    counts = sums(
        np.array([term.bits for term in free], np.uint64).reshape(len(free), -(-len(examples) // 64)), by_row
    )
    figures = np.exp(np.clip([found.expected, found.low, found.high], -50, 50)).T.tolist()
    return [
        Evidence((rows,), None, ratio, (low, high), events=events)
        for (rows, events), (ratio, low, high) in zip(
            (counts * problem.observed.scale).round(6).tolist(), figures, strict=True
        )
    ]
