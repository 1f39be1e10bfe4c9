"""Measures the members of a committee together, each on the rows that it held out."""

from typing import Any

import numpy as np

from rulewright.losses import Targets
from rulewright_engine.boosting.members import Member, take_targets

# The factor on the votes is sought between these bounds, by fitting parabolas to three probes of the loss.
_MIN_SCALE = 0.001
_MAX_SCALE = 4.0
_MAX_PARABOLAS = 4
# The probes lie this share of the factor apart. A factor counts as at least `_MIN_PROBED_SCALE` for that.
_PROBE_SHARE = 0.2
_MIN_PROBED_SCALE = 0.1
# One parabola moves the factor by at most so many times the distance of the probes.
_MAX_MOVE_DOWN = 4
_MAX_MOVE_UP = 3


class HeldOutLoss:
    """The loss on all members' held-out rows. It is in the units of a log-likelihood, and 0 for a perfect fit.

    Parameters
    ----------
    members : list of Member
        The committee, before it has any rules.
    targets : Targets
        The targets of all rows.
    """

    def __init__(self, members: list[Member], targets: Targets) -> None:
        self._members = members
        self._loss = members[0].loss
        self._targets = take_targets(targets, np.concatenate([member.held_out for member in members]))
        null_loss = self._loss.value(self._sums(), self._targets)
        self._perfect_loss = null_loss - self._loss.null_deviance(self._targets)

    def measure(self, scale: float) -> tuple[float, float, float]:
        """Find the best factor on all votes, starting from `scale`. Return it, with its loss and its accuracy."""
        sums = self._sums()

        def loss_at(factor: float) -> float:
            return self._loss.value(sums, self._targets, factor) - self._perfect_loss

        for _ in range(_MAX_PARABOLAS):
            probe = _PROBE_SHARE * max(scale, _MIN_PROBED_SCALE)
            below, loss, above = (loss_at(scale + step) for step in (-probe, 0, probe))
            slope = (above - below) / 2
            curvature = max(above + below - 2 * loss, 1e-12)
            vertex = scale + probe * min(max(-slope / curvature, -_MAX_MOVE_DOWN), _MAX_MOVE_UP)
            vertex = min(max(vertex, _MIN_SCALE), _MAX_SCALE)
            move = (vertex - scale) / probe
            scale = vertex
            if abs(move) <= 1:  # between the probes, the parabola is as good as the loss
                loss += slope * move + curvature * move**2 / 2
                break
        else:
            loss = loss_at(scale)
        return scale, max(loss, 0.0), self._accuracy(sums, scale)

    def _accuracy(self, sums: Any, scale: float) -> float:
        """Give the weighted share of right predictions. It has a meaning only if the targets are classes."""
        scores = self._loss.scores(sums, self._targets, scale)
        values, weights, _ = self._targets
        if len(sums) == 1:
            is_right = (scores[:, 0] > 0) == (values[:, 0] > 0.5)
        else:
            is_right = values[np.arange(len(values)), scores.argmax(axis=1)]
        return min(float((weights * is_right).sum() / max(weights.sum(), 1e-30)), 1.0)

    def _sums(self) -> Any:
        """Give the sums of votes so far, by output and held-out row."""
        return np.hstack([member.state.scores[:, member.n_train :] for member in self._members])
