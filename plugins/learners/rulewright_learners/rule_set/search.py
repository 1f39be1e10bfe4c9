"""Local search for the set of rules that catches the most under a goal.

1. Give each alert a price. Sweep over the set: swap each rule for the candidate that makes the most profit on the rows
   that no other rule flags, and add rules while they make any.
2. Raise the price if the set misses the goal, and lower it if not. Repeat that a few times.
3. Swap rules again, now to catch the most within the goal itself, and drop rules until the goal is met.
4. Under a budget, move thresholds to use the alerts that are left.
"""

from collections.abc import Callable, Iterable, Iterator

import attrs
import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats, Mask
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits
from rulewright_engine.selection import TrainingSet
from rulewright_learners.growing import IN_PAIRS, prefixes_of
from rulewright_learners.rule_set.counting import AlertCounter, Counts, ratio
from rulewright_learners.rule_set.goal import Goal, PriceSearch
from rulewright_learners.rule_set.pool import Pool, cut_to_size
from rulewright_learners.rule_set.settings import SETTINGS

#: What the search maximises, from the counts of all rows that a set flags.
Criterion = Callable[[Counts], Floats]
#: What gives new candidates, from the rule that they may replace or from an empty body.
Proposer = Callable[[Body], Iterable[Body]]


class SetSearch:
    """One search for rules to add to the pinned ones. Each public method needs a new instance.

    Parameters
    ----------
    training : TrainingSet
        The rows, and the source of candidate rules.
    goal : Goal
        The limits, which the set must meet on those rows.
    """

    def __init__(self, training: TrainingSet, goal: Goal) -> None:
        if Pool not in training.cache:
            training.cache[Pool] = Pool(training)
        self._pool: Pool = training.cache[Pool]
        self._counter: AlertCounter = self._pool.counter
        self._training = training
        self._goal = goal
        self._out_of_time = training.problem.fitting.out_of_time
        self._pinned = self._counter.pinned
        self._rules: list[Body] = []

        # No alert pays at a price above the value of the best row. The level is the log-odds of a share of that.
        self._max_price = max(1.0, self._counter.values.max())
        first_price = goal.min_precision or SETTINGS.first_price
        step = 1.0
        if training.has_soft_targets and not goal.min_precision:
            share = SETTINGS.teacher_budget_factor * goal.max_alerts / training.weights.sum()
            first_price = np.quantile(self._counter.values, max(1 - share, 0))
            step = SETTINGS.teacher_price_step
        self._prices = PriceSearch(logit(np.clip(first_price / self._max_price, 1e-9, 0.99)), step)
        if goal.min_precision:
            self._prices.level -= SETTINGS.floor_discount

    def run(self, grow: bool = True) -> list[Body]:
        """Search, and give the learned rules. Without `grow`, only the candidates of earlier searches are used."""
        starts = []
        for round_index in range(SETTINGS.price_rounds):
            is_growing = grow and round_index % SETTINGS.growth_period == 0
            self._sweep(self._profit, self._grow if is_growing else None)
            is_met = self._goal.is_met(self._counter, self._rules + self._pinned)
            if is_met:
                starts = [self._rules.copy()]
            self._prices.move(is_met)
            if self._out_of_time():
                break

        # From a set that misses the goal by far, swaps may not lead back to the last that met it. So both are finished.
        if not is_met:
            starts.append(self._rules)
        return max((self._fit_to_goal(rules, grow) for rules in starts), key=self._net_value)

    def trade_off(self) -> Iterator[list[Body]]:
        """Yield the sets that the known candidates give at prices above and below the one that meets the goal."""
        rules = self.run(grow=False)
        level = self._prices.level
        for shifts in SETTINGS.trade_off_shifts:
            self._rules = rules.copy()
            for shift in shifts:
                self._prices.level = level + shift
                self._sweep(self._profit)
                yield self._rules.copy()

    def most_precise(self) -> list[Body]:
        """Give the one known candidate within the budget that is surest to be precise, or none if all may be chance."""
        added, is_allowed = self._count_candidates()
        is_allowed &= added.alerts <= self._alerts_left()
        if not is_allowed.any():
            return []
        assured = ratio(added.value - self._pool.costs * self._counter.standard_error(added), added.alerts)
        return [self._pool.bodies[np.where(is_allowed, assured, -np.inf).argmax()]]

    # --- Moves

    def _sweep(self, criterion: Criterion, propose: Proposer | None = None) -> None:
        """Swap each rule for the best candidate, which may be itself or none. Then add rules while they gain."""
        for body in self._rules.copy():
            self._rules.remove(body)
            self._add_best(criterion, propose, body)
        while len(self._rules) < self._goal.max_rules:
            if not self._add_best(criterion, propose, ()):
                break

    def _add_best(self, criterion: Criterion, propose: Proposer | None, replaced: Body) -> bool:
        """Add the candidate that gains most after its penalty, in place of a rule or none. Tell whether any gains."""
        # However late it is, a set gets its first rule.
        if propose and not (self._out_of_time() and self._pool.bodies):
            self._pool.add(propose(replaced))
        flagged = self._count_flagged()
        added, is_allowed = self._count_candidates()
        extended = flagged.plus(added)
        gains = criterion(extended) - criterion(flagged) - self._pool.costs * self._penalty(added, extended)
        gains[~is_allowed] = 0
        if gains.max(initial=0) <= 0:
            return False
        self._rules.append(self._pool.bodies[gains.argmax()])
        return True

    def _grow(self, body: Body) -> list[Body]:
        """Propose variants of a rule, or new rules if `body` is empty. They are for the unflagged rows."""
        training = self._training
        unflagged = self._unflagged()
        objective = self._counter.profit_objective(self._price())
        candidates = []
        prefixes = prefixes_of(body)
        if not body:
            # At first no condition may make a profit, so new rules seek rows that are better than the rest.
            centred = attrs.evolve(objective, centred=True)
            candidates = training.propose(centred, SETTINGS.new_rules, within=unflagged)
            prefixes = [candidate for candidate in candidates if len(candidate) == 1]
            if not self._rules:
                in_pairs = attrs.evolve(IN_PAIRS, signs=(1,))
                candidates += training.propose(centred, in_pairs, training.next_seeds(), unflagged)
        return candidates + training.propose(objective, SETTINGS.variants, prefixes, unflagged)

    def _fit_to_goal(self, rules: list[Body], grow: bool) -> list[Body]:
        """Change a set that was chosen by price until it meets the goal closely, and give it."""
        self._rules = rules
        self._settle()
        if self._goal.has_budget and grow:
            self._settle(self._cut_to_budget)
        return self._rules

    def _settle(self, propose: Proposer | None = None) -> None:
        """Swap rules for the most value within the goal, and drop any that add too little, until none changes."""
        for _ in range(SETTINGS.max_sweeps):
            before = self._rules.copy()
            self._sweep(self._value_within_goal, propose)
            pruned = self._goal.prune(self._counter, self._rules + self._pinned, self._training.rule_cost)
            self._rules = [body for body in self._rules if body in pruned]
            if self._rules == before:
                break

    def _cut_to_budget(self, body: Body) -> Iterator[Body]:
        """Propose rules with a threshold moved, so that each just uses the alerts left.

        They are the prefixes of `body`, which may be loosened, and the best of the candidates that flag too much.
        """
        unflagged = self._unflagged()
        alerts_left = self._alerts_left()
        added = self._pool.count_within(unflagged)
        merits = np.where(added.alerts > alerts_left, ratio(added.value, added.alerts), 0)
        best = np.argsort(-merits, kind="stable")[: SETTINGS.oversized_candidates]
        for candidate in [self._pool.bodies[index] for index in best] + prefixes_of(body):
            yield from cut_to_size(candidate, self._training, unflagged, alerts_left)

    # --- Criteria

    def _price(self) -> float:
        return self._max_price * float(expit(self._prices.level))

    def _profit(self, flagged: Counts) -> Floats:
        """Give the value that is caught, less the price of the alerts."""
        return flagged.profit(self._price())

    def _value_within_goal(self, flagged: Counts) -> Floats:
        """Give the value that is caught, less a steep penalty for missing the goal. Room to spare earns nothing."""
        value = flagged.value
        if not self._goal.has_budget:
            # The rules' penalties are meant for profits. At the floor, this share of the value is profit.
            value = value * max(1 - self._price() / self._goal.min_precision, SETTINGS.min_net_share)
        shortfall = self._goal.shortfall(flagged)
        return value - SETTINGS.shortfall_penalty * self._max_price * shortfall

    def _net_value(self, rules: list[Body]) -> float:
        """Give a whole set's value within the goal, less the penalties of its rules."""
        bodies = rules + self._pinned
        flagged = self._counter.count_flagged(bodies)
        penalties = self._penalty(self._counter.count_alone(bodies), flagged)[: len(rules)]
        return float(
            self._value_within_goal(flagged) - penalties @ list(map(self._training.rule_cost, rules))
        )

    def _penalty(self, added: Counts, flagged: Counts) -> Floats:
        """Give the penalty for each condition of a rule that adds these rows to a set, which then has `flagged`."""
        return self._counter.allowance(added) + SETTINGS.min_gain_share * flagged.value

    # --- The rows of the present set

    def _unflagged(self) -> Bits:
        """Give the rows that no learned or pinned rule flags."""
        return self._counter.unflagged(self._rules + self._pinned)

    def _count_flagged(self) -> Counts:
        return self._counter.count_flagged(self._rules + self._pinned)

    def _alerts_left(self) -> float:
        return self._goal.max_alerts - float(self._count_flagged().alerts)

    def _count_candidates(self) -> tuple[Counts, Mask]:
        """Count what each candidate would add to the present set, and tell which of them would earn their alerts."""
        unflagged = self._unflagged()
        added = self._pool.count_within(unflagged)
        return added, self._counter.earns_alerts(added, self._counter.count(unflagged), self._pool.costs)
