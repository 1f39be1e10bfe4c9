"""The ensemble with another searcher: it finds each rule on the sample, and the kernels only set the vote."""

from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.models.matching import Bodies
from rulewright.models.rules import Body
from rulewright.search import SearchSpace
from rulewright_learners.lists import FindRule
from rulewright_learners.random_rules import kernels
from rulewright_learners.random_rules.members import Batch, Member
from rulewright_learners.random_rules.settings import Settings


@attrs.frozen(eq=False)
class DelegatedSearch:
    space: SearchSpace
    find_rule: FindRule
    settings: Settings

    def grower(self, member: Member) -> "DelegatedGrower":
        return DelegatedGrower(member, self)

    def bodies(self, batches: Sequence[Batch]) -> Bodies:
        return Bodies.of([sorted(body, key=str) for batch in batches for body in batch.bodies])


@attrs.frozen(eq=False)
class DelegatedGrower:
    attempts_a_call: ClassVar[int] = 24

    member: Member
    search: DelegatedSearch

    def screen(self) -> None:
        """A searcher chooses its own columns."""

    def grow(self, attempts: int, rate: float) -> Batch:
        member, state, space = self.member, self.member.state, self.search.space
        rows = np.unique(member.rows).astype(np.uint32)
        all_rows, out = space.examples.cover(rows, rows[:0]), member.room_for(attempts)
        bodies: list[Body] = []
        for _ in range(attempts):
            if (label := kernels.draw_class(state, member.rng.random())) < 0:
                break
            kernels.take_turn(state, label)
            if body := self._find_body(label):
                covered = np.zeros(len(space.examples), np.uint8)
                covered[space.apply(all_rows, body).positives] = 1
                np.take(covered, member.rows, out=state.mask)
                if kernels.cast_vote(state, label, self.search.settings, rate, out, len(bodies)):
                    bodies.append(without_redundant(body))
        return member.batch(bodies, out)

    def _find_body(self, label: int) -> Body:
        """The searcher sees the drawn rows, each with the number of its draws as its weight."""
        member, state, space = self.member, self.member.state, self.search.space
        pool = np.empty((2, kernels.SAMPLE), np.uint32)
        kernels.draw_pool(state.residuals, *state.bounds[label : label + 2], pool, member.rng.random())
        drawn = member.rows[pool]
        space = space.reweighted(np.bincount(drawn.ravel(), minlength=len(space.examples)).astype(np.float64))
        positives, negatives = (np.unique(side).astype(np.uint32) for side in drawn)
        return self.search.find_rule(space.examples.cover(positives, negatives), space, member.rng).conditions
