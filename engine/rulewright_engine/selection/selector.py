"""The base of a learner that only selects rules."""

from __future__ import annotations

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import attrs
import numpy as np

from rulewright.components import build, build_all, under
from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting, RuleEstimator, make_rng
from rulewright.literals import value_text
from rulewright.losses import Loss, Targets
from rulewright.models import Predictor
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules, run_trials
from rulewright_engine.constraints import Constraints
from rulewright_engine.finders import FindRule, rule_finder
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.rows.repeats import observations
from rulewright_engine.selection.distillation import Selection, select_by_distillation
from rulewright_engine.selection.problem import Problem, number_targets
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.teachers import is_fitted
from rulewright_engine.selection.training_set import TrainingSet

Teacher = Annotated[Any, '"auto", None, the name of a learner, or an estimator']
CutPoints = dict[str, list[float]] | None

_HEURISTICS = ("wra", "correlation", "m_estimate")


class Selector(RuleEstimator):
    """It reads these parameters if a subclass has them, and else takes the defaults below."""

    positive: Any = None
    teacher: Any = "auto"
    max_rules: int | None = None
    max_conditions: int | None = 3
    min_support: float | None = None
    monotonic_cst: Any = None
    cut_points: CutPoints = None
    missing: str = "learn"
    refiners: Any = READABLE_REFINERS
    heuristics: Any = None
    searcher: Any = None
    random_state: Any = 0

    #: Whether it flags one class against the rest.
    _flags_one_class: ClassVar[bool] = False
    #: Whether trials on held-out rows must measure its optimism. With times or few rows, they always do.
    _needs_trials: ClassVar[bool] = True

    @abstractmethod
    def _select(self, training: TrainingSet) -> list[Body]:
        """The learned rules. The pinned ones are in `training.problem.fitting`, and are not among them."""

    @abstractmethod
    def _scores(self, training: TrainingSet, bodies: list[Body]) -> Floats:
        """What these rules and the pinned ones make of each row, on the scale of the loss's link."""

    @abstractmethod
    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        """All rules, as the calibrator takes them."""

    @abstractmethod
    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor: ...

    def check_parameters(self) -> None:
        super().check_parameters()
        self._finders()
        self._teacher()

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        problem = self._build_problem(examples, fitting)
        selection = self._selection(problem)
        trials = []
        if selection.bodies and self._runs_trials(problem):
            trials = run_trials(
                problem.observed,
                lambda part: self._uncalibrated(self._selection(problem.for_trial(part))),
                fitting,
            )
        calibrator = problem.calibrator(trials)
        if calibrator.retention < 0.9:
            fitting.note(
                "Rules learned from earlier rows did worse on the latest ones. The figures allow for that."
            )
        return self._finish(selection, calibrator)

    def _runs_trials(self, problem: Problem) -> bool:
        """Tell whether trials on held-out rows must measure the optimism of the search."""
        rows = problem.observed.rows
        return self._needs_trials or rows.times is not None or len(rows) < SETTINGS.few_rows

    def _number_targets(self, examples: Examples) -> Targets:
        """Give what the loss is fitted to, where the target is a number."""
        return number_targets(examples)

    def _selection(self, problem: Problem) -> Selection:
        if self.max_rules == len(problem.fitting.pinned):
            return Selection([], TrainingSet.of(problem, problem.sample))
        return select_by_distillation(problem, self._select, self._scores)

    def _fills_gaps(self) -> bool:
        return self.missing != "worst"

    def _build_loss(self, examples: Examples, positive: int | None) -> Loss:
        loss: Loss = build("loss", "softmax" if positive is None else "logistic")
        return loss

    def _check_pinned_count(self, n_pinned: int) -> None:
        """Refuse more pinned rules than `max_rules` allows."""
        if self.max_rules is not None and n_pinned > self.max_rules:
            raise ConfigError(f"{n_pinned} rules are pinned, but max_rules is {self.max_rules}.", ("pinned",))

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        self._check_pinned_count(len(fitting.pinned))
        seen, attributes, positive = observations(examples), examples.table.attributes, None
        n_classes = 2 if self._flags_one_class else examples.n_classes
        constraints = Constraints.of(
            self.monotonic_cst, attributes, n_classes, self.missing == "worst", self.cut_points
        )
        if n_classes == 2:
            positive = fitting.positive(
                self.positive, examples, bool(constraints.trends), self._flags_one_class
            )
        elif self.positive is not None:
            fitting.positive(self.positive, examples)
        subject = (
            "The estimate"
            if positive is None
            else f"The probability of {value_text(fitting.classes[positive])}"
        )
        fitting.note(*seen.notes, *constraints.sentences(subject))
        by_default = min(SETTINGS.min_support, seen.rows.total_weight / 20)
        with under("refiners"):
            refiners = build_all("refiner", self.refiners)
        return Problem(
            observed=seen,
            number_targets=self._number_targets,
            precision_estimator=self._build_precision_estimator(),
            fitting=fitting,
            loss=self._build_loss(examples, positive),
            positive=positive,
            constraints=constraints,
            refiners=refiners,
            finders=self._finders(),
            teacher=self._teacher(),
            max_conditions=self.max_conditions or 2 * len(attributes),
            min_support=by_default if self.min_support is None else self.min_support / seen.scale,
            n_jobs=self.n_jobs,
            seed=int(make_rng(self.random_state).integers(np.iinfo(np.int64).max)),
        )

    def _teacher(self) -> Any:
        if self.teacher is None or hasattr(self.teacher, "fit") or self.teacher == "auto":
            return self.teacher
        with under("teacher"):
            return build("learner", self.teacher)

    def _finders(self) -> list[FindRule]:
        if self.searcher is None and self.heuristics is None:
            return []
        searcher = build("searcher", "best_rule" if self.searcher is None else self.searcher)
        # Longer rules are dropped in any case; a searcher that knows the limit need not grow them.
        if self.max_conditions and attrs.has(type(searcher)) and hasattr(searcher, "max_conditions"):
            limit = min(self.max_conditions, searcher.max_conditions or self.max_conditions)
            searcher = attrs.evolve(searcher, max_conditions=limit)
        heuristics = build_all("heuristic", _HEURISTICS if self.heuristics is None else self.heuristics)
        return [rule_finder(searcher, own) for own in heuristics]

    def __getstate__(self) -> dict[str, Any]:
        """A fitted teacher may hold the training rows, and the rules no longer need it."""
        state = super().__getstate__()
        return state | {"teacher": "auto"} if "_stored" in state and is_fitted(self.teacher) else state
