"""A loss as the ensemble boosts it: from the best constant, and in units of the noise."""

from typing import Any, Self

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.losses import Loss, Targets, scores_of

_NEWTON_STEPS = 20


@attrs.frozen(eq=False)
class Objective:
    """The ensemble's votes are `sums[output, row]`, and a row's scores are `base + unit * sums`.

    Divided by `dispersion`, the loss is like a log-likelihood of independent rows, whatever the scale of the
    targets and of the weights.
    """

    loss: Loss
    base: Floats
    unit: float
    dispersion: float

    @classmethod
    def of(cls, loss: Loss, targets: Targets) -> Self:
        mean = targets.weights @ targets.values / targets.weights.sum()
        base = scores_of(loss.link, mean.astype(np.float64))
        for _ in range(_NEWTON_STEPS):  # a loss such as Huber's is not least at the mean
            scores = np.broadcast_to(base.astype(targets.values.dtype), targets.values.shape)
            gradients, curvatures = loss.derivatives(targets, scores)
            slopes, bends = (own.sum(axis=0, dtype=np.float64) for own in (gradients, curvatures))
            squares = float(np.square(gradients, dtype=np.float64).sum())
            if (slopes**2).sum() <= 1e-4 * squares:
                break
            base = base - slopes / bends
        unit = 1.0
        if loss.link == "identity":
            unit = float(np.abs(gradients).sum() / bends.sum()) or 1.0
        return cls(loss, base, unit, squares / bends.sum() or 1.0)

    def scores(self, sums: Any, targets: Targets, scale: float = 1.0) -> Floats:
        """By row and output, in the precision of the targets."""
        precision = targets.values.dtype
        scores = np.multiply(sums.T, scale * self.unit, dtype=precision)
        scores += self.base.astype(precision)
        return np.asarray(scores)

    def value(self, sums: Any, targets: Targets, scale: float = 1.0) -> float:
        return self.loss.value(targets, self.scores(sums, targets, scale)) / self.dispersion

    def deviance(self, targets: Targets) -> float:
        """How far the value at the base lies above that of a perfect fit."""
        scores = np.broadcast_to(self.base, targets.values.shape)
        loss, rows = self.loss.by_row(targets, scores)
        perfect = scores_of(loss.link, rows.values.astype(np.float64))
        return (loss.value(rows, scores) - loss.value(rows, perfect)) / self.dispersion

    def derivatives(self, sums: Any, targets: Targets) -> tuple[Any, Any]:
        """By the sums, in single precision and by output and row."""
        gradients, curvatures = self.loss.derivatives(targets, self.scores(sums, targets))
        factor = self.unit / self.dispersion
        return (
            np.ascontiguousarray(gradients.T * factor, np.float32),
            np.ascontiguousarray(curvatures.T * (factor * self.unit), np.float32),
        )
