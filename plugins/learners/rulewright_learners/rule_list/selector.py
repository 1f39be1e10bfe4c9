"""The base of a learner that selects a list. It adds the pinned rules, the labels or risks, and the evidence."""

from typing import Any

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.data.targets import class_index
from rulewright.data.values import match_values
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting, ListClassifier
from rulewright.losses import scores_of
from rulewright.models import Predictor, Rule
from rulewright.models.matching import first_match
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.selection import Problem, Selector, TrainingSet
from rulewright_engine.selection.distillation import Selection
from rulewright_engine.selection.problem import case_weights
from rulewright_outcomes.classes.decision_list import DecisionList
from rulewright_outcomes.classes.precision import for_class

# In the search, a class weight of 0 is this share of the largest.
_LEAST_CLASS_WEIGHT = 1e-9


class ListSelector(Selector, ListClassifier):
    """A subclass implements `_select`, which gives the bodies of the learned rules in their order."""

    objective: str = "auto"
    class_weight: Any = None

    def _states_risks(self, problem: Problem) -> bool:
        return problem.positive is not None and self.objective != "accuracy"

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        for rule in fitting.pinned:
            sign = 0 if rule.label is None else 1 if rule.label == problem.positive else -1
            if (direction := problem.constraints.direction(rule.conditions)) is None or direction * sign < 0:
                raise ConfigError(
                    f"the pinned rule `IF {conjunction_text(rule.conditions)}` goes against monotonic_cst.",
                    ("pinned",),
                )
        return problem

    def _scores(self, training: TrainingSet, bodies: list[Body]) -> Floats:
        return scores_by_first_match(training, bodies)

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        problem, pinned = selection.training.problem, selection.training.problem.fitting.pinned
        allowed = (
            body for body in selection.bodies if body and problem.constraints.direction(body) is not None
        )
        bodies = [*(rule.conditions for rule in pinned), *allowed, ()]
        uncalibrated = UncalibratedRules(bodies, first_match=True, pinned=range(len(pinned)))
        counts, taught = problem.calibrator().counts(uncalibrated), None
        counts += 1e-6 * problem.sample.class_totals() / problem.sample.total_weight
        if self._states_risks(problem):
            labels = [problem.positive or 0] * len(bodies)
            if selection.teacher_estimates is not None:
                taught = means_by_rule(bodies[:-1], problem.sample, selection.teacher_estimates)[0][
                    :, 0
                ].clip(1e-6, 1 - 1e-6)
        else:
            labels = (counts * self._class_weights(problem)).argmax(axis=1).tolist()
            labels[: len(pinned)] = [
                own if rule.label is None else rule.label for rule, own in zip(pinned, labels, strict=False)
            ]
            while (
                len(bodies) > len(pinned) + 1 and labels[-2] == labels[-1] and self.objective != "probability"
            ):
                del bodies[-2], labels[-2]
        return attrs.evolve(uncalibrated, bodies=bodies, labels=labels, teacher_estimates=taught)

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        problem, uncalibrated = selection.training.problem, self._uncalibrated(selection)
        classes, pinned, positive = problem.fitting.classes, problem.fitting.pinned, problem.positive
        rules = [
            Rule(body, classes[label], own)
            for body, label, own in zip(
                uncalibrated.bodies, uncalibrated.labels, calibrator.evidence(uncalibrated), strict=True
            )
        ]
        rules[: len(pinned)] = [
            attrs.evolve(own, pinned=True, name=rule.name) for own, rule in zip(rules, pinned, strict=False)
        ]
        weights = self._class_weights(problem)
        fields: dict[str, Any] = {"class_weights": None if self.class_weight is None else weights.tolist()}
        if positive is not None and (self._states_risks(problem) or problem.constraints):
            rules = _in_order([for_class(rule, classes[positive]) for rule in rules], problem)
            risks, given = [rule.expected for rule in rules], [rule.label for rule in pinned]
            labels = [
                positive if risk * weights[positive] > (1 - risk) * weights[1 - positive] else 1 - positive
                for risk in risks
            ]
            labels[: len(given)] = [
                own if label is None else label for label, own in zip(given, labels, strict=False)
            ]
            rules = [for_class(rule, classes[label]) for rule, label in zip(rules, labels, strict=True)]
            if self._states_risks(problem):
                by_risk = [place for place, label in enumerate(given) if label is None]
                fields |= {"risks": risks, "labelled_by_risk": by_risk}
        found = DecisionList(
            tuple(rules[:-1]), rules[-1], classes, None if positive is None else classes[positive], **fields
        )
        if problem.constraints:
            chances = np.asarray(found.rule_probabilities)[:, positive].round(9).tolist()
            if not problem.constraints.holds_in_list(uncalibrated.bodies[:-1], chances):
                raise ConfigError("With the pinned rules, the data goes against monotonic_cst.", ("pinned",))
        if not selection.bodies and not pinned:
            problem.fitting.note(
                "No rule tells more than chance would, so every row gets the same prediction."
            )
        return found

    def _class_weights(self, problem: Problem) -> Floats:
        """Scaled to average one over the training rows."""
        classes, totals = problem.fitting.classes, problem.sample.class_totals()
        weights = np.ones(len(classes))
        if self.class_weight == "balanced":
            weights = 1 / np.where(totals > 0, totals, totals.max())
        elif isinstance(self.class_weight, dict):
            indices = match_values(list(self.class_weight), classes)
            # As in scikit-learn, a surplus label is harmless once every class has its weight.
            is_complete = len(set(indices) - {None}) == len(classes)
            for index, (label, weight) in zip(indices, self.class_weight.items(), strict=True):
                if index is not None or not is_complete:
                    weights[class_index(label, classes, "class_weight")] = weight
        if not weights @ totals:
            raise ConfigError("class_weight is 0 for every class that has rows.", ("class_weight",))
        weights = np.maximum(weights, _LEAST_CLASS_WEIGHT * weights.max())
        return np.asarray(weights * totals.sum() / (weights @ totals))


