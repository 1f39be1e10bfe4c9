"""Grows the committee's rules round by round, and decides from the held-out rows where to stop."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.threads import Threads
from rulewright_learners.random_rules.members import Batch, Member

# An attempt is one try at a rule by each member.
_MIN_ROUND, _ROUND_GROWTH = 24, 0.25
_MIN_ATTEMPTS, _MAX_ATTEMPTS = 300, 5000
# Among many attributes, the weaker ones show only once the strongest is fitted.
_MIN_ATTEMPTS_WITH_SIGNAL = 1000
# Progress is a fall of the loss by this share, and by this much.
_RELATIVE_PROGRESS, _ABSOLUTE_PROGRESS = 0.005, 0.0003
# The held-out log-likelihood that rules must gain over the prior: about two standard errors.
_SIGNIFICANT = 2.0
# The members' average bears more fitting than each one, whose loss the curve shows.
_ROUNDS_PAST_LOWEST = 2

# The learning rate rises, so that noisy data, which stop early, get only small steps.
_FIRST_RATE, _LAST_RATE, _ATTEMPTS_TO_LAST_RATE = 0.04, 0.3, 1500

_ROWS_A_CALL = 30_000_000  # bounds the time of one kernel call, during which Ctrl-C must wait
_ATTEMPTS_A_CALL = 1000
_CLASSES_A_PASS = 32  # so many classes cost an attempt about as much as its own pass over the rows
_MAX_COUNTS = 20_000_000  # a rule keeps one for each class
_MIN_SCALE, _MAX_SCALE = 0.001, 4.0
_MAX_BARREN_ATTEMPTS = 2000


@attrs.frozen
class Point:
    """The state after a round. `loss` and `accuracy` are held out, with all votes multiplied by `scale`."""

    attempts: int
    batches: int
    rules: int
    scale: float
    loss: float
    accuracy: float


class Boosting:
    def __init__(self, members: Sequence[Member], prior: Floats, tables: Any, threads: Threads) -> None:
        self.members, self.tables, self.threads = members, tables, threads
        self.batches: list[Batch] = []
        self._log_prior = np.log(prior).astype(np.float32)[:, None]
        self._held_labels = np.concatenate([member.held_labels for member in members])
        weights = np.concatenate([member.held_weights for member in members], dtype=np.float64)
        self._held_weight, self._held_shares = weights.sum(), weights / weights.sum()
        self.curve = [Point(0, 0, 0, *self._judge(1.0))]

    def until_saturated(self) -> Point:
        """Stops once the loss has long not fallen. Returns the point to keep, which on noise is the first."""
        start = best = self.curve[0]
        n_classes = len(self._log_prior)
        least = _MIN_ATTEMPTS * n_classes / 2
        most = min(_MAX_ATTEMPTS * math.sqrt(n_classes / 2), _MAX_COUNTS / n_classes / len(self.members))
        while self.curve[-1].attempts < min(max(2 * best.attempts, least), most):
            point = self._round(None)
            significant = (start.loss - point.loss) * self._held_weight > _SIGNIFICANT
            if significant and point.loss < best.loss * (1 - _RELATIVE_PROGRESS) - _ABSOLUTE_PROGRESS:
                best, least = point, max(least, _MIN_ATTEMPTS_WITH_SIGNAL)
        if best is start:
            return start
        lowest = int(np.argmin([point.loss for point in self.curve]))
        return self.curve[min(lowest + _ROUNDS_PAST_LOWEST, len(self.curve) - 1)]

    def until_count(self, n_rules: int) -> Point:
        """Stops short only if the data offer no more rules, as when all rows are alike."""
        fruitful = 0
        while (last := self.curve[-1]).rules < n_rules and last.attempts - fruitful < _MAX_BARREN_ATTEMPTS:
            point = self._round(n_rules - last.rules)
            if point.rules > last.rules:
                fruitful = point.attempts
        return self.curve[-1]

    def _round(self, wanted: int | None) -> Point:
        """Adds at most `wanted` rules. Rounds grow with the ensemble, so that judging them stays cheap."""
        last, members = self.curve[-1], self.members
        attempts = max(_MIN_ROUND, int(_ROUND_GROWTH * last.attempts))
        rounds = len(self.curve) - 1
        # Evidence on the columns is strongest while the residuals are large.
        screens = rounds < 6 or rounds % 3 == 0
        effort = members[0].codes.shape[1] * math.ceil(len(self._log_prior) / _CLASSES_A_PASS)
        most = max(1, min(_ATTEMPTS_A_CALL, _ROWS_A_CALL // effort))
        rise = _ATTEMPTS_TO_LAST_RATE * math.sqrt(len(self._log_prior) / 2)
        rate = float(np.interp(last.attempts, [0, rise], [_FIRST_RATE, _LAST_RATE]))
        done = rules = 0
        while done < attempts and rules != wanted:
            sizes = [min(most, attempts - done)] * len(members)
            if wanted is not None and sum(sizes) > wanted - rules:
                sizes = [len(range(index, wanted - rules, len(members))) for index in range(len(members))]

            def work(job: tuple[Member, int], screen: bool = screens and not done) -> Batch:
                if screen:
                    job[0].screen()
                return job[0].grow(job[1], self.tables, rate)

            batches = self.threads.map(work, zip(members, sizes, strict=True))
            self.batches += batches
            rules += sum(map(len, batches))
            done += sizes[0]
        self.curve.append(
            Point(last.attempts + done, len(self.batches), last.rules + rules, *self._judge(last.scale))
        )
        return self.curve[-1]

    def _judge(self, scale: float) -> tuple[float, float, float]:
        """The factor on all votes that gives the least held-out loss, by Newton's method; loss; accuracy."""
        scores = np.concatenate([member.held_scores for member in self.members], axis=1)
        labels, weights = self._held_labels, self._held_shares
        columns = np.arange(len(labels))
        scores -= scores[labels, columns]
        for step in range(8):
            logits = self._log_prior + np.float32(scale) * scores
            logits -= logits.max(axis=0)
            chances = np.exp(np.maximum(logits, -60))
            totals = chances.sum(axis=0)
            chances *= scores
            slopes = chances.sum(axis=0) / totals
            bends = (chances * scores).sum(axis=0) / totals - slopes**2
            change = (weights * slopes).sum() / max((weights * bends).sum(), 1e-12)
            better = float(np.clip(scale - change, max(scale / 4, _MIN_SCALE), min(scale + 0.5, _MAX_SCALE)))
            if step == 7 or math.isclose(better, scale, rel_tol=0.02):
                break
            scale = better
        loss = (weights * (np.log(totals) - logits[labels, columns])).sum()
        return scale, max(float(loss), 0.0), min(float(weights[logits.argmax(axis=0) == labels].sum()), 1.0)
