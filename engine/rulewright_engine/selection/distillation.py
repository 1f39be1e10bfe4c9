"""Distillation: a selector learns from a teacher's smooth estimates, on real rows and on made-up ones near them.

The labels are tried first. If their rules leave nothing that the teacher knows, as where a few rules are the
truth or there is only noise, those rules stand.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.data import Floats, Table
from rulewright.losses import Targets, means_of, scores_of
from rulewright.models.rules import Body
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_engine.boosting.teaching import teach
from rulewright_engine.rows.splits import Split, trial_folds
from rulewright_engine.selection.problem import Problem, case_weights
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.teachers import is_fitted, outside_means
from rulewright_engine.selection.training_set import TrainingSet

# Where the labels give no rule, the teacher must make held-out rows so many times as likely as the base rate does.
_ODDS_AGAINST_NOISE = 20


class Selection(NamedTuple):
    """The learned rules, the training that they came from, and the teacher's estimates for the sample's rows."""

    bodies: list[Body]
    training: TrainingSet
    teacher_estimates: Floats | None = None


def select_by_distillation(
    problem: Problem,
    select: Callable[[TrainingSet], list[Body]],
    scores: Callable[[TrainingSet, list[Body]], Floats],
) -> Selection:
    """`scores` gives what some rules make of a training's rows, on the scale of the link."""
    real, is_ours = problem.sample, isinstance(problem.teacher, str)
    plain = TrainingSet.of(problem, real)
    first = Selection(select(plain), plain)
    if not problem.has_teacher or problem.fitting.out_of_time():
        return first
    unordered = real if real.times is None else attrs.evolve(real, times=None)
    if not (splits := list(trial_folds(unordered, SETTINGS.members, problem.seed % 2**32))):
        return first
    own = scores(plain, first.bodies)
    loss, targets = problem.loss.by_row(problem.targets(real), own)
    rng = np.random.default_rng(problem.seed)
    rows, parents = _with_made_up_rows(real, rng)
    label_share = len(real) / (len(real) + SETTINGS.teachers_worth)
    share_of_all = np.full(len(rows), (1 - label_share) * len(real) / len(rows))
    weights = share_of_all + label_share * (np.arange(len(rows)) < len(real))
    training = plain
    if len(rows) > len(real):
        training = TrainingSet.of(problem, attrs.evolve(rows, weights=case_weights(rows) * weights))
    if is_ours:
        with Threads(problem.n_jobs) as threads:
            members = teach(
                training.grower.encoding, loss, targets, splits, rng, problem.fitting.out_of_time, threads
            )
    else:
        members = scores_of(loss.link, outside_means(problem, rows.table, targets, splits))
    held_out = _held_out(members, splits, len(real))
    noise = problem.noise(loss, targets, held_out)
    if is_ours or not first.bodies:
        margin = noise * (1 if first.bodies else np.log(_ODDS_AGAINST_NOISE))
        knows_more = _is_beaten(
            first,
            lambda bodies: loss.value(targets, scores(plain, bodies)),
            loss.value(targets, held_out) + margin,
            noise,
        )
        if not (knows_more and np.ptp(members, axis=1).any()) or (
            is_fitted(problem.teacher) and not first.bodies
        ):
            return first
    means = means_of(loss.link, members.mean(axis=0))
    values = means * share_of_all[:, None]
    values[: len(real)] += label_share * targets.values
    taught = loss, Targets(values / weights[:, None], targets.weights[parents] * weights)
    training = attrs.evolve(
        training, soft_targets=taught, label_share=label_share, noise=noise, rules_from_labels=first.bodies
    )
    bodies = dict.fromkeys(_as_real_rows_need(body, plain) for body in select(training))
    return Selection(list(bodies), training, means[: len(real)])


def _is_beaten(first: Selection, loss_of: Callable[[list[Body]], float], rival: float, noise: float) -> bool:
    """Whether the `rival` loss on held-out rows is below that of the rules, once their optimism is added."""
    fit = expected = loss_of(first.bodies)
    for body in first.bodies:
        if rival < expected:
            break
        # All of a marginal rule's gain may be chance, and little of a strong rule's.
        chance = first.training.log_n_conditions * noise * first.training.rule_cost(body)
        gain = loss_of([other for other in first.bodies if other != body]) - fit
        expected += chance * min(1, SETTINGS.optimism * chance / max(gain, 1e-300))
    return rival < expected


def _as_real_rows_need(body: Body, plain: TrainingSet) -> Body:
    """Without the conditions that exclude only made-up rows. A rule of a few rows keeps them, as its only bounds."""
    bits = plain.grower.bits(body)
    for condition in body if np.bitwise_count(bits).sum() >= SETTINGS.min_support else ():
        shorter = tuple(own for own in body if own != condition)
        body = shorter if shorter and np.array_equal(plain.grower.bits(shorter), bits) else body
    return body


def _with_made_up_rows(real: Examples, rng: np.random.Generator) -> tuple[Examples, Any]:
    """The real rows and then the made-up ones, and the real row that each comes from."""
    width = len(real.table.attributes)
    count = max(min(SETTINGS.taught_rows, SETTINGS.sample_cells // 4 // width), len(real))
    parents = np.arange(count) % len(real)
    rows = real.take(parents)
    values, made = np.asfortranarray(rows.table.values), slice(len(real), None)
    donors = real.table.values[rng.integers(len(real), size=count - len(real))]
    np.copyto(values[made], donors, where=rng.random(donors.shape) < SETTINGS.swapped)
    return attrs.evolve(rows, table=Table(real.table.attributes, values)), parents


def _held_out(members: Floats, splits: list[Split], n_rows: int) -> Floats:
    """Each real row's score by the member that did not see it."""
    scores = members.mean(axis=0)[:n_rows]
    for member, (_, rows) in zip(members, splits, strict=False):
        scores[rows] = member[rows]
    return np.asarray(scores)
