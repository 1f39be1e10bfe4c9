"""The default learner: a short list of rules, of which the first that matches decides."""

from typing import Any, Literal

import attrs

from rulewright.data import Value
from rulewright.data.tables import RepeatsMeaning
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
from rulewright_engine.selection import CutPoints, Problem, Teacher, TrainingSet
from rulewright_learners.rule_list.criteria import Criterion, LikelyRisks, RightLabels
from rulewright_learners.rule_list.search import ListSearch
from rulewright_learners.rule_list.selector import ListSelector
from rulewright_learners.rule_list.settings import SETTINGS

_REFINERS = (*READABLE_REFINERS, "like_difference")


class RuleListClassifier(ListSelector):
    """A short list of rules, of which the first that matches decides. With two classes, the riskiest comes first.

    Each rule comes with the risk or the precision to expect of it on new rows. A local search inserts, replaces and
    deletes rules while that gains more than a penalty for each condition. The table may hold text, categories, dates
    and missing values.

    Parameters
    ----------
    rule_cost : float, default=1.0
        A factor on the penalty. 2 or 4 gives fewer and shorter rules, and 0.5 gives more.
    objective : {"auto", "accuracy", "probability"}, default="auto"
        What a rule must improve. With "probability" it is the log loss, so a rule may just change the risk. With
        "accuracy" it is the number of rows that get the right label. "auto" is "probability" for two classes, and
        "accuracy" for more.
    order : {"falling", "free"}, default="falling"
        With "falling", the risks fall from each learned rule to the next, and the default's is the lowest. With
        "free", the rules come in whichever order fits best. A list of labels is always free.
    positive : str, number or bool, optional
        Of two classes, the one whose risk the rules state. By default it is the last in sorted order. But if that
        class has over 60% of the rows and there is no `monotonic_cst`, it is the other.
    max_rules : int, optional
        The most rules, counting the pinned ones but not the default. Without it, the penalty decides, up to one rule
        a class and 400 more.
    max_conditions : int or None, default=10
        The most conditions of a learned rule. None allows two for each column.
    min_support : float, optional
        The fewest training rows that a learned rule must decide. The default is 10 for risks and 2 for labels, or 5%
        of the rows if that is fewer.
    class_weight : "balanced" or dict, optional
        What an error on each class costs, as in `{"fraud": 20}`. "balanced" gives all classes the same total weight.
        In a list of risks it only moves the cutoff between the labels. The evidence is always in real rows.
    teacher : "auto", None, str or estimator, default="auto"
        A larger model, whose smooth estimates the rules are fitted to where it knows more than rules from the
        labels alone. "auto" is a small ensemble of random rules, and None uses only the labels. It may also be the
        name of a learner, or any estimator, fitted or not.
    monotonic_cst : dict or array-like, optional
        The columns in which the risk may only rise (1) or only fall (-1), as in `{"debt": 1}`, or one of 1, -1 and 0
        for each column. It needs two classes.
    cut_points : dict, optional
        The only thresholds that rules may use on some columns, as in `{"age": [25, 40]}`.
    pinned : str or Path, optional
        Rules to keep at the top of the list, as text with one rule a line, or as the Path of such a file. A rule
        without THEN gets its label from the data.
    heuristics : list of str or heuristics, optional
        The heuristics by which `searcher` proposes candidate rules. If only `searcher` is given, they are "wra",
        "correlation" and "m_estimate". If neither is given, the learner's own, quicker search proposes the
        candidates.
    searcher : str, dict or searcher, optional
        A searcher that proposes the candidate rules. If only `heuristics` is given, it is "best_rule".
    refiners : list of str or refiners
        The kinds of condition that rules may use. The default has thresholds, categories and sets of them, missing
        values, ordered categories, flags, and comparisons of two like columns.
    precision_estimator : str or PrecisionEstimator, default="optimism"
        What turns a rule's figures on the training rows into those to expect on new rows: a registered name, such as
        "optimism" or "m_estimate", or a `rulewright.precision.PrecisionEstimator`.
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
        The rules in their order. The evidence of each is for the rows that no earlier rule takes.
    default_rule_ : Rule
        The rule for the rows that no other rule matches.
    rule_list_ : Predictor
        The rules and their default, as one value.
    model_ : Model
        The fitted model with all that it needs to read a table, as an immutable value.
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what the rules tell about the class.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    See Also
    --------
    RuleListRegressor : The same for a number.
    RuleSetClassifier : Unordered rules that flag one class, under a budget or a floor on precision.
    ScorecardClassifier : Rules whose points add up.
    """

    learner_name = "rule_list"
    opens_printed = ("list",)
    _needs_trials = False

    def __init__(
        self,
        rule_cost: Positive = 1.0,
        *,
        objective: Literal["auto", "accuracy", "probability"] = "auto",
        order: Literal["falling", "free"] = "falling",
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
        repeats: RepeatsMeaning = "auto",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.rule_cost = rule_cost
        self.objective = objective
        self.order = order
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
        self.repeats = repeats
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        if self._seeks_risks(problem):
            return LikelyRisks.with_teacher(problem)
        if self.min_support is None:
            problem = attrs.evolve(problem, min_support=min(problem.min_support, SETTINGS.min_label_support))
        return RightLabels.with_teacher(problem)

    def _seeks_risks(self, problem: Problem) -> bool:
        """Tell whether the search improves the log loss. With many classes it may, although the rules print labels."""
        return self._states_risks(problem) or self.objective == "probability"

    def _select(self, training: TrainingSet) -> list[Body]:
        problem = training.problem
        criterion: Criterion
        if self._seeks_risks(problem):
            criterion = LikelyRisks(training, self._falls(problem))
        else:
            criterion = RightLabels(training, class_weights=self._class_weights(problem))
        return ListSearch(criterion, self.rule_cost, self.max_rules).run()
