"""Adds up what the matching rules give. Sums of whole numbers are exact, so every export gets the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Integers, Table
from rulewright.models.matching import Bits, Bodies, unpacked
from rulewright.runtime.jit import kernel

# Up to so many terms, or terms times rows, NumPy is done before numba would be loaded.
_FEW_TERMS = 200
_LITTLE_WORK = 1 << 21
_TOTALS_A_CHUNK = 1 << 21


class Terms(NamedTuple):
    """If the rule `rules[i]` matches, `amounts[i]` is added to the total `totals[i]`, which begins at its `start`."""

    rules: Integers
    totals: Integers
    amounts: Integers
    start: Integers

    @classmethod
    def of(cls, points: Sequence[Sequence[int]], start: Sequence[int]) -> Terms:
        """Collect the entries of `points[rule][total]` that are not zero."""
        matrix = np.array(points, dtype=np.int64).reshape(len(points), len(start))
        rules, totals = map(np.ascontiguousarray, np.nonzero(matrix))
        return cls(rules, totals, matrix[rules, totals], np.array(start, dtype=np.int64))


def totals_by_chunk(bodies: Bodies, terms: Terms, table: Table) -> Iterator[tuple[slice, Integers]]:
    """Yield chunks of rows, each with `totals[row, total]`. With many classes, all at once would not fit."""
    in_numpy = len(terms.rules) <= _FEW_TERMS or len(terms.rules) * len(table) <= _LITTLE_WORK
    for rows, passes in bodies.passes(table, _TOTALS_A_CHUNK // len(terms.start)):
        n_rows = rows.stop - rows.start
        sums = np.repeat(terms.start[:, None], n_rows if in_numpy else 64 * passes.shape[1], axis=1)
        if in_numpy:
            _add_few_terms(bodies.covered(passes), terms, sums)
        else:
            _add_terms(passes, bodies.members, terms, sums)
        yield rows, np.ascontiguousarray(sums[:, :n_rows].T)


def _add_few_terms(covered: Bits, terms: Terms, sums: Integers) -> None:
    n_rows = sums.shape[1]
    by_term = covered.take(terms.rules, axis=0)
    matches = (by_term & 1).astype(bool) if n_rows == 1 else unpacked(by_term, n_rows)
    matched, rows = np.divmod(np.flatnonzero(matches), n_rows)
    np.add.at(sums.reshape(-1), terms.totals[matched] * n_rows + rows, terms.amounts[matched])


@kernel
def _add_terms(passes: Any, members: Any, terms: Terms, sums: Any) -> None:
    """Add each term to `sums[total, row]`. Rows are matched rule by rule, to stay in the cache."""
    covered = passes[-1].copy()
    for term in range(len(terms.rules)):
        for position, condition in enumerate(members[terms.rules[term]]):
            if position and condition < 0:
                continue
            passed = passes[condition]
            for word in range(len(covered)):
                covered[word] = passed[word] & covered[word] if position else passed[word]
        total = sums[terms.totals[term]]
        amount = terms.amounts[term]
        for word in range(len(covered)):
            bits = np.int64(covered[word])
            if bits:
                for bit in range(64):
                    total[np.uint64(64 * word + bit)] += amount & -((bits >> bit) & 1)  # without a branch
