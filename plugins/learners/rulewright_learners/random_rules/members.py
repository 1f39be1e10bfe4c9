"""The members of the committee: each boosts rules on its own training rows, and holds other rows out."""

import math
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats, Integers, Table
from rulewright.data.splits import Split, trial_folds
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_learners.random_rules.kernels import State, Votes
from rulewright_learners.random_rules.settings import MANY_CLASSES, Settings

# Beyond this, a count for each rule and class would be most of a model's memory and of its file.
_MAX_COUNTED_CLASSES = 100


@attrs.frozen(eq=False)
class Batch:
    """Rules as arrays. `bodies` is in the terms of the search that found them."""

    bodies: Any
    labels: Integers
    votes: Floats
    gains: Floats
    #: The weight covered, as in an `Ensemble`.
    counts: Any
    #: By rule, for training and for held-out rows: the weight covered of the rule's class, and of all.
    correct: Floats
    covered: Floats
    #: What came with these rules, added to each class on all rows.
    shifts: Floats

    def __len__(self) -> int:
        return len(self.labels)


class Member:
    """`rows` are its training rows and its held-out ones, in the order of its `state`."""

    def __init__(self, examples: Examples, train: Integers, held: Integers, rng: np.random.Generator) -> None:
        self.rng, self.n_train, self.holds_out = rng, len(train), train[0] != held[0]
        n_classes = self.n_classes = examples.n_classes
        self._counted = n_classes if n_classes <= _MAX_COUNTED_CLASSES else 2
        parts = np.concatenate([examples.labels[train], examples.labels[held] + n_classes])
        order = np.argsort(parts.astype(np.min_scalar_type(2 * n_classes)), kind="stable")
        self.rows = np.concatenate([train, held])[order]
        weights = np.ones(len(order)) if examples.weights is None else examples.weights[self.rows]
        # No row may pass for more than one on average, or noise would look significant.
        self._mean_weight = 1.0 if examples.weights is None else max(float(examples.weights.mean()), 1.0)
        weights = (weights / self._mean_weight).astype(np.float32)
        self.held_labels, self.held_weights = examples.labels[self.rows[len(train) :]], weights[len(train) :]
        self.state = State(
            bounds=np.append(0, np.bincount(parts, minlength=2 * n_classes).cumsum()),
            weights=weights,
            weighted=examples.weights is not None,
            odds=np.repeat(class_prior(examples).astype(np.float32)[:, None], len(train), axis=1),
            held_scores=np.zeros((n_classes, len(held)), np.float32),
            rest=np.empty(len(train), np.float32),
            residuals=np.empty(len(train), np.int32),
            curvatures=np.empty(len(train), np.int32),
            unit=2.0**30 / max(float(weights.max()), 1),
            mask=np.zeros(len(order), np.uint8),
            missed=np.empty(n_classes),
            turn=np.array([-1, 0]),
            turns_a_weighing=n_classes // 4 if n_classes > MANY_CLASSES else 1,
        )

    def room_for(self, rules: int) -> Votes:
        counts, shifts = np.empty((rules, 2 * self._counted)), np.zeros(self.n_classes)
        return Votes(np.empty(rules, np.int64), np.empty(rules), np.empty(rules), counts, shifts)

    def batch(self, bodies: Any, out: Votes) -> Batch:
        """The rules with these bodies, which are the first in `out`."""
        kept = len(bodies)
        labels, counts = out.labels[:kept], out.counts[:kept].reshape(kept, 2, self._counted)
        counts = counts * self._mean_weight
        narrowest = np.float64 if self.state.weighted else np.min_scalar_type(len(self.rows))
        return Batch(
            bodies,
            labels,
            out.votes[:kept],
            out.gains[:kept],
            counts=counts.sum(axis=1).round(8).astype(narrowest),
            correct=counts[np.arange(kept), :, labels if self._counted == self.n_classes else 0],
            covered=counts.sum(axis=2),
            shifts=out.shifts,
        )


def class_prior(examples: Examples) -> Floats:
    """A class without any weight gets a share that is tiny, but has a logarithm."""
    totals = examples.class_totals()
    return np.asarray(np.maximum(totals / totals.sum(), 1e-12))


def form_committee(
    examples: Examples, settings: Settings, rng: np.random.Generator, threads: Threads
) -> list[Member]:
    splits = _splits(examples, settings, rng)
    generators = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(splits))]

    def member(index: int) -> Member:
        train, held = splits[index]
        most_held = min(settings.max_held_out_rows, settings.max_held_out_cells / examples.n_classes)
        held = held[:: math.ceil(len(held) / most_held)]
        if len(train) > (most := settings.max_cells // examples.n_classes):
            train = train[np.arange(most) * len(train) // most]
        return Member(examples, train, held, generators[index])

    return threads.map(member, range(len(splits)))


def _splits(examples: Examples, settings: Settings, rng: np.random.Generator) -> list[Split]:
    """Member i holds out fold i, and trains on the folds after it: all of them, unless the data is large."""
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
    taken = min(count - 1, math.ceil(settings.ample_rows * count / len(rows)))
    return [
        (np.concatenate([folds[(index + 1 + i) % count] for i in range(taken)]), folds[index])
        for index in range(count)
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
