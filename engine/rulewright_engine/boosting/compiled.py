"""The ensemble's own search: rules are grown, tried and given their votes without leaving the kernels."""

from typing import Any

import attrs
import numpy as np

from rulewright.models.matching import Bodies
from rulewright.runtime.jit import kernel
from rulewright_engine.boosting import kernels
from rulewright_engine.boosting.bodies import bodies_of
from rulewright_engine.boosting.columns import Columns
from rulewright_engine.boosting.members import Batch, Member
from rulewright_engine.boosting.relevance import FeatureRelevance


@attrs.frozen(eq=False)
class CompiledSearch:
    columns: Columns

    def grower(self, member: Member) -> "CompiledGrower":
        return CompiledGrower(member, self.columns)

    def bodies(self, batch: Batch) -> Bodies:
        return bodies_of(batch.bodies, self.columns)


class CompiledGrower:
    def __init__(self, member: Member, columns: Columns) -> None:
        self.member, self._columns = member, columns
        self._codes = np.empty((len(columns), len(member.rows)), np.uint8)
        _take_rows(columns.encoding.codes, member.rows, self._codes)
        self._trust = FeatureRelevance(self._codes, columns)

    def grow(self, attempts: int, tuning: kernels.Tuning, screen: bool) -> Batch:
        member, derivatives = self.member, self.member.derivatives()
        if screen:
            self._trust.screen(derivatives)
        trust, room = self._trust.levels, member.room_for(attempts)
        tests = np.empty((attempts, kernels.MAX_TESTS, kernels.TEST_FIELDS), np.int32)
        choices, doubted = self._columns.choices(self._codes, trust), trust < 1
        outputs, out = member.outputs(derivatives, attempts), (tests, tuple(room))
        kept = kernels.grow_rules(
            tuple(member.state), tuple(choices), tuple(tuning), derivatives, outputs, trust, out
        )
        self._trust.proven |= doubted & (trust == 1)
        return Batch.first(tests[:kept], room)


@kernel
def _take_rows(codes: Any, rows: Any, taken: Any) -> None:
    for column in range(len(codes)):
        cells, own = codes[column], taken[column]
        for i in range(len(rows)):
            own[i] = cells[np.uint64(rows[i])]
