"""Fits the coefficients of a sum of terms by Newton's method.

A sum has one *total*, or one for each of many classes.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.losses import Loss, Targets, scores_of
from rulewright_engine.monitoring.effects import cross_products
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.terms import Term

_MAX_NEWTON_STEPS = 30
# The length of a Newton step is divided by these in turn, until the step lowers the objective.
_STEP_DIVISORS = (1, 3, 9, 27, 81)
# The log-odds of a class that has no rows start here, and not at minus infinity.
_MIN_START = -12
# The intercept's prior only keeps the Hessian regular.
_INTERCEPT_PRIOR = 1e-6
# A coefficient that presses against a bound gets this curvature, so that a Newton step leaves it there.
_HELD_CURVATURE = 1e14


@attrs.frozen(eq=False, slots=False)
class FittedSum:
    """Terms with the coefficients that minimise a loss, under a weak prior.

    Attributes
    ----------
    loss : Loss
        A loss whose rows do not depend on one another.
    targets : Targets
        What the scores are fitted to.
    noise : float
        The loss that one nat of evidence is worth. It scales the prior and the tolerances.
    terms : tuple of Term
        The terms.
    design : ndarray of shape (1 + n_terms, n_rows)
        Ones for the intercept, and then the values of each term.
    coefficients : ndarray of shape (1 + n_terms, n_totals)
        The intercepts, and then the coefficients of each term.
    offset : float or ndarray of shape (n_rows, n_totals)
        A fixed part of the scores.
    out_of_time : callable or None
        It ends a fit of many totals, which may take dozens of steps. One total needs only a few.
    """

    loss: Loss
    targets: Targets
    noise: float
    terms: tuple[Term, ...]
    design: Floats
    coefficients: Floats
    offset: Any = 0.0
    out_of_time: Callable[[], bool] | None = None

    @classmethod
    def start(
        cls, loss: Loss, targets: Targets, terms: Sequence[Term], design: Floats, noise: float = 1.0
    ) -> Self:
        """Give the best constant, from which `refit` can go on."""
        start = scores_of(loss.link, np.average(targets.values, axis=0, weights=targets.weights))
        coefficients = np.zeros((1 + len(terms), len(start)))
        coefficients[0] = np.maximum(start, _MIN_START) if loss.is_likelihood else start
        return cls(loss, targets, noise, tuple(terms), design, coefficients)

    def refit(self, tolerance: float = SETTINGS.search_tolerance, **changes: Any) -> Self:
        """Change some attributes, and take Newton steps until one would gain less than `tolerance` nats."""
        best = attrs.evolve(self, **changes)
        best = best._move_to(best.coefficients)
        min_gain = tolerance * best.noise
        damping = 1.0 if self.n_totals == 1 else SETTINGS.multiclass_damping
        for _ in range(_MAX_NEWTON_STEPS):
            descent, hessians = best._derivatives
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
            if best.n_totals > 1 and best.out_of_time and best.out_of_time():
                break
        return best

    def without_term(self, index: int) -> Self:
        """Remove a term, and let the others stand in for it as far as the loss is quadratic."""
        row = 1 + index
        covariances = self._covariances[:, row].T
        coefficients = self.coefficients - covariances * self.coefficients[row] / covariances[row]
        terms = self.terms[:index] + self.terms[index + 1 :]
        design = np.delete(self.design, row, axis=0)
        return attrs.evolve(
            self, terms=terms, design=design, coefficients=np.delete(coefficients, row, axis=0)
        )

    @property
    def n_totals(self) -> int:
        """The number of scores of a row."""
        return len(self.coefficients[0])

    @cached_property
    def scores(self) -> Floats:
        """The scores by row and total."""
        scores = self.design.T @ self.coefficients.astype(self.design.dtype)
        return np.asarray(scores + self.offset, np.float64)

    @cached_property
    def row_derivatives(self) -> tuple[Floats, Floats]:
        """The loss's gradients and curvatures, by row and total."""
        return self.loss.derivatives(self.targets, self.scores)

    @cached_property
    def objective(self) -> float:
        """The loss, plus the prior and the ridges. The prior is quadratic near 0, and linear far from it."""
        _, _, priors, ridges, centres = self.term_arrays
        penalties = (
            priors * (np.hypot(1, self.coefficients) - 1) + ridges * (self.coefficients - centres) ** 2 / 2
        )
        return self.loss.value(self.targets, self.scores) + float(penalties.sum())

    @cached_property
    def _covariances(self) -> Any:
        _, hessians = self._derivatives
        return np.linalg.inv(hessians)

    def term_gains(self) -> Any:
        """Estimate how much each term lowers the loss, by Wald's statistic."""
        variances = self._covariances.diagonal(axis1=1, axis2=2).T
        return (self.coefficients**2 / variances)[1:].sum(axis=1) / 2

    def _move_to(self, coefficients: Floats) -> Self:
        """Give the same sum at other coefficients, clipped to their bounds."""
        lowest, highest, *_ = self.term_arrays
        moved = attrs.evolve(self, coefficients=coefficients.clip(lowest, highest))
        vars(moved)["term_arrays"] = self.term_arrays  # they do not change, so the cache is handed on
        return moved

    @cached_property
    def term_arrays(self) -> Any:
        """The two bounds, the prior's weights, the ridges and their centres, each like `coefficients`."""
        lowest, highest, priors, ridges, centres = np.zeros((5, *self.coefficients.shape))
        lowest[0] = -np.inf
        highest[0] = np.inf
        priors[0] = _INTERCEPT_PRIOR
        for row, term in enumerate(self.terms, 1):
            lowest[row] = term.lowest
            highest[row] = term.highest
            priors[row] = SETTINGS.pinned_prior_weight if term.pinned else SETTINGS.prior_weight
            ridges[row] = term.ridge
            centres[row] = term.centre
        return lowest, highest, priors * self.noise, ridges, centres

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        """The derivatives of the objective. Each total is treated on its own.

        Returns
        -------
        descent : ndarray of shape (1 + n_terms, n_totals)
            The negative gradient, or 0 where it points beyond a bound.
        hessians : ndarray of shape (n_totals, 1 + n_terms, 1 + n_terms)
            The second derivatives.
        """
        coefficients = self.coefficients
        gradients, curvatures = self.row_derivatives
        lowest, highest, priors, ridges, centres = self.term_arrays
        priors = priors / np.hypot(1, coefficients)
        descent = -(self.design @ gradients.astype(self.design.dtype))
        descent = descent - priors * coefficients - ridges * (coefficients - centres)
        held = ((coefficients <= lowest) & (descent <= 0)) | ((coefficients >= highest) & (descent >= 0))

        hessians = np.array([cross_products(self.design, by_row) for by_row in curvatures.T])
        diagonals = np.einsum("tii->ti", hessians)  # a view
        diagonals *= 1 + 1e-12 + _HELD_CURVATURE * held.T  # a little more keeps twin rules solvable
        diagonals += (priors + ridges + _HELD_CURVATURE * held).T
        return np.where(held, 0, descent), hessians
