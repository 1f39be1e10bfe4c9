"""One fit: its inputs, checked, and what it has to tell the user."""

from __future__ import annotations

import math
import time
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Table, Value
from rulewright.data.identifiers import is_identifier
from rulewright.data.targets import class_index
from rulewright.errors import DataError, suggest, warn
from rulewright.estimator.pinned import PinnedRule
from rulewright.hooks.parameters import Seed
from rulewright.literals import date_text
from rulewright.models import Rule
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


def usable_examples(examples: Examples) -> Examples:
    """The rows that have a label and a weight."""
    usable = examples.labels >= 0 if examples.n_classes else ~np.isnan(examples.labels)
    if examples.weights is not None:
        usable &= examples.weights > 0
    if not usable.any():
        raise DataError("No row has both a label and a weight above zero")
    if not usable.all():
        examples = examples.take(usable)
    if examples.weights is None:
        return examples
    # Weights count as rows. Weights that average less than one, such as shares, would pass for tiny data.
    weights = examples.weights / min(1.0, examples.weights.mean())
    return attrs.evolve(examples, weights=None if np.allclose(weights, 1, 1e-12, 0) else weights)


def set_apart(table: Table, roles: dict[str, Any]) -> tuple[Table, list[Any]]:
    """The table without the columns that have a role; and each role's value a row, which its column may give."""
    apart, values = set[str | None](), []
    for role, given in roles.items():
        if isinstance(given, str):
            if given not in table.positions:
                raise DataError(
                    f"{role} is {given!r}, which is not a column. {suggest(given, table.positions)}"
                )
            apart.add(given)
            given = Table((table.attribute(given),), table.column(given)[:, None]).to_frame()[given]
        elif role != "sample_weight":  # an amount may well be both the weight and a column to test
            apart.add(getattr(given, "name", None))
        values.append(given)
    others = [position for position, own in enumerate(table.attributes) if own.name not in apart]
    if not others:
        raise DataError("Every column gives weights, groups or times, and none is left for rules to test")
    if len(others) < len(table.attributes):
        table = Table(tuple(table.attributes[position] for position in others), table.values[:, others])
    return table, values


def warn_of_idle_rules(table: Table, fitting: Fitting) -> None:
    for rule in fitting.pinned:
        if not Rule(rule.conditions, "").covers(table).any():
            fitting.warn(
                f"No row matches the pinned rule `IF {conjunction_text(rule.conditions)}`, so it has no evidence."
            )


def warn_of_passing_columns(names: list[str], table: Table, fitting: Fitting) -> None:
    """Of tested columns whose values new rows will have left behind."""
    for name in names:
        attribute, cells = table.attribute(name), table.column(name)
        if attribute.is_date and not np.isnan(cells).all():
            fitting.warn(
                f"A rule tests the date {name!r}, which ends at {date_text(np.nanmax(cells))}. If new rows are later, "
                "they will all fall on one side: give the column as the time (times=, --time), or leave it out."
            )
        elif is_identifier(attribute, cells):
            fitting.warn(
                f"A rule tests {name!r}, which looks like an identifier, so new rows will have other values. "
                "Leave the column out (--ignore), or give it as the group (groups=, --group)."
            )
