"""What every way of combining rules offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Floats, Table, Value
from rulewright.models.fields import ReadCondition
from rulewright.models.matching import Bodies
from rulewright.models.parsing import Printed
from rulewright.models.printing import Line


class Predictor(ABC):
    """Rules, and how they combine. It is immutable, and takes tables in the model's types."""

    #: Its name in model files.
    kind: ClassVar[str]
    #: The first word of a line that only its printed form has. None: the print cannot be read back.
    keyword: ClassVar[str | None] = None

    #: Empty if it predicts a number.
    classes: tuple[Value, ...]

    @property
    @abstractmethod
    def bodies(self) -> Bodies:
        """Of the rules, without any default."""

    @abstractmethod
    def all_rules(self) -> Sequence[Any]:
        """The rules as objects, without any default."""

    @abstractmethod
    def predict(self, table: Table) -> NDArray[Any]:
        """The index of each row's class, or its number."""

    @abstractmethod
    def predict_proba(self, table: Table) -> Floats: ...

    @abstractmethod
    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        """For each row, the prediction and the rules behind it; of many rules, the `top` ones."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """A row for each rule."""

    @abstractmethod
    def legend(self) -> list[str]:
        """Sentences on how to read the rules."""

    @abstractmethod
    def lines(self, target: str) -> list[Line]: ...

    @abstractmethod
    def dump(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def restore(cls, stored: dict[str, Any], classes: tuple[Value, ...], read: ReadCondition) -> Self:
        """The reverse of `dump`. Raises a ValueError on damaged data."""

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        """The reverse of `lines`, without the evidence."""
        raise NotImplementedError

    @abstractmethod
    def gains(self) -> Floats:
        """What each rule contributes to the fit, on any scale."""

    def size(self) -> tuple[int, int]:
        """The numbers of rules and of conditions."""
        return len(self.bodies), int(np.sum(self.bodies.members >= 0))

    def for_attributes(self, learned: Sequence[Attribute], whole: Sequence[Attribute]) -> Self:
        """For a table that has more columns than were offered to the learner."""
        return self

    def importances(self, attributes: Sequence[Attribute]) -> Floats:
        return shared_gains(self.bodies, self.gains(), attributes)


def shared_gains(bodies: Bodies, gains: Floats, attributes: Sequence[Attribute]) -> Floats:
    """Each rule's gain, shared evenly among its conditions and their attributes, as a part of all gains."""
    used = bodies.members >= 0
    shares = np.repeat(gains / np.maximum(used.sum(axis=1), 1), used.sum(axis=1))
    by_condition = np.bincount(bodies.members[used], shares, len(bodies.conditions))
    totals = dict.fromkeys((attribute.name for attribute in attributes), 0.0)
    for condition, gain in zip(bodies.conditions, by_condition.tolist(), strict=True):
        for name in (names := tested_names(condition)):
            totals[name] += gain / len(names)
    whole = sum(totals.values()) or 1
    return np.array([total / whole for total in totals.values()])
