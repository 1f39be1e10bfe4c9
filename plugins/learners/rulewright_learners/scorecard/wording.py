"""Rewrites a sum so that it reads better and scores the same."""

import numpy as np

from rulewright.conditions import Equals, Threshold
from rulewright.models.rules import Body
from rulewright_engine.constraints import or_missing
from rulewright_engine.selection.training_set import TrainingSet
from rulewright_learners.scorecard.sums import Sum, Term

_ABOUT_EVEN = 0.05


def plainer(training: TrainingSet, best: Sum) -> list[Body]:
    """The learned rules. One of a single condition names the minority, and two that cancel become a range."""
    shares = best.cells.pooled.weights @ best.cells.design[:, 1:] / best.cells.pooled.weights.sum()
    rules = []
    for term, share, coefficients in zip(best.terms, shares, best.coefficients[1:], strict=True):
        sign = 1 if coefficients[0] > 0 else -1
        if not term.pinned:
            turned = (
                len(coefficients) == 1
                and share > 0.5 + sign * _ABOUT_EVEN
                and _opposite(training, term, -sign)
            )
            rules.append((turned, -sign) if turned else (term.body, sign))
    if training.problem.max_conditions < 2 or training.problem.constraints or best.coefficients.shape[1] > 1:
        return [body for body, _ in rules]
    return [_as_range(body, sign, rules) for body, sign in rules]


def _opposite(training: TrainingSet, term: Term, sign: int) -> Body | None:
    """A condition that passes just the other rows, and that a rule of this sign may have."""
    try:
        (plain,) = term.body[0].opposite() if len(term.body) == 1 else ()
    except ValueError:
        return None
    others, constraints = training.grower.bits(()) & ~term.bits, training.problem.constraints
    for body in ((plain,), (or_missing(plain),)):
        if np.array_equal(training.grower.bits(body), others) and constraints.direction(body) in (0, sign):
            return _with_own_name(training, body)
    return None


def _with_own_name(training: TrainingSet, body: Body) -> Body:
    """`sex = f` rather than `sex != m`, where only one other value occurs."""
    condition, table = body[0], training.examples.table
    if isinstance(condition, Equals) and condition.negated:
        attribute, cells = table.attribute(condition.attribute), table.column(condition.attribute)
        if len(others := np.unique(cells[condition.covers(table)])) == 1:
            own = float(others[0])
            return (
                Equals(
                    attribute.name,
                    attribute.values[int(own)] if attribute.values else int(own) if own.is_integer() else own,
                ),
            )
    return body


def _as_range(body: Body, sign: int, rules: list[tuple[Body, int]]) -> Body:
    """`x > 2: +5` and `x > 7: -4` become `2 < x <= 7: +5` and `x > 7: +1`."""
    if len(body) > 1 or not isinstance(outer := body[0], Threshold):
        return body
    inner = [
        (own, other_sign)
        for (own, *rest), other_sign in rules
        if not rest and isinstance(own, Threshold) and own != outer and outer.intersect(own) == own
    ]
    nearest = min(inner, key=lambda pair: abs(pair[0].value - outer.value), default=None)
    return (outer, *nearest[0].opposite()) if nearest and nearest[1] != sign else body
