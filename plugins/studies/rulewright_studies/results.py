"""What all studies make of the table that `run_fits` gives: its file, its means, and notes on it."""

from typing import Any

import pandas as pd

from rulewright.report import Text

#: The figures that every fit has, or lacks.
MEASURES = ["accuracy", "rules", "conditions", "fit_seconds"]
#: Of more data sets than this, a note gives only the number.
_MAX_NAMED = 5


def results_file(results: pd.DataFrame) -> pd.DataFrame:
    """Give what goes into `results.csv`."""
    unused = [column for column in ("tuned", "encoded") if not results[column].any()]
    table = results.drop(columns=["text", "held_out", *unused])
    return table.round({"fit_seconds": 6}).astype({"rules": "Int64", "conditions": "Int64"})


def complete_mean(values: Any) -> Any:
    """Average a Series, or each column of a DataFrame. A gap gives NaN, since the rest would not compare."""
    return values.mean(skipna=False)


def mean_table(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Give the `complete_mean` of a measure over the folds, with data sets down and learners across."""
    means = results.groupby(["dataset", "learner"])[measure].agg(complete_mean)
    return means.unstack().reindex(index=results["dataset"].unique(), columns=results["learner"].unique())


def format_figure(value: Any, spec: str) -> str:
    """Format a figure of a table, or give a dash if it is missing."""
    return "-" if pd.isna(value) else format(value, spec)


def encoding_notes(results: pd.DataFrame) -> list[Text]:
    """Say how the columns were encoded for each outside learner that needed it."""
    notes = []
    for learner, fits in results[results["encoded"] != ""].groupby("learner", sort=False):
        steps = fits["encoded"].str.split(", ").explode().unique()
        names = fits["dataset"].unique()
        where = ", ".join(names) if len(names) <= _MAX_NAMED else f"{len(names)} data sets"
        text = f"{learner} could not take {where} as given. From each fold's training rows, it got {', '.join(steps)}."
        notes.append(Text(text, in_terminal=True))
    return notes
