"""Counts what sets of rows hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from rulewright.conditions import without_redundant
from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.bits import Bits, packed, sums, unpacked
from rulewright_engine.rounding import short_between
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.problem import case_weights
from rulewright_engine.selection.thresholds import is_fixed

# A rounder threshold may leave the rest of the room unused.
_NEARLY = 0.95


class Counts(NamedTuple):
    """As taught: the value, the positives and the weight. Then the same three for the real rows and their labels."""

    value: Floats
    hits: Floats
    rows: Floats
    real_value: Floats
    real_hits: Floats
    real_rows: Floats

    def plus(self, other: Counts) -> Counts:
        return Counts(*(own + others for own, others in zip(self, other, strict=True)))


def worth_by_row(examples: Examples, chances: Floats, real: Examples, positive: int) -> Floats:
    """The chance of being positive, times the amount over that of the average positive."""
    if examples.inputs.get("amounts") is None or real.inputs.get("amounts") is None:
        return chances
    weights = case_weights(real) * (real.labels == positive)
    return np.asarray(
        chances * examples.inputs["amounts"] * weights.sum() / ((weights @ real.inputs["amounts"]) or 1)
    )


class Tally:
    def __init__(self, training: TrainingSet) -> None:
        real, positive = training.problem.sample, training.problem.positive or 0
        chances, weights, hits = (
            training.targets.values[:, 0],
            case_weights(real),
            1.0 * (real.labels == positive),
        )
        taught = worth_by_row(training.examples, chances, real, positive), chances, np.ones(len(chances))
        #: The value, the positives and the weight, as taught.
        self.by_row = training.weights[:, None] * np.column_stack(taught)
        values = worth_by_row(real, hits, real, positive)
        self._real = weights[:, None] * np.column_stack([values, hits, np.ones(len(real))])
        self._is_real, self._is_taught = (
            packed(np.arange(len(chances)) < len(real)),
            bool(training.has_soft_targets),
        )
        self._everything = training.grower.bits(())
        self.has_amounts = real.inputs.get("amounts") is not None
        self._spread = float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))
        # Rows that weigh more are less evidence for their weight.
        self._inflation = [
            float(weights @ (weights * own) / max(weights @ own, 1e-300)) * training.problem.dependence or 1.0
            for own in (hits, 1 - hits)
        ]
        self._rate = float(np.average(hits, weights=weights))

    def count(self, bits: Bits, within: Bits | None = None) -> Counts:
        """Of one set of rows, or of several."""
        sets, within = np.atleast_2d(bits), self._everything if within is None else within
        real = sums(sets, self._real, within & self._is_real)
        totals = np.hstack([sums(sets, self.by_row, within) if self._is_taught else real, real]).T
        return Counts(*(totals if bits.ndim > 1 else totals[:, 0]))

    def noise(self, counts: Counts) -> Floats:
        """The standard error of a rule's value. A pure rule may be the luckiest, so purity does not lower it."""
        share = np.clip(0.5, self._rate, np.maximum(counts.hits / (counts.rows + 1e-300), self._rate))
        worth = counts.value / (counts.hits + 1e-300)
        return np.asarray(worth * np.sqrt(counts.rows * share * (1 - share) * self._inflation_at(share)))

    def surprise(self, part: Counts, whole: Counts) -> Floats:
        """About minus the logarithm of the chance that real rows drawn from `whole` hold so much. 0 for less."""
        rows, rate = part.real_rows + 1e-300, whole.real_hits / (whole.real_rows + 1e-300)
        if self.has_amounts:
            excess = np.maximum(part.real_value - rows * whole.real_value / (whole.real_rows + 1e-300), 0)
            spread = np.maximum(self._spread, part.real_value**2 / (part.real_hits + 1e-300) / rows)
            return np.asarray(excess**2 / (2 * rows * spread * self._inflation[0] + 1e-300))
        total = sum(
            rel_entr(np.maximum(seen, 0), np.maximum(expected, 1e-9))
            for hits, size in (
                (part.real_hits, rows),
                (whole.real_hits - part.real_hits, whole.real_rows - rows),
            )
            for seen, expected in ((hits, size * rate), (size - hits, size * (1 - rate)))
        )
        return np.where(part.real_hits > rows * rate, total / self._inflation_at(part.real_hits / rows), 0)

    def _inflation_at(self, share: Floats) -> Floats:
        return np.asarray(self._inflation[0] * (1 - share) + self._inflation[1] * share)


def alone(bits: Bits) -> Bits:
    """For each of several sets, the rows that no other holds."""
    shared = np.bitwise_or.reduce(bits[1:] & np.bitwise_or.accumulate(bits, axis=0)[:-1], axis=0)
    return np.asarray(bits & ~shared)


def cut_to_size(body: Body, training: TrainingSet, tally: Tally, free: Bits, room: float) -> Iterator[Body]:
    """The body with each threshold in turn moved, so that it flags nearly `room` of the `free` real rows.

    It takes in no rows that are worth less than the average free one.
    """
    real, rest = training.problem.sample, tally.count(free)
    for index, condition in enumerate(body):
        cut, fixed = condition.cut(), training.problem.constraints.cut_points
        if cut is None or is_fixed(condition, fixed):
            continue
        others = training.grower.bits(body[:index] + body[index + 1 :]) & free
        values = cut.quantity.evaluate(real.table) * (sign := -1 if ">" in cut.operator else 1)
        rows = np.flatnonzero(unpacked(others, len(training.examples))[: len(real)] & np.isfinite(values))
        rows = rows[np.argsort(values[rows], kind="stable")]
        ends = np.searchsorted(np.cumsum(case_weights(real)[rows]), [_NEARLY * room, room], side="right")
        if ends[1] == len(rows) or not (below := values[rows] < values[rows[ends[1]]]).any():
            continue
        low, high = sorted(sign * values[rows[[min(ends[0], below.sum() - 1), ends[1]]]])
        is_date = any(own.is_date for own in condition.attributes())
        moved = (*body[:index], condition.moved_to(short_between(low, high, is_date)), *body[index + 1 :])
        new = tally.count(training.grower.bits(moved) & ~training.grower.bits(body) & free)
        if new.value * rest.rows >= rest.value * new.rows:
            yield without_redundant(moved)
