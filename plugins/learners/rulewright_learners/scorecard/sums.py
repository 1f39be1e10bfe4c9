"""Fits the coefficients of a sum of rules, and estimates what adding or removing a rule would change.

Rows that match the same rules have the same *pattern*, and so the same score. A few rules make few patterns, so
most of the work is done once a pattern and not once a row. A sum has one *total*, or one for each of many classes.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.losses import Loss, Targets, scores_of
from rulewright.models.rules import Body
from rulewright.runtime.jit import kernel, trailing_zeros
from rulewright_engine.bits import Bits
from rulewright_learners.scorecard.settings import SETTINGS

_MAX_NEWTON_STEPS = 30
# The length of a Newton step is divided by these in turn, until the step lowers the objective.
_STEP_DIVISORS = (1, 3, 9, 27, 81)
# The log-odds of a class that has no rows start here, and not at minus infinity.
_MIN_START = -12
# The intercept's prior only keeps the Hessian regular.
_INTERCEPT_PRIOR = 1e-6
# A coefficient that presses against a bound gets this curvature, so that a Newton step leaves it there.
_HELD_CURVATURE = 1e14
_TINY = 1e-300


class Term(NamedTuple):
    """A rule of a sum.

    Attributes
    ----------
    body : tuple of Condition
        Its conditions.
    bits : ndarray of shape (n_words,)
        The rows that it matches.
    cost : float
        Its length for the penalty, in conditions. A pinned rule is free.
    lowest, highest : float or ndarray of shape (n_totals,)
        The bounds of its coefficients.
    pinned : bool
        Whether the user gave it.
    ridge : float
        Its coefficients add this times half their squares to the objective.
    """

    body: Body
    bits: Bits
    cost: float = 0.0
    lowest: Any = -np.inf
    highest: Any = np.inf
    pinned: bool = False
    ridge: float = 0.0


@attrs.frozen(slots=False)
class Patterns:
    """The rows, grouped by the rules that they match.

    Attributes
    ----------
    of_row : ndarray of shape (n_rows,)
        The index of each row's pattern.
    design : ndarray of shape (n_patterns, 1 + n_terms)
        A column of ones for the intercept, and then 1 for each rule that matches.
    sums : ndarray of shape (n_patterns, 1 + n_totals)
        The weight of each pattern's rows, and then the weighted sums of their targets.
    """

    of_row: Integers
    design: Floats
    sums: Floats

    @cached_property
    def targets(self) -> Targets:
        """Each pattern as one row, with the mean target and the total weight of its rows."""
        means = self.sums[:, 1:] / np.maximum(self.sums[:, :1], _TINY)
        return Targets(means, self.sums[:, 0].copy())

    def split(self, targets: Targets, bits: Bits) -> "Patterns":
        """Add the column of a rule that matches the rows `bits`."""
        of_row, halves, sums = _split_patterns(
            self.of_row, len(self.sums), bits, targets.values, targets.weights
        )
        design = np.column_stack([self.design[halves // 2], halves % 2])
        return Patterns(of_row, design, sums)

    def merge(self, column: int) -> "Patterns":
        """Remove a column of the design, and merge the patterns that only it told apart."""
        design = np.delete(self.design, column, axis=1)
        # As strings of bytes, the rows are compared far faster than by `np.unique(design, axis=0)`.
        octets = np.ascontiguousarray(np.packbits(design > 0, axis=1))
        keys = octets.view(f"V{octets.shape[1]}")[:, 0]
        _, firsts, merged = np.unique(keys, return_index=True, return_inverse=True)
        sums = np.zeros_like(self.sums[firsts])
        np.add.at(sums, merged, self.sums)
        return Patterns(merged.take(self.of_row), design[firsts], sums)


@attrs.frozen(eq=False, slots=False)
class FittedSum:
    """Rules with the coefficients that minimise a loss, under a weak prior.

    Attributes
    ----------
    loss : Loss
        A loss whose rows do not depend on one another.
    targets : Targets
        What the scores are fitted to.
    noise : float
        The loss that one nat of evidence is worth. It scales the prior and the tolerances.
    terms : tuple of Term
        The rules.
    patterns : Patterns
        The rows, grouped by the terms that they match.
    coefficients : ndarray of shape (1 + n_terms, n_totals)
        The intercepts, and then the coefficients of each term.
    """

    loss: Loss
    targets: Targets
    noise: float
    terms: tuple[Term, ...]
    patterns: Patterns
    coefficients: Floats

    @classmethod
    def fit(cls, loss: Loss, targets: Targets, terms: Sequence[Term], noise: float = 1.0) -> Self:
        """Fit the coefficients of these terms, starting from the best constant."""
        weights = np.ascontiguousarray(targets.weights)
        targets = Targets(np.ascontiguousarray(targets.values), weights)
        sums = np.append(weights.sum(), weights @ targets.values)
        patterns = Patterns(np.zeros(len(weights), np.int64), np.ones((1, 1)), sums[None])
        start = scores_of(loss.link, patterns.targets.values[0])
        coefficients = np.zeros((1 + len(terms), len(start)))
        coefficients[0] = np.maximum(start, _MIN_START) if loss.is_likelihood else start
        for term in terms:
            patterns = patterns.split(targets, term.bits)
        return cls(loss, targets, noise, tuple(terms), patterns, coefficients).refit()

    def with_term(self, term: Term) -> Self:
        """Fit the sum with one more term."""
        coefficients = np.vstack([self.coefficients, np.zeros(self.n_totals)])
        patterns = self.patterns.split(self.targets, term.bits)
        return self.refit(terms=(*self.terms, term), patterns=patterns, coefficients=coefficients)

    def without_term(self, index: int) -> Self:
        """Fit the sum without the term of this index."""
        terms = self.terms[:index] + self.terms[index + 1 :]
        coefficients = np.delete(self.coefficients, 1 + index, axis=0)
        return self.refit(terms=terms, patterns=self.patterns.merge(1 + index), coefficients=coefficients)

    def refit(self, tolerance: float = SETTINGS.search_tolerance, **changes: Any) -> Self:
        """Change some attributes, and take Newton steps until one would gain less than `tolerance` nats."""
        best = attrs.evolve(self, **changes)
        best = best._move_to(best.coefficients)
        min_gain = tolerance * best.noise
        damping = 1.0 if self.n_totals == 1 else SETTINGS.multiclass_damping
        for _ in range(_MAX_NEWTON_STEPS):
            descent, hessians, _ = best._derivatives
            step = np.linalg.solve(hessians, descent.T[:, :, None])[:, :, 0].T
            decrement = (step * descent).sum()
            if decrement < min_gain:
                break
            step *= damping * min(1.0, SETTINGS.max_step / np.abs(step).max())
            for divisor in _STEP_DIVISORS:
                moved = best._move_to(best.coefficients + step / divisor)
                if moved.objective < best.objective:
                    break
            else:
                break
            # A parabola gains half the decrement. The miss against that bounds what a further step could gain.
            miss = decrement / 2 - (best.objective - moved.objective)
            best = moved
            if 9 * miss**2 < min_gain * decrement:
                break
        return best

    @property
    def n_totals(self) -> int:
        """The number of scores of a row."""
        return len(self.coefficients[0])

    @cached_property
    def learned(self) -> list[int]:
        """The indices of the terms that are not pinned."""
        return [index for index, term in enumerate(self.terms) if not term.pinned]

    @property
    def scores(self) -> Floats:
        """The scores by row and total."""
        return self._pattern_scores.take(self.patterns.of_row, axis=0)

    @cached_property
    def row_derivatives(self) -> tuple[Floats, Floats]:
        """The loss's gradients and curvatures, by row and total."""
        return self.loss.derivatives(self.targets, self.scores)

    @cached_property
    def objective(self) -> float:
        """The loss, plus the prior and the ridges. The prior is quadratic near 0, and linear far from it."""
        if self.loss.pools:
            loss = self.loss.value(self.patterns.targets, self._pattern_scores)
        else:
            loss = self.loss.value(self.targets, self.scores)
        _, _, priors, ridges = self._term_arrays
        penalties = priors * (np.hypot(1, self.coefficients) - 1) + ridges * self.coefficients**2 / 2
        return loss + float(penalties.sum())

    def variances(self) -> Any:
        """Give the variances of the coefficients by term and total, in units of the noise."""
        _, hessians, _ = self._derivatives
        return np.linalg.inv(hessians).diagonal(axis1=1, axis2=2).T[1:]

    def term_gains(self) -> Any:
        """Estimate how much each term lowers the loss, by Wald's statistic."""
        return (self.coefficients[1:] ** 2 / self.variances()).sum(axis=1) / 2

    def candidate_gains(self, candidates: Sequence[Term]) -> Any:
        """Estimate how much each candidate would lower the loss if all were then refitted, by the score statistic."""
        if not candidates:
            return np.empty(0)
        patterns = self.patterns
        bits = np.array([term.bits for term in candidates])
        row_gradients = np.ascontiguousarray(self.row_derivatives[0])
        weights, gradients = _sum_candidates(
            bits, patterns.of_row, len(patterns.sums), self.targets.weights, row_gradients
        )

        # Regress each candidate on the present terms: only what they cannot stand in for is a gain. From here on,
        # the first axis is the total, and the last is the candidate.
        descent, hessians, weighted_design = self._derivatives
        overlaps = (weighted_design / np.maximum(patterns.targets.weights, _TINY)) @ weights.T
        projections = np.linalg.inv(hessians) @ overlaps
        curvatures = overlaps[:, 0]  # the overlap with the intercept
        new_curvatures = np.maximum(curvatures - (overlaps * projections).sum(axis=1), 0)
        slopes = -gradients.T - (descent.T[:, None] @ projections)[:, 0]
        slopes = slopes.clip([term.lowest for term in candidates], [term.highest for term in candidates])
        # The last summand outweighs the rounding error of a candidate that adds nothing new.
        gains = slopes**2 / (new_curvatures + SETTINGS.prior_weight * self.noise + 1e-9 * curvatures)
        return gains.sum(axis=0) / 2

    def _move_to(self, coefficients: Floats) -> Self:
        """Give the same sum at other coefficients, clipped to their bounds."""
        lowest, highest, _, _ = self._term_arrays
        moved = attrs.evolve(self, coefficients=coefficients.clip(lowest, highest))
        vars(moved)["_term_arrays"] = self._term_arrays  # they do not change, so the cache is handed on
        return moved

    @cached_property
    def _term_arrays(self) -> Any:
        """The lower bounds, the upper bounds, the prior's weights and the ridges, each like `coefficients`."""
        lowest, highest, priors, ridges = np.zeros((4, *self.coefficients.shape))
        lowest[0] = -np.inf
        highest[0] = np.inf
        priors[0] = _INTERCEPT_PRIOR
        for row, term in enumerate(self.terms, 1):
            lowest[row] = term.lowest
            highest[row] = term.highest
            priors[row] = SETTINGS.pinned_prior_weight if term.pinned else SETTINGS.prior_weight
            ridges[row] = term.ridge
        return lowest, highest, priors * self.noise, ridges

    @cached_property
    def _pattern_scores(self) -> Floats:
        return self.patterns.design @ self.coefficients

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The derivatives of the objective. Each total is treated on its own.

        Returns
        -------
        descent : ndarray of shape (1 + n_terms, n_totals)
            The negative gradient, or 0 where it points beyond a bound.
        hessians : ndarray of shape (n_totals, 1 + n_terms, 1 + n_terms)
            The second derivatives.
        weighted_design : ndarray of shape (n_totals, 1 + n_terms, n_patterns)
            The transposed design, times each pattern's curvature.
        """
        design = self.patterns.design
        coefficients = self.coefficients
        if self.loss.pools:
            gradients, curvatures = self.loss.derivatives(self.patterns.targets, self._pattern_scores)
        else:
            gradients, curvatures = map(self._sum_by_pattern, self.row_derivatives)
        lowest, highest, priors, ridges = self._term_arrays
        ridges = priors / np.hypot(1, coefficients) + ridges
        descent = -(design.T @ gradients) - ridges * coefficients
        held = ((coefficients <= lowest) & (descent <= 0)) | ((coefficients >= highest) & (descent >= 0))

        weighted_design = curvatures.T[:, None] * design.T
        hessians = weighted_design @ design
        diagonals = np.einsum("tii->ti", hessians)  # a view
        diagonals *= 1 + 1e-12 + _HELD_CURVATURE * held.T  # a little more keeps twin rules solvable
        diagonals += (ridges + _HELD_CURVATURE * held).T
        return np.where(held, 0, descent), hessians, weighted_design

    def _sum_by_pattern(self, by_row: Floats) -> Any:
        return np.column_stack([np.bincount(self.patterns.of_row, column) for column in by_row.T])


@kernel
def _split_patterns(old: Any, n_old: int, bits: Any, values: Any, weights: Any) -> Any:
    """Split each pattern into the half that a rule matches and the other, and number the halves that have rows.

    Parameters
    ----------
    old : ndarray of shape (n_rows,)
        Each row's pattern so far.
    n_old : int
        The number of those patterns.
    bits : ndarray of shape (n_words,)
        The rows that the rule matches.
    values, weights : ndarray of shapes (n_rows, n_totals) and (n_rows,)
        The rows' targets and weights.

    Returns
    -------
    new : ndarray of shape (n_rows,)
        Each row's new pattern.
    halves : ndarray of shape (n_new,)
        For each new pattern, twice the index of its old one, plus 1 if the rule matches.
    sums : ndarray of shape (n_new, 1 + n_totals)
        The new `Patterns.sums`.
    """
    n_totals = values.shape[1]
    new = np.empty_like(old)
    pattern_of_half = np.full(2 * n_old, -1)
    halves = np.empty_like(pattern_of_half)
    sums = np.zeros((2 * n_old, 1 + n_totals))
    n_new = 0
    for row in range(len(old)):
        matches = bits[row >> 6] >> np.uint64(row & 63) & np.uint64(1)
        half = 2 * old[row] + np.int64(matches)
        if pattern_of_half[half] < 0:
            pattern_of_half[half] = n_new
            halves[n_new] = half
            n_new += 1
        new[row] = pattern = pattern_of_half[half]
        sums[pattern, 0] += weights[row]
        for total in range(n_totals):
            sums[pattern, 1 + total] += weights[row] * values[row, total]
    return new, halves[:n_new], sums[:n_new]


@kernel
def _sum_candidates(bits: Any, patterns: Any, n_patterns: int, weights: Any, gradients: Any) -> Any:
    """Add up the weights and the gradients over each candidate's rows, in one pass.

    Parameters
    ----------
    bits : ndarray of shape (n_candidates, n_words)
        The rows that each candidate matches.
    patterns : ndarray of shape (n_rows,)
        Each row's pattern.
    n_patterns : int
        The number of patterns.
    weights, gradients : ndarray of shapes (n_rows,) and (n_rows, n_totals)
        Each row's weight and gradients.

    Returns
    -------
    weight_sums : ndarray of shape (n_candidates, n_patterns)
        The weight of each candidate's rows in each pattern.
    gradient_sums : ndarray of shape (n_candidates, n_totals)
        The sums of its rows' gradients.
    """
    n_candidates, n_words = bits.shape
    n_totals = gradients.shape[1]
    weight_sums = np.zeros((n_candidates, n_patterns))
    gradient_sums = np.zeros((n_candidates, n_totals))
    for candidate in range(n_candidates):
        first_total = 0.0  # mostly the only one, and faster in a register
        for word in range(n_words):
            unvisited = bits[candidate, word]
            while unvisited:
                row = np.uint64(word * 64) + trailing_zeros(unvisited)
                unvisited &= unvisited - np.uint64(1)
                weight_sums[candidate, np.uint64(patterns[row])] += weights[row]
                first_total += gradients[row, 0]
                for total in range(1, n_totals):
                    gradient_sums[candidate, total] += gradients[row, total]
        gradient_sums[candidate, 0] = first_total
    return weight_sums, gradient_sums
