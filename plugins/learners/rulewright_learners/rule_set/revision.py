"""Improves rules that a team already has. A change is proposed on half of the rows, and must prove itself on the rest.

Changes are judged by their profit at a price for each alert. The price rises until the revised rules meet the goal.
"""

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Floats, Mask
from rulewright.models import Rule
from rulewright.models.rules import Body
from rulewright_engine.bits import packed, unpacked
from rulewright_engine.rows.splits import trial_folds
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.thresholds import is_fixed, move_threshold, polish_thresholds
from rulewright_learners.growing import Growth
from rulewright_learners.rule_set.counting import AlertCounter, Counts, alone, union
from rulewright_learners.rule_set.goal import Goal, PriceSearch
from rulewright_learners.rule_set.settings import SETTINGS


class Revision:
    """Moves thresholds, adds conditions, retires rules and adds new ones.

    Throughout, a rule with an empty body is retired, and flags nothing.

    Parameters
    ----------
    training : TrainingSet
        The real rows, with their labels.
    rules : list of Rule
        The given rules. The pinned ones are never changed.
    goal : Goal
        The limits that the revised rules must meet.
    """

    def __init__(self, training: TrainingSet, rules: list[Rule], goal: Goal) -> None:
        self._training = training
        self._problem = training.problem
        self._table = training.examples.table
        self._start = [rule.conditions for rule in rules]
        self._pinned = {index for index, rule in enumerate(rules) if rule.pinned}
        self._goal = goal
        self._counter = AlertCounter(training)
        self._out_of_time = training.problem.fitting.out_of_time
        self._is_held_out = np.zeros(len(self._table), dtype=bool)
        for _, held_out in trial_folds(training.examples, 2, training.problem.seed % 2**32):
            self._is_held_out[held_out] = True
            break  # there is no fold at all if the rows are very few

    def run(self) -> list[Body]:
        """Give the revised bodies of the given rules in their order, and then those of any new rules."""
        # The first price lies between what an alert is worth now and what any other row is worth.
        flagged = self._flagged(*self._start)
        inside = _value_per_alert(self._count(flagged))
        outside = _value_per_alert(self._count(~flagged))
        first_price = np.sqrt(inside * outside)

        prices = PriceSearch(level=0)
        revisions: dict[float, list[Body]] = {}
        while 0 <= prices.level <= SETTINGS.max_price_steps and prices.step >= SETTINGS.price_resolution:
            if prices.level not in revisions:
                revisions[prices.level] = self._revise_at(first_price * SETTINGS.price_factor**prices.level)
            prices.move(self._meets_goal(revisions[prices.level]))
            if self._out_of_time():
                break
        feasible_levels = [level for level, bodies in revisions.items() if self._meets_goal(bodies)]
        best = revisions[min(feasible_levels, default=max(revisions))]
        self._retire_until_goal_is_met(best)

        # If the price had to rise, the given rules may be the better way to meet the goal.
        caught_before = self._count(flagged & self._is_held_out).value
        caught_after = self._count(self._flagged(*best) & self._is_held_out).value
        if len(revisions) > 1 and caught_after < caught_before and self._meets_goal(self._start):
            return self._start
        return best

    def _revise_at(self, price: float) -> list[Body]:
        """Revise the given rules at one price. Whenever none changes any more, try to add rules."""
        self._price = price
        self._objective = self._counter.profit_objective(price, self._problem.min_support)
        bodies = self._start.copy()
        for _ in range(SETTINGS.revision_passes):
            before = bodies.copy()
            for index in self._changeable(bodies):
                if not self._out_of_time():
                    others = bodies[:index] + bodies[index + 1 :]
                    bodies[index] = self._revise_rule(bodies[index], ~self._flagged(*others))
            if bodies == before:
                self._add_rules(bodies)
            if bodies == before:
                break
        return bodies

    def _revise_rule(self, body: Body, unflagged: Mask) -> Body:
        """Make the first of these changes that proves itself: move thresholds, add a condition, retire the rule.

        `unflagged` are the rows that no other rule flags. A threshold that has proved itself is then set on all rows.
        """
        profits = self._objective.gains * unflagged
        moved = body
        for index, condition in enumerate(body):
            if is_fixed(condition, self._problem.constraints.cut_points):
                continue
            others = [*moved[:index], *moved[index + 1 :]]
            proposal = move_threshold(condition, others, self._table, profits * ~self._is_held_out, 0)
            if proposal != condition and self._is_proven(moved, (*others, proposal), unflagged):
                others.insert(index, move_threshold(proposal, others, self._table, profits, self._price))
                moved = tuple(others)
        if moved != body:
            return moved

        longer = self._propose(body, unflagged)
        if profits @ self._flagged(longer) > 0 and self._is_proven(body, longer, unflagged):
            added = [
                move_threshold(condition, list(body), self._table, profits, self._price)
                for condition in longer
                if condition not in body
            ]
            return without_redundant((*body, *added))
        return () if self._is_proven(body, (), unflagged) else body

    def _add_rules(self, bodies: list[Body]) -> None:
        """Append new rules for the unflagged rows, for as long as they prove themselves."""
        cut_points = self._problem.constraints.cut_points
        while len(bodies) < len(self._start) + self._goal.max_rules and not self._out_of_time():
            unflagged = ~self._flagged(*bodies)
            body = self._propose((), unflagged)
            if not self._is_proven((), body, unflagged):
                break
            profits = self._objective.gains * unflagged
            bodies.append(polish_thresholds(body, self._table, profits, self._price, cut_points))

    def _propose(self, prefix: Body, unflagged: Mask) -> Body:
        """Give the best rule with one more condition than `prefix`, or the best new rule if that is empty.

        It is chosen on the unflagged rows that are not held out, and is empty if none grows.
        """
        training = self._training
        rows = unflagged & ~self._is_held_out
        length = len(prefix) + 1 if prefix else self._problem.max_conditions
        growth = Growth(
            max_conditions=length, signs=(1,), exponents=(0,), starts=SETTINGS.revision_starts, tidy=False
        )
        grown = training.grower.grow(self._objective, growth, packed(rows), [prefix])
        candidates = [rule.conditions for rule in grown if set(prefix) <= set(rule.conditions)]
        if not prefix:
            centred = attrs.evolve(self._objective, centred=True)
            varied = attrs.evolve(growth, exponents=SETTINGS.new_rules.exponents)
            candidates += training.propose(centred, varied, within=packed(rows))
        profits = self._objective.gains * rows
        return max(
            candidates,
            key=lambda body: (
                profits @ self._flagged(body) - SETTINGS.condition_penalty * training.rule_cost(body)
            ),
            default=(),
        )

    def _is_proven(self, old: Body, new: Body, unflagged: Mask) -> bool:
        """Tell whether a change of one rule gains more on the held-out rows than chance would."""
        change = (self._flagged(new).astype(float) - self._flagged(old)) * (unflagged & self._is_held_out)
        # At the break-even point a row is positive with the probability of the price. Large amounts vary more.
        values = self._counter.values
        large_variances = np.where(values > 1, (values - self._price) ** 2, 0)
        variances = np.maximum(large_variances, self._price * abs(1 - self._price))
        standard_error = np.sqrt((change * self._training.weights) ** 2 @ variances)
        return bool(change @ self._objective.gains > SETTINGS.min_z_score * standard_error)

    def _retire_until_goal_is_met(self, bodies: list[Body]) -> None:
        """Where no proven change meets the goal, retire the rules whose sole alerts are worth the least."""
        while self._changeable(bodies) and not self._meets_goal(bodies):
            bits = self._training.bits(bodies)
            bits[[not body for body in bodies]] = 0
            sole = self._counter.count(alone(bits))
            merits = np.where(sole.alerts > 0, _value_per_alert(sole), np.inf)
            bodies[min(self._changeable(bodies), key=merits.item)] = ()

    def _meets_goal(self, bodies: list[Body]) -> bool:
        return not self._goal.shortfall(self._count(self._flagged(*bodies)))

    def _changeable(self, bodies: list[Body]) -> list[int]:
        """List the indices of the rules that are neither retired nor pinned."""
        return [index for index, body in enumerate(bodies) if body and index not in self._pinned]

    def _flagged(self, *bodies: Body) -> Mask:
        """Give the rows that any of these rules flags."""
        return unpacked(union(self._training.bits(filter(None, bodies))), len(self._table))

    def _count(self, rows: Mask) -> Counts:
        return self._counter.count(packed(rows))


def _value_per_alert(counts: Counts) -> Floats:
    """Give the mean value of some rows, with one imagined row that keeps it above 0."""
    return (counts.value + 0.5) / (counts.alerts + 1)
