"""The rule set as a classifier."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Gt, Le

from rulewright.data import Floats, Table, Value
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import Fitting, ListClassifier, Pinned, PinnedRule, RandomSeed
from rulewright.estimator.inputs import read_observed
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
from rulewright.models.matching import Bodies, first_match
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.parsing.pinned import read_pinned
from rulewright_engine.selection import Problem, Selector, TrainingSet
from rulewright_engine.selection.distillation import Selection
from rulewright_engine.selection.problem import case_weights
from rulewright_engine.selection.selector import CutPoints, Teacher
from rulewright_learners.rule_list.selector import scores_by_first_match
from rulewright_learners.rule_set.changes import changes, idle_rules, revised_rules
from rulewright_learners.rule_set.finishing import Appraisal
from rulewright_learners.rule_set.revision import Revision
from rulewright_learners.rule_set.search import Goal, SetSearch
from rulewright_outcomes.flags.audit import recount_set

_USUAL_FLOOR = 0.5
_CORRECTIONS = 6
# Where the price of an alert is put, in log-odds from its own, to show the trade-off.
_OTHER_PRICES = (0.4, 0.9, 1.5, 2.2), (-0.5, -1.1)


class RuleSetClassifier(Selector, ListClassifier):
    """Unordered rules for one class, any of which flags a row. It catches as much of that class as its limits allow.

    Args:
        positive: The class to flag. Of two, the rarer is the default.
        min_precision: The least share of flagged new rows that should be positive; 0.5 if neither limit is given.
        max_share: The largest share of rows to flag.
        max_rules: The most rules, with the pinned ones. With `start`, the most new rules.
        start: Rules to keep, tune or retire, as text or the Path of a file. `changes_` then lists what was done.
        pinned: Rules to keep untouched, as text or the Path of a file.
        teacher: As for `ScorecardClassifier`, and so are the remaining settings.
    """

    learner_name = "rule_set"
    opens_printed = ("set",)
    _flags_one_class: ClassVar[bool] = True

    min_precision: float | None
    max_share: float | None
    start: Any
    changes_: pd.DataFrame

    def __init__(
        self,
        positive: Value | None = None,
        *,
        min_precision: OpenShare | None = None,
        max_share: Annotated[float, Gt(0), Le(1)] | None = None,
        max_rules: Count = 12,
        max_conditions: Count = 4,
        min_support: NonNegative | None = None,
        start: Pinned = None,
        pinned: Pinned = None,
        teacher: Teacher = "auto",
        monotonic_cst: Any = None,
        cut_points: CutPoints = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        heuristics: HeuristicSpecs = None,
        searcher: SearcherSpec = None,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        time_limit: Positive | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.positive = positive
        self.min_precision = min_precision
        self.max_share = max_share
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.start = start
        self.pinned = pinned
        self.teacher = teacher
        self.monotonic_cst = monotonic_cst
        self.cut_points = cut_points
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
        amounts: Any = None,
    ) -> Self:
        """With `amounts`, the set seeks the most value among the positives; its limits stay in cases.

        They are a value a row, or the name of a column of `X`, which rules may test too.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, amounts=amounts)

    def audit(
        self, X: Any, y: Any, sample_weight: Any = None, amounts: Any = None, *, force: bool = False
    ) -> pd.DataFrame:
        """For each rule: its alerts, catches and value, the same for the rows that it alone flags, and its overlaps."""
        model = self._fitted().for_data(X)
        observed = read_observed(model, X, y, sample_weight, {"amounts": amounts})
        _, _, audit = recount_set(model.predictor, model.table(X, force, type(self).__name__), observed)
        return audit.rules

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        if self.positive is None and examples.n_classes > 2:
            raise DataError(
                f"Only binary classification is supported, unless `positive` (--positive) names the class to flag. "
                f"There are {examples.n_classes}: {', '.join(map(value_text, fitting.classes[:10]))}."
            )
        self.__dict__.pop("changes_", None)
        if self.start is None:
            return super()._learn(examples, fitting)
        given = read_pinned(self.start, examples.table, fitting, "start")
        if not given:
            raise ConfigError("start holds no rule.", ("start",))
        return self._revised(self._build_problem(examples, fitting), given)

    def _needed_columns(self, table: Table, fitting: Fitting) -> list[str]:
        given = read_pinned(self.start, table, fitting, "start")
        return Bodies.of([rule.conditions for rule in given]).attribute_names

    def _check_pinned_count(self, n_pinned: int) -> None:
        if not self.start:
            super()._check_pinned_count(n_pinned)

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        _check_rules(fitting.pinned, problem, "pinned")
        flagged = (
            first_match([rule.conditions for rule in fitting.pinned], examples.table) >= 0
            if fitting.pinned
            else False
        )
        if (share := float(np.sum(case_weights(examples) * flagged)) / examples.total_weight) > (
            self.max_share or 1
        ) + 1e-9:
            raise ConfigError(
                f"The pinned rules alone flag {share:.1%} of the rows, over max_share of {self.max_share:.1%}.",
                ("pinned",),
            )
        return problem

    def _goal(self) -> Goal:
        return Goal(
            self.min_precision or (None if self.max_share else _USUAL_FLOOR),
            self.max_share,
            self.max_rules or 0,
        )

    def _select(self, training: TrainingSet) -> list[Body]:
        search = SetSearch(training, self._goal())
        return search.run() or search.most_precise()

    def _scores(self, training: TrainingSet, bodies: list[Body]) -> Floats:
        return scores_by_first_match(training, bodies)

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        problem = selection.training.problem
        pinned = [rule.conditions for rule in problem.fitting.pinned]
        rules: UncalibratedRules = Appraisal(problem, problem.calibrator(), pinned).uncalibrated(
            [*pinned, *selection.bodies]
        )
        return rules

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        training, problem, goal = selection.training, selection.training.problem, self._goal()
        kept = [Rule(rule.conditions, pinned=True, name=rule.name) for rule in problem.fitting.pinned]
        pinned = [rule.conditions for rule in kept]
        appraisal, label = (
            Appraisal(problem, calibrator, pinned),
            value_text(problem.fitting.classes[problem.positive or 0]),
        )
        share = float(problem.sample.class_totals()[problem.positive or 0] / problem.sample.total_weight)
        if (goal.max_share or 1) == 1 and share - math.sqrt(share * (1 - share) / len(problem.sample)) >= (
            goal.min_precision or 0
        ):
            problem.fitting.warn(
                f"{share:.0%} of all rows are {label}, so flagging every row meets the goal. Ask for more."
            )
            return appraisal.rule_set(kept, flag_rest=True)
        bodies, search = selection.bodies, SetSearch(training, goal)
        if goal.min_precision and len(pinned) < goal.max_rules:
            bodies = _within_floor(training, goal, appraisal, bodies)
        if not (pinned or bodies) or appraisal.assured_precision([*pinned, *bodies]) < (
            goal.min_precision or 0
        ):
            problem.fitting.warn(_shortfall(goal, [*pinned, *bodies], appraisal, label))
        search.run(grow=False)
        others = [[*pinned, *own] for shifts in _OTHER_PRICES for own in search.at_other_prices(shifts)]
        return appraisal.rule_set([*kept, *map(Rule, appraisal.by_falling_precision(bodies))], others)

    def _revised(self, problem: Problem, start: Sequence[PinnedRule]) -> Predictor:
        _check_rules(start, problem, "start")
        pinned, rows, positive = problem.fitting.pinned, problem.observed.rows, problem.positive or 0
        kept, started = {own.conditions for own in pinned}, {own.conditions for own in start}
        listed = [*(own for own in pinned if own.conditions not in started), *start]
        given = [Rule(own.conditions, pinned=own.conditions in kept, name=own.name) for own in listed]
        # A rule inside another may yet have rows of its own once thresholds have moved, so it is judged after that.
        reasons = {
            place: why for place, why in idle_rules(given, rows, positive).items() if "the same" in why
        }
        places = [place for place in range(len(given)) if place not in reasons]
        found = Revision(
            TrainingSet.of(problem, problem.sample), [given[place] for place in places], self._goal()
        ).run()
        by_place = dict(zip(places, found, strict=False))
        revised = revised_rules(given, [*map(by_place.get, range(len(given))), *found[len(places) :]])
        places = [place for place, rule in enumerate(revised) if rule.conditions]
        reasons |= {
            places[own]: why for own, why in idle_rules([revised[p] for p in places], rows, positive).items()
        }
        revised = [
            attrs.evolve(rule, conditions=()) if place in reasons else rule
            for place, rule in enumerate(revised)
        ]
        self.changes_, text = changes(given, revised, reasons, rows, positive, problem.observed.scale)
        problem.fitting.note(text)
        appraisal = Appraisal(problem, problem.calibrator(), {rule.conditions for rule in given})
        return appraisal.rule_set([rule for rule in revised if rule.conditions])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.positive is not None
        return tags


