"""The held-out predictions of a comparison, as files."""

import pandas as pd

from rulewright.report import Text
from rulewright_engine.reporting.figures import file_names
from rulewright_studies.held_out import HeldOut

_MAX_CELLS = 20_000_000


def prediction_files(results: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], list[Text]]:
    """A table for each data set, as long as they are of a size to open."""
    files, left_out, room = {}, [], _MAX_CELLS
    groups = dict(list(results.dropna(subset="held_out").groupby("dataset", sort=False)))
    for name, (label, own) in zip(file_names(groups), groups.items(), strict=True):
        first = HeldOut.restore(own["held_out"].iloc[0]).to_frame()
        if (cells := len(own) * len(first) * (3 + first.shape[1])) > room:
            left_out.append(label)
            continue
        room -= cells
        parts = {
            (row.learner, row.repeat, row.fold): HeldOut.restore(row.held_out).to_frame()
            for row in own.itertuples()
        }
        frame = pd.concat(parts, names=["learner", "repeat", "fold", None])
        files[f"predictions/{name}.csv"] = frame.droplevel(-1).reset_index()
    text = f"The predictions on {', '.join(left_out)} are too many for a CSV file, and are in tasks/ alone."
    return files, [Text(text)] if left_out else []
