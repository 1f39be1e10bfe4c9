"""A member of the committee, which boosts rules on its own training rows and holds other rows out."""

from typing import Any

import numpy as np

from rulewright.data import Integers
from rulewright.losses import Targets
from rulewright_engine.boosting.kernels import Derivatives, MemberState, RuleBatch, empty_tests
from rulewright_engine.boosting.loss import ScaledLoss
from rulewright_engine.boosting.settings import BoostingSettings

# Beyond this, a count for each rule and class would be most of a model's memory and of its file.
_MAX_COUNTED_CLASSES = 100


class Member:
    """The rows of one member, and what its votes add up to on them.

    Parameters
    ----------
    loss : ScaledLoss
        The loss to lower.
    targets : Targets
        The targets of all rows. The largest weight is 1.
    settings : BoostingSettings
        The tuned constants.
    split : tuple of ndarray
        The member's training rows and its held-out rows. Each part is thinned if it is too large.
    seed : int
        The seed of its random draws.
    labels : ndarray of shape (n_rows,), optional
        The class of each row. With them, the member counts the weight of each class that a rule covers.

    Attributes
    ----------
    rows : ndarray
        The `n_train` training rows, and then the `held_out` rows. With labels, each part is sorted by class.
    state : MemberState
        The arrays that the kernels work on, in the order of `rows`.
    """

    def __init__(
        self,
        loss: ScaledLoss,
        targets: Targets,
        settings: BoostingSettings,
        split: tuple[Integers, Integers],
        seed: int,
        labels: Integers | None = None,
    ) -> None:
        self.loss = loss
        self.settings = settings
        self.rng = np.random.default_rng(seed)
        n_outputs = len(loss.base)
        training = _thin(split[0], settings.max_cells // n_outputs)
        held_out = _thin(split[1], min(settings.max_held_out_rows, settings.max_held_out_cells // n_outputs))
        self.n_train = len(training)
        self.rows = np.concatenate([training, held_out])
        self._n_counted_classes = 0
        class_starts = np.empty(0, np.int64)
        weights = np.empty(0)
        if labels is not None:
            n_classes = max(n_outputs, 2)
            self._n_counted_classes = n_classes if n_classes <= _MAX_COUNTED_CLASSES else 2
            keys = np.concatenate([labels[training], labels[held_out] + n_classes])
            # NumPy sorts narrow integers in linear time.
            self.rows = self.rows[np.argsort(keys.astype(np.min_scalar_type(2 * n_classes)), kind="stable")]
            class_starts = np.append(0, np.bincount(keys, minlength=2 * n_classes).cumsum())
            if targets.weights.min() < 1:
                weights = targets.weights[self.rows]
        self.held_out = self.rows[self.n_train :]
        self._targets = take_targets(targets, self.rows[: self.n_train])
        self.state = MemberState(
            scores=np.zeros((n_outputs, len(self.rows)), np.float32),
            intercepts=np.empty(self.n_train, np.float32),
            curvatures=np.empty(self.n_train, np.float32),
            totals=np.empty(3),
            mask=np.zeros(len(self.rows), np.uint8),
            random=self.rng.integers(2**63, size=1, dtype=np.uint64),
            class_starts=class_starts,
            weights=weights.astype(np.float32),
        )

    def derivatives(self) -> Derivatives:
        """Compute the derivatives of the loss on the training rows, at the present scores."""
        gradients, curvatures = self.loss.derivatives(self.state.scores[:, : self.n_train], self._targets)
        masses = np.abs(gradients).sum(axis=1) + curvatures.sum(axis=1) + np.float32(1e-20)
        dispersion = 1.0
        if not self.loss.loss.is_likelihood:  # the noise falls as the fit improves
            dispersion = float(np.square(gradients).sum() / curvatures.sum()) + 1e-6
        return Derivatives(gradients, curvatures, masses, dispersion)

    def draw_outputs(self, derivatives: Derivatives, n_attempts: int) -> Any:
        """Choose an output for each attempt, in ascending order. Those with larger derivatives get more."""
        if len(derivatives.masses) == 1:
            return np.zeros(n_attempts, np.int64)
        cumulative = derivatives.masses.cumsum(dtype=np.float64)
        marks = (np.arange(n_attempts) + self.rng.random()) * cumulative[-1] / n_attempts
        return cumulative[:-1].searchsorted(marks)

    def empty_batch(self, n_rules: int) -> RuleBatch:
        """Allocate the memory for so many rules."""
        votes, shifts, gains = np.empty((3, n_rules))
        counts = np.empty((n_rules, 2 * self._n_counted_classes))
        return RuleBatch(empty_tests(n_rules), np.empty(n_rules, np.int64), votes, shifts, gains, counts)


def take_targets(targets: Targets, rows: Integers) -> Targets:
    """Select the targets of some rows, and lay them out in memory by output, as a member's scores are."""
    taken = targets.take(rows)
    return taken._replace(values=np.asfortranarray(taken.values))


def _thin(rows: Integers, max_rows: int) -> Integers:
    """Keep at most so many rows, evenly spaced."""
    return rows if len(rows) <= max_rows else rows[np.arange(max_rows) * len(rows) // max_rows]
