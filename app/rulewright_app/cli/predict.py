"""The command `predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rulewright_app.cli.models import Force, ModelArgument, NewData, emit, open_model
from rulewright_app.cli.options import refuse_overwriting
from rulewright_app.cli.streams import STDOUT, write_errors


def predict(
    model: ModelArgument,
    data: NewData,
    out: Annotated[
        Path | None,
        typer.Option(help="Write here, and not to standard output: .csv, .tsv, .parquet or .xlsx."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the rules that match, and their evidence.")
    ] = False,
    proba: Annotated[bool, typer.Option("--proba", help="Add the probability of each class.")] = False,
    reasons: Annotated[
        int,
        typer.Option(
            min=0, max=100, metavar="N", help="For a scorecard: add the N columns that cost the most points."
        ),
    ] = 0,
    force: Force = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column, such as an ID. Repeatable.")
    ] = None,
) -> None:
    """Predict each row. A database, or a CSV or Parquet file, is read in parts, so it may be larger than memory."""
    from rulewright_app.predictions import StreamedPrediction
    from rulewright_engine.progress import with_progress
    from rulewright_formats.prediction import expected_by, stream_for_model
    from rulewright_formats.results import csv_texts, write_frames

    refuse_overwriting([out], [model, data.file])
    loaded = open_model(model, data)
    prediction = StreamedPrediction(
        loaded, explain, proba, reasons, force, bool(data.options.get("all_rows"))
    )
    expected = expected_by(loaded, data.options, keep or ())
    with data.named_in_errors():
        frames = prediction.frames(stream_for_model(data.readable, expected, **data.reader_options))
        if out:
            write_frames(with_progress(frames, "Predicting"), out)
        else:
            for text in csv_texts(frames):
                emit(text)
                if STDOUT in write_errors:  # as after `| head`
                    return
    if summary := prediction.finish(data.path):
        print(summary, file=sys.stderr)
