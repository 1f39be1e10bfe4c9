"""What the commands that open a model share."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import DataError, RulewrightError, warn

if TYPE_CHECKING:
    from rulewright.data import Floats, Table
    from rulewright.models import Model
    from rulewright_formats.names import Expected

ModelArgument = Annotated[Path, typer.Argument(help="A model in JSON, or a printed rule list.")]
NewData = Annotated[Path, typer.Argument(help="A data file. Its columns are matched by name.")]


def expected_by(model: Model, target: str, reading: dict[str, Any], kept: Sequence[str] = ()) -> Expected:
    """What the model needs of a file. Adds to `reading` what a printed list cannot do without."""
    from rulewright_formats.names import Expected

    if model.columns == "partial" and not reading.setdefault("header", True):
        raise RulewrightError(
            "A printed list does not know the order of the columns, so the data needs a header."
        )
    return Expected(model.attributes, model.needed_attributes(), target, model.classes, model.reading, kept)


def read_for(
    model: Model, data: Path, target: str, reading: dict[str, Any]
) -> tuple[Table, Any, Floats | None]:
    """The table, the labels if the file has any, and the row weights."""
    from rulewright_formats.prediction import read_for_model, strange_labels

    rows = read_for_model(data, expected_by(model, target, reading), **reading)
    if model.classes and rows.labels is not None:
        found = dict.fromkeys(label for label in rows.labels if label is not None)
        if complaint := strange_labels(found, model.classes):
            if not any(label in model.classes for label in found):
                raise DataError(f"{data}: {complaint}")
            warn(f"{data}: {complaint}")
    return rows.table, rows.labels, rows.weights


def emit(text: str) -> None:
    """A pipe or a file gets the text exactly; a terminal gets no control characters."""
    from rulewright.literals import printable

    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
