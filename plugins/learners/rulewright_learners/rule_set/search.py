"""Local search for the set of rules that catches the most under a goal.

The goal is first turned into a price: a rule is worth its value less the price of its alerts, among the rows that
no other rule flags. The price moves until the set about meets the goal. Last, rules are swapped to meet it closely.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats, Mask
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.bits import Bits
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.settings import SETTINGS
from rulewright_learners.growing import IN_PAIRS, Growth, prefixes_of
from rulewright_learners.rule_set.counting import Counts, alone, cut_to_size
from rulewright_learners.rule_set.pool import Pool

Merit = Callable[[Counts], Floats]

_ROUNDS = 5
_PRICE_OF_LACK = 20


@attrs.frozen
class Goal:
    min_precision: float | None
    max_share: float | None
    max_rules: int


class SetSearch:
    def __init__(self, training: TrainingSet, goal: Goal) -> None:
        pool: Pool = training.cache.get(Pool) or training.cache.setdefault(Pool, Pool(training))
        self._pool = pool
        self._lesson, self._goal, self._tally, self._bodies = (
            training,
            goal,
            pool.tally,
            pool.bodies,
        )
        self._everything, self._out_of_time = training.grower.bits(()), training.problem.fitting.out_of_time
        self._whole, self._n_pinned = (
            self._tally.count(self._everything),
            len(training.problem.fitting.pinned),
        )
        self._members, self._has_paired = list(range(self._n_pinned)), False
        values, _, weights = self._tally.by_row.T
        self._top_price = max(1.0, float((values / weights).max()))
        start = goal.min_precision or min(0.5, 2 * float(self._whole.hits / self._whole.rows))
        self._level = float(logit(np.clip(start / self._top_price, 1e-9, 0.99))) - bool(goal.min_precision)

    @property
    def chosen(self) -> list[Body]:
        """The learned rules."""
        return [self._bodies[member] for member in self._members[self._n_pinned :]]

    def run(self, grow: bool = True) -> list[Body]:
        step, was_met, within_goal = 1.0, None, []
        for turn in range(_ROUNDS):
            if turn and self._out_of_time():
                break
            self._sweep(self._over_price, grow and turn % 2 == 0)  # rules grown at one price serve the next
            if met := bool(self._shortfall(self._state()) <= 0):
                within_goal.append(list(self._members))
            step *= 0.5 if was_met not in (None, met) else 1
            self._level, was_met = self._level + (-step if met else step), met
        self._settle(self._over_price)
        # From a set that misses the goal by far, swaps may not lead back to one that met it.
        starts = [self._members, *sorted(within_goal, key=self._net)[-1:]]
        finished = [self._finish(list(own), grow) for own in dict.fromkeys(map(tuple, starts))]
        self._members = max(finished, key=self._net)
        return self.chosen

    def _finish(self, members: list[int], grow: bool) -> list[int]:
        self._members = members
        self._settle(self._under_goal)
        while self._drop_one():
            pass
        if self._goal.max_share and grow:
            self._fill_budget()
        return self._members

    def _settle(self, merit: Merit) -> None:
        for _ in range(SETTINGS.passes + 1):
            if not self._sweep(merit, grow=False):
                break

    def _net(self, members: list[int]) -> float:
        """What a whole set is worth under the goal, less its penalties."""
        bits = self._pool.bits[members]
        whole = self._tally.count(np.bitwise_or.reduce(bits, axis=0))
        penalties = self._penalty(self._tally.count(alone(bits)), whole) if members else 0
        return float(self._under_goal(whole) - np.sum(self._pool.sizes[members] * penalties))

    def _penalty(self, added: Counts, whole: Counts) -> Floats:
        """For a condition of a rule that adds so much to a set."""
        caution = SETTINGS.caution * self._lesson.label_share
        return caution * self._tally.noise(added) + SETTINGS.min_gain_share * whole.value

    def at_other_prices(self, shifts: Sequence[float]) -> list[list[Body]]:
        members, level, sets = list(self._members), self._level, []
        for shift in shifts:
            self._level = level + shift
            self._sweep(self._over_price, grow=False)
            sets.append(self.chosen)
        self._members, self._level = members, level
        return sets

    def most_precise(self) -> list[Body]:
        """The one rule that is surest to be precise and keeps to the budget, or none if none is beyond chance."""
        counts, state = self._pool.among(self._free()), self._state()
        allowed = self._allowed(counts, self._tally.count(self._free())) & (self._pool.sizes > 0)
        allowed &= counts.real_rows + state.real_rows <= (self._goal.max_share or 1) * self._whole.real_rows
        assured = (counts.value - self._pool.sizes * self._tally.noise(counts)) / (counts.rows + 1e-300)
        return [self._bodies[np.where(allowed, assured, -np.inf).argmax()]] if allowed.any() else []

    def _fill_budget(self) -> None:
        """Rules come in lumps, so each, and the next best, may move a threshold to take just the alerts left."""
        for body in (*self.chosen, None):
            if self._out_of_time() or (body is None and len(self._members) >= self._goal.max_rules):
                break
            if body is not None:
                self._members.remove(self._bodies.index(body, self._n_pinned))
            free = self._free()
            room = (self._goal.max_share or 1) * self._whole.real_rows - self._state().real_rows
            added = self._pool.among(free)
            worth = np.where(added.real_rows > room, added.value / (added.rows + 1e-300), 0)
            stems = [self._bodies[own] for own in np.argsort(-worth, kind="stable")[: SETTINGS.starts]]
            for stem in (*stems, *prefixes_of(body or ())):
                cut = cut_to_size(stem, self._lesson, self._tally, free, float(room))
                self._pool.offer(list(cut), self._lesson)
            self._fill_place(self._under_goal, None)

    @property
    def _price(self) -> float:
        return self._top_price * float(expit(self._level))

    def _drop_one(self) -> bool:
        """Drops a learned rule that later ones have made useless, or else the weakest if the goal is missed."""
        members, first = self._members, self._n_pinned
        if len(members) == first:
            return False
        own = self._tally.count(alone(self._pool.bits[members]))
        useful = self._allowed(own, own.plus(self._tally.count(self._free())), members)[first:]
        if useful.all() and self._shortfall(self._state()) <= 0:
            return False
        del members[first + int(((own.hits / (own.rows + 1e-300))[first:] + useful).argmin())]
        return True

    def _over_price(self, counts: Counts) -> Floats:
        return counts.value - self._price * counts.rows

    def _under_goal(self, counts: Counts) -> Floats:
        """Value, in the units of `_over_price`. Precision to spare is worth nothing, and a lack costs much."""
        floor = self._goal.min_precision
        worth = max(1 - self._price / floor, 0.25) if floor and not self._goal.max_share else 1
        return np.asarray(
            worth * counts.value - _PRICE_OF_LACK * self._top_price * np.maximum(self._shortfall(counts), 0)
        )

    def _shortfall(self, counts: Counts) -> Floats:
        """Positives too few, or real rows too many."""
        goal, lacks = self._goal, np.zeros_like(counts.rows)
        if goal.min_precision is not None:
            lacks = goal.min_precision * counts.rows - counts.hits
        if goal.max_share is not None:
            lacks = np.maximum(lacks, counts.real_rows - goal.max_share * self._whole.real_rows)
        return lacks

    def _sweep(self, merit: Merit, grow: bool) -> bool:
        """Offers each learned rule's place, and then new places, to the best candidate. True if any changed."""
        before = set(self.chosen)
        for body in self.chosen:
            self._members.remove(self._bodies.index(body, self._n_pinned))
            self._fill_place(merit, body if grow else None)
        while len(self._members) < self._goal.max_rules and self._fill_place(merit, () if grow else None):
            pass
        return set(self.chosen) != before

    def _fill_place(self, merit: Merit, regrown: Body | None) -> bool:
        free, state = self._free(), self._state()
        if regrown is not None and not (self._members and self._out_of_time()):
            self._grow(free, regrown)
        added = self._pool.among(free)
        penalty = self._penalty(added, state.plus(added))
        gains = merit(state.plus(added)) - merit(state) - self._pool.sizes * penalty
        gains[~self._allowed(added, self._tally.count(free)) | (self._pool.sizes == 0)] = 0
        if gains.max(initial=0) > 0:
            self._members.append(int(gains.argmax()))
        return bool(gains.max(initial=0) > 0)

    def _grow(self, free: Bits, body: Body) -> None:
        """New rules for the `free` rows, or variants of `body` with a condition less or more."""
        training, (values, _, weights) = self._lesson, self._tally.by_row.T
        objective = Objective(
            values - self._price * weights, weights, weights, min_support=training.problem.min_support
        )
        growth = Growth(
            max_conditions=training.problem.max_conditions, signs=(1,), exponents=(0, 0.3), starts=2
        )
        found, stems = [], prefixes_of(body)
        if not body:
            found = training.propose(
                objective,
                attrs.evolve(growth, exponents=SETTINGS.exponents, starts=SETTINGS.starts),
                within=free,
            )
            stems = [own for own in found if len(own) == 1]
            if not self._has_paired:
                self._has_paired = True
                found += training.propose(
                    objective, attrs.evolve(IN_PAIRS, signs=(1,)), training.next_seeds(), free
                )
        found += training.propose(attrs.evolve(objective, centred=False), growth, stems, free)
        self._pool.offer(found, training)

    def _allowed(self, added: Counts, free: Counts, rules: list[int] | slice = slice(None)) -> Mask:
        """Flagging rows at random also catches some. On real rows, a rule must do clearly better than that."""
        training = self._lesson
        by_chance = max(0.5, training.log_n_conditions * training.label_share**2) * self._pool.sizes[rules]
        return np.asarray(
            (self._tally.surprise(added, free) > by_chance)
            & (added.real_rows >= training.problem.min_support)
        )

    def _free(self) -> Bits:
        return np.asarray(self._everything & ~np.bitwise_or.reduce(self._pool.bits[self._members], axis=0))

    def _state(self) -> Counts:
        return self._tally.count(np.bitwise_or.reduce(self._pool.bits[self._members], axis=0))
