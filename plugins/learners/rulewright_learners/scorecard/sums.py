"""A sum of rules with its best coefficients. Rows that match the same rules form a cell, and have one score."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.losses import Loss, Targets, scores_of
from rulewright.models.rules import Body
from rulewright.runtime.jit import kernel, trailing_zeros
from rulewright_engine.bits import Bits, packed

_NEWTON_STEPS, _LONGEST_STEP = 30, 4.0
_FROZEN = 1e14
# Candidates are rated for this many cells at a time.
_CELLS_A_CALL = 1 << 20


class Term(NamedTuple):
    """A rule of a sum. Its coefficients lie between `lowest` and `highest`: one number, or one for each total.

    They cost `ridge` times half their squares. `size` is what the rule costs, in conditions.
    """

    body: Body
    bits: Bits
    size: float = 0.0
    lowest: Any = -np.inf
    highest: Any = np.inf
    pinned: bool = False
    ridge: float = 0.0


@attrs.frozen(eq=False)
class Cells:
    """`design[cell]` is 1 for the intercept, then 1 for each rule that matches. `pooled` has a row for each cell."""

    of_row: Integers
    design: Floats
    pooled: Targets

    def split(self, rows: Targets, bits: Bits) -> Cells:
        of_row, places = np.empty_like(self.of_row), np.full(2 * len(self.design), -1)
        sums = np.zeros((len(places), 1 + rows.values.shape[1]))
        halves = _split(self.of_row, bits, rows.values, rows.weights, places, of_row, sums)
        return Cells(
            of_row, np.column_stack([self.design[halves >> 1], halves & 1]), _pooled(sums[: len(halves)])
        )

    def without(self, column: int) -> Cells:
        design = np.delete(self.design, column, axis=1)
        keys = np.ascontiguousarray(np.packbits(design > 0, axis=1))
        _, firsts, merged = np.unique(
            keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        sums, (values, weights, _) = np.zeros((len(firsts), 1 + self.pooled.values.shape[1])), self.pooled
        np.add.at(sums, merged, np.column_stack([weights, weights[:, None] * values]))
        return Cells(merged.take(self.of_row), design[firsts], _pooled(sums))


def _pooled(sums: Floats) -> Targets:
    return Targets(sums[:, 1:] / np.maximum(sums[:, :1], 1e-300), np.ascontiguousarray(sums[:, 0]))


@attrs.frozen(eq=False, slots=False)
class Sum:
    """`coefficients[0]` are the intercepts, and `coefficients[1 + i]` those of `terms[i]`, one for each total.

    `noise` is the loss that one nat of evidence is worth. It scales a weak prior that keeps coefficients finite.
    """

    loss: Loss
    rows: Targets
    noise: float
    terms: tuple[Term, ...]
    cells: Cells
    coefficients: Floats

    @classmethod
    def of(cls, loss: Loss, rows: Targets, terms: Sequence[Term] = (), noise: float = 1.0) -> Sum:
        rows = Targets(np.ascontiguousarray(rows.values), np.ascontiguousarray(rows.weights))
        whole = _pooled(np.append(rows.weights.sum(), rows.weights @ rows.values)[None])
        cells = Cells(np.zeros(len(rows.weights), np.int64), np.ones((1, 1)), whole)
        for term in terms:
            cells = cells.split(rows, term.bits)
        coefficients = np.zeros((1 + len(terms), rows.values.shape[1]))
        coefficients[0] = np.maximum(
            scores_of(loss.link, whole.values[0]), -12 if loss.is_likelihood else -np.inf
        )
        return cls(loss, rows, noise, tuple(terms), cells, coefficients).refitted()

    def plus(self, term: Term) -> Sum:
        coefficients = np.vstack([self.coefficients, np.zeros(self.coefficients.shape[1])])
        cells = self.cells.split(self.rows, term.bits)
        return Sum(self.loss, self.rows, self.noise, (*self.terms, term), cells, coefficients).refitted()

    def minus(self, index: int) -> Sum:
        terms, coefficients = (
            self.terms[:index] + self.terms[index + 1 :],
            np.delete(self.coefficients, 1 + index, axis=0),
        )
        return Sum(
            self.loss, self.rows, self.noise, terms, self.cells.without(1 + index), coefficients
        ).refitted()

    @property
    def size(self) -> float:
        return sum(term.size for term in self.terms)

    @property
    def scores(self) -> Floats:
        """By row."""
        return self._by_cell.take(self.cells.of_row, axis=0)

    @cached_property
    def slopes(self) -> tuple[Floats, Floats]:
        """By row: the way down, and the curvature."""
        gradients, curvatures = self.loss.derivatives(self.rows, self.scores)
        return -gradients, curvatures

    @cached_property
    def value(self) -> float:
        """The loss, with the prior."""
        fit = self.loss.value(
            *((self.cells.pooled, self._by_cell) if self.loss.pools else (self.rows, self.scores))
        )
        _, _, priors, ridges = self._by_term
        return fit + float(
            (priors * (np.hypot(1, self.coefficients) - 1) + ridges * self.coefficients**2 / 2).sum()
        )

    def refitted(self, settled: float = 0.02) -> Sum:
        """By Newton steps, each total on its own, until a step gains less than so many nats."""
        lowest, highest, *_ = self._by_term
        best = self._at(self.coefficients.clip(lowest, highest))
        # Where totals compete, steps that are right for each alone overshoot together.
        stride = 1.0 if self.coefficients.shape[1] == 1 else 0.7
        for _ in range(_NEWTON_STEPS):
            slope, hessians, _ = best._derivatives
            step = np.linalg.solve(hessians, slope.T[:, :, None])[:, :, 0].T
            if (promised := (step * slope).sum()) < settled * self.noise:
                break
            step *= stride * min(1.0, _LONGEST_STEP / np.abs(step).max())
            trials = (best._at((best.coefficients + step / 3**i).clip(lowest, highest)) for i in range(5))
            if (better := next((trial for trial in trials if trial.value < best.value), None)) is None:
                break
            # Where a whole step gains what the parabola promised, the square of the miss bounds what is left.
            missed, best = promised / 2 - (best.value - better.value), better
            if 9 * missed**2 < settled * self.noise * promised:
                break
        return best

    def variances(self) -> Floats:
        """Of the terms' coefficients, in units of the noise."""
        return np.asarray(np.linalg.inv(self._derivatives[1]).diagonal(axis1=1, axis2=2).T[1:])

    def merits(self) -> Floats:
        """About how much each term lowers the loss."""
        return np.asarray((self.coefficients[1:] ** 2 / self.variances()).sum(axis=1) / 2)

    def promises(self, terms: Sequence[Term]) -> Floats:
        """About how much each new term would lower the loss, if all coefficients were then refitted."""
        count = max(1, _CELLS_A_CALL // max(len(self.cells.design), self.coefficients.size))
        return np.concatenate(
            [[], *(self._gains(terms[start : start + count]) for start in range(0, len(terms), count))]
        )

    def _gains(self, terms: Sequence[Term]) -> Floats:
        cells, totals = self.cells, self.coefficients.shape[1]
        weights, slopes = np.zeros((len(terms), len(cells.design))), np.zeros((len(terms), totals))
        # Beside the intercept, a rule and its opposite gain alike, so the one with fewer rows is counted.
        bits, n_rows = np.array([term.bits for term in terms]), len(cells.of_row)
        is_wide = np.bitwise_count(bits).sum(axis=1) > n_rows / 2
        bits[is_wide] ^= packed(np.ones(n_rows, dtype=bool))
        _add_by_cell(
            bits, cells.of_row, self.rows.weights, np.ascontiguousarray(self.slopes[0]), weights, slopes
        )
        unsettled, hessians, weighted = self._derivatives
        overlaps = (weighted / np.maximum(cells.pooled.weights, 1e-300)) @ weights.T
        stand_ins = np.linalg.inv(hessians) @ overlaps
        # The part of a term's curvature that the present terms cannot stand in for.
        own = overlaps[:, 0] - (overlaps * stand_ins).sum(axis=1)
        bounds = np.array([(term.lowest, term.highest) for term in terms])
        slopes = np.where(is_wide, -1, 1)[:, None] * (slopes - (unsettled.T[:, None] @ stand_ins)[:, 0].T)
        slopes = slopes.clip(bounds[:, :1], bounds[:, 1:])
        gains = (slopes**2 / (np.maximum(own.T, 0) + self.noise / 2 + 1e-9 * overlaps[:, 0].T)).sum(
            axis=1
        ) / 2
        return np.asarray(gains * (1 - 1 / totals if totals > 1 else 1))

    def _at(self, coefficients: Floats) -> Sum:
        moved = Sum(self.loss, self.rows, self.noise, self.terms, self.cells, coefficients)
        vars(moved)["_by_term"] = self._by_term
        return moved

    @cached_property
    def _by_term(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The bounds, the weight of the prior, and the ridge."""
        lowest, highest = np.full(self.coefficients.shape, -np.inf), np.full(self.coefficients.shape, np.inf)
        for place, term in enumerate(self.terms, 1):
            lowest[place], highest[place] = term.lowest, term.highest
        priors = np.array([[1e-6], *([0.01 if term.pinned else 0.5] for term in self.terms)]) * self.noise
        return lowest, highest, priors, np.array([[0.0], *([term.ridge] for term in self.terms)])

    @cached_property
    def _by_cell(self) -> Floats:
        return self.cells.design @ self.coefficients

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The way down; for each total, the Hessian, and the design times each cell's curvature."""
        cells, coefficients, (lowest, highest, priors, ridges) = self.cells, self.coefficients, self._by_term
        if self.loss.pools:
            gradients, curvatures = self.loss.derivatives(cells.pooled, self._by_cell)
        else:
            by_row = -self.slopes[0], self.slopes[1]
            gradients, curvatures = (
                np.array([np.bincount(cells.of_row, own) for own in side.T], dtype=np.float64).T
                for side in by_row
            )
        ridges = priors / np.hypot(1, coefficients) + ridges
        slope = -(cells.design.T @ gradients) - ridges * coefficients
        held = ((coefficients <= lowest) & (slope <= 0)) | ((coefficients >= highest) & (slope >= 0))
        weighted = curvatures.T[:, None, :] * cells.design.T
        hessians, diagonal = weighted @ cells.design, np.arange(len(coefficients))
        hessians[:, diagonal, diagonal] *= 1 + 1e-12 + _FROZEN * held.T
        hessians[:, diagonal, diagonal] += (ridges + _FROZEN * held).T
        return np.where(held, 0, slope), hessians, weighted


@kernel
def _split(old: Any, bits: Any, values: Any, weights: Any, places: Any, new: Any, sums: Any) -> Any:
    """Numbers the halves of cells that have rows. Returns each one's old cell, doubled, plus 1 if the rule matches."""
    halves, count = np.empty(len(places), np.int64), 0
    for row in range(len(old)):
        half = 2 * old[row] + np.int64(bits[row >> 6] >> np.uint64(row & 63) & np.uint64(1))
        if places[half] < 0:
            places[half], halves[count] = count, half
            count += 1
        new[row] = cell = places[half]
        sums[cell, 0] += weights[row]
        for total in range(values.shape[1]):
            sums[cell, 1 + total] += weights[row] * values[row, total]
    return halves[:count]


@kernel
def _add_by_cell(bits: Any, cells: Any, weights: Any, slopes: Any, weight_sums: Any, slope_sums: Any) -> None:
    for index in range(len(bits)):
        by_cell, by_total, first = weight_sums[index], slope_sums[index], 0.0
        for word in range(bits.shape[1]):
            left = bits[index, word]
            while left:
                row = np.uint64(word * 64) + trailing_zeros(left)
                left &= left - np.uint64(1)
                by_cell[np.uint64(cells[row])] += weights[row]
                first += slopes[row, 0]
                for total in range(1, slopes.shape[1]):
                    by_total[total] += slopes[row, total]
        by_total[0] = first
