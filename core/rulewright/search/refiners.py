"""The bases of refinement operators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.search.examples import Cover, Examples


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Candidates:
    """The counts of the rules that one more condition would give. `condition(i)` builds the i-th."""

    p: Floats
    n: Floats
    condition: Callable[[int], Condition]

    def __len__(self) -> int:
        return len(self.p)


class Refiner(ABC):
    """Offers conditions to add to a rule."""

    #: The subclasses of `Condition` that this refiner brings.
    condition_types: ClassVar[tuple[type[Condition], ...]] = ()

    @abstractmethod
    def candidates(self, examples: Examples, cover: Cover) -> Candidates:
        """The weighted counts, among the rows of `cover`, of each condition on offer."""


@attrs.frozen(eq=False)
class Column:
    """A value for each training row, and the kind of test to make on it.

    `values()` gives numbers for "threshold", and category codes for "equal" and "unequal"; NaN is missing.
    `condition(operator, value)` builds a test; the operator is "<=", ">", "=" or "!=".
    """

    test: Literal["threshold", "equal", "unequal"]
    values: Callable[[], Floats]
    condition: Callable[[Any, float], Condition]
    is_date: bool = False


class ColumnRefiner(Refiner):
    """A refiner whose conditions each test one column, which the compiled kernels then count."""

    @abstractmethod
    def columns(self, examples: Examples) -> Iterable[Column]:
        """Called once a fit."""

    def candidates(self, examples: Examples, cover: Cover) -> Candidates:
        from rulewright.search.space import SearchSpace

        found = SearchSpace(examples, [self]).candidates(cover)
        return Candidates(np.copy(found.p), np.copy(found.n), found.condition)
