"""What the commands that open a model share."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import DataError, ModelFileError, RulewrightError, warn
from rulewright_app.cli.data import as_file
from rulewright_app.cli.options import about

if TYPE_CHECKING:
    from rulewright.models import Model
    from rulewright.outcomes import Observed
    from rulewright_formats.names import Expected
    from rulewright_formats.prediction import NewRows

ModelArgument = Annotated[Path, typer.Argument(help="A model in JSON, or a printed rule list.")]
NewData = Annotated[
    Path, typer.Argument(help="A data file or a bundled set. Its columns are matched by name.")
]
Target = Annotated[str | None, typer.Option(help="The column of true values. Default: the model's target.")]
Force = Annotated[
    bool, typer.Option("--force", help="Go on although a column has doubtful gaps, or another scale.")
]


def open_model(model: Path, data: Path, reading: dict[str, Any]) -> Model:
    """Read a model. Any arms and columns of per-row inputs move from `reading` into it, in place of the fit's."""
    import attrs

    from rulewright_engine.parsing.models import PrintedModel, read_model
    from rulewright_engine.rows.arms import ARM_OPTIONS
    from rulewright_formats.names import inputs_by_option
    from rulewright_formats.prediction import first_rows

    arms = {option: reading.pop(option) for option in ARM_OPTIONS if option in reading}
    columns = {}
    for option, row_input in inputs_by_option().items():
        if option in reading:
            columns[option] = reading.pop(option)
            if question := row_input.question_about(columns[option]):
                raise DataError(f"{data}: {question}")
    try:
        loaded = read_model(model)
    except ModelFileError as error:
        if data.suffix == ".json" and model.suffix not in (".json", ".txt"):
            raise ModelFileError(
                f"{model} is not a model. Give the model first, and then the data."
            ) from error
        raise
    if isinstance(loaded, PrintedModel) and loaded.ambiguous_identifiers:
        with about(data), as_file(data) as file:
            options = {"header": True} | reading
            sample = first_rows(file, loaded.ambiguous_identifiers, loaded.needed_attributes(), **options)
            loaded = loaded if sample is None else loaded.for_data(sample)
    if not arms.keys() <= loaded.reading.keys():
        raise RulewrightError(f"--{next(iter(arms))} names an arm, but {model} is no model of an experiment.")
    predictor = attrs.evolve(loaded.predictor, **arms) if arms else loaded.predictor
    return attrs.evolve(loaded, predictor=predictor, reading={**loaded.reading, **columns, **arms})


def expected_by(model: Model, target: str, reading: dict[str, Any], kept: Sequence[str] = ()) -> Expected:
    """Say what the model needs of a file. For printed rules, this adds to `reading` that there is a header."""
    from rulewright_formats.names import Expected

    if model.columns == "partial" and not reading.setdefault("header", True):
        raise RulewrightError(
            "A printed list does not know the order of the columns, so the data needs a header."
        )
    return Expected(model.attributes, model.needed_attributes(), target, model.classes, model.reading, kept)


def read_for(
    model: Model, data: Path, target: str, reading: dict[str, Any], kept: Sequence[str] = ()
) -> tuple[NewRows, Observed]:
    """Read the rows for a model, and what became of them. `Observed.y` is None if the file has no labels."""
    import numpy as np
    import pandas as pd

    from rulewright.outcomes import Observed, row_inputs
    from rulewright_formats.prediction import read_for_model, strange_labels

    with as_file(data) as file:
        rows = read_for_model(file, expected_by(model, target, reading, kept), **reading)
    weights = np.ones(len(rows.table)) if rows.weights is None else rows.weights
    if rows.labels is None or pd.isna(rows.labels).all():
        return rows, Observed(None, weights)
    for name, row_input in row_inputs().items():
        column = model.reading.get(row_input.option)
        if column and name not in rows.inputs:
            if row_input.numeric_target:
                raise DataError(
                    f"{data} lacks the model's {row_input.option}, {column!r}. If the column has another name here, "
                    f"give that as the column of --{row_input.option}."
                )
            warn(
                f"{data} has no column {column!r}, so the figures that need the {row_input.option} are left out."
            )
    if model.classes:
        labels = dict.fromkeys(label for label in rows.labels if label is not None)
        if complaint := strange_labels(labels, model.classes):
            if not any(label in model.classes for label in labels):
                raise DataError(f"{data}: {complaint}")
            warn(f"{data}: {complaint}")
    return rows, Observed(rows.labels, weights, rows.inputs)


def no_true_values(target: str) -> DataError:
    """Make the error for a file that lacks the target."""
    return DataError(f"there are no true values in a column {target!r}; name their column with --target.")


def emit(text: str) -> None:
    """Write to standard output. A pipe or a file gets the text exactly; a terminal gets no control characters."""
    from rulewright.literals import printable

    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
