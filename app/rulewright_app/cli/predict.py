"""The command `predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright_app.cli.models import ModelArgument, NewData, emit, read_for
from rulewright_app.cli.options import (
    FILE_OPTIONS,
    about,
    refuse_overwriting,
    with_reading,
)


@with_reading(FILE_OPTIONS)
def predict(
    model: ModelArgument,
    data: NewData,
    out: Annotated[Path | None, typer.Option(help="Write the CSV here, and not to standard output.")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the deciding rule and its evidence.")
    ] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict a class for each row, as CSV."""
    import pandas as pd

    from rulewright.data.metrics import accuracy
    from rulewright.models import read_model
    from rulewright_formats.writing import csv_text, write_csv

    refuse_overwriting([out], [model, data])
    loaded = read_model(model)
    with about(data):
        table, labels, weights = read_for(loaded, data, loaded.target, reading)
        predicted = loaded.predict(table)
        frame = loaded.explain(table) if explain else pd.DataFrame({"prediction": predicted})
    if out:
        write_csv(frame, out)
    else:
        emit(csv_text(frame))
    if labels is not None and (labelled := sum(label is not None for label in labels)):
        print(
            f"Accuracy {accuracy(predicted, labels, weights):.1%} on {labelled} labelled rows.",
            file=sys.stderr,
        )
