"""RIPPER for one class: build a rule set, then optimise it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.conditions import without_redundant
from rulewright.data import Mask
from rulewright.models.rules import Body
from rulewright.search import Cover, SearchSpace
from rulewright.search.examples import Rows
from rulewright_learners.ripper.description_length import Coder
from rulewright_learners.ripper.sampling import Splitter, outside
from rulewright_learners.ripper.settings import Settings


@attrs.frozen(eq=False)
class Task:
    """What all classes of one fit share. Without `split`, rules grow on all rows and are not pruned."""

    space: SearchSpace
    grow: Callable[[Cover], Body]
    split: Splitter | None
    out_of_time: Callable[[], bool]
    settings: Settings


class _Rule(NamedTuple):
    """A rule, the bits that it costs, and all of the class's examples that it covers."""

    body: Body
    bits: float
    cover: Cover
    rows: Rows


class ClassRules:
    """`examples` are the positives and negatives left for this class."""

    def __init__(self, examples: Cover, task: Task) -> None:
        space = self._space = task.space
        self._examples, self._task = examples, task
        self._outside = partial(outside, space.examples)
        self._coder = Coder(examples.p, examples.n, space.encoding.n_tests, task.settings.redundancy)
        self._nothing = np.zeros(len(space.examples), dtype=bool)
        self._rules: list[_Rule] = []

    @property
    def bodies(self) -> list[Body]:
        return [rule.body for rule in self._rules]

    def covered(self) -> Mask:
        covered = self._nothing.copy()
        for rule in self._rules:
            covered.put(rule.rows, True)
        return covered

    def build(self) -> None:
        """Adds rules for the positives that are not yet covered."""
        covered = self.covered()
        rule_bits = sum(rule.bits for rule in self._rules)
        left = self._outside(self._examples, covered)
        shortest = rule_bits + self._error_bits(left.p, left.n)
        while left.p > 0 and not self._task.out_of_time():
            growing, pruning = self._task.split(left) if self._task.split else (left, None)
            body = self._task.grow(growing)
            if pruning is not None:
                body = self._pruned(body, pruning, for_accuracy=False)
            if not body:
                return
            rule = self._rule(body)
            own = self._outside(rule.cover, covered)
            if own.p <= own.n:
                return
            covered.put(rule.rows, True)
            rule_bits += rule.bits
            left = self._outside(left, covered)
            length = rule_bits + self._error_bits(left.p, left.n)
            shortest = min(shortest, length)
            if length > shortest + self._task.settings.max_surplus_bits:
                return
            self._rules.append(rule)

    def optimise(self, split: Splitter) -> None:
        """Sets each rule against a replacement and a revision, and keeps the one with the shortest description."""
        earlier, times_later = self._nothing.copy(), self._times_covered()
        for position, old in enumerate(self._rules):
            if self._task.out_of_time():
                return
            times_later[old.rows] -= 1
            later = times_later > 0
            growing, pruning = split(self._outside(self._examples, earlier))
            pruning = self._outside(pruning, later)
            rivals = {old.body: old}
            replacement, revision = map(self._task.grow, (growing, self._space.apply(growing, old.body)))
            for grown in dict.fromkeys([replacement, revision]):
                body = self._pruned(grown, pruning, for_accuracy=True)
                if body and body not in rivals and set(without_redundant(body)) != set(old.body):
                    rivals[body] = self._rule(body)
            winner = old
            if len(rivals) > 1:
                winner = self._shortest(rivals.values(), earlier | later)
            self._rules[position] = winner
            earlier.put(winner.rows, True)

    def reduce(self) -> None:
        """Deletes, from the last up, each rule that lengthens the description or is wrong half the time."""
        times_earlier, later = self._times_covered(), self._nothing.copy()
        _, _, _, p, n = self._outside(self._examples, times_earlier > 0)
        for position in reversed(range(len(self._rules))):
            rule = self._rules[position]
            times_earlier[rule.rows] -= 1
            own = self._outside(rule.cover, times_earlier > 0)
            alone = self._outside(own, later)
            bits_without = self._error_bits(p + alone.p, n + alone.n)
            if own.p <= own.n or bits_without <= rule.bits + self._error_bits(p, n):
                del self._rules[position]
                p, n = p + alone.p, n + alone.n
            else:
                later.put(rule.rows, True)

    def _shortest(self, rivals: Iterable[_Rule], others: Mask) -> _Rule:
        """The one with the shortest description, beside the rules that cover these `others`."""
        left = self._outside(self._examples, others)

        def length(rule: _Rule) -> float:
            own = self._outside(rule.cover, others)
            return rule.bits + self._error_bits(left.p - own.p, left.n - own.n)

        return min(rivals, key=length)

    def _pruned(self, body: Body, pruning: Cover, for_accuracy: bool) -> Body:
        """The prefix that does best on the pruning set, by Laplace's estimate or by the set's accuracy."""
        if len(body) <= 1:
            return body
        counts = [(pruning.p, pruning.n), *self._space.counts_along(pruning, body).tolist()]
        worths = [p - n if for_accuracy else (p + 1) / (p + n + 2) for p, n in counts]
        return body[: worths.index(max(worths))] or body

    def _rule(self, body: Body) -> _Rule:
        body = without_redundant(body)
        cover = self._space.apply(self._examples, body)
        # A copy, since a cover's rows are views that keep much longer arrays alive.
        rows, middle = np.concatenate([cover.positives, cover.negatives]), len(cover.positives)
        cover = Cover(body, rows[:middle], rows[middle:], cover.p, cover.n)
        return _Rule(body, self._coder.rule_bits(len(body)), cover, rows)

    def _times_covered(self) -> NDArray[np.uint32]:
        """Counts stand in for a mask a rule, which would take gigabytes at a million rows."""
        rows = np.concatenate([np.empty(0, np.uint32), *(rule.rows for rule in self._rules)])
        return np.bincount(rows, minlength=len(self._nothing)).astype(np.uint32)

    def _error_bits(self, p_left: float, n_left: float) -> float:
        """For a rule set that leaves so much uncovered."""
        return self._coder.error_bits(max(self._examples.p - p_left, 0), max(self._examples.n - n_left, 0))
