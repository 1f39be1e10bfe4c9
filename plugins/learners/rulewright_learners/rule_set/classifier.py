"""The learner of alert rules: an unordered set, any rule of which flags a row."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Self, cast

import attrs
import numpy as np
import pandas as pd
from annotated_types import Gt, Le

from rulewright.data import Table, Value
from rulewright.data.tables import RepeatsMeaning
from rulewright.errors import ConfigError, DataError, warn
from rulewright.estimator import Fitting, ListClassifier, Pinned, PinnedRule, RandomSeed, takes_databases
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
from rulewright_engine.selection import CutPoints, Problem, Selection, Selector, Teacher, TrainingSet
from rulewright_learners.rule_list.base import scores_by_first_match
from rulewright_learners.rule_set.changes import ChangeList
from rulewright_learners.rule_set.finishing import SetAppraiser, are_alike
from rulewright_learners.rule_set.goal import Goal
from rulewright_learners.rule_set.revision import Revision
from rulewright_learners.rule_set.search import SetSearch
from rulewright_learners.rule_set.settings import SETTINGS
from rulewright_outcomes.flags.audit import recount_set
from rulewright_outcomes.flags.performance import Performance


class RuleSetClassifier(Selector, ListClassifier):
    """Unordered rules for one class, any of which flags a row.

    The set catches as much of that class as it can above a floor on precision, within a budget of alerts, or both.
    It can also improve rules that a team already has. The table may hold text, categories, dates and missing values.

    Parameters
    ----------
    positive : str, number or bool, optional
        The class to flag. Of two classes, the default is the rarer. Of more, it must be named.
    min_precision : float, optional
        The floor: the least share of flagged new rows that should be positive. If `max_share` is not given either, it
        is 0.5, or halfway from the class's share to 1 if that share is 0.5 or more. If it cannot be met, a warning
        gives the highest floor that can, and the model meets that one.
    max_share : float, optional
        The budget: the largest share of all rows to flag.
    max_rules : int, default=12
        The most rules, counting the pinned ones. With `start`, it is the most new rules.
    max_conditions : int, default=4
        The most conditions of a learned rule.
    min_support : float, optional
        The fewest training rows that a learned rule must add to those that the others flag. The default is 10, or 5%
        of the rows if that is fewer.
    start : str or Path, optional
        Rules to improve, one a line: as a string that holds the rules, or as the `pathlib.Path` of a file. The fit
        may move a threshold, add a condition, retire a rule or add one. An edit must prove itself on held-out rows,
        and a rule stays only if what it alone catches earns its alerts.
    pinned : str or Path, optional
        Rules to keep untouched, in the same form. It is an error if they alone exceed the budget.
    teacher : "auto", None, str or estimator, default="auto"
        A larger model, whose smooth estimates the rules are fitted to where it knows more than rules from the
        labels alone. "auto" is a small ensemble of random rules, and None uses only the labels. It may also be the
        name of a learner, or any estimator, fitted or not. With `start`, it serves only to find new rules.
    monotonic_cst : dict or array-like, optional
        The columns in which the risk may only rise (1) or only fall (-1), as in `{"debt": 1}`, or one of 1, -1 and 0
        for each column.
    cut_points : dict, optional
        The only thresholds that rules may use on some columns, as in `{"age": [25, 40]}`.
    refiners : list of str or refiners
        The kinds of condition that rules may use. The default has thresholds, categories and sets of them, missing
        values, ordered categories and flags.
    heuristics : list of str or heuristics, optional
        The heuristics by which `searcher` proposes candidate rules. If only `searcher` is given, they are "wra",
        "correlation" and "m_estimate". If neither is given, the learner's own, quicker search proposes the
        candidates.
    searcher : str, dict or searcher, optional
        A searcher that proposes the candidate rules. If only `heuristics` is given, it is "best_rule".
    precision_estimator : str or PrecisionEstimator, default="optimism"
        What turns the rules' figures on the training rows into those to expect on new rows: a registered name, such
        as "optimism" or "m_estimate", or a `rulewright.precision.PrecisionEstimator`. The floor rests on it too.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        How much evidence equal rows and weights are. With "observations" each row is one case, with "counts" each is
        as many cases as its weight, and with "copies" equal rows are one case. "auto" guesses, and notes its guess.
    time_limit : float, optional
        The seconds after which the fit ends with the set so far, and warns.
    random_state : int, Generator, RandomState or None, default=0
        The seed for the teacher, for the sample of a large table, and for the rows that a revision holds out.

    Attributes
    ----------
    rules_ : list of Rule
        The pinned rules, and then the learned ones from the most precise down. With `start`, they keep their order.
        The evidence of each is for all rows that it matches.
    default_rule_ : Rule
        The rule for the rows that are not flagged. They get the commonest other class.
    changes_ : DataFrame
        Only after a fit with `start`. It has a row for each rule, with its `name`, the kinds of `change`, the `edits`
        to its conditions, those conditions `before` and `after`, and the `reason` if it was retired. `alerts`, `caught`
        and, with amounts, `value` are the effects of the change on the training rows, after the changes above it.
    rule_list_ : Predictor
        The rules and their default, as one value.
    model_ : Model
        The fitted model with all that it needs to read a table, as an immutable value.
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what the rules are expected to catch.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    See Also
    --------
    RuleListClassifier : Ordered rules, which give every row a risk or a label.
    """

    learner_name = "rule_set"
    opens_printed = ("set",)
    _flags_one_class = True

    max_rules: int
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
        repeats: RepeatsMeaning = "auto",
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
        amounts: Any = None,
    ) -> Self:
        """Learn the rules, or revise those of `start`.

        Parameters
        ----------
        X : DataFrame, array or dict of shape (rows, columns)
            The cases. Text, categories, dates and missing values need no preparation.
        y : array-like of shape (rows,)
            Their classes. Rows without one are left out, with a warning.
        sample_weight : array-like or str, optional
            A row of weight 2 counts as two rows. This and the next three may each name a column of `X`.
        groups : array-like or str, optional
            Rows of one group, such as a customer, are held out together when the learner tests its rules.
        times : array-like or str, optional
            When each row happened. The learner then tests its rules on the later rows.
        amounts : array-like or str, optional
            What each case is worth. The set then seeks the most value among the positives, while the floor, the
            budget and the support stay in cases. If this names a column, rules may test that column too.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, amounts=amounts)

    def audit(
        self, X: Any, y: Any, sample_weight: Any = None, amounts: Any = None, *, force: bool = False
    ) -> pd.DataFrame:
        """Count what each rule does on labelled rows, in all and beside the other rules.

        Parameters
        ----------
        X : DataFrame, array or dict of shape (rows, columns)
            The cases.
        y : array-like of shape (rows,)
            Their classes.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.
        amounts : array-like or str, optional
            What each case is worth, or the name of the column that says so.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        DataFrame
            A row for each rule. `rule`, `name` and `conditions` say which it is. `alerts`, `caught`, `precision` and,
            with amounts, `value` count all rows that it flags. `alone_alerts`, `alone_caught` and `alone_value` count
            those that no other rule flags. `inside` names the rules that flag all of its rows, and `overlaps` those
            that flag half or more. `finding` says in words if it never fires or repeats another rule.
        """
        model = self._fitted().for_data(X)
        observed = read_observed(model, X, y, sample_weight, {"amounts": amounts})
        _, _, audit = recount_set(model.predictor, model.table(X, force, type(self).__name__), observed)
        return audit.rules

    def with_counted_evidence(self, counted: Predictor, tested: Predictor) -> Predictor:
        rule_set: Any = super().with_counted_evidence(counted, tested)
        unseen: Any = tested
        if rule_set.flags_every_row:
            return cast(Predictor, rule_set)
        searched = rule_set.outlook
        whole = unseen.outlook.whole
        # The other options were counted only on the searched rows, and say nothing if the held-out ones differ.
        options = searched.trade_off if are_alike(whole, searched.whole) else [searched.whole]
        trade_off = [whole if option == searched.whole else option for option in options]
        if self._meets_goal(searched.whole) and not self._meets_goal(whole):
            warn(f"The rules miss their goal on the held-out rows: {whole}.")
        outlook = unseen.outlook.model_copy(update={"trade_off": trade_off})
        return cast(Predictor, attrs.evolve(rule_set, probabilities=unseen.probabilities, outlook=outlook))

    def _meets_goal(self, whole: Performance) -> bool:
        """Tell whether a set keeps to the user's limits, or misses them by no more than a sample may."""
        is_precise = whole.precision >= (self.min_precision or 0) - SETTINGS.floor_tolerance
        return is_precise and whole.share <= (self.max_share or 1) * SETTINGS.trade_off_spacing

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        if self.positive is None and examples.n_classes > 2:
            raise DataError(
                f"Only binary classification is supported, unless `positive` (--positive) names the class to flag. "
                f"There are {examples.n_classes}: {', '.join(map(value_text, fitting.classes[:10]))}."
            )
        self.__dict__.pop("changes_", None)
        if self.start is None:
            return super()._learn(examples, fitting)
        start = read_pinned(self.start, examples.table, fitting, "start")
        if not start:
            raise ConfigError("start holds no rule.", ("start",))
        problem = self._build_problem(examples, fitting)
        _check_user_rules(start, problem, "start")
        return self._revise(problem, start, super()._learn(examples, fitting.for_trial()))

    def _needs_bad_class(self) -> bool:
        return bool(self.max_share or self.start)

    def _needed_columns(self, table: Table, fitting: Fitting) -> list[str]:
        return Bodies.of(_bodies(read_pinned(self.start, table, fitting, "start"))).attribute_names

    def _check_pinned_count(self, n_pinned: int) -> None:
        if not self.start:  # in a revision, `max_rules` limits only the new rules
            super()._check_pinned_count(n_pinned)

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        _check_user_rules(fitting.pinned, problem, "pinned")
        amounts = examples.inputs.get("amounts")
        if amounts is not None and not amounts[examples.labels == problem.positive].any():
            fitting.warn("All cases of the class to flag have the amount 0, so no alert is worth anything.")
        if fitting.pinned and self.max_share:
            is_flagged = first_match(_bodies(fitting.pinned), examples.table) >= 0
            share = np.average(is_flagged, weights=examples.weights)
            if share > self.max_share + 1e-9:
                raise ConfigError(
                    f"The pinned rules alone flag {share:.1%} of the rows, over max_share of {self.max_share:.1%}.",
                    ("pinned",),
                )
        # Synthetic rows lie where real ones are rare, so rules for them would spend the budget in the wrong places.
        return attrs.evolve(problem, teacher_only=True)

    def _goal(self, problem: Problem) -> Goal:
        """Give the user's limits, in the terms of the search."""
        default_floor = 0 if self.max_share else _default_floor(_base_rate(problem))
        max_alerts = (self.max_share or math.inf) * problem.sample.total_weight
        n_taken = 0 if self.start else len(problem.fitting.pinned)
        return Goal(self.min_precision or default_floor, max_alerts, self.max_rules - n_taken)

    def _select(self, training: TrainingSet) -> list[Body]:
        return SetSearch(training, self._goal(training.problem)).run()

    _scores = staticmethod(scores_by_first_match)

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        problem = selection.training.problem
        pinned = _bodies(problem.fitting.pinned)
        appraiser = SetAppraiser(problem, problem.calibrator(), pinned)
        return appraiser.uncalibrated(pinned + selection.bodies)

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        training = selection.training
        problem = training.problem
        fitting = problem.fitting
        pinned = _bodies(fitting.pinned)
        goal = self._goal(problem)
        appraiser = SetAppraiser(problem, calibrator, pinned)
        rules = [Rule(rule.conditions, pinned=True, name=rule.name) for rule in fitting.pinned]
        label = value_text(fitting.classes[problem.positive or 0])

        base_rate = _base_rate(problem)
        standard_error = math.sqrt(base_rate * (1 - base_rate) / len(problem.sample))
        if self.max_share in (None, 1) and base_rate - standard_error >= goal.min_precision:
            fitting.warn(
                f"{base_rate:.0%} of all rows are {label}, so flagging every row meets the goal. Ask for more."
            )
            return appraiser.build_model(rules, [], flag_all=True)

        learned = selection.bodies
        if goal.min_precision and goal.max_rules:
            learned = _meet_floor_on_new_rows(training, goal, appraiser, learned)
        bodies = pinned + learned
        if not bodies or appraiser.assured_precision(bodies) < goal.min_precision:
            fitting.warn(_describe_miss(goal, bodies, appraiser, label))
        rules += map(Rule, appraiser.sort_by_precision(learned))
        return appraiser.build_model(
            rules, [pinned + other for other in SetSearch(training, goal).trade_off()]
        )

    def _revise(self, problem: Problem, start: Sequence[PinnedRule], afresh: Any) -> Predictor:
        """Improve the rules of `start`, and record the changes. A pinned rule that is among them keeps its position.

        `afresh` is the rule set that the same fit gives without `start`. New rules are taken from it.
        """
        fitting = problem.fitting
        only_pinned = [rule for rule in fitting.pinned if rule.conditions not in _bodies(start)]
        rules = [
            Rule(rule.conditions, pinned=rule.conditions in _bodies(fitting.pinned), name=rule.name)
            for rule in (*only_pinned, *start)
        ]
        revision = Revision(problem, _bodies(rules), _bodies(afresh.rules), self._goal(problem))
        bodies, price = revision.run()
        changes = ChangeList(rules, bodies, revision.whole)
        self.changes_ = changes.frame
        fitting.note(changes.in_words(price))
        if not changes.rules:
            fitting.warn("No rule earns its alerts within the goal, so no row is flagged.")
        appraiser = SetAppraiser(problem, problem.calibrator(), _bodies(rules))
        if not fitting.out_of_time():  # a search that was cut short is no fair comparison
            fitting.note(
                "Expected on new rows:\n"
                f"  These rules:          {appraiser.expected(_bodies(changes.rules))}.\n"
                f"  Rules learned afresh: {afresh.outlook.whole}."
            )
        return appraiser.build_model(changes.rules, [])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.positive is not None
        return tags


