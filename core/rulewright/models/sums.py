"""Adds up what the matching rules give. Sums of whole numbers are exact, so every export gets the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Integers, Table
from rulewright.models.matching import Bits, Bodies, unpacked
from rulewright.runtime.jit import kernel

# Up to so many terms times rows, NumPy is done before numba would be loaded.
_SHORT_TERMS, _SHORT_WORK = 200, 1 << 21
_TOTALS_A_RUN = 1 << 21


class Terms(NamedTuple):
    """If the rule `rules[i]` matches, `amounts[i]` is added to the total `totals[i]`, which begins at its `start`."""

    rules: Integers
    totals: Integers
    amounts: Integers
    start: Integers

    @classmethod
    def of(cls, points: Sequence[Sequence[int]], start: Sequence[int]) -> Terms:
        """From `points[rule][total]`."""
        matrix = np.array(points, dtype=np.int64).reshape(len(points), len(start))
        rules, totals = map(np.ascontiguousarray, np.nonzero(matrix))
        return cls(rules, totals, matrix[rules, totals], np.array(start, dtype=np.int64))


def totals_by_run(bodies: Bodies, terms: Terms, table: Table) -> Iterator[tuple[slice, Integers]]:
    """Runs of rows, each with `totals[row, total]`. With many classes, all rows' would not fit in memory."""
    short = len(terms.rules) <= _SHORT_TERMS or len(terms.rules) * len(table) <= _SHORT_WORK
    for rows, passes in bodies.passes(table, _TOTALS_A_RUN // len(terms.start)):
        count = rows.stop - rows.start
        sums = np.repeat(terms.start[:, None], count if short else 64 * passes.shape[1], axis=1)
        if short:
            _add_few_terms(bodies.covered(passes), terms, sums)
        else:
            _add_terms(passes, bodies.members, terms, sums)
        yield rows, np.ascontiguousarray(sums[:, :count].T)


def _add_few_terms(covered: Bits, terms: Terms, sums: Integers) -> None:
    count, covered = sums.shape[1], covered.take(terms.rules, axis=0)
    if count == 1:
        matched = np.flatnonzero((covered & 1).astype(bool))
        places = np.zeros_like(matched)
    else:
        matched, places = np.divmod(np.flatnonzero(unpacked(covered, count)), count)
    np.add.at(sums.reshape(-1), terms.totals[matched] * count + places, terms.amounts[matched])


@kernel
def _add_terms(passes: Any, members: Any, terms: Terms, sums: Any) -> None:
    """Finds each rule's rows as it goes, since those of all rules would not stay in the cache."""
    words = passes[-1].copy()
    for term in range(len(terms.rules)):
        own, amount = sums[terms.totals[term]], terms.amounts[term]
        for place, condition in enumerate(members[terms.rules[term]]):
            passed = passes[condition]
            for word in range(len(words) if condition >= 0 or not place else 0):
                words[word] = passed[word] & words[word] if place else passed[word]
        for word in range(len(words)):
            bits = np.int64(words[word])
            if bits:
                for bit in range(64):
                    own[np.uint64(64 * word + bit)] += amount & -((bits >> bit) & 1)
