"""Counts the alerts, the catches and the value in sets of training rows, and tells how much of that may be chance."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from rulewright.data import Floats, Mask
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.bits import Bits, sums
from rulewright_engine.selection import TrainingSet
from rulewright_learners.rule_set.settings import SETTINGS


class Counts(NamedTuple):
    """What flagging some rows brings. Each field is a number, or an array with one for each of several sets of rows.

    `alerts` is the weight of the rows, and `caught` that of the positives among them. `value` is the amount of those
    positives, in which an average positive counts as 1. It is the teacher's estimate, if there is a teacher, while
    `real_value` always follows the labels.
    """

    alerts: Floats
    caught: Floats
    real_value: Floats
    value: Floats

    def plus(self, other: Counts) -> Counts:
        """Give the counts of these rows together with some others."""
        return Counts(*map(np.add, self, other))

    def profit(self, price: float) -> Floats:
        """Give the value that is caught, less the price of the alerts."""
        return self.value - price * self.alerts


class AlertCounter:
    """Counts sets of rows of one training set.

    Attributes
    ----------
    training : TrainingSet
        The rows.
    pinned : list of tuple of Condition
        The bodies of the pinned rules.
    is_positive : ndarray of bool, of shape (n_rows,)
        Whether each row is of the class to flag.
    amounts : ndarray of shape (n_rows,) or None
        The user's amounts, if there are any.
    mean_amount : float
        That of the positive rows, which is the unit of all values and prices. It is 1 without amounts.
    values : ndarray of shape (n_rows,)
        The value that flagging each row is expected to catch, for one unit of its weight.
    """

    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        problem = training.problem
        self.pinned = [rule.conditions for rule in problem.fitting.pinned]
        weights = training.weights
        self.is_positive = training.examples.labels == problem.positive
        self.amounts = training.examples.inputs.get("amounts")
        positive_weights = weights * self.is_positive
        amounts = 1.0 if self.amounts is None else self.amounts
        self.mean_amount = float(ratio(np.sum(positive_weights * amounts), positive_weights.sum())) or 1.0
        amounts = amounts / self.mean_amount
        real_values = self.is_positive * amounts

        self.values = training.targets.values[:, 0] * amounts
        terms = [weights, positive_weights, weights * real_values]
        if training.has_soft_targets:
            terms.append(weights * self.values)
        self._terms = np.column_stack(terms)
        self._value_variance = np.cov(real_values, aweights=weights, bias=True)
        # Rows that weigh more, or come in groups, are less evidence for their weight. The classes may differ in that.
        self._positive_inflation, self._negative_inflation = (
            ratio(weights @ class_weights, class_weights.sum()) * problem.dependence or 1.0
            for class_weights in (positive_weights, weights - positive_weights)
        )

    def flagged(self, bodies: Iterable[Body]) -> Bits:
        """Give the rows that any of these rules flags. An empty body stands for a retired rule, and flags none."""
        return union(self.training.bits(filter(None, bodies)))

    def unflagged(self, bodies: Iterable[Body]) -> Bits:
        """Give the rows that none of these rules flags."""
        return self.training.grower.bits(()) & ~self.flagged(bodies)

    def count(self, bits: Bits, within: Bits | None = None) -> Counts:
        """Count one set of rows, or each of several. Only the rows `within` count, if those are given."""
        # Without a teacher the last term is the real value, which then serves as the value too.
        counts = sums(np.atleast_2d(bits), self._terms, within)[:, [0, 1, 2, -1]]
        return Counts(*(counts.T if bits.ndim > 1 else counts[0]))

    def count_flagged(self, bodies: list[Body]) -> Counts:
        """Count the rows that any of these rules flags."""
        return self.count(self.flagged(bodies))

    def count_alone(self, bodies: list[Body]) -> Counts:
        """Count, for each of these rules, the rows that no other rule flags."""
        bits = self.training.bits(bodies)
        bits[[not body for body in bodies]] = 0
        return self.count(alone(bits))

    def profit_objective(self, price: float) -> Objective:
        """Give the objective for growing rules that catch more value than their alerts cost at this price."""
        weights = self.training.weights
        profits = weights * (self.values - price)
        return Objective(
            profits, weights, weights, min_support=self.training.problem.min_support, centred=False
        )

    def earns_alerts(self, added: Counts, reachable: Counts, costs: Floats | float, price: float = 0) -> Mask:
        """Tell which rules are worth having, by the rows that each adds to the other rules.

        Those rows must catch more value than their alerts cost. What a search chose may owe that to luck. So it must
        also clear the allowance for chance, have enough rows, and do clearly better than random flags would.

        Parameters
        ----------
        added : Counts
            Of the rows that each rule flags, and no other does.
        reachable : Counts
            Of all rows that no other rule flags.
        costs : ndarray or float
            How many of each rule's conditions a search chose. It is 0 for a rule that is as the user wrote it.
        price : float, default=0
            The price of an alert.
        """
        training = self.training
        by_chance = max(SETTINGS.min_surprise, training.log_n_conditions * training.label_share**2)
        is_surprising = self._surprise(added, reachable) > by_chance * costs
        is_significant = is_surprising & (added.alerts >= training.problem.min_support)
        is_profitable = added.profit(price) > costs * self.allowance(added)
        return np.asarray(is_profitable & (is_significant | (costs == 0)))

    def allowance(self, added: Counts) -> Floats:
        """Give the value that chance may bring a rule with these rows, for each condition that a search chose."""
        return SETTINGS.standard_errors_per_condition * self.training.label_share * self.standard_error(added)

    def standard_error(self, counts: Counts) -> Floats:
        """Give the standard error of a rule's value.

        A precision above one half counts as a half, since a pure rule may only be the luckiest.
        """
        precision = np.minimum(ratio(counts.caught, counts.alerts), 0.5)
        variance = counts.alerts * self._inflation(precision) * precision * (1 - precision)
        return np.asarray(ratio(counts.real_value, counts.caught) * np.sqrt(variance))

    def _surprise(self, part: Counts, whole: Counts) -> Floats:
        """Give about minus the logarithm of the chance that rows drawn from `whole` really hold as much as `part` does.

        It is 0 where they hold less than is expected. For catches it is half the G statistic, and for amounts half
        the square of a z score.
        """
        alerts = part.alerts
        if self.amounts is not None:
            excess = np.maximum(part.real_value - alerts * ratio(whole.real_value, whole.alerts), 0)
            variance = np.maximum(alerts * self._value_variance, ratio(part.real_value**2, part.caught))
            return ratio(excess**2, 2 * variance * self._positive_inflation)
        rate = ratio(whole.caught, whole.alerts)
        inside = _divergence(part.caught, alerts, rate)
        outside = _divergence(whole.caught - part.caught, whole.alerts - alerts, rate)
        precision = ratio(part.caught, alerts)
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
