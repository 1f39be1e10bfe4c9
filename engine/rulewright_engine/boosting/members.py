"""A member of the committee boosts rules on its own training rows, and holds other rows out."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from rulewright.data import Integers
from rulewright.losses import Targets
from rulewright_engine.boosting.kernels import State, Votes
from rulewright_engine.boosting.objective import Objective
from rulewright_engine.boosting.settings import MAX_CELLS, MAX_HELD_OUT_CELLS, MAX_HELD_OUT_ROWS

# Beyond this, a count for each rule and class would be most of a model's memory and of its file.
_MAX_COUNTED_CLASSES = 100


@attrs.frozen(eq=False)
class Batch:
    """Rules as arrays. `bodies` is in the terms of the search that found them."""

    bodies: Any
    votes: Votes

    def __len__(self) -> int:
        return len(self.bodies)

    @classmethod
    def first(cls, bodies: Any, room: Votes) -> Self:
        return cls(bodies, Votes(*(field[: len(bodies)] for field in room)))

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        fields = zip(*(batch.votes for batch in batches), strict=True)
        return cls(np.concatenate([batch.bodies for batch in batches]), Votes(*map(np.concatenate, fields)))


class Member:
    """`rows` are its training rows and its held-out ones, in the order of its `state`.

    Given the rows' `labels`, it counts the weight of each class that a rule covers.
    """

    def __init__(
        self,
        objective: Objective,
        targets: Targets,
        split: tuple[Integers, Integers],
        seed: int,
        labels: Integers | None = None,
    ) -> None:
        n_outputs = targets.values.shape[1]
        train = _thinned(split[0], MAX_CELLS // n_outputs)
        held = _thinned(split[1], min(MAX_HELD_OUT_ROWS, MAX_HELD_OUT_CELLS // n_outputs))
        self.objective, self.rng, self.n_train = objective, np.random.default_rng(seed), len(train)
        self.rows, bounds, self._counted = np.concatenate([train, held]), np.empty(0, np.int64), 0
        if labels is not None:
            n_classes = max(n_outputs, 2)
            parts = np.concatenate([labels[train], labels[held] + n_classes])
            self.rows = self.rows[np.argsort(parts.astype(np.min_scalar_type(2 * n_classes)), kind="stable")]
            bounds = np.append(0, np.bincount(parts, minlength=2 * n_classes).cumsum())
            self._counted = n_classes if n_classes <= _MAX_COUNTED_CLASSES else 2
        self._targets = by_output(targets.take(self.rows[: len(train)]))
        weights = targets.weights[self.rows if labels is not None and targets.weights.min() < 1 else []]
        self.state = State(
            scores=np.zeros((n_outputs, len(self.rows)), np.float32),
            aims=np.empty(len(train), np.float32),
            curvatures=np.empty(len(train), np.float32),
            turn=np.empty(3),
            mask=np.zeros(len(self.rows), np.uint8),
            random=self.rng.integers(2**63, size=1, dtype=np.uint64),
            bounds=bounds,
            weights=weights.astype(np.float32),
        )

    def derivatives(self) -> tuple[Any, ...]:
        """At the present scores, as `kernels.take_turn` reads them."""
        sums = self.state.scores[:, : self.n_train]
        gradients, curvatures = self.objective.derivatives(sums, self._targets)
        masses = np.abs(gradients).sum(axis=1) + curvatures.sum(axis=1) + np.float32(1e-20)
        dispersion = 1.0
        if not self.objective.loss.is_likelihood:  # the noise falls as the fit improves
            dispersion = float(np.square(gradients).sum() / curvatures.sum()) + 1e-6
        return gradients, curvatures, masses, dispersion

    def outputs(self, derivatives: tuple[Any, ...], attempts: int) -> Integers:
        """Shares the attempts among the outputs, by the size of their derivatives."""
        if len(masses := derivatives[2]) == 1:
            return np.zeros(attempts, np.int64)
        running = masses.cumsum(dtype=np.float64)
        marks = (np.arange(attempts) + self.rng.random()) * running[-1] / attempts
        return np.asarray(running[:-1].searchsorted(marks))

    def room_for(self, rules: int) -> Votes:
        votes, shifts, gains = np.empty((3, rules))
        return Votes(np.empty(rules, np.int64), votes, shifts, gains, np.empty((rules, 2 * self._counted)))


def by_output(targets: Targets) -> Targets:
    """Laid out in memory as the scores are."""
    return targets._replace(values=np.asfortranarray(targets.values))


def _thinned(rows: Integers, most: int) -> Integers:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]
