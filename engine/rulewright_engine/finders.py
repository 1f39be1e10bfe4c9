"""Joins a searcher and a heuristic into a function that finds one rule."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulewright.components import build, describe, under
from rulewright.errors import RulewrightError
from rulewright.search import Cover, SearchSpace

#: Takes the rule to start from, the search space and a generator, and returns the best refinement that it finds.
FindRule = Callable[[Cover, SearchSpace, np.random.Generator], Cover]


def rule_finder(searcher_spec: Any, heuristic_spec: Any) -> FindRule:
    """Build a searcher and a heuristic, and join them.

    Parameters
    ----------
    searcher_spec, heuristic_spec : str, dict or object
        Each is a registered name, a mapping of `use` and settings, or the component itself.

    Returns
    -------
    callable
        `find_rule(start, space, rng)` runs the searcher with the heuristic, and returns a `Cover`.

    Raises
    ------
    RulewrightError
        If either cannot be built, or if the searcher does not accept the heuristic.
    """
    with under("searcher"):
        searcher = build("searcher", searcher_spec)
    with under("heuristic"):
        heuristic = build("heuristic", heuristic_spec)
    if hasattr(searcher, "check_heuristic"):
        searcher.check_heuristic(heuristic)

    def find_rule(start: Cover, space: SearchSpace, rng: np.random.Generator) -> Cover:
        rule = searcher(start, space, heuristic, rng)
        if not isinstance(rule, Cover):
            raise RulewrightError(
                f"The searcher {describe(searcher_spec)} returned {rule!r:.40}, not a Cover."
            )
        return rule

    return find_rule
