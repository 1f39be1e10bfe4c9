"""The compiled search, in which rules are grown, tried and given their votes without leaving the kernels."""

from typing import Any

import numpy as np

from rulewright.heuristics import Heuristic
from rulewright_engine.boosting.kernels import (
    MAX_TESTS,
    ONE_POSITIVE,
    SAMPLE_SIZE,
    RuleBatch,
    SearchColumns,
    grow_rules,
)
from rulewright_engine.boosting.members import Member
from rulewright_engine.boosting.relevance import FeatureRelevance


class CompiledGrower:
    """Grows one member's rules from some columns. It is called as a `GrowBatch`."""

    def __init__(self, columns: SearchColumns, member: Member) -> None:
        self._columns = columns._replace(codes=columns.codes.take(member.rows, axis=1))
        self._member = member
        self._relevance = FeatureRelevance(self._columns, member.settings)

    def __call__(self, n_attempts: int, rate: float, screen: bool) -> RuleBatch:
        member = self._member
        derivatives = member.derivatives()
        if screen:
            self._relevance.screen(derivatives)
        relevance = self._relevance.levels
        was_in_doubt = relevance < 1
        batch = member.empty_batch(n_attempts)
        outputs = member.draw_outputs(derivatives, n_attempts)
        # Plain tuples are much quicker to pass to a kernel than named ones.
        records = member.state, self._columns, member.settings.for_kernels(rate), derivatives, batch
        n_rules = grow_rules(*map(tuple, records), outputs, relevance, relevance.cumsum())
        self._relevance.is_proven |= was_in_doubt & (relevance == 1)
        return batch.head(n_rules)


def tabulate_heuristic(heuristic: Heuristic, total_weight: float) -> Any:
    """Give `SearchColumns.scores`: the heuristic at every p and n that a rule can cover of a sample."""
    p, n = np.mgrid[1.0:ONE_POSITIVE, :ONE_POSITIVE].reshape(2, -1)
    n_lengths = MAX_TESTS if "length" in heuristic.context else 1
    tables = np.full((n_lengths, ONE_POSITIVE**2), -np.inf)  # a rule without positives keeps this score
    for length, table in enumerate(tables, start=1):
        table[ONE_POSITIVE:] = heuristic(p, n, float(SAMPLE_SIZE), float(SAMPLE_SIZE), length, total_weight)
    with np.errstate(over="ignore"):
        return tables.astype(np.float32)