def _bodies(rules: Sequence[Rule | PinnedRule]) -> list[Body]:
    return [rule.conditions for rule in rules]


def _meet_floor_on_new_rows(
    training: TrainingSet, goal: Goal, appraiser: SetAppraiser, learned: list[Body]
) -> list[Body]:
    """Give the learned rules that catch most among those that clear the floor on new rows, or else come nearest.

    The search meets a floor on the training rows, which flatter it. So it is run again with its floor corrected by
    what the assured precision lacks, until that just clears the user's floor.
    """
    pinned = appraiser.user_rules
    training_floor = goal.min_precision
    sets = [learned]
    for _ in range(SETTINGS.max_floor_corrections):
        lack = goal.min_precision - appraiser.assured_precision(pinned + sets[-1])
        if not sets[-1] or -SETTINGS.floor_tolerance < lack <= 0:
            break
        training_floor = np.clip(training_floor + lack + SETTINGS.floor_tolerance / 2, 0.001, 0.999)
        sets.append(SetSearch(training, attrs.evolve(goal, min_precision=training_floor)).run(grow=False))
    sets.append(SetSearch(training, goal).most_precise())

    def merit(bodies: list[Body]) -> tuple[float, float]:
        precision = appraiser.assured_precision(pinned + bodies)
        expected = appraiser.expected(pinned + bodies)
        return min(precision, goal.min_precision), expected.value or expected.recall

    return max(sets, key=merit)


