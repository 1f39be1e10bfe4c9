"""Turns the chosen rules into a set, with what to expect of each and of all together."""

from collections.abc import Collection, Sequence
from typing import Any

import attrs
import numpy as np
from scipy.optimize import isotonic_regression

from rulewright.models import Predictor, Rule
from rulewright.models.rules import Body
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.selection import Problem
from rulewright_engine.selection.settings import SETTINGS
from rulewright_outcomes.flags.expected import AnyRule, EachRuleAlone, expected_performance
from rulewright_outcomes.flags.performance import Performance, SetPerformance
from rulewright_outcomes.flags.rule_set import RuleSet

# Two points of the trade-off differ by at least this factor in their share.
_APART = 1.1


@attrs.frozen
class Appraisal:
    """`own` are the rules that a user wrote, and that no search has flattered."""

    problem: Problem
    calibrator: Calibrator
    own: Collection[Body]

    def uncalibrated(self, bodies: Sequence[Body], kind: Any = UncalibratedRules) -> Any:
        pinned = [place for place, body in enumerate(bodies) if body in self.own]
        return kind(bodies, [self.problem.positive or 0] * max(len(bodies), 1), pinned=pinned)

    def expected(self, bodies: Sequence[Body]) -> Performance:
        return expected_performance(self.calibrator, self.uncalibrated(bodies, AnyRule))[0]

    def assured_precision(self, bodies: Sequence[Body]) -> float:
        estimates, sums = self.calibrator.estimates_and_sums(self.uncalibrated(bodies, AnyRule))
        return float(estimates.expected[0] - SETTINGS.margin * estimates.error[0]) if sums.we[0] else 0.0

    def by_falling_precision(self, bodies: Sequence[Body]) -> list[Body]:
        expected = self.calibrator.estimates(self.uncalibrated(bodies)).expected if bodies else np.empty(0)
        return [bodies[place] for place in np.argsort(-expected, kind="stable").tolist()]

    def rule_set(
        self, rules: Sequence[Rule], others: Sequence[Sequence[Body]] = (), flag_rest: bool = False
    ) -> Predictor:
        """`others` are the sets of the trade-off."""
        calibrator, classes, positive = (
            self.calibrator,
            self.problem.fitting.classes,
            self.problem.positive or 0,
        )
        bodies = [rule.conditions for rule in rules]
        in_order = attrs.evolve(self.uncalibrated([*bodies, ()]), first_match=True)
        counts = calibrator.counts(in_order)
        default = (
            positive
            if flag_rest
            else int(np.where(np.arange(len(classes)) == positive, -1, counts[-1]).argmax())
        )
        risks, learned = (
            calibrator.estimates(in_order).expected,
            slice(sum(body in self.own for body in bodies), None),
        )
        risks[learned] = isotonic_regression(
            risks[learned], weights=counts[learned].sum(axis=1) + 1e-9, increasing=False
        ).x
        chances = (counts + 1 / len(classes)) * (np.arange(len(classes)) != positive)
        chances *= ((1 - risks) / np.maximum(chances.sum(axis=1), 1e-300))[:, None]
        chances[:, positive] = risks if len(classes) > 1 else 1
        whole = self.expected(bodies)
        if flag_rest:
            whole = Performance(
                precision=min(1.0, float(counts[:, positive].sum() / counts.sum())), recall=1.0, share=1.0
            )
        outlook = SetPerformance(
            whole=whole,
            alone=expected_performance(calibrator, self.uncalibrated(bodies, EachRuleAlone))
            if bodies
            else [],
            trade_off=_trade_off(whole, [self.expected(other) for other in others if other]),
        )
        labelled = tuple(attrs.evolve(rule, label=classes[positive]) for rule in rules)
        found = RuleSet(
            labelled,
            Rule((), classes[default]),
            classes,
            classes[positive],
            probabilities=chances.clip(0, 1).tolist(),
            outlook=outlook,
        )
        return found.with_evidence(
            calibrator.evidence(attrs.evolve(in_order, first_match=False, labels=found.label_indices()))
        )


def _trade_off(whole: Performance, others: list[Performance]) -> list[Performance]:
    """Points that clearly differ, each with more recall and less precision than the one before."""
    points = [whole]
    for own in sorted(others, key=lambda own: abs(own.share - whole.share)):
        least, most, by_value = points[0], points[-1], own.value is not None
        if (
            own.share < least.share / _APART
            and own.recall < least.recall
            and (by_value or own.precision > least.precision)
        ):
            points.insert(0, own)
        elif (
            own.share > most.share * _APART
            and own.recall > most.recall
            and (by_value or own.precision < most.precision)
        ):
            points.append(own)
    return points
