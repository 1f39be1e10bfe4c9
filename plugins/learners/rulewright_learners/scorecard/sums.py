"""A sum of rules with its best coefficients. Rows that match the same rules form a cell, and are fitted as one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.models.rules import Body
from rulewright.runtime.jit import kernel, trailing_zeros
from rulewright.search import Objective
from rulewright_learners.bits import Bits, unpacked
from rulewright_learners.scorecard.losses import Loss

_NEWTON_STEPS, _SETTLED_NATS, _LONGEST_STEP = 30, 0.01, 4.0
_FROZEN = 1e14
_INTERCEPT_PRIOR = 0.01
# Candidates are rated for this many cells at a time.
_CELLS_A_CALL = 1 << 20


class Term(NamedTuple):
    """A rule of a sum. Its coefficients lie between `lowest` and `highest`: one number, or one for each total.

    They cost `ridge` times half their squares.
    """

    body: Body
    bits: Bits
    cost: float = 0.0
    lowest: Any = -np.inf
    highest: Any = np.inf
    pinned: bool = False
    ridge: float = 0.0


@attrs.frozen(eq=False)
class Cells:
    """`design[cell]` is 1 for the intercept, then 1 for each rule that matches. The rest are sums over a cell."""

    of_row: Integers
    design: Floats
    weights: Floats
    amounts: Floats

    @classmethod
    def of(cls, loss: Loss, of_row: Integers, design: Floats) -> Cells:
        """Without the cells that have no row."""
        weights = np.asarray(np.bincount(of_row, loss.weights, len(design)), np.float64)
        places = of_row if loss.n_totals == 1 else of_row * loss.n_totals + loss.totals
        amounts: Any = np.bincount(places, loss.amounts, len(design) * loss.n_totals).reshape(len(design), -1)
        used = weights > 0
        return cls((np.cumsum(used) - 1).take(of_row), design[used], weights[used], amounts[used])

    def split(self, loss: Loss, bits: Bits) -> Cells:
        design = np.column_stack([self.design.repeat(2, axis=0), np.arange(2 * len(self.design)) % 2])
        return Cells.of(loss, 2 * self.of_row + unpacked(bits, len(self.of_row)), design)

    def without(self, loss: Loss, column: int) -> Cells:
        design = np.delete(self.design, column, axis=1)
        keys = np.ascontiguousarray(np.packbits(design > 0, axis=1))
        _, firsts, merged = np.unique(
            keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        return Cells.of(loss, merged.take(self.of_row), design[firsts])


@attrs.frozen(eq=False, slots=False)
class Sum:
    """`coefficients[0]` are the intercepts, and `coefficients[1 + i]` those of `terms[i]`, one for each total."""

    loss: Loss
    terms: tuple[Term, ...]
    cells: Cells
    coefficients: Floats

    @classmethod
    def of(cls, loss: Loss, terms: Sequence[Term] = ()) -> Sum:
        cells = Cells.of(loss, np.zeros(len(loss.weights), np.int64), np.ones((1, 1)))
        for term in terms:
            cells = cells.split(loss, term.bits)
        return cls(loss, tuple(terms), cells, np.zeros((1 + len(terms), loss.n_totals))).refitted()

    def plus(self, term: Term) -> Sum:
        coefficients = np.vstack([self.coefficients, np.zeros(self.loss.n_totals)])
        return Sum(
            self.loss, (*self.terms, term), self.cells.split(self.loss, term.bits), coefficients
        ).refitted()

    def minus(self, index: int) -> Sum:
        terms, cells = self.terms[:index] + self.terms[index + 1 :], self.cells.without(self.loss, 1 + index)
        return Sum(self.loss, terms, cells, np.delete(self.coefficients, 1 + index, axis=0)).refitted()

    @cached_property
    def value(self) -> float:
        """In nats, with the costs of the rules. Lower is better."""
        return self.nats + sum(term.cost for term in self.terms)

    @cached_property
    def nats(self) -> float:
        return self.loss.nats(self._lost)

    @property
    def dispersion(self) -> float:
        return self.loss.dispersion(self._lost)

    @cached_property
    def means(self) -> Floats:
        """What is predicted in each cell."""
        return self.loss.means(self._scores)

    def refitted(self) -> Sum:
        """By Newton steps, each total on its own, that stay within the terms' bounds."""
        lowest, highest = self._bounds
        best = self._at(self.coefficients.clip(lowest, highest))
        # Where totals compete, steps that are right for each alone overshoot together.
        stride = 1.0 if self.loss.n_totals == 1 else 0.7
        for _ in range(_NEWTON_STEPS):
            slope, hessians, _ = best._derivatives
            step = np.linalg.solve(hessians, slope.T[:, :, None])[:, :, 0].T
            if (step * slope).sum() < _SETTLED_NATS * best.dispersion:
                break
            step *= stride * min(1.0, _LONGEST_STEP / np.abs(step).max())
            trials = (best._at((best.coefficients + step / 3**i).clip(lowest, highest)) for i in range(5))
            if (better := next((trial for trial in trials if trial._lost < best._lost), None)) is None:
                break
            best = better
        return best

    def shrunk(self, doubt: float) -> Sum:
        """A rule that was chosen for its gain has too large a coefficient. It loses about doubt * cost / gain of it."""
        sizes = np.maximum((self.coefficients[1:] ** 2).sum(axis=1), 1e-12)
        terms = [
            term._replace(ridge=2 * doubt * term.cost * self.dispersion / size * (not term.pinned))
            for term, size in zip(self.terms, sizes.tolist(), strict=True)
        ]
        return attrs.evolve(self, terms=tuple(terms)).refitted()

    def objective(self, direction: Floats, min_support: float) -> Objective:
        """For a new rule that adds `direction` to the totals, in nats."""
        loss, of_row, mean = self.loss, self.cells.of_row, self.means @ direction
        if loss.n_totals == 1:
            variance = loss.variances(self.means)[:, 0]
        else:
            variance = np.maximum(self.means @ direction**2 - mean**2, 1e-9)
        gains = loss.amounts * direction.take(loss.totals) - loss.weights * mean.take(of_row)
        curvatures = loss.weights * variance.take(of_row)
        return Objective(gains, curvatures, loss.weights, min_support=min_support, ridge=loss.prior)

    def promises(self, terms: Sequence[Term]) -> Floats:
        """About how many nats each term would gain, less its cost, if all coefficients were then refitted."""
        count = max(1, _CELLS_A_CALL // max(len(self.cells.weights), self.coefficients.size))
        gains = [self._gains(terms[start : start + count]) for start in range(0, len(terms), count)]
        return np.asarray(np.concatenate([[], *gains]) - [term.cost for term in terms])

    def merits(self) -> Floats:
        """About how many nats each term gains, less its cost."""
        spreads = np.linalg.inv(self._derivatives[1]).diagonal(axis1=1, axis2=2).T
        gains = (self.coefficients**2 / spreads).sum(axis=1)[1:] / 2 / self.dispersion
        return np.asarray(gains - [term.cost for term in self.terms])

    def _gains(self, terms: Sequence[Term]) -> Floats:
        loss, cells = self.loss, self.cells
        weights, amounts = np.zeros((len(terms), len(cells.weights))), np.zeros((len(terms), loss.n_totals))
        rows = cells.of_row, loss.weights, loss.totals, loss.amounts
        _add_by_cell(np.array([term.bits for term in terms]), rows, weights, amounts)
        unsettled, hessians, weighted = self._derivatives
        overlaps = weighted @ (weights / cells.weights).T
        stand_ins = np.linalg.inv(hessians) @ overlaps
        # The part of a term's curvature that the present terms cannot stand in for.
        own = overlaps[:, 0] - (overlaps * stand_ins).sum(axis=1)
        bounds = np.array([(term.lowest, term.highest) for term in terms])
        slopes = amounts - weights @ self.means - (unsettled.T[:, None] @ stand_ins)[:, 0].T
        slopes = slopes.clip(bounds[:, :1], bounds[:, 1:])
        gains = (slopes**2 / (np.maximum(own.T, 0) + loss.prior + 1e-9 * overlaps[:, 0].T)).sum(axis=1) / 2
        return np.asarray(gains / self.dispersion * (1 - 1 / loss.n_totals if loss.n_totals > 1 else 1))

    def _at(self, coefficients: Floats) -> Sum:
        moved = Sum(self.loss, self.terms, self.cells, coefficients)
        vars(moved).update(_bounds=self._bounds, _priors=self._priors, _ridges=self._ridges)
        return moved

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        lowest, highest = np.full(self.coefficients.shape, -np.inf), np.full(self.coefficients.shape, np.inf)
        for place, term in enumerate(self.terms, 1):
            lowest[place], highest[place] = term.lowest, term.highest
        return lowest, highest

    @cached_property
    def _priors(self) -> Floats:
        return np.array([[self.loss.prior * share] for share in [_INTERCEPT_PRIOR] + [1] * len(self.terms)])

    @cached_property
    def _ridges(self) -> Floats:
        return np.array([[0.0], *([term.ridge] for term in self.terms)])

    @cached_property
    def _scores(self) -> Floats:
        return self.cells.design @ self.coefficients

    @cached_property
    def _lost(self) -> float:
        fit = self.cells.weights @ self.loss.potential(self._scores) - np.vdot(
            self.cells.amounts, self._scores
        )
        sizes = self._priors * (np.hypot(1, self.coefficients) - 1) + self._ridges * self.coefficients**2 / 2
        return float(fit + sizes.sum())

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The way down; for each total, the Hessian, and the design times each cell's curvature."""
        cells, coefficients, (lowest, highest) = self.cells, self.coefficients, self._bounds
        ridges = self._priors / np.hypot(1, coefficients) + self._ridges
        slope = cells.design.T @ (cells.amounts - cells.weights[:, None] * self.means) - ridges * coefficients
        held = ((coefficients <= lowest) & (slope <= 0)) | ((coefficients >= highest) & (slope >= 0))
        weighted = (cells.weights * self.loss.variances(self.means).T)[:, None, :] * cells.design.T
        hessians, diagonal = weighted @ cells.design, np.arange(len(coefficients))
        hessians[:, diagonal, diagonal] *= 1 + 1e-12
        hessians[:, diagonal, diagonal] += (ridges + _FROZEN * held).T
        return np.where(held, 0, slope), hessians, weighted


@kernel
def _add_by_cell(bits: Any, rows: Any, weight_sums: Any, amount_sums: Any) -> None:
    cells, weights, totals, amounts = rows
    for index in range(len(bits)):
        by_cell, by_total = weight_sums[index], amount_sums[index]
        for word in range(bits.shape[1]):
            left = bits[index, word]
            while left:
                row = np.uint64(word * 64) + trailing_zeros(left)
                left &= left - np.uint64(1)
                by_cell[np.uint64(cells[row])] += weights[row]
                by_total[np.uint64(totals[row])] += amounts[row]
