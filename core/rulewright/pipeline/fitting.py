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
from rulewright.errors import warn
from rulewright.hooks.parameters import Seed
from rulewright.pipeline.pinned import PinnedRule
from rulewright.search import Examples

RandomSeed = Seed | np.random.RandomState | np.random.Generator | None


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
    _began: float = attrs.field(factory=time.monotonic)
    _stopped: bool = False

    def note(self, *sentences: str) -> None:
        self.notes += [sentence for sentence in sentences if sentence not in self.notes]

    def warn(self, sentence: str) -> None:
        """A note that is also a warning."""
        warn(sentence)
        self.note(sentence)

    def out_of_time(self) -> bool:
        """Once this is true, finish with the best model so far. The user is told."""
        if not self._stopped and time.monotonic() - self._began > (self.time_limit or math.inf):
            self._stopped = True
            self.warn(
                f"The fit stopped at its time limit of {self.time_limit:g} s; this is the best model so far."
            )
        return self._stopped

    def positive(self, label: Value | None, examples: Examples) -> int:
        """The index of the class that the user named, or else of the rarest. Of equals, the last."""
        if label is None:
            totals = examples.class_totals()
            return len(totals) - 1 - int(np.where(totals > 0, totals, np.inf)[::-1].argmin())
        return class_index(label, self.classes, "positive")


def make_rng(random_state: RandomSeed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, dtype=np.uint32))
    return np.random.default_rng(random_state)
