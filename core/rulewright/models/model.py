"""A fitted model: rules, and what they know of the data that they came from."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions.expressions import Either, IsMissing, OneOf
from rulewright.data import Attribute, Floats, Table, Value
from rulewright.data.frames import as_matrix, conform_table, has_names, report_unseen
from rulewright.data.percents import fraction_doubts
from rulewright.errors import DataError, warn
from rulewright.hooks.parameters import check_settings
from rulewright.hooks.registry import installed
from rulewright.literals import printable, value_text
from rulewright.models.predictor import Predictor
from rulewright.models.printing import aligned

Columns = Literal["named", "positional", "partial"]

_NOTE_WIDTH = 116


@attrs.frozen(eq=False, slots=False)
class Model:
    """Its methods take raw data: a frame, an array or a table.

    columns: "partial" for printed rules, which know only the columns and categories that they test.
    learner, parameters: what made it, as JSON data. Printed rules name no learner.
    notes: what the fit found and warned of.
    reading: the options with which its file was read.
    rows, gaps: the training rows, and the share of them in which each tested column was missing.
    """

    predictor: Predictor
    target: str
    attributes: tuple[Attribute, ...]
    columns: Columns
    learner: str | None = None
    parameters: Mapping[str, Any] = attrs.field(factory=dict)
    notes: tuple[str, ...] = ()
    reading: Mapping[str, Any] = attrs.field(factory=dict)
    rows: float | None = None
    gaps: Mapping[str, float] = attrs.field(factory=dict)

    @property
    def classes(self) -> tuple[Value, ...]:
        return self.predictor.classes

    def needed_attributes(self) -> list[str]:
        """The names of the columns that the rules test."""
        return list(self.predictor.bodies.attribute_names)

    def table(self, X: Any, owner: str = "the model") -> Table:
        """`X`, ready for the rules. Columns match by name where both sides have names, else by position."""
        X = as_matrix(X)
        if self.columns == "partial":
            return conform_table(
                X if has_names(X) else pd.DataFrame(X), self.attributes, self._needed, by_name=True
            )
        by_name = isinstance(X, Table) or (self.columns == "named" and has_names(X))
        if not by_name and X.shape[1] != len(self.attributes):
            raise DataError(
                f"X has {X.shape[1]} features, but {owner} is expecting {len(self.attributes)} features as input"
            )
        table = conform_table(X, self.attributes, self._needed, by_name)
        report_unseen(table, self.attributes)
        for _, doubt in () if isinstance(X, Table) else fraction_doubts(table, self.reading):
            warn(doubt)
        return table

    def predict(self, X: Any) -> NDArray[Any]:
        predicted = self.predictor.predict(self.table(X))
        return class_array(self.classes)[predicted] if self.classes else predicted

    def predict_proba(self, X: Any) -> Floats:
        return self.predictor.predict_proba(self.table(X))

    def explain(self, X: Any, top: int | None = None) -> pd.DataFrame:
        frame = self.predictor.explain(self.table(X), top)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def export(self, name: str, **settings: Any) -> str:
        """As the registered export of this name gives it."""
        export = installed().find("export", name)
        return str(
            export.factory(self, **check_settings(f"the export {name!r}", export.parameters, settings))
        )

    def legend(self) -> list[str]:
        how, *rest = self.predictor.legend()
        tests = [condition.expression() for condition in self.predictor.bodies.conditions]
        unless = " unless it says so" * any(isinstance(test, IsMissing | Either) for test in tests)
        sets = " and not in" * any(
            isinstance(test, OneOf) and test.negated and test.values[1:] != () for test in tests
        )
        return [
            how,
            f"A missing value satisfies no condition{unless}; an unseen category satisfies only !={sets}.",
            *rest,
        ]

    def __str__(self) -> str:
        """The text that `read_model` reads back."""
        tested = (own for condition in self.predictor.bodies.conditions for own in condition.attributes())
        orders = [
            f"ORDER {value_text(own.name)} AS {' < '.join(map(value_text, own.values or ()))}"
            for own in dict.fromkeys(tested)
            if own.ordered
        ]
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join(
            [
                *_comments(self.legend()),
                *orders,
                *aligned(self.predictor.lines(self.target)),
                *_comments(notes),
            ]
        )

    @cached_property
    def _needed(self) -> frozenset[str]:
        return frozenset(self.needed_attributes())


def class_array(classes: Sequence[Value]) -> NDArray[Any]:
    if len({type(label) for label in classes}) > 1:
        raise ValueError("the classes are of mixed types")
    return np.array(classes, dtype=object if classes and isinstance(classes[0], str) else None)


def _comments(sentences: Sequence[str]) -> list[str]:
    """A text of several lines keeps them."""
    wrapped = (own.splitlines() if "\n" in own else textwrap.wrap(own, _NOTE_WIDTH) for own in sentences)
    return [f"# {printable(line)}" for lines in wrapped for line in lines]
