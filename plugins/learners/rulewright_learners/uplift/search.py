"""Finds the segments of an experiment: tests for any difference, and then distils a teacher into a falling list."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from rulewright.components import build
from rulewright.data import Floats
from rulewright.losses import Targets, means_of
from rulewright.models.matching import first_match
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_engine.boosting.teaching import teach
from rulewright_engine.rows.splits import trial_folds
from rulewright_engine.selection import Problem, Selection, TrainingSet
from rulewright_engine.selection.settings import SETTINGS as SELECTION_SETTINGS
from rulewright_learners.rule_list.base import means_by_rule
from rulewright_learners.rule_list.criteria import CloseMeans
from rulewright_learners.rule_list.state import SearchState
from rulewright_learners.uplift.settings import SETTINGS
from rulewright_learners.uplift.teacher import EffectTeacher
from rulewright_learners.uplift.terms import Terms, with_numbers
from rulewright_outcomes.uplift.effects import Experiment


@attrs.frozen(kw_only=True, eq=False, slots=False)
class ScoredProblem(Problem):
    """A problem in which the sample's `scores` take the place of its outcomes, so that a rule's mean is its effect."""

    scores: Targets

    def targets(self, examples: Examples) -> Targets:
        """Give the scores. The examples must be the sample."""
        return self.scores


class CloseEffects(CloseMeans):
    """The criterion of a list of effects. The teacher's estimates are shrunk already, so there conditions cost less."""

    def penalty(self, state: SearchState, total_gain: float) -> float:
        if self.training.has_soft_targets:
            return max(SETTINGS.min_gain_share * total_gain, SETTINGS.chance_share * self.chance_gain(state))
        return super().penalty(state, total_gain)


def find_segments(
    problem: Problem, experiment: Experiment, select: Callable[[TrainingSet], list[Body]]
) -> Selection:
    """Select the rules, or none if the effect may well be the same for all rows that no pinned rule takes.

    `experiment` holds the rows of the problem's sample, and `select` is the search for a list of means.
    """
    training = TrainingSet.of(problem, problem.sample)
    unit = 1.0
    if not experiment.is_binary:  # as in any search, a number is standardised and its outliers are clipped
        unit = problem.target_scale.spread
        experiment = attrs.evolve(experiment, outcomes=training.targets.values[:, 0])
    baselines = _baselines(training, experiment)
    scores = experiment.scores(baselines)
    targets = Targets(scores[:, None], training.weights)
    fields = attrs.asdict(problem, recurse=False, filter=lambda field, _: field.init)
    training = attrs.evolve(training, problem=ScoredProblem(scores=targets, **fields), targets=targets)

    variances = experiment.residuals(baselines) ** 2 / experiment.arm_variances
    weights = training.weights * _precisions(experiment, baselines, variances)
    for rule in problem.fitting.pinned:
        weights[training.covers(rule.conditions)] = 0
    if not weights.any():
        return Selection([], training)
    bodies = select(training)
    if problem.fitting.out_of_time():
        return Selection(bodies, training)
    terms = _terms(training, baselines, bodies)

    def teacher_of(values: Floats) -> EffectTeacher:
        return EffectTeacher(terms, values, weights, variances, experiment.groups, problem.seed)

    if not len(terms):
        return Selection([], training)
    teacher = teacher_of(scores)
    if teacher.p_value() > SETTINGS.significance:
        return Selection([], training)
    estimates = teacher.estimates(baselines, problem.fitting.out_of_time)[:, None]

    # Where a few rules are the whole truth, the teacher would add only its noise.
    if bodies:
        means = means_by_rule(bodies, attrs.evolve(training.examples, weights=weights), targets.values)
        rest = scores - means[first_match(bodies, training.examples.table), 0]
        if problem.fitting.out_of_time() or teacher_of(rest).p_value() > SETTINGS.rest_significance:
            return Selection(bodies, training, unit * estimates)
    distilled = attrs.evolve(
        training,
        targets=Targets(estimates, training.weights),
        has_soft_targets=True,
        noise=problem.noise(problem.loss, targets, np.zeros_like(targets.values)),
        rules_from_labels=bodies,
    )
    return Selection(select(distilled), distilled, unit * estimates)


def _baselines(training: TrainingSet, experiment: Experiment) -> Floats:
    """Give the outcome to expect of each row whatever its arm, by an ensemble that has not seen the row."""
    problem = training.problem
    rows = attrs.evolve(problem.sample, times=None)
    splits = list(trial_folds(rows, SELECTION_SETTINGS.teacher_folds, problem.seed % 2**32))
    loss = build("loss", "logistic") if experiment.is_binary else problem.loss
    targets = Targets(experiment.outcomes[:, None], training.weights)
    rng = np.random.default_rng(problem.seed)
    with Threads(problem.n_jobs) as threads:
        by_fold = teach(
            training.grower.encoding, loss, targets, splits, rng, problem.fitting.out_of_time, threads
        )
    scores = np.zeros_like(targets.values)
    for fold_scores, (_, held_out) in zip(by_fold, splits, strict=True):
        scores[held_out] = fold_scores[held_out]
    return means_of(loss.link, scores)[:, 0]


def _precisions(experiment: Experiment, baselines: Floats, variances: Floats) -> Floats:
    """Give one over the scores' `variances`, smoothed and on any scale. The surer its outcome, the more a row tells."""
    by_design = experiment.arm_variances
    edges = np.quantile(baselines, np.arange(1, SETTINGS.n_variance_bins) / SETTINGS.n_variance_bins)
    _, bins = np.unique(edges.searchsorted(baselines), return_inverse=True)
    squares = experiment.weights * by_design * variances
    by_bin = np.bincount(bins, squares) / np.bincount(bins, experiment.weights)
    floor = SETTINGS.variance_floor * squares.sum() / experiment.weights.sum()
    return np.asarray(by_design / (by_bin[bins] + (floor or 1)))


def _terms(training: TrainingSet, baselines: Floats, rules: list[Body]) -> Terms:
    """Give the terms of the columns, of the baseline, and of rules that a search has found in the scores.

    Those rules bring exact thresholds, and columns that tell only together. Their prior pays for that search.
    """
    table = training.examples.table
    n_columns = len(table.attributes)
    priors = [(1 - SETTINGS.baseline_prior) / n_columns] * n_columns + [SETTINGS.baseline_prior]
    priors += [math.exp(-training.log_n_conditions * len(body)) for body in rules]
    covered = {f"(rule {index})": training.covers(body) for index, body in enumerate(rules)}
    return Terms(with_numbers(table, {"(baseline)": baselines} | covered), priors)
