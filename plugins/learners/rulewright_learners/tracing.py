"""The trace of a covering fit: the best candidates of each step, with all that is needed to check their scores."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import Condition, conjunction_text
from rulewright.data import Floats, Value
from rulewright.heuristics import Heuristic
from rulewright.literals import value_text
from rulewright.search import Candidates, Cover, SearchSpace
from rulewright_engine.finders import FindRule


class TraceEntry(NamedTuple):
    """A rule that was rated, which is one row of `CoveringClassifier.trace_`.

    Attributes
    ----------
    label : str, number or bool
        The class that the search was for.
    search : int
        The number of the search, from 1.
    step : int
        The number of the step within the search, from 1. It is 0 for the rule that the search returned.
    conditions : str
        The rule's conditions.
    p, n : float
        The positives and the negatives that it covers.
    P, N : float
        The totals that the heuristic got.
    score : float
        The heuristic's value.
    outcome : str
        Of a candidate, "refined" if the searcher took it, or else empty. Of a returned rule, "kept" or "refused".
    """

    label: Value
    search: int
    step: int
    conditions: str
    p: float
    n: float
    P: float
    N: float
    score: float
    outcome: str


@attrs.define(slots=False)
class Trace:
    """Records the searches of one fit. They must run through its `find_rule`, in a `TracedSpace`.

    Parameters
    ----------
    find_untraced : callable
        The search to watch.
    heuristic : Heuristic
        The heuristic of that search.
    n_shown : int
        The number of candidates to keep of each step. One that the searcher takes is always kept.
    classes : tuple
        The classes of the fit.
    """

    find_untraced: FindRule
    heuristic: Heuristic
    n_shown: int
    classes: tuple[Value, ...]
    _entries: list[TraceEntry] = attrs.Factory(list)
    _n_searches = 0

    def find_rule(self, start: Cover, space: SearchSpace, rng: np.random.Generator) -> Cover:
        """Run one search, and record its steps and its result."""
        self._n_searches += 1
        self._start = start
        self._space = space
        # For each step: the rule whose refinements were counted, and their entries by their last condition.
        self._steps: list[tuple[Cover, dict[Condition, TraceEntry]]] = []
        rule = self.find_untraced(start, space, rng)
        for _, entries in self._steps:
            self._entries += entries.values()
        self._entries.append(self._make_entry(rule, start, 0, "kept" if rule.p > rule.n else "refused"))
        return rule

    def record_candidates(self, parent: Cover, candidates: Candidates) -> None:
        """Begin a step, with the best of the refinements of `parent`."""
        entries: dict[Condition, TraceEntry] = {}
        self._steps.append((parent, entries))
        if not candidates:
            return
        scores = self._score(candidates.p, candidates.n, parent, len(parent.conditions) + 1)
        for index in np.argsort(-scores, kind="stable")[: self.n_shown].tolist():
            condition = candidates.condition(index)
            rule = parent._replace(
                conditions=(*parent.conditions, condition), p=candidates.p[index], n=candidates.n[index]
            )
            entries[condition] = self._make_entry(rule, parent, len(self._steps), "")

    def record_refinement(self, parent: Cover, rule: Cover) -> None:
        """Note that the searcher took `rule`, a refinement of `parent`."""
        for step, (counted, entries) in enumerate(self._steps, start=1):
            if counted is parent:
                entries[rule.conditions[-1]] = self._make_entry(rule, parent, step, "refined")

    def to_frame(self) -> pd.DataFrame:
        """Give the entries as a table."""
        return pd.DataFrame(self._entries, columns=TraceEntry._fields)

    def __str__(self) -> str:
        lines = [f"The trace of the fit, with the scores of {self.heuristic.name}:"]
        search = 0
        for entry in self._entries:
            if entry.search != search:
                search = entry.search
                totals = f"P = {entry.P:.10g}, N = {entry.N:.10g}"
                lines.append(f"Search {search}, for {value_text(entry.label)}: {totals}")
            star = " *" if entry.outcome else ""
            heading = f"step {entry.step}{star}" if entry.step else entry.outcome
            figures = f"p = {entry.p:<5.10g} n = {entry.n:<5.10g} score = {entry.score:<9.5g}"
            lines.append(f"  {heading:<9} {figures} {entry.conditions}")
        return "\n".join(lines)

    def _make_entry(self, rule: Cover, parent: Cover, step: int, outcome: str) -> TraceEntry:
        conditions, _, _, p, n = rule
        label = self.classes[self._space.examples.labels[self._start.positives[0]]]
        text = conjunction_text(conditions) or "TRUE"
        score = self._score(np.array([p]), np.array([n]), parent, len(conditions)).item()
        return TraceEntry(label, self._n_searches, step, text, p, n, *self._totals(parent), score, outcome)

    def _score(self, p: Floats, n: Floats, parent: Cover, length: int) -> Floats:
        return self.heuristic(p, n, *self._totals(parent), length, self._space.total_weight)

    def _totals(self, parent: Cover) -> tuple[float, float]:
        """Give P and N: the parent's counts for a relative heuristic, and else those at the start of the search."""
        reference = parent if self.heuristic.relative else self._start
        return reference.p, reference.n


class TracedSpace(SearchSpace):
    """A search space that tells its `trace` what any searcher does with it. Set that before the first search."""

    trace: Trace
    _is_recording = False

    def candidates(
        self, cover: Cover, *, min_coverage: float = 0, skip_dominated: bool = False
    ) -> Candidates:
        """Count a rule's refinements, and record the best."""
        # By hand one tries every threshold, so the trace also shows those that the search may skip.
        self._is_recording = True
        self.trace.record_candidates(cover, super().candidates(cover, min_coverage=min_coverage))
        self._is_recording = False
        return super().candidates(cover, min_coverage=min_coverage, skip_dominated=skip_dominated)

    def refine(self, cover: Cover, condition: Condition) -> Cover:
        """Add a condition to a rule, and record that."""
        rule = super().refine(cover, condition)
        if not self._is_recording:  # the trace itself refines, when it builds a condition of a plain refiner
            self.trace.record_refinement(cover, rule)
        return rule

    def apply(self, cover: Cover, conditions: Iterable[Condition]) -> Cover:
        """Add several conditions one by one, so that each is recorded."""
        return reduce(self.refine, conditions, cover)
