"""Turns the members' batches into one ensemble."""

from collections.abc import Sequence

import numpy as np

from rulewright.data import Floats
from rulewright.models.matching import Bodies
from rulewright.precision import BINOMIAL, PrecisionEstimator, RuleStatistics, Trials
from rulewright_learners.random_rules.committee import Tally
from rulewright_outcomes.votes.packed import PackedRules, whole_votes


def no_rules(prior: Floats) -> tuple[PackedRules, Floats, Floats]:
    none = np.empty(0, np.int64)
    return (
        PackedRules(Bodies.of([]), none, none, np.empty((0, len(prior))), np.empty(0)),
        np.log(prior),
        np.empty(0),
    )


def assemble(
    batches: Sequence[Tally],
    bodies: Bodies,
    prior: Floats,
    scale: float,
    estimator: PrecisionEstimator,
    merge: bool,
) -> tuple[PackedRules, Floats, Floats]:
    """The rules, with those that lowered the loss most first; the base scores; and each rule's gain.

    With `merge`, equal rules become one, with the sum of their votes.
    """
    labels, votes, gains, counts, correct, covered = (
        np.concatenate([getattr(batch, field) for batch in batches])
        for field in ("labels", "votes", "gains", "counts", "correct", "covered")
    )
    expected = _expected_precision(
        estimator, correct, covered, prior[labels], np.sum(bodies.members >= 0, axis=1)
    )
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


def _expected_precision(
    estimator: PrecisionEstimator, correct: Floats, covered: Floats, baseline: Floats, conditions: Floats
) -> Floats:
    """Estimate on all rows. `correct` and `covered` have a column for the training rows, and one for the held-out."""

    def statistics(right: Floats, rows: Floats) -> RuleStatistics:
        return RuleStatistics(right / np.maximum(rows, 1e-300), rows, baseline, conditions)

    trials = Trials(statistics(correct[:, 0], covered[:, 0]), statistics(correct[:, 1], covered[:, 1]))
    on_all_rows = statistics(correct.sum(axis=1), covered.sum(axis=1))
    return estimator.fit(trials, BINOMIAL).estimate(on_all_rows, BINOMIAL).expected
