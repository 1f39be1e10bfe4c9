"""What the learners of rule lists share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rulewright.components import build, describe, under
from rulewright.conditions import without_redundant
from rulewright.data import Mask, Value
from rulewright.errors import RulewrightError
from rulewright.models import Predictor, Rule, RuleList
from rulewright.models.rules import Body
from rulewright.search import Cover, Examples, SearchSpace
from rulewright.search.examples import Rows

FindRule = Callable[[Cover, SearchSpace, np.random.Generator], Cover]


def bare_list(rules: Sequence[tuple[Body, int]], default: int, classes: tuple[Value, ...]) -> Predictor:
    """From bodies and the indices of their classes. The estimator adds the evidence."""
    found = [Rule(without_redundant(body), classes[label]) for body, label in rules]
    return RuleList(found, Rule((), classes[default]), classes)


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


def classes_by_rarity(examples: Examples) -> list[int]:
    """The classes that occur, the rarest first."""
    totals = examples.class_totals()
    return [int(label) for label in np.argsort(totals, kind="stable") if totals[label] > 0]


def rows_of(mask: Mask) -> Rows:
    return np.flatnonzero(mask).astype(np.uint32)
