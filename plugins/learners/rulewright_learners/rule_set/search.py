"""Local search for the set of rules with the most hits under a goal.

The goal is first turned into a bar: a rule is worth its hits less the bar times its rows, among those that no other
rule flags. The bar moves until the set about meets the goal. Last, rules are swapped to meet it closely.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
import numpy as np
from scipy.special import expit, logit

from rulewright.data import Floats, Mask
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_learners.bits import Bits
from rulewright_learners.growing import Grower, Growth
from rulewright_learners.rule_set.counting import Counts, Tally, alone
from rulewright_learners.rule_set.settings import SETTINGS

#: Rates sets by their counts, and by the sum of their rules' exposures.
Merit = Callable[[Counts, Floats], Floats]

_MAX_SWEEPS = 3
_PRICE_OF_LACK = 20


@attrs.frozen(kw_only=True)
class Task:
    """What the user asked for, on the rows that the search sees."""

    grower: Grower
    tally: Tally
    min_precision: float | None
    max_share: float | None
    max_rules: int
    max_conditions: int
    min_support: float
    pinned: Sequence[Body]
    out_of_time: Callable[[], bool]

    def bits(self, bodies: Sequence[Body]) -> Bits:
        return np.array([self.grower.bits(body) for body in bodies], np.uint64).reshape(
            -1, len(self.tally.everything)
        )

    def complexities(self, bodies: Sequence[Body]) -> Floats:
        return np.array([self.grower.complexity(body) for body in bodies])

    def assured(self, counts: Counts, lucky_hits: Floats) -> Floats:
        """The hits that new rows should bring at the least."""
        return (
            counts.hits
            - lucky_hits
            - SETTINGS.margin * np.hypot(self.tally.noise(counts), SETTINGS.doubt_of_luck * lucky_hits)
        )


class Search:
    """Sees only the rows `within`. It takes `luck` times their exposure off the hits of the rules that it finds."""

    def __init__(self, task: Task, within: Bits, luck: float) -> None:
        self._task, self._within, self._luck = task, within, luck
        self._whole = task.tally.count(within)
        self._bodies = list(task.pinned)
        self._known = {frozenset(body) for body in self._bodies}
        self._bits, self._complexities = task.bits(self._bodies) & within, task.complexities(self._bodies)
        self._members = list(range(len(self._bodies)))
        self._proof = SETTINGS.proof * np.log(max(2, task.grower.encoding.n_tests))
        self._cost = SETTINGS.cost * float(self._whole.hits)
        self._bar = float(expit(logit(min(task.min_precision or 0.5, 0.99)) - SETTINGS.first_step))

    @property
    def chosen(self) -> list[Body]:
        return [self._bodies[member] for member in self._members]

    def run(self, rounds: int) -> list[Body]:
        step, was_met = SETTINGS.first_step, None
        for turn in range(rounds):
            if turn and self._task.out_of_time():
                break
            self._sweep(self._over_bar, grow=True)
            met = self.meets_goal()
            step *= 0.5 if was_met not in (None, met) else 1
            self._bar, was_met = float(expit(logit(self._bar) + (-step if met else step))), met
        for merit in (self._over_bar, self._under_goal):
            for _ in range(_MAX_SWEEPS):
                if not self._sweep(merit, grow=False):
                    break
        while self._drop_one():
            pass
        return self.chosen

    def above(self, bar: float) -> list[Body]:
        """The set that this bar gives, whatever the goal."""
        self._bar = bar
        self._sweep(self._over_bar, grow=True)
        return self.chosen

    def meets_goal(self) -> bool:
        return bool(self._shortfall(*self._state(self._members)) <= 0)

    def most_precise(self) -> list[Body]:
        """The one rule with the highest precision that can be assured, or none if none is beyond chance."""
        counts = self._task.tally.count(self._bits)
        assured = self._task.assured(counts, self._luck * self._exposure(counts)) / np.maximum(
            counts.rows, 1e-300
        )
        allowed = self._allowed(counts, self._whole) & (assured > self._whole.precision)
        allowed &= counts.rows <= (self._task.max_share or 1) * self._whole.rows
        return [self._bodies[np.where(allowed, assured, 0).argmax()]] if allowed.any() else []

    def trade_off(self) -> list[list[Body]]:
        """The sets that other bars would give."""
        members, bar, sets = self._members, self._bar, []
        for shifts in SETTINGS.other_bars:
            self._members = list(members)
            for shift in shifts:
                self._bar = float(expit(logit(bar) + shift))
                self._sweep(self._over_bar, grow=False)
                sets.append(self.chosen)
        self._members, self._bar = members, bar
        return sets

    def _drop_one(self) -> bool:
        """Drops a learned rule that later ones have made useless, or else the weakest if the goal is missed."""
        tally, members, first = self._task.tally, self._members, len(self._task.pinned)
        if len(members) == first:
            return False
        own, free = tally.count(alone(self._bits[members])), tally.count(self._free(members))
        useful = self._allowed(own, Counts(free.hits + own.hits, free.rows + own.rows), members)[first:]
        if useful.all() and self.meets_goal():
            return False
        del members[first + int((own.precision[first:] + useful).argmin())]
        return True

    def _over_bar(self, counts: Counts, exposure: Floats) -> Floats:
        return counts.hits - self._bar * counts.rows

    def _under_goal(self, counts: Counts, exposure: Floats) -> Floats:
        """Hits, in the units of `_over_bar`. Precision to spare is worth nothing, and a lack costs much."""
        floor = self._task.min_precision
        worth = max(1 - self._bar / floor, 0.25) if floor and not self._task.max_share else 1
        return np.asarray(
            worth * counts.hits - _PRICE_OF_LACK * np.maximum(self._shortfall(counts, exposure), 0)
        )

    def _shortfall(self, counts: Counts, exposure: Floats) -> Floats:
        """Hits too few, or rows too many."""
        task, lacks = self._task, np.zeros_like(counts.rows)
        if task.min_precision is not None:
            lacks = task.min_precision * counts.rows - task.assured(counts, self._luck * exposure)
        if task.max_share is not None:
            lacks = np.maximum(lacks, counts.rows - task.max_share * self._whole.rows)
        return lacks

    def _sweep(self, merit: Merit, grow: bool) -> bool:
        """Offers each learned rule's place, and then new places, to the best candidate. True if any changed."""
        before, task = list(self._members), self._task
        for member in before[len(task.pinned) :]:
            self._members.remove(member)
            self._fill_place(merit, self._bodies[member] if grow else None)
        while len(self._members) < task.max_rules and self._fill_place(merit, () if grow else None):
            pass
        return set(self._members) != set(before)

    def _fill_place(self, merit: Merit, regrown: Body | None) -> bool:
        free, tally = self._free(self._members), self._task.tally
        if regrown is not None and not (self._members and self._task.out_of_time()):
            self._grow(free, regrown)
        (hits, rows), exposure = state = self._state(self._members)
        added = tally.count(self._bits & free)
        own = self._exposure(added)
        gains = merit(Counts(hits + added.hits, rows + added.rows), exposure + own) - merit(*state)
        gains -= SETTINGS.caution * own + self._cost * (1 + self._complexities)
        gains[~self._allowed(added, tally.count(free))] = 0
        if gains.max(initial=0) > 0:
            self._members.append(int(gains.argmax()))
        return bool(gains.max(initial=0) > 0)

    def _grow(self, free: Bits, body: Body) -> None:
        """New rules for the `free` rows, or variants of `body` with a condition less or more."""
        task, tally = self._task, self._task.tally
        gains = tally.weights * (tally.positive - self._bar)
        objective = Objective(gains, tally.weights, tally.weights, min_support=task.min_support)
        growth = Growth(max_conditions=task.max_conditions, signs=(1,), exponents=(0, 0.3), starts=2)
        if body:
            stems = [body[:index] + body[index + 1 :] for index in range(len(body) + 1)]
            grown = []
        else:
            grown = task.grower.grow(
                objective, attrs.evolve(growth, exponents=(0.35, 0.55, 0.75), starts=3), free
            )
            stems = list(dict.fromkeys(own.conditions for own in grown if len(own.conditions) == 1))
        grown += task.grower.grow(attrs.evolve(objective, centred=False), growth, free, stems)
        bodies = {frozenset(own): own for own in (*stems, *(own.conditions for own in grown)) if own}
        new = [own for key, own in bodies.items() if key not in self._known]
        self._known.update(bodies)
        self._bodies += new
        self._bits = np.vstack([self._bits, task.bits(new) & self._within])
        self._complexities = np.append(self._complexities, task.complexities(new))

    def _allowed(self, added: Counts, free: Counts, rules: list[int] | slice = slice(None)) -> Mask:
        """Flagging rows at random also adds hits; a rule must do clearly better than that."""
        proven = self._task.tally.surprise(added, free) > self._proof * (1 + self._complexities[rules])
        return np.asarray(proven & (added.rows >= self._task.min_support))

    def _exposure(self, counts: Counts) -> Floats:
        return self._task.tally.exposure(counts, self._complexities)

    def _free(self, members: list[int]) -> Bits:
        return np.asarray(self._within & ~np.bitwise_or.reduce(self._bits[members], axis=0))

    def _state(self, members: list[int]) -> tuple[Counts, Floats]:
        tally, bits = self._task.tally, self._bits[members]
        exposure = tally.exposure(tally.count(alone(bits)), self._complexities[members]).sum()
        return tally.count(np.bitwise_or.reduce(bits, axis=0)), exposure
