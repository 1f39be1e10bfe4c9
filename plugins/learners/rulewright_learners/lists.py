"""What the learners of rule lists share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from rulewright.components import build, describe, under
from rulewright.conditions import Condition, without_redundant
from rulewright.data import Floats, Mask, Value
from rulewright.errors import RulewrightError
from rulewright.models import Rule, RuleList
from rulewright.models.matching import first_match
from rulewright.models.rules import beta_evidence, decided_counts
from rulewright.search import Cover, Examples, SearchSpace
from rulewright.search.examples import Rows
from rulewright_learners import precision

Body = tuple[Condition, ...]
FindRule = Callable[[Cover, SearchSpace, np.random.Generator], Cover]


@attrs.frozen
class Draft:
    """A rule list without evidence: bodies with class indices, and the default class."""

    rules: Sequence[tuple[Body, int]]
    default: int

    @cached_property
    def bodies(self) -> list[Body]:
        return [*(without_redundant(body) for body, _ in self.rules), ()]

    @property
    def labels(self) -> list[int]:
        return [*(label for _, label in self.rules), self.default]

    def counts(self, examples: Examples) -> Floats:
        """The weight of each class that each rule decides, the default last."""
        matches = first_match(self.bodies[:-1], examples.table)
        return decided_counts(
            matches, examples.labels, examples.weights, (len(self.rules) + 1, examples.n_classes)
        )

    def record(self, examples: Examples) -> precision.Tally:
        lengths = [len(body) for body in self.bodies]
        return precision.Tally(self.counts(examples), self.labels, lengths, len(examples.table.attributes))


def finish(
    draft: Draft, record: precision.Tally, estimate: precision.Estimate, classes: tuple[Value, ...]
) -> RuleList:
    evidence = beta_evidence(record.counts, record.correct, estimate.mean, estimate.concentration)
    *rules, default = map(Rule, draft.bodies, [classes[label] for label in draft.labels], evidence)
    return RuleList(tuple(rules), default, classes)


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
