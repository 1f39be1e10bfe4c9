"""Where the pool's rules come from."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.search import Cover, SearchSpace
from rulewright.search.examples import Rows
from rulewright.threads import Threads
from rulewright_learners.lists import Body, FindRule
from rulewright_learners.rule_list.pool import Proposal
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS

Job = Callable[[np.random.Generator], list[Proposal]]


@attrs.frozen
class Finders:
    """`varied` search with each of the heuristics; `exact` maximises a rule's net gain."""

    varied: Sequence[FindRule]
    exact: FindRule
    max_conditions: int | None


@attrs.define
class Proposer:
    space: SearchSpace
    finders: Finders
    rng: np.random.Generator
    threads: Threads
    _varied_rules: set[int] = attrs.field(factory=set)

    def by_covering(self, rows: Rows, shares: Sequence[float], least: float) -> list[Proposal]:
        """Each class against the rest, with each heuristic, on these random shares of the rows."""
        examples, jobs = self.space.examples, list[Job]()
        for share in shares:
            sample = rows[self.rng.random(len(rows)) < min(share, SETTINGS.max_rows_to_cover / len(rows))]
            for label in range(examples.n_classes):
                start = examples.against_rest(label, sample)
                jobs += [
                    partial(self._cover, self.space, start, label, find, SETTINGS.rules_a_class, least)
                    for find in self.finders.varied
                ]
        return self._run(jobs)

    def for_list(self, selection: Selection) -> list[Proposal]:
        """Rules that would mend the list's errors from its top or its end, and variants of its new rules:
        with conditions added, or with one dropped and the rest grown again."""

        def mend(label: int, position: int, find: FindRule, rng: np.random.Generator) -> list[Proposal]:
            space, start = self._at_stake(selection, (), label, position, replacing=False)
            return self._cover(
                space, start, label, find, SETTINGS.rules_for_errors, selection.least_useful_weight, rng
            )

        def regrow(body: Body, label: int, position: int, rng: np.random.Generator) -> list[Proposal]:
            space, start = self._at_stake(selection, body, label, position, replacing=True)
            return self._prefixes(self.finders.exact(start, space, rng).conditions, label, len(body))

        jobs: list[Job] = [
            partial(mend, label, position, find)
            for label in range(len(selection.worth))
            for position in sorted({0, len(selection.members)})
            for find in self._some_finders(len(selection.worth))
        ]
        for position, (body, label) in enumerate(selection.draft().rules):
            if selection.members[position] not in self._varied_rules:
                jobs += [
                    partial(regrow, body[:i] + body[i + 1 :], label, position) for i in range(len(body) + 1)
                ]
        self._varied_rules.update(selection.members)
        return self._run(jobs)

    def _some_finders(self, n_classes: int) -> list[FindRule]:
        """With many classes, each gets one heuristic at random: more would cost much and add little."""
        varied = list(self.finders.varied)
        return varied if n_classes <= SETTINGS.few_classes else [varied[self.rng.integers(len(varied))]]

    def _run(self, jobs: list[Job]) -> list[Proposal]:
        # A generator for each job keeps the result the same for any number of threads.
        found = self.threads.map(
            lambda pair: pair[0](pair[1]), zip(jobs, self.rng.spawn(len(jobs)), strict=True)
        )
        return [proposal for proposals in found for proposal in proposals]

    def _at_stake(
        self, selection: Selection, body: Body, label: int, position: int, replacing: bool
    ) -> tuple[SearchSpace, Cover]:
        """Positives are the rows that this rule would gain there, and negatives those that it would lose."""
        gained, lost, stakes = selection.at_stake(selection.pool.covered(body), label, position, replacing)
        space = self.space.reweighted(stakes)
        return space, space.examples.cover(gained, lost, body)

    def _cover(
        self,
        space: SearchSpace,
        left: Cover,
        label: int,
        find: FindRule,
        count: int,
        least: float,
        rng: np.random.Generator,
    ) -> list[Proposal]:
        proposals = []
        for _ in range(count):
            if left.p <= least or not (rule := find(left, space, rng)).conditions:
                break
            proposals += self._prefixes(rule.conditions, label, 1)
            left = space.without(left, rule)
        return proposals

    def _prefixes(self, conditions: Body, label: int, shortest: int) -> list[Proposal]:
        bodies: list[Body] = [()]
        for condition in conditions:
            bodies.append(without_redundant((*bodies[-1], condition)))
        limit = self.finders.max_conditions or len(conditions)
        return [(body, label) for body in bodies[shortest:] if len(body) <= limit]
