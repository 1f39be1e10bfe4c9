"""The coefficients of chosen rules: validated on the real rows, shrunk for the search, and then rounded."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.losses import Targets
from rulewright.models import Rule
from rulewright.models.rules import Body
from rulewright_engine.bits import packed
from rulewright_engine.selection.distillation import Selection
from rulewright_engine.selection.problem import Problem
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.training_set import TrainingSet
from rulewright_learners.scorecard.search import term_of
from rulewright_learners.scorecard.sums import Sum, Term

_BASELINE_ROUNDS = 30


def terms_of(training: TrainingSet, bodies: Sequence[Body]) -> list[Term]:
    return [term for body in bodies if (term := term_of(training, body))]


def on_labels(
    problem: Problem, targets: Targets, terms: Sequence[Term], rounds: int = _BASELINE_ROUNDS
) -> Sum:
    """The terms' bits are for the rows of `targets`. Where rows depend on one another, the two are fitted in turn."""
    loss, rows = problem.loss.by_row(targets, np.zeros_like(targets.values))
    fitted = Sum.of(loss, rows, terms)
    for _ in range(rounds * (loss is not problem.loss)):
        before, fitted = fitted, Sum.of(*problem.loss.by_row(targets, fitted.scores), terms).refitted(1e-6)
        if np.abs(fitted.coefficients - before.coefficients)[1:].max(initial=0) < 0.002:
            break
    return attrs.evolve(fitted, noise=problem.noise(fitted.loss, fitted.rows, fitted.scores)).refitted(1e-4)


def validated(training: TrainingSet, taught: Sum) -> Sum:
    """Without the rules that the real rows are too few for, or whose labels speak the other way."""
    problem, words = training.problem, -(-len(training.problem.sample) // 64)
    support = training.real_support(training.bits(term.body for term in taught.terms))
    holds = support >= problem.min_support * (1 - 1e-9)
    if training.has_soft_targets:
        terms = [
            term._replace(bits=term.bits[:words], lowest=-np.inf, highest=np.inf) for term in taught.terms
        ]
        real = on_labels(problem, problem.targets(problem.sample), terms, rounds=1)
        holds &= (real.coefficients * taught.coefficients)[1:].sum(axis=1) > 0
    for index in np.flatnonzero(~holds)[::-1].tolist():
        taught = taught if taught.terms[index].pinned else taught.minus(index)
    return taught


def final_sum(selection: Selection, pinned: Sequence[Term]) -> tuple[Sum, Sum]:
    """On all real rows: the plain fit, and the one that is shrunk.

    A rule chosen for its gain has too large a coefficient. It loses `shrinkage` times its penalty over its gain.
    """
    training, problem = selection.training, selection.training.problem
    examples = problem.observed.rows
    terms = [*pinned, *terms_of(training, selection.bodies)]
    terms = [term._replace(bits=packed(Rule(term.body).covers(examples.table))) for term in terms]
    plain = on_labels(problem, problem.targets(examples), terms)
    penalty = training.log_n_conditions * plain.noise
    squares = np.maximum((plain.coefficients[1:] ** 2).sum(axis=1), 1e-12)
    ridges = 2 * SETTINGS.shrinkage * penalty * np.array([term.size for term in terms]) / squares
    if selection.teacher_estimates is not None:
        ridges = np.minimum(ridges, SETTINGS.shrinkage / plain.variances().mean(axis=1))
    terms = [term._replace(ridge=ridge) for term, ridge in zip(terms, ridges.tolist(), strict=True)]
    return plain, attrs.evolve(plain, terms=tuple(terms)).refitted(1e-4)


def rounded(fitted: Sum, nearest: Callable[[Floats], Floats], retention: float, hurried: bool) -> Sum:
    """Rules are rounded one by one, so that the later ones make up for the earlier, unless the fit is `hurried`.

    Where only a `retention` of their effect held on later rows, learned rules are scaled by that first.
    """
    kept = (
        fitted.coefficients[1:]
        * np.array([1 if term.pinned else retention for term in fitted.terms])[:, None]
    )
    for index, term in enumerate(fitted.terms):
        whole = nearest(kept[index] if hurried or retention < 1 else fitted.coefficients[1 + index])
        terms = (
            *fitted.terms[:index],
            term._replace(lowest=whole, highest=whole),
            *fitted.terms[index + 1 :],
        )
        fitted = attrs.evolve(fitted, terms=terms)
        if not hurried or index == len(terms) - 1:
            fitted = fitted.refitted(1e-4)
    return fitted


def printed_order(fitted: Sum) -> list[int]:
    """The pinned rules as given; then those with points, the highest first or, with many totals, class by class."""
    points = fitted.coefficients[1:]
    pinned = [index for index, term in enumerate(fitted.terms) if term.pinned]
    learned = [index for index, term in enumerate(fitted.terms) if not term.pinned and points[index].any()]
    return pinned + sorted(learned, key=lambda index: (points[index].argmax(), -points[index].max()))
