"""The context of one fit: its classes, pinned rules and deadline, and what it has to tell the user."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import attrs
import numpy as np

from rulewright.data import Floats, Value
from rulewright.data.targets import (
    ask_for_bad_class,
    class_index,
    is_balanced,
    is_yes,
    rarest_class,
    refuse_backward_class,
)
from rulewright.errors import warn
from rulewright.hooks.parameters import Seed
from rulewright.models.rules import Body, Slope
from rulewright.search import Examples

RandomSeed = Seed | np.random.RandomState | np.random.Generator | None
#: Rules in the printed syntax: text, lines of text, or the path of a file.
Pinned = Annotated[str | list[str] | Path | None, "text is never taken for a path"]


@attrs.frozen
class PinnedRule:
    """A rule that the user gave, with whatever followed its THEN. Classes are given by their index.

    Attributes
    ----------
    conditions : tuple of Condition
        The rule's body.
    label : int or None
        The class of `THEN target = label`, or the one that `by_class` favours.
    points : float or None
        The number of `THEN +3`.
    by_class : tuple of int or None
        The points for each class, from `THEN +3 for a, -1 for b`.
    about : int or None
        The class whose risk the rule states, or for which a line SCORE says that its points count.
    factor : float or None
        The number of `THEN x 1.4`.
    name : str or None
        The rule's name.
    slope : Slope or None
        The limits and the step of its slope. A rule with a slope has no other points, unless it states them.
    per_step : PinnedRule or None
        The same rule, as if it ended with the points of one step.
    """

    conditions: Body
    label: int | None = None
    points: float | None = None
    by_class: tuple[int, ...] | None = None
    about: int | None = None
    factor: float | None = None
    name: str | None = None
    slope: Slope | None = None
    per_step: PinnedRule | None = None


@attrs.define
class Fitting:
    """What a learner gets beside its examples.

    Attributes
    ----------
    classes : tuple
        The classes that the examples' labels index, or none for a numeric target.
    pinned : list of PinnedRule
        The rules that the user wants kept.
    time_limit : float or None
        The seconds that the fit may take.
    notes : list of str
        Sentences that the model keeps, and prints below its rules.
    reading : mapping
        The options with which the file was read, and the columns of the per-row inputs.
    target : str or None
        The name of the target, if it has one.
    is_trial : bool
        Whether this fit only serves to measure the optimism of the real one. A trial gives no warnings.
    class_factors : ndarray or None
        If the model is for other shares of the classes than the examples have: the factor on each class's weights.
    row_weight : float
        How much of the examples' weight is worth one independent row, if the learner has found that.
    fills : dict
        For columns whose few gaps the learner has filled, the value that it took.
    """

    classes: tuple[Value, ...]
    pinned: list[PinnedRule] = attrs.field(factory=list)
    time_limit: float | None = None
    notes: list[str] = attrs.field(factory=list)
    reading: Mapping[str, Any] = attrs.field(factory=dict)
    target: str | None = None
    is_trial: bool = False
    class_factors: Floats | None = None
    row_weight: float = 1.0
    fills: dict[str, Value] = attrs.field(factory=dict)
    _began: float = attrs.field(factory=time.monotonic)
    _stopped: bool = False

    def note(self, *sentences: str) -> None:
        """Add sentences to the model's notes, each only once."""
        self.notes += [sentence for sentence in sentences if sentence not in self.notes]

    def warn(self, sentence: str) -> None:
        """Add a note, and give it as a warning too."""
        if not self.is_trial:
            warn(sentence)
        self.note(sentence)

    def for_trial(self) -> Fitting:
        """Give the context for a trial, which shares this fit's deadline."""
        return attrs.evolve(self, notes=[], is_trial=True)

    def seconds_left(self) -> float:
        """Give the time until the deadline, which is infinite if there is none."""
        return (self.time_limit or math.inf) - (time.monotonic() - self._began)

    def out_of_time(self) -> bool:
        """Tell whether to finish with the best model so far. The first time that it is so, the user is warned."""
        if not self._stopped and self.seconds_left() < 0:
            self._stopped = True
            self.warn(
                f"The fit stopped at its time limit of {self.time_limit:g} s; this is the best model so far."
            )
        return self._stopped

    def positive(
        self,
        label: Value | None,
        examples: Examples,
        monotonic: bool = False,
        flags: bool = True,
        is_bad: bool = False,
    ) -> int:
        """Choose the class of interest: the one that the user named, or else the rarest.

        Parameters
        ----------
        label : str, number, bool or None
            The class that the user named.
        examples : Examples
            The training rows.
        monotonic : bool
            Whether there are monotonic constraints. In scikit-learn, those speak of the last class.
        flags : bool
            Whether the learner flags cases. If not, it states risks. Of two classes, it then takes the last
            where they are balanced or there are constraints.
        is_bad : bool
            Whether a setting treats the class as the bad one, as the credit scale does. It is then the rarer of two,
            and must be named if they are balanced, unless a learner flags it and it is 1, true or yes.

        Returns
        -------
        int
            The index of the class. Of equally rare classes, it is the last.

        Raises
        ------
        ConfigError
            If a direction depends on the class, and the rows do not settle which it is.
        """
        if label is not None:
            return class_index(label, self.classes, "positive")
        totals = examples.class_totals()
        rarest = rarest_class(totals)
        if len(totals) != 2:
            return rarest
        if not (flags or is_bad):
            return 1 if monotonic or is_balanced(totals) else rarest

        first, last = self.classes
        if is_bad and is_balanced(totals) and not (flags and is_yes(self.classes[rarest])):
            raise ask_for_bad_class(
                f"{first!r} and {last!r} are about equally common, so either may be the bad class"
            )
        if monotonic and rarest == 0:
            raise ask_for_bad_class(
                f"monotonic_cst could speak of the rarer class {first!r}, or of the last class {last!r}, as it does "
                "in scikit-learn"
            )
        refuse_backward_class(self.classes[rarest], self.classes[1 - rarest], self.target)
        return rarest


def make_rng(random_state: RandomSeed) -> np.random.Generator:
    """Make a generator from any `random_state` that scikit-learn or NumPy accepts."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, dtype=np.uint32))
    return np.random.default_rng(random_state)
