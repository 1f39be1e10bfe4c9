"""Drops the rules that an analyst could not defend."""

from collections.abc import Sequence

import numpy as np

from rulewright.data import Floats
from rulewright.search import Examples
from rulewright_learners import precision
from rulewright_learners.lists import Draft
from rulewright_learners.precision import Check, Estimate, Record


def vetted(
    draft: Draft, checks: Sequence[Check], examples: Examples, class_weights: Floats
) -> tuple[Draft, Record, Estimate]:
    """A rule's class must lead among its real rows, and be expected to beat an even guess."""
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
