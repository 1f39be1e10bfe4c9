"""Refiners, which offer the conditions that may be added to a rule, and the counting that serves them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal, Protocol, Self

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.hooks.registry import installed
from rulewright.runtime.threads import Threads
from rulewright.search.examples import Cover, Examples


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Candidates:
    """The counts of the rules that one more condition would give.

    Its length is the number of candidates, so it is false if there is none.

    Parameters
    ----------
    p : ndarray of shape (n_candidates,)
        The weight of the positive rows that each longer rule covers.
    n : ndarray of shape (n_candidates,)
        The weight of the negative rows that each longer rule covers.
    condition : callable
        `condition(index)` builds the condition of one candidate. A search calls it only for the winners.
    """

    p: Floats
    n: Floats
    condition: Callable[[int], Condition]

    def __len__(self) -> int:
        return len(self.p)

    def followed_by(self, others: Candidates) -> Candidates:
        """Return these candidates, and after them the `others`."""
        if not others:
            return self

        def condition(index: int) -> Condition:
            return self.condition(index) if index < len(self) else others.condition(index - len(self))

        return Candidates(np.concatenate([self.p, others.p]), np.concatenate([self.n, others.n]), condition)


@attrs.frozen(eq=False)
class Column:
    """A value for each training row, and the kind of test to make on it.

    Parameters
    ----------
    test : str
        The kind of test. It decides which arguments `condition` gets:

        ====================  =================================  ================
        test                  operator                           value
        ====================  =================================  ================
        threshold             "<=" or ">"                        a number
        threshold_or_missing  "<= or missing" or "> or missing"  a number
        equal                 "="                                a category code
        unequal               "!="                               a category code
        subset                "in" or "not in"                   a tuple of codes
        missing               "missing" or "present"             None
        ====================  =================================  ================

    values : callable
        `values()` returns a number or a category code for each row, and NaN where the value is missing.
        It is a function so that derived columns need not all be in memory at once.
    condition : callable
        `condition(operator, value)` builds the `Condition` for one test on these values.
    is_date : bool, default=False
        Whether the values are times in seconds. Thresholds then fall on whole days where they can.
    attribute : str, optional
        The attribute that the values come from. Columns that name the same attribute must have the same
        values, and are encoded only once.
    rewords : bool, default=False
        Whether this column builds the condition when another column of the same attribute offers the same
        test. In this way `owner = 1` takes the place of `owner > 0`.
    """

    test: Literal["threshold", "threshold_or_missing", "equal", "unequal", "subset", "missing"]
    values: Callable[[], Floats]
    condition: Callable[[Any, Any], Condition]
    is_date: bool = False
    attribute: str | None = attrs.field(default=None, kw_only=True)
    rewords: bool = attrs.field(default=False, kw_only=True)


class Refiner(ABC):
    """Offers conditions to add to a rule.

    A subclass must provide `candidates`. If each of its conditions tests a single column, whether of the
    table or derived from it, subclass `ColumnRefiner` instead, which is shorter to write and faster to run.

    Attributes
    ----------
    condition_types : tuple of type
        The new subclasses of `Condition` that this refiner builds. Listing them lets a model that holds them
        be loaded and parsed.
    """

    condition_types: ClassVar[tuple[type[Condition], ...]] = ()

    @abstractmethod
    def candidates(self, examples: Examples, cover: Cover) -> Candidates:
        """Count the rows that each condition on offer would leave to a rule.

        Parameters
        ----------
        examples : Examples
            The whole training set.
        cover : Cover
            The rule to refine. Only its rows are counted, each by its weight.

        Returns
        -------
        Candidates
            One candidate for each condition. Useless ones may be among them: the search space drops those.
        """


class ColumnRefiner(Refiner):
    """A refiner whose conditions each test one column, so that compiled code can do the counting.

    A subclass must provide `columns`.
    """

    @abstractmethod
    def columns(self, examples: Examples) -> Iterable[Column]:
        """List the columns to test. This is called before the search, not at each of its steps.

        Parameters
        ----------
        examples : Examples
            The whole training set.

        Returns
        -------
        iterable of Column
            Each has a value for every row of `examples`.
        """

    def candidates(self, examples: Examples, cover: Cover) -> Candidates:
        """Count the tests on `columns`, as `Refiner.candidates` describes."""
        counting: type[ColumnCounter] = installed().service("rulewright_counting")
        counter = counting.from_columns(self.columns(examples), len(examples), None, False, Threads())
        return counter.count(examples, cover, 0, False)


class ColumnCounter(Protocol):
    """Counts and applies the tests on encoded columns. The hook `rulewright_counting` returns such a class.

    Only `SearchSpace` and `ColumnRefiner` call it. The parameters mean what they mean for `SearchSpace`.

    Attributes
    ----------
    encoding : object
        The encoded columns, in a form that only the engine reads.
    """

    encoding: Any

    @classmethod
    def from_columns(
        cls,
        columns: Iterable[Column],
        n_rows: int,
        max_bins: int | None,
        short_thresholds: bool,
        threads: Threads,
    ) -> Self:
        """Encode the columns."""

    def count(
        self, examples: Examples, cover: Cover, min_coverage: float, skip_dominated: bool
    ) -> Candidates:
        """Count the refinements of a rule, as `SearchSpace.candidates` describes."""

    def apply(
        self, examples: Examples, cover: Cover, conditions: tuple[Condition, ...], counts: Floats = ...
    ) -> Cover | None:
        """Add the conditions to a rule, or return None unless there are some and this counter built them all.

        If `counts` is given, of shape (n_conditions, 2), it gets p and n after each condition.
        """

    def only(self, allows: Callable[[Condition], bool]) -> Self:
        """Return a counter without the kinds of test that `allows` refuses."""
