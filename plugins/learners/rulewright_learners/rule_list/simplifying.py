"""Among conditions that pick nearly the same rows, prefers the one that a person would write."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from rulewright.conditions import Condition, InSet, ThresholdOrMissing, without_redundant
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import OneOf
from rulewright.data import Floats, Mask
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.counting import forms
from rulewright_engine.selection import TrainingSet
from rulewright_learners.rule_list.gaps import parts_of
from rulewright_learners.rule_list.settings import SETTINGS

# Where none of n rows shows a difference, up to 3 / n of new rows may: the rule of three.
_UNSEEN_ROWS = 3


class Simplifier:
    """Drops each condition of a list's rules, or exchanges it for a plainer one, if the rule keeps its rows.

    Parameters
    ----------
    training : TrainingSet
        The rows.
    bodies : list of tuple of Condition
        The list.
    tolerance : float
        How much of its value on the real rows a rule may give up.
    """

    def __init__(self, training: TrainingSet, bodies: list[Body], tolerance: float) -> None:
        self._training = training
        self._tolerance = tolerance
        self._is_real = np.arange(len(training.examples)) < len(training.problem.sample)
        # Synthetic rows take a part of the real ones' weight, which this gives back.
        real_weights = np.resize(training.problem.sample.case_weights, len(self._is_real))
        self._to_real = self._is_real * real_weights / training.weights
        self._uses = Counter(name for body in bodies for test in body for name in tested_names(test))

    def simplified(self, body: Body, reaching: Mask, gains: Floats) -> Body:
        """Give a rule in its plainest form. `gains` is what the list gains if it matches each row `reaching` it."""
        training = self._training
        direction = training.problem.constraints.direction
        decided = reaching & training.covers(body)
        max_changed = SETTINGS.near_share * np.count_nonzero(decided & self._is_real) - _UNSEEN_ROWS

        def changed_rows(other: Body) -> Mask:
            return np.asarray((reaching & training.covers(other)) != decided)

        def is_as_good(other: Body) -> bool:
            rows = np.flatnonzero(changed_rows(other))
            if len(rows) and self._is_real[rows].sum() > max_changed:
                return False
            loss = np.where(decided[rows], gains[rows], -gains[rows]) @ self._to_real[rows]
            return bool(loss <= self._tolerance) and direction(other) == direction(body)

        def keeps_all_but_a_few(part: Body) -> bool:
            return bool(np.sum(changed_rows(part) & self._is_real) < training.problem.min_support)

        plainest = body
        for condition in body:
            others = tuple(other for other in plainest if other != condition)
            if others and is_as_good(others):
                plainest = others
                continue
            # A few gaps, or a few values, cannot show that they are like the rest.
            parts = (_exchanged(plainest, condition, part) for part in parts_of(condition))
            rows = reaching & training.covers(others) & self._is_real
            substitutes = (_exchanged(plainest, condition, test) for test in self._plainer(condition, rows))
            acceptable = chain(filter(keeps_all_but_a_few, parts), filter(is_as_good, substitutes))
            plainest = next(acceptable, plainest)
        return plainest

    def _plainer(self, condition: Condition, rows: Mask) -> list[Condition]:
        """List plainer conditions that split these rows much as this one does, the plainest first."""
        training = self._training
        own_uses = Counter(tested_names(condition))

        def effort(test: Condition) -> tuple[float, int]:
            """Rate a condition by what a reader must take in. Between equals, the earlier column wins."""
            names = tested_names(test)
            expression = test.expression()
            n_items = len(expression.values) if isinstance(expression, OneOf) else 1
            n_items += isinstance(test, ThresholdOrMissing)
            negation = SETTINGS.negation_effort * getattr(expression, "negated", False)
            is_new = any(self._uses[name] == own_uses[name] for name in names)
            return (
                n_items + negation + SETTINGS.new_column_effort * is_new,
                training.examples.table.positions[names[0]],
            )

        if effort(condition)[0] == 1:
            return []
        agreement = np.where(training.covers((condition,)), 1.0, -1.0) * rows
        objective = Objective(agreement, np.abs(agreement), centred=False)
        grown = training.grower.grow(objective, SETTINGS.substitutes)
        similar = [condition, *(rule.conditions[0] for rule in grown)]
        similar += [
            other for test in similar for other in (*parts_of(test), *self._positive_forms(test, rows))
        ]
        return sorted((test for test in similar if effort(test) < effort(condition)), key=effort)

    def _positive_forms(self, condition: Condition, rows: Mask) -> Iterator[Condition]:
        """For a test of categories, yield the sets of the commonest that pass it among these rows: one, two, ..."""
        training = self._training
        table = training.examples.table
        test = condition.expression()
        may_use_sets = np.any(training.grower.encoding.forms & forms.SETS)
        if may_use_sets and isinstance(test, OneOf) and (categories := table.attribute(test.name).values):
            counts = np.bincount(table.column(test.name)[rows & training.covers((condition,))].astype(int))
            commonest = np.argsort(-counts, kind="stable")[
                : min(np.count_nonzero(counts), len(test.values) + 1)
            ]
            for last in range(len(commonest)):
                yield InSet.simplest(test.name, [categories[code] for code in commonest[: last + 1]])


def _exchanged(body: Body, old: Condition, new: Condition) -> Body:
    return without_redundant(new if condition == old else condition for condition in body)
