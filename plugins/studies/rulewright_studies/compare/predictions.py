"""Turns the held-out predictions of a comparison into the files under `predictions/`."""

from typing import Any

import pandas as pd

from rulewright.outcomes import row_inputs
from rulewright.report import Text
from rulewright_engine.reporting.figures import file_names
from rulewright_studies.held_out import restore_predictions

#: The most cells of all files together, so that they stay of a size to open.
_MAX_CELLS = 20_000_000


def prediction_files(results: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], list[Text]]:
    """Give a table for each data set by the name of its file, and a note on any for which there was no room."""
    files = {}
    left_out = []
    room = _MAX_CELLS
    groups = dict(list(results.dropna(subset="held_out").groupby("dataset", sort=False)))
    for name, (label, fits) in zip(file_names(groups), groups.items(), strict=True):
        tables = map(_table, fits.itertuples())
        first = next(tables)
        if len(fits) * first.size > room:
            left_out.append(label)
        else:
            room -= len(fits) * first.size
            files[f"predictions/{name}.csv"] = pd.concat([first, *tables], ignore_index=True)
    text = f"The predictions on {', '.join(left_out)} are too many for a CSV file, and are in tasks/ alone."
    return files, [Text(text)] if left_out else []


def _table(fit: Any) -> pd.DataFrame:
    """Give a row for each test row of one fit."""
    predictions = restore_predictions(fit.held_out)
    assert predictions
    columns = {
        "learner": fit.learner,
        "repeat": fit.repeat,
        "fold": fit.fold,
        "row": predictions.rows,
        "true": predictions.labels,
        "predicted": predictions.estimates,
    }
    for name, values in predictions.inputs.items():
        row_input = row_inputs()[name]
        if row_input.numeric_target and not row_input.divides_target:  # it is needed to read the true value
            columns[row_input.option] = values
    if predictions.weights is not None:
        columns["weight"] = predictions.weights
    if predictions.probabilities is not None:
        for index, label in enumerate(predictions.classes):
            columns[f"p({label})"] = predictions.probabilities[:, index]
    return pd.DataFrame(columns)
