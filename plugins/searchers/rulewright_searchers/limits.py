"""What all our searchers share: limits on a rule, and scoring on an absolute scale."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import Count, NonNegative
from rulewright.search import Cover, SearchSpace


@attrs.frozen(kw_only=True)
class Limits:
    """max_conditions bounds a rule's length; min_coverage is the least p + n that it may have."""

    max_conditions: Count | None = None
    min_coverage: NonNegative = 0

    def can_grow(self, rule: Cover) -> bool:
        if rule.n == 0 or rule.p == 0:
            return False
        if self.max_conditions is None or len(rule.conditions) < self.max_conditions:
            return True
        return len(without_redundant(rule.conditions)) < self.max_conditions


@attrs.frozen(kw_only=True)
class Patient(Limits):
    """For a search that goes on past its best rule. It gives up after `patience` steps without a better one.

    On many rows it would otherwise peel off a few negatives a step, in a time that grows with their square.
    """

    patience: Count | None = 100

    def gives_up(self, rule: Cover, best: Cover) -> bool:
        return self.patience is not None and len(rule.conditions) - len(best.conditions) >= self.patience

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)  # older pickles lack `patience`


class Scale(NamedTuple):
    """Scores rules among the examples that the search began with."""

    heuristic: Heuristic
    start: Cover
    space: SearchSpace

    def scores(self, p: Floats, n: Floats, length: int) -> Floats:
        return self.heuristic(p, n, self.start.p, self.start.n, length, self.space.total_weight)

    def score(self, rule: Cover) -> float:
        return float(self.scores(np.array([rule.p]), np.array([rule.n]), len(rule.conditions))[0])

    def is_hopeless(self, rule: Cover, best_score: float) -> bool:
        """Whether even a refinement that kept all positives and no negative would score lower."""
        if not self.heuristic.monotone:
            return False
        return bool(self.scores(np.array([rule.p]), np.zeros(1), len(rule.conditions) + 1)[0] < best_score)


def refuse_relative(heuristic: Heuristic, searcher: str) -> None:
    if heuristic.relative:
        raise ConfigError(
            f"the heuristic {heuristic.name!r} scores a rule against its parent, so the searcher {searcher!r} "
            "cannot compare rules by it. Use the searcher 'last_rule'.",
            ("heuristic",),
        )
