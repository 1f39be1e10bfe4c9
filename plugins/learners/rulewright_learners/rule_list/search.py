"""Builds one list: rules are proposed for what it still gets wrong, and selected, in turns."""

import math
from collections.abc import Iterable, Iterator
from itertools import takewhile

import attrs
import numpy as np

from rulewright.data import Floats, Mask
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_learners.lists import classes_by_rarity
from rulewright_learners.rule_list.choice import Goal
from rulewright_learners.rule_list.objectives import ListObjective, Probability
from rulewright_learners.rule_list.pool import Pool
from rulewright_learners.rule_list.proposals import Proposer, Request
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS


class ListSearch:
    """Searches on `rows`, which are the `real` ones or a teacher's. Those not `used` count for nothing."""

    def __init__(
        self, real: Examples, rows: Examples, objective: ListObjective, rng: np.random.Generator
    ) -> None:
        self.objective, self._recipe = objective, objective.recipe
        self._real, self._rows = real, rows
        self._proposer = Proposer(rows, objective, rng)
        self._n_tests = self._proposer.grower.encoding.n_tests
        self._whole_goal = objective.goal(rows, real.class_totals(), self._n_tests)
        self._classes = classes_by_rarity(real)
        self._for_risks = isinstance(objective, Probability)
        self._regrown: set[int] = set()
        self.selection = Selection(Pool(rows.table, self._proposer.grower), self._whole_goal, self._recipe)

    def run(self, rounds: int, factor: float = 1, used: Mask | None = None) -> None:
        """Goes on from the list so far, at this multiple of the cost, for this many rounds at most."""
        if self.selection.must_stop():
            return
        goal = self._whole_goal.dearer(factor)
        if used is not None:
            goal = attrs.evolve(goal, weights=goal.weights * used)
        self.selection = self.selection.with_goal(goal)
        self._net_of_default = self.selection.choice(()).net
        if len(self.selection.pool) == 1:
            self._seek_subgroups(depth=0)
        elif factor != 1:
            self.selection.improve(sweeps=1)
        for _ in range(rounds):
            if self._recipe.out_of_time():
                break
            if self._for_risks:
                self._reprice()
            before = self.selection.now.net
            self._run_round()
            if (
                self.selection.now.net - before < self.selection.goal.condition_cost
                and not self._is_too_long()
            ):
                break
        if self._for_risks and not self.beyond_chance():
            self.start_anew([])

    def beyond_chance(self) -> list[int]:
        """The rules of the pool that alone tell more than the luckiest of all rules of their length would."""
        goal = Probability(self._recipe).goal(self._rows, self._real.class_totals(), self._n_tests)
        chance = Goal(
            goal.labels,
            goal.weights,
            goal.terms._replace(surcharge=0.0),
            float(len(self._classes)),
            math.log(self._n_tests + 2),
        )
        return Selection(self.selection.pool, chance, self._recipe).paying()

    def start_anew(self, rules: list[int]) -> None:
        self.selection = Selection(self.selection.pool, self.selection.goal, self._recipe)
        self.selection.improve(rules)

    def _run_round(self) -> None:
        if self._for_risks:
            for depth in SETTINGS.depths:
                self._seek_subgroups(depth)
        else:
            self._mend_errors()
        for rule in self._in_time(self.selection.now.members):
            if rule not in self._regrown and rule in self.selection.now.members:
                self._regrown.add(rule)
                self._regrow(self.selection.now.members.index(rule))
        self.selection.promote()
        size = len(self.selection.now.members)
        # Each costs a sweep of the pool, too much for a long list on many rows that is free to grow.
        if size <= SETTINGS.rules_for_exchange and (
            self._for_risks
            or size == self._recipe.max_rules
            or size * len(self._rows) <= SETTINGS.cells_for_exchange
        ):
            self.selection.improve()
            self.selection.exchange()
        elif len(self._rows) <= self.objective.effort.rows:
            self.selection.improve()

    def _seek_subgroups(self, depth: float) -> None:
        """Each class against the rest, among the rows that get this far down the list."""
        now = self.selection.now
        reaching = now.positions >= round(depth * len(now.members))
        effort = self.objective.effort
        for label in self._in_time(self._spoken_of()):
            self._offer(
                Request(self._against_rest(label, reaching), label, effort.conditions, starts=effort.starts)
            )

    def _mend_errors(self) -> None:
        """At the end of the list, and at its top."""
        for label in self._in_time(self._classes):
            for at_end in (False,) if label == self._recipe.plain else (True, False):
                selection, goal = self.selection, self.selection.goal
                stakes = goal.weights * (goal.labels == label) - selection.now.earned
                if at_end:
                    stakes *= selection.now.positions == len(selection.now.members)
                if np.maximum(stakes, 0).sum() > goal.rule_cost + goal.condition_cost:
                    self._offer(Request(stakes, label, self.objective.effort.conditions))

    def _regrow(self, position: int) -> None:
        """The rule with more conditions, and with each of its own dropped and the rest grown again."""
        now = self.selection.now
        body = self.selection.pool.bodies[now.members[position]]
        length = len(body) + SETTINGS.extra_conditions
        stems = [body[:index] + body[index + 1 :] for index in range(len(body) + 1)]
        stakes, label = now.stakes(position)
        self._offer(
            Request(stakes, self._recipe.positive if self._for_risks else label, length, stems, exact=True)
        )
        if self._for_risks:  # a part of its rows may deserve a rule of their own
            counts = now.counts(position, position)[0]
            label = self._recipe.positive if len(counts) == 2 else int(np.argsort(counts, kind="stable")[-2])
            self._offer(Request(self._against_rest(label, now.positions == position), label, length, [body]))

    def _in_time(self, items: Iterable[int]) -> Iterator[int]:
        return takewhile(lambda _: not self.selection.must_stop(), items)

    def _spoken_of(self) -> list[int]:
        return [self._recipe.positive] if self._rows.n_classes == 2 else self._classes

    def _against_rest(self, label: int, rows: Mask) -> Floats:
        goal = self.selection.goal
        return np.asarray(np.where(goal.labels == label, goal.weights, -goal.weights) * rows)

    def _offer(self, request: Request) -> None:
        bodies: list[Body] = [*self._proposer.propose(request), *filter(None, request.stems)]
        self.selection.improve(self.selection.pool.add(bodies), sweeps=1)

    def _reprice(self) -> None:
        """A condition of a list of risks must add a share of what the list explains, and more in a long list."""
        goal, explained = self.selection.goal, self.selection.now.value - self._net_of_default
        cost = max(
            self._recipe.rule_cost * SETTINGS.explained_share * explained,
            goal.condition_cost * max(1, self._fullness()) ** 0.7,
        )
        if cost > goal.condition_cost:
            self.selection = self.selection.with_goal(attrs.evolve(goal, condition_cost=float(cost)))

    def _fullness(self) -> float:
        length = self.selection.pool.lengths[list(self.selection.now.members)].sum()
        room = (
            SETTINGS.readable_conditions * math.sqrt(max(len(self._classes) - 1, 1)) / self._recipe.rule_cost
        )
        return float(length / room)

    def _is_too_long(self) -> bool:
        return self._for_risks and self._fullness() > 1.15
