"""Counts the alerts, the catches and the value in sets of training rows, and tells how much of that may be chance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from rulewright.data import Floats
from rulewright.search import Examples, Objective
from rulewright_engine.bits import Bits, packed, sums
from rulewright_engine.selection import TrainingSet, case_weights
from rulewright_outcomes.flags.performance import alert_terms


class Counts(NamedTuple):
    """What flagging some rows brings. Each field is a number, or an array with one for each of several sets of rows.

    `alerts` is the weight of the rows, and `caught` that of the positives among them. `value` is the amount of those
    positives, in which an average positive counts as 1. These three follow the soft targets on all training rows. The
    other three follow the labels of the real rows.
    """

    alerts: Floats
    caught: Floats
    value: Floats
    real_alerts: Floats
    real_caught: Floats
    real_value: Floats

    def plus(self, other: Counts) -> Counts:
        """Give the counts of these rows together with some others."""
        return Counts(*map(np.add, self, other))


class AlertCounter:
    """Counts sets of rows of one training set.

    Attributes
    ----------
    values : ndarray of shape (n_rows,)
        The value that flagging each row is expected to catch, for one unit of its weight.
    all_rows : ndarray of uint64
        All rows, as bits.
    """

    def __init__(self, training: TrainingSet) -> None:
        problem = training.problem
        real = problem.sample
        weights = case_weights(real)
        is_positive = real.labels == problem.positive
        positive_weights = weights * is_positive
        total_amount = np.sum(positive_weights * real.inputs.get("amounts", 1.0))
        amount_scale = positive_weights.sum() / (total_amount or 1)

        def row_terms(examples: Examples, targets: Floats) -> Floats:
            amounts = examples.inputs.get("amounts", 1.0) * amount_scale
            return alert_terms(targets, case_weights(examples), amounts)[:3].T.copy()

        self._terms = row_terms(training.examples, training.targets.values[:, 0])
        self._real_terms = row_terms(real, is_positive)
        self._real_rows = packed(np.arange(len(self._terms)) < len(real))
        self._weights = training.weights
        self._has_soft_targets = training.has_soft_targets
        self._has_amounts = "amounts" in real.inputs
        self._value_variance = np.cov(self._real_terms[:, 2] / weights, aweights=weights, bias=True)
        # Rows that weigh more, or come in groups, are less evidence for their weight. The classes may differ in that.
        self._positive_inflation, self._negative_inflation = (
            ratio(weights @ class_weights, class_weights.sum()) * problem.dependence or 1.0
            for class_weights in (positive_weights, weights - positive_weights)
        )
        self.values = self._terms[:, 2] / self._weights
        self.all_rows = training.grower.bits(())

    def count(self, bits: Bits, within: Bits | None = None) -> Counts:
        """Count one set of rows, or each of several. Only the rows `within` count, if those are given."""
        sets = np.atleast_2d(bits)
        if within is None:
            within = self.all_rows
        real = sums(sets, self._real_terms, within & self._real_rows)
        soft = sums(sets, self._terms, within) if self._has_soft_targets else real
        counts = np.hstack([soft, real])
        return Counts(*(counts.T if bits.ndim > 1 else counts[0]))

    def profit_objective(self, price: float, min_support: float) -> Objective:
        """Give the objective for growing rules that catch more value than their alerts cost at this price."""
        profits = self._terms[:, 2] - price * self._weights
        return Objective(profits, self._weights, self._weights, min_support=min_support, centred=False)

    def standard_error(self, counts: Counts) -> Floats:
        """Give the standard error of a rule's value.

        It is that at a precision of one half, whatever the rule has, since a pure rule may only be the luckiest.
        """
        variance = counts.alerts * self._inflation(0.5) / 4
        return np.asarray(ratio(counts.value, counts.caught) * np.sqrt(variance))

    def surprise(self, part: Counts, whole: Counts) -> Floats:
        """Give about minus the logarithm of the chance that real rows drawn from `whole` hold as much as `part` does.

        It is 0 where they hold less than is expected. For catches it is half the G statistic, and for amounts half
        the square of a z score.
        """
        alerts = part.real_alerts
        if self._has_amounts:
            excess = np.maximum(part.real_value - alerts * ratio(whole.real_value, whole.real_alerts), 0)
            variance = np.maximum(alerts * self._value_variance, ratio(part.real_value**2, part.real_caught))
            return ratio(excess**2, 2 * variance * self._positive_inflation)
        rate = ratio(whole.real_caught, whole.real_alerts)
        inside = _divergence(part.real_caught, alerts, rate)
        outside = _divergence(whole.real_caught - part.real_caught, whole.real_alerts - alerts, rate)
        precision = ratio(part.real_caught, alerts)
        return np.where(precision > rate, (inside + outside) / self._inflation(precision), 0)

    def _inflation(self, precision: Floats | float) -> Floats | float:
        """Give the factor by which weights and groups raise the variance of the catches at this precision."""
        return self._positive_inflation * (1 - precision) + self._negative_inflation * precision


def _divergence(positives: Floats, rows: Floats, rate: Floats) -> Floats:
    """Give by how much these rows are likelier at the rate of positives that they have than at `rate`, in nats."""
    observed = np.maximum([positives, rows - positives], 0)
    expected = np.maximum([rows * rate, rows * (1 - rate)], 1e-9)
    return np.asarray(rel_entr(observed, expected).sum(axis=0))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, with 0 for 0 / 0."""
    return numerator / (denominator + 1e-300)


def union(bits: Bits) -> Bits:
    """Give the rows that any of several sets holds."""
    return np.asarray(np.bitwise_or.reduce(bits))


def alone(bits: Bits) -> Bits:
    """Give, for each of several sets, the rows that no other holds."""
    in_earlier_sets = np.bitwise_or.accumulate(bits)[:-1]
    return bits & ~union(bits[1:] & in_earlier_sets)
