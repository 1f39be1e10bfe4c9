"""What lists of classes and of numbers share: the pinned rules on top, the evidence, and estimates in order."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from scipy.optimize import isotonic_regression

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting
from rulewright.losses import scores_of
from rulewright.models import Evidence, Predictor, Rule
from rulewright.models.coverage import FirstMatchCoverage
from rulewright.models.matching import Bodies, first_match
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import UncalibratedRules
from rulewright_engine.selection import Problem, Selection, Selector, TrainingSet
from rulewright_outcomes.numbers.mean_list import MeanList


def scores_by_first_match(training: TrainingSet, bodies: list[Body]) -> Floats:
    """Score each training row by the mean target of the first rule that matches it, with the pinned rules on top."""
    bodies = [rule.conditions for rule in training.problem.fitting.pinned] + bodies
    means = means_by_rule(bodies, training.examples, training.targets.values)
    return scores_of(training.loss.link, means)[first_match(bodies, training.examples.table)]


def means_by_rule(bodies: Sequence[Body], examples: Examples, values: Floats) -> Floats:
    """Give the means of `values[row, k]` among the rows that each rule decides. The default rule is the last."""
    weights = examples.case_weights
    sums = FirstMatchCoverage(Bodies.of(bodies)).sums(examples.table, weights, *(weights * values.T)).T
    # One imagined average row keeps a pure rule, and one that no row reaches, within bounds.
    sums += sums.sum(axis=0) / weights.sum()
    return sums[:, 1:] / sums[:, :1]


def refuse_pinned_figures(fitting: Fitting, figures: str) -> None:
    """Refuse a pinned rule with points or a factor, in a list whose `figures`, such as "means", come from the data."""
    for rule in fitting.pinned:
        if rule.points is not None or rule.factor is not None:
            raise ConfigError(
                f"a list takes its {figures} from the data, so `{conjunction_text(rule.conditions)}` needs no THEN.",
                ("pinned",),
            )


class FirstMatchSelector(Selector):
    """The base of learners whose first matching rule decides. A subclass provides `_select` and `_finish`.

    Attributes
    ----------
    order : {"free", "falling"}, default="free"
        With "falling", `_select` must give rules whose mean targets fall from each to the next, and on to the
        default. Their estimates are then made to fall too.
    """

    order: str = "free"

    _scores = staticmethod(scores_by_first_match)

    def with_counted_evidence(self, counted: Predictor, tested: Predictor) -> Predictor:
        predictor = super().with_counted_evidence(counted, tested)
        if not isinstance(predictor, MeanList):
            return predictor
        former = self.model_.predictor.listed_rules()
        means = MeanList.of(in_former_order(predictor.listed_rules(), former, self.monotonic_cst is not None))
        return attrs.evolve(counted, rules=means.rules, default=means.default)

    def _notes_without_rules(self, problem: Problem) -> list[str]:
        """Say why the list is empty."""
        return ["No rule tells more than chance would, so every row gets the same prediction."]

    def _falls(self, problem: Problem) -> bool:
        """Tell whether the estimates of the learned rules must fall."""
        return self.order == "falling"

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        for rule in fitting.pinned:
            direction = problem.constraints.direction(rule.conditions)
            wrong_direction = -1 if rule.label == problem.positive else 1
            if direction is None or (rule.label is not None and direction == wrong_direction):
                raise ConfigError(
                    f"the pinned rule `IF {conjunction_text(rule.conditions)}` goes against monotonic_cst.",
                    ("pinned",),
                )
        return problem

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        problem = selection.training.problem
        bodies = [rule.conditions for rule in problem.fitting.pinned]
        pinned = range(len(bodies))
        bodies += [
            body for body in selection.bodies if body and problem.constraints.direction(body) is not None
        ]
        return UncalibratedRules([*bodies, ()], first_match=True, pinned=pinned)

    def _rules(
        self,
        selection: Selection,
        bodies: Sequence[Body],
        labels: Sequence[Any],
        evidence: Sequence[Evidence],
    ) -> list[Rule]:
        """Make the rules of the model, with the default last."""
        fitting = selection.training.problem.fitting
        rules = list(map(Rule, bodies, labels, evidence))
        for position, rule in enumerate(fitting.pinned):
            rules[position] = attrs.evolve(rules[position], pinned=True, name=rule.name)
        if not selection.bodies and not fitting.pinned:
            fitting.note(*self._notes_without_rules(selection.training.problem))
        return rules

    def _with_ordered_estimates(self, rules: list[Rule], training: TrainingSet) -> list[Rule]:
        """Move the rules' estimates of the target as little as `order` and `monotonic_cst` demand."""
        problem = training.problem
        estimates = np.array([rule.expected for rule in rules])
        weights = np.array([rule.support + 1e-9 for rule in rules])
        if self._falls(problem):
            learned = slice(len(problem.fitting.pinned), None)
            bodies = [rule.conditions for rule in rules[:-1]]
            searched = means_by_rule(bodies, training.examples, training.targets.values)[learned, 0]
            estimates[learned] = _falling(estimates[learned], weights[learned], searched)
        directions = np.array([problem.constraints.direction(rule.conditions) or 0 for rule in rules])
        return _with_estimates(rules, _monotonic(estimates, weights, directions))


