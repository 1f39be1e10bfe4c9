"""The trace of a covering fit: the best candidates of each step, with all that is needed to check their scores."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulewright.conditions import Condition, conjunction_text
from rulewright.data import Value
from rulewright.heuristics import Heuristic
from rulewright.literals import value_text
from rulewright.search import Candidates, Cover, SearchSpace
from rulewright_engine.finders import FindRule


class Entry(NamedTuple):
    """A rule that was rated. P and N are those that the heuristic got."""

    label: Value
    search: int
    #: 0 for the rule that the search returned.
    step: int
    conditions: str
    p: float
    n: float
    P: float
    N: float
    score: float
    #: Of a candidate, "refined" if the searcher took it. Of a returned rule, "kept" or "refused".
    outcome: str


class Trace:
    """`shown` is the number of candidates to keep of each step. One that the searcher takes is always kept."""

    def __init__(self, heuristic: Heuristic, shown: int, classes: tuple[Value, ...]) -> None:
        self._heuristic, self._shown, self._classes = heuristic, shown, classes
        self._entries: list[Entry] = []
        self._searches = 0
        # Each rule whose refinements the present search counted, with the entries by their last condition.
        self._steps: list[tuple[Cover, dict[Condition, Entry]]] = []

    def watching(self, find_rule: FindRule) -> FindRule:
        def find_watched(start: Cover, space: SearchSpace, rng: np.random.Generator) -> Cover:
            self._start, self._total_weight = start, space.total_weight
            self._label = self._classes[space.examples.labels[start.positives[0]]]
            self._searches += 1
            rule = find_rule(start, space, rng)
            self._entries += [entry for _, entries in self._steps for entry in entries.values()]
            self._entries.append(self._entry(rule, start, 0, "kept" if rule.p > rule.n else "refused"))
            self._steps = []
            return rule

        return find_watched

    def counted(self, parent: Cover, found: Candidates) -> None:
        entries: dict[Condition, Entry] = {}
        self._steps.append((parent, entries))
        if found:
            scores = self._scores(found.p, found.n, parent, len(parent.conditions) + 1)
            for index in np.argsort(-scores, kind="stable")[: self._shown].tolist():
                rule = parent._replace(
                    conditions=(*parent.conditions, found.condition(index)),
                    p=found.p[index],
                    n=found.n[index],
                )
                entries[rule.conditions[-1]] = self._entry(rule, parent, len(self._steps), "")

    def refined(self, parent: Cover, rule: Cover) -> None:
        for step, (counted, entries) in enumerate(self._steps, start=1):
            if counted is parent:
                entries[rule.conditions[-1]] = self._entry(rule, parent, step, "refined")

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._entries, columns=Entry._fields)

    def text(self) -> str:
        return "\n".join(
            [f"The trace of the fit, with the scores of {self._heuristic.name}:", *self._lines()]
        )

    def _lines(self) -> Iterator[str]:
        search = 0
        for entry in self._entries:
            if entry.search != search:
                search = entry.search
                yield f"Search {search}, for {value_text(entry.label)}: P = {entry.P:.10g}, N = {entry.N:.10g}"
            place = f"step {entry.step}" + " *" * bool(entry.outcome) if entry.step else entry.outcome
            figures = f"p = {entry.p:<5.10g} n = {entry.n:<5.10g} score = {entry.score:<9.5g}"
            yield f"  {place:<9} {figures} {entry.conditions}"

    def _entry(self, rule: Cover, parent: Cover, step: int, outcome: str) -> Entry:
        score = self._scores(np.array([rule.p]), np.array([rule.n]), parent, len(rule.conditions)).item()
        whole, text = self._whole(parent), conjunction_text(rule.conditions) or "TRUE"
        return Entry(
            self._label, self._searches, step, text, rule.p, rule.n, whole.p, whole.n, score, outcome
        )

    def _scores(self, p: Any, n: Any, parent: Cover, length: int) -> Any:
        whole = self._whole(parent)
        return self._heuristic(p, n, whole.p, whole.n, length, self._total_weight)

    def _whole(self, parent: Cover) -> Cover:
        return parent if self._heuristic.relative else self._start


class TracedSpace(SearchSpace):
    """Tells its `trace` what any searcher does with it."""

    trace: Trace
    _asking = False

    def candidates(
        self, cover: Cover, *, min_coverage: float = 0, skip_dominated: bool = False
    ) -> Candidates:
        # By hand one tries every threshold, so the trace also shows those that the search may skip.
        self._asking = True
        self.trace.counted(cover, super().candidates(cover, min_coverage=min_coverage))
        self._asking = False
        return super().candidates(cover, min_coverage=min_coverage, skip_dominated=skip_dominated)

    def refine(self, cover: Cover, condition: Condition) -> Cover:
        rule = super().refine(cover, condition)
        if not self._asking:  # building a plain refiner's condition checks it by refining
            self.trace.refined(cover, rule)
        return rule

    def apply(self, cover: Cover, conditions: Iterable[Condition]) -> Cover:
        return reduce(self.refine, conditions, cover)
