"""Forms the ensemble's committee: which rows each member trains on, and which it holds out."""

import math

import numpy as np

from rulewright.components import build
from rulewright.data import Table
from rulewright.losses import Targets
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_engine.boosting.loss import ScaledLoss
from rulewright_engine.boosting.members import Member
from rulewright_engine.rows.splits import Split, trial_folds
from rulewright_learners.random_rules.settings import EnsembleSettings


def class_targets(examples: Examples) -> Targets:
    """Encode the classes as one output each, or one for both of two. The largest weight becomes 1."""
    labels = [1] if examples.n_classes == 2 else np.arange(examples.n_classes)
    weights = examples.case_weights
    return Targets(
        (examples.labels[:, None] == labels).astype(np.float32), (weights / weights.max()).astype(np.float32)
    )


def form_committee(
    examples: Examples,
    targets: Targets,
    settings: EnsembleSettings,
    rng: np.random.Generator,
    threads: Threads,
) -> list[Member]:
    """Make the members, which boost the log loss of `targets`, each on its own split of the examples."""
    loss = build("loss", "logistic" if examples.n_classes == 2 else "softmax")
    scaled_loss = ScaledLoss(loss, targets.take(examples.order))
    splits = _split_rows(examples, settings, rng)
    seeds = rng.integers(2**63, size=len(splits)).tolist()
    return threads.map(
        lambda index: Member(scaled_loss, targets, settings, splits[index], seeds[index], examples.labels),
        range(len(splits)),
    )


def _split_rows(examples: Examples, settings: EnsembleSettings, rng: np.random.Generator) -> list[Split]:
    """Let each member hold out one stratified fold, and train on the next folds: all, unless the data is large.

    Members that see many rows differ little, so large data has only as many as it takes to hold out enough.
    """
    n_folds = settings.n_members
    n_rows = len(examples)
    rows = rng.permutation(examples.order)
    labels = examples.labels[rows].astype(np.min_scalar_type(examples.n_classes))  # these sort quickest
    rows = rows[np.argsort(labels, kind="stable")]
    unsplit = [(rows, rows)] * n_folds
    if n_rows < settings.min_rows_to_hold_out:
        return unsplit
    if examples.groups is not None or examples.times is not None:
        max_training_rows = max(settings.ample_rows, n_rows // n_folds)
        splits = _split_groups_and_periods(examples, n_folds, rng)
        return [(training[:max_training_rows], held_out) for training, held_out in splits] or unsplit
    folds = [rows[start::n_folds] for start in range(n_folds)]
    n_members = math.ceil(settings.held_out_per_class * examples.n_classes * n_folds / n_rows)
    n_members = min(max(n_members, settings.min_members), n_folds)
    n_training_folds = min(n_folds - 1, math.ceil(settings.ample_rows * n_folds / n_rows))
    return [
        (np.concatenate((folds[index + 1 :] + folds)[:n_training_folds]), folds[index])
        for index in np.arange(n_members) * n_folds // n_members
    ]


def _split_groups_and_periods(examples: Examples, n_folds: int, rng: np.random.Generator) -> list[Split]:
    """Let each member hold out whole groups, and one period of time. Few of them give fewer members, or none.

    The members are the model, so they also train on later periods: else none would see the latest rows.
    """
    rows = rng.permutation(examples.order)
    fold_numbers = []  # of each row: by its group, by its time, or both
    if examples.groups is not None:
        no_columns = Table((), np.empty((len(rows), 0)))
        grouped = Examples(
            no_columns, examples.labels[rows], examples.n_classes, groups=examples.groups[rows]
        )
        by_group = np.zeros(len(rows), np.int64)
        for number, (_, held_out) in enumerate(trial_folds(grouped, n_folds, int(rng.integers(2**32)))):
            by_group[held_out] = number
        fold_numbers.append(by_group)
    if examples.times is not None:
        times = np.fmax(examples.times[rows], -np.inf)  # a missing time counts as the earliest
        periods = np.sort(times).searchsorted(times) * n_folds // len(rows)
        fold_numbers.append(np.unique(periods, return_inverse=True)[1])
    in_folds = (np.equal(fold_numbers, number) for number in range(n_folds))
    splits = [(rows[~is_inside.any(axis=0)], rows[is_inside.all(axis=0)]) for is_inside in in_folds]
    return [split for split in splits if all(map(len, split))]
