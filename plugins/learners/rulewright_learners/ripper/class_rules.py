"""RIPPER for one class: builds a rule set, and then optimises it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Integers, Mask
from rulewright.models.rules import Body
from rulewright.search import Cover, SearchSpace
from rulewright.search.examples import Rows
from rulewright_learners.ripper.description_length import error_bits, rule_bits
from rulewright_learners.ripper.sampling import Splitter, outside
from rulewright_learners.ripper.settings import SETTINGS


class CodedRule(NamedTuple):
    """A rule with the `bits` that it costs. `cover` and `rows` hold all of the class's examples that it covers."""

    body: Body
    bits: float
    cover: Cover
    rows: Rows


class ClassRules:
    """The rule set of one class, with the steps that change it.

    Parameters
    ----------
    start : Cover
        The empty rule on the positives and negatives that are left for this class.
    space : SearchSpace
        The space of the whole fit.
    grow : callable
        Takes a rule on a growing set, and adds conditions to it.
    out_of_time : callable
        Once it returns true, the steps end early.

    Attributes
    ----------
    rules : list of CodedRule
        The rules so far.
    """

    def __init__(
        self,
        start: Cover,
        space: SearchSpace,
        grow: Callable[[Cover], Cover],
        out_of_time: Callable[[], bool],
    ) -> None:
        self._start = start
        self._space = space
        self._grow = grow
        self._out_of_time = out_of_time
        self._outside = partial(outside, space.examples)
        self._n_tests = space.encoding.n_tests
        self._no_rows = np.zeros(len(space.examples), bool)
        self.rules: list[CodedRule] = []

    def covered(self) -> Mask:
        """Give the mask of the rows that any rule covers."""
        return self._count_covering_rules() > 0

    def build(self, split: Splitter | None) -> None:
        """Add rules for the positives that are not yet covered. Without `split`, they are not pruned."""
        is_covered = self.covered()
        uncovered = self._outside(self._start, is_covered)
        theory_bits = sum(rule.bits for rule in self.rules)
        fewest_bits = theory_bits + self._error_bits(uncovered.p, uncovered.n)
        while uncovered.p > 0 and not self._out_of_time():
            if split:
                growing, pruning = split(uncovered)
                body = self._prune(self._grow(growing).conditions, pruning, for_accuracy=False)
            else:
                body = self._grow(uncovered).conditions
            if not body:
                return
            rule = self._code(body)
            newly_covered = self._outside(rule.cover, is_covered)
            if newly_covered.p <= newly_covered.n:
                return
            is_covered.put(rule.rows, True)
            uncovered = self._outside(uncovered, is_covered)
            theory_bits += rule.bits
            bits = theory_bits + self._error_bits(uncovered.p, uncovered.n)
            fewest_bits = min(fewest_bits, bits)
            if bits > fewest_bits + SETTINGS.max_surplus_bits:
                return
            self.rules.append(rule)

    def optimise(self, split: Splitter) -> None:
        """Set each rule against a replacement and a revision, and keep the one with the shortest description."""
        by_earlier = self._no_rows.copy()
        n_later = self._count_covering_rules()
        for position, rule in enumerate(self.rules):
            if self._out_of_time():
                return
            n_later[rule.rows] -= 1
            by_later = n_later > 0
            growing, pruning = split(self._outside(self._start, by_earlier))
            pruning = self._outside(pruning, by_later)
            replacement = self._grow(growing).conditions
            revision = self._grow(self._space.apply(growing, rule.body)).conditions
            rivals = {rule.body: rule}
            for grown in dict.fromkeys([replacement, revision]):
                body = self._prune(grown, pruning, for_accuracy=True)
                if body and body not in rivals and set(without_redundant(body)) != set(rule.body):
                    rivals[body] = self._code(body)
            if len(rivals) > 1:
                self.rules[position] = self._choose_shortest(rivals.values(), by_earlier | by_later)
            by_earlier.put(self.rules[position].rows, True)

    def reduce(self) -> None:
        """Delete, from the last up, each rule that lengthens the description or is wrong half the time."""
        n_earlier = self._count_covering_rules()
        by_later = self._no_rows.copy()
        *_, uncovered_p, uncovered_n = self._outside(self._start, n_earlier > 0)
        for position in reversed(range(len(self.rules))):
            rule = self.rules[position]
            n_earlier[rule.rows] -= 1
            covered_first = self._outside(rule.cover, n_earlier > 0)
            covered_alone = self._outside(covered_first, by_later)
            bits_with = rule.bits + self._error_bits(uncovered_p, uncovered_n)
            bits_without = self._error_bits(uncovered_p + covered_alone.p, uncovered_n + covered_alone.n)
            if covered_first.p <= covered_first.n or bits_without <= bits_with:
                del self.rules[position]
                uncovered_p += covered_alone.p
                uncovered_n += covered_alone.n
            else:
                by_later.put(rule.rows, True)

    def _choose_shortest(self, rivals: Iterable[CodedRule], by_others: Mask) -> CodedRule:
        """Choose the rival with the shortest description, beside the other rules, which cover `by_others`."""
        uncovered = self._outside(self._start, by_others)

        def bits_with(rule: CodedRule) -> float:
            covered_alone = self._outside(rule.cover, by_others)
            return rule.bits + self._error_bits(uncovered.p - covered_alone.p, uncovered.n - covered_alone.n)

        return min(rivals, key=bits_with)

    def _prune(self, body: Body, pruning: Cover, for_accuracy: bool) -> Body:
        """Keep the prefix that does best on the pruning set, by the set's accuracy or else by Laplace's estimate.

        If the empty prefix does best, the body stays whole.
        """
        if len(body) <= 1:
            return body
        counts = [(pruning.p, pruning.n), *self._space.counts_along(pruning, body).tolist()]
        scores = [p - n if for_accuracy else (p + 1) / (p + n + 2) for p, n in counts]
        return body[: scores.index(max(scores))] or body

    def _code(self, body: Body) -> CodedRule:
        """Drop a body's redundant conditions, and find its rows and its bits."""
        body = without_redundant(body)
        _, positives, negatives, p, n = self._space.apply(self._start, body)
        # The cover is made anew from a copy, since its rows are views that keep much longer arrays alive.
        rows = np.concatenate([positives, negatives])
        cover = Cover(body, rows[: len(positives)], rows[len(positives) :], p, n)
        return CodedRule(body, rule_bits(len(body), self._n_tests), cover, rows)

    def _count_covering_rules(self) -> Integers:
        """Count the rules that cover each row. A mask for each rule would take gigabytes at a million rows."""
        counts = self._no_rows.astype(np.uint32)
        for rule in self.rules:
            counts[rule.rows] += 1
        return counts

    def _error_bits(self, uncovered_p: float, uncovered_n: float) -> float:
        """Give the bits for the errors of a rule set that leaves so much uncovered."""
        _, _, _, P, N = self._start
        return error_bits(max(P - uncovered_p, 0), max(N - uncovered_n, 0), P, N)
