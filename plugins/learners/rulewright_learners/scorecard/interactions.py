"""Proposes interactions: rules on two columns, for what the main effects leave unexplained."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import attrs
import numpy as np

from rulewright.conditions import BUILT_IN, Equals
from rulewright.conditions.base import tested_names
from rulewright.data import Table
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.selection import TrainingSet
from rulewright_learners.growing import IN_PAIRS, prefixes_of
from rulewright_learners.scorecard.number_column import NumberColumn, Ramp
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_learners.scorecard.terms import Features, Term, interaction, main_effects, ordinary_conditions

_DECIMALS = 6


def propose_interactions(
    training: TrainingSet, fitted: FittedSum, slopes: bool, features: Features
) -> list[Term]:
    """Grow rules from the bins of the present sum, and give the most promising."""
    gradients, curvatures = fitted.row_derivatives
    prefixes = list(dict.fromkeys(_prefixes(fitted.terms)))
    if len(main_effects(fitted.terms)) < 2:  # perhaps two columns tell only together
        prefixes += training.next_seeds()
    bodies: list[Body] = []
    misfits = np.square(gradients).sum(axis=0).round(_DECIMALS)
    for total in np.argsort(-misfits, kind="stable")[: SETTINGS.n_classes_grown]:
        by_row = -gradients[:, total], curvatures[:, total], training.weights
        objective = Objective(*by_row, min_support=training.problem.min_support, ridge=0)
        # Each prefix gets one more condition, and the empty one two.
        for length, group in groupby(sorted(prefixes, key=len), lambda prefix: max(len(prefix), 1)):
            growth = attrs.evolve(IN_PAIRS, max_conditions=length + 1, starts=SETTINGS.n_partners)
            bodies += training.propose(objective, growth, list(group))
    terms = [interaction(training, body) for body in bodies if _is_interaction(body, features.table)]
    terms = _most_promising(terms, training, fitted, features)
    if slopes:
        terms += _most_promising(list(_with_slopes(terms, training, fitted)), training, fitted, features)
    return terms


def _prefixes(terms: Sequence[Term]) -> Iterator[Body]:
    """Yield the empty body, the bins of the blocks, and each interaction with its parts."""
    yield ()
    for column in main_effects(terms):
        groups = column.groups(ordinary_conditions(column, terms))
        yield from (column.body(groups == group) for group in range(groups.max() + 1))
    for term in terms:
        if term.is_interaction:
            body = tuple(condition for condition in term.body if not isinstance(condition, Ramp))
            yield from [*prefixes_of(body), *zip(body)]


def _is_interaction(body: Body, table: Table) -> bool:
    """Tell whether a body tests two columns, or one in a way that no block can. It may not skip within an order."""
    if any(
        isinstance(test, Equals) and test.negated and table.attribute(test.attribute).ordered for test in body
    ):
        return False
    n_columns = len(Term(body).names)
    return n_columns == 2 or (n_columns == 1 and any(type(condition) not in BUILT_IN for condition in body))


def _with_slopes(terms: list[Term], training: TrainingSet, fitted: FittedSum) -> Iterator[Term]:
    """Put a slope in the place of each interaction's conditions on a column of numbers."""
    for term in terms:
        for column in main_effects(fitted.terms):
            others = tuple(condition for condition in term.body if column.name not in tested_names(condition))
            if not (isinstance(column, NumberColumn) and column.knots and 0 < len(others) < len(term.body)):
                continue
            conditions = ordinary_conditions(column, fitted.terms)
            ramps = [condition for condition in conditions if isinstance(condition, Ramp)]
            if ramps:
                ramp = Ramp(column.name, min(ramp.low for ramp in ramps), max(ramp.high for ramp in ramps))
                _, *no_codes = column.without_codes((ramp,))
                body = (*others, *no_codes, ramp)
                if len(body) <= training.problem.max_conditions:
                    yield interaction(training, body, column)


def _most_promising(
    terms: list[Term], training: TrainingSet, fitted: FittedSum, features: Features
) -> list[Term]:
    """Keep the new terms that enough real rows match, and that would gain most if no other term changed."""
    present = {frozenset(term.body) for term in fitted.terms}
    distinct = {frozenset(term.body): term for term in terms}
    terms = [term for body, term in distinct.items() if body not in present and term.lowest <= term.highest]
    gradients, curvatures = fitted.row_derivatives
    # Synthetic rows are no support.
    support = np.zeros(len(gradients))
    support[: len(training.problem.sample)] = training.problem.sample.case_weights
    by_row = np.vstack([support, gradients.T, curvatures.T]).astype(np.float32)
    total_curvatures = curvatures.sum(axis=0)
    gains = {}
    for term in terms:
        values = training.covers(term.body).astype(np.float32)
        sums = by_row @ values
        if sums[0] < training.problem.min_support * (1 - 1e-6):
            continue
        squares = sums
        if term.column:
            values *= term.shape.take(features.bins(term.column))
            sums = by_row @ values
            squares = by_row @ values**2
        gradient_sums, curvature_sums = sums[1:].reshape(2, -1)
        variances = squares[-len(curvature_sums) :] - curvature_sums**2 / total_curvatures
        gain = np.sum(gradient_sums**2 / (np.abs(variances) + fitted.noise)) / fitted.noise
        gains[term] = round(gain / term.size, 3)
    return sorted(gains, key=gains.__getitem__, reverse=True)[: SETTINGS.n_interactions]
