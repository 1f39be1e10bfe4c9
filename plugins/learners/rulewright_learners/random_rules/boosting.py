"""Grows the committee's rules round by round, and decides from the held-out rows where to stop."""

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Protocol

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.estimator import Fitting
from rulewright.models.matching import Bodies
from rulewright.runtime.threads import Threads
from rulewright_learners.random_rules.members import Batch, Member
from rulewright_learners.random_rules.settings import MANY_CLASSES, Settings

_ROWS_A_CALL = 30_000_000  # bounds the time of one kernel call, during which Ctrl-C must wait


class Grower(Protocol):
    """A search at work for one member."""

    #: Between two calls, the time limit is checked.
    attempts_a_call: ClassVar[int]

    @property
    def member(self) -> Member: ...

    def screen(self) -> None:
        """Looks at which columns bear on the member's residuals."""

    def grow(self, attempts: int, rate: float) -> Batch:
        """Tries so many rules, and adds those that earn a vote to the member's state."""


class Search(Protocol):
    def grower(self, member: Member) -> Grower: ...

    def bodies(self, batches: Sequence[Batch]) -> Bodies: ...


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
    def __init__(
        self, growers: Sequence[Grower], prior: Floats, settings: Settings, threads: Threads
    ) -> None:
        self._growers, self._settings, self._threads = growers, settings, threads
        self._members = [grower.member for grower in growers]
        self._n_classes, self._log_prior = len(prior), np.log(prior).astype(np.float32)[:, None]
        self._held_labels = np.concatenate([member.held_labels for member in self._members])
        weights = np.concatenate([member.held_weights for member in self._members], dtype=np.float64)
        self._held_weight, self._held_shares = weights.sum(), weights / weights.sum()
        self.batches: list[Batch] = []
        self.curve = [Point(0, 0, 0, *self._judge(1.0))]

    def run(self, n_rules: int | None, fitting: Fitting) -> Point:
        """Returns the point up to which the rules are kept."""
        return self._until_saturated(fitting) if n_rules is None else self._until_count(n_rules, fitting)

    def _until_saturated(self, fitting: Fitting) -> Point:
        """Stops once the loss has long not fallen. On noise, the point to keep is the first."""
        start = best = self.curve[0]
        settings, pairs = self._settings, self._n_classes / 2
        least, most = settings.min_attempts * pairs, settings.max_attempts * math.sqrt(pairs)
        most = min(most, settings.ceiling_of_attempts)
        while self.curve[-1].attempts < min(max(2 * best.attempts, least), most):
            if self._is_progress(point := self._round(None, fitting), best):
                best, least = point, max(least, settings.min_attempts_with_signal)
            if fitting.out_of_time():
                break
        else:
            if best is self.curve[-1] and self._n_classes > MANY_CLASSES:
                self._warn_if_unfinished(fitting)
        if best is start:
            return start
        lowest = int(np.argmin([point.loss for point in self.curve]))
        return self.curve[min(lowest + settings.rounds_past_lowest, len(self.curve) - 1)]

    def _warn_if_unfinished(self, fitting: Fitting) -> None:
        last = self.curve[-1]
        halfway = min(self.curve, key=lambda point: abs(2 * point.attempts - last.attempts))
        if last.accuracy > halfway.accuracy + self._settings.unfinished_gain:
            fitting.warn(
                f"With {self._n_classes:,} classes, the ensemble reached its limit of rules while it was still "
                f"improving: its held-out accuracy rose from {halfway.accuracy:.0%} at {halfway.rules:,} rules to "
                f"{last.accuracy:.0%} at {last.rules:,}. Ask for more with n_rules, or join rare classes."
            )

    def _is_progress(self, point: Point, best: Point) -> bool:
        settings, start = self._settings, self.curve[0]
        # A few rows cannot gain much, however clear their pattern.
        needed = min(settings.significant, settings.decisive_share * start.loss * self._held_weight)
        return bool(
            (start.loss - point.loss) * self._held_weight > needed
            and point.loss < best.loss * (1 - settings.relative_progress) - settings.absolute_progress
        )

    def _until_count(self, n_rules: int, fitting: Fitting) -> Point:
        """Stops short if the data offer no more rules, as when all rows are alike."""
        fruitful, patience = 0, self._settings.max_barren_attempts
        while (last := self.curve[-1]).rules < n_rules and last.attempts - fruitful < patience:
            point = self._round(n_rules - last.rules, fitting)
            if point.rules > last.rules:
                fruitful = point.attempts
            if fitting.out_of_time():
                break
        return self.curve[-1]

    def _round(self, wanted: int | None, fitting: Fitting) -> Point:
        """Adds at most `wanted` rules. Rounds grow with the ensemble, so that judging them stays cheap."""
        last, settings, count = self.curve[-1], self._settings, len(self._members)
        rounds = len(self.curve) - 1
        if rounds < settings.screened_rounds or rounds % settings.screening_period == 0:
            self._threads.map(lambda grower: grower.screen(), self._growers)
        attempts = max(settings.min_round, int(settings.round_growth * last.attempts))
        most = max(1, min(self._growers[0].attempts_a_call, _ROWS_A_CALL // len(self._members[0].rows)))
        rise = settings.attempts_to_last_rate * math.sqrt(self._n_classes / 2)
        rate = float(np.interp(last.attempts, [0, rise], [settings.first_rate, settings.last_rate]))
        done = rules = 0
        while done < attempts and rules != wanted and not (done and fitting.out_of_time()):
            sizes = [min(most, attempts - done)] * count
            if wanted is not None and sum(sizes) > wanted - rules:
                sizes = [len(range(index, wanted - rules, count)) for index in range(count)]
            jobs = [
                partial(grower.grow, size, rate) for grower, size in zip(self._growers, sizes, strict=True)
            ]
            batches = self._threads.map(lambda job: job(), jobs)
            self.batches += batches
            rules += sum(map(len, batches))
            done += sizes[0]
        self.curve.append(
            Point(last.attempts + done, len(self.batches), last.rules + rules, *self._judge(last.scale))
        )
        return self.curve[-1]

    def _judge(self, scale: float) -> tuple[float, float, float]:
        """The factor on all votes that gives the least held-out loss, by Newton's method; loss; accuracy."""
        scores = np.concatenate([member.state.held_scores for member in self._members], axis=1)
        labels, weights, settings = self._held_labels, self._held_shares, self._settings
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
            low, high = max(scale / 4, settings.min_scale), min(scale + 0.5, settings.max_scale)
            better = float(np.clip(scale - change, low, high))
            if step == 7 or math.isclose(better, scale, rel_tol=0.02):
                break
            scale = better
        loss = (weights * (np.log(totals) - logits[labels, columns])).sum()
        return scale, max(float(loss), 0.0), min(float(weights[logits.argmax(axis=0) == labels].sum()), 1.0)
