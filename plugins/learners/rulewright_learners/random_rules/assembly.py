"""Turns the members' batches into one ensemble."""

from collections.abc import Sequence

import numpy as np

from rulewright.data import Floats
from rulewright.models.matching import Bodies
from rulewright.models.packed import PackedRules, whole_votes
from rulewright_learners.random_rules.committee import Tally

_SHRINKAGES = np.geomspace(0.5, 5000, 13)
_MAX_RULES_FOR_SHRINKAGE = 5000


def no_rules(prior: Floats) -> tuple[PackedRules, Floats, Floats]:
    none = np.empty(0, np.int64)
    return (
        PackedRules(Bodies.of([]), none, none, np.empty((0, len(prior))), np.empty(0)),
        np.log(prior),
        np.empty(0),
    )


def assemble(
    batches: Sequence[Tally], bodies: Bodies, prior: Floats, scale: float, merge: bool
) -> tuple[PackedRules, Floats, Floats]:
    """The rules, with those that lowered the loss most first; the base scores; and each rule's gain.

    With `merge`, equal rules become one, with the sum of their votes.
    """
    labels, votes, gains, counts, correct, covered = (
        np.concatenate([getattr(batch, field) for batch in batches])
        for field in ("labels", "votes", "gains", "counts", "correct", "covered")
    )
    expected = _expected_precision(correct, covered, prior[labels])
    kept = np.arange(len(labels))
    if merge:
        whole_rules = np.column_stack([bodies.members, labels])
        as_bytes = whole_rules.view(f"V{whole_rules[0].nbytes}").ravel()
        _, kept, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
        votes, gains = np.bincount(groups, votes), np.bincount(groups, gains)
        expected = np.bincount(groups, expected) / np.bincount(groups)
    order = np.argsort(-gains, kind="stable")
    kept = kept[order]
    base = np.log(prior) + scale * sum(batch.shifts for batch in batches)
    rules = PackedRules(
        Bodies(bodies.conditions, bodies.members[kept]),
        labels[kept],
        np.maximum(whole_votes(scale * votes[order]), 1),
        counts[kept],
        expected[order].round(6).clip(1e-6, 1 - 1e-6),
    )
    return rules, base, gains[order]


def _expected_precision(correct: Floats, covered: Floats, prior: Floats) -> Floats:
    """An m-estimate on all rows, with the m at which training counts best foretell held-out ones."""
    some = slice(None, None, len(prior) // _MAX_RULES_FOR_SHRINKAGE + 1)
    m = _SHRINKAGES[:, None]
    foretold = (correct[some, 0] + m * prior[some]) / (covered[some, 0] + m)
    errors = (covered[some, 1] * foretold**2 - 2 * correct[some, 1] * foretold) / (covered[some, 1] + 1)
    best = _SHRINKAGES[errors.sum(axis=1).argmin()]
    return np.asarray((correct.sum(axis=1) + best * prior) / (covered.sum(axis=1) + best))
