"""Grows the committee's rules round by round, and decides from the held-out rows where to stop."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import attrs
import numpy as np

from rulewright.losses import Targets
from rulewright.runtime.threads import Threads
from rulewright_engine.boosting.kernels import Tuning
from rulewright_engine.boosting.members import Batch, Member
from rulewright_engine.boosting.settings import Settings
from rulewright_engine.boosting.validation import Validation


class Grower(Protocol):
    """A search at work for one member."""

    @property
    def member(self) -> Member: ...

    def grow(self, attempts: int, tuning: Tuning, screen: bool) -> Batch:
        """Renews the derivatives, tries so many rules, and adds those that earn a vote to the member's scores.

        With `screen`, it first looks at which columns bear on the residuals.
        """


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
    """`batches` holds the members' rules in turn, and `curve` a point for each round."""

    def __init__(
        self,
        growers: Sequence[Grower],
        targets: Targets,
        settings: Settings,
        threads: Threads,
        out_of_time: Callable[[], bool],
    ) -> None:
        self._growers, self._settings, self._threads = growers, settings, threads
        self._out_of_time, self._n_outputs = out_of_time, targets.values.shape[1]
        self._validation = Validation([grower.member for grower in growers], targets)
        self.batches: list[Batch] = []
        self.curve = [Point(0, 0, 0, 1.0, *self._validation.judge(1.0)[1:])]
        #: Whether growth ended at the limit of attempts, while the loss was still falling.
        self.is_cut_short = False

    def until_saturated(self) -> Point:
        """Stops once the loss has long not fallen. Returns the point to keep: on noise, the first."""
        start = best = self.curve[0]
        settings, pairs = self._settings, max(self._n_outputs / 2, 1)
        least, most = settings.min_attempts * pairs, settings.max_attempts * math.sqrt(pairs)
        most = min(most, settings.ceiling_of_attempts)
        while self.curve[-1].attempts < min(max(settings.patience * best.attempts, least), most):
            if self._is_progress(point := self._round(None), best):
                best, least = point, max(least, settings.min_attempts_with_signal)
            if self._out_of_time():
                break
        else:
            self.is_cut_short = best is self.curve[-1]
        if best is start:
            return start
        lowest = int(np.argmin([point.loss for point in self.curve]))
        return self.curve[min(lowest + settings.rounds_past_lowest, len(self.curve) - 1)]

    def _is_progress(self, point: Point, best: Point) -> bool:
        settings, start = self._settings, self.curve[0]
        # A few rows cannot gain much, however clear their pattern.
        needed = min(settings.significant, start.loss / 2)
        least_fall = settings.progress * (best.loss + settings.floor * start.loss)
        return start.loss - point.loss > needed and best.loss - point.loss > least_fall

    def until_count(self, n_rules: int) -> Point:
        """Stops short if the data offer no more rules, as when all rows are alike."""
        fruitful, patience = 0, self._settings.max_barren_attempts
        while (last := self.curve[-1]).rules < n_rules and last.attempts - fruitful < patience:
            point = self._round(n_rules - last.rules)
            if point.rules > last.rules:
                fruitful = point.attempts
            if self._out_of_time():
                break
        return self.curve[-1]

    def _round(self, wanted: int | None) -> Point:
        """Adds at most `wanted` rules. Rounds grow with the ensemble, so that judging them stays cheap."""
        last, settings, count = self.curve[-1], self._settings, len(self._growers)
        rounds = len(self.curve) - 1
        screen = rounds < settings.screened_rounds or rounds % settings.screening_period == 0
        step = max(settings.batch, int(settings.batch_an_output * self._n_outputs))
        attempts = step * max(1, round(settings.round_growth * last.attempts / step))
        rise = settings.attempts_to_last_rate * math.sqrt(max(self._n_outputs / 2, 1))
        rate = settings.first_rate + (settings.last_rate - settings.first_rate) * min(last.attempts / rise, 1)
        done = rules = 0
        while done < attempts and rules != wanted and not (done and self._out_of_time()):
            sizes = [step] * count
            if wanted is not None and sum(sizes) > wanted - rules:
                sizes = [len(range(index, wanted - rules, count)) for index in range(count)]
            jobs = [
                partial(grower.grow, size, settings.tuning(rate), screen and not done)
                for grower, size in zip(self._growers, sizes, strict=True)
            ]
            batches = self._threads.map(lambda job: job(), jobs)
            self.batches += batches
            rules += sum(map(len, batches))
            done += sizes[0]
        judged = self._validation.judge(last.scale)
        self.curve.append(Point(last.attempts + done, len(self.batches), last.rules + rules, *judged))
        return self.curve[-1]
