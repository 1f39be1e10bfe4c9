"""The base of a learner that only selects rules, and leaves the rest of a fit to the shared pipeline."""

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import attrs
import numpy as np

from rulewright.components import build, build_all, under
from rulewright.data import Floats
from rulewright.data.targets import rarest_class
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting, RuleEstimator, make_rng
from rulewright.hooks.parameters import Component
from rulewright.literals import value_text
from rulewright.losses import Loss, Targets
from rulewright.models import Predictor
from rulewright.models.rules import Body
from rulewright.outcomes import exposure_of
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules, run_trials
from rulewright_engine.constraints import Constraints
from rulewright_engine.finders import FindRule, rule_finder
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.rows.observations import observations
from rulewright_engine.selection.distillation import Selection, select_by_distillation
from rulewright_engine.selection.problem import Problem
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.teachers import is_fitted
from rulewright_engine.selection.training_set import TrainingSet

Teacher = Annotated[Any, Component("learner", besides=("auto", None))]
CutPoints = dict[str, list[float]] | None

_DEFAULT_HEURISTICS = ("wra", "correlation", "m_estimate")
# The user is told if less than this share of the rules' effect held on later rows.
_NOTABLE_RETENTION = 0.9


class Selector(RuleEstimator):
    """The base of learners that get a teacher, constraints, pinned rules and honest estimates from one pipeline.

    A fit selects rules on the labels, and again on a teacher's soft targets. It may repeat all that in trials on
    parts of the rows, to measure how much the search flatters its rules, and then it finishes the model.

    A subclass must set `learner_name`, and provide four methods: `_select` chooses rules on a `TrainingSet`,
    `_scores` says what they predict, `_uncalibrated` lists them for the calibrator, and `_finish` makes the model.
    `ListSelector` provides all but the first, and `SumSelector` all four.

    The pipeline reads the parameters below, and those that `RuleEstimator` reads. A subclass's constructor takes
    any that it wants to offer. The others keep the defaults given here.

    Parameters
    ----------
    positive : str, number or bool, optional
        The class of interest, of two classes or for a learner that flags one.
    loss : str or Loss, optional
        What the rules minimise. A learner for a numeric target must set it. For classes it is the log loss.
    teacher : "auto", None, str or estimator, default="auto"
        The built-in teacher, none, a registered learner, or any estimator.
    max_rules : int, optional
        The most rules, the pinned ones among them. It is for `_select` to keep to this.
    max_conditions : int or None, default=3
        The most conditions of a rule that `TrainingSet.propose` gives.
    min_support : float, optional
        The fewest rows of a learned rule. `_select` finds it, or its default, in `Problem.min_support`.
    monotonic_cst : dict or array-like, optional
        The columns with which the prediction may only rise (1) or only fall (-1).
    cut_points : dict, optional
        The only thresholds that rules may use on some columns.
    missing : {"learn", "worst"}, default="learn"
        With "learn", the data decides what a missing value means. With "worst", it never lowers the prediction.
    refiners : sequence of str or Refiner, optional
        The kinds of condition. The default is `rulewright_engine.growing.READABLE_REFINERS`.
    heuristics, searcher : optional
        If either is given, that searcher proposes rules by each heuristic, in place of the grower.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the sample, of the teacher and of its synthetic rows.
    """

    positive: Any = None
    loss: Any = None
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

    #: Whether the learner flags one class against the rest, however many classes there are.
    _flags_one_class: ClassVar[bool] = False
    #: Whether trials must always measure its optimism. If not, they run only with times or with few rows.
    _needs_trials: ClassVar[bool] = True

    # --- What a subclass provides

    @abstractmethod
    def _select(self, training: TrainingSet) -> list[Body]:
        """Choose the learned rules. The pinned ones are in `training.problem.fitting`, and are not among them."""

    @abstractmethod
    def _scores(self, training: TrainingSet, bodies: list[Body]) -> Floats:
        """Give `scores[row, score]` on the scale of the link: what these rules and the pinned ones predict."""

    @abstractmethod
    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        """List the pinned and the learned rules as the model would have them. Trials measure these."""

    @abstractmethod
    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        """Make the model, with the evidence that the calibrator gives for its rules."""

    # --- What a subclass may adapt

    def _needs_bad_class(self) -> bool:
        """Tell whether a setting would act the wrong way round if the positive class were the good one."""
        return self.missing == "worst"

    def _runs_trials(self, problem: Problem) -> bool:
        """Tell whether trials on held-out rows must measure the optimism of the search."""
        examples = problem.observed.rows
        return self._needs_trials or examples.times is not None or len(examples) < SETTINGS.few_rows

    def _number_targets(self, examples: Examples) -> Targets:
        """Give what the loss is fitted to, where the target is a number: that number, for one unit of any exposure."""
        return Targets.per_unit(examples.labels, examples.case_weights, exposure_of(examples.inputs))

    def _check_pinned_count(self, n_pinned: int) -> None:
        """Refuse more pinned rules than `max_rules` allows."""
        if self.max_rules is not None and n_pinned > self.max_rules:
            raise ConfigError(f"{n_pinned} rules are pinned, but max_rules is {self.max_rules}.", ("pinned",))

    # --- The pipeline

    def check_parameters(self) -> None:
        """Raise a `ConfigError` for a wrong parameter, without any fitting."""
        super().check_parameters()
        self._build_finders()

    def set_positive_of(self, y: Any, sample_weight: Any = None) -> None:
        """Fix the class that a fit on all rows takes for the bad one, so that a fit on some of them takes it too.

        Parameters
        ----------
        y : array-like of shape (rows,)
            The class of each row. Nothing changes unless there are two, and the choice sets a direction.
        sample_weight : array-like of shape (rows,), optional
            The weights of the rows.
        """
        if self.positive is None and (self._flags_one_class or self._needs_bad_class()):
            classes, labels = np.unique(y, return_inverse=True)
            if len(classes) == 2:
                self.positive = plain_value(classes[rarest_class(np.bincount(labels, sample_weight))])

    def with_counted_evidence(self, counted: Predictor, tested: Predictor) -> Predictor:
        """Give the rules that were fitted to a sample of a large table the evidence of all its rows.

        Parameters
        ----------
        counted, tested : Predictor
            The fitted rules, recounted on all rows, and on those that were held out.

        Returns
        -------
        Predictor
            The fitted rules with the counts of the first, and with what the second says to expect.
        """
        fitted = self.model_.predictor
        evidence = []
        for rule, on_all, on_unseen in zip(
            *(each.listed_rules() for each in (fitted, counted, tested)), strict=True
        ):
            assert on_all.evidence
            estimate = on_unseen if math.isfinite(on_unseen.expected) else rule
            observed = on_all.training_precision if fitted.classes else on_all.expected
            evidence.append(
                attrs.evolve(
                    on_all.evidence,
                    training_precision=observed if math.isfinite(observed) else None,
                    expected_precision=estimate.expected,
                    interval=estimate.interval,
                    held_out=False,
                )
            )
        return fitted.with_evidence(evidence)

    def _check_rows(self, examples: Examples) -> None:
        if self.loss is not None:
            self._build_loss().check(self._number_targets(examples))

    def _fills_gaps(self) -> bool:
        return self.missing != "worst"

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
        if calibrator.retention < _NOTABLE_RETENTION:
            fitting.note(
                "Rules learned from earlier rows did worse on the latest ones. The figures allow for that."
            )
        return self._finish(selection, calibrator)

    def _selection(self, problem: Problem) -> Selection:
        """Select rules, unless the pinned ones leave no room for any."""
        if self.max_rules == len(problem.fitting.pinned):
            return Selection([], TrainingSet.of(problem, problem.sample))
        return select_by_distillation(problem, self._select, self._scores)

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        """Check the parameters against the data, and note for the user what they imply."""
        self._check_pinned_count(len(fitting.pinned))
        observed = observations(examples)
        fitting.row_weight = observed.scale
        attributes = examples.table.attributes
        n_classes = 2 if self._flags_one_class else examples.n_classes
        constraints = Constraints.of(
            self.monotonic_cst, attributes, n_classes, self.missing == "worst", self.cut_points
        )

        positive = None
        subject = "The estimate"
        if n_classes == 2:
            positive = fitting.positive(
                self.positive,
                examples,
                bool(constraints.trends),
                self._flags_one_class,
                self._needs_bad_class(),
            )
            subject = f"The probability of {value_text(fitting.classes[positive])}"
        elif n_classes and self.positive is not None:
            fitting.positive(self.positive, examples)  # only to refuse a class that does not exist
        fitting.note(*observed.notes, *constraints.sentences(subject))

        if self.min_support is None:
            min_support = min(SETTINGS.min_support, SETTINGS.max_support_share * observed.rows.total_weight)
        else:
            min_support = self.min_support / observed.scale
        return Problem(
            observed=observed,
            fitting=fitting,
            loss=self._build_loss("softmax" if positive is None else "logistic"),
            number_targets=self._number_targets,
            precision_estimator=self._build_precision_estimator(),
            positive=positive,
            constraints=constraints,
            refiners=build_all("refiner", self.refiners),
            finders=self._build_finders(),
            teacher=self._build_teacher(),
            max_conditions=self.max_conditions or 2 * len(attributes),  # no limit: two bounds on every column
            min_support=min_support,
            seed=int(make_rng(self.random_state).integers(np.iinfo(np.int64).max)),
            n_jobs=self.n_jobs,
        )

    def _build_loss(self, default: str = "") -> Loss:
        with under("loss"):
            loss: Loss = build("loss", default if self.loss is None else self.loss)
        return loss

    def _build_teacher(self) -> Any:
        if self.teacher is None or hasattr(self.teacher, "fit") or self.teacher == "auto":
            return self.teacher
        with under("teacher"):
            return build("learner", self.teacher)

    def _build_finders(self) -> list[FindRule]:
        """Give a search for each of the user's heuristics, or none if the grower is to propose the rules."""
        if self.searcher is None and self.heuristics is None:
            return []
        searcher = build("searcher", "best_rule" if self.searcher is None else self.searcher)
        # Longer rules are dropped in any case; a searcher that knows the limit need not grow them.
        if self.max_conditions and attrs.has(type(searcher)) and hasattr(searcher, "max_conditions"):
            limit = min(self.max_conditions, searcher.max_conditions or self.max_conditions)
            searcher = attrs.evolve(searcher, max_conditions=limit)
        heuristics = build_all(
            "heuristic", _DEFAULT_HEURISTICS if self.heuristics is None else self.heuristics
        )
        return [rule_finder(searcher, heuristic) for heuristic in heuristics]

    def __getstate__(self) -> dict[str, Any]:
        """Leave a fitted teacher out of a fitted learner's pickle, since it may hold the training rows."""
        state = super().__getstate__()
        if self.__sklearn_is_fitted__() and is_fitted(self.teacher):
            state["teacher"] = "auto"
        return state
