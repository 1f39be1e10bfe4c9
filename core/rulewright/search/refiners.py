"""The bases of refinement operators."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from rulewright.conditions import Condition
from rulewright.runtime.threads import Threads
from rulewright.search.columns import Column
from rulewright.search.counter import Candidates, Counter
from rulewright.search.encoding import Catalogue, encode
from rulewright.search.examples import Cover, Examples


class Refiner(ABC):
    """Offers conditions to add to a rule."""

    #: The subclasses of `Condition` that this refiner brings.
    condition_types: ClassVar[tuple[type[Condition], ...]] = ()

    @abstractmethod
    def candidates(self, examples: Examples, cover: Cover) -> Candidates:
        """The weighted counts, among the rows of `cover`, of each condition on offer."""


class ColumnRefiner(Refiner):
    """A refiner whose conditions each test one column, which the compiled kernels then count."""

    @abstractmethod
    def columns(self, examples: Examples) -> Iterable[Column]:
        """Called once a fit."""

    def candidates(self, examples: Examples, cover: Cover) -> Candidates:
        encoding = encode(list(self.columns(examples)), len(examples), None, Threads())
        return Counter(Catalogue(encoding), Threads()).count(cover, examples.kernel_weights, 0, False)
