"""Counts what each rule of a list decides, and turns estimates of precision into evidence."""

import numpy as np
from scipy.special import betaincinv

from rulewright.data import Floats, Integers
from rulewright.rules import INTERVAL_LEVEL, Evidence


def decided_counts(
    matches: Integers, labels: Integers, weights: Floats | None, shape: tuple[int, int]
) -> Floats:
    """The weight of each class that each rule decides. `shape` is (rules with the default, classes)."""
    cells = matches % shape[0] * shape[1] + labels
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def beta_evidence(counts: Floats, correct: Floats, mean: Floats, concentration: Floats) -> list[Evidence]:
    """Evidence for each rule, whose true precision is taken to follow a beta distribution."""
    tail = (1 - INTERVAL_LEVEL) / 2
    a, b = mean * concentration, (1 - mean) * concentration
    lows = np.fmin(betaincinv(a, b, tail), mean).tolist()
    highs = np.fmax(betaincinv(a, b, 1 - tail), mean).tolist()
    return [
        Evidence(tuple(row), min(1.0, right / sum(row)) if sum(row) else None, expected, (low, high))
        for row, right, expected, low, high in zip(
            counts.tolist(), correct.tolist(), mean.tolist(), lows, highs, strict=True
        )
    ]


def held_out_evidence(counts: Floats, correct: Floats) -> list[Evidence]:
    """For rows that played no part in choosing the rules: Jeffreys' estimate, with no other correction."""
    concentration = counts.sum(axis=1) + 1
    return beta_evidence(counts, correct, (correct + 0.5) / concentration, concentration)
