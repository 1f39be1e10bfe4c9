"""Turns the arguments of `fit` and `check` that have a value a row into examples and observations."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Table
from rulewright.data.frames import as_matrix
from rulewright.data.targets import read_groups, read_times, read_weights
from rulewright.errors import DataError, suggest
from rulewright.models import Model
from rulewright.outcomes import Observed, exposure_of, outcome_of, row_inputs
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
        values[argument] = _column(table, given, argument) if isinstance(given, str) else given
        name = getattr(values[argument], "name", None)
        if argument in known:
            is_testable = known[argument].testable
            if isinstance(name, str):
                columns[known[argument].option] = name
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


def _column(table: Table, name: str, argument: str) -> pd.Series:
    _need_column(name, list(table.positions), argument)
    return table.select([name]).to_frame()[name]


def _need_column(name: str, columns: list[Any], argument: str) -> None:
    if name not in columns:
        raise DataError(f"{argument} is {name!r}, which is not a column. {suggest(name, map(str, columns))}")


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

    Each of `by_row` is a value a row, or the name of a column. A per-row input that is not given is the column
    that it was at the fit, if `X` has that.
    """
    frame = as_matrix(X)
    columns = frame.columns.tolist() if isinstance(frame, pd.DataFrame) else []
    inputs = {name: given for name, given in by_row.items() if given is not None}
    for row_input in outcome_of(model.predictor).row_inputs:
        if model.reading.get(row_input.option) in columns:
            inputs.setdefault(row_input.name, model.reading[row_input.option])
    for name, given in inputs.items():
        if isinstance(given, str):
            _need_column(given, columns, name)
            inputs[name] = frame[given]
    return Observed.read(y, sample_weight, inputs, len(frame))
