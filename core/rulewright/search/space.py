"""The search space: the rules that some refiners can build on some examples."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.errors import RulewrightError
from rulewright.hooks.registry import installed
from rulewright.runtime.threads import Threads
from rulewright.search.examples import Cover, Examples, Rows, rows_without
from rulewright.search.objective import Objective
from rulewright.search.refiners import Candidates, Column, ColumnCounter, ColumnRefiner, Refiner

#: The refiners of the classic rule learners: `colour = red`, `age <= 30` and `age > 30`.
DEFAULT_REFINERS = ("nominal_equality", "numeric_threshold")

_NO_CANDIDATES = Candidates(np.empty(0), np.empty(0), list[Condition]().__getitem__)
# A candidate that loses a smaller share of its rule's weight excludes no row: the difference is rounding.
_LEAST_EXCLUDED_SHARE = 1e-12
# A refiner's counts may differ by this share from the weight of the rows that its condition covers.
_COUNT_TOLERANCE = 1e-9


class SearchSpace:
    """Counts the refinements of a rule, and applies them.

    Making a space encodes the columns, which takes time, so a learner makes one for the whole fit.

    Parameters
    ----------
    examples : Examples
        The training set.
    refiners : sequence of Refiner
        They offer the conditions.
    max_bins : int, optional
        Thresholds come from at most this many quantile bins. By default every value is tried.
    short_thresholds : bool, default=False
        Whether a threshold is a short decimal between two training values, rather than the lower of them.
    threads : Threads, optional
        They share the columns of a large step. Without them, several threads may search the space at once.
    out_of_time : callable, optional
        Once `out_of_time()` is true, a rule that has a condition gets no candidates, so that any searcher ends.

    Attributes
    ----------
    total_weight : float
        The weight of all examples when the space was made. `reweighted` leaves it as it is.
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
        self.examples = examples
        self.refiners = tuple(refiners)
        self.total_weight = examples.total_weight
        self._out_of_time = out_of_time
        self._filters: tuple[Callable[[Condition], bool], ...] = ()
        self._other_refiners: list[Refiner] = []
        columns: list[Column] = []
        for refiner in refiners:
            if isinstance(refiner, ColumnRefiner):
                columns += refiner.columns(examples)
            else:
                self._other_refiners.append(refiner)
        counting: type[ColumnCounter] = installed().service("rulewright_counting")
        self._counter = counting.from_columns(
            columns, len(examples), max_bins, short_thresholds, threads or Threads()
        )

    @property
    def encoding(self) -> Any:
        """The encoded columns, an `Encoding` of the engine."""
        return self._counter.encoding

    def candidates(
        self, cover: Cover, *, min_coverage: float = 0, skip_dominated: bool = False
    ) -> Candidates:
        """Count the refinements of a rule that keep a positive row and exclude some row.

        Parameters
        ----------
        cover : Cover
            The rule to refine.
        min_coverage : float, default=0
            The least p + n of a candidate.
        skip_dominated : bool, default=False
            Whether to leave out the thresholds that cannot win under a monotone heuristic.

        Returns
        -------
        Candidates
            The next call overwrites their arrays, so copy what must last.
        """
        if cover.conditions and self._out_of_time():
            return _NO_CANDIDATES
        candidates = self._counter.count(self.examples, cover, min_coverage, skip_dominated)
        for refiner in self._other_refiners:
            candidates = candidates.followed_by(self._checked_candidates(refiner, cover, min_coverage))
        return candidates

    def refine(self, cover: Cover, condition: Condition) -> Cover:
        """Add a condition to a rule.

        Parameters
        ----------
        cover : Cover
            The rule, which stays as it is.
        condition : Condition
            Any condition. One that came from `candidates` is applied fastest.

        Returns
        -------
        Cover
            The longer rule, with those rows of `cover` that satisfy the condition.
        """
        refined = self._counter.apply(self.examples, cover, (condition,))
        if refined is not None:
            return refined
        is_covered = condition.covers(self.examples.table)
        positives = cover.positives[is_covered[cover.positives]]
        negatives = cover.negatives[is_covered[cover.negatives]]
        return self.examples.cover(positives, negatives, (*cover.conditions, condition))

    def apply(self, cover: Cover, conditions: Iterable[Condition]) -> Cover:
        """Add several conditions to a rule.

        Parameters
        ----------
        cover : Cover
            The rule, which stays as it is.
        conditions : iterable of Condition
            The conditions, in order.

        Returns
        -------
        Cover
            The longer rule, with those rows of `cover` that satisfy all the conditions.
        """
        conditions = tuple(conditions)
        refined = self._counter.apply(self.examples, cover, conditions)
        return reduce(self.refine, conditions, cover) if refined is None else refined

    def counts_along(self, cover: Cover, conditions: Sequence[Condition]) -> Floats:
        """Count the rows that a rule keeps as conditions are added one by one, which pruning needs.

        Parameters
        ----------
        cover : Cover
            The rule to begin with.
        conditions : sequence of Condition
            The conditions, in order.

        Returns
        -------
        ndarray of shape (n_conditions, 2)
            p and n after each condition.
        """
        counts = np.empty((len(conditions), 2))
        if self._counter.apply(self.examples, cover, tuple(conditions), counts) is None:
            for step, condition in enumerate(conditions):
                cover = self.refine(cover, condition)
                counts[step] = cover.p, cover.n
        return counts

    def without(self, cover: Cover, covered: Cover) -> Cover:
        """Remove the rows that a rule covers: the separating step of separate-and-conquer.

        Parameters
        ----------
        cover : Cover
            The rows to remove from.
        covered : Cover
            A refinement of `cover`.

        Returns
        -------
        Cover
            The empty rule on the rows that are left.
        """
        positives = rows_without(cover.positives, covered.positives)
        negatives = rows_without(cover.negatives, covered.negatives)
        return self.examples.cover(positives, negatives)

    def reweighted(self, weights: Floats) -> SearchSpace:
        """Give the rows other weights, without encoding the columns again.

        Parameters
        ----------
        weights : ndarray of shape (n_rows,)
            They replace the weights of the examples.

        Returns
        -------
        SearchSpace
            A new space. This one stays as it is.
        """
        space = copy.copy(self)
        space.examples = attrs.evolve(self.examples, weights=weights)
        return space

    def aimed(self, objective: Objective, rows: Rows) -> tuple[SearchSpace, Cover]:
        """Restate an objective as positive and negative rows, so that any searcher can pursue it.

        Parameters
        ----------
        objective : Objective
            A row is positive if its gain is above zero, and weighs the size of its gain.
        rows : ndarray of uint32
            The rows to search among.

        Returns
        -------
        space : SearchSpace
            A space in which a rule's p - n is what it earns.
        start : Cover
            The empty rule on `rows`.
        """
        space = self.reweighted(np.abs(objective.gains))
        gains = objective.gains[rows]
        return space, space.examples.cover(rows[gains > 0], rows[gains < 0])

    def only(self, allows: Callable[[Condition], bool]) -> SearchSpace:
        """Leave out some directions of test, such as the upper bounds of one attribute.

        Parameters
        ----------
        allows : callable
            `allows(condition)` says whether a condition may be used. For a `Column` it is asked only about
            the lowest and the highest value, and its answer holds for all tests with that operator.

        Returns
        -------
        SearchSpace
            A new space. This one stays as it is.
        """
        space = copy.copy(self)
        space._counter = self._counter.only(allows)
        space._filters = (*self._filters, allows)
        return space

    def _checked_candidates(self, refiner: Refiner, cover: Cover, min_coverage: float) -> Candidates:
        """Ask a refiner that counts for itself, drop its useless candidates, and verify those that win."""
        offered = refiner.candidates(self.examples, cover)
        p = np.asarray(offered.p, dtype=np.float64)
        n = np.asarray(offered.n, dtype=np.float64)
        name = type(refiner).__name__
        if p.ndim != 1 or p.shape != n.shape:
            raise RulewrightError(f"The refiner {name} gave counts of the shapes {p.shape} and {n.shape}.")
        excludes_a_row = p + n < (cover.p + cover.n) * (1 - _LEAST_EXCLUDED_SHARE)
        kept = np.flatnonzero((p > 0) & excludes_a_row & (p + n >= min_coverage))
        for allows in self._filters:
            kept = kept[[allows(offered.condition(index)) for index in kept.tolist()]]

        def verified_condition(index: int) -> Condition:
            index = kept.item(index)
            condition = offered.condition(index)
            refined = self.refine(cover, condition)
            if not np.allclose((refined.p, refined.n), (p[index], n[index]), rtol=_COUNT_TOLERANCE):
                raise RulewrightError(f"The refiner {name} gave counts that `{condition}` does not cover.")
            return condition

        return Candidates(p[kept], n[kept], verified_condition)
