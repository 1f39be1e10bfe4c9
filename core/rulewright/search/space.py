"""The search space: examples and refiners, joined on the counting kernels."""

import copy
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Protocol

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers
from rulewright.errors import RulewrightError
from rulewright.heuristics import Heuristic
from rulewright.runtime.threads import Threads
from rulewright.search.columns import merged
from rulewright.search.counter import Candidates, Counter, joined
from rulewright.search.counting import pick_best, rows_without
from rulewright.search.encoding import Catalogue, Encoding, encode
from rulewright.search.examples import Cover, Examples, Rows
from rulewright.search.objective import Objective
from rulewright.search.refiners import ColumnRefiner, Refiner

DEFAULT_REFINERS = ("nominal_equality", "numeric_threshold")
_NO_CANDIDATES = Candidates(np.empty(0), np.empty(0), list[Condition]().__getitem__)


class SearchSpace:
    """Counts the refinements of a rule, and applies them.

    max_bins: thresholds come from at most this many quantile bins; None tries every value.
    short_thresholds: a threshold is a short decimal between two training values, not the lower of them.
    threads: share the columns of large steps. Without them, several threads may search at once.
    out_of_time: once this is true, a rule that has a condition gets no candidates, so that any searcher ends.
    """

    def __init__(
        self,
        examples: Examples,
        refiners: Sequence[Refiner],
        *,
        max_bins: int | None = None,
        short_thresholds: bool = False,
        threads: Threads | None = None,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> None:
        self.examples, self.refiners = examples, tuple(refiners)
        self.total_weight = examples.total_weight
        self.threads, self._out_of_time = threads or Threads(), out_of_time
        columns = [c for r in refiners if isinstance(r, ColumnRefiner) for c in r.columns(examples)]
        encoding = encode(merged(columns), len(examples), max_bins, self.threads)
        self._catalogue = Catalogue(encoding, short_thresholds)
        self._other_refiners = [refiner for refiner in refiners if not isinstance(refiner, ColumnRefiner)]
        self._filters: tuple[Callable[[Condition], bool], ...] = ()
        self._local = threading.local()

    @property
    def encoding(self) -> Encoding:
        return self._catalogue.encoding

    def candidates(
        self, cover: Cover, *, min_coverage: float = 0, skip_dominated: bool = False
    ) -> Candidates:
        """The refinements that cover a positive, exclude a row, and have p + n >= min_coverage.

        The arrays last until the next call. With `skip_dominated`, thresholds that cannot win under a
        monotone heuristic are left out.
        """
        if cover.conditions and self._out_of_time():
            return _NO_CANDIDATES
        found = self._counter().count(cover, self.examples.kernel_weights, min_coverage, skip_dominated)
        for refiner in self._other_refiners:
            found = joined(found, self._ask(refiner, cover, min_coverage))
        return found

    def reweighted(self, weights: Floats) -> "SearchSpace":
        """The same space with other row weights, at no cost of encoding."""
        space = copy.copy(self)
        space.examples = attrs.evolve(self.examples, weights=weights)
        return space

    def aimed(self, objective: Objective, rows: Rows) -> tuple["SearchSpace", Cover]:
        """The space in which p - n is what `objective` earns, and the empty rule on `rows`."""
        space, gains = self.reweighted(np.abs(objective.gains)), objective.gains[rows]
        return space, space.examples.cover(rows[gains > 0], rows[gains < 0])

    def only(self, allows: Callable[[Condition], bool]) -> "SearchSpace":
        """The same space without some directions of test, such as the upper bounds of one attribute."""
        space = copy.copy(self)
        space._catalogue = attrs.evolve(self._catalogue, encoding=self.encoding.only(allows))
        space._filters, space._local = (*self._filters, allows), threading.local()
        return space

    def refine(self, cover: Cover, condition: Condition) -> Cover:
        conditions, catalogue = (*cover.conditions, condition), self._catalogue
        if (test := catalogue.tests.get(condition)) is not None:
            return self.examples.passing(cover, conditions, catalogue.encoding.codes, test)
        covered = condition.covers(self.examples.table)
        positives, negatives = (rows[covered[rows]] for rows in (cover.positives, cover.negatives))
        return self.examples.cover(positives, negatives, conditions)

    def apply(self, cover: Cover, conditions: Iterable[Condition]) -> Cover:
        conditions = tuple(conditions)
        if (tests := self._tests(conditions)) is None:
            return reduce(self.refine, conditions, cover)
        return self.examples.passing(cover, cover.conditions + conditions, self.encoding.codes, tests)

    def counts_along(self, cover: Cover, conditions: Sequence[Condition]) -> Floats:
        """p and n after each of these conditions in turn."""
        steps = np.empty((len(conditions), 2))
        if (tests := self._tests(conditions)) is not None:
            self.examples.passing(cover, (), self.encoding.codes, tests, steps)
        else:
            for step, condition in zip(steps, conditions, strict=True):
                cover = self.refine(cover, condition)
                step[:] = cover.p, cover.n
        return steps

    def _tests(self, conditions: Sequence[Condition]) -> Integers | None:
        """None unless there are some, and all came from the encoding."""
        try:
            return np.concatenate([self._catalogue.tests[own] for own in conditions]) if conditions else None
        except KeyError:
            return None

    def without(self, cover: Cover, covered: Cover) -> Cover:
        """The empty rule on the rows of `cover` that `covered`, a refinement of it, leaves."""
        return self.examples.cover(
            rows_without(cover.positives, covered.positives), rows_without(cover.negatives, covered.negatives)
        )

    def _counter(self) -> Counter:
        counter: Counter | None = getattr(self._local, "counter", None)
        if counter is None:
            counter = self._local.counter = Counter(self._catalogue, self.threads)
        return counter

    def _ask(self, refiner: Refiner, cover: Cover, min_coverage: float) -> Candidates:
        offer = refiner.candidates(self.examples, cover)
        p, n = np.asarray(offer.p, dtype=np.float64), np.asarray(offer.n, dtype=np.float64)
        name = type(refiner).__name__
        if p.ndim != 1 or p.shape != n.shape:
            raise RulewrightError(f"The refiner {name} gave counts of the shapes {p.shape} and {n.shape}.")
        # The margin keeps rounding from passing for an excluded row.
        excludes = p + n < (cover.p + cover.n) * (1 - 1e-12)
        kept = np.flatnonzero((p > 0) & excludes & (p + n >= min_coverage))
        for allows in self._filters:
            kept = kept[[allows(offer.condition(index)) for index in kept.tolist()]]

        def condition(index: int) -> Condition:
            built = offer.condition(int(kept[index]))
            refined = self.refine(cover, built)
            if not np.allclose((refined.p, refined.n), (p[kept[index]], n[kept[index]]), rtol=1e-9):
                raise RulewrightError(f"The refiner {name} gave counts that `{built}` does not cover.")
            return built

        return Candidates(p[kept], n[kept], condition)


def best_index(scores: Floats, rng: np.random.Generator) -> int:
    """The index of the highest score. Ties are broken at random."""
    return int(pick_best(np.ascontiguousarray(scores), rng.random()))


class Searcher(Protocol):
    """Finds one rule: `start` itself, or what `space.refine` made of it.

    A searcher that cannot use some heuristics may say so in a method `check_heuristic(heuristic)`.
    """

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover: ...
