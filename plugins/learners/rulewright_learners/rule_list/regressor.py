"""The list for a number: segments, the highest mean first."""

from typing import Any, Literal

import attrs
import numpy as np

from rulewright.data.tables import RepeatsMeaning
from rulewright.estimator import Fitting, ListEstimator, Pinned, RandomSeed, RuleRegressor
from rulewright.hooks.parameters import Count, NonNegative, Positive, PrecisionEstimatorSpec, RefinerSpecs
from rulewright.models import Evidence, Predictor
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.selection import CutPoints, Problem, Selection, Teacher, TrainingSet
from rulewright_learners.rule_list.base import FirstMatchSelector, means_by_rule, refuse_pinned_figures
from rulewright_learners.rule_list.criteria import CloseMeans
from rulewright_learners.rule_list.search import ListSearch
from rulewright_outcomes.numbers.mean_list import MeanList


class RuleListRegressor(FirstMatchSelector, RuleRegressor, ListEstimator):
    """A short list of segments of a number, the highest mean first. The first rule that matches decides.

    Each rule comes with the mean to expect of it on new rows. The search is that of `RuleListClassifier`, under the
    squared error. The table may hold text, categories, dates and missing values.

    Parameters
    ----------
    rule_cost : float, default=1.0
        A factor on the penalty for each condition. 2 or 4 gives fewer and shorter rules, and 0.5 gives more.
    order : {"falling", "free"}, default="falling"
        With "falling", the means fall from each learned rule to the next, and the default's is the lowest. With
        "free", the rules come in whichever order fits best.
    max_rules : int, optional
        The most rules, counting the pinned ones but not the default. Without it, the penalty decides.
    max_conditions : int or None, default=10
        The most conditions of a learned rule. None allows two for each column.
    min_support : float, optional
        The fewest training rows that a learned rule must decide. The default is 10, or 5% of the rows if that is
        fewer.
    teacher : "auto", None, str or estimator, default="auto"
        A larger model, whose smooth estimates the rules are fitted to where it knows more than rules from the
        targets alone. "auto" is a small ensemble of random rules, and None uses only the targets. It may also be the
        name of a learner, or any estimator, fitted or not.
    monotonic_cst : dict or array-like, optional
        The columns in which the estimate may only rise (1) or only fall (-1), as in `{"debt": 1}`, or one of 1, -1
        and 0 for each column.
    cut_points : dict, optional
        The only thresholds that rules may use on some columns, as in `{"age": [25, 40]}`.
    pinned : str or Path, optional
        Rules to keep at the top of the list, as text with one rule a line, or as the Path of such a file. Their
        means come from the data.
    refiners : list of str or refiners
        The kinds of condition that rules may use. The default has thresholds, categories and sets of them, missing
        values, ordered categories and flags.
    precision_estimator : str or PrecisionEstimator, default="optimism"
        What turns a rule's mean on the training rows into that to expect on new rows: a registered name, or a
        `rulewright.precision.PrecisionEstimator`.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        How much evidence equal rows and weights are. With "observations" each row is one case, with "counts" each is
        as many cases as its weight, and with "copies" equal rows are one case. "auto" guesses, and notes its guess.
    time_limit : float, optional
        The seconds after which the fit ends with the list so far, and warns.
    n_jobs : int, optional
        The number of threads for the teacher. It does not change the result.
    random_state : int, Generator, RandomState or None, default=0
        The seed for the teacher, for the synthetic rows that it labels, and for the sample of a large table.

    Attributes
    ----------
    rules_ : list of Rule
        The rules in their order. The `label` of each is the number that it predicts, and its evidence is for the
        rows that no earlier rule takes.
    default_rule_ : Rule
        The rule for the rows that no other rule matches.
    rule_list_ : Predictor
        The rules and their default, as one value.
    model_ : Model
        The fitted model with all that it needs to read a table, as an immutable value.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the variance that the rules explain.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    See Also
    --------
    ScorecardRegressor : Rules whose amounts add up, which estimate a number more closely.
    """

    learner_name = "rule_list_regressor"
    opens_printed = ("mean_list",)
    loss = "squared_error"
    _needs_trials = False

    def __init__(
        self,
        rule_cost: Positive = 1.0,
        *,
        order: Literal["falling", "free"] = "falling",
        max_rules: Count | None = None,
        max_conditions: Count | None = 10,
        min_support: NonNegative | None = None,
        teacher: Teacher = "auto",
        monotonic_cst: Any = None,
        cut_points: CutPoints = None,
        pinned: Pinned = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        repeats: RepeatsMeaning = "auto",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.rule_cost = rule_cost
        self.order = order
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.teacher = teacher
        self.monotonic_cst = monotonic_cst
        self.cut_points = cut_points
        self.pinned = pinned
        self.refiners = refiners
        self.precision_estimator = precision_estimator
        self.repeats = repeats
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        refuse_pinned_figures(fitting, "means")
        return CloseMeans.with_teacher(super()._build_problem(examples, fitting))

    def _select(self, training: TrainingSet) -> list[Body]:
        criterion = CloseMeans(training, self._falls(training.problem))
        return ListSearch(criterion, self.rule_cost, self.max_rules).run()

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        rules = super()._uncalibrated(selection)
        if selection.teacher_estimates is None:
            return rules
        problem = selection.training.problem
        means = means_by_rule(rules.bodies[:-1], problem.sample, selection.teacher_estimates)[:, 0]
        scale = problem.target_scale
        return attrs.evolve(rules, teacher_estimates=scale.centre + scale.spread * means)

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        uncalibrated = self._uncalibrated(selection)
        # A pinned rule, or the default after it, may be reached by no row. Its mean could then be any.
        targets = calibrator.observed.rows.labels
        overall_mean = float(np.average(targets, weights=calibrator.weights))
        unknown = Evidence((0.0,), None, overall_mean, (float(targets.min()), float(targets.max())))
        evidence = [
            counted if any(counted.counts) else unknown for counted in calibrator.evidence(uncalibrated)
        ]
        rules = self._rules(selection, uncalibrated.bodies, [None] * len(evidence), evidence)
        return MeanList.of(self._with_ordered_estimates(rules, selection.training))
