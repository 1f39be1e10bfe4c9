"""What lists and sets share: each row gets the outcome of the first rule that covers it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table, Value
from rulewright.models.matching import Bodies
from rulewright.models.predictor import Predictor
from rulewright.models.printing import rule_table
from rulewright.models.rules import Rule


@attrs.frozen(slots=False)
class FirstMatch(Predictor):
    """`default` takes the rows that no rule covers."""

    rules: tuple[Rule, ...]
    default: Rule
    classes: tuple[Value, ...]

    @cached_property
    def bodies(self) -> Bodies:
        return Bodies.of([rule.conditions for rule in self.rules])

    def all_rules(self) -> Sequence[Rule]:
        return self.rules

    def with_default(self) -> tuple[Rule, ...]:
        """All rules, the default last, so that the index -1 finds it."""
        return (*self.rules, self.default)

    def label_indices(self) -> list[int]:
        index = {label: position for position, label in enumerate(self.classes)}
        return [index[rule.label] for rule in self.with_default()]

    @abstractmethod
    def probabilities(self) -> Floats:
        """A row of class probabilities for each rule, the default last."""

    def apply(self, table: Table) -> Integers:
        """The index of the first rule that covers each row, or -1."""
        return self.bodies.first_match(table)

    def predict(self, table: Table) -> NDArray[Any]:
        return np.array(self.label_indices())[self.apply(table)]

    def predict_proba(self, table: Table) -> Floats:
        return self.probabilities()[self.apply(table)]

    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        frame = self.to_frame().iloc[self.apply(table)].reset_index(drop=True)
        frame.insert(0, "prediction", frame.pop("label"))
        return frame

    def to_frame(self) -> pd.DataFrame:
        return rule_table(self.with_default(), [*range(len(self.rules)), -1])

    def gains(self) -> Floats:
        """What each rule tells about the class, among the rows that reach it."""
        counts = np.array(
            [r.evidence.counts if r.evidence else [0] * len(self.classes) for r in self.with_default()]
        )
        reaching = np.cumsum(counts[::-1], axis=0)[::-1]
        return np.asarray(
            np.maximum(entropy(reaching[:-1]) - entropy(counts[:-1]) - entropy(reaching[1:]), 0)
        )


def entropy(counts: Floats) -> Floats:
    """Of all the rows counted in each row of `counts`, in nats."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(-(counts * np.log(np.maximum(shares, 1e-300))).sum(axis=1))
