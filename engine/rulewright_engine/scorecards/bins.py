"""A scorecard as one table, with a row for each bin."""

import math
from typing import cast

import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.models import Model
from rulewright_engine.scorecards.base import Scorecard


def bins_frame(model: Model) -> pd.DataFrame:
    """Give the table that the scorecards' method `bins` describes."""
    card = cast(Scorecard, model.predictor)
    rules = card.rules
    frame = pd.DataFrame(
        {
            "column": [block.name for block in card.blocks for _ in block.indices],
            "bin": [
                conjunction_text(rule.conditions) + (f", {rule.slope}" if rule.slope else "")
                for rule in rules
            ],
            "share": [rule.support / (model.rows or math.nan) for rule in rules],
            "outcome": math.nan,
            "points": math.nan,
        }
    )
    frame = frame.assign(**card.point_columns([(rule.slope or rule).points for rule in rules]))
    frame = frame.assign(**card.bin_columns())
    if any(rule.slope for rule in rules):
        frame["step"] = [rule.slope.step if rule.slope else math.nan for rule in rules]
        for name, points in card.point_columns([rule.points for rule in rules]).items():
            class_suffix = name.removeprefix("points").removeprefix("factor")
            frame[f"start{class_suffix}"] = pd.Series(points).where(frame["step"] > 0)
    return frame
