"""What the learners of rule lists share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from rulewright.components import build, describe, under
from rulewright.conditions import without_redundant
from rulewright.data import Floats, Mask, Value
from rulewright.data.repeats import Observations
from rulewright.errors import RulewrightError
from rulewright.estimator import Fitting
from rulewright.models import Predictor, Rule, RuleList
from rulewright.models.matching import first_match
from rulewright.models.rules import Body, beta_evidence, decided_counts
from rulewright.search import Cover, Examples, SearchSpace
from rulewright.search.examples import Rows
from rulewright_learners import precision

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

    def tally(self, counts: Floats, n_attributes: int) -> precision.Tally:
        thresholds = [sum(condition.cut() is not None for condition in body) for body in self.bodies]
        return precision.Tally(counts, self.labels, list(map(len, self.bodies)), thresholds, n_attributes)

    def observed(self, seen: Observations[Examples]) -> tuple[Floats, precision.Tally]:
        """The counts in the user's own rows, and the tally of the independent rows that they are worth."""
        rows, size = seen.rows, len(self.bodies)
        matches = first_match(self.bodies[:-1], rows.table)
        counts = effective = decided_counts(matches, rows.labels, rows.weights, (size, rows.n_classes))
        if rows.weights is not None or seen.dependence is not None:
            variances = np.bincount(matches % size, seen.variances, size)
            effective = counts * (counts.sum(axis=1) / np.maximum(variances, 1e-300))[:, None]
        own = counts if seen.scale == 1 and rows.weights is None else _unscaled(counts * seen.scale)
        return own, self.tally(effective, len(rows.table.attributes))


def finished(draft: Draft, seen: Observations[Examples], search: str, fitting: Fitting) -> Predictor:
    """With evidence from the counts alone, for a learner without trials. `search` names its precision model."""
    counts, tally = draft.observed(seen)
    estimate = precision.model(search).estimate(tally)
    fitting.note(*seen.notes, *precision.caveats(tally, estimate))
    return with_evidence(draft, counts, estimate, fitting.classes)


def with_evidence(
    draft: Draft, counts: Floats, estimate: precision.Estimate, classes: tuple[Value, ...]
) -> Predictor:
    correct = counts[np.arange(len(counts)), draft.labels]
    evidence = beta_evidence(counts, correct, estimate.mean, estimate.concentration)
    *rules, default = map(Rule, draft.bodies, [classes[label] for label in draft.labels], evidence)
    return RuleList(tuple(rules), default, classes)


def _unscaled(counts: Floats) -> Floats:
    """Without the rounding errors of scaling weights down and up again."""
    return np.where(np.isclose(counts, np.rint(counts), rtol=1e-9, atol=0), np.rint(counts), counts)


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
