"""What the learners of rule lists share."""

from collections.abc import Sequence

import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Mask, Value
from rulewright.models import Predictor, Rule, RuleList
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright.search.examples import Rows


def bare_list(rules: Sequence[tuple[Body, int]], default: int, classes: tuple[Value, ...]) -> Predictor:
    """From bodies and the indices of their classes. The estimator adds the evidence."""
    found = [Rule(without_redundant(body), classes[label]) for body, label in rules]
    return RuleList(found, Rule((), classes[default]), classes)


def classes_by_rarity(examples: Examples) -> list[int]:
    """The classes that occur, the rarest first."""
    totals = examples.class_totals()
    return [int(label) for label in np.argsort(totals, kind="stable") if totals[label] > 0]


def rows_of(mask: Mask) -> Rows:
    return np.flatnonzero(mask).astype(np.uint32)
