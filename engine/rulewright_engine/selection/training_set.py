"""What one search learns from: rows, their targets, what a condition costs, and a source of candidate rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import cycle, islice, product
from typing import Any, Self

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Floats, Mask
from rulewright.losses import Loss, Targets
from rulewright.models.rules import Body
from rulewright.search import Examples, Objective, SearchSpace
from rulewright_engine.bits import Bits, unpacked
from rulewright_engine.counting.settings import SETTINGS as SEARCH_SETTINGS
from rulewright_engine.growing import Grower, Growth
from rulewright_engine.selection.problem import Problem
from rulewright_engine.selection.settings import SETTINGS

# An exact fit has no noise, but a condition that gains nothing must still cost something.
_MIN_PENALTY = 1e-9


@attrs.frozen(eq=False, slots=False)
class TrainingSet:
    """The argument of `Selector._select`. Its rows are the problem's sample, and after that any synthetic rows.

    Attributes
    ----------
    problem : Problem
        The fit that this search is a part of.
    grower : Grower
        It has the rows encoded, and grows rules on them.
    loss : Loss
        The problem's loss, or an approximation of it whose rows do not depend on one another.
    targets : Targets
        For each row, its label or its soft target.
    has_soft_targets : bool
        Whether the targets are a teacher's estimates, blended with the labels.
    label_share : float
        What the labels weigh in that blend.
    noise : float
        With soft targets, the variance of a label around the teacher's estimate, as a multiple of the loss's own.
    rules_from_labels : sequence of tuple of Condition
        With soft targets, the rules that the labels alone gave. They are good first candidates.
    cache : dict
        Anything that a learner keeps from one search on this training set for the next.
    """

    problem: Problem
    grower: Grower
    loss: Loss
    targets: Targets
    has_soft_targets: bool = False
    label_share: float = 1.0
    noise: float = 1.0
    rules_from_labels: Sequence[Body] = ()
    cache: dict[object, Any] = attrs.field(factory=dict, init=False)

    @classmethod
    def of(cls, problem: Problem, examples: Examples) -> Self:
        """Encode some rows, and take the targets that `Problem.targets` makes of their labels."""
        grower = Grower(examples, problem.refiners, problem.constraints, problem.fitting.out_of_time)
        targets = problem.targets(examples)
        return cls(problem, grower, *problem.loss.by_row(targets, np.zeros_like(targets.values)))

    @property
    def examples(self) -> Examples:
        """The rows, real and synthetic. A synthetic row has the label of the real one that it comes from."""
        return self.grower.examples

    @cached_property
    def weights(self) -> Floats:
        """The rows' weights, without any exposure. They add up to the weight of the real rows."""
        return self.examples.case_weights

    def bits(self, bodies: Iterable[Body]) -> Bits:
        """Give `bits[rule, word]`: the rows that each rule matches."""
        n_words = len(self.grower.bits(()))
        return np.array(list(map(self.grower.bits, bodies)), np.uint64).reshape(-1, n_words)

    def covers(self, body: Body) -> Mask:
        """Find the rows that a rule matches.

        Parameters
        ----------
        body : tuple of Condition
            The rule's conditions.

        Returns
        -------
        ndarray of bool, of shape (n_rows,)
            Whether each row meets them all.
        """
        return unpacked(self.grower.bits(body), len(self.examples))

    @cached_property
    def log_n_conditions(self) -> float:
        """The logarithm of the number of conditions to choose from. The luckiest gains about so many nats."""
        return math.log(self.grower.encoding.n_tests + 2)

    def penalty(self, noise: float, total_gain: float) -> float:
        """Give what one condition must gain, in the units of the loss.

        It is what chance would gain at this `noise`, or a share of the `total_gain` of all rules if that is more.
        Soft targets hold less chance than labels do.
        """
        by_chance = self.log_n_conditions * noise * self.label_share**2
        return max(by_chance, SETTINGS.min_gain_share * total_gain, _MIN_PENALTY)

    def rule_cost(self, body: Body) -> float:
        """Give the number of penalties that a rule pays: about one for each condition."""
        return SETTINGS.rule_overhead + self.grower.complexity(body)

    def propose(
        self,
        objective: Objective,
        growth: Growth,
        prefixes: Sequence[Body] = ((),),
        within: Bits | None = None,
    ) -> list[Body]:
        """Grow candidate rules, by the grower or by the searcher that the user named.

        Parameters
        ----------
        objective : Objective
            What a rule earns on each row.
        growth : Growth
            Which kinds of rule to grow.
        prefixes : sequence of tuple of Condition, optional
            The rules to grow from. The default is the empty rule.
        within : ndarray of shape (n_words,), optional
            The bits of the only rows that count, such as those that no earlier rule of a list has taken.

        Returns
        -------
        list of tuple of Condition
            The grown rules and the prefixes, each once, within the user's constraints and `max_conditions`.
        """
        constraints = self.problem.constraints
        max_conditions = self.problem.max_conditions
        growth = attrs.evolve(growth, max_conditions=min(growth.max_conditions, max_conditions))
        if self.problem.finders:
            candidates = list(self._search(objective, growth, prefixes, within))
        else:
            candidates = list(self.grower.grow(objective, growth, within, prefixes))
        candidates += product(filter(None, prefixes), growth.signs)
        bodies = dict.fromkeys(constraints.adapt_to_gaps(body, sign) for body, sign in candidates)
        return [
            body for body in bodies if len(body) <= max_conditions and constraints.direction(body) is not None
        ]

    def next_seeds(self) -> list[Body]:
        """Give the next few wide conditions. As prefixes, they find columns that tell only together."""
        if self.problem.max_conditions == 1 or self.problem.finders or self.problem.fitting.out_of_time():
            return []
        return list(dict.fromkeys(islice(self._seeds, SETTINGS.n_seeds)))

    @cached_property
    def _seeds(self) -> Iterator[Body]:
        return cycle(self.grower.seeds())

    def _search(
        self, objective: Objective, growth: Growth, prefixes: Sequence[Body], within: Bits | None
    ) -> Iterator[tuple[Body, int]]:
        """Run the user's searchers, and yield every rule on the way to their results, with its sign."""
        counted = 1 if within is None else unpacked(within, len(self.examples))
        gains = objective.gains * counted
        if objective.centred:
            curvatures = objective.curvatures * counted
            gains -= curvatures * gains.sum() / (curvatures.sum() or 1)
        for sign in growth.signs:
            space = self._search_spaces[sign]
            space, start = space.aimed(Objective(sign * gains, np.abs(gains)), self.examples.rows())
            for prefix, find_rule in product(prefixes, self.problem.finders):
                rng = np.random.default_rng(self.problem.seed)
                body = find_rule(space.apply(start, prefix), space, rng).conditions
                for last in range(len(prefix), len(body)):
                    yield without_redundant(body[: last + 1]), sign

    @cached_property
    def _search_spaces(self) -> dict[int, SearchSpace]:
        """The conditions for rules that raise the prediction (1), and for those that lower it (-1)."""
        constraints = self.problem.constraints
        space = SearchSpace(
            self.examples,
            constraints.refiners(self.problem.refiners),
            max_bins=SEARCH_SETTINGS.max_bins,
            short_thresholds=True,
            out_of_time=self.problem.fitting.out_of_time,
        )
        return {
            sign: space.only(constraints.allows(sign)) if constraints.trends else space for sign in (1, -1)
        }
