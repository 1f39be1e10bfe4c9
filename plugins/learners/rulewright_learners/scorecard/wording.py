"""Rewrites the rules of a sum so that they read better, and can give the same scores."""

import numpy as np

from rulewright.conditions import Condition, Equals, Threshold
from rulewright.data import Table
from rulewright.models.rules import Body
from rulewright_engine.constraints import or_missing
from rulewright_engine.selection import TrainingSet
from rulewright_learners.scorecard.sums import FittedSum, Term


def reword(training: TrainingSet, fitted: FittedSum) -> list[Body]:
    """Give the bodies of the learned rules.

    A rule of one condition names the minority of the rows, and two bounds that cancel become a range. With many
    classes, the rules stay as they are.
    """
    has_one_total = fitted.n_totals == 1
    shares = np.average(fitted.patterns.design[:, 1:], axis=0, weights=fitted.patterns.targets.weights)
    rules = []
    for index in fitted.learned:
        term = fitted.terms[index]
        sign = 1 if fitted.coefficients[1 + index, 0] > 0 else -1
        if has_one_total and shares[index] > 0.5 and (complement := _complement(training, term, -sign)):
            rules.append((complement, -sign))
        else:
            rules.append((term.body, sign))
    if has_one_total and training.problem.max_conditions > 1 and not training.problem.constraints:
        return [_as_range(body, sign, rules) for body, sign in rules]
    return [body for body, _ in rules]


def _complement(training: TrainingSet, term: Term, sign: int) -> Body | None:
    """Find one condition that passes just the rows that the term does not, and that a rule of this sign may have."""
    try:
        (condition,) = term.body
        (opposite,) = condition.opposite()
    except ValueError:  # either has several conditions, or there is no opposite
        return None
    other_rows = training.grower.bits(()) & ~term.bits
    for candidate in (opposite, or_missing(opposite)):
        is_allowed = training.problem.constraints.direction([candidate]) in (0, sign)
        if is_allowed and np.array_equal(training.grower.bits((candidate,)), other_rows):
            return (_without_negation(candidate, training.examples.table),)
    return None


def _without_negation(condition: Condition, table: Table) -> Condition:
    """Turn `sex != m` into `sex = f`, if only one other value occurs."""
    if not (isinstance(condition, Equals) and condition.negated):
        return condition
    name = condition.attribute
    others = np.unique(table.column(name)[condition.covers(table)])
    if len(others) != 1:
        return condition
    cell = others.item()
    if categories := table.attribute(name).values:
        return Equals(name, categories[int(cell)])
    return Equals(name, int(cell) if cell.is_integer() else cell)


def _as_range(body: Body, sign: int, rules: list[tuple[Body, int]]) -> Body:
    """Close a bound at the next one, if that works against it. `rules` are all bodies with their signs.

    `x > 2: +5` and `x > 7: -4` become `2 < x <= 7: +5` and `x > 7: +1`.
    """
    outer, *others = body
    if others or not isinstance(outer, Threshold):
        return body
    inner_signs = {
        bound: other_sign
        for (bound, *rest), other_sign in rules
        if not rest and isinstance(bound, Threshold) and bound != outer and outer.intersect(bound) == bound
    }
    nearest = min(inner_signs, key=lambda bound: abs(bound.value - outer.value), default=None)
    if nearest and inner_signs[nearest] != sign:
        return (outer, *nearest.opposite())
    return body
