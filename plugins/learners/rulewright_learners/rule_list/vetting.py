"""Drops the rules that an analyst could not defend."""

from collections.abc import Sequence

import numpy as np

from rulewright.search import Examples
from rulewright_learners import precision
from rulewright_learners.lists import Draft
from rulewright_learners.precision import Check, Estimate, Tally
from rulewright_learners.rule_list.objectives import Accuracy


def vetted(
    draft: Draft, checks: Sequence[Check], examples: Examples, objective: Accuracy
) -> tuple[Draft, Tally, Estimate]:
    """A rule's class must lead among its real rows, and be expected to beat an even guess."""
    class_weights = objective.class_weights
    while True:
        record = draft.record(examples)
        estimate = precision.model("rule_list").estimate(record, checks)
        own_weight = class_weights[draft.labels]
        own = record.correct * own_weight
        faulty = (own == 0) | (own < np.max(record.counts * class_weights, axis=1))
        if len(class_weights) > 1:
            rival_weight = (class_weights.sum() - own_weight) / (len(class_weights) - 1)
            faulty |= estimate.mean * own_weight <= (1 - estimate.mean) * rival_weight / (
                len(class_weights) - 1
            )
        if draft.rules and draft.rules[-1][1] == draft.default:
            faulty[-2] = True  # it decides as the default would
        if not faulty[:-1].any():
            return draft, record, estimate
        first = int(faulty.argmax())
        draft = Draft([*draft.rules[:first], *draft.rules[first + 1 :]], draft.default)
