"""Local search for the set of rules that catches the most under a goal.

1. Give each alert a price. Sweep over the set: swap each rule for the candidate that makes the most profit on the rows
   that no other rule flags, and add rules while they make any.
2. Raise the price if the set misses the goal, and lower it if not. Repeat that a few times.
3. Swap rules again, now to catch the most within the goal itself, and drop rules until the goal is met.
4. Under a budget, move thresholds to use the alerts that are left.
"""

from collections.abc import Callable, Iterator

import attrs
import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats, Mask
from rulewright.models.rules import Body
from rulewright_engine.bits import Bits
from rulewright_engine.selection import TrainingSet
from rulewright_learners.growing import IN_PAIRS, prefixes_of
from rulewright_learners.rule_set.counting import AlertCounter, Counts, alone, ratio, union
from rulewright_learners.rule_set.goal import Goal, PriceSearch
from rulewright_learners.rule_set.pool import Pool, cut_to_size
from rulewright_learners.rule_set.settings import SETTINGS

#: What the search maximises, from the counts of all rows that a set flags.
Criterion = Callable[[Counts], Floats]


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
        #: The learned rules, as indices into the pool.
        self._members: list[int] = []
        self._has_grown_seeds = False

        # No alert pays at a price above the value of the best row. The level is the log-odds of a share of that.
        self._max_price = max(1.0, self._counter.values.max())
        first_price = goal.min_precision or SETTINGS.first_price
        self._prices = PriceSearch(logit(np.clip(first_price / self._max_price, 1e-9, 0.99)))
        if goal.min_precision:
            self._prices.level -= SETTINGS.floor_discount

    def run(self, grow: bool = True) -> list[Body]:
        """Search, and give the learned rules. Without `grow`, only the candidates of earlier searches are used."""
        feasible_sets = []
        for round_index in range(SETTINGS.price_rounds):
            self._sweep(self._profit, grow and round_index % SETTINGS.growth_period == 0)
            is_met = self._meets_goal()
            if is_met:
                feasible_sets.append(self._members.copy())
            self._prices.move(is_met)
            if self._out_of_time():
                break
        self._sweep_until_stable(self._profit)

        # From a set that misses the goal by far, swaps may not lead back to one that met it. So both are finished.
        best_feasible = max(reversed(feasible_sets), key=self._net_value, default=self._members)
        starts = [self._members] if best_feasible == self._members else [self._members, best_feasible]
        self._members = max((self._fit_to_goal(members, grow) for members in starts), key=self._net_value)
        return self._bodies()

    def trade_off(self) -> Iterator[list[Body]]:
        """Yield the sets that the known candidates give at prices above and below the one that meets the goal."""
        self.run(grow=False)
        members = self._members
        level = self._prices.level
        for shifts in SETTINGS.trade_off_shifts:
            self._members = members.copy()
            for shift in shifts:
                self._prices.level = level + shift
                self._sweep(self._profit)
                yield self._bodies()

    def most_precise(self) -> list[Body]:
        """Give the one known candidate within the budget that is surest to be precise, or none if all may be chance."""
        added, is_allowed = self._count_candidates()
        is_allowed &= added.real_alerts <= self._alerts_left()
        if not is_allowed.any():
            return []
        assured = ratio(added.value - self._pool.costs * self._counter.standard_error(added), added.alerts)
        return [self._pool.bodies[np.where(is_allowed, assured, -np.inf).argmax()]]

    # --- Moves

    def _sweep(self, criterion: Criterion, grow: bool = False) -> None:
        """Swap each rule for the best candidate, which may be itself or none. Then add rules while they gain."""
        for member in self._members.copy():
            self._members.remove(member)
            if grow:
                self._grow(self._pool.bodies[member])
            self._add_best(criterion)
        while len(self._members) < self._goal.max_rules:
            if grow:
                self._grow(())
            if not self._add_best(criterion):
                break

    def _sweep_until_stable(self, criterion: Criterion) -> None:
        for _ in range(SETTINGS.max_sweeps):
            before = set(self._members)
            self._sweep(criterion)
            if set(self._members) == before:
                break

    def _add_best(self, criterion: Criterion) -> bool:
        """Add the candidate that gains most after its penalty. Tell whether any gains."""
        flagged = self._count_flagged(self._members)
        added, is_allowed = self._count_candidates()
        extended = flagged.plus(added)
        gains = criterion(extended) - criterion(flagged) - self._pool.costs * self._penalty(added, extended)
        gains[~is_allowed] = 0
        if gains.max(initial=0) <= 0:
            return False
        self._members.append(int(gains.argmax()))
        return True

    def _grow(self, body: Body) -> None:
        """Add variants of a rule to the pool, or new rules if `body` is empty. They are for the unflagged rows."""
        if self._out_of_time() and len(self._bits(self._members)):
            return
        training = self._training
        unflagged = self._unflagged()
        objective = self._counter.profit_objective(self._price(), training.problem.min_support)
        candidates = []
        prefixes = prefixes_of(body)
        if not body:
            # At first no condition may make a profit, so new rules seek rows that are better than the rest.
            centred = attrs.evolve(objective, centred=True)
            candidates = training.propose(centred, SETTINGS.new_rules, within=unflagged)
            prefixes = [candidate for candidate in candidates if len(candidate) == 1]
            if not self._has_grown_seeds:
                self._has_grown_seeds = True
                in_pairs = attrs.evolve(IN_PAIRS, signs=(1,))
                candidates += training.propose(centred, in_pairs, training.next_seeds(), unflagged)
        candidates += training.propose(objective, SETTINGS.variants, prefixes, unflagged)
        self._pool.add(candidates, training)

    def _fit_to_goal(self, members: list[int], grow: bool) -> list[int]:
        """Change a set that was chosen by price until it meets the goal closely, and give it."""
        self._members = members
        self._sweep_until_stable(self._value_within_goal)
        self._drop_weak_rules()
        if self._goal.has_budget and grow:
            for member in members.copy():
                if self._out_of_time():
                    return members
                members.remove(member)
                self._fill_budget(self._pool.bodies[member])
            if len(members) < self._goal.max_rules:
                self._fill_budget(())
        return members

    def _drop_weak_rules(self) -> None:
        """Drop the rules that later ones have made useless, and then the least precise until the goal is met."""
        while self._members:
            added = self._count_alone(self._members)
            reachable = added.plus(self._counter.count(self._unflagged()))
            is_useful = self._is_significant(added, reachable, self._pool.costs[self._members])
            if is_useful.all() and self._meets_goal():
                break
            # A precision is at most 1, so this ranks all useless rules below the useful ones.
            merits = is_useful + ratio(added.caught, added.alerts)
            del self._members[merits.argmin()]

    def _fill_budget(self, body: Body) -> None:
        """Add the best rule, after moving a threshold in some candidates so that each just uses the alerts left.

        Those are the prefixes of `body`, which may be loosened, and the best of the candidates that flag too much.
        """
        unflagged = self._unflagged()
        alerts_left = self._alerts_left()
        added = self._pool.count_within(unflagged)
        merits = np.where(added.real_alerts > alerts_left, ratio(added.value, added.alerts), 0)
        best = np.argsort(-merits, kind="stable")[: SETTINGS.oversized_candidates]
        for candidate in [self._pool.bodies[index] for index in best] + prefixes_of(body):
            self._pool.add(cut_to_size(candidate, self._training, unflagged, alerts_left), self._training)
        self._add_best(self._value_within_goal)

    # --- Criteria

    def _price(self) -> float:
        return self._max_price * float(expit(self._prices.level))

    def _profit(self, flagged: Counts) -> Floats:
        """Give the value that is caught, less the price of the alerts."""
        return flagged.value - self._price() * flagged.alerts

    def _value_within_goal(self, flagged: Counts) -> Floats:
        """Give the value that is caught, less a steep penalty for missing the goal. Room to spare earns nothing."""
        value = flagged.value
        if not self._goal.has_budget:
            # The rules' penalties are meant for profits. At the floor, this share of the value is profit.
            value = value * max(1 - self._price() / self._goal.min_precision, SETTINGS.min_net_share)
        shortfall = self._goal.shortfall(flagged)
        return value - SETTINGS.shortfall_penalty * self._max_price * shortfall

    def _net_value(self, members: list[int]) -> float:
        """Give a whole set's value within the goal, less the penalties of its rules."""
        flagged = self._count_flagged(members)
        penalties = self._pool.costs[members] * self._penalty(self._count_alone(members), flagged)
        return float(self._value_within_goal(flagged) - penalties.sum())

    def _penalty(self, added: Counts, flagged: Counts) -> Floats:
        """Give the penalty for each condition of a rule that adds these rows to a set, which then has `flagged`."""
        n_errors = SETTINGS.standard_errors_per_condition * self._training.label_share
        return n_errors * self._counter.standard_error(added) + SETTINGS.min_gain_share * flagged.value

    def _is_significant(self, added: Counts, reachable: Counts, costs: Floats) -> Mask:
        """Tell which rules have enough real rows, and do clearly better than random flags among the reachable ones."""
        training = self._training
        by_chance = max(SETTINGS.min_surprise, training.log_n_conditions * training.label_share**2)
        is_surprising = self._counter.surprise(added, reachable) > by_chance * costs
        return is_surprising & (added.real_alerts >= training.problem.min_support)

    def _meets_goal(self) -> bool:
        return not self._goal.shortfall(self._count_flagged(self._members))

    def _alerts_left(self) -> float:
        return self._goal.max_alerts - float(self._count_flagged(self._members).real_alerts)

    # --- The rules and their rows

    def _bodies(self) -> list[Body]:
        return [self._pool.bodies[member] for member in self._members]

    def _bits(self, members: list[int]) -> Bits:
        """Give the rows of each of these rules, and then of each pinned one."""
        return np.concatenate([self._pool.bits[members], self._pool.pinned_bits])

    def _unflagged(self) -> Bits:
        """Give the rows that the present set does not flag."""
        return self._counter.all_rows & ~union(self._bits(self._members))

    def _count_candidates(self) -> tuple[Counts, Mask]:
        """Count what each candidate would add to the present set, and tell which of those additions are significant."""
        unflagged = self._unflagged()
        added = self._pool.count_within(unflagged)
        return added, self._is_significant(added, self._counter.count(unflagged), self._pool.costs)

    def _count_flagged(self, members: list[int]) -> Counts:
        """Count the rows that these rules or the pinned ones flag."""
        return self._counter.count(union(self._bits(members)))

    def _count_alone(self, members: list[int]) -> Counts:
        """Count, for each of these rules, the rows that no other rule flags."""
        return self._counter.count(alone(self._bits(members))[: len(members)])
