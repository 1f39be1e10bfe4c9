"""The ensemble's search with any other searcher, which finds each rule while the kernels draw and vote."""

from functools import partial
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.models.matching import Bodies
from rulewright.models.rules import Body
from rulewright.search import SearchSpace
from rulewright_engine.boosting import kernels
from rulewright_engine.boosting.members import Member
from rulewright_engine.finders import FindRule


@attrs.frozen(eq=False)
class DelegatedSearch:
    """Finds the ensemble's rules by calling `find_rule` in `space`. It stands in for a `CompiledSearch`."""

    space: SearchSpace
    find_rule: FindRule

    def make_grower(self, member: Member) -> partial[kernels.RuleBatch]:
        """Give a member the function that grows its rules, as `Boosting` needs it."""
        return partial(self._grow_batch, member)

    def decode(self, bodies: Any) -> Bodies:
        """Turn `RuleBatch.bodies` into conditions, in an order that makes equal rules look equal."""
        return Bodies.of([sorted(body, key=str) for body in bodies])

    def _grow_batch(self, member: Member, n_attempts: int, rate: float, screen: bool) -> kernels.RuleBatch:
        """Act as a `GrowBatch`. A searcher chooses its own columns, so none are screened."""
        examples = self.space.examples
        rows = np.unique(member.rows).astype(np.uint32)
        all_rows = examples.cover(rows, rows[:0])
        settings = member.settings.for_kernels(rate)
        derivatives = member.derivatives()
        batch = member.empty_batch(n_attempts)
        bodies = np.empty(n_attempts, object)
        n_rules = 0
        selected = None
        for output in member.draw_outputs(derivatives, n_attempts).tolist():
            if output != selected:
                kernels.select_output(member.state, derivatives, output)
                selected = output
            if body := self._find_body(member, output):
                is_covered = np.zeros(len(examples), np.uint8)
                is_covered[self.space.apply(all_rows, body).positives] = 1
                member.state.mask[:] = is_covered[member.rows]
                bodies[n_rules] = without_redundant(body)
                n_rules += kernels.cast_vote(member.state, output, settings, batch, n_rules)
        return batch._replace(bodies=bodies).head(n_rules)

    def _find_body(self, member: Member, output: int) -> Body:
        """Draw a sample and search it. The searcher sees each drawn row, with its number of draws as its weight."""
        pool = np.empty((kernels.SAMPLE_SIZE + 1, 2), np.uint32)
        if not kernels.draw_pool(member.state, output, pool.ravel()):
            return ()
        sides = member.rows[pool[:-1].T].astype(np.uint32)
        if len(member.state.scores) == 1 and member.rng.random() < 0.5:  # a single output may also be lowered
            sides = sides[::-1]
        n_draws = np.bincount(sides.ravel(), minlength=len(self.space.examples))
        space = self.space.reweighted(n_draws.astype(np.float64))
        positives, negatives = map(np.unique, sides)
        return self.find_rule(space.examples.cover(positives, negatives), space, member.rng).conditions
