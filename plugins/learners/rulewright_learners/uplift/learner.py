"""The list for an experiment: segments, the largest effect of the treatment first."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self, cast

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Value
from rulewright.data.frames import as_matrix
from rulewright.data.tables import RepeatsMeaning
from rulewright.data.targets import holds_durations
from rulewright.data.values import match_values
from rulewright.errors import DataError
from rulewright.estimator import Fitting, ListEstimator, Pinned, RandomSeed, takes_databases
from rulewright.estimator.inputs import read_observed
from rulewright.hooks.parameters import Count, NonNegative, Positive, PrecisionEstimatorSpec, RefinerSpecs
from rulewright.models import Predictor
from rulewright.models.matching import first_match
from rulewright.models.rules import Body
from rulewright.outcomes import Observed, Predictions
from rulewright.runtime.files import PathLike
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.rows.arms import Arms
from rulewright_engine.rows.observations import GROUP_LIKENESS
from rulewright_engine.selection import CutPoints, Problem, Selection, TrainingSet
from rulewright_learners.rule_list.base import FirstMatchSelector, means_by_rule, refuse_pinned_figures
from rulewright_learners.rule_list.search import ListSearch
from rulewright_learners.uplift.estimates import conditions_of_default, corrected_evidence
from rulewright_learners.uplift.randomisation import check_randomisation
from rulewright_learners.uplift.roles import (
    arms_of_file,
    name_in_model,
    read_outcome,
    read_propensity,
    values_by_row,
    without_other_arms,
)
from rulewright_learners.uplift.search import CloseEffects, find_segments
from rulewright_learners.uplift.settings import SETTINGS
from rulewright_outcomes.uplift import Uplift
from rulewright_outcomes.uplift.effect_list import EffectList, Segment
from rulewright_outcomes.uplift.effects import PROPENSITY, Experiment


class UpliftRuleList(FirstMatchSelector, ListEstimator):
    """A short list of the segments of a randomised experiment, the largest effect of the treatment first.

    Each rule comes with the outcomes and sizes of both arms, and with the effect to expect on new rows, which allows
    for the search. If the data shows no difference between segments, there is only the default rule, with the overall
    effect. The outcome is a number, or has two classes. The table may hold text, categories, dates and missing values.

    Parameters
    ----------
    control : str, number or bool, optional
        The arm to compare with. It need not be named if it is 0, false, no, "control" or "placebo", or if it is the
        only one beside `treated`.
    treated : str, number or bool, optional
        The arm whose effect is wanted, if there are more than two. The rows of other arms are left out.
    positive : str, number or bool, optional
        Of two classes, the one on whose share the effect is measured. By default it is 1, true or yes, or else the
        rarer, or the last of two that are about equally common.
    cost : float, optional
        What treating one case costs. With it, the model says which segments to treat, and what that gains. It does
        not change the segments.
    value : float, default=1.0
        What one unit of the outcome is worth, or one case of the `positive` class, in the unit of `cost`. It is
        negative for an outcome to avoid.
    rule_cost : float, default=1.0
        A factor on the penalty for each condition. 2 or 4 gives fewer and shorter rules, and 0.5 gives more.
    order : {"falling", "free"}, default="falling"
        With "falling", the effects fall from each learned rule to the next, and the default's is the lowest. With
        "free", the rules come in whichever order fits best.
    max_rules : int or None, default=6
        The most rules, counting the pinned ones but not the default.
    max_conditions : int or None, default=3
        The most conditions of a learned rule.
    min_support : float, optional
        The fewest training rows that a learned rule must decide. By default its smaller arm has about 25.
    cut_points : dict, optional
        The only thresholds that rules may use on some columns, as in `{"age": [25, 40]}`.
    pinned : str or Path, optional
        Segments to keep at the top of the list, as text with one rule a line, or as the Path of such a file. Their
        effects come from the data and are not corrected, so they should have been chosen before it was seen.
    refiners : list of str or refiners
        The kinds of condition that rules may use. The default has thresholds, categories and sets of them, missing
        values, ordered categories and flags.
    precision_estimator : str or PrecisionEstimator, default="optimism"
        What turns the difference between a segment's arms into the effect to expect on new rows: a registered name,
        or a `rulewright.precision.PrecisionEstimator`.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        How much evidence equal rows and weights are. With "observations" each row is one case, with "counts" each is
        as many cases as its weight, and with "copies" equal rows are one case. "auto" guesses, and notes its guess.
    time_limit : float, optional
        The seconds after which the fit ends with the list so far, and warns.
    n_jobs : int, optional
        The number of threads for the model of the outcome. It does not change the result.
    random_state : int, Generator, RandomState or None, default=0
        The seed for that model, for the tests, and for the sample of a large table.

    Attributes
    ----------
    rules_ : list of Segment
        The rules in their order. Each has its `effect` and `interval`, and `treated_rows`, `treated_outcome`,
        `control_rows` and `control_outcome`, all for the rows that no earlier rule takes.
    default_rule_ : Segment
        The rule for the rows that no other rule matches.
    rule_list_ : Predictor
        The rules and their default, as one value.
    model_ : Model
        The fitted model with all that it needs to read a table, as an immutable value.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the differences in effect that the rules explain.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.
    """

    learner_name = "uplift_list"
    opens_printed = ("effect_list",)
    loss = "squared_error"

    def __init__(
        self,
        control: Value | None = None,
        *,
        treated: Value | None = None,
        positive: Value | None = None,
        cost: float | None = None,
        value: float = 1.0,
        rule_cost: Positive = 1.0,
        order: Literal["falling", "free"] = "falling",
        max_rules: Count | None = 6,
        max_conditions: Count | None = 3,
        min_support: NonNegative | None = None,
        cut_points: CutPoints = None,
        pinned: Pinned = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        repeats: RepeatsMeaning = "auto",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.control = control
        self.treated = treated
        self.positive = positive
        self.cost = cost
        self.value = value
        self.rule_cost = rule_cost
        self.order = order
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.cut_points = cut_points
        self.pinned = pinned
        self.refiners = refiners
        self.precision_estimator = precision_estimator
        self.repeats = repeats
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    # --- Fitting

    @takes_databases
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        *,
        treatment: Any = None,
        propensity: Any = None,
    ) -> Self:
        """Learn the segments.

        Parameters
        ----------
        X : DataFrame, array or dict of shape (rows, columns)
            What was known of the cases before the treatment.
        y : array-like of shape (rows,)
            The outcome: a number, or one of two classes. Rows without one are left out, with a warning.
        sample_weight : array-like or str, optional
            A row of weight 2 counts as two rows in the means and in the sizes.
        groups : array-like or str, optional
            The units that were assigned as a whole, such as schools. The tests and the intervals then count groups.
        times : array-like or str, optional
            When each row happened. It is only kept out of the rules.
        treatment : array-like or str
            Each row's arm.
        propensity : array-like, float or str, optional
            Each row's known chance of the treated arm rather than the control. By default all had the same.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        DataError
            If the arms are unclear, or the columns predict the treatment.

        Notes
        -----
        A text is the name of a column of `X`. Rules do not test such a column.
        """
        self.check_parameters()
        if treatment is None:
            raise DataError("UpliftRuleList needs each row's arm: treatment=, or the column of --treatment.")
        X = as_matrix(X)
        cells = values_by_row(treatment, X, "treatment")
        column = name_in_model(cells.name, X)
        control = self.control
        if cells.dtype == bool and (read := arms_of_file(X)):
            cells = cells.map({True: read.treated, False: read.control})
            control = read.control if control is None else control
        arms = Arms.choose(cells, column, self.treated, control)
        by_row = {
            "y": y,
            "sample_weight": sample_weight,
            "groups": groups,
            "times": times,
            "treatment": cells,
            "propensity": read_propensity(propensity, X),
        }
        with without_other_arms(arms, X, by_row) as (X, by_row):
            y = by_row.pop("y")
            outcomes, classes = read_outcome(
                y, len(X), self.positive, self.cost is not None or self.value != 1
            )
            flags = arms.flags(by_row["treatment"], ~np.isnan(outcomes))
            by_row["treatment"] = pd.Series(flags == 1, name=column)
            self._fit(X, pd.Series(outcomes, name=getattr(y, "name", None)), **by_row)

        negative_class, positive_class = classes or (None, None)
        effect_list = attrs.evolve(
            self._effect_list, **arms._asdict(), negative_class=negative_class, positive_class=positive_class
        )
        reading = {**self.model_.reading, **effect_list.reading}
        if column:
            reading["treatment"] = column
        if holds_durations(y):
            reading["target_unit"] = "seconds"
        self.model_ = attrs.evolve(self.model_, predictor=effect_list, reading=reading)
        return self

    def set_positive_of(self, y: Any, sample_weight: Any = None) -> None:
        """Fix the class that a fit on all rows takes for the positive one, so that a fit on some takes it too.

        Parameters
        ----------
        y : array-like of shape (rows,)
            The outcomes.
        sample_weight : array-like of shape (rows,), optional
            It plays no part.
        """
        _, classes = read_outcome(y, len(y), self.positive, is_priced=False)
        self.positive = classes[1] if classes else None

    def with_counted_evidence(self, counted: Predictor, tested: Predictor) -> Predictor:
        fitted = self._effect_list
        if fitted.design_effect == 1:
            return super().with_counted_evidence(counted, tested)
        # If groups widen the intervals, more rows of the same groups add little. And only the fit knows the groups.
        effect_list = cast(EffectList, super().with_counted_evidence(counted, fitted))
        return attrs.evolve(effect_list, overall=fitted.overall)

    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
        return y.to_numpy(), np.empty(0)

    def _check_rows(self, examples: Examples) -> None:
        if not np.isnan(examples.labels).all():
            _experiment(examples).check()

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        refuse_pinned_figures(fitting, "effects")
        problem = super()._build_problem(examples, fitting)
        # What groups cost a prediction is not what they cost an effect, which the list states itself.
        fitting.notes = [note for note in fitting.notes if GROUP_LIKENESS not in note]
        min_support = problem.min_support
        if self.min_support is None:
            rows = problem.observed.rows
            smaller_share = _experiment(rows).overall.rows.min() / rows.total_weight
            min_support = SETTINGS.min_arm_rows / smaller_share * rows.case_weights.mean()
        return attrs.evolve(
            problem, teacher=None, min_support=min_support, sample_factor=SETTINGS.sample_factor
        )

    def _runs_trials(self, problem: Problem) -> bool:
        return False

    def _notes_without_rules(self, problem: Problem) -> list[str]:
        return []  # the list says so itself

    def _selection(self, problem: Problem) -> Selection:
        sample = problem.sample
        experiment = _experiment(sample)
        check_randomisation(sample.table, experiment, PROPENSITY.name in sample.inputs, problem.seed)
        return find_segments(problem, experiment, self._select)

    def _select(self, training: TrainingSet) -> list[Body]:
        criterion = CloseEffects(training, self._falls(training.problem))
        return ListSearch(criterion, self.rule_cost, self.max_rules).run()

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        table = calibrator.observed.rows.table
        experiment = _experiment(calibrator.observed.as_given())
        uncalibrated = self._uncalibrated(selection)
        *bodies, _ = uncalibrated.bodies
        by_rule = experiment.contrasts(first_match(bodies, table), len(bodies) + 1)
        excesses: Floats | float = 0
        if selection.teacher_estimates is not None:
            excesses = means_by_rule(bodies, selection.training.examples, selection.teacher_estimates)[:, 0]
        n_conditions = uncalibrated.searched_conditions()
        evidence = corrected_evidence(by_rule, experiment, excesses, n_conditions, calibrator.estimator)
        rules = self._rules(selection, uncalibrated.bodies, [None] * len(evidence), evidence)
        # In falling order, a segment that the treatment harms has no rule of its own.
        if bodies[1:] and rules[-1].expected < 0 and (conditions := conditions_of_default(bodies, table)):
            selection.training.problem.fitting.note(
                f"The cases that no rule takes are those with {conjunction_text(conditions)}."
            )
        effect_list = EffectList.of(self._with_ordered_estimates(rules, selection.training))
        return attrs.evolve(
            effect_list.with_counts(by_rule, experiment.overall),
            cost=None if self.cost is None else float(self.cost),
            value=float(self.value),
            has_propensity=PROPENSITY.name in calibrator.observed.rows.inputs,
            design_effect=experiment.design_effect,
        )

    # --- The fitted model

    @property
    def rules_(self) -> list[Segment]:  # type: ignore[override]
        """The segments in order, without the default."""
        return self._effect_list.segments[:-1]

    @property
    def default_rule_(self) -> Segment:
        """The segment of the rows that no rule covers."""
        return self._effect_list.segments[-1]

    @takes_databases
    def predict(self, X: Any, *, force: bool = False) -> Floats:
        """Estimate the effect of treating each row.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases. They need no treatment.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows,)
            The change in the outcome to expect. For two classes, it is that in the probability of the positive one.
        """
        predictor, table = self._read(X, force)
        return predictor.predict(table)

    @takes_databases
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, treatment: Any = None, propensity: Any = None
    ) -> float:
        """Measure how well the predicted effects rank the rows of an experiment.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like of shape (rows,)
            Their outcomes.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.
        treatment, propensity : array-like or str, optional
            As in `fit`. By default they are the columns of the fit.

        Returns
        -------
        float
            The Qini coefficient, in the unit of the outcome. A random order has 0.
        """
        given = {"treatment": treatment, "propensity": propensity}
        with self._later_rows(X, y=y, sample_weight=sample_weight, **given) as (X, outcomes, by_row):
            del by_row["y"]
            observed = read_observed(self.model_, X, outcomes, by_row.pop("sample_weight"), by_row)
            predictions = Predictions(
                outcomes, self.predict(X), weights=observed.weights, inputs=observed.inputs
            )
            return Uplift().evaluate(predictions, self.model_, None).metrics()["qini"]

    @takes_databases
    def check(self, X: Any, y: Any = None, sample_weight: Any = None, **by_row: Any) -> pd.DataFrame:
        if y is None:
            return super().check(X, y, sample_weight, **by_row)
        with self._later_rows(X, y=y, sample_weight=sample_weight, **by_row) as (X, outcomes, by_row):
            return super().check(X, **by_row | {"y": outcomes})

    @takes_databases
    def recount(
        self, X: Any, y: Any, sample_weight: Any = None, *, force: bool = False, **by_row: Any
    ) -> Self:
        with self._later_rows(X, y=y, sample_weight=sample_weight, **by_row) as (X, outcomes, by_row):
            return super().recount(X, force=force, **by_row | {"y": outcomes})

    @takes_databases
    def report(
        self,
        path: PathLike | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        by: Any = None,
        force: bool = False,
        **by_row: Any,
    ) -> Any:
        if X is None:
            return super().report(path, X, y, sample_weight, by=by, force=force, **by_row)
        y = values_by_row(self.target_name_ if y is None else y, as_matrix(X), "y")
        with self._later_rows(X, y=y, sample_weight=sample_weight, by=by, **by_row) as (X, _, by_row):
            return super().report(path, X, force=force, **by_row)

    @property
    def _effect_list(self) -> EffectList:
        return cast(EffectList, self._fitted().predictor)

    @contextmanager
    def _later_rows(self, X: Any, **by_row: Any) -> Iterator[tuple[Any, Floats, dict[str, Any]]]:
        """Read a later experiment as the fit read its own. Yield its rows, its outcomes as numbers, and `by_row`."""
        effect_list = self._effect_list
        X = as_matrix(X)
        treatment = by_row.get("treatment")
        if treatment is None:
            treatment = self.model_.reading.get("treatment")
        if treatment is None:
            raise DataError("This model needs each row's arm, as treatment=.")
        cells = values_by_row(treatment, X, "treatment")
        arms = Arms(effect_list.treated, effect_list.control)
        # Booleans say who was treated, unless they are the arms' own names.
        if cells.dtype == bool and (arms_of_file(X) or None in match_values(arms, (False, True))):
            arms = Arms(True, False)
        by_row |= {"treatment": cells, "propensity": read_propensity(by_row.get("propensity"), X)}
        with without_other_arms(arms, X, by_row) as (X, by_row):
            outcomes = Uplift().read_target(effect_list, Observed(by_row["y"], np.ones(len(X)))).y
            by_row["treatment"] = arms.flags(by_row["treatment"], ~np.isnan(outcomes)) == 1
            yield X, outcomes, by_row


def _experiment(examples: Examples) -> Experiment:
    return Experiment.of(examples.labels, examples.case_weights, examples.inputs, examples.groups)
