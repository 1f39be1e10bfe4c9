"""Improves rules that a team already has. An edit is proposed on half of the rows, and must prove itself on the rest.

Rules are judged by their profit at a price for each alert. The price rises until the revised rules meet the goal.
A rule stays only if the rows that it alone flags earn their alerts, at a lower price if another has displaced it.
"""

import math
from collections.abc import Iterator
from itertools import chain

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits, packed, unpacked
from rulewright_engine.rows.splits import trial_folds
from rulewright_engine.selection import Problem, TrainingSet
from rulewright_engine.selection.thresholds import is_fixed, move_threshold
from rulewright_learners.rule_set.counting import AlertCounter, Counts
from rulewright_learners.rule_set.goal import Goal, PriceSearch
from rulewright_learners.rule_set.settings import SETTINGS


class Revision:
    """Moves thresholds, adds conditions, retires rules and adds new ones.

    Throughout, a rule with an empty body is retired, and flags nothing.

    Parameters
    ----------
    problem : Problem
        The rows and the user's constraints.
    start : list of tuple of Condition
        The given rules. The pinned ones among them are never changed.
    offers : list of tuple of Condition
        The rules that may be added.
    goal : Goal
        The limits that the revised rules must meet.

    Attributes
    ----------
    whole : AlertCounter
        It counts all training rows. They decide which rules stay, since the search's sample may miss a small rule.
    """

    def __init__(self, problem: Problem, start: list[Body], offers: list[Body], goal: Goal) -> None:
        self.whole = AlertCounter(TrainingSet.of(problem, problem.observed.rows))
        self._training = TrainingSet.of(problem, problem.sample)
        self._sample = AlertCounter(self._training)
        self._start = start
        self._offers = offers
        self._known_conditions = set(chain(*start, *offers))
        self._goal = goal
        self._out_of_time = problem.fitting.out_of_time
        self._table = problem.sample.table
        # There is no fold at all if the rows are very few.
        _, held_out = next(trial_folds(problem.sample, 2, problem.seed % 2**32), ((), ()))
        self._held_out = packed(np.isin(np.arange(len(self._table)), held_out))

    def run(self) -> tuple[list[Body], float]:
        """Give the revised bodies of the given rules and then those of any new rules, and the price that each earns."""
        # The first price lies between what an alert is worth now and what any other row is worth.
        inside = _value_per_alert(self.whole.count_flagged(self._start))
        outside = _value_per_alert(self.whole.count(self.whole.unflagged(self._start)))
        first_price = math.sqrt(inside * outside)

        prices = PriceSearch(level=0)
        revisions: dict[float, list[Body]] = {}
        while 0 <= prices.level <= SETTINGS.max_price_steps and prices.step >= SETTINGS.price_resolution:
            price = first_price * SETTINGS.price_factor**prices.level
            if price not in revisions:
                revisions[price] = self._revise_at(price)
            prices.move(self._goal.is_met(self.whole, revisions[price]))
            if self._out_of_time():
                break
        # If the price had to rise, the given rules may be the better way to meet the goal.
        if len(revisions) > 1:
            revisions[first_price] = self._start
        feasible = [price for price, bodies in revisions.items() if self._goal.is_met(self.whole, bodies)]
        price = max(
            feasible, key=lambda price: self.whole.count_flagged(revisions[price]).value, default=price
        )
        pruned = self._goal.prune(self.whole, revisions[price], self._searched_cost, price)
        return self._reprieve(pruned, price)

    def _reprieve(self, bodies: list[Body], price: float) -> tuple[list[Body], float]:
        """Take back the given rules that were only displaced, as far as the goal allows. Give the price that all earn.

        Such a rule earns the price as a whole, and what it still adds is nearer to the price than to a random flag.
        """
        whole = self.whole
        least = min(price, float(price + _value_per_alert(whole.count(whole.unflagged(bodies)))) / 2)
        earned = price
        for index, body in enumerate(self._start):
            if bodies[index] or whole.count_flagged([body]).profit(price) <= 0:
                continue
            restored = [*bodies[:index], body, *bodies[index + 1 :]]
            if self._goal.prune(whole, restored, self._searched_cost, least) == restored:
                bodies, earned = restored, least
        return bodies, earned

    def _revise_at(self, price: float) -> list[Body]:
        """Revise the given rules at one price. Whenever none changes any more, try to add rules."""
        self._price = price
        self._objective = self._sample.profit_objective(price)
        n_given = len(self._start)
        bodies = self._start.copy()
        for _ in range(SETTINGS.revision_passes):
            before = bodies.copy()
            # The rule that loses most comes first, as it may hide what others catch. Of copies, the first stays.
            for index in np.argsort(-self.whole.count_alone(bodies).profit(price), kind="stable")[::-1]:
                # A given rule that was retired gets another chance, since the others have changed.
                body = bodies[index] or self._start[index]
                if body not in self.whole.pinned and not self._out_of_time():
                    bodies[index] = self._revise_rule(body, bodies[:index] + bodies[index + 1 :])
            bodies[n_given:] = filter(None, bodies[n_given:])
            if bodies == before:
                self._add_offers(bodies)
            if bodies == before:
                break
        return bodies

    def _add_offers(self, bodies: list[Body]) -> None:
        """Append the offered rules that gain as much as an edit must, and earn their alerts."""
        for offer in self._offers:
            has_room = len(bodies) < len(self._start) + self._goal.max_rules
            if has_room and self._is_proven(bodies, [*bodies, offer]) and self._earns_alerts(offer, bodies):
                bodies.append(offer)

    def _revise_rule(self, body: Body, others: list[Body]) -> Body:
        """Give the first version of a rule that earns its alerts beside the other rules, or else retire it.

        A proven edit comes before the rule as it is. If neither earns, a second edit may still save the rule.
        """
        edits = list(self._proven_edits(body, others))
        options = chain(edits, [body], *(self._proven_edits(edit, others) for edit in edits))
        return next((option for option in options if self._earns_alerts(option, others)), ())

    def _proven_edits(self, body: Body, others: list[Body]) -> Iterator[Body]:
        """Yield the rule with a threshold moved, and then with a condition added, wherever that proves itself.

        A threshold that has proved itself is then set on all rows that no other rule flags.
        """
        unflagged = self._sample.unflagged(others)
        proposing = unflagged & ~self._held_out
        proposals = [self._move_threshold(body, condition, proposing, 0) for condition in body]
        growth = attrs.evolve(SETTINGS.added_conditions, max_conditions=len(body) + 1)
        grown = self._training.grower.grow(self._objective, growth, proposing, [body])
        for proposal in proposals + [rule.conditions for rule in grown]:
            if self._is_proven([body, *others], [proposal, *others]):
                edited = next(condition for condition in proposal if condition not in body)
                # A rounder threshold may cost as much as chance brings anyway.
                added = self._sample.count(self._sample.flagged([proposal]), unflagged)
                yield self._move_threshold(proposal, edited, unflagged, float(self._sample.allowance(added)))

    def _move_threshold(self, body: Body, condition: Condition, rows: Bits, tolerance: float) -> Body:
        """Give the rule with this condition's threshold, if it may move, where it earns most on these rows."""
        if is_fixed(condition, self._training.problem.constraints.cut_points):
            return body
        others = [other for other in body if other != condition]
        stakes = self._objective.gains * unpacked(rows, len(self._table))
        moved = move_threshold(condition, others, self._table, stakes, tolerance)
        return tuple(moved if other == condition else other for other in body)

    def _is_proven(self, old: list[Body], new: list[Body]) -> bool:
        """Tell whether a change of the rules gains more on the held-out rows than chance would."""
        is_old, is_new = (
            unpacked(self._sample.flagged(bodies) & self._held_out, len(self._table)) for bodies in (old, new)
        )
        change = is_new.astype(float) - is_old
        # At the break-even point a row is positive with the probability of the price. Large amounts vary more.
        values = self._sample.values
        large_variances = np.where(values > 1, (values - self._price) ** 2, 0)
        variances = np.maximum(large_variances, self._price * abs(1 - self._price))
        standard_error = np.sqrt((change * self._training.weights) ** 2 @ variances)
        return bool(change @ self._objective.gains > SETTINGS.min_z_score * standard_error)

    def _earns_alerts(self, body: Body, others: list[Body]) -> bool:
        """Tell whether the rows that a rule adds to the other rules earn their alerts."""
        whole = self.whole
        unflagged = whole.unflagged(others)
        added = whole.count(whole.flagged([body]), unflagged)
        return bool(whole.earns_alerts(added, whole.count(unflagged), self._searched_cost(body), self._price))

    def _searched_cost(self, body: Body) -> float:
        """Give the number of a rule's conditions that the revision chose. Choosing an offer counts as one."""
        return 0 if body in self._start else max(1, len(set(body) - self._known_conditions))


def _value_per_alert(counts: Counts) -> Floats:
    """Give the mean value of some rows, with one imagined row that keeps it above 0."""
    return (counts.value + 0.5) / (counts.alerts + 1)
