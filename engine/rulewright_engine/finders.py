"""Joins a searcher and a heuristic into a function that finds one rule."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulewright.components import build, describe, under
from rulewright.errors import RulewrightError
from rulewright.search import Cover, SearchSpace

FindRule = Callable[[Cover, SearchSpace, np.random.Generator], Cover]


def rule_finder(searcher_spec: Any, heuristic_spec: Any) -> FindRule:
    """A searcher, driven by a heuristic that it accepts."""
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
