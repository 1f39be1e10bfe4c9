"""What to expect of a set's alerts on new rows, from the calibrator."""

import attrs
import numpy as np

from rulewright.data import Mask
from rulewright.models.coverage import Coverage
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_outcomes.flags.performance import Performance


class _UnionCoverage(Coverage):
    def __len__(self) -> int:
        return 1

    def select(self, matches: Mask) -> Mask:
        return np.atleast_2d(matches.any(axis=0))


class _SoleCoverage(Coverage):
    def select(self, matches: Mask) -> Mask:
        return np.asarray(matches & (matches.sum(axis=0) == 1))


class AnyRule(UncalibratedRules):
    """One set of rows: those that any of the rules flags."""

    def coverage(self) -> Coverage:
        return _UnionCoverage(self.matcher)

    def searched_conditions(self) -> list[int]:
        return [sum(self.searched_lengths())]


class EachRuleAlone(UncalibratedRules):
    """For each rule, the rows that it flags and no other rule does."""

    def coverage(self) -> Coverage:
        return _SoleCoverage(self.matcher)


def expected_performance(calibrator: Calibrator, alerts: UncalibratedRules) -> list[Performance]:
    """Give the figures of each of these sets of rows, for the class of the first rule."""
    examples = calibrator.observed.rows
    is_positive = examples.labels == alerts.labels[0]
    estimates, sums = calibrator.estimates_and_sums(alerts)
    recalls = estimates.expected * sums.we / max(calibrator.weights @ is_positive, 1e-300)
    figures = np.minimum([estimates.expected * (sums.we > 0), recalls, sums.we / examples.total_weight], 1)
    performances = [
        Performance(precision=precision, recall=recall, share=share)
        for precision, recall, share in figures.T.tolist()
    ]
    if "amounts" not in examples.inputs:
        return performances

    # The value of a row is a numeric target, whose mean among the alerts is calibrated like a rate.
    values = examples.inputs["amounts"] * is_positive
    observed = attrs.evolve(calibrator.observed, rows=attrs.evolve(examples, labels=values, n_classes=0))
    estimates, sums = attrs.evolve(calibrator, observed=observed, link="log").estimates_and_sums(alerts)
    total = max(float(calibrator.weights @ values), 1e-300)
    shares = np.minimum(estimates.expected * sums.we / total, 1)
    caught_variances = (estimates.error * sums.we) ** 2 + estimates.expected**2 * sums.vee
    missed_variances = observed.variances @ values**2 - sums.vyy
    columns = np.column_stack([shares, caught_variances, missed_variances]).tolist()
    return [
        performance.with_value(share, caught, missed, total)
        for performance, (share, caught, missed) in zip(performances, columns, strict=True)
    ]