def in_former_order(rules: Sequence[Rule], former: Sequence[Rule], is_binding: bool) -> list[Rule]:
    """Move the rules' new estimates as little as it takes to rank them as their `former` ones did.

    So a list that was falling or monotonic on a sample still is once it is counted on all rows. But no estimate is
    moved further than its former interval was wide, unless the order `is_binding`: the rows have then changed.
    """
    searched = np.array([rule.expected for rule in former])
    order = np.argsort(-searched, kind="stable")
    estimates, weights = np.array([(rule.expected, rule.support + 1e-9) for rule in rules]).T
    pooled = np.empty(len(rules))
    pooled[order] = _falling(estimates[order], weights[order], searched)
    widths = np.ptp([rule.interval for rule in former], axis=1)
    if np.any(np.abs(pooled - estimates) > widths) and not is_binding:
        return list(rules)
    return _with_estimates(rules, pooled)


def _with_estimates(rules: Sequence[Rule], estimates: Floats) -> list[Rule]:
    # No interval needs to reach beyond those of all rules, which keeps a risk's between 0 and 1.
    ends = [end for rule in rules for end in rule.interval]
    bounds = min(ends), max(ends)
    return [_with_estimate(*pair, bounds) for pair in zip(rules, estimates.tolist(), strict=True)]


def _falling(estimates: Floats, weights: Floats, searched: Floats) -> Floats:
    """Make estimates fall, by centred isotonic regression on the means that the search saw.

    Neighbours whose estimates rise are pooled. Interpolating between the pools keeps their rules in order.
    """
    places = np.sort(-searched)
    pooled = isotonic_regression(estimates, weights=weights, increasing=False)
    starts = pooled.blocks[:-1]
    centres = np.add.reduceat(weights * places, starts) / pooled.weights
    return np.asarray(np.interp(places, centres, pooled.x[starts]))


def _monotonic(estimates: Floats, weights: Floats, directions: Floats) -> Floats:
    """Pool the rules whose estimates go against `monotonic_cst`, the worst pair first."""
    estimates = estimates.copy()
    blocks = np.arange(len(estimates))
    # A rule that raises the estimate must not state less than any later rule, and one that lowers it not more.
    while (violations := np.triu(directions[:, None] * (estimates - estimates[:, None]))).max() > 0:
        earlier, later = divmod(violations.argmax(), len(estimates))
        blocks[blocks == blocks[later]] = blocks[earlier]
        pooled = blocks == blocks[earlier]
        estimates[pooled] = np.average(estimates[pooled], weights=weights[pooled])
    return estimates


def _with_estimate(rule: Rule, estimate: float, bounds: tuple[float, float]) -> Rule:
    """Give a rule another estimate. Its interval reaches as much further that way, within the given bounds."""
    assert rule.evidence is not None
    low, high = rule.interval
    shift = estimate - rule.expected
    interval = max(bounds[0], min(low, low + shift)), min(bounds[1], max(high, high + shift))
    return attrs.evolve(
        rule, evidence=attrs.evolve(rule.evidence, expected_precision=estimate, interval=interval)
    )
