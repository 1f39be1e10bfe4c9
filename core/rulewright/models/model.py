"""A fitted model: rules, and what they know of the data that they came from."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions.expressions import IsMissing, OneOf
from rulewright.data import Attribute, Floats, Table, Value
from rulewright.data.frames import as_matrix, conform_table, has_names, has_numbered_columns
from rulewright.errors import DataError
from rulewright.hooks.parameters import check_settings
from rulewright.hooks.registry import installed
from rulewright.literals import printable
from rulewright.models.batches import BatchCheck
from rulewright.models.cells import RawCells
from rulewright.models.formulas import Formula, Output
from rulewright.models.matching import Bodies
from rulewright.models.preamble import order_lines, reading_lines
from rulewright.models.predictor import Predictor
from rulewright.models.printing import aligned
from rulewright.models.schema import ColumnProfile, Snaps, apply_schema, float32_snaps, tests_of

ColumnMatching = Literal["named", "positional", "partial"]
_COMMENT_WIDTH = 116


@attrs.frozen(eq=False, slots=False)
class Model:
    """A `Predictor`, with what it takes to apply it to raw data: a frame, an array or a `Table`.

    Attributes
    ----------
    predictor : Predictor
        The rules.
    target : str
        The name of what is predicted.
    attributes : tuple of Attribute
        All columns of the training table. Only those that the rules test list their categories.
    columns : {"named", "positional", "partial"}
        Whether the training columns had names. Printed rules are "partial": they know only the columns and
        categories that they test.
    learner : str or None
        The registered learner that made it. Printed rules name none.
    parameters : mapping
        That learner's settings, as JSON data.
    notes : tuple of str
        What the fit found and warned of.
    reading : mapping
        The options with which the training file was read.
    rows : float or None
        The weight of the training rows.
    schema : mapping of str to ColumnProfile
        What they held in each tested column.
    score : ColumnProfile or None
        How `Predictor.scores` were spread among them.
    row_weight : float
        How much of `rows` is worth one independent row. It is 1 if that is not known.
    """

    predictor: Predictor
    target: str
    attributes: tuple[Attribute, ...]
    columns: ColumnMatching
    learner: str | None = None
    parameters: Mapping[str, Any] = attrs.field(factory=dict)
    notes: tuple[str, ...] = ()
    reading: Mapping[str, Any] = attrs.field(factory=dict)
    rows: float | None = None
    schema: Mapping[str, ColumnProfile] = attrs.field(factory=dict)
    score: ColumnProfile | None = None
    row_weight: float = 1.0

    @property
    def classes(self) -> tuple[Value, ...]:
        """The classes, or none if the model predicts a number."""
        return self.predictor.classes

    def needed_attributes(self) -> list[str]:
        """Give the names of the columns that the rules test."""
        return list(self.predictor.bodies.attribute_names)

    @cached_property
    def tested(self) -> list[Attribute]:
        """The columns that the rules test, in the order of the training table."""
        return [attribute for attribute in self.attributes if attribute.name in self._needed]

    # --- From raw data to what the rules see

    def for_data(self, X: Any) -> Model:
        """Give the model to apply to `X`. Only printed rules can depend on which columns the data has."""
        return self

    def cells(self, X: Any, owner: str = "the model") -> Table:
        """Give `X` in the model's types. Columns match by name where both sides have names, else by position.

        `owner` is what an error calls the model.
        """
        X = as_matrix(X)
        by_name = True
        if self.columns == "partial":
            X = X if has_names(X) else pd.DataFrame(X)
        elif not isinstance(X, Table):
            by_name = has_names(X) and (self.columns == "named" or has_numbered_columns(X))
            if not by_name and X.shape[1] != len(self.attributes):
                raise DataError(
                    f"X has {X.shape[1]} features, but {owner} is expecting {len(self.attributes)} features as input"
                )
        missing = self.reading.get("missing", ())
        return conform_table(X, self.attributes, self._needed, by_name, missing, self._percent_divisor)

    def batch_check(self) -> BatchCheck:
        """Start the check of whether a batch is plainly not what the model learnt."""
        knows_categories = self.columns != "partial"
        return BatchCheck(self.tested, self.schema, knows_categories, self.reading.get("percent_columns", ()))

    def checked_cells(self, X: Any, force: bool = False, owner: str = "the model") -> Table:
        """Give the `cells`, but refuse a batch that is plainly wrong, unless it is forced or is a `Table`."""
        cells = self.cells(X, owner)
        if not isinstance(X, Table):
            check = self.batch_check()
            check.add(cells)
            check.finish(force)
        return cells

    def table(self, X: Any, force: bool = False, owner: str = "the model") -> Table:
        """Give `X` as the rules see it: its `checked_cells`, with gaps filled where the model does that."""
        cells = self.checked_cells(X, force, owner)
        return apply_schema(cells, self.schema, self._snaps, self.predictor.bodies.attribute_names)

    # --- Predicting

    def predict(self, X: Any, force: bool = False) -> NDArray[Any]:
        """Give each row's class or number. With `force`, no batch is refused."""
        model = self.for_data(X)
        predicted = model.predictor.predict(model.table(X, force))
        return class_array(self.classes)[predicted] if self.classes else predicted

    def predict_proba(self, X: Any, force: bool = False) -> Floats:
        """Give `probabilities[row, class]`. With `force`, no batch is refused."""
        model = self.for_data(X)
        return model.predictor.predict_proba(model.table(X, force))

    # --- Exporting and printing

    @cached_property
    def tests(self) -> list[Formula]:
        """For each rule, its conditions as one formula over raw cells."""
        return self.tests_of(self.predictor.bodies)

    def tests_of(self, bodies: Bodies, make_cells: Callable[..., RawCells] = RawCells) -> list[Formula]:
        """Give a formula over raw cells for each of these bodies, which test only the model's columns."""
        cells = make_cells(self.tested, self.schema, self.reading, self._snaps, self._percent_divisor)
        return cells.rules(bodies)

    def expression(
        self, output: Output = "prediction", class_index: int = -1, tests: Sequence[Formula] = ()
    ) -> Formula:
        """Give one output as a formula over raw cells, which is what an export translates.

        Parameters
        ----------
        output : {"prediction", "rule", "score", "probability", "points"}
            What to compute:

            - "prediction" is the class or the number, as `predict` gives it.
            - "probability" is that of one class. It needs `predictor.has_probabilities`.
            - "rule" is the index of the first rule that matches, or -1. If the rules add up, it is a text of
              the indices of all that match.
            - "score" ranks the rows. It is the probability if the first match decides, and else the total or
              the predicted number.
            - "points" is the plain total of rules that add up.

            `predictor.details` lists those of the last three that an export should give beside the prediction.
        class_index : int
            The class that a score, a probability or points are for. The default is the last.
        tests : sequence of Formula, optional
            For each rule, what to use in place of its entry in `tests`.

        Returns
        -------
        Formula
            A tree of the nodes in `rulewright.models.formulas`, whose docstring shows how to translate them.
        """
        if output == "probability":
            self.predictor.need_probabilities()
        return self.predictor.formula(tests or self.tests, output, class_index % max(len(self.classes), 1))

    def export(self, name: str, /, **settings: Any) -> Any:
        """Give the model in another language or file format.

        Parameters
        ----------
        name : str
            A registered export, such as "sql", "python", "pmml" or "xlsx".
        **settings
            The parameters of that export.

        Returns
        -------
        str or bytes
            Text, or the content of a binary file.
        """
        export = installed().find("export", name)
        return export.factory(self, **check_settings(f"the export {name!r}", export.parameters, settings))

    def legend(self) -> list[str]:
        """Give sentences on how to read the rules, and on how they treat gaps and unseen categories."""
        tests = tests_of(self.predictor.bodies.conditions)
        unless = " unless it says so" if any(isinstance(test, IsMissing) for test in tests) else ""
        n_filled = sum(profile.fill is not None for profile in self.schema.values())
        gaps = f"A missing value satisfies no condition{unless}"
        if n_filled:
            had_some = any(profile.gaps and profile.fill is not None for profile in self.schema.values())
            how_many = "next to none" if had_some else "none"
            gaps = f"A gap in a column that had {how_many} in training counts as a typical value"
            if n_filled < len(self.tested):
                gaps += f"; any other satisfies no condition{unless}"
        excludes_sets = any(isinstance(test, OneOf) and test.negated and test.values[1:] for test in tests)
        negations = "!= and not in" if excludes_sets else "!="
        how, *figures = self.predictor.legend()
        return [how, f"{gaps}; an unseen category satisfies only {negations}.", *figures]

    def __str__(self) -> str:
        """Give the text that `load_model` reads back."""
        conditions = self.predictor.bodies.conditions
        lines = _comments(self.legend())
        lines += aligned(order_lines(conditions))
        lines += aligned(self.predictor.lines(self.target))
        if self.predictor.is_editable:
            lines += aligned(reading_lines(conditions, self.tested, self.schema, self.reading))
        lines += _comments([f"Note: {note}" for note in self.notes])
        return "\n".join(lines)

    @cached_property
    def _needed(self) -> frozenset[str]:
        return frozenset(self.needed_attributes())

    @cached_property
    def _snaps(self) -> dict[str, Snaps]:
        return float32_snaps(self.predictor.bodies.conditions)

    @property
    def _percent_divisor(self) -> int:
        return 100 if self.reading.get("percent") == "fraction" else 1


def class_array(classes: Sequence[Value]) -> NDArray[Any]:
    """Give the classes as an array, or raise a `ValueError` if they are of mixed types."""
    if len(set(map(type, classes))) > 1:
        raise ValueError("the classes are of mixed types")
    return np.array(classes, dtype=object if classes and isinstance(classes[0], str) else None)


def _comments(texts: Sequence[str]) -> list[str]:
    """Wrap each text into comment lines. A text of several lines keeps them."""
    wrapped = (text.splitlines() if "\n" in text else textwrap.wrap(text, _COMMENT_WIDTH) for text in texts)
    return [f"# {printable(line)}" for lines in wrapped for line in lines]
