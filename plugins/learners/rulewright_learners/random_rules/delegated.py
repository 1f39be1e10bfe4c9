"""The ensemble with another searcher: it finds each rule on the sample, and the kernels only set the vote."""

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.models.matching import Bodies
from rulewright.models.rules import Body
from rulewright.search import SearchSpace
from rulewright_engine.boosting import kernels
from rulewright_engine.boosting.members import Batch, Member
from rulewright_engine.finders import FindRule


@attrs.frozen(eq=False)
class DelegatedSearch:
    space: SearchSpace
    find_rule: FindRule

    def grower(self, member: Member) -> "DelegatedGrower":
        return DelegatedGrower(member, self)

    def bodies(self, batch: Batch) -> Bodies:
        return Bodies.of([sorted(body, key=str) for body in batch.bodies])


@attrs.frozen(eq=False)
class DelegatedGrower:
    member: Member
    search: DelegatedSearch

    def grow(self, attempts: int, tuning: kernels.Tuning, screen: bool) -> Batch:
        """A searcher chooses its own columns, so none are screened."""
        member, state, space = self.member, self.member.state, self.search.space
        rows, derivatives = np.unique(member.rows).astype(np.uint32), member.derivatives()
        all_rows, room = space.examples.cover(rows, rows[:0]), member.room_for(attempts)
        bodies, kept, turn = np.empty(attempts, dtype=object), 0, -1
        for output in member.outputs(derivatives, attempts).tolist():
            if output != turn:
                kernels.take_turn(state, derivatives, turn := output)
            if body := self._find_body(output):
                covered = np.zeros(len(space.examples), np.uint8)
                covered[space.apply(all_rows, body).positives] = 1
                np.take(covered, member.rows, out=state.mask)
                bodies[kept] = without_redundant(body)
                kept += kernels.cast_vote(state, output, tuning, room, kept)
        return Batch.first(bodies[:kept], room)

    def _find_body(self, output: int) -> Body:
        """The searcher sees the drawn rows, each with the number of its draws as its weight."""
        member, state, space = self.member, self.member.state, self.search.space
        pool = np.empty((kernels.SAMPLE + 1, 2), np.uint32)
        if not kernels.draw_pool(state, output, pool.ravel()):
            return ()
        drawn = member.rows[pool[:-1].T]
        if len(state.scores) == 1 and member.rng.random() < 0.5:
            drawn = drawn[::-1]
        space = space.reweighted(np.bincount(drawn.ravel(), minlength=len(space.examples)).astype(np.float64))
        positives, negatives = (np.unique(side).astype(np.uint32) for side in drawn)
        return self.search.find_rule(space.examples.cover(positives, negatives), space, member.rng).conditions