def _check_user_rules(rules: Sequence[PinnedRule], problem: Problem, parameter: str) -> None:
    """Refuse the rules of this parameter if one speaks for another class, or goes against `monotonic_cst`."""
    classes = problem.fitting.classes
    positive = problem.positive or 0
    for rule in rules:
        shown = Rule(rule.conditions, classes[positive if rule.label is None else rule.label], name=rule.name)
        if not {rule.label, rule.about} <= {None, positive} or (rule.points or 0) < 0:
            raise ConfigError(f"`{shown}` does not flag the class {classes[positive]!r}.", (parameter,))
        if problem.constraints.direction(rule.conditions) not in (0, 1):
            raise ConfigError(
                f"the {parameter} rule `{shown}` goes against monotonic_cst; for a flag, write `> 0`.",
                (parameter,),
            )


def _base_rate(problem: Problem) -> float:
    return float(problem.sample.class_totals()[problem.positive] / problem.sample.total_weight)


def _default_floor(base_rate: float) -> float:
    """Give the floor on precision for a user who sets no goal. Flagging every row must not meet it."""
    return SETTINGS.default_floor if base_rate < SETTINGS.default_floor else (1 + base_rate) / 2


def _describe_miss(goal: Goal, bodies: list[Body], appraiser: SetAppraiser, label: str) -> str:
    """Word the warning that these rules, the best that were found, miss the goal."""
    limit = f"A precision of {100 * goal.min_precision:.3g}%" if goal.min_precision else "max_share"
    if not bodies:
        rule = "rule that small" if goal.has_budget else "rule"
        return f"{limit} cannot be met: no {rule} finds {label} better than chance, so no row is flagged."
    if appraiser.user_rules:
        return f"With the pinned rules the goal cannot be met. The nearest has {appraiser.expected(bodies)}."
    percent = np.floor(100 * appraiser.assured_precision(bodies))
    return (
        f"{limit} cannot be met on new rows. The best that can is {percent:.0f}%: "
        "the expected precision of what is shown, less a margin."
    )
