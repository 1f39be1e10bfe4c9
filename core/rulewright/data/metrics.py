"""How well predictions meet the true labels."""

from typing import Any

import numpy as np
import pandas as pd

from rulewright.data.frames import match_values, plain_value
from rulewright.data.tables import Floats
from rulewright.errors import DataError


def accuracy(predicted: Any, labels: Any, weights: Floats | None) -> float:
    """On the rows that have a label. The label "1" of a file matches the prediction 1."""
    guess_codes, guesses = pd.factorize(np.asarray(predicted))
    true_codes, truths = pd.factorize(np.asarray(labels, dtype=object))
    matches = match_values([*map(plain_value, truths)], [*map(plain_value, guesses)])
    right = (
        np.array([-2 if match is None else match for match in [*matches, None]])[true_codes] == guess_codes
    )
    counted = (true_codes >= 0) * (1.0 if weights is None else weights)
    if not counted.any():
        raise DataError("no row has both a label and a weight above zero")
    return float(np.average(right, weights=counted))


def majority_share(labels: Any, weights: Floats | None) -> float:
    codes = pd.factorize(np.asarray(labels, dtype=object))[0]
    totals = np.bincount(codes + 1, weights)[1:]
    return float(totals.max() / totals.sum())
