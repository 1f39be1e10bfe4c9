"""Tells how much evidence the rows given to `score` or `check` hold, in the way of a fit."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Table
from rulewright.errors import DataError
from rulewright.models import Model
from rulewright.outcomes import Observed
from rulewright.search import Examples
from rulewright_engine.rows.observations import observations


def with_row_weight(observed: Observed, model: Model, table: Table) -> Observed:
    """Give the same with the weight that one independent row has.

    Weights that average less than one, such as shares, are scaled up, since they would pass for tiny data.
    """
    if observed.grouped:  # the engine has summed up the weights
        return observed
    counted = observed.weights > 0
    if not counted.any():
        raise DataError("there are no rows, or none with a weight above zero")
    weights = observed.weights / min(1.0, observed.weights[counted].mean())
    labels, _ = pd.factorize(np.ravel(observed.y))
    repeats: Any = model.reading.get("repeats") or model.parameters.get("repeats")
    if repeats not in ("counts", "observations"):
        # Only the tested columns are at hand. Rows that are equal in those need not be copies, whatever the
        # parameter says, and without labels nothing can show that they are.
        repeats = "auto" if len(labels) == len(table) else "observations"
    examples = Examples(
        table.select(model.needed_attributes()),
        np.resize(labels, len(table)),
        len(model.classes),
        None if np.all(weights == 1) else weights,
        inputs=observed.inputs,
        repeats=repeats,
    )
    return attrs.evolve(observed, weights=weights, row_weight=observations(examples.take(counted)).scale)
