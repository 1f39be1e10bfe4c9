"""A loss as boosting sees it: starting from the best constant, and measured in units of the noise."""

from typing import Any

import numpy as np

from rulewright.losses import Loss, Targets, scores_of

_MAX_NEWTON_STEPS = 20
# The best constant is found once the squared sum of the gradients is this share of the sum of their squares.
_TOLERANCE = 1e-4


class ScaledLoss:
    """A loss as a function of the sums of votes, whatever the scale of the targets and of the weights.

    The methods take `sums[output, row]`. A row's scores are `base + unit * sums`.

    Parameters
    ----------
    loss : Loss
        The loss of the scores.
    targets : Targets
        The targets from which the base and the scales are estimated.

    Attributes
    ----------
    base : ndarray of shape (n_outputs,)
        The constant scores with the least loss.
    unit : float
        What a vote of 1 adds to a score: for the identity link the typical error, and otherwise 1.
    dispersion : float
        Divided by this, the loss is like a log-likelihood of independent rows.
    """

    def __init__(self, loss: Loss, targets: Targets) -> None:
        self.loss = loss
        mean = targets.weights @ targets.values / targets.weights.sum()
        self.base = scores_of(loss.link, mean.astype(np.float64))
        for _ in range(_MAX_NEWTON_STEPS):  # a loss such as Huber's is not least at the mean
            scores = np.broadcast_to(self.base.astype(targets.values.dtype), targets.values.shape)
            gradients, curvatures = loss.derivatives(targets, scores)
            total_gradient = gradients.sum(axis=0, dtype=np.float64)
            total_curvature = curvatures.sum(axis=0, dtype=np.float64)
            squares = float(np.square(gradients, dtype=np.float64).sum())
            if (total_gradient**2).sum() <= _TOLERANCE * squares:
                break
            self.base = self.base - total_gradient / total_curvature
        self.dispersion: float = squares / total_curvature.sum() or 1.0
        self.unit = 1.0
        if loss.link == "identity":
            self.unit = float(np.abs(gradients).sum() / total_curvature.sum()) or 1.0

    def scores(self, sums: Any, targets: Targets, scale: float = 1.0) -> Any:
        """Give `scores[row, output]` in the precision of the targets, with all votes multiplied by `scale`."""
        dtype = targets.values.dtype
        scores = np.multiply(sums.T, scale * self.unit, dtype=dtype)
        scores += self.base.astype(dtype)
        return scores

    def value(self, sums: Any, targets: Targets, scale: float = 1.0) -> float:
        """Give the loss, with all votes multiplied by `scale`."""
        return self.loss.value(targets, self.scores(sums, targets, scale)) / self.dispersion

    def null_deviance(self, targets: Targets) -> float:
        """Give how far the loss of the base lies above that of a perfect fit."""
        scores = np.broadcast_to(self.base, targets.values.shape)
        loss, row_targets = self.loss.by_row(targets, scores)
        perfect = scores_of(loss.link, row_targets.values.astype(np.float64))
        return (loss.value(row_targets, scores) - loss.value(row_targets, perfect)) / self.dispersion

    def derivatives(self, sums: Any, targets: Targets) -> tuple[Any, Any]:
        """Give the gradients and the curvatures by the sums, shaped like those and in single precision."""
        gradients, curvatures = self.loss.derivatives(targets, self.scores(sums, targets))
        factor = self.unit / self.dispersion
        return (
            np.ascontiguousarray(gradients.T * factor, np.float32),
            np.ascontiguousarray(curvatures.T * (factor * self.unit), np.float32),
        )
