"""Grows the committee's rules round by round, and decides from the held-out rows where to stop."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.threads import Threads
from rulewright_learners.random_rules.members import Batch, Member

P = dict(first=24, growth=0.25, patience=2.0, minimum=150, tol=0.005, abs=3e-4, cap=6000, keep=1.0, sig=2.0, cal=1.0)

_ROWS_A_CALL = 30_000_000  # bounds the time of one kernel call, during which Ctrl-C must wait
_ATTEMPTS_A_CALL = 1000
_MIN_SCALE, _MAX_SCALE = 0.001, 4.0
_MAX_BARREN_ATTEMPTS = 20_000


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
        self._held_weight = sum(float(member.held_weights.sum(dtype=np.float64)) for member in members)
        self.curve = [Point(0, 0, 0, *self._judge(1.0))]

    def until_saturated(self) -> Point:
        """Stops once the loss has long not fallen. Returns the point to keep, which on noise is the first."""
        start = best = self.curve[0]
        classes = max(1, len(self._log_prior) / 3)
        while self.curve[-1].attempts < min(max(P["patience"] * best.attempts, P["minimum"] * classes), P["cap"] * classes):
            point = self._round(self._round_size(), None)
            significant = (start.loss - point.loss) * self._held_weight > P["sig"]
            if significant and point.loss < best.loss * (1 - P["tol"]) - P["abs"]:
                best = point
        if best is start:
            return start
        lowest = min(point.loss for point in self.curve)
        return next(p for p in reversed(self.curve) if p.loss <= lowest + (P["keep"] - 1) * (start.loss - lowest))

    def until_count(self, n_rules: int) -> Point:
        """Stops short only if the data offer no more rules, as when all rows are alike."""
        fruitful = 0
        while (last := self.curve[-1]).rules < n_rules and last.attempts - fruitful < _MAX_BARREN_ATTEMPTS:
            point = self._round(self._round_size(), n_rules - last.rules)
            if point.rules > last.rules:
                fruitful = point.attempts
        return self.curve[-1]

    def _round_size(self) -> int:
        return max(int(P["first"]), int(P["growth"] * self.curve[-1].attempts))

    def _round(self, attempts: int, wanted: int | None) -> Point:
        last, members = self.curve[-1], self.members
        rounds = len(self.curve) - 1
        screens = rounds < 6 or rounds % 3 == 0
        most = max(1, min(_ATTEMPTS_A_CALL, _ROWS_A_CALL // members[0].codes.shape[1]))
        done = rules = 0
        while done < attempts and rules != wanted:
            sizes = [min(most, attempts - done)] * len(members)
            if wanted is not None and sum(sizes) > wanted - rules:
                sizes = [len(range(index, wanted - rules, len(members))) for index in range(len(members))]

            def work(job: tuple[Member, int], screen: bool = screens and not done) -> Batch:
                if screen:
                    job[0].screen()
                return job[0].grow(job[1], self.tables)

            batches = self.threads.map(work, zip(members, sizes, strict=True))
            self.batches += batches
            rules += sum(map(len, batches))
            done += sizes[0]
        self.curve.append(Point(last.attempts + done, len(self.batches), last.rules + rules, *self._judge(last.scale)))
        return self.curve[-1]

    def _judge(self, scale: float) -> tuple[float, float, float]:
        """The factor on all votes that gives the least held-out loss, by Newton's method; loss; accuracy."""
        scores = np.concatenate([member.held_scores for member in self.members], axis=1)
        labels = np.concatenate([member.held_labels for member in self.members])
        weights = np.concatenate([member.held_weights for member in self.members]) / np.float64(self._held_weight)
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
        return scale, float(loss), float(weights[logits.argmax(axis=0) == labels].sum())
