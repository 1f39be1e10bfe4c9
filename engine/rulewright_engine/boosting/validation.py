"""Judges the members together, each on the rows that it held out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulewright.losses import Targets
from rulewright_engine.boosting.members import Member, by_output

_MIN_SCALE, _MAX_SCALE = 0.001, 4.0
_PROBE = 0.2
_MAX_STEPS = 4


class Validation:
    """Losses are in the units of a log-likelihood, and 0 for a perfect fit."""

    def __init__(self, members: Sequence[Member], targets: Targets) -> None:
        self._members, self._objective = members, members[0].objective
        rows = np.concatenate([member.rows[member.n_train :] for member in members])
        self._targets, self.n_rows = by_output(targets.take(rows)), len(rows)
        self.first_loss = self._objective.deviance(self._targets)
        self._perfect = self._objective.value(self._sums(), self._targets) - self.first_loss

    def judge(self, scale: float) -> tuple[float, float, float]:
        """The factor on all votes that gives the least loss, sought from `scale`; that loss; the accuracy."""
        sums = self._sums()

        def loss_at(factor: float) -> float:
            return self._objective.value(sums, self._targets, factor) - self._perfect

        for _ in range(_MAX_STEPS):
            probe = _PROBE * max(scale, 0.1)
            below, loss, above = (loss_at(scale + step) for step in (-probe, 0, probe))
            slope, bend = (above - below) / 2, max(above + below - 2 * loss, 1e-12)
            better = scale + probe * min(max(-slope / bend, -4), 3)
            better = min(max(better, _MIN_SCALE), _MAX_SCALE)
            steps, scale = (better - scale) / probe, better
            if abs(steps) <= 1:  # between the probes, the parabola is as good as the loss
                loss += slope * steps + bend * steps**2 / 2
                break
        else:
            loss = loss_at(scale)
        return scale, max(loss, 0.0), self.accuracy(sums, scale)

    def accuracy(self, sums: Any, scale: float) -> float:
        """It has a meaning only if the targets are classes."""
        scores, (values, weights, _) = self._objective.scores(sums, self._targets, scale), self._targets
        if len(sums) == 1:
            right = (scores[:, 0] > 0) == (values[:, 0] > 0.5)
        else:
            right = values[np.arange(len(values)), scores.argmax(axis=1)]
        return min(float((weights * right).sum() / max(weights.sum(), 1e-30)), 1.0)

    def _sums(self) -> Any:
        return np.concatenate([member.state.scores[:, member.n_train :] for member in self._members], axis=1)
