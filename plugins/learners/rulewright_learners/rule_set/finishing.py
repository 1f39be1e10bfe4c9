"""Says what to expect of a set's rules on new rows, each alone and all together, and makes the model of them."""

import attrs
import numpy as np
from scipy.optimize import isotonic_regression

from rulewright.data import Floats
from rulewright.models import Predictor, Rule
from rulewright.models.rules import Body
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.selection import Problem
from rulewright_learners.rule_set.settings import SETTINGS
from rulewright_outcomes.flags.expected import AnyRule, EachRuleAlone, expected_performance
from rulewright_outcomes.flags.performance import Performance, SetPerformance
from rulewright_outcomes.flags.rule_set import RuleSet


class SetAppraiser:
    """Asks the calibrator about sets of rules that flag the positive class.

    Parameters
    ----------
    problem : Problem
        The problem that the rules were learned for.
    calibrator : Calibrator
        What corrects the rules' figures on the training rows.
    user_rules : list of tuple of Condition
        The bodies that the user wrote. No search has flattered them, so their figures need no correction.
    """

    def __init__(self, problem: Problem, calibrator: Calibrator, user_rules: list[Body]) -> None:
        self._classes = problem.fitting.classes
        self._positive = problem.positive or 0
        self._calibrator = calibrator
        self.user_rules = user_rules

    def uncalibrated(
        self, bodies: list[Body], coverage: type[UncalibratedRules] = UncalibratedRules
    ) -> UncalibratedRules:
        """Give rules as the calibrator takes them. The class `coverage` says on which sets of rows they count."""
        pinned = [index for index, body in enumerate(bodies) if body in self.user_rules]
        # Even without rules, the rows that any rule flags are a set that needs a label.
        return coverage(bodies, [self._positive] * max(len(bodies), 1), pinned=pinned)

    def expected(self, bodies: list[Body]) -> Performance:
        """Give what to expect of these rules together."""
        return expected_performance(self._calibrator, self.uncalibrated(bodies, AnyRule))[0]

    def assured_precision(self, bodies: list[Body]) -> float:
        """Give the expected precision of these rules together, less a margin. It is 0 if they flag nothing."""
        estimates, sums = self._calibrator.estimates_and_sums(self.uncalibrated(bodies, AnyRule))
        return (
            float(estimates.expected[0] - SETTINGS.floor_margin * estimates.error[0]) if sums.we[0] else 0.0
        )

    def sort_by_precision(self, bodies: list[Body]) -> list[Body]:
        """Put the rules in the order of their expected precision, the highest first."""
        expected = self._calibrator.estimates(self.uncalibrated(bodies)).expected
        return [bodies[index] for index in np.argsort(-expected, kind="stable")]

    def build_model(
        self, rules: list[Rule], alternatives: list[list[Body]], flag_all: bool = False
    ) -> Predictor:
        """Make the rule set, with its probabilities and all its evidence.

        Parameters
        ----------
        rules : list of Rule
            The rules in their printed order, still without labels and evidence.
        alternatives : list of list of tuple of Condition
            Other sets, which show the trade-off between precision and recall.
        flag_all : bool, default=False
            Whether the default rule flags its rows too.
        """
        bodies = [rule.conditions for rule in rules]
        with_default = self.uncalibrated([*bodies, ()])
        as_list = attrs.evolve(with_default, first_match=True)
        counts = self._calibrator.counts(as_list)
        if flag_all:
            default = self._positive
            base_rate = float(counts[:, self._positive].sum() / counts.sum())
            whole = Performance(precision=min(1.0, base_rate), recall=1.0, share=1.0)
        else:
            others = counts[-1].copy()
            others[self._positive] = -1
            default = int(others.argmax())
            whole = self.expected(bodies)
        alone = expected_performance(self._calibrator, self.uncalibrated(bodies, EachRuleAlone))
        trade_off = _trade_off(whole, [self.expected(other) for other in alternatives if other])

        label = self._classes[self._positive]
        rule_set = RuleSet(
            tuple(attrs.evolve(rule, label=label) for rule in rules),
            Rule((), self._classes[default]),
            self._classes,
            label,
            probabilities=self._probabilities(as_list, counts).tolist(),
            outlook=SetPerformance(whole=whole, alone=alone, trade_off=trade_off),
        )
        labelled = attrs.evolve(with_default, labels=rule_set.label_indices())
        return rule_set.with_evidence(self._calibrator.evidence(labelled))

    def _probabilities(self, as_list: UncalibratedRules, counts: Floats) -> Floats:
        """Give the probability of each class for the rows that each rule is the first to match, from their counts."""
        if len(self._classes) == 1:
            return np.ones_like(counts)
        risks = self._calibrator.estimates(as_list).expected
        # The learned rules are printed from the strongest down, so their risks must fall too.
        learned = slice(len(as_list.pinned), None)
        supports = counts[learned].sum(axis=1) + 1e-9
        risks[learned] = isotonic_regression(risks[learned], weights=supports, increasing=False).x
        # The other classes share the rest by their counts, with one imagined row.
        probabilities = counts + 1 / len(self._classes)
        probabilities[:, self._positive] = 0
        probabilities *= ((1 - risks) / probabilities.sum(axis=1))[:, None]
        probabilities[:, self._positive] = risks
        return probabilities.clip(0, 1)


def are_alike(first: Performance, second: Performance) -> bool:
    """Tell whether two sets differ by less than the points of a trade-off do."""
    figures = np.array([(each.precision, each.recall, each.share) for each in (first, second)])
    return bool(np.allclose(figures[0], figures[1], rtol=SETTINGS.trade_off_spacing - 1, atol=0))


def _trade_off(chosen: Performance, alternatives: list[Performance]) -> list[Performance]:
    """Arrange the chosen set and those alternatives that clearly differ, from the fewest flags to the most."""
    points = [chosen]
    for point in sorted(alternatives, key=lambda point: abs(point.share - chosen.share)):
        if _is_next_point(point, points[0]):
            points.insert(0, point)
        elif _is_next_point(points[-1], point):
            points.append(point)
    return points


def _is_next_point(smaller: Performance, larger: Performance) -> bool:
    """Tell whether the larger set flags clearly more and catches more. Without amounts it must be less precise."""
    flags_more = larger.share > smaller.share * SETTINGS.trade_off_spacing
    costs_precision = larger.value is not None or larger.precision < smaller.precision
    return flags_more and larger.recall > smaller.recall and costs_precision
