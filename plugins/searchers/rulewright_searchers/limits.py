"""What the built-in searchers share: limits on a rule, and the scoring of rules."""

from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import Count, NonNegative
from rulewright.runtime.pickling import PickledByName
from rulewright.search import Cover, SearchSpace


@attrs.frozen(kw_only=True)
class Limits:
    """The limits on a rule that every built-in searcher takes.

    Parameters
    ----------
    max_conditions : int, optional
        The greatest length of a rule. Two bounds that merge count as one. By default there is no limit.
    min_coverage : float, default=0
        The least weight, p + n, that a rule may cover.
    """

    max_conditions: Count | None = None
    min_coverage: NonNegative = 0

    def can_grow(self, rule: Cover) -> bool:
        """Return whether a rule still covers both classes, and has room for another condition."""
        if rule.n == 0 or rule.p == 0:
            return False
        if self.max_conditions is None or len(rule.conditions) < self.max_conditions:
            return True
        return len(without_redundant(rule.conditions)) < self.max_conditions


@attrs.frozen(kw_only=True, getstate_setstate=False)
class LimitsWithPatience(PickledByName, Limits):
    """The limits of a search that goes on past its best rule.

    Without patience, such a search on many rows would peel off a few negatives at each step, in a time that
    grows with the square of their number.

    Parameters
    ----------
    patience : int or None, default=100
        The search gives up after this many steps without a better rule. With None it never does.
    """

    #: The searcher's registered name.
    _name: ClassVar[str]

    patience: Count | None = 100

    def check_heuristic(self, heuristic: Heuristic) -> None:
        """Refuse a relative heuristic, whose scores cannot be compared between steps."""
        if heuristic.relative:
            raise ConfigError(
                f"the heuristic {heuristic.name!r} scores a rule against its parent, so the searcher {self._name!r} "
                "cannot compare rules by it. Use the searcher 'last_rule'.",
                ("heuristic",),
            )

    def gives_up(self, rule: Cover, best: Cover, best_score: float, scorer: "Scorer") -> bool:
        """Return whether a rule has gone too far past the best one, or can no longer beat it."""
        if self.patience is not None and len(rule.conditions) - len(best.conditions) >= self.patience:
            return True
        return scorer.is_hopeless(rule, best_score)


class Scorer(NamedTuple):
    """Scores rules by a heuristic, with the counts of `start` as P and N."""

    heuristic: Heuristic
    start: Cover
    space: SearchSpace

    def scores(self, p: Floats, n: Floats, length: int) -> Floats:
        """Score the rules that have these counts and this number of conditions."""
        return self.heuristic(p, n, self.start.p, self.start.n, length, self.space.total_weight)

    def score(self, rule: Cover) -> float:
        """Score one rule."""
        return self.scores(np.array([rule.p]), np.array([rule.n]), len(rule.conditions)).item()

    def is_hopeless(self, rule: Cover, best_score: float) -> bool:
        """Return whether even a refinement that kept all positives and no negative would score lower."""
        if not self.heuristic.monotone:
            return False
        return self.scores(np.array([rule.p]), np.zeros(1), len(rule.conditions) + 1).item() < best_score
