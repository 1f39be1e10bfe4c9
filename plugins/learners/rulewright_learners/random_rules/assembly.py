"""Turns the members' rules into the ensemble's: votes for classes, with their counts and expected precision."""

from typing import Any

import numpy as np

from rulewright.data import Floats
from rulewright.models.matching import Bodies
from rulewright.precision import BINOMIAL, PrecisionEstimator, RuleStatistics, Trials
from rulewright.search import Examples
from rulewright_engine.boosting.kernels import RuleBatch
from rulewright_outcomes.votes.packed import PackedRules, whole_votes


def class_prior(examples: Examples) -> Any:
    """Give each class's share of the weight. A class without any gets a share that is tiny, but has a logarithm."""
    totals = examples.class_totals()
    return np.maximum(totals / totals.sum(), 1e-12)


def assemble(
    batch: RuleBatch,
    bodies: Bodies,
    examples: Examples,
    scale: float,
    estimator: PrecisionEstimator,
    merge: bool,
) -> tuple[PackedRules, Any, Any]:
    """Make the rules of the ensemble.

    Parameters
    ----------
    batch : RuleBatch
        The rules of all members.
    bodies : Bodies
        Their conditions.
    examples : Examples
        The training set.
    scale : float
        The factor on all votes.
    estimator : PrecisionEstimator
        It learns from the members' held-out rows, and then estimates from all of a member's rows.
    merge : bool
        Whether equal rules become one, with the sum of their votes.

    Returns
    -------
    rules : PackedRules
        The rules, with those that lowered the loss most first.
    shifts : ndarray of shape (n_classes,)
        What boosting added to each class's score on all rows.
    gains : ndarray of shape (n_rules,)
        Each rule's share in the fall of the training loss.
    """
    _, outputs, votes, shifts, gains, counts = batch
    labels = outputs
    if (
        examples.n_classes == 2
    ):  # the one output is the second class's, and a vote against it is for the first
        labels = (votes > 0).astype(np.int64)
        outputs = outputs + 1
    votes = np.abs(votes)
    counts = counts.reshape(len(labels), 2, -1)  # by rule, side (training or held out) and class
    count_type = np.min_scalar_type(len(examples))
    if examples.weights is not None:
        counts = counts * examples.weights.max()
        count_type = np.dtype(float)

    counted_label = labels if counts.shape[2] == examples.n_classes else 0
    correct = counts[np.arange(len(labels)), :, counted_label]
    covered = counts.sum(axis=2)
    baselines = class_prior(examples)[labels]
    lengths = np.sum(bodies.members >= 0, axis=1)

    def statistics(correct: Floats, covered: Floats) -> RuleStatistics:
        shares = np.minimum(covered / examples.total_weight, 1)
        return RuleStatistics(correct / np.maximum(covered, 1e-300), covered, baselines, lengths, shares)

    training, held_out = map(statistics, correct.T, covered.T)
    estimator = estimator.fit(Trials(training, held_out, greedy=True), BINOMIAL)
    estimates = estimator.estimate(statistics(correct.sum(axis=1), covered.sum(axis=1)), BINOMIAL)
    expected = estimates.expected

    kept = np.arange(len(labels))
    if merge:
        keys = np.column_stack([bodies.members, labels])
        keys = keys.view(f"V{keys[0].nbytes}").ravel()  # as bytes, rows sort much quicker than with `axis=0`
        _, kept, groups = np.unique(keys, return_index=True, return_inverse=True)
        votes = np.bincount(groups, votes)
        gains = np.bincount(groups, gains)
        expected = np.bincount(groups, expected) / np.bincount(groups)
    order = np.argsort(-gains, kind="stable")
    kept = kept[order]
    rules = PackedRules(
        Bodies(bodies.conditions, bodies.members[kept]),
        labels[kept],
        np.maximum(whole_votes(scale * votes[order]), 1),
        counts[kept].sum(axis=1).round(8).astype(count_type),
        expected[order].round(6).clip(1e-6, 1 - 1e-6),
        effective_rows=estimates.rows[kept],
    )
    return rules, scale * np.bincount(outputs, shifts, examples.n_classes), gains[order]
