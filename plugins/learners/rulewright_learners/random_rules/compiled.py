"""The ensemble's own search: rules are grown, tried and given their votes without leaving the kernels."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from rulewright.models.matching import Bodies
from rulewright.runtime.jit import kernel
from rulewright_learners.random_rules import kernels
from rulewright_learners.random_rules.bodies import bodies_of
from rulewright_learners.random_rules.columns import Columns
from rulewright_learners.random_rules.members import Batch, Member
from rulewright_learners.random_rules.settings import Settings
from rulewright_learners.random_rules.trust import Trust


class CompiledSearch:
    def __init__(self, columns: Columns, settings: Settings) -> None:
        self._columns, self._settings = columns, settings

    def grower(self, member: Member) -> "CompiledGrower":
        return CompiledGrower(member, self._columns, self._settings)

    def bodies(self, batches: Sequence[Batch]) -> Bodies:
        return bodies_of(np.concatenate([batch.bodies for batch in batches]), self._columns)


class CompiledGrower:
    attempts_a_call: ClassVar[int] = 1000

    def __init__(self, member: Member, columns: Columns, settings: Settings) -> None:
        self.member, self._columns, self._settings = member, columns, settings
        self.codes = np.empty((len(columns), len(member.rows)), np.uint8)
        _take_rows(columns.encoding.codes, member.rows, self.codes)
        self.trust = Trust(member.state, self.codes, columns, settings)

    def screen(self) -> None:
        self.trust.screen()

    def grow(self, attempts: int, rate: float) -> Batch:
        member, trust = self.member, self.trust.levels
        tests, out = (
            np.empty((attempts, kernels.MAX_TESTS, kernels.TEST_FIELDS), np.int32),
            member.room_for(attempts),
        )
        choices, doubted = self._columns.choices(self.codes, trust), trust < 1
        kept = kernels.grow_rules(
            member.state, choices, trust, self._settings, rate, member.rng, (tests, out)
        )
        self.trust.proven |= doubted & (trust == 1)
        return member.batch(tests[:kept], out)


@kernel
def _take_rows(codes: Any, rows: Any, taken: Any) -> None:
    for column in range(len(codes)):
        cells, own = codes[column], taken[column]
        for i in range(len(rows)):
            own[i] = cells[rows[i]]
