"""The default learner."""

from typing import Any, ClassVar, Literal

import attrs

from rulewright.data import Value
from rulewright.estimator import Fitting, Pinned, RandomSeed
from rulewright.hooks.parameters import (
    Count,
    HeuristicSpecs,
    NonNegative,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.selection import Problem, TrainingSet
from rulewright_engine.selection.selector import CutPoints, Teacher
from rulewright_learners.rule_list.search import ListSearch
from rulewright_learners.rule_list.selector import ListSelector

_REFINERS = (*READABLE_REFINERS, "like_difference")
# Without `max_rules`, a list has at most one rule a class and so many more.
_SPARE_RULES = 400


class RuleListClassifier(ListSelector):
    """A short list of rules, of which the first that matches decides, with the risk or precision to expect of each.

    Args:
        rule_cost: Multiplies the penalty. Raise it for fewer and shorter rules, and lower it for more.
        objective: "probability" keeps any rule that changes the risk, and "accuracy" only those that change the
            label. "auto" is the first for two classes, and the second for more.
        positive: Of two classes, the one whose risk is stated. By default the last, unless that has over 60% of
            the rows and there is no `monotonic_cst`.
        max_rules: A hard limit on the list, with the pinned rules.
        max_conditions: A hard limit on each learned rule.
        min_support: The fewest rows that a learned rule decides. For risks the default is 10, or a twentieth of
            under 200 rows. For labels it is at most 2.
        class_weight: "balanced", or a weight for each class. It changes what is predicted, not the evidence.
        teacher: As for `ScorecardClassifier`, and so are the remaining settings.
        pinned: Rules to keep at the top, as text or the Path of a file.
        n_jobs: Threads for the teacher.
    """

    learner_name = "rule_list"
    opens_printed = ("list",)
    _needs_trials: ClassVar[bool] = False

    rule_cost: float

    def __init__(
        self,
        rule_cost: Positive = 1.0,
        *,
        objective: Literal["auto", "accuracy", "probability"] = "auto",
        positive: Value | None = None,
        max_rules: Count | None = None,
        max_conditions: Count | None = 10,
        min_support: NonNegative | None = None,
        class_weight: Literal["balanced"] | dict[Any, NonNegative] | None = None,
        teacher: Teacher = "auto",
        monotonic_cst: Any = None,
        cut_points: CutPoints = None,
        pinned: Pinned = None,
        heuristics: HeuristicSpecs = None,
        searcher: SearcherSpec = None,
        refiners: RefinerSpecs = _REFINERS,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.rule_cost = rule_cost
        self.objective = objective
        self.positive = positive
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.class_weight = class_weight
        self.teacher = teacher
        self.monotonic_cst = monotonic_cst
        self.cut_points = cut_points
        self.pinned = pinned
        self.heuristics = heuristics
        self.searcher = searcher
        self.refiners = refiners
        self.precision_estimator = precision_estimator
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        # A class of three rows may well have a rule, but one row is no evidence.
        return (
            problem
            if self.min_support is not None or self._by_likelihood(problem)
            else attrs.evolve(problem, min_support=min(problem.min_support, 2))
        )

    def _by_likelihood(self, problem: Problem) -> bool:
        return self._states_risks(problem) or self.objective == "probability"

    def _select(self, training: TrainingSet) -> list[Body]:
        problem, fitting = training.problem, training.problem.fitting
        room = self.max_rules - len(fitting.pinned) if self.max_rules else _SPARE_RULES + len(fitting.classes)
        return ListSearch(
            training, self._by_likelihood(problem), self._class_weights(problem), self.rule_cost, room
        ).run()
