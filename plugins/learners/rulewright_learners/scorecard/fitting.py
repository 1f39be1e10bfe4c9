"""Fits the coefficients of the chosen terms to the real labels, and shrinks them for the search."""

from collections.abc import Sequence

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.search import Examples
from rulewright_engine.selection import Problem
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_learners.scorecard.terms import Features, Term

# A loss that couples its rows is fitted this closely in each round, until no coefficient moves by the second number.
_ROUND_TOLERANCE = 1e-6
_SETTLED_CHANGE = 0.002
# A design of more cells than this is held in single precision.
_MANY_CELLS = 1 << 23


def fit_to_labels(
    problem: Problem, examples: Examples, terms: Sequence[Term], coefficients: Floats, max_rounds: int
) -> FittedSum:
    """Fit the terms to the labels of `examples`, starting from these coefficients.

    A loss that couples its rows, as Cox's does, is approximated anew at the fitted scores up to `max_rounds` times.
    """
    dtype = np.float32 if len(terms) * len(examples) > _MANY_CELLS else np.float64
    design = Features(examples.table).of(terms, dtype)
    targets = problem.targets(examples)
    fitted = FittedSum(
        problem.loss,
        targets,
        1.0,
        tuple(terms),
        design,
        coefficients,
        out_of_time=problem.fitting.out_of_time,
    )
    for _ in range(max_rounds):
        before = fitted
        loss, by_row = problem.loss.by_row(targets, fitted.scores)
        noise = problem.noise(loss, by_row, fitted.scores)
        tolerance = SETTINGS.final_tolerance if loss is problem.loss else _ROUND_TOLERANCE
        fitted = fitted.refit(tolerance, loss=loss, targets=by_row, noise=noise)
        changes = np.abs(fitted.coefficients - before.coefficients)[1:]
        if loss is problem.loss or np.all(changes < _SETTLED_CHANGE):
            break
    return fitted


def shrink(fitted: FittedSum, distilled: Floats | None) -> FittedSum:
    """Shrink the coefficients, which are too large because their terms were chosen for their gain.

    They move toward 0, or toward the `distilled` ones if there was a teacher. The less a term gains beside what
    chance can, the further it moves.
    """
    if distilled is None:
        centres = np.zeros_like(fitted.coefficients)
        effects = fitted.coefficients
        strength = SETTINGS.shrinkage
    else:
        centres = effects = distilled
        strength = SETTINGS.distilled_shrinkage
    squares = np.maximum(np.square(effects).sum(axis=1), 1e-12)
    terms = tuple(
        attrs.evolve(term, ridge=2 * strength * fitted.noise * term.nats / square, centre=centre)
        for term, square, centre in zip(fitted.terms, squares[1:], centres[1:], strict=True)
    )
    return fitted.refit(SETTINGS.final_tolerance, terms=terms)
