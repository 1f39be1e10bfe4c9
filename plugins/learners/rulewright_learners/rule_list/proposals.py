"""Where the pool's rules come from: the compiled grower, or a searcher of the user's choice."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright.search import Examples, Objective, SearchSpace
from rulewright_learners.growing import Grower, Growth
from rulewright_learners.rule_list.objectives import ListObjective
from rulewright_learners.rule_list.recipe import Finders
from rulewright_learners.rule_list.sampling import first_rows, taken
from rulewright_learners.rule_list.settings import SETTINGS


@attrs.frozen(eq=False)
class Request:
    """Rules that cover rows of a positive stake, and avoid those of a negative one. They speak of `label`.

    They begin as one of the `stems`, and get up to `length` conditions. `exact` asks for the highest sum of
    stakes; otherwise, for rules of several widths that stand out from the other rows.
    """

    stakes: Floats
    label: int
    length: int
    stems: Sequence[Body] = ((),)
    exact: bool = attrs.field(default=False, kw_only=True)
    #: How many different first conditions to try.
    starts: int = attrs.field(default=1, kw_only=True)


class Proposer:
    """Of many rows, it looks at a part."""

    def __init__(self, rows: Examples, objective: ListObjective, rng: np.random.Generator) -> None:
        self.recipe = recipe = objective.recipe
        self._rng = rng
        self._rows, self._scale = first_rows(rows.labels, objective.effort.rows)
        if len(self._rows) < len(rows):
            rows = taken(rows, self._rows, self._scale)
        self.grower = Grower(rows, recipe.refiners, recipe.monotonic, SETTINGS.max_bins)

    def propose(self, request: Request) -> list[Body]:
        # The grower's sign 1 raises the positive class, which is what `monotonic_cst` speaks of.
        sign = 1 if request.label == self.recipe.positive else -1
        stakes = request.stakes[self._rows] * self._scale
        length = min(request.length, self.recipe.max_conditions)
        if self.recipe.finders:
            found = self._search(self.recipe.finders, stakes, sign, request)
            return [body for body in found if len(body) <= self.recipe.max_conditions]
        growth = Growth(
            max_conditions=length,
            signs=(sign,),
            exponents=(0,) if request.exact else SETTINGS.exponents if request.stems == ((),) else (0.5,),
            starts=request.starts,
            tidy=False,
        )
        # Rows that are not at stake count for support too, so this bound is a loose one.
        least = 0 if request.exact else self.recipe.min_support * np.count_nonzero(stakes) / len(stakes) / 2
        weights = self.grower.examples.weights
        objective = Objective(
            sign * stakes, np.abs(stakes), weights, centred=not request.exact, min_support=least
        )
        return [grown.conditions for grown in self.grower.grow(objective, growth, stems=request.stems)]

    def _search(self, finders: Finders, stakes: Floats, sign: int, request: Request) -> Iterator[Body]:
        whole = self._spaces[sign]
        space, start = whole.aimed(Objective(stakes, np.abs(stakes)), whole.examples.rows())
        for stem in request.stems:
            for find in [finders.exact] if request.exact else finders.varied:
                conditions = find(space.apply(start, stem), space, self._rng).conditions
                yield from (
                    without_redundant(conditions[: end + 1]) for end in range(len(stem), len(conditions))
                )

    @cached_property
    def _spaces(self) -> dict[int, SearchSpace]:
        monotonic = self.recipe.monotonic
        refiners = monotonic.refiners(self.recipe.refiners)
        space = SearchSpace(self.grower.examples, refiners, max_bins=SETTINGS.max_bins, short_thresholds=True)
        return {sign: space.only(monotonic.allows(sign)) if monotonic else space for sign in (1, -1)}
