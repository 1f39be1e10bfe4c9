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
    from rulewright.data import Table
    from rulewright.models import Model
    from rulewright.models.recounting import Outcomes
    from rulewright_formats.names import Expected

ModelArgument = Annotated[Path, typer.Argument(help="A model in JSON, or a printed rule list.")]
NewData = Annotated[
    Path, typer.Argument(help="A data file or a bundled set. Its columns are matched by name.")
]
Target = Annotated[str | None, typer.Option(help="The column of true values. Default: the model's target.")]
Amount = Annotated[
    str | None, typer.Option(help="For a set: the column with each case's value. Default: that of the fit.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Go on although a tested column is empty, unseen or on another scale.")
]


def open_model(model: Path, data: Path, reading: dict[str, Any]) -> Model:
    """Printed rules are read with the data's columns at hand, if one of their words may be a column."""
    from rulewright.models import read_model
    from rulewright_formats.prediction import first_rows

    try:
        loaded = read_model(model)
    except ModelFileError as error:
        if data.suffix == ".json" and model.suffix not in (".json", ".txt"):
            raise ModelFileError(
                f"{model} is not a model. Give the model first, and then the data."
            ) from error
        raise
    if not loaded.doubts:
        return loaded
    with about(data), as_file(data) as file:
        found = first_rows(file, loaded.doubts, loaded.needed_attributes(), **{"header": True} | reading)
        return loaded if found is None else loaded.for_data(found)


def expected_by(model: Model, target: str, reading: dict[str, Any], kept: Sequence[str] = ()) -> Expected:
    """What the model needs of a file. Adds to `reading` what a printed list cannot do without."""
    from rulewright_formats.names import Expected

    if model.columns == "partial" and not reading.setdefault("header", True):
        raise RulewrightError(
            "A printed list does not know the order of the columns, so the data needs a header."
        )
    return Expected(model.attributes, model.needed_attributes(), target, model.classes, model.reading, kept)


def read_for(
    model: Model, data: Path, target: str, reading: dict[str, Any], kept: Sequence[str] = ()
) -> tuple[Table, Outcomes, dict[str, Any]]:
    """The cells, what became of the rows, and the `kept` columns. `Outcomes.y` is None if the file has no labels."""
    import pandas as pd

    from rulewright.models.recounting import Outcomes
    from rulewright_formats.prediction import read_for_model, strange_labels

    with as_file(data) as file:
        rows = read_for_model(file, expected_by(model, target, reading, kept), **reading)
    if rows.labels is None or pd.isna(rows.labels).all():
        return rows.table, Outcomes(None, rows.weights), rows.kept
    if (amount := model.reading.get("amount")) and rows.inputs.get("amounts") is None:
        warn(f"{data} has no column {amount!r}, so the value caught is not known.")
    if model.classes:
        found = dict.fromkeys(label for label in rows.labels if label is not None)
        if complaint := strange_labels(found, model.classes):
            if not any(label in model.classes for label in found):
                raise DataError(f"{data}: {complaint}")
            warn(f"{data}: {complaint}")
    return (
        rows.table,
        Outcomes(
            rows.labels,
            rows.weights,
            rows.inputs.get("amounts"),
            rows.inputs.get("exposure"),
            rows.inputs.get("events"),
        ),
        rows.kept,
    )


def with_amount(model: Model, amount: str | None) -> Model:
    import attrs

    return model if amount is None else attrs.evolve(model, reading={**model.reading, "amount": amount})


def no_true_values(target: str) -> DataError:
    return DataError(f"there are no true values in a column {target!r}; name their column with --target.")


def emit(text: str) -> None:
    """A pipe or a file gets the text exactly; a terminal gets no control characters."""
    from rulewright.literals import printable

    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
