"""Builds one list: proposals and local search, in turns."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.special import rel_entr

from rulewright.data import Floats, Mask, Table
from rulewright.search import Examples, Refiner, SearchSpace
from rulewright.threads import Threads
from rulewright_learners.bits import packed
from rulewright_learners.lists import Draft, rows_of
from rulewright_learners.rule_list.objectives import Accuracy
from rulewright_learners.rule_list.pool import Pool, Proposal
from rulewright_learners.rule_list.proposals import Finders, Proposer
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.teacher import made_rows
from rulewright_learners.rule_list.thresholds import polished


@attrs.frozen(eq=False)
class Recipe:
    """What the user chose."""

    finders: Finders
    refiners: Sequence[Refiner]
    max_rules: int | None
    objective: Accuracy
    threads: Threads


class ListSearch:
    """`worth[class, row]` is what predicting the class earns on the row."""

    def __init__(
        self, table: Table, worth: Floats, cost: float, recipe: Recipe, rng: np.random.Generator
    ) -> None:
        table = Table(table.attributes, np.asfortranarray(table.values))
        self._worth, self._cost, self._recipe = worth, cost, recipe
        weights = worth.sum(axis=0)
        self._examples = Examples(
            table, worth.argmax(axis=0), len(worth), None if np.all(weights == 1) else weights
        )
        space = SearchSpace(
            self._examples,
            recipe.refiners,
            max_bins=SETTINGS.max_bins,
            short_thresholds=True,
            threads=recipe.threads,
        )
        space.threads = Threads()  # whole searches run side by side instead
        self._proposer = Proposer(space, recipe.finders, rng, recipe.threads)
        self._selection = Selection(
            Pool(table, recipe.threads), worth, cost, recipe.max_rules, recipe.threads
        )

    @classmethod
    def plain(cls, real: Examples, recipe: Recipe, rng: np.random.Generator) -> Self:
        return cls(real.table, recipe.objective.worth(real), recipe.objective.cost(real), recipe, rng)

    @classmethod
    def taught(cls, real: Examples, recipe: Recipe, rng: np.random.Generator, effort: float = 1) -> Self:
        made, made_worth = made_rows(real, recipe.objective, effort, rng)
        table = Table(made.attributes, np.vstack([real.table.values, made.values]))
        worth = np.hstack(
            [(1 - SETTINGS.made_share) * recipe.objective.worth(real), SETTINGS.made_share * made_worth]
        )
        return cls(table, worth, recipe.objective.cost(real), recipe, rng)

    def start(self, shares: Sequence[float], held_out: Mask | None = None) -> None:
        """A first list from the rules of covering. Rows that are held out count for nothing until `use_all_rows`."""
        used = self._examples.rows() if held_out is None else rows_of(~held_out)
        if held_out is not None:
            self._selection.worth = self._worth * ~held_out
        self._offer(self._proposer.by_covering(used, shares, self._selection.least_useful_weight))

    def use_all_rows(self) -> None:
        self._selection.worth = self._worth

    def refine(self, rounds: int) -> None:
        for _ in range(rounds):
            self._offer(self._proposer.for_list(self._selection))

    def path(self, factors: Sequence[float]) -> list[Draft]:
        """The lists at these multiples of the cost. The search stays as it is."""
        selection, drafts = self._selection.copy(), []
        for factor in factors:
            if factor != 1 and selection.members:
                selection.cost = factor * self._cost
                selection.improve(sweeps=1)
            drafts.append(selection.draft())
        return drafts

    def raise_cost(self, factor: float) -> None:
        self._selection.cost = factor * self._cost
        self._selection.improve()

    def beyond_chance(self) -> list[Proposal]:
        """The rules of the pool that are too good to be the luckiest of all rules of their length."""
        pool, examples = self._selection.pool, self._examples
        of_class = np.array([packed(examples.labels == label) for label in range(examples.n_classes)])
        bits = pool.bits[: len(pool)]
        covered, p = (
            np.bitwise_count(b).sum(axis=1, dtype=float) for b in (bits, bits & of_class[pool.labels])
        )
        P, total = np.bincount(examples.labels, minlength=examples.n_classes)[pool.labels], len(examples)
        cells = np.array([p, covered - p, P - p, total - P - covered + p])
        by_chance = np.array(
            [covered * P, covered * (total - P), (total - covered) * P, (total - covered) * (total - P)]
        )
        # Half the G statistic: about minus the logarithm of the chance of so good a rule.
        surprise = rel_entr(cells, by_chance / total).sum(axis=0)
        chance = 1 + pool.lengths * np.log(max(2, self._proposer.space.encoding.n_tests))
        sound = np.flatnonzero((p * total > covered * P) & (surprise > chance))
        return [(pool.bodies[rule], int(pool.labels[rule])) for rule in sound]

    def start_anew(self, proposals: list[Proposal]) -> None:
        pool = Pool(self._selection.pool.table, self._recipe.threads)
        self._selection = Selection(
            pool, self._worth, self._cost, self._recipe.max_rules, self._recipe.threads
        )
        self._offer(proposals)

    def finish(self) -> Draft:
        return polished(self._selection, self._recipe.threads)

    def _offer(self, proposals: list[Proposal]) -> None:
        self._selection.pool.add(proposals)
        self._selection.improve()
