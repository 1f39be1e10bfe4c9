"""What the learners from the papers share: covering, weighted covering and RIPPER."""

import numpy as np

from rulewright.conditions import without_redundant
from rulewright.estimator import Fitting
from rulewright.models import Predictor, Rule, RuleList
from rulewright.models.rules import Body
from rulewright.search import Examples


def make_rule_list(rules: list[tuple[Body, int]], default: int, fitting: Fitting) -> Predictor:
    """Make a list without evidence, from each rule's body and class index, and the default's class index."""
    classes = fitting.classes
    labelled = [Rule(without_redundant(body), classes[label]) for body, label in rules]
    return RuleList(labelled, Rule((), classes[default]), classes)


def classes_by_rarity(examples: Examples) -> list[int]:
    """List the indices of the classes that occur, the rarest first."""
    totals = examples.class_totals()
    return [int(label) for label in np.argsort(totals, kind="stable") if totals[label] > 0]
