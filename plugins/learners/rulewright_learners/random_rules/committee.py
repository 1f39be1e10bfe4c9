"""The classifier's committee: which rows each member gets, and what its rules say about the classes."""

import math

import attrs
import numpy as np

from rulewright.components import build
from rulewright.data import Floats, Integers, Table
from rulewright.losses import Targets
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_engine.boosting.kernels import Votes
from rulewright_engine.boosting.members import Member
from rulewright_engine.boosting.objective import Objective
from rulewright_engine.boosting.settings import Settings
from rulewright_engine.rows.splits import Split, trial_folds


@attrs.frozen(eq=False)
class Tally:
    """Rules as votes for classes."""

    labels: Integers
    votes: Floats
    gains: Floats
    #: The weight covered, as in `PackedRules`.
    counts: Floats
    #: By rule, for training and for held-out rows: the weight covered of the rule's class, and of all.
    correct: Floats
    covered: Floats
    #: What came with these rules, added to each class on all rows.
    shifts: Floats


def tally(cast: Votes, examples: Examples) -> Tally:
    outputs, votes, shifts, gains, counts = cast
    labels, counts = outputs, counts.reshape(len(outputs), 2, -1)
    if examples.n_classes == 2:  # the one score is the second class's, and a vote against it is for the first
        labels, outputs = (votes > 0).astype(np.int64), outputs + 1
    if examples.weights is not None:
        counts = counts * examples.weights.max()
    narrowest = np.min_scalar_type(len(examples)) if examples.weights is None else np.float64
    return Tally(
        labels,
        np.abs(votes),
        gains,
        counts=counts.sum(axis=1).round(8).astype(narrowest),
        correct=counts[np.arange(len(labels)), :, labels if counts.shape[2] == examples.n_classes else 0],
        covered=counts.sum(axis=2),
        shifts=np.bincount(outputs, shifts, examples.n_classes).astype(np.float64),
    )


def class_prior(examples: Examples) -> Floats:
    """A class without any weight gets a share that is tiny, but has a logarithm."""
    totals = examples.class_totals()
    return np.asarray(np.maximum(totals / totals.sum(), 1e-12))


def class_targets(examples: Examples) -> Targets:
    """Two classes share one score. The largest weight is 1."""
    scored = np.arange(examples.n_classes)[int(examples.n_classes == 2) :]
    weights = (
        np.ones(len(examples)) if examples.weights is None else examples.weights / examples.weights.max()
    )
    return Targets((examples.labels[:, None] == scored).astype(np.float32), weights.astype(np.float32))


def form_committee(
    examples: Examples, targets: Targets, settings: Settings, rng: np.random.Generator, threads: Threads
) -> list[Member]:
    loss = build("loss", "logistic" if examples.n_classes == 2 else "softmax")
    objective, splits = Objective.of(loss, targets.take(examples.order)), _splits(examples, settings, rng)
    seeded = zip(splits, rng.integers(2**63, size=len(splits)).tolist(), strict=True)
    return threads.map(lambda own: Member(objective, targets, *own, labels=examples.labels), seeded)


def _splits(examples: Examples, settings: Settings, rng: np.random.Generator) -> list[Split]:
    """A member holds out one fold, and trains on the folds after it: all of them, unless the data is large.

    Members that see many rows differ little, so large data has only as many as it takes to hold out enough.
    """
    count, rows = settings.members, examples.order[rng.permutation(len(examples))]
    labels = examples.labels[rows].astype(np.min_scalar_type(examples.n_classes))
    rows = rows[np.argsort(labels, kind="stable")]
    if len(rows) < settings.min_rows_to_hold_out:
        return [(rows, rows)] * count
    if examples.groups is not None or examples.times is not None:
        splits = _splits_apart(examples, count, rng)
        splits = [(train[: max(settings.ample_rows, len(rows) // count)], held) for train, held in splits]
        return splits or [(rows, rows)] * count
    folds = [rows[start::count] for start in range(count)]
    needed = math.ceil(settings.held_out_a_class * examples.n_classes * count / len(rows))
    members = min(max(needed, settings.min_members), count)
    taken = min(count - 1, math.ceil(settings.ample_rows * count / len(rows)))
    return [
        (np.concatenate([folds[(index + 1 + i) % count] for i in range(taken)]), folds[index])
        for index in np.arange(members) * count // members
    ]


def _splits_apart(examples: Examples, count: int, rng: np.random.Generator) -> list[Split]:
    """Each member holds out whole groups, and one period of time. Few of them give fewer members, or none.

    The members are the model, so they also train on later periods: else none would see the latest rows.
    """
    rows = examples.order[rng.permutation(len(examples))]
    numberings = []
    if examples.groups is not None:
        no_columns = Table((), np.empty((len(rows), 0)))
        grouped = Examples(
            no_columns, examples.labels[rows], examples.n_classes, groups=examples.groups[rows]
        )
        folds = np.zeros(len(rows), np.int64)
        for number, (_, held) in enumerate(trial_folds(grouped, count, int(rng.integers(2**32)))):
            folds[held] = number
        numberings.append(folds)
    if examples.times is not None:
        times = np.fmax(examples.times[rows], -np.inf)
        periods = np.searchsorted(np.sort(times), times) * count // len(rows)
        numberings.append(np.unique(periods, return_inverse=True)[1])
    inside = np.array(numberings) == np.arange(count)[:, None, None]
    splits = [(rows[~own.any(axis=0)], rows[own.all(axis=0)]) for own in inside]
    return [(train, held) for train, held in splits if len(train) and len(held)]
