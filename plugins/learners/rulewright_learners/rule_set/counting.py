"""Counts the positives in sets of rows, and says how much of such a count may be luck."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from rulewright.data import Floats, Mask
from rulewright_learners.bits import Bits, packed, sums


class Counts(NamedTuple):
    """The weight of the positives, and of all rows."""

    hits: Floats
    rows: Floats

    @property
    def precision(self) -> Floats:
        return self.hits / np.maximum(self.rows, 1e-300)


class Tally:
    """`variances` say how much evidence each row is, as in `Observations`."""

    def __init__(self, positive: Mask, weights: Floats, variances: Floats) -> None:
        self.positive, self.weights = positive, weights
        self.everything, self._positive_bits = packed(np.ones_like(positive)), packed(positive)
        sides = positive, ~positive
        self._inflation = [variances[side].sum() / max(weights[side].sum(), 1e-300) for side in sides]
        # With one weight a class, counting bits will do.
        alike = all(side.any() and np.ptp(weights[side]) == 0 for side in sides)
        self._class_weights = [weights[side][0] for side in sides] if alike else None
        self._values = np.column_stack([weights * positive, weights])
        self._rate = float(np.average(positive, weights=weights))

    def count(self, bits: Bits) -> Counts:
        """Of one set of rows, or of several."""
        if self._class_weights is None:
            totals = sums(np.atleast_2d(bits), self._values).T
            return Counts(*(totals if bits.ndim > 1 else totals[:, 0]))
        hits, rows = (
            np.bitwise_count(own).sum(axis=-1, dtype=np.uint32) for own in (bits & self._positive_bits, bits)
        )
        weight, other = self._class_weights
        return Counts(weight * hits, weight * hits + other * (rows - hits))

    def noise(self, counts: Counts) -> Floats:
        """The standard error of the hits among so many rows."""
        share = (counts.hits + 1) / (counts.rows + 2)
        return np.sqrt(counts.rows * share * (1 - share) * self._inflation_at(share))

    def exposure(self, counts: Counts, complexities: Floats) -> Floats:
        """How far rules may ride on noise. A pure rule may be the luckiest, so purity does not lower it."""
        share = np.clip(0.5, self._rate, np.maximum(counts.precision, self._rate))
        return np.asarray(
            complexities * np.sqrt(counts.rows * share * (1 - share) * self._inflation_at(share))
        )

    def surprise(self, part: Counts, whole: Counts) -> Floats:
        """Half the G statistic: about minus the logarithm of the chance of so many hits. 0 for fewer than chance."""
        rate, rest = whole.precision, Counts(whole.hits - part.hits, whole.rows - part.rows)
        total = sum(
            rel_entr(np.maximum(seen, 0), np.maximum(expected, 1e-9))
            for hits, rows in (part, rest)
            for seen, expected in ((hits, rows * rate), (rows - hits, rows * (1 - rate)))
        )
        return np.where(part.precision > rate, total / self._inflation_at(part.precision), 0)

    def _inflation_at(self, share: Floats) -> Floats:
        return np.asarray(np.maximum(self._inflation[0] * (1 - share) + self._inflation[1] * share, 1e-300))


def alone(bits: Bits) -> Bits:
    """For each of several sets, the rows that no other holds."""
    shared = np.bitwise_or.reduce(bits[1:] & np.bitwise_or.accumulate(bits, axis=0)[:-1], axis=0)
    return np.asarray(bits & ~shared)


def fresh(bits: Bits) -> Bits:
    """For each of several sets, the rows that no earlier one holds."""
    first = bits.copy()
    first[1:] &= ~np.bitwise_or.accumulate(bits, axis=0)[:-1]
    return first
