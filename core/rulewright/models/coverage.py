"""The rows on which each rule's evidence is counted. Calibration, recounts, audits and checks all count here."""

from collections.abc import Iterator
from typing import ClassVar

import attrs
import numpy as np

from rulewright.data import Floats, Integers, Mask, Table
from rulewright.models.matching import Bodies

# Rules and rows are paired in blocks of this many cells, which bounds the memory for an ensemble.
_BLOCK_CELLS = 1 << 18


@attrs.frozen(eq=False)
class Coverage:
    """Gives each rule all rows that it matches. A subclass overrides `select` and `__len__` to give others."""

    bodies: Bodies
    #: Whether each row counts for exactly one rule.
    is_partition: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.bodies)

    def select(self, matches: Mask) -> Mask:
        """From `matches[body, row]`, give the rows that count for each rule."""
        return matches

    def pairs(self, table: Table) -> Iterator[tuple[Integers, Integers]]:
        """Yield blocks of pairs, as two arrays: a rule, and a row that counts for it."""
        for chunk, matches in self.bodies.masks(table):
            counted = self.select(matches)
            step = _BLOCK_CELLS // counted.shape[1]
            for first in range(0, len(counted), step):
                rules, rows = np.nonzero(counted[first : first + step])
                yield rules + first, rows + chunk.start

    def sums(self, table: Table, *values: Floats) -> Floats:
        """Sum each array of `values`, which has a number a row, over each rule's rows: `sums[array, rule]`."""
        sums = np.zeros((len(values), len(self)))
        for rules, rows in self.pairs(table):
            for total, by_row in zip(sums, values, strict=True):
                total += np.bincount(rules, by_row[rows], len(self))
        return sums

    def class_counts(self, table: Table, labels: Integers, weights: Floats, n_classes: int) -> Floats:
        """Give the weight of each class among each rule's rows: `counts[rule, class]`."""
        counts = np.zeros(len(self) * n_classes)
        for rules, rows in self.pairs(table):
            counts += np.bincount(rules * n_classes + labels[rows], weights[rows], len(counts))
        return counts.reshape(-1, n_classes)


class CoverageWithDefault(Coverage):
    """Adds a last rule, the default, which gets the rows that no rule matches."""

    def __len__(self) -> int:
        return len(self.bodies) + 1

    def select(self, matches: Mask) -> Mask:
        return np.vstack([matches, ~matches.any(axis=0)])


class FirstMatchCoverage(CoverageWithDefault):
    """Gives each row to the first rule that matches it, or else to the default."""

    is_partition = True

    def pairs(self, table: Table) -> Iterator[tuple[Integers, Integers]]:
        yield self.bodies.first_match(table) % len(self), np.arange(len(table))
