"""The model: rules that vote, held as arrays."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Condition, without_redundant
from rulewright.data import Floats, Integers, Table, Value
from rulewright.jit import kernel
from rulewright.models.evidence import beta_evidence
from rulewright.rules import Rule

#: Votes are whole millionths of log-odds. Their sums are exact, so SQL predicts the same in every row.
VOTE_UNIT = 1_000_000

_MAX_CHUNK_ROWS = 16_384
_MAX_CHUNK_BYTES = 1 << 27
_MAX_CHUNK_WORK = 1 << 29


@attrs.frozen(eq=False, slots=False)
class Ensemble:
    """A class scores its `base`, and the votes of its rules that cover the row.

    bodies[rule] indexes `conditions`, and is filled up with -1.
    counts[rule, class] is the weight that the rule covered. `expected` is its precision on new rows.
    """

    conditions: tuple[Condition, ...]
    bodies: Integers
    labels: Integers
    votes: Integers
    counts: Floats
    expected: Floats
    base: Integers

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def attribute_names(self) -> list[str]:
        return list(dict.fromkeys(a.name for condition in self.conditions for a in condition.attributes()))

    def body(self, rule: int) -> tuple[Condition, ...]:
        return without_redundant(self.conditions[index] for index in self.bodies[rule].tolist() if index >= 0)

    def rules(self, indices: Integers, classes: tuple[Value, ...]) -> list[Rule]:
        counts, labels = self.counts[indices], self.labels[indices]
        correct = counts[np.arange(len(counts)), labels]
        evidence = beta_evidence(counts, correct, self.expected[indices], counts.sum(axis=1) + 1)
        return [
            Rule(self.body(i), classes[label], e)
            for i, label, e in zip(indices, labels, evidence, strict=True)
        ]

    def scores(self, table: Table) -> Integers:
        """Rows by classes, in `VOTE_UNIT`."""
        scores = np.empty((len(table), len(self.base)), np.int64)
        for rows, passes in self._chunks(table):
            scores[rows] = self._tally(passes)[: rows.stop - rows.start]
        return scores

    def strongest(self, table: Table, count: int) -> tuple[Integers, Integers]:
        """The scores, and for each row the covering rules with the largest votes for its class, or -1."""
        scores = np.empty((len(table), len(self.base)), np.int64)
        found = np.full((len(table), count), -1)
        order = np.argsort(-self.votes, kind="stable")
        for rows, passes in self._chunks(table):
            scores[rows] = self._tally(passes)[: rows.stop - rows.start]
            _first_covering(passes, self.bodies, self.labels, order, scores[rows].argmax(axis=1), found[rows])
        return scores, found

    def _tally(self, passes: Any) -> Integers:
        sums = np.repeat(self.base[:, None], 64 * passes.shape[1], axis=1)
        _add_votes(passes, self.bodies, self.labels, self.votes, sums)
        return sums.T

    def _chunks(self, table: Table) -> Iterator[tuple[slice, Any]]:
        """Runs of rows, each with a bit for every condition and row."""
        limits = 8 * _MAX_CHUNK_BYTES // (len(self.conditions) + 1), _MAX_CHUNK_WORK // (len(self) + 1)
        step = max(64, min(_MAX_CHUNK_ROWS, *limits))
        positions = [table.positions[name] for name in self.attribute_names]
        attributes = tuple(table.attributes[position] for position in positions)
        for start in range(0, len(table), step):
            rows = slice(start, min(start + step, len(table)))
            chunk = Table(attributes, np.asfortranarray(table.values[rows, positions]))
            passes = np.zeros((len(self.conditions), (len(chunk) + 63) // 64), dtype="<u8")
            as_bytes = passes.view(np.uint8)[:, : (len(chunk) + 7) // 8]
            for condition, bits in zip(self.conditions, as_bytes, strict=True):
                bits[:] = np.packbits(condition.covers(chunk), bitorder="little")
            yield rows, passes


@kernel
def _covered(passes: Any, body: Any, words: Any) -> None:
    words[:] = ~np.uint64(0)
    for condition in body:
        if condition >= 0:
            bits = passes[condition]
            for word in range(len(words)):
                words[word] &= bits[word]


@kernel
def _add_votes(passes: Any, bodies: Any, labels: Any, votes: Any, sums: Any) -> None:
    words = np.empty(passes.shape[1], np.uint64)
    for rule in range(len(bodies)):
        _covered(passes, bodies[rule], words)
        own, vote = sums[labels[rule]], votes[rule]
        for word in range(len(words)):
            bits = np.int64(words[word])
            if bits:
                for bit in range(64):
                    own[np.uint64(64 * word + bit)] += vote & -((bits >> bit) & 1)


@kernel
def _first_covering(passes: Any, bodies: Any, labels: Any, order: Any, predicted: Any, found: Any) -> None:
    words = np.empty(passes.shape[1], np.uint64)
    filled = np.zeros(len(found), np.int64)
    waiting = np.arange(len(found))
    left = len(found)
    for rule in order:
        _covered(passes, bodies[rule], words)
        still = 0
        for row in waiting[:left]:
            if predicted[row] == labels[rule] and (np.int64(words[row >> 6]) >> (row & 63)) & 1:
                found[row, filled[row]] = rule
                filled[row] += 1
            waiting[still] = row
            still += filled[row] < found.shape[1]
        left = still
        if left == 0:
            break