def _within_floor(training: TrainingSet, goal: Goal, appraisal: Appraisal, bodies: list[Body]) -> list[Body]:
    """The search's own floor moves until the calibrated precision just clears the user's."""
    assert goal.min_precision is not None
    pinned, sought, tried = list(appraisal.own), goal.min_precision, [bodies]
    for _ in range(_CORRECTIONS):
        lack = goal.min_precision - appraisal.assured_precision([*pinned, *tried[-1]])
        if not tried[-1] or -0.01 < lack <= 0:
            break
        sought = float(np.clip(sought + lack + 0.005, 0.5 * sought, (1 + sought) / 2))
        tried.append(SetSearch(training, attrs.evolve(goal, min_precision=sought)).run(grow=False))
    tried.append(SetSearch(training, goal).most_precise())

    def merit(own: list[Body]) -> tuple[float, float]:
        found = appraisal.expected([*pinned, *own])
        return min(
            appraisal.assured_precision([*pinned, *own]), goal.min_precision or 0
        ), found.value or found.recall

    return max(tried, key=merit)


def _check_rules(rules: Sequence[PinnedRule], problem: Problem, key: str) -> None:
    classes, positive = problem.fitting.classes, problem.positive or 0
    for rule in rules:
        text = Rule(rule.conditions, classes[positive if rule.label is None else rule.label], name=rule.name)
        if not {rule.label, rule.about} <= {None, positive} or (rule.points or 0) < 0:
            raise ConfigError(f"`{text}` does not flag the class {classes[positive]!r}.", (key,))
        if problem.constraints.direction(rule.conditions) not in (0, 1):
            raise ConfigError(
                f"the {key} rule `{text}` goes against monotonic_cst; for a flag, write `> 0`.", (key,)
            )


def _shortfall(goal: Goal, best: list[Body], appraisal: Appraisal, label: str) -> str:
    missed = (
        f"A precision of {100 * goal.min_precision:.3g}% cannot be met"
        if goal.min_precision
        else "max_share cannot be met"
    )
    if not best:
        rule = "rule that small" if goal.max_share else "rule"
        return f"{missed}: no {rule} finds {label} better than chance, so no row is flagged."
    if appraisal.own:
        return f"With the pinned rules the goal cannot be met. The nearest has {appraisal.expected(best)}."
    return (
        f"{missed} on new rows. The best that can is {np.floor(100 * appraisal.assured_precision(best)):.0f}%: "
        "the expected precision of what is shown, less a margin."
    )
