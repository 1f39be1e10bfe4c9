"""Turns the arguments of `fit` and `check` that have a value a row into examples and observations."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Table
from rulewright.data.frames import as_matrix
from rulewright.data.targets import holds_durations, read_flags, read_groups, read_times, read_weights
from rulewright.errors import DataError, suggest, warn
from rulewright.models import Model
from rulewright.outcomes import Observed, RowInput, exposure_of, outcome_of, row_inputs
from rulewright.outcomes.inputs import read_inputs
from rulewright.search import Examples


def read_examples(
    table: Table, labels: NDArray[Any], n_classes: int, by_row: Mapping[str, Any]
) -> tuple[Examples, dict[str, str]]:
    """Join a table and its labels with the further arguments of `fit`.

    Each of `by_row` is a value a row, or the name of a column. Returns all rows as examples, without the columns
    that rules may not test, and for the model's `reading` the name of each per-row input's column.
    """
    known = row_inputs()
    values = {}
    excluded = set()
    columns = {}
    for argument, given in by_row.items():
        row_input = known.get(argument)
        values[argument] = given
        name: Any = getattr(given, "name", None)
        if isinstance(given, str):
            name = row_input.split(given, table.positions)[0] if row_input else given
            _need_column(name, table.positions, argument)
            frame = table.select([name]).to_frame()
            values[argument] = _input_in(frame, given, row_input) if row_input else frame[name]
        if row_input:
            is_testable = row_input.testable
            source = given if isinstance(given, str) else _source_of(given, table, row_input)
            if source:
                columns[row_input.option] = source
        else:  # weights that were only computed from a column leave that column to the rules
            is_testable = argument == "sample_weight" and not isinstance(given, str)
        if not is_testable:
            excluded.add(name)
    testable = [name for name in table.positions if name not in excluded]
    if not testable:
        raise DataError("Every column gives weights, groups or times, and none is left for rules to test")
    examples = Examples(
        table if len(testable) == len(table.attributes) else table.select(testable),
        labels,
        n_classes,
        read_weights(values.pop("sample_weight", None), len(table)),
        read_groups(values.pop("groups", None), len(table)),
        read_times(values.pop("times", None), len(table)),
        inputs=read_inputs(values, len(table)),
    )
    return examples, columns


def _input_in(frame: pd.DataFrame, given: str, row_input: RowInput, is_remembered: bool = False) -> Any:
    """Take a per-row input from the column that a text names. If the model remembers the text, it raises no doubt."""
    name, value = row_input.split(given, frame.columns)
    _need_column(name, frame.columns, row_input.name)
    if row_input.type != "flag":
        return frame[name]
    if not is_remembered and (question := row_input.question_about(given)):
        raise DataError(question)
    return row_input.flags(frame[name], name, value)


def _source_of(series: Any, table: Table, row_input: RowInput) -> str | None:
    """Give the text by which a model finds a per-row input again, or None if the name of this series may mislead.

    A series that was computed from a column, as `status == 0` is, keeps the name of that column.
    """
    name = getattr(series, "name", None)
    if not isinstance(name, str):
        return None
    question = row_input.question_about(name)
    if name not in table.positions or len(series) != len(table):
        if question:
            warn(
                f"{row_input.name} is named {name!r}, but 1 is taken as the {row_input.option}, and 0 as none."
            )
        return None if question else name
    column = table.select([name]).to_frame()[name].to_numpy(dtype=object)
    if pd.Index(column, dtype=object).equals(pd.Index(np.asarray(series), dtype=object)):
        if question:
            raise DataError(question)
        return name
    if row_input.type == "flag":
        is_set = read_flags(series, len(table), row_input.name)
        if is_set.any() and np.array_equal(column == column[is_set][0], is_set):
            return f"{name}={str(column[is_set][0]).removesuffix('.0')}"
    return None


def _need_column(name: str, columns: Any, argument: str) -> None:
    if name not in columns:
        raise DataError(f"{argument} is {name!r}, which is not a column. {suggest(name, map(str, columns))}")


def column_of(X: Any, label: Any, argument: str) -> Any:
    """Give the column of `X` that an argument names."""
    X = as_matrix(X)
    frame = X.to_frame() if isinstance(X, Table) else pd.DataFrame(X)
    _need_column(label, frame.columns, argument)
    return frame[label]


def given_values(X: Any, given: Any, argument: str) -> Any:
    """Give an argument as it is, or the column of `X` if it is a name."""
    return column_of(X, given, argument) if isinstance(given, str) else given


def usable_examples(examples: Examples) -> Examples:
    """Give the rows that have a label, a weight and any exposure above zero."""
    usable = examples.labels >= 0 if examples.n_classes else ~np.isnan(examples.labels)
    for sizes in (examples.weights, exposure_of(examples.inputs)):
        if sizes is not None:
            usable &= sizes > 0
    if not usable.any():
        raise DataError("No row has both a label and a weight above zero")
    if not usable.all():
        examples = examples.take(usable)
    if examples.weights is None:
        return examples
    # Weights count as rows. Weights that average less than one, such as shares, would pass for tiny data.
    weights = examples.weights / min(1.0, examples.weights.mean())
    return attrs.evolve(examples, weights=None if np.allclose(weights, 1, 1e-12, 0) else weights)


def read_observed(model: Model, X: Any, y: Any, sample_weight: Any, by_row: Mapping[str, Any]) -> Observed:
    """Check what became of the rows of `X`.

    The weights and each of `by_row` are a value a row, or the name of a column. A per-row input that is not given is
    the column that it was at the fit, if `X` has that.
    """
    if not model.classes and "target_unit" not in model.reading and holds_durations(y):
        raise DataError(
            "The model was fitted on plain numbers, so give y in their unit, and not as durations."
        )
    frame = as_matrix(X)
    named = frame if isinstance(frame, pd.DataFrame) else pd.DataFrame()
    inputs = {name: given for name, given in by_row.items() if given is not None}
    for name, row_input in row_inputs().items():
        if isinstance(inputs.get(name), str):
            inputs[name] = _input_in(named, inputs[name], row_input)
    for row_input in outcome_of(model.predictor).row_inputs:
        remembered = model.reading.get(row_input.option)
        if (
            row_input.name not in inputs
            and remembered
            and row_input.split(remembered, named.columns)[0] in named
        ):
            inputs[row_input.name] = _input_in(named, remembered, row_input, is_remembered=True)
    return Observed.read(y, given_values(frame, sample_weight, "sample_weight"), inputs, len(frame))
