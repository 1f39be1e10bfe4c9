"""Distillation: a learner selects its rules on a teacher's smooth estimates, for real rows and for synthetic ones.

The labels are tried first. If their rules leave nothing that the teacher knows, as where a few rules are the
truth or there is only noise, those rules stand. A teacher that the user gave is put to that test only if the labels
gave no rule.
"""

from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from rulewright.data import Floats, Table
from rulewright.losses import Targets, means_of, scores_of
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_engine.boosting.teaching import teach
from rulewright_engine.rows.splits import trial_folds
from rulewright_engine.selection.problem import Problem
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.teachers import ask_users_teacher, is_fitted
from rulewright_engine.selection.training_set import TrainingSet


class Selection(NamedTuple):
    """The result of selecting rules.

    Attributes
    ----------
    bodies : list of tuple of Condition
        The learned rules, without the pinned ones.
    training : TrainingSet
        What they were selected on.
    teacher_estimates : ndarray of shape (n_sample_rows, n_scores) or None
        If they were distilled, the teacher's means for the rows of the problem's sample.
    """

    bodies: list[Body]
    training: TrainingSet
    teacher_estimates: Floats | None = None


def select_by_distillation(
    problem: Problem,
    select: Callable[[TrainingSet], list[Body]],
    scores: Callable[[TrainingSet, list[Body]], Floats],
) -> Selection:
    """Select rules on the labels, and again on soft targets if there is a teacher that knows more.

    `select` and `scores` are the learner's `_select` and `_scores`.
    """
    labelled = TrainingSet.of(problem, problem.sample)
    selection = Selection(select(labelled), labelled)
    if not problem.has_teacher or problem.fitting.out_of_time():
        return selection
    distilled = _ask_teacher(selection, lambda bodies: scores(labelled, bodies))
    if distilled is None:
        return selection
    training, estimates = distilled
    bodies = dict.fromkeys(_drop_idle_conditions(body, labelled) for body in select(training))
    return Selection(list(bodies), training, estimates)


def _ask_teacher(
    from_labels: Selection, scores: Callable[[list[Body]], Floats]
) -> tuple[TrainingSet, Floats] | None:
    """Give the training set of soft targets and the teacher's means for the real rows, or None if it adds nothing."""
    training = from_labels.training
    problem = training.problem
    real = problem.sample
    n_real = len(real)
    splits = list(trial_folds(attrs.evolve(real, times=None), SETTINGS.teacher_folds, problem.seed % 2**32))
    if not splits:
        return None
    rules_scores = scores(from_labels.bodies)
    loss, targets = problem.loss.by_row(problem.targets(real), rules_scores)

    # The teacher's share of the weight is spread over all rows, and the labels' share over the real ones.
    rng = np.random.default_rng(problem.seed)
    augmented = real if problem.teacher_only else _add_synthetic_rows(real, rng)
    n_rows = len(augmented)
    label_share = 0 if problem.teacher_only else n_real / (n_real + problem.teacher_sample_size)
    teacher_weight = (1 - label_share) * n_real / n_rows
    weights = teacher_weight + label_share * (np.arange(n_rows) < n_real)
    if n_rows > n_real:
        training = TrainingSet.of(problem, attrs.evolve(augmented, weights=augmented.case_weights * weights))

    is_built_in = problem.teacher == "auto"
    if is_built_in:
        with Threads(problem.n_jobs) as threads:
            by_fold = teach(
                training.grower.encoding, loss, targets, splits, rng, problem.fitting.out_of_time, threads
            )
    else:
        by_fold = scores_of(loss.link, ask_users_teacher(problem, augmented.table, targets, splits))
    held_out = by_fold.mean(axis=0)[:n_real]
    for fold_scores, (_, rows) in zip(by_fold, splits, strict=False):
        held_out[rows] = fold_scores[rows]
    noise = problem.noise(loss, targets, held_out)

    # The built-in teacher must beat the labels' rules on held-out rows. A user's teacher must do so only if the labels
    # gave no rule. One that came already fitted then fails, since it may have seen the held-out rows.
    if is_built_in or not from_labels.bodies:
        teacher_loss = loss.value(targets, held_out)
        if not from_labels.bodies:
            teacher_loss += noise * np.log(SETTINGS.min_bayes_factor)
        # A poor teacher's errors are no measure of what chance can give the rules.
        least_noise = min(noise, problem.noise(loss, targets, rules_scores))
        knows_more = _is_beaten(
            from_labels, lambda bodies: loss.value(targets, scores(bodies)), teacher_loss, least_noise
        )
        if not knows_more or not np.ptp(by_fold, axis=1).any() or is_fitted(problem.teacher):
            return None

    means = means_of(loss.link, by_fold.mean(axis=0))
    blend = teacher_weight * means
    blend[:n_real] += label_share * targets.values
    training = attrs.evolve(
        training,
        loss=loss,
        targets=Targets(blend / weights[:, None], np.resize(targets.weights, n_rows) * weights),
        has_soft_targets=True,
        label_share=label_share,
        noise=noise,
        rules_from_labels=from_labels.bodies,
    )
    return training, means[:n_real]


def _is_beaten(
    selection: Selection, loss_of: Callable[[list[Body]], float], rival_loss: float, noise: float
) -> bool:
    """Tell whether a rival's loss on held-out rows is below the rules' training loss, with their optimism added."""
    bodies, training, _ = selection
    training_loss = expected_loss = loss_of(bodies)
    for body in bodies:
        if rival_loss < expected_loss:
            break
        # All of a marginal rule's gain may be chance, and little of a strong rule's.
        by_chance = training.log_n_conditions * noise * training.rule_cost(body)
        gain = loss_of([other for other in bodies if other != body]) - training_loss
        expected_loss += by_chance * min(1, training.problem.marginal_gain * by_chance / max(gain, 1e-300))
    return rival_loss < expected_loss


def _drop_idle_conditions(body: Body, labelled: TrainingSet) -> Body:
    """Remove the conditions that exclude only synthetic rows."""
    bits = labelled.grower.bits(body)
    for condition in body:
        shorter = tuple(other for other in body if other != condition)
        if shorter and np.array_equal(labelled.grower.bits(shorter), bits):
            body = shorter
    return body


def _add_synthetic_rows(real: Examples, rng: np.random.Generator) -> Examples:
    """Append copies of the real rows, in turn, each of which takes some of its cells from one other row."""
    table = real.table
    n_real = len(real)
    n_rows = max(min(SETTINGS.augmented_rows, SETTINGS.augmented_cells // len(table.attributes)), n_real)
    copies = real.take(np.arange(n_rows) % n_real)
    values = np.asfortranarray(copies.table.values)
    donors = table.values[rng.integers(n_real, size=n_rows - n_real)]
    np.copyto(values[n_real:], donors, where=rng.random(donors.shape) < SETTINGS.swap_probability)
    return attrs.evolve(copies, table=Table(table.attributes, values))
