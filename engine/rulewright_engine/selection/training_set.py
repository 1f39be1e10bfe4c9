"""What a selector learns from: rows, their targets, what a condition costs, and a source of candidates."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import cycle, islice
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Floats, Mask
from rulewright.losses import Loss, Targets
from rulewright.models.rules import Body
from rulewright.search import Examples, Objective, SearchSpace
from rulewright_engine.bits import Bits, sums, unpacked
from rulewright_engine.growing import Grower, Growth
from rulewright_engine.selection.problem import Problem, case_weights
from rulewright_engine.selection.settings import SETTINGS


@attrs.frozen(eq=False, slots=False)
class TrainingSet:
    """The grower's rows: the problem's sample, and after it any made-up rows.

    soft_targets: the teacher's targets, blended with the labels. None in a training on the labels alone.
    label_share: what the labels weigh in that blend.
    noise: the variance of a label around the teacher's estimate, as a multiple of the loss's own.
    rules_from_labels: rules that the labels alone gave.
    """

    problem: Problem
    grower: Grower
    soft_targets: tuple[Loss, Targets] | None = None
    label_share: float = 1.0
    noise: float = 1.0
    rules_from_labels: Sequence[Body] = ()
    #: What a selector keeps from one search on this training for the next.
    cache: dict[object, Any] = attrs.field(factory=dict, init=False)

    @classmethod
    def of(cls, problem: Problem, rows: Examples) -> TrainingSet:
        return cls(
            problem,
            Grower(rows, problem.refiners, problem.constraints, out_of_time=problem.fitting.out_of_time),
        )

    @property
    def examples(self) -> Examples:
        return self.grower.examples

    @property
    def has_soft_targets(self) -> bool:
        """Whether the targets come from a teacher, and not from the labels alone."""
        return self.soft_targets is not None

    @property
    def loss(self) -> Loss:
        """Its rows do not depend on one another."""
        return self._fitted[0]

    @property
    def targets(self) -> Targets:
        return self._fitted[1]

    @cached_property
    def weights(self) -> Floats:
        """Of the rows as cases. They add up to the weight of the real ones."""
        return case_weights(self.examples)

    @cached_property
    def _fitted(self) -> tuple[Loss, Targets]:
        if self.soft_targets:
            return self.soft_targets
        targets = self.problem.targets(self.examples)
        return self.problem.loss.by_row(targets, np.zeros_like(targets.values))

    def bits(self, bodies: Iterable[Body]) -> Bits:
        """`bits[rule, word]`: the rows that each rule matches."""
        return np.array([self.grower.bits(body) for body in bodies], np.uint64).reshape(
            -1, -(-len(self.examples) // 64)
        )

    def covers(self, body: Body) -> Mask:
        return unpacked(self.grower.bits(body), len(self.examples))

    def real_support(self, bits: Bits) -> Floats:
        weights = np.zeros((len(self.examples), 1))
        weights[: len(self.problem.sample), 0] = case_weights(self.problem.sample)
        return sums(bits, weights)[:, 0]

    @cached_property
    def log_n_conditions(self) -> float:
        """The logarithm of the number of conditions that a search chooses from."""
        return math.log(self.grower.encoding.n_tests + 2)

    def penalty(self, noise: float, gained: float) -> float:
        """For a condition, in the units of the loss: what chance would gain, and at least a share of all gains."""
        return max(
            self.log_n_conditions * noise * self.label_share**2, SETTINGS.min_gain_share * gained, 1e-9
        )

    def rule_cost(self, body: Body) -> float:
        """A rule's cost, in conditions."""
        return SETTINGS.rule_share + self.grower.complexity(body)

    def propose(
        self,
        objective: Objective,
        growth: Growth,
        prefixes: Sequence[Body] = ((),),
        within: Bits | None = None,
    ) -> list[Body]:
        """The prefixes and the rules that grow from them, in a form that the constraints allow."""
        problem, constraints = self.problem, self.problem.constraints
        growth = attrs.evolve(growth, max_conditions=min(growth.max_conditions, problem.max_conditions))
        if problem.finders:
            found = list(self._searched(objective, growth, prefixes, within))
        else:
            found = [
                (own.conditions, own.sign) for own in self.grower.grow(objective, growth, within, prefixes)
            ]
        found += [
            (prefix, sign) for prefix in prefixes for sign in growth.signs[: 1 + bool(constraints)] if prefix
        ]
        bodies = dict.fromkeys(constraints.adapted(body, sign) for body, sign in found)
        return [
            own
            for own in bodies
            if len(own) <= problem.max_conditions
            and (not constraints or constraints.direction(own) is not None)
        ]

    def next_seeds(self) -> list[Body]:
        """Wide conditions, in turn. As prefixes, they find columns that tell only together."""
        if self.problem.max_conditions == 1 or self.problem.finders or self.problem.fitting.out_of_time():
            return []
        return list(dict.fromkeys(islice(self._seeds, SETTINGS.seeds)))

    @cached_property
    def _seeds(self) -> Iterator[Body]:
        return cycle(self.grower.seeds())

    def _searched(
        self, objective: Objective, growth: Growth, prefixes: Sequence[Body], within: Bits | None
    ) -> Iterator[tuple[Body, int]]:
        counted = (
            np.ones(len(self.examples), dtype=bool)
            if within is None
            else unpacked(within, len(self.examples))
        )
        gains, curvatures = objective.gains * counted, objective.curvatures * counted
        gains = gains - objective.centred * curvatures * gains.sum() / (curvatures.sum() or 1)
        for sign in growth.signs:
            whole = self._spaces[sign]
            space, start = whole.aimed(Objective(sign * gains, np.abs(gains)), whole.examples.rows())
            for prefix, find in ((prefix, find) for prefix in prefixes for find in self.problem.finders):
                found = find(
                    space.apply(start, prefix), space, np.random.default_rng(self.problem.seed)
                ).conditions
                yield from (
                    (without_redundant(found[: end + 1]), sign) for end in range(len(prefix), len(found))
                )

    @cached_property
    def _spaces(self) -> dict[int, SearchSpace]:
        constraints = self.problem.constraints
        space = SearchSpace(
            self.examples,
            constraints.refiners(self.problem.refiners),
            max_bins=64,
            short_thresholds=True,
            out_of_time=self.problem.fitting.out_of_time,
        )
        return {
            sign: space.only(constraints.allows(sign)) if constraints.trends else space for sign in (1, -1)
        }
