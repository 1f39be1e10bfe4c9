"""One fit: its classes, pinned rules and deadline, and what it has to tell the user."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from rulewright.data import Value
from rulewright.data.targets import class_index
from rulewright.errors import ConfigError, warn
from rulewright.hooks.parameters import Seed
from rulewright.pipeline.pinned import PinnedRule
from rulewright.search import Examples

RandomSeed = Seed | np.random.RandomState | np.random.Generator | None

_ABOUT_EVEN = 0.4


@attrs.define
class Fitting:
    """What a learner gets beside its examples. `classes` is empty for a numeric target."""

    classes: tuple[Value, ...]
    pinned: list[PinnedRule] = attrs.field(factory=list)
    time_limit: float | None = None
    #: Sentences that the model keeps, and prints below its rules.
    notes: list[str] = attrs.field(factory=list)
    #: The options with which the file was read, and the columns that have a role.
    reading: Mapping[str, Any] = attrs.field(factory=dict)
    #: The name of the target, if it has one.
    target: str | None = None
    #: Nothing is said of a trial, whose model only measures the optimism of the real one.
    is_trial: bool = False
    _began: float = attrs.field(factory=time.monotonic)
    _stopped: bool = False

    def note(self, *sentences: str) -> None:
        self.notes += [sentence for sentence in sentences if sentence not in self.notes]

    def warn(self, sentence: str) -> None:
        """A note that is also a warning."""
        if not self.is_trial:
            warn(sentence)
        self.note(sentence)

    def for_trial(self) -> Fitting:
        return attrs.evolve(self, notes=[], is_trial=True)

    def seconds_left(self) -> float:
        return (self.time_limit or math.inf) - (time.monotonic() - self._began)

    def out_of_time(self) -> bool:
        """Once this is true, finish with the best model so far. The user is told."""
        if not self._stopped and self.seconds_left() < 0:
            self._stopped = True
            self.warn(
                f"The fit stopped at its time limit of {self.time_limit:g} s; this is the best model so far."
            )
        return self._stopped

    def positive(
        self, label: Value | None, examples: Examples, monotonic: bool = False, flags: bool = True
    ) -> int:
        """The index of the class that the user named, or else of the rarest. Of equals, the last.

        Of two classes, risks speak of the last one if they are about even or `monotonic`, as in scikit-learn.
        A learner that `flags` cases keeps to the rarer, and asks if a constraint might be meant for the other.
        """
        if label is not None:
            return class_index(label, self.classes, "positive")
        totals = examples.class_totals()
        rarest = len(totals) - 1 - int(np.where(totals > 0, totals, np.inf)[::-1].argmin())
        if len(totals) != 2 or rarest == 1:
            return rarest
        if monotonic and flags:
            raise ConfigError(
                f"monotonic_cst could speak of the rarer class {self.classes[0]!r}, which a set flags by default, or "
                f"of the last class {self.classes[1]!r}, as for other learners. Name the class with positive.",
                ("positive",),
            )
        return int(not flags and (monotonic or totals[0] >= _ABOUT_EVEN * totals.sum()))


def make_rng(random_state: RandomSeed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, dtype=np.uint32))
    return np.random.default_rng(random_state)
