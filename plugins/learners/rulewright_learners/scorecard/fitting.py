"""Fits the coefficients of chosen rules to the real labels, shrinks them for the search, and rounds them."""

from collections.abc import Callable, Sequence

import numpy as np

from rulewright.data import Floats
from rulewright.search import Examples
from rulewright_engine.selection import Problem, TrainingSet, case_weights
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum, Term

# A loss that couples its rows is fitted this closely in each round, until no coefficient moves by the second number.
_ROUND_TOLERANCE = 1e-6
_SETTLED_CHANGE = 0.002


def drop_unsupported(training: TrainingSet, fitted: FittedSum) -> FittedSum:
    """Remove the learned rules that match too few real rows."""
    weights = case_weights(training.problem.sample)
    for index in reversed(fitted.learned):
        support = weights @ training.covers(fitted.terms[index].body)[: len(weights)]
        if support < training.problem.min_support * (1 - 1e-9):  # a sum of weights may fall just short
            fitted = fitted.without_term(index)
    return fitted


def fit_to_labels(problem: Problem, examples: Examples, terms: Sequence[Term], max_rounds: int) -> FittedSum:
    """Fit the terms to the labels of `examples`, which are the first rows of the terms' bits.

    A loss that couples its rows, as Cox's does, is approximated anew at the fitted scores up to `max_rounds` times.
    """
    targets = problem.targets(examples)
    fitted = FittedSum.fit(*problem.loss.by_row(targets, np.zeros_like(targets.values)), terms)
    if fitted.loss is not problem.loss:
        for _ in range(max_rounds):
            before = fitted.coefficients
            fitted = FittedSum.fit(*problem.loss.by_row(targets, fitted.scores), terms).refit(
                _ROUND_TOLERANCE
            )
            if np.all(np.abs(fitted.coefficients - before)[1:] < _SETTLED_CHANGE):
                break
    noise = problem.noise(fitted.loss, fitted.targets, fitted.scores)
    return fitted.refit(SETTINGS.final_tolerance, noise=noise)


def shrink(fitted: FittedSum, training: TrainingSet) -> FittedSum:
    """Shrink the coefficients, which are too large because their rules were chosen for their gain.

    A rule loses about the share `shrinkage` times its penalty over its gain. A teacher's rules owe less to chance,
    so their ridge is capped.
    """
    penalty = training.log_n_conditions * fitted.noise
    costs = np.array([term.cost for term in fitted.terms])
    squares = np.maximum((fitted.coefficients[1:] ** 2).sum(axis=1), 1e-12)
    ridges = 2 * SETTINGS.shrinkage * penalty * costs / squares
    if training.has_soft_targets:
        ridges = np.minimum(ridges, SETTINGS.shrinkage / fitted.variances().mean(axis=1))
    terms = tuple(term._replace(ridge=ridge) for term, ridge in zip(fitted.terms, ridges, strict=True))
    return fitted.refit(SETTINGS.final_tolerance, terms=terms)


def round_coefficients(fitted: FittedSum, nearest: Callable[[Floats], Floats], retention: float) -> FittedSum:
    """Fix each rule's coefficients at the `nearest` that a card can state, and refit the intercepts.

    Learned rules are first scaled by `retention`, the share of their effect that held on later rows.
    """
    terms = []
    for term, coefficients in zip(fitted.terms, fitted.coefficients[1:], strict=True):
        rounded = nearest(coefficients if term.pinned else retention * coefficients)
        terms.append(term._replace(lowest=rounded, highest=rounded))
    return fitted.refit(SETTINGS.final_tolerance, terms=tuple(terms))


def printed_order(fitted: FittedSum) -> list[int]:
    """Give the indices of the terms that a card lists.

    The pinned ones come first, as given. The learned ones that have points follow, the highest first, and with many
    classes class by class.
    """
    coefficients = fitted.coefficients[1:]
    pinned = [index for index, term in enumerate(fitted.terms) if term.pinned]
    learned = [index for index in fitted.learned if coefficients[index].any()]
    return pinned + sorted(
        learned, key=lambda index: (coefficients[index].argmax(), -coefficients[index].max())
    )
