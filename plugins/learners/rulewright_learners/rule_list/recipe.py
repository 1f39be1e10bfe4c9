"""What the user chose, checked and in the units of the search."""

from collections.abc import Callable, Sequence

import attrs

from rulewright.data import Floats
from rulewright.pipeline.constraints import Monotonic
from rulewright.runtime.threads import Threads
from rulewright.search import Refiner
from rulewright_learners.lists import FindRule


@attrs.frozen
class Finders:
    """A searcher with each of the user's heuristics, and with the one that maximises a rule's net gain."""

    varied: Sequence[FindRule]
    exact: FindRule


@attrs.frozen(eq=False, kw_only=True)
class Recipe:
    rule_cost: float
    max_rules: int
    max_conditions: int
    min_support: float
    #: All above zero. They average one over the training rows.
    class_weights: Floats
    #: The class that rules should speak of, and the one that they should leave to the default.
    positive: int
    plain: int
    #: It speaks of the positive class.
    monotonic: Monotonic
    refiners: Sequence[Refiner]
    #: None stands for the compiled grower.
    finders: Finders | None
    threads: Threads
    out_of_time: Callable[[], bool]
