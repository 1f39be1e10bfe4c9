"""Grows a committee's rules round by round, and decides from the held-out rows where to stop."""

import math
from collections.abc import Callable
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from rulewright.losses import Targets
from rulewright.runtime.threads import Threads
from rulewright_engine.boosting.held_out import HeldOutLoss
from rulewright_engine.boosting.kernels import RuleBatch
from rulewright_engine.boosting.members import Member

#: `grow(n_attempts, rate, screen)` tries so many rules for one member. It adds those that earn a vote to the
#: member's scores, at this learning rate, and returns them. With `screen`, it first renews the feature relevance.
GrowBatch = Callable[[int, float, bool], RuleBatch]


class Checkpoint(NamedTuple):
    """How far boosting had come after a round.

    Attributes
    ----------
    n_attempts : int
        The attempts that each member had made.
    n_batches, n_rules : int
        The batches and the rules of all members together.
    scale : float
        The factor on all votes that gives the least held-out loss.
    loss, accuracy : float
        Those of the held-out rows, with that factor.
    """

    n_attempts: int
    n_batches: int
    n_rules: int
    scale: float
    loss: float
    accuracy: float


class Boosting:
    """One run of boosting, in which all members advance in step.

    Parameters
    ----------
    members : list of Member
        The committee. They share their loss and their settings.
    make_grower : callable
        Gives a member the `GrowBatch` that finds its rules.
    targets : Targets
        The targets of all rows.
    threads : Threads
        They share the members.
    out_of_time : callable
        Once it returns true, boosting ends with the present batch.

    Attributes
    ----------
    batches : list of RuleBatch
        The rules so far: a batch of each member in turn, then the next batch of each, and so on.
    checkpoints : list of Checkpoint
        One for the start, and one for each round.
    is_cut_short : bool
        Whether boosting reached its limit of attempts while the loss was still falling.
    """

    def __init__(
        self,
        members: list[Member],
        make_grower: Callable[[Member], GrowBatch],
        targets: Targets,
        threads: Threads,
        out_of_time: Callable[[], bool],
    ) -> None:
        self._growers = threads.map(make_grower, members)
        self._settings = members[0].settings
        self._threads = threads
        self._out_of_time = out_of_time
        self._n_outputs = targets.values.shape[1]
        self._half_classes = max(self._n_outputs / 2, 1)
        self._held_out = HeldOutLoss(members, targets)
        self.batches: list[RuleBatch] = []
        self.checkpoints = [Checkpoint(0, 0, 0, *self._held_out.measure(1.0))._replace(scale=1.0)]
        self.is_cut_short = False

    def run_until_saturated(self) -> Checkpoint:
        """Boost until the loss has long not fallen, and return the checkpoint to keep. On noise, that is the start."""
        settings = self._settings
        min_attempts = settings.min_attempts * self._half_classes
        max_attempts = min(
            settings.max_attempts * math.sqrt(self._half_classes), settings.ceiling_of_attempts
        )
        start = best = latest = self.checkpoints[0]
        while latest.n_attempts < min(max(settings.patience * best.n_attempts, min_attempts), max_attempts):
            latest = self._run_round(math.inf)
            if self._is_progress(latest, best):
                best = latest
                min_attempts = max(min_attempts, settings.min_attempts_with_signal)
            if self._out_of_time():
                break
        else:
            self.is_cut_short = best is latest
        if best is start:
            return start
        lowest = np.argmin([checkpoint.loss for checkpoint in self.checkpoints])
        return self.checkpoints[: lowest + settings.rounds_past_lowest + 1][-1]

    def run_until_count(self, n_rules: int) -> Checkpoint:
        """Boost until there are so many rules, or until the data offer no more, as when all rows are alike."""
        fruitful = latest = self.checkpoints[0]
        patience = self._settings.max_barren_attempts
        while latest.n_rules < n_rules and latest.n_attempts - fruitful.n_attempts < patience:
            latest = self._run_round(n_rules)
            if latest.n_rules > fruitful.n_rules:
                fruitful = latest
            if self._out_of_time():
                break
        return latest

    def _is_progress(self, latest: Checkpoint, best: Checkpoint) -> bool:
        """Tell whether the loss is clearly below that of a constant, and has fallen enough since the last progress."""
        settings = self._settings
        first_loss = self.checkpoints[0].loss
        # A few rows cannot gain much, however clear their pattern.
        min_gain = min(settings.significant_gain, first_loss / 2)
        min_fall = settings.min_progress * (best.loss + settings.progress_floor * first_loss)
        return first_loss - latest.loss > min_gain and best.loss - latest.loss > min_fall

    def _run_round(self, max_rules: float) -> Checkpoint:
        """Grow some batches, until there are at most `max_rules` in all, and then measure the held-out loss."""
        settings = self._settings
        n_attempts, _, n_rules, scale, _, _ = self.checkpoints[-1]
        n_rounds = len(self.checkpoints) - 1
        screen = n_rounds < settings.screened_rounds or n_rounds % settings.screening_period == 0
        rise = min(n_attempts / (settings.attempts_to_last_rate * math.sqrt(self._half_classes)), 1)
        rate = settings.first_rate + (settings.last_rate - settings.first_rate) * rise
        batch_size = max(settings.min_batch_size, int(settings.batch_size_per_output * self._n_outputs))
        round_end = n_attempts + batch_size * max(1, round(settings.round_growth * n_attempts / batch_size))
        n_members = len(self._growers)
        while n_attempts < round_end and n_rules < max_rules:
            n_wanted = int(min(batch_size * n_members, max_rules - n_rules))
            sizes = [len(range(index, n_wanted, n_members)) for index in range(n_members)]
            jobs = [
                partial(grow, size, rate, screen) for grow, size in zip(self._growers, sizes, strict=True)
            ]
            for batch in self._threads.map(call, jobs):
                self.batches.append(batch)
                n_rules += len(batch.votes)
            n_attempts += sizes[0]
            screen = False
            if self._out_of_time():
                break
        checkpoint = Checkpoint(n_attempts, len(self.batches), n_rules, *self._held_out.measure(scale))
        self.checkpoints.append(checkpoint)
        return checkpoint
