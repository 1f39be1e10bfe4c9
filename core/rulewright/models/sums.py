"""What votes and points share: every rule that matches adds a whole number to a total."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Integers, Table
from rulewright.jit import kernel
from rulewright.models.matching import unpacked
from rulewright.models.predictor import Predictor

# Up to so many terms times rows, NumPy is done before numba would be loaded.
_SHORT_TERMS, _SHORT_WORK = 200, 1 << 21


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


class RuleSum(Predictor):
    """Sums of whole numbers are exact, so every export predicts the same in every row."""

    @property
    @abstractmethod
    def terms(self) -> Terms: ...

    def totals(self, table: Table) -> Integers:
        """Rows by totals."""
        terms = self.terms
        totals = np.empty((len(table), len(terms.start)), np.int64)
        short = len(terms.rules) <= _SHORT_TERMS or len(terms.rules) * len(table) <= _SHORT_WORK
        for rows, passes in self.bodies.passes(table):
            count = rows.stop - rows.start
            sums = np.repeat(terms.start[:, None], count if short else 64 * passes.shape[1], axis=1)
            if short:
                covered = self.bodies.covered(passes)
                matched, places = np.divmod(np.flatnonzero(unpacked(covered[terms.rules], count)), count)
                np.add.at(sums.reshape(-1), terms.totals[matched] * count + places, terms.amounts[matched])
            else:
                _add_terms(passes, self.bodies.members, terms, sums)
            totals[rows] = sums[:, :count].T
        return totals

    def matched_rules(self, table: Table, points: Sequence[str]) -> dict[str, list[Any]]:
        """For each row, the numbers of the rules that match it, and those rules in words with their `points`."""
        texts = [f"{own}: {conjunction_text(self.bodies.body(rule))}" for rule, own in enumerate(points)]
        numbers = [
            tuple(np.flatnonzero(row).tolist()) for _, covers in self.bodies.masks(table) for row in covers.T
        ]
        reasons = {own: "; ".join(texts[rule] for rule in own) for own in set(numbers)}
        return {"rules": numbers, "reasons": [reasons[own] for own in numbers]}


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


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
