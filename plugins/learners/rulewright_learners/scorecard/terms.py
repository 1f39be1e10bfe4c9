"""The terms of a scorecard's sum: main effects of one column, interactions, and pinned rules."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Missing
from rulewright.conditions.base import tested_names
from rulewright.data import Floats, Table
from rulewright.models.rules import Body, Rule, Slope
from rulewright_engine.constraints import Constraints
from rulewright_engine.selection import Problem, TrainingSet
from rulewright_learners.scorecard.category_column import CategoryColumn
from rulewright_learners.scorecard.columns import CardColumn, Offer
from rulewright_learners.scorecard.number_column import NumberColumn
from rulewright_learners.scorecard.settings import SETTINGS

#: The bounds of a term's coefficient for each `Constraints.direction`. A direction of None means that the term breaks
#: the constraints whatever its sign, so no number lies within its bounds.
BOUNDS_BY_DIRECTION = {1: (0, np.inf), -1: (-np.inf, 0), 0: (-np.inf, np.inf), None: (np.inf, -np.inf)}


@attrs.frozen(eq=False, slots=False)
class Term:
    """One feature of a sum.

    Attributes
    ----------
    body : tuple of Condition
        Its conditions, of which the last may be a `Ramp`.
    lowest, highest : float or ndarray of shape (n_totals,)
        The bounds of its coefficients.
    nats, size : float
        What it would gain by chance, and how much it lengthens the card. A pinned rule is free.
    column : CardColumn or None
        The column of a main effect, or that of an interaction's slope.
    shape : ndarray of shape (n_bins,) or None
        Its value in each bin of that column.
    is_main : bool
        Whether it is a main effect, whose shape is all that there is to it.
    pinned : bool
        Whether the user gave it.
    slope : Slope or None
        The steps that it counts, if it is the slope of a pinned rule.
    ridge, centre : float, ndarray of shape (n_totals,)
        Its coefficients add `ridge` times half their squared distance from `centre` to the objective.
    """

    body: Body
    lowest: Any = -np.inf
    highest: Any = np.inf
    nats: float = 0.0
    size: float = 0.0
    column: CardColumn | None = None
    shape: Any = None
    is_main: bool = False
    pinned: bool = False
    slope: Slope | None = None
    ridge: float = 0.0
    centre: Any = 0.0

    @cached_property
    def is_ordinary(self) -> bool:
        """Whether it is a main effect on the ordinary bins, and not that of a code or of the gaps."""
        return bool(self.is_main and self.column and self.body[0] not in self.column.apart)

    @property
    def is_interaction(self) -> bool:
        """Whether it is a learned rule outside the blocks."""
        return not (self.is_main or self.pinned)

    @cached_property
    def names(self) -> set[str]:
        """The columns that it tests."""
        return {name for condition in self.body for name in tested_names(condition)}


def main_effect(problem: Problem, column: CardColumn, offer: Offer, index: int) -> Term:
    """Make one of the terms that a column offers."""
    condition = offer.condition(index)
    trend = (
        0
        if isinstance(condition, Missing)
        else Constraints(problem.constraints.trends).direction([condition])
    )
    sign = np.broadcast_to(offer.signs, len(offer.nats))[index]
    floors, ceilings = zip(BOUNDS_BY_DIRECTION[trend], BOUNDS_BY_DIRECTION[sign], strict=True)
    shape = offer.shapes[index].copy()
    return Term(
        (condition,), max(floors), min(ceilings), offer.nats[index], offer.sizes[index], column, shape, True
    )


def interaction(training: TrainingSet, body: Body, column: CardColumn | None = None) -> Term:
    """Make the term of a rule outside the blocks. With a `column`, its last condition is a `Ramp` on that."""
    complexity = training.grower.complexity(body)
    nats = complexity * training.log_n_conditions
    bounds = BOUNDS_BY_DIRECTION[training.problem.constraints.direction(body)]
    shape = column and column.shape(body[-1])
    return Term(body, *bounds, nats, complexity + SETTINGS.interaction_size, column, shape)


def card_column(problem: Problem, name: str, slopes: bool) -> CardColumn:
    """Give a column of the problem's sample, which is cut only once."""
    if name not in problem.cache:
        attribute = problem.sample.table.attribute(name)
        is_ordered = attribute.ordered or not attribute.is_nominal
        problem.cache[name] = (
            NumberColumn(attribute, problem, slopes) if is_ordered else CategoryColumn(attribute, problem)
        )
    column: CardColumn = problem.cache[name]
    return column


class Features:
    """Gives the values of terms on the rows of one table."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.bins = cache(lambda column: column.bins(table).astype(np.uint16))

    def of(self, terms: Sequence[Term], dtype: type = np.float64) -> Floats:
        """Give `design[term, row]`, with a first row of ones for the intercept."""
        design: Floats = np.ones((1 + len(terms), len(self.table)), dtype)
        for values, term in zip(design[1:], terms, strict=True):
            if term.column:
                values[:] = term.shape.take(self.bins(term.column))
            elif term.slope:
                values[:] = term.slope.steps(self.table)
            if not term.is_main:
                values *= Rule(term.body).covers(self.table)
        return design


def main_effects(terms: Sequence[Term]) -> dict[CardColumn, list[int]]:
    """Give the indices of each column's main effects."""
    by_column: dict[CardColumn, list[int]] = {}
    for index, term in enumerate(terms):
        if term.is_main and term.column:
            by_column.setdefault(term.column, []).append(index)
    return by_column


def ordinary_conditions(column: CardColumn, terms: Sequence[Term]) -> Body:
    """Give the conditions of a column's main effects, but for those of its codes and its gaps."""
    return tuple(term.body[0] for term in terms if term.column is column and term.is_ordinary)