def means_by_rule(bodies: list[Body], examples: Examples, values: Floats) -> tuple[Floats, Any]:
    """The means of `values[row, k]` among the rows that each rule decides, the default last, and each row's rule."""
    places, weights = first_match(bodies, examples.table) % (len(bodies) + 1), case_weights(examples)
    totals = np.column_stack([np.bincount(places, weights * own, len(bodies) + 1) for own in values.T])
    # One imagined row keeps a rule that no row reaches, and a pure one, within bounds.
    return (totals + totals.sum(axis=0) / weights.sum()) / (np.bincount(places, weights, len(totals)) + 1)[
        :, None
    ], places


def scores_by_first_match(training: TrainingSet, bodies: list[Body]) -> Floats:
    bodies = [*(rule.conditions for rule in training.problem.fitting.pinned), *bodies]
    means, places = means_by_rule(bodies, training.examples, training.targets.values)
    return np.asarray(scores_of(training.loss.link, means).take(places, axis=0))


def _in_order(rules: list[Rule], problem: Problem) -> list[Rule]:
    """Rules whose risks would go against `monotonic_cst` get their joint risk."""
    directions = [problem.constraints.direction(rule.conditions) or 0 for rule in rules]
    risks, weights = (
        np.array([rule.expected for rule in rules]),
        np.array([rule.support + 1e-9 for rule in rules]),
    )
    blocks = np.arange(len(rules))
    while wrong := [
        (i, j)
        for i, own in enumerate(directions)
        for j in range(i + 1, len(rules))
        if own * (risks[i] - risks[j]) < 0
    ]:
        first, second = max(wrong, key=lambda pair: abs(risks[pair[0]] - risks[pair[1]]))
        blocks[blocks == blocks[second]] = blocks[first]
        together = blocks == blocks[first]
        risks[together] = np.average(risks[together], weights=weights[together])
    moved = []
    for rule, risk in zip(rules, risks.tolist(), strict=True):
        assert rule.evidence is not None
        interval = min(rule.interval[0], risk), max(rule.interval[1], risk)
        moved.append(
            attrs.evolve(
                rule, evidence=attrs.evolve(rule.evidence, expected_precision=risk, interval=interval)
            )
        )
    return moved
