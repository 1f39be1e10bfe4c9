"""A fitted model: rules, and what they know of the data that they came from."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions.expressions import IsMissing, OneOf, tests_in
from rulewright.data import Attribute, Floats, Table, Value
from rulewright.data.frames import as_matrix, conform_table, has_names, has_numbered_columns, infer_table
from rulewright.errors import DataError, RulewrightWarning
from rulewright.hooks.parameters import check_settings
from rulewright.hooks.registry import installed
from rulewright.literals import printable
from rulewright.models import preamble
from rulewright.models.batches import Batch
from rulewright.models.cells import RawCells
from rulewright.models.formulas import Formula, Output
from rulewright.models.links import LINKS
from rulewright.models.parsing import Printed
from rulewright.models.predictor import Predictor
from rulewright.models.printing import aligned
from rulewright.models.schema import Column, Snaps, applied, snaps_of

Columns = Literal["named", "positional", "partial"]

_NOTE_WIDTH = 116


@attrs.frozen(eq=False, slots=False)
class Model:
    """Its methods take raw data: a frame, an array or a table.

    attributes: all columns of the training table; only those that the rules test list their categories.
    columns: "partial" for printed rules, which know only the columns and categories that they test.
    learner, parameters: what made it, as JSON data. Printed rules name no learner.
    notes: what the fit found and warned of.
    reading: the options with which its file was read.
    rows, schema, score: the training rows, and what they held in each tested column and in `Predictor.scores`.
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
    schema: Mapping[str, Column] = attrs.field(factory=dict)
    score: Column | None = None
    #: Of printed rules: their text, and the words in it that may be columns of the data.
    text: str = ""
    doubts: frozenset[str] = frozenset()

    @classmethod
    def from_print(cls, text: str, source: object, known: Mapping[str, Attribute] | None = None) -> Model:
        printed = Printed(text, source, known)
        predictor = next(link for link in LINKS if link.reads(printed)).parse(printed)
        attributes, schema, reading = preamble.read(printed)
        doubts = frozenset(() if known else printed.reader.doubts)
        target = "class" if printed.target is None else printed.target
        return cls(
            predictor, target, attributes, "partial", reading=reading, schema=schema, text=text, doubts=doubts
        )

    def for_data(self, X: Any) -> Model:
        """Printed rules, read again with the data at hand: in `now != before`, the second word may be a column."""
        if not self.doubts or not has_names(X := as_matrix(X)):
            return self
        frame = X.to_frame() if isinstance(X, Table) else X.rename(columns=str)
        if self.doubts.isdisjoint(frame.columns):
            return self
        with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
            table = infer_table(frame[[name for name in frame if name in self.doubts | self._needed]])
        again = Model.from_print(self.text, "the printed rules", {own.name: own for own in table.attributes})
        return attrs.evolve(again, target=self.target, learner=self.learner, parameters=self.parameters)

    @property
    def classes(self) -> tuple[Value, ...]:
        return self.predictor.classes

    def needed_attributes(self) -> list[str]:
        """The names of the columns that the rules test."""
        return list(self.predictor.bodies.attribute_names)

    @cached_property
    def tested(self) -> list[Attribute]:
        return [own for own in self.attributes if own.name in self._needed]

    @cached_property
    def snaps(self) -> dict[str, Snaps]:
        return snaps_of(self.predictor.bodies.conditions)

    @property
    def per_cent(self) -> int:
        """What a number with a per cent sign is divided by."""
        return 100 if self.reading.get("percent") == "fraction" else 1

    def cells(self, X: Any, owner: str = "the model") -> Table:
        """`X` in the model's types. Columns match by name where both sides have names, else by position."""
        X, by_name = as_matrix(X), True
        if self.columns == "partial":
            X = X if has_names(X) else pd.DataFrame(X)
        elif not isinstance(X, Table):
            by_name = has_names(X) and (self.columns == "named" or has_numbered_columns(X))
            if not by_name and X.shape[1] != len(self.attributes):
                raise DataError(
                    f"X has {X.shape[1]} features, but {owner} is expecting {len(self.attributes)} features as input"
                )
        return conform_table(
            X, self.attributes, self._needed, by_name, self.reading.get("missing", ()), self.per_cent
        )

    def table(self, X: Any, force: bool = False, owner: str = "the model") -> Table:
        """`X` as the rules see it. Unless it is a table or is forced, a batch that is plainly wrong is refused."""
        return applied(self.accepted(X, force, owner), self.schema, self.snaps, self.needed_attributes())

    def accepted(self, X: Any, force: bool = False, owner: str = "the model") -> Table:
        cells = self.cells(X, owner)
        if not isinstance(X, Table):
            batch = Batch(self)
            batch.add(cells)
            batch.finish(force)
        return cells

    def predict(self, X: Any, force: bool = False) -> NDArray[Any]:
        model = self.for_data(X)
        predicted = model.predictor.predict(model.table(X, force))
        return class_array(self.classes)[predicted] if self.classes else predicted

    def predict_proba(self, X: Any, force: bool = False) -> Floats:
        model = self.for_data(X)
        return model.predictor.predict_proba(model.table(X, force))

    def explain(self, X: Any, top: int | None = None, force: bool = False) -> pd.DataFrame:
        model = self.for_data(X)
        frame = model.predictor.explain(model.table(X, force), top)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    @cached_property
    def tests(self) -> list[Formula]:
        """For each rule, its conditions as one formula over raw cells."""
        return RawCells(self).rules()

    def expression(self, output: Output = "prediction", place: int = -1) -> Formula:
        """An output as a formula over raw cells. A score, probability or points are for the class at `place`."""
        if output == "probability":
            self.predictor.need_probabilities()
        return self.predictor.link.formula(
            self.predictor, self.tests, output, place % max(len(self.classes), 1)
        )

    def export(self, name: str, **settings: Any) -> Any:
        """As the registered export of this name gives it: text, or the bytes of a file."""
        export = installed().find("export", name)
        return export.factory(self, **check_settings(f"the export {name!r}", export.parameters, settings))

    def legend(self) -> list[str]:
        how, *rest = self.predictor.link.legend(self.predictor)
        tests = [test for own in self.predictor.bodies.conditions for test in tests_in(own.expression())]
        unless = " unless it says so" * any(isinstance(test, IsMissing) for test in tests)
        sets = " and not in" * any(isinstance(t, OneOf) and t.negated and t.values[1:] != () for t in tests)
        gaps = f"A missing value satisfies no condition{unless}"
        if filled := sum(own.fill is not None for own in self.schema.values()):
            others = f"; any other satisfies no condition{unless}" * (filled < len(self.tested))
            gaps = f"A gap in a column that had none in training counts as a typical value{others}"
        return [how, f"{gaps}; an unseen category satisfies only !={sets}.", *rest]

    def __str__(self) -> str:
        """The text that `read_model` reads back."""
        return "\n".join(
            [
                *_comments(self.legend()),
                *aligned(preamble.orders(self)),
                *aligned(self.predictor.lines(self.target)),
                *aligned(preamble.lines(self) if self.predictor.packed is None else []),
                *_comments([f"Note: {note}" for note in self.notes]),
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
